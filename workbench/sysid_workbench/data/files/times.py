"""A clock column's cells as times, with their unit."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array
from sysid_workbench.data.files import timestamps
from sysid_workbench.data.files.cells import Column, is_gap
from sysid_workbench.data.files.clocks import unit_in_name
from sysid_workbench.data.files.timestamps import DAY
from sysid_workbench.data.names import folded
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Caution, Message, Remedy

_ZONE = Remedy("timezone", purpose='to name the zone, such as "Europe/Berlin"')
_UNIT = Remedy("time_unit", purpose='to name the unit, such as "s", "ms" or "days"')
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_ALIKE = "Write every time alike, as in 2024-03-01 14:30:00 or 14:30:00."


@dataclass(frozen=True)
class ClockOptions:
    """What the user has said of the clock; see `read`."""

    sample_time: float | None = None
    time_unit: str | None = None
    dayfirst: bool | None = None
    timezone: str | None = None
    on_change: bool | None = None

    def __post_init__(self) -> None:
        for name in ("dayfirst", "on_change"):
            if (value := getattr(self, name)) not in (None, True, False):
                raise WorkbenchError(f"{name} must be True or False, not {value!r}.")
        if self.time_unit is not None and not seconds_in(str(self.time_unit)):
            raise WorkbenchError(
                f"time_unit must be ns, us, ms, s, min, h or days, not {self.time_unit!r}."
            )
        try:
            _ = self.timezone is None or ZoneInfo(self.timezone)
        except (LookupError, OSError, TypeError, ValueError) as error:
            raise WorkbenchError(f'No time zone is named "{self.timezone}".', _ZONE) from error


@dataclass(frozen=True)
class Times:
    """A time for each cell, or NaN, counted from an `origin` in the same `unit`.

    `start` is the date at time 0, if the cells hold dates.
    """

    values: Array
    unit: str
    origin: float = 0.0
    notes: list[str] = field(default_factory=list)
    start: datetime | None = None


def read_times(column: Column, options: ClockOptions) -> Times:
    if not column.cells.count():
        raise WorkbenchError(
            "The time column is empty.", Remedy("time", False, "to read without it")
        )
    if not column.has_stamps:
        return _from_numbers(column, options.time_unit)
    known = column.cells.notna().to_numpy(copy=True)
    cells = column.cells[known]
    if cells.dtype.kind == "m":
        times = _from_first(cells.dt.total_seconds().to_numpy())
    elif cells.dtype.kind == "M":
        stamps = pd.DatetimeIndex(cells)
        times = _from_stamps(Column(column.name, "", cells), stamps, options, stamps.tz is None)
    else:
        texts = cells.astype(str).str.strip()
        # No mark of a gap is longer than this, and most timestamps are.
        marks = [text for text in texts[texts.str.len() < 8].unique() if is_gap(text)]
        known[known] = filled = ~texts.isin(marks).to_numpy()
        spelled = Column(column.name, "", texts[filled])
        dated = timestamps.has_date(column.first_texts[0])
        times = (_from_dates if dated else _from_hours)(spelled, options)
    values = np.full(len(known), np.nan)
    values[known] = times.values
    return replace(times, values=values)


def _from_first(seconds: Array, *notes: str) -> Times:
    first = seconds[~np.isnan(seconds)][0]
    return Times((seconds - first).round(9), "s", first, list(notes))


def _from_dates(column: Column, options: ClockOptions) -> Times:
    texts = column.cells.to_numpy(object)
    first, *others = timestamps.readings(texts, options.dayfirst)
    if first.hasnans:
        column.refuse(first.isna(), "an unreadable time", _ALIKE)
    for other in others:
        if (differ := (other - other[0]) != (first - first[0])).any():
            by_day = Remedy("dayfirst", True, "if the day comes first")
            column.refuse(differ, "an ambiguous date", by_day, Remedy("dayfirst", False))
    return _from_stamps(column, first, options, local=not timestamps.has_offset(texts[0]))


def _from_stamps(
    column: Column, stamps: pd.DatetimeIndex, options: ClockOptions, local: bool
) -> Times:
    """Seconds from the first. `local` times jump when daylight saving begins or ends."""
    if local and options.timezone:
        zone = options.timezone
        try:
            stamps = stamps.tz_localize(zone, ambiguous="infer", nonexistent="NaT")
        except Exception:  # Its class depends on the version of pandas.
            stamps = stamps.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        if stamps.hasnans:
            column.refuse(stamps.isna(), f"a time that the clock change in {zone} leaves open")
    seconds = np.asarray((stamps - stamps[0]).total_seconds())
    notes: list[str] = []
    if local and not options.timezone and len(seconds) > 2:
        steps = np.diff(seconds)
        usual = np.median(steps)
        jump = np.append(0.0, steps - usual) * (0 < usual <= 3600)
        for at in np.flatnonzero(np.abs(np.abs(jump) - 3600) <= min(usual / 2, 600)).tolist():
            if jump[at] < 0 and (stamps[at].hour <= 4 or stamps[at].hour == 23):
                cause = "The clocks went back an hour there, at the end of daylight saving time."
                column.refuse(np.arange(len(jump)) == at, "a repeated hour", cause, _ZONE)
            if not notes and stamps[at].hour <= 4 and stamps[at].day_name() == "Sunday":
                cause = f"The clock leaps an hour in row {column.cells.index[at]}, as it does when"
                notes.append(Caution(cause, "daylight saving time begins.", _ZONE))
    first = stamps[0] if local or stamps.tz else stamps[0].tz_localize(UTC)
    return Times(seconds, "s", first.timestamp(), notes, first.to_pydatetime(warn=False))


def _from_hours(column: Column, options: ClockOptions) -> Times:
    """Times without a date, which may pass midnight. "08:15" may be minutes and seconds too."""
    texts, notes, minutes_first = column.cells.tolist(), [], False
    if texts[0].count(":") == 1 and texts[0][-1].isdigit():
        leads = [int(lead) for text in texts if (lead := text.partition(":")[0]).isdecimal()]
        fraction = any("." in text or "," in text for text in texts)
        minutes_first = fraction or max(leads, default=0) > 24
        if options.time_unit:
            minutes_first = seconds_in(options.time_unit) == 1
        elif not fraction and (minutes_first or leads[:1] == [0]):  # As a stopwatch starts.
            readings = ["hours and minutes", "minutes and seconds"]
            taken, other = readings[::-1] if minutes_first else readings
            remedy = Remedy("time_unit", "min" if minutes_first else "s", f"if they are {other}")
            notes.append(Caution(f'Times such as "{texts[-1]}" were read as {taken}.', remedy))
    seconds = timestamps.durations(texts, minutes_first)
    if np.isnan(seconds).any():
        column.refuse(np.isnan(seconds), "an unreadable time", _ALIKE)
    turn = 3600.0 if minutes_first else DAY
    turns = np.cumsum(np.diff(seconds, prepend=seconds[0]) <= -turn / 2) * (seconds.max() <= turn)
    return _from_first(seconds + turn * turns, *notes)


def _from_numbers(column: Column, given_unit: str | None) -> Times:
    """Numbers keep their unit. Those without one may count from 1970, or a spreadsheet's days."""
    values, name = column.numbers(), column.name
    declared = column.unit or column.suffix
    unit = given_unit or (declared if seconds_in(declared) else unit_in_name(name) or declared)
    known = values[~np.isnan(values)]
    if seconds_in(unit) or len(known) < 2:
        return Times(values, unit)
    if packed := _from_digits(column, values):
        return packed
    step = float(np.median(np.diff(known[:10_000])))
    for word, count in (("", 1), ("milli", 1e3), ("micro", 1e6), ("nano", 1e9)):
        # Ticks since a start-up can be as large, but then give an odd, long step.
        if 1e9 < known[0] / count < 2.2e9 and (step / count < 1000 or step / count % 60 == 0):
            note = Message(f'"{name}" was read as {word}seconds since 1970.')
            if count == 1:
                return Times(values, "s", 0.0, [note], datetime.fromtimestamp(0, UTC))
            seconds, origin = ((values - known[0]) / count).round(6), known[0] / count
            return Times(seconds, "s", origin, [note], datetime.fromtimestamp(origin, UTC))
    if unit:
        return Times(values, unit)
    if 29_221 < known[0] < known[-1] < 73_051:  # The years 1980 to 2100.
        elapsed = _day_numbers(known, named=folded(name) in ("date", "datum", "datetime"))
        if elapsed is not None:
            values = values.copy()
            values[~np.isnan(values)] = elapsed
            other = Remedy("time_unit", purpose="if it holds other times")
            note = Caution(f'"{name}" was read as a spreadsheet\'s dates, counted in days.', other)
            start = _SPREADSHEET_EPOCH + timedelta(seconds=round(known[0] * DAY))
            return Times(values, "s", known[0] * DAY, [note], start)
        if step <= 0.5:
            doubt = Caution(f'"{name}" may hold spreadsheet dates. If so, time is in days.', _UNIT)
            return Times(values, "", notes=[doubt])
    # A step of thousands is seldom in seconds, which a reader would take it for.
    kind = Caution if step >= 1000 else Message
    return Times(values, "", notes=[kind(f'The unit of the clock "{name}" is unknown.', _UNIT)])


