"""Paths that are too many to list, as one abstract interval and the ways out of it.

An input of which nothing is said can turn at any time, and all that it drives can follow. No list
of paths then ends. Clancy and Kuipers's chatter box abstraction explores such a region as a graph,
and puts a single state in its place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sysid_workbench.qualitative.spaces import Magnitude, Space, Value
from sysid_workbench.qualitative.states import Behaviour, Outcome, State


def boxed_behaviours(
    states: Sequence[State],
    edges: Sequence[tuple[int, int]],
    roots: Sequence[int],
    outcomes: Mapping[int, Outcome],
    spaces: Mapping[str, Space],
    wanders: bool,
) -> list[Behaviour]:
    """A behaviour for each way in which a graph's paths end. If it `wanders`, some never do."""
    start = _merged([states[root] for root in roots], spaces, is_point=True)
    passed = [state for n, state in enumerate(states) if outcomes.get(n) != "divergent"]
    changes = [(states[source], states[target]) for source, target in edges]
    changes += [(states[n], states[n]) for n, outcome in outcomes.items() if outcome == "quiescent"]
    box = replace(_merged(passed, spaces, is_point=False), changes=tuple(changes))
    ends: dict[tuple[Outcome, str, tuple[str, str] | None], list[State]] = {}
    for number, outcome in outcomes.items():
        end = states[number]
        for way in end.leaving(spaces) if outcome == "exit" else [None]:
            ends.setdefault((outcome, end.region, way), []).append(end)
    if wanders:
        ends["wandering", "", None] = passed
    return [
        Behaviour((start, box, _merged(members, spaces, is_point=True)), outcome, spaces)
        for (outcome, _, _), members in ends.items()
    ]


def _merged(states: Sequence[State], spaces: Mapping[str, Space], is_point: bool) -> State:
    """The narrowest state that covers all of `states`."""
    seen: dict[str, set[Value]] = {}
    aliases: dict[str, str] = {}
    for state in states:
        aliases = {**state.aliases, **aliases}
        for name, value in state.values:
            seen.setdefault(name, set()).add(value)
    values = []
    for name, each in seen.items():
        place = spaces[name].landmarks.index
        low = min((value.magnitude.low for value in each), key=place)
        high = max((value.magnitude.high for value in each), key=place)
        directions, magnitude = {value.direction for value in each}, Magnitude(low, high)
        values.append(
            (name, Value(magnitude, directions.pop() if len(directions) == 1 else None, magnitude))
        )
    phases = tuple(p for p in states[0].phases if all(p in state.phases for state in states))
    region = ", ".join(dict.fromkeys(state.region for state in states))
    return State(tuple(values), is_point, region, phases, aliases)
