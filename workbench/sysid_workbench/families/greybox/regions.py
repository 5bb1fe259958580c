"""Equations with regions as one system, whose last state is the number of the present region."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy

from sysid_workbench import qualitative as q
from sysid_workbench.engine.tape import Writer
from sysid_workbench.errors import WorkbenchError

REGION = q.Variable("(region)")
NEVER = 2.0
"""The share of a step at which a condition comes to hold, if it does not."""

Values = Callable[[Any], Any]
"""Writes an expression, or a landmark, at one end of a step."""


class ByRegion(sympy.Function):  # type: ignore[misc]
    """The argument whose place is the number of the present region."""


def forms_of(qde: q.QDE) -> dict[str, q.ExplicitForm]:
    others = [name for name, _ in qde.regions if qde.transitions]
    return {name: qde.explicit(name) for name in ("main", *others)}


def merged(forms: dict[str, q.ExplicitForm], jumps: bool) -> q.ExplicitForm:
    """Where a region has no equation for it, a state stands still and another variable is 0."""
    every = list(forms.values())
    if not jumps:
        return every[0]

    def joined(tables: list[dict[Any, Any]]) -> dict[Any, Any]:
        keys = dict.fromkeys(key for table in tables for key in table)
        cases = {key: [table.get(key, sympy.S.Zero) for table in tables] for key in keys}
        return {key: c[0] if len(set(c)) == 1 else ByRegion(*c) for key, c in cases.items()}

    rates, definitions = joined([f.rates for f in every]), joined([f.definitions for f in every])
    for name, form in forms.items():
        for variable in (*form.inputs, *form.definitions):
            if variable in (definitions if variable in form.inputs else rates):
                raise WorkbenchError(
                    f'Region "{name}" does not determine "{variable.name}" as the others do. Give '
                    "it a derivative in every region, or else a value in each that uses it."
                )
    inputs = dict.fromkeys(v for form in every for v in form.inputs if v not in rates)
    constants = dict.fromkeys(each for form in every for each in form.constants)
    left = tuple(each for form in every for each in form.invariants)
    rates[REGION] = sympy.S.Zero
    return q.ExplicitForm(rates, definitions, tuple(inputs), tuple(constants), left)


def landmarks_of(transitions: Sequence[q.Transition], states: Sequence[q.Variable]) -> list[str]:
    """Those that the conditions name, and that states jump to."""
    found = []
    for each in transitions:
        found += sorted(s.name for s in each.when.free_symbols if not isinstance(s, q.Variable))
        found += _jumps(each, states).values()
    return found


def in_region(writer: Writer, region: Any, cases: Sequence[Any]) -> Any:
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = writer.select(region - (number - 0.5), case, chosen)
    return chosen


def first_event(
    writer: Writer,
    forms: dict[str, q.ExplicitForm],
    transitions: Sequence[q.Transition],
    states: Sequence[q.Variable],
    start: Values,
    end: Values,
) -> list[Any]:
    """The share of a step at which the first transition is due, and the states just after it.

    Without one, they are 1 and the states at the end of the step.
    """
    numbers = {name: float(i) for i, name in enumerate(forms)}
    first, jumped = 1 + 1e-9, dict[Any, Any]()
    for each in transitions:
        due = _share(writer, each.when, forms[each.source], start, end)
        due = in_region(writer, start(REGION), [due if n == each.source else NEVER for n in forms])
        targets = {state: start(q.landmark(mark)) for state, mark in _jumps(each, states).items()}
        targets[REGION] = numbers[each.to]
        for state in states:  # Whether it jumps, and where to.
            own = (1.0, targets[state]) if state in targets else (0.0, 0.0)
            pairs = zip(own, jumped.get(state, (0.0, 0.0)), strict=True)
            jumped[state] = [writer.select(first - due, new, old) for new, old in pairs]
        first = writer.clip(first, None, due)
    share = writer.clip(first, None, 1.0)
    return [
        share,
        *(
            writer.select(jumped[s][0], jumped[s][1], start(s) + share * (end(s) - start(s)))
            for s in states
        ),
    ]


def _share(writer: Writer, condition: Any, form: q.ExplicitForm, start: Values, end: Values) -> Any:
    """When a condition comes to hold, if each side moves straight through the step."""
    if not isinstance(condition, sympy.Rel):
        parts = [_share(writer, part, form, start, end) for part in condition.args]
        if isinstance(condition, sympy.And):
            return reduce(lambda a, b: writer.clip(a, b, None), parts)
        return reduce(lambda a, b: writer.clip(a, None, b), parts)
    relation, subject = condition.rel_op, condition.lhs
    if isinstance(subject, q.Variable) and relation == "==":
        # An input's step can take a variable past the end of its space at once.
        marks, bound = subject.space.landmarks, q.write(condition.rhs)
        relation = {marks[0]: "<=", marks[-1]: ">="}.get(bound, relation)
    gap = form.substituted(subject - condition.rhs)
    before, after = start(gap), end(gap)
    if relation == "!=":
        return writer.select(before * before + after * after, 0.0, NEVER)
    side = (
        writer.select(before, -1.0, 1.0) if relation == "==" else 1.0 if ">" in relation else -1.0
    )
    before, after = side * before, side * after

    def holds(margin: Any, yes: Any, no: Any) -> Any:
        strict = "=" not in relation
        return writer.select(margin, yes, no) if strict else writer.select(-margin, no, yes)

    return holds(before, 0.0, holds(after, before / (before - after), NEVER))


def _jumps(transition: q.Transition, states: Sequence[q.Variable]) -> dict[q.Variable, str]:
    jumps = {}
    for variable, value in transition.values:
        if variable in states and value.magnitude:
            if not value.magnitude.is_landmark:
                raise WorkbenchError(
                    f'On entering "{transition.to}", "{variable.name}" jumps to {value.magnitude}. '
                    "A grey box needs a landmark there."
                )
            jumps[variable] = value.magnitude.low
    return jumps
