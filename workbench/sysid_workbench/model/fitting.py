"""From the outcome of training to a model: its noise model, its uncertainty and its notes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import true_gaps
from sysid_workbench.data.wrapping import wrapping
from sysid_workbench.engine.system import System
from sysid_workbench.estimation.correlation import systematic_variance
from sysid_workbench.estimation.initial_state import StartPrior, estimated_entries
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.refining import Refined, refine
from sysid_workbench.estimation.rest import with_rests
from sysid_workbench.estimation.training import Outcome, Step, Trainer
from sysid_workbench.estimation.uncertainty import Uncertainty, uncertainty
from sysid_workbench.estimation.updating import rls_state
from sysid_workbench.model.baseline import Baseline
from sysid_workbench.model.extents import extents
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import TrainingData
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.model.training import FREE_RUN, ONE_STEP, Findings, Training
from sysid_workbench.registry.kinds import option


def finish(
    recipe: ModelRecipe,
    data: TrainingData,
    trainer: Trainer,
    outcome: Outcome,
    *,
    brief: bool = False,
) -> Model:
    """Returns the model that a `recipe` made of the `data`, from its `trainer`'s `outcome`.

    A plant that was trained in free run gets its noise model here, and is refined with it. A
    `brief` model, for a search, is only the plant as it stands.
    """
    objective, theta, kind = outcome.objective, outcome.step.theta, getattr(recipe, "noise", "auto")
    padded = objective.record.weight
    everything = np.ones(len(objective.record)) if padded is None else 1.0 * (padded == 1)
    counts = objective.count(everything)
    rmse = np.sqrt(objective.squares(theta, everything) / counts) * data.channels.y.std
    training = Training(
        ONE_STEP if objective.measured else FREE_RUN,
        rmse,
        int(counts.min() if data.channels.spacing else counts.max()),
        outcome.curve,
        outcome.held_back,
    )
    model = Model(outcome.system, data.channels, recipe, training)
    if brief:
        learns = model.system.hidden and estimated_entries(model.system) == model.system.hidden
        return replace(model, start=StartPrior.learned(objective, theta, False) if learns else None)
    notes = [*data.notes, *_remarks(outcome, data, not option(trainer, "linear_only"), rmse)]
    model = replace(model, training=replace(training, notes=tuple(notes)))
    regular = all(experiment.sample_time is not None for experiment in data.experiments)
    silent = kind == "none" and not data.record.sparse  # Sparse runs need a learned start.
    if objective.measured or silent or not regular or outcome.system.entries("e"):
        return _without_noise(model, data, trainer, outcome)
    record = with_rests(data.record, data.rests)
    with progress.stage(1.0, 1.0, "Fitting the noise model"):
        refined = refine(outcome, trainer, record, bool(data.feedback.controlled), kind)
        return with_noise(model, data, trainer, refined, outcome)


def with_noise(
    model: Model,
    data: TrainingData,
    trainer: Trainer,
    refined: Refined,
    outcome: Outcome | None = None,
) -> Model:
    """The model with the refined plant, and all that follows from it."""
    (fit, forecast), std, names = refined, data.channels.y.std, np.array(data.channels.y.names)
    assert model.training
    plant, free = fit.plant, outcome.objective.simulator.free if outcome else fit.plant.trainable
    whole = fit.again(None, free=plant.trainable)
    # Unless the plant was fitted by prediction, updates go on in free run, as the fit did.
    updated = whole if list(free) == plant.trainable else fit.again(None, free=free)
    covariance = outcome.step.covariance if outcome else None
    rls = rls_state(trainer, updated.objective, Step(updated.theta, 0.0, covariance), plant)
    free_run, one_step = (np.sqrt(v) * std for v in (fit.free_run_variances, forecast.variances))
    if fit.noise.in_equation:
        free_run = _free_run_rmse(replace(model, system=plant), data)
    errors = None if data.feedback.controlled or fit.drifting else fit.objective.record.y - fit.path
    found = _findings(
        data,
        drifting=tuple(names[list(fit.drifting if fit is forecast else ())].tolist()),
        integrating=tuple(names[list(fit.integrating)].tolist()),
    )
    training = replace(
        _completed(model.training, data, plant),
        rmse=one_step if fit.noise.in_equation else free_run,
        one_step=one_step,
        free_run=free_run,
        findings=replace(found, at_rest=fit.objective.record.weight is not None),
    )
    return replace(
        model,
        system=plant,
        training=training,
        rls=rls and replace(rls, measured=fit is forecast),
        noise=forecast.noise,
        start=StartPrior.learned(forecast.objective, forecast.theta, forecast.is_precise),
        uncertainty=with_doubt(whole.objective, whole.theta, model, errors),
    )


def _without_noise(model: Model, data: TrainingData, trainer: Trainer, outcome: Outcome) -> Model:
    assert model.training
    trained, plant = outcome.objective, model.system
    whole = Objective(plant, trained.record, measured=trained.measured)
    if trained.estimated:
        whole.start[plant.n_parameters :] = outcome.step.theta[len(trained.simulator.theta) :]
    free_run, errors = model.training.rmse, None
    if trained.measured:
        free_run = _free_run_rmse(model, data)
    if plant.can_simulate and not data.feedback.controlled:
        run = Objective(plant, data.record, measured=False, free=()) if trained.measured else whole
        errors = run.errors(run.start)
    return replace(
        model,
        training=replace(
            _completed(model.training, data, plant), free_run=free_run, findings=_findings(data)
        ),
        rls=rls_state(trainer, trained, outcome.step, plant),
        uncertainty=with_doubt(whole, whole.start, model, errors),
    )


def with_doubt(
    objective: Objective, theta: Array, model: Model, errors: Array | None
) -> Uncertainty | None:
    """With doubt about the gains, if the free run's `errors` show that the model misses something.

    A curve that is out by some amount has a slope that is out by about twice that amount, per
    deviation of the input.
    """
    found, n_inputs = uncertainty(objective, theta, model.n_parameters), len(model.inputs)
    if found is None or errors is None or np.isinf(errors).any():
        return found
    record = objective.record
    real = slice(None) if record.weight is None else record.weight == 1  # Not an invented rest.
    missed = systematic_variance(record.u[real, :n_inputs], record.y[real], errors[real])
    return replace(found, doubt=np.tile(4 * missed[:, None], n_inputs))


def _completed(training: Training, data: TrainingData, plant: System) -> Training:
    simulated = any(experiment.simulated for experiment in data.experiments)
    baseline, found = Baseline.pending(data.experiments), extents(plant, data.record)
    return replace(training, simulated=simulated, baseline=baseline, extents=found)


def _findings(data: TrainingData, **more: Any) -> Findings:
    names = data.channels.u.names
    controlled, unexcited = (tuple(names[j] for j in inputs) for inputs in data.feedback)
    return Findings(controlled, unexcited, **more)


def _free_run_rmse(model: Model, data: TrainingData) -> Array:
    run = Objective(model.system, data.record, measured=False, free=())
    return np.asarray(
        np.sqrt(run.squares(run.start) / np.maximum(run.counts, 1)) * data.channels.y.std
    )


def _remarks(outcome: Outcome, data: TrainingData, iterative: bool, rmse: Array) -> list[str]:
    notes = []
    if outcome.diverged:
        notes.append(
            f"Training diverged after step {len(outcome.curve)}; the model is from before that. "
            "Try a lower learning rate."
        )
    if outcome.stepped_back:
        notes.append(
            "The closest fit was unstable on other inputs like the training ones, so this model is "
            "from an earlier step of training. Fewer lags or terms may do better."
        )
    if iterative and not data.feedback.controlled:
        notes += unexplained_outputs(data, rmse / data.channels.y.std)
    return notes


def unexplained_outputs(data: TrainingData, rmse: Array) -> list[str]:
    """A note for each output of which a model with this scaled `rmse` explains next to nothing."""
    return [
        f'The model explains under a tenth of the variance of "{name}". '
        "Check that the inputs drive it, and with what delay, or try other settings."
        for name in np.array(data.channels.y.names)[
            rmse**2 > 0.9 * np.nanvar(data.record.y, axis=0)
        ]
    ]


def with_notes(model: Model, notes: Iterable[str]) -> Model:
    """The model with these notes after its own."""
    every = tuple(dict.fromkeys([*model.notes, *notes]))
    return replace(model, training=model.training and replace(model.training, notes=every))


def with_data_notes(model: Model, experiments: Sequence[Dataset], wild: tuple[int, ...]) -> Model:
    """The model with notes on the gaps in the user's experiments, and on what was found in them."""
    if model.training is None:
        return model
    findings = replace(model.findings, wild=wild)
    notes = [note for experiment in experiments for note in wrapping(experiment)]
    if n_gaps := sum(int(true_gaps(experiment).sum()) for experiment in experiments):
        rows = "1 row has" if n_gaps == 1 else f"{n_gaps} rows have"
        notes.append(f"{rows} a gap. The model was fitted on the rest; nothing was filled in.")
    model = replace(model, training=replace(model.training, findings=findings))
    return with_notes(model, [*notes, *findings.notes()])
