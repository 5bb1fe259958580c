"""Behaviours in plain sentences, such as "level rises, and settles below FULL"."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from sysid_workbench.qualitative.spaces import Magnitude, Space
from sysid_workbench.qualitative.states import Behaviour, name_of
from sysid_workbench.qualitative.symbols import Variable

_VERBS = {"inc": "rises", "dec": "falls", None: "may rise and fall"}
_MOST_MOVES = 4
_MOST_NUMBERS = 5


def describe(behaviour: Behaviour, variable: Variable | str) -> str:
    """Returns a sentence on what a `variable` does in a `behaviour`, and how that ends."""
    name = name_of(variable)
    space = behaviour.space(name)
    values = [(state, value) for state in behaviour if (value := state.get(name))]
    ways = (v.direction for state, v in values if not state.is_point and v.direction != "std")
    moves = [_VERBS[way] for way, _ in groupby(ways)]
    last = values[-1][1]
    where = _where(last.declared, space)
    course = ", then ".join(moves) if len(moves) <= _MOST_MOVES else "swings up and down"
    opening = f"{name} {course or f'stays {where}'}"
    match behaviour.outcome:
        case "quiescent":
            place = "" if behaviour.is_abstract and not last.magnitude.is_landmark else f" {where}"
            return f"{opening}, and settles{place}." if moves else f"{opening}."
        case "exit":
            leaving = dict(behaviour[-1].leaving(behaviour.spaces))
            if values[-1][0].aliases.get(name, name) not in leaving:
                return f"{opening}, until another quantity leaves its range."
            way = "runs over" if last.magnitude.low == space.landmarks[-1] else "runs out"
            return f"{opening}, and {way} {where}." if moves else f"{name} {way} {where} at once."
        case "divergent":
            if last.magnitude.is_infinite:
                return f"{opening} without bound."
            return f"{opening}, while some quantity grows without bound."
        case "cycle":
            return f"{opening}, and the motion repeats." if moves else f"{opening}."
        case "wandering":
            return f"{opening} for as long as the input moves." if moves else f"{opening}."
        case _:
            return f"{opening}, and is followed no further."


def summarise(
    behaviours: Sequence[Behaviour], variables: Iterable[Variable | str] | None = None
) -> dict[str, tuple[int, ...]]:
    """Returns each sentence that describes one of the `variables`, with the places of the
    `behaviours` of which it is true. By default the variables are the differentiated ones."""
    found: dict[str, list[int]] = {}
    for name in _subjects(behaviours) if variables is None else map(name_of, variables):
        having = [(n, b) for n, b in enumerate(behaviours) if any(s.get(name) for s in b)]
        for number, behaviour in having or enumerate(behaviours):
            found.setdefault(describe(behaviour, name), []).append(number)
    return {sentence: tuple(numbers) for sentence, numbers in found.items()}


def listed(numbers: Sequence[int]) -> str:
    """The first few of some behaviours' `numbers`, in brackets."""
    more = f" and {len(numbers) - _MOST_NUMBERS} more" if len(numbers) > _MOST_NUMBERS else ""
    return f"[{', '.join(map(str, numbers[:_MOST_NUMBERS]))}{more}]"


def _subjects(behaviours: Sequence[Behaviour]) -> Sequence[str]:
    if not behaviours:
        return ()
    first = behaviours[0][0]
    names = [name for name, _ in first.values]
    return [name for name in names if first.rate(name)] or names[:1]


def _where(magnitude: Magnitude, space: Space) -> str:
    low, high = magnitude.low, magnitude.high
    if magnitude.is_landmark:
        return f"at {low}"
    if (low, high) == ("-inf", "inf"):
        return "where it is"
    if high == "inf":
        return f"above {low}"
    if low == "-inf" or low == "0" == space.landmarks[0]:
        return f"below {high}"
    return f"between {low} and {high}"
