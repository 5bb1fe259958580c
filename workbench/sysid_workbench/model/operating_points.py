"""Any model as a simple process model at each of several operating points."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.operating import integrating, local_state
from sysid_workbench.analysis.responses import StepResponse, place_of, step_response
from sysid_workbench.arrays import Array
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model import intervals
from sysid_workbench.model.dynamics import Dynamics

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.model.base import DynamicModel

STEP = 1e-4
"""The step, as a share of the input's range, is small enough for the response to be linear."""
OVERSHOOT = 1.05
MAX_DAMPING = 3.0
"""Past this, the second lag is under 3 % of the first, and the response is of first order."""


def process_summary(
    model: "DynamicModel", name: str | None, u: ArrayLike | None, points: int, level: float
) -> "pd.DataFrame":
    import pandas as pd

    if not isinstance(points, Integral) or not 1 <= points <= 100:
        raise WorkbenchError(f"points must be a whole number from 1 to 100, not {points!r}.")
    view = model.dynamics()
    if not view.can_simulate:
        raise WorkbenchError(
            "This model needs measured outputs, so it has no step response to summarise."
        )
    j = place_of(model.channels.u.names, name)
    intervals.deviations(level)
    scale, inputs, responses = view.channels.u, view.operating_input(u), []
    for share in (np.arange(points) + 0.5) / points:
        progress.report(share / 2)
        at = np.where(np.arange(len(inputs)) == j, scale.across(share), inputs)
        try:
            responses.append(_small_step(view, at, j))
        except Cancelled:
            raise
        except WorkbenchError:
            continue
    if not responses:
        raise WorkbenchError(
            f'The model neither settles nor ramps at any level of "{scale.names[j]}", so it has no '
            "operating points."
        )
    shapes = [(r.y[:, :, j] - r.rest) / r.size[j] for r in responses]
    rings = np.any([np.abs(s).max(axis=0) > OVERSHOOT * np.abs(s[-1]) for s in shapes], axis=0)
    rows = [row for each in responses for row in _rows(model, each, j, rings, level)]
    if not rows:
        raise WorkbenchError(
            f'No output of the model settles or ramps steadily after a step in "{scale.names[j]}".'
        )
    frame = pd.DataFrame(rows).sort_values(
        "output", key=lambda o: o.map(view.outputs.index), kind="stable"
    )
    frame = frame if frame["integrating"].any() else frame.drop(columns="integrating")
    return frame.reset_index(drop=True)


def _small_step(view: Dynamics, u: Array, j: int) -> StepResponse:
    """It is an error if the model neither settles nor ramps at u."""
    size, x = STEP * (view.channels.u.across(1) - view.channels.u.across(0)), local_state(view, u)
    if not integrating(view, x, u).any():
        view.equilibrium(u, stable=True)
        return step_response(view, u, size, None, j)
    # A run would drift away from this state, so the response is that of the linearisation.
    response = step_response(view, u, size, 2 * len(step_response(view, u, size, None, j).time), j)
    a, b, c, d = view.jacobians(x, u)
    moved, y = np.zeros(len(x)), response.y.copy()
    for row in y:
        row[:, j] = response.rest + c @ moved + d[:, j] * size[j]
        moved = a @ moved + b[:, j] * size[j]
    return replace(response, y=y)


