"""Which column is the clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column
from sysid_workbench.data.files.timestamps import has_date
from sysid_workbench.data.names import folded, split_path, split_unit
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import WorkbenchError

_CLOCK = re.compile(r"(?:time|timestamp|date[&/]?time|zeit|tiempo)(?:s|sec|ms|min|h)?")
_MAYBE_CLOCK = re.compile(
    r"t|ts|tout|temps|tempo|tijd|date|datum|clock|epoch|xvalue|(?:elapsed|time).*|.*(?:time|zeit|stamp)"
)


class Odds(IntEnum):
    """How surely a column is the clock."""

    NONE = 0
    RISES = 1
    RISES_AND_IS_NAMED = 2
    NAMED = 3
    TIMESTAMPS = 4


def is_clock_name(heading: str) -> bool:
    """Whether a name says outright that its column is the clock."""
    return bool(_CLOCK.fullmatch(folded(split_path(split_unit(heading)[0].lstrip("#% "))[1])))


def suggests_clock(heading: str) -> bool:
    """Whether a rising column of this name is the clock, as "t_ms", "millis" and "run.t" do."""
    name = split_path(split_unit(heading)[0])[1]
    words = _words(name)
    stem = "".join(words[:-1] if unit_in_name(name) else words)
    # A capital T is a temperature, and MATLAB's tout is time where Tout is not.
    if (stem in ("T", "Tout") and name[-2:] not in ("ms", "us")) or name in ("s", "h", "d", "min"):
        return False
    return bool(_MAYBE_CLOCK.fullmatch(stem.lower()) or (words and not stem))


def unit_in_name(name: str) -> str:
    """The unit of time in a name such as "t_ms", "timeSec" or "millis"; empty if there is none."""
    words = _words(split_path(name)[1])
    unit = words[-1].lower() if words and words[-1] not in ("S", "H", "D") else ""
    short = {"millis": "ms", "micros": "us", "nanos": "ns"}
    return short.get(unit, unit) if seconds_in(unit) else ""


def clock_odds(column: Column) -> Odds:
    if column.has_stamps:
        distinct = len(set(column.first_texts))
        # Days that repeat yield to a column of the times of day.
        repeats = distinct < len(column.first_texts) and _holds_days(column)
        varies = distinct > 1 and not repeats and column.name.lower() != "date"
        return Odds.TIMESTAMPS if varies else Odds.NAMED
    if column.cells.count() < 2:
        return Odds.NONE
    if is_clock_name(column.name):
        return Odds.NAMED
    steps = first_steps(column)
    named = suggests_clock(column.name) or seconds_in(column.unit or column.suffix)
    # A clock that is coarser than the samples stands still between its ticks.
    if named and len(steps) and (steps >= 0).mean() >= 0.9 and (steps > 0).mean() >= 0.5:
        return Odds.RISES_AND_IS_NAMED
    return Odds.RISES if len(steps) and (steps > 0).mean() >= 0.9 else Odds.NONE


def first_steps(column: Column) -> np.ndarray:
    """The differences between a column's first numbers; none if it holds text."""
    try:
        values = replace(column, cells=column.cells.head(1000)).numbers()
    except WorkbenchError:
        return np.empty(0)
    return np.diff(values[~np.isnan(values)])


def paired_clocks(chosen: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    """The clock before each chosen column, in a table of pairs such as "Time, u, Time, y"."""
    times, values = columns[::2], columns[1::2]
    if len(times) != len(values) or not all(column in values for column in chosen):
        return []
    for time, value in zip(times, values, strict=True):
        tag = " ".join(_words(time.name)[:-1])  # As in "Flow Time, Flow Value".
        alike = time.name == times[0].name or (tag and " ".join(_words(value.name)).startswith(tag))
        if not alike or clock_odds(time) <= Odds.RISES:
            return []
    own = [times[values.index(column)] for column in chosen]
    return [] if all(time.cells.equals(times[0].cells) for time in own) else own


def nanoseconds_of(clock: Column, columns: Sequence[Column]) -> Column | None:
    """The column "stamp.nanosec" that belongs to a column "stamp.sec"."""
    if not (match := re.fullmatch(r"(.*)secs?", clock.name)):
        return None
    names = [match[1] + word for word in ("nanosec", "nsec", "nsecs")]
    parts = (c for c in columns if c.name in names and len(c.cells) == len(clock.cells))
    return next(parts, None)


def whole_clock(clock: Column, columns: Sequence[Column]) -> Column:
    """A clock joined to any dates and fractions of a second that have columns of their own."""
    if nanos := nanoseconds_of(clock, columns):
        seconds = pd.Series(clock.numbers() + nanos.numbers() / 1e9, clock.cells.index)
        return replace(clock, cells=seconds, unit="s")
    if not clock.has_stamps or clock.cells.dtype.kind == "m":
        return clock
    beside = [column for column in columns if len(column.cells) == len(clock.cells)]
    dates = next(filter(_holds_days, beside), None)
    if dates and not has_date(clock.first_texts[0]):
        days = dates.cells.ffill().astype("string").str.removesuffix(" 00:00:00")
        clock = replace(clock, cells=days + " " + clock.cells.astype("string"))
    millis = next(filter(_holds_milliseconds, beside), None)
    if millis and all(re.search(r":\d\d:\d\d$", text) for text in clock.first_texts):
        fractions = millis.cells.astype("Int64").astype("string").str.zfill(3)
        clock = replace(clock, cells=clock.cells.astype("string") + "." + fractions)
    return clock


def _holds_days(column: Column) -> bool:
    texts = (text.removesuffix(" 00:00:00") for text in column.first_texts)
    return column.has_stamps and not any(":" in text for text in texts)


def _holds_milliseconds(column: Column) -> bool:
    named = seconds_in(column.name) == 1e-3 or folded(column.name) == "millitm"
    return named and bool(column.cells.dropna().isin(range(1000)).all()) and column.has_numbers


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name))
    return [word for word in words if word != "in"]
