"""Where the names, the units and the data stand in the rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from sysid_workbench.data.files.cells import is_gap, is_value, is_word, suffix_of, without_suffix
from sysid_workbench.data.files.clocks import is_clock_name, suggests_clock
from sysid_workbench.data.files.stated import stated_step
from sysid_workbench.data.units import UNIT, seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

HEAD = 300
"""The data must begin within this many rows."""

STATISTIC = re.compile(
    r"(?:grand )?(?:tot(?:als?)?|sum(?:me)?|mean|average|avg|mittelwert|median|min(?:imum)?"
    r"|max(?:imum)?|std(?: ?dev)?|count|smp|inst):?",
    re.IGNORECASE,
)
UNITS_LABEL = re.compile(r"(?:units?|einheit(?:en)?):?", re.IGNORECASE)
_DESCRIPTION = re.compile(r"desc(?:ription|riptor)?:?", re.IGNORECASE)
_ODD_UNIT = re.compile(r"[%°]\w{0,3}|\w{1,3}/\w{1,3}")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The rows that describe a table, and the position of its first row of data."""

    start: int
    names: Row = ()
    units: Row = ()
    header: Sequence[Row] = ()
    """All the rows that have a word for each column, the names and the units among them."""
    preamble: Sequence[Row] = ()
    """All the rows above the data."""
    measured: Sequence[int] = ()
    """The positions of the columns that mostly hold values."""


def first_lines(text: str, count: int = HEAD) -> list[str]:
    """The first lines of a text, without a copy of the rest."""
    return [line[0] for line in islice(re.finditer(r"(?m)^.*", text), count)]


def find_layout(rows: Sequence[Row], header: int | None) -> Layout:
    """The layout of a table that begins with `rows`.

    `header` is the row of names, counted from 1; 0 if there is none, or None to find it.
    """
    if header is not None and header not in range(len(rows)):
        raise WorkbenchError(f"header must be a row from 0 to {len(rows) - 1}, not {header!r}.")
    bare = _without_suffixes(rows)
    measured = _measured(bare[header or 0 :])
    if header is None:
        layout = _found(bare, measured)
    elif header == 0:
        layout = Layout(0)
    else:
        names, below = rows[header - 1], bare[header]
        described = _is_worded(below, measured) or _is_units(below, names, measured)
        layout = Layout(header + 1, names, below) if described else Layout(header, names)
    return replace(layout, preamble=rows[: layout.start], measured=measured)


