"""A model's channels: their names, their clock, and the scaling between user and engine."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import as_columns
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_LAG, Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy
from sysid_workbench.storable import storable


@storable
@dataclass(frozen=True, eq=False)
class Scale:
    """Channels with ``scaled = (value - offset) / unit``, and their range in training."""

    names: tuple[str, ...]
    offset: Array
    unit: Array
    low: Array
    high: Array

    def __post_init__(self) -> None:
        if any(
            a.shape != (len(self.names),) for a in (self.offset, self.unit, self.low, self.high)
        ):
            raise WorkbenchError("The scaling does not match the channels.")

    @classmethod
    def standard(cls, names: tuple[str, ...], values: Array, centred: bool) -> Self:
        """To unit deviation and, if `centred`, zero mean."""
        columns = [column[~np.isnan(column)] for column in values.T]
        for name, column in zip(names, columns, strict=True):
            if not len(column):
                raise WorkbenchError(f'The channel "{name}" has no values.')
        low, high, mean, deviation = (
            np.array([f(column) for column in columns]) for f in (np.min, np.max, np.mean, np.std)
        )
        varies = low < high
        unit = np.where(varies, deviation, np.where(high == 0, 1.0, np.abs(high)))
        return cls(names, np.where(varies, mean, high) * centred, unit, low, high)

    @classmethod
    def none(cls, names: Sequence[str]) -> Self:
        """No scaling, and no known range."""
        ones = np.ones(len(names))
        return cls(tuple(names), 0 * ones, ones, -np.inf * ones, np.inf * ones)

    def apply(self, values: Array) -> Array:
        scaled = np.subtract(values, self.offset, order="C")
        scaled /= self.unit
        return np.asarray(scaled)

    def undo(self, scaled: Array, out: Array | None = None) -> Array:
        values: Array = np.multiply(scaled, self.unit, out=out)
        values += self.offset
        return values

    def read(self, values: Any, label: str) -> Array:
        """Any table of these channels as float columns. A DataFrame's columns are found by name."""
        if set(self.names) <= set(getattr(values, "columns", ())):
            values = values[list(self.names)]
        table = as_columns(values, label, copy=False)
        if table.shape[1] != len(self.names):
            raise WorkbenchError(
                f"{label} has {table.shape[1]} columns, but the model needs one for each of "
                f"{', '.join(self.names)}."
            )
        return table

    def widened(self, values: Array) -> Self:
        """The same scaling, with a range that takes in these values too."""
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        return replace(self, low=np.fmin(self.low, low), high=np.fmax(self.high, high))

    def excursions(self, values: Array) -> list[str]:
        """A sentence for each channel that leaves its training range by over a tenth of it."""
        notes = []
        for name, low, high, column in zip(self.names, self.low, self.high, values.T, strict=True):
            least, most = low - (high - low) / 10, high + (high - low) / 10
            if np.fmin.reduce(column) < least or np.fmax.reduce(column) > most:
                row = int(np.argmax((column < least) | (column > most)))
                notes.append(
                    f'Extrapolation: "{name}" is {column[row]:.4g} at sample {row}, outside the '
                    f"training range of {low:.4g} to {high:.4g}."
                )
        return notes


@storable
@dataclass(frozen=True, eq=False)
class Channels:
    """`sample_time` is None if the training data had no clock, or if the model takes any step."""

    u: Scale
    y: Scale
    sample_time: float | None
    units: Mapping[str, str]
    held: bool = True
    interpolates: bool = False
    """Whether records on another clock are interpolated to the model's step, and not refused."""

    @classmethod
    def of(cls, experiments: Sequence[Dataset], centred: bool = True) -> Self:
        first = experiments[0]
        u = Scale.standard(first.inputs, np.concatenate([e.u for e in experiments]), centred)
        y = Scale.standard(first.outputs, np.concatenate([e.y for e in experiments]), centred)
        return cls(u, y, step_of(experiments), first.units, first.held)

    def scaled_inputs(self, u: Array, time: Array | None = None) -> Array:
        """With `time`, the step before each sample follows as a last column, unscaled."""
        if time is None:
            return self.u.apply(u)
        steps = np.diff(time)
        steps = np.concatenate([steps[:1] if len(steps) else [1.0], steps])
        return np.column_stack([self.u.apply(u), steps])

    def record(self, experiments: Sequence[Dataset], timed: bool = False) -> Record:
        """The experiments, scaled and joined."""
        u = [self.scaled_inputs(e.u, e.time if timed else None) for e in experiments]
        return Record(_join(u), _join([self.y.apply(e.y) for e in experiments]))

    def variable(self, text: str) -> Lagged:
        """Read ``pump[k-1]``. The names u, y, u1, y2 and so on work for any channels."""
        match = re.fullmatch(r"(.+?)\s*\[\s*k\s*(?:-\s*(\d{1,9})\s*)?\]", text.strip(), re.DOTALL)
        if not match or int(match[2] or 0) > MAX_LAG:
            raise WorkbenchError(
                f'Cannot read the variable "{text}". Write a channel and a lag of at most '
                f'{MAX_LAG}, as in "{self.u.names[0]}[k-1]".'
            )
        sides = {"u": self.u.names, "y": self.y.names}
        known = {s: (s, 0) for s, names in sides.items() if len(names) == 1}
        known |= {f"{s}{j + 1}": (s, j) for s, names in sides.items() for j in range(len(names))}
        known |= {n.strip(): (s, j) for s, names in sides.items() for j, n in enumerate(names)}
        if match[1] not in known:
            names = ", ".join(self.u.names + self.y.names)
            raise WorkbenchError(f'No channel is named "{match[1]}". Channels: {names}.')
        return Lagged(*known[match[1]], int(match[2] or 0))

    def text(self, variable: Lagged) -> str:
        """The inverse of `variable`."""
        name = (self.u if variable.source == "u" else self.y).names[variable.channel]
        return at_lag(f"e_{name}" if variable.source == "e" else name, variable.lag)


def at_lag(name: str, lag: int) -> str:
    return f"{name}[k-{lag}]" if lag else f"{name}[k]"


def aligned(data: Dataset, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Dataset:
    """The data with these channels in this order: by name, or by position if the names differ."""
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


def _join(tables: Sequence[Array]) -> Array:
    separator = np.full((1, tables[0].shape[1]), np.nan)
    return np.concatenate([part for table in tables for part in (separator, table)][1:])
