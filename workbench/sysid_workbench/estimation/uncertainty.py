"""How well the data determine a plant's parameters, and so anything computed from them."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.storable import storable

MAX_PARAMETERS = 500
BLOCKS = 16
WEAKER = 1e-6
"""The factor on the prior with which a quantity is tested for depending on it."""


@storable("workbench.Uncertainty")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Square roots R of covariances RᵀR of the plant's trainable parameters, with a column for
    each.

    `curvature` trusts the model, and `unaided` is the same with next to no prior. `jackknife`
    leaves out each stretch of the record in turn, and so holds under wrong noise or a wrong
    structure. `doubt`, shape (outputs, inputs), is the variance that the scaled gains owe to the
    structure.
    """

    curvature: Array
    unaided: Array
    jackknife: Array
    doubt: Array | None = None

    def variance(self, gradients: Array) -> Array:
        """Of quantities with these gradients, shape (..., parameters): the larger of the two."""
        return np.maximum(_spread(gradients, self.curvature), _spread(gradients, self.jackknife))

    def directions(self, most: int) -> Array:
        """Rows whose squares add up to a covariance that is no smaller than either, at most so
        many.

        If that takes more, they are seeded random mixtures, which come close.
        """
        own, jackknife = self.curvature, self.jackknife
        relative = np.linalg.lstsq(own.T, jackknife.T, 1e-12)[0].T
        _, sizes, axes = np.linalg.svd(relative, full_matrices=False)
        root = own + axes.T * np.maximum(sizes - 1, 0) @ axes @ own
        if len(root) <= most:
            return np.asarray(root)
        return np.asarray(
            np.random.default_rng(0).standard_normal((most, len(root))) @ root / np.sqrt(most)
        )

    def with_covariance(self, places: Indices, covariance: Array) -> "Uncertainty":
        """The same, but with this `covariance` of the parameters in these `places`."""
        whole = self.curvature.T @ self.curvature
        whole[places] = whole[:, places] = 0.0
        whole[np.ix_(places, places)] = covariance
        variances, axes = np.linalg.eigh(whole)
        return replace(self, curvature=(axes * np.sqrt(np.maximum(variances, 0.0))).T)

    def variance_or_infinity(self, gradients: Array) -> Array:
        """The same, but infinite where it is the prior, and not the data, that sets it."""
        open_ended = _spread(gradients, self.unaided) > 0.02 / WEAKER * _spread(
            gradients, self.curvature
        )
        return np.where(open_ended, np.inf, self.variance(gradients))


def uncertainty(objective: Objective, theta: Array, n: int) -> Uncertainty | None:
    """Of the first n entries of theta. None if there are too many, or the run is not finite."""
    variances = np.maximum(objective.squares(theta) / np.maximum(objective.counts, 1), 1e-14)
    if not (0 < n <= MAX_PARAMETERS and np.isfinite(variances).all()):
        return None
    size, count = len(theta), objective.counts.sum()
    variances *= count / max(count - size, 1)
    hessians, slopes = np.zeros((BLOCKS, size, size)), np.zeros((BLOCKS, size))
    weight, simulator, n_y = objective.weight, objective.simulator, len(variances)
    block_of = np.minimum(np.cumsum(weight**2) * BLOCKS / (weight @ weight), BLOCKS - 1).astype(int)
    for at, fed, own in objective.runs(theta):
        s = simulator.new_sensitivities(objective.estimated if len(own) else ())
        columns, first = np.append(np.arange(len(simulator.theta)), own), at.start
        record = objective.record
        for jacobian, errors in simulator.jacobians(record.u[at], fed, record.y[at], weight[at], s):
            rows = np.repeat(block_of[first : first + len(errors) // n_y], n_y)
            per, first = np.tile(variances**-0.5, len(errors) // n_y), first + len(errors) // n_y
            for block in np.unique(rows):
                inside = slice(*np.searchsorted(rows, [block, block + 1]))
                part = jacobian[inside] * per[inside, None]
                hessians[block][np.ix_(columns, columns)] += part.T @ part
                slopes[block, columns] += (errors * per)[inside] @ part
    if not np.isfinite(hessians).all():
        return None
    # In units of the prior's deviation, within the directions that may move.
    basis = np.diag(np.maximum(objective.ridges, 1e-3) ** -0.5)
    basis = basis if objective.movable is None else objective.movable @ basis
    hessians, slopes = basis.T @ hessians @ basis, slopes @ basis
    strengths, axes = np.linalg.eigh(whole := hessians.sum(axis=0))
    strengths[strengths < 1e-14 * strengths.max()] = 0.0
    roots = (
        np.linalg.qr((basis[:n] @ axes / np.sqrt(strengths + prior)).T).R for prior in (1.0, WEAKER)
    )
    prior = np.eye(size) * (1 + 1e-14 * strengths.max())
    slopes -= hessians @ np.linalg.solve(whole + prior, slopes.sum(axis=0))  # As at the minimum.
    shifts = np.linalg.solve(whole - hessians + prior, slopes[..., None])[..., 0] @ basis[:n].T
    return Uncertainty(next(roots), next(roots), shifts - shifts.mean(axis=0))


def _spread(gradients: Array, root: Array) -> Array:
    return np.asarray(((gradients @ root.T) ** 2).sum(axis=-1))
