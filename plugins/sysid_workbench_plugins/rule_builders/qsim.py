"""Rules from the behaviours of a qualitative model: Guglielmann and Ironi's FS-QM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import (
    Array,
    PlantShape,
    Remedy,
    RuleBase,
    RuleProblem,
    WorkbenchError,
    setting,
)

_SCENARIO = ("initial", "hide", "reject", "shapes", "new_landmarks")
_POINTS = 400
"""About how many points carry the signs of the slopes."""


@dataclass(frozen=True)
class QualitativeRules:
    """Each step of each behaviour becomes a rule, and each magnitude a membership function.

    `qde` is a ``QDE``, a ``Scenario`` or the text of one. The settings from `initial` to
    `new_landmarks` are those of a ``Scenario``. They are folded into `qde`, which is kept as text.
    """

    kind: ClassVar[str] = "rule_builder"
    name: ClassVar[str] = "qsim"
    title: ClassVar[str] = "From behaviours"
    tuning: ClassVar[str] = "constrained"
    lags: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    qde: Any = setting(None, label="Equations", help="The qualitative model, or its text.")
    groups: Sequence[int] | None = setting(
        None, help="The groups of behaviours to draw rules from, numbered from 0; by default all."
    )
    resolve_conflicts: bool = setting(
        False, help="Of rules with the same condition, keep the one that the data support best."
    )
    labels: Mapping[Any, Sequence[str]] | None = setting(
        None,
        label="Words for levels",
        help="For a variable, a word for each of its magnitudes, lowest first.",
    )
    initial: Any = None
    hide: Any = None
    reject: Any = None
    shapes: Any = None
    new_landmarks: bool | None = None

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {}
        if self.qde is not None:
            tidy = dict.fromkeys(_SCENARIO) | {"qde": self._text()}
        if self.groups is not None:
            tidy["groups"] = _numbers(self.groups)
        if self.labels is not None:
            if not isinstance(self.labels, Mapping):
                raise WorkbenchError(
                    f'labels go by variable, as in {{"level": ["low", "high"]}}, not '
                    f"{self.labels!r}."
                )
            tidy["labels"] = {str(key): tuple(words) for key, words in self.labels.items()}
        vars(self).update(tidy)

    def rules(self, problem: RuleProblem, rng: Generator) -> RuleBase:
        from sysid_workbench import qualitative as q

        groups = self._groups(problem)
        every = q.extract_rules(groups, dict(self.labels or {}))
        rules = [rule for rule in every if rule.consequent.variable == problem.output]
        variables = groups[0].inputs + groups[0].outputs
        shapes = {
            name: _terms(problem, name, space.magnitudes)
            for name, space in zip(variables, groups[0].spaces, strict=True)
        }
        columns = [variables.index(name) for name in problem.names]
        terms = [[*(rule.antecedent[j] for j in columns), rule.consequent] for rule in rules]
        table = np.array([[shapes[t.variable][t.index] for t in row] for row in terms])
        centres, widths = table[..., 0], table[..., 1]
        kept = list(range(len(rules)))
        if self.resolve_conflicts:
            kept = _best_supported(problem, centres, widths)
        words = [[term.label for term in terms[j]] for j in kept]
        spaces = dict(zip(variables, groups[0].spaces, strict=True))
        shape = self._shape(problem, [spaces[name].magnitudes for name in problem.names])
        return RuleBase(centres[kept, :-1], widths[kept, :-1], centres[kept, -1], words, shape)

    def _shape(self, problem: RuleProblem, magnitudes: Sequence[Sequence[Any]]) -> PlantShape:
        """The signs of the slopes on a grid over the memberships, and any rest at zero."""
        from sysid_workbench import qualitative as q

        scenario, names = q.from_text(self.qde), problem.names
        count = max(min(round(_POINTS ** (1 / len(names))), 13), 2)
        axes = [_axis(problem, *each, count) for each in zip(names, magnitudes, strict=True)]
        points, cells = zip(*(zip(*each, strict=True) for each in product(*axes)), strict=True)
        signs = {}
        for cell in set(cells):
            found = q.influences(scenario.qde, problem.output, dict(zip(names, cell, strict=True)))
            signs[cell] = [np.nan if {-1, 1} <= found[n] else sum(found[n]) for n in names]
        states = {rate.args[0] for each in scenario.qde.equations for rate in each.atoms(q.d)}
        hidden = any(getattr(state, "name", None) not in names for state in states)
        rests = np.zeros((int(q.rests_at_zero(scenario.qde, problem.output, names)), len(names)))
        table = np.array([signs[cell] for cell in cells])
        return PlantShape(np.array(points), table, rests, 1 + hidden)

    def _text(self) -> str:
        from sysid_workbench import qualitative as q

        scenario = q.as_scenario(self.qde)
        settings: dict[str, Any] = {k: dict(getattr(scenario, k)) for k in ("initial", "shapes")}
        given = {key: value for key in _SCENARIO if (value := getattr(self, key)) is not None}
        return q.to_text(replace(scenario, **settings | given))

    def _groups(self, problem: RuleProblem) -> list[Any]:
        from sysid_workbench import qualitative as q

        if self.qde is None:
            raise WorkbenchError(
                'The rule builder "qsim" needs a qualitative model.', Remedy("qde")
            )
        if len(set(problem.names)) < len(problem.names) or problem.output not in problem.names:
            raise WorkbenchError(
                "Rules from behaviours read one value of each channel. Use na=1 and nb=1."
            )
        scenario = q.from_text(self.qde)
        for name in problem.names:
            scenario.qde.variable(name)
        # Which of the channels count as inputs changes neither the groups nor their order.
        others = [name for name in problem.names if name != problem.output]
        groups = q.group_behaviours(scenario.simulate().behaviours, others, [problem.output])
        if not groups:
            raise WorkbenchError("The qualitative model has no behaviour to draw rules from.")
        if self.groups is not None and max(self.groups) >= len(groups):
            raise WorkbenchError(
                f"There is no group {max(self.groups)}: the behaviours form {len(groups)} groups, "
                "numbered from 0."
            )
        return groups if self.groups is None else [groups[i] for i in self.groups]


def _numbers(groups: Any) -> tuple[int, ...]:
    numbers = list(groups) if np.iterable(groups) else [groups]
    if not numbers or not all(isinstance(n, Integral) and int(n) >= 0 for n in numbers):
        raise WorkbenchError(f"groups must list at least one number from 0, not {groups!r}.")
    return tuple(map(int, numbers))


def _terms(problem: RuleProblem, name: str, magnitudes: Sequence[object]) -> Array:
    """A centre and a width for each magnitude."""
    centres, widths = problem.terms(name, len(magnitudes))
    if len(centres) != len(magnitudes):
        raise WorkbenchError(
            f'"{name}" needs {len(magnitudes)} memberships, not {len(centres)}: one for each of '
            f"{', '.join(map(str, magnitudes))}."
        )
    return np.column_stack([centres, widths])


def _landmarks(problem: RuleProblem, name: str, magnitudes: Sequence[Any]) -> dict[str, float]:
    """The landmarks whose values are known: the centres of the user's memberships, or else 0."""
    if name not in problem.memberships:
        return {"0": 0.0}
    centres = problem.memberships[name][0]
    return {m.low: float(c) for m, c in zip(magnitudes, centres, strict=True) if m.is_landmark}


