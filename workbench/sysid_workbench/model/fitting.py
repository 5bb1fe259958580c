"""What every family does around its own method: check its settings, and report on the result."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sysid_workbench import progress as reporting
from sysid_workbench.data.summary import spikes
from sysid_workbench.engine.system import MAX_LAG
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.noise import fit_disturbance
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.estimation.training import Outcome, Trainer
from sysid_workbench.estimation.updating import rls_state
from sysid_workbench.model.baseline import Baseline
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.model import Model, Training
from sysid_workbench.model.preparation import Data, TrainingData
from sysid_workbench.registry.kinds import KINDS, option
from sysid_workbench.registry.loading import blame, check_needs, resolve
from sysid_workbench.registry.settings import check_settings, settings_of


class Family(ABC):
    """The base of a recipe: a frozen dataclass of settings, whose `estimate` makes a model.

    A setting that is named after a kind of plugin takes such a plugin or its name. One named na,
    nb, nk or ne takes a number of lags, or a list with one for each channel.
    """

    kind: ClassVar[str] = "family"
    name: ClassVar[str]

    def __post_init__(self) -> None:
        parts = [check_settings(self)]
        for name, declared in settings_of(self).items():
            if (value := getattr(self, name)) is not None or declared.default is not None:
                if name in KINDS:
                    parts.append(value := resolve(name, value))
                vars(self)[name] = _lag(value, name) if name in ("na", "nb", "nk", "ne") else value
        check_needs(parts)

    def fit(self, data: Data, progress: reporting.Callback | None = None) -> Model:
        """Returns the model of these training data, and warns of its notes.

        Parameters
        ----------
        data : Dataset, or a list of them
        progress : callable, optional
            Receives the share done and a text. It stops the fit by raising `Cancelled`.
        """
        with reporting.watch(progress), one_thread():
            with blame(self):
                model = self.estimate(data)
            reporting.report(1.0)
        for note in model.notes:
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return model

    @abstractmethod
    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`. Users call `fit`, which calls this."""

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        return self.name


def _lag(value: Any, name: str) -> int | tuple[int, ...]:
    """A lag setting as one whole number, or a tuple with one for each channel."""
    several = isinstance(value, list | tuple | np.ndarray)
    for n in value if several else [value]:
        if not isinstance(n, Integral) or isinstance(n, bool) or not 0 <= int(n) <= MAX_LAG // 2:
            raise WorkbenchError(
                f"{name} must be a whole number from 0 to {MAX_LAG // 2}, or a list with one for "
                f"each channel, not {value!r}."
            )
    return tuple(map(int, value)) if several else int(value)


def _account(outcome: Outcome, channels: Channels) -> Training:
    """The figures of a training: enough to run the model, without its notes and baseline."""
    objective, theta = outcome.objective, outcome.step.theta
    everything = np.ones(len(objective.record))
    counts = objective.count(everything)
    return Training(
        criterion="1-step prediction" if objective.measured else "free run",
        rmse=np.sqrt(objective.squares(theta, everything) / counts) * channels.y.std,
        n_samples=int(counts.max()),
        curve=outcome.curve,
        held_back=outcome.held_back,
        disturbance=fit_disturbance(objective, theta),
    )


def finish(
    recipe: Any, data: TrainingData, trainer: Trainer, outcome: Outcome, *, brief: bool = False
) -> Model:
    """Returns the model that a `recipe` made of the `data`, from its `trainer`'s `outcome`.

    A `brief` one, for a search, has no notes and no baseline, and cannot be updated.
    """
    objective, experiments, channels = outcome.objective, data.experiments, data.channels
    training, notes = _account(outcome, channels), list(data.notes)
    if brief:
        return Model(outcome.system, channels, recipe, training)
    if n_gaps := sum(int(experiment.gaps.sum()) for experiment in experiments):
        rows = "1 row has" if n_gaps == 1 else f"{n_gaps} rows have"
        notes.append(f"{rows} a gap. The model was fitted on the rest; nothing was filled in.")
    for j, name in enumerate(channels.y.names):
        notes += spikes(name, np.concatenate([experiment.y[:, j] for experiment in experiments]))
    if outcome.diverged:
        notes.append(
            f"Training diverged after step {len(outcome.curve)}; the model is from before that. "
            "Try a lower learning rate."
        )
    if outcome.stepped_back:
        notes.append(
            "The closest fit was unstable on other inputs like the training ones, so this model is "
            "from an earlier step of training. Fewer lags or terms may do better."
        )
    errors = (training.rmse / channels.y.std) ** 2
    stalled = errors > 0.9 * np.nanvar(objective.record.y, axis=0)
    for name in () if option(trainer, "linear_only") else np.array(channels.y.names)[stalled]:
        notes.append(
            f'Training stalled: the model explains under a tenth of the variance of "{name}". '
            "Check that the inputs drive it, and with what delay, or try other settings."
        )
    training = replace(
        training,
        notes=tuple(notes),
        simulated=any(experiment.simulated for experiment in experiments),
        baseline=Baseline.pending(experiments),
    )
    return Model(outcome.system, channels, recipe, training, rls_state(trainer, outcome))
