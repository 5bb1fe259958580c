"""The monitor's loops over samples, compiled. All signals are scaled as the model scales them.

One output's residual is ``level + transients + noise + signatures·coefficients``, and a Kalman
filter estimates all of these. A fault is a jump in that filter's state.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.native import LOOPS, cached, row_of, uncached, view

LEVEL, SLOPE, TRANSIENTS, NOISE, COEFFICIENTS = 0, 1, 2, 5, 10
"""Where each part of the filter's state begins."""
ORDER = COEFFICIENTS - NOISE
RESIDUAL, SHOCK, REPEATS, SIGNATURES = 0, 1, 2, 3
"""The columns of `rows`. A shock bounds the error of the model's own state, as after a gap in the
inputs. It is infinite where a record starts."""
INNOVATION, WEIGHT, GAIN = 0, 1, 2
"""The columns of `steps`: the innovation in deviations, 1 / its deviation, and the Kalman gain in
those units. All are zero where the output is left out."""
VARIANCE, LEAST_VARIANCE, COUNT, DOUBT, HOLD, WAS_WILD = range(6)
"""The last row of a `belief`, below its covariance and its mean."""
AR, MA, DECAY, TIMING, START = range(5)
"""The rows of `laws`. `DECAY` has the three transients' rates, their turn, and the rate at which
doubt fades. The last `ORDER` are the noise's stationary covariance, for unit variance."""
TAU, DELAY, INTEGRATES, WILD = range(4)
"""The entries of its `TIMING` row."""
LAGS = (0.0, 0.5, 2.0)
"""A change of dynamics is made of the response less its lagged self, for these time constants."""
PER_INPUT = 1 + len(LAGS)
RELEARNED = 300
"""After a fault, the noise's variance is learned anew from so many samples."""
UNKNOWN_START = 3.0
TINY = 1e-30
"""Keeps whatever decays from the subnormal numbers, which are slow."""

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = LOOPS | {"_nrt": False, "no_cfunc_wrapper": True}


def _kernel(function: F) -> F:
    return cast(F, cached(function, **_OPTIONS))


def _helper(function: F) -> F:
    return cast(F, uncached(function, **_OPTIONS, no_cpython_wrapper=True, forceinline=True))


@_kernel
def bridge(u: Array, memory: Array, usual_move: Array, reach: Array, shocks: Array) -> None:
    """Hold the inputs over their gaps, and bound each output's error from that in `shocks`.

    These are NaN within a gap. `memory` has each input's last value above the length of its gap.
    `reach` has each path's steepest slope above its gain.
    """
    for k in range(len(u)):
        for j in range(u.shape[1]):
            if np.isnan(u[k, j]):
                u[k, j] = memory[0, j]
                memory[1, j] += 1
                for i in range(shocks.shape[1]):
                    shocks[k, i] = np.nan
            elif memory[1, j] > 0:
                gap = memory[1, j]
                move = abs(u[k, j] - memory[0, j]) + usual_move[j] * np.sqrt(gap - 1)
                for i in range(shocks.shape[1]):
                    shocks[k, i] += move * min(gap * reach[0, i, j], reach[1, i, j])
                memory[1, j] = 0
            memory[0, j] = u[k, j]


@_kernel
def tabulate(
    y: Array, runs: Array, shocks: Array, tau: float, frozen: float, memory: Array, rows: Array
) -> None:
    """Fill the `rows` of one output, from the model's `runs`: its own, then each input's share.

    `memory` has the last output, its repeats, any shock that is owed, and then the lagged shares.
    """
    for k in range(len(y)):
        row, sound = row_of(rows, k), np.isfinite(runs[k, 0])
        if not np.isnan(y[k]):
            memory[1] = memory[1] + 1 if y[k] == memory[0] else 0.0
            memory[0] = y[k]
        known = sound and not np.isnan(shocks[k]) and memory[1] < frozen
        row[RESIDUAL], row[REPEATS] = y[k] - runs[k, 0] if known else np.nan, memory[1]
        row[SHOCK] = memory[2] + (0.0 if np.isnan(shocks[k]) else shocks[k])
        row[SIGNATURES] = runs[k, 0] if sound else 0.0
        for j in range(runs.shape[1] - 1):
            at = SIGNATURES + 1 + PER_INPUT * j
            share = runs[k, 1 + j] if np.isfinite(runs[k, 1 + j]) else 0.0
            row[at] = share
            for m in range(len(LAGS)):
                lagged = 3 + len(LAGS) * j + m
                if np.isinf(memory[2]):
                    memory[lagged] = share
                row[at + 1 + m] = share - memory[lagged]
                memory[lagged] += row[at + 1 + m] / (1 + LAGS[m] * tau)
        memory[2] = 0.0 if sound else np.inf


