"""The static curves of a block-oriented model, and their shapes in the user's units."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from sysid_workbench.analysis.curves import LearnedCurve
from sysid_workbench.arrays import Array
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import Parameters, System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.model.model import Model
from sysid_workbench.storable import storable

POINTS = 401


@storable("workbench.Curve")
@dataclass(frozen=True, eq=False)
class Curve(Formula):
    """A function of its first input, to which any second input is added.

    It is shown under its `name`. Its `argument` covered the range `visited` in training. `axes`
    holds the offset and the unit with which the argument, and then the value, are shown.
    """

    name: str
    argument: str
    visited: tuple[float, float]
    axes: tuple[float, float, float, float]

    def learned(self, p: Array) -> LearnedCurve:
        (low, high), (x0, dx, y0, dy) = self.visited, self.axes
        x = np.linspace(low - (high - low) / 8, high + (high - low) / 8, POINTS)
        y = self.evaluate(np.column_stack([x, 0 * x])[:, : self.tape.n_inputs], p)[:, 0]
        visited = x0 + dx * low, x0 + dx * high
        return LearnedCurve(self.name, self.argument, x0 + dx * x, y0 + dy * y, False, visited)


def curves_of(model: Model) -> dict[str, LearnedCurve]:
    system = model.system
    nodes = [node for node in system.nodes if isinstance(node.block, Curve)]
    curves = [node.block.learned(system.values(node)) for node in nodes]  # type: ignore[attr-defined]
    return {curve.name: curve for curve in curves}


def bends(x: Array, count: int, added: bool = False) -> tuple[Tape, Parameters]:
    """``a·x + b + Σ c·√(w² + (x - knot)²)``, starting as x itself, with knots spread over `x`.

    A bend can narrow to a corner, as of a dead zone, and the ends go on straight. A curve that is
    `added` to a linear block leaves a and b to that block, and starts as zero.
    """
    low, high = np.quantile(x, [0.02, 0.98])
    step = max(high - low, 1e-3) / count
    each = [(0.0, low + (i + 0.5) * step, step / 2) for i in range(count)]
    return _bends(count, added), Parameters(np.append(each, [] if added else [1.0, 0.0]))


def fold(x: Array, count: int, level: float, side: float) -> tuple[Tape, Parameters]:
    """The same curve, starting as ``level + side·|x|``."""
    tape, start = bends(x, count)
    each = start.values[:-2].reshape(count, 3).copy()
    each[np.abs(each[:, 1]).argmin()] = side, 0.0, 0.1 * x.std()
    return tape, Parameters(np.append(each, [0.0, level]))


def with_more_bends(system: System, count: int, more: int) -> System:
    """The same model, with `more` bends of no effect beside the `count` of each curve."""
    nodes, groups = list(system.nodes), dict(system.parameters)
    for i, node in enumerate(nodes):
        if isinstance(curve := node.block, Curve):
            new = bends(np.linspace(*curve.visited), more, added=True)[1].values
            values = np.insert(system.values(node), 3 * count, new)
            groups[node.parameters] = Parameters(values)
            tape = _bends(count + more, added=curve.tape.n_inputs == 2)
            nodes[i] = replace(node, block=replace(curve, tape=tape))
    return replace(system, nodes=tuple(nodes), parameters=groups)


@cache
def _bends(count: int, added: bool) -> Tape:
    writer = Writer(1 + added)
    x, p = writer.inputs[0], [writer.parameter(i) for i in range(3 * count + 2 * (not added))]
    total = writer.inputs[1] if added else p[-2] * x + p[-1]
    for c, knot, width in zip(*(p[i : 3 * count : 3] for i in range(3)), strict=True):
        total = total + c * (width**2 + (x - knot) ** 2 + 1e-12) ** 0.5
    return writer.finish([total])


def friction() -> tuple[Tape, Parameters]:
    """A rounded step at zero speed, a wider one for stiction, and a viscous part that differs
    between the directions. It starts as zero."""
    writer = Writer(2)
    (speed, total), (coulomb, stribeck, uneven, *widths) = (
        writer.inputs,
        map(writer.parameter, range(5)),
    )
    sharp, wide = ((writer.call("exp", 2 * w) + speed**2) ** 0.5 for w in widths)
    tape = writer.finish(
        [total + coulomb * speed / sharp + stribeck * speed / wide + uneven * sharp]
    )
    return tape, Parameters(np.array([0.0, 0.0, 0.0, np.log(0.03), np.log(0.5)]))
