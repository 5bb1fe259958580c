"""The membership functions of a fuzzy model."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from sysid_workbench.models.channels import at_lag
from sysid_workbench.models.model import Model
from sysid_workbench.plots import style


def plot_memberships(model: Model) -> Figure:
    """A panel for each regressor, with a curve for each rule, coloured by the word it started as.

    The shading is the channel's range in training.
    """
    panels: dict[tuple[str, int], list[tuple[float, float, str]]] = {}
    for rule in model.rules():
        for channel, lag, *shape in rule.conditions:
            panels.setdefault((channel, lag), []).append(tuple(shape))
    columns = 1 if len(panels) <= 3 else 2
    rows = math.ceil(len(panels) / columns)
    figure = style.new_figure(6.0 + 2 * columns, 0.6 + 2.0 * rows)
    for place, ((channel, lag), shapes) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        scale = model.channels.u if channel in model.inputs else model.channels.y
        low, high = (ends[scale.names.index(channel)] for ends in (scale.low, scale.high))
        axes.axvspan(low, high, color=style.LIGHT_GREY, alpha=0.3, linewidth=0)
        low, high = min(low, min(shapes)[0]), max(high, max(shapes)[0])
        x = np.linspace(low - (high - low) / 10, high + (high - low) / 10, 600)
        words = list(dict.fromkeys(word for _, _, word in sorted(shapes)))
        entries: dict[str, Artist] = {}
        for centre, width, word in sorted(shapes):
            degree = np.exp(-(((x - centre) / width) ** 2))
            colour = style.colour(words.index(word))
            entries[word] = axes.plot(x, degree, color=colour, linewidth=1.2)[0]
        axes.set_ylim(0, 1.05)
        unit = model.channels.units.get(channel)
        style.dress(axes, at_lag(channel, lag) + (f" ({unit})" if unit else ""), "membership")
        if any(words):
            style.legend(axes, [(entries[word], word) for word in words])
    simulated = bool(model.training and model.training.simulated)
    figure.suptitle(style.title(f"Memberships of {model.description}", simulated))
    return figure
