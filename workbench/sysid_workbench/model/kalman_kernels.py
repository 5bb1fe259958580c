"""The arithmetic of `Filter`, compiled: a controller runs it at every sample.

No kernel allocates, or calls the recurrence: numba would compile both again for each of them.
Inputs and outputs come in the user's units, and everything else is scaled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.native import LOOPS, cached, row_of, uncached, view
from sysid_workbench.engine.recurrence import Tables, differentiate

MEMORY, THRESHOLD = 0.75, 3.3
"""A running mean of the innovations keeps the share `MEMORY` at each sample. Past `THRESHOLD` of
its own deviations, it shows that a disturbance has jumped."""
LEANING = THRESHOLD * ((1 - MEMORY) / (1 + MEMORY)) ** 0.5
RECENT = 0.85
"""Each earlier sample is so much less likely to be that of the jump."""
WILD = 6.0
"""A lone innovation of so many deviations is a wild sample, and left out. A second one counts."""

F = TypeVar("F", bound=Callable[..., Any])


class Belief(NamedTuple):
    """What a filter has made of the samples so far."""

    state: Array  # The model's, with each input's disturbance in its lags, then the disturbances.
    covariance: Array  # Of the uncertain entries of that state.
    jumps: Array  # The covariance that a recent jump of unit variance would add.
    bias: Array  # How the estimate errs with each parameter.
    y: Array  # This sample's outputs, without any that is wild.
    lean: Array  # The running mean of each output's innovations, in their deviations,
    last: Array  # and the last of them.


class Setup(NamedTuple):
    """What stays the same. The disturbances are the last of the `uncertain` entries."""

    uncertain: Indices
    to_state: Array  # How the state, the inputs and the outputs follow from the uncertain entries.
    to_u: Array
    to_y: Array
    from_y: Array  # How those take in the outputs that are fed back.
    u: Array  # The offsets above the deviations.
    y: Array
    noise: Array  # Variances.
    lost: Array  # The largest innovation of each output.
    drifts: Array  # For each disturbance: its variance in a sample,
    shares: Array  # its share of a jump,
    most: Array  # and its largest size.
    largest_jump: float
    transition: Array  # Working space: an identity and another matrix like the covariance,
    half: Array
    vectors: Array  # and three of its rows.


_NO_RULE = np.empty((0, 1), np.int64)
_OPTIONS = LOOPS | {"_nrt": False, "no_cfunc_wrapper": True}


def _kernel(function: F) -> F:
    return cast(F, cached(function, **_OPTIONS))


def _helper(function: F) -> F:
    return cast(F, uncached(function, **_OPTIONS, no_cpython_wrapper=True))


@_helper
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_helper
def _add(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@_helper
def _spread(p: Array, c: Array, product: Array) -> float:
    """cᵀ·p·c. It leaves p·c in the `product`."""
    for i in range(len(c)):
        product[i] = _dot(row_of(p, i), c)
    return _dot(product, c)


@_helper
def _transform(a: Array, p: Array, factor: float, half: Array) -> None:
    """p becomes factor·a·p·aᵀ. Most of a is zero, since most states are lags."""
    for scale in (factor, 1.0):
        for i in range(len(a)):
            row = row_of(half, i)
            for k in range(len(a)):
                row[k] = 0.0
            for k in range(len(a)):
                if a[i, k] != 0.0:
                    _add(row, scale * a[i, k], row_of(p, k))
        for i in range(len(a)):
            for k in range(len(a)):
                p[i, k] = half[k, i]
    for i in range(len(a)):
        for k in range(i):
            p[i, k] = half[i, k]


def run(tables: Tables, m: Array, a: Array, limit: float, u: Array, y: Array, *rest: Array) -> int:
    """`differentiate` with no online rule, as `Simulator.call` wants it."""
    return differentiate(tables, m, a, u, y, limit, *rest, _NO_RULE, False)  # type: ignore[arg-type, call-arg]


@_kernel
def load(
    fixed: Tables,
    state: Array,
    y: Array,
    u: Array,
    step: float,
    m: Array,
    inputs: Array,
    fed: Array,
    loads: Array,
) -> None:
    """Put a belief's `state` in the model's, `m`. Fill in the `inputs` with their disturbances,
    what is `fed` back without its own, and the outputs' `loads`."""
    setup = Setup(*fixed)
    known = row_of(setup.vectors, 0)
    for i in range(len(known)):
        known[i] = state[setup.uncertain[i]]
    for i in range(len(m)):
        m[i] = state[i]
    for j in range(u.shape[1]):
        added = _dot(row_of(setup.to_u, j), known)
        for k in range(len(u)):
            inputs[k, j] = (u[k, j] - setup.u[0, j]) / setup.u[1, j] + added
    for j in range(u.shape[1], inputs.shape[1]):
        for k in range(len(u)):
            inputs[k, j] = step
    for j in range(len(y)):
        loads[j] = _dot(row_of(setup.to_y, j), known)
        fed[0, j] = y[j] - loads[j]


