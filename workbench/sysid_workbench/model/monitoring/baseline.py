"""What a healthy record says of one output's residual: its noise, its bias, and its limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.reference import Timing
from sysid_workbench.storable import storable

LIMIT = 4.5
"""A Gaussian score passes this once in 150,000 tests. That raises a suspicion, and no alarm yet."""
NOISE_LIMITS = 6.0, 4.5
"""For a rise and a fall of the variance, whose score is skewed."""
USUAL_PEAK = 3.0
"""Where the healthy scores peak above this, their limit lies as far again above their peak."""
TOLERANCE = 0.25
"""A change below this share of a typical fault is none: 6 % of gain, or 1.25 deviations."""
WILD = 4.0
ORDERS = ((1, 0), (2, 0), (1, 1), (2, 1), (2, 2), (4, 3))
MOST_FITTED = 8000
LEAST_VARIANCE = 1e-8
"""A record without noise is held to a ten-thousandth of the output's deviation."""


@storable("workbench.MonitorBaseline")
@dataclass(frozen=True, eq=False)
class Baseline:
    """One output in health, in scaled units.

    Attributes
    ----------
    laws, limits : as the kernels read them
    belief : the filter's, after the healthy record
    typical : the size of a typical fault in each entry of the filter's state
    pivots : how far the level, or an integrator's slope, moves if a gain doubles about zero
    inflation : the divisor of all evidence, above 1 where the model's errors mimic faults
    bumps : the size of the noise's rare large innovations; 0 if it is Gaussian
    frozen : a sensor that repeats its value so often is dead
    """

    laws: Array
    limits: Array
    belief: Array
    typical: Array
    pivots: Array
    inflation: float
    bumps: float
    frozen: float

    def __post_init__(self) -> None:
        n = k.COEFFICIENTS + 1 + k.PER_INPUT * (len(self.pivots) - 1)
        shapes = self.laws.shape, self.belief.shape, self.limits.shape[:-1]
        if shapes != ((k.START + k.ORDER, k.ORDER), (n + 2, n), (n - k.COEFFICIENTS + 2, 2)):
            raise ValueError("the monitor's tables do not match")

    @cached_property
    def tau(self) -> float:
        return float(self.laws[k.TIMING, k.TAU])

    @cached_property
    def integrates(self) -> bool:
        return bool(self.laws[k.TIMING, k.INTEGRATES])

    @cached_property
    def patience(self) -> int:
        """So many samples after an onset, the likeliest cause is named, however close the next."""
        return min(int(max(15 * self.tau + self.laws[k.TIMING, k.DELAY], 16)), self.window // 2)

    @cached_property
    def window(self) -> int:
        """How far back an onset is sought."""
        return int(3 * 3 ** (self.limits.shape[2] - 2))


def learn(rows: Array, timing: Timing, pivots: Array) -> Baseline:
    """From the healthy `rows` of one output."""
    from scipy.signal import lfilter

    n = k.COEFFICIENTS + rows.shape[1] - k.SIGNATURES
    typical = np.zeros(n)
    dynamics = [max(0.3 * timing.tau, 1.0), 0.4, 0.4]
    typical[k.COEFFICIENTS :] = [0.25, *[0.25, *dynamics] * len(timing.gains)]
    typical[k.SLOPE] = timing.integrates * max(timing.gains.max(initial=0), 1e-6) / 4
    residual = rows[:, k.RESIDUAL].copy()
    # The noise and the bias in turn: under feedback, the bias alone would explain some noise away.
    for orders in (ORDERS[2:3], ORDERS[2:3], ORDERS):
        laws, variance = _noise(residual, rows[:, k.SHOCK], timing, orders)
        belief = _prior(typical, variance)
        steps = filtered(rows, laws, belief)
        residual = rows[:, k.RESIDUAL] - rows[:, k.SIGNATURES :] @ belief[n, k.COEFFICIENTS :]
        residual[:-1][steps[:, k.WEIGHT] == 0] = np.nan
    settled = steps[:, k.WEIGHT] ** 2 * variance > 0.5
    settled = settled if settled.sum() > 20 else steps[:, k.WEIGHT] > 0
    # The noise's deviation, or else how far it drifts in 25 samples.
    pulse = lfilter(laws[k.MA], np.append(1, -laws[k.AR]), np.eye(25)[0])
    typical[k.LEVEL] = 5 * np.sqrt(variance * pulse @ pulse)
    n_memories = int(np.clip(np.ceil(np.log(10 * timing.tau) / np.log(3)), 5, 8)) + 1
    limits = np.zeros((n - k.COEFFICIENTS + 2, 2, n_memories + 1))
    scores = scored(rows, steps, laws, limits)
    inflation = _inflation(scores[settled])
    beyond = 2 * np.abs(scores).max(axis=0) - USUAL_PEAK
    limits[:, :, :-1] = np.maximum(LIMIT * inflation, beyond)[:, None]
    limits[:-1, :, -1] = TOLERANCE * np.append(typical[k.COEFFICIENTS :], typical[k.LEVEL])[:, None]
    rise, fall = np.multiply.outer(NOISE_LIMITS, inflation[-1])
    limits[-1, :, :-1] = np.maximum(rise, beyond[-1]), fall
    limits[-1, :, :2], limits[-1, :, -1] = np.inf, (0.6, 0.35)
    frozen = 3 * rows[:, k.REPEATS].max() + 5
    squares = steps[settled, k.INNOVATION] ** 2
    excess = np.mean(squares**2) / (np.mean(squares) ** 2 + k.TINY) - 3 - 15 / np.sqrt(len(squares))
    bumps = 5 * np.sqrt(variance * max(excess, 0.0))
    overall = float(np.median(inflation[:-1, -1])) ** 2
    return Baseline(laws, limits, belief, typical, pivots, overall, bumps, frozen)


def blank_sums(limits: Array) -> tuple[Array, Array]:
    """The `filters` and the `sums` with which `scan` starts."""
    return np.zeros((len(limits) - 1, k.ORDER)), np.zeros((len(limits), 3, limits.shape[2] - 1))


def _inflation(scores: Array) -> Array:
    """The deviation of each score, as far as it is clearly above 1; shape (tests, memories).

    A long memory has too few independent values to show much, so it inherits from shorter ones.
    """
    chance = 1 + 2 * np.sqrt(2 * 3.0 ** np.arange(scores.shape[2]) / len(scores))
    variances = np.maximum(np.mean(scores**2, axis=0) / chance, 1.0)
    return np.asarray(np.sqrt(np.maximum.accumulate(variances, axis=1)))


def _prior(typical: Array, variance: float) -> Array:
    n = len(typical)
    belief = np.zeros((n + 2, n))
    belief[:n] = np.diag((typical / 2) ** 2)
    belief[k.LEVEL, k.LEVEL] = k.UNKNOWN_START**2
    belief[-1, [k.VARIANCE, k.LEAST_VARIANCE, k.COUNT]] = variance, variance, k.RELEARNED
    return belief


def scored(rows: Array, steps: Array, laws: Array, limits: Array) -> Array:
    """The scores of `scan`, shape (steps, tests, memories)."""
    scores = np.zeros((len(steps), len(limits), limits.shape[2] - 1))
    k.scan(rows, steps, laws, limits, *blank_sums(limits), np.inf, scores)
    return scores


def filtered(rows: Array, laws: Array, belief: Array) -> Array:
    """The `steps` of the filter over all rows but the last. It moves the `belief` on."""
    steps = np.zeros((len(rows) - 1, k.GAIN + belief.shape[1]))
    k.innovate(rows, laws, belief, steps)
    return steps


def _noise(
    residual: Array, shocks: Array, timing: Timing, orders: tuple[tuple[int, int], ...]
) -> tuple[Array, float]:
    """The laws and the variance of the ARMA noise of least BIC, by exact maximum likelihood."""
    from scipy.optimize import least_squares

    known = np.flatnonzero(~np.isnan(residual))[:MOST_FITTED]
    rows = np.column_stack([residual, shocks, np.zeros(len(shocks))])[: known[-1] + 1]
    typical = np.eye(k.COEFFICIENTS)[k.SLOPE] * timing.integrates
    guess = max(float(np.median(np.diff(residual[known]) ** 2)), LEAST_VARIANCE)

    def steps_for(x: Array, na: int) -> Array:
        laws = noise_laws(_stable(x[:na]), _stable(x[na:]), timing, np.inf)
        return np.asarray(filtered(rows, laws, _prior(typical, guess))[known[:-1], : k.GAIN])

    def errors(x: Array, na: int) -> Array:
        """The likelihood, at its best variance, falls with their sum of squares."""
        innovations, weights = steps_for(x, na).T
        return np.asarray(innovations / np.exp(np.log(weights * np.sqrt(guess)).mean()))

    fits = []
    for na, nc in ((0, 0), *orders):
        x = np.zeros(na + nc)
        if na:
            x[0] = 1.5 if nc else 0.5
            x[na : na + 1] = 0.5
            x = least_squares(errors, x, args=(na,), bounds=(-6, 6), ftol=1e-4, max_nfev=20).x
        fit = len(known) * np.log(np.sum(errors(x, na) ** 2) + k.TINY)
        fits.append((fit + len(x) * np.log(len(known)), na, x))
    _, na, x = min(fits, key=lambda fit: fit[0])
    innovations, weights = steps_for(x, na).T
    settled = weights >= np.median(weights) / 1.2
    variance = max(guess * float(np.mean(innovations[settled] ** 2)), LEAST_VARIANCE)
    ar, ma = _cautious(_stable(x[:na]), _stable(x[na:]), len(rows), timing)
    return noise_laws(ar, ma, timing, WILD), variance


def _stable(x: Array) -> Array:
    """The polynomial whose reflection coefficients are tanh(x), so that its roots are stable."""
    polynomial = np.ones(1)
    for reflection in np.tanh(x):
        longer = np.append(polynomial, 0.0)
        polynomial = longer - reflection * longer[::-1]
    return polynomial


def _cautious(ar: Array, ma: Array, n: int, timing: Timing) -> tuple[Array, Array]:
    """The noise with its slowest pole as slow as a record of n samples allows.

    That is a random walk where Dickey and Fuller's test would not rule one out, and for any
    integrator.
    """
    poles, walk = np.roots(ar).astype(complex), 1 - 1e-6
    real = np.where(poles.imag == 0, poles.real, -1.0)
    if real.max(initial=0) > 0:
        poles[real.argmax()] = min(real.max() + 14 / n, walk)
    if timing.integrates and walk not in poles:
        poles, ma = np.append(poles, walk), np.convolve(ma, [1, 0.1 / timing.tau - 1])
    return np.atleast_1d(np.poly(poles)).real, ma


def noise_laws(ar: Array, ma: Array, timing: Timing, wild: float) -> Array:
    """For the noise ``ar(q)·v = ma(q)·e``."""
    laws = np.zeros((k.START + k.ORDER, k.ORDER))
    laws[k.AR, : len(ar) - 1], laws[k.MA, : len(ma)] = -ar[1:], ma
    laws[k.DECAY, [0, 1, 2, 4]] = np.exp(-1 / (timing.tau * np.array([0.35, 1.0, 2.5, 1.0])))
    if timing.ringing:
        laws[k.DECAY, 1:4] = timing.ringing.real, timing.ringing.real, timing.ringing.imag
    laws[k.TIMING, :4] = timing.tau, timing.delay, timing.integrates, wild
    move, covariance = np.eye(k.ORDER, k=1), np.outer(laws[k.MA], laws[k.MA])
    move[:, 0] = laws[k.AR]
    for _ in range(17):  # By doubling. A random walk is given 2¹⁷ samples to spread.
        covariance, move = covariance + move @ covariance @ move.T, move @ move
    laws[k.START :] = covariance
    return laws