@_helper
def _decay(x: Array, at: int, by: int, laws: Array, sense: float) -> None:
    """Each transient decays at its own rate. The last two turn as well, if the plant rings."""
    second, third, turn = x[at + by], x[at + 2 * by], sense * laws[DECAY, 3]
    x[at] *= laws[DECAY, 0]
    x[at + by] = laws[DECAY, 1] * second + turn * third
    x[at + 2 * by] = laws[DECAY, 2] * third - turn * second


@_helper
def _move(x: Array, at: int, by: int, laws: Array) -> None:
    """x ← T·x, for the state whose entries lie `by` apart from `at`."""
    x[at + by * LEVEL] += x[at + by * SLOPE]
    _decay(x, at + by * TRANSIENTS, by, laws, 1.0)
    noise = at + by * NOISE
    first = x[noise]
    for i in range(ORDER - 1):
        x[noise + by * i] = laws[AR, i] * first + x[noise + by * (i + 1)]
    x[noise + by * (ORDER - 1)] = laws[AR, ORDER - 1] * first


@_helper
def _move_back(x: Array, at: int, by: int, laws: Array) -> None:
    """x ← Tᵀ·x."""
    x[at + by * SLOPE] += x[at + by * LEVEL]
    _decay(x, at + by * TRANSIENTS, by, laws, -1.0)
    noise = at + by * NOISE
    first = laws[AR, 0] * x[noise]
    for i in range(ORDER - 1, 0, -1):
        first += laws[AR, i] * x[noise + by * i]
        x[noise + by * i] = x[noise + by * (i - 1)]
    x[noise] = first


@_helper
def _seen(x: Array, row: Array) -> float:
    """h·x: the residual that the state x explains in this row."""
    total = x[LEVEL] + x[TRANSIENTS] + x[TRANSIENTS + 1] + x[TRANSIENTS + 2] + x[NOISE]
    for i in range(len(x) - COEFFICIENTS):
        total += x[COEFFICIENTS + i] * row[SIGNATURES + i]
    return float(total)


@_helper
def _add_seen(x: Array, factor: float, row: Array) -> None:
    """x ← x + factor·hᵀ."""
    for i in (LEVEL, TRANSIENTS, TRANSIENTS + 1, TRANSIENTS + 2, NOISE):
        x[i] += factor
    for i in range(len(x) - COEFFICIENTS):
        x[COEFFICIENTS + i] += factor * row[SIGNATURES + i]


@_helper
def _disturb(belief: Array, shock: float, laws: Array) -> None:
    """Add to the covariance what the noise and any doubt in the model's state bring in a sample."""
    own, starts = row_of(belief, len(belief) - 1), np.isinf(shock)
    for i in range(ORDER):
        for j in range(ORDER):
            new = laws[START + i, j] if starts else laws[MA, i] * laws[MA, j]
            belief[NOISE + i, NOISE + j] += own[VARIANCE] * new
    if shock > 0:
        own[DOUBT] = UNKNOWN_START if starts else np.hypot(own[DOUBT], shock)
        own[HOLD] = laws[TIMING, DELAY]
    for i in range(TRANSIENTS, NOISE):
        belief[i, i] += TINY
    if own[DOUBT] > TINY:
        for i in range(TRANSIENTS + 1, NOISE):
            belief[i, i] += own[DOUBT] ** 2
        if laws[TIMING, INTEGRATES]:
            belief[LEVEL, LEVEL] += own[DOUBT] ** 2 * (1e3 if starts else 1.0)
        own[HOLD] -= 1
        own[DOUBT] *= laws[DECAY, 4] if own[HOLD] < 0 else 1.0


