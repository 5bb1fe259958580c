"""A guard for one loop: its thresholds from the model, and its faults in words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sysid_workbench.control import guard
from sysid_workbench.control.guard import (
    Actuator,
    ActuatorState,
    Guard,
    GuardState,
    Sensor,
    SensorState,
)
from sysid_workbench.control.loop import DEAD, Loop
from sysid_workbench.control.responses import MATTERS

ABSURD = 100.0
"""A reading so many times the size of those in training stands for none."""
LARGEST = 1e30
"""So does one of this size, whatever the model: instruments send 9.9e37."""
SLACK = 0.2
"""A reading is frozen if it stays the same while it should have crossed this share of its range."""

T = TypeVar("T")
Pairs = Sequence[tuple[int, int]]


def guard_of(loop: Loop, pairs: Pairs | None = None, coast: int = 0) -> Guard:
    """Returns the guard of a law whose inputs follow the outputs in `pairs`, or else all.

    Its sensors are the model's outputs and then the measured disturbances, and its actuators all
    the model's inputs.
    """
    u, y, limits = loop.channels.u, loop.channels.y, loop.limits
    follows = np.zeros((len(y.names), len(u.names)), bool)
    for j, i in pairs or [(j, i) for j in loop.moved for i in loop.controlled]:
        follows[i, j] = True
    moved, settling = np.isin(np.arange(len(u.names)), loop.moved), loop.response_times[2]
    travel = np.where(moved, limits.high - limits.low, u.high - u.low)
    travel = np.where(np.isfinite(travel), travel, loop.span)
    gains, slopes, dead_times = loop.as_lags
    strengths = [share for share in loop.strengths if share >= DEAD] or [1.0]
    own = max(loop.strength(loop.nominal.trims[0]), DEAD)
    weakest, strongest = min(min(strengths) / own, 1.0), max(max(strengths) / own, 1.0)
    # A load may be half an input's range, and a disturbance may cross all of its own at once.
    unseen = np.where(moved, np.minimum(u.high - u.low, loop.span) / 2, travel)
    sensors = []
    for i in range(len(y.names)):
        seen, width, noise = follows[i] | (not pairs), y.high[i] - y.low[i], loop.noise[i]
        effects = np.abs(gains[i]) * travel * seen
        matter = effects >= MATTERS * effects.max()
        rate = min((np.abs(slopes[i]) / (np.abs(gains[i]) + 1e-300))[matter].min(), 1.0)
        reach = min(width, effects.sum()) if np.isfinite(width) else np.inf
        jumps = 3 * strongest * np.abs(slopes[i])
        sensors.append(
            Sensor(
                *_credible(y.low[i], y.high[i], y.std[i]),
                jump=float(jumps @ unseen + 0.1 * width + 10 * noise),
                jumps=tuple((jumps * moved).tolist()),
                noise=float(max(0.1 * noise, 1e-5 * loop.y_span[i])),
                band=float(max(8 * noise, 0.02 * loop.y_span[i])),
                effects=tuple((weakest * rate * gains[i] * seen).tolist()),
                decay=float(1 - rate),
                dead_time=float(2 * dead_times[i, matter].max() + 3),
                slack=float(max((SLACK + loop.dead_share) * reach, 10 * noise)),
                settling=float(max(settling, 10)),
                controlled=bool(i in loop.controlled),
            )
        )
    none = (0.0,) * len(u.names)
    for j in loop.measured.tolist():  # A disturbance may jump, and may stay the same.
        ends = _credible(min(u.low[j], 0.0), max(u.high[j], u.std[j]), u.std[j])
        never = np.inf
        sensors.append(
            Sensor(*ends, never, none, never, never, none, 0.0, 0.0, never, never, False)
        )
    scale = loop.span / loop.y_span[:, None]
    inverse = np.linalg.pinv(slopes * follows * scale, 0.01) * scale.T * follows.T
    actuators = [
        Actuator(
            low=float(limits.low[j]) if moved[j] else -np.inf,
            high=float(limits.high[j]) if moved[j] else np.inf,
            low_given=bool(limits.given[0, j]),
            high_given=bool(limits.given[1, j]),
            move=float(limits.move[j]) if moved[j] else np.inf,
            tolerance=float(1e-4 * loop.span[j]),
            follows=(*follows[:, j].tolist(), *[False] * len(loop.measured)),
            dead_time=float(dead_times[follows[:, j], j].min() if follows[:, j].any() else 0),
            per_change=(*inverse[j].tolist(), *[0.0] * len(loop.measured)),
        )
        for j in range(len(u.names))
    ]
    longest = max(sensors[i].dead_time for i in loop.controlled)
    return Guard(tuple(sensors), tuple(actuators), float(coast), 1 / max(longest, 10.0))


def paired(own: Guard, pairs: Pairs, other: Sequence[int] = ()) -> Guard:
    """Returns this guard with only the channels of the `pairs`, in their order, and then any
    `other` sensors."""
    inputs, outputs = zip(*pairs, strict=True)
    outputs += tuple(other)

    def some(values: tuple[T, ...], places: Sequence[int]) -> tuple[T, ...]:
        return tuple(values[k] for k in places)

    sensors = [
        replace(s, effects=some(s.effects, inputs), jumps=some(s.jumps, inputs))
        for s in some(own.sensors, outputs)
    ]
    actuators = [
        replace(a, follows=some(a.follows, outputs), per_change=some(a.per_change, outputs))
        for a in some(own.actuators, inputs)
    ]
    return replace(own, sensors=tuple(sensors), actuators=tuple(actuators))


def new_state(own: Guard) -> GuardState:
    """Returns the state from which this guard takes over."""
    sensors = [SensorState([0.0] * len(own.actuators)) for _ in own.sensors]
    return GuardState(sensors, [ActuatorState() for _ in own.actuators])


def faults(loop: Loop, own: Guard, state: GuardState) -> list[str]:
    """Returns a sentence for each kind of fault that the sensors have."""
    inputs = loop.model.inputs
    names = [*loop.model.outputs, *(inputs[j] for j in loop.measured)]

    def having(fault: int) -> list[int]:
        return [i for i, sensor in enumerate(state.sensors) if sensor.fault == fault]

    lines = [
        text.format(", ".join(names[i] for i in places))
        for fault, text in _WORDS.items()
        if (places := having(fault))
    ]
    for j, (actuator, now) in enumerate(zip(own.actuators, state.actuators, strict=True)):
        off = [i for i in having(guard.AT_LIMIT) if actuator.follows[i]]
        if off and now.pinned > own.sensors[off[0]].settling:
            at_top = now.high - now.applied < now.applied - now.low
            limit, given = (
                (now.high, actuator.high_given) if at_top else (now.low, actuator.low_given)
            )
            lines.append(
                f"{inputs[j]} stays at its limit of {limit:.4g}, and "
                f"{', '.join(names[i] for i in off)} is off its setpoint."
            )
            if not given:
                lines.append(f"The log shows no {inputs[j]} beyond that: give limits to allow it.")
    return lines


_WORDS = {
    guard.MISSING: "No measurement of {}.",
    guard.WILD: "The reading of {} is not credible, and is ignored.",
    guard.FROZEN: "The reading of {} is frozen, and is ignored until it changes.",
    guard.CLIPPED: "{} does not answer, and may be beyond its sensor's span. Control goes on.",
    guard.CYCLING: "{} is cycling. Lower the speed, unless a load swings like that.",
}


def _credible(low: float, high: float, std: float) -> tuple[float, float, float]:
    return float(low), float(high), float(min(ABSURD * (max(-low, high) + std), LARGEST))
