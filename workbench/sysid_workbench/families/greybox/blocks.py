"""The blocks of a grey box: its coefficients, and its equations integrated over one interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench.families.greybox.limits import CHECKPOINTS, MAX_WRITTEN_STEPS
from sysid_workbench.families.greybox.tape import NUMERIC, Algebra, Tape, symbolic_algebra
from sysid_workbench.plugin_api import Array, Define, Kernel, Remedy, WorkbenchError, storable


@storable("workbench.Formula")
@dataclass(frozen=True, eq=False)
class Formula:
    """A block that runs a tape."""

    tape: Tape

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        _require(n_inputs == self.tape.n_inputs)
        return len(self.tape.outputs), self.tape.n_parameters

    def evaluate(self, x: Array, p: Array) -> Array:
        columns = self.tape.run(list(x.T), p, NUMERIC)
        return np.column_stack([np.broadcast_to(column, len(x)) for column in columns])

    def kernel(self, n_inputs: int) -> Kernel:
        from sysid_workbench.families.greybox import kernels

        constants = np.concatenate([self.tape.flat(), np.zeros(2 * self.tape.n_registers)])
        return Kernel(kernels.formula, kernels.formula_backward, constants)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        return self.tape.run(x, p, symbolic_algebra())


@storable("workbench.Knots")
@dataclass(frozen=True)
class Knots:
    """Where a curve is among the coefficients, and the range of its argument in training."""

    name: str
    argument: str
    first: int
    count: int
    saturating: bool
    visited: tuple[float, float]


@storable("workbench.Coefficients")
@dataclass(frozen=True, eq=False)
class Coefficients(Formula):
    """From the parameters alone: the named landmarks and constants, and then the curves' knots."""

    names: tuple[str, ...]
    curves: tuple[Knots, ...]


@storable("workbench.Flow")
@dataclass(frozen=True, eq=False)
class Flow:
    """The states after an interval, by Runge-Kutta steps of `step` and a shorter last one.

    It reads the states, the inputs at the start and at the end of the interval, its length, and the
    coefficients. `rates` maps states, inputs and coefficients to rates, in the user's `units`.
    `bounds` gives the coefficients at which each state stops below and above, or -1. The symbolic
    form has `n_steps` steps, enough for the longest interval in training.
    """

    rates: Tape
    names: tuple[str, ...]
    units: Array
    bounds: tuple[tuple[int, int], ...]
    step: float
    n_steps: int

    @property
    def longest_interval(self) -> float:
        """The longest time between samples that the symbolic form integrates as the kernel does."""
        return self.n_steps * self.step

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        n, m = len(self.names), len(self.units) - len(self.names)
        n_coefficients = self.rates.n_inputs - n - m
        _require(m >= 0 and n_coefficients >= 0 and n_inputs == self.rates.n_inputs + m + 1)
        _require(len(self.rates.outputs) == len(self.bounds) == n and not self.rates.n_parameters)
        _require(all(-1 <= i < n_coefficients for low, high in self.bounds for i in (low, high)))
        _require(self.step > 0)
        return n, 0

    def evaluate(self, x: Array, p: Array) -> Array:
        longest = x[:, 2 * len(self.units) - len(self.names)].max()
        count = max(int(np.ceil(longest / self.step)), 1)
        return np.column_stack(self._integrate(list(x.T), count, NUMERIC, lambda _, value: value))

    def kernel(self, n_inputs: int) -> Kernel:
        from sysid_workbench.families.greybox import kernels

        n = len(self.names)
        head = [n, len(self.units) - n, self.step, *self.units, *np.ravel(self.bounds)]
        room = np.zeros(2 * self.rates.n_registers + (CHECKPOINTS + 9) * n)
        constants = np.concatenate([head, self.rates.flat(), room])
        return Kernel(kernels.flow, kernels.flow_backward, constants)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        if self.n_steps > MAX_WRITTEN_STEPS:
            raise WorkbenchError(
                f"The longest interval takes {self.n_steps} integration steps, and equations are "
                f"written for up to {MAX_WRITTEN_STEPS}.",
                Remedy("curves"),
            )
        return self._integrate(x, self.n_steps, symbolic_algebra(), define)

    def _integrate(
        self, x: Sequence[Any], count: int, algebra: Algebra, define: Callable[[str, Any], Any]
    ) -> list[Any]:
        n, m, units = len(self.names), len(self.units) - len(self.names), self.units.tolist()
        length, coefficients = x[n + 2 * m], list(x[n + 2 * m + 1 :])
        bounds = [[None if i < 0 else coefficients[i] for i in pair] for pair in self.bounds]

        def stopped(values: Sequence[Any]) -> list[Any]:
            each = zip(self.names, values, bounds, strict=True)
            return [define(name, algebra.clip(value, *ends)) for name, value, ends in each]

        def rates(state: list[Any], time: Any) -> list[Any]:
            each = zip(x[n : n + m], x[n + m : n + 2 * m], units[n:], strict=True)
            inputs = [unit * (a + (b - a) * time / length) for a, b, unit in each]
            found = self.rates.run([*state, *inputs, *coefficients], np.empty(0), algebra)
            return [define(f"d_{name}", k) for name, k in zip(self.names, found, strict=True)]

        state = stopped([x[i] * units[i] for i in range(n)])
        for s in range(count):
            time, most = s * self.step, self.step if s < count - 1 else None
            h = length if count == 1 else define("h", algebra.clip(length - time, 0.0, most))
            k = [rates(state, time)]
            for share in (0.5, 0.5, 1.0):
                trial = stopped([state[i] + share * h * k[-1][i] for i in range(n)])
                k.append(rates(trial, time + share * h))
            slopes = [(a + 2 * b + 2 * c + d) / 6 for a, b, c, d in zip(*k, strict=True)]
            state = stopped([state[i] + h * slopes[i] for i in range(n)])
        return [state[i] / units[i] for i in range(n)]


def _require(condition: bool) -> None:
    if not condition:
        raise WorkbenchError("The model is wired wrongly: a formula does not suit its signals.")
