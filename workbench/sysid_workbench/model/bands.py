"""Where a plant's outputs, and its step responses, may lie around a model's."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.analysis.responses import StepResponse
from sysid_workbench.arrays import Array
from sysid_workbench.errors import DivergenceError
from sysid_workbench.model import intervals
from sysid_workbench.model.channels import Scale

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel
    from sysid_workbench.model.model import Model

BEYOND = 0.4
"""The deviation that an output gains for each unit by which it, its start or an input leaves the
training range."""
FARTHEST = 0.2
"""Sensitivities hold for small changes only: up to this share of an output's deviation."""


def output_variance(
    model: "DynamicModel", u: Array, y0: Array, time: Array | None, centre: Array
) -> Array:
    """Of the measured outputs around the free run `centre`, shape (samples, outputs)."""
    single, runs = model.best_single, []
    total = _disturbance(single, len(u), len(y0)) + _extrapolation(single, u, y0, centre)
    with suppress(DivergenceError):
        total = total + _run_variance(single, u, y0, time)
    for member in model.singles if single is not model else ():
        with suppress(DivergenceError):
            runs.append(member.runner.simulate(u, y0, time))
    total = total + (intervals.scatter(np.array(runs), centre) if runs else 0.0)
    total[: len(y0)] = 0.0
    return np.asarray(total)


def step_band(
    model: "DynamicModel", response: StepResponse, j: int, level: float = 0.95
) -> tuple[Array, Array]:
    """The least and the most true change after the step in input j; shape (samples, outputs)."""
    single, change = model.best_single, response.y[:, :, j] - response.rest
    size = response.size[j] / single.channels.u.std[j] * single.channels.y.std
    if single is model and single.posterior:
        steps = single.posterior.draws[:, :, j].step_responses(np.arange(len(change), dtype=float))
        return intervals.among(change, steps.swapaxes(1, 2) * size, level)
    (gradients, changes), variance = intervals.step_doubts(model, response, j), 0 * change
    if single.uncertainty:
        variance = np.concatenate([single.uncertainty.variance(block) for block in gradients])
        if (doubt := single.uncertainty.doubt) is not None:  # So that it ends as the gain's does.
            shape = change / (np.abs(change).max(axis=0) + 1e-300)
            variance = variance + doubt[:, j] * (size * shape) ** 2 * ~response.integrating[:, j]
    if changes:
        variance = variance + intervals.scatter(np.array(changes), change)
    reach = intervals.deviations(level) * np.sqrt(variance)
    return change - reach, change + reach


def _disturbance(model: "Model", length: int, given: int) -> Array:
    """What the free run left in training or on unseen rows. A plant wanders, so that grows by a
    half. Drift goes on from y0 as a random walk, for half the length of the training record."""
    if (account := model.training) is None:
        return np.zeros((length, len(model.outputs)))
    left = (account.rmse if account.free_run is None else account.free_run) ** 2
    left = left if account.unseen is None else np.fmax(left, account.unseen**2)
    n_rows = account.n_samples * max(model.channels.spacing.values(), default=1)
    since = np.maximum(np.arange(length) + 1 - given, 0)[:, None] / n_rows
    variance = np.tile(left, (length, 1))
    for j, arma in enumerate(model.noise.outputs if model.noise else ()):
        if arma.integrates and account.one_step is not None:
            walked = 4 * left[j] * np.minimum(since[:, 0], 0.5)
            variance[:, j] = walked + (account.one_step[j] ** 2 if given else left[j])
    return np.asarray(variance + left / 2 * np.minimum(since, 1))


def _extrapolation(model: "Model", u: Array, y0: Array, centre: Array) -> Array | float:
    def beyond(scale: Scale, values: Array) -> Array:
        away = np.abs(values - values.clip(scale.low, scale.high))
        return np.asarray(np.nan_to_num(away / scale.std))

    if not model.training:
        return 0.0
    u_scale, y_scale = model.channels.u, model.channels.y
    inputs = beyond(u_scale, u).max(axis=1, keepdims=True, initial=0)
    start = beyond(y_scale, y0).sum(axis=0) / max(len(y0), 1)
    squares = beyond(y_scale, centre) ** 2 + inputs**2 + start**2
    return np.asarray((BEYOND * y_scale.std) ** 2 * squares)


def _run_variance(model: "Model", u: Array, y0: Array, time: Array | None) -> Array | float:
    """What the alternatives, or else the parameters' uncertainty, do to the run."""
    channels = model.channels
    if not model.uncertainty or (time is not None and not model.system.timed):
        return 0.0
    if model.posterior:
        changes = np.abs(model.posterior.changes(channels.u.apply(u)))
        return np.asarray((np.quantile(changes, 0.8, axis=0) / 1.28 * channels.y.std) ** 2)
    parts = [model.uncertainty.variance(r) for r in intervals.sensitivities(model, u, y0, time)]
    scaled = np.fmin(np.concatenate(parts).reshape(len(u), -1), FARTHEST**2)
    return np.asarray(scaled * channels.y.std**2)
