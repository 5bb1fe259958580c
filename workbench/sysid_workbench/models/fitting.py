"""What every recipe does around its own method: check the data, and report on the result."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import spikes
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_LAG, MAX_PARAMETERS, Lagged, too_many_parameters
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.models.baseline import Baseline
from sysid_workbench.models.channels import Channels, aligned, check_step, step_of
from sysid_workbench.models.model import Model, Training
from sysid_workbench.registry.problems import Lags
from sysid_workbench.remedies import Remedy
from sysid_workbench.training.disturbance import fit_disturbance
from sysid_workbench.training.loop import Outcome, Trainer
from sysid_workbench.training.updating import learning_after

Data = Dataset | Sequence[Dataset]
PerChannel = int | Sequence[int]


@contextmanager
def fitting(callback: progress.Callback | None) -> Iterator[None]:
    """The conditions of a fit. Threaded BLAS sums in a varying order, and a seed must repeat."""
    check_callback(callback)
    with progress.watch(callback), _thread_pools().limit(limits=1, user_api="blas"):
        yield
        progress.report(1.0)


def check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise WorkbenchError(f"progress must be a function of (share, text), not {callback!r}.")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def experiments_of(data: Data, regular: bool = True) -> list[Dataset]:
    """One or several experiments, with the channels of the first and, if `regular`, one step."""
    given: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(experiment, Dataset) for experiment in given):
        raise WorkbenchError("Fit to a Dataset or a list of them, as in fit(wb.Dataset(u, y)).")
    first = given[0]
    for experiment in given if regular else ():
        check_step(experiment, step_of(given))
    return [aligned(experiment, first.inputs, first.outputs) for experiment in given]


def check_variation(channels: Channels, n_samples: int) -> list[str]:
    """Refuse a constant output, or inputs that are all constant. Note single constant inputs."""
    if n_samples < 3:
        raise WorkbenchError(f"Too few samples to fit a model: {n_samples}.")
    u, y = channels.u, channels.y
    for name in np.array(y.names)[y.low == y.high]:
        raise WorkbenchError(f'The output "{name}" is constant, so there is nothing to model.')
    notes = [
        f'The input "{name}" is constant, so the data cannot determine its effect.'
        for name in np.array(u.names)[u.low == u.high]
    ]
    if len(notes) == len(u.names):
        raise WorkbenchError(f"{notes[0]} Log an experiment in which an input varies.")
    return notes


def check_excitation(channels: Channels, record: Record, lags: Lags) -> list[str]:
    """Note each input that holds too few frequencies to tell one order from another."""
    notes, order = [], 3  # One sine spans only two lags.
    for j, name in enumerate(channels.u.names):
        variables = [Lagged("u", j, lag) for lag in range(order)]
        rows = record.complete(variables)
        if lags.nb[j] and channels.u.low[j] < channels.u.high[j] and len(rows) > order:
            table = record.columns(variables, rows[:: len(rows) // 20_000 + 1])
            strengths = np.linalg.svd(table - table.mean(axis=0), compute_uv=False)
            if strengths[-1] < 1e-7 * strengths[0]:
                notes.append(
                    f'The input "{name}" holds too few frequencies, so the data cannot determine '
                    "the model. Excite the plant with a richer signal, such as a PRBS."
                )
    return notes


def check_gaps(channels: Channels, record: Record, lags: Lags) -> None:
    """Refuse a channel whose gaps leave no row with all its lags, as a slower sensor's do."""
    sides = [(channels.y, record.y, lags.na), (channels.u, record.u, lags.nb)]
    for scale, table, orders in sides:
        for name, column, order in zip(scale.names, table.T, orders, strict=True):
            missing = np.isnan(column)
            if order and missing.mean() > 0.3 and (missing[1:] | missing[:-1]).all():
                raise WorkbenchError(
                    f'"{name}" never has values in two rows running, so no lag of it is known. '
                    "Only a grey box takes such samples as they are.",
                    Remedy("resample", purpose="if its sensor is slower, at that sensor's step"),
                )


def check_size(n_parameters: int, n_values: int) -> None:
    """Refuse a model that is past the limit, or that the data cannot determine."""
    if n_parameters > MAX_PARAMETERS:
        raise too_many_parameters(n_parameters)
    if n_values <= n_parameters:
        raise WorkbenchError(
            f"Too few samples: {n_values} usable values for {n_parameters} parameters. "
            "Log more, or use fewer lags, terms, local models or units."
        )


def checked_lag(value: Any, name: str) -> int | tuple[int, ...]:
    """A lag setting as one whole number, or a tuple with one for each channel."""
    several = isinstance(value, list | tuple | np.ndarray)
    for n in value if several else [value]:
        if not isinstance(n, Integral) or isinstance(n, bool) or not 0 <= int(n) <= MAX_LAG // 2:
            raise WorkbenchError(
                f"{name} must be a whole number from 0 to {MAX_LAG // 2}, or a list with one for "
                f"each channel, not {value!r}."
            )
    return tuple(map(int, value)) if several else int(value)


def lags_for(channels: Channels, **settings: PerChannel) -> Lags:
    """The settings na, nb, nk and ne, spelt out for each channel."""
    spelt = {}
    for name, value in settings.items():
        names = channels.u.names if name in ("nb", "nk") else channels.y.names
        spelt[name] = (value,) * len(names) if isinstance(value, int) else tuple(value)
        if len(spelt[name]) != len(names):
            raise WorkbenchError(f"{name} needs one number, or one for each of {', '.join(names)}.")
    if not any(spelt["nb"]):
        raise WorkbenchError("nb is 0 for every input, so the model would have no input.")
    return Lags(**spelt)


def account(outcome: Outcome, channels: Channels) -> Training:
    """The figures of a training: enough to run the model, without its notes and baseline."""
    objective, theta = outcome.objective, outcome.step.theta
    everything = np.ones(len(objective.record))
    counts = objective.count(everything)
    return Training(
        criterion="1-step prediction" if objective.measured else "free run",
        rmse=np.sqrt(objective.squares(theta, everything) / counts) * channels.y.unit,
        n_samples=int(counts.max()),
        curve=outcome.curve,
        held_back=outcome.held_back,
        disturbance=fit_disturbance(objective, theta),
    )


def finish(
    recipe: Any,
    experiments: Sequence[Dataset],
    channels: Channels,
    trainer: Trainer,
    outcome: Outcome,
    notes: Sequence[str] = (),
) -> Model:
    """The fitted model, with an account of its training."""
    objective, notes = outcome.objective, list(notes)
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
    training = account(outcome, channels)
    errors = (training.rmse / channels.y.unit) ** 2
    stalled = errors > 0.9 * np.nanvar(objective.record.y, axis=0)
    for name in () if trainer.linear_only else np.array(channels.y.names)[stalled]:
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
    return Model(outcome.system, channels, recipe, training, learning_after(trainer, outcome))


def announce(model: Model) -> Model:
    """Warn the caller of `fit` of the model's notes."""
    for note in model.notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=3)
    return model
