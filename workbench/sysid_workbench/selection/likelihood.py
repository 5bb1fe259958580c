"""The one description of a record, and its exact likelihood.

    output = the paths from the inputs + a level + a ramp + drift + coloured noise + white noise

Drift is a random walk. The coloured noise is of first order. It adds to the output as it is, or
after a lag of its own or, as a load, after the main path's slower section. That section's starting
state is unknown too. A Kalman filter whitens the output and each regressor, and the coefficients of
the regressors are then integrated out. Nothing here assumes an open loop.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.engine.record import bridged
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

    def load_swings(self, main: Paths) -> Array:
        """The steady deviation of a load after the `main` path's lags, ``1 + a·s + b·s²``."""
        tau, rings = np.abs(main.tau1), main.damping > 0
        a = np.where(rings, 2 * main.damping * tau, tau + main.tau2) + 1e-12
        b = tau * np.where(rings, tau, main.tau2)
        passed = self.memory * (self.memory + b / a) / (self.memory**2 + a * self.memory + b)
        return np.asarray(self.coloured * self.through_plant * np.sqrt(passed))


@dataclass(frozen=True, eq=False)
class Series:
    """One scaled output `y`, with NaN where it is not measured, and inputs `u` with no gaps.

    `u` has the shape (inputs, rows), with the main path's input first. Each stretch of rows between
    two `edges` starts afresh.
    """

    u: Array
    y: Array
    edges: Indices

    @cached_property
    def swings(self) -> Array:
        """How far each input would move a unit integrator from rest, and beside a free ramp."""
        sums = np.cumsum(self.u - self.u[:, :1], axis=1)
        ramps = np.linspace(0, sums[:, -1], sums.shape[1]).T
        return np.array([sums.std(axis=1), (sums - ramps).std(axis=1)])

    @cached_property
    def moves(self) -> Indices:
        """How often each input changes."""
        return np.asarray(np.count_nonzero(np.diff(self.u), axis=1))

    @cached_property
    def echoes(self) -> Array:
        """For each input, the lag at which the output's changes follow its own most strongly."""
        y = bridged(self.y[:, None])[:, 0]
        n, width = len(y), len(y) // 100 + 1
        changes = np.fft.rfft(y[width:] - y[:-width], 2 * n)
        moves = np.fft.rfft(np.diff(self.u, prepend=self.u[:, :1]), 2 * n)
        strengths = np.abs(np.fft.irfft(changes * moves.conj())[:, : n // 2])
        return np.asarray(strengths.argmax(axis=1), dtype=float)


def products(
    series: Series, noise: Disturbance, paths: Paths, inputs: Indices, before: Array, whole: int = 0
) -> tuple[Array, Array]:
    """Returns the products of the whitened columns, and the log determinant of the whitening.

    The columns are the output, a level, a ramp, and then for each of the `paths`, shape (draws,
    paths), its responses at unit gain and at unit lead to its one of the `inputs`. The last few
    paths have one column for their `whole` response. Those of a gain or a lead of 0 are zero. Each
    input rested so far from its first value `before` the record.
    """
    from sysid_workbench.selection import whitening
    from sysid_workbench.selection.lanes import in_lanes, zeros

    (n_draws, n_paths), n_rows = paths.gain.shape, len(series.y)
    models, shapes = map(in_lanes, (_filter(noise, paths), _shapes(paths, inputs, before, whole)))
    n, n_used = N_FIXED + 2 * n_paths - whole, N_FIXED + shapes.shape[1]
    found, log_det = np.zeros((n_draws, n, n)), zeros(len(models), 2)
    space = zeros(5 * n_rows), zeros(n_used, n_rows + 1), zeros(n_used, n_used)
    whitening.products(series.u, series.y, series.edges, models, shapes, *space, found, log_det)
    return found, log_det[:, 0].ravel()[:n_draws]


def _shapes(paths: Paths, inputs: Indices, before: Array, whole: int) -> Array:
    """For each draw, the numbers from which `whitening` makes the paths' columns.

    Most paths lack a lead, and many a gain. So each draw's columns that are not zero come first,
    after the two of the main path, and each is given with its place among all.
    """
    n_split, acts = len(inputs) - whole, paths.gain != 0
    path = np.append(np.arange(n_split).repeat(2), np.arange(n_split, len(inputs)))
    weights = np.stack([paths.gain, paths.lead], axis=-1)[:, path]
    unit = np.tile(np.eye(2), (n_split, 1))
    weights[:, : len(unit)] = unit * (weights[:, : len(unit)] != 0)
    numerators = np.zeros((*acts.shape, 2, 5))
    numerators[acts] = (paths[acts] if not acts.all() else paths).numerators.reshape(-1, 2, 5)

    used = weights.any(axis=-1) | (path == 0)
    places = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(axis=1).max()]
    draws = np.arange(len(used))[:, None]
    at, weights = (draws, path[places]), weights[draws, places]
    taps = np.einsum("dcw,dcwt->dct", weights, numerators[at])
    lags, integrates = 1 + np.floor(paths.delay[at]), paths.integrates[at]
    rest = lags, integrates, before[at], weights[..., 0], inputs[at[1]], N_FIXED + places
    return np.dstack([paths.sections[at], taps, *rest])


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
            *(stay, rho, keep, pull, push, (1 - load) * ~smooth),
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
    _substitute(factor, found)
    return np.asarray(priors * found)


@compiled
def _substitute(factor: Array, x: Array) -> None:
    """Put L⁻ᵀ·x in place of each draw's x."""
    for p in range(len(x)):
        for i in range(x.shape[1] - 1, -1, -1):
            x[p, i] /= factor[p, i, i]
            for j in range(i):
                x[p, j] -= factor[p, i, j] * x[p, i]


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
