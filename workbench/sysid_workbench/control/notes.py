"""What the user must know before closing a loop, whatever the controller."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.limits import MARGIN
from sysid_workbench.control.loop import CLOSE, Loop
from sysid_workbench.errors import WorkbenchError


def design_notes(loop: Loop) -> Iterator[str]:
    yield from loop.limits.beyond_training(loop.channels.u)
    if len(loop.controlled) > len(loop.moved):
        yield "There are more setpoints than inputs to move, so not all of them can be held."
    if loop.best_single.uncertainty:
        with suppress(WorkbenchError):
            yield from _open_signs(loop)
    if len(loop.moved) == len(loop.controlled) == 1:
        yield from _turning_gain(loop, loop.moved[0], loop.controlled[0])


def unreachable(loop: Loop, setpoint: Array) -> Iterator[str]:
    """A note for each output that cannot be held at its setpoint."""
    scale, limits, point = loop.channels.y, loop.limits, loop.steady(setpoint)
    width = loop.y_span
    for i, value in zip(loop.controlled, setpoint, strict=True):
        lead = f'The setpoint {value:.4g} of "{scale.names[i]}"'
        if not limits.y_low[i] <= value <= limits.y_high[i]:
            yield (
                f"{lead} is unreachable: it is outside {limits.y_low[i]:.4g} to "
                f"{limits.y_high[i]:.4g}, which is what its limits allow."
            )
        elif point is None:
            yield f"{lead} may be unreachable: the model has no steady state there."
        elif abs(point.y[i] - value) > CLOSE * width[i]:
            at = ", ".join(f"{loop.model.inputs[j]} = {point.u[j]:.4g}" for j in loop.moved)
            yield f"{lead} is unreachable: the model gets no nearer than {point.y[i]:.4g}, at {at}."
        elif not scale.low[i] - MARGIN * width[i] <= value <= scale.high[i] + MARGIN * width[i]:
            yield (
                f"{lead} is outside its training range of {scale.low[i]:.4g} to "
                f"{scale.high[i]:.4g}, where the model has seen nothing."
            )


def _open_signs(loop: Loop) -> Iterator[str]:
    """Only a gain that the loop relies on counts: an input's largest, or an output's."""
    table, u, y = loop.model.gains(loop.nominal.u), loop.channels.u, loop.channels.y
    sizes = np.abs(loop.gains()) * u.std[loop.moved] / y.std[loop.controlled, None]
    relied_on = (sizes == sizes.max(axis=0)) | (sizes == sizes.max(axis=1, keepdims=True))
    for row, column in np.argwhere(relied_on):
        output, name = y.names[loop.controlled[row]], u.names[loop.moved[column]]
        value, low, high = table.loc[output, name]
        if np.isfinite(value) and low < 0 < high:
            interval = "undetermined" if high == np.inf else f"{low:.3g} to {high:.3g} at 95 %"
            yield (
                f'The data leave the sign of the gain from "{name}" to "{output}" open '
                f"({interval}). With the wrong sign, the loop runs away. Log more data first."
            )


def _turning_gain(loop: Loop, j: int, i: int) -> Iterator[str]:
    model, limits = loop.model, loop.limits
    curve = model.steady_curve(
        model.inputs[j], loop.middle.u, 15, sample_time=loop.view.sample_time
    )
    within = (limits.low[j] <= curve.u[:, j]) & (curve.u[:, j] <= limits.high[j])
    y = curve.y[within & np.isfinite(curve.y[:, i]), i]
    falls, rises = (np.sum(np.maximum(sign * np.diff(y), 0)) for sign in (-1, 1))
    if min(falls, rises) > 0.1 * max(falls, rises):
        yield (
            f'The gain from "{model.inputs[j]}" to "{model.outputs[i]}" changes its sign within '
            "the limits. Narrow them to one side of the turning point."
        )
