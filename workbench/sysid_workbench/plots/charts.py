"""The charts that families declare, such as memberships and learned functions."""

import math

from matplotlib.figure import Figure

from sysid_workbench.analysis.curves import curve_chart
from sysid_workbench.families.fuzzy.rules import membership_chart
from sysid_workbench.families.multimodel.regime_map import regime_map
from sysid_workbench.model.model import Model
from sysid_workbench.plots import style
from sysid_workbench.registry.views import Chart

_STYLES = {"solid": "-", "dashed": "--", "points": "o"}


def plot_memberships(model: Model) -> Figure:
    """Returns a panel for each regressor of a fuzzy `model`, with a curve for each rule.

    A curve is coloured by the word that it started as. The shading is the range in training.
    """
    return plot_chart(membership_chart(model), model)


def plot_curves(model: Model) -> Figure:
    """Returns a panel for each function of a grey-box `model`: solid where training used it."""
    return plot_chart(curve_chart(model), model)


def plot_regime_map(model: Model, input: str | None = None, output: str | None = None) -> Figure:
    """Returns the `regime_table` of a `model` as a map, for one `input` and one `output`.

    Each box is a regime's range. Each cross is as wide, and as high as its number's interval.
    """
    return plot_chart(
        regime_map(model.best_single.regime_table(), input, output), model.best_single
    )


def plot_chart(chart: Chart, model: Model) -> Figure:
    """Returns the figure of a `chart` that a family has made of a `model`."""
    columns = min(len(chart.graphs), 2)
    rows = math.ceil(len(chart.graphs) / columns)
    figure = style.new_figure(4.0 + 2.2 * columns, 0.9 + 2.4 * rows)
    for place, graph in enumerate(chart.graphs, 1):
        axes, entries = figure.add_subplot(rows, columns, place), {}
        if graph.shaded:
            axes.axvspan(*graph.shaded, color=style.LIGHT_GREY, alpha=0.3, linewidth=0)
        for x, y, label, look, colour in graph.lines:
            shade = style.GREY if colour is None else style.colour(colour)
            entries[label] = axes.plot(x, y, _STYLES[look], color=shade, markersize=4)[0]
        style.dress(axes, graph.x, graph.y)
        if any(entries):
            style.legend(
                axes, [(line, label) for label, line in entries.items() if label], 90 // columns
            )
    figure.suptitle(style.title(chart.title, bool(model.training and model.training.simulated)))
    return figure
