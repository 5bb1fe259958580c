"""Fitting and scoring one candidate. These functions run in the workers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, DivergenceError
from sysid_workbench.estimation import budget, stability, work
from sysid_workbench.estimation.holdout import Fold, free_runs
from sysid_workbench.estimation.initial_state import StartPrior, from_fitted_starts
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.estimation.training import Outcome, train
from sysid_workbench.model import intervals
from sysid_workbench.model.baseline import with_baseline
from sysid_workbench.model.completion import with_guide
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.model import Forecast, Model
from sysid_workbench.model.preparation import TrainingData
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.registry.kinds import option

SCREENED_OUT = "Screened out: behind the best on one fold."
DIVERGED = "Diverged in free run."
FLOOR = 1e-6
"""Errors below this share of an output's deviation count as equal."""
SLACK = 1.1
"""By how many times a further step may raise the error of a model that was validated."""
LARGER = 1.2
"""A candidate must stay bounded on inputs this much larger than the training ones."""


@dataclass(frozen=True, eq=False)
class Trial:
    """What became of a candidate.

    `models` and `errors` have an entry for each fold that was run, and `estimates` joins their free
    runs on held-back rows. `overshoot` is how far the models leave the outputs' range on other
    inputs. Unless `fault` is empty, the candidate is out.
    """

    recipe: ModelRecipe
    models: tuple[Model, ...] = ()
    errors: tuple[float, ...] = ()
    estimates: Array | None = None
    overshoot: float = 0.0
    work: float = 0.0
    fault: str = ""


@dataclass(frozen=True, eq=False)
class CrossValidator:
    """The folds, and the deviation of each output in all the training data.

    A fit that takes over the `most` work is given up. `drifting` says which outputs drift. Sparse
    outputs have a `guide`, by which candidates are fitted to them.
    """

    folds: Sequence[Fold]
    std: Array
    most: float
    knowledge: Knowledge
    drifting: Mask
    guide: Model | None = None

    @cached_property
    def measured(self) -> Array:
        """The held-back outputs of each fold in turn."""
        return np.concatenate([fold.measured for fold in self.folds])

    def rmse(self, estimates: Array, measured: Array) -> Array:
        """Of each output, in its own units; infinite where nothing could be scored."""
        squares = (estimates - measured) ** 2
        counts = np.sum(~np.isnan(squares), axis=0)
        return np.where(counts, np.sqrt(np.nansum(squares, axis=0) / np.maximum(counts, 1)), np.inf)

    def error(self, estimates: Array, measured: Array) -> float:
        """The geometric mean over the outputs of RMSE / deviation, so that each counts alike."""
        shares = np.maximum(self.rmse(estimates, measured) / self.std, FLOOR)
        return float(np.exp(np.mean(np.log(shares))))

    def whole_error(self, model: Model) -> float:
        """That of one model on the held-back rows of every fold, which it may have learned."""
        try:
            return self.error(np.concatenate(free_runs(self.folds, model)), self.measured)
        except DivergenceError:
            return np.inf

    def contradicts(self, model: Model) -> bool:
        """Whether a gain has the wrong sign, or the model grows slowly without bound."""
        known, record = self.knowledge, model.channels.record(self.folds[0].judged)
        if known.plant == "stable" and stability.radius(model.system, record) >= 1:
            return True
        if stability.is_weakly_unstable(model.system, record, 1e-3):
            return True
        return bool(known.gain_sign) and known.forbids(intervals.steady_gains(model.dynamics()))

    def probed(self, trial: Trial, model: Model) -> Trial:
        """The trial with the model's overshoot, if that is worse."""
        record = model.channels.record(self.folds[0].judged)
        overshoot = stability.overshoot(model.system, record, LARGER)
        return replace(trial, overshoot=max(trial.overshoot, overshoot))

    def as_it_stands(self, model: Model) -> Trial:
        """The trial of the described model, which has learned all the rows.

        Where it found drift, it is credited with the steady ramp that no plant should follow.
        """
        tried = self.probed(Trial(model.recipe, (model,)), model)
        try:
            runs = free_runs(self.folds, model)
        except DivergenceError:
            return replace(tried, fault=DIVERGED)
        left = np.concatenate(runs) - self.measured
        since = [np.cumsum(np.isfinite(run), axis=0) for run in runs]
        time = np.concatenate(since)
        slope = np.nansum(time * left, axis=0) / (np.nansum(time**2 + 0 * left, axis=0) + 1)
        runs = [run - self.drifting * slope * t for run, t in zip(runs, since, strict=True)]
        errors = (self.error(run, f.measured) for run, f in zip(runs, self.folds, strict=True))
        return replace(tried, errors=tuple(errors), estimates=np.concatenate(runs))


