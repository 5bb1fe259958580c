"""Fitting and judging one candidate. These functions run in the workers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, DivergenceError, WorkbenchError
from sysid_workbench.models import fitting
from sysid_workbench.models.model import Model
from sysid_workbench.models.multimodel import MultiModel
from sysid_workbench.models.multimodel_task import MultiModelTask
from sysid_workbench.search import work
from sysid_workbench.search.folds import Fold
from sysid_workbench.training.least_squares import LevenbergMarquardt
from sysid_workbench.training.loop import Outcome, train
from sysid_workbench.training.objective import Objective

SCREENED_OUT = "Screened out: behind the best on one fold."
MAX_STEPS = 120
MAX_PARAMETERS = 1500
FLOOR = 1e-6
"""Errors below this share of an output's deviation count as equal."""


@dataclass(frozen=True, eq=False)
class Trial:
    """What became of a candidate.

    `models` and `errors` have an entry for each fold that was run, and `estimates` joins their free
    runs on held-back rows. `reach` is how far the models leave the outputs' range on other inputs.
    Unless `fault` is empty, the candidate is out.
    """

    recipe: MultiModel
    models: tuple[Model, ...] = ()
    errors: tuple[float, ...] = ()
    estimates: Array | None = None
    reach: float = 0.0
    work: float = 0.0
    fault: str = ""


@dataclass(frozen=True, eq=False)
class Judge:
    """The folds, and the deviation and range of each output in all the training data."""

    folds: Sequence[Fold]
    unit: Array
    low: Array
    high: Array

    def rmse(self, estimates: Array, measured: Array) -> Array:
        """Of each output, in its own units; infinite where nothing could be scored."""
        squares = (estimates - measured) ** 2
        counts = np.sum(~np.isnan(squares), axis=0)
        return np.where(counts, np.sqrt(np.nansum(squares, axis=0) / np.maximum(counts, 1)), np.inf)

    def error(self, estimates: Array, measured: Array) -> float:
        """The geometric mean over the outputs of RMSE / deviation, so that each counts alike."""
        shares = np.maximum(self.rmse(estimates, measured) / self.unit, FLOOR)
        return float(np.exp(np.mean(np.log(shares))))

    def probe(self, model: Model) -> Array:
        """A free run on inputs like the training ones: reversed, and then a fifth larger."""
        data = max(self.folds[0].judged, key=len)
        u = data.u[~np.isnan(data.u).any(axis=1)]
        inputs = np.concatenate([u[::-1], u + 0.2 * (u - u.mean(axis=0))])
        try:
            return model.runner.simulate(inputs, (self.low + self.high)[None] / 2, None)
        except DivergenceError:
            return np.full((len(inputs), len(self.unit)), np.inf)

    def reach(self, model: Model) -> float:
        """By how many times their range the outputs leave it on the probe."""
        y = self.probe(model)
        return float((np.maximum(y - self.high, self.low - y) / (self.high - self.low)).max())


def screen(trial: Trial, judge: Judge, allowance: float, limits: Sequence[float]) -> Trial:
    """Fit and judge the remaining folds, but give up at one whose error is past its limit."""
    for i in range(len(trial.errors), len(judge.folds)):
        fold = judge.folds[i]
        trial = _extended(trial, judge, fold, partial(fit, trial.recipe, fold.train, allowance))
        if not trial.fault and trial.errors[-1] > limits[i] and i + 1 < len(judge.folds):
            trial = replace(trial, fault=SCREENED_OUT)
        if trial.fault:
            break
    return trial


def refine(trial: Trial, judge: Judge, allowance: float) -> Trial:
    """Go on training a candidate of a long record, on the judge's one fold."""
    fold = judge.folds[0]
    return _extended(
        Trial(trial.recipe), judge, fold, lambda: go_on(trial.models[0], fold.train, allowance)
    )


def fit(recipe: MultiModel, data: Sequence[Dataset], allowance: float) -> tuple[Model, float]:
    """The model, whose recipe says how many steps the allowance bought, and the work done."""
    task = _Limited(recipe, data)
    objective = task.objective()
    step = _step_work(objective)
    if isinstance(task.trainer, LevenbergMarquardt):
        steps = int(min(allowance / step, MAX_STEPS))
        recipe = replace(recipe, trainer=replace(task.trainer, iterations=max(steps, 3)))
    outcome = train(recipe.chosen_trainer(), objective)
    model = Model(outcome.system, task.channels, recipe, fitting.account(outcome, task.channels))
    return model, work.FIXED + (len(outcome.curve) + 6) * step


def go_on(model: Model, data: Sequence[Dataset], allowance: float) -> tuple[Model, float]:
    """More steps of LM from where a model stands, in its own scaling."""
    outcome, _ = continued(model, data, allowance)
    account = fitting.account(outcome, model.channels)
    spent = work.FIXED + len(outcome.curve) * _step_work(outcome.objective)
    return replace(model, system=outcome.system, training=account), spent


def continued(
    model: Model, data: Sequence[Dataset], allowance: float
) -> tuple[Outcome, LevenbergMarquardt]:
    objective = Objective(model.system, model.channels.record(data), measured=False)
    steps = int(np.clip(allowance / _step_work(objective), 1, 4 * MAX_STEPS))
    ridge = getattr(model.recipe.trainer, "ridge", 1.0)
    trainer = LevenbergMarquardt(iterations=steps, ridge=ridge, damping=1e-6)
    return train(trainer, objective), trainer


class _Limited(MultiModelTask):
    def check_size(self, n_parameters: int, n_values: int) -> None:
        if n_parameters > min(MAX_PARAMETERS, max(n_values / 3, 6)):
            raise WorkbenchError(f"Too large for these data: {n_parameters} parameters.")
        super().check_size(n_parameters, n_values)


def _extended(
    trial: Trial, judge: Judge, fold: Fold, make: Callable[[], tuple[Model, float]]
) -> Trial:
    """The trial with one more fold. Whatever goes wrong puts out only this candidate."""
    trial = replace(trial, work=trial.work + work.FIXED)
    try:
        with fitting.fitting(None), warnings.catch_warnings(action="ignore"):
            model, spent = make()
            trial = replace(trial, models=(*trial.models, model), work=trial.work + spent)
            run, reach = fold.run(model), judge.reach(model)
    except Cancelled:
        raise
    except DivergenceError:
        return replace(trial, fault="Diverged in free run.")
    except Exception as error:
        return replace(trial, fault=str(error) or type(error).__name__)
    return replace(
        trial,
        errors=(*trial.errors, judge.error(run, fold.measured)),
        estimates=run if trial.estimates is None else np.concatenate([trial.estimates, run]),
        reach=max(trial.reach, reach),
    )


def _step_work(objective: Objective) -> float:
    rows = sum(map(len, objective.segments))
    return work.per_step(objective.machine.system, rows, len(objective.segments))