@_kernel
def finish(errors: Array, slopes: Array, loads: Array, units: Array) -> bool:
    """Turn a run's `errors` from zero into outputs with their `loads`, and put both them and their
    `slopes` in other `units`: offsets above deviations. False if a slope is no number."""
    total = 0.0
    for k in range(len(errors)):
        for j in range(len(loads)):
            errors[k, j] = units[0, j] + units[1, j] * (loads[j] - errors[k, j])
            row = row_of(slopes, k * len(loads) + j)
            for i in range(len(row)):
                row[i] *= units[1, j]
                total += row[i]
    return abs(total) < np.inf


@_kernel
def correct(fixed: Tables, moving: Tables, estimate: Array, slopes: Array, y: Array) -> bool:
    """Take in one output after another. False if the model has lost track.

    The `slopes` of the `estimate` are by the parameters, and then by the uncertain entries. If the
    innovations lean to one side, the covariance is first widened until it explains this one.
    """
    setup, belief = Setup(*fixed), Belief(*moving)
    p, jumps, n, first = belief.covariance, belief.jumps, len(belief.jumps), belief.bias.shape[1]
    change, gain, jumped = (
        row_of(setup.vectors, 0),
        row_of(setup.vectors, 1),
        row_of(setup.vectors, 2),
    )
    for i in range(n):
        change[i] = 0.0
    for j in range(len(y)):
        by_theta, c = view(row_of(slopes, j), 0, first), view(row_of(slopes, j), first, n)
        belief.y[j] = (y[j] - setup.y[0, j]) / setup.y[1, j]
        error = belief.y[j] - estimate[j] - _dot(c, change)
        if error != error:
            belief.y[j] = np.nan
            continue
        if setup.largest_jump:
            surprise = error / (_spread(p, c, gain) + setup.noise[j]) ** 0.5
            before, belief.last[j] = abs(belief.last[j]), surprise
            if abs(surprise) > WILD and before < abs(surprise) / 4 and before < WILD:
                belief.y[j] = np.nan
                continue
            belief.lean[j] += (1 - MEMORY) * (surprise - belief.lean[j])
            if abs(belief.lean[j]) > LEANING:
                size = error * error / (_spread(jumps, c, jumped) + 1e-300)
                size = setup.largest_jump if size > setup.largest_jump else size
                for i in range(n):
                    _add(row_of(p, i), size, row_of(jumps, i))
                    _add(row_of(jumps, i), -size / setup.largest_jump, row_of(jumps, i))
                belief.lean[j] = 0.0
        if abs(error) > setup.lost[j]:
            return False
        variance, shown = _spread(p, c, gain) + setup.noise[j], _spread(jumps, c, jumped)
        for i in range(n):
            gain[i] /= variance
            _add(by_theta, c[i], row_of(belief.bias, i))
        _add(change, error, gain)
        _add(jumped, -shown / 2, gain)
        for i in range(n):  # The jumps become (I - gain·cᵀ)·jumps·(I - gain·cᵀ)ᵀ.
            for k in range(n):
                p[i, k] -= gain[i] * variance * gain[k]
                jumps[i, k] -= gain[i] * jumped[k] + jumped[i] * gain[k]
            _add(row_of(belief.bias, i), -gain[i], by_theta)
    for back in range(1, len(setup.most) + 1):
        now, most = belief.state[-back], setup.most[-back]
        if abs(now + change[-back]) > most:
            change[-back] = (most if now + change[-back] > 0.0 else -most) - now
    for i in range(len(belief.state)):
        belief.state[i] += _dot(row_of(setup.to_state, i), change)
    return True


@_kernel
def advance(fixed: Tables, moving: Tables, m: Array, s: Array) -> None:
    """Go on to the model's next state `m`, whose derivatives `s` are as the slopes in `correct`."""
    setup, belief = Setup(*fixed), Belief(*moving)
    p, n, first = belief.covariance, len(setup.uncertain), belief.bias.shape[1]
    own, transition, half = n - len(setup.most), setup.transition, setup.half
    for i in range(len(m)):
        belief.state[i] = m[i]
    for i in range(own):
        for k in range(n):
            transition[i, k] = s[setup.uncertain[i], first + k]
        for j in range(len(belief.y)):  # What is fed back is the measurement less its disturbance.
            if setup.from_y[i, j] and belief.y[j] == belief.y[j]:
                _add(row_of(transition, i), -setup.from_y[i, j], row_of(setup.to_y, j))
    before = row_of(setup.vectors, 0)
    for k in range(first):
        for i in range(n):
            before[i] = belief.bias[i, k]
        for i in range(own):
            belief.bias[i, k] = s[setup.uncertain[i], k] + _dot(row_of(transition, i), before)
    _transform(transition, p, 1.0, half)
    if setup.largest_jump:
        _transform(transition, belief.jumps, RECENT, half)
    for j in range(len(belief.y)):  # A missing output leaves its innovation unknown.
        if belief.y[j] != belief.y[j]:
            for i in range(own):
                for k in range(own):
                    p[i, k] += setup.noise[j] * setup.from_y[i, j] * setup.from_y[k, j]
    for i in range(own, n):  # A disturbance that no output shows must not grow without end.
        p[i, i] += setup.drifts[i - own] if p[i, i] < 1.0 else 0.0
        belief.jumps[i, i] += setup.shares[i - own]
