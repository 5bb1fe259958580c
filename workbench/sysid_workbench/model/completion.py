"""Fitting any family to sparse outputs, such as lab values.

A process model, the guide, takes them as they are, and its run completes them. The family makes its
model of that record, which gives it lags, regimes and starting values. That model is then trained
on the measured values, and all that it reports of its errors comes from those alone.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Mask
from sysid_workbench.data.sparse import spacings
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import Allowance, search_trainer
from sysid_workbench.estimation.guided import guided
from sysid_workbench.estimation.initial_state import StartPrior, from_fitted_starts
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.noise import Arma, uniform
from sysid_workbench.estimation.prediction_error import minimise
from sysid_workbench.estimation.training import Outcome
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.interpolation import on_grid
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, Informed, knowledge_of, prepare
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.model.training import FREE_RUN
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import family_with

STEPS = 25
"""The most steps of training at each weight of the guide."""
STARTS = LevenbergMarquardt(iterations=3, damping=1e-7)
DITHER, NOISE = 1e-6, 0.02
"""Scaled noise on the completed outputs. Next to none shows lags best, and only keeps settled
values from passing for saturation. Weight decay needs more, since it goes by the errors' size."""
LEAST_DEVIATION = 0.2
"""If the guide explains next to nothing, the noise grows until they have this, and so a scale."""


def guide_of(data: Data) -> Model | None:
    """The process model of data with sparse outputs; None for any others."""
    if not spacings(experiments_of(data, regular=False)):
        return None
    with progress.stage(0.0, 0.3):
        model: Model = family_with("transfer_functions").estimate(data)
    return model


def refuse_sparse(data: Data, setting: str, other: str) -> None:
    """Refuse sparse outputs for a `setting` whose promise training on them would break."""
    for name in spacings(experiments_of(data, regular=False)):
        raise WorkbenchError(
            f'"{name}" is measured only now and then, which is too seldom for {setting}. '
            f"Use {other}."
        )


def completed(data: Data, guide: Model | None, noisy: bool = False) -> Data:
    """The data with the guide's run in place of their sparse outputs."""
    if guide is None:
        return data
    experiments = experiments_of(data)
    record = guide.channels.record(experiments)
    noise = guide.noise or uniform(Arma(), guide.outputs)
    path = minimise(guide.system, noise, record, STARTS, free=(), noise_is_fixed=True).path
    path += np.nanmean(record.y - path, axis=0)
    size = np.maximum(LEAST_DEVIATION - np.nanstd(path, axis=0), NOISE if noisy else DITHER)
    path += size * np.random.default_rng(0).standard_normal(path.shape)
    ends = np.cumsum([len(each) + 1 for each in experiments])[:-1]
    runs = zip(experiments, np.split(guide.channels.y.undo(path), ends), strict=True)
    filled = [e.replace(y=np.where(_sparse(guide), run[: len(e)], e.y)) for e, run in runs]
    return Informed(filled, knowledge_of(data))


def with_guide(
    recipe: ModelRecipe,
    estimate: Callable[[Data], Model],
    data: Data,
    guide: Model | None,
    allowance: Allowance | None = None,
) -> Model:
    """The model that a recipe's `estimate` makes of the data, with the help of any `guide`.

    A search gives an `allowance`, and gets only what a free run needs.
    """
    if guide is None:
        return estimate(data)
    with progress.stage(0.3, 0.7), warnings.catch_warnings(action="ignore"):
        first = estimate(filled := completed(data, guide, option(recipe, "decays")))
    runs_free = first.can_simulate and first.training and first.training.criterion == FREE_RUN
    if not (runs_free and first.n_parameters):
        raise WorkbenchError(
            f'"{next(iter(guide.channels.spacing))}" is measured only now and then, and this form '
            "of model learns from measured past outputs. Leave the structure, the validity and the "
            'tuning at their defaults, or take the structure "noe", which runs on its own outputs.'
        )
    step = first.sample_time if first.channels.interpolates else None
    real, filled = (
        [on_grid(each, step) if step else each for each in experiments_of(own)]
        for own in (data, filled)
    )
    prepared = prepare(Informed(real, knowledge_of(data)))
    scale = first.channels.y.widened(np.concatenate([each.y for each in real]))
    channels = replace(
        first.channels, y=scale, spacing=prepared.channels.spacing or guide.channels.spacing
    )
    record = (prepared := replace(prepared, channels=channels)).record
    steps = STEPS
    if allowance:
        steps = max(allowance.steps(from_fitted_starts(first.system, record), STEPS) // 2, 4)
    with progress.stage(0.7, 1.0, "Training on the measured values"):
        plant = guided(first.system, record, _sparse(guide), channels.record(filled).y, steps)
        outcome = replace(Outcome.untrained(from_fitted_starts(plant, record)), final=True)
        if not allowance:
            return finish(first.recipe, prepared, search_trainer(), outcome)
    white = minimise(plant, uniform(Arma(), guide.outputs), record, STARTS, free=())
    start = StartPrior.learned(white.objective, white.theta, trusting=False)
    model = finish(first.recipe, prepared, STARTS, outcome, brief=True)
    return replace(model, noise=white.noise, start=start)


def _sparse(guide: Model) -> Mask:
    return np.isin(guide.outputs, list(guide.channels.spacing))