@_kernel
def innovate(rows: Array, laws: Array, belief: Array, steps: Array) -> None:
    """The Kalman filter, over as many `rows` as there are `steps` to fill.

    It reads one row more, since a sample is wild only if the next one does not follow it.
    """
    n = belief.shape[1]
    mean, own, flat = row_of(belief, n), row_of(belief, n + 1), view(belief, 0, belief.size)
    for k in range(len(steps)):
        row, step = row_of(rows, k), row_of(steps, k)
        gain = view(step, GAIN, n)
        _disturb(belief, row[SHOCK], laws)
        error, weight = row[RESIDUAL] - _seen(mean, row), 0.0
        if not np.isnan(error):
            for i in range(n):
                gain[i] = _seen(row_of(belief, i), row)
            weight = 1 / np.sqrt(max(_seen(gain, row), own[VARIANCE] / 2))
            after = rows[k + 1, RESIDUAL] - _seen(mean, row_of(rows, k + 1))
            lone = not (own[WAS_WILD] or after / error > 0.5)
            own[WAS_WILD] = lone and abs(error) * weight > laws[TIMING, WILD]
            weight *= 1 - own[WAS_WILD]
        step[INNOVATION], step[WEIGHT] = error * weight if weight else 0.0, weight
        for i in range(n):
            gain[i] = gain[i] * weight if weight else 0.0
            mean[i] += gain[i] * step[INNOVATION]
        for i in range(n):
            covariance, own_gain = row_of(belief, i), gain[i]
            for j in range(n):
                covariance[j] -= own_gain * gain[j]
        if own[COUNT] < RELEARNED and weight**2 * own[VARIANCE] > 0.5:
            own[COUNT] += 1
            own[VARIANCE] *= 1 + (min(step[INNOVATION] ** 2, 16.0) - 1) / own[COUNT]
            own[VARIANCE] = max(own[VARIANCE], own[LEAST_VARIANCE])
        for i in range(n + 1):
            _move(flat, i * n, 1, laws)
        for j in range(n):
            _move(flat, j, n, laws)


@_helper
def _whitened(value: float, x: Array, measured: bool, laws: Array) -> float:
    """What the noise's own filter, with the state x, fails to forecast of a value."""
    error = value - x[0] if measured else 0.0
    first = x[0] + error
    for i in range(ORDER - 1):
        x[i] = laws[AR, i] * first + x[i + 1] + laws[MA, i + 1] * error + TINY
    x[ORDER - 1] = laws[AR, ORDER - 1] * first
    return float(error)


@_kernel
def scan(
    rows: Array,
    steps: Array,
    laws: Array,
    limits: Array,
    filters: Array,
    sums: Array,
    frozen: float,
    scores: Array,
) -> int:
    """Correlate the innovations with each whitened signature, over memories of 1, 3, 9… samples.

    Returns the first row at which a score passes its limit with a size that matters, or at which
    the sensor freezes or thaws; or else the number of rows. `limits` has, for each test and each
    sign, the least score for each memory and then the least size. The tests are those of the
    signatures, of the level and of the variance. The scores are kept if there is room.
    """
    n_signatures, n_memories = len(filters) - 1, sums.shape[2]
    last_repeats = row_of(filters, n_signatures)
    passed = max((1 - laws[AR].sum()) / laws[MA].sum(), 1e-6)
    for k in range(len(steps)):
        innovation, weight, found = steps[k, INNOVATION], steps[k, WEIGHT], False
        for c in range(n_signatures + 2):
            x, e = weight * passed, innovation
            if c < n_signatures:
                x = weight * _whitened(
                    rows[k, SIGNATURES + c], row_of(filters, c), weight > 0, laws
                )
            elif c > n_signatures:
                x, e = 1.0, (min(innovation**2, 9.0) - 1) / 1.4
            forgotten = 1.0
            for m in range(n_memories if weight else 0):
                kept = 1 - forgotten
                forgotten *= 1 / 3
                sums[c, 0, m] = total = kept * sums[c, 0, m] + x * e + TINY
                sums[c, 1, m] = variance = kept * kept * sums[c, 1, m] + x * x + TINY
                sums[c, 2, m] = information = kept * sums[c, 2, m] + x * x + TINY
                side = int(total < 0)
                if total * total > limits[c, side, m] ** 2 * variance:
                    found |= abs(total) > limits[c, side, n_memories] * information
                if len(scores):
                    scores[k, c, m] = total / np.sqrt(variance)
        found |= (rows[k, REPEATS] >= frozen) != (last_repeats[0] >= frozen)
        last_repeats[0] = rows[k, REPEATS]
        if found and not len(scores):
            return k
    return len(steps)


