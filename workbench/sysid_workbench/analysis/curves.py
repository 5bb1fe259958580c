"""Static curves that a model has learned, and their chart."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.engine.algebra import Numeric
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.view import ChannelsView
from sysid_workbench.registry.views import Chart, Graph, Line

MAX_MARKED = 50
"""More knots than this are samples of a smooth curve."""


@dataclass(frozen=True, eq=False)
class LearnedCurve:
    """Straight pieces through the knots (`x`, `y`), each of shape (knots,); call it to evaluate it.

    Beyond the end knots it is flat if `saturating`, and otherwise goes straight on. `visited` is
    the range of the curve `name`'s `argument` in training: outside it, the data say nothing.
    """

    name: str
    argument: str
    x: Array
    y: Array
    saturating: bool
    visited: tuple[float, float]

    def __call__(self, x: ArrayLike) -> Array:
        at = np.asarray(x, dtype=float)
        at = np.clip(at, self.x[0], self.x[-1]) if self.saturating else at
        return np.asarray(Numeric().curve(at, list(self.x), list(self.y)))


class HasCurves(Protocol):
    """What the chart needs of a model."""

    @property
    def channels(self) -> ChannelsView: ...

    def curves(self) -> Mapping[str, LearnedCurve]: ...


def curve_chart(model: HasCurves) -> Chart:
    """Returns a graph for each of a `model`'s curves: solid where training used it, else dashed."""
    graphs = []
    for curve in model.curves().values():
        x = np.union1d(curve.x, curve.visited)
        used = x[(x >= curve.visited[0]) & (x <= curve.visited[1])]
        lines = [
            Line(x, curve(x), "not used in training", "dashed", None),
            Line(used, curve(used), "learned"),
        ]
        if len(curve.x) <= MAX_MARKED:
            lines.append(Line(curve.x, curve.y, "knots", "points"))
        graphs.append(Graph(model.channels.label(curve.argument), curve.name, lines))
    if not graphs:
        raise WorkbenchError("The model has no unknown function to plot.")
    return Chart("Learned functions", graphs)
