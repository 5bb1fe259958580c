"""The trial that every design must pass: steps in the setpoints, on its own model."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.takeover import Law
from sysid_workbench.errors import DivergenceError
from sysid_workbench.progress import report

STEP = 0.02
"""A small step, as a share of each output's training range."""
SAMPLES = 20, 200
"""The fewest and the most in a third of a step's run, beside those that a limited rate adds."""
LASTING = 0.9
"""An error or a swing is not dying down if it keeps this share from one third to the next."""


def instability(loop: Loop, make_law: Callable[[Loop], Law]) -> str:
    """Returns a sentence if the loop runs away or keeps swinging, and otherwise none.

    One small step stands for all on a linear plant that cannot run away by itself, unless
    a rate is limited.
    """
    free, none = copy.copy(loop), np.full(len(loop.y_span), np.inf)
    free.limits = replace(loop.limits, y_low=-none, y_high=none)  # Those would keep an error.
    start = loop.nominal.trims[0]
    setpoints = [(start.y + STEP * loop.y_span)[loop.controlled]]
    if start.is_unstable or np.isfinite(loop.limits.move).any() or not loop.is_linear:
        setpoints += loop.tour
    for setpoint in setpoints:
        u, y = _run(free, make_law(free), setpoint)
        errors = (y[:, loop.controlled] - setpoint) / loop.y_span[loop.controlled]
        _, before, last = np.abs(errors).reshape(3, -1).max(axis=1)
        late = errors[len(y) // 3 :]
        circles = np.minimum(late.max(axis=0), -late.min(axis=0)).max() > 2 * STEP
        thirds = (u / loop.span)[:, loop.moved].reshape(3, len(u) // 3, -1)
        swings = (np.abs(np.diff(thirds, axis=1)).sum(axis=1) - np.ptp(thirds, axis=1)).max(axis=1)
        strays = last >= np.abs(errors[0]).max() + 3 * STEP
        lasts = last >= LASTING * before and (circles or strays)
        if lasts or swings[2] > max(1.0, LASTING * swings[1]):
            levels = zip(loop.controlled, setpoint, strict=True)
            at = ", ".join(f"{loop.model.outputs[i]} = {level:.4g}" for i, level in levels)
            return (
                f"The loop is unstable on its own model, on the way to {at}. Lower the speed, or "
                "give limits that keep it from there."
            )
    return ""


def _run(loop: Loop, law: Law, setpoint: Array) -> tuple[Array, Array]:
    """The inputs and the outputs from the nominal point on. Outputs that diverge are infinite."""
    point, limits, moved = loop.nominal.trims[0], loop.limits, loop.moved
    slewing = 4 * ((limits.high - limits.low) / np.minimum(limits.move, 1e300))[moved]
    n = 3 * int(
        np.clip(loop.response_times[2], *SAMPLES)
        + min(np.nan_to_num(slewing, posinf=0).max(), 1000)
    )
    x, u, y = point.x, np.tile(point.u, (n + 1, 1)), np.tile(point.y, (n + 1, 1))
    law.start(u[:1].copy(), y[:1].copy())
    for k in range(n):
        report()
        try:
            u[k + 1, moved] = np.ravel(law.step(y[k].copy(), setpoint, u[k].copy()))
            within = np.clip(u[k + 1], limits.low, limits.high)
            u[k + 1, moved] = np.clip(within, u[k] - limits.move, u[k] + limits.move)[moved]
            x = point.view.advance(x, u[k + 1])
            y[k + 1] = point.view.output(x, u[k + 1])
        except DivergenceError:
            y[k + 1 :] = np.inf
            break
    return u[1:], y[:-1]
