"""From the description of a record to its linear model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.correlation import follows_activity, unexplained
from sysid_workbench.estimation.initial_state import from_fitted_starts
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.linear_plant import plant_of
from sysid_workbench.estimation.noise import Arma, NoiseModel, uniform
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.estimation.prediction_error import JointFit, best_noise, minimise
from sysid_workbench.estimation.refining import Refined
from sysid_workbench.estimation.saturation import unclipped
from sysid_workbench.model.fitting import unexplained_outputs, with_noise, with_notes
from sysid_workbench.model.model import Model
from sysid_workbench.model.posterior import Posterior
from sysid_workbench.model.preparation import TrainingData
from sysid_workbench.model.training import FREE_RUN, Findings, Training
from sysid_workbench.registry.loading import family_with
from sysid_workbench.selection.description import Description
from sysid_workbench.selection.difference import difference_equations

if TYPE_CHECKING:
    from sysid_workbench.selection.family import Family

TRAINER = LevenbergMarquardt(iterations=12, tolerance=2e-3, damping=1e-7)
DRAWS = 128
"""How many a model keeps."""
NEGLIGIBLE = 1e-3
"""An error of this share of the output's deviation is none."""
FEWEST = 24
"""Fewer values of a sparse output cannot judge a rival."""
MAY_DRIFT = 0.3
"""From this probability of drift on, a free run keeps the offset with which it starts."""
WIDER = 1.5
"""No plant is just as described, so the gains' draws lie this much further from their middle."""
UNFORESEEN = 0.012
"""They also scatter by this share, or by a third of what the model leaves if that is less."""
_NO_RAMP = (
    'The plant was said to integrate, but the data show no input that makes "{}" ramp. '
    'If it settles, fit again without plant="integrating".'
)


class Shortfall(NamedTuple):
    """Whether a described model `misfits`, so that what it leaves is not all disturbance, and
    whether that `leaves_room` for any better model."""

    misfits: bool
    leaves_room: bool


def shortfall(model: Model, data: TrainingData, described: Sequence[Description]) -> Shortfall:
    """A disturbance does not depend on what the plant was doing."""
    if is_unstable(described) or data.feedback.unexcited:
        return Shortfall(False, False)  # No free run can judge a model of such a record.
    record = _unclipped(data.record)
    run = from_fitted_starts(model.system, record)
    errors = run.errors(run.start)
    if not np.isfinite(errors).any() or np.isinf(errors).any():
        return Shortfall(True, True)
    spread, white = np.nanstd(errors, axis=0), np.array([each.white for each in described])
    misfits = bool((spread > NEGLIGIBLE).any()) and (
        unexplained(record.u, record.y, errors, 1e-4) or follows_activity(record.y - errors, errors)
    )
    # Much white noise may be a response that no linear model sees, as a rectifier's.
    room = (spread > np.maximum(1.2 * white, NEGLIGIBLE)) | (spread > 0.3)
    if record.sparse:  # In a few lone values, any fault of the model passes for white noise.
        return Shortfall(misfits, data.n_values >= FEWEST and bool((spread > NEGLIGIBLE).any()))
    return Shortfall(misfits, misfits or bool(room.any()))


def difference_model(data: TrainingData, described: Sequence[Description], noise: str) -> Model:
    """The described plant as one difference equation for each output."""
    lags, table = difference_equations(described, len(data.channels.u.names))
    structure = "narx" if is_unstable(described) else "noe"
    recipe = family_with("difference_equation").difference_equation(lags, structure)
    return model_of(plant_of(lags, table), recipe, data, described, noise)


def shares_integrator(described: Sequence[Description]) -> bool:
    """Whether several inputs fill one integrator, which separate paths cannot bring to rest."""
    return any(np.count_nonzero(each.best.integrates * each.best.gain) > 1 for each in described)


def linear_model(
    data: TrainingData, described: Sequence[Description], noise: str, as_difference: bool
) -> Model:
    """The described plant as a process model or, if asked and possible, as difference equations."""
    if as_difference or shares_integrator(described):
        with suppress(WorkbenchError):
            return difference_model(data, described, noise)
    recipe = replace(family_with("transfer_functions"), noise=noise)
    model: Model = recipe.transfer_functions(data, described)
    return model


def is_unstable(described: Sequence[Description]) -> bool:
    return any((each.best.tau1[each.best.gain != 0] < 0).any() for each in described)


