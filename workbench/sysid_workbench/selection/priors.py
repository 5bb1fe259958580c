"""What is expected of a plant and its record before the data are seen.

A hypothesis is a point of the unit cube, on which the prior is uniform. It has a row for the
disturbance and a row for each input's path. This module says what each coordinate means. Times
count samples, and signals have unit deviation. docs/identify.md gives the reason for each number.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.selection.likelihood import Disturbance

TAU, DELAY, SECOND, THIRD, POLES, ZERO, SCALE, KIND, ACTS, BEFORE = range(N_COORDINATES := 10)
WHITE, COLOURED, MEMORY, THROUGH_PLANT, DRIFT, RAMP, START, LAG = range(8)

FORMS = {(1, False): 0.3, (2, False): 0.32, (3, False): 0.18, (2, True): 0.13, (3, True): 0.07}
"""The probability of each number of poles, and of whether two of them oscillate."""
INTEGRATES, UNSTABLE, IDLE, HAS_ZERO, AT_REST = 0.12, 0.03, 0.4, 0.35, 0.4
COLOURED_NOISE, DRIFTS, RAMPS = 0.65, 0.3, 0.2
SMOOTHED, LOAD = 0.3, 0.35
"""How often coloured noise passes through a lag of its own, and through the plant."""
NO_DELAY, SAME_ROW = 0.1, 0.04
SWITCHED = 2.0
"""The log odds against an answer that opposes the gain within the input's row, for each move of the
input. A switch that the noise trips can earn about as much."""
UNPROVEN = 12.0
"""The further log odds against an unstable plant, whose record only a controller keeps bounded."""
DAMPINGS = [0, 0.15, 0.4, 1], [0.005, 0.12, 0.35, 0.999]
TAIL, TAIL_SHARE, TAIL_LAGS = 0.3, 0.1, [3.0, 30.0]
"""How often a path has a slow tail, its share of the gain, and how many times slower it is."""
LEVEL = 5.0
"""The deviation of an output's level."""
AVERAGED = 0.3
"""A lag that passes under this share of its input is far from rest at the input's first value."""
ROUGHNESS = 0.015
"""The least white noise. No form is exact, and finer detail would outweigh the slow response."""
VISIBLE = 0.3
"""An integrator moves its output by about this much, or more."""
TREND = 3.0
"""The power by which the odds of a path fall as it gets slower than the main one."""


