"""The compiled forms of the grey box's blocks. Importing this module imports numba.

A tape t is `Tape.flat`, followed by room for its registers r and for the derivatives g by them.
"""

import math

from sysid_workbench.families.greybox.limits import CHECKPOINTS, MAX_STEPS
from sysid_workbench.families.greybox.tape import (
    ADD,
    EXP,
    MULTIPLY,
    NUMBER,
    PARAMETER,
    POWER,
    SATURATING,
)
from sysid_workbench.plugin_api import Array, kernel_helper

SHARES = (0.0, 0.5, 0.5, 1.0)
WEIGHTS = (1 / 6, 1 / 3, 1 / 3, 1 / 6)


@kernel_helper
def _registers(t: Array) -> tuple[int, int]:
    """Where r and g start."""
    r = 3 + int(t[2]) + 4 * int(t[1])
    return r, r + int(t[0] + t[1])


@kernel_helper
def _locate(t: Array, row: int, r: int) -> tuple[int, int, float, bool]:
    """A curve's piece as the registers of its first x and y; how far along it; whether flat."""
    x, first, count = t[r + int(t[row + 1])], int(t[row + 2]), int(t[row + 3])
    i = first
    while i < first + count - 2 and x >= t[r + i + 1]:
        i += 1
    share = (x - t[r + i]) / (t[r + i + 1] - t[r + i])
    flat = t[row] == SATURATING and (share < 0.0 or share > 1.0)
    return i, i + count, min(max(share, 0.0), 1.0) if flat else share, flat


@kernel_helper
def _run(t: Array, p: Array) -> None:
    r = _registers(t)[0]
    for n in range(int(t[1])):
        row = 3 + int(t[2]) + 4 * n
        operation, a, b = t[row], t[row + 1], t[row + 2]
        if operation == NUMBER:
            value = a
        elif operation == PARAMETER:
            value = p[int(a)]
        elif operation == ADD:
            value = t[r + int(a)] + t[r + int(b)]
        elif operation == MULTIPLY:
            value = t[r + int(a)] * t[r + int(b)]
        elif operation == POWER:
            value = (t[r + int(a)] if b == int(b) else max(t[r + int(a)], 0.0)) ** b
        elif operation == EXP:
            value = math.exp(t[r + int(a)])
        else:
            _, j, share, _ = _locate(t, row, r)
            value = t[r + j] + share * (t[r + j + 1] - t[r + j])
        t[r + int(t[0]) + n] = value


@kernel_helper
def _reverse(t: Array, d_out: Array, d_p: Array) -> None:
    """After `_run`, fill g from the derivatives by the outputs."""
    r, g = _registers(t)
    for i in range(g - r):
        t[g + i] = 0.0
    for i in range(int(t[2])):
        t[g + int(t[3 + i])] += d_out[i]
    for n in range(int(t[1]) - 1, -1, -1):
        row, own = 3 + int(t[2]) + 4 * n, int(t[0]) + n
        operation, d = t[row], t[g + own]
        if d == 0.0 or operation == NUMBER:
            continue
        a, b = int(t[row + 1]), int(t[row + 2])
        if operation == PARAMETER:
            d_p[a] += d
        elif operation == ADD:
            t[g + a] += d
            t[g + b] += d
        elif operation == MULTIPLY:
            t[g + a] += d * t[r + b]
            t[g + b] += d * t[r + a]
        elif operation == POWER:
            if t[row + 2] == b or t[r + a] > 0.0:
                t[g + a] += d * t[row + 2] * t[r + a] ** (t[row + 2] - 1.0)
        elif operation == EXP:
            t[g + a] += d * t[r + own]
        else:
            i, j, share, flat = _locate(t, row, r)
            slope = 0.0 if flat else (t[r + j + 1] - t[r + j]) / (t[r + i + 1] - t[r + i])
            t[g + a] += d * slope
            t[g + i] -= d * slope * (1.0 - share)
            t[g + i + 1] -= d * slope * share
            t[g + j] += d * (1.0 - share)
            t[g + j + 1] += d * share


def formula(x: Array, p: Array, c: Array, out: Array) -> None:
    r = _registers(c)[0]
    for i in range(len(x)):
        c[r + i] = x[i]
    _run(c, p)
    for i in range(len(out)):
        out[i] = c[r + int(c[3 + i])]


def formula_backward(
    x: Array, p: Array, c: Array, out: Array, d_out: Array, d_x: Array, d_p: Array
) -> None:
    r, g = _registers(c)
    for i in range(len(x)):
        c[r + i] = x[i]
    _run(c, p)
    _reverse(c, d_out, d_p)
    for i in range(len(x)):
        d_x[i] += c[g + i]


# A flow's constants are n, m, the step, the units, the bounds, the tape, and then working space w.
# The first five rows of w, of n values each, are the states of a step's four stages and its result,
# before they stop at their bounds.


@kernel_helper
def _prepare(x: Array, c: Array) -> tuple[Array, Array, int]:
    """Load the coefficients and the starting state. Returns t, w and the number of steps."""
    n, m = int(c[0]), int(c[1])
    t = c[3 + 3 * n + m :]
    r, g = _registers(t)
    for i in range(n + m, int(t[0])):
        t[r + i] = x[i + m + 1]
    w, count = t[2 * g - r :], x[n + 2 * m] / c[2] - 1e-9
    for i in range(n):
        w[4 * n + i] = x[i] * c[3 + i] if count <= MAX_STEPS else math.nan
    return t, w, max(math.ceil(count), 1) if count <= MAX_STEPS else 1