def _without_suffixes(rows: Sequence[Row]) -> list[Row]:
    """The rows without the units that follow a column's numbers. A name such as "5V" stays."""
    filled = [row for row in rows if any(row)]
    suffixes = list(map(suffix_of, zip_longest(*filled[len(filled) // 2 :], fillvalue="")))
    return [[*map(without_suffix, row, suffixes), *row[len(suffixes) :]] for row in rows]


def _measured(rows: Sequence[Row]) -> list[int]:
    """The positions of the values in the later rows, which titles and settings cannot mislead."""
    valued = [{i for i, cell in enumerate(row) if is_value(cell)} for row in rows]
    later = [each for each in valued if len(each) > 1] or [each for each in valued if each]
    if not later:
        raise WorkbenchError(f"The file has no row of numbers (the first {HEAD} are searched).")
    later = later[len(later) // 2 :]
    positions = sorted(set().union(*later))
    return [i for i in positions if 2 * sum(i in each for each in later) >= len(later)] or positions


def _found(rows: Sequence[Row], measured: list[int]) -> Layout:
    first = _first_data(rows, measured)
    block: list[int] = []
    for i in reversed(range(first)):
        if _spans(rows[i], measured) and _is_worded(rows[i], measured) and not _is_step(rows[i]):
            block.insert(0, i)
        elif block and any(map(is_value, rows[i])) and not STATISTIC.fullmatch(rows[i][0]):
            break  # The settings above the header.
    if not block:
        return Layout(_start_without_header(rows, first, measured))

    def is_units(i: int) -> bool:
        return _is_units(rows[i], rows[i - 1] if i else (), measured)

    def rank(i: int) -> tuple[bool, bool, bool, int, int]:
        """Names are no units, statistics or descriptions. They name the clock, fill the row and
        come last."""
        cells = list(filter(None, _at(rows[i], measured)))
        named = not is_units(i) and not _is_statistics(cells) and len(set(cells)) > 1
        timed, described = any(map(is_clock_name, cells)), _DESCRIPTION.fullmatch(rows[i][0])
        return named, timed, not described, len(cells), i if named else -i

    names = max(block, key=rank)
    alike = names and len(rows[names - 1]) == len(rows[names]) > 2 and all(rows[names - 1])
    if alike and is_units(names) and seconds_in(rows[names][0]):
        names -= 1  # Channels that go by number, above "second, Volt, Volt".
    below = [i for i in range(names + 1, first) if i in block or i == names + 1]
    below = [i for i in below if rows[i] != rows[names]]
    units = next(filter(is_units, below), None)
    described = [i for i in below if is_units(i) or _is_statistics(_at(rows[i], measured))]
    described += [i for i in below if rows[i] and _DESCRIPTION.fullmatch(rows[i][0])]
    start = max([names, *described]) + 1
    header = [rows[i] for i in block if len(rows[i]) == len(rows[names])]
    return Layout(start, rows[names], rows[units] if units else (), header)


def _first_data(rows: Sequence[Row], measured: list[int]) -> int:
    """The first row with no text where the table has values, unless it is one of the settings."""
    clean = [
        i
        for i, row in enumerate(rows)
        if not any(map(is_word, _at(row, measured)))
        and sum(map(is_value, row)) >= min(2, len(measured))
    ]
    if not clean:
        raise WorkbenchError(
            "No row holds just numbers.",
            Remedy("header", purpose="to give the row of column names"),
        )
    headers = [
        i
        for i in range(clean[-1])
        if len({cell for cell in _at(rows[i], measured) if is_word(cell)}) == len(measured)
    ]
    labelled = is_word(rows[clean[-1]][0])

    def is_setting(i: int) -> bool:
        if is_word(rows[i][0]) and not labelled:
            return i < headers[-1]
        return i < headers[0] <= i + 2

    return next(i for i in clean if not headers or not is_setting(i))


def _start_without_header(rows: Sequence[Row], first: int, measured: list[int]) -> int:
    """Where the data begin, counting rows with gaps; an error if a row may be a header."""
    while first and _has_gaps_only(rows[first - 1], measured):
        first -= 1
    doubtful = 0
    above = rows[first - 1] if first else ()
    if len(above) >= len(measured) and _spans(above, measured) and not _is_step(above):
        doubtful = first
    elif [*rows[first]] == [str(i) for i in range(len(rows[first]) or 1)] and rows[first + 1 :]:
        # pandas numbers the columns that have no names.
        doubtful = first + 1 if all("." in cell for cell in rows[first + 1]) else 0
    if doubtful:
        raise WorkbenchError(
            f"Row {doubtful} ({', '.join(rows[doubtful - 1])[:80]}) could be names or data.",
            Remedy("header", doubtful, "if it holds the column names"),
            Remedy("header", 0, "if there are none"),
        )
    return first


def _at(row: Row, positions: Sequence[int]) -> list[str]:
    return [row[i] for i in positions if i < len(row)]


def _has_gaps_only(row: Row, measured: list[int]) -> bool:
    """Whether gaps are all that keeps a row from being a whole row of data."""
    return (len(row) > max(measured) and not any(map(is_word, row))) or not any(row)


def _spans(row: Row, measured: list[int]) -> bool:
    """Whether a row is wide enough to be a header, as a title is not."""
    filled = sum(bool(cell) for cell in row)
    return filled >= max(len(measured) // 2, min(len(measured), 2))


def _is_worded(row: Row, measured: list[int]) -> bool:
    """Whether a row has words where the table has values. A row of NaN is data."""
    cells = _at(row, measured)
    return not any(map(is_value, cells)) and not all(map(is_gap, cells))


def _is_step(row: Row) -> bool:
    return stated_step([" ".join(row)]) is not None


def _is_statistics(cells: Row) -> bool:
    """Whether the cells say how each column was sampled, as "Avg" does."""
    return 2 * sum(bool(STATISTIC.fullmatch(cell)) for cell in cells) > sum(map(bool, cells))


def _is_units(row: Row, above: Row, measured: list[int]) -> bool:
    """Whether a row holds units. No list has them all, so one that is beyond doubt will do."""
    cells = [cell for cell in _at(row, measured) if cell]
    timed_above = any(map(is_clock_name, above))
    clock = any(cell == "t" or is_clock_name(cell) for cell in cells) and not timed_above
    if not cells or clock or any(map(is_value, cells)):
        return False
    common = sum(bool(UNIT.fullmatch(cell) or set(cell) == {"-"}) for cell in cells)
    timed = any(
        suggests_clock(name) and (seconds_in(cell) or ":mm" in cell.lower())
        for name, cell in zip(above, row, strict=False)
    )
    odd = any(above) and any(map(_ODD_UNIT.fullmatch, cells))
    mostly = common >= max(len(cells) / 2, min(len(cells), 2))
    return mostly or timed or odd or bool(UNITS_LABEL.fullmatch(row[0]))
