"""The loop around every trainer: learning curve, early stopping, progress."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError
from sysid_workbench.training.objective import Objective


class Step(NamedTuple):
    """Where a trainer has got to. RLS also reports its covariance."""

    theta: Array
    cost: float
    covariance: Array | None = None


class Trainer(ABC):
    """Minimises an `Objective`."""

    kind: ClassVar[str] = "trainer"
    name: ClassVar[str]
    through_time: ClassVar[bool] = True
    linear_only: ClassVar[bool] = False

    @property
    @abstractmethod
    def n_steps(self) -> int:
        """The most steps that it takes."""

    @abstractmethod
    def steps(self, objective: Objective) -> Iterator[Step]:
        """Each point that it reaches."""

    def objective(
        self, system: System, record: Record, measured: bool, weight: Array | None = None
    ) -> Objective:
        """The objective over the parameters that this trainer can move."""
        groups = system.parameters.items()
        free = [name for name, g in groups if g.trainable and (g.linear or not self.linear_only)]
        return Objective(
            system,
            record,
            measured=measured,
            free=free,
            through_time=self.through_time,
            weight=weight,
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """The chosen step, and the RMSE in scaled units after each step."""

    objective: Objective
    step: Step
    curve: Array
    held_back: Array
    diverged: bool

    @property
    def system(self) -> System:
        return self.objective.system(self.step.theta)


def train(trainer: Trainer, objective: Objective, held_back: Array | None = None) -> Outcome:
    """Run a trainer, and keep its last finite step.

    With `held_back`, the weights of rows that the objective leaves out, keep the step that did best
    on those, and stop once a third of the trainer's steps have brought nothing better.
    """
    curve: list[float] = []
    held: list[float] = []
    chosen, chosen_at, diverged = None, 0, False
    n_held = 1.0 if held_back is None else objective.count(held_back).sum()
    try:
        for i, step in enumerate(trainer.steps(objective)):
            if not np.isfinite(step.cost):
                raise DivergenceError("The cost is not finite.")
            progress.report(min((i + 1) / trainer.n_steps, 1.0))
            curve.append(step.cost / objective.counts.sum())
            if held_back is not None:
                held.append(objective.squares(step.theta, held_back).sum() / n_held)
            if not held or held[-1] <= held[chosen_at]:
                chosen, chosen_at = step, i
            elif i - chosen_at > max(trainer.n_steps // 3, 5):
                break
    except DivergenceError:
        diverged = True
    if chosen is None:
        raise DivergenceError(
            f'Training with "{trainer.name}" diverged at once. Try the trainer "lm", a lower '
            "learning rate, or a smaller model."
        )
    return Outcome(objective, chosen, np.sqrt(curve), np.sqrt(held), diverged)
