"""Matching what a user gives to a model's names, units and clock."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import as_columns, time_index
from sysid_workbench.data.limits import MAX_VALUES
from sysid_workbench.data.names import folded, split_unit
from sysid_workbench.data.units import same_unit, seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel
    from sysid_workbench.model.channels import Channels


def positions(
    own: Sequence[object], wanted: Sequence[str], others: Sequence[str] = ()
) -> list[int]:
    """Where each wanted channel is among the data's `own`, by name as `read` finds it.

    Failing that they go by position, unless a name is that of another channel, in `wanted` or
    among the model's `others`.
    """
    labels = [str(name) for name in own]
    found = [_places(name, labels) for name in wanted]
    if all(len(each) == 1 for each in found) and len({each[0] for each in found}) == len(wanted):
        return [each[0] for each in found]
    claimed = {place for name in (*wanted, *others) for place in _places(name, labels)}
    if len(own) != len(wanted) or any(j in claimed and j not in at for j, at in enumerate(found)):
        raise WorkbenchError(
            f"The data have the channels {', '.join(labels[:40])} where {', '.join(wanted)} are "
            "needed."
        )
    return list(range(len(own)))


def _places(name: str, labels: Sequence[str]) -> list[int]:
    """The labels that spell a name: exactly, or else in any case, or else apart from a unit."""
    for spelling in (str, folded, lambda text: folded(split_unit(text)[0])):
        wanted = spelling(name)
        if places := [j for j, label in enumerate(labels) if spelling(label) == wanted]:
            return places
    return []


def aligned(data: Dataset, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Dataset:
    """Returns the `data` with these `inputs` and `outputs` in order, by name or by position."""
    if not isinstance(data, Dataset):
        raise WorkbenchError(
            f"Expected a Dataset, not {type(data).__name__}. Use wb.Dataset(u, y)."
        )
    if (data.inputs, data.outputs) == (inputs, outputs):
        return data
    ins, outs = positions(data.inputs, inputs, outputs), positions(data.outputs, outputs, inputs)
    if ins + outs == [*range(len(data.inputs)), *range(len(data.outputs))]:
        return data
    return data.replace(
        u=data.u[:, ins],
        y=data.y[:, outs],
        inputs=[data.inputs[j] for j in ins],
        outputs=[data.outputs[j] for j in outs],
    )


def check_units(
    own: Sequence[str], declared: Mapping[str, str], names: Sequence[str], units: Mapping[str, str]
) -> None:
    """Refuse `own` channels whose `declared` units are not the `units` of these `names`.

    Converting them would give predictions in another unit than the data beside them.
    """
    for label, name in zip(own, names, strict=True):
        theirs, ours = _unit(label, declared), _unit(name, units)
        if not same_unit(theirs, ours):
            raise WorkbenchError(
                f'"{label}" is in {theirs}, where {ours} is needed. Convert its values, or give it '
                "that unit if it is only spelt differently."
            )


def _unit(name: str, units: Mapping[str, str]) -> str:
    return units.get(name) or split_unit(name)[1]


def like(data: Dataset, model: Dataset) -> Dataset:
    """The data in the channels and the unit of time of another record, if their units agree."""
    data = aligned(data, model.inputs, model.outputs)
    check_units(data.inputs + data.outputs, data.units, model.inputs + model.outputs, model.units)
    return data.in_time_unit(model.units.get("time", ""))


def as_table(
    values: Any,
    names: tuple[str, ...],
    label: str,
    others: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
) -> Array:
    """Any table of these channels as float columns. A DataFrame's columns are found by name."""
    if hasattr(values, "to_frame") and hasattr(values, "iloc"):
        values = values.to_frame()
    if any(isinstance(name, str) for name in getattr(values, "columns", ())):
        places = positions(list(values.columns), names, others)
        values = values.iloc[:, places] if hasattr(values, "iloc") else values[:, places]
        check_units([str(name) for name in values.columns], {}, names, units or {})
    table = as_columns(values, label, copy=False)
    table = table.T if len(table) == len(names) == 1 else table
    if table.shape[1] != len(names):
        raise WorkbenchError(
            f"{label} has {table.shape[1]} columns, but the model needs one for each of "
            f"{', '.join(names)}."
        )
    return table


def first_outputs(y0: ArrayLike | None, names: tuple[str, ...], length: int) -> Array:
    """y0 as rows of these outputs, for a run of this length."""
    if y0 is None or not np.size(y0):
        return np.empty((0, len(names)))
    if np.isscalar(y0) or (np.ndim(y0) == 1 and len(names) > 1):
        y0 = np.atleast_2d(_by_name(y0, names))
    given = as_table(y0, names, "y0")
    if len(given) > length:
        raise WorkbenchError(f"y0 has {len(given)} rows, but u has only {length}.")
    return given


