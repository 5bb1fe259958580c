"""Every model of one experiment beside linear ARX, on the same samples.

Every score that a study shows comes from here, so that a model has the same one everywhere.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_workbench import progress
from sysid_workbench.analysis.scores import Errors
from sysid_workbench.analysis.validation import MODEL, Run, Validation, on_shared_rows
from sysid_workbench.arrays import Array
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.validating import ARX
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.recordings import TEST


@dataclass(frozen=True, eq=False)
class Standing:
    """One model's runs by their steps ahead, where None is the free run, or why it has none."""

    name: str
    model: DynamicModel
    runs: Mapping[int | None, Run]
    problem: str = ""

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
    """Some `models` by name, on the part of an `experiment` that has this `role`.

    A model that cannot be scored there is set aside, and has no say in the samples that count.
    """

    experiment: Experiment
    models: Mapping[str, DynamicModel]
    role: str = TEST

    @cached_property
    def problems(self) -> dict[str, str]:
        """Why each model that cannot be scored cannot."""
        problems, longest = {}, max(map(len, self.experiment.parts[self.role]))
        for i, (name, model) in enumerate(self._models.items()):
            progress.report(i / len(self._models))
            try:
                window = self.own_window(model)
                if 5 * (needed := max(window, _soonest_lag(model))) > 4 * longest:
                    raise WorkbenchError(f"It needs {needed} of the {longest} samples to start.")
                self._alone(model, window, 1)
            except Cancelled:
                raise
            except WorkbenchError as error:
                problems[name] = str(error)
        return problems

    @cached_property
    def window(self) -> int:
        """How many samples of each part only start the models."""
        return max((self.own_window(self._models[name]) for name in self._scored), default=0)

    def own_window(self, model: DynamicModel) -> int:
        return int(min(model.window(model.align(p)) for p in self.experiment.parts[self.role]))

    @cached_property
    def standings(self) -> tuple[Standing, ...]:
        runs = {steps: self._runs(self._scored, steps) for steps in (None, 1)}
        return tuple(
            Standing(
                name,
                model,
                {steps: found[name] for steps, found in runs.items() if name in found},
                self.problems.get(name, ""),
            )
            for name, model in self._models.items()
        )

    def validation(self, name: str, steps: int = 1) -> Validation:
        """One model beside linear ARX, in its own outputs, and also so many `steps` ahead."""
        if name in self.problems:
            raise WorkbenchError(self.problems[name])
        model, pair = self.models[name], [each for each in (name, ARX) if each in self._scored]
        own, columns = self._alone(model, self.window, steps), self._columns(model)
        standings, runs = {each.name: each for each in self.standings}, []
        for ahead in (run.steps for run in own.runs):
            found = (
                [standings[each].runs[ahead] for each in pair]
                if ahead in (None, 1)
                else self._runs(pair, ahead).values()
            )
            runs += [_narrowed(run, ARX if run.name == ARX else MODEL, columns) for run in found]
        return replace(own, runs=tuple(runs))

    @property
    def _models(self) -> dict[str, DynamicModel]:
        arx = self.experiment.baseline
        return {**self.models, **({ARX: arx} if arx else {})}

    @property
    def _scored(self) -> list[str]:
        return [name for name in self._models if name not in self.problems]

    def _alone(self, model: DynamicModel, window: int, steps: int) -> Validation:
        known, key = self.experiment.results.setdefault(model, {}), (self.role, window, steps)
        if key not in known:
            parts = self.experiment.parts[self.role]
            known[key] = model.validate(parts if parts[1:] else parts[0], steps, window, False)
        found: Validation = known[key]
        return found

    def _columns(self, model: DynamicModel) -> list[int]:
        return [self.experiment.data.outputs.index(name) for name in model.outputs]

    def _runs(self, names: Sequence[str], steps: int | None) -> dict[str, Run]:
        """Runs in the columns of the data. A grey box may have fewer outputs; the rest are NaN."""
        measured, runs = self.experiment.joined(self.role).y, {}
        for name in names:
            progress.report()
            model = self._models[name]
            for run in self._alone(model, self.window, steps or 1).runs:
                if run.steps == steps:
                    y = np.full(measured.shape, np.nan)
                    y[:, self._columns(model)] = run.y
                    runs[name] = replace(run, name=name, y=y)
        measured = on_shared_rows(measured, [run.y for run in runs.values()])
        for name, run in runs.items():
            own, errors = self._columns(self._models[name]), run.errors
            if errors.diverged_at is None:
                errors = Errors.between(measured[:, own], run.y[:, own], errors.kind)
            figures = np.full((3, measured.shape[1]), np.nan)
            figures[:, own] = errors.rmse, errors.fit, errors.max_error
            runs[name] = replace(run, errors=_with_figures(errors, figures))
        return runs


def _soonest_lag(model: DynamicModel) -> int:
    """Until so many samples have passed, no input of a record has reached any output."""
    taps = (tap for member in model.dynamics().members for tap in member.system.taps)
    return min((tap.lag for tap in taps if tap.source == "u"), default=0)


def _narrowed(run: Run, name: str, columns: list[int]) -> Run:
    figures = np.array([run.errors.rmse, run.errors.fit, run.errors.max_error])[:, columns]
    return Run(name, run.steps, run.y[:, columns], _with_figures(run.errors, figures))


def _with_figures(errors: Errors, figures: Array) -> Errors:
    return replace(errors, rmse=figures[0], fit=figures[1], max_error=figures[2])
