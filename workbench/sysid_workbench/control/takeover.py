"""A control law at work behind its guard, from a takeover on."""

import copy
from collections.abc import Callable
from dataclasses import replace
from math import nan
from typing import Protocol

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control import guard
from sysid_workbench.control.guard import Guard
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.supervision import faults, new_state
from sysid_workbench.errors import Cancelled, WorkbenchError

OK = "ok"


class Law(Protocol):
    """The running part of a controller. All its arrays are in the user's units.

    One that plans may have ``look_ahead(coming)``, which is then called before any step that is
    given coming setpoints or disturbances, by name. They hold for that step alone.
    """

    def start(self, u: Array, y: Array) -> None:
        """Take over after these rows of `u` and `y`, shape (rows, channels), without a bump."""

    def step(self, y: Array, setpoint: Array, u: Array) -> Array:
        """Returns the inputs to apply, shape (moved,), or raises `WorkbenchError` to hold them.

        `y`, shape (outputs,), has NaN where it is missing or not credible, and `setpoint` has the
        shape (controlled,). `u`, shape (inputs,), holds what was last applied, after any limit, and
        the present disturbances.
        """


class Takeover:
    """The law that `make_law` gives for a loop, started after the rows of `u` and `y`.

    Its `loop` has the limits that are in force.
    """

    def __init__(
        self, loop: Loop, own: Guard, make_law: Callable[[Loop], Law], u: Array, y: Array
    ) -> None:
        self.guard, self.state, self.u = own, new_state(own), u[-1].copy()
        guard.take_over(own, self.state, self.u.tolist())
        for sensor, column in zip(self.state.sensors, y.T, strict=False):
            sensor.level = float(np.median(column[np.isfinite(column)][-3:]))
        low, high = loop.limits.low.copy(), loop.limits.high.copy()
        for j in loop.moved:
            low[j], high[j] = self.state.actuators[j].low, self.state.actuators[j].high
        self.loop = copy.copy(loop)
        self.loop.limits = replace(loop.limits, low=low, high=high)
        self.law = make_law(self.loop)
        self.law.start(u, y)
        self._places = loop.moved.tolist(), loop.controlled.tolist(), loop.measured.tolist()

    def applied(self, u: Array) -> None:
        """The last step's inputs were really `u`, shape (inputs,)."""
        self.u = u.copy()
        for own, value in zip(self.state.actuators, u.tolist(), strict=True):
            own.applied = value

    def step(self, readings: list[float], setpoint: Array) -> str:
        """Set `u` from the `readings` of the outputs and the disturbances. Returns the status."""
        (moved, controlled, measured), n = self._places, len(readings) - len(self._places[2])
        targets, readings, u = [0.0] * len(readings), readings.copy(), self.u.tolist()
        for i, value in zip(controlled, setpoint.tolist(), strict=True):
            targets[i] = value
        thawed = guard.screen(self.guard, self.state, readings, targets)
        for j, value in zip(measured, readings[n:], strict=True):
            u[j] = value if value == value else u[j]
        lines = []
        if any(sensor.fault for sensor in self.state.sensors):
            lines = faults(self.loop, self.guard, self.state)
        try:
            if thawed:
                levels = [sensor.level for sensor in self.state.sensors[:n]]
                self.law.start(np.array([u]), np.array([levels]))
            asked = np.ravel(self.law.step(np.array(readings[:n]), setpoint, np.array(u))).tolist()
            if len(asked) != len(moved) or not abs(sum(asked)) < np.inf:
                raise WorkbenchError("The control law gave no number for each input.")
        except Cancelled:
            raise
        except (WorkbenchError, np.linalg.LinAlgError) as error:
            asked, lines = [nan] * len(moved), [*lines, f"{error} The inputs are held."]
        for j, value in zip(moved, asked, strict=True):
            u[j] = value
        guard.actuate(self.guard, self.state, u)
        self.u = np.array(u)
        if 0 < self.guard.coast < self.state.actuators[moved[0]].blind:
            lines.append("Nothing has been measured for a whole horizon. The inputs are held.")
        return " ".join(lines) or OK
