"""Putting the chosen columns on their clock, and saying what that took."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from numbers import Real

import numpy as np

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.data.changes import Role, Tag, are_on_change, on_one_clock
from sysid_workbench.data.clock import check_increasing, regular_step, sample_numbers
from sysid_workbench.data.files.cells import Column, is_gap, plain
from sysid_workbench.data.files.strays import counted, left_out
from sysid_workbench.data.files.times import ClockOptions, read_times
from sysid_workbench.data.limits import check_shape
from sysid_workbench.data.units import same_unit, seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Caution, Message, Remedy

_NO_CLOCK = Remedy("time", False, "to ignore the column")


class Timeline:
    """The `values` of some columns, shape (samples, columns), with `times` or a `sample_time`.

    `clocks` has no column, one for all, or one for each. `remarks` marks the rows in which another
    column notes an event. `roles` are those of the columns. `start` is the date at time 0, if the
    clock holds dates.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        clocks: Sequence[Column],
        remarks: Mask,
        options: ClockOptions,
        roles: Sequence[Role],
    ) -> None:
        self.columns, self.options, self.roles = columns, options, roles
        self.notes: list[str] = []
        self.times: Array | None = None
        self.start: datetime | None = None
        self.sample_time, self.unit = options.sample_time, options.time_unit or ""
        if not (self.sample_time is None or isinstance(self.sample_time, Real)):
            raise WorkbenchError(f"sample_time must be a number, not {self.sample_time!r}.")
        self.is_filled = False
        if len(clocks) > 1:
            self._merge(clocks)
        else:
            self._stack(clocks[0] if clocks else None, remarks)
        if self.is_filled:
            return
        if options.on_change:
            raise WorkbenchError("on_change needs a clock on which each column's times increase.")
        if self.times is not None:
            self._settle(self.times, clocks[0])
        elif self.sample_time is None:
            self._take_stated_step()

    def _stack(self, clock: Column | None, remarks: Mask) -> None:
        """Columns that share their rows."""
        lengths = {c.name: len(c.cells) for c in [*self.columns, *([clock] if clock else [])]}
        if len(set(lengths.values())) > 1:
            listing = ", ".join(f'"{name}" has {length:,}' for name, length in lengths.items())
            raise WorkbenchError(f"The chosen columns differ in length: {listing}.")
        numbers = [column.numbers() for column in self.columns]
        self.values = np.column_stack(numbers)
        self.rows: Indices = (clock or self.columns[0]).cells.index.to_numpy()
        empty = np.logical_and.reduce([np.isnan(each) for each in numbers])
        events, timeless = empty & remarks, np.zeros(len(self.rows), dtype=bool)
        if clock:
            times = read_times(clock, self.options)
            self.times, self.unit, timeless = times.values, times.unit, np.isnan(times.values)
            self.notes += times.notes
            self.start = times.start
            if self._fills(self._own_records(times.values, numbers), numbers):
                return
            if empty.any() and not _keeps_time(times.values[~timeless & ~events]):
                events = empty if _keeps_time(times.values[~timeless & ~empty]) else events
        kept = ~(events | timeless)
        self.notes += _gaps(self.columns, numbers, kept)
        for cause, dropped in (("an event and no sample", events), ("no time", timeless & ~events)):
            if dropped.any():
                self.notes.append(Caution(left_out(cause, self.rows[dropped])))
        if not kept.any():
            raise WorkbenchError(f'No row has both a time and a value of "{self.columns[0].name}".')
        if not kept.all():
            self.values, self.rows = self.values[kept], self.rows[kept]
            self.times = None if self.times is None else self.times[kept]

    def _merge(self, clocks: Sequence[Column]) -> None:
        """Columns with times of their own. Those of one scan, a moment apart, share a row."""
        read = [read_times(clock, self.options) for clock in clocks]
        numbers = [column.numbers() for column in self.columns]
        self.unit, self.start = read[0].unit, read[0].start
        self.notes += read[0].notes
        parts = []
        for clock, times, values in zip(clocks, read, numbers, strict=True):
            if not same_unit(times.unit, self.unit) or len(values) != len(times.values):
                raise WorkbenchError(f'The clock "{clock.name}" does not suit the chosen columns.')
            known = ~np.isnan(times.values)
            own = (times.values[known] + round(times.origin - read[0].origin, 6)).round(9)
            rows, values = clock.cells.index.to_numpy()[known], values[known]
            if (np.diff(own) < 0).all():
                own, rows, values = own[::-1], rows[::-1], values[::-1]
            check_increasing(own, rows, lambda row, cells=clock.cells: plain(cells[row]))  # type: ignore[misc]
            parts.append((own, rows, values))
        if self._fills([(own, values) for own, _, values in parts], numbers):
            return
        self.notes += _gaps(self.columns, numbers, slice(None))
        every = np.sort(np.concatenate([own for own, _, _ in parts]))
        shortest = min(np.diff(own).min(initial=np.inf) for own, _, _ in parts)
        self.times = every[np.append(True, np.diff(every) > shortest / (2 * len(parts)))]
        check_shape(len(self.times), len(parts), "On one clock, the record")
        self.values = np.full((len(self.times), len(parts)), np.nan)
        self.rows = np.zeros(len(self.times), dtype=np.int64)
        for j, (own, rows, values) in enumerate(parts):
            places = np.searchsorted(self.times, own, side="right") - 1
            self.values[places, j], self.rows[places] = values, rows
        if any(len(own) < len(self.times) for own, _, _ in parts):
            cause = "The columns were not all logged at the same times; the others have gaps there."
            self.notes.append(
                Caution(cause, Remedy("resample", purpose="at the slowest one's step"))
            )

    def _own_records(self, times: Array, numbers: Sequence[Array]) -> list[tuple[Array, Array]]:
        """The times and values of each column's filled cells; none unless all those times rise."""
        records = []
        for column, values in zip(self.columns, numbers, strict=True):
            written = column.cells.notna().to_numpy() & ~np.isnan(times)
            if (np.diff(own := times[written]) <= 0).any():
                return []
            records.append((own, values[written]))
        return records

    def _fills(self, records: Sequence[tuple[Array, Array]], numbers: Sequence[Array]) -> bool:
        """Put the columns on a regular clock if their `records` are those of changes alone."""
        counts = [np.count_nonzero(~np.isnan(values)) for _, values in records]
        if self.options.on_change is False or min(counts, default=0) < 1 or max(counts) < 3:
            return False
        named = zip(self.columns, self.roles, records, strict=True)
        tags = [Tag(column.name, role, *own) for column, role, own in named]
        if self.options.on_change or are_on_change(tags):
            self.times, self.sample_time, self.values, note = on_one_clock(tags)
            self.notes += _gaps(self.columns, numbers, slice(None), empty_cells=False)
            self.notes.append(Message(note, Remedy("on_change", False, "for the rows as they are")))
            self.is_filled = True
        return self.is_filled

    def _settle(self, times: Array, clock: Column) -> None:
        """Check the times, mark the skipped samples, and reconcile any given sample time."""
        if clock.has_stamps and len(times) > 2 and (np.diff(times) < 0).all():
            self.start = self.start and self.start + timedelta(seconds=times[-1])
            self.values, self.rows, times = (
                self.values[::-1],
                self.rows[::-1],
                times[::-1] - times[-1],
            )
            self.notes.append("The file has its newest row first, and was read from its end.")
        if len(again := _copies(times, self.values)):
            self.notes.append(left_out("a copy of the sample before", self.rows[again]))
            self.values, self.rows = np.delete(self.values, again, 0), np.delete(self.rows, again)
            times = np.delete(times, again)
        steps = np.diff(times)
        if (steps == 0).any() and (steps >= 0).all() and self._counts_between_ticks(times, clock):
            return
        coarse = [Remedy("sample_time", purpose="if the clock is coarser than the samples")]
        advice = [*(coarse if (steps >= 0).all() and not self.sample_time else []), _NO_CLOCK]
        check_increasing(times, self.rows, lambda row: plain(clock.cells[row]), advice)
        times = self.times = self._with_skips(times)
        if self.sample_time is None or len(times) < 2:
            return
        if (step := regular_step(times)) is None:
            raise WorkbenchError(
                f'The times in "{clock.name}" are irregular, so there is no one sample_time.',
                Remedy("resample", purpose="in its place"),
                _NO_CLOCK,
            )
        if abs(self.sample_time / step - 1) < 0.02:
            return
        given = self.options.time_unit or "s"
        in_seconds = self.sample_time * (seconds_in(given) or 1)
        agrees = abs(in_seconds - step * (seconds_in(self.unit) or np.nan)) < 0.02 * in_seconds
        if not agrees:
            advance = f"{step:g} {self.unit}".strip()
            replaced = f"the given sample time of {self.sample_time:g} replaces it."
            self.notes.append(Caution(f'"{clock.name}" advances by {advance} a row;', replaced))
        self._count_time(times[0], given if agrees else self.options.time_unit or "", dated=agrees)

    def _count_time(self, first: float, unit: str, dated: bool = True) -> None:
        """Let the sample time stand in for the clock, so that its `first` time becomes 0."""
        self.start = self.start + timedelta(seconds=first) if self.start and dated else None
        self.times, self.unit = None, unit

    def _counts_between_ticks(self, times: Array, clock: Column) -> bool:
        """Take the given or stated step in place of a clock that is too coarse, if they agree."""
        stated = self.columns[0].step
        step, unit = self.sample_time, self.options.time_unit or self.unit
        if step is None and stated:
            step, unit = stated.value, stated.unit or self.unit
        if step is None:
            return False
        ratio = (seconds_in(unit) or 1) / (seconds_in(self.unit) or 1)
        drift, ticks = times - step * ratio * np.arange(len(times)), np.diff(np.unique(times))
        if len(ticks) and np.ptp(drift) > 1.5 * np.median(ticks) + 0.02 * np.ptp(times):
            raise WorkbenchError(
                f'The times in "{clock.name}" repeat, and do not agree with a step of {step:g}.',
                _NO_CLOCK,
            )
        self.sample_time = step
        self._count_time(times[0], unit)
        coarse = f'"{clock.name}" is too coarse to tell the samples apart'
        self.notes.append(Caution(f"{coarse}, so the step of {step:g} counts the time."))
        return True

    def _with_skips(self, times: Array) -> Array:
        """The times, with a row of gaps put into the values for each sample that was skipped."""
        numbers = sample_numbers(times)
        if numbers is None or numbers[-1] + 1 == len(times):
            return times
        check_shape(numbers[-1] + 1, self.values.shape[1], "With its skipped samples, the record")
        placed = np.full((numbers[-1] + 1, self.values.shape[1]), np.nan)
        placed[numbers], self.values = self.values, placed
        self.notes.append(
            Caution(
                f"The file skips {len(placed) - len(times):,} of {len(placed):,} samples, the "
                f"first after row {self.rows[np.argmax(np.diff(numbers) > 1)]}; they are gaps."
            )
        )
        return np.asarray(np.interp(np.arange(len(placed)), numbers, times))

    def _take_stated_step(self) -> None:
        stated = {column.name: column.step for column in self.columns if column.step}
        if len({f"{step.value:.9g}" for step in stated.values()}) > 1:
            listing = ", ".join(f'"{name}" has {step.value:g}' for name, step in stated.items())
            raise WorkbenchError(f"The chosen columns differ in sample time: {listing}.")
        if step := next(iter(stated.values()), None):
            self.sample_time, self.unit = step.value, step.unit or self.unit
            size = f"{step.value:g} {self.unit or 'in an unknown unit'}"
            source = f', as "{step.source}"' if step.source else ""
            self.notes.append(Message(f"The file states a sample time of {size}{source}."))


