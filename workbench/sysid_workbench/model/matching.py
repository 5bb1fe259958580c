"""Matching what a user gives to a model's channels and clock."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import as_columns
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy


def aligned(data: Dataset, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Dataset:
    """Returns the `data` with these `inputs` and `outputs` in order, by name or by position."""
    if not isinstance(data, Dataset):
        raise WorkbenchError(
            f"Expected a Dataset, not {type(data).__name__}. Use wb.Dataset(u, y)."
        )
    if (data.inputs, data.outputs) == (inputs, outputs):
        return data
    columns = []
    for own, wanted in ((data.inputs, inputs), (data.outputs, outputs)):
        if set(wanted) <= set(own):
            columns.append([own.index(name) for name in wanted])
        elif len(own) == len(wanted) and all(
            a == b or a not in inputs + outputs for a, b in zip(own, wanted, strict=True)
        ):
            columns.append(list(range(len(own))))
        else:
            raise WorkbenchError(
                f"The data have the channels {', '.join(own)} where {', '.join(wanted)} are needed."
            )
    ins, outs = columns
    return data.replace(
        u=data.u[:, ins],
        y=data.y[:, outs],
        inputs=[data.inputs[j] for j in ins],
        outputs=[data.outputs[j] for j in outs],
    )


def as_table(values: Any, names: tuple[str, ...], label: str) -> Array:
    """Any table of these channels as float columns. A DataFrame's columns are found by name."""
    if set(names) <= set(getattr(values, "columns", ())):
        values = values[list(names)]
    table = as_columns(values, label, copy=False)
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
    one_row = np.isscalar(y0) or (np.ndim(y0) == 1 and len(names) > 1)
    given = as_table(np.atleast_2d(y0) if one_row else y0, names, "y0")
    if len(given) > length:
        raise WorkbenchError(f"y0 has {len(given)} rows, but u has only {length}.")
    return given


def one_sample(values: ArrayLike, names: tuple[str, ...], label: str, gaps: bool = False) -> Array:
    """A number for each channel, from a number, a sequence, or a mapping by name."""
    given: Any = values
    try:
        if hasattr(given, "keys") and set(names) <= set(given.keys()):
            given = [given[name] for name in names]
        sample = np.array(given, dtype=float).reshape(len(names))
        if not (np.isinf(sample) if gaps else ~np.isfinite(sample)).any():
            return sample
    except (TypeError, ValueError):
        pass
    raise WorkbenchError(f"{label} needs one finite number for each of: {', '.join(names)}.")


def step_of(experiments: Sequence[Dataset]) -> float | None:
    """The sample time of the first experiment that has a clock."""
    return next((each.sample_time for each in experiments if each.timed), None)


def check_step(data: Dataset, sample_time: float | None) -> None:
    """Refuse data that are irregular, or whose clock is not that of a model with a fixed step."""
    step = data.require_regular()
    if data.timed and sample_time is not None and abs(step / sample_time - 1) > 0.02:
        raise WorkbenchError(
            f"These data have the sample time {step:g}, where {sample_time:g} is needed.",
            Remedy("resample", sample_time),
        )


def experiments_of(data: Dataset | Sequence[Dataset], regular: bool = True) -> list[Dataset]:
    """Returns the `data` as a list, with the channels of the first and, if `regular`, one step."""
    given: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(experiment, Dataset) for experiment in given):
        raise WorkbenchError("Fit to a Dataset or a list of them, as in fit(wb.Dataset(u, y)).")
    first = given[0]
    for experiment in given if regular else ():
        check_step(experiment, step_of(given))
    return [aligned(experiment, first.inputs, first.outputs) for experiment in given]


def conformed(data: Dataset, channels: Any, any_clock: bool) -> Dataset:
    """The data in a model's channels, or an error if it has a fixed step that is not theirs."""
    data = aligned(data, channels.u.names, channels.y.names)
    if not any_clock:
        check_step(data, channels.sample_time)
    return data


def drive(
    model: Any, u: ArrayLike | Dataset, time: ArrayLike | None, timed: bool
) -> tuple[Array, Array | None]:
    """The inputs of a run as columns, and their times if the model reads them."""
    if not isinstance(u, Dataset):
        inputs = as_table(u, model.inputs, "u")
        if time is None and not timed:
            return inputs, None
        if time is None and model.sample_time is None:
            raise WorkbenchError("This model has no sample time of its own: give time=.")
        blank = np.zeros((len(inputs), len(model.outputs)))
        step = model.sample_time if time is None else None
        u = Dataset(inputs, blank, step, time=time, inputs=model.inputs, outputs=model.outputs)
    data = model.align(u)
    return data.u, data.time if timed or (model.channels.interpolates and data.timed) else None
