"""A qualitative model matched to a data set: what is measured, what is known, what is fitted."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy

from sysid_workbench import qualitative as q
from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.greybox import regions

Start = float | Sequence[float | None] | None
"""A state's value in the first row of every experiment, or of each. None is unknown."""


class Knowledge:
    """The explicit equations of a scenario, with the numbers that the user gave or guessed.

    A landmark's name stands for one number, in whichever spaces it appears.
    """

    def __init__(
        self,
        scenario: q.Scenario,
        landmarks: Mapping[str, float],
        constants: Mapping[str, float],
        guesses: Mapping[str, float],
        bounds: Mapping[str, tuple[float, float]],
        initial: Mapping[str, Start] | None = None,
        per_experiment: Sequence[str] = (),
        updated: Sequence[str] = (),
    ) -> None:
        self.qde, self.forms = scenario.qde, regions.forms_of(scenario.qde)
        self.form = regions.merged(self.forms, bool(self.qde.transitions))
        if not self.form.states:
            raise WorkbenchError("A grey box needs a differential equation, such as d(x) = f(u).")
        self.variables = tuple(dict.fromkeys([*self.qde.variables, *self.form.states]))
        marks = dict.fromkeys(name for v in self.variables for name in v.space.landmarks)
        free_marks = [name for name in marks if q.numeric(name) is None]
        names = [each.name for each in self.form.constants]
        for name in sorted(set(names) & set(marks)):
            raise WorkbenchError(f'"{name}" names both a constant and a landmark. Rename one.')
        _check_names(landmarks, free_marks, "landmark")
        _check_names(constants, names, "constant")
        _check_names(guesses, free_marks + names, "landmark or constant")
        _check_names(bounds, names, "constant")
        spelt = {name: value for name in marks if (value := q.numeric(name)) is not None}
        written = _written_numbers(scenario)
        fixed = {name: value for name, value in written.items() if name in names}
        self.given: dict[str, float] = {**spelt, **fixed, **landmarks, **constants}
        self.guesses, self.bounds = dict(guesses), dict(bounds)
        for name in sorted(self.given.keys() & guesses.keys()):
            raise WorkbenchError(f'"{name}" is both given and guessed. Choose one.')
        self._initial = {k: v.magnitude for k, v in scenario.initial if _state_name(k) not in fixed}
        self._check_order({**self.given, **guesses})
        self._check_bounds({**self.given, **guesses})
        self.starts = self._starts(written, initial or {})
        """The known starts by name: one for all experiments or one for each, or NaN."""
        self.per_experiment = per_experiment
        free = (c for c in self.form.constants if not self.magnitude(c).is_landmark)
        fitted = [each.name for each in free if each.name not in self.given]
        _check_names(per_experiment, fitted, "fitted constant")
        fitted += [name for name in free_marks if name not in self.given]
        fitted += dict.fromkeys(curve.function.name for curve in self.qde.curves)
        _check_names(updated, fitted, "fitted constant, landmark or function")

    def magnitude(self, constant: q.Variable) -> q.Magnitude:
        """Where a constant lies: at its initial value if it has one, else anywhere in its space."""
        ends = constant.space.landmarks
        return self._initial.get(constant) or q.Magnitude(ends[0], ends[-1])

    def range_of(self, constant: q.Variable) -> tuple[float, float]:
        """Between which numbers a constant lies, by its space and by any bounds."""
        place = self.magnitude(constant)
        low, high = self.limits(constant, place.low, place.high)
        least, most = self.bounds.get(constant.name, (low, high))
        return max(low, least), min(high, most)

    def limits(self, variable: q.Variable, low: str, high: str) -> tuple[float, float]:
        """The nearest given numbers at or below the landmark `low`, and at or above `high`."""
        marks, given = variable.space.landmarks, self.given
        below = [given[name] for name in marks[: marks.index(low) + 1] if name in given]
        above = [given[name] for name in marks[marks.index(high) :] if name in given]
        return max(below, default=-np.inf), min(above, default=np.inf)

    def owners(self, landmark: str) -> list[q.Variable]:
        return [each for each in self.variables if landmark in each.space.landmarks]

    def _starts(
        self, written: Mapping[str, float], initial: Mapping[str, Start]
    ) -> dict[str, Array]:
        states = {each.name: each for each in self.form.states if each != regions.REGION}
        _check_names(initial, list(states), "state")
        starts = {}
        for name, state in states.items():
            values = np.array(initial.get(name, written.get(name)), dtype=float, ndmin=1)
            low, high = self.limits(state, state.space.landmarks[0], state.space.landmarks[-1])
            for value in values[(values < low) | (values > high)]:
                raise WorkbenchError(
                    f'"{name}" cannot start at {value:g}: its space allows {low:g} to {high:g}.'
                )
            if np.isfinite(values).any():
                starts[name] = values
        return starts

    def _check_order(self, numbers: Mapping[str, float]) -> None:
        for variable in self.variables:
            known = [name for name in variable.space.landmarks if name in numbers]
            for a, b in pairwise(known):
                if numbers[a] >= numbers[b]:
                    raise WorkbenchError(
                        f'The space of "{variable.name}" puts {a} below {b}, but their values are '
                        f"{numbers[a]:g} and {numbers[b]:g}."
                    )
            if variable in self.form.constants and variable.name in numbers:
                ends = variable.space.landmarks
                low, high = self.limits(variable, ends[0], ends[-1])
                if not low <= numbers[variable.name] <= high:
                    raise WorkbenchError(
                        f'The constant "{variable.name}" is {numbers[variable.name]:g}, outside '
                        f"its space: {variable.space}."
                    )

    def _check_bounds(self, numbers: Mapping[str, float]) -> None:
        for constant in (each for each in self.form.constants if each.name in self.bounds):
            (low, high), name = self.range_of(constant), constant.name
            if low >= high:
                raise WorkbenchError(
                    f'The bounds of "{name}" leave nothing of its space: {constant.space}.'
                )
            if not low <= numbers.get(name, low) <= high:
                raise WorkbenchError(
                    f'"{name}" is {numbers[name]:g}, outside its bounds of {low:g} to {high:g}.'
                )


