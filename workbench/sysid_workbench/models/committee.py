"""Several models that answer with their median."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import scores
from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location
from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.models import saving
from sysid_workbench.models.channels import Channels
from sysid_workbench.models.model import Model
from sysid_workbench.models.validating import Comparison, validate
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.analysis.validation import Validation


class NoSingleForm(WorkbenchError, AttributeError):
    """Something was asked of a committee that only one model can give."""


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Committee:
    """The median of its `members`, each run on its own. A member that diverges loses its vote.

    It simulates, predicts, scores, validates and saves as a `Model` does. For equations, analysis
    and export there is `best_single`.
    """

    members: tuple[Model, ...]
    best_single: Model

    def __post_init__(self) -> None:
        if not self.members:
            raise WorkbenchError("A committee needs at least one member.")

    def __repr__(self) -> str:
        return f"<{', '.join(self.inputs)} → {', '.join(self.outputs)}: {self.description}>"

    def _repr_html_(self) -> str:
        advice = "For equations and export, use best_single, one readable model."
        return f"<pre>{escape(repr(self))}\n{advice}</pre>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Model, name) or name in Model.__annotations__):
            raise AttributeError(name)
        raise NoSingleForm(f"A committee has no {name} of its own. Use best_single.{name}.")

    @property
    def channels(self) -> Channels:
        return self.best_single.channels

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.best_single.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.best_single.outputs

    @property
    def sample_time(self) -> float | None:
        return self.best_single.sample_time

    @property
    def description(self) -> str:
        return f"committee of {len(self.members)} models"

    @property
    def n_parameters(self) -> int:
        return sum(member.n_parameters for member in self.members)

    @property
    def can_simulate(self) -> bool:
        return all(member.can_simulate for member in self.members)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.best_single.notes

    @property
    def baseline(self) -> Model | None:
        return self.best_single.baseline

    def align(self, data: Dataset) -> Dataset:
        return self.best_single.align(data)

    def window(self, data: Dataset) -> int:
        return max(member.window(data) for member in self.members)

    def simulate(
        self, u: ArrayLike | Dataset, y0: ArrayLike | None = None, time: ArrayLike | None = None
    ) -> Array:
        """Free run, as `Model.simulate`."""
        inputs, times = self.best_single._drive(u, time)
        y = np.median(self._votes(lambda m: m.runner.simulate(inputs, y0, times)), axis=0)
        for note in self.channels.u.excursions(inputs) + self.channels.y.excursions(y):
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return np.asarray(y)

    def free_run(self, data: Dataset, window: int | None = None) -> Array:
        return np.asarray(np.median(self._free_runs(data, window), axis=0))

    def band(self, data: Dataset, window: int | None = None) -> tuple[Array, Array]:
        """The 10th and 90th percentiles of the members' free runs.

        It shows where they disagree, and is no confidence interval.
        """
        low, high = np.percentile(self._free_runs(data, window), [10, 90], axis=0)
        return low, high

    def predict(self, data: Dataset, steps: int = 1, window: int | None = None) -> Array:
        window = self.window(data) if window is None else window
        return np.asarray(np.median(self._votes(lambda m: m.predict(data, steps, window)), axis=0))

    def score(self, data: Dataset, window: int | None = None) -> scores.Score:
        return scores.score(self, data, window)

    def validate(
        self, data: Dataset, steps: int = 1, window: int | None = None, baseline: Comparison = True
    ) -> "Validation":
        return validate(self, data, steps, window, baseline)

    def save(self, path: Location) -> None:
        saving.write(path, "model", self)

    def _free_runs(self, data: Dataset, window: int | None) -> Array:
        window = self.window(data) if window is None else window
        return self._votes(lambda member: member.free_run(data, window))

    def _votes(self, ask: Callable[[Model], Array]) -> Array:
        votes, failures = [], []
        for member in self.members:
            try:
                votes.append(ask(member))
            except DivergenceError as error:
                failures.append(error)
        if len(failures) >= len(votes):
            raise sorted(failures, key=lambda error: error.sample or 0)[len(failures) // 2]
        return np.array(votes)
