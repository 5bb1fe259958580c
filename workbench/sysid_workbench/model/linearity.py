"""Whether a system is linear, by its wiring. No set of probes can show that: a model may saturate
just beyond them."""

from typing import Any

import numpy as np

from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import System
from sysid_workbench.engine.tape import ADD, MULTIPLY, NUMBER, Register, Tape, Writer
from sysid_workbench.engine.tracing import traced


@np.errstate(all="ignore")  # A constant may be worked out in a branch that is not taken.
def is_affine(system: System) -> bool:
    """True only if every signal is a constant plus fixed multiples of the states and inputs."""
    if system.timed or system.longest_interval:
        return False
    constants: list[float | None] = [None] * len(system.taps)  # None for a signal that varies.
    for node in system.nodes:
        writer, p = Writer(len(node.inputs)), system.values(node).tolist()
        x: list[Any] = [
            own if constants[i] is None else constants[i]
            for i, own in zip(node.inputs, writer.inputs, strict=True)
        ]
        if isinstance(node.block, Formula):
            results = node.block.tape.run(x, p, writer)
        elif form := traced(system, node):
            results = form.tape.run([*x, *p, *form.numbers.tolist()], (), writer)
        else:
            return False
        if not _only_adds_multiples(writer.finish(results)):
            return False
        constants += [None if isinstance(each, Register) else each for each in results]
    return True


def _only_adds_multiples(tape: Tape) -> bool:
    operations = tape.code[:, 0]
    is_number = np.append(np.zeros(tape.n_inputs, bool), operations == NUMBER)
    factors = tape.code[operations == MULTIPLY, 1:3].astype(int)
    return bool(
        np.isin(operations, (NUMBER, ADD, MULTIPLY)).all() and is_number[factors].any(axis=1).all()
    )
