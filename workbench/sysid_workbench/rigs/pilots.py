"""What chooses a run's inputs: a signal, which may be a hand's, or a controller."""

from collections.abc import Mapping
from math import inf, nan
from types import MappingProxyType
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.simulation.running import as_schedule
from sysid_workbench.data import Dataset
from sysid_workbench.data.units import same_unit, seconds_in
from sysid_workbench.errors import RigStopped, WorkbenchError
from sysid_workbench.experiments.plan import Plan
from sysid_workbench.model.channels import Channels
from sysid_workbench.rigs.device import Device
from sysid_workbench.rigs.log import Log
from sysid_workbench.rigs.safety import Safety, Values, require_channels
from sysid_workbench.rigs.staleness import PATIENCE

RECALLED = 500
"""A controller takes over from at most so many rows."""


class Pilot:
    """Holds these `values` of some inputs, or leaves all as they are, for so many `samples`.

    `step` is the sample time that it needs, if any, and `setpoints` are its present ones.
    """

    step: float | None = None
    setpoints: Values = MappingProxyType({})

    def __init__(self, values: Values | None = None, samples: float = inf) -> None:
        self.values, self.samples = dict(values or {}), samples

    def begin(self, present: Values, log: Log) -> None:
        """Take over at the `present` values of all channels, after the rows of the `log`."""

    def inputs(self, k: int, present: Values) -> Values:
        """Returns the inputs to write in its sample `k`, at the `present` values."""
        return self.values

    def coming(self, k: int, rows: int) -> Mapping[str, Array]:
        """Returns so many `rows` of the inputs from sample `k` on, as far as they are known."""
        return {}


class Player(Pilot):
    """Plays a signal `u`: a plan, a Dataset, a mapping by name, or a column for each input that may
    be written."""

    def __init__(self, u: Any, device: Device, safety: Safety) -> None:
        names = tuple(name for name in device.inputs if name in safety.limits)
        if isinstance(u, Plan | Dataset):
            own = u.model.channels if isinstance(u, Plan) else u
            require_fit(u.inputs, own.units, device.inputs, device)
            timed = isinstance(u, Plan) or u.timed
            self.step = on_rig_clock(u.sample_time if timed else None, own.units, device)
            # A plan keeps its measured disturbances constant, and the rig cannot write them.
            columns = zip(u.inputs, u.u.T, strict=True)
            u = {name: each for name, each in columns if name in names or np.ptp(each)}
        elif any(isinstance(name, str) for name in getattr(u, "columns", ())):
            u = dict(u.items())
        if isinstance(u, Mapping):
            require_channels(u, device.inputs, "u", "input")
            names = tuple(u) or names
        elif np.ndim(u) and np.shape(u)[1:] != (len(names),) and np.ndim(u) + len(names) > 2:
            raise WorkbenchError(f"u needs a column for each of: {', '.join(names)}.")
        self._names, self._table = names, as_schedule(u, names, "u")
        for name, column in zip(names, self._table.T, strict=True):
            safety.require(name, column.min(), column.max())
        self.samples = len(self._table)

    def inputs(self, k: int, present: Values) -> Values:
        return dict(zip(self._names, self._table[k].tolist(), strict=True))

    def coming(self, k: int, rows: int) -> Mapping[str, Array]:
        return dict(zip(self._names, self._table[k : k + rows].T, strict=True))


