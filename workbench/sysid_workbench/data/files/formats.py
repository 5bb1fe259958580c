"""Choosing the reader for a file by what it holds, as uploads and misnamed files need."""

import csv
import io
import zlib
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError

from sysid_workbench.data.files.table import Table
from sysid_workbench.data.files.text import read_text
from sysid_workbench.data.files.variables import read_mat, read_npz
from sysid_workbench.data.files.workbooks import check_extent, read_workbook
from sysid_workbench.data.limits import check_bytes
from sysid_workbench.errors import WorkbenchError

_DAMAGE = (
    *(BadZipFile, CalamineError, csv.Error, zlib.error),
    *(EOFError, LookupError, MemoryError, OSError, RuntimeError, TypeError, ValueError),
)
"""What the libraries raise on a file that they cannot read."""


def parse(
    content: bytes,
    name: str,
    *,
    sheet: str | int | None,
    header: int | None,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
) -> Table:
    """The table in a file's bytes."""
    try:
        kind = _kind(content, name)
        if kind == "workbook":
            return Table(name, *read_workbook(content, sheet=sheet, decimal=decimal, header=header))
        if kind == "mat":
            return Table(name, *read_mat(content))
        if kind == "npz":
            return Table(name, *read_npz(content))
        columns, notes = read_text(
            content, encoding=encoding, separator=separator, decimal=decimal, header=header
        )
        return Table(name, columns, notes)
    except _DAMAGE as error:
        cause = str(error).strip().replace("EOF inside string", "A quote is never closed,")
        cause = cause.removeprefix("Error tokenizing data. C error: ")
        raise WorkbenchError(f"Cannot read {name or 'the file'}: {cause}") from error


def _kind(content: bytes, name: str) -> str:
    if content.startswith(b"PK\x03\x04"):
        with ZipFile(io.BytesIO(content)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), "The unpacked file")
            if all(member.endswith(".npy") for member in archive.namelist()):
                return "npz"
            if "xl/workbook.xml" not in archive.namelist():
                raise WorkbenchError("This archive is not an .xlsx or .npz file. Unpack it first.")
            check_extent(archive)
            return "workbook"
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    # Version 4 of MATLAB's format has no signature.
    binary = b"\0" in content[:128]
    return (
        "mat" if binary and (content[:6] == b"MATLAB" or name.lower().endswith(".mat")) else "text"
    )
