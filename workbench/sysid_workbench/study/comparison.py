"""Every model of one experiment beside linear ARX, on the same test samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sysid_workbench import progress
from sysid_workbench.analysis.scores import Errors
from sysid_workbench.analysis.validation import Run, compare
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.models.validating import ARX
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit


@dataclass(frozen=True, eq=False)
class Standing:
    """One model's runs by their steps ahead, where None is the free run. ARX has no `fit`."""

    name: str
    model: Any
    fit: Fit | None
    runs: Mapping[int | None, Run]

    def errors(self, steps: int | None) -> Errors | None:
        return self.runs[steps].errors if steps in self.runs else None

    def rmse(self, steps: int | None, output: int) -> float:
        """For ranking: infinite if there is no such run."""
        errors = self.errors(steps)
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
                for run in compare(able, experiment.test, steps, window):
                    runs[run.name][steps] = run
        except Cancelled:
            raise
        except WorkbenchError as error:
            problem = str(error)
        standings = (Standing(n, m, by_name.get(n), runs[n]) for n, m in models.items())
        return cls(experiment, window, tuple(standings), problem)
