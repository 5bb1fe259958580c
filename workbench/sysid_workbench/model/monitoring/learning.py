"""Making a monitor from a model and records of the healthy plant."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.matching import check_units
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.baseline import learn
from sysid_workbench.model.monitoring.calibration import calibrated
from sysid_workbench.model.monitoring.inputs import Inputs
from sysid_workbench.model.monitoring.monitor import Monitor, suited
from sysid_workbench.model.monitoring.reference import Reference, Timing, needs_outputs
from sysid_workbench.model.monitoring.regimes import HEALTHY, NONE_FITS, Regimes
from sysid_workbench.model.monitoring.silence import Silence
from sysid_workbench.model.monitoring.watch import Watch, blank_rows

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel

LEAST_SAMPLES = 100


def monitor(
    model: "DynamicModel",
    healthy: Dataset | Sequence[Dataset],
    regimes: Mapping[str, "DynamicModel"] | None,
) -> Monitor:
    records, step = _records(model, healthy)
    channels = model.channels
    u = channels.u.apply(np.vstack([record.u for record in records]))
    centre = np.nanmean(u, axis=0)
    reference = Reference(model, step, needs_outputs(model), centre)
    known = None if regimes is None else _regimes(reference, regimes)
    timings = reference.timings(centre, int(np.clip(len(u) // 2, 2 * model.lag + 50, 8000)))
    inputs = Inputs.learn(u, channels.u, timings)
    tables = np.concatenate([_rows(reference, inputs, timings, each) for each in records], axis=1)
    watches = []
    for i, (name, rows, timing) in enumerate(zip(model.outputs, tables, timings, strict=True)):
        _check_enough(name, rows)
        # Where zero lies, seen from the usual values: a gain may change about either.
        by_input = timing.gains * np.abs(channels.u.undo(centre) / channels.u.std)
        level = abs(channels.y.offset[i] / channels.y.std[i] + rows[:, k.SIGNATURES].mean())
        pivots = np.append(max(by_input.sum(), 0.0 if timing.integrates else level), by_input)
        baseline = calibrated(learn(rows, timing, pivots), rows, reference.fed)
        watches.append(Watch.fresh(baseline, reference.fed))
    reference.states = ()
    values = [np.hstack([record.u, record.y]) for record in records]
    silence = Silence.learn(values, max(timing.tau for timing in timings))
    return Monitor(reference, inputs, tuple(watches), silence, known)


def _records(
    model: "DynamicModel", healthy: Dataset | Sequence[Dataset]
) -> tuple[list[Dataset], float]:
    """The records in the model's channels, and their step."""
    given: list[Any] = list(healthy) if isinstance(healthy, list | tuple) else [healthy]
    if not given or not all(isinstance(each, Dataset) for each in given):
        raise WorkbenchError("Give a Dataset of the healthy plant, or a list of them.")
    timed = any(single.system.timed for single in model.singles)
    first = suited(model, given[0], None if timed else model.sample_time)
    step = (first.sample_time if first.timed else model.sample_time) or 1.0
    records = [suited(model, each, step) for each in given]
    counts = np.sum([np.sum(~np.isnan(each.u), axis=0) for each in records], axis=0)
    for name, count in zip(model.inputs, counts, strict=True):
        if count < 2:
            raise WorkbenchError(f'The healthy record has no values of "{name}".')
    return records, float(step)


def _rows(reference: Reference, inputs: Inputs, timings: list[Timing], record: Dataset) -> Array:
    """Those of each output, shape (outputs, rows, columns)."""
    channels, reference.states = reference.model.channels, ()
    u, y = channels.u.apply(record.u), channels.y.apply(record.y)
    shocks = inputs.fresh().bridge(u)
    tables = []
    for i, (runs, timing) in enumerate(zip(reference.run(u, y), timings, strict=True)):
        rows, memory = blank_rows(len(y), u.shape[1])
        k.tabulate(y[:, i].copy(), runs, shocks[:, i].copy(), timing.tau, np.inf, memory, rows)
        tables.append(rows)
    return np.array(tables)


def _check_enough(name: str, rows: Array) -> None:
    known = ~np.isnan(rows[:, k.RESIDUAL])
    if known.sum() < LEAST_SAMPLES:
        raise WorkbenchError(
            f'The healthy record has {known.sum()} samples of "{name}" with all inputs, and limits '
            f"need at least {LEAST_SAMPLES}. Give a longer one."
        )
    if np.count_nonzero(rows[known, k.REPEATS] == 0) < 3:
        raise WorkbenchError(
            f'"{name}" stands still in the healthy record, so that shows nothing of its noise.'
        )


def _regimes(own: Reference, given: Mapping[str, "DynamicModel"]) -> Regimes:
    if not (isinstance(given, Mapping) and given and all(isinstance(n, str) for n in given)):
        raise WorkbenchError('regimes needs models by name, as in regimes={"fouled": other}.')
    references, ours = [own], own.model
    names = ours.inputs + ours.outputs
    for name, model in given.items():
        if name in (HEALTHY, NONE_FITS):
            raise WorkbenchError(f'The monitor itself uses the name "{name}". Choose another.')
        if not hasattr(model, "singles"):
            raise WorkbenchError(f'The regime "{name}" needs a fitted model, not {model!r}.')
        if (model.inputs, model.outputs) != (ours.inputs, ours.outputs):
            raise WorkbenchError(
                f'The model of "{name}" must have the channels {", ".join(names)}, in that order.'
            )
        check_units(names, model.channels.units, names, ours.channels.units)
        timed = all(single.system.timed for single in model.singles)
        if not timed and abs((model.sample_time or own.step) / own.step - 1) > 0.02:
            raise WorkbenchError(
                f'The model of "{name}" has the sample time {model.sample_time:g}, where '
                f"{own.step:g} is needed."
            )
        references.append(Reference(model, own.step, own.fed or needs_outputs(model)))
    return Regimes.fresh((HEALTHY, *given), tuple(references))
