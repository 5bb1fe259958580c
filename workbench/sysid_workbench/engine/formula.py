"""A tape as a block, with exact derivatives in machine code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.system import Block, Define, WiringError
from sysid_workbench.engine.tape import NUMBER, PARAMETER, Tape, Writer, algebra_of
from sysid_workbench.storable import storable


@storable("workbench.Formula")
@dataclass(frozen=True, eq=False)
class Formula(Block):
    """A block that runs a `tape`."""

    tape: Tape

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        if n_inputs != self.tape.n_inputs:
            raise WiringError("The model is wired wrongly: a formula does not suit its signals.")
        return len(self.tape.outputs), self.tape.n_parameters

    def evaluate(self, x: Array, p: Array) -> Array:
        return self.tape.evaluate(x, p)

    def kernel(self, n_inputs: int) -> Kernel:
        return tape_kernel(*self._general)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        def named(value: Any) -> Any:
            plain = not getattr(value, "free_symbols", None) or value.is_Atom
            return value if plain else define("part", value)

        return self.tape.run(x, p.tolist(), algebra_of([*x, *p]), named)

    @cached_property
    def _general(self) -> tuple[Tape, Array]:
        return generalised(self.tape)


def generalised(tape: Tape) -> tuple[Tape, Array]:
    """The tape with its parameters and numbers as further inputs, and those numbers.

    Formulas that differ only in their numbers then share their machine code.
    """
    code = tape.code.copy()
    lifted = (code[:, 0] == NUMBER) & (code[:, 1] != 0) & (np.abs(code[:, 1]) != 1)
    code[lifted, 0], code[lifted, 1] = PARAMETER, tape.n_parameters + np.arange(lifted.sum())
    return _expanded(Tape(tape.n_inputs, code, tape.outputs)), tape.code[lifted, 1]


def tape_kernel(tape: Tape, numbers: Array, steps: tuple[int, float, int] | None = None) -> Kernel:
    """Returns the kernel of a `tape` that reads x, p and then fixed `numbers`, shape (numbers,).

    `steps` gives the place in x of an interval's length, a step, and the most steps. The tape then
    reads the time within that interval last, and is run for each step: its outputs are the next
    step's first inputs.
    """
    from sysid_workbench.engine import tape_kernels
    from sysid_workbench.engine.machine_code import compiled_tape

    n, width = len(tape.outputs), tape.n_inputs - len(numbers) - bool(steps)
    code = compiled_tape(tape), compiled_tape(gradient(tape, width))
    header = [*code, tape.n_inputs, *(steps or (0, 0.0, 1)), 0.0, 0.0]
    room = np.zeros(bool(steps) + n + (3 if steps else 1) * n * width)
    constants = np.concatenate([header, np.zeros(2 * width + n), numbers, room])
    return Kernel(tape_kernels.forward, tape_kernels.backward, constants)


@cache
def _expanded(tape: Tape) -> Tape:
    writer = Writer(tape.n_inputs + tape.n_parameters)
    x, p = writer.inputs[: tape.n_inputs], writer.inputs[tape.n_inputs :]
    return writer.finish(tape.run(x, p, writer))


@cache
def gradient(tape: Tape, width: int) -> Tape:
    """It reads a weight for each output last, and gives the derivatives by the first inputs."""
    writer = Writer(tape.n_inputs + len(tape.outputs))
    x, weights = writer.inputs[: tape.n_inputs], writer.inputs[tape.n_inputs :]
    return writer.finish(writer.gradient(tape.run(x, (), writer), weights)[:width])
