"""The description's Kalman filter, for eight draws at a time. Importing this imports numba.

Its states are the drift d, the coloured noise c, and the x and v of the main path's slower section:

    d ← stay·d + (1 - stay)·c + a random walk's step  c ← rho·c + noise
    v ← keep·v - pull·x + push·c                      x ← x + v

It measures ``d + added·c + x``. Pairs of letters name the states' covariances.
"""

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.kernel import compiled, kernel_helper
from sysid_workbench.selection.lanes import WIDTH, get, larger, put, root

STAY, RHO, KEEP, PULL, PUSH, ADDED, WHITE, WALK, UNSEEN, LATE, DD, DC, CC, CX, XX, VV = range(16)
"""The rows of a model. `UNSEEN` is the variance that inputs from before the record bring to v, for
as many rows as they are `LATE`. The last six are the covariances at the start."""
TAPS, LAG, INTEGRATES, BEFORE, GAIN, INPUT, PLACE = 4, *range(9, 15)
"""The rows of a column's shape, after `keep` and `pull` of its two sections."""
TINY = 1e-100
"""It keeps what dies away from becoming subnormal, and slow."""


@kernel_helper
def _gains(y: Array, m: Array, gains: Array, log_det: Array) -> None:
    """Five rows of `gains` for each of y: those of the states, and the innovation's weight."""
    stay, feed, rho, added = get(m, STAY), 1.0 - get(m, STAY), get(m, RHO), get(m, ADDED)
    keep, pull, push = get(m, KEEP), get(m, PULL), get(m, PUSH)
    dd, dc, cc, cx, xx, vv = get(m, DD), get(m, DC), get(m, CC), get(m, CX), get(m, XX), get(m, VV)
    dx = dv = cv = xv = 0.0 * get(m, WHITE)
    fresh, product = cc * (1.0 - rho * rho), dx + 1.0
    for k in range(len(y)):
        hd, hc = dd + added * dc + dx, dc + added * cc + cx
        hx, hv = dx + added * cx + xx, dv + added * cv + xv
        variance = get(m, WHITE) + larger(hd + added * hc + hx, 0.0)
        share = (1.0 if y[k] == y[k] else 0.0) / variance
        kd, kc, kx, kv = hd * share, hc * share, hx * share, hv * share
        put(gains, 5 * k, kd)
        put(gains, 5 * k + 1, kc)
        put(gains, 5 * k + 2, kx)
        put(gains, 5 * k + 3, kv)
        put(gains, 5 * k + 4, root(share))
        if y[k] == y[k]:
            product = product * variance
        if k % 24 == 23 or k == len(y) - 1:  # A logarithm costs as much as the rest of a row.
            put(log_det, 1, product)
            for i in range(WIDTH):
                log_det[0, i] += np.log(log_det[1, i])
            product = 0.0 * fresh + 1.0
        dd, dc, dx, dv = dd - kd * hd, dc - kd * hc, dx - kd * hx, dv - kd * hv
        cc, cx, cv = cc - kc * hc, cx - kc * hx, cv - kc * hv
        xx, xv, vv = xx - kx * hx, xv - kx * hv, vv - kv * hv

        dd, dc = stay * dd + feed * dc, stay * dc + feed * cc
        dx, dv = stay * dx + feed * cx, stay * dv + feed * cv
        dv = keep * dv - pull * dx + push * dc
        with_c = keep * cv - pull * cx + push * cc
        with_x = keep * xv - pull * xx + push * cx
        with_v = keep * vv - pull * xv + push * cv
        unseen = get(m, UNSEEN) * larger(1.0 - larger(k + 1.0 - get(m, LATE), 0.0), 0.0)
        vv = keep * with_v - pull * with_x + push * with_c + (unseen + TINY)
        dd, dc, dx = stay * dd + feed * dc + get(m, WALK), rho * dc + TINY, dx + dv + TINY
        cc, cx, cv = rho * rho * cc + fresh, rho * (cx + with_c) + TINY, rho * with_c
        xx, xv = xx + 2.0 * with_x + vv, with_x + vv


