"""From the description of a record to its linear model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_LAG, System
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
from sysid_workbench.model.training import FREE_RUN, Training
from sysid_workbench.registry.loading import family_with
from sysid_workbench.registry.problems import Lags
from sysid_workbench.selection.description import Description

if TYPE_CHECKING:
    from sysid_workbench.selection.family import Family

TRAINER = LevenbergMarquardt(iterations=12, tolerance=2e-3, damping=1e-7)
DRAWS = 128
"""How many a model keeps."""
MAX_ORDER = 6
"""Rounding spoils a difference equation with more poles, if they are slow."""
NEGLIGIBLE = 1e-3
"""An error of this share of the output's deviation is none."""
WIDER, LEAST_DOUBT = 1.5, 0.012
"""No plant is just as described. So the gains' draws lie this many times as far from their middle,
and scatter by this share at least."""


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
    return Shortfall(misfits, misfits or bool(room.any()))


def difference_model(data: TrainingData, described: Sequence[Description], noise: str) -> Model:
    """The described plant as one difference equation for each output."""
    lags, table = _equations(described, len(data.channels.u.names))
    structure = "narx" if is_unstable(described) else "noe"
    recipe = family_with("difference_equation").difference_equation(lags, structure)
    return model_of(plant_of(lags, table), recipe, data, described, noise)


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
    posterior = posterior_of(described)
    best, draws = posterior.best, posterior.draws
    integrating = (best.integrates * best.gain != 0).any(axis=1)
    drifting = np.array([each.drifts > 0.5 for each in described])
    fit = _with_noise(plant, data, described, noise)
    curve = np.sqrt([fit.variances.mean()])
    account = Training(FREE_RUN, curve, len(data.record.complete([])), curve, np.empty(0))
    model = with_noise(
        Model(plant, data.channels, recipe, account), data, TRAINER, Refined(fit, fit)
    )
    assert model.training
    inputs, outputs = np.array(model.inputs), np.array(model.outputs)
    idle = (best.gain == 0).all(axis=0)[: len(inputs)] & (
        data.channels.u.low < data.channels.u.high
    )
    findings = replace(
        model.findings,
        drifting=tuple(outputs[drifting].tolist()),
        integrating=tuple(outputs[integrating].tolist()),
        idle=tuple(inputs[idle].tolist()),
        at_rest=all(each.at_rest > 0.5 for each in described),
    )
    if model.uncertainty and model.uncertainty.doubt is not None and model.inputs:
        slopes = (
            np.random.default_rng(1).standard_normal(draws.gain.shape)
            * model.uncertainty.doubt**0.5
        )
        gains = draws.gain + slopes * (1 - draws.integrates) * (draws.gain != 0)
        posterior = replace(posterior, draws=replace(draws, gain=gains))
    if (signs := data.knowledge.signs(len(inputs))).any():
        gains = np.where(posterior.draws.gain * signs < 0, 0.0, posterior.draws.gain)
        posterior = replace(posterior, draws=replace(draws, gain=gains))
    model = replace(
        model,
        training=replace(model.training, findings=findings, notes=tuple(data.notes)),
        posterior=posterior if model.inputs else None,
    )
    blind = (np.abs(best.gain) <= 2 * draws.gain.std(axis=0)).all(axis=1) & bool(model.inputs)
    left = np.sqrt(fit.free_run_variances) * blind * (not data.feedback.controlled)
    return with_notes(model, unexplained_outputs(data, left))


def posterior_of(described: Sequence[Description]) -> Posterior:
    return Posterior(
        _widened(
            Paths.joined(
                [each.draws[:: len(each.draws.gain) // DRAWS][:DRAWS, None] for each in described],
                axis=1,
            )
        ),
        Paths.joined([each.best[None] for each in described], axis=0),
        np.array([each.level for each in described]),
        np.array([each.balance for each in described]),
    )


def _unclipped(record: Record) -> Record:
    return replace(record, y=np.column_stack([unclipped(column) for column in record.y.T]))


def _widened(draws: Paths) -> Paths:
    middle, shape = np.median(draws.gain, axis=0), draws.gain.shape
    alike = draws.integrates == np.median(draws.integrates, axis=0)
    unforeseen = LEAST_DOUBT * np.random.default_rng(0).standard_t(4, shape) * draws.gain
    further = (WIDER - 1) * (draws.gain - middle) * (draws.gain != 0) * alike
    return replace(draws, gain=draws.gain + further + unforeseen)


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
    kinds = (
        kind if kind != "auto" or max(each.drifts - 0.2, each.may_drift) <= 0.3 else "drifting"
        for each in described
    )
    noise = (best_noise(record.y[:, [i]], fit.path[:, [i]], own) for i, own in enumerate(kinds))
    joint = fit.again(TRAINER, NoiseModel(tuple(each.outputs[0] for each in noise)), free=())
    return joint if np.isfinite(joint.variances).all() else fit


def _equations(described: Sequence[Description], n_inputs: int) -> tuple[Lags, Array]:
    """The lags, and a row of coefficients for each output."""
    belows, aboves, constants = zip(*map(_polynomials, described), strict=True)
    spans = [
        sorted({k for own in aboves for k in np.flatnonzero(own[j]).tolist()})
        for j in range(len(aboves[0]))
    ]
    spans = spans[:n_inputs]
    nb = tuple(span[-1] - span[0] + 1 if span else 0 for span in spans)
    lags = Lags(
        tuple(len(below) - 1 for below in belows),
        nb if any(nb) or not nb else (1, *nb[1:]),
        tuple(span[0] if span else 1 for span in spans),
    )
    table = np.zeros((len(described), len(lags.regressors()) + 1))
    for row, i in zip(table, range(len(table)), strict=True):
        for place, tap in enumerate(lags.regressors()):
            own = aboves[i][tap.channel] if tap.source == "u" else -belows[i] * (tap.channel == i)
            row[place] = own[tap.lag] if tap.lag < len(own) else 0.0
    table[:, -1] = constants
    return lags, table


def _polynomials(described: Description) -> tuple[Array, list[Array], float]:
    """The common denominator, each input's numerator, and the constant."""
    paths = described.best
    acts, belows, aboves = paths.gain != 0, [], []
    for j, own in enumerate(paths.denominator):
        belows.append(own[: 1 + acts[j] * np.count_nonzero(paths.poles[j].real > -12)])
        taps = paths.gain[j] * paths.numerators[j, 0] + paths.lead[j] * paths.numerators[j, 1]
        taps = np.where(np.abs(taps) > 1e-5 * np.abs(taps).max(), taps, 0.0)
        aboves.append(np.append(np.zeros(1 + int(np.floor(paths.delay[j]))), taps))
    ramps = np.flatnonzero(paths.integrates * acts).tolist()
    for j in ramps[1:]:  # They share one integrator.
        belows[j] = np.cumsum(belows[j])[:-1]
    below, constant = reduce(np.convolve, belows), 0.0
    for j in range(len(aboves)):
        others = [b for i, b in enumerate(belows) if i != j]
        if j in ramps[1:]:
            others[ramps[0]] = np.cumsum(belows[ramps[0]])[:-1]
        aboves[j] = reduce(np.convolve, others, aboves[j])
        constant -= aboves[j].sum() * described.balance[j] * (j in ramps)
    if len(below) > MAX_ORDER + 1 or max(map(len, aboves)) > MAX_LAG // 2:
        raise WorkbenchError("These paths are too long for one difference equation.")
    return below, aboves, constant + below.sum() * described.level
