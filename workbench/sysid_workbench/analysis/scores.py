"""How far a model's outputs are from measured ones."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import DivergenceError, WorkbenchError


@runtime_checkable
class Scorable(Protocol):
    """What scoring needs of a model."""

    @property
    def can_simulate(self) -> bool: ...

    def align(self, data: Dataset) -> Dataset: ...

    def window(self, data: Dataset) -> int: ...

    def free_run(self, data: Dataset, window: int | None = None) -> Array: ...

    def predict(self, data: Dataset, steps: int = 1, window: int | None = None) -> Array: ...


@dataclass(frozen=True, eq=False)
class Errors:
    """Figures for each output, in its own units, over the rows that were measured and estimated.

    `kind` says whether they are from a free run or a prediction. `fit` is
    ``100·(1 - rmse/deviation)``. If the run diverged they are infinite, and `diverged_at` is the
    sample.
    """

    kind: str
    rmse: Array
    fit: Array
    max_error: Array
    diverged_at: int | None = None

    @classmethod
    def between(cls, measured: Array, estimated: Array, kind: str) -> Self:
        errors = np.abs(measured - estimated)
        if np.isnan(errors).all(axis=0).any():
            raise WorkbenchError("Too few samples to score: none is left after the initial window.")
        rmse = np.sqrt(np.nanmean(errors**2, axis=0))
        deviation = np.nanstd(np.where(np.isnan(errors), np.nan, measured), axis=0)
        fit = 100 * (1 - rmse / np.where(deviation > 0, deviation, np.nan))
        return cls(kind, rmse, fit, np.nanmax(errors, axis=0))

    @classmethod
    def diverged(cls, n_outputs: int, kind: str, sample: int | None) -> Self:
        infinite = np.full(n_outputs, np.inf)
        return cls(kind, infinite, -infinite, infinite, sample)

    def texts(self, j: int) -> list[str]:
        """The RMSE, fit and largest error of output j, for a table."""
        if self.diverged_at is not None:
            return [f"diverged at sample {self.diverged_at}", "", ""]
        return [f"{self.rmse[j]:.4g}", f"{self.fit[j]:.1f}", f"{self.max_error[j]:.4g}"]


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """A model's errors after the first `window` rows. `free_run` is None if it cannot simulate."""

    outputs: tuple[str, ...]
    window: int
    free_run: Errors | None
    one_step: Errors
    simulated: bool = False
    notices: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lines = []
        for errors in filter(None, (self.free_run, self.one_step)):
            for j, name in enumerate(self.outputs):
                figures = (
                    f"RMSE {errors.rmse[j]:.4g}, fit {errors.fit[j]:.1f} %, "
                    f"largest error {errors.max_error[j]:.4g}"
                )
                if errors.diverged_at is not None:
                    figures = f"diverged at sample {errors.diverged_at}"
                lines.append(f"{name}, {errors.kind}: {figures}")
        lines += self.notices
        return "\n".join(lines + (["The data are simulated."] if self.simulated else []))

    def _repr_html_(self) -> str:
        rows = [["output", "run", "RMSE", "fit %", "largest error"]]
        for j, name in enumerate(self.outputs):
            runs = filter(None, (self.free_run, self.one_step))
            rows += [[name, errors.kind, *errors.texts(j)] for errors in runs]
        source = " on simulated data" if self.simulated else ""
        title = f"Errors{source}, after the first {self.window} samples"
        return as_html(title, rows, list(self.notices))


def kind_of(steps: int | None) -> str:
    """The name of a run `steps` ahead, where None is the free run."""
    return "free run" if steps is None else f"{steps}-step prediction"


def estimate(model: Scorable, data: Dataset, steps: int | None, window: int) -> Array:
    """The outputs `steps` ahead or, with None, in free run."""
    return model.free_run(data, window) if steps is None else model.predict(data, steps, window)


def errors_of(model: Scorable, data: Dataset, steps: int | None, window: int) -> Errors:
    """The errors `steps` ahead, or with None in free run, of data whose channels are aligned."""
    kind = kind_of(steps)
    try:
        return Errors.between(data.y, estimate(model, data, steps, window), kind)
    except DivergenceError as error:
        return Errors.diverged(len(data.outputs), kind, error.sample)


def score(model: Scorable, data: Dataset, window: int | None = None) -> Score:
    data = model.align(data)
    window = model.window(data) if window is None else window
    free_run = errors_of(model, data, None, window) if model.can_simulate else None
    one_step, notices = errors_of(model, data, 1, window), start_notices(model, data, window)
    return Score(data.outputs, window, free_run, one_step, data.simulated, notices)


def start_notices(model: Scorable, data: Dataset, window: int) -> tuple[str, ...]:
    """A notice if the record is too short for the model's dead time to pass within the window."""
    if max(window, model.window(data)) >= (lag := getattr(model, "lag", 0)):
        return ()
    return (
        f"The model reads inputs up to {lag} samples back. So its first errors may be due to "
        "inputs from before these data, which it had to guess. A longer record avoids that.",
    )
