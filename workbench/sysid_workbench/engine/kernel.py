"""Compiled code: numba is imported, and a function compiled, only when it is first needed."""

import hashlib
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
# Per-sample code allocates nothing, and counting references would double its cost. Its sums stay in
# order: they are short, and a vector load of values that were just stored singly stalls.
PER_SAMPLE: dict[str, Any] = OPTIONS | {
    "_nrt": False,
    "fastmath": {"contract"},
    "forceinline": True,
}


@dataclass(frozen=True)
class Kernel:
    """The per-sample form of a function, as plain loops that numba can compile.

    ``forward(x, p, c, out)`` writes the outputs for inputs x, parameters p and `constants` c.
    ``backward(x, p, c, out, d_out, d_x, d_p)`` adds ``d_out @ ∂out/∂x`` to d_x and
    ``d_out @ ∂out/∂p`` to d_p; without it, derivatives come from finite differences.
    Every argument is a flat float array, and c may double as working space within a call. A kernel
    may not allocate arrays.
    """

    forward: Callable[..., None]
    backward: Callable[..., None] | None = None
    constants: Array = field(default_factory=lambda: np.empty(0))


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a loop: numba compiles it at its first call, caches it and releases the GIL."""

    @cache
    def dispatcher() -> Any:
        return _numba().njit(cache=_has_source(function), nogil=True, **OPTIONS)(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = dispatcher()(*args, **kwargs)
        return result

    return call


def address(function: Callable[..., None], online: bool = False) -> int:
    """Where the machine code of a per-sample function is, for the recurrence to call."""
    return int(_entry(function, online).address)


def call_row(code: int, arguments: Sequence[Array]) -> list[int]:
    """A call as the recurrence reads it. The arrays must outlive it, and never move."""
    return [code, *(n for array in arguments for n in (array.ctypes.data, array.size))]


@cache
def _entry(function: Callable[..., None], online: bool) -> Any:
    _numba()
    from sysid_workbench.engine.native import entry

    importable = _has_source(function) and not function.__closure__
    if not importable or function.__module__ == "__main__":
        return entry(function, "", online)
    text = function.__qualname__.encode() + Path(function.__code__.co_filename).read_bytes()
    return entry(function, hashlib.sha256(text).hexdigest()[:16], online)


def _has_source(function: Callable[..., Any]) -> bool:
    return Path(function.__code__.co_filename).is_file()


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("sysid_workbench"):
                _announce()

        def on_end(self, ended: Any) -> None:
            """Nothing to say: the fit goes on."""

    event.register("numba:compile", Announcer())
    return numba


@cache
def _announce() -> None:
    text = "Compiling kernels for this machine. It takes some seconds, and is not repeated."
    if progress.is_watched():
        progress.report(text=text)
    elif multiprocessing.parent_process() is None:  # A search's workers would each repeat it.
        print(text, file=sys.stderr, flush=True)
