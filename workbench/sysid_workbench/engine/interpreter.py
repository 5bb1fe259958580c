"""Runs the blocks that have no kernel: the compiled recurrence calls back into NumPy for them."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import Block
from sysid_workbench.errors import PluginError, WorkbenchError

STEP = 1e-6
"""The step of the central differences, in scaled units."""

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Interpreter:
    """Gives addresses at which NumPy does a kernel's job, on a kernel's seven arrays."""

    def __init__(self) -> None:
        self.callbacks: list[Any] = []
        self._failures: list[BaseException] = []

    def forward(self, block: Block, arrays: Sequence[Array]) -> int:
        x, p, _, out, *_ = arrays

        def evaluate() -> None:
            out[:] = block.evaluate(x[None].copy(), p)[0]

        return self._address(block, evaluate, out)

    def backward(self, block: Block, arrays: Sequence[Array], p_is_free: bool) -> int:
        x, p, _, out, d_out, d_x, d_p = arrays
        steps = STEP * np.eye(len(x))

        def differentiate() -> None:
            moved = block.evaluate(np.concatenate([x + steps, x - steps]), p) @ d_out
            d_x[:] += (moved[: len(x)] - moved[len(x) :]) / (2 * STEP)
            for i, step in enumerate(STEP * np.eye(len(p)) if p_is_free else ()):
                above, below = (block.evaluate(x[None].copy(), q)[0] for q in (p + step, p - step))
                d_p[i] += (above - below) @ d_out / (2 * STEP)

        return self._address(block, differentiate, out)

    def raise_failure(self) -> None:
        """Raise what a block raised during the last run."""
        if self._failures:
            raise self._failures.pop()

    def _address(self, block: Block, work: Callable[[], None], out: Array) -> int:
        failures = self._failures

        def guarded(_: int) -> None:
            try:
                if not failures:
                    return _named(block, work)
            except BaseException as error:  # It cannot pass through compiled code, so keep it.
                failures.append(error)
            out[:] = np.nan  # This ends the run as a divergence would.
            return None

        self.callbacks.append(_Callback(guarded))
        return ctypes.cast(self.callbacks[-1], ctypes.c_void_p).value or 0


def _named(block: Block, work: Callable[[], None]) -> None:
    """Say where an exception came from: a structure may bring blocks of its own."""
    try:
        work()
    except (WorkbenchError, Warning):
        raise
    except Exception as error:
        name = f"{type(block).__module__}.{type(block).__name__}"
        raise PluginError(f"The block {name} failed. {type(error).__name__}: {error}") from error
