"""One column of a file, and its cells as numbers or times."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Message, Remedy

MISSING = re.compile(r"|[+-]?nan|n/?a|null|none|-+|#[a-z/0]+[!?]?", re.IGNORECASE)
"""Cells that mark a gap, a spreadsheet's error values among them."""

_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)"
NUMBER = {
    mark: re.compile(_NUMBER.format(mark=re.escape(mark), group=group) + r"(?:[eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
"""A number with each decimal mark, whose thousands may be grouped."""

_DAY = r"(?:\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})|[A-Za-z]{3,9} \d{1,2},?)[-/. ]\d{2,4}"
_HOUR = r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)?"
DATE = re.compile(rf"{_DAY}(?:,?[ T]+{_HOUR}.*)?")
TIME_OF_DAY = re.compile(rf"{_HOUR}(?: ?[AaPp][Mm])?")
_TYPOGRAPHIC = {ord("−"): ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_SWITCH = {"true": "1", "false": "0", "on": "1", "off": "0"}


def plain(cell: object) -> str:
    """A cell as text, without padding or typographic signs; empty if the cell is."""
    if cell is None or cell is pd.NaT or (isinstance(cell, float) and np.isnan(cell)):
        return ""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return " ".join(str(cell).split()).translate(_TYPOGRAPHIC)


def is_value(text: str) -> bool:
    """Whether a cell holds a measurement or a time, as opposed to a name or a gap."""
    patterns = (*NUMBER.values(), DATE, TIME_OF_DAY)
    return any(p.fullmatch(text) for p in patterns) or text.lower() in {*_SWITCH, "inf", "-inf"}


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as the file has them, indexed by the row numbers that the user sees."""

    name: str
    unit: str
    cells: "pd.Series[Any]"
    heading: str = ""
    """The name as the file spells it, which may include the unit."""
    decimal: str | None = None
    """The decimal mark, if the user has named it."""

    def looks_like(self, *patterns: re.Pattern[str]) -> bool:
        """Whether most of the first cells match one of the patterns."""
        texts = [text for text in map(plain, self.cells.head(1000).dropna().head(20)) if text]
        return 2 * sum(any(p.fullmatch(text) for p in patterns) for text in texts) > len(texts)

    def numbers(self) -> Array:
        """The cells as floats, with NaN for a gap."""
        if self.cells.dtype.kind in "fiub":
            values = self.cells.to_numpy(float)
        else:
            stored = self.cells.map(type).isin([float, int, bool]).to_numpy()
            values = np.full(len(stored), np.nan)
            values[stored] = self.cells[stored].to_numpy(float)
            values[~stored] = self._parse(self.cells[~stored].map(plain))
        if np.isinf(values).any():
            raise WorkbenchError(
                f'Column "{self.name}" is infinite in row {self.cells.index[np.isinf(values)][0]}. '
                "Leave the cell empty to mark a gap."
            )
        return values

    def seconds(self, dayfirst: bool | None, dates: "Column | None" = None) -> Array:
        """Timestamps as seconds from the first. Times of day are joined to `dates`, if given."""
        if self.cells.dtype.kind in "Mm":
            return np.asarray((self.cells - self.cells.dropna().iloc[0]).dt.total_seconds())
        texts = self.cells.astype("string").fillna("").str.strip()
        known = ~texts.str.fullmatch(MISSING.pattern, case=False).to_numpy(bool)
        if dates is not None:
            days = dates.cells.ffill().astype("string").fillna("").str.strip()
            days = days.str.removesuffix(" 00:00:00")
            texts = days + " " + texts
        elif self.looks_like(TIME_OF_DAY) and texts.str.contains("m", case=False).any():
            texts = "1 Jan 2000 " + texts
        seconds = np.full(len(texts), np.nan)
        seconds[known] = self._elapsed(texts[known], dayfirst)
        return seconds

    def _parse(self, texts: "pd.Series[str]") -> Array:
        # A logger repeats its values, so each distinct text is read once.
        codes, distinct = pd.factorize(texts)
        spelled = [_SWITCH.get(text.lower(), text) for text in distinct]
        gap = np.array([bool(MISSING.fullmatch(text)) for text in spelled], dtype=bool)
        readings = [
            np.array([_number(text, mark) for text in spelled]) for mark in self.decimal or ".,"
        ]
        faults = [np.isnan(reading) & ~gap for reading in readings]
        sound = [r for r, fault in zip(readings, faults, strict=True) if not fault.any()]
        if not sound:
            fault = min(faults, key=np.count_nonzero)[codes]
            self._refuse(texts[fault], "text", "Leave the cell empty to mark a gap.")
        differ = (sound[0] != sound[-1]) & ~gap
        if differ.any():
            advice = Message(Remedy("decimal", ","), Remedy("decimal", "."))
            self._refuse(texts[differ[codes]], "an ambiguous number", advice)
        return np.asarray(sound[0][codes])

    def _elapsed(self, texts: "pd.Series[str]", dayfirst: bool | None) -> Array:
        first = texts.iloc[0]
        readings: list[Array]
        if TIME_OF_DAY.fullmatch(first):
            spans = pd.to_timedelta(texts.str.replace(",", "."), errors="coerce")
            readings = [np.asarray(spans.dt.total_seconds())]
        elif re.match(r"\d{4}\D\d", first):
            readings = [_seconds(texts.str.replace(",", "."), "ISO8601")]
        else:
            orders = (False, True) if dayfirst is None else (dayfirst,)
            readings = _in_each_order(texts, orders)
        # Of the two orders of day and month, one may fail or run backwards.
        faults = [(np.isnan(r).sum(), (np.diff(r) < 0).sum()) for r in readings]
        best = [r for r, fault in zip(readings, faults, strict=True) if fault == min(faults)]
        if np.isnan(best[0]).any():
            advice = "Write every time alike, as in 2024-03-01 14:30:00 or 14:30:00."
            self._refuse(texts[np.isnan(best[0])], "an unreadable time", advice)
        elapsed = [reading - reading[0] for reading in best]
        if (differ := np.abs(elapsed[0] - elapsed[-1]) > 1).any():
            order = Message(
                Remedy("dayfirst", True, "if the day comes first"), Remedy("dayfirst", False)
            )
            self._refuse(texts[differ], "an ambiguous date", order)
        return np.asarray(elapsed[0])

    def _refuse(self, texts: "pd.Series[str]", what: str, advice: str) -> NoReturn:
        raise WorkbenchError(
            f'Column "{self.name}" has {what} in row {texts.index[0]} ("{texts.iloc[0][:60]}").',
            advice,
        )


def _number(text: str, mark: str) -> float:
    if not NUMBER[mark].fullmatch(text):
        return np.nan
    return float(re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", text).replace(mark, "."))


def _in_each_order(texts: "pd.Series[str]", dayfirst: tuple[bool, ...]) -> list[Array]:
    """Timestamps in seconds, for each order of day and month.

    Days and hours are read apart, because there are few distinct days and only they depend on the
    order. A day alone is midnight, as spreadsheets write it.
    """
    parts = texts.str.extract(rf"^({_DAY})[, T]*(.*)")
    hours = "2000-01-01 " + parts[1].replace("", "00:00").str.replace(",", ".")
    within = _seconds(hours, "mixed" if hours.str.contains("m", case=False).any() else "ISO8601")
    codes, days = pd.factorize(parts[0].fillna(""))
    return [_seconds(days.to_series(), "mixed", order)[codes] + within for order in dayfirst]


def _seconds(texts: "pd.Series[str]", form: str, dayfirst: bool = False) -> Array:
    stamps = pd.to_datetime(texts, format=form, dayfirst=dayfirst, errors="coerce", utc=True)
    return np.asarray((stamps - stamps.min()).dt.total_seconds())