@dataclass(frozen=True)
class Priors:
    """For a record of `n_rows`. The rest narrows them to what is known.

    `delays` are the least and the most dead time; -1 is an answer within the input's own row.
    `shares` say how much of the main input's deviation passes a lag of each time constant.
    `poles`, `oscillating`, `zero` and `integrator` fix that part of every path's form, and `kind`
    the main path's coordinate of that name. `roughness` is the least white noise. If an input
    `may_be_controlled`, an answer that opposes the gain within its row is suspect.
    """

    n_rows: int
    delays: tuple[float, float]
    shares: Mapping[float, float]
    poles: int | None = None
    oscillating: bool | None = None
    zero: bool | None = None
    integrator: bool | None = None
    may_be_unstable: bool = True
    may_be_controlled: bool = True
    kind: float | None = None
    at_rest: bool = False
    noise: str = "auto"
    roughness: float = ROUGHNESS

    def paths(self, z: Array, inputs: Indices) -> Paths:
        """Returns the paths at `z`, shape (draws, paths, coordinates), from these `inputs`.

        Input 0 is the main one. The paths' gain and lead are the deviations of normal priors.
        """
        z = np.moveaxis(z, -1, 0)
        kind, others = z[KIND][:, :1], inputs > 0
        kind = kind if self.kind is None else np.full(kind.shape, self.kind)
        integrates = _either(self.integrator, (kind > 1 - INTEGRATES) & (~others | (z[KIND] > 0.3)))
        unstable = (kind < UNSTABLE) & ~others & ~integrates & self.may_be_unstable
        form = np.searchsorted(np.cumsum([*FORMS.values()])[:-1], z[POLES])
        poles, rings = np.moveaxis(np.array([*FORMS])[form], -1, 0)
        rings = _either(self.oscillating, rings > 0) & ~unstable
        poles = np.maximum(poles - integrates, 2 * rings)
        poles = poles if self.poles is None else np.full(poles.shape, self.poles)
        rings &= poles > 1

        tau = np.where(unstable, *(_between(z[TAU], *self._taus(each)) for each in (True, False)))
        second, third = (
            np.interp(z[i], [0, 0.3, 1], [0.002, 0.12, 0.999]) for i in (SECOND, THIRD)
        )
        damping = _between(z[SECOND], *DAMPINGS)
        least, most = self.delays
        late = np.expm1(np.maximum(z[DELAY] - NO_DELAY, 0) / (1 - NO_DELAY) * self._reach)
        late = np.where(unstable, np.minimum(late, tau / 2), late)  # Or nothing could hold it up.
        early = np.clip(2 - 2 * z[DELAY] / SAME_ROW, 0, 1)

        odds = (z[SCALE] + 1e-6) / (1 + 1e-6 - z[SCALE])
        # An integrator takes the place of the slowest lag, so that one can turn into the other.
        lags = np.array([tau, tau * second, tau * third * np.where(rings, 4, second)])
        lags = np.where(integrates & ~rings & (poles < 3), np.roll(lags, -1, axis=0), lags)
        gain = np.where(others, 0.8, 1.5) * odds**0.4 * ((z[ACTS] > IDLE) | ~others.any())
        gain = gain / np.where(integrates | rings | others, 1, self.passed(tau))
        zero = _either(self.zero, z[ZERO] < HAS_ZERO / np.where(poles + integrates > 1, 1, 3))
        return Paths(
            gain=gain / np.where(integrates, tau, 1),
            lead=gain * zero * 0.7 * np.where(integrates, lags[0] / tau, tau),
            tau1=np.where(unstable, -lags[0], lags[0]) * (poles > 0),
            tau2=lags[1] * ((poles > 1) & ~rings),
            tau3=lags[2] * (poles > 2),
            damping=damping * rings,
            integrates=integrates.astype(float),
            delay=np.minimum(max(least, 0) + late - early * np.clip(-least, 0, 1), max(most, -1.0)),
        )

    def before(self, z: Array) -> Array:
        """Returns how far each path's input lay from its first value, before the record.

        The main path has a starting state of its own instead.
        """
        share = 2 * z[..., BEFORE] - 1
        moved = np.sign(share) * np.maximum(np.abs(share) - AT_REST, 0) * 3 / (1 - AT_REST)
        return np.asarray(moved * (not self.at_rest))

    def log_weights(self, paths: Paths, gains: Array, swings: Array) -> Array:
        """Returns what the cube cannot express, for `paths` with these fitted `gains`.

        Dead times are short beside the lags and the record. Unstable plants are rare. A plant's
        paths share a time scale, or a very slow one would turn a spare input into any drift. And an
        integrator must show, given the `swings` of its input's sum, or it would serve as a free
        slow mode.
        """
        late = np.maximum(paths.delay - max(self.delays[0], 0), 0)
        long = np.log1p(late / (2 * np.abs(paths.tau1) + 2)) + late / (self.n_rows / 30)
        hidden = (paths.integrates * paths.gain > 0) * VISIBLE / (np.abs(gains) * swings + 1e-3)
        lag = np.abs(paths.tau1) + paths.tau2 + paths.tau3
        slower = np.maximum(lag / np.maximum(3 * lag[:, :1], self.n_rows / 20), 1)
        trend = TREND * np.log(slower) * (paths.gain != 0)
        return np.asarray(
            -long - trend - UNPROVEN * (paths.tau1 < 0) - hidden**2 * (self.integrator is None)
        )

    def disturbance(self, z: Array, main: Paths) -> Disturbance:
        """Returns the disturbance at `z`, shape (draws, coordinates), beside the `main` path."""
        z, n, kind = z.T, self.n_rows, self.noise
        may_drift = kind in ("auto", "drifting")
        coloured = _part(z[COLOURED], 1 if kind == "coloured" else COLOURED_NOISE, 3e-3)
        coloured = coloured * (kind != "none")
        smoothed = (z[THROUGH_PLANT] < SMOOTHED) & (kind != "drifting")
        drift = _part(z[DRIFT], 1 if kind == "drifting" else DRIFTS, 1e-2) * may_drift * ~smoothed
        start = _part(z[START], 1 - AT_REST, 1e-2) * (not self.at_rest)
        white = _between(z[WHITE], [0, 1], [1e-3, 1.5])
        unbalanced = main.integrates * (start > 0) * main.gain * n
        return Disturbance(
            white=np.hypot(white, self.roughness),
            coloured=coloured,
            memory=_between(z[MEMORY], [0, 1], [0.15, 3.0 * n]),
            through_plant=1.0 * (z[THROUGH_PLANT] > 1 - LOAD),
            lag=smoothed * _between(z[LAG], [0, 1], [0.5, n / 20]),
            drift=drift / np.sqrt(n),
            ramp=np.hypot(_part(z[RAMP], RAMPS, 0.1) * may_drift, unbalanced),
            start=start,
        )

    def passed(self, tau: Array) -> Array:
        """Returns the share of the main input's deviation that passes a lag of `tau`."""
        return np.asarray(np.interp(tau, [*self.shares], [*self.shares.values()]))

    def delay_coordinate(self, delays: Array) -> Array:
        """Returns the coordinate that stands for each of these `delays`."""
        late = np.log1p(np.maximum(delays - max(self.delays[0], 0), 0)) / (self._reach + 1e-9)
        return np.where(
            delays < 0, SAME_ROW / 3, NO_DELAY + (1 - NO_DELAY) * np.minimum(late, 0.999)
        )

    def with_pole(self, z: Array, pole: complex) -> Array:
        """Returns the paths at `z`, shape (draws, coordinates), with this main `pole`."""
        z, size, unstable = z.copy(), abs(pole) + 1e-12, pole.real > 0 and abs(pole.imag) < 1e-3
        z[:, KIND], z[:, TAU] = 0.0 if unstable else 0.5, _share(1 / size, *self._taus(unstable))
        if abs(pole.imag) > 1e-3:
            z[:, POLES], z[:, SECOND] = (
                0.8 + z[:, POLES] / 5,
                _share(abs(pole.real) / size, *DAMPINGS),
            )
        return z

    def _taus(self, unstable: bool) -> tuple[list[float], list[float]]:
        """Shares of the prior, and the main time constant at each."""
        if unstable:
            return [0, 1], [1, max(self.n_rows / 10, 2)]
        return [0, 0.06, 0.93, 1], [0.05, 1, max(self.n_rows / 3, 2), 3 * self.n_rows]

    @property
    def _reach(self) -> float:
        """The logarithm of the span of dead times, which end at half the record."""
        least, most = self.delays
        return float(np.log1p(max(min(most, self.n_rows / 2) - max(least, 0), 0)))


