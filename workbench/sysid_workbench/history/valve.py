"""A valve that sticks or has backlash, as a block between the controller and the plant."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.history.trend import compression_error

NOISES = [*product((0.0, 0.7), (0.0, 0.6, 0.85, 0.95, 0.99)), (0.9, 0.99), (0.97, 0.99)]
"""The zeros of the disturbances that are tried, from a random walk to white noise."""
JUMPS = np.array([0.0, 0.25, 0.5, 0.75, 1.0])
"""As shares of the band."""
MAX_DELAY, LEAD = 40, 1000
SURE, SUSPECT = 25.0, 10.0
"""The log likelihood ratios from which a valve sticks, and may stick. Free valves in simulated
loops stay under 15."""
CONFIRMED = 20.0
"""It also needs this ratio against any linear loop, which leaves a true valve less to explain."""
SPANS = (1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 30, 42, 60, 85, 120)
"""Such a loop reads the moves between these ages."""
Stretches = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Stiction:
    """A valve of He, Wang, Pottmann & Qin (2007), in the unit of the controller's output.

    Attributes
    ----------
    band : how far the controller must travel back before the valve follows
    jump : how far the valve then leaps; 0 is pure backlash
    low, high : the interval of the band
    evidence : the log likelihood ratio against a free valve
    """

    band: float
    jump: float
    low: float
    high: float
    evidence: float

    def position(self, u: ArrayLike) -> Array:
        """Returns where the valve stands under the controller's output `u`, shape (samples,)."""
        return positions(np.ravel(u), np.array([[self.band, self.jump]]))[:, 0]


def positions(u: Array, valves: Array) -> Array:
    """Shape (samples, valves). Each valve is a band and a jump."""
    found = np.empty((len(u), len(valves)))
    _follow(np.array(u, dtype=float), np.ascontiguousarray(valves, dtype=float), found)
    return found


def find_stiction(
    u: Array, y: Array, stretches: Stretches, block: int, sign: float
) -> Stiction | None:
    """The valve under which a linear plant best predicts the output, if it is at least suspect.

    The `stretches` of u and y are read in blocks of so many rows. `sign` is that of the plant's
    gain, or 0: without it, a loop's own inverse would fit best.
    """
    record = _Record(u, y, stretches, block, sign)
    widest = max(float(np.ptp(u[first:stop])) for first, stop in stretches)
    if len(record.moves) < 100 or not widest or not record.moves.any():
        return None
    valves = np.vstack([[0.0, 0.0], _grid(widest * np.geomspace(0.05, 1.3, 28), JUMPS[::2])])
    ratios = record.likelihoods(valves, NOISES)
    noise, free = NOISES[int(ratios.max(axis=1).argmax())], ratios[:, 0].max()
    if (ratios := ratios.max(axis=0) - free).max() < SUSPECT / 2:
        return None
    for width in (0.2, 0.04):
        band = valves[ratios.argmax(), 0]
        more = _grid(band * np.exp(np.linspace(-width, width, 13)), JUMPS)
        valves = np.vstack([valves, more])
        ratios = np.append(ratios, record.likelihoods(more, [noise])[0] - free)
    if (evidence := float(ratios.max())) < SUSPECT:
        return None
    # No real valve breaks free at just one force, so the likelihood alone would be far too sure.
    near, (band, jump) = valves[ratios > 0.7 * evidence, 0], valves[ratios.argmax()].tolist()
    evidence = min(evidence, SURE / CONFIRMED * record.beyond_linear(band, jump))
    if evidence < SUSPECT:
        return None
    return Stiction(band, jump, float(near.min() / 1.1), float(near.max() * 1.1), evidence)


