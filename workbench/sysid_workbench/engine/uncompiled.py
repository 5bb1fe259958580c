"""The primitives of `native` as plain Python, for debugging with NUMBA_DISABLE_JIT=1."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array, Indices

_kernels: dict[int, Any] = {}


class Entry:
    """Stands in for a compiled kernel. Its address is negative, and so is no real one."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.address = -1 - len(_kernels)
        _kernels[self.address] = function


def call(calls: Indices, row: int) -> None:
    code, *table = calls[row].tolist()
    if code > 0:  # A block's NumPy form, or machine code.
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code)(calls[row, 1:].ctypes.data)
        return
    pairs = list(zip(table[::2], table[1::2], strict=True))[: _kernels[code].__code__.co_argcount]
    arrays = [np.frombuffer((ctypes.c_double * n).from_address(at)) for at, n in pairs]
    try:
        with np.errstate(all="ignore"):
            _kernels[code](*arrays)
    except OverflowError:  # Where compiled code would go on with infinity.
        arrays[3][:] = np.nan


def run_code(array: Array, code: int, inputs: int, outputs: int) -> None:
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(int(array[code]))
    function(array[inputs:].ctypes.data, array[outputs:].ctypes.data)


def view(array: Array, start: int, length: int) -> Array:
    return array.ravel()[start : start + length]


def row_of(table: Array, row: int) -> Any:
    return table[row]


def add_four(array: Array, target: int, factor: float, source: int) -> None:
    array[target : target + 4] += factor * array[source : source + 4]


def short_loops() -> None:
    """Only a hint to the compiler."""
