"""The stretches of a history in which something from outside moved the plant."""

import warnings
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data import Dataset
from sysid_workbench.data.stretches import runs
from sysid_workbench.engine.record import Record
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.feedback import find_feedback
from sysid_workbench.history.trend import Trend

EVIDENT = 4.0
"""The output must answer the moves by so many deviations of what it does by itself."""
BEFORE, AFTER = 2, 7
"""An experiment begins and ends so many response times from its moves."""
MAX_KEPT = 20


class Found(NamedTuple):
    """The rows from `first` to `stop`. The output answers within `response` rows, and the
    `information` is the sum of its answers' squares, in deviations of its own wandering."""

    first: int
    stop: int
    response: int
    information: float


def find_experiments(
    data: Dataset, input: str | None = None, output: str | None = None
) -> list[Dataset]:
    """Returns the stretches of the `data` that tell most about one path, the best first.

    They hold moves of the `input` by hand, or of the `output`'s setpoint; by default each is the
    first. Shutdowns, saturation, frozen values and gaps are left out. If nothing determines the
    path, the list is empty, and a warning says what test would.
    """
    found, why_none = _found(Trend.of(data, input, output))
    if not found:
        warnings.warn(why_none, WorkbenchWarning, stacklevel=2)
    return found


def required_experiments(data: Dataset) -> list[Dataset]:
    """The best of the first path's experiments. It is an error if there are none."""
    found, why_none = _found(Trend.of(data, None, None))
    if not found:
        raise WorkbenchError(why_none)
    return found[:MAX_KEPT]


def _found(trend: Trend) -> tuple[list[Dataset], str]:
    found = [
        trend.data[first:stop].replace(name=trend.title(first))
        for first, stop, *_ in experiments_in(trend)
    ]
    return found, "" if found else " ".join([*trend.left_out(), advice(trend)])


def experiments_in(trend: Trend) -> list[Found]:
    y = np.where(trend.usable, trend.y, np.nan)
    information, wanted, response = np.zeros(len(y)), np.zeros(len(y), dtype=bool), np.zeros(len(y))
    for moves, is_setpoint in _moves(trend):
        lag, gain, wander = _answer(moves, y)
        if not lag:
            continue
        level = np.cumsum(moves) * (1.0 if is_setpoint else gain)
        recent = np.abs(level - np.append(np.zeros(lag), level[:-lag])) / wander
        active = recent > min(1.0, 0.3 * recent.max())
        near = _widened(active, BEFORE * lag + 10, (AFTER - 1) * lag + 20)
        information, wanted = information + active * recent**2 / lag, wanted | near
        response[near] = np.maximum(response[near], lag)
    found = []
    for first, stop in runs(wanted & trend.usable):
        lag = int(response[first:stop].max())
        edges = np.linspace(first, stop, -(-(stop - first) // max(2000, 24 * lag)) + 1).astype(int)
        found += [
            Found(a, b, lag, float(information[a:b].sum()))
            for a, b in pairwise(edges.tolist())
            if b - a >= max(20, lag)
        ]
    best = max((each.information for each in found), default=0.0)
    return sorted((f for f in found if f.information > best / 1000), key=lambda f: -f.information)


def advice(trend: Trend) -> str:
    """Why the history does not determine the plant, and the test that would."""
    moved, held = trend.names
    rows = trend.controlled if trend.controlled.any() else trend.usable
    if rows.sum() < 20:
        return f'Too little is left to tell how "{held}" answers "{moved}". Take a longer history.'
    errors = (trend.y - np.nan_to_num(trend.r * trend.controlled))[rows]
    ways = [f'the setpoint of "{held}" by about {_round(5 * errors.std())}'] * bool(
        trend.controlled.any()
    )
    size = f" by about {_round(3 * spread)}" if (spread := trend.u[rows].std()) else ""
    return (
        f'The history cannot determine how "{held}" answers "{moved}": no move by hand or of the '
        f"setpoint stands out from the upsets. To settle it, step "
        + ", or ".join([*ways, f'"{moved}" in manual{size}'])
        + f', if the plant allows that. Go up and back twice, and wait each time until "{held}" '
        "has settled."
    )


def _moves(trend: Trend) -> list[tuple[Array, bool]]:
    """The moves from outside, and whether they are a setpoint's: first the input's, by hand."""

    def within(values: Array, rows: Mask) -> Array:
        rows = rows & trend.usable
        return np.nan_to_num(np.diff(values, prepend=np.nan) * (rows & np.roll(rows, 1)))

    by_hand = within(trend.u, ~trend.automatic)
    if trend.data.mode is None and np.isnan(trend.r).all() and np.mean(by_hand != 0) > 0.5:
        u, y = (np.where(trend.usable, x, np.nan)[:, None] for x in (trend.u, trend.y))
        if find_feedback(Record(u, y)).controlled:  # Only its leaps can be an operator's.
            by_hand *= np.abs(by_hand) > 10 * np.median(np.abs(by_hand))
    unknown = trend.automatic & np.isnan(trend.r)
    if (kicks := within(trend.u, unknown)).any():
        by_hand += kicks * (np.abs(kicks) > 10 * np.median(np.abs(kicks[kicks != 0])))
    return [(by_hand, False), (within(trend.r, trend.automatic), True)]


def _answer(moves: Array, y: Array) -> tuple[int, float, float]:
    """The rows within which the output answers the moves, its gain by then, and how far it wanders
    by itself in that time. The rows are 0 if no answer is evident."""
    at, n = np.flatnonzero(moves), len(y)
    steps = np.abs(np.diff(y))
    if not (len(at) and (steps > 0).any()):
        return 0, 0.0, 0.0
    least, found = max(np.quantile(steps[steps > 0], 0.05), np.nanstd(y) / 300), []
    for lag in np.unique(np.geomspace(2, max(n / 4, 3), 40).astype(int)).tolist():
        changes = np.append(y[lag:] - y[:-lag], np.full(lag, np.nan))
        known = at[~np.isnan(changes[at - 1])]
        if len(known):
            # The calmest third of the changes has no answer in it.
            wander = max(2.32 * np.nanquantile(np.abs(changes[:: n // 20_000 + 1]), 1 / 3), least)
            energy = moves[known] @ moves[known]
            gain = moves[known] @ changes[known - 1] / energy
            found.append((abs(gain) * energy**0.5 / wander, lag, float(gain), float(wander)))
    if (best := max(found, default=(0.0,))[0]) < EVIDENT:
        return 0, 0.0, 0.0
    return next(each[1:] for each in found if each[0] >= 0.85 * best)


def _widened(mask: Mask, before: int, after: int) -> Mask:
    counts, rows = np.append(0, np.cumsum(mask)), np.arange(len(mask))
    return np.asarray(
        counts[(rows + before + 1).clip(0, len(mask))] > counts[(rows - after).clip(0)]
    )


def _round(size: float) -> str:
    return f"{float(f'{size:.2g}'):g}"