class Steering(Pilot):
    """Runs a fresh copy of a controller's `design`, within the rig's limits."""

    def __init__(self, design: Controller, device: Device, safety: Safety) -> None:
        if not isinstance(design, Controller):
            raise WorkbenchError(
                "Give the controller that design returns, as in wb.PID().design(model)."
            )
        loop = design.loop
        require_channels_of(loop.channels, device)
        for name in design.inputs:
            safety.require(name, *safety.limits.get(name, (0.0, 0.0)))
        self.design, self.samples, self._safety = design, inf, safety
        self.step = on_rig_clock(loop.view.sample_time, loop.channels.units, device)
        self._table: Array | None = None
        self._controller = own = design.within(safety.limits)
        self._degraded, self.statuses = 0, dict[str, int]()
        own.warns, middle = False, own.loop.middle
        # The first step compiles, which must not happen while the clock runs.
        own.start(middle.u[None], middle.y[None])
        own.step(middle.y, middle.y[loop.controlled], self._measured(middle.u))

    @property
    def status(self) -> str:
        """The controller's, after its last step."""
        return self._controller.status

    @property
    def aimed(self) -> dict[str, float]:
        """The setpoints on which it will end, by name."""
        if self._table is None:
            return {}
        return dict(zip(self.design.outputs, self._table[-1].tolist(), strict=True))

    def aim(self, table: Array) -> None:
        """Follow this `table` of setpoints, shape (samples, outputs), and then its last row."""
        for row in (table.min(axis=0), table.max(axis=0)):
            if fault := self._safety.tripped(dict(zip(self.design.outputs, row, strict=True))):
                raise WorkbenchError(f"The setpoint of {fault}")
        self._table = table

    def begin(self, present: Values, log: Log) -> None:
        model, device, safety = self.design.model, log.device, self._safety
        u, y, _ = log.rows(max(len(log) - RECALLED, 0))
        u = u[:, [*map(device.inputs.index, model.inputs)]]
        y = y[:, [*map(device.outputs.index, model.outputs)]]
        if not len(u) or np.isnan(u[-1]).any():
            u, y = (
                np.array([[present[n] for n in side]]) for side in (model.inputs, model.outputs)
            )
        for j in self.design.loop.moved:  # One that the rig cannot read back is taken to be safe.
            name = model.inputs[j]
            u[-1, j] = np.clip(np.nan_to_num(u[-1, j], nan=safety.safe[name]), *safety.limits[name])
        self._controller.start(u, y)
        if self._table is None:
            seen = (y[:, i][~np.isnan(y[:, i])][-5:] for i in self.design.loop.controlled)
            self._table = np.array([[np.median(values) for values in seen]])

    def inputs(self, k: int, present: Values) -> Values:
        assert self._table is not None
        own, coming = self._controller, self._table[min(k, len(self._table) - 1) :]
        u, y = ([present[name] for name in side] for side in (own.model.inputs, own.model.outputs))
        ahead = dict(zip(own.outputs, coming[1:].T, strict=True)) if own.previews else None
        self.setpoints = dict(zip(own.outputs, coming[0].tolist(), strict=True))
        moved = own.step(y, coming[0], self._measured(np.array(u)), ahead=ahead)
        self.statuses[own.status] = self.statuses.get(own.status, 0) + 1
        self._degraded = 0 if own.is_steering else self._degraded + 1
        if self._degraded >= PATIENCE:
            raise RigStopped(f"The controller cannot steer: {own.status}")
        return dict(zip(own.inputs, moved.tolist(), strict=True))

    def _measured(self, u: Array) -> Array | None:
        return u[self.design.loop.measured] if self.design.disturbances else None


def require_channels_of(channels: Channels, device: Device) -> None:
    """Refuse a model whose `channels` are not those of the `device`."""
    require_fit(channels.u.names, channels.units, device.inputs, device)
    require_fit(channels.y.names, channels.units, device.outputs, device)


def require_fit(
    names: tuple[str, ...], units: Mapping[str, str], own: tuple[str, ...], device: Device
) -> None:
    """On a plant, channels are never matched by their order: a swap would drive the wrong one."""
    for name in names:
        if name not in own:
            raise WorkbenchError(
                f'The rig has no "{name}" among {", ".join(own)}. Use a log of this rig, or rename '
                "the data's channels with data.replace(inputs=..., outputs=...)."
            )
        if not same_unit(theirs := units.get(name, ""), ours := device.units.get(name, "")):
            raise WorkbenchError(f'The rig has "{name}" in {ours}, and not in {theirs}.')


def on_rig_clock(step: float | None, units: Mapping[str, str], device: Device) -> float | None:
    """Returns a `step` in the rig's unit of time. One with no unit is taken to be in that."""
    theirs, ours = units.get("time", ""), device.units.get("time", "s")
    if step is None or same_unit(theirs, ours):
        return step
    if not (given := seconds_in(theirs)):
        raise WorkbenchError(
            f"The rig counts time in {ours}, to which {theirs} cannot be converted."
        )
    return float(f"{step * given / (seconds_in(ours) or nan):.12g}")
