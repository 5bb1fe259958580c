"""A parsed file, from which the user chooses a Dataset's channels."""

import re
from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data.clock import check_increasing, regular_step, sample_numbers
from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.files.cells import DATE, NUMBER, TIME_OF_DAY, Column, plain
from sysid_workbench.data.limits import check_shape
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

Key = str | int
"""A column's name, or its position from 0."""

_CLOCK = re.compile(r"(?:time|timestamp|datetime|zeit|tiempo)(?:s|sec|ms|min|h)?")
_MAYBE_CLOCK = re.compile(r"t|tout|temps|sec(?:ond)?s?|minutes|hours|elapsed.*|time.*|.*time")


class Table:
    """The columns of a file. Cells are converted when chosen, so other columns may hold anything.

    Attributes
    ----------
    name : str
        The name of the file.
    columns : tuple of str
        The names of the columns, without their units.
    units : dict
        The unit of each column that has one.
    sample_time : float or None
        The sample time that the file states in a lone value named Ts, dt or fs.
    notes : tuple of str
        How the file was read.
    sheets : tuple of str
        The sheets of a workbook.
    """

    def __init__(
        self, name: str, columns: list[Column], notes: list[str], sheets: Sequence[str] = ()
    ) -> None:
        self.name, self.notes, self.sheets = name, tuple(notes), tuple(sheets)
        names = [column.name for column in columns]
        self.columns = tuple(
            name if names.count(name) == 1 else f"{name} (column {i})"
            for i, name in enumerate(names)
        )
        self._columns = dict(zip(self.columns, columns, strict=True))
        self.units = {name: column.unit for name, column in self._columns.items() if column.unit}
        self.sample_time = None
        for column in columns:
            if step := _stated_sample_time(column):
                self.sample_time = step
                self.notes += (f'The file states a sample time of {step:g}, as "{column.name}".',)
                break

    def __len__(self) -> int:
        return max(len(column.cells) for column in self._columns.values())

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self):,} rows of {', '.join(self.columns)}>"

    def _repr_html_(self) -> str:
        labels = [f"{c} ({self.units[c]})" if c in self.units else c for c in self.columns]
        title = f"{self.name or 'Table'}: {len(self):,} rows"
        return as_html(title, [labels, *self.preview()], self.notes)

    def preview(self, rows: int = 5) -> list[list[str]]:
        """Returns this number of `rows` from the top, as text."""
        heads = [column.cells.head(rows).map(plain) for column in self._columns.values()]
        return list(pd.concat(heads, axis=1).fillna("").to_numpy().tolist())

    def values(self, column: Key) -> Array:
        """Returns one `column` as numbers, shape (rows,), with NaN for a gap."""
        return self._columns[self._one(column)].numbers()

    @property
    def numeric_columns(self) -> list[str]:
        """The columns that could be inputs or outputs."""
        return [
            name
            for name, column in self._columns.items()
            if column.cells.count() > 1
            and (column.cells.dtype.kind in "fiub" or column.looks_like(*NUMBER.values()))
        ]

    @property
    def time_columns(self) -> list[str]:
        """The columns that could be the clock, likeliest first."""
        odds = {name: _clock_odds(column) for name, column in self._columns.items()}
        return sorted((name for name in odds if odds[name]), key=lambda name: -odds[name])

    @property
    def default_time(self) -> str | None:
        """The column that is plainly the clock, by its name or its timestamps, if there is one."""
        return next((c for c in self.time_columns if _clock_odds(self._columns[c]) > 1), None)

    def dataset(
        self,
        inputs: Key | Sequence[Key],
        outputs: Key | Sequence[Key],
        *,
        time: Key | None = None,
        sample_time: float | None = None,
        dayfirst: bool | None = None,
        held: bool = True,
    ) -> Dataset:
        """Returns the columns `inputs` and `outputs` as a Dataset.

        `time`, `sample_time`, `dayfirst` and `held` are as for `read`.
        """
        u, y = self._choose(inputs, "inputs"), self._choose(outputs, "outputs")
        chosen = [name for name, _ in u + y]
        for name in chosen:
            if chosen.count(name) > 1:
                raise WorkbenchError(f'Column "{name}" is chosen twice. Give each one role.')
        if time is None and self.default_time not in chosen:
            time = self.default_time
        clock = None if time is None or time is False else self._one(time)
        self._check_lengths(chosen if clock is None else [*chosen, clock])
        values = np.column_stack([self._columns[name].numbers() for name in chosen])
        rows = self._columns[chosen[0]].cells.index.to_numpy()
        units = {label: self.units[name] for name, label in u + y if name in self.units}
        notes = [*self.notes, *_empty_cells(values, rows, chosen)]

        times = None
        if clock is not None:
            stamps, units["time"] = self._times(clock, dayfirst)
            values, times = _place(values, stamps, rows, notes)
            if not units["time"] and _could_be_days(times):
                notes.append(f'"{clock}" may hold spreadsheet dates. If so, time is in days.')
            times = _reconcile(times, sample_time, clock, notes)
            if times is None:
                del units["time"]
        else:
            sample_time = self.sample_time if sample_time is None else sample_time
            if (breaks := np.flatnonzero(np.diff(rows) > 1)).size:
                notes.append(f"Empty rows were skipped, the first being row {rows[breaks[0]] + 1}.")
        return Dataset(
            values[:, : len(u)],
            values[:, len(u) :],
            sample_time,
            time=times,
            inputs=[label for _, label in u],
            outputs=[label for _, label in y],
            units={name: unit for name, unit in units.items() if unit},
            held=held,
            name=self.name,
            notes=notes,
        )

    def _choose(self, keys: Key | Sequence[Key], role: str) -> list[tuple[str, str]]:
        """Each chosen column's name in the table, and its name in the Dataset."""
        wanted = [keys] if isinstance(keys, str | int | np.integer) else list(keys)
        if not wanted:
            raise WorkbenchError(f"Choose the {role} from the columns: {self._listing()}.")
        pairs = []
        for key in wanted:
            for name in self._find(key):
                # The user's own spelling is kept, so that their code does not depend on the file's.
                own = isinstance(key, str) and _folded(key) == _folded(name)
                pairs.append((name, str(key).strip() if own else name))
        return pairs

    def _find(self, key: Key) -> list[str]:
        """The column for a key, or all the columns of a matrix."""
        if isinstance(key, Integral) and -len(self.columns) <= key < len(self.columns):
            return [self.columns[int(key)]]
        if isinstance(key, str):
            if key in self.columns:
                return [key]
            found = {
                name: column
                for name, column in self._columns.items()
                if _folded(key) in (_folded(column.name), _folded(column.heading))
            }
            matrix = all(c.name == f"{c.heading}{i}" for i, c in enumerate(found.values(), start=1))
            if len(found) > 1 and not matrix:
                raise WorkbenchError(f'"{key}" could be any of: {", ".join(found)}. Choose one.')
            if found:
                return list(found)
        raise WorkbenchError(f'There is no column "{key}". The columns are: {self._listing()}.')

    def _one(self, key: Key) -> str:
        name, *others = self._find(key)
        if others:
            raise WorkbenchError(f'"{key}" has several columns. Choose one, such as "{name}".')
        return name

    def _listing(self) -> str:
        return ", ".join(f'"{name}"' for name in self.columns[:40]) + (
            ", …" if len(self.columns) > 40 else ""
        )

    def _check_lengths(self, names: list[str]) -> None:
        lengths = {name: len(self._columns[name].cells) for name in names}
        if len(set(lengths.values())) > 1:
            listing = ", ".join(f'"{name}" has {length:,}' for name, length in lengths.items())
            raise WorkbenchError(f"The chosen columns differ in length: {listing}.")

    def _times(self, name: str, dayfirst: bool | None) -> tuple[Array, str]:
        """A time column's values and their unit."""
        column = self._columns[name]
        if column.looks_like(TIME_OF_DAY):
            dates = next((c for c in self._columns.values() if c.looks_like(DATE)), None)
            return column.seconds(dayfirst, dates), "s"
        if _has_stamps(column):
            return column.seconds(dayfirst), "s"
        return column.numbers(), column.unit