def _axis(
    problem: RuleProblem, name: str, magnitudes: Sequence[Any], count: int
) -> list[tuple[float, Any]]:
    """Even steps over a channel's centres, each with the known landmarks on its two sides."""
    from sysid_workbench import qualitative as q

    centres = _terms(problem, name, magnitudes)[:, 0]
    first, last = magnitudes[0].low, magnitudes[-1].high
    marks = _landmarks(problem, name, magnitudes)
    names = [first, *(mark for mark in marks if mark not in (first, last)), last]
    steps = np.linspace(centres[0], centres[-1], count)
    places = np.searchsorted([marks[mark] for mark in names[1:-1]], steps)
    return [(x, q.Magnitude(names[i], names[i + 1])) for x, i in zip(steps, places, strict=True)]


def _best_supported(problem: RuleProblem, centres: Array, widths: Array) -> list[int]:
    """For each condition, the rule whose product of memberships is highest on any pair."""
    pairs = np.column_stack([problem.regressors, problem.targets])
    misfit = [
        (((pairs - c) / s) ** 2).sum(axis=1).min() for c, s in zip(centres, widths, strict=True)
    ]
    best: dict[tuple[float, ...], int] = {}
    for j in np.argsort(misfit, kind="stable").tolist():
        best.setdefault(tuple(centres[j, :-1]), j)
    return sorted(best.values())