def tails(paths: Paths, rng: np.random.Generator) -> Paths:
    """Returns a slow lag beside each of the `paths` that settles, with its prior's deviation."""
    none, main = 0 * paths.gain, np.maximum(paths.tau1 + paths.tau2 + paths.tau3, 1)
    size = TAIL_SHARE * np.abs(paths.gain) * (paths.tau1 >= 0) * (1 - paths.integrates)
    lag = (main + paths.delay) * _between(rng.random(none.shape), [0, 1], TAIL_LAGS)
    return Paths(size, none, lag, none, none, none, none, paths.delay)


def _either(known: bool | None, drawn: Mask) -> Mask:
    return drawn if known is None else np.full(drawn.shape, known)


def _between(z: Array, shares: list[float], values: list[float]) -> Array:
    """Log-uniform between each two `values`, which lie at these `shares` of the prior."""
    return np.asarray(np.exp(np.interp(z, shares, np.log(values))))


def _share(value: float, shares: list[float], values: list[float]) -> float:
    """The inverse of `_between`."""
    return float(np.interp(np.log(value + 1e-12), np.log(values), shares)) * 0.9999


def _part(z: Array, present: float, least: float) -> Array:
    """The size of a part that is `present` with this probability, and then log-uniform up to 3."""
    return _between(z, [1 - present, 1], [least, 3.0]) * (z >= 1 - present)
