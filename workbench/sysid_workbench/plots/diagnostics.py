"""Residual tests, order curves and the learning curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sysid_workbench.analysis.residuals import CONFIDENCE, Correlation, ResidualTests
from sysid_workbench.analysis.validation import Validation
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.model import Model
from sysid_workbench.plots import style
from sysid_workbench.registry.problems import OrderCurve


def plot_residuals(validation: Validation | ResidualTests, output: str | None = None) -> Figure:
    """Returns the residual tests of a `validation` for one `output`, by default the first.

    Of the tests for nonlinearity, only the one that comes out worst is shown.
    """
    tests = validation.residuals if isinstance(validation, Validation) else validation
    if tests is None:
        raise WorkbenchError("The model diverged on these data, so there are no residuals to test.")
    output = tests.correlations[0].output if output is None else output
    shown = [c for c in tests.correlations if c.output == output]
    if not shown:
        raise WorkbenchError(f'No output is named "{output}".')
    powers = [c for c in tests.nonlinear if c.output == output]
    shown += sorted(powers, key=lambda c: c.excess)[-1:]
    figure, panels = _grid(len(shown))
    figure.suptitle(style.title(f"Residuals of {output}, {tests.kind}", tests.simulated))
    for axes, correlation in zip(panels, shown, strict=True):
        entries = _correlation(axes, correlation)
    style.legend(figure, entries)
    return figure


def plot_orders(curves: OrderCurve | Sequence[OrderCurve], *, simulated: bool = False) -> Figure:
    """Returns the `curves` of ``MultiModel.orders``, titled as `simulated` if the data were."""
    curves = [curves] if isinstance(curves, OrderCurve) else curves
    figure, panels = _grid(len(curves))
    figure.suptitle(style.title("Order estimates", simulated))
    for i, (axes, curve) in enumerate(zip(panels, curves, strict=True)):
        style.dress(axes, "order", curve.label, width=22)
        axes.plot(range(1, len(curve.values) + 1), curve.values, "o-", color=style.colour(i))
        axes.axvline(curve.order, color=style.GREY, linestyle="--", linewidth=1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if curve.logarithmic and any(value > 0 for value in curve.values):
            axes.set_yscale("log")
        where = f"cluster {i + 1}: " if len(curves) > 1 else ""
        axes.set_title(f"{where}order {curve.order}", fontsize="medium")
    return figure


def plot_learning(model: DynamicModel) -> Figure:
    """Returns a `model`'s error after each training step, and that on any held-back rows."""
    training = model.training if isinstance(model, Model) else None
    if training is None or not len(training.curve):
        raise WorkbenchError("This model was not trained in steps, so it has no learning curve.")
    figure = style.new_figure(7.0, 3.6)
    figure.suptitle(style.title(f"Learning curve, {training.criterion}", training.simulated))
    axes, entries = figure.subplots(), []
    style.dress(axes, "training step", "RMSE in scaled units")
    for i, (curve, name) in enumerate(
        [(training.curve, "training"), (training.held_back, "held back")]
    ):
        if len(curve):
            marker = "o" if len(curve) < 30 else ""
            line = axes.plot(np.arange(len(curve)) + 1, curve, marker=marker, color=style.colour(i))
            entries.append((line[0], name))
    if training.curve.max() > 10 * training.curve.min() > 0:
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend(axes, entries)
    return figure


def _grid(n: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if n == 4 else min(n, 3)
    rows = -(-n // columns)
    figure = style.new_figure(8.0, 1.3 + 2.0 * rows)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(n)]


def _correlation(axes: Axes, c: Correlation) -> list[tuple[Any, str]]:
    style.dress(axes, "lag (samples)")
    name = "autocorrelation" if c.input is None else f"with {c.input}"
    axes.set_title(style.plain(style.wrapped(name, 26)), fontsize="medium")
    band = axes.fill_between(c.lags, -c.band, c.band, color=style.SKY, alpha=0.3, linewidth=0)
    outside = np.abs(c.values) > c.band
    axes.vlines(c.lags, 0, c.values, color=style.GREY, linewidth=0.6)
    inner = axes.plot(c.lags[~outside], c.values[~outside], "o", color=style.BLUE, markersize=3)
    outer = axes.plot(c.lags[outside], c.values[outside], "D", color=style.VERMILION, markersize=3)
    return [(band, f"{100 * CONFIDENCE:g} % band"), (inner[0], "within"), (outer[0], "outside")]
