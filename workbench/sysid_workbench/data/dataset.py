"""One logged experiment: inputs, outputs and their clock."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data.changes import Role, Tag, are_on_change, on_one_clock
from sysid_workbench.data.clock import JITTER, check_increasing, regular_step
from sysid_workbench.data.limits import MAX_COLUMNS
from sysid_workbench.data.modes import as_mode
from sysid_workbench.data.names import arrow
from sysid_workbench.data.resampling import resampled
from sysid_workbench.data.stretches import Moment, rows_between, runs
from sysid_workbench.data.summary import Summary, summarize
from sysid_workbench.data.units import same_unit, seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy


class Dataset:
    """Inputs and outputs of one experiment, as read-only float arrays. NaN marks a gap.

    Parameters
    ----------
    u, y : array_like, shape (samples,) or (samples, channels)
        Inputs and outputs. They are copied. A DataFrame or Series supplies its own names, and its
        clock if its index holds timestamps. Two row vectors are one channel each. For a series with
        no input, such as a free decay, u is None.
    sample_time : float, optional
        Time between samples. Without it and without `time`, time counts samples.
    time : array_like, shape (samples,), optional
        Increasing sample times; timestamps become seconds from the first. If they are irregular,
        `sample_time` is None.
    start : datetime, optional
        The date at time 0, by which plots show dates. Timestamps in `time` supply their own.
    inputs, outputs : sequence of str, optional
        Channel names; by default ``u`` and ``y``, or ``u1``, ``u2`` and so on.
    setpoints : array_like, shape (samples,) or (samples, outputs), optional
        What a controller was asked to hold each output at; NaN for an output that has none.
    mode : array_like, shape (samples,), optional
        Whether that controller acted, as "AUTO", "CAS" and "MAN", or as 1 and 0. It is kept as 1
        and 0, with NaN where it is unknown.
    units : mapping, optional
        The unit of each channel by name, and of the clock under ``"time"``.
    held : bool, optional
        Whether inputs stay constant between samples, or move smoothly. If it is not given, they
        count as held, but `held_as_given` is None, and a grey box lets the data decide.
    name : str
        A title for plots and reports.
    simulated : bool
        Whether the data come from a simulation, so that plots and reports say so.
    notes : sequence of str
        What a user should know about the data, such as its source.
    """

    breaks: tuple[int, ...] = ()
    """The empty rows that part several experiments, where a validation has joined them."""

    def __init__(
        self,
        u: ArrayLike | None,
        y: ArrayLike,
        sample_time: float | None = None,
        *,
        time: ArrayLike | None = None,
        start: datetime | None = None,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        setpoints: ArrayLike | None = None,
        mode: ArrayLike | None = None,
        units: Mapping[str, str] | None = None,
        held: bool | None = None,
        name: str = "",
        simulated: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        self.y = as_columns(y, "y")
        if u is None or getattr(u, "shape", (0, 1))[1:] == (0,):
            self.y = _upright(self.y, True, outputs, y, "y")
            self.u, inputs = self.y[:, :0], inputs or ()
        else:
            self.u = as_columns(u, "u")
            self.u, self.y = (
                _upright(self.u, len(self.y) > 1 or self.y.size == self.u.size, inputs, u, "u"),
                _upright(self.y, len(self.u) > 1 or self.y.size == self.u.size, outputs, y, "y"),
            )
        if len(self.u) != len(self.y):
            raise WorkbenchError(
                f"u has {len(self.u)} samples and y has {len(self.y)}; their lengths must be equal."
            )
        self.inputs = _names(inputs, u, "u", self.u.shape[1])
        self.outputs = _names(outputs, y, "y", self.y.shape[1])
        for channel, count in Counter(self.inputs + self.outputs).items():
            if count > 1:
                raise WorkbenchError(f'Two channels are named "{channel}". Give each its own name.')
        self.setpoints = None if setpoints is None else _beside(setpoints, "setpoints", self.y)
        self.mode = None if mode is None else _beside(as_mode(mode), "mode", self.y[:, :1])[:, 0]
        time = _indexed_time(u, y, sample_time) if time is None else time
        self.timed = time is not None or sample_time is not None
        self.units = dict(units or {})
        if time is not None and getattr(getattr(time, "dtype", None), "kind", "") in ("M", "m"):
            time, start, self.units["time"] = _elapsed_seconds(time), _first_date(time), "s"
        if not isinstance(start, datetime | None):
            raise WorkbenchError(f"start must be a datetime, not {start!r}.")
        # Seconds pass evenly, so the dates keep the first one's offset across a change of clocks.
        offset = start.utcoffset() if start else None
        self.start = start.astimezone(timezone(offset)) if start and offset is not None else start
        self.time, self.sample_time = _clock(time, sample_time, len(self.u))
        self.held, self.held_as_given = held is None or bool(held), held
        self.name, self.simulated, self.notes = name, simulated, tuple(notes)

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, rows: slice) -> "Dataset":
        """A stretch of consecutive rows, which keep their times."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise WorkbenchError("Select consecutive rows, as in data[100:200], or use resample.")
        tables = {"u": self.u, "y": self.y, "setpoints": self.setpoints, "mode": self.mode}
        cut = {name: table[rows] for name, table in tables.items() if table is not None}
        part = self.replace(**cut, **self._clock_at(self.time[rows], self.sample_time))
        part.timed = self.timed
        return part

    def __repr__(self) -> str:
        step = "irregular times" if self.sample_time is None else f"every {self.sample_time:g}"
        return (
            f"<Dataset{' (simulated)' if self.simulated else ''}: "
            f"{arrow(self.inputs, self.outputs)}; {len(self)} samples, {step}>"
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def gaps(self) -> Mask:
        """For each row, whether any of its values is missing."""
        return np.asarray(np.isnan(self.u).any(axis=1) | np.isnan(self.y).any(axis=1))

    def label(self, channel: str) -> str:
        """Returns the name of a `channel`, or ``"time"``, with its unit if it has one."""
        if channel == "time" and not self.timed and channel not in self.inputs + self.outputs:
            return "sample"
        return f"{channel} ({self.units[channel]})" if self.units.get(channel) else channel

    def replace(self, **changes: Any) -> "Dataset":
        """Returns a copy with these `changes` to the constructor's arguments.

        The setpoints and the mode stay, unless the rows are others.
        """
        kept = ("u", "y", "inputs", "outputs", "units", "name", "simulated", "notes")
        arguments = {key: getattr(self, key) for key in kept}
        arguments["held"] = self.held_as_given
        if self.timed and not changes.keys() & {"time", "sample_time"}:
            arguments |= self._clock_at(self.time, self.sample_time)
        new = Dataset(**arguments | changes)
        if len(new) == len(self) and "mode" not in changes:
            new.mode = self.mode
        if len(new) == len(self) and "setpoints" not in changes and self.setpoints is not None:
            if "y" in changes and set(new.outputs) <= set(self.outputs):
                new.setpoints = self.setpoints[:, [*map(self.outputs.index, new.outputs)]]
            elif new.y.shape == self.y.shape:
                new.setpoints = self.setpoints
        return new

    def between(self, start: Moment = None, end: Moment = None) -> "Dataset":
        """Returns the rows from `start` to `end`, both included; None is the record's own end.

        Each is a time on the record's clock, or a date such as "2026-03-04 12:00" in its own zone.
        """
        return self[rows_between(self, start, end)]

    def where(self, condition: ArrayLike) -> list["Dataset"]:
        """Returns each unbroken stretch in which the `condition`, shape (samples,), is True."""
        mask = np.asarray(condition)
        if mask.dtype != bool or mask.shape not in ((len(self),), (len(self), 1)):
            raise WorkbenchError(
                f"where needs True or False for each of the {len(self)} rows, as in "
                f"data.where(data.y[:, 0] > 5), and not {mask.dtype} of shape {mask.shape}."
            )
        return [self[first:stop] for first, stop in runs(mask.ravel())]

    def split(self, at: float) -> tuple["Dataset", "Dataset"]:
        """Returns the earlier and the later part. `at` is a share, or a number of samples."""
        row = split_row(len(self), at)
        return self[:row], self[row:]

    def summary(self) -> Summary:
        """Returns figures for each channel, with warnings of what will trouble a fit.

        It warns of gaps, irregular times, constant, duplicated or saturated channels, angles that
        wrap around, and inputs that excite the plant poorly.
        """
        return summarize(self)

    def resample(self, sample_time: float) -> "Dataset":
        """Returns the record at this `sample_time`, from its first time on. Gaps stay gaps.

        Outputs are interpolated linearly, and inputs too unless they are `held`. For a step longer
        than the usual one, every channel first passes the same low-pass filter, which has no delay
        and keeps it within its range. An outage of an irregular log becomes a gap. A table that has
        values only where they changed is first filled, as `read` fills a file.
        """
        data = filled(self)
        return data.replace(**resampled(data, sample_time), start=data.start)

    def in_time_unit(self, unit: str) -> "Dataset":
        """Returns the record with its clock converted to this `unit`, such as "s" or "min".

        A clock without a declared unit stays as it is.
        """
        own = self.units.get("time", "")
        if same_unit(own, unit):
            return self
        if not self.timed:
            return self.replace(units=self.units | {"time": unit})
        ours, theirs = seconds_in(own), seconds_in(unit)
        if not (ours and theirs):
            raise WorkbenchError(f"Time is in {own}, which cannot be converted to {unit}.")
        step = self.sample_time and float(f"{self.sample_time * ours / theirs:.12g}")
        units = self.units | {"time": unit}
        return self.replace(units=units, **self._clock_at(self.time * ours / theirs, step))

    def require_regular(self) -> float:
        """Returns the sample time, or an error that names the first irregular row."""
        if self.sample_time is not None:
            return self.sample_time
        if len(self) == 1:
            raise WorkbenchError("A single sample has no sample time.")
        steps = np.diff(self.time)
        departure = np.abs(steps / np.median(steps) - 1)
        row = int(np.argmax((departure > JITTER) | (departure == departure.max())))
        raise WorkbenchError(
            f"The sample times are irregular: row {row + 1} comes {steps[row]:g} after the one "
            f"before, where the usual step is {np.median(steps):g}. This model needs a fixed "
            "step.",
            Remedy("resample"),
        )

    def _clock_at(self, time: Array, step: float | None) -> dict[str, Any]:
        """The arguments for other times on this record's clock."""
        return {"time": time, "sample_time": step, "start": self.start}


def filled(data: Dataset) -> Dataset:
    """The `data` on a regular clock if they hold only changes, with NaN between."""
    sides: list[tuple[Role, Array, Sequence[str]]] = [
        ("input", data.u, data.inputs),
        ("output", data.y, data.outputs),
    ]
    if data.setpoints is not None:
        sides.append(("setting", data.setpoints, [f"setpoint of {name}" for name in data.outputs]))
    if data.mode is not None:
        sides.append(("setting", data.mode[:, None], ["mode"]))
    known = ~np.isnan(table := np.hstack([values for _, values, _ in sides]))
    if known[:, (used := known.any(axis=0))].mean(axis=0).min(initial=1) > 0.5:
        return data
    named = [(name, role) for role, _, names in sides for name in names]
    tags = [
        Tag(*named[j], data.time[known[:, j]], table[known[:, j], j]) for j in np.flatnonzero(used)
    ]
    if not are_on_change(tags):
        return data
    time, step, values, note = on_one_clock(tags)
    table = np.full((len(time), len(named)), np.nan)
    table[:, used] = values
    u, y, *rest = np.split(table, np.cumsum([len(names) for *_, names in sides])[:-1], axis=1)
    return data.replace(
        u=u,
        y=y,
        setpoints=None if data.setpoints is None else rest[0],
        mode=None if data.mode is None else rest[-1],
        notes=(*data.notes, note),
        **data._clock_at(time, step),
    )


def split_row(length: int, at: float) -> int:
    """The first row of the later part; see `Dataset.split`."""
    row = round(at * length) if 0 < at < 1 else at
    if not 0 < row < length or row != int(row) or (at == 1 and isinstance(at, float)):
        raise WorkbenchError(
            f"Cannot split {length} samples at {at}. Give a share between 0 and 1, "
            "or a number of samples, that leaves some in both parts."
        )
    return int(row)


def as_columns(values: ArrayLike, label: str, copy: bool = True) -> Array:
    """`values` as read-only floats, of shape (samples, channels), with no infinity."""
    try:
        if (dtype := np.asarray(values).dtype).kind in "cMm":
            raise TypeError(f"it holds {dtype}")
        if hasattr(values, "to_numpy") and hasattr(values, "isna"):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        array: Array = np.ma.filled(np.ma.array(values, dtype=float), np.nan)
        array = array.copy(order="C") if copy else array.view()
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"{label} must be a table of real numbers ({error}).") from error
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.size == 0:
        raise WorkbenchError(
            f"{label} has shape {array.shape}; it needs one row per sample, and at least one."
        )
    if np.isinf(array).any():
        row = np.argwhere(np.isinf(array))[0, 0]
        raise WorkbenchError(f"{label} is infinite in row {row}. Use NaN to mark a gap.")
    array.flags.writeable = False
    return np.asarray(array)


