"""A parsed file, from which the user chooses a Dataset's channels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data.changes import Role
from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.files.alignment import paired_by_time
from sysid_workbench.data.files.cells import Column, Parsed, plain
from sysid_workbench.data.files.clocks import (
    Odds,
    clock_odds,
    first_steps,
    is_clock_name,
    nanoseconds_of,
    paired_clocks,
    suggests_clock,
    whole_clock,
)
from sysid_workbench.data.files.stated import with_lone_steps
from sysid_workbench.data.files.timeline import Timeline
from sysid_workbench.data.files.times import ClockOptions
from sysid_workbench.data.modes import as_mode
from sysid_workbench.data.names import folded, split_path
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Caution, Message, Remedy

Key = str | int
"""A column's name, or its position from 0."""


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
        The sample time that the file states among its settings, or in a lone value such as Ts.
    notes : tuple of str
        How the file was read.
    sheets : tuple of str
        The sheets of a workbook.
    """

    def __init__(self, name: str, parsed: Parsed, simulated: bool = False) -> None:
        self._simulated = simulated
        self.name, self.notes, self.sheets = name, tuple(parsed.notes), parsed.sheets
        columns = with_lone_steps(parsed.columns)
        counts = Counter(column.name for column in columns)
        self.columns = tuple(
            c.name if counts[c.name] == 1 else f"{c.name} (column {i})"
            for i, c in enumerate(columns)
        )
        self._parsed, self._columns = parsed, dict(zip(self.columns, columns, strict=True))
        units = {name: c.unit or c.suffix for name, c in self._columns.items()}
        self.units = {name: unit for name, unit in units.items() if unit}
        self.sample_time = next((column.step.value for column in columns if column.step), None)
        stated = {column.clock.name for column in columns if column.clock}
        self._odds = {
            name: max(clock_odds(column), Odds.NAMED if name in stated else Odds.NONE)
            for name, column in self._columns.items()
        }
        for name, column in self._columns.items():
            if nanoseconds_of(column, columns):
                self._odds[name] = max(self._odds[name], Odds.RISES_AND_IS_NAMED)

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
        heads = [pd.Series(map(plain, c.cells.head(rows))) for c in self._columns.values()]
        return list(pd.concat(heads, axis=1).fillna("").to_numpy().tolist())

    def values(self, column: Key) -> Array:
        """Returns one `column` as numbers, shape (rows,), with NaN for a gap."""
        return self._columns[self._one(column)].numbers()

    @property
    def numeric_columns(self) -> list[str]:
        """The columns that could be inputs or outputs."""
        return [name for name, c in self._columns.items() if c.cells.count() > 1 and c.has_numbers]

    @property
    def text_columns(self) -> dict[str, str]:
        """The columns that hold neither numbers nor times, each with a sentence on what it has."""
        return {
            name: text
            for name, column in self._columns.items()
            if not (column.has_numbers or self._odds[name]) and (text := column.first_text)
        }

    @property
    def time_columns(self) -> list[str]:
        """The columns that could be the clock, likeliest first."""
        return sorted(filter(self._odds.get, self.columns), key=lambda name: -self._odds[name])

    @property
    def default_time(self) -> str | None:
        """The column that is plainly the clock, by its name or its timestamps, if there is one."""
        return self.time_for([])

    def time_for(self, columns: Sequence[Key]) -> str | None:
        """Returns the column that is plainly the clock of these `columns`, if there is one.

        Of several clocks, it is the one in the same structure or group.
        """
        chosen = [name for key in columns for name in self._find(key)]
        clocks = self._plain_clocks(chosen)
        return self._nearest(chosen[0], clocks) if chosen else next(iter(clocks), None)

    def _plain_clocks(self, chosen: list[str]) -> list[str]:
        return [n for n in self.time_columns if self._odds[n] > Odds.RISES and n not in chosen]

    def _nearest(self, name: str, clocks: list[str]) -> str | None:
        first = self._columns[name]
        if first.clock:
            return first.clock.name
        clocks = [n for n in clocks if len(self._columns[n].cells) == len(first.cells)]
        depth = {n: len(g) for n in clocks if name.startswith(g := split_path(n)[0])}
        # The clock of another structure yields to a step that is stated in this one.
        foreign = None if first.step else next(iter(clocks), None)
        return max(depth, key=depth.__getitem__, default=foreign)

    def dataset(
        self,
        inputs: Key | Sequence[Key] | None,
        outputs: Key | Sequence[Key],
        *,
        setpoints: Key | Sequence[Key | None] | None = None,
        mode: Key | None = None,
        time: Key | None = None,
        sample_time: float | None = None,
        time_unit: str | None = None,
        dayfirst: bool | None = None,
        timezone: str | None = None,
        held: bool | None = None,
        on_change: bool | None = None,
    ) -> Dataset:
        """Returns the columns `inputs` and `outputs` as a Dataset; a series has None as inputs.

        `setpoints`, `mode`, `time`, `sample_time`, `time_unit`, `dayfirst`, `timezone`, `held` and
        `on_change` are as for `read`.
        """
        u = [] if inputs is None else self._choose(inputs, "inputs")
        y = self._choose(outputs, "outputs")
        wanted = self._setpoints(setpoints, len(y))
        settings = [*wanted.values(), *([] if mode is None else [self._one(mode)])]
        chosen = [name for name, _ in u + y] + settings
        for name in chosen:
            if chosen.count(name) > 1:
                raise WorkbenchError(f'Column "{name}" is chosen twice. Give each one role.')
        clock = (
            self.time_for(chosen) if time is None else None if time is False else self._one(time)
        )
        options = ClockOptions(sample_time, time_unit, dayfirst, timezone, on_change)
        whole = [self._columns[name] for name in chosen]
        if mode is not None:
            whole[-1] = _as_mode(whole[-1])
        roles: list[Role] = ["input"] * len(u)
        roles += ["output"] * len(y)
        roles += ["setting"] * len(settings)
        columns, clocks, pairing = paired_by_time(whole, self._clocks(chosen, clock))
        line = Timeline(columns, clocks, self._remarks(columns), options, roles)
        notes = [*self.notes, *pairing, *line.notes]
        if clock is None and time is None:
            notes += self._unused_clock(chosen, timed=line.sample_time is not None)
        if clock is None and self._parsed.empty_row:
            row = self._parsed.empty_row
            notes.append(Caution(f"Empty rows were skipped, the first being row {row}."))
        units = {label: self.units[name] for name, label in u + y if name in self.units}
        timed = line.times is not None or line.sample_time is not None
        n, targets = len(u + y), np.full((len(line.values), len(y)), np.nan)
        targets[:, list(wanted)] = line.values[:, n : n + len(wanted)]
        data = Dataset(
            line.values[:, : len(u)],
            line.values[:, len(u) : n],
            line.sample_time,
            time=line.times,
            start=line.start,
            inputs=[label for _, label in u],
            outputs=[label for _, label in y],
            setpoints=targets if wanted else None,
            mode=None if mode is None else line.values[:, -1],
            units=units | ({"time": line.unit} if line.unit and timed else {}),
            held=held,
            name=self.name,
            simulated=self._simulated,
            notes=notes,
        )
        other_step = line.is_filled and sample_time not in (None, data.sample_time)
        return data.resample(sample_time) if other_step and sample_time else data

    def _setpoints(self, keys: Key | Sequence[Key | None] | None, count: int) -> dict[int, str]:
        """The column of each output that has a setpoint, by the output's place."""
        given = [keys] if isinstance(keys, str | int | np.integer) else list(keys or ())
        if given and len(given) != count:
            raise WorkbenchError(
                f"setpoints names {len(given)} columns for {count} outputs. Give one for each "
                "output, or None where it has no setpoint."
            )
        return {i: self._one(key) for i, key in enumerate(given) if key is not None}

    def _clocks(self, chosen: list[str], clock: str | None) -> list[Column]:
        """No clock, the one of all these columns, or the own clock of each."""
        if clock is None:
            return []
        every, columns = list(self._columns.values()), [self._columns[name] for name in chosen]
        if clock == self.default_time and (own := paired_clocks(columns, every)):
            return own if len(set(own)) > 1 else own[:1]
        every = [column for column in every if column not in columns]
        shared = whole_clock(self._columns[self._one(clock)], every)
        clocks = self._plain_clocks(chosen)
        nearest = [self._nearest(name, clocks) or clock for name in chosen]
        if clock not in nearest:
            return [shared]
        # A column's own clock is the one that the file gives it, or that of its structure.
        own = [column.clock or shared for column in columns]
        for i, (name, near) in enumerate(zip(chosen, nearest, strict=True)):
            if near != clock and not columns[i].clock and name.startswith(split_path(near)[0]):
                own[i] = whole_clock(self._columns[near], every)
        return own[:1] if all(c.cells.equals(own[0].cells) for c in set(own) - {own[0]}) else own

    def _remarks(self, chosen: list[Column]) -> Mask:
        """The rows in which a column of text that is mostly empty has an entry."""
        marked = np.zeros(len(chosen[0].cells), dtype=bool)
        for column in self._columns.values():
            sparse = len(column.cells) == len(marked) > 2 * column.cells.count()
            if sparse and not column.has_numbers:
                marked |= column.cells.notna().to_numpy()
        return marked

    def _unused_clock(self, chosen: list[str], timed: bool) -> list[str]:
        """A note on a column that looks like a clock. It is urgent if it would change the step."""
        for name in self.time_columns:
            column = self._columns[name]
            if name in chosen or len(column.cells) != len(self._columns[chosen[0]].cells):
                continue
            steps = first_steps(column)
            steady = len(steps) >= 10 or (len(steps) >= 3 and np.ptp(steps) < 1e-9)
            if self._odds[name] > Odds.RISES or steady:
                kind = Message if timed or (len(steps) and (steps == 1).all()) else Caution
                cause = f'"{name}" rises like a clock, but was not used as one.'
                return [kind(cause, Remedy("time", name, "if it is the clock"))]
        if timed:
            return []
        empty = [n for n, c in self._columns.items() if is_clock_name(n) and not c.cells.count()]
        doubts = [f'The clock "{name}" is empty.' for name in empty]
        if setting := self._parsed.unread_step:
            doubts.append(f'The setting "{setting[:60]}" was not understood as a step.')
        for name, column in self._columns.items():
            if name not in chosen and suggests_clock(name) and column.cells.nunique() > 1:
                doubts.append(f'"{name}" is named like a clock, but cannot serve as one.')
        step = Remedy("sample_time", purpose="to give the step")
        return [Caution(doubt, step) for doubt in doubts[:1]]

    def _choose(self, keys: Key | Sequence[Key], role: str) -> list[tuple[str, str]]:
        """Each chosen column's name in the table, and its name in the Dataset."""
        wanted = [keys] if isinstance(keys, str | int | np.integer) else list(keys)
        if not wanted:
            raise WorkbenchError(f"Choose the {role} from the columns: {self._listing()}.")
        pairs = []
        for key in wanted:
            for name in (found := self._find(key)):
                # The user's own spelling is kept, so that their code does not depend on the file's.
                spellings = map(folded, [name, split_path(name)[1], *self._columns[name].aliases])
                own = isinstance(key, str) and folded(key) in spellings and len(found) == 1
                pairs.append((name, str(key).strip() if own else name))
        return pairs

    def _find(self, key: Key) -> list[str]:
        """The column for a key, or all the columns of a matrix."""
        if isinstance(key, Integral) and -len(self.columns) <= key < len(self.columns):
            return [self.columns[int(key)]]
        if isinstance(key, str):
            if key in self.columns:
                return [key]
            found = self._matching(key)
            matrix = all(c.name == f"{c.heading}{i}" for i, c in enumerate(found.values(), start=1))
            if len(found) > 1 and not matrix:
                raise WorkbenchError(f'"{key}" could be any of: {", ".join(found)}. Choose one.')
            if found:
                return list(found)
            for name, reason in self._parsed.left_out.items():
                if folded(key) == folded(name) or key.startswith(f"{name}."):
                    raise WorkbenchError(f'"{name}" {reason}')
        raise WorkbenchError(f'There is no column "{key}". The columns are: {self._listing()}.')

    def _matching(self, key: str) -> dict[str, Column]:
        """The columns of this name, or else those with it as an alias or at the end of a path."""
        wanted, columns = folded(key), self._columns.items()
        return (
            {n: c for n, c in columns if wanted in (folded(c.name), folded(c.heading))}
            or {
                n: c
                for n, c in columns
                if wanted in map(folded, [*c.aliases, split_path(c.name)[1]])
            }
            or {
                n: c
                for n, c in columns
                if any(wanted == folded(split_path(a)[1]) for a in c.aliases)
            }
        )

    def _one(self, key: Key) -> str:
        name, *others = self._find(key)
        if others:
            raise WorkbenchError(f'"{key}" has several columns. Choose one, such as "{name}".')
        return name

    def _listing(self) -> str:
        return ", ".join(f'"{name}"' for name in self.columns[:40]) + (
            ", …" if len(self.columns) > 40 else ""
        )


def _as_mode(column: Column) -> Column:
    """With 1 and 0 for its words. One that says nothing stays, as a status."""
    modes = pd.Series(as_mode(column.cells, f'mode "{column.name}"'), column.cells.index)
    unknown = modes.isna() & column.cells.notna()
    return replace(
        column, cells=modes.astype(object).mask(unknown, "Bad") if unknown.any() else modes
    )
