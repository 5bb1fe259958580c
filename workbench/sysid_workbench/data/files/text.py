"""Tables in text: separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from itertools import islice

import chardet
import pandas as pd

from sysid_workbench.data.files.cells import NUMBER, Column, plain
from sysid_workbench.data.files.layout import HEAD, Layout, Row, find_layout, name_columns
from sysid_workbench.data.limits import check_shape
from sysid_workbench.errors import WorkbenchError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_SEPARATORS = "\t;|, "
"""In order of preference: a comma may be a decimal mark, and a space may be padding."""

_WORD = re.compile(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?')
"""A name in a header separated by spaces, with its unit in brackets."""


def read_text(
    content: bytes,
    *,
    encoding: str | None,
    separator: str | None,
    decimal: str | None,
    header: int | None,
) -> tuple[list[Column], list[str]]:
    """The columns of a text table, and notes on how they were read."""
    encoding = encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    text = io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8", errors="replace").read()
    if "\0" in text:
        raise WorkbenchError("The file is not a text table, a workbook, a .mat or an .npz file.")
    lines = [line.rstrip("\n") for line in islice(io.StringIO(text[:20_000_000]), HEAD)]
    separator = separator or _sniff(lines)
    rows = [_split(line, separator) for line in lines]
    width = max(map(len, rows))
    check_shape(text.count("\n"), width, "The table")
    layout = find_layout(rows, header)

    data = text.split("\n", layout.start)[-1] if text.count("\n") >= layout.start else ""
    if "# " in data or "```" in data:
        data = re.sub(r"(?m)^(?:# |```).*", "", data)
    body = _parse(data, separator, width, decimal or _decimal(rows[layout.start :], separator))
    body.index += layout.start + 1
    _check_widths(body, layout, data, separator)
    return name_columns(body, layout, decimal)


def _sniff(lines: list[str]) -> str:
    """The separator of the lines that hold numbers; titles would mislead the sniffer."""
    bare = (re.sub(" +", " ", re.sub(r'"[^"]*"', "0", line)).strip(" ") for line in lines)
    numeric = [line for line in bare if re.search(r"\d", line) and not line.startswith("#")]
    if not numeric:
        raise WorkbenchError(f"The file has no numbers in its first {HEAD} rows.")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The last line may be cut short, or hold totals.
    sample = numeric[len(numeric) // 2 : -1][-10:] or numeric[-1:]
    try:
        return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    except csv.Error as error:
        raise WorkbenchError(
            "The rows do not share one separator and number of columns. "
            'If the file has several columns, name the separator, as in separator=";".'
        ) from error


def _split(line: str, separator: str) -> Row:
    if separator == " ":
        return [plain(word.strip('"')) for word in _WORD.findall(re.sub(r"^\s*[#%] ", "", line))]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [plain(cell) for cell in cells]


def _decimal(rows: list[Row], separator: str) -> str:
    """The mark with which to parse in bulk. Columns that it does not fit are judged one by one."""
    cells = {cell for row in rows for cell in row}
    point, comma = ({cell for cell in cells if NUMBER[mark].fullmatch(cell)} for mark in ".,")
    if separator == "," or not any("," in cell for cell in comma):
        return "."
    return "," if comma - point or (separator == ";" and not point - comma) else "."


def _parse(data: str, separator: str, width: int, decimal: str) -> pd.DataFrame:
    """The rows that are not empty, indexed by line from 0. A spare column shows overflow."""
    # A first line of full width fixes the number of columns.
    ruler = separator.join(["NaN"] * (width + 1)) + "\n"
    body = pd.read_csv(
        io.BytesIO((ruler + data).encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        decimal=decimal,
        skipinitialspace=True,
        skip_blank_lines=False,
        float_precision="round_trip",
        low_memory=False,
    ).iloc[1:]
    body.index -= 1
    unknown = body.index[body.isna().all(axis=1)]
    if len(unknown):
        # A row of NaN is a gap, where a row of nothing is just space.
        lines = data.split("\n")
        body = body.drop([i for i in unknown if not lines[i].strip(f' \t"{separator}')])
    return body


def _check_widths(body: pd.DataFrame, layout: Layout, data: str, separator: str) -> None:
    """Refuse rows whose values would land in the wrong columns."""
    filled = body.notna()
    expected = len(layout.names)
    if separator == " ":
        lines = data.split("\n")
        expected = expected or len(_split(next((x for x in lines if x.strip()), ""), " "))
        for row in body.index[~filled[max(expected - 1, 0)]]:
            if len(_split(lines[row - layout.start - 1], " ")) < expected:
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
