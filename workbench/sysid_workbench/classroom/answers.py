"""Reading a student's answer, and saying what is wrong with it without giving the right one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError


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
