"""Comparisons of many models: a search's candidates, and networks of several depths."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sysid_workbench.families.neural.depth import DepthStudy
from sysid_workbench.plots.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    VERMILION,
    new_figure,
    plain,
)
from sysid_workbench.selection.result import LEARNED

_ROLES = {
    "": ("other candidates", GREY, ".", 30),
    "member": ("committee members", BLUE, "o", 30),
    "baseline": ("linear ARX", ORANGE, "s", 70),
    "equations": ("your equations", PURPLE, "^", 70),
    "best single": ("best single model", GREEN, "D", 70),
    "best": ("best", VERMILION, "*", 200),
}


def plot_search(result: Any) -> Figure:
    """Returns the error of each candidate in a `result` of `identify` against its size."""
    figure = new_figure(7.0, 4.2)
    axes = figure.subplots()
    table, error = result.table, result.ranked_by
    scored = table[np.isfinite(table[error]) & ((table["rejected"] == "") | (table["role"] != ""))]
    for role, (label, shade, marker, size) in _ROLES.items():
        rows = scored[scored["role"] == role]
        if len(rows):
            points = rows["parameters"].to_numpy(float), 100 * rows[error].to_numpy(float)
            label += LEARNED * bool(role and rows["model"].str.endswith(LEARNED).all())
            axes.scatter(*points, s=size, color=shade, marker=marker, label=label)
    training = result.best_single.training
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="parameters",
        ylabel="RMSE (% of the output's deviation)",
        title=f"Free run on held-back training data{' (simulated)' if training.simulated else ''}: "
        f"{len(scored)} of {len(table)} candidates",
    )
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("{x:g}" if high < 8 * low else "")
    axes.grid(alpha=0.3)
    if len(scored):
        axes.legend()
    return figure


def plot_depths(study: DepthStudy) -> Figure:
    """Returns each seed's error at each depth of a `study`, to set spread against differences."""
    test, seeds = study.test, study.rmse.shape[1]
    figure = new_figure(3.5 + 2.5 * len(test.outputs), 3.8)
    places = np.arange(len(study.depths))
    for j, axes in enumerate(figure.subplots(1, len(test.outputs), squeeze=False)[0]):
        rmse = study.rmse[:, :, j]
        beside = places[:, None] + np.linspace(-0.12, 0.12, seeds + 2)[1:-1]
        axes.plot(beside.ravel(), rmse.ravel(), "o", color=BLUE, alpha=0.7, label="one seed")
        axes.hlines(np.median(rmse, axis=1), places - 0.25, places + 0.25, BLACK, label="median")
        axes.set_xticks(places, map(str, study.depths))
        axes.set(xlabel="hidden layers", ylabel=plain(f"RMSE of {test.label(test.outputs[j])}"))
        axes.set_ylim(0, 1.1 * rmse[np.isfinite(rmse)].max(initial=1e-12))
        axes.grid(axis="y", alpha=0.3)
    axes.legend()
    figure.suptitle(
        f"Free run on test data{' (simulated)' if test.simulated else ''}, {seeds} seeds"
    )
    return figure
