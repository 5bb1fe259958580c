"""Panels along time, which draw a million samples as fast as a thousand."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.plots import style

Span = tuple[float | None, float | None] | None
"""The first and last time to show; None leaves an end open."""

COLUMNS = 700
"""About the width of a panel in pixels."""


class Timeline:
    """A figure with a panel for each label, over the rows of the data that lie in `span`."""

    def __init__(self, data: Dataset, labels: list[str], title: str, span: Span) -> None:
        self.rows = _rows_in(data.time, span)
        self.time = data.time[self.rows]
        self._edges = None
        if len(self.time) > 4 * COLUMNS:
            bounds = np.linspace(self.time[0], self.time[-1], COLUMNS, endpoint=False)
            self._edges = np.unique(np.searchsorted(self.time, bounds))
        height = max(3.6, 1.0 + len(labels) * (1.8 if len(labels) < 5 else 1.1))
        self.figure = style.new_figure(8.0, height)
        self.figure.suptitle(style.title(title, data.simulated))
        # Shared axes would cost the square of their number, and the limits are known.
        self.panels: list[Axes] = list(self.figure.subplots(len(labels), squeeze=False)[:, 0])
        if len(labels) > 4:  # Fitting the margins to so many panels would double the time.
            self.figure.suptitle(self.figure.get_suptitle(), y=1 - 0.08 / height)
            self.figure.set_layout_engine(None)
            self.figure.subplots_adjust(0.24, 0.55 / height, 0.98, 1 - 0.65 / height, hspace=0.3)
        for axes, label in zip(self.panels, labels, strict=True):
            style.dress(axes, y=label, width=20 if len(labels) > 1 else 30)
            if len(labels) > 4:  # The panels are too low for upright names.
                lines = style.plain(textwrap.fill(label, 20))
                axes.set_ylabel(lines, rotation=0, ha="right", va="center", fontsize="small")
            if len(self.time) > 1:
                axes.set_xlim(self.time[0], self.time[-1])
            axes.tick_params(labelbottom=axes is self.panels[-1])
        self.panels[-1].set_xlabel(style.plain(data.label("time")))

    def line(self, axes: Axes, values: Array, **look: Any) -> Line2D:
        """Draw a series. Where samples crowd, their least and greatest stand for each column."""
        values = values[self.rows]
        look = {"linewidth": 1.2} | look
        if self._edges is None:
            known = np.pad(~np.isnan(values), 1)
            alone = known[1:-1] & ~known[:-2] & ~known[2:]  # A line would not show these.
            if alone.any():
                look |= {"marker": "o", "markersize": 3, "markevery": alone}
            return axes.plot(self.time, values, **look)[0]
        time, low, high = self._extremes(values, values)
        outline = np.column_stack([low, high])
        outline[1::2] = outline[1::2, ::-1].copy()  # Up one column and down the next.
        look["drawstyle"] = "default"
        return axes.plot(np.repeat(time, 2), outline.ravel(), **look)[0]

    def band(self, axes: Axes, low: Array, high: Array, colour: str) -> Any:
        """Shade between two series."""
        parts = self.time, low[self.rows], high[self.rows]
        shown = parts if self._edges is None else self._extremes(*parts[1:])
        return axes.fill_between(*shown, color=colour, alpha=0.25, linewidth=0)

    def _extremes(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        edges: Any = self._edges
        return self.time[edges], np.fmin.reduceat(low, edges), np.fmax.reduceat(high, edges)


def _rows_in(time: Array, span: Span) -> slice:
    start, end = (None, None) if span is None else span
    first = 0 if start is None else int(np.searchsorted(time, start))
    stop = len(time) if end is None else int(np.searchsorted(time, end, side="right"))
    if first >= stop:
        raise WorkbenchError(
            f"No sample lies between {start} and {end}; the times run from {time[0]:g} to "
            f"{time[-1]:g}."
        )
    return slice(first, stop)
