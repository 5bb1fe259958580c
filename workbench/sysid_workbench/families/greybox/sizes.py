"""A typical size for every quantity, from which a fit starts whatever the units.

The terms of a sum are taken to be as large as the sum, and a derivative to be its state divided by
a time constant. In logarithms these are linear equations, which least squares reconciles.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy

from sysid_workbench import qualitative as q
from sysid_workbench.families.greybox.knowledge import Problem, is_finite
from sysid_workbench.families.greybox.regions import ByRegion

EXACT = 1000.0
"""The weight of what is measured, given or true by arithmetic, against 1 for a rule of thumb."""


def typical_sizes(
    problem: Problem, measured: Mapping[str, float], time_constant: float
) -> dict[Any, float]:
    """Sizes by expression, by landmark name, and by (function name, "argument" or "result")."""
    knowledge, equations = problem.knowledge, _Equations()
    numbers = {**knowledge.given, **knowledge.guesses, **measured}
    for state, rate in knowledge.form.rates.items():
        equations.tie(equations.enter(rate), state, 1 / time_constant, float(rate != 0))
    for condition in problem.conditions:
        equations.enter(condition)
    for variable, definition in knowledge.form.definitions.items():
        equations.tie(variable, equations.enter(definition), weight=EXACT)
    for variable in knowledge.variables:
        equations.enter(variable)
        if (
            variable.name not in numbers
            and np.isfinite(ends := knowledge.bounds.get(variable.name, np.inf)).all()
        ):
            equations.add({variable: 1.0}, float(np.abs(ends).mean()), 10.0)
        if size := abs(numbers.get(variable.name, 0.0)):
            equations.add({variable: 1.0}, size, EXACT)
        if size := np.nanmax(np.abs(knowledge.starts.get(variable.name, 0.0))):
            equations.add({variable: 1.0}, size, 1.0)
        marks = variable.space.landmarks
        for side in (marks[marks.index("0") + 1 :], marks[: marks.index("0")][::-1]):
            for place, name in enumerate(side, 1):
                if is_finite(name):
                    equations.tie(name, variable, place / len(side), weight=10.0)
                    if size := abs(knowledge.given.get(name) or knowledge.guesses.get(name, 0.0)):
                        equations.add({name: 1.0}, size, EXACT)
    return equations.solve()


class _Equations:
    def __init__(self) -> None:
        self.columns: dict[Any, int] = {}
        self.rows: list[tuple[dict[int, float], float, float]] = []

    def add(self, powers: Mapping[Any, float], product: float, weight: float) -> None:
        """The product of these sizes, each raised to its power, is this number."""
        row = {self.columns.setdefault(key, len(self.columns)): n for key, n in powers.items()}
        self.rows.append((row, math.log(product), weight))

    def tie(self, a: Any, b: Any, ratio: float = 1.0, weight: float = 1.0) -> None:
        if a != b:
            self.add({a: 1.0, b: -1.0}, ratio, weight)

    def enter(self, e: Any) -> Any:
        """Relate an expression to its parts."""
        if e.is_Symbol or e in self.columns:
            self.columns.setdefault(e, len(self.columns))
        elif e.is_number:
            self.add({e: 1.0}, abs(float(e)) or 1.0, EXACT * bool(e != 0))
        elif function := q.function_of(e):
            self.tie((function.name, "argument"), self.enter(e.args[0]))
            self.tie((function.name, "result"), e)
        elif isinstance(e, sympy.Add | sympy.Min | sympy.Max | ByRegion):
            for term in e.args:
                self.tie(self.enter(term), e, weight=float(term != 0))
        elif isinstance(e, sympy.Abs):
            self.tie(self.enter(e.args[0]), e, weight=EXACT)
        elif e.is_Mul:
            self.add({self.enter(factor): 1.0 for factor in e.args} | {e: -1.0}, 1.0, EXACT)
        elif e.is_Pow and e.exp.is_number:
            self.add({self.enter(e.base): float(e.exp), e: -1.0}, 1.0, EXACT)
        elif e.is_Pow:  # An exponent is about 1, and so a power about its base.
            self.add({self.enter(e.exp): 1.0}, 1.0, 10.0)
            self.tie(self.enter(e.base), e)
        else:
            self.add({self.enter(e.args[0]): 1.0}, 1.0, float(not isinstance(e, sympy.sign)))
            self.add({e: 1.0}, 1.0, 0.01 if isinstance(e, sympy.exp) else 10.0)
        return e

    def solve(self) -> dict[Any, float]:
        matrix = np.zeros((len(self.rows), len(self.columns)))
        for i, (row, _, weight) in enumerate(self.rows):
            matrix[i, list(row)] = weight * np.array(list(row.values()))
        target = [value * weight for _, value, weight in self.rows]
        logarithms = np.linalg.lstsq(matrix, target, rcond=1e-9)[0]
        return dict(zip(self.columns, np.exp(logarithms).tolist(), strict=True))
