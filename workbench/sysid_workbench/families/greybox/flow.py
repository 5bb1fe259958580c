"""The block that integrates a grey box's equations from one sample to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.algebra import Algebra, Numeric, Symbolic
from sysid_workbench.engine.formula import tape_kernel
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.system import Define
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.greybox.limits import MAX_STEPS, MAX_WRITTEN_STEPS
from sysid_workbench.families.greybox.methods import Vector, rosenbrock, runge_kutta
from sysid_workbench.remedies import Remedy
from sysid_workbench.storable import storable


@storable("workbench.Flow")
@dataclass(frozen=True, eq=False)
class Flow:
    """The states after an interval, by steps of `step` and a shorter last one.

    It reads the states; the inputs at the start and at the end of the interval, and then at earlier
    samples; the lengths of this interval and of those earlier ones; and the coefficients. Between
    samples, the inputs follow the polynomial of this `degree` through those values.

    `rates` maps states, inputs and coefficients to rates, in the user's `units`. `bounds` gives the
    coefficients at which each state stops below and above, or -1. `events` maps the states and
    inputs at both ends of a step, and the coefficients, to the share of the step at which the
    region changes and the states from there on. The symbolic form has `n_steps` steps, enough for
    the longest interval in training.
    """

    rates: Tape
    names: tuple[str, ...]
    units: Array
    bounds: tuple[tuple[int, int], ...]
    step: float
    n_steps: int
    degree: int = 1
    stiff: bool = False
    events: Tape | None = None

    @property
    def longest_interval(self) -> float:
        """The longest time between samples that the symbolic form integrates as the kernel does."""
        return self.n_steps * self.step

    @property
    def quantities(self) -> list[tuple[str, float]]:
        """The name of each result, and the size of its 1 in the user's units."""
        return list(zip(self.names, self.units.tolist(), strict=False))

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        n, both, rates, events = len(self.names), len(self.units), self.rates, self.events
        n_coefficients = rates.n_inputs - both
        sound = (
            min(both - n, n_coefficients) >= 0
            and self.degree in (1, 3)
            and n_inputs == self._length + self.degree + n_coefficients
            and len(rates.outputs) == len(self.bounds) == n
            and all(-1 <= i < n_coefficients for pair in self.bounds for i in pair)
            and self.step > 0
            and not any(tape.n_parameters for tape in (rates, events) if tape)
            and (
                not events
                or (events.n_inputs, len(events.outputs)) == (rates.n_inputs + both, n + 1)
            )
        )
        if not sound:
            raise WorkbenchError("The model is wired wrongly: a formula does not suit its signals.")
        return n, 0

    def evaluate(self, x: Array, p: Array) -> Array:
        count = max(int(np.ceil(x[:, self._length].max() / self.step)), 1)
        with np.errstate(all="ignore"):
            return np.column_stack(self._integrate(list(x.T), count, Numeric(), _unnamed))

    def kernel(self, n_inputs: int) -> Kernel:
        tape = _step_tape(self._stepper, n_inputs, len(self.units))
        steps = self._length, self.step, MAX_STEPS
        return tape_kernel(tape, np.append(self.units, self.step), steps)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        if self.n_steps > MAX_WRITTEN_STEPS:
            raise WorkbenchError(
                f"The longest interval takes {self.n_steps} integration steps, and equations are "
                f"written for up to {MAX_WRITTEN_STEPS}.",
                Remedy("curves"),
            )

        def named(stem: str, value: Any) -> Any:
            return define(stem, value) if getattr(value, "args", ()) else value

        return self._integrate(list(x), self.n_steps, Symbolic(), named)

    @property
    def _length(self) -> int:
        """The place of the interval's length among what the block reads."""
        return len(self.names) + (self.degree + 1) * (len(self.units) - len(self.names))

    @property
    def _stepper(self) -> "_Stepper":
        return _Stepper(self.rates, self.names, self.bounds, self.degree, self.stiff, self.events)

    def _integrate(self, x: Vector, count: int, algebra: Algebra, define: Define) -> Vector:
        for i in range(count):
            left = x[self._length] - i * self.step
            h = (
                left
                if count == 1
                else algebra.clip(left, 0.0, self.step if i < count - 1 else None)
            )
            arguments = self.units.tolist(), i * self.step, define("h", h), algebra, define
            x[: len(self.names)] = self._stepper.advance(x, *arguments)
        return x[: len(self.names)]