def _stated_sample_time(column: Column) -> float | None:
    name = _folded(column.name)
    if name not in ("ts", "dt", "sampletime", "fs") or column.cells.count() != 1:
        return None
    value = column.cells.dropna().iloc[0]
    if not isinstance(value, float | int | np.number) or not 0 < value < np.inf:
        return None
    return 1 / float(value) if name == "fs" else float(value)


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


def _has_stamps(column: Column) -> bool:
    return column.cells.dtype.kind in "Mm" or column.looks_like(DATE, TIME_OF_DAY)


def _clock_odds(column: Column) -> int:
    """From 0, not a clock, through 1, it rises like one, to 4, timestamps with hours."""
    if _has_stamps(column):
        return 4 if column.cells.head(20).nunique() > 1 and column.name.lower() != "date" else 3
    if column.cells.count() < 2:
        return 0
    name = _folded(column.name)
    if _CLOCK.fullmatch(name):
        return 3
    steps = pd.to_numeric(column.cells.head(1000), errors="coerce").astype(float).diff().dropna()
    if len(steps) == 0 or (steps > 0).mean() < 0.9:
        return 0
    # A capital T is a temperature, and MATLAB's tout is time where Tout is not.
    named = _MAYBE_CLOCK.fullmatch(name) and column.name not in ("T", "Tout")
    return 2 if named else 1