def time_index(values: Any) -> Any:
    """The index of a DataFrame or a Series if it holds timestamps or durations, or else None."""
    index: Any = getattr(values, "index", None)
    if type(index).__name__ == "PeriodIndex":
        return index.to_timestamp()
    return index if getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m") else None


def _indexed_time(u: Any, y: Any, sample_time: float | None) -> Any:
    """The clock in the index of u or y. A given sample time stands in for a regular one."""
    indexes = [index for index in map(time_index, (u, y)) if index is not None]
    if not indexes:
        return None
    if not indexes[0].equals(indexes[-1]):
        raise WorkbenchError("u and y have different timestamps in their index. Align them first.")
    if sample_time is None:
        return indexes[0]
    if _clock(_elapsed_seconds(indexes[0]), None, len(indexes[0]))[1] is None and len(u) > 1:
        raise WorkbenchError("The timestamps in the index are irregular, so give no sample_time.")
    return None


def _beside(values: ArrayLike, label: str, outputs: Array) -> Array:
    table = as_columns(values, label)
    if table.shape != outputs.shape:
        raise WorkbenchError(
            f"{label} has shape {table.shape}, and needs {outputs.shape}: a row for each sample"
            + ", and a column for each output" * (label == "setpoints")
            + "."
        )
    return table


