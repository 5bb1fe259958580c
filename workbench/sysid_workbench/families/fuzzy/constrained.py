"""Tuning of linear consequents under what a rule builder knows of the plant's shape.

The rules say how the output changes. A prior makes them share one straight line, from which each
word of each channel departs a little, and each single rule less. So the data of one rule speak for
its neighbours. The signs of the slopes are hard constraints; flat stretches and rests are priors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import Step
from sysid_workbench.families.fuzzy.rules import Firing
from sysid_workbench.registry.protocols import PlantShape

# Deviations of the prior, as shares of the steepest slope of the shared line.
WORD_SLOPE, WORD_VALUE = 1.0, 0.25
RULE_SHARE = 0.2
"""How far a single rule departs, beside a word."""
FLAT, REST = 0.05, 0.01
_NUDGE = 1e-4


@dataclass(frozen=True, eq=False)
class LinearRules:
    """One output's rules, in scaled units, as a function that is linear in its coefficients.

    `shapes` holds the centres and the widths, and `own` is the output's column among them. A rule
    has a coefficient for each column, then one for each a step earlier if the `order` is 2, and a
    constant. `plant` is what is known, in the same units.
    """

    shapes: Array
    own: int
    plant: PlantShape

    @property
    def start(self) -> Array:
        """The coefficients by which the output stays as it is, shape (rules, coefficients)."""
        _, n_rules, n = self.shapes.shape
        return np.tile(np.eye(n * self.plant.order + 1)[self.own], (n_rules, 1))

    def basis(self, spread: float) -> Array:
        """Independent departures from the `start`, one to a column, each of one deviation.

        `spread` scales all but the shared ones.
        """
        centres = self.shapes[0]
        n_rules, n = centres.shape
        unit = np.eye(n * self.plant.order + 1)
        slopes = unit[:n] - centres[:, :, None] * unit[-1]  # Each is zero at its rule's centre.
        momenta = unit[:n] - unit[n:-1] if self.plant.order == 2 else unit[:0]
        parts = [np.tile(row, (n_rules, 1)) for row in (*unit[:n], unit[-1], *momenta)]
        for i in range(n):
            for word in np.unique(centres[:, i]):
                uses = spread * (centres[:, i] == word)[:, None]
                parts += [uses * WORD_SLOPE * slopes[:, i], uses * WORD_VALUE * unit[-1]]
        for j, alone in enumerate(spread * RULE_SHARE * np.eye(n_rules)[:, :, None]):
            parts += [alone * row for row in (*slopes[j], WORD_VALUE * unit[-1], *momenta)]
        return np.array([part.ravel() for part in parts if part.any()]).T

    def inequalities(self) -> tuple[Array, Array]:
        """A and b, such that the departures x from the `start` must have ``A·x ≥ b``."""
        n_rules, n = self.shapes.shape[1:]
        signed = [(sign * self._slopes(i))[sign[:, 0] != 0] for i, sign in self._signs()]
        # However fast the output settles, it does not overshoot within one step.
        rows, least = [*signed, self._slopes(self.own)], [0.0] * len(signed) + [-1.0]
        if self.plant.order == 2:
            # The coefficient of y[k-2] is minus the product of two poles that do not grow.
            earlier = np.kron(np.eye(n_rules), np.eye(2 * n + 1)[n + self.own])
            rows, least = [*rows, -earlier, earlier], [*least, 0.0, -1.0]
        return np.vstack(rows), np.repeat(least, list(map(len, rows)))

    def zeros(self) -> Array:
        """Rows r, such that ``r·x`` is known to be zero, give or take the steepest slope."""
        stretches = (self._slopes(i)[signs == 0] for i, signs in enumerate(self.plant.signs.T))
        flat = [slopes / (FLAT * np.sqrt(max(len(slopes), 1))) for slopes in stretches]
        # A rest says little about rules that lie far from it.
        outside = np.linalg.norm(
            self.plant.rests - self.plant.rests.clip(0, 1), axis=1, keepdims=True
        )
        return np.vstack([*flat, self._features(self.plant.rests) / (REST + outside**2)])

    def _signs(self) -> Iterator[tuple[int, Array]]:
        return enumerate(np.nan_to_num(self.plant.signs).T[:, :, None])

    def _features(self, points: Array) -> Array:
        """What each coefficient adds to the next output, after a long stay at each point."""
        shares = Firing(self.shapes.shape[1]).evaluate(points, self.shapes.ravel())
        terms = np.hstack([*[points] * self.plant.order, np.ones((len(points), 1))])
        products: Array = shares[:, :, None] * terms[:, None]
        return products.reshape(len(points), self.start.size)

    def _slopes(self, column: int) -> Array:
        nudge = _NUDGE * np.eye(self.shapes.shape[2])[column]
        above, below = (
            self._features(self.plant.points + nudge),
            self._features(self.plant.points - nudge),
        )
        return np.asarray((above - below) / (2 * _NUDGE))


@dataclass(frozen=True, eq=False)
class ConstrainedGaussNewton:
    """Damped Gauss-Newton steps, each the solution of a quadratic programme.

    The line that the rules of each of the `outputs` share is fitted first. Its steepest slope then
    sets the scale of the prior, which therefore suits any sample time.
    """

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "constrained"
    outputs: Sequence[LinearRules]
    n_steps: int

    def steps(self, objective: Objective) -> Iterator[Step]:
        yield Step(objective.start, objective.cost(objective.start))
        moved = np.zeros(len(objective.start))
        for step in self._descend(objective, moved, None):
            moved = step.theta - objective.start
        parts = np.split(moved, np.cumsum([each.start.size for each in self.outputs])[:-1])
        scales = []
        for rules, part in zip(self.outputs, parts, strict=True):
            line = (
                part.reshape(rules.start.shape)[0, :-1].reshape(rules.plant.order, -1).sum(axis=0)
            )
            scales.append(max(float(np.abs(line).max()), 1 / len(objective.record)))
        for step in self._descend(objective, moved, scales):
            moved = step.theta - objective.start
            yield step
        # Errors that run together tell less. Their variance now stays fixed, or a worse fit would
        # count as more noise, and so excuse a worse one still.
        cost = objective.normal(objective.start + moved)[2]
        yield from self._descend(
            objective, moved, scales, objective.noise(cost) * objective.redundancy
        )

    def _descend(
        self,
        objective: Objective,
        moved: Array,
        scales: Sequence[float] | None,
        variance: float | None = None,
    ) -> Iterator[Step]:
        from scipy import linalg

        pairs = list(zip(self.outputs, scales or [0.0] * len(self.outputs), strict=True))
        basis = linalg.block_diag(*(rules.basis(scale) for rules, scale in pairs))
        prior = np.eye(basis.shape[1])
        if scales:
            zeros = linalg.block_diag(*(rules.zeros() / scale for rules, scale in pairs)) @ basis
            prior += zeros.T @ zeros
        rows, least = zip(*(rules.inequalities() for rules in self.outputs), strict=True)
        limits, bounds = linalg.block_diag(*rows) @ basis, np.concatenate(least)
        z, damping = np.linalg.lstsq(basis, moved)[0], 1e-4
        for _ in range(self.n_steps):
            hessian, slope, cost = objective.normal(objective.start + basis @ z)
            noise = max(variance or objective.noise(cost), 1e-10)
            hessian = basis.T @ hessian @ basis / noise + prior
            slope = basis.T @ slope / noise - prior @ z
            before = cost / noise + z @ prior @ z
            for _ in range(12):
                damped = hessian + damping * np.diag(np.diag(hessian))
                new = z + _programme(damped, slope, limits, bounds - limits @ z)
                cost = objective.cost(objective.start + basis @ new)
                if (gain := before - cost / noise - new @ prior @ new) > 0:
                    break
                damping *= 10
            else:
                return
            z, damping = new, max(damping / 30, 1e-10)
            yield Step(objective.start + basis @ z, cost)
            if gain < 1e-3 * before and damping < 1e-6:
                return


def _programme(hessian: Array, slope: Array, limits: Array, bounds: Array) -> Array:
    """The x that minimises ``xᵀ·hessian·x / 2 - slope·x`` with ``limits·x ≥ bounds``.

    This is Lawson and Hanson's reduction to non-negative least squares.
    """
    from scipy import linalg, optimize

    root = linalg.cholesky(hessian)
    free = linalg.cho_solve((root, False), slope)
    rows = np.vstack([linalg.solve_triangular(root, limits.T, trans="T"), bounds - limits @ free])
    if not (rows[-1] > 0).any():
        return np.asarray(free)
    size = np.linalg.norm(root @ free) or 1.0
    rows[-1] /= size
    rows /= np.maximum(np.linalg.norm(rows, axis=0), 1e-300)
    target = np.eye(len(rows))[-1]
    residual = rows @ optimize.nnls(rows, target, maxiter=50 * rows.shape[1])[0] - target
    return np.asarray(free - size * linalg.solve_triangular(root, residual[:-1] / residual[-1]))
