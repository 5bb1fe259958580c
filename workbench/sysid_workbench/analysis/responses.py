"""Step responses and steady-state curves."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.operating import integrating, local_state
from sysid_workbench.analysis.view import StateSpaceView
from sysid_workbench.arrays import Array, Mask
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.view import ChannelsView

MAX_SAMPLES = 1_000_000
_LONGEST_UNASKED = 10_000


def place_of(names: tuple[str, ...], name: str | None = None, role: str = "input") -> int:
    """That of the channel with this name, or else of the first."""
    if not names:
        raise WorkbenchError("This model has no input, and so no response to one.")
    if name is not None and name not in names:
        raise WorkbenchError(f'No {role} is named "{name}". {role.title()}s: {", ".join(names)}.')
    return names.index(name or names[0])


@dataclass(frozen=True, eq=False)
class StepResponse:
    """Free runs from the outputs `rest` at the inputs `u`, as each input in turn steps by `size`.

    The step is at time 0. `y` has the shape (samples, outputs, inputs), with NaN after a run has
    diverged. Unless it is `timed`, time counts samples. `integrating`, shape (outputs, inputs),
    says which responses ramp. If some do, the model may drift under `u`, and `y` leaves that out.
    """

    time: Array
    y: Array
    u: Array
    rest: Array
    size: Array
    channels: ChannelsView
    timed: bool
    integrating: Mask


def step_response(
    view: StateSpaceView,
    u: ArrayLike | None,
    size: ArrayLike | None,
    samples: int | None,
    only: int | None = None,
) -> StepResponse:
    """With `only`, no other input steps."""
    channels = view.channels
    place_of(channels.u.names)
    if samples is not None and not (isinstance(samples, int) and 0 < samples <= MAX_SAMPLES):
        raise WorkbenchError(f"samples must be a whole number from 1 to {MAX_SAMPLES:,}.")
    inputs = view.operating_input(u)
    if size is None:
        size = channels.u.across(0.1) - channels.u.across(0.0)
    try:
        sizes = view.operating_input(np.full(len(inputs), size) if np.isscalar(size) else size)
    except WorkbenchError:
        raise WorkbenchError("size needs one finite number, or one for each input.") from None
    sizes = sizes if only is None else sizes * (np.arange(len(sizes)) == only)
    state = local_state(view, inputs)
    rest, ramps = view.output(state, inputs), integrating(view, state, inputs)
    samples = samples or (_ramping(view, state, inputs) if ramps.any() else None)
    rows = samples or _LONGEST_UNASKED, 1
    # The inputs that do not step share one run.
    steps, own = np.unique(np.diag(sizes), axis=0, return_inverse=True)
    y = np.stack([view.run(state, np.tile(inputs + step, rows)) for step in steps], axis=2)
    if ramps.any():
        y -= (view.run(state, np.tile(inputs, rows)) - rest)[:, :, None]
    y = y[: samples or _settling(y, rest), :, own.ravel()]
    time = np.arange(len(y), dtype=np.float64) * (view.sample_time or 1.0)
    return StepResponse(time, y, inputs, rest, sizes, channels, view.sample_time is not None, ramps)


def _ramping(view: StateSpaceView, x: Array, u: Array) -> int:
    """Enough samples for the delays and the lags to pass, and to show the ramp after them."""
    a = realisation.wired(*realisation.scaled(view, x, u))[0][0]
    radii = np.abs(np.linalg.eigvals(a))
    slowest = 1 / (1 - radii[radii < 1 - 1e-6].max(initial=0))
    return int(np.clip(2 * len(a) + 8 * slowest, 20, _LONGEST_UNASKED))


def _settling(y: Array, rest: Array) -> int:
    """Enough samples to show every response come within 1 % of its end, or diverge."""
    if np.isnan(y).any():
        return int(np.argwhere(np.isnan(y))[0, 0]) + 1
    swing = np.abs(y - rest[:, None]).max(axis=0)
    moving = np.abs(y - y[-1]) > 0.01 * swing + 1e-9 * np.abs(y[-1])
    return max(int(1.3 * np.flatnonzero(moving.any(axis=(1, 2))).max(initial=0)), 20)


@dataclass(frozen=True, eq=False)
class SteadyCurve:
    """The outputs `y` at which a model settles for the inputs `u`, of which only `input` varies.

    Both have a row for each point, and y is NaN where the model does not settle.
    """

    input: str
    u: Array
    y: Array
    channels: ChannelsView


def steady_curve(
    view: StateSpaceView, name: str | None, u: ArrayLike | None, points: int
) -> SteadyCurve:
    channels = view.channels
    if not view.can_simulate:
        raise WorkbenchError("This model needs measured outputs, so it cannot run freely.")
    j = place_of(channels.u.names, name)
    if not isinstance(points, int) or not 2 <= points <= 10_000:
        raise WorkbenchError(f"points must be a whole number from 2 to 10,000, not {points!r}.")
    inputs = np.tile(view.operating_input(u), (points, 1))
    inputs[:, j] = [channels.u.across(share)[j] for share in np.linspace(0, 1, points)]
    outputs = np.full((points, len(channels.y.names)), np.nan)
    for i, point in enumerate(inputs):
        with suppress(WorkbenchError):
            outputs[i] = view.output(view.equilibrium(point, stable=True), point)
    return SteadyCurve(channels.u.names[j], inputs, outputs, channels)
