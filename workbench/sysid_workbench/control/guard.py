"""What stands between every control law and the plant: readings are screened, and inputs limited.

An exported controller is translated from this very source, so it keeps to the Python that
`export/c_translation.py` knows. Time counts samples, and all else is in the user's units.
"""

from dataclasses import dataclass
from math import inf, nan

OK, MISSING, WILD, FROZEN, CYCLING, AT_LIMIT, CLIPPED = range(7)
"""What may be the matter with a sensor or its loop. The first three faults void the reading."""
FAR = 2.0
"""A reading is wild so many times farther out than all that the sensor is known to have read."""
RESTLESS, REPEATS = 0.45, 20
"""Noise makes this share of a sensor's changes reverse the one before. Such a sensor never repeats
a reading so many times."""
REGULAR_CYCLES = 3
SUSTAINED, PUNCTUAL = 0.85, 0.2
"""A regular cycle keeps this share of the swing before it, and its period within this share."""


@dataclass(frozen=True, slots=True)
class Sensor:
    """What is credible of one measured channel."""

    low: float  # Its range in training.
    high: float
    largest: float  # A reading of this size is an instrument's code for none.
    jump: float  # The most that it can change in a sample while the inputs rest,
    jumps: tuple[float, ...]  # and more for each unit by which each has lately moved.
    noise: float  # A smaller change shows no noise.
    band: float  # A smaller error or swing is of no concern.
    effects: tuple[float, ...]  # It answers the inputs as a lag: by so much in a sample,
    decay: float  # with this pole,
    dead_time: float  # after at most so long.
    slack: float  # A sound sensor shows an answer of this size.
    settling: float
    controlled: bool


@dataclass(frozen=True, slots=True)
class Actuator:
    """One input. A limit that the user has not given makes way for the input at a takeover."""

    low: float
    high: float
    low_given: bool
    high_given: bool
    move: float
    tolerance: float  # It is at a limit when it is this near.
    follows: tuple[bool, ...]  # The sensors on which the law bases it,
    per_change: tuple[float, ...]  # the input that changes each by 1 in a sample,
    dead_time: float  # and after how long it does.


@dataclass(frozen=True, slots=True)
class Guard:
    """The law may go on for `coast` samples without a reading. `smoothing` is the share of a new
    value in each of the two lags that make a running mean."""

    sensors: tuple[Sensor, ...]
    actuators: tuple[Actuator, ...]
    coast: float
    smoothing: float


@dataclass(slots=True)
class SensorState:
    holding: list[float]  # The actuators' holding inputs when the reading last changed.
    fault: int = OK
    level: float = 0.0  # The last good reading, so many samples ago,
    age: float = inf
    suspect: float = nan  # and any wild one since.
    lagged: float = nan
    mean: float = nan
    change: float = 0.0  # In the last sample, and in the last in which there was any.
    last_change: float = 0.0
    restless: float = 0.0
    repeats: float = 0.0
    expected: float = 0.0  # The answer to the inputs since the reading last changed,
    allowed: float = 0.0  # how large that may be,
    overdue: float = 0.0  # and for how long it has been larger.
    jumped: bool = False  # Whether the reading came where it is by a jump.
    frozen: bool = False
    given_up: float = nan  # The setpoint when it was found frozen,
    setpoint: float = nan  # and in the last sample.
    target: float = nan
    undisturbed: bool = False  # Whether the setpoint has stayed the same in this cycle.
    direction: float = 1.0
    extreme: float = nan
    trough: float = nan
    swing: float = 0.0
    period: float = 0.0
    since: float = 0.0
    cycles: float = 0.0


@dataclass(slots=True)
class ActuatorState:
    applied: float = 0.0
    low: float = 0.0
    high: float = 0.0
    lagged: float = 0.0  # The running mean of the input, after one lag and after two,
    mean: float = 0.0
    lagged_effect: float = 0.0  # and that of its part which has shown in the outputs' changes.
    mean_effect: float = 0.0
    holding: float = 0.0  # The input that would hold the plant where it has lately been.
    excursion: float = 0.0  # The farthest that it has lately been from there.
    blind: float = 0.0  # For so many samples it has had no reading,
    idle: float = 0.0  # has not followed the law,
    pinned: float = 0.0  # and has been at a limit.


@dataclass(slots=True)
class GuardState:
    sensors: list[SensorState]
    actuators: list[ActuatorState]


def take_over(guard: Guard, state: GuardState, u: list[float]) -> None:
    """Start a new state from the inputs that are applied now."""
    for j in range(len(guard.actuators)):
        actuator: Actuator = guard.actuators[j]
        own: ActuatorState = state.actuators[j]
        own.applied = own.lagged = own.mean = own.holding = u[j]
        own.low = actuator.low if actuator.low_given else min(actuator.low, u[j])
        own.high = actuator.high if actuator.high_given else max(actuator.high, u[j])