def _upright(table: Array, may_turn: bool, names: Any, given: Any, label: str) -> Array:
    """A row vector as one channel. Any other table with its samples along the rows is refused."""
    rows, width = table.shape
    unnamed = names is None and not hasattr(given, "columns")
    if rows == 1 and may_turn and (unnamed or (names is not None and np.size(names) == 1)):
        return table.reshape(-1, 1)
    if width > MAX_COLUMNS or (unnamed and width > max(rows, 20)):
        raise WorkbenchError(
            f"{label} has {rows:,} rows and {width:,} columns. It needs a row for each sample, and "
            f"a column for each of at most {MAX_COLUMNS:,} channels: transpose it."
        )
    return table


def _names(given: Sequence[str] | None, values: Any, letter: str, count: int) -> tuple[str, ...]:
    if given is None:
        own = list(getattr(values, "columns", [getattr(values, "name", None)]))
        if all(isinstance(name, str) for name in own):
            return tuple(own)
        return (letter,) if count == 1 else tuple(f"{letter}{i + 1}" for i in range(count))
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != count:
        raise WorkbenchError(f"{letter} has {count} channels, but {len(names)} names were given.")
    return names


def _elapsed_seconds(stamps: Any) -> Array:
    import pandas as pd

    index = pd.Index(stamps)
    return np.asarray((index - index.min()).total_seconds())


