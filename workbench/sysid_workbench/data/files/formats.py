"""Choosing the reader for a file by what it holds, as uploads and misnamed files need."""

import csv
import io
import re
import zlib
from dataclasses import dataclass, replace
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError

from sysid_workbench.data.encoding import as_text
from sysid_workbench.data.files.capture import without_cut_ends
from sysid_workbench.data.files.cells import Parsed
from sysid_workbench.data.files.labelled import read_labelled
from sysid_workbench.data.files.long import widened
from sysid_workbench.data.files.strays import CUT, stray_notes
from sysid_workbench.data.files.table import Table
from sysid_workbench.data.files.text import read_text
from sysid_workbench.data.files.variables import tabulate
from sysid_workbench.data.files.workbooks import check_extent, read_workbook
from sysid_workbench.data.limits import check_bytes
from sysid_workbench.data.names import split_unit
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.registry.loading import blame, describe, registry, resolve, suffixes
from sysid_workbench.registry.protocols import Reader, Recording, Variable

_DAMAGE = (BadZipFile, CalamineError, csv.Error, zlib.error, EOFError, LookupError, MemoryError)
"""What the libraries of text and workbooks raise on a damaged file, besides the usual errors."""

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


@dataclass(frozen=True)
class FileOptions:
    """What the user has said of the file; see `read`."""

    reader: Any = None
    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise WorkbenchError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.separator is not None and len(self.separator) != 1:
            raise WorkbenchError(
                f'separator must be one character, such as ";", not {self.separator!r}.'
            )


def parse(content: bytes, name: str, options: FileOptions) -> Table:
    """The table in a file's bytes."""
    reader = resolve("reader", options.reader) if options.reader else _reader_for(content, name)
    parsed = _by_plugin(reader, content, name) if reader else _in_rows(content, name, options)
    return Table(name, widened(parsed))


def from_frame(frame: Any, name: str) -> Table:
    """The table in a DataFrame. An index with a name or with times is a column too."""
    if frame.empty:
        raise WorkbenchError("The DataFrame is empty.")
    plain_index = frame.index.dtype.kind in "iu" and not any(frame.index.names)
    frame = frame.reset_index(drop=plain_index)
    labels = (".".join(filter(None, map(str, c))) if type(c) is tuple else c for c in frame.columns)
    named = (split_unit(str(label)) for label in labels)
    found = [Variable(own, frame.iloc[:, j], unit) for j, (own, unit) in enumerate(named)]
    return Table(name, widened(tabulate(Recording(found))), bool(frame.attrs.get("simulated")))


def _reader_for(content: bytes, name: str) -> Reader | None:
    """The plugin that knows the file. The built-in ones load first, and so are asked last."""
    for cls in reversed(registry().classes["reader"].values()):
        reader: Reader = resolve("reader", cls)
        with blame(reader):
            if reader.recognises(content, name):
                return reader
    return None


def _by_plugin(reader: Reader, content: bytes, name: str) -> Parsed:
    try:
        recording = reader.read(content)
    except (WorkbenchError, Warning):
        raise
    except Exception as error:  # Each vendor's library has errors of its own for a damaged file.
        raise WorkbenchError(
            f"Cannot read {name or 'the file'}, which may be damaged. The {describe(reader)} "
            f"says: {str(error) or type(error).__name__}"
        ) from error
    if not isinstance(recording, Recording):
        raise PluginError(f"The {describe(reader)} must return a Recording.")
    with blame(reader):
        return tabulate(recording)


def _in_rows(content: bytes, name: str, options: FileOptions) -> Parsed:
    """A workbook's sheet, or text."""
    header, decimal = options.header, options.decimal
    try:
        if _is_workbook(content):
            return read_workbook(content, options.sheet, decimal, header)
        text = as_text(content, options.encoding)
        if "\0" in text and len(_CONTROL.findall(text[:10_000])) > len(text[:10_000]) / 50:
            raise WorkbenchError(
                "The file is not a text table or a workbook, and no reader knows it. The readers "
                f"take {', '.join(suffixes())}."
            )
        # A serial line gives a few zero bytes at a reset, and pandas would end a cell at one.
        text = text.replace("\0", "\N{REPLACEMENT CHARACTER}")
        text, cut = without_cut_ends(text, has_header=bool(header))
        unspecified = header is None and options.separator is None
        labelled = read_labelled(text, decimal, bool(cut)) if unspecified else None
        parsed = labelled or read_text(text, options.separator, decimal, header)
        return replace(parsed, notes=[*parsed.notes, *stray_notes(dict.fromkeys(cut, CUT))])
    except (*_DAMAGE, OSError, RuntimeError, TypeError, ValueError) as error:
        cause = str(error).strip().replace("EOF inside string", "A quote is never closed,")
        cause = cause.removeprefix("Error tokenizing data. C error: ")
        raise WorkbenchError(f"Cannot read {name or 'the file'}: {cause}") from error


def _is_workbook(content: bytes) -> bool:
    if not content.startswith(b"PK\x03\x04"):
        return content.startswith(b"\xd0\xcf\x11\xe0")
    with ZipFile(io.BytesIO(content)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), "The unpacked file")
        if "xl/workbook.xml" not in archive.namelist():
            raise WorkbenchError("This archive is not an .xlsx or .npz file. Unpack it first.")
        check_extent(archive)
    return True
