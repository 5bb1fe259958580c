"""Whether errors still depend on the inputs, at a false-alarm rate that coloured noise leaves
alone.

The errors are whitened first, and the signal that they are held against passes the same filter.
Each sum is then divided by its own spread, so noise whose size varies does no harm either.
"""

from statistics import NormalDist

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.estimation.noise import autoregression

MAX_ROWS = 50_000


class Whitened:
    """A series of errors, shape (rows,), through the inverse of its own autoregression."""

    def __init__(self, errors: Array) -> None:
        self._filter = np.append(1.0, np.negative(autoregression(standard(errors), 16)[0].ar))
        self.values = self.filtered(errors)

    def filtered(self, series: Array) -> Array:
        start = np.full(len(self._filter) - 1, np.nan)
        return standard(np.convolve(np.concatenate([start, series]), self._filter, "valid"))

    def against(self, signal: Array, lags: Indices) -> tuple[Array, Array]:
        return correlation(self.values, self.filtered(signal), lags)


def correlation(later: Array, earlier: Array, lags: Indices) -> tuple[Array, Array]:
    """The mean of ``later[k]·earlier[k - lag]`` for each lag, and its deviation if it is chance."""
    known = [(~np.isnan(series)).astype(float) for series in (later, earlier)]
    a, b = np.where(known[0], later, 0.0), np.where(known[1], earlier, 0.0)
    pairs, sums, squares = (
        np.array([_lagged_sum(x, y, lag) for lag in lags]) for x, y in (known, (a, b), (a**2, b**2))
    )
    pairs[pairs == 0] = np.nan
    # Where a few rows make the whole sum, its own spread would excuse any size; so cap that.
    return sums / pairs, np.sqrt(np.clip(squares / pairs, 0.5, 4.0) / pairs)


def nonlinear_parts(signal: Array) -> list[Array]:
    """Its square and its cube, less what is linear in it; none for a signal of two levels."""
    x, parts = standard(signal), []
    known = ~np.isnan(x)
    basis = [np.ones(len(x)), x]
    for part in (x * x, x * x * x) if known.any() else ():
        for other in basis:  # They are orthogonal.
            part = part - other * (part[known] @ other[known] / (other[known] @ other[known]))
        if part[known].std() > 1e-3:
            basis.append(part)
            parts.append(part)
    return parts


def unexplained(u: Array, y: Array, errors: Array, alarm: float = 1e-3) -> bool:
    """Whether any errors depend on past inputs, or nonlinearly on inputs or on the estimates."""
    u, y, errors, lags = u[:MAX_ROWS], y[:MAX_ROWS], errors[:MAX_ROWS], np.arange(13)
    scores: list[float] = []
    for measured, error in zip(y.T, errors.T, strict=True):
        if np.nanstd(error) > 1e-6:
            white, products = Whitened(error), _products(u, measured - error)
            # Under feedback, the input of the same sample answers to the noise.
            for signal, at in (*((x, lags[1:]) for x in u.T), *((x, lags) for x in products)):
                values, deviations = white.against(signal, at)
                scores += np.nan_to_num(np.abs(values) / deviations).tolist()
    return bool(scores) and max(scores) > quantile(alarm / len(scores))


def systematic_variance(u: Array, y: Array, errors: Array) -> Array:
    """How much of each output's errors is a fault of the model; 0 if they pass for noise."""
    found, n = np.zeros(y.shape[1]), min(len(y), 5000)
    for j in range(len(found)):
        if unexplained(u, y[:, [j]], errors[:, [j]]):
            signals = np.nan_to_num(
                [*map(standard, u[:n].T), *_products(u[:n], (y - errors)[:n, j])]
            )
            table = np.vstack([np.roll(signals, lag, axis=1) for lag in (0, 1, 2, 4, 8, 16)]).T
            known = ~np.isnan(errors[:n, j])
            table, error = table[known], errors[:n, j][known]
            fit, _, rank, _ = np.linalg.lstsq(table, error, rcond=1e-6)
            left = np.sum((error - table @ fit) ** 2) / max(len(error) - rank, 1)
            found[j] = max(np.mean(error**2) - left, 0.0)
    return found


def _products(u: Array, estimate: Array) -> list[Array]:
    estimate = standard(estimate)
    powers = [part for x in (*u.T, estimate) for part in nonlinear_parts(x)]
    return powers + [standard(x) * estimate for x in u.T]


def quantile(share: float) -> float:
    """The deviations that a normal variable exceeds, either way, in this share of cases."""
    return NormalDist().inv_cdf(1 - share / 2)


def standard(series: Array) -> Array:
    """At zero mean and unit variance; all NaN if it is constant."""
    known = series[~np.isnan(series)]
    if not len(known) or np.ptp(known) <= 1e-12 * np.abs(known).max():
        return np.full(len(series), np.nan)
    return np.asarray((series - known.mean()) / known.std())


def _lagged_sum(a: Array, b: Array, lag: int) -> float:
    return float(a[lag:] @ b[: max(len(b) - lag, 0)]) if lag >= 0 else _lagged_sum(b, a, -lag)


def follows_activity(estimates: Array, errors: Array, deviations: float = 3.0) -> bool:
    """Whether any errors are larger while their `estimates` move fast, as a model's own errors are
    and a disturbance's are not. Ranks are compared, so that a few upsets cannot decide it."""
    for estimate, error in zip(estimates[:MAX_ROWS].T, errors[:MAX_ROWS].T, strict=True):
        sizes = np.abs(Whitened(error).values)
        speeds = np.convolve(np.abs(np.diff(estimate, prepend=np.nan)), np.ones(5), "same")
        known = np.isfinite(sizes + speeds)
        ranks = (
            standard(np.searchsorted(np.sort(x), x) * 1.0) for x in (sizes[known], speeds[known])
        )
        if known.sum() > 20 and next(ranks) @ next(ranks) > deviations * np.sqrt(known.sum()):
            return True
    return False