def _first_date(stamps: Any) -> datetime | None:
    """None for durations."""
    import pandas as pd

    first = pd.Index(stamps).min()
    return first.to_pydatetime(warn=False) if isinstance(first, pd.Timestamp) else None


def _clock(time: ArrayLike | None, step: float | None, length: int) -> tuple[Array, float | None]:
    if step is not None and not (isinstance(step, Real) and 0 < step < np.inf):
        raise WorkbenchError(f"sample_time must be a number above 0, not {step!r}.")
    if time is None:
        step = float(step or 1.0)
        return as_columns(np.arange(length) * step, "time")[:, 0], step
    times = as_columns(time, "time").ravel()
    if len(times) != length:
        raise WorkbenchError(f"time has {len(times)} values for {length} samples.")
    if np.isnan(times).any():
        raise WorkbenchError(f"The time is missing in row {np.argmax(np.isnan(times))}.")
    check_increasing(times)
    if step is None:
        return times, regular_step(times) if length > 1 else None
    # A whole sample too many or too few is a contradiction; anything less is jitter.
    wrong = np.abs(np.diff(times) / step - 1) >= 0.5
    if wrong.any():
        row = int(np.argmax(wrong)) + 1
        raise WorkbenchError(
            f"Row {row} comes {times[row] - times[row - 1]:g} after the one before, but "
            f"sample_time is {step:g}. Give only the times, or use resample."
        )
    return times, float(step)