def one_sample(
    values: ArrayLike,
    names: tuple[str, ...],
    label: str,
    gaps: bool = False,
    any_value: bool = False,
) -> Array:
    """A number for each channel, from a number, a sequence, or a mapping by name."""
    if isinstance(values, float) and len(names) == 1 and math.isfinite(values):
        return np.array([values])  # A live loop's usual case, in a fifth of the time.
    given = () if values is None and not names else _by_name(values, names)
    try:
        sample = np.array(given, dtype=float).reshape(len(names))
        if any_value or all(math.isfinite(v) or (gaps and v != v) for v in sample.tolist()):
            return sample
    except (TypeError, ValueError):
        pass
    raise WorkbenchError(f"{label} needs one finite number for each of: {', '.join(names)}.")


def _by_name(sample: Any, names: tuple[str, ...]) -> Any:
    """The values of a mapping or a Series in the order of these names; anything else as it is."""
    keys = list(sample.keys()) if hasattr(sample, "keys") else []
    if not (keys and any(isinstance(key, str) for key in keys)):
        return sample
    chosen = [keys[j] for j in positions(keys, names)]
    # A mapping has no order to fall back on.
    if isinstance(sample, Mapping) and not all(
        _places(n, [str(k)]) for n, k in zip(names, chosen, strict=True)
    ):
        return sample
    return [sample[key] for key in chosen]


def step_of(experiments: Sequence[Dataset]) -> float | None:
    """The sample time of the first experiment that has a clock."""
    return next((each.sample_time for each in experiments if each.timed), None)


def check_step(data: Dataset, sample_time: float | None, unit: str = "") -> None:
    """Refuse data that are irregular, or whose step is not this one, in this `unit` of time."""
    step, own = data.require_regular(), data.units.get("time", "")
    if data.timed and sample_time is not None:
        # The advice is in the data's own unit, in which they would be resampled.
        needed = sample_time * (seconds_in(unit) or np.nan) / (seconds_in(own) or np.nan)
        needed = sample_time if np.isnan(needed) else needed
        if abs(step / needed - 1) > 0.02:
            have, need = f"{step:g} {own}".strip(), f"{sample_time:g} {unit}".strip()
            raise WorkbenchError(
                f"These data have the sample time {have}, where {need} is needed.",
                Remedy("resample", needed),
            )


def as_experiments(data: Dataset | Sequence[Dataset]) -> list[Dataset]:
    """One Dataset or several as a list, or an error that says how to make one."""
    given: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(experiment, Dataset) for experiment in given):
        raise WorkbenchError("Fit to a Dataset or a list of them, as in fit(wb.Dataset(u, y)).")
    return given


def experiments_of(data: Dataset | Sequence[Dataset], regular: bool = True) -> list[Dataset]:
    """Returns the `data` as a list, with the channels and units of the first, and if `regular`
    with one step."""
    given = as_experiments(data)
    first = given[0]
    names = (*first.inputs, *first.outputs, "time")
    for other in given[1:]:
        # The first declares for all, so it takes over the units that only later ones have.
        other = aligned(other, first.inputs, first.outputs)
        pairs = zip(names, (*other.inputs, *other.outputs, "time"), strict=True)
        new = {n: other.units[o] for n, o in pairs if other.units.get(o) and not first.units.get(n)}
        first = first.replace(units=first.units | new) if new else first
    experiments = [first, *(like(other, first) for other in given[1:])]
    for experiment in given if regular else ():
        check_step(experiment, step_of(experiments), first.units.get("time", ""))
    return experiments


def conformed(data: Dataset, channels: "Channels", any_clock: bool) -> Dataset:
    """The data in a model's channels and unit of time, if their other units and their step suit."""
    data = aligned(data, channels.u.names, channels.y.names)
    names, unit = channels.u.names + channels.y.names, channels.units.get("time", "")
    check_units(data.inputs + data.outputs, data.units, names, channels.units)
    if not any_clock:
        check_step(data, channels.sample_time, unit)
    return data.in_time_unit(unit)


def _no_inputs(samples: Any) -> Array:
    if np.shape(samples)[1:] == (0,):
        samples = len(samples)
    if not isinstance(samples, Integral) or not 0 < int(samples) <= MAX_VALUES:
        raise WorkbenchError(
            f"This model has no input. Give the number of samples, from 1 to {MAX_VALUES:,}, as in "
            "simulate(300, y0=first_outputs)."
        )
    return np.empty((int(samples), 0))


def drive(
    model: "DynamicModel", u: ArrayLike | Dataset, time: ArrayLike | None, timed: bool
) -> tuple[Array, Array | None]:
    """The inputs of a run as columns, and their times if the model reads them."""
    if not isinstance(u, Dataset):
        inputs = (
            as_table(u, model.inputs, "u", model.outputs, model.channels.units)
            if model.inputs
            else _no_inputs(u)
        )
        time = time_index(u) if time is None and len(inputs) > 1 else time
        if time is None and not timed:
            return inputs, None
        if time is None and model.sample_time is None:
            raise WorkbenchError("This model has no sample time of its own: give time=.")
        blank = np.zeros((len(inputs), len(model.outputs)))
        step = model.sample_time if time is None else None
        u = Dataset(inputs, blank, step, time=time, inputs=model.inputs, outputs=model.outputs)
    data = model.align(u)
    return data.u, data.time if timed or (model.channels.interpolates and data.timed) else None
