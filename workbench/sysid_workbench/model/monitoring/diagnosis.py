"""Which change, and which onset, explain the latest innovations best: by their Bayes factors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.baseline import TOLERANCE, Baseline
from sysid_workbench.storable import storable

EVIDENCE = 10.0
"""The log Bayes factor, against no change, that an alarm needs."""
PASSING = "passing"
"""A disturbance that dies away by itself, and raises no alarm."""
_TRANSIENTS = slice(k.TRANSIENTS, k.NOISE)


@storable("workbench.MonitorChange")
@dataclass(frozen=True, eq=False)
class Change:
    """A jump of the filter's state by ``mean + factor·ξ``, where ξ is standard normal.

    Attributes
    ----------
    cause : its name
    input : the place of the input whose path it changes, or -1
    variance : the factor by which it changes the noise's variance
    odds : the logarithm of its prior odds
    defining : the entries of the state of which some must change, if this is the cause
    ends : the places, among the standing faults, of those that it undoes
    """

    cause: str
    mean: Array
    factor: Array
    input: int = -1
    variance: float = 1.0
    odds: float = 0.0
    defining: tuple[int, ...] = ()
    ends: tuple[int, ...] = ()

    def given(self, score: Array, information: Array) -> "Change":
        """The same after data with this r and N, taken by a filter that had allowed for it."""
        spread = np.eye(self.factor.shape[1]) - self.factor.T @ information @ self.factor
        values, vectors = np.linalg.eigh(spread)
        mean = self.mean + self.factor @ (self.factor.T @ score)
        return replace(self, mean=mean, factor=self.factor @ vectors * np.sqrt(np.abs(values)))


class Verdict(NamedTuple):
    """The likeliest `change` before the row `onset`, and the `jump` and `variance` that it fits.

    Its `evidence` against no change, and its `lead` over any other cause, are log Bayes factors.
    """

    change: Change
    onset: int
    jump: Array
    variance: float
    evidence: float
    lead: float = 0.0


class Statistics(NamedTuple):
    """For a jump before each of some `onsets`: r, N, and the count and squares of what follows."""

    onsets: Indices
    scores: Array
    information: Array
    counts: Array
    squares: Array


def faults(baseline: Baseline, fed: bool) -> Iterator[Change]:
    """Every cause, in the sizes and forms that it may take.

    A change at an input arrives with transients. A gain may change about the usual values or about
    zero, and then brings an offset with it.
    """
    typical, n = baseline.typical, len(baseline.typical)
    load = k.SLOPE if baseline.integrates else k.LEVEL

    def change(
        cause: str,
        defining: Sequence[int],
        scale: float = 1.0,
        transient: float = 0.0,
        others: dict[int, float] | None = None,
        input: int = -1,
        odds: float = 0.0,
    ) -> Change:
        sizes = np.zeros(n)
        sizes[list(defining)], sizes[_TRANSIENTS] = scale * typical[list(defining)], transient
        for entry, size in (others or {}).items():
            sizes[entry] = size
        factor = np.diag(sizes)[:, sizes > 0]
        return Change(cause, np.zeros(n), factor, input, odds=odds, defining=tuple(defining))

    yield change("noise", ())
    # From these states of the noise, one sample stands out and no other.
    pulse = np.append(1.0, -baseline.laws[k.AR, :-1])
    pulses = np.zeros((n, 2))
    pulses[k.NOISE : k.COEFFICIENTS] = np.column_stack([pulse, np.append(0.0, pulse[:-1])])
    if baseline.bumps:
        bump = np.zeros((n, 1))
        bump[k.NOISE : k.COEFFICIENTS, 0] = baseline.bumps * baseline.laws[k.MA]
        yield Change(PASSING, np.zeros(n), bump)
    for scale in (1.0, 6.0, 40.0):
        size, odds = scale * typical[k.LEVEL], -np.log(scale) / 4
        yield change("offset", [k.LEVEL], scale, odds=odds)
        yield change("offset", [load], scale, size, odds=odds)
        yield change(PASSING, (), transient=size, odds=odds - 2)
        yield Change(PASSING, np.zeros(n), size * pulses, odds=odds)
    gains = [k.COEFFICIENTS, *range(k.COEFFICIENTS + 1, n, k.PER_INPUT)]
    for j, (gain, pivot) in enumerate(zip(gains, baseline.pivots, strict=True), -1):
        if not (fed or gains[1:]):  # With no input, a free run soon stands still.
            break
        # A predictor's own output holds the measured ones, so its coefficient moves the poles.
        cause = "dynamics" if fed and j < 0 else "gain"
        near = typical[k.SLOPE] / 4 if baseline.integrates else 0.05
        for scale, odds in ((1.0, 0.0), (4.0, -2.0)):
            yield change(cause, [gain], scale, scale / 5, {load: scale * near}, j, odds)
            far = scale * max(pivot / 4, 4 * near)
            transient = max(far * (baseline.tau if baseline.integrates else 1), scale / 5)
            yield change(cause, [gain], scale, transient, {load: far}, j, odds)
            if j < 0:  # A sensor's gain changes at once.
                yield change(cause, [gain], scale, 0.0, {k.LEVEL: far}, j, odds - 1)
    paths = [range(gain + 1, gain + k.PER_INPUT) for gain in gains[1:]]
    every = [(-1, [entry for path in paths for entry in path])] if paths[1:] else []
    for j, lags in (*enumerate(paths), *every):
        yield change("dynamics", lags, 1.0, 0.2, input=j)
        others = {gain: 0.4 for i, gain in enumerate(gains[1:]) if j in (i, -1)}
        others[load] = max(baseline.pivots[j + 1] / 4, typical[load])
        yield change("dynamics", lags, 2.0, max(others[load], 0.4), others, j, -2.0)


def recoveries(standing: Sequence[Change], baseline: Baseline) -> Iterator[Change]:
    """The end of each of the `standing` faults, and of them all."""
    places = range(len(standing))
    for ends in [(i,) for i in places] + [tuple(places)] * (len(standing) > 1):
        mean = -np.sum([standing[i].mean for i in ends], axis=0)
        factor = np.hstack([standing[i].factor for i in ends])
        size = np.abs(mean[: k.NOISE]).max() + np.abs(mean[k.COEFFICIENTS :]).max()
        mean[_TRANSIENTS], factor[_TRANSIENTS] = 0.0, 0.0
        variance = 1 / float(np.prod([standing[i].variance for i in ends]))
        for transients in np.multiply.outer([0, size], np.eye(len(mean))[:, _TRANSIENTS]):
            spread = squared_up(np.column_stack([factor, mean / 20, transients]))
            yield Change("recovery", mean, spread, variance=variance, odds=2.0, ends=ends)


def squared_up(factor: Array) -> Array:
    """A factor of the same covariance, with no more columns than rows."""
    return np.asarray(np.linalg.qr(factor.T, "r")).T


def continuous(row: Array, baseline: Baseline) -> Array:
    """The matrix that takes a change to the filter's state, in this `row`.

    An integrator keeps what it has gathered, so its level makes up for a jump of a coefficient.
    """
    matrix = np.eye(len(baseline.typical))
    if baseline.integrates:
        matrix[k.LEVEL, k.COEFFICIENTS :] = -row[k.SIGNATURES :]
    return matrix


def statistics(rows: Array, steps: Array, baseline: Baseline, onsets: Indices) -> Statistics:
    """Those of the `onsets`, which are in order."""
    n = len(baseline.typical)
    work, scores = np.zeros((n + 2, n)), np.empty((len(steps), 2, n))
    information, stop = np.empty((len(onsets), n, n)), len(steps)
    for i, first in reversed(list(enumerate(onsets))):
        at = slice(first, stop)
        k.look_back(rows[at], steps[at], baseline.laws, work, scores[at], information[i])
        stop = first
    maps = np.array([continuous(row, baseline) for row in rows[onsets]])
    counts, squares = (
        np.cumsum(each[::-1])[::-1][onsets]
        for each in (1.0 * (steps[:, k.WEIGHT] > 0), steps[:, k.INNOVATION] ** 2)
    )
    r = np.einsum("kij,ki->kj", maps, scores[onsets, 0])
    return Statistics(onsets, r, maps.swapaxes(1, 2) @ information @ maps, counts, squares)


def likely_onsets(rows: Array, steps: Array, baseline: Baseline) -> Indices:
    """Some rows at all ages, and more around those at which a single entry would jump best."""
    n, length = len(baseline.typical), len(steps)
    scores = np.empty((length, 2, n))
    k.look_back(rows, steps, baseline.laws, np.zeros((n + 2, n)), scores, np.empty((n, n)))
    ratios = scores[:, 0] ** 2 / (np.abs(scores[:, 1]) + k.TINY)
    counts = np.cumsum(steps[::-1, k.WEIGHT] > 0)[::-1] + 1
    variances = (np.cumsum(steps[::-1, k.INNOVATION] ** 2)[::-1] + 1) / counts
    ratios[:, k.NOISE] = counts * (variances - 1 - np.log(variances))
    peaks = ratios.argmax(axis=0)
    best = peaks[ratios.max(axis=0).argmax()]
    around = best + np.append(baseline.tau * np.linspace(-3, 1, 13), [-2, -1, 1])
    ages = length - np.geomspace(1, length, 16)
    return np.unique(np.clip(np.r_[peaks, around, ages], 0, length - 1).astype(np.int64))


def judge(changes: Sequence[Change], found: Statistics, baseline: Baseline) -> Verdict:
    """The likeliest of these `changes` whose fitted size matters. Its lead is over all others."""
    verdicts = sorted(
        (_weigh(each, found, baseline) for each in changes), key=lambda v: -v.evidence
    )
    best = next(v for v in verdicts if _matters(v, baseline))
    rivals = (v for v in verdicts if v.change.cause != best.change.cause)
    return best._replace(lead=best.evidence - max(next(rivals).evidence, 0.0))


def _matters(verdict: Verdict, baseline: Baseline) -> bool:
    if verdict.change.cause == "noise":
        return bool(abs(np.log(verdict.variance)) > np.log(1 + 2 * TOLERANCE))
    entries = list(verdict.change.defining)
    sizes = verdict.jump[entries] / baseline.typical[entries]
    return not entries or bool(np.linalg.norm(sizes) >= TOLERANCE)


def _weigh(change: Change, found: Statistics, baseline: Baseline) -> Verdict:
    """At its best onset. ξ is integrated out, and the variance may grow at a price."""
    f, pull = change.factor, found.information @ change.mean
    score = (found.scores - pull) @ f
    precision = np.eye(f.shape[1]) + f.T @ found.information @ f
    covariance = np.linalg.inv(precision)
    xi = np.einsum("kij,kj->ki", covariance, score)
    jumps = change.mean + xi @ f.T
    explained = (2 * found.scores - pull) @ change.mean + np.sum(xi * score, axis=1)
    left, n = np.maximum(found.squares - explained, k.TINY), np.maximum(found.counts, 1)
    is_noise = change.cause == "noise"
    free = np.maximum(left / n, change.variance)
    fixed_cost = np.inf if is_noise else left / change.variance + n * np.log(change.variance)
    free_cost = left / free + n * np.log(free) + np.log(n) + (2 if is_noise else 10)
    cost = np.minimum(fixed_cost, free_cost) + np.linalg.slogdet(precision)[1]
    if change.defining:  # The prior leaves out changes that are too small to matter.
        entries = list(change.defining)
        typical = baseline.typical[entries]
        short = np.maximum(TOLERANCE - np.linalg.norm(jumps[:, entries] / typical, axis=1), 0)
        own = f[entries] / typical[:, None]
        cost += short**2 / (np.einsum("ij,kjl,il->k", own, covariance, own) + k.TINY)
    evidence = np.fmax(found.squares - cost, -np.inf) / (2 * baseline.inflation)
    at = int(evidence.argmax())
    variance = np.where(free_cost < fixed_cost, free, change.variance)[at]
    return Verdict(change, int(found.onsets[at]), jumps[at], variance, evidence[at] + change.odds)
