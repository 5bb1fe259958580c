"""The one description of a record, and its exact likelihood.

    output = the paths from the inputs + a level + a ramp + drift + coloured noise + white noise

Drift is a random walk. The coloured noise is of first order, and adds to the output or, as a load,
passes through the main path's slower section. That section's starting state is unknown too. A
Kalman filter over those four states whitens the output and each regressor, and the coefficients of
the regressors are then integrated out. Nothing here assumes an open loop.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.estimation.paths import Paths

HUGE = 1e13
N_FIXED = 4
"""The columns that come before those of the paths."""


class Disturbance(NamedTuple):
    """Deviations, shape (draws,), in units of the output's.

    `drift` is the random walk's in a sample, and `ramp` the prior of the rise over the record. The
    `coloured` noise has the time constant `memory`, and is a load where `through_plant` is 1.
    `start` is how far from rest the record begins.
    """

    white: Array
    coloured: Array
    memory: Array
    through_plant: Array
    drift: Array
    ramp: Array
    start: Array


@dataclass(frozen=True, eq=False)
class Series:
    """One scaled output `y`, with NaN where it is not measured, and inputs `u` with no gaps.

    `u` has the shape (inputs, rows), with the main path's input first. Each stretch of rows between
    two `edges` starts afresh.
    """

    u: Array
    y: Array
    edges: Indices


def products(
    series: Series, noise: Disturbance, paths: Paths, inputs: Indices, used: Mask, before: Array
) -> tuple[Array, Array]:
    """Returns the products of the whitened columns, and the log determinant of the whitening.

    The columns are the output, a level, a ramp, nothing, and then for each of the `paths`, shape
    (draws, paths), its responses at unit gain and at unit lead to its one of the `inputs`. Those of
    a path that is not `used` are zero. Each input rested so far from its first value `before` the
    record.
    """
    main, n_columns = paths[:, 0], N_FIXED + 2 * len(inputs)
    keep, pull = paths.sections[:, 0, :2].T
    tau, memory, integrates = np.maximum(np.abs(main.tau1), 1.0), noise.memory, main.integrates > 0
    push = noise.through_plant * np.where(integrates, (1 - keep) / np.sqrt(memory * 30), pull)
    passed = noise.through_plant * noise.coloured**2 * memory / (memory + tau)
    start, moving = noise.start**2, np.where(integrates, 1 - keep, pull)
    model = np.column_stack(
        [
            *(noise.white**2, noise.drift**2, noise.coloured**2, np.exp(-1 / memory)),
            *(1 - noise.through_plant, push, passed, start + passed + 25 * integrates),
            (start / tau + passed / (memory + tau)) / tau,
            start * moving**2 * np.where(integrates, 1 / tau, tau),
        ]
    )
    shapes = np.concatenate(
        [
            paths.sections,
            paths.numerators.reshape(*used.shape, 10),
            np.stack([1 + np.floor(paths.delay), paths.integrates, used, before], axis=-1),
        ],
        axis=-1,
    )
    found, log_det, n = (
        np.zeros((len(model), n_columns, n_columns)),
        np.zeros(len(model)),
        len(series.y),
    )
    space = np.zeros((n, 5)), np.zeros((n_columns, n)), np.zeros(n + 5)
    _products(series.u, series.y, series.edges, model, shapes, inputs, *space, found, log_det)
    return found, log_det


def integrated(found: Array, log_det: Array, priors: Array) -> tuple[Array, Array]:
    """Returns the log likelihood, with the regressors' coefficients integrated out.

    They have normal `priors` with these deviations, shape (draws, columns - 1). The second result
    is the Cholesky factor L of their precision in those units, with L⁻¹·moments as its last
    row, which ends with the norm of the whitened residuals.
    """
    factor, misfit = np.zeros(found.shape), np.zeros(len(found))
    _factorise(np.ascontiguousarray(found), np.ascontiguousarray(priors), factor, misfit)
    return np.nan_to_num(
        -(log_det + misfit) / 2, nan=-np.inf, posinf=-np.inf, neginf=-np.inf
    ), factor


def coefficients(factor: Array, priors: Array, normal: Array) -> Array:
    """Returns the coefficients' posterior mean, moved by these standard `normal` draws."""
    found = factor[:, -1, :-1] + normal
    for i in reversed(range(found.shape[1])):
        found[:, i] /= factor[:, i, i]
        found[:, :i] -= factor[:, i, :i] * found[:, i, None]
    return np.asarray(priors * found)


