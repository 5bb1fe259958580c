"""Where the names, the units and the data stand in the rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from sysid_workbench.data.files.cells import MISSING, Column, is_value, plain
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

HEAD = 300
"""The data must begin within this many rows."""

_SYMBOL = (
    r"(?:[kMGhcmµμun]?(?:s|m|g|[lL]|A|V|W|Wh|J|N|Nm|Pa|Hz|bar|mol|Ω|[oO]hm|rad)|sec|seconds?|min|h"
    r"|hr|hours?|d|days?|K|°[CF]?|℃|deg ?[CF]?|C|%(?:RH)?|rpm|ppm|psi|ft|in|gal|gpm|pH"
    r"|(?i:volts?|amps?|amperes?|watts?|degrees?|kelvin|celsius|percent|met(?:er|re)s?))"
    r"\^?-?[23²³]?"
)
_UNIT = re.compile(rf"{_SYMBOL}(?:[/·*. ]{_SYMBOL})*|-|\[.*\]|\(.*\)")
_BRACKETED = re.compile(r"(?P<name>.*\S)(?P<space>\s*)[(\[](?P<unit>[^()\[\]]*)[)\]]")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average|min|max):?", re.IGNORECASE)

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The rows that describe a table, and the position of its first row of data."""

    start: int
    names: Row = ()
    units: Row = ()


def find_layout(rows: Sequence[Row], header: int | None) -> Layout:
    """The layout of a table that begins with `rows`.

    `header` is the row of names, counted from 1; 0 if there is none, or None to find it.
    """
    if header is not None:
        if header not in range(len(rows)):
            raise WorkbenchError(f"header must be a row from 0 to {len(rows) - 1}, not {header!r}.")
        if header == 0:
            return Layout(0)
        names, below = rows[header - 1], rows[header]
        if any(map(is_value, below)) or (all(map(_is_gap, below)) and not _is_units(below)):
            return Layout(header, names)
        return Layout(header + 1, names, below)

    first, measured = _first_data(rows)
    above = [i for i in range(first) if _spans(rows[i], measured)]
    worded = [i for i in above if not any(is_value(cell) for cell in rows[i])]
    # A row of NaN is data. A row of dashes stands for units, or rules the header off.
    worded = [i for i in worded if any(not _is_gap(c) for c in rows[i])]
    if not worded:
        return Layout(_start_without_header(rows, first, measured))
    for i in worded:
        if _is_units(rows[i + 1], rows[i]):
            return Layout(max(i + 1, worded[-1]) + 1, rows[i], rows[i + 1])
    # One word repeated across a row is a logger's complaint, not a header.
    last = next((i for i in reversed(worded) if len(set(rows[i]) - {""}) > 1), worded[0])
    return Layout(last + 1, rows[last])


def name_columns(
    body: pd.DataFrame, layout: Layout, decimal: str | None
) -> tuple[list[Column], list[str]]:
    """The columns of the rows of data, and notes on how they were read."""
    notes = [] if layout.names else ["No header was found, so columns go by their position."]
    if len(body) and any(_TOTAL.fullmatch(plain(cell)) for cell in body.iloc[-1]):
        first = [plain(cell) for cell in body.iloc[0]]
        if not any(map(_TOTAL.fullmatch, first)):
            notes.append(f"Row {body.index[-1]} sums up the others, and was left out.")
            body = body.iloc[:-1]
    if body.empty:
        raise WorkbenchError("The file has no rows of data.")
    headings = {i: name.lstrip("#% ") or name for i, name in enumerate(layout.names) if name}
    used = [i for i in range(body.shape[1]) if i in headings or body[i].notna().any()]
    parts = {i: _split_unit(heading) for i, heading in headings.items()}
    bare = [name for name, _ in parts.values()]
    columns = []
    # Empty margins are dropped, but an empty column inside the table keeps its position.
    for position, i in enumerate(range(min(used, default=0), max(used, default=0) + 1)):
        name, unit = parts.get(i, (f"column {position}", ""))
        if bare.count(name) > 1:
            name, unit = headings[i], ""
        unit = unit or (layout.units[i].strip("[]()") if i < len(layout.units) else "")
        columns.append(Column(name, unit.strip("-"), body[i], headings.get(i, name), decimal))
    return columns, notes


def _first_data(rows: Sequence[Row]) -> tuple[int, list[int]]:
    """The first row with no text where the table has values, and the positions of those values."""
    valued = [{i for i, cell in enumerate(row) if is_value(cell)} for row in rows]
    if not any(valued):
        raise WorkbenchError(f"The file has no row of numbers (the first {HEAD} are searched).")
    # The later rows show the table's shape, as titles and export details cannot.
    later = [positions for positions in valued if positions]
    later = later[len(later) // 2 :]
    measured = [
        i for i in sorted(set().union(*later)) if 2 * sum(i in p for p in later) >= len(later)
    ]
    for number, (row, positions) in enumerate(zip(rows, valued, strict=True)):
        clean = all(i in positions or _is_gap(row[i]) for i in measured if i < len(row))
        if clean and len(positions) >= min(2, max(len(measured), 1)):
            return number, measured
    raise WorkbenchError(
        "No row holds just numbers.", Remedy("header", purpose="to give the row of column names")
    )


def _start_without_header(rows: Sequence[Row], first: int, measured: list[int]) -> int:
    """Where the data begin, counting rows with gaps; an error if a row may be a header."""
    while first and _has_gaps_only(rows[first - 1], measured):
        first -= 1
    doubtful = 0
    if first and _spans(rows[first - 1], measured):
        doubtful = first
    elif [*rows[first]] == [str(i) for i in range(len(rows[first]))] and rows[first + 1 :]:
        # pandas numbers the columns that have no names.
        doubtful = (first + 1) * all("." in cell for cell in rows[first + 1])
    if doubtful:
        raise WorkbenchError(
            f"Row {doubtful} ({', '.join(rows[doubtful - 1])[:80]}) could be names or data.",
            Remedy("header", doubtful, "if it holds the column names"),
            Remedy("header", 0, "if there are none"),
        )
    return first


def _has_gaps_only(row: Row, measured: list[int]) -> bool:
    """Whether gaps are all that keeps a row from being a whole row of data."""
    whole = len(row) > max(measured, default=0) and all(_is_gap(c) or is_value(c) for c in row)
    return whole or not any(row)


def _is_gap(cell: str) -> bool:
    return bool(MISSING.fullmatch(cell))


def _spans(row: Row, measured: list[int]) -> bool:
    """Whether a row is wide enough to be a header, as a title is not."""
    filled = sum(bool(cell) for cell in row)
    return filled >= max(len(measured) // 2, min(len(measured), 2))


def _is_units(row: Row, names: Row = ()) -> bool:
    cells = [cell for cell in row if cell]
    units = sum(bool(_UNIT.fullmatch(cell) or set(cell) == {"-"}) for cell in cells)
    timed = any(
        name.lower() == "time" and _UNIT.fullmatch(cell)
        for name, cell in zip(names, row, strict=False)
    )
    return (timed or 2 * units >= len(cells) > 0) and not any(map(is_value, cells))


def _split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in "Level (cm)" or "level[cm]"; "u(t)" and "x[1]" are just names."""
    match = _BRACKETED.fullmatch(heading)
    if match and not match["unit"].isdigit() and (match["space"] or _UNIT.fullmatch(match["unit"])):
        return match["name"], match["unit"].strip()
    return heading, ""
