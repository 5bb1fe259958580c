"""Holds qualitative equations against a log: what the data show of them, and what they forbid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from sysid_workbench.data import Dataset
from sysid_workbench.qualitative.envisionment import explore
from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.observations import UNKNOWN, Observations, Paths
from sysid_workbench.qualitative.propagation import Solver
from sysid_workbench.qualitative.qde import Scenario
from sysid_workbench.qualitative.qsim import Simulator, Situation
from sysid_workbench.qualitative.sentences import listed, summarise
from sysid_workbench.qualitative.spaces import Space, numeric
from sysid_workbench.qualitative.states import Behaviour
from sysid_workbench.qualitative.text import as_scenario
from sysid_workbench.qualitative.tree import BehaviourTree
from sysid_workbench.qualitative.trends import MIN_SAMPLES, Trend

MAX_GRAPH_STATES = 20_000

_INPUT_WORDS = {-1: "falls", 0: "is steady", 1: "rises", UNKNOWN: "is missing"}


@dataclass(frozen=True)
class Violation:
    """Something that a `channel` does from time `start` to time `end`, which the equations forbid.

    `what` says it in words.
    """

    channel: str
    start: float
    end: float
    what: str

    def __str__(self) -> str:
        # A clock far from zero needs more digits, or both ends read the same.
        size = max(abs(self.start), abs(self.end), 1.0)
        span = min(self.end - self.start or 1.0, 100.0)
        digits = min(max(6, 3 + int(np.log10(size / span))), 15)
        return f"From {self.start:.{digits}g} to {self.end:.{digits}g}, {self.what}."


@dataclass(frozen=True, repr=False, eq=False)
class LogCheck:
    """What the log in `data` says of some equations.

    ``violations`` are the places where no solution can do what the log does. ``shown`` numbers the
    behaviours of the ``tree`` that the log can have followed to their end, and ``begun`` those that
    it follows for as long as it lasts. ``n_tested`` counts the stretches in which an output has a
    clear trend, and ``noise`` holds each output's standard deviation. ``unmatched`` names the
    channels that are no variable of the equations, and so played no part.
    """

    violations: tuple[Violation, ...]
    shown: tuple[int, ...]
    begun: tuple[int, ...]
    n_tested: int
    noise: dict[str, float]
    tree: BehaviourTree = field(repr=False)
    data: Dataset = field(repr=False)
    unmatched: tuple[str, ...] = ()

    @property
    def agrees(self) -> bool:
        """Whether the log shows nothing that the equations forbid. That does not prove them."""
        return not self.violations

    @property
    def sentences(self) -> list[str]:
        """The verdict, and then its grounds."""
        verdict, *grounds = self._findings()
        left_out = (
            f'No variable is named "{name}", so that channel was left out of the check.'
            for name in self.unmatched
        )
        return [verdict, *left_out, *grounds]

    def _findings(self) -> list[str]:
        log = "The simulated log" if self.data.simulated else "The log"
        if self.violations:
            return [f"{log} shows what the equations forbid.", *self._forbidden()]
        if not self.n_tested:
            return [
                f"{log} hardly tests the equations: no output has a trend beyond its noise while "
                "the inputs keep one direction. Hold the inputs steady for longer."
            ]
        stretches = f"{self.n_tested} stretch{'es' if self.n_tested > 1 else ''}"
        verdict = f"{log} shows nothing that the equations forbid, in {stretches} with a trend."
        return [verdict, *self._followed()]

    def _forbidden(self) -> list[str]:
        kinds: dict[str, list[Violation]] = {}
        for violation in self.violations:
            kinds.setdefault(violation.what, []).append(violation)
        lines = [
            f"{first} So it does in {len(others)} more place{'s' if len(others) > 1 else ''}."
            if others
            else str(first)
            for first, *others in kinds.values()
        ]
        return [
            *lines,
            "Either a sign or a landmark is wrong, or the plant has something more: another state, "
            "a dead time, or an input.",
        ]

    def _followed(self) -> list[str]:
        numbers = self.shown or self.begun
        if not numbers:
            return [
                "No one behaviour is picked out. That takes a log of the very experiment that the "
                "text describes, with its initial values and the shapes of its inputs."
            ]
        chosen = [self.tree.behaviours[number] for number in numbers]
        how = "shows" if self.shown else "ends too soon to show a whole behaviour, but begins"
        which = "behaviour" if len(numbers) == 1 else "one of the behaviours"
        heading = f"It {how} {which} {listed(numbers)}, of {len(self.tree.behaviours)}:"
        return [heading, *summarise(chosen, self.noise)]

    def __repr__(self) -> str:
        return "\n".join(self.sentences)


def check_log(
    model: Any,
    data: Dataset,
    *,
    landmarks: Mapping[str, float] | None = None,
    noise: Mapping[str, float] | None = None,
) -> LogCheck:
    """Returns which behaviours a log shows, and where it does what the equations forbid.

    Parameters
    ----------
    model
        A `Scenario`, a `QDE` or the text of one. Variables match channels by name.
    data
        The log. Violations are sought under its own inputs and from any start.
    landmarks
        The landmarks whose values are known, besides those that are numbers.
    noise
        For an output, the standard deviation of its noise. By default it is estimated.
    """
    scenario = as_scenario(model)
    spaces = _channel_spaces(scenario, data)
    numbers = _landmark_numbers(scenario, _numbers(landmarks, "landmarks"))
    seen = Observations(data, spaces, numbers, _noise(noise, set(data.outputs) & set(spaces)))
    violations = _violations(_every_path(scenario, seen), seen, data)
    tree = scenario.simulate()
    shown, begun = ((), ()) if violations else _followed(tree.behaviours, seen)
    ends = np.array(sorted(seen.trends))
    tested = sum(bool(((a < ends) & (ends <= b)).any()) for a, b in seen.stretches)
    levels = {name: signal.noise for name, signal in seen.signals.items()}
    unmatched = tuple(name for name in data.inputs + data.outputs if name not in spaces)
    return LogCheck(violations, shown, begun, tested, levels, tree, data, unmatched)


def _channel_spaces(scenario: Scenario, data: Dataset) -> dict[str, Space]:
    if not isinstance(data, Dataset):
        raise QualitativeError(f"A log is one Dataset, not a {type(data).__name__}.")
    variables = {variable.name: variable for variable in scenario.qde.variables}
    if variables.keys().isdisjoint(data.outputs):
        raise QualitativeError(
            f"No variable is named after an output ({', '.join(data.outputs)}), so the log cannot "
            f"be held against the equations. They have: {', '.join(variables)}."
        )
    for name, values in zip(data.inputs + data.outputs, [*data.u.T, *data.y.T], strict=True):
        known = values[np.isfinite(values)]
        if name in variables and len(known) < MIN_SAMPLES:
            raise QualitativeError(
                f'"{name}" has {len(known)} samples, and a trend needs at least {MIN_SAMPLES}.'
            )
        if name in data.inputs and name in variables and variables[name].constant and np.ptp(known):
            raise QualitativeError(
                f'"{name}" is declared constant, but it changes in the log. Declare it a variable.'
            )
    return {n: variables[n].space for n in data.inputs + data.outputs if n in variables}


def _numbers(given: Mapping[str, float] | None, what: str) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(
        isinstance(value, Real) and isfinite(value) for value in given.values()
    ):
        raise QualitativeError(f"{what} must give a finite number for each name, not {given!r}.")
    return {str(name): float(value) for name, value in given.items()}


def _noise(given: Mapping[str, float] | None, outputs: set[str]) -> dict[str, float]:
    noise = _numbers(given, "noise")
    for name, value in noise.items():
        if name not in outputs or value < 0:
            raise QualitativeError(
                f"noise gives 0 or more for an output ({', '.join(sorted(outputs))}), not "
                f'{value:g} for "{name}".'
            )
    return noise


def _landmark_numbers(scenario: Scenario, given: dict[str, float]) -> dict[str, float]:
    variables = scenario.qde.variables
    names = {name: numeric(name) for each in variables for name in each.space.landmarks}
    for name in given:
        if names.get(name, 0.0) is not None:
            known = ", ".join(name for name, number in names.items() if number is None) or "none"
            raise QualitativeError(f'No landmark is named "{name}". Those with names: {known}.')
    numbers = {name: n for name, n in names.items() if n is not None and isfinite(n)} | given
    for each in variables:
        if (np.diff([numbers[n] for n in each.space.landmarks if n in numbers]) <= 0).any():
            raise QualitativeError(
                f'The landmarks of "{each.name}" must rise in the order {each.space}.'
            )
    return numbers


class _LoggedPlant(Simulator):
    """A log goes on where a behaviour exits: a state stops at a bound until its rate turns back."""

    def _solver(self, now: Situation) -> Solver:
        constraints = []
        for number in self.network.regions[now.region].constraints:
            constraint, known = self.network.constraints[number], now.correspondences[number]
            if constraint.kind == "D/DT":
                space = now.spaces[constraint.scope[0]]
                ends = (space.ranks[0], -1), (space.ranks[-1], 1)
                known = tuple(end for end in ends if not space.infinite(end[0]))
            constraints.append((constraint, known))
        return Solver(constraints)

    def successors(self, now: Situation) -> list[Situation]:
        try:
            return super().successors(now)
        except QualitativeError:
            return []  # Every start is tried, also those from which no region can be entered.


def _every_path(scenario: Scenario, seen: Observations) -> Paths:
    """The graph of all that the equations allow, from any start and under any inputs."""
    anything = Scenario(scenario.qde, reject=scenario.reject)
    measured = [scenario.qde.network.find(name) for name in seen.inputs]
    graph = explore(anything, _LoggedPlant(anything, False, measured), MAX_GRAPH_STATES)
    if graph.truncated:
        raise QualitativeError(
            f"The equations allow too many states to hold against a log ({graph.limit}). "
            "Use fewer variables or landmarks."
        )
    states, edges = graph.states, list(graph.edges)
    jumps = [a for a, b in edges if states[a].is_point and states[b].is_point]
    # Past any other bound the equations say nothing, so every state may follow.
    exits = [number for number, outcome in graph.outcomes.items() if outcome == "exit"]
    edges += [(number, root) for number in exits for root in graph.roots]
    return Paths(seen, states, edges, jumps + exits)


def _violations(paths: Paths, seen: Observations, data: Dataset) -> tuple[Violation, ...]:
    """The first violation in each stretch. After one, the plant may be in any state."""
    found: list[Violation] = []
    states = paths.everywhere
    for first, last in seen.stretches:
        start = paths.everywhere if not states or first in seen.breaks else states
        states, row, cause = paths.follow(start, first, last)
        if states:
            continue
        name, what = _blame(paths, seen, (first, last), row, cause)
        since = cause[1].first if cause else row - 1
        violation = Violation(name, float(data.time[since]), float(data.time[row]), what)
        if found and (found[-1].what, found[-1].end) == (what, violation.start):
            violation = replace(violation, start=found.pop().start)
        found.append(violation)
    return tuple(found)


def _blame(
    paths: Paths,
    seen: Observations,
    stretch: tuple[int, int],
    row: int,
    cause: tuple[str, Trend] | None,
) -> tuple[str, str]:
    """The channel at fault, and what it does."""
    ways = zip(seen.inputs, seen.stretches[stretch], strict=True)
    inputs = " and ".join(f"{name} {_INPUT_WORDS[way]}" for name, way in ways)
    during = f" while {inputs}" if inputs else ""
    if cause:
        name, trend = cause
        history = ", after what came before" if paths.allows(name, trend, *stretch) else ""
        return name, f"{name} {trend}{during}{history}"
    for at in (row - 1, row):
        for name, (low, high) in zip(seen.channels, seen.ranges(at, at), strict=True):
            space = seen.spaces[name]
            if high < space.ranks[0]:
                return name, f"{name} is below {space.landmarks[0]}"
            if low > space.ranks[-1]:
                return name, f"{name} is above {space.landmarks[-1]}"
    outputs = list(seen.signals)
    return outputs[0], f"{' or '.join(outputs)} has a value that it cannot reach{during}"


def _followed(
    behaviours: Sequence[Behaviour], seen: Observations
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The behaviours that the log can have followed to their end, and those it has only begun."""
    if seen.breaks or any(behaviour.is_abstract for behaviour in behaviours[:1]):
        return (), ()
    moving = any(signal.is_moving_at_end() for signal in seen.signals.values())
    shown, begun = [], []
    for number, behaviour in enumerate(behaviours):
        last = len(behaviour) - 1
        edges = [(n, n + 1) for n in range(last)]
        if behaviour.outcome == "cycle":
            edges.append((last, behaviour.states.index(behaviour[last])))
        paths, states = Paths(seen, behaviour.states, edges), 1
        stretches = list(seen.stretches.items())
        if behaviour[0].phases and len(stretches) > 1 and not any(stretches[0][1]):
            del stretches[0]  # The wait before a shaped input begins.
        for (first, end), _ in stretches:
            states = states and paths.follow(states, first, end)[0]
        ends = behaviour.outcome == "cycle" or (
            behaviour.outcome in ("quiescent", "exit") and not moving
        )
        if states >> last and ends:
            shown.append(number)
        elif states:
            begun.append(number)
    return tuple(shown), tuple(begun)
