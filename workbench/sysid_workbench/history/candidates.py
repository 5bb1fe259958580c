"""Which of a history's other tags help to predict an output."""

from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import bridged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.history.trend import Trend

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 20_000
EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128, 256])
"""A tag's past is its mean between each two of these numbers of rows ago."""


def rank_inputs(data: Dataset, output: str | None = None) -> "pd.DataFrame":
    """Returns a row for each input of the `data`, by how much it helps to predict the `output`.

    The first input is taken as given, and each further one is the best beside those above it.
    "explains %" is its share of what their past and the output's own leave unpredicted. An input
    is "useful" if that is beyond chance, and it does not "follow" the output more than it leads it,
    as a measurement downstream does.
    """
    import pandas as pd

    trend = Trend.of(data, None, output)
    data, edges = trend.data, EDGES[: max(np.sum(len(trend.y) >= 20 * EDGES), 3)]
    faults = np.cumsum(~trend.usable)
    rows = np.flatnonzero(faults[edges[-1] + 1 :] == faults[: -edges[-1] - 1]) + edges[-1] + 1
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    if len(rows) < 3 * len(edges) * min(len(data.inputs) + 1, 5):
        raise WorkbenchError("Too few usable samples to rank the inputs. Take a longer history.")

    def past(values: Array) -> Array:
        sums = np.append(0, np.cumsum(values - values.mean()))
        return np.asarray(-np.diff(sums[rows[:, None] - edges], axis=1) / np.diff(edges))

    y, *tags = bridged(np.column_stack([trend.y, data.u])).T
    own, pasts = np.column_stack([past(y), np.ones(len(rows))]), [past(tag) for tag in tags]
    # Prediction errors of real plants have heavy tails, so this is far above chi-squared's limit.
    chance, table = 10 * len(edges) / len(rows), list[tuple[str, float, bool, bool]]()
    target, left = _beyond(own, y[rows]), {j: _beyond(own, each) for j, each in enumerate(pasts)}
    while left:
        shares = {j: _share(left[j], target) for j in (left if table else [0])}
        j = max(shares, key=shares.__getitem__)
        itself = np.column_stack([pasts[j], np.ones(len(rows))])
        back = _share(_beyond(itself, own), _beyond(itself, tags[j][rows]))
        follows, taken = back > max(shares[j], chance), left.pop(j)
        useful = not table or (shares[j] > chance and not follows)
        table.append((data.inputs[j], 100 * shares[j], follows, useful))
        if useful:
            target, left = _beyond(taken, target), {k: _beyond(taken, x) for k, x in left.items()}
    frame = pd.DataFrame(table, columns=["input", "explains %", "follows", "useful"])
    return frame.sort_values("useful", ascending=False, kind="stable").set_index("input")


def _beyond(table: Array, target: Array) -> Array:
    """What a linear fit on the `table` leaves of the `target`."""
    return np.asarray(target - table @ np.linalg.lstsq(table, target, rcond=1e-8)[0])


def _share(table: Array, target: Array) -> float:
    return (
        float(1 - np.sum(_beyond(table, target) ** 2) / total) if (total := target @ target) else 0
    )
