"""The recurrence, its forward sensitivities and its adjoint, for any system.

All values live in one array m, laid out by `Simulator`. A sample loads the inputs, runs the nodes
in order, and only then reads the measured output y, so no output can depend on the value it
estimates. Where y is NaN or has ended, the model's own output is fed back: a prediction and a free
run differ in nothing else. The array a mirrors m, and holds derivatives with respect to it.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.layout import Places, Program
from sysid_workbench.engine.native import (
    PER_SAMPLE,
    cached,
    call,
    row_of,
    short_loops,
    uncached,
    view,
)

F = TypeVar("F", bound=Callable[..., Any])
Tables = tuple[Any, ...]  # A Program as a plain tuple, whose type numba finds far faster.


def _kernel(function: F) -> F:
    return cast(F, cached(function, **PER_SAMPLE))


def _step(function: F) -> F:
    return cast(F, uncached(function, **PER_SAMPLE))


@_step
def _forward(program: Program, m: Array) -> None:
    short_loops()
    i = np.uint32(0)
    for n in range(len(program.forward)):
        while i != program.copied_by[n + 1]:
            m[program.copies[i]] = m[program.originals[i]]
            i = np.uint32(i + 1)
        call(program.forward, n)


@_step
def _backward(program: Program, a: Array, nodes: Places, first: int, stop: int) -> None:
    short_loops()
    for at in range(first, stop):
        n = nodes[np.uint32(at)]
        call(program.backward, n)
        i = program.copied_by[n]
        while i != program.copied_by[n + 1]:
            a[program.originals[i]] += a[program.copies[i]]
            i = np.uint32(i + 1)


@_step
def _slopes(program: Program, a: Array, i: int) -> None:
    """Fill a with the derivatives of tracked signal i."""
    _clear(view(a, 0, program.n_signals + program.n_free))
    a[program.tracked[i]] = 1.0
    _backward(program, a, program.upstream, program.upstream_by[i], program.upstream_by[i + 1])


@_step
def _estimate(program: Program, m: Array, u: Array, k: int, limit: float) -> bool:
    """Compute the outputs of sample k, and say whether they are within the limit."""
    short_loops()
    inputs = view(m, len(program.plus), u.shape[1])
    for j in range(len(inputs)):
        inputs[j] = u[np.uint64(k), j]
    _forward(program, m)
    bounded = True
    for j in range(len(program.outputs)):
        bounded &= abs(m[program.outputs[j]]) < limit
    return bounded


@_step
def _is_measured(y: Array, k: int, j: int) -> bool:
    return k < len(y) and not np.isnan(y[k, j])


@_step
def _advance(program: Program, m: Array, y: Array, k: int) -> None:
    short_loops()
    for j in range(len(program.outputs)):
        m[program.fed[j]] = y[k, j] if _is_measured(y, k, j) else m[program.outputs[j]]
    # Downwards, so that each delay is read before it is overwritten.
    for i in range(len(program.plus), 0, -1):
        slot = np.uint32(i - 1)
        m[slot] = m[program.plus[slot]] - m[program.minus[slot]]


@_step
def _copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@_step
def _clear(target: Array) -> None:
    for i in range(len(target)):
        target[i] = 0.0


@_step
def _add(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@_kernel
def run(
    tables: Tables, m: Array, u: Array, y: Array, limit: float, out: Array, trace: Array
) -> int:
    """Fill `out`, and `trace` if it has rows. Returns the samples run before any divergence."""
    program = Program(*tables)
    short_loops()
    for k in range(len(u)):
        if not _estimate(program, m, u, k, limit):
            return k
        for j in range(len(program.outputs)):
            out[k, j] = m[program.outputs[j]]
        if len(trace):
            _copy(row_of(trace, k), m)
        if k < len(y) or not len(program.shifted):
            _advance(program, m, y, k)
        else:  # The same, without the two waits for memory on the way from an output to its lag.
            for i in range(len(program.shifted), 0, -1):
                m[np.uint32(i - 1)] = m[program.shifted[np.uint32(i - 1)]]
    return len(u)


@_kernel
def look_ahead(
    tables: Tables, m: Array, u: Array, states: Array, steps: int, limit: float, out: Array
) -> None:
    """From each state k, run freely and put the output of sample k + steps - 1 in out[k]."""
    program = Program(*tables)
    for k in range(len(out)):
        _copy(view(m, 0, len(program.plus)), row_of(states, k))
        for i in range(k, k + steps):
            bounded = _estimate(program, m, u, i, limit)
            for j in range(len(program.outputs)):
                out[k, j] = m[program.outputs[j]] if bounded else np.inf
            _advance(program, m, u, len(u))


@_kernel
def linearise(tables: Tables, m: Array, a: Array, u: Array, slopes: Array) -> None:
    """At the present state, put each tracked signal's derivatives by m in a row of `slopes`."""
    program = Program(*tables)
    _estimate(program, m, u, 0, np.inf)
    for i in range(len(program.tracked)):
        _slopes(program, a, i)
        _copy(row_of(slopes, i), a)


