"""The loop around every trainer: learning curve, early stopping, progress."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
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
    stepped_back: bool = False

    @property
    def system(self) -> System:
        return self.objective.system(self.step.theta)


class Run:
    """A trainer at work, which can be paused so that several starts can be compared.

    It keeps the last finite step. With `held_back`, the weights of rows that the objective leaves
    out, it keeps the step that did best on those, and stops once a third of the trainer's steps
    have brought nothing better.
    """

    def __init__(
        self, trainer: Trainer, objective: Objective, held_back: Array | None = None
    ) -> None:
        self.trainer, self.objective, self._held_back = trainer, objective, held_back
        self._n_held = 0.0 if held_back is None else objective.count(held_back).sum()
        self._steps = trainer.steps(objective)
        self._curve: list[float] = []
        self._held: list[float] = []
        self._kept: list[Step] = []
        self._kept_at, self._diverged = 0, False

    @property
    def error(self) -> float:
        """The mean squared error of the kept step, added over the training and held-back rows."""
        at = slice(self._kept_at, self._kept_at + 1)
        return sum(self._curve[at] + self._held[at]) if self._kept else np.inf

    def advance(self, n_steps: int | None = None) -> "Run":
        """Take this many more steps, or all that are left."""
        total = n_steps or max(self.trainer.n_steps - len(self._curve), 1)
        try:
            for i, step in enumerate(islice(self._steps, n_steps)):
                progress.report(min((i + 1) / total, 1.0))
                self._note(step)
                if len(self._curve) - self._kept_at > max(self.trainer.n_steps // 3, 5):
                    self._steps = iter(())
                    break
        except DivergenceError:
            self._steps, self._diverged = iter(()), True
        return self

    def outcome(self) -> Outcome:
        """The kept step or, if the model is unstable there, the latest before it that is not."""
        if not self._kept:
            raise DivergenceError(
                f'Training with "{self.trainer.name}" diverged at once. Try the trainer "lm", a '
                "lower learning rate, or a smaller model."
            )
        step = self._kept[-1]
        if len(self._kept) > 1 and not self.objective.is_bounded(step.theta):
            earlier = self._kept[-2 :: -(len(self._kept) // 100 + 1)]
            step = next((s for s in earlier if self.objective.is_bounded(s.theta)), step)
        curves = np.sqrt(self._curve), np.sqrt(self._held)
        return Outcome(self.objective, step, *curves, self._diverged, step is not self._kept[-1])

    def _note(self, step: Step) -> None:
        if not np.isfinite(step.cost):
            raise DivergenceError("The cost is not finite.")
        self._curve.append(step.cost / self.objective.counts.sum())
        if self._n_held:
            cost = self.objective.squares(step.theta, self._held_back).sum()
            self._held.append(float(cost / self._n_held))
        if not self._held or self._held[-1] <= self._held[self._kept_at]:
            self._kept_at = len(self._curve) - 1
            self._kept = self._kept[:: 1 if len(self._kept) < 200 else 2]  # Bounds the memory.
            self._kept.append(step)


def train(trainer: Trainer, objective: Objective) -> Outcome:
    """Run a trainer to its end."""
    return Run(trainer, objective).advance().outcome()