def _from_digits(column: Column, values: Array) -> Times | None:
    """Dates or times of day written without separators, as 20240301143000 and 143000 are."""
    if (values[:1000] % 100 >= 60).any():
        return None
    filled = ~np.isnan(values)
    known = values[filled]
    if (known % 1).any() or not 0 <= known.min() < known.max() < 1e14:
        return None
    width = len(f"{known.max():.0f}")
    dated = width in (8, 12, 14) and 1970 <= known.min() / 10 ** (width - 4) < 2100
    if not dated and (width > 6 or np.ptp(np.diff(known)) == 0):
        return None
    form = "%Y%m%d%H%M%S"[: width - 2] if dated else "%H%M%S" if width > 4 else "%H%M"
    texts = pd.Series(known.astype(np.int64)).astype(str).str.zfill(width if dated else len(form))
    stamps = pd.DatetimeIndex(pd.to_datetime(texts, format=form, errors="coerce"))
    if stamps.hasnans or (known % 100 >= 60).any():
        return None
    seconds = np.asarray((stamps - stamps[0]).total_seconds())
    if not dated:
        # Small numbers are times of day only if that alone makes their steps equal.
        steps = np.diff(seconds) % DAY
        if np.ptp(steps) or len(steps) < 5:
            return None
        seconds = np.append(0.0, np.cumsum(steps))
    times = values.copy()
    times[filled] = seconds
    what = "dates" if dated else "times of day"
    cause = f'"{column.name}" was read as {what}, {texts[0]} being '
    cause += f"{stamps[0]:{'%Y-%m-%d %H:%M:%S' if dated else '%H:%M:%S'}}."
    note = Caution(cause, Remedy("time_unit", purpose="if it holds other times"))
    start = stamps[0].to_pydatetime() if dated else None
    return Times(times, "s", stamps[0].timestamp(), [note], start)


def _day_numbers(days: Array, named: bool) -> Array | None:
    """Seconds from the first, if days in as many decimals as the file has make round times."""
    elapsed = days - days[0]
    decimals = next((n for n in range(10) if np.abs(elapsed.round(n) - elapsed).max() < 5e-11), 10)
    seconds, error = elapsed * DAY, DAY / 10**decimals + 1e-4
    for tick in (3600, 60, 10, 5, 1, 0.1, 0.01, 0.001):
        ticks = (np.rint(seconds / tick) * tick).round(3)
        if tick >= 4 * error and np.abs(ticks - seconds).max() <= error:
            step = round(float(np.median(np.diff(ticks))), 3)
            if named or (step > 0 and (round(3600 / step, 6) % 1 == 0 or step % 3600 == 0)):
                return np.asarray(ticks)
    return np.asarray(seconds.round(0 if error > 0.5 else 3)) if named else None
