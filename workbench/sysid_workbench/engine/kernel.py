"""Compiled code: numba is imported, and a function compiled, only when it is first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.fingerprint import fingerprint

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Kernel:
    """A function for one sample, as the plain loops `forward` and `backward`; shapes are flat.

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
    """Decorate a `function` with a long loop. Returns one that numba compiles at its first call,
    that is cached on disk, and that releases the GIL."""

    @cache
    def dispatcher(digest: str) -> Any:
        from sysid_workbench.engine import native

        return native.cached(function, **native.LOOPS)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = dispatcher(fingerprint(function))(*args, **kwargs)
        return result

    return call


def kernel_helper(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a `function` that kernels call. Returns its compiled form, and imports numba."""
    from sysid_workbench.engine import native

    return cast(Callable[P, R], native.uncached(function, **native.LOOPS, _nrt=False))


def address(function: Callable[..., None], online: bool = False) -> int:
    """Where the machine code of a per-sample function is, for the recurrence to call."""
    return int(_entry(function, online, fingerprint(function)).address)


def call_row(code: int, arguments: Sequence[Array]) -> list[int]:
    """A call as the recurrence reads it. The arrays must outlive it, and never move."""
    return [code, *(n for array in arguments for n in (array.ctypes.data, array.size))]


@cache
def _entry(function: Callable[..., None], online: bool, digest: str) -> Any:
    """Compiled again when the digest changes, because numba freezes the globals that it reads."""
    from sysid_workbench.engine import native

    return native.entry(function, online)
