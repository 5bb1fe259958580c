"""A digest of all that compiled code depends on, since numba watches only a function's own file."""

import hashlib
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = ("builtins", "llvmlite", "math", "numba", "numpy", "scipy", "typing")


def fingerprint(*functions: Any) -> str:
    """Changes with the files of the functions and their callees, and the constants they read."""
    return (_lasting if all(map(is_lasting, functions)) else _digest)(*functions)


def is_lasting(function: Any) -> bool:
    """A notebook may change a constant between two calls. Those of this package never change."""
    own = str(getattr(function, "__module__", "")).startswith(
        ("sysid_workbench.", "sysid_workbench_plugins.")
    )
    return function is None or (own and not getattr(function, "__closure__", None))


@cache
def _lasting(*functions: Any) -> str:
    return _digest(*functions)


def _digest(*functions: Any) -> str:
    digest, seen, waiting = hashlib.sha256(), set(), list(functions)
    while waiting:
        value = waiting.pop()
        if isinstance(value, tuple):
            waiting += value
        elif isinstance(value, np.ndarray):
            digest.update(repr(value.shape).encode() + value.tobytes())
        elif isinstance(value, int | float | complex | str | np.generic):
            digest.update(repr(value).encode())
        elif callable(value) and id(value := inspect.unwrap(value)) not in seen:
            seen.add(id(value))
            if isinstance(value, FunctionType) and not _is_library(value.__module__):
                digest.update(_source(value.__code__))
                waiting += _values_read(value)
    return digest.hexdigest()[:16]


def _values_read(function: FunctionType) -> Iterator[Any]:
    names, scope = _names(function.__code__), function.__globals__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    for value in (*cells, function.__defaults__, *(scope[n] for n in names if n in scope)):
        if not isinstance(value, ModuleType):
            yield value
        elif not _is_library(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


@cache
def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return (*code.co_names, *inner)


def _source(code: CodeType) -> bytes:
    return _file_digest(code.co_filename) + code.co_code + code.co_qualname.encode()


@cache
def _file_digest(name: str) -> bytes:
    return hashlib.sha256(Path(name).read_bytes()).digest() if Path(name).is_file() else b""