@_kernel
def look_back(
    rows: Array, steps: Array, laws: Array, work: Array, scores: Array, information: Array
) -> None:
    """The smoother's backward pass, which gives the statistics of a jump at every row at once.

    A jump j before row k adds ``j·r - j·N·j / 2`` to the log-likelihood.
    `scores` receives r above the diagonal of N for each row. `work` is zero, with rows for N, r and
    one more. It goes on from there, and ends with the N that `information` then receives.
    """
    n = work.shape[1]
    r, pulled, flat = row_of(work, n), row_of(work, n + 1), view(work, 0, work.size)
    for k in range(len(steps) - 1, -1, -1):
        row, weight = row_of(rows, k), steps[k, WEIGHT]
        gain = view(row_of(steps, k), GAIN, n)
        for i in range(n + 1):
            _move_back(flat, i * n, 1, laws)
        for j in range(n):
            _move_back(flat, j, n, laws)
        if weight:
            error, spread = steps[k, INNOVATION], 1.0
            for i in range(n):
                total = 0.0
                for j in range(n):
                    total += work[i, j] * gain[j]
                pulled[i] = -weight * total
                spread += gain[i] * total
                error -= gain[i] * r[i]
            _add_seen(r, weight * error, row)
            # N ← N + p·h + (p·h)ᵀ, where p is `pulled` with half of the term in hᵀ·h.
            _add_seen(pulled, spread * weight**2 / 2, row)
            for i in range(n):
                _add_seen(row_of(work, i), pulled[i], row)
            for i in range(n):
                if i != SLOPE and not NOISE < i < COEFFICIENTS:
                    seen = row[SIGNATURES + i - COEFFICIENTS] if i >= COEFFICIENTS else 1.0
                    for j in range(n):
                        work[i, j] += seen * pulled[j]
        for i in range(n):
            scores[k, 0, i], scores[k, 1, i] = r[i], work[i, i]
    for i in range(n):
        for j in range(n):
            information[i, j] = work[i, j]


@_kernel
def stray(u: Array, bounds: Array, calm: float, memory: Array, events: Array) -> int:
    """List where an input has been outside its `bounds` for 3 samples, or back for `calm` ones.

    `memory` has whether each is out, above the samples for which that has not held. Each of the
    `events` is a row, an input, whether it is out, and those samples. Returns their number.
    """
    count = 0
    for k in range(len(u)):
        for j in range(u.shape[1]):
            out = u[k, j] < bounds[0, j] or u[k, j] > bounds[1, j]
            memory[1, j] = memory[1, j] + 1 if out != memory[0, j] else 0.0
            if memory[1, j] >= (3 if out else calm):
                events[count, 0], events[count, 1] = k, j
                events[count, 2], events[count, 3] = out, memory[1, j]
                memory[0, j], memory[1, j] = out, 0.0
                count += 1
    return count


@_kernel
def whiten(residuals: Array, laws: Array, filters: Array) -> None:
    """Replace each column of `residuals` by its innovations under the noise's filter."""
    for k in range(len(residuals)):
        for c in range(residuals.shape[1]):
            known = np.isfinite(residuals[k, c])
            error = _whitened(residuals[k, c], row_of(filters, c), known, laws)
            residuals[k, c] = error if known else residuals[k, c]
