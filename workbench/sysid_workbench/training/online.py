"""Trainers that change the parameters after every sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.machine import Rule
from sysid_workbench.registry.protocols import LOCAL_MODELS
from sysid_workbench.registry.settings import setting
from sysid_workbench.storable import storable
from sysid_workbench.training.loop import Step, Trainer
from sysid_workbench.training.objective import Objective

_EPOCHS = "Passes over the whole record; each makes one update per sample."


@storable
@dataclass(frozen=True)
class RecursiveLeastSquares(Trainer):
    """RLS with forgetting, from θ = 0. Fed-back signals count as given (Thiaw et al., 2007)."""

    name: ClassVar[str] = "rls"
    needs: ClassVar[frozenset[str]] = frozenset({LOCAL_MODELS})
    through_time: ClassVar[bool] = False
    linear_only: ClassVar[bool] = True
    forgetting: float = setting(
        1.0, above=0.0, at_most=1.0, help="Each sample multiplies the weight of earlier ones by it."
    )
    covariance: float = setting(100.0, above=0.0, help="The starting variance of each parameter.")
    epochs: int = setting(1, at_least=1, advanced=True, help=_EPOCHS)

    @property
    def n_steps(self) -> int:
        return self.epochs

    def steps(self, objective: Objective) -> Iterator[Step]:
        theta = np.zeros_like(objective.start)
        rule, covariance = self.rule(self.covariance * np.eye(len(theta)), objective.measured)
        for _ in range(self.epochs):
            theta = objective.learn(theta, rule)
            yield Step(theta, objective.cost(theta), covariance.copy())

    def rule(self, covariance: Array, measured: bool) -> tuple[Rule, Array]:
        """The update rule that goes on from a covariance, and a live view of that covariance."""
        n = len(covariance)
        head = [self.forgetting, self.covariance * n]
        memory = np.concatenate([covariance.ravel(), np.zeros(n), head])
        # Feeding back outputs from before the update, or errors from after it, diverges.
        return Rule(_rls, memory, posterior=not measured), memory[: n * n].reshape(n, n)


def _rls(jacobian: Array, theta: Array, memory: Array, errors: Array) -> None:
    """A ← A - AΦΦᵀA / (λ + ΦᵀAΦ) and θ ← θ + AΦ·e for each output in turn, and then A ← A/λ."""
    n, one, two, four = np.uint64(len(theta)), np.uint64(1), np.uint64(2), np.uint64(4)
    gain = n * n  # Where AΦ is kept, after A.
    forgetting, ceiling = memory[-2], memory[-1]
    if forgetting < 1.0:
        trace = 0.0
        for i in range(n):
            trace += memory[i * n + i]
        if trace > ceiling:  # Without excitation, forgetting would blow the covariance up.
            forgetting = 1.0
    for output in range(len(errors)):
        phi = np.uint64(output) * n
        for j in range(n):
            memory[gain + j] = 0.0
        for i in range(
            np.uint64(0), n - n % four, four
        ):  # Four rows at once: AΦ is stored a quarter as often.
            a, b, c, d = i * n, (i + one) * n, (i + two) * n, (i + two + one) * n
            fa, fb = jacobian[phi + i], jacobian[phi + i + one]
            fc, fd = jacobian[phi + i + two], jacobian[phi + i + two + one]
            for j in range(n):
                first = fa * memory[a + j] + fb * memory[b + j]
                memory[gain + j] += first + fc * memory[c + j] + fd * memory[d + j]
        for i in range(n - n % four, n):
            for j in range(n):
                memory[gain + j] += jacobian[phi + i] * memory[i * n + j]
        spread = forgetting
        for i in range(n):
            spread += memory[gain + i] * jacobian[phi + i]
        root = 1.0 / math.sqrt(spread)
        for i in range(n):
            memory[gain + i] *= root  # Sharing the divisor between both factors keeps A symmetric.
        step = errors[output] * root
        for i in range(n):
            g = memory[gain + i]
            theta[i] += g * step
            for j in range(n):
                memory[i * n + j] -= g * memory[gain + j]
        for later in range(output + 1, len(errors)):
            for i in range(n):
                errors[later] -= jacobian[np.uint64(later) * n + i] * memory[gain + i] * step
    if forgetting < 1.0:
        for i in range(gain):
            memory[i] *= 1.0 / forgetting


@storable
@dataclass(frozen=True)
class Backpropagation(Trainer):
    """A gradient step on ½‖y - ŷ‖² after each sample, with contexts and feedback as constants."""

    name: ClassVar[str] = "backprop"
    through_time: ClassVar[bool] = False
    rate: float = setting(0.02, above=0.0, help="The learning rate.")
    epochs: int = setting(100, at_least=1, help=_EPOCHS)

    @property
    def n_steps(self) -> int:
        return self.epochs

    def steps(self, objective: Objective) -> Iterator[Step]:
        theta, rule = objective.start, Rule(_descend, np.append(self.rate, objective.floors))
        for _ in range(self.epochs):
            theta = objective.learn(theta, rule)
            yield Step(theta, objective.cost(theta))


def _descend(jacobian: Array, theta: Array, memory: Array, errors: Array) -> None:
    for output in range(len(errors)):
        for i in range(len(theta)):
            theta[i] += memory[0] * errors[output] * jacobian[np.uint64(output * len(theta) + i)]
    for i in range(len(theta)):
        if theta[i] < memory[np.uint64(i + 1)]:
            theta[i] = memory[np.uint64(i + 1)]
