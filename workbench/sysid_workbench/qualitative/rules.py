"""IF-THEN rules from behaviours, as in Guglielmann and Ironi's FS-QM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.spaces import Magnitude, Space, Value
from sysid_workbench.qualitative.states import Behaviour, Outcome, State, name_of
from sysid_workbench.qualitative.symbols import Variable

Names = Sequence[Variable | str]
Step = tuple[Value, ...]


@dataclass(frozen=True, order=True)
class Term:
    """A `variable` at one `magnitude`, with its `label` and its `index` in ``space.magnitudes``."""

    variable: str
    index: int
    magnitude: Magnitude = field(compare=False)
    label: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.variable} is {self.label}"


@dataclass(frozen=True, order=True, repr=False)
class Rule:
    """From the `antecedent`, the present magnitudes of the inputs and then the outputs, to the
    `consequent`, an output's next one."""

    antecedent: tuple[Term, ...]
    consequent: Term

    def __repr__(self) -> str:
        return f"IF {' AND '.join(map(str, self.antecedent))} THEN next {self.consequent}"


class Rules(list[Rule]):
    """A list of rules that prints those with one antecedent on one line, as alternatives."""

    def __repr__(self) -> str:
        groups = groupby(self, lambda rule: (rule.antecedent, rule.consequent.variable))
        return "\n".join(
            " OR ".join([repr(first), *(rule.consequent.label for rule in others)])
            for _, (first, *others) in groups
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


@dataclass(frozen=True, repr=False)
class BehaviourGroup:
    """Behaviours that agree on the `inputs` and `outputs`, and in their `outcome`.

    ``steps`` is their common projection, with a value for each input and then each output.
    ``members`` are their places in the list that was grouped, and ``spaces`` the declared spaces.
    If an abstract interval stands for many paths, ``changes`` are their pairs of steps.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    steps: tuple[tuple[Value, ...], ...]
    outcome: Outcome
    members: tuple[int, ...]
    spaces: tuple[Space, ...]
    changes: frozenset[tuple[Step, Step]] = frozenset()

    def __repr__(self) -> str:
        count = len(self.members)
        columns = zip(self.inputs + self.outputs, zip(*self.steps, strict=True), strict=True)
        lines = [f"  {name}: {' -> '.join(map(str, values))}" for name, values in columns]
        return "\n".join([f"{count} {self.outcome} behaviour{'s' if count != 1 else ''}", *lines])


def project(behaviour: Behaviour, variables: Names) -> tuple[tuple[Value, ...], ...]:
    """Returns a `behaviour` as `variables` alone show it, in their declared spaces.

    A point at which none of them changes is dropped, and the intervals on its two sides merge.
    """
    seen = [_seen(state, variables) for state in behaviour]
    steps, place = [seen[0]], 1
    while place < len(seen):
        unchanged = place + 1 < len(seen) and steps[-1] == seen[place] == seen[place + 1]
        if unchanged and behaviour[place].is_point and not behaviour[place + 1].is_point:
            place += 2
        else:
            steps.append(seen[place])
            place += 1
    return tuple(steps)


def _seen(state: State, variables: Names) -> Step:
    return tuple(Value(v.declared, v.direction, v.declared) for v in (state[x] for x in variables))


def _changes(behaviour: Behaviour, variables: Names) -> frozenset[tuple[Step, Step]]:
    """The changes that `variables` show within an abstract interval, and its states of rest."""
    pairs = (
        (_seen(before, variables), _seen(after, variables), before is after)
        for state in behaviour
        for before, after in state.changes
    )
    return frozenset((now, then) for now, then, rests in pairs if rests or now != then)


def group_behaviours(
    behaviours: Iterable[Behaviour], inputs: Names, outputs: Names
) -> list[BehaviourGroup]:
    """Returns the `behaviours` grouped by outcome and by projection on `inputs` and `outputs`."""
    causes, effects = _names(inputs), _names(outputs)
    names = causes + effects
    if not effects or len(set(names)) < len(names):
        raise QualitativeError(
            f"Name at least one output, and each variable once. Given: {', '.join(names)}."
        )
    members: dict[tuple[tuple[tuple[Value, ...], ...], Outcome], list[int]] = {}
    spaces: tuple[Space, ...] = ()
    found = list(behaviours)
    for number, behaviour in enumerate(found):
        members.setdefault((project(behaviour, names), behaviour.outcome), []).append(number)
        spaces = spaces or tuple(behaviour.space(name).as_declared() for name in names)
    return [
        BehaviourGroup(
            causes,
            effects,
            steps,
            outcome,
            tuple(numbers),
            spaces,
            _changes(found[numbers[0]], names),
        )
        for (steps, outcome), numbers in members.items()
    ]


def extract_rules(
    groups: Iterable[BehaviourGroup],
    labels: Mapping[Variable | str, Sequence[str]] | None = None,
) -> Rules:
    """Returns the distinct rules of the chosen `groups`, sorted by output and then by antecedent.

    Each pair of consecutive steps gives a rule for each output, and a final state of rest leads
    to itself. ``labels`` may give a variable one word for each finite magnitude, lowest first.
    """
    words = {name_of(key): tuple(each) for key, each in (labels or {}).items()}
    rules: set[Rule] = set()
    for group in groups:
        if group.outcome == "truncated":
            raise QualitativeError(
                "A truncated behaviour would leave rules out. Turn new landmarks off, "
                "or choose other groups."
            )
        terms = _terms(group, words)
        rest = group.steps[-1:] if group.outcome == "quiescent" else ()
        for change in group.changes or pairwise(group.steps + rest):
            if not any(value.magnitude.is_infinite for step in change for value in step):
                now, then = (
                    tuple(table[value.magnitude] for table, value in zip(terms, step, strict=True))
                    for step in change
                )
                rules.update(Rule(now, term) for term in then[len(group.inputs) :])
    return Rules(sorted(rules, key=lambda rule: (rule.consequent.variable, rule)))


def _names(variables: Names) -> tuple[str, ...]:
    several = [variables] if isinstance(variables, str | Variable) else variables
    return tuple(map(name_of, several))


def _terms(
    group: BehaviourGroup, words: Mapping[str, Sequence[str]]
) -> list[dict[Magnitude, Term]]:
    names = group.inputs + group.outputs
    if strangers := sorted(words.keys() - set(names)):
        raise QualitativeError(f'"{strangers[0]}" has labels, but is neither input nor output.')
    terms = []
    for name, space in zip(names, group.spaces, strict=True):
        magnitudes = space.magnitudes
        labels = words.get(name, [magnitude.label for magnitude in magnitudes])
        if len(labels) != len(magnitudes):
            raise QualitativeError(
                f'"{name}" needs {len(magnitudes)} labels, not {len(labels)}: one for each of '
                f"{', '.join(map(str, magnitudes))}."
            )
        terms.append({each: Term(name, i, each, labels[i]) for i, each in enumerate(magnitudes)})
    return terms
