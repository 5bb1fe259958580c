"""Tables in text: separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from dataclasses import replace
from itertools import pairwise
from statistics import mode

import pandas as pd

from sysid_workbench.data.files.capture import ARRIVAL
from sysid_workbench.data.files.cells import NUMBER, Parsed, plain
from sysid_workbench.data.files.clocks import Odds, clock_odds
from sysid_workbench.data.files.grid import name_columns
from sysid_workbench.data.files.layout import HEAD, Layout, Row, find_layout, first_lines
from sysid_workbench.data.files.strays import CUT, find_strays, lead_column
from sysid_workbench.data.limits import check_shape
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

_SEPARATORS = "\t;|, "
"""In order of preference: a comma may be a decimal mark, and a space may be padding."""

_SPACED_COMMAS = re.compile(r"(?=.*,.* .*,)[-+\deE]+(?:,[-+\deE]+)?(?: [-+\deE]+(?:,[-+\deE]+)?)+")
"""Numbers with decimal commas between spaces, where the sniffer would split at the commas."""

_WORD = re.compile(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?')
"""A name in a header separated by spaces, with its unit in brackets."""


_BLOCK = 2_000_000
"""The cells that are parsed at a time. The parser needs several times their size."""

_NUMBER = re.compile(r"\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*")
_MILLISECONDS = r'(?<=:\d\d:\d\d)"?{0} ?"?(?=\d\d\d"?{0})'
"""The separator before a timestamp's milliseconds. Python's logging writes a comma there."""


def read_text(text: str, separator: str | None, decimal: str | None, header: int | None) -> Parsed:
    """The columns of a text table."""
    lines = first_lines(text)
    separator = separator or _sniff([ARRIVAL.sub("", line) for line in lines])
    if any(map(ARRIVAL.match, lines)):
        text = ARRIVAL.sub(lambda m: f"{'arrival' if m[2] else m[1]}{separator}", text)
        lines = first_lines(text)
    rows = _split(lines, separator)
    width = max(map(len, rows))
    check_shape(text.count("\n"), width, "The table")
    layout = find_layout(rows, header)
    millis = re.compile(_MILLISECONDS.format(re.escape(separator)))
    samples = [i for i in range(layout.start, len(lines) - 1) if re.match(r"\W*\d", lines[i])]
    split = samples and all(millis.search(lines[i]) for i in samples)
    if split and 0 < _width(layout.names) == mode(_width(rows[i]) for i in samples) - 1:
        return read_text(millis.sub(".", text), separator, decimal, header)

    start = sum(len(line) + 1 for line in lines[: layout.start])
    has_comments = text.find("#", start) >= 0 or text.find("`", start) >= 0
    data = text[:start] + re.sub(r"(?m)^(?:# |```).*", "", text[start:]) if has_comments else text
    mark = decimal or _decimal(rows[layout.start :], separator)
    body = _parse(data, start, separator, width, mark)
    strays = find_strays(body, layout)
    strays |= _cut_lines(body, layout, strays, data, separator)
    _check_widths(body.drop(list(strays)) if strays else body, layout, data, separator)
    parsed = name_columns(body, layout, strays, decimal, mark)
    return _with_milliseconds(parsed) if split and not layout.names else parsed


def _width(row: Row) -> int:
    return max((i for i, cell in enumerate(row, start=1) if cell), default=0)


def _with_milliseconds(parsed: Parsed) -> Parsed:
    """Name three digits after a timestamp "ms", if they are padded or rise within each second."""
    columns = list(parsed.columns)
    for i, (stamps, digits) in enumerate(pairwise(parsed.columns), start=1):
        if not stamps.has_stamps or digits.cells.dtype.kind not in "fi":
            continue
        rises = digits.cells.head(HEAD).diff()[stamps.cells.head(HEAD).duplicated()] >= 0
        if rises.all() and (len(rises) or digits.cells.min() < 100):
            columns[i] = replace(digits, name="ms")
            parsed.notes.append(f'"{digits.name}" was taken for milliseconds, and is named "ms".')
    return replace(parsed, columns=columns)


def _sniff(lines: list[str]) -> str:
    """The separator of the lines that hold numbers; titles would mislead the sniffer."""
    bare = (re.sub(" +", " ", re.sub(r'"[^"]*"', "0", line)).strip(" ") for line in lines)
    numeric = [line for line in bare if re.search(r"\d", line) and not line.startswith("#")]
    sample = [line for line in numeric if set(line) & set(_SEPARATORS)]
    if not sample and sum(bool(_NUMBER.fullmatch(line)) for line in numeric) > len(numeric) / 2:
        return "\t"  # One column, as a series has.
    if not sample:
        raise WorkbenchError(
            f"The file has no row of two or more numbers (the first {HEAD} are searched).",
            Remedy("separator", purpose="if it is an unusual one"),
        )
    sample = [line.replace(",", ".") if _SPACED_COMMAS.fullmatch(line) else line for line in sample]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # Line by line, because a logger may leave rows short.
    return mode(sniffer.sniff(line, _SEPARATORS).delimiter for line in sample[-15:])


def _split(lines: list[str], separator: str) -> list[Row]:
    """The cells of each line. A row with a line break in quotes counts as its last line."""
    if separator == " ":
        words = (_WORD.findall(re.sub(r"^\s*[#%] ", "", line)) for line in lines)
        return [[plain(word.strip('"')) for word in row] for row in words]
    rows: list[Row] = [[] for _ in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        rows[reader.line_num - 1] = [plain(cell) for cell in cells]
    return rows


def _decimal(rows: list[Row], separator: str) -> str:
    """The mark with which to parse in bulk. Columns that it does not fit are judged one by one."""
    cells = {cell for row in rows for cell in row}
    point, comma = ({cell for cell in cells if NUMBER[mark].fullmatch(cell)} for mark in ".,")
    if separator == "," or not any("," in cell for cell in comma):
        return "."
    return "," if comma - point or (separator == ";" and not point - comma) else "."


def _parse(data: str, start: int, separator: str, width: int, decimal: str) -> pd.DataFrame:
    """The rows from the character `start` on that are not empty, indexed by line from 1.

    A spare column shows overflow.
    """
    # Under a header of our own, pandas takes lines of any length, as a footer may be.
    numbers = separator.join(f'"{i}"' for i in range(width + 1))
    content = f"{numbers}\n{data[start:]}".encode()

    def blocks(as_text: list[str]) -> list[pd.DataFrame]:
        with pd.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if separator == " " else separator,
            usecols=range(width + 1),
            dtype=dict.fromkeys(as_text, str),
            index_col=False,
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=1 + _BLOCK // width,
        ) as reader:
            return list(reader)

    parts = blocks([])
    # A word anywhere makes its whole column text, as it would in one block.
    kinds = pd.DataFrame([[dtype.kind for dtype in part.dtypes] for part in parts])
    if mixed := [str(i) for i in kinds if len(set(kinds[i].replace({"i": "f", "u": "f"}))) > 1]:
        parts.clear()
        parts = blocks(mixed)
    body = pd.concat(parts).set_axis(range(width + 1), axis=1)
    body.index += data.count("\n", 0, start) + 1
    unknown = body.index[body.isna().all(axis=1)]
    if len(unknown):
        # A row of NaN is a gap, where a row of nothing is just space.
        lines = data.split("\n", unknown[-1])
        body = body.drop([i for i in unknown if not lines[i - 1].strip(f' \t"{separator}')])
    return body


def _cut_lines(
    body: pd.DataFrame, layout: Layout, strays: dict[int, str], data: str, separator: str
) -> dict[int, str]:
    """The short lines where a capture began, ended or was reset, or that stop within the time.

    Any other short line has gaps at its end.
    """
    last = layout.measured[-1]
    short = body.index[body[last].isna()].difference(list(strays))
    if short.empty:
        return {}
    lines, samples = data.split("\n"), body.index.difference(list(strays))
    ends = {samples[-1], *([] if layout.names else [samples[0]]), *(row - 1 for row in strays)}
    timed, cut = clock_odds(lead_column(body, layout)) > Odds.RISES, {}
    for row in short:
        count = len(lines[row - 1].split(None if separator == " " else separator))
        if count <= last and (row in ends or (timed and count == 1)):
            cut[row] = CUT
    return cut


def _check_widths(body: pd.DataFrame, layout: Layout, data: str, separator: str) -> None:
    """Refuse rows whose values would land in the wrong columns."""
    filled = body.notna()
    expected = len(layout.names)
    if separator == " ":
        lines = data.split("\n")
        expected = expected or max(
            (len(_WORD.findall(lines[i - 1])) for i in body.index[:1]), default=0
        )
        for row in body.index[~filled[max(expected - 1, 0)]]:
            if len(_WORD.findall(lines[row - 1])) < expected:
                raise WorkbenchError(
                    f"Row {row} has fewer than {expected} values, and spaces do not show which "
                    "is missing. Write NaN for a gap, and names without spaces."
                )
    surplus = filled.iloc[:, expected or -1 :].any(axis=1)
    if surplus.any():
        raise WorkbenchError(
            f"Row {surplus.idxmax()} has more values than the table has "
            f"{'names' if layout.names else 'columns'}. Is the separator also used inside values?"
        )