@compiled
def _factorise(found: Array, priors: Array, factor: Array, misfit: Array) -> None:
    n = priors.shape[1]
    for p in range(len(found)):
        for i in range(n + 1):
            row, scale = ((i + 1), priors[p, i]) if i < n else (0, 1.0)
            for j in range(i + 1):
                column, other = ((j + 1), priors[p, j]) if j < n else (0, 1.0)
                left = found[p, row, column] * scale * other
                if left > HUGE:  # A column has run away, and rounding would decide the rest.
                    misfit[p] = np.inf
                for k in range(j if scale and other else 0):
                    left -= factor[p, i, k] * factor[p, j, k]
                if j < i:
                    factor[p, i, j] = left / factor[p, j, j]
                elif i < n:
                    factor[p, i, i] = np.sqrt(1 + max(left, 0.0))
                    misfit[p] += 2 * np.log(factor[p, i, i])
                else:  # Rounding must not pass for a close fit.
                    factor[p, i, i] = np.sqrt(abs(left) + 1e-15 * found[p, 0, 0])
                    misfit[p] += factor[p, i, i] ** 2


@compiled
def _products(
    u: Array,
    y: Array,
    edges: Indices,
    model: Array,
    shapes: Array,
    inputs: Indices,
    gains: Array,
    columns: Array,
    lagged: Array,
    found: Array,
    log_det: Array,
) -> None:
    """The filter's states are the drift d, the coloured noise c, and the section's x and v. It
    measures ``d + added·c + x``. Pairs of letters name their covariances."""
    for p in range(len(model)):
        white, walk, coloured, rho = model[p, 0], model[p, 1], model[p, 2], model[p, 3]
        added, push, keep, pull = model[p, 4], model[p, 5], shapes[p, 0, 0], shapes[p, 0, 1]
        for stretch in range(len(edges) - 1):
            first, stop = edges[stretch], edges[stretch + 1]
            dd, cc, cx, xx, vv = 0.0, coloured, model[p, 6], model[p, 7], model[p, 8]
            dc = dx = dv = cv = xv = kd = kc = kx = kv = weight = log_variance = 0.0
            before, steady = 0.0, 0
            for k in range(first, stop):
                measured = y[k] == y[k]
                if steady < 8 or not measured:
                    hd, hc = dd + added * dc + dx, dc + added * cc + cx
                    hx, hv = dx + added * cx + xx, dv + added * cv + xv
                    variance = white + max(hd + added * hc + hx, 0.0)
                    share = 1 / variance if measured else 0.0
                    kd, kc, kx, kv = hd * share, hc * share, hx * share, hv * share
                    weight, log_variance = np.sqrt(share), np.log(variance) if measured else 0.0
                    # Unknown inputs from before the record arrive until the dead time has passed.
                    unseen = model[p, 9] if k - first + 1 < shapes[p, 0, 14] else 0.0
                    still = abs(variance - before) < 1e-7 * variance and measured and not unseen
                    before, steady = variance, steady + 1 if still else 0
                    dd, dc, dx, dv = dd - kd * hd, dc - kd * hc, dx - kd * hx, dv - kd * hv
                    cc, cx, cv = cc - kc * hc, cx - kc * hx, cv - kc * hv
                    xx, xv, vv = xx - kx * hx, xv - kx * hv, vv - kv * hv
                    dv = keep * dv - pull * dx + push * dc
                    with_c = keep * cv - pull * cx + push * cc
                    with_x = keep * xv - pull * xx + push * cx
                    with_v = keep * vv - pull * xv + push * cv
                    vv = keep * with_v - pull * with_x + push * with_c + unseen + 1e-100
                    dd, dc, dx = dd + walk, rho * dc + 1e-100, dx + dv + 1e-100
                    cc, cx, cv = (
                        rho**2 * (cc - coloured) + coloured,
                        rho * (cx + with_c),
                        rho * with_c,
                    )
                    xx, xv, cx = xx + 2 * with_x + vv, with_x + vv, cx + 1e-100
                gains[k, 0], gains[k, 1], gains[k, 2], gains[k, 3] = kd, kc, kx, kv
                gains[k, 4] = weight
                log_det[p] += log_variance

            for pair in range(2 + len(inputs)):
                one, two = columns[2 * pair, first:stop], columns[2 * pair + 1, first:stop]
                shape, inside, rest, n = shapes[p, max(pair - 2, 0)], 0.0, 0.0, stop - first
                if pair < 2:
                    for k in range(n):
                        own = y[first + k] if y[first + k] == y[first + k] else 0.0
                        one[k], two[k] = (k / len(y), 0.0) if pair else (own, 1.0)
                elif shape[16]:
                    source, lag = u[inputs[pair - 2]], min(int(shape[14]), n)
                    zero = source[0] if shape[15] else source[first] + shape[17] * (stretch == 0)
                    inside = 1.0 * (pair == 2)
                    rest, a, b, x, v = 0.0 if shape[15] else zero, 0.0, 0.0, 0.0, 0.0
                    for k in range(n - lag):
                        b = shape[2] * b - shape[3] * a + (source[first + k] - zero + 1e-100)
                        a += b
                        v = shape[0] * v - shape[1] * x + a
                        x = a if inside else x + v
                        lagged[k + 4] = x
                    for k in range(lag):
                        one[k] = two[k] = 0.0
                    late, later = one[lag:], two[lag:]
                    for k in range(n - lag):
                        a = b = 0.0
                        for tap in range(5):
                            a += shape[4 + tap] * lagged[k + 4 - tap]
                            b += shape[9 + tap] * lagged[k + 4 - tap]
                        late[k], later[k] = a, b
                else:
                    continue
                # The main path's columns drive the section inside the filter, so that they stay
                # bounded even if it is unstable.
                d1 = c1 = x1 = v1 = d2 = c2 = x2 = v2 = 0.0
                for k in range(n):
                    kd, kc, kx = gains[first + k, 0], gains[first + k, 1], gains[first + k, 2]
                    kv, weight = gains[first + k, 3], gains[first + k, 4]
                    in1, in2 = inside * one[k] + 1e-100, inside * two[k] + 1e-100
                    x1, v1, x2, v2 = x1 - in1, v1 - in1, x2 - in2, v2 - in2
                    e1 = ((1 - inside) * one[k] + rest - d1 - added * c1) - x1
                    e2 = ((1 - inside) * two[k] - d2 - added * c2) - x2
                    one[k], two[k] = weight * e1, weight * e2
                    d1, c1, x1 = d1 + kd * e1, c1 + kc * e1, x1 + kx * e1
                    d2, c2, x2 = d2 + kd * e2, c2 + kc * e2, x2 + kx * e2
                    v1 = keep * (v1 + kv * e1) - pull * x1 + push * c1
                    v2 = keep * (v2 + kv * e2) - pull * x2 + push * c2
                    c1, x1, c2, x2 = rho * c1 + 1e-100, x1 + v1, rho * c2 + 1e-100, x2 + v2

        for i in range(len(columns)):
            for j in range(i + 1):
                if (i < 3 or (i > 3 and shapes[p, i // 2 - 2, 16])) and (
                    j < 3 or (j > 3 and shapes[p, j // 2 - 2, 16])
                ):
                    total, one, two = 0.0, columns[i], columns[j]
                    for k in range(len(y)):
                        total += one[k] * two[k]
                    found[p, i, j] = found[p, j, i] = total