class Problem:
    """The part of the knowledge that bears on some measured channels, in `n_experiments`.

    `varied` names the value in each experiment of each constant that has one of its own there.
    """

    def __init__(
        self,
        knowledge: Knowledge,
        inputs: Sequence[str],
        outputs: Sequence[str],
        n_experiments: int = 1,
    ) -> None:
        self.knowledge, form = knowledge, knowledge.form
        computed = {each.name: each for each in (*form.states, *form.definitions)}
        drivers = {each.name: each for each in (*form.inputs, *form.constants)}
        self.inputs = [drivers[name] for name in inputs if name in drivers]
        self.outputs = [computed[name] for name in outputs if name in computed]
        if not self.outputs:
            raise WorkbenchError(
                f"No output of the data ({', '.join(outputs)}) is determined by the equations "
                f"({', '.join(computed)}). Variables match channels by name."
            )
        for each in form.inputs:
            if each not in self.inputs:
                raise WorkbenchError(
                    f'No equation determines "{each.name}", so it must be an input of the data. '
                    f"Their inputs: {', '.join(inputs) or 'none'}."
                )
        for name in sorted(computed.keys() & set(inputs)):
            raise WorkbenchError(
                f'"{name}" is an input of the data, but an equation determines it.'
            )
        for name in sorted(knowledge.given.keys() & {each.name for each in self.inputs}):
            raise WorkbenchError(f'"{name}" is an input of the data, so it takes no given value.')
        self.states, self.rates = form.states, list(form.rates.values())
        self.readings = {v: form.definitions[v] for v in self.outputs if v in form.definitions}
        expressions = [*self.rates, *self.readings.values()]
        self.conditions = [
            knowledge.forms[each.source].substituted(relation.lhs - relation.rhs)
            for each in knowledge.qde.transitions
            for relation in each.when.atoms(sympy.Rel)
        ]
        expressions += self.conditions
        self.constants = [
            each
            for each in form.constants
            if each not in self.inputs and any(e.has(each) for e in expressions)
        ]
        self.varied = {name: self._varied(name, n_experiments) for name in knowledge.per_experiment}
        calls = sorted({c for e in expressions for c in e.atoms(sympy.Function)}, key=str)
        self.calls: list[Any] = [call for call in calls if q.function_of(call)]
        used = set(map(q.function_of, self.calls))
        self.curves = {c.function.name: c for c in knowledge.qde.curves[::-1] if c.function in used}
        self.curves = dict(sorted(self.curves.items()))
        self.landmarks = self._landmarks()

    def anchors(self, name: str) -> list[tuple[str, str]]:
        """The finite points that a function passes through."""
        function = self.curves[name].function
        points = dict.fromkeys(function.corners + function.through)
        return [pair for pair in points if all(map(is_finite, pair))]

    def _varied(self, name: str, n_experiments: int) -> list[str]:
        if name not in (each.name for each in self.constants):
            raise WorkbenchError(
                f'"{name}" cannot be fitted for each experiment: it is an input of the data, or '
                "no output depends on it."
            )
        if n_experiments < 2:
            raise WorkbenchError(
                f'To fit "{name}" for each experiment, give a list of two or more Datasets.'
            )
        return [f"{name}(experiment {i + 1})" for i in range(n_experiments)]

    def _landmarks(self) -> list[str]:
        """The landmarks that the numbers depend on: bounds, anchors and the values of constants."""
        knowledge = self.knowledge
        ends = [state.space.landmarks[i] for state in self.states for i in (0, -1)]
        points = [mark for name in self.curves for pair in self.anchors(name) for mark in pair]
        places = [knowledge.magnitude(c) for c in self.constants if c.name not in knowledge.given]
        named = regions.landmarks_of(knowledge.qde.transitions, self.states)
        values = [place.low for place in places if place.is_landmark]
        return list(filter(is_finite, dict.fromkeys(["0", *ends, *points, *values, *named])))


def _written_numbers(scenario: q.Scenario) -> dict[str, float]:
    """The initial values that are numbers, and not landmarks of the quantity's space."""
    network, numbers = scenario.qde.network, {}
    for key, value in scenario.initial:
        place, space = value.magnitude, network.spaces[network.find(key)]
        if place and place.is_landmark and place.low not in space.landmarks:
            numbers[_state_name(key)] = float(place.low)
    return numbers


def _state_name(key: Any) -> str:
    """In the explicit form, the state that stands for d(x) is named x'."""
    if isinstance(key, q.d):
        return f"{_state_name(key.args[0])}'"
    return str(key.name if isinstance(key, q.Variable) else key)


def is_finite(landmark: str) -> bool:
    return landmark not in ("inf", "-inf")


def _check_names(given: Iterable[str], known: Sequence[str], what: str) -> None:
    for name in sorted(set(given) - set(known)):
        raise WorkbenchError(
            f'No {what} is named "{name}". The equations have: {", ".join(known) or "none"}.'
        )
