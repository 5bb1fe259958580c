"""Reading a student's answer, and saying what is wrong with it without giving the right one."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError

_LIBRARIES = {"sysid_workbench", "sysid_workbench_plugins", "control", "skfuzzy", "sysidentpy"}
_RECORDS = ("sysid_workbench.classroom.", "sysid_workbench.data.")
"""An answer may read `lab` and its records."""


class NotYet(WorkbenchError):
    """An answer is not right. The message is a hint."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows the hint alone, and not the source of the check."""
        return [f"Not yet. {self}"]


def expect(condition: Any, hint: str) -> None:
    if not condition:
        raise NotYet(hint)


def array(answer: Any, shape: tuple[int, ...], what: str) -> Array:
    """An answer as floats of this shape. Axes of length one do not matter."""
    expect(answer is not None, f"{what} is None. Has a function no return statement?")
    try:
        values = np.array(answer, dtype=float)
    except (TypeError, ValueError):
        raise NotYet(f"{what} must be numbers of shape {shape}.") from None
    expect(
        values.squeeze().shape == tuple(n for n in shape if n != 1),
        f"{what} has shape {values.shape}, and should have {shape}.",
    )
    return values.reshape(shape)


def near(answer: ArrayLike, truth: ArrayLike, share: float = 1e-6) -> bool:
    """Whether each value is within this share of the true one. NaN matches only NaN."""
    return np.allclose(answer, truth, rtol=share, atol=1e-9, equal_nan=True)


def by_hand(function: Any) -> Callable[..., Any]:
    """A student's function, which now raises `NotYet` if it leaves the work to a library.

    It may call NumPy, SciPy, the student's other functions, and any that it is handed. This guides
    a student who means well, and stops no other.
    """
    expect(callable(function), "Give the function itself, without calling it.")

    def watched(*arguments: Any) -> Any:
        if sys.getprofile():  # A thread has only one profiler.
            return function(*arguments)
        borrowed: list[str] = []

        def watch(frame: FrameType, event: str, _: Any) -> None:
            module, name = str(frame.f_globals.get("__name__")), frame.f_code.co_name
            # The garbage collector may run a library's finaliser, so only public names count.
            public = event == "call" and name[0].isalpha() and not module.startswith(_RECORDS)
            if public and (library := module.partition(".")[0]) in _LIBRARIES:
                borrowed.append(library.removesuffix("_plugins"))
                sys.setprofile(None)

        handed = [_under(None, each) if callable(each) else each for each in arguments]
        result = _under(watch, function)(*handed)
        if borrowed:
            raise NotYet(f"This calls {borrowed[0]}. Here the method is yours to write, in NumPy.")
        return result

    return watched


def _under(profiler: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        before = sys.getprofile()
        sys.setprofile(profiler)
        try:
            return function(*arguments, **named)
        finally:
            sys.setprofile(before)

    return call
