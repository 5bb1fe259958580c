"""The trial that every design must pass: steps in the setpoints, on its own model."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.takeover import Law
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.progress import report

STEP = 0.02
"""A small step, as a share of each output's training range."""
SAMPLES = 20, 200
"""The fewest and the most in a third of a step's run."""


def require_stable(loop: Loop, make_law: Callable[[Loop], Law]) -> None:
    """Raise if the loop runs away, or keeps swinging.

    One small step stands for all on a linear plant that cannot run away by itself.
    """
    free, none = copy.copy(loop), np.full(len(loop.y_span), np.inf)
    free.limits = replace(loop.limits, y_low=-none, y_high=none)  # Those would keep an error.
    start = loop.nominal.trims[0]
    setpoints = [(start.y + STEP * loop.y_span)[loop.controlled]]
    if start.is_unstable or not loop.is_linear:
        setpoints += loop.tour
    for setpoint in setpoints:
        u, y = _run(free, make_law(free), setpoint)
        errors = np.abs(y[:, loop.controlled] - setpoint) / loop.y_span[loop.controlled]
        _, before, last = errors.reshape(3, -1).max(axis=1)
        thirds = (u / loop.span)[:, loop.moved].reshape(3, len(u) // 3, -1)
        swings = (np.abs(np.diff(thirds, axis=1)).sum(axis=1) - np.ptp(thirds, axis=1)).max(axis=1)
        runs_away = last >= max(errors[0].max() + 3 * STEP, 0.9 * before)
        if runs_away or swings[2] > max(1.0, 0.9 * swings[1]):
            levels = zip(loop.controlled, setpoint, strict=True)
            at = ", ".join(f"{loop.model.outputs[i]} = {level:.4g}" for i, level in levels)
            raise WorkbenchError(
                f"The loop is unstable on its own model, on the way to {at}. Lower the speed, or "
                "give limits that keep it from there."
            )


def _run(loop: Loop, law: Law, setpoint: Array) -> tuple[Array, Array]:
    """The inputs and the outputs from the nominal point on. Outputs that diverge are infinite."""
    point, limits, moved = loop.nominal.trims[0], loop.limits, loop.moved
    n = 3 * int(np.clip(loop.response_times[2], *SAMPLES))
    x, u, y = point.x, np.tile(point.u, (n + 1, 1)), np.tile(point.y, (n + 1, 1))
    law.start(u[:1].copy(), y[:1].copy())
    for k in range(n):
        report()
        try:
            u[k + 1, moved] = np.ravel(law.step(y[k].copy(), setpoint, u[k].copy()))
            u[k + 1, moved] = np.clip(u[k + 1], limits.low, limits.high)[moved]
            x = point.view.advance(x, u[k + 1])
            y[k + 1] = point.view.output(x, u[k + 1])
        except DivergenceError:
            y[k + 1 :] = np.inf
            break
    return u[1:], y[:-1]
