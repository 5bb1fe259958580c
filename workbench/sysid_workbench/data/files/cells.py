"""One column of a file, and its cells as numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from sysid_workbench.arrays import Array
from sysid_workbench.data.files.timestamps import is_stamp
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Message, Remedy

MISSING = re.compile(r"|[+-]?nan|nat|n/?a|null|none|-+|#[a-z/0]+[!?]?", re.IGNORECASE)
"""Cells that mark a gap, a spreadsheet's error values among them."""

_NUMBER = r"(?:[+-] ?)?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)"
NUMBER = {
    mark: re.compile(_NUMBER.format(mark=re.escape(mark), group=group) + r"(?:[eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
"""A number with each decimal mark, whose thousands may be grouped."""

_QUANTITY = re.compile(
    r"(?P<number>[+-]?[.,]?\d[\d.,']*+(?:[eE][+-]?\d+)?+) ?"
    r"(?P<unit>(?:[^\W\d_]|[%°‰℃*])(?:[^\d\s:]|[23](?!\d)){0,11}(?: [CF])?)"
)
_TYPOGRAPHIC = {ord("−"): ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_SWITCH = {"true": "1", "false": "0", "on": "1", "off": "0"}
_FAULT_CODE = re.compile(r"(?:e|err|error|fault|code|status)[\W_]*\d\w*", re.IGNORECASE)
_INFINITE = ("inf", "+inf", "-inf")
_OVERLOAD = (9.899e37, 9.911e37)
"""SCPI instruments write 9.9e37 for a reading that is out of range, and 9.91e37 for none."""


def plain(cell: object) -> str:
    """A cell as text, without padding or typographic signs; empty if the cell is."""
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    text = " ".join(str(cell).split())
    return text if text.isascii() else text.translate(_TYPOGRAPHIC)


def is_gap(text: str) -> bool:
    return bool(MISSING.fullmatch(text))


def is_number(text: str) -> bool:
    return any(p.fullmatch(text) for p in NUMBER.values()) or text.lower() in (*_SWITCH, *_INFINITE)


@lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    """Whether a cell holds a measurement or a time, as opposed to a name or a gap."""
    return is_number(text) or is_stamp(text)


def is_word(text: str) -> bool:
    return not is_gap(text) and not is_value(text)


def suffix_of(texts: Iterable[str]) -> str:
    """The commonest unit after these numbers, if most of them have one, as "1.5 mm" does."""
    numbers = [_QUANTITY.fullmatch(text) for text in texts if re.search(r"\d", text)]
    units = Counter(match["unit"] for match in numbers if match)
    return units.most_common(1)[0][0] if 2 * units.total() > len(numbers) else ""


def without_suffix(text: str, suffix: str) -> str:
    match = _QUANTITY.fullmatch(text) if suffix else None
    return match["number"] if match and match["unit"] == suffix else text


class Step(NamedTuple):
    """A sample time that a file states, and the words in which it does."""

    value: float
    unit: str
    source: str


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as the file has them, indexed by the row numbers that the user sees."""

    name: str
    unit: str
    cells: "pd.Series[Any]"
    heading: str = ""
    """The name as the file spells it, which may include the unit; or that of a whole matrix."""
    aliases: tuple[str, ...] = ()
    """Other names that the file gives it."""
    decimal: str | None = None
    """The decimal mark, if the user has named it."""
    usual_decimal: str = "."
    """The decimal mark of the rest of the file."""
    clock: "Column | None" = None
    """Its times, where the file says which they are."""
    step: Step | None = None
    start: float | None = None
    """The time of its first cell, where the file states that and a step in place of a clock."""

    @cached_property
    def first_texts(self) -> list[str]:
        """Some of the first cells that are no gaps."""
        known = self.cells.head(1000).dropna()
        texts = map(plain, (known if len(known) else self.cells.dropna()).head(40))
        return [text for text in texts if not is_gap(text)]

    @cached_property
    def suffix(self) -> str:
        """The unit that follows each number, if one does."""
        return suffix_of(self.first_texts)

    @cached_property
    def has_stamps(self) -> bool:
        if self.cells.dtype.kind in "fiubMm":
            return self.cells.dtype.kind in "Mm"
        return self._mostly(lambda text: not is_number(text) and is_stamp(text)) and not self.suffix

    @cached_property
    def has_numbers(self) -> bool:
        """Whether it holds numbers, apart from gaps and status words."""
        if self.cells.dtype.kind in "fiubMm":
            return self.cells.dtype.kind in "fiub"
        spread = map(plain, self.cells.iloc[:: len(self.cells) // 200 + 1])
        texts = [text for text in (*self.first_texts, *spread) if not is_gap(text)]
        count = sum(is_number(without_suffix(text, self.suffix)) for text in texts)
        return 4 * count > len(texts)

    @property
    def first_text(self) -> str:
        """A sentence that quotes the first word among the cells; empty if there is none."""
        cells = self.cells.dropna().head(1000)
        words = ((row, text) for row, cell in cells.items() if is_word(text := plain(cell)))
        return next((self._quoting("text", row, text) for row, text in words), "")

    def numbers(self) -> Array:
        """The cells as floats, with NaN for a gap or a status word."""
        if self.cells.dtype.kind in "fiub":
            values = self.cells.to_numpy(float, na_value=np.nan)
        else:
            # A logger repeats its values, so each distinct cell is read once.
            codes, distinct = pd.factorize(self.cells.to_numpy(object))
            values = np.append(self._parse(list(distinct), codes), np.nan)[codes]
        if np.isinf(values).any():
            raise WorkbenchError(
                f'Column "{self.name}" is infinite in row {self.cells.index[np.isinf(values)][0]}. '
                "Leave the cell empty to mark a gap."
            )
        if ((values > _OVERLOAD[0]) | (values < -_OVERLOAD[0])).any():
            size = np.abs(values)
            return np.where((size > _OVERLOAD[0]) & (size < _OVERLOAD[1]), np.nan, values)
        return values

    def refuse(self, where: Any, what: str, *advice: object) -> NoReturn:
        """Raise an error that quotes the first cell of the mask `where`."""
        at = int(np.argmax(where))
        row, text = self.cells.index[at], plain(self.cells.iloc[at])
        raise WorkbenchError(self._quoting(what, row, text), *advice)

    def _quoting(self, what: str, row: object, text: str) -> str:
        return f'Column "{self.name}" has {what} in row {row} ("{text[:60]}").'

    def _mostly(self, test: Callable[[str], bool]) -> bool:
        return 2 * sum(map(test, self.first_texts)) > len(self.first_texts)

    def _parse(self, distinct: list[Any], codes: np.ndarray) -> Array:
        """The value of each distinct cell, with the one decimal mark that suits them all."""

        def refuse(faulty: np.ndarray, what: str, advice: str) -> NoReturn:
            self.refuse(np.append(faulty, False)[codes], what, advice)

        if (self.decimal or self.usual_decimal) == ".":
            with suppress(TypeError, ValueError):  # Plain numbers, as when only a footer was text.
                return np.asarray(pd.to_numeric(distinct), dtype=float)
        stored = np.array([c if isinstance(c, float | int) else np.nan for c in distinct], float)
        texts = [
            "" if isinstance(cell, float | int) else without_suffix(plain(cell), self.suffix)
            for cell in distinct
        ]
        commas = "," in "".join(texts)
        marks = self.decimal or (".," if commas or self.usual_decimal == "," else ".")
        readings = [np.array([_number(text, mark) for text in texts]) for mark in marks]
        unread = np.flatnonzero(np.isnan(readings).any(axis=0))
        numeric = np.zeros(len(texts), dtype=bool)
        numeric[unread] = [_may_be_number(texts[i]) for i in unread]
        faults = [np.isnan(reading) & numeric for reading in readings]
        sound = [r for r, fault in zip(readings, faults, strict=True) if not fault.any()]
        if not sound:
            fault = min(faults, key=np.count_nonzero)
            if self.suffix and _QUANTITY.fullmatch(texts[int(np.argmax(fault))]):
                refuse(fault, f"another unit than {self.suffix}", "Write a column in one unit.")
            refuse(fault, "text", "Leave the cell empty to mark a gap.")
        differ = (sound[0] != sound[-1]) & ~np.isnan(sound[0])
        if differ.any() and not (commas and self.usual_decimal == ","):
            advice = Message(Remedy("decimal", ","), Remedy("decimal", "."))
            refuse(differ, "an ambiguous number", advice)
        values = np.where(np.isnan(stored), sound[-1], stored)
        if np.isnan(values).all() and not all(map(is_gap, texts)):
            refuse(~np.array(list(map(is_gap, texts))), "text", "It holds no numbers.")
        return values


@dataclass(frozen=True)
class Parsed:
    """What a file holds, in any format."""

    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    sheets: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each variable that is no column is none."""
    empty_row: int | None = None
    """The first empty row between rows of data."""
    unread_step: str = ""
    """A setting that seems to state the sample time, in a form that is not understood."""


def _may_be_number(text: str) -> bool:
    """A word or a fault code is a logger's status, but other text with a digit may be mistyped."""
    return bool(re.search(r"\d", text)) and not is_gap(text) and not _FAULT_CODE.fullmatch(text)


def _number(text: str, mark: str) -> float:
    if NUMBER[mark].fullmatch(text):
        digits = text.replace("," if mark == "." else ".", "").replace(mark, ".")
        return float(digits.replace(" ", "").replace("'", ""))
    return np.inf if text.lower() in _INFINITE else float(_SWITCH.get(text.lower(), "nan"))
