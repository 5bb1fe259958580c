"""Tables as text and as files, in which a user's names stay text."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sysid_workbench.atomic import Location, write_atomically
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import worded

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet set to another separator starts a new cell inside our quoted text.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def as_text(title: str, rows: Sequence[Sequence[str]], remarks: Iterable[str] = ()) -> str:
    """A titled table in aligned columns, whose first row is its header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([title, *lines, *map(worded, remarks)])


def write_table(frame: "pd.DataFrame", path: Location) -> None:
    """Write the columns of a table as .csv or .xlsx, with no cell that is a formula."""
    write_atomically(path, table_bytes(frame, Path(path).suffix))


def table_bytes(frame: "pd.DataFrame", suffix: str = ".csv") -> bytes:
    """The content of the file that `write_table` writes."""
    if suffix.lower() == ".csv":
        guarded = frame.map(_guarded).rename(columns=_guarded)
        # The byte-order mark is what makes Excel read UTF-8.
        return guarded.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
    if suffix.lower() == ".xlsx":
        return _workbook(frame)
    raise WorkbenchError(f'A table is written as .csv or .xlsx, not as "{suffix}".')


def _guarded(value: Any) -> Any:
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _workbook(frame: "pd.DataFrame") -> bytes:
    import pandas as pd

    def printable(value: Any) -> Any:
        return re.sub(r"[\x00-\x08\x0b-\x1f]", " ", value) if isinstance(value, str) else value

    buffer = BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        frame.map(printable).rename(columns=printable).to_excel(writer, index=False)
        for row in writer.sheets["Sheet1"].iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"
    return buffer.getvalue()


def roots_text(roots: Iterable[complex]) -> str:
    upper = [root for root in roots if root.imag >= 0]
    texts = [f"{r.real:.4g} ± {r.imag:.4g}j" if r.imag else f"{r.real:.4g}" for r in upper if r]
    at_origin = len(upper) - len(texts)
    return ", ".join(texts + [f"{at_origin} at the origin"] * bool(at_origin)) or "none"
