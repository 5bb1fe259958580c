"""A grey box as a system: coefficients, one interval of integration, and algebraic outputs."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from sysid_workbench import qualitative as q
from sysid_workbench.families.greybox.blocks import Flow, Formula
from sysid_workbench.families.greybox.knowledge import Problem
from sysid_workbench.families.greybox.tape import CURVE, SATURATING, Register, Tape, Writer
from sysid_workbench.families.greybox.unknowns import Draft, Unknowns
from sysid_workbench.plugin_api import Array, Channels, Circuit, Lagged, Parameters, Signal, System

GROUP = "unknowns"


class Wiring:
    """A measured state is its output's past value, so a run starts from the measurement. Any other
    is a hidden state, divided by its typical size."""

    def __init__(self, problem: Problem, channels: Channels, unknowns: Unknowns) -> None:
        self.problem, self.channels, self.unknowns = problem, channels, unknowns
        self.draft: Draft = unknowns.draft
        self.hidden = [state for state in problem.states if state not in problem.outputs]
        units = dict(zip(channels.y.names, channels.y.std.tolist(), strict=True))
        states = [units.get(s.name) or self.draft.sizes[s] for s in problem.states]
        self.units = np.array([*states, *channels.u.std[: len(problem.inputs)]])

    def system(self, longest: float) -> System:
        """`longest` is the longest interval between training samples."""
        problem, block, step = self.problem, self.unknowns.block, self.draft.step
        circuit = Circuit(len(self.channels.u.names))
        values = np.array([self.draft.values.get(key, 0.0) for key in self.unknowns.keys])
        coefficients = circuit.add(block, [], GROUP, Parameters(values, decay=True))
        channel = {output: j for j, output in enumerate(problem.outputs)}
        past = {state: Lagged("y", j, 1) for state, j in channel.items()}
        past |= {s: circuit.state(f"{s.name}_scaled", initial=_middle(s)) for s in self.hidden}
        now, before = ([Lagged("u", j, lag) for j in range(len(problem.inputs))] for lag in (0, 1))
        place = {name: i for i, name in enumerate(block.names)}
        ends = [state.space.landmarks for state in problem.states]
        flow = Flow(
            self.tape(problem.rates),
            tuple(state.name for state in problem.states),
            self.units,
            tuple((place.get(marks[0], -1), place.get(marks[-1], -1)) for marks in ends),
            step,
            max(math.ceil(longest / step - 1e-9), 1),
        )
        reads: list[Signal] = [past[state] for state in problem.states]
        reads += [*before, *(before if self.channels.held else now), Lagged("dt", 0, 0)]
        in_units = [channel.get(state, -1) for state in problem.states]
        states = circuit.add(flow, [*reads, *coefficients], channels=in_units)
        signals = dict(zip(problem.states, states, strict=True))
        circuit.store([past[s] for s in self.hidden], [signals[s] for s in self.hidden])
        for output, expression in problem.readings.items():
            j = channel[output]
            tape = self.tape([expression / self.channels.y.std[j]], self.units)
            reads = [*states, *now, *coefficients]
            signals[output] = circuit.add(Formula(tape), reads, channels=[j])[0]
        return circuit.finish(signals[output] for output in problem.outputs)

    def tape(self, expressions: Sequence[Any], units: Array | None = None) -> Tape:
        """From states, inputs and coefficients. With `units`, the first two come in scaled."""
        block, variables = self.unknowns.block, [*self.problem.states, *self.problem.inputs]
        writer = Writer(len(variables) + len(block.tape.outputs))
        known = dict(zip([v.name for v in variables], writer.inputs, strict=False))
        if units is not None:
            known = {name: known[name] * unit for name, unit in zip(known, units, strict=True)}
        known = dict(zip(block.names, writer.inputs[len(variables) :], strict=False)) | known
        curves = {knots.name: knots for knots in block.curves}

        def write(e: Any) -> Register:
            if isinstance(e, q.Variable):
                return known[e.name]
            if e.is_number:
                return writer.register(float(e))
            if function := q.function_of(e):
                knots = curves[function.name]
                operation, first = SATURATING if knots.saturating else CURVE, knots.first
                return writer.emit(
                    operation, write(e.args[0]).index, len(variables) + first, knots.count
                )
            if e.is_Pow:
                return write(e.base) ** float(e.exp)
            total: Register = reduce(operator.add if e.is_Add else operator.mul, map(write, e.args))
            return total

        return writer.finish(map(write, expressions))


def _middle(state: q.Variable) -> float:
    """Half its typical size on the side of 0 where it lives, or 0 if it lives on both."""
    marks = state.space.landmarks
    return 0.5 * (marks[0] == "0") - 0.5 * (marks[-1] == "0")