@kernel_helper
def _stop(x: Array, c: Array, i: int, value: float) -> int:
    """Where in x the bound is that stops state i at this value; -1 if none does."""
    n, m = int(c[0]), int(c[1])
    low, high, first = int(c[3 + n + m + 2 * i]), int(c[4 + n + m + 2 * i]), n + 2 * m + 1
    if low >= 0 and value < x[first + low]:
        return first + low
    return first + high if high >= 0 and value > x[first + high] else -1


@kernel_helper
def _stopped(x: Array, c: Array, i: int, value: float) -> float:
    bound = _stop(x, c, i, value)
    return value if bound < 0 else x[bound]


@kernel_helper
def _passed(x: Array, c: Array, i: int, value: float, d: float, d_x: Array) -> float:
    """The part of the derivative d that passes the bounds. The rest goes to the bound."""
    bound = _stop(x, c, i, value)
    if bound < 0:
        return d
    d_x[bound] += d
    return 0.0


@kernel_helper
def _stage(
    x: Array, c: Array, t: Array, w: Array, step: int, count: int, s: int
) -> tuple[float, float]:
    """Run the tape at stage s. Returns the step's length, and the stage's share of the interval."""
    n, m, r = int(c[0]), int(c[1]), _registers(t)[0]
    h = c[2] if step < count - 1 else x[n + 2 * m] - step * c[2]
    along = (step * c[2] + SHARES[s] * h) / x[n + 2 * m]
    for i in range(n):
        t[r + i] = _stopped(x, c, i, w[s * n + i])
    for i in range(n, n + m):
        t[r + i] = c[3 + i] * (x[i] + along * (x[i + m] - x[i]))
    _run(t, x)
    return h, along


@kernel_helper
def _advance(x: Array, c: Array, t: Array, w: Array, step: int, count: int) -> None:
    """One step, from the result of the one before."""
    n, r = int(c[0]), _registers(t)[0]
    for i in range(n):
        w[i] = w[4 * n + i]
        w[4 * n + i] = _stopped(x, c, i, w[i])
    for s in range(4):
        h = _stage(x, c, t, w, step, count, s)[0]
        for i in range(n):
            change = h * t[r + int(t[3 + i])]
            w[4 * n + i] += WEIGHTS[s] * change
            if s < 3:
                w[(s + 1) * n + i] = _stopped(x, c, i, w[i]) + SHARES[s + 1] * change


def flow(x: Array, p: Array, c: Array, out: Array) -> None:
    t, w, count = _prepare(x, c)
    for step in range(count):
        _advance(x, c, t, w, step, count)
    for i in range(len(out)):
        out[i] = _stopped(x, c, i, w[4 * len(out) + i]) / c[3 + i]


def flow_backward(
    x: Array, p: Array, c: Array, out: Array, d_out: Array, d_x: Array, d_p: Array
) -> None:
    """The adjoint of the steps. It leaves out the interval's length, which nothing fits."""
    t, w, count = _prepare(x, c)
    n, m, g = int(c[0]), int(c[1]), _registers(t)[1]
    d_end, d_start, d_stage, d_rate, kept = (
        w[5 * n :],
        w[6 * n :],
        w[7 * n :],
        w[8 * n :],
        w[9 * n :],
    )
    stride = (count - 1) // CHECKPOINTS + 1
    for step in range(count):
        for i in range(n if step % stride == 0 else 0):
            kept[step // stride * n + i] = w[4 * n + i]
        _advance(x, c, t, w, step, count)
    for i in range(n):
        d_end[i] = _passed(x, c, i, w[4 * n + i], d_out[i] / c[3 + i], d_x)
    for step in range(count - 1, -1, -1):
        if step < count - 1:
            for i in range(n):
                w[4 * n + i] = kept[step // stride * n + i]
            for again in range(step - step % stride, step + 1):
                _advance(x, c, t, w, again, count)
        for i in range(n):
            d_start[i], d_stage[i] = d_end[i], 0.0
        for s in range(3, -1, -1):
            h, along = _stage(x, c, t, w, step, count, s)
            for i in range(n):
                d_rate[i] = h * (WEIGHTS[s] * d_end[i] + SHARES[min(s + 1, 3)] * d_stage[i])
            _reverse(t, d_rate, d_p)
            for i in range(n):
                d_stage[i] = _passed(x, c, i, w[s * n + i], t[g + i], d_x) if s else t[g + i]
                d_start[i] += d_stage[i]
            for i in range(n, n + m):
                d_x[i] += t[g + i] * c[3 + i] * (1.0 - along)
                d_x[i + m] += t[g + i] * c[3 + i] * along
            for i in range(n + m, int(t[0])):
                d_x[i + m + 1] += t[g + i]
        for i in range(n):
            d_end[i] = _passed(x, c, i, w[i], d_start[i], d_x)
    for i in range(n):
        d_x[i] += d_end[i] * c[3 + i]
