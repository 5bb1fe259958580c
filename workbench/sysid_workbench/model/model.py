"""The fitted model, with one interface for every family."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis.overview import overview
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.names import arrow
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation import updating
from sysid_workbench.estimation.forgetting import bounded
from sysid_workbench.estimation.initial_state import StartPrior
from sysid_workbench.estimation.noise import NoiseModel
from sysid_workbench.estimation.online import RecursiveLeastSquares
from sysid_workbench.estimation.outliers import far_from, smoothed
from sysid_workbench.estimation.uncertainty import Uncertainty
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.baseline import on_any_clock
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.interpolation import InterpolatingRunner, on_grid
from sysid_workbench.model.matching import conformed
from sysid_workbench.model.posterior import Posterior
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.model.regime_now import regime_now
from sysid_workbench.model.restriction import as_names, fixed_parameters
from sysid_workbench.model.running import Runner, default_window
from sysid_workbench.model.training import Findings, Training, innovations
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.settings import check_settings
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.analysis.local import LocalModels
    from sysid_workbench.model.regime_table import RegimeTable


@storable("workbench.Forecast")
@dataclass(frozen=True, eq=False)
class Forecast:
    """A `noise` model that serves predictions and would spoil free runs, with its `start`."""

    noise: NoiseModel
    start: StartPrior


@storable("workbench.Model")
@dataclass(frozen=True, eq=False, repr=False)
class Model(DynamicModel):
    """A fitted dynamic model. A recipe's `fit` makes one, and nothing changes it afterwards.

    Attributes
    ----------
    system : the wiring and the parameters, in scaled units
    channels : names, units, scaling and training ranges
    recipe : the settings that made it
    training : how the fit went; None for a model built from given coefficients
    rls : what `update` goes on from
    noise : the noise model; None if measured outputs are simply fed back
    start, uncertainty : what training says of initial states, and of the parameters
    chosen : the recipe that one without settings settled on
    posterior : the other linear plants that the data allow, if they chose this one
    forecast : what `predict` uses in place of `noise` and `start`, if anything
    """

    system: System
    channels: Channels
    recipe: ModelRecipe
    training: Training | None = None
    rls: updating.RLSState | None = None
    noise: NoiseModel | None = None
    start: StartPrior | None = None
    uncertainty: Uncertainty | None = None
    chosen: ModelRecipe | None = None
    posterior: Posterior | None = None
    forecast: Forecast | None = None

    def __post_init__(self) -> None:
        if (self.system.n_inputs, len(self.system.outputs)) != (
            len(self.inputs),
            len(self.outputs),
        ):
            raise WorkbenchError("The model's wiring does not match its channels.")

    def __repr__(self) -> str:
        return (
            f"<Model {arrow(self.inputs, self.outputs)}: {self.description}, "
            f"{self.n_parameters} parameters>"
        )

    def _repr_html_(self) -> str:
        return overview(self)

    @property
    def family(self) -> ModelRecipe:
        """The recipe that says what the model is: the one that was `chosen`, or else the user's."""
        return self.chosen or self.recipe

    @property
    def description(self) -> str:
        """The model in a few words."""
        return str(self.family.describe(self))

    @property
    def n_models(self) -> int:
        """The number of local models; 0 for a family that has none."""
        return sum(node.role == "local" for node in self.system.nodes)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit warned of."""
        return self.training.notes if self.training else ()

    @property
    def baseline(self) -> "Model | None":
        """The linear ARX model of the same training data, if there is one."""
        arx = self.training.baseline.model if self.training and self.training.baseline else None
        return on_any_clock(arx) if arx and self._any_clock else arx

    @property
    def aic(self) -> float:
        """``N·Σ ln(mean squared error) + 2·parameters`` on the training data; lower is better."""
        if self.training is None:
            raise WorkbenchError("A model built from given coefficients has no AIC.")
        rmse = np.maximum(self.training.rmse, 1e-9 * self.channels.y.std)
        return float(2 * self.training.n_samples * np.log(rmse).sum() + 2 * self.n_parameters)

    @property
    def findings(self) -> Findings:
        """What the fit found in its data: feedback, drift, integrators, wild samples."""
        return self.training.findings if self.training else Findings()

    @cached_property
    def predictor(self) -> System:
        """The system together with its noise model."""
        return self.noise.predictor(self.system) if self.noise else self.system

    @property
    def runner(self) -> Runner:
        """Runs the model. Each is new, so threads can share a model."""
        kind = InterpolatingRunner if self.channels.interpolates else Runner
        variance = float(np.mean((innovations(self) / self.channels.y.std) ** 2))
        return kind(self.predictor, self.channels, variance, self.start)

    def validities(self, data: Dataset) -> Array:
        """Returns each local model's weight in predicting the `data`; shape (samples, models)."""
        data = self.align(data)
        if self.n_models == 1:
            return np.ones((len(data), 1))
        signals = self.predictor.signals("validity")
        if not signals:
            raise WorkbenchError("This model has no local models, and so no validities.")
        return self.runner.signals(data, signals, self.window(data))

    def local_outputs(self, data: Dataset) -> Array:
        """Returns each local model's prediction of the `data`; shape (samples, models, outputs)."""
        data, signals = self.align(data), self.predictor.signals("local")
        if not signals:
            raise WorkbenchError("This model has no local models.")
        scaled = self.runner.signals(data, signals, self.window(data))
        by_model = scaled.reshape(len(data), self.n_models, -1)
        return self.channels.y.undo(by_model[:, :, -len(self.outputs) :])

    def window(self, data: Dataset) -> int:
        """Returns how many rows of the `data` start a run: the lags, and more if it is fitted."""
        return default_window(self.predictor, data)

    def align(self, data: Dataset) -> Dataset:
        """Returns the `data` with the model's channels in order, if they suit it."""
        data = conformed(data, self.channels, self._any_clock)
        if clocked := option(self.recipe, "clocked"):
            data = clocked(self, data)
        return data

    def update(
        self,
        data: Dataset,
        forgetting: float | None = None,
        only: str | Sequence[str] | None = None,
    ) -> "Model":
        """Returns a new model after one RLS pass over further `data`. Scaling and partition stay.

        If the data's times follow on from the last update, as the parts of a split do, the run goes
        on unbroken. Otherwise they are a new experiment. `forgetting` below 1 lets old samples
        fade, but only where the new ones can replace them; it stays in force for later updates.
        So does `only`, which names the `values` and `curves` that may move. Wild samples are left
        out, with a warning.
        """
        if self.rls is None:
            raise WorkbenchError(
                "This model keeps no covariance to update from. It must have been fitted to data, "
                f"be stable on them, and have at most {updating.MAX_UPDATED} parameters."
            )
        data, state = self.align(data), self.rls
        if only is not None:
            state = replace(state, fixed=fixed_parameters(self, as_names(only, "only")))
        if self.channels.interpolates and self.sample_time:
            data = on_grid(data, self.sample_time)
        if forgetting is not None:
            rls = check_settings(RecursiveLeastSquares(forgetting))
            state = replace(state, forgetting=rls.forgetting)
        if state.forgetting < 1 and state.reference is None and self.training:
            count = 1 / max(1 - self.rls.forgetting, 1 / self.training.n_samples)
            reference = count * state.covariance
            if state.through_time:  # Its derivatives hold for small moves only.
                reference = bounded(reference, self._noise(state, self.training))
            state = replace(state, reference=reference, origin=state.values(self.system))
        step = data.sample_time or float(np.median(np.diff(data.time)) if len(data) > 1 else 0)
        expected = state.next_time
        continues = expected is not None and abs(data.time[0] - expected) <= step / 2
        data, wild = self._without_wild(data)
        record, runner = self.channels.record([data], self.system.timed), self.runner
        try:
            trained, state = updating.update(
                runner.system, state, record, continues, runner.variance, runner.prior
            )
        except DivergenceError as error:
            raise DivergenceError("The model diverged during the update; fit it anew.") from error
        system = self.system.with_values({n: trained.parameters[n].values for n in state.free})
        for note in Findings(wild=wild).notes():
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        channels = replace(
            self.channels, u=self.channels.u.widened(data.u), y=self.channels.y.widened(data.y)
        )
        state = replace(state, next_time=float(data.time[-1] + step))
        known = self._forgotten(state, system) if state.forgetting < 1 else self.uncertainty
        return replace(
            self, system=system, channels=channels, rls=state, uncertainty=known, posterior=None
        )

    def local_models(self) -> "LocalModels":
        """Returns each local model's centre, named terms, poles and gains, in the user's units."""
        from sysid_workbench.analysis.local import local_models

        return local_models(self.system, self.channels)

    def regime_table(
        self, data: Dataset | Sequence[Dataset] | None = None, level: float = 0.95
    ) -> "RegimeTable":
        """Returns each regime's range and share of the samples, and its local model's gain, time
        constant and dead time, with intervals of the probability `level`.

        The samples are those of training, or else of these `data`.
        """
        from sysid_workbench.model.regime_table import regime_table

        return regime_table(self, data, level)

    def regime_now(
        self, data: Dataset, memory: int = 10, noise: ArrayLike | None = None
    ) -> "pd.DataFrame":
        """Returns the regime at each sample of the `data`, for a model with residual validities.

        That is the number of the local model with the least RMS error over the last `memory`
        samples, or 0 if even that is over three times the `noise`. This is one number or has the
        shape (outputs,), and is by default the error in training. The columns are "time", "regime"
        and each local model's error, in multiples of any noise. They are NaN in a gap.
        """
        return regime_now(self, data, memory, noise)

    def rules(self) -> Any:
        """Returns a fuzzy model's rules, which print as IF–THEN sentences."""
        return self._ask_family("rules")

    def curves(self) -> Any:
        """Returns a grey box's learned functions by name, each with its points `x` and `y`."""
        return self._ask_family("curves")

    def values(self) -> Any:
        """Returns the values of a grey box's landmarks and constants, by name."""
        return self._ask_family("values")

    def for_experiment(self, number: int) -> "Model":
        """Returns a grey box with the constants of one training experiment, by `number` from 1."""
        model: Model = self._ask_family("for_experiment", number)
        return model

    @property
    def _any_clock(self) -> bool:
        return self.system.timed or self.channels.interpolates

    def _ask_family(self, what: str, *arguments: Any) -> Any:
        if (method := option(self.family, what)) is None:
            raise WorkbenchError(f"This model ({self.description}) has no {what}.")
        return method(self, *arguments)

    @property
    def singles(self) -> list["Model"]:
        """The model itself, as a list."""
        return [self]

    @property
    def best_single(self) -> "Model":  # type: ignore[override]
        """The model itself."""
        return self

    def _forgotten(self, rls: updating.RLSState, system: System) -> Uncertainty | None:
        """The uncertainty once the parameters rest on the samples that RLS remembers."""
        if not (self.uncertainty and self.training):
            return self.uncertainty
        groups = self.system.trainable
        owners = np.repeat(groups, [self.system.parameters[name].values.size for name in groups])
        free = np.concatenate([np.flatnonzero(owners == name) for name in rls.free])
        noise = self._noise(rls, self.training)
        return self.uncertainty.with_covariance(free, rls.uncertainty(system, noise))

    def _noise(self, rls: updating.RLSState, training: Training) -> float:
        """The scaled variance of the errors that RLS works on."""
        errors = innovations(self) if rls.measured else training.rmse
        return float(np.mean((errors / self.channels.y.std) ** 2))

    def _without_wild(self, data: Dataset) -> tuple[Dataset, tuple[int, ...]]:
        """New data with gaps where an output is absurdly far from the free run, and those rows."""
        if not (self.can_simulate and self.training and getattr(self.recipe, "robust", False)):
            return data, ()
        scale, usual, calm = self.channels.y, self.training.free_run, smoothed(data.y)
        with suppress(WorkbenchError):
            run = self.free_run(data.replace(y=calm), self.system.lag)
            errors = (data.y - np.where(np.isnan(run), calm, run)) / scale.std
            deviation = (self.training.rmse if usual is None else usual) / scale.std
            if (wild := far_from(errors, data.y, deviation)).any():
                rows = tuple(np.flatnonzero(wild.any(axis=1)).tolist())
                return data.replace(y=np.where(wild, np.nan, data.y)), rows
        return data, ()

    @cached_property
    def _predicting(self) -> "Model":
        own = self.forecast
        return replace(self, noise=own.noise, start=own.start, forecast=None) if own else self

    def _runners(self) -> list[Runner]:
        return [self.runner]

    def _answer(self, ask: Callable[[Runner], Array], shape: tuple[int, ...]) -> Array:
        return ask(self.runner)
