"""Every model of one experiment beside linear ARX, on the same test samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.analysis.scores import Errors, estimate, kind_of
from sysid_workbench.analysis.validation import Run, on_shared_rows
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, DivergenceError, WorkbenchError
from sysid_workbench.model.validating import ARX
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit


@dataclass(frozen=True, eq=False)
class Standing:
    """One model's runs by their steps ahead, where None is the free run. ARX has no `fit`."""

    name: str
    model: Any
    fit: Fit | None
    runs: Mapping[int | None, Run]

    def errors(self, steps: int | None, output: int) -> Errors | None:
        """None if the model has no such run, or leaves that output out."""
        run = self.runs.get(steps)
        return run.errors if run and not np.isnan(run.errors.rmse[output]) else None

    def rmse(self, steps: int | None, output: int) -> float:
        """For ranking: infinite if there is no such run."""
        errors = self.errors(steps, output)
        return float(errors.rmse[output]) if errors else float("inf")


@dataclass(frozen=True, eq=False)
class Comparison:
    """The `standings` after the first `window` test samples, or why there are none."""

    experiment: Experiment
    window: int
    standings: tuple[Standing, ...]
    problem: str = ""

    @classmethod
    def of(cls, fits: Sequence[Fit]) -> "Comparison":
        """Compare fits that share an experiment."""
        experiment, by_name = fits[0].experiment, {fit.name: fit for fit in fits}
        models = {name: fit.model for name, fit in by_name.items()}
        if experiment.baseline is not None:
            models[ARX] = experiment.baseline
        window = max(model.window(experiment.test) for model in models.values())
        runs: dict[str, dict[int | None, Run]] = {name: {} for name in models}
        problem = ""
        try:
            for steps in (None, 1):
                progress.report(0.5 if steps else 0.0)
                able = {name: m for name, m in models.items() if steps or m.can_simulate}
                for run in _runs(able, experiment.test, steps, window):
                    runs[run.name][steps] = run
        except Cancelled:
            raise
        except WorkbenchError as error:
            problem = str(error)
        standings = (Standing(n, m, by_name.get(n), runs[n]) for n, m in models.items())
        return cls(experiment, window, tuple(standings), problem)


def _runs(
    models: Mapping[str, Any], test: Dataset, steps: int | None, window: int
) -> Iterator[Run]:
    """Runs in the columns of the data. A grey box may have fewer outputs; the rest are NaN."""
    kind, outputs, columns = kind_of(steps), {}, {}
    for name, model in models.items():
        progress.report()
        y, own = np.full(test.y.shape, np.nan), [test.outputs.index(n) for n in model.outputs]
        try:
            y[:, own] = estimate(model, test, steps, window)
            outputs[name], columns[name] = y, own
        except DivergenceError as error:
            yield Run(name, steps, y, Errors.diverged(len(test.outputs), kind, error.sample))
    measured = on_shared_rows(test.y, list(outputs.values()))
    for name, y in outputs.items():
        own, figures = columns[name], np.full((3, len(test.outputs)), np.nan)
        errors = Errors.between(measured[:, own], y[:, own], kind)
        figures[:, own] = errors.rmse, errors.fit, errors.max_error
        yield Run(name, steps, y, Errors(kind, *figures))
