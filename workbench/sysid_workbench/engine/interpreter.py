"""Runs the blocks that have no kernel: the compiled recurrence calls back into NumPy for them."""

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.layout import Program
from sysid_workbench.engine.system import System

STEP = 1e-6
"""The step of the central differences, in scaled units."""


class Interpreter:
    """Evaluates or differentiates one node in the recurrence's memory m and its mirror a."""

    def __init__(self, system: System, program: Program, m: Array, a: Array) -> None:
        self._blocks = [node.block for node in system.nodes]
        self._table, self._m, self._a = program.nodes.tolist(), m, a
        self._free = range(program.n_signals, program.n_signals + program.n_free)
        self._failure: BaseException | None = None

    def __call__(self, node: int, backward: int) -> None:
        row = self._table[node]
        x, p, out = (slice(row[i], row[i] + row[i + 1]) for i in (0, 2, 6))
        try:
            if self._failure:
                self._m[out] = np.nan  # This ends the run as a divergence would.
            elif backward:
                self._differentiate(node, x, p, out)
            else:
                self._m[out] = self._blocks[node].evaluate(self._m[None, x].copy(), self._m[p])[0]
        except BaseException as error:  # It cannot pass through compiled code; keep it for later.
            self._failure = error

    def raise_failure(self) -> None:
        """Raise what a block raised during the last run."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _differentiate(self, node: int, x_at: slice, p_at: slice, out_at: slice) -> None:
        evaluate = self._blocks[node].evaluate
        x, p, d_out = self._m[x_at], self._m[p_at], self._a[out_at] / (2 * STEP)
        steps = STEP * np.eye(len(x))
        moved = evaluate(np.concatenate([x + steps, x - steps]), p) @ d_out
        self._a[x_at] += moved[: len(x)] - moved[len(x) :]
        if p_at.start in self._free:
            for i, step in enumerate(STEP * np.eye(len(p))):
                change = evaluate(x[None].copy(), p + step) - evaluate(x[None].copy(), p - step)
                self._a[p_at.start + i] += change[0] @ d_out
