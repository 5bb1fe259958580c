"""Whether a loop's error swings with a steady period."""

from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Mask

PERSISTS = 0.3
"""The autocorrelation must swing by this much either way, in its second period."""


class Oscillation(NamedTuple):
    """Its `period` in the log's unit of time, and its `amplitude` in the output's unit."""

    period: float
    amplitude: float


def oscillation(errors: Array, rows: Mask, step: float) -> Oscillation | None:
    """By the zeros of the errors' autocorrelation in these `rows`, which noise does not disturb
    (Thornhill, Huang & Zhang, 2003). The record must hold four periods."""
    from scipy.signal import correlate

    if (n := int(rows.sum())) < 40:
        return None
    # A few large upsets must not hide a cycle that goes on all the time.
    own = np.clip(errors[rows], *np.quantile(errors[rows], [0.02, 0.98]))
    padded = np.zeros(len(rows))
    padded[rows] = own - own.mean()
    sums = correlate(padded, padded, method="fft")[len(rows) - 1 :][: 2 * n // 3]
    if sums[2] <= 0 and abs(sums[1]) < PERSISTS * sums[0]:
        return None
    zeros = np.flatnonzero(np.diff(sums > 0))[:5]
    if len(zeros) < 4 or np.diff(zeros).min() < 2:
        return None
    halves = np.diff(zeros + sums[zeros] / (sums[zeros] - sums[zeros + 1]))
    swing = (sums[zeros[1] : zeros[2]].max() - sums[zeros[0] : zeros[1] + 1].min()) / 2
    later = np.abs(sums[zeros[2] : zeros[3] + 1]).max()
    if halves.std() > halves.mean() / 3 or min(swing, 1.5 * later) < PERSISTS * sums[0]:
        return None
    return Oscillation(float(2 * halves.mean() * step), float(np.sqrt(2 * swing / n)))
