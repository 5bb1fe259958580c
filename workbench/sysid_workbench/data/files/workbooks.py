"""Tables in Excel workbooks, .xlsx and .xls."""

import io
import re
import warnings
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from sysid_workbench.data.files.cells import Parsed, is_value, plain
from sysid_workbench.data.files.grid import name_columns
from sysid_workbench.data.files.layout import HEAD, find_layout
from sysid_workbench.data.files.strays import find_strays
from sysid_workbench.data.limits import check_shape
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Caution, Message, Remedy

# From 0.12 on, calamine asks for an argument that earlier versions refuse. Either value suits us.
warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)


def read_workbook(
    content: bytes, sheet: str | int | None, decimal: str | None, header: int | None
) -> Parsed:
    """A sheet's columns. The default is the first visible sheet that holds a table of numbers."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = book.sheet_names
    hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
    if sheet is None:
        visible = [name for name in sheets if name not in hidden] or sheets
        sheet = next((name for name in visible if _holds_table(book, name)), None)
        sheet = sheet or next((name for name in hidden if _holds_table(book, name)), visible[0])
    elif sheet not in sheets and str(sheet).isdecimal() and int(sheet) < len(sheets):
        sheet = sheets[int(sheet)]
    if sheet not in sheets:
        raise WorkbenchError(f'There is no sheet "{sheet}". The sheets are: {", ".join(sheets)}.')
    rows = book.get_sheet_by_name(str(sheet)).to_python(skip_empty_area=False)
    layout = find_layout([[plain(cell) for cell in row] for row in rows[:HEAD]], header)
    body = pd.DataFrame(rows[layout.start :], dtype=object)
    body.index += layout.start + 1
    body = body.mask(body == "", np.nan).dropna(how="all").infer_objects()
    parsed = name_columns(body, layout, find_strays(body, layout), decimal)
    if len(sheets) > 1:
        kind, which = (Caution, "the hidden sheet") if sheet in hidden else (Message, "sheet")
        another = Remedy("sheet", purpose="for another")
        parsed.notes.append(kind(f'Read from {which} "{sheet}" of {len(sheets)}.', another))
    return replace(parsed, sheets=tuple(sheets))


def check_extent(archive: ZipFile) -> None:
    """Refuse a sheet with a stray, distant cell: every cell up to it would be allocated."""
    for member in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            xml = archive.read(member)
            letters = set(re.findall(rb' r="([A-Z]+)\d+"[^>/]*>', xml))
            last = max(letters, key=lambda column: (len(column), column), default=b"A")
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last)))
            rows = max(map(int, re.findall(rb'row r="(\d+)"[^>/]*>', xml)), default=1)
            check_shape(rows, columns, "A sheet")


def _holds_table(book: CalamineWorkbook, sheet: str) -> bool:
    rows = book.get_sheet_by_name(sheet).to_python(nrows=HEAD)
    return sum(sum(is_value(plain(cell)) for cell in row) >= 2 for row in rows) >= 3
