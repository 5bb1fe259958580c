"""Trainers that change the parameters after every sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.simulator import Rule
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import Step, Trainer
from sysid_workbench.registry.protocols import LOCAL_MODELS
from sysid_workbench.registry.settings import setting

_EPOCHS = "Passes over the whole record; each makes one update per sample."


@dataclass(frozen=True)
class RecursiveLeastSquares(Trainer):
    """RLS with forgetting, from θ = 0. Fed-back signals count as given (Thiaw et al., 2007)."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "rls"
    title: ClassVar[str] = "Recursive least squares"
    needs: ClassVar[frozenset[str]] = frozenset({LOCAL_MODELS})
    through_time: ClassVar[bool] = False
    linear_only: ClassVar[bool] = True
    forgetting: float = setting(
        1.0, above=0.0, at_most=1.0, help="Each sample multiplies the weight of earlier ones by it."
    )
    covariance: float = setting(
        100.0, above=0.0, label="Starting variance", help="The starting variance of each parameter."
    )
    epochs: int = setting(1, at_least=1, advanced=True, label="Passes", help=_EPOCHS)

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
        from sysid_workbench.estimation.rls_kernel import update

        n = len(covariance)
        size = n + -n % 4
        room = np.zeros((size + 2) * size + 6)
        memory = room[-room.ctypes.data // 8 % 4 :][: len(room) - 4]  # Aligned for vector loads.
        memory[-2:] = self.forgetting, self.covariance * n
        live = memory[: size * size].reshape(size, size)[:n, :n]
        live[:] = covariance
        # Feeding back outputs from before the update, or errors from after it, diverges.
        return Rule(update, memory, posterior=not measured), live


@dataclass(frozen=True)
class Backpropagation(Trainer):
    """A gradient step on ½‖y - ŷ‖² after each sample, with contexts and feedback as constants."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "backprop"
    title: ClassVar[str] = "Back-propagation"
    through_time: ClassVar[bool] = False
    rate: float = setting(0.02, above=0.0, label="Learning rate", help="The learning rate.")
    epochs: int = setting(100, at_least=1, label="Passes", help=_EPOCHS)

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
