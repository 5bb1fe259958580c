"""The likelihood of a linear model on some rows of a record, with noise of unknown origin.

The model is ``A·y = B·u + c + w + A·e/D``. w enters the plant's dynamics, and e is the sensor's
noise, coloured by ``D = 1 - d·q⁻¹``. The equation errors times D then have a banded covariance,
and its Cholesky factor turns them into prediction errors, as a Kalman filter would.

Only the given rows are scored. The others may belong to another regime, so there w has a size of
its own: small if the model holds there too, and otherwise so large that they are forgotten.
"""

from dataclasses import dataclass

import numpy as np

from sysid_workbench.plugin_api import Array, Indices

LARGEST = 1e3
"""The most by which w may exceed e, and by which the error in a gap exceeds both."""
FLOOR = 1e-20
"""Scaled variances below this count as equal."""
PLANT, WHITE, COLOURED = (10.0, 0.1, 0.0), (0.03, 0.1, 0.0), (0.03, 0.1, 1.2)
"""Starts for the noise, as in `Fit`: mostly the plant's, or mostly the sensor's."""


@dataclass(frozen=True, eq=False)
class Fit:
    """`theta` holds A's coefficients; then, in units of e, the deviation of w and what other rows
    add to it; and then artanh d. `variance` is that of the prediction errors."""

    theta: Array
    variance: float


@dataclass(frozen=True, eq=False)
class Equation:
    """One output `y` on consecutive rows, with its `past` and the `others` of its regressors.

    The `scored` rows count. Those in `gaps` lack some value, and say nothing. The sensor's noise
    may be `coloured`, unless nothing could tell that from a pole of the plant.
    """

    y: Array
    past: Array
    others: Array
    scored: Indices
    gaps: Indices
    coloured: bool

    def least_squares(self) -> Fit:
        """The fit that takes all the noise to be w, as ARX does."""
        phi, y = np.c_[self.past, self.others][self.scored], self.y[self.scored]
        theta = np.linalg.lstsq(phi, y)[0]
        variance = max(float(np.mean((y - phi @ theta) ** 2)), FLOOR)
        return Fit(np.r_[theta[: self.past.shape[1]], PLANT], variance)

    def most_likely(self, lower: Fit | None) -> Fit:
        """The best fit from any kind of noise, or from that of the next `lower` order."""
        from scipy import optimize

        arx = self.least_squares()
        if arx.variance <= FLOOR:
            return arx
        kinds = (WHITE, COLOURED) if self.coloured else (WHITE,)
        starts = [arx.theta, *(self._prefiltered(arx.theta[:-3], noise) for noise in kinds)]
        if lower:
            starts.append(np.insert(lower.theta, -3, 0.0))
        start = min(starts, key=lambda theta: float(np.sum(self._errors(theta) ** 2)))
        found = optimize.least_squares(
            self._errors, start, method="lm", x_scale=1.0, ftol=0.1 / len(self.scored)
        )
        fit = Fit(found.x, max(float(np.mean(found.fun**2)), FLOOR))
        return min(fit, arx, key=lambda each: each.variance)

    def _prefiltered(self, a: Array, noise: tuple[float, ...]) -> Array:
        """A start for this sensor `noise`, by the iteration of Steiglitz and McBride."""
        table = np.c_[self.y, self.past, self.others]
        for _ in range(6):
            white = self._whitened(np.r_[a, noise], table)
            a = _solved(white[:, 1:], white[:, 0])[: len(a)]
        return np.asarray(np.r_[a, noise])

    def _errors(self, theta: Array) -> Array:
        """The prediction errors with the best B and c, scaled so that least is most likely."""
        white = self._whitened(
            theta, np.column_stack([self.y - self.past @ theta[:-3], self.others])
        )
        return np.asarray(white[:, 0] - white[:, 1:] @ _solved(white[:, 1:], white[:, 0]))

    def _whitened(self, theta: Array, table: Array) -> Array:
        from scipy.linalg import lapack

        a = np.append(1.0, -theta[:-3])
        inside, outside, colour = np.clip(theta[-3:], -LARGEST, LARGEST)
        d = np.tanh(colour) * self.coloured
        w = np.full(len(table), inside**2 + outside**2)
        w[self.scored] = inside**2
        w[self.gaps] = LARGEST**2 * (1 + w.max())
        band = np.empty((len(a), len(table)), order="F")
        band[:] = np.correlate(a, a, "full")[len(a) - 1 :, None]
        band[0] += w + 1e-12 * (a @ a)
        band[0, 1:] += d**2 * w[:-1]
        band[1] -= d * w
        filtered = np.array(table, order="F")
        filtered[self.gaps] = 0.0
        filtered[1:] -= d * filtered[:-1]
        factor = lapack.dpbtrf(band, lower=1, overwrite_ab=1)[0]
        white = lapack.dtbtrs(factor, filtered, uplo="L", overwrite_b=1)[0]
        return np.asarray(white[self.scored] * np.exp(np.log(factor[0, self.scored]).mean()))


def _solved(phi: Array, y: Array) -> Array:
    gram = phi.T @ phi
    gram += np.diag(1e-13 * np.diag(gram) + 1e-30)
    return np.asarray(np.linalg.solve(gram, phi.T @ y), dtype=float)
