"""Trainers that solve normal equations.

Both add ``ridge·σ²·|θ - θ₀|²`` to the squared error, where θ₀ is the start and σ² the present mean
squared error. That is a prior of deviation ``1/√ridge`` on the scaled parameters: it steadies short
noisy records, and fades on long or exact ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import Step, Trainer
from sysid_workbench.registry.protocols import EQUATION_ERROR, LOCAL_MODELS
from sysid_workbench.registry.settings import setting

CORRECTIONS = 2
_RIDGE = "Holds parameters near their start, in proportion to the error variance."


@dataclass(frozen=True)
class LeastSquares(Trainer):
    """Regularised least squares, for models that are linear in their parameters."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "least_squares"
    needs: ClassVar[frozenset[str]] = frozenset({EQUATION_ERROR, LOCAL_MODELS})
    through_time: ClassVar[bool] = False
    linear_only: ClassVar[bool] = True
    n_steps: ClassVar[int] = 1
    ridge: float = setting(1.0, at_least=0.0, label="Regularisation", help=_RIDGE)

    def steps(self, objective: Objective) -> Iterator[Step]:
        hessian, slope, start_cost = objective.normal(objective.start)
        cost = 0.0
        for _ in range(3):  # The penalty depends on the error that it leaves.
            penalty = self.ridge * objective.noise(cost) * objective.ridges
            step = np.linalg.solve(regularised(hessian, penalty), slope)
            cost = max(start_cost - float(step @ (2 * slope - hessian @ step)), 0.0)
        yield Step(objective.start + step, cost)


@dataclass(frozen=True)
class LevenbergMarquardt(Trainer):
    """Damped Gauss-Newton steps with exact sensitivities, and the damping of Nielsen (1999).

    A `geodesic` step that falls short is corrected for the errors that it leaves, with the same
    Jacobian, and so follows a curved valley (after Transtrum & Sethna, 2012).
    """

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "lm"
    title: ClassVar[str] = "Levenberg-Marquardt"
    iterations: int = setting(
        100, at_least=1, label="Most steps", help="The most steps; each reads all the data."
    )
    ridge: float = setting(1.0, at_least=0.0, label="Regularisation", help=_RIDGE)
    tolerance: float = setting(
        1e-4, at_least=0.0, advanced=True, help="Stop when five steps gain less than this share."
    )

    correlated: bool = setting(
        False,
        advanced=True,
        label="Correlated errors",
        help="Strengthen the ridge as far as the errors are autocorrelated.",
    )
    damping: float = setting(
        1e-3, above=0.0, advanced=True, help="At the first step; raise it for a poor start."
    )
    geodesic: bool = setting(
        False,
        advanced=True,
        label="Curved steps",
        help="Bend each step to follow a curved valley; far fewer steps.",
    )

    @property
    def n_steps(self) -> int:
        return self.iterations

    def steps(self, objective: Objective) -> Iterator[Step]:
        theta, damping, gains = objective.start, self.damping, []
        yield Step(theta, objective.cost(theta))
        for _ in range(self.iterations):
            hessian, slope, cost = objective.normal(theta)
            if not (np.isfinite(hessian).all() and cost > 1e-28 * objective.counts.sum()):
                return
            noise = objective.noise(cost) * (objective.redundancy if self.correlated else 1.0)
            penalty = self.ridge * noise * objective.ridges
            # While the error is large, decay in proportion would flatten random weights for good.
            penalty[objective.decays] *= 0.5 / max(self.ridge * noise, 0.5)
            moved = theta - objective.anchor
            before, slope = cost + penalty @ moved**2, slope - penalty * moved
            scale = hessian.trace() / len(theta) + penalty.sum() / len(theta) + 1e-30
            for attempt in range(1, 12):
                damped = regularised(hessian, penalty + damping * scale)
                step = np.linalg.solve(damped, slope)
                expected = float(step @ (damping * scale * step + slope))
                if expected < 1e-16 * before:  # Rounding would hide the gain.
                    return
                cost = objective.cost(theta + step)
                gain = before - cost - penalty @ (moved + step) ** 2
                for _ in range(CORRECTIONS if self.geodesic else 0):
                    if not -np.inf < gain < 0.75 * expected:
                        break
                    left = objective.slope(theta, theta + step) - penalty * (moved + step)
                    bent = step + np.linalg.solve(damped, left - damping * scale * step)
                    own = objective.cost(theta + bent)
                    if (more := before - own - penalty @ (moved + bent) ** 2) <= gain:
                        break
                    step, cost, gain = bent, own, more
                if gain > 0:
                    break
                damping *= 2.0**attempt
            else:
                return
            quality = gain / max(expected, gain)
            damping = max(damping * max(0.2, 1 - (2 * quality - 1) ** 3), 1e-15)
            theta = theta + step
            yield Step(theta, cost)
            gains.append(gain / before)
            if len(gains) >= 5 and sum(gains[-5:]) < self.tolerance:
                return


def regularised(hessian: Array, penalty: Array) -> Array:
    """JᵀJ with the penalty on its diagonal, and just enough more that it can be inverted."""
    found = hessian.copy()
    found.flat[:: len(found) + 1] += penalty + 1e-14 * hessian.diagonal() + 1e-20
    return found
