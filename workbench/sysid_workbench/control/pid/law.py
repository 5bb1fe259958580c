"""PID loops as they run. An exported controller is translated from the functions here."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.pid.simc import Gains
from sysid_workbench.storable import storable


@dataclass(frozen=True, slots=True)
class Table:
    """The `Gains` at some `levels` of the output, in rising order."""

    levels: tuple[float, ...]
    p: tuple[float, ...]
    i: tuple[float, ...]
    d: tuple[float, ...]
    lag: tuple[float, ...]


@dataclass(slots=True)
class Terms:
    """What a loop keeps. `reset` is the share by which its integral follows the input next."""

    integral: float = 0.0
    slope: float = 0.0
    level: float = nan
    reset: float = 1.0


@storable("workbench.Feedforward")
@dataclass(frozen=True, slots=True)
class Feedforward:
    """``gain·(1 + lead·s)/(1 + lag·s)·exp(-delay·s)``, from the input in the place `source` to the
    loop in the place `loop`. Time counts samples."""

    source: int
    loop: int
    gain: float
    lead: float
    lag: float
    delay: int


@dataclass(slots=True)
class Compensator:
    """What a feedforward keeps: its latest readings, the delayed one after the lag, and its part of
    the input."""

    readings: list[float]
    lagged: float = nan
    part: float = 0.0


def feedforward(path: Feedforward, own: Compensator, reading: float) -> float:
    """How far the input moves now for a disturbance. The first reading moves nothing."""
    if own.lagged != own.lagged:
        for k in range(path.delay + 1):
            own.readings[k] = reading
        own.lagged = reading
        own.part = path.gain * reading
    if own.lagged != own.lagged:
        return 0.0
    for k in range(path.delay):
        own.readings[k] = own.readings[k + 1]
    if reading == reading:
        own.readings[path.delay] = reading
    change = (own.readings[0] - own.lagged) / (1 + path.lag)
    own.lagged += change
    before = own.part
    own.part = path.gain * (own.lagged + path.lead * change)
    return own.part - before


def interpolated(table: Table, gains: tuple[float, ...], level: float) -> float:
    """Straight between the levels, and as at the nearest beyond them."""
    gain = gains[0]
    for k in range(len(table.levels) - 1):
        if level > table.levels[k]:
            share = min((level - table.levels[k]) / (table.levels[k + 1] - table.levels[k]), 1.0)
            gain = gains[k] + share * (gains[k + 1] - gains[k])
    return gain


def pid(
    table: Table, own: Terms, level: float, setpoint: float, applied: float, push: float
) -> float:
    """The input to ask for, with the gains halfway from the measured level to the setpoint.

    The derivative acts on the level alone, so a new setpoint gives it no kick. The integral is the
    applied input through the lag Ti, so it cannot wind up while a limit holds the input back.
    Feedforward moves it by a push.
    """
    own.integral += own.reset * (applied - own.slope - own.integral) + push
    if level != level:
        own.level = nan
        own.slope = own.reset = 0.0
        return applied
    at = (level + setpoint) / 2
    i = interpolated(table, table.i, at)
    gain = interpolated(table, table.p, at) + i
    lag = interpolated(table, table.lag, at)
    change = level - own.level if own.level == own.level else 0.0
    own.slope = (lag * own.slope - interpolated(table, table.d, at) * change) / (1 + lag)
    own.level = level
    own.reset = i / gain
    return gain * (setpoint - level) + own.integral + own.slope


@storable("workbench.Schedule")
@dataclass(frozen=True, eq=False)
class Schedule:
    """One loop, by the places of its `input` and its `output`.

    Each row of the `table` has a level of the output, in rising order, and then its `Gains`.
    """

    input: int
    output: int
    table: Array

    @property
    def columns(self) -> Table:
        return Table(*map(tuple, self.table.T.tolist()))

    def at(self, level: float) -> Gains:
        own = self.columns
        return Gains(*(interpolated(own, each, level) for each in (own.p, own.i, own.d, own.lag)))


class PIDLaw:
    def __init__(
        self, loop: Loop, schedules: Sequence[Schedule], paths: Sequence[Feedforward] = ()
    ) -> None:
        self._moved, places, self._paths = loop.moved, loop.controlled.tolist(), paths
        self._loops = [(s.columns, s.input, s.output, places.index(s.output)) for s in schedules]
        self.start(np.empty(0), np.empty(0))

    def start(self, u: Array, y: Array) -> None:
        """Take over from the input that the next step is given. The rows play no part."""
        self._terms = [Terms() for _ in self._loops]
        self._compensators = [Compensator([0.0] * (path.delay + 1)) for path in self._paths]

    def step(self, y: Array, setpoint: Array, u: Array) -> Array:
        """Returns the inputs to move, for `y`, the `setpoint` and the last `u`, as in `Law`."""
        levels, wanted, inputs = y.tolist(), setpoint.tolist(), u.tolist()
        pushes = [0.0] * len(self._loops)
        for path, kept in zip(self._paths, self._compensators, strict=True):
            pushes[path.loop] += feedforward(path, kept, inputs[path.source])
        for (table, j, i, place), own, push in zip(self._loops, self._terms, pushes, strict=True):
            inputs[j] = pid(table, own, levels[i], wanted[place], inputs[j], push)
        return np.asarray(np.array(inputs)[self._moved])
