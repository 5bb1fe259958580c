"""A process model of any form as one lag and a dead time, with intervals over all its forms."""

from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.model.model import Model
from sysid_workbench.selection.linear import WIDER

if TYPE_CHECKING:
    import pandas as pd

TIMING = 0.5
"""A log does not say when within a sample the controller acted."""


def process_numbers(model: Model, doubt: float = 0.0) -> "pd.DataFrame":
    """The value and the 95 % interval of K, tau and theta; of an integrator, its rate and theta.

    The input itself may be wrong by the share `doubt`, which the model's own draws do not know.
    """
    import pandas as pd

    assert model.posterior
    best, draws = model.posterior.best[0], model.posterior.draws[:, 0, 0]
    step, ramps = model.sample_time or 1.0, bool(best.integrates[0])
    draws = draws[np.flatnonzero(draws.integrates == ramps)] if ramps in draws.integrates else best
    scale = model.channels.y.std[0] / model.channels.u.std[0]
    own, others = _numbers(best, ramps)[:, 0], _numbers(draws, ramps)
    low, middle, high = np.quantile(others, [0.025, 0.5, 0.975], axis=1)
    wider = np.array([1.0, WIDER, WIDER])  # The gains' draws are widened already.
    low, high = np.minimum(middle + wider * (low - middle), own), middle + wider * (high - middle)
    slack = np.array([0, TIMING, TIMING]) + doubt * np.abs(own)
    low, high = low - slack, np.maximum(high, own) + slack
    low, high = (
        np.where(own >= 0, np.maximum(low, 0), low),
        np.where(own < 0, high.clip(max=0), high),
    )
    own[1:] = own[1:].round(2)
    table = np.column_stack([own, low, high]) * np.c_[[scale / step**ramps, step, step]]
    frame = pd.DataFrame(
        table, ["rate" if ramps else "K", "tau", "theta"], ["value", "low", "high"]
    )
    return frame.drop(index=["tau"] * ramps)


def _numbers(paths: Paths, ramps: bool) -> Array:
    """Shape (3, paths). The lag and the dead time give the step response's times to 28 and to 63 %
    (Smith, 1972). All the lags of an integrator count as dead time."""
    lags = paths.tau1 * np.where(paths.damping > 0, 2 * paths.damping, 1) + paths.tau2 + paths.tau3
    gain, delay = np.where(paths.gain == 0, np.inf, paths.gain), np.maximum(paths.delay, 0)
    if ramps:
        return np.array([paths.gain, 0 * lags, np.maximum(delay + lags - paths.lead / gain, 0)])
    longest = 3 * np.abs([lags, paths.tau1, paths.lead / gain]).max(axis=0)
    time = paths.delay[:, None] + longest[:, None] * np.linspace(0, 1, 300)
    reached = np.maximum.accumulate(paths.step_responses(time) / gain[:, None], axis=1)
    shares = -np.expm1([-1 / 3, -1])
    early, late = np.transpose(
        [np.interp(shares, *each) for each in zip(reached, time, strict=True)]
    )
    tau = np.minimum(1.5 * (late - early), np.maximum(late, 0))
    return np.array([paths.gain, tau, np.maximum(late - tau, 0)])