def screen(
    trial: Trial, validator: CrossValidator, allowance: float, limits: Sequence[float]
) -> Trial:
    """Fit and score the remaining folds, but give up at one whose error is past its limit."""
    for i in range(len(trial.errors), len(validator.folds)):
        fold = validator.folds[i]
        make = partial(fit, trial.recipe, fold.train, allowance, validator.guide)
        trial = _extended(trial, validator, fold, make)
        if not trial.fault and trial.errors[-1] > limits[i] and i + 1 < len(validator.folds):
            trial = replace(trial, fault=SCREENED_OUT)
        if trial.fault:
            break
    return trial


def refine(trial: Trial, validator: CrossValidator, allowance: float) -> Trial:
    """Go on training a candidate of a long record, on the validator's one fold."""
    fold, model = validator.folds[0], trial.models[0]
    more = partial(continued, model, fold.train, allowance)
    return _extended(Trial(trial.recipe), replace(validator, most=np.inf), fold, more)


def fit(
    recipe: ModelRecipe, data: Sequence[Dataset], allowance: float, guide: Model | None
) -> Model:
    """Within the allowance, if the family knows how; otherwise as the recipe says."""
    within, granted = option(recipe, "fit_within"), budget.Allowance(allowance)
    estimate = (lambda own: within(own, granted)) if within else recipe.fit
    return with_baseline(with_guide(recipe, estimate, data, guide, granted), None)


def continued(model: Model, data: Sequence[Dataset], allowance: float) -> Model:
    """More steps of LM from where a model stands, in its own scaling."""
    prepared = TrainingData(data, model.channels)
    objective = from_fitted_starts(model.system, prepared.record, _start_of(model))
    steps = max(budget.Allowance(allowance).steps(objective, 4 * budget.MAX_STEPS), 2)
    ridge = getattr(getattr(model.recipe, "trainer", None), "ridge", 1.0)
    trainer = replace(
        budget.search_trainer(ridge), iterations=steps, damping=1e-7, correlated=False
    )
    return finish(model.recipe, prepared, trainer, train(trainer, objective), brief=True)


def completed(model: Model, data: Sequence[Dataset], validator: CrossValidator) -> Model:
    """The same plant, with the uncertainty and the noise model that the data give it.

    If the forecast of that noise spoils the free runs, as a slow one can, it serves for
    predictions alone.
    """
    prepared = TrainingData(data, model.channels, knowledge=validator.knowledge)
    with one_thread(), warnings.catch_warnings(action="ignore"):
        objective = from_fitted_starts(model.system, prepared.record, _start_of(model))
        outcome, limit = Outcome.untrained(objective), SLACK * validator.whole_error(model)
        # A few sparse values must not train the plant without its guide.
        for final in (False, True)[bool(validator.guide) or not validator.drifting.any() :]:
            new = finish(
                model.recipe, prepared, budget.search_trainer(), replace(outcome, final=final)
            )
            if validator.whole_error(new) <= limit:
                return new
    forecast = Forecast(new.noise, new.start) if new.noise and new.start else None
    return replace(new, noise=model.noise, start=model.start, rls=None, forecast=forecast)


def _start_of(model: Model) -> StartPrior | None:
    return None if model.noise else model.start


def _extended(
    trial: Trial, validator: CrossValidator, fold: Fold, make: Callable[[], Model]
) -> Trial:
    """The trial with one more fold, and with the work that it took."""
    with work.metered(validator.most) as meter:
        trial = _judged(trial, validator, fold, make)
    return replace(trial, work=trial.work + meter.spent + budget.FIXED)


def _judged(
    trial: Trial, validator: CrossValidator, fold: Fold, make: Callable[[], Model]
) -> Trial:
    """Whatever goes wrong puts out only this candidate."""
    try:
        with one_thread(), warnings.catch_warnings(action="ignore"):
            model = make()
            trial = validator.probed(replace(trial, models=(*trial.models, model)), model)
            run = fold.estimates(model)
            if validator.contradicts(model):
                return replace(trial, fault="Unstable, or against what is known of the plant.")
    except Cancelled:
        raise
    except DivergenceError:
        return replace(trial, fault=DIVERGED)
    except Exception as error:
        return replace(trial, fault=str(error) or type(error).__name__)
    return replace(
        trial,
        errors=(*trial.errors, validator.error(run, fold.measured)),
        estimates=run if trial.estimates is None else np.concatenate([trial.estimates, run]),
    )
