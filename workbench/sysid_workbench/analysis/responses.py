"""Step responses from rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis.linear import Dynamics, one_sample, operating_input, within_range
from sysid_workbench.arrays import Array
from sysid_workbench.errors import DivergenceError, WorkbenchError

MAX_SAMPLES = 1_000_000
_LONGEST_UNASKED = 10_000


@dataclass(frozen=True, eq=False)
class StepResponse:
    """Free runs from the outputs `rest` at the inputs `u`, as each input in turn steps by `size`.

    The step is at time 0. `y` has the shape (samples, outputs, inputs), with NaN after a run has
    diverged. Unless it is `timed`, time counts samples.
    """

    time: Array
    y: Array
    u: Array
    rest: Array
    size: Array
    channels: Any
    timed: bool


def step_response(
    dynamics: Dynamics, u: ArrayLike | None, size: ArrayLike | None, samples: int | None
) -> StepResponse:
    channels = dynamics.channels
    if samples is not None and not (isinstance(samples, int) and 0 < samples <= MAX_SAMPLES):
        raise WorkbenchError(f"samples must be a whole number from 1 to {MAX_SAMPLES:,}.")
    inputs = operating_input(channels, u)
    if size is None:
        size = within_range(channels.u, 0.1) - within_range(channels.u, 0.0)
    each = np.full(len(inputs), size) if np.isscalar(size) else size
    sizes = one_sample(each, channels.u.names, "size")
    state = dynamics.equilibrium(inputs)
    rest = dynamics.advance(state, inputs)[1]
    length = samples or _LONGEST_UNASKED
    y = np.stack([_run(dynamics, state, inputs + step, length) for step in np.diag(sizes)], axis=2)
    y = y[: samples or _settling(y, rest)]
    time = np.arange(len(y), dtype=np.float64) * (dynamics.sample_time or 1.0)
    return StepResponse(time, y, inputs, rest, sizes, channels, dynamics.sample_time is not None)


def _run(dynamics: Dynamics, state: Array, u: Array, length: int) -> Array:
    machine, y = dynamics.machine, np.full((length, len(dynamics.channels.y.names)), np.nan)
    machine.state[:] = state
    try:
        y[:] = dynamics.channels.y.undo(machine.run(np.tile(dynamics.scaled(u), (length, 1))))
    except DivergenceError as error:
        if error.sample:
            y[: error.sample] = _run(dynamics, state, u, error.sample)
    return y


def _settling(y: Array, rest: Array) -> int:
    """Enough samples to show every response come within 1 % of its end, or diverge."""
    if np.isnan(y).any():
        return int(np.argwhere(np.isnan(y))[0, 0]) + 1
    swing = np.abs(y - rest[:, None]).max(axis=0)
    moving = np.abs(y - y[-1]) > 0.01 * swing + 1e-9 * np.abs(y[-1])
    return max(int(1.3 * np.flatnonzero(moving.any(axis=(1, 2))).max(initial=0)), 20)