@_kernel
def differentiate(
    tables: Tables,
    m: Array,
    a: Array,
    u: Array,
    y: Array,
    limit: float,
    target: Array,
    weight: Array,
    s: Array,
    jacobian: Array,
    errors: Array,
    moves: Array,
    rule: Indices,
    posterior: bool,
) -> int:
    """Run, with the weighted errors and their derivatives: S[k+1] = F_x·S[k] + F_θ.

    Row i of s holds the derivatives of m[i] by the free parameters, and then by anything else that
    the caller has seeded. Any `moves` are those of the inputs, with a row for each sample and
    input. If `rule` holds a call, it is made after each sample to update the parameters, and only
    that sample's derivatives and errors are kept.
    """
    program = Program(*tables)
    n_y, first, n_free = len(program.outputs), program.n_signals, program.n_free
    inputs, n_moved = len(program.plus), len(moves) // max(len(u), 1)
    for k in range(len(u)):
        if not _estimate(program, m, u, k, limit):
            return k
        for j in range(n_moved):
            _copy(row_of(s, inputs + j), row_of(moves, k * n_moved + j))
        for i in range(len(program.tracked)):
            _slopes(program, a, i)
            row = row_of(s, program.tracked[i])
            _copy(view(row, 0, n_free), view(a, first, n_free))
            _clear(view(row, n_free, len(row) - n_free))
            for slot in program.live:
                if a[slot] != 0.0:
                    _add(row, a[slot], row_of(s, slot))
            for j in range(inputs, inputs + n_moved):
                _add(row, a[j], row_of(s, j))
        at = 0 if len(rule) else k
        for j in range(n_y):
            row, known = row_of(jacobian, at * n_y + j), _is_measured(target, k, j)
            errors[at, j] = weight[k] * (target[k, j] - m[program.outputs[j]]) if known else 0.0
            _clear(row)
            if known:
                _add(row, weight[k], row_of(s, program.outputs[j]))
        if len(rule) and weight[k] > 0.0:
            call(rule, 0)
            if posterior:
                _forward(program, m)
        if len(program.live):
            for j in range(n_y):
                own = program.zero if _is_measured(y, k, j) else program.outputs[j]
                _copy(row_of(s, program.fed[j]), row_of(s, own))
            for slot in program.live:
                _copy(row_of(s, slot), row_of(s, program.plus[slot]))
                if program.minus[slot] != program.zero:
                    _add(row_of(s, slot), -1.0, row_of(s, program.minus[slot]))
        _advance(program, m, y, k)
    return len(u)


@_kernel
def adjoint(
    tables: Tables,
    m: Array,
    a: Array,
    y: Array,
    target: Array,
    weight: Array,
    trace: Array,
    d_state: Array,
) -> float:
    """Go back along a traced run. Returns Σ (weight·error)², and adds half its gradient to a.

    d_state comes in as the derivative by the final state, and goes out as that by the initial one.
    """
    program, cost = Program(*tables), 0.0
    for k in range(len(trace) - 1, -1, -1):
        _copy(view(m, 0, program.n_signals), row_of(trace, k))
        _clear(view(a, 0, program.n_signals))
        for slot in program.live:
            a[program.plus[slot]] += d_state[slot]
            if program.minus[slot] != program.zero:
                a[program.minus[slot]] -= d_state[slot]
        for j in range(len(program.outputs)):
            output = program.outputs[j]
            if not _is_measured(y, k, j):
                a[output] += a[program.fed[j]]
            if _is_measured(target, k, j):
                error = weight[k] * (m[output] - target[k, j])
                a[output] += weight[k] * error
                cost += error * error
        _backward(program, a, program.active, 0, len(program.active))
        _copy(d_state, a)
    return cost