def largest_jump(guard: Guard, state: GuardState, i: int) -> float:
    jump = guard.sensors[i].jump
    for j in range(len(guard.actuators)):
        jump += guard.sensors[i].jumps[j] * state.actuators[j].excursion
    return jump


def credibility(guard: Guard, state: GuardState, i: int, reading: float, setpoint: float) -> int:
    """A sudden jump counts only once the next reading bears it out."""
    sensor: Sensor = guard.sensors[i]
    own: SensorState = state.sensors[i]
    jump = largest_jump(guard, state, i)
    if not (abs(reading) < sensor.largest and abs(setpoint) < inf):
        return MISSING
    low = min(sensor.low, min(own.level, setpoint))
    high = max(sensor.high, max(own.level, setpoint))
    reach = FAR * (high - low) + (jump if jump < inf else 0.0)
    if reading < low - reach or reading > high + reach:
        return WILD
    jumped = abs(reading - own.level) > jump * own.age
    borne_out = (own.suspect - own.level) * (reading - own.level) > 0
    if (jumped and not borne_out) or (reading == own.suspect and own.restless > RESTLESS):
        own.suspect = reading
        return WILD
    return OK


def note_change(guard: Guard, state: GuardState, i: int, reading: float) -> None:
    """The sensor is alive. A jump is no news of the plant's speed."""
    sensor: Sensor = guard.sensors[i]
    own: SensorState = state.sensors[i]
    if own.age == inf:
        own.level = own.lagged = own.mean = own.extreme = reading
    change = (reading - own.level) / own.age
    own.jumped = own.suspect == own.suspect
    own.change = 0.0 if own.jumped else change
    reverses = own.repeats == 0 and change * own.last_change < 0 and abs(change) > sensor.noise
    own.restless /= 1 + own.repeats / REPEATS
    own.restless += ((1.0 if reverses else 0.0) - own.restless) / REPEATS
    own.last_change = change
    own.repeats = own.expected = own.overdue = 0.0
    # The holding inputs lag behind a plant that has just moved, by more where the model errs.
    moved = abs(own.level - own.mean) + min(
        abs(reading - own.level), largest_jump(guard, state, i) / 3
    )
    own.allowed = sensor.slack + 2 * moved
    for j in range(len(guard.actuators)):
        own.holding[j] = state.actuators[j].holding


def is_silent(guard: Guard, state: GuardState, i: int) -> bool:
    """Whether a repeated reading has lost its noise, or fails to answer the inputs."""
    sensor: Sensor = guard.sensors[i]
    own: SensorState = state.sensors[i]
    own.repeats += 1
    own.expected *= sensor.decay
    for j in range(len(guard.actuators)):
        own.expected += sensor.effects[j] * (state.actuators[j].applied - own.holding[j])
    if own.overdue > 0 or abs(own.expected) > own.allowed:
        own.overdue += 1
    return own.overdue > sensor.dead_time or (own.repeats >= REPEATS and own.restless > RESTLESS)


def may_be_clipped(sensor: Sensor, own: SensorState, setpoint: float) -> bool:
    """A reading that has stopped at the edge of all that was logged may be at the end of its span,
    or that of a plant which is off. Only going on towards the setpoint can bring it back."""
    above = own.level > sensor.high - sensor.band and setpoint < own.level
    below = own.level < sensor.low + sensor.band and setpoint > own.level
    return (above or below) and not own.jumped


def deserves_retrial(sensor: Sensor, own: SensorState, setpoint: float) -> bool:
    """A quiet sensor on a sticking plant looks frozen too, so a new setpoint gets a new try."""
    stepped = abs(setpoint - own.setpoint) > sensor.band
    moved = stepped or abs(setpoint - own.given_up) > sensor.slack
    return own.frozen and moved and own.restless <= RESTLESS


def is_cycling(sensor: Sensor, own: SensorState, setpoint: float) -> bool:
    """Whether the output swings at a steady period without dying down, while its setpoint stays."""
    own.since += 1
    if not abs(setpoint - own.target) <= sensor.band:
        own.target = setpoint
        own.undisturbed = False
    if (own.level - own.extreme) * own.direction > 0:
        own.extreme = own.level
    elif abs(own.level - own.extreme) > sensor.band:
        if own.direction < 0:
            own.trough = own.extreme
        else:
            swing = own.extreme - own.trough
            on_time = abs(own.since - own.period) <= PUNCTUAL * own.since
            regular = swing > SUSTAINED * own.swing and on_time
            if own.undisturbed:
                own.cycles = min(max(own.cycles + (1 if regular else -2), 0), REGULAR_CYCLES + 2)
            own.swing = swing
            own.period = own.since
            own.since = 0
            own.undisturbed = True
        own.direction = -own.direction
        own.extreme = own.level
    if own.since > 3 * own.period:
        own.cycles = 0
    return own.cycles >= REGULAR_CYCLES