def _could_be_days(times: Array) -> bool:
    """Whether times are like a spreadsheet's days since 1900, from 1980 to 2100."""
    return len(times) > 1 and 29_221 < times[0] < times[-1] < 73_051 and times[1] - times[0] < 0.05


def _empty_cells(values: Array, rows: Indices, names: list[str]) -> list[str]:
    empty = np.isnan(values)
    for name, column in zip(names, empty.T, strict=True):
        if column.all():
            raise WorkbenchError(f'Column "{name}" has no values.')
    if not (gaps := empty.any(axis=1)).any():
        return []
    return [
        f"The file has empty cells in {gaps.sum():,} of its rows, the first being row "
        f"{rows[gaps][0]}; they are gaps."
    ]


def _place(values: Array, times: Array, rows: Indices, notes: list[str]) -> tuple[Array, Array]:
    """The values and their times, with a row of gaps for each sample that was skipped."""
    if (timeless := np.isnan(times)).all():
        raise WorkbenchError(
            "The time column is empty.", Remedy("time", False, "to read without it")
        )
    if timeless.any():
        notes.append(
            f"The file has no time in {timeless.sum():,} of its rows, the first being row "
            f"{rows[timeless][0]}; they were left out."
        )
        values, times, rows = values[~timeless], times[~timeless], rows[~timeless]
    check_increasing(times, rows)
    numbers = sample_numbers(times)
    if numbers is None or numbers[-1] + 1 == len(times):
        return values, times
    check_shape(numbers[-1] + 1, values.shape[1], "With its skipped samples, the record")
    placed = np.full((numbers[-1] + 1, values.shape[1]), np.nan)
    placed[numbers] = values
    notes.append(
        f"The file skips {len(placed) - len(times):,} of {len(placed):,} samples, the first after "
        f"row {rows[np.argmax(np.diff(numbers) > 1)]}; they are gaps."
    )
    return placed, np.interp(np.arange(len(placed)), numbers, times)


def _reconcile(
    times: Array, sample_time: float | None, clock: str, notes: list[str]
) -> Array | None:
    """The times, or None where the user's sample time replaces a counter or another unit."""
    if sample_time is None or len(times) < 2:
        return times
    step = regular_step(times)
    if step is None:
        raise WorkbenchError(
            f'The times in "{clock}" are irregular, so there is no one sample_time.',
            Remedy("resample", purpose="in its place"),
            Remedy("time", False, "to ignore the column"),
        )
    if isinstance(sample_time, float | int) and abs(sample_time / step - 1) < 0.02:
        return times
    notes.append(f'"{clock}" advances by {step:g} a row; sample_time={sample_time} replaces it.')
    return None
