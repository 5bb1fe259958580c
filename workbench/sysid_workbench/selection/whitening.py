"""The description's Kalman filter, for eight draws at a time. Importing this imports numba.

Its states are the drift d, the coloured noise c, and the x and v of the main path's slower section:

    d ← stay·d + feed·c + a random walk's step        c ← rho·c + noise
    v ← keep·v - pull·x + push·c                      x ← x + v

It measures ``d + added·c + x``. Pairs of letters name the states' covariances.
"""

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.kernel import compiled, kernel_helper
from sysid_workbench.selection.lanes import WIDTH, get, larger, put, root

STAY, FEED, RHO, KEEP, PULL, PUSH, ADDED, WHITE, WALK, UNSEEN, LATE, DD, DC, CC, CX, XX, VV = range(
    17
)
"""The rows of a model. `UNSEEN` is the variance that inputs from before the record bring to v, for
as many rows as they are `LATE`. The last six are the covariances at the start."""
TAPS, LAG, INTEGRATES, BEFORE, GAIN, USED = 4, 9, 10, 11, 12, 13
"""The rows of a column's shape, after `keep` and `pull` of its two sections."""
TINY = 1e-100
"""It keeps what dies away from becoming subnormal, and slow."""


@kernel_helper
def _gains(y: Array, m: Array, gains: Array, log_det: Array) -> None:
    """Five rows of `gains` for each of y: those of the states, and the innovation's weight."""
    stay, feed, rho, added = get(m, STAY), get(m, FEED), get(m, RHO), get(m, ADDED)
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
def _respond(
    u: Array, origin: float, is_first: bool, s: Array, inside: bool, column: Array
) -> None:
    """A path's answer to u, from rest. Row ``len(u)`` receives the level from which that counts.

    An integrator counts u from the record's `origin`. Without its slower section if `inside`.
    """
    n = len(u)
    for i in range(WIDTH):
        lag, zero = min(int(s[LAG, i]), n), u[0] + s[BEFORE, i] * is_first
        column[n, i] = 0.0 if s[INTEGRATES, i] else zero * s[GAIN, i]
        zero = origin if s[INTEGRATES, i] else zero
        for k in range(lag):
            column[k, i] = 0.0
        late = column[lag:]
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
        d, c, x = get(m, STAY) * d + get(m, FEED) * c + TINY, get(m, RHO) * c + TINY, x + v


@kernel_helper
def _multiply(n: int, columns: Array, places: Indices, found: Array) -> None:
    """Add the products of the `columns` at these `places`, some rows at a time for the cache."""
    for first in range(0, n, 48):
        for a in range(len(places)):
            own, row = columns[places[a]], found[places[a]]
            for b in range(0, a + 1, 4):  # Four sums side by side cost little more than one.
                i, j = places[b], places[min(b + 1, a)]
                p, q = places[min(b + 2, a)], places[min(b + 3, a)]
                with_i, with_j, with_p, with_q = get(row, i), get(row, j), get(row, p), get(row, q)
                for k in range(first, min(first + 48, n)):
                    x = get(own, k)
                    with_i, with_j = (
                        with_i + x * get(columns[i], k),
                        with_j + x * get(columns[j], k),
                    )
                    with_p, with_q = (
                        with_p + x * get(columns[p], k),
                        with_q + x * get(columns[q], k),
                    )
                put(row, i, with_i)
                put(row, j, with_j)
                put(row, p, with_p)
                put(row, q, with_q)


@compiled
def products(
    u: Array,
    y: Array,
    edges: Indices,
    models: Array,
    shapes: Array,
    inputs: Indices,
    gains: Array,
    columns: Array,
    places: Indices,
    found: Array,
    log_det: Array,
) -> None:
    """Add the products of the whitened columns to the lower triangle of `found`.

    The `models`, the `shapes` of the columns that answer the `inputs`, and both results have a
    group of draws on the first axis, and the lanes on the last. The rest is working space.
    """
    n_fixed = len(columns) - len(inputs)
    for group in range(len(models)):
        for stretch in range(len(edges) - 1):
            first, stop, count = edges[stretch], edges[stretch + 1], 0
            m, n = models[group], stop - first
            _gains(y[first:stop], m, gains, log_det[group])
            for j in range(len(columns)):
                column, inside = columns[j], n_fixed <= j < n_fixed + 2
                if j < n_fixed:
                    zero = 0.0 * get(m, WHITE)
                    for k in range(n):
                        own = y[first + k] if y[first + k] == y[first + k] else 0.0
                        put(column, k, zero + (own if j == 0 else 1.0 if j == 1 else k / len(y)))
                    put(column, n, zero)
                else:
                    shape, source, used = shapes[group, j - n_fixed], u[inputs[j - n_fixed]], 0.0
                    for i in range(WIDTH):
                        used += shape[USED, i]
                    if not used:
                        continue
                    _respond(source[first:stop], source[0], stretch == 0, shape, inside, column)
                _whiten(n, m, gains, inside, column)
                places[count], count = j, count + 1
            _multiply(n, columns, places[:count], found[group])
