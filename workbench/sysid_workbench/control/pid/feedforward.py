"""Feedforward for a tuned PID: a lead, a lag and a delay from each measured disturbance.

The textbook's ratio of the two paths needs a plant that can be inverted. This takes the filters
that leave the least squared error after a step in the disturbance, with the loops closed. Having
none is among the choices, so they cannot be worse than that.
"""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.analysis.realisation import frequency_response
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.margins import OMEGA
from sysid_workbench.control.pid.law import Feedforward, Schedule
from sysid_workbench.control.pid.simc import Gains
from sysid_workbench.control.responses import tangents

if TYPE_CHECKING:
    import pandas as pd

KICKS = (0.0, 0.25, 0.5, 0.75, 1.5, 2.0, 3.0)
"""The leads that are tried, as shares of the lag. The last is the most that noise is amplified."""
MAX_DELAY = 500
SWEEPS = 8
WORTHWHILE = 0.02
"""A lead, a lag or a delay must take this share off the error, and so must a gain."""
_USED = slice(None, None, 2)


def feedforward_paths(loop: Loop, schedules: Sequence[Schedule]) -> tuple[Feedforward, ...]:
    """One filter serves all levels, so it is fitted across each output's reach."""
    if not len(loop.measured):
        return ()
    by_disturbance, by_input = _closed_responses(loop, schedules)
    paths = []
    for j, error in zip(loop.measured.tolist(), by_disturbance, strict=True):
        shapes, responses = _shapes(loop, schedules, j)
        parts = np.zeros((len(schedules), responses.shape[1]), complex)
        chosen = [(0.0, 0)] * len(schedules)
        for _, n in product(range(SWEEPS if schedules[1:] else 1), range(len(schedules))):
            parts[n] = 0.0
            left = error + np.einsum("nrw,nw->rw", by_input, parts)
            chosen[n] = gain, best = _best(left, by_input[n], responses)
            parts[n] = gain * responses[best]
        paths += [Feedforward(j, n, gain, *shapes[i]) for n, (gain, i) in enumerate(chosen) if gain]
    return tuple(paths)


def feedforward_table(
    loop: Loop, schedules: Sequence[Schedule], paths: Sequence[Feedforward]
) -> "pd.DataFrame":
    """In the channels' units, and the log's unit of time."""
    import pandas as pd

    names, step = loop.model.inputs, loop.step
    rows = [
        (
            names[p.source],
            names[schedules[p.loop].input],
            p.gain,
            p.lead * step,
            p.lag * step,
            p.delay * step,
        )
        for p in paths
    ]
    return pd.DataFrame(rows, columns=["disturbance", "input", "gain", "lead", "lag", "delay"])


def _closed_responses(loop: Loop, schedules: Sequence[Schedule]) -> tuple[Any, Any]:
    """The errors after a step in each disturbance, and in what is added to each loop's input.

    Each has a row for each operating point and output, weighted so that the squares over the
    frequencies add up to those over time.
    """
    inputs, outputs = [s.input for s in schedules], [s.output for s in schedules]
    points = [loop.nominal] if loop.is_linear else [p for i in outputs for p in loop.along(i, 3)]
    omega, rows = OMEGA[_USED], []
    weights = np.sqrt(np.gradient(omega)) / np.abs(1 - np.exp(-1j * omega))
    for point in points:
        a, b, c, d = point.trims[0].matrices()
        plant = frequency_response((a, b, c, d), omega / (2 * np.pi))
        # An output is measured before the new input acts.
        plant = (plant + d * (np.exp(-1j * omega) - 1)[:, None, None])[:, outputs]
        gains = Gains(*np.transpose([s.at(point.y[s.output]) for s in schedules]))
        closed = np.eye(len(inputs)) + plant[..., inputs] * gains.response().T[_USED, None]
        errors = np.linalg.solve(closed, plant) / loop.y_span[outputs, None]
        rows.append(errors.T * weights)
    every = np.concatenate(rows, axis=1)
    return every[loop.measured], every[inputs]


def _shapes(
    loop: Loop, schedules: Sequence[Schedule], j: int
) -> tuple[list[tuple[float, float, int]], Any]:
    """The leads, lags and delays to try for the disturbance j, with their responses. The first is
    a plain gain."""
    settling = loop.response_times[2]
    late = tangents(loop.step_responses)[2][[s.output for s in schedules], j].max()
    delays = np.unique(np.linspace(0, min(np.nan_to_num(late), MAX_DELAY), 25).round()).astype(int)
    lags = np.geomspace(0.5, 3 * max(settling, 2), 16).tolist()
    pairs = [(0.0, 0.0), *((kick * lag, lag) for kick in KICKS for lag in lags)]
    shapes = [(*pair, delay) for delay in delays.tolist() for pair in pairs]
    lead, lag, delay = np.array(shapes).T[..., None]
    shift = np.exp(-1j * OMEGA[_USED])
    return shapes, (1 + lead * (1 - shift)) / (1 + lag * (1 - shift)) * shift**delay


def _best(error: Any, effect: Any, responses: Any) -> tuple[float, int]:
    """The gain, and the place among the `responses`, that leave least of the `error`."""
    along = (responses @ (effect * error.conj()).sum(axis=0)).real
    size = np.abs(responses) ** 2 @ (np.abs(effect) ** 2).sum(axis=0) + 1e-300
    total = np.sum(np.abs(error) ** 2)
    left = total - along**2 / size
    best = int(left.argmin()) if left.min() < left[0] - WORTHWHILE * total else 0
    return float(-along[best] / size[best]) * bool(left[best] < (1 - WORTHWHILE) * total), best
