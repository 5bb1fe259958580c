"""Outputs that a sensor or a stop holds within limits."""

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.tape import Writer

LEAST_SHARE = 0.01


def saturation(y: Array) -> Formula | None:
    """Returns a block that holds the outputs within the limits that `y`, shape (rows, outputs),
    clearly meets; None if it meets none."""
    limits = [(_limit(-column, -1), _limit(column, 1)) for column in y.T]
    if all(ends == (None, None) for ends in limits):
        return None
    writer = Writer(len(limits))
    held = (writer.clip(x, *ends) for x, ends in zip(writer.inputs, limits, strict=True))
    return Formula(writer.finish(held))


def unclipped(column: Array) -> Array:
    """Returns a copy with gaps where it meets a limit, beyond which the plant may lie."""
    ends = [end for end in (_limit(-column, -1), _limit(column, 1)) if end is not None]
    return np.where(np.isin(column, ends), np.nan, column)


def _limit(column: Array, sign: int) -> float | None:
    """The largest value, if far more samples have it than any value just below. A record that
    starts there may be at rest, so those first samples do not count."""
    column = column[~np.isnan(column)]
    values, counts = np.unique(column, return_counts=True)
    later = counts[-1] - np.argmax(column != values[-1])
    piled = later > max(LEAST_SHARE * counts.sum(), 5 * counts[-6:-1].max(initial=1))
    return sign * float(values[-1]) if piled and len(values) > 20 else None


def resolution(column: Array) -> float:
    """Returns the least change that a sensor reports, if it mostly repeats its last value, as a
    coarse one or one with a deadband does; otherwise 0."""
    changes = np.abs(np.diff(column[~np.isnan(column)]))
    moves = changes[changes > 0]
    return float(moves.min()) if 5 <= len(moves) < len(changes) / 2 else 0.0
