"""Stretches of a record: between two moments, and where a condition holds."""

from datetime import date, timedelta
from numbers import Real

import numpy as np

from sysid_workbench.arrays import Indices, Mask
from sysid_workbench.data.samples import Samples
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import WorkbenchError

Moment = float | str | date | np.datetime64 | None


def runs(mask: Mask) -> Indices:
    """The first row of each unbroken run of True, and the row after its last; shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def rows_between(data: Samples, start: Moment, end: Moment) -> slice:
    first, last = _time(data, start, -np.inf), _time(data, end, np.inf)
    rows = np.flatnonzero((data.time >= first) & (data.time <= last))
    if not len(rows):
        ends = " to ".join(moment(data, time) for time in data.time[[0, -1]])
        raise WorkbenchError(
            f"No sample lies between {start} and {end}. The record runs from {ends}."
        )
    return slice(rows[0], rows[-1] + 1)


def moment(data: Samples, time: float) -> str:
    """A time in words: its date, if the record has dates."""
    if data.start and (second := seconds_in(data.units.get("time", ""))):
        return f"{data.start + timedelta(seconds=time * second):%Y-%m-%d %H:%M:%S}"
    return f"time {time:g}"


def duration(data: Samples, time: float) -> str:
    """A length of time, which on a dated log is in the unit that suits it."""
    if data.start and (seconds := time * (seconds_in(data.units.get("time", "")) or 0)):
        calendar = (86_400, "days"), (3600, "h"), (60, "min")
        size, unit = next((each for each in calendar if seconds >= 2 * each[0]), (1, "s"))
        return f"{seconds / size:.4g} {unit}"
    return f"{time:g}"


def _time(data: Samples, given: Moment, otherwise: float) -> float:
    import pandas as pd

    if given is None or isinstance(given, Real):
        return otherwise if given is None else float(given)
    if not (data.start and (second := seconds_in(data.units.get("time", "")))):
        raise WorkbenchError(f"The record has no dates, so give times as numbers, not {given!r}.")
    try:
        # Only the ISO order is free of doubt about the day and the month.
        stamp = pd.to_datetime(given, format="ISO8601" if isinstance(given, str) else None)
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f'{given!r} is no date. Write one as "2026-03-04 12:00".') from error
    if stamp.tzinfo and not data.start.tzinfo:
        raise WorkbenchError(f"The record's dates have no time zone, so leave it out of {given!r}.")
    stamp = stamp if stamp.tzinfo else stamp.tz_localize(data.start.tzinfo)
    return float((stamp - data.start).total_seconds() / second)
