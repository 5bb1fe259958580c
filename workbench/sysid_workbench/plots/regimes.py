"""Clusters of the data, and the validities that grow from them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.multimodel.regimes import Regimes
from sysid_workbench.model.channels import at_lag
from sysid_workbench.model.model import Model
from sysid_workbench.plots import style
from sysid_workbench.plots.thinning import Span
from sysid_workbench.plots.timeline import Series, Strip, Timeline

if TYPE_CHECKING:
    import pandas as pd

MAX_POINTS = 5000
"""A scatter shows this many samples, evenly spread."""

MAX_VALIDITIES = 12
MAX_NAMED = 21
"""A legend names so many clusters."""

_MARKERS = "os^Dv"


def plot_validities(data: Dataset, model: Model | ArrayLike, *, span: Span = None) -> Figure:
    """Returns the first output of the `data` and the strongest validities, over any `span`.

    `model` may be the array that its `validities` returned, shape (samples, local models).
    """
    return validities_timeline(data, model).figure(span)


def validities_timeline(data: Dataset, model: Model | ArrayLike) -> Timeline:
    weights = model.validities(data) if isinstance(model, Model) else np.asarray(model, float)
    if weights.ndim != 2 or len(weights) != len(data):
        raise WorkbenchError(f"The validities must have the shape ({len(data)}, local models).")
    shown, title = np.arange(weights.shape[1]), "Validities, 1-step prediction"
    if len(shown) > MAX_VALIDITIES:
        totals = np.nansum(weights[:: len(weights) // MAX_POINTS + 1], axis=0)
        title += f": the {MAX_VALIDITIES} strongest of {len(shown)}"
        shown = np.sort(np.argsort(-totals)[:MAX_VALIDITIES])
    series = [
        Series(
            weights[:, i],
            style.colour(n),
            f"model {i + 1}",
            "solid" if n < len(style.PALETTE) else "dashed",
        )
        for n, i in enumerate(shown)
    ]
    output = Strip(data.label(data.outputs[0]), [Series(data.y[:, 0], style.GREY)])
    return Timeline(data, title, [output, Strip("validity", series, limits=(-0.03, 1.03))])


def plot_regime_now(
    data: Dataset,
    model: Model,
    *,
    memory: int = 10,
    noise: ArrayLike | None = None,
    span: Span = None,
) -> Figure:
    """Returns the first output of the `data` over any `span`, and the `model`'s `regime_now`.

    `memory` and `noise`, one number or of shape (outputs,), are those of `regime_now`.
    """
    return regime_now_timeline(data, model.regime_now(data, memory, noise)).figure(span)


def regime_now_timeline(data: Dataset, table: "pd.DataFrame") -> Timeline:
    regime, y, n = table["regime"].to_numpy(float), data.y[:, 0], table.shape[1] - 2
    looks = {i + 1: (style.colour(i), f"regime {i + 1}" * (i < MAX_NAMED)) for i in range(n)}
    if (regime == 0).any():
        looks[0] = style.GREY, "none fits"

    def coloured(values: Array) -> list[Series]:
        own = ((np.where(regime == i, values, np.nan), look) for i, look in looks.items())
        return [Series(points, *look, "points") for points, look in own]

    strips = [
        Strip(data.label(data.outputs[0]), [Series(y, style.LIGHT_GREY, width=0.8), *coloured(y)]),
        Strip("regime", coloured(regime), limits=(-0.3, n + 0.3)),
    ]
    return Timeline(data, "The regime whose local model predicts best", strips)


def plot_clusters(data: Dataset, regimes: Regimes, variables: Sequence[int] = (0, 1)) -> Figure:
    """Returns a scatter of the `regimes` that ``MultiModel.regimes`` found in the `data`.

    `variables` are the positions of two of ``regimes.variables``. A lone one is drawn against the
    first output.
    """
    _check(data, regimes)
    every = [*regimes.variables, Lagged("y", 0, 0)][: max(len(regimes.variables), 2)]
    if len(variables) != 2 or not all(0 <= i < len(every) for i in variables):
        raise WorkbenchError(f"variables must be two positions from 0 to {len(every) - 1}.")
    some = slice(None, None, len(regimes.rows) // MAX_POINTS + 1)
    rows, labels = regimes.rows[some], regimes.partition.memberships[some].argmax(axis=1)
    pair = [every[i] for i in variables]
    points = Record(data.u, data.y).columns(pair, rows)

    figure = style.new_figure(7.0, 4.8)
    figure.suptitle(style.title("Clusters", data.simulated))
    axes = figure.subplots()
    style.dress(axes, _label(data, pair[0]), _label(data, pair[1]), width=45)
    entries = _scatter(axes, points[:, 0], points[:, 1], labels, regimes.n_clusters)
    if len(regimes.variables) > 1:
        x, y = centres_of(data, regimes)[:, list(variables)].T
        look: dict[str, Any] = {"color": style.BLACK, "markeredgecolor": "white", "markersize": 12}
        entries.append((axes.plot(x, y, "X", **look)[0], "centres"))
    style.legend(axes, entries)
    return figure


def plot_regimes(data: Dataset, regimes: Regimes, *, span: Span = None) -> Figure:
    """Returns the first output of the `data` over any `span` of time, coloured by `regimes`."""
    return regimes_timeline(data, regimes).figure(span)


def regimes_timeline(data: Dataset, regimes: Regimes) -> Timeline:
    _check(data, regimes)
    y, labels = data.y[:, 0], np.full(len(data), -1)
    labels[regimes.rows] = regimes.partition.labels
    series = [Series(y, style.LIGHT_GREY, width=0.8)]
    for i in range(regimes.n_clusters):
        name = f"cluster {i + 1}" if i < MAX_NAMED else ""
        series.append(Series(np.where(labels == i, y, np.nan), style.colour(i), name, "points"))
    return Timeline(data, "Clusters along time", [Strip(data.label(data.outputs[0]), series)])


def _scatter(axes: Axes, x: Array, y: Array, labels: Indices, n: int) -> list[tuple[Line2D, str]]:
    entries = []
    for i in range(n):
        marker, own = _MARKERS[i % len(_MARKERS)], labels == i
        look: dict[str, Any] = {"color": style.colour(i), "markersize": 4, "markeredgewidth": 0}
        entries.append((axes.plot(x[own], y[own], marker, **look)[0], f"cluster {i + 1}"))
    return entries[:MAX_NAMED]


def centres_of(data: Dataset, regimes: Regimes) -> Array:
    """The clusters' centres in the units of the data, shape (clusters, variables)."""
    original = Record(data.u, data.y).columns(regimes.variables, regimes.rows)
    scaled, spread = regimes.features, np.ptp(regimes.features, axis=0)
    unit = np.ptp(original, axis=0) / np.where(spread > 0, spread, 1.0)
    return np.asarray(original[0] + unit * (regimes.partition.centres - scaled[0]))


def _label(data: Dataset, variable: Lagged) -> str:
    name = (data.inputs if variable.source == "u" else data.outputs)[variable.channel]
    return at_lag(name, variable.lag) + data.label(name).removeprefix(name)


def _check(data: Dataset, regimes: Regimes) -> None:
    if not isinstance(data, Dataset) or len(data) != len(regimes.record):
        raise WorkbenchError("Give the one Dataset in which these regimes were found.")