def is_out_of_reach(guard: Guard, state: GuardState, i: int, setpoint: float) -> bool:
    """Whether an input has been at a limit for long, and the output is still off its setpoint."""
    sensor: Sensor = guard.sensors[i]
    for j in range(len(guard.actuators)):
        if guard.actuators[j].follows[i] and state.actuators[j].pinned > sensor.settling:
            return abs(setpoint - state.sensors[i].mean) > sensor.band
    return False


def hold(own: ActuatorState, value: float) -> None:
    own.lagged = own.mean = own.holding = value
    own.lagged_effect = own.mean_effect = 0.0


def judge_repeat(guard: Guard, state: GuardState, i: int, setpoint: float) -> int:
    """The fault of a reading that is the same as the last. If it is frozen, what the inputs have
    done since is forgotten."""
    own: SensorState = state.sensors[i]
    sensor: Sensor = guard.sensors[i]
    if not (own.frozen or is_silent(guard, state, i)):
        return OK
    if not own.frozen:
        if sensor.controlled and may_be_clipped(sensor, own, setpoint):
            return CLIPPED
        own.frozen = True
        own.given_up = setpoint
        for j in range(len(guard.actuators)):
            actuator: ActuatorState = state.actuators[j]
            if guard.actuators[j].follows[i]:
                hold(actuator, own.holding[j])
    return FROZEN


def screen(guard: Guard, state: GuardState, y: list[float], setpoint: list[float]) -> bool:
    """Turn each reading that cannot be trusted into NaN, and note each sensor's fault.

    Returns whether a frozen sensor is trusted again. The law was misled, and must start afresh.
    """
    thawed: bool = False
    for i in range(len(guard.sensors)):
        sensor: Sensor = guard.sensors[i]
        own: SensorState = state.sensors[i]
        own.change = 0.0
        own.fault = credibility(guard, state, i, y[i], setpoint[i])
        changed = own.fault == OK and (y[i] != own.level or own.age == inf)
        if own.frozen and (changed or deserves_retrial(sensor, own, setpoint[i])):
            thawed = thawed or sensor.controlled
            own.frozen = False
            own.expected = own.overdue = 0.0
        own.setpoint = setpoint[i]
        if changed:
            note_change(guard, state, i, y[i])
        elif own.fault == OK:
            own.fault = judge_repeat(guard, state, i, setpoint[i])
        if own.fault != OK and own.fault != CLIPPED:
            y[i] = nan
            own.age += 1
            continue
        own.level = y[i]
        own.age = 1
        own.suspect = nan
        own.mean += guard.smoothing * (own.lagged - own.mean)
        own.lagged += guard.smoothing * (own.level - own.lagged)
        if sensor.controlled and is_cycling(sensor, own, setpoint[i]):
            own.fault = CYCLING
        elif own.fault == OK and is_out_of_reach(guard, state, i, setpoint[i]):
            own.fault = AT_LIMIT
    return thawed


def actuate(guard: Guard, state: GuardState, u: list[float]) -> None:
    """Turn what the law asks for into the inputs to apply. NaN is a law that has failed.

    An input with no law or no reading stays for one sample, and then takes its holding value: the
    running mean of the input a dead time ago, less what went into moving the outputs.
    """
    for j in range(len(guard.actuators)):
        actuator: Actuator = guard.actuators[j]
        own: ActuatorState = state.actuators[j]
        followed: int = 0
        read: int = 0
        frozen: bool = False
        effect = 0.0
        for i in range(len(guard.sensors)):
            if actuator.follows[i]:
                followed += 1
                read += 1 if state.sensors[i].age == 1 else 0
                frozen = frozen or state.sensors[i].frozen
                effect += actuator.per_change[i] * state.sensors[i].change
        own.blind = own.blind + 1 if followed > 0 and read == 0 else 0
        if own.blind == guard.coast + 1 and guard.coast > 0 and own.pinned == 0 and not frozen:
            hold(own, own.applied)  # The law has brought its model to rest.
        own.idle = own.idle + 1 if frozen or own.blind > guard.coast or not abs(u[j]) < inf else 0
        if own.idle > 0:
            u[j] = own.applied if own.idle == 1 else own.holding
        elif own.blind == 0:
            # In this order, the last reading has no part in the value.
            rise = guard.smoothing * (own.lagged - own.mean)
            own.mean += rise
            own.mean_effect += guard.smoothing * (own.lagged_effect - own.mean_effect)
            own.holding = own.mean - actuator.dead_time * rise - own.mean_effect
            own.lagged += guard.smoothing * (own.applied - own.lagged)
            own.lagged_effect += guard.smoothing * (effect - own.lagged_effect)
        # An input that starts outside its limits comes back at its own rate.
        within = min(max(u[j], own.low), own.high)
        u[j] = min(max(within, own.applied - actuator.move), own.applied + actuator.move)
        own.applied = u[j]
        own.excursion = max(abs(u[j] - own.holding), (1 - guard.smoothing / 4) * own.excursion)
        margin = min(u[j] - own.low, own.high - u[j])
        own.pinned = own.pinned + 1 if margin <= actuator.tolerance else 0
