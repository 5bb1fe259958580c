"""A multimodel in which each sample belongs wholly to one local model.

Blended local models can make up for one another, and then mean nothing alone. Switched ones
cannot: each must be the plant as it is in its own regime. The run still passes through all of
them, so short visits count, and sensor noise biases nothing.
"""

from dataclasses import replace

import numpy as np

from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged, Node, Parameters, System
from sysid_workbench.model.extents import strongest

_GATES = "gates"


def with_fixed_validities(system: System) -> System:
    """Returns the `system`, with any parameters of its validities closed to training."""
    own = {node.parameters for node in system.nodes if node.role == "validity"}
    groups = system.parameters.items()
    fixed = {name: replace(group, trainable=False) for name, group in groups if name in own}
    return replace(system, parameters={**system.parameters, **fixed})


def switched(system: System, record: Record) -> tuple[System, Record]:
    """Returns the `system` with further inputs in place of its validities, and the `record` with
    those inputs: 1 for the local model that counts most, and 0 for the others."""
    n = sum(node.role == "local" for node in system.nodes)
    labels = strongest(system, record)
    if np.isnan(record.y).any():  # Where outputs are missing, the free run stands in for them.
        labels = np.where(labels < 0, strongest(system, record, measured=False), labels)

    def rewired(node: Node) -> Node:
        if node.role == "validity":
            return replace(node, block=Dense(n), inputs=tuple(range(n)), parameters=_GATES)
        return replace(node, inputs=tuple(signal + n for signal in node.inputs))

    gated = System(
        system.n_inputs + n,
        (*(Lagged("u", system.n_inputs + i, 0) for i in range(n)), *system.taps),
        tuple(map(rewired, system.nodes)),
        tuple(signal + n for signal in system.outputs),
        tuple(replace(state, signal=state.signal + n) for state in system.states),
        {**system.parameters, _GATES: Parameters(np.eye(n).ravel(), trainable=False)},
    )
    return gated, replace(record, u=np.c_[record.u, np.eye(n)[np.maximum(labels, 0)]])
