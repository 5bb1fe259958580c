"""Angles and counters that were logged modulo a full turn."""

from collections.abc import Iterator

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data.samples import Samples
from sysid_workbench.data.sparse import is_sparse

_TURNS = {"2π": 2 * np.pi, "360": 360.0} | {str(2**bits): 2.0**bits for bits in range(8, 33)}


def wrapping(data: Samples) -> Iterator[str]:
    """A warning for each output that wraps around. An input may be a sawtooth on purpose."""
    for name, column in zip(data.outputs, data.y.T, strict=True):
        if np.count_nonzero(~np.isnan(column)) < 20 or is_sparse(column):
            continue
        span = np.nanmax(column) - np.nanmin(column)
        for turn, period in _TURNS.items():
            if 0.75 < span / period < 1.1 and len(at := _wraps(column / period)):
                times = "once," if len(at) == 1 else f"{len(at):,} times, first"
                yield (
                    f'"{name}" seems to be logged modulo {turn}: it wraps around {times} in sample '
                    f"{at[0]}. No model follows those jumps. Unwrap it first, as "
                    f"np.unwrap(y, period={turn.replace('π', ' * np.pi')}, axis=0) does."
                )


def _wraps(column: Array) -> Indices:
    """Where a signal in turns jumps, if it lies within one and moves smoothly around the circle."""
    rows = np.flatnonzero(~np.isnan(column))
    turns = column[rows]
    low, high, steps = turns.min(), turns.max(), np.diff(turns)
    excess = min(max(-low, high - 1), max(-0.5 - low, high - 0.5))
    jumps = np.abs(steps) > 0.5
    beside = jumps[1:] | jumps[:-1]
    if excess > 0.05 or not jumps.any() or beside.all():
        return rows[:0]
    # Unwrapped, a true wrap is as smooth as the rest, where a step of the plant is not.
    bends = np.abs(np.diff((steps - np.rint(steps)) / np.diff(rows)))
    usual = np.quantile(bends[~beside], 0.75)
    smooth = bends.mean() < 0.08 and bends[beside].mean() < 3 * usual + 0.02
    circles = len(np.unique(np.floor(8 * turns) % 8)) == 8
    # A heading may only waver about the seam. A switch overshoots its levels, or piles up on them.
    wavers = excess < 1e-4 and high - low > 0.98 and np.isin(turns, (low, high)).mean() < 0.2
    return rows[1:][jumps] if smooth and (circles or wavers) else rows[:0]
