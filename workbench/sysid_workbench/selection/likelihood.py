"""The one description of a record, and its exact likelihood.

    output = the paths from the inputs + a level + a ramp + drift + coloured noise + white noise

Drift is a random walk. The coloured noise is of first order. It adds to the output as it is, or
after a lag of its own or, as a load, after the main path's slower section. That section's starting
state is unknown too. A Kalman filter whitens the output and each regressor, and the coefficients of
the regressors are then integrated out. Nothing here assumes an open loop.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.estimation.paths import Paths

HUGE = 1e13
N_FIXED = 3
"""The output, a level and a ramp come before the columns of the paths."""


class Disturbance(NamedTuple):
    """Deviations, shape (draws,), in units of the output's.

    `drift` is the random walk's in a sample, and `ramp` the prior of the rise over the record. The
    `coloured` noise has the time constant `memory`, and is a load where `through_plant` is 1.
    Where it has a `lag` above 0, it passes through that instead, and there is no random walk.
    `start` is how far from rest the record begins.
    """

    white: Array
    coloured: Array
    memory: Array
    through_plant: Array
    lag: Array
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
    series: Series, noise: Disturbance, paths: Paths, inputs: Indices, before: Array, whole: int = 0
) -> tuple[Array, Array]:
    """Returns the products of the whitened columns, and the log determinant of the whitening.

    The columns are the output, a level, a ramp, and then for each of the `paths`, shape (draws,
    paths), its responses at unit gain and at unit lead to its one of the `inputs`. The last few
    paths have one column for their `whole` response. Those of a path with no gain are zero. Each
    input rested so far from its first value `before` the record.
    """
    from sysid_workbench.selection import whitening
    from sysid_workbench.selection.lanes import WIDTH, zeros

    (n_draws, n_paths), n_rows = paths.gain.shape, len(series.y)
    of = np.repeat(np.arange(n_paths), 1 + (np.arange(n_paths) < n_paths - whole))
    weights = np.stack([paths.gain, paths.lead], axis=-1)[:, of]
    weights[:, : len(of) - whole] = np.tile(np.eye(2), (n_paths - whole, 1))
    used = (paths.gain != 0)[:, of]
    weights *= used[..., None]
    taps = np.einsum("dcw,dcwt->dct", weights, paths.numerators[:, of])
    rest = np.stack([1 + np.floor(paths.delay), paths.integrates, before], axis=-1)[:, of]
    shapes = np.dstack([paths.sections[:, of], taps, rest, weights[..., 0], used])

    draws, n = (
        np.arange(-(-n_draws // WIDTH) * WIDTH).reshape(-1, WIDTH) % n_draws,
        N_FIXED + len(of),
    )
    models, shapes = (np.moveaxis(x[draws], 1, -1).copy() for x in (_filter(noise, paths), shapes))
    space = zeros(5 * n_rows), zeros(n, n_rows + 1), np.empty(n, int)
    found, log_det = zeros(len(draws), n, n), zeros(len(draws), 2)
    whitening.products(
        series.u, series.y, series.edges, models, shapes, inputs[of], *space, found, log_det
    )
    found = np.moveaxis(found, -1, 1).reshape(-1, n, n)[:n_draws]
    return np.where(np.tri(n, dtype=bool), found, found.swapaxes(1, 2)), log_det[:, 0].ravel()[
        :n_draws
    ]


def _filter(noise: Disturbance, paths: Paths) -> Array:
    """For each draw, the numbers that `whitening` reads as a model."""
    (keep, pull), integrates = paths.sections[:, 0, :2].T, paths.integrates[:, 0] > 0
    tau, memory, load = np.maximum(np.abs(paths.tau1[:, 0]), 1.0), noise.memory, noise.through_plant
    push = load * np.where(integrates, (1 - keep) / np.sqrt(memory * 30), pull)
    coloured, start, rho = noise.coloured**2, noise.start**2, np.exp(-1 / memory)
    passed = load * coloured * memory / (memory + tau)
    unseen = start * np.where(integrates, (1 - keep) ** 2 / tau, pull**2 * tau)
    smooth = noise.lag > 0
    stay = np.exp(-1 / np.where(smooth, noise.lag, np.inf))
    shared = coloured * smooth * (1 - stay) * rho / (1 + 1e-12 - stay * rho)
    own = coloured * smooth * (1 - stay) / (1 + stay) + 2 * stay * shared / (1 + stay)
    return np.column_stack(
        [
            *(stay, 1 - stay, rho, keep, pull, push, (1 - load) * ~smooth),
            *(noise.white**2, noise.drift**2, unseen, np.floor(paths.delay[:, 0])),
            *(own, shared, coloured, passed, start + passed + 25 * integrates),
            (start / tau + passed / (memory + tau)) / tau,
        ]
    )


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