def _rows(
    model: "DynamicModel", response: StepResponse, j: int, rings: Any, level: float
) -> Iterator[dict[str, Any]]:
    """The gain is the model's own. The other numbers make the step response most like the
    model's."""
    single, size, step = model.best_single, response.size[j], response.time[1]
    (gains, variances), view = intervals.gains(model, response.u, j), model.dynamics()
    matrices = realisation.scaled(view, local_state(view, response.u), response.u)
    orders, rates = realisation.ramps(*realisation.wired(*matrices)[0])
    # Too small a step would drown in what is left of the members' own settling.
    # It also lasts longer, so that its last slope is that of the gain.
    n = len(response.time)
    larger = replace(response, size=response.size * 100, time=step * np.arange(3 * n))
    (blocks, runs), kept = intervals.step_doubts(model, larger, j), list[Array]()
    for block in blocks:  # Only the first n samples and the last are read.
        kept.append(block[: n - sum(map(len, kept))].copy())
    gradients = np.concatenate([*kept, block[-1:]])
    for i, output in enumerate(model.outputs):
        gain, gain_variance, ramps = gains[i, j], variances[i, j], orders[i, j] == 1
        shape = (response.y[:, i, j] - response.rest[i]) / size
        slopes, *changes = (each[:, i] / (100 * size) for each in (gradients, *runs))
        if ramps:  # Its slope settles, at the rate.
            shape, slopes, *changes = (
                np.diff(each[:n], axis=0, prepend=0) / step for each in (shape, slopes, *changes)
            )
            gain = rates[i, j] * view.channels.y.std[i] / view.channels.u.std[j] / step
            gain_variance = intervals.variance_of(single, slopes[-1]) + (
                intervals.scatter(np.array(changes)[:, -1], gain) if changes else 0.0
            )
        if not (np.isfinite(shape).all() and np.isfinite(gain) and gain):
            continue
        fitted = partial(_fitted, held=view.channels.held, averaged=ramps)
        second_order = rings[i] and not ramps and fitted(shape / gain, True)[0][2] <= MAX_DAMPING
        numbers, jacobian, fit = fitted(shape / gain, second_order)
        variance = np.zeros(len(numbers))
        if single.uncertainty:
            moved = (slopes[:n] - np.outer(shape / gain, slopes[-1])) / gain
            variance = single.uncertainty.variance_or_infinity(
                np.linalg.pinv(jacobian, 1e-8) @ moved
            )
        if each := [fitted(c[:n] / c[-1], second_order)[0] for c in changes if c[-1]]:
            variance = variance + intervals.scatter(np.array(each), np.median(each, axis=0))
        row = {
            "input": model.inputs[j],
            "output": output,
            "u": response.u[j],
            "y": response.rest[i],
            "integrating": ramps,
        }
        numbers[:2] *= numbers[:2] > 0.01  # The fit cannot reach its bounds.
        units = np.array([step, step, 1.0])[: len(numbers)]
        widths = intervals.deviations(level) * np.sqrt([gain_variance, *variance * units**2])
        for key, value, width in zip(
            ("K", "tau", "theta", "zeta"), (gain, *numbers * units), widths, strict=False
        ):
            low = value - width if key == "K" else max(value - width, 0.0)
            row |= {key: value, f"{key} low": low, f"{key} high": value + width}
        if single is model and model.posterior and not ramps:  # Its interval may be lopsided.
            _, lows, highs = intervals.gain_intervals(model, response.u, level)
            row |= {"K low": lows[i, j], "K high": highs[i, j]}
        yield row | {"match %": fit}


def _fitted(shape: Array, rings: bool, held: bool, averaged: bool) -> tuple[Array, Array, float]:
    """tau, theta and any zeta for a step response that ends at 1, its slopes by them, and the fit.

    The slope of a ramp is such a response, `averaged` over each sample. An input that is not `held`
    makes its step half a sample before the first row.
    """
    from scipy.optimize import least_squares

    t = np.arange(len(shape)) + (0.0 if held else 0.5)

    def errors(numbers: Array) -> Array:
        since = np.maximum(t - numbers[1], 0.0) / numbers[0]
        if averaged:
            return np.asarray(np.diff(numbers[0] * (since + np.expm1(-since)), prepend=0) - shape)
        if not rings:
            return np.asarray(1 - np.exp(-since) - shape)
        zeta, w = numbers[2], np.sqrt(complex(numbers[2] ** 2 - 1 + 1e-12))
        modes = (zeta + w) * np.exp((w - zeta) * since) - (zeta - w) * np.exp(-(w + zeta) * since)
        return np.asarray(1 - (modes / (2 * w)).real - shape)

    early, late = (max(float(np.argmax(shape >= share)), 0.5) for share in (0.283, 0.632))
    tau = max(1.5 * (late - early), 0.3)  # Smith's two points.
    start = [late / 1.6, 0.1 * early, 0.4] if rings else [tau, max(late - tau, 0.1)]
    found = least_squares(errors, start, bounds=([1e-3, 0.0, 1e-4][: len(start)], np.inf))
    missed, shape = np.cumsum([found.fun, shape], axis=1) if averaged else (found.fun, shape)
    fit = 100 * (1 - np.linalg.norm(missed) / (np.linalg.norm(shape - shape.mean()) + 1e-300))
    return found.x, found.jac, float(fit)
