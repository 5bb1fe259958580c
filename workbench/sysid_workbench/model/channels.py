"""A model's channels: their names, their clock, and the scaling between user and engine."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import spacings, sparse_columns
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import LIMIT
from sysid_workbench.engine.system import MAX_LAG, Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.matching import step_of
from sysid_workbench.storable import storable


@storable("workbench.Scale")
@dataclass(frozen=True, eq=False)
class Scale:
    """Channels by their `names`, with ``scaled = (value - offset) / std``.

    `offset` and `std`, and `low` and `high` of the range in training, have the shape (channels,).
    """

    names: tuple[str, ...]
    offset: Array
    std: Array
    low: Array
    high: Array

    def __post_init__(self) -> None:
        if any(a.shape != (len(self.names),) for a in (self.offset, self.std, self.low, self.high)):
            raise WorkbenchError("The scaling does not match the channels.")

    @classmethod
    def standard(cls, names: tuple[str, ...], values: Array, centred: bool) -> Self:
        """Returns the scaling of the channels `names` to unit deviation and, if `centred`, zero
        mean.

        Their `values` have the shape (rows, channels).
        """
        columns = [column[~np.isnan(column)] for column in values.T]
        for name, column in zip(names, columns, strict=True):
            if not len(column):
                raise WorkbenchError(f'The channel "{name}" has no values.')
        low, high, mean, deviation = (
            np.array([f(column) for column in columns]) for f in (np.min, np.max, np.mean, np.std)
        )
        varies = low < high
        std = np.where(varies, deviation, np.where(high == 0, 1.0, np.abs(high)))
        return cls(names, np.where(varies, mean, high) * centred, std, low, high)

    @classmethod
    def none(cls, names: Sequence[str]) -> Self:
        """Returns the channels `names` with no scaling, and no known range."""
        ones = np.ones(len(names))
        return cls(tuple(names), 0 * ones, ones, -np.inf * ones, np.inf * ones)

    def apply(self, values: Array) -> Array:
        """Returns `values`, shape (..., channels), scaled."""
        scaled = np.subtract(values, self.offset, order="C")
        scaled /= self.std
        return np.asarray(scaled)

    def undo(self, scaled: Array, out: Array | None = None) -> Array:
        """Returns `scaled` values, shape (..., channels), in the user's units, and in any `out`."""
        values: Array = np.multiply(scaled, self.std, out=out)
        values += self.offset
        return values

    def across(self, share: float) -> Array:
        """Returns the values at this `share` of the training range, shape (channels,).

        Without a range, -1 to 1 stands in for it.
        """
        known = np.isfinite(self.high)
        low, high = np.where(known, self.low, -1.0), np.where(known, self.high, 1.0)
        return np.asarray(low + share * (high - low))

    def widened(self, values: Array) -> Self:
        """Returns this scaling with a range that takes in `values`, shape (rows, channels), too."""
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        return replace(self, low=np.fmin(self.low, low), high=np.fmax(self.high, high))

    def excursions(self, values: Array) -> list[str]:
        """Returns a note for each column of `values`, shape (rows, channels), that leaves its
        training range by over a tenth of it."""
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


@storable("workbench.Channels")
@dataclass(frozen=True, eq=False)
class Channels:
    """The scales `u` and `y`, the `units` by name, and whether inputs are `held` between samples.

    `sample_time` is None if the training data had no clock, or no one step. A model that
    `interpolates` takes records on another clock to its own, and does not refuse them. `spacing`
    gives the mean number of rows to a value of each output that was sparse, by name.
    """

    u: Scale
    y: Scale
    sample_time: float | None
    units: Mapping[str, str]
    held: bool = True
    interpolates: bool = False
    """Whether records on another clock are interpolated to the model's step, and not refused."""
    spacing: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, experiments: Sequence[Dataset], centred: bool = True) -> Self:
        """Returns those of the `experiments`, with unit deviation and, if `centred`, zero mean."""
        first = experiments[0]
        u = Scale.standard(first.inputs, np.concatenate([e.u for e in experiments]), centred)
        y = Scale.standard(first.outputs, np.concatenate([e.y for e in experiments]), centred)
        return cls(
            u, y, step_of(experiments), first.units, first.held, spacing=spacings(experiments)
        )

    @cached_property
    def limit(self) -> float:
        """The scaled output past which a run has diverged; far larger without a scale."""
        return LIMIT if np.isfinite(self.y.high).all() else 1e15

    @cached_property
    def typical_output(self) -> Array:
        """The middle of the outputs' training range, scaled; shape (outputs,)."""
        return self.y.apply(self.y.across(0.5))

    @cached_property
    def farthest_rest(self) -> Array:
        """How far from the typical output a run may start, scaled, for inputs of usual size."""
        return np.asarray(2 * (self.y.high - self.y.low) / self.y.std)

    def label(self, name: str) -> str:
        """Returns a channel's `name`, or ``"time"``, with its unit if it has one."""
        return f"{name} ({self.units[name]})" if self.units.get(name) else name

    def scaled_inputs(self, u: Array, time: Array | None = None) -> Array:
        """Returns `u`, shape (rows, inputs), scaled. With `time`, each step follows as a column."""
        if time is None:
            return self.u.apply(u)
        steps = np.diff(time)
        steps = np.concatenate([steps[:1] if len(steps) else [1.0], steps])
        return np.column_stack([self.u.apply(u), steps])

    def record(self, experiments: Sequence[Dataset], timed: bool = False) -> Record:
        """Returns the `experiments`, scaled and joined; if `timed`, with their time steps."""
        u = [self.scaled_inputs(e.u, e.time if timed else None) for e in experiments]
        ends = np.cumsum([len(e) + 1 for e in experiments]) - 1
        breaks = (*ends[:-1].tolist(), *experiments[0].breaks)
        y = _join([self.y.apply(e.y) for e in experiments])
        sparse = bool(self.spacing or sparse_columns(y).any())
        return Record(_join(u), y, breaks=breaks, sparse=sparse)

    def variable(self, text: str) -> Lagged:
        """Returns the signal of a `text` such as ``pump[k-1]``; u, y, u1 and so on work for any."""
        match = re.fullmatch(r"(.+?)\s*\[\s*k\s*(?:-\s*(\d{1,9})\s*)?\]", text.strip(), re.DOTALL)
        if not match or int(match[2] or 0) > MAX_LAG:
            raise WorkbenchError(
                f'Cannot read the variable "{text}". Write a channel and a lag of at most '
                f'{MAX_LAG}, as in "{(self.u.names or self.y.names)[0]}[k-1]".'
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
        """Returns a `variable` as text, such as ``pump[k-1]``."""
        name = (self.u if variable.source == "u" else self.y).names[variable.channel]
        return at_lag(f"e_{name}" if variable.source == "e" else name, variable.lag)


def at_lag(name: str, lag: int) -> str:
    """Returns a `name` at a `lag`, as in ``pump[k-1]``."""
    return f"{name}[k-{lag}]" if lag else f"{name}[k]"


def _join(tables: Sequence[Array]) -> Array:
    separator = np.full((1, tables[0].shape[1]), np.nan)
    return np.concatenate([part for table in tables for part in (separator, table)][1:])
