"""A regime table as a chart."""

from typing import TYPE_CHECKING, cast

import numpy as np

from sysid_workbench.analysis.responses import place_of
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.regime_table import RegimeTable
from sysid_workbench.registry.views import Chart, Graph, Line

if TYPE_CHECKING:
    import pandas as pd


def regime_map(table: RegimeTable, input: str | None = None, output: str | None = None) -> Chart:
    """The regimes' ranges on the two variables that part them most, and along the first of those
    each local model's numbers for one `input` and one `output`."""
    inputs, outputs = table.channels.u.names, table.channels.y.names
    input, output = inputs[place_of(inputs, input)], outputs[place_of(outputs, output, "output")]
    ranges = table.ranges.dropna()
    if ranges.empty:
        raise WorkbenchError("No regime holds a sample, so there is nothing to map.")
    by_name = ranges.groupby("variable", sort=False)
    whole = by_name["high"].max() - by_name["low"].min()
    parting = ((by_name["mean"].max() - by_name["mean"].min()) / whole).fillna(0.0)
    first, *others = parting.sort_values(ascending=False, kind="stable").index
    across = cast("pd.DataFrame", ranges.xs(first, level="variable"))
    if others:
        up = ranges.xs(others[0], level="variable")
        corners = {i: up.loc[i, ["low", "low", "high", "high", "low"]] for i in across.index}
    else:
        corners = {i: 100 * table.shares[i - 1] * np.array([0, 0, 1, 1, 0]) for i in across.index}
    own = cast("pd.DataFrame", table.dynamics.xs((output, input), level=("output", "input")))
    lacking = {i: ", no steady gain" if np.isnan(own["K"][i]) else "" for i in across.index}
    boxes = [
        Line(
            across.loc[i, ["low", "high", "high", "low", "low"]].to_numpy(float),
            np.asarray(heights, float),
            f"regime {i}: {100 * table.shares[i - 1]:.0f} %{lacking[i]}",
            colour=i - 1,
        )
        for i, heights in corners.items()
    ]
    graphs = [Graph(first, others[0] if others else "share of the data (%)", boxes)]
    graphs += [
        Graph(first, table.label(k), _crosses(across, own, k)) for k in ("K", "tau", "theta")
    ]
    return Chart(f"Regimes, {input} → {output}, with {100 * table.level:g} % intervals", graphs)


def _crosses(across: "pd.DataFrame", dynamics: "pd.DataFrame", key: str) -> list[Line]:
    """As wide as each regime, and as high as its interval; dashed if that has no ends."""
    lines = []
    for i, (left, middle, right) in zip(across.index, across.to_numpy(), strict=True):
        value, low, high = (float(dynamics[key + end][i]) for end in ("", " low", " high"))
        look, colour = "solid" if np.isfinite(high) else "dashed", i - 1
        lines += [
            Line(np.array([left, right]), np.full(2, value), "", look, colour),
            Line(np.full(2, middle), np.array([low, high]), "", look, colour),
            Line(np.array([middle]), np.array([value]), "", "points", colour),
        ]
    return lines