class _Record:
    """The output's `moves`, to be predicted from three earlier ones and two delayed moves of a
    valve. Working on moves makes the level and any slow load drop out."""

    def __init__(self, u: Array, y: Array, stretches: Stretches, block: int, sign: float) -> None:
        self._u, self._y, self._block, self._sign = u, y, block, sign
        self._rows = [(first, stop - (stop - first) % block) for first, stop in stretches]
        self.moves = np.concatenate([np.diff(y[first:stop:block]) for first, stop in self._rows])
        self._delays = range(1, min(MAX_DELAY, len(self.moves) // 20) + 2)

    def likelihoods(self, valves: Array, noises: Sequence[tuple[float, float]]) -> Array:
        """The logarithm for each noise and valve, less a constant."""
        from scipy.signal import lfilter

        moves, errors = np.vstack([self._moves(valves, *rows) for rows in self._rows]), []
        for noise in noises:
            progress.report()
            y, x = (lfilter([1], np.poly(noise), each, axis=0) for each in (self.moves, moves))
            past = np.column_stack([np.append(np.zeros(lag), y[:-lag]) for lag in (1, 2, 3)])
            basis = np.linalg.qr(past).Q
            left = y - basis @ (basis.T @ y)
            # No form is exact, and rounding must not decide between two that nearly are.
            errors.append(left @ left + 1e-5 * y @ y - self._explained(left, basis, x).max(axis=0))
        return np.asarray(-len(moves) / 2 * np.log(np.add(errors, 1e-300)))

    def beyond_linear(self, band: float, jump: float) -> float:
        """The log likelihood that this valve adds to a linear loop with a long memory.

        A valve's position is also a smoothed input, which helps any short model of a slow plant or
        of a periodic load. And what compression has made of the output is drowned in noise.
        """
        n, valves = len(self.moves), np.array([[0.0, 0.0], [band, jump]])
        free, stuck = np.vstack([self._moves(valves, *rows) for rows in self._rows]).T
        error = compression_error(
            np.concatenate([self._y[first:stop] for first, stop in self._rows])
        )
        y = self.moves + error * np.diff(np.random.default_rng(0).standard_normal(n + 1))
        ages = [age for age in SPANS if age < max(n / 12, 6)]
        sums = np.cumsum(np.pad(np.column_stack([y, free]), [(ages[-1], 0), (0, 0)]), axis=0)
        earlier = [sums[ages[-1] - age :][:n] for age in ages]
        table = np.hstack([new - old for new, old in pairwise(earlier)])
        for _ in range(2):  # The second time, a free valve has the taps that this one chose.
            basis = np.linalg.qr(table).Q
            left = y - basis @ (basis.T @ y)
            explained = self._explained(left, basis, stuck[:, None])
            lags = [lag for lag in explained.argmax() + np.arange(4) if lag > 4]
            table = np.column_stack([table, *(np.pad(free, (lag, 0))[:n] for lag in lags)])
        share = explained.max() / (left @ left + 1e-5 * y @ y)
        return float(-n / 2 * np.log1p(-share))

    def _moves(self, valves: Array, first: int, stop: int) -> Array:
        """A valve's place depends on what came before, so it is followed from earlier rows."""
        early = max(first - LEAD * self._block, 0)
        found = positions(self._u[early:stop], valves)[first - early :]
        means: Array = found.reshape(-1, self._block, len(valves)).mean(axis=1)
        return means[1:] - means[:-1]

    def _explained(self, target: Array, basis: Array, x: Array) -> Array:
        """For each delay and valve, the squared error that its two taps remove beside the
        `basis` of the output's own past."""
        n, lags = len(x), np.arange(1, len(self._delays) + 2)
        both = np.column_stack([target, basis])
        products = np.array([both[lag:].T @ x[: n - lag] for lag in lags])
        wanted, known = products[:, 0], products[:, 1:]
        own = np.cumsum(x**2, axis=0)[n - lags - 1] - (known**2).sum(axis=1)
        cross = np.cumsum(x[1:] * x[:-1], axis=0)[n - lags[1:] - 1]
        cross = cross - (known[:-1] * known[1:]).sum(axis=1)
        a, b = own[:-1] * (1 + 1e-7) + 1e-30, own[1:] * (1 + 1e-7) + 1e-30
        first, second = b * wanted[:-1] - cross * wanted[1:], a * wanted[1:] - cross * wanted[:-1]
        explained = (first * wanted[:-1] + second * wanted[1:]) / (a * b - cross**2)
        allowed = (first + second) * self._sign >= 0
        return np.asarray(np.clip(explained * allowed, 0, (1 - 1e-12) * (target @ target)))


def _grid(bands: Array, shares: Array) -> Array:
    return np.array([(band, band * share) for band in bands for share in shares])


@compiled
def _follow(u: Array, valves: Array, found: Array) -> None:
    for j in range(len(valves)):
        static, moving = (valves[j, 0] + valves[j, 1]) / 2, (valves[j, 0] - valves[j, 1]) / 2
        position = np.nan
        for k in range(len(u)):
            force = u[k] - position
            if position != position or u[k] != u[k]:
                position = u[k]
            elif abs(force) > static:
                position = u[k] - np.sign(force) * moving
            found[k, j] = position
