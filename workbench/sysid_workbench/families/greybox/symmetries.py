"""The hidden states whose offset or scale the data cannot tell.

Such a state can move, along with some constants, while the outputs stay the same. Two things hide
that from the fit's own curvature: a curve's knots cannot move with the state, and a fit that is
free to slide often ends where the state just touches a stop.
"""

from dataclasses import replace
from itertools import compress, product

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.engine.tape import Writer
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.families.greybox.coefficients import Coefficients
from sysid_workbench.families.greybox.flow import Flow
from sysid_workbench.families.greybox.knowledge import Problem
from sysid_workbench.families.greybox.unknowns import Unknowns
from sysid_workbench.families.greybox.wiring import GROUP

FLAT = 1e-11
"""The curvature below which a direction changes no output, where each parameter's own is 1."""
MOVED = 1e-3
"""What moves by less than this, scaled, along such a direction of length 1 stands still."""


def undetermined(system: System, unknowns: Unknowns, record: Record, starts: Array) -> list[str]:
    """The names of those states, and of the constants and curves that move with them.

    `starts` are the initial states of the record's segments.
    """
    if not system.hidden:
        return []
    sliding = _with_sliding_knots(_without_idle_stops(system, record, starts), unknowns.problem)
    objective = _objective(sliding, record, starts)
    if not np.isfinite(hessian := objective.normal(objective.start)[0]).all():
        return []
    sizes = np.sqrt(np.where(np.diag(hessian) > 0, np.diag(hessian), 1.0))
    curvatures, directions = np.linalg.eigh(hessian / np.outer(sizes, sizes))
    owners = [key[0] for key in unknowns.keys]
    owners += [knots.name for knots in unknowns.block.curves for _ in ("shift", "stretch")]
    flat = directions[:, curvatures < FLAT]
    flat /= np.linalg.norm(flat / sizes[:, None], axis=0)
    signals = [state.signal for state in system.states if state.kind == "hidden"]
    moves = np.array([_moves(objective, signals, direction) for direction in flat.T / sizes])
    states, others = list[str](), list[str]()
    for i, signal in enumerate(signals if len(moves) else ()):
        # Of the flat directions, the mixture that moves this state most.
        mixtures, strengths, _ = np.linalg.svd(moves[:, :, i], full_matrices=False)
        if strengths[0] > MOVED * np.sqrt(moves.shape[1]) and (own := system.quantity(signal)):
            states.append(own[0])
            shares = np.abs(flat @ mixtures[:, 0])
            others += compress(owners, shares > MOVED * shares.max())
    return list(dict.fromkeys(states + others))


def _objective(system: System, record: Record, starts: Array) -> Objective:
    objective = Objective(system, record, measured=False)
    objective.start[system.n_parameters :] = starts
    return objective


def _without_idle_stops(system: System, record: Record, starts: Array) -> System:
    """Without each stop of a hidden state that the run touches, but follows the data as well
    without."""

    def cost(system: System) -> float:
        objective = _objective(system, record, starts)
        return objective.cost(objective.start)

    flowing = system.spans[1]
    hidden = [flowing.index(state.signal) for state in system.states if state.signal in flowing]
    for i, side in product(hidden, (0, 1)):
        coefficients, node, *readings = system.nodes
        assert isinstance(node.block, Flow)
        bounds = np.array(node.block.bounds)
        bounds[i, side] = -1
        flow = replace(node.block, bounds=tuple(map(tuple, bounds.tolist())))
        other = replace(system, nodes=(coefficients, replace(node, block=flow), *readings))
        # Touching a stop can buy a fit a few errors' worth of noise.
        now, then = cost(system), cost(other)
        if now != then < now * (1.05 + 20 / len(record)):
            system = other
    return system


def _with_sliding_knots(system: System, problem: Problem) -> System:
    """With two more parameters for each curve, which shift and stretch its knots as far as its
    corresponding values allow."""
    node, *others = system.nodes
    block = node.block
    assert isinstance(block, Coefficients)
    writer, n = Writer(0), block.tape.n_parameters
    p = [writer.parameter(i) for i in range(n + 2 * len(block.curves))]
    outputs = list(block.tape.run([], p[:n], writer))
    for knots, shift, stretch in zip(block.curves, p[n::2], p[n + 1 :: 2], strict=True):
        anchors = [outputs[block.names.index(x)] for x, _ in problem.anchors(knots.name)]
        for i in range(knots.first, knots.first + knots.count):
            move = stretch * (outputs[i] - sum(anchors)) * float(len(anchors) < 2)
            outputs[i] = outputs[i] + move + shift * float(not anchors)
    block = replace(block, tape=writer.finish(outputs))
    values = np.pad(system.values(node), (0, block.tape.n_parameters - n))
    return replace(
        system,
        nodes=(replace(node, block=block), *others),
        parameters={GROUP: replace(system.parameters[GROUP], values=values)},
    )


def _moves(objective: Objective, signals: list[int], direction: Array) -> Array:
    """The signals' slopes along a direction, once the start of the longest segment has passed."""
    rows, step = objective.segments[0], 1e-5
    a, b = (objective.signals(objective.start + x * direction, signals) for x in (step, -step))
    return np.asarray(np.nan_to_num(a - b)[(rows.start + rows.stop) // 2 : rows.stop] / (2 * step))
