"""Trainers that follow the exact gradient, from back-propagation through time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import Step, Trainer
from sysid_workbench.registry.settings import setting

_EPOCHS = "Passes over the whole record; each makes one update."


@dataclass(frozen=True)
class Adam(Trainer):
    """Adam (Kingma & Ba, 2015) on the whole record, with the rate eased to zero at the end."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "adam"
    title: ClassVar[str] = "Adam"
    rate: float = setting(0.01, above=0.0, label="Learning rate", help="The learning rate.")
    epochs: int = setting(3000, at_least=1, label="Passes", help=_EPOCHS)

    @property
    def n_steps(self) -> int:
        return self.epochs

    def steps(self, objective: Objective) -> Iterator[Step]:
        theta = objective.start
        mean, square = np.zeros_like(theta), np.zeros_like(theta)
        for t in range(1, self.epochs + 1):
            cost, gradient = objective.gradient(theta)
            yield Step(theta, cost)
            gradient /= objective.counts.sum()
            # Gradients through time can explode; one such step would swamp the averages.
            gradient /= max(float(np.linalg.norm(gradient)), 1.0)
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            direction = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-10)
            theta = theta - self.rate * min(1.0, 4 * (1 - (t - 1) / self.epochs)) * direction
        yield Step(theta, objective.cost(theta))


@dataclass(frozen=True)
class AdaptiveStep(Trainer):
    """Gradient descent whose step grows after a success and shrinks after a failure."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str] = "adaptive_step"
    title: ClassVar[str] = "Gradient descent"
    rate: float = setting(
        0.1, above=0.0, label="Learning rate", help="The first step, on the mean squared error."
    )
    epochs: int = setting(3000, at_least=1, label="Passes", help=_EPOCHS)
    growth: float = setting(1.1, at_least=1.0, advanced=True, help="The factor after a success.")
    shrinkage: float = setting(
        0.5, above=0.0, below=1.0, advanced=True, help="The factor after a failure."
    )

    @property
    def n_steps(self) -> int:
        return self.epochs

    def steps(self, objective: Objective) -> Iterator[Step]:
        theta, rate = objective.start, self.rate / objective.counts.sum()
        cost, gradient = objective.gradient(theta)
        for _ in range(self.epochs):
            trial = theta - rate * gradient
            if objective.cost(trial) < cost:
                theta, rate = trial, rate * self.growth
                cost, gradient = objective.gradient(theta)
            else:
                rate *= self.shrinkage
            yield Step(theta, cost)
