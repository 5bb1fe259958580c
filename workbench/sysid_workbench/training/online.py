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
        size = n + -n % 4
        memory = np.append(np.zeros((size + 2, size)), [self.forgetting, self.covariance * n])
        live = memory[: size * size].reshape(size, size)[:n, :n]
        live[:] = covariance
        # Feeding back outputs from before the update, or errors from after it, diverges.
        return Rule(_rls, memory, posterior=not measured), live


def _rls(jacobian: Array, theta: Array, memory: Array, errors: Array) -> None:
    """A ← A - AΦΦᵀA / (λ + ΦᵀAΦ) and θ ← θ + AΦ·e for each output in turn, and then A ← A/λ.

    `memory` holds A, then room for AΦ and Φ, each padded with zeros so that four rows can be taken
    at once; and at its end λ and the largest trace that forgetting may give A.
    """
    n, at = len(theta), np.uint64  # Unsigned indices spare a test for negative ones.
    size = n + -n % 4
    gain, phi = size * size, size * size + size
    forgetting, trace = memory[-2], 0.0
    for i in range(n if forgetting < 1.0 else 0):
        trace += memory[i * size + i]
    if trace > memory[-1]:  # Without excitation, forgetting would blow the covariance up.
        forgetting = 1.0
    for output in range(len(errors)):
        for j in range(n):
            memory[at(gain + j)], memory[at(phi + j)] = 0.0, jacobian[at(output * n + j)]
        for i in range(0, size, 4):
            a, b, c, d = i * size, (i + 1) * size, (i + 2) * size, (i + 3) * size
            fa, fb, fc, fd = memory[phi + i : phi + i + 4]
            for j in range(size):
                half = fa * memory[at(a + j)] + fb * memory[at(b + j)]
                memory[at(gain + j)] += half + fc * memory[at(c + j)] + fd * memory[at(d + j)]
        spread = forgetting
        for j in range(n):
            spread += memory[at(gain + j)] * memory[at(phi + j)]
        root = 1.0 / math.sqrt(spread)
        step = errors[output] * root
        for j in range(n):
            memory[at(gain + j)] *= root  # Half the divisor in each factor keeps A symmetric.
            theta[j] += memory[at(gain + j)] * step
        for i in range(0, size, 4):
            a, b, c, d = i * size, (i + 1) * size, (i + 2) * size, (i + 3) * size
            ga, gb, gc, gd = memory[gain + i : gain + i + 4]
            for j in range(size):
                g = memory[at(gain + j)]
                memory[at(a + j)] -= ga * g
                memory[at(b + j)] -= gb * g
                memory[at(c + j)] -= gc * g
                memory[at(d + j)] -= gd * g
        for later in range(output + 1, len(errors)):
            for j in range(n):
                errors[later] -= jacobian[later * n + j] * memory[gain + j] * step
    for j in range(gain if forgetting < 1.0 else 0):
        memory[j] *= 1.0 / forgetting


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
