"""Skogestad's SIMC rule, with the derivative time of Grimholt and Skogestad (2018).

Time counts samples, and frequencies radians in a sample.
"""

from typing import Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.margins import OMEGA, Linear


class Gains(NamedTuple):
    """``p·e + i·Σe - d·Δy``, with the last term through a lag of the time constant `filter`."""

    p: Any
    i: Any
    d: Any
    filter: Any

    def response(self) -> Any:
        """At `OMEGA`, along a last axis."""
        p, i, d, lag = (np.asarray(each)[..., None] for each in self)
        change = 1 - np.exp(-1j * OMEGA)
        return p + i / change + d * change / (1 + lag * change)

    def linear(self) -> Linear:
        """A loop for each entry. The state is the integrals, and the lagged measurements."""
        p, i, d, lag = (np.atleast_1d(each) for each in self)
        kept, ones = lag / (1 + lag), np.ones(len(p))
        a, b = np.diag(np.append(ones, kept)), np.vstack([np.diag(ones), np.diag(1 - kept)])
        slope = d / (1 + lag)
        return Linear((a, b, np.hstack([np.diag(i), np.diag(-slope)]), np.diag(p + i + slope)))

    @property
    def noise_gain(self) -> Any:
        """How far the input jumps for a jump in the measurement."""
        return np.abs(self.p + self.i + self.d / (1 + self.filter))


class Reduced(NamedTuple):
    """``sign·exp(-delay·s) / (a·s² + b·s + c)``. An integrating or unstable plant has c = 0."""

    sign: float
    a: float
    b: float
    c: float
    delay: float

    def gains(self, closed: Array, derivative: float) -> Gains:
        """For each time constant of the `closed` loop. The filter's is the derivative time over
        `derivative`; with 0, there is no such term."""
        (sign, a, b, c, delay), total = self, closed + self.delay
        if b * b >= 4 * a * c:
            lead = (b + np.sqrt(b * b - 4 * a * c)) / 2
            series, time = lead / total, (a / lead + delay / 3 if derivative else 0.0)
            i = np.maximum(c / total, series / (4 * total))
            p, d = series + i * time, series * time
        else:  # The controller's zeros cancel the complex poles.
            i, time = np.maximum(c / total, np.sqrt(a * c) / (4 * total**2)), np.sqrt(a / c)
            p, d = b / total + (i - c / total) * time, a / total
        return Gains(sign * p, sign * i, sign * d, d / p / (derivative or 1.0))


def reduced(response: Any, order: int) -> Reduced:
    """The model of the first or second order that is nearest to a response at `OMEGA`.

    What counts is the relative error, up to a little past where a loop could cross over.
    """
    from scipy.optimize import nnls

    phase = np.unwrap(np.angle(response))
    lag = np.maximum.accumulate(phase[0] - phase) + (
        np.pi / 2 if abs(np.sin(phase[0])) > 0.7 else 0
    )
    last = OMEGA[min(int(np.searchsorted(lag, np.pi * (0.45 + 0.3 * order))), len(OMEGA) - 1)]
    used = (min(last, 2.0) >= OMEGA) & (last / 100 <= OMEGA)
    s, own = 1j * OMEGA[used][::2], response[used][::2]
    fits = []
    for delay in np.append(0.5, np.geomspace(0.5, 4 / last + 0.5, 60)):
        terms = (own * np.exp(delay * s))[:, None] * s[:, None] ** np.arange(order + 1)
        table, ones = np.vstack([terms.real, terms.imag]), np.repeat([1.0, 0.0], len(s))
        sizes = np.linalg.norm(table, axis=0) + 1e-300
        for sign in (1.0, -1.0):
            found, error = nnls(sign * table / sizes, ones)
            c, b, a = np.append(found / sizes, 0.0)[:3]
            fits.append((error, Reduced(sign, a, max(b, 1e-3 * c, 1e-300), c, delay)))
    return min(fits)[1]