def _copies(times: Array, values: Array) -> Indices:
    """The few rows that repeat the one before, time and all; none if the clock is just coarse."""
    again = np.flatnonzero(times[1:] <= times[:-1]) + 1
    same = all(np.array_equal(x[again], x[again - 1], equal_nan=True) for x in (times, values))
    return again if same and 4 * len(again) <= len(times) else again[:0]


def _keeps_time(times: Array) -> bool:
    return bool((np.diff(times) > 0).all()) and sample_numbers(times) is not None


def _gaps(
    columns: Sequence[Column],
    numbers: Sequence[Array],
    kept: Mask | slice,
    empty_cells: bool = True,
) -> list[str]:
    """Notes on the status words and any `empty_cells` in the rows that are `kept`."""
    notes: list[str] = []
    empty = []
    for column, values in zip(columns, numbers, strict=True):
        if np.isnan(values).all():
            raise WorkbenchError(f'Column "{column.name}" has no values.')
        missing = column.cells[kept][np.isnan(values[kept])]
        words = missing[missing.isin([c for c in missing.unique() if not is_gap(plain(c))])]
        empty.append(missing.index.difference(words.index).to_numpy())
        if len(words):
            notes.append(
                Caution(
                    f'Column "{column.name}" has a word in place of a number in '
                    f'{counted(words.index)} ("{plain(words.iloc[0])[:60]}"); such cells are gaps.'
                )
            )
    if empty_cells and len(rows := np.unique(np.concatenate(empty))):
        notes.append(Caution(f"The file has empty cells in {counted(rows)}; they are gaps."))
    return notes
