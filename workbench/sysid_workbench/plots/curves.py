"""The functions that a grey box has learned."""

import math

import numpy as np
from matplotlib.figure import Figure

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.models.model import Model
from sysid_workbench.plots import style


def plot_curves(model: Model) -> Figure:
    """A panel for each unknown function: solid where the training run used it, dashed elsewhere."""
    curves = model.curves()
    if not curves:
        raise WorkbenchError("The equations have no unknown function to plot. See model.values().")
    columns = 2 if len(curves) == 4 else min(len(curves), 3)
    rows = math.ceil(len(curves) / columns)
    figure = style.new_figure(max(3.6 * columns, 6.0), 0.8 + 2.5 * rows)
    for place, curve in enumerate(curves.values(), 1):
        axes = figure.add_subplot(rows, columns, place)
        x = np.union1d(curve.x, curve.visited)
        used = x[(x >= curve.visited[0]) & (x <= curve.visited[1])]
        entries = [
            (
                axes.plot(x, curve(x), "--", color=style.GREY, linewidth=1)[0],
                "not used in training",
            ),
            (axes.plot(used, curve(used), color=style.BLUE, linewidth=2)[0], "learned"),
            (axes.plot(curve.x, curve.y, "o", color=style.BLUE, markersize=4)[0], "knots"),
        ]
        unit = model.channels.units.get(curve.argument)
        style.dress(axes, curve.argument + (f" ({unit})" if unit else ""), curve.name)
    style.legend(figure, entries)
    simulated = bool(model.training and model.training.simulated)
    figure.suptitle(style.title("Learned functions", simulated))
    return figure