@dataclass(frozen=True)
class _Stepper:
    """All of a flow that its machine code depends on."""

    rates: Tape
    names: tuple[str, ...]
    bounds: tuple[tuple[int, int], ...]
    degree: int
    stiff: bool
    events: Tape | None

    def advance(
        self, x: Vector, units: Vector, time: Any, h: Any, algebra: Algebra, define: Define
    ) -> Vector:
        """The scaled states after a step from this time. An event cuts the step in two."""
        n, m = len(self.names), len(units) - len(self.names)
        first = n + (self.degree + 1) * m
        lengths, coefficients = x[first : first + self.degree], x[first + self.degree :]
        nodes = [0.0, lengths[0], *(-each for each in accumulate(lengths[1:]))]
        samples = [[units[n + j] * value for value in x[n + j : first : m]] for j in range(m)]
        curves = [_divided_differences(nodes, values, define) for values in samples]

        def inputs(at: Any) -> tuple[Vector, Vector]:
            pairs = [_polynomial(nodes, each, at) for each in curves]
            return [define("u", value) for value, _ in pairs], [slope for _, slope in pairs]

        def stopped(state: Vector) -> Vector:
            ends = ([None if i < 0 else coefficients[i] for i in pair] for pair in self.bounds)
            each = zip(self.names, state, ends, strict=True)
            return [define(name, algebra.clip(define(name, v), *pair)) for name, v, pair in each]

        def step(state: Vector, start: Any, h: Any) -> Vector:
            def rates(trial: Vector, share: float) -> Vector:
                given = [*(stopped(trial) if share else trial), *inputs(start + share * h)[0]]
                found = self.rates.run([*given, *coefficients], (), algebra)
                return [define(f"d_{name}", k) for name, k in zip(self.names, found, strict=True)]

            if not self.stiff:
                return runge_kutta(rates, state, h)
            u, slopes = inputs(start)
            flat = _jacobian(self.rates, n + m).run([*state, *u, *coefficients], (), algebra)
            rows = [[define("slope", v) for v in flat[i * (n + m) :][: n + m]] for i in range(n)]
            drift = [sum(a * b for a, b in zip(row[n:], slopes, strict=True)) for row in rows]
            return rosenbrock(rates, state, h, [row[:n] for row in rows], drift, define)

        state = stopped([x[i] * units[i] for i in range(n)])
        end = step(state, time, h)
        if self.events:
            end = [define(name, value) for name, value in zip(self.names, end, strict=True)]
            both = [*state, *inputs(time)[0], *end, *inputs(time + h)[0], *coefficients]
            share, *state = self.events.run(both, (), algebra, lambda v: define("event", v))
            share = define("share", share)
            end = step(stopped(state), time + share * h, (1 - share) * h)
        return [value / unit for value, unit in zip(stopped(end), units, strict=False)]


@lru_cache(256)
def _step_tape(stepper: _Stepper, n_inputs: int, n_units: int) -> Tape:
    """It reads what the block does, and then the units, the step and the time."""
    writer = Writer(n_inputs + n_units + 2)
    x, (*units, step, time) = writer.inputs[:n_inputs], writer.inputs[n_inputs:]
    n = len(stepper.names)
    h = writer.clip(x[n + (stepper.degree + 1) * (n_units - n)] - time, None, step)
    return writer.finish(stepper.advance([*x], units, time, h, writer, _unnamed))


@lru_cache(256)
def _jacobian(rates: Tape, width: int) -> Tape:
    """Row after row, the derivatives of the rates by their first inputs."""
    writer = Writer(rates.n_inputs)
    outputs = rates.run(writer.inputs, (), writer)
    return writer.finish(v for each in outputs for v in writer.gradient([each], [1.0])[:width])


def _divided_differences(nodes: Vector, values: Vector, define: Define) -> Vector:
    table = list(values)
    for order in range(1, len(table)):
        for i in reversed(range(order, len(table))):
            table[i] = define("du", (table[i] - table[i - 1]) / (nodes[i] - nodes[i - order]))
    return table


def _polynomial(nodes: Vector, differences: Vector, at: Any) -> tuple[Any, Any]:
    """The value and the slope of Newton's form."""
    value, slope = differences[-1], 0.0
    for node, difference in zip(nodes[-2::-1], differences[-2::-1], strict=True):
        value, slope = difference + (at - node) * value, value + (at - node) * slope
    return value, slope


def _unnamed(stem: str, value: Any) -> Any:
    return value
