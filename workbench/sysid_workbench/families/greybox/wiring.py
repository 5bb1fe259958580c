"""A grey box as a system: coefficients, one interval of integration, and algebraic outputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from sysid_workbench import qualitative as q
from sysid_workbench.arrays import Array
from sysid_workbench.engine.circuit import Circuit, Signal
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.families.greybox.flow import Flow
from sysid_workbench.families.greybox.knowledge import Problem
from sysid_workbench.families.greybox.regions import (
    REGION,
    ByRegion,
    Values,
    first_event,
    in_region,
)
from sysid_workbench.families.greybox.starts import EXPERIMENT
from sysid_workbench.families.greybox.unknowns import Draft, Unknowns
from sysid_workbench.model.channels import Channels

GROUP = "unknowns"
_LAGS = {0: (1, 1), 1: (1, 0), 3: (1, 0, 2, 3)}
"""For each degree, the inputs that a flow reads."""


class _Experiment(Formula):
    """Carries the number of the experiment on, from the start that the record gives it."""

    quantities = ((EXPERIMENT, 1.0),)


class Wiring:
    """A measured state is its output's past value, so a run starts from the measurement. Any other
    is a hidden state, divided by its typical size.

    In `training`, the number of the experiment follows the coefficients if any depend on it.
    """

    def __init__(
        self, problem: Problem, channels: Channels, unknowns: Unknowns, training: bool = True
    ) -> None:
        self.varied = problem.varied if training else {}
        self.n_coefficients = len(unknowns.block.tape.outputs) + bool(self.varied)
        self.problem, self.channels, self.unknowns = problem, channels, unknowns
        self.draft: Draft = unknowns.draft
        self.hidden = [state for state in problem.states if state not in problem.outputs]
        self.variables = [*problem.states, *problem.inputs]
        units = {REGION.name: 1.0} | dict(
            zip(channels.y.names, channels.y.std.tolist(), strict=True)
        )
        states = [units.get(s.name) or self.draft.sizes[s] for s in problem.states]
        self.units = np.array([*states, *channels.u.std[: len(problem.inputs)]])

    def system(self, longest: float) -> System:
        """`longest` is the longest interval between training samples."""
        problem, block, flow = self.problem, self.unknowns.block, self._flow(longest)
        circuit, inputs = Circuit(len(self.channels.u.names)), range(len(problem.inputs))
        reached = self.draft.values  # Each experiment starts from its constant's common value.
        values = np.array([reached.get(k, reached.get(k[:1], 0.0)) for k in self.unknowns.keys])
        coefficients: list[Signal] = [
            *circuit.add(block, [], GROUP, Parameters(values, decay=True))
        ]
        channel = {output: j for j, output in enumerate(problem.outputs)}
        past = {state: Lagged("y", j, 1) for state, j in channel.items()}
        for s in self.hidden:
            form = ("region", "discrete") if s == REGION else (f"{s.name}_scaled", "hidden")
            past[s] = circuit.state(*form, initial=self._usual_start(s))
        if self.varied:
            coefficients.append(number := circuit.state(EXPERIMENT, "discrete"))
        reads: list[Signal] = [past[state] for state in problem.states]
        reads += [Lagged("u", j, lag) for lag in _LAGS[self.draft.scheme.degree] for j in inputs]
        reads += [Lagged("dt", 0, lag) for lag in range(flow.degree)]
        in_units = [channel.get(state, -1) for state in problem.states]
        states = circuit.add(flow, [*reads, *coefficients], channels=in_units)
        signals = dict(zip(problem.states, states, strict=True))
        circuit.store([past[s] for s in self.hidden], [signals[s] for s in self.hidden])
        # A run's state must belong to the first row, even if nothing else reads that row.
        lead = [] if inputs or self.hidden != list(problem.states) else [Lagged("dt", 0, 1)]
        for output, expression in problem.readings.items():
            j = channel[output]
            tape = self.tape([expression / self.channels.y.std[j]], self.units, len(lead))
            reads = [*states, *(Lagged("u", i, 0) for i in inputs), *coefficients, *lead]
            signals[output] = circuit.add(Formula(tape), reads, channels=[j])[0]
        if self.varied:
            writer = Writer(1)
            circuit.store(
                [number], circuit.add(_Experiment(writer.finish(writer.inputs)), [number])
            )
        return circuit.finish(signals[output] for output in problem.outputs)

    def tape(self, expressions: Sequence[Any], units: Array | None = None, unused: int = 0) -> Tape:
        """From states, inputs, coefficients and so many `unused` signals. With `units`, the first
        two come in scaled."""
        n = len(self.variables)
        writer = Writer(n + self.n_coefficients + unused)
        own = (
            writer.inputs[:n]
            if units is None
            else [x * unit for x, unit in zip(writer.inputs, units.tolist(), strict=False)]
        )
        return writer.finish(map(self._values(writer, own, writer.inputs[n:]), expressions))

    def _usual_start(self, state: q.Variable) -> float:
        """The mean of its known starts, scaled. Without any, half its typical size on the side of
        0 where it lives, or 0 if it lives on both."""
        if (known := self.problem.knowledge.starts.get(state.name)) is not None:
            return float(np.nanmean(known) / self.draft.sizes[state])
        marks = state.space.landmarks
        return 0.5 * (marks[0] == "0") - 0.5 * (marks[-1] == "0")

    def _flow(self, longest: float) -> Flow:
        problem, scheme = self.problem, self.draft.scheme
        place = {name: i for i, name in enumerate(self.unknowns.block.names)}
        ends = [state.space.landmarks for state in problem.states]
        return Flow(
            self.tape(list(map(self._ramped, problem.rates))),
            tuple("region" if state == REGION else state.name for state in problem.states),
            self.units,
            tuple((place.get(marks[0], -1), place.get(marks[-1], -1)) for marks in ends),
            scheme.step,
            max(math.ceil(longest / scheme.step - 1e-9), 1),
            max(scheme.degree, 1),
            scheme.stiff,
            self._events() if REGION in problem.states else None,
        )

    def _ramped(self, rate: Any) -> Any:
        """With each sign as a ramp, as wide as its argument moves in a step.

        Fixed steps would otherwise chatter across the jump, and give the fit no slope to follow.
        """
        ramps = {}
        for x, slew in self.draft.slews.items():
            steep = sympy.Min(x / (slew * self.draft.scheme.step), 1, evaluate=False)
            ramps[sympy.sign(x, evaluate=False)] = sympy.Max(steep, -1, evaluate=False)
        return rate.xreplace(ramps)

    def _events(self) -> Tape:
        n, knowledge = len(self.variables), self.problem.knowledge
        writer = Writer(2 * n + self.n_coefficients)
        ends = (
            self._values(writer, writer.inputs[i : i + n], writer.inputs[2 * n :]) for i in (0, n)
        )
        given = knowledge.forms, knowledge.qde.transitions, self.problem.states
        return writer.finish(first_event(writer, *given, *ends))

    def _values(self, writer: Writer, variables: Any, coefficients: Sequence[Any]) -> Values:
        block, given = self.unknowns.block, self.problem.knowledge.given
        known = dict(zip(block.names, coefficients, strict=False))
        for name, labels in self.varied.items():
            cases = [known[label] for label in labels]
            known[name] = in_region(writer, coefficients[self.n_coefficients - 1], cases)
        own = dict(zip(self.variables, variables, strict=True))
        curves = {knots.name: knots for knots in block.curves}

        def leaf(e: Any) -> Any:
            if e.is_Symbol:
                return own[e] if e in own else known.get(e.name, q.numeric(e.name))
            arguments = [writer.write(argument, leaf) for argument in e.args]
            if isinstance(e, ByRegion):
                return in_region(writer, own[REGION], arguments)
            if isinstance(e, q.d):  # A condition on a state that its region leaves as it is.
                return 0.0
            knots = curves[e.func.__name__]
            return writer.knotted(
                arguments[0], coefficients[knots.first], knots.count, knots.saturating
            )

        return lambda e: writer.write(with_given_exponents(e, given), leaf)


def with_given_exponents(e: Any, given: dict[str, float]) -> Any:
    """A negative number has a power only if the exponent is known to be whole."""
    numbers = {s: sympy.Float(given[s.name]) for s in e.atoms(q.Variable) if s.name in given}
    return e.replace(
        lambda x: x.is_Pow and x.exp.has(*numbers), lambda x: x.base ** x.exp.xreplace(numbers)
    )
