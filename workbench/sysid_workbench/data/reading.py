"""Reading a logger's or a spreadsheet's file."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.limits import check_bytes
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.remedies import Caution

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.data.files.table import Key, Table

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


def read(
    source: "Source | pd.DataFrame",
    inputs: "Key | Sequence[Key] | None" = (),
    outputs: "Key | Sequence[Key]" = (),
    *,
    setpoints: "Key | Sequence[Key | None] | None" = None,
    mode: "Key | None" = None,
    time: "Key | Literal[False] | None" = None,
    sample_time: float | None = None,
    time_unit: str | None = None,
    held: bool | None = None,
    on_change: bool | None = None,
    name: str | None = None,
    reader: Any = None,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Returns a Dataset from a text table, a workbook, a DataFrame, or a reader plugin's file.

    Empty cells, status words and skipped samples become gaps. They, the rows that were left out and
    any doubt about the clock are reported in a `WorkbenchWarning` and in the Dataset's `notes`.

    Parameters
    ----------
    source : path, bytes or DataFrame
        The file, its contents, or a table such as a database returns.
    inputs, outputs : str, int, or a sequence of them
        Columns by name, in any letter case and spacing, or by position from 0. A series with no
        input has None as its inputs.
    setpoints : str, int, or a sequence of them, optional
        The column of each output's setpoint, or None for an output that has none.
    mode : str or int, optional
        The column that says whether the controller acted, as in AUTO and MAN.
    time : str, int or False, optional
        The column of times or timestamps. By default, the one that is plainly the clock, if any;
        False ignores it.
    sample_time : float, optional
        Time between samples, for a file that does not say, or that holds only changes.
    time_unit : str, optional
        The unit of a clock of numbers and of `sample_time`, such as "ms". For times such as 08:15,
        it is that of the last field: "min" or "s".
    held : bool, optional
        Whether inputs stay constant between samples, or move smoothly; see `Dataset`.
    on_change : bool, optional
        Whether a value was written only when it changed, and so stands until the next. Such a log
        is put on a regular clock. By default, its records show whether it is one.
    name : str, optional
        A title for the data; by default the file's name.
    reader : str or plugin, optional
        The reader of the file; by default the one that recognises it.
    sheet : str or int, optional
        A workbook's sheet; by default the first visible one that holds a table.
    header : int, optional
        The row of column names, counted from 1 as an editor does, or 0 if there is none.
    separator, decimal, encoding : str, optional
        How a text file is written, where that cannot be seen from it.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, where that matters and cannot be seen.
    timezone : str, optional
        The zone of local timestamps, such as "Europe/Berlin", for a record across a clock change.
    """
    table = read_table(
        source,
        name=name,
        reader=reader,
        sheet=sheet,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )
    data = table.dataset(
        inputs,
        outputs,
        setpoints=setpoints,
        mode=mode,
        time=time,
        sample_time=sample_time,
        time_unit=time_unit,
        dayfirst=dayfirst,
        timezone=timezone,
        held=held,
        on_change=on_change,
    )
    if remarks := [note for note in data.notes if isinstance(note, Caution)]:
        warnings.warn(" ".join(remarks), WorkbenchWarning, stacklevel=2)
    return data


def read_table(
    source: "Source | pd.DataFrame",
    *,
    name: str | None = None,
    reader: Any = None,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> "Table":
    """Returns a file's columns, to look at before choosing with `Table.dataset`.

    `source`, `name`, `reader`, `sheet`, `header`, `separator`, `decimal` and `encoding` are as for
    `read`.
    """
    from sysid_workbench.data.files.formats import FileOptions, from_frame, parse

    if hasattr(source, "reset_index"):
        return from_frame(source, name or "")
    options = FileOptions(reader, sheet, header, separator, decimal, encoding)
    content, own = contents(source)
    name = name or own
    if not content or content.isspace():
        raise WorkbenchError(f"{name or 'The file'} is empty.")
    return parse(content, name, options)


def contents(source: object) -> tuple[bytes, str]:
    """A file's bytes, and its name if it has one."""
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source), "The file")
        return bytes(source), ""
    if not isinstance(source, str | os.PathLike):
        raise WorkbenchError(
            f"read takes a path, a file's bytes or a DataFrame, not a {type(source).__name__}. "
            "For arrays, use Dataset(u, y)."
        )
    path = Path(source).expanduser()
    try:
        check_bytes(path.stat().st_size, path.name)
        return path.read_bytes(), path.name
    except OSError as error:
        raise WorkbenchError(f'Cannot open "{path}": {error.strerror}.') from error