def model_of(
    plant: System,
    recipe: "Family",
    data: TrainingData,
    described: Sequence[Description],
    noise: str,
) -> Model:
    """The described `plant` with its `noise` model, its posterior and its findings."""
    fit, posterior = _with_noise(plant, data, described, noise), posterior_of(described)
    curve, left = np.sqrt([fit.variances.mean()]), np.sqrt(fit.free_run_variances)
    n_rows, notes = data.n_values, tuple(data.notes)
    account = Training(FREE_RUN, curve, n_rows, curve, np.empty(0), notes)
    bare = Model(plant, data.channels, recipe, account)
    model = with_noise(bare, data, TRAINER, Refined(fit, fit))
    assert model.training
    findings = _findings(model, described, posterior.best, bool(data.rests))
    model = replace(model, training=replace(model.training, findings=findings))
    if not model.inputs:
        return model
    doubt = model.uncertainty.doubt if model.uncertainty else None
    draws = _widened(posterior.draws, left, doubt, data.knowledge.signs(len(model.inputs)))
    model = replace(model, posterior=replace(posterior, draws=draws))
    blind = (np.abs(posterior.best.gain) <= 2 * posterior.draws.gain.std(axis=0)).all(axis=1)
    if data.knowledge.plant == "integrating" and blind.any():
        return with_notes(model, map(_NO_RAMP.format, np.array(model.outputs)[blind]))
    return with_notes(model, unexplained_outputs(data, left * blind * (not findings.controlled)))


def posterior_of(described: Sequence[Description]) -> Posterior:
    kept = [each.draws[:: len(each.draws.gain) // DRAWS][:DRAWS, None] for each in described]
    return Posterior(
        Paths.joined(kept, axis=1),
        Paths.joined([each.best[None] for each in described], axis=0),
        np.array([each.level for each in described]),
        np.array([each.balance for each in described]),
    )


def _findings(model: Model, described: Sequence[Description], best: Paths, still: bool) -> Findings:
    """What the posterior holds more likely than not. A rest must also look `still`."""
    u, outputs = model.channels.u, np.array(model.outputs)
    idle = (best.gain == 0).all(axis=0)[: len(u.names)] & (u.low < u.high)
    return replace(
        model.findings,
        drifting=tuple(outputs[[each.drifts > 0.5 for each in described]].tolist()),
        integrating=tuple(outputs[(best.integrates * best.gain != 0).any(axis=1)].tolist()),
        idle=tuple(np.array(u.names)[idle].tolist()),
        at_rest=still and all(each.at_rest > 0.5 for each in described),
    )


def _widened(draws: Paths, left: Array, doubt: Array | None, signs: Array) -> Paths:
    """With what the description cannot know of the gains.

    The model leaves the deviation `left` of each output. `doubt` is the variance that the gains
    owe to a misfit which the residual tests show.
    """
    rng, gains = np.random.default_rng(0), draws.gain
    alike = draws.integrates == np.median(draws.integrates, axis=0)
    change = (WIDER - 1) * (gains - np.median(gains, axis=0)) * alike
    change += np.minimum(UNFORESEEN, left[:, None] / 3) * rng.standard_t(4, gains.shape) * gains
    if doubt is not None:
        change += np.sqrt(doubt) * rng.standard_normal(gains.shape) * (1 - draws.integrates)
    gains = gains + change * (gains != 0)
    return replace(draws, gain=np.where(gains * signs < 0, 0.0, gains))


def _unclipped(record: Record) -> Record:
    return replace(record, y=np.column_stack([unclipped(column) for column in record.y.T]))


def _with_noise(
    plant: System, data: TrainingData, described: Sequence[Description], kind: str
) -> JointFit:
    """Only the noise model and the starts are fitted. An unstable plant reads measured outputs."""
    record = _unclipped(data.record)
    if is_unstable(described):
        order = Arma((), (0.0,) * plant.output_lag)
        return minimise(plant, uniform(order, described, in_equation=True), record, free=())
    fit = minimise(plant, uniform(Arma(), described), record, TRAINER, free=())
    if kind == "none":
        return fit
    drifts = (each.drifts > 0.5 or each.may_drift > MAY_DRIFT for each in described)
    kinds = ("drifting" if kind == "auto" and each else kind for each in drifts)
    noise = (best_noise(record.y[:, [i]], fit.path[:, [i]], own) for i, own in enumerate(kinds))
    joint = fit.again(TRAINER, NoiseModel(tuple(each.outputs[0] for each in noise)), free=())
    return joint if np.isfinite(joint.variances).all() else fit
