"""The step responses of a linearised plant, and the times and slopes that sum them up."""

import numpy as np

from sysid_workbench.analysis.realisation import Matrices
from sysid_workbench.arrays import Array

LONGEST = 3000
"""Step responses are followed for so many samples."""
MATTERS = 0.2
"""An effect matters if it is at least this share of the largest beside it."""
STEEP = 0.9
"""A tangent is taken where the slope first reaches this share of its greatest, since along a ramp
rounding would choose the place."""


def step_responses(matrices: Matrices) -> Array:
    """Shape (samples, outputs, inputs). They end early where they run away."""
    a, b, c, d = matrices
    x, responses = np.zeros(b.shape), list[Array]()
    runaway = 1e12 * np.abs(b).max(initial=1)
    while len(responses) < LONGEST and np.abs(x).max(initial=0) < runaway:
        responses.append(c @ x + d)
        x = a @ x + b
    return np.array(responses)


def response_times(paths: Array) -> tuple[int, int, int]:
    """The samples until the `paths` that matter have gone 5 % and 63 % of their way, and stay
    within 5 %. They are in training ranges, and a way ends at three of those."""
    paths = np.clip(paths.reshape(len(paths), -1), -3, 3)
    swings = np.abs(paths).max(axis=0)
    shares = (paths / (swings + 1e-300))[:, swings >= MATTERS * swings.max()]
    first, most = (int(np.argmax(np.abs(shares) >= s, axis=0).max()) for s in (0.05, 0.63))
    moving = np.flatnonzero((np.abs(shares - shares[-1]) > 0.05).any(axis=1))
    return max(first, 1), max(most, 1), max(int(moving.max(initial=0)) + 1, most, 2)


def tangents(responses: Array) -> tuple[Array, Array, Array]:
    """Each response's last value, its steepest slope that way, and where that tangent begins."""
    responses = np.concatenate([0 * responses[:1], responses[1:]])  # Read before the input acts.
    changes = np.diff(responses, axis=0)
    rises = changes * np.sign(responses[-1])
    steepest = np.argmax(rises >= STEEP * rises.max(axis=0), axis=0)[None]
    slopes, levels = (np.take_along_axis(each, steepest, 0)[0] for each in (changes, responses))
    dead_times = steepest[0] - levels / np.where(slopes == 0, np.inf, slopes)
    return responses[-1], slopes, np.maximum(dead_times, 0.0)
