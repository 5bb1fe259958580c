"""Whether a system is linear, by its wiring. No set of probes can show that: a model may saturate
just beyond them."""

from typing import Any

import numpy as np

from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import System
from sysid_workbench.engine.tape import ADD, MULTIPLY, NUMBER, Writer


def is_affine(system: System) -> bool:
    """True only if every signal is a constant plus fixed multiples of the states and inputs."""
    writer = Writer(len(system.taps))
    values: list[Any] = list(writer.inputs)
    for node in system.nodes:
        block, x = node.block, [values[i] for i in node.inputs]
        if isinstance(block, Formula):
            values += block.tape.run(x, system.values(node).tolist(), writer)
        elif isinstance(block, Dense) and block.activation == "linear":
            values += [sum(x, writer.inputs[0])] * block.n_outputs  # It stands for any such sum.
        else:
            return False
    code = writer.finish(values).code
    is_number = np.append(np.zeros(len(system.taps), bool), code[:, 0] == NUMBER)
    factors = code[code[:, 0] == MULTIPLY, 1:3].astype(int)
    return bool(
        np.isin(code[:, 0], (NUMBER, ADD, MULTIPLY)).all()
        and is_number[factors].any(axis=1).all()
        and not system.timed
    )
