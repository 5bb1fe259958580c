"""Timestamps in text. pandas reads them; this file settles the order of day, month and year."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array

DAY = 86_400.0
_HOUR = re.compile(
    r"(?<!\d)(\d++:\d\d(?::\d\d)?(?:[.,]\d+|:\d{3})?(?: ?[AaPp][Mm]\b)?)"
    # Letters such as CST name several zones, and pandas reverses the sign of GMT+1.
    r"(?: (?!GMT)[A-Z]{2,3}T\b| ?(?:GMT|UTC)(?=[+-]))?"
)
_SEVERAL_FIELDS = re.compile(r"(?=.{5})(?:[A-Za-z]{3}\D*)?\d+\D+\d")
"""pandas also takes "T1" and "3 A" for dates, so it is asked only about such texts."""


def is_stamp(text: str) -> bool:
    """Whether a text is a date, a time of day or a duration."""
    day, hour = _parts(text)
    return bool(hour or _SEVERAL_FIELDS.match(text)) and (" day" in day or _is_day(day))


def has_date(text: str) -> bool:
    """Whether a stamp names a day, as a time of day or a duration does not."""
    day = _parts(text)[0]
    return " day" not in day and not re.fullmatch(r"00:00\D*(?:[+-][\d:]+)?", day)


def has_offset(text: str) -> bool:
    """Whether a timestamp says how far it is from UTC."""
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime([_parts(text)[0]], format="mixed", errors="coerce").tz is not None


def readings(texts: np.ndarray, dayfirst: bool | None) -> list[pd.DatetimeIndex]:
    """The timestamps in each order of the fields that gives the steadiest clock.

    They are in UTC if they have an offset, and NaT where they cannot be read.
    """
    with suppress(ValueError):
        return [pd.to_datetime(texts, format="ISO8601", utc=True, cache=False).tz_localize(None)]
    # Days and hours are read apart: pandas is slow on either, and each has few distinct values.
    days, hours = np.frompyfunc(_parts, 1, 2)(texts)
    within = (seconds_of_day(hours) * 1e9).round().astype("m8[ns]")
    codes, distinct = pd.factorize(days)
    orders = {None: ["month", "day"], False: ["month"], True: ["day"]}[dayfirst]
    *usual, by_year = (_days(distinct, first)[codes] + within for first in [*orders, "year"])
    faults = [_faults(each) for each in usual]
    if _faults(by_year) < min(faults):
        return [by_year]
    return [each for each, fault in zip(usual, faults, strict=True) if fault == min(faults)]


def seconds_of_day(hours: Sequence[str] | np.ndarray) -> Array:
    """Times of day as seconds after midnight; NaN where they cannot be read."""
    codes, distinct = pd.factorize(np.asarray(hours, dtype=object))
    dated = [f"1970-01-01 {_with_point(hour)}".strip() for hour in distinct]
    stamps = pd.to_datetime(dated, format="mixed", errors="coerce")
    return np.asarray((stamps - pd.Timestamp(0)).total_seconds())[codes]


def durations(texts: Sequence[str], minutes_first: bool) -> Array:
    """Times without a date as seconds; NaN where they cannot be read. Hours may pass 24."""
    spans = list(texts) if " day" in texts[0] else [_with_point(_parts(x)[1]) for x in texts]
    if spans[0][-1:] in ("M", "m"):
        return seconds_of_day([span or "?" for span in spans])
    whole = "00:{}" if minutes_first else "{}:00"
    spans = [whole.format(span) if span.count(":") == 1 else span for span in spans]
    return np.asarray(pd.to_timedelta(spans, errors="coerce").total_seconds())


def _parts(text: str) -> tuple[str, str]:
    """The text with its time of day set to midnight, and that time. A day alone is midnight."""
    parts = _HOUR.split(text, 1)
    return (text, "") if len(parts) == 1 else (f"{parts[0]}00:00{parts[2]}", parts[1])


def _with_point(hour: str) -> str:
    return ".".join(hour.rsplit(":", 1)) if hour.count(":") == 3 else hour.replace(",", ".")


@lru_cache(maxsize=1000)
def _is_day(text: str) -> bool:
    return bool(_days([text], "any").notna().all())


def _days(texts: Sequence[str] | np.ndarray, first: str) -> pd.DatetimeIndex:
    """Dates whose `first` field is the day, the month or the year; NaT for any other."""
    with warnings.catch_warnings(action="ignore"):
        days = pd.to_datetime(
            list(texts),
            format="mixed",
            dayfirst=first == "day",
            yearfirst=first == "year",
            errors="coerce",
            utc=True,
        ).tz_localize(None)
    sound = (days.year > 1700) & (days.year < 2200)
    if first != "any":
        # pandas silently takes another order for a date that does not fit the one asked for.
        leads = (re.match(r"(\d+)[-/. ]+\d", text) for text in texts)
        lead = np.array([float(match[1]) if match else np.nan for match in leads])
        # With an offset, the local midnight may fall on the day before in UTC.
        fields = np.array([getattr(each, first) for each in (days, days.ceil("D"))], dtype=float)
        sound &= np.isnan(lead) | ((lead == fields) | (lead == fields % 100)).any(axis=0)
    return pd.DatetimeIndex(days.where(sound)).as_unit("ns")


def _faults(stamps: pd.DatetimeIndex) -> tuple[int, ...]:
    """How many stamps are unreadable, go back a day, leap a year, and leap at all."""
    steps = np.diff((stamps.dropna() - stamps.min()).total_seconds())
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    counts = stamps.isna(), steps < -DAY / 2, steps > 360 * DAY, steps > 1.5 * usual + DAY / 24
    return tuple(int(np.count_nonzero(count)) for count in counts)
