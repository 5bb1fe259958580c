"""Reading a logger's or a spreadsheet's file."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.limits import check_bytes
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning

if TYPE_CHECKING:
    from sysid_workbench.data.files.table import Key, Table

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


def read(
    source: Source,
    inputs: "Key | Sequence[Key]" = (),
    outputs: "Key | Sequence[Key]" = (),
    *,
    time: "Key | Literal[False] | None" = None,
    sample_time: float | None = None,
    held: bool = True,
    name: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Returns a Dataset from a text table, an Excel workbook, a .mat or an .npz file.

    Empty cells and skipped samples become gaps. They, and any doubt about the clock, are reported
    in a `WorkbenchWarning` and in the Dataset's `notes`.

    Parameters
    ----------
    source : path or bytes
        The file, or its contents.
    inputs, outputs : str, int, or a sequence of them
        Columns by name, in any letter case and spacing, or by position from 0.
    time : str, int or False, optional
        The column of times or timestamps. By default, the one that is plainly the clock, if any;
        False ignores it.
    sample_time : float, optional
        Time between samples, for a file that does not say.
    held : bool
        Whether inputs stay constant between samples, or are interpolated linearly.
    name : str, optional
        A title for the data; by default the file's name.
    sheet : str or int, optional
        A workbook's sheet; by default the first that holds a table.
    header : int, optional
        The row of column names, counted from 1 as an editor does, or 0 if there is none.
    separator, decimal, encoding : str, optional
        How a text file is written, where that cannot be seen from it.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, where that matters and cannot be seen.
    """
    table = read_table(
        source,
        name=name,
        sheet=sheet,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )
    data = table.dataset(
        inputs, outputs, time=time, sample_time=sample_time, dayfirst=dayfirst, held=held
    )
    if remarks := data.notes[len(table.notes) :]:
        warnings.warn(" ".join(remarks), WorkbenchWarning, stacklevel=2)
    return data


def read_table(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> "Table":
    """Returns a file's columns, to look at before choosing with `Table.dataset`.

    `source`, `name`, `sheet`, `header`, `separator`, `decimal` and `encoding` are as for `read`.
    """
    from sysid_workbench.data.files.formats import parse

    if decimal not in (None, ".", ","):
        raise WorkbenchError(f'decimal must be "." or ",", not {decimal!r}.')
    if separator is not None and len(separator) != 1:
        raise WorkbenchError(f'separator must be one character, such as ";", not {separator!r}.')
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source), "The file")
        content = bytes(source)
    elif isinstance(source, str | os.PathLike):
        content, name = _contents(Path(source).expanduser()), name or Path(source).name
    else:
        raise WorkbenchError(
            f"read takes a path or a file's bytes, not a {type(source).__name__}. "
            "For arrays and DataFrames, use Dataset(u, y)."
        )
    if not content.strip():
        raise WorkbenchError(f"{name or 'The file'} is empty.")
    return parse(
        content,
        name or "",
        sheet=sheet,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )


def _contents(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size, path.name)
        return path.read_bytes()
    except OSError as error:
        raise WorkbenchError(f'Cannot open "{path}": {error.strerror}.') from error
