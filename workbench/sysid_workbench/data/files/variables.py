"""Tables made of the variables in MATLAB .mat and NumPy .npz files."""

import io
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column
from sysid_workbench.data.limits import check_bytes, check_shape
from sysid_workbench.errors import WorkbenchError


def read_mat(content: bytes) -> tuple[list[Column], list[str]]:
    """The columns of a .mat file, those in structures included, and notes on what was left out."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError, matfile_version

    try:
        version, _ = matfile_version(io.BytesIO(content))
    except MatReadError as error:
        raise WorkbenchError(f"This is not a whole MATLAB file ({error}).") from error
    if version == 2:
        raise WorkbenchError("This is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
    if version == 1:
        _check_unpacked_size(content)
    variables = loadmat(io.BytesIO(content), simplify_cells=True)
    return _columns({name: value for name, value in variables.items() if name[:2] != "__"})


def read_npz(content: bytes) -> tuple[list[Column], list[str]]:
    """The columns of an .npz file, and notes on what was left out."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return _columns(dict(archive))


def _columns(variables: Mapping[str, Any]) -> tuple[list[Column], list[str]]:
    columns: list[Column] = []
    skipped, longest = [], 0
    for name, array in _arrays(variables):
        if array.dtype.kind not in "fiubM" or array.ndim > 2 or array.size == 0:
            skipped.append(name)
            continue
        # Samples run along the longer side.
        matrix = array.reshape(len(array), -1) if array.ndim else array.reshape(1, 1)
        matrix = matrix.T if matrix.shape[1] > len(matrix) else matrix
        longest = max(longest, len(matrix))
        check_shape(longest, len(columns) + matrix.shape[1], "The table of variables")
        for i, values in enumerate(matrix.T, start=1):
            label = name if matrix.shape[1] == 1 else f"{name}{i}"
            cells = pd.Series(values, index=pd.RangeIndex(1, len(values) + 1))
            columns.append(Column(label, "", cells, heading=name))
    if not columns:
        raise WorkbenchError("The file has no vectors or matrices of real numbers.")
    # Scalars go last, so that positions count the signals.
    columns.sort(key=lambda column: len(column.cells) == 1)
    note = f"Left out, as they are not vectors or matrices of real numbers: {', '.join(skipped)}."
    return columns, [note] if skipped else []


def _arrays(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _arrays(value, f"{prefix}{name}.")
        else:
            yield prefix + name, np.asarray(None if isinstance(value, list) else value)


def _check_unpacked_size(content: bytes) -> None:
    """Measure the compressed variables without keeping them, as SciPy has no limit of its own."""
    order = "<" if content[126:128] == b"IM" else ">"
    position, total, compressed, chunk = 128, 0, 15, 2**14
    while position + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, position)
        start, position = position + 8, min(position + 8 + size, len(content))
        if kind == compressed:
            stream = zlib.decompressobj()
            for at in range(start, position, chunk):
                total += len(stream.decompress(content[at : min(at + chunk, position)]))
                check_bytes(total, "The unpacked file")
