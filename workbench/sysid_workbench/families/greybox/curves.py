"""What a fitted grey box has learned, in the user's units."""

import numpy as np

from sysid_workbench.analysis.curves import LearnedCurve
from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import System
from sysid_workbench.families.greybox.coefficients import Coefficients


def constants_of(system: System) -> dict[str, float]:
    block, values = _coefficients(system)
    named = zip(block.names, values.tolist(), strict=False)
    return {name: value for name, value in named if name != "0"}


def curves_of(system: System) -> dict[str, LearnedCurve]:
    block, values = _coefficients(system)
    curves = {}
    for knots in block.curves:
        x, y = values[knots.first :][: 2 * knots.count].reshape(2, -1)
        shape = knots.saturating, knots.visited
        curves[knots.name] = LearnedCurve(knots.name, knots.argument, x, y, *shape)
    return curves


def _coefficients(system: System) -> tuple[Coefficients, Array]:
    node = system.nodes[0]
    assert isinstance(node.block, Coefficients)
    return node.block, node.block.evaluate(np.empty((1, 0)), system.values(node))[0]
