"""The PID that moved an input, from the log of its setpoint, its measurement and its output."""

from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array

LEAST_ROWS = 300
CLEAR = 0.8
"""A controller explains at least this share of its output's moves."""
FILTERS = (0.0, 1.0, 3.0, 10.0, 30.0)


class ControlLaw(NamedTuple):
    """``p·(weight·r - y) + i·Σe - d·Δy``, with the last term through a lag of `filter` samples.

    It explains this `share` of the variance of the input's moves.
    """

    p: float
    i: float
    d: float
    filter: float
    weight: float
    share: float


def control_law(u: Array, y: Array, r: Array) -> ControlLaw | None:
    """Each has the shape (samples,), with NaN where no controller acted. None if no law is clear.

    Compression blurs single moves, so those between means of several samples are tried too.
    """
    known = ~np.isnan(u + y + r)
    if known.sum() < 30:
        return None
    rows = np.arange(len(u))
    u, y, r = (np.interp(rows, rows[known], each[known]) for each in (u, y, r))
    breaks, terms = np.cumsum(~known), np.column_stack([u, -y, np.cumsum((r - y) * known), r])

    steps = bool(np.ptp(r))

    def fitted(span: int, lag: float | None = None) -> ControlLaw:
        table = terms if lag is None else np.column_stack([terms, _slope(-y, lag)])
        sums = np.cumsum(table - table[0], axis=0)
        moves = sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span]
        moves = moves[breaks[2 * span :] == breaks[: -2 * span]]
        # Small moves are mostly the compression's own error.
        largest = np.argsort(-np.abs(moves[:, 0]))[: max(LEAST_ROWS, len(moves) // 50)]
        share, gains = _regression(moves[largest]) if len(moves) > 20 else (0.0, np.zeros(3))
        if steps and gains[0] * (gains[2] - gains[0]) > 0:
            # No law weights its setpoint over 1. That is exact, and the measurement is blurred.
            on_error = np.delete(moves[largest], 3, axis=1)
            on_error[:, 1] += moves[largest, 3]
            share, gains = _regression(on_error)
            gains = np.insert(gains, 2, gains[0])
        p, i, of_setpoint, d = np.append(gains, 0.0)[:4].tolist()
        weight = float(np.clip(of_setpoint / p, 0, 1)) if steps and p else 1.0
        # The plant's inverse fits too, but it opposes its own integral or ignores the setpoint.
        inverse = i * span / (p or np.inf) < (0.05 if weight < 0.5 else -0.05)
        return ControlLaw(p, i * (p * i > 0), d, lag or 0.0, weight, share * (not inverse))

    spans = [2**k for k in range(8) if k == 0 or 30 * 2**k <= known.sum()]
    law, span = max(((fitted(s), s) for s in spans), key=lambda fit: round(fit[0].share, 4))
    other = max((fitted(span, lag) for lag in FILTERS), key=lambda each: each.share)
    law = other if 1 - other.share < (1 - law.share) / 2 - 1e-9 else law
    # A smaller or an opposed derivative is only the log's timing, or a filter on the measurement.
    law = law if law.d * law.p > 0.5 * law.p**2 else law._replace(d=0.0, filter=0.0)
    return law if law.share >= CLEAR else None


def _slope(values: Array, lag: float) -> Array:
    from scipy.signal import lfilter

    return np.asarray(lfilter([1, -1], [1 + lag, -lag], values - values[0]))


def _regression(moves: Array) -> tuple[float, Array]:
    """Of the first column on the others, without the one row in a hundred that it fits worst."""
    sizes, kept = np.abs(moves).max(axis=0) + 1e-300, np.ones(len(moves), dtype=bool)
    target, table = moves[:, 0] / sizes[0], moves[:, 1:] / sizes[1:]
    for _ in range(3):
        gains = np.linalg.lstsq(table[kept], target[kept], rcond=1e-9)[0]
        errors = np.abs(target - table @ gains)
        kept = errors <= np.quantile(errors, 0.99)
    share = 1 - np.sum(errors[kept] ** 2) / (np.sum(target[kept] ** 2) or np.nan)
    return float(np.nan_to_num(share)), gains * sizes[0] / sizes[1:]
