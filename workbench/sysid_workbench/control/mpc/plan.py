"""The quadratic programme that improves a plan of the inputs."""

from typing import Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.errors import WorkbenchError

SOFTNESS = 300.0
"""The weight on each deviation by which an output is beyond its limit. Its error's is 1."""
_FAR = 1e20


class Terms(NamedTuple):
    """The `weights` of some channels, their limits, and their deviations in training."""

    weights: Array
    low: Array
    high: Array
    std: Array


class Quadratic(NamedTuple):
    """The `cost` of a plan, with half its `slope` and `curvature` by Gauss and Newton.

    The plan gives these `outputs`, which have these `slopes` by it, and these `changes`.
    """

    cost: float
    slope: Array
    curvature: Array
    changes: Array
    outputs: Array
    slopes: Array


def knots_of(horizon: int, count: int) -> Any:
    """Samples from 0 to the last of a plan: the first ones in a row, and then ever further
    apart."""
    count = min(count, horizon)
    spread = np.geomspace(1, max(0.7 * horizon, count), count).round().astype(int) - 1
    return np.maximum(spread, np.arange(count))


class Programme:
    """A plan has each input at each knot, in deviations, with straight lines between.

    `basis`, shape (horizon + 1, knots), gives the inputs at each sample from those at the knots,
    and `shift` the same plan one sample later.
    """

    def __init__(self, horizon: int, n_knots: int, u: Terms, y: Terms, move: Array) -> None:
        knots, n = knots_of(horizon, n_knots), len(move)
        samples, identity = np.arange(horizon + 1), np.eye(len(knots))
        self.basis = np.transpose([np.interp(samples, knots, row) for row in identity])
        self.shift = np.kron(self.basis[np.minimum(knots + 1, horizon)], np.eye(n))
        lengths = np.repeat(np.diff(knots, prepend=-1), n)
        self._changes = (np.eye(len(lengths)) - np.eye(len(lengths), k=-n)) / lengths[:, None]
        weights = lengths * np.tile(u.weights * u.std, len(knots)) ** 2
        self._smoothness = self._changes.T * weights @ self._changes
        self._fixed = self._changes, weights, np.array(y)
        self._low, self._high, self._move = (
            np.tile(np.clip(each / u.std, -_FAR, _FAR), len(knots))
            for each in (u.low, u.high, move)
        )
        self._limited = bool(np.isfinite(move).any())
        self._y = Terms(*np.tile(np.array(y), horizon))
        self._watches = bool(np.isfinite([y.low, y.high]).any())
        self._slopes = self._curvature = np.empty(0)

    def steady(self, applied: Array) -> Array:
        """The plan that holds these inputs."""
        return np.tile(applied, self.basis.shape[1])

    def around(
        self, plan: Array, applied: Array, outputs: Array, slopes: Array, target: Array
    ) -> Quadratic:
        """`outputs` has a row for each sample and output, and `target` too, or one for each
        output."""
        if slopes is not self._slopes:  # A linear model's stay the same.
            weighted = slopes * self._y.weights[:, None]
            self._slopes, self._curvature = slopes, self._smoothness + weighted.T @ weighted
        slope, changes = np.zeros(len(plan)), np.empty(len(plan))
        cost = _cost(plan, applied, outputs, slopes, target, *self._fixed, slope, changes)
        return Quadratic(cost, slope, self._curvature, changes, outputs, slopes)

    def step(self, plan: Array, now: Quadratic) -> Array:
        """The best change of the plan. An output's limit joins in only where it would be
        crossed."""
        step, watched = self._solve(plan, now, None), np.zeros(len(now.outputs), bool)
        for _ in range(3 * self._watches):
            outputs = now.outputs + now.slopes @ step
            crossed = (outputs < self._y.low) | (outputs > self._y.high)
            if watched[crossed].all():
                break
            watched |= crossed
            step = self._solve(plan, now, watched)
        return step

    def _solve(self, plan: Array, now: Quadratic, watched: Any) -> Array:
        import daqp

        curvature, slope, n = now.curvature, now.slope, len(plan)
        rows, low, high = self._changes[:0], self._low - plan, self._high - plan
        if self._limited:
            rows = self._changes
            low = np.append(low, -self._move - now.changes)
            high = np.append(high, self._move - now.changes)
        if watched is not None:  # A slack variable for each row, of either sign, takes its excess.
            m, y = int(watched.sum()), self._y
            curvature, slope = np.eye(n + m), np.append(slope, np.zeros(m))
            curvature[:n, :n] = now.curvature
            soft = [(now.slopes / y.std[:, None])[watched], -np.eye(m) / SOFTNESS]
            rows = np.block([[rows, np.zeros((len(rows), m))], soft])
            below, above = (
                (end - now.outputs)[watched] / y.std[watched] for end in (y.low, y.high)
            )
            free = np.full(m, _FAR)
            low = np.concatenate([low[:n], -free, low[n:], np.maximum(below, -_FAR)])
            high = np.concatenate([high[:n], free, high[n:], np.minimum(above, _FAR)])
        step, _, flag, _ = daqp.solve(
            curvature, slope, rows, high, low, np.zeros(len(low), np.int32)
        )
        if flag < 1:
            raise WorkbenchError(f"The quadratic programme failed, with the code {flag}.")
        return np.asarray(step[:n])


@compiled
def _cost(
    plan: Array,
    applied: Array,
    outputs: Array,
    slopes: Array,
    target: Array,
    differences: Array,
    weights: Array,
    y: Array,
    slope: Array,
    changes: Array,
) -> float:
    """It fills in a `Quadratic`'s `slope` and `changes`. The rows of y are those of `Terms`."""
    n, cost = len(plan), 0.0
    for i in range(n):  # The change in a sample along each piece; the first is from `applied`.
        changes[i] = differences[i, i] * (
            plan[i] - (applied[i] if i < len(applied) else plan[i - len(applied)])
        )
        cost += weights[i] * changes[i] ** 2
        for k in range(n):
            slope[k] += weights[i] * changes[i] * differences[i, k]
    for row in range(len(outputs)):
        j, value, wanted = row % y.shape[1], outputs[row], target[row % len(target)]
        excess = max(y[1, j] - value, value - y[2, j], 0.0) / y[3, j]
        cost += (y[0, j] * (value - wanted)) ** 2 + (SOFTNESS * excess) ** 2
        weighted = y[0, j] ** 2 * (value - wanted)
        for i in range(n):
            slope[i] += weighted * slopes[row, i]
    return cost
