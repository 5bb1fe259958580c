"""Several models that answer with their median."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.names import arrow
from sysid_workbench.data.summary import plain
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.dynamics import median
from sysid_workbench.model.model import Model
from sysid_workbench.model.running import Runner
from sysid_workbench.model.training import Findings
from sysid_workbench.storable import storable


class NoSingleForm(WorkbenchError, AttributeError):
    """Something was asked of a committee that only one model can give."""


@storable("workbench.Committee")
@dataclass(frozen=True, eq=False, repr=False)
class Committee(DynamicModel):
    """The median of its `members`, each run on its own. One that diverges votes no more.

    It runs, steps, linearises, exports and saves as a `Model` does. `best_single` is one readable
    model of the same data, for what only one can give, such as local models or `update`.
    """

    members: tuple[Model, ...]
    best_single: Model

    def __post_init__(self) -> None:
        if not self.members:
            raise WorkbenchError("A committee needs at least one member.")
        if any((m.inputs, m.outputs) != (self.inputs, self.outputs) for m in self.members):
            raise WorkbenchError("A committee's models must have the same channels, in one order.")

    def __repr__(self) -> str:
        return f"<{arrow(self.inputs, self.outputs)}: {self.description}>"

    def _repr_html_(self) -> str:
        return f"<pre>{plain(str(self))}\nIts best_single is one readable model.</pre>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in vars(Model) or name in Model.__annotations__):
            raise AttributeError(name)
        raise NoSingleForm(f"A committee has no {name} of its own. Use best_single.{name}.")

    @property
    def channels(self) -> Channels:  # type: ignore[override]
        """The names, units and training ranges."""
        return self.best_single.channels

    @property
    def description(self) -> str:
        """The committee in a few words."""
        return f"committee of {len(self.members)} models"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit warned of."""
        return self.best_single.notes

    @property
    def findings(self) -> Findings:
        """What the fit found in its data: feedback, drift, integrators, wild samples."""
        return self.best_single.findings

    @property
    def baseline(self) -> Model | None:
        """The linear ARX model of the same training data, if there is one."""
        return self.best_single.baseline

    def align(self, data: Dataset) -> Dataset:
        """Returns the `data` with the model's channels in order, if they suit it."""
        return self.best_single.align(data)

    def window(self, data: Dataset) -> int:
        """Returns how many rows of the `data` start a run: the most that a member needs."""
        return max(member.window(data) for member in self.members)

    def band(self, data: Dataset, window: int | None = None) -> tuple[Array, Array]:
        """Returns the 10th and 90th percentiles of the members' free runs over the `data`.

        Each has the shape (samples, outputs), with NaN in the first `window` rows. The band shows
        where the members disagree, and is no confidence interval.
        """
        data = self.align(data)
        rows = self.window(data) if window is None else window
        votes = self._votes(lambda runner: runner.predict(data, None, rows), data.y.shape)
        median(votes)
        sound = ~np.isinf(votes).any(axis=(1, 2))
        low, high = np.percentile(votes[sound] if sound.any() else votes, [10, 90], axis=0)
        return low, high

    @property
    def singles(self) -> Sequence[Model]:
        """Its members."""
        return self.members

    @cached_property
    def _predicting(self) -> "Committee":
        return replace(self, members=tuple(member._predicting for member in self.members))

    def _runners(self) -> list[Runner]:
        return [replace(member.runner, strict=False) for member in self.members]

    def _answer(self, ask: Callable[[Runner], Array], shape: tuple[int, ...]) -> Array:
        return median(self._votes(ask, shape))

    def _votes(self, ask: Callable[[Runner], Array], shape: tuple[int, ...]) -> Array:
        votes = np.full((len(self.members), *shape), np.inf)
        for vote, runner in zip(votes, self._runners(), strict=True):
            with suppress(DivergenceError):
                vote[:] = ask(runner)
        return votes
