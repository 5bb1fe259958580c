"""Orders by the ratio of instrumental determinants."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Indices,
    Lagged,
    Lags,
    OrderCurve,
    Record,
    WorkbenchError,
    report,
    setting,
)

CHANCE = 0.002
"""The probability with which a test may take chance for a higher order."""
INSTRUMENTS = 30
"""The past inputs that a test reads, if each has ten samples."""
MAX_ROWS = 8000
"""A test reads at most so many rows."""


@dataclass(frozen=True)
class DeterminantRatio:
    """The rank of the inputs' correlation with the lags, as in Elfelly et al. (2008).

    Q_m = ZᵀX/n, with z = [u(t), …, u(t-2m+1)] and x = [y(t), u(t), …, y(t-m+1), u(t-m+1)], is
    singular once m passes the order. Output noise does not bias it. The test of significance gives
    z more past inputs, since a slow mode shows in the older ones.
    """

    kind: ClassVar[str] = "order_estimator"
    name: ClassVar[str] = "rdi"
    title: ClassVar[str] = "Determinant ratio"
    max_order: int = setting(
        5, at_least=1, at_most=30, label="Highest order", help="The highest order to try."
    )
    rule: str = setting(
        "significance",
        choices=("significance", "rise"),
        help="The last Q_m that is significantly regular, or the paper's first tenfold rise.",
    )

    def estimate(self, record: Record, rows: Indices, lags: Lags) -> OrderCurve:
        if record.u.shape[1] != 1 or record.y.shape[1] > 1:
            raise WorkbenchError('"rdi" is for one input and one output. Use "bic" for these data.')
        orders = range(1, self.max_order + 2)
        # The test assumes a delay of one sample, so shift u by the rest.
        late = int(lags.nk[0] == 0)
        first, fewest = lags.nk[0] - 1 + late, 2 * orders[-1]
        u = [Lagged("u", 0, first + lag) for lag in range(max(fewest, INSTRUMENTS))]
        y = [Lagged("y", 0, late + lag) for lag in range(orders[-1])]
        rows = np.intersect1d(rows, record.complete(u[:fewest] + y))
        if len(rows) < 2 * fewest:
            raise WorkbenchError(
                f"Too few samples to estimate an order: {len(rows)}. Lower max_order, or use fewer "
                "clusters."
            )
        u = u[: max(fewest, len(rows) // 10)]
        us, ys = (t - np.nanmean(t, axis=0) for t in (record.columns(v, rows) for v in (u, y)))
        us = np.nan_to_num(us)  # An instrument that is missing only says nothing.
        pairs = [(us[:, : 2 * m], np.c_[ys[:, :m], us[:, :m]]) for m in orders]
        sizes = [max(np.linalg.slogdet(z.T @ x / len(z))[1], -300.0) for z, x in pairs]
        ratios = np.exp(-np.diff(sizes))
        if self.rule == "rise":
            order = int(np.argmax(ratios >= 10 * np.r_[1.0, ratios[:-1]])) + 1
        else:
            order = _least_order(us[:MAX_ROWS], ys[:MAX_ROWS], rows[:MAX_ROWS])
        return OrderCurve(order, tuple(ratios.tolist()), "RDI", logarithmic=True)


def _least_order(us: Array, ys: Array, rows: Indices) -> int:
    """The first order that no higher one significantly beats, in distance from singularity."""
    from scipy.special import chdtri

    highest = ys.shape[1] - 1
    basis, strengths, _ = np.linalg.svd(us, full_matrices=False)
    z = basis[:, strengths > 1e-8 * strengths[0]]
    left = [_distance(z, ys[:, : m + 1], us[:, 1 : m + 1], rows) for m in range(1, highest + 1)]
    return next(
        m + 1
        for m in range(highest)
        if all(left[m] - left[k] < chdtri(2 * (k - m), CHANCE) for k in range(m + 1, highest))
    )


def _distance(z: Array, ys: Array, us: Array, rows: Indices) -> float:
    """How far Zᵀ[ys, us] is from singular, as the χ² of Hansen's test.

    Some combination of the columns is then the plant's equation, whose errors owe nothing to z.
    Those errors are coloured, so their correlations with z are weighted by their covariance.
    """
    report()
    x = np.c_[ys, us]
    q, weight, least = z.T @ x, np.eye(z.shape[1]), np.inf
    for _ in range(6):
        errors = x @ np.append(1.0, -np.linalg.lstsq(weight @ q[:, 1:], weight @ q[:, 0])[0])
        if np.mean(errors**2) < 1e-20 or not z.size:
            return 0.0
        variances, axes = np.linalg.eigh(_covariance(z, errors, rows))
        weight = (axes / np.sqrt(np.maximum(variances, 1e-8 * variances[-1]))).T
        least = min(least, float(np.sum((weight @ (z.T @ errors)) ** 2)))
    return least


def _covariance(z: Array, errors: Array, rows: Indices, reach: int = 40) -> Array:
    """That of zᵀ·errors, from the errors' autocovariance up to this `reach`."""
    from scipy.signal import fftconvolve, windows

    at = np.cumsum(np.minimum(np.diff(rows, prepend=rows[0]), reach + 1))
    spread = np.zeros((at[-1] + 1, 2 + z.shape[1]))
    spread[at] = np.c_[errors, np.ones(len(at)), z]
    padded = np.pad(spread[:, :2], ((reach, reach), (0, 0)))
    sums, counts = (np.correlate(padded[:, j], spread[:, j]) for j in (0, 1))
    window = sums / np.maximum(counts, 1) * windows.parzen(2 * reach + 1)
    # Where rows are scattered, these covariances may belong to no spectrum. White noise mends that.
    spectrum = np.fft.rfft(np.roll(np.pad(window, (0, 6 * reach)), -reach)).real
    window[reach] += 2 * max(-spectrum.min(), 0.0)
    return np.asarray(z.T @ fftconvolve(spread[:, 2:], window[:, None], "same", axes=0)[at])