@kernel_helper
def _respond(inputs: Array, first: int, n: int, s: Array, inside: bool, column: Array) -> None:
    """A path's answer to n rows from the `first`, from rest. Row n receives the level at rest.

    An integrator counts from the record's own first row. Without its slower section if `inside`.
    """
    for i in range(WIDTH):
        whole, lag = inputs[int(s[INPUT, i])], min(int(s[LAG, i]), n)
        u, late, zero = whole[first:], column[lag:], whole[first] + s[BEFORE, i] * (first == 0)
        column[n, i] = 0.0 if s[INTEGRATES, i] else zero * s[GAIN, i]
        zero = whole[0] if s[INTEGRATES, i] else zero
        for k in range(lag):
            column[k, i] = 0.0
        for k in range(n - lag):
            late[k, i] = u[k] - zero
    a = b = x = v = x1 = x2 = x3 = x4 = 0.0 * get(s, GAIN)
    for k in range(n):
        x1, x2, x3, x4 = x, x1, x2, x3
        b = get(s, 2) * b - get(s, 3) * a + (get(column, k) + TINY)
        a = a + b
        if inside:
            x = a
        else:
            v = get(s, 0) * v - get(s, 1) * x + a
            x = x + v
        earlier = get(s, TAPS + 2) * x2 + get(s, TAPS + 3) * x3 + get(s, TAPS + 4) * x4
        put(column, k, get(s, TAPS) * x + get(s, TAPS + 1) * x1 + earlier)


@kernel_helper
def _whiten(n: int, m: Array, gains: Array, inside: bool, column: Array) -> None:
    """Put its weighted innovations in place of a column.

    Those of the main path drive the section `inside` the filter, so that they stay bounded even if
    it is unstable.
    """
    d = c = x = v = 0.0 * get(m, WHITE)
    feed = 1.0 - get(m, STAY)
    for k in range(n):
        own, error = get(column, k) + TINY, get(column, n) - d - get(m, ADDED) * c
        if inside:
            x, v = x - own, v - own
            error = error - x
        else:
            error = error + (own - x)
        put(column, k, get(gains, 5 * k + 4) * error)
        d, c = d + get(gains, 5 * k) * error, c + get(gains, 5 * k + 1) * error
        x, v = x + get(gains, 5 * k + 2) * error, v + get(gains, 5 * k + 3) * error
        v = get(m, KEEP) * v - get(m, PULL) * x + get(m, PUSH) * c
        d, c, x = get(m, STAY) * d + feed * c + TINY, get(m, RHO) * c + TINY, x + v


@kernel_helper
def _multiply(n: int, columns: Array, sums: Array) -> None:
    """Add the `columns`' products to the lower triangle, some rows at a time for the cache."""
    for first in range(0, n, 48):
        for a in range(len(columns)):
            own, row = columns[a], sums[a]
            for i in range(0, a + 1, 4):  # Four sums side by side cost little more than one.
                j, p, q = min(i + 1, a), min(i + 2, a), min(i + 3, a)
                by_i, by_j, by_p, by_q = get(row, i), get(row, j), get(row, p), get(row, q)
                for k in range(first, min(first + 48, n)):
                    x = get(own, k)
                    by_i, by_j = by_i + x * get(columns[i], k), by_j + x * get(columns[j], k)
                    by_p, by_q = by_p + x * get(columns[p], k), by_q + x * get(columns[q], k)
                put(row, i, by_i)
                put(row, j, by_j)
                put(row, p, by_p)
                put(row, q, by_q)


@kernel_helper
def _unpack(sums: Array, shapes: Array, found: Array) -> None:
    """Move each lane's `sums` to their places in its own table."""
    n_fixed = len(sums) - len(shapes)
    for a in range(len(sums)):
        for b in range(a + 1):
            for i in range(min(WIDTH, len(found))):
                row = a if a < n_fixed else int(shapes[a - n_fixed, PLACE, i])
                column = b if b < n_fixed else int(shapes[b - n_fixed, PLACE, i])
                found[i, row, column] = found[i, column, row] = sums[a, b, i]
            put(sums[a], b, 0.0 * get(shapes[0], LAG))


@compiled
def products(
    u: Array,
    y: Array,
    edges: Indices,
    models: Array,
    shapes: Array,
    gains: Array,
    columns: Array,
    sums: Array,
    found: Array,
    log_det: Array,
) -> None:
    """Put the products of each draw's whitened columns in `found`.

    The `models`, the `shapes` of the columns and `log_det` have a group of draws on the first
    axis, and the lanes on the last. The rest is working space.
    """
    n_fixed = len(columns) - shapes.shape[1]
    for group in range(len(models)):
        m, own = models[group], shapes[group]
        for stretch in range(len(edges) - 1):
            first, n = edges[stretch], edges[stretch + 1] - edges[stretch]
            _gains(y[first : first + n], m, gains, log_det[group])
            for j in range(len(columns)):
                column, inside, zero = columns[j], n_fixed <= j < n_fixed + 2, 0.0 * get(m, WHITE)
                if j < n_fixed:
                    for k in range(n):
                        known = y[first + k] if y[first + k] == y[first + k] else 0.0
                        put(column, k, zero + (known if j == 0 else 1.0 if j == 1 else k / len(y)))
                    put(column, n, zero)
                else:
                    _respond(u, first, n, own[j - n_fixed], inside, column)
                _whiten(n, m, gains, inside, column)
            _multiply(n, columns, sums)
        _unpack(sums, own, found[WIDTH * group :])
