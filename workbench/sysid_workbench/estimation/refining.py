"""From a free-run fit of any family to one with a noise model.

Prediction error gives the right plant under coloured noise, drift and feedback, provided that the
structure can hold the plant. Where it cannot, the noise model would only trade the slow response
for the fast one. The free-run fit then stands, and its noise model serves for forecasts alone.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.noise import Arma, uniform
from sysid_workbench.estimation.prediction_error import QUICK, JointFit, best_noise, minimise
from sysid_workbench.estimation.stability import (
    is_linear,
    is_weakly_unstable,
    may_integrate,
    overshoot,
    radius,
)
from sysid_workbench.estimation.training import Outcome, Trainer

SAMPLE = 10_000
"""The rows of a long record on which a joint fit is tried first."""
MAX_LOSS = 1.5
"""By how many times prediction error may raise the free run's variance, without drift or
feedback."""


class Refined(NamedTuple):
    """The `fit` that set the plant's parameters, and the same plant with its final `forecast`."""

    fit: JointFit
    forecast: JointFit


def refine(outcome: Outcome, trainer: Trainer, record: Record, closed: bool, kind: str) -> Refined:
    """Only Levenberg-Marquardt goes on to move the plant: another trainer's result is kept."""
    plant, first = outcome.system, outcome.objective
    trains = isinstance(trainer, LevenbergMarquardt) and not (outcome.stepped_back or outcome.final)
    free, more = first.simulator.free if trains else (), QUICK
    if isinstance(trainer, LevenbergMarquardt):
        more = replace(
            trainer,
            iterations=min(trainer.iterations, 40),
            damping=1e-6,
            tolerance=max(trainer.tolerance, 1e-3),
        )
    given: dict[str, Any] = {"free": free, "prior": first.start[: len(first.simulator.theta)]}
    # A network that was stopped early must not simply go on.
    brief = replace(more, iterations=min(more.iterations, 5)) if len(outcome.held_back) else more
    white, still = uniform(Arma(), plant.outputs), {**given, "free": ()}
    moves = plant.entries("y", "estimate") or record.weight is not None
    fit = minimise(plant, white, record, brief, near=outcome, **(given if moves else still))
    if moves and not _is_bounded(fit, plant, closed):
        fit = minimise(plant, white, record, brief, near=outcome, **still)
    noise = best_noise(record.y, fit.path, kind)
    if not free:
        return with_forecast(fit, kind)
    if noise.is_white:
        return with_forecast(_with_integrators(fit, more), kind)
    if len(record) > 2 * SAMPLE and kind == "auto" and not closed:
        # Most of a long fit's time would go on a joint fit that is then dropped.
        few = minimise(fit.plant, white, record.head(SAMPLE), more, near=fit, **given)
        if not (is_preferable(few.again(more, noise), few) or fit.again(None, noise).drifting):
            return with_forecast(_with_integrators(fit, more), kind)
    joint = fit.again(more, noise, **given)
    slow = any(arma.integrates or arma.radius > 0.98 for arma in noise.outputs)
    if closed or slow or radius(plant, record) > 0.98:  # The free run may have led far astray.
        anew = minimise(first.system(first.start), noise, record, more, **given)
        joint = min(joint, anew, key=lambda each: each.misfit(len(record)))
    joint = with_drift(joint.again(more, best_noise(record.y, joint.path, kind)), more)
    joint = _with_integrators(joint, more)
    sound = np.isfinite(joint.misfit(len(record))) and _is_bounded(joint, plant, closed)
    if sound and (closed or kind != "auto" or is_preferable(joint, fit)):
        return Refined(joint, joint)
    return with_forecast(_with_integrators(fit, more), kind)


def is_preferable(joint: JointFit, free_run: JointFit) -> bool:
    """Whether noise, and not a fault of the structure, is what the noise model has taken up."""
    close = (joint.free_run_variances <= MAX_LOSS * free_run.free_run_variances).all()
    return bool(joint.drifting or (close and joint.is_adequate))


def with_drift(fit: JointFit, trainer: LevenbergMarquardt) -> JointFit:
    """Let drifting noise integrate. A pole just short of 1 would trade it against the constant."""
    noise, y = list(fit.noise.outputs), fit.objective.record.y
    if all(noise[j].integrates for j in fit.drifting):
        return fit
    for j in fit.drifting:
        (noise[j],) = best_noise(y[:, [j]], fit.path[:, [j]], "drifting").outputs
    return fit.again(trainer, replace(fit.noise, outputs=tuple(noise)))


def with_forecast(fit: JointFit, kind: str) -> Refined:
    """A free-run fit, and its plant with a noise model of what it leaves."""
    y = fit.objective.record.y
    noise = best_noise(y, fit.path, kind)
    if kind == "auto" and any(arma.integrates for arma in noise.outputs):
        noise = best_noise(y, fit.path, "coloured")  # A model's own error dies away.
    forecast = fit if noise.is_white else fit.again(replace(QUICK, iterations=3), noise, free=())
    return Refined(fit, forecast if np.isfinite(forecast.misfit(len(y))) else fit)


def _with_integrators(fit: JointFit, trainer: LevenbergMarquardt) -> JointFit:
    """A linear plant with exact integrators, if its slowest pole cannot be told from 1."""
    record, plant = fit.objective.record, fit.plant
    coefficients = all(plant.parameters[name].linear for name in plant.trainable)
    if not (
        coefficients and plant.entries("y") and is_linear(plant) and may_integrate(plant, record)
    ):
        return fit
    held = fit.again(trainer, integrating=tuple(range(len(plant.outputs))))
    return min(fit, held, key=lambda each: each.misfit(len(record)))


def _is_bounded(fit: JointFit, before: System, closed: bool) -> bool:
    record = fit.objective.record
    if is_linear(fit.plant) and is_weakly_unstable(fit.plant, record, 0.5) and not closed:
        return False
    return (reach := overshoot(fit.plant, record)) <= 9.5 or reach <= overshoot(before, record)
