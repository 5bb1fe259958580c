"""Arithmetic that is written once, and run on arrays, on SymPy expressions or onto a tape."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

FUNCTIONS = ("log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
"""Those beside exp, as SymPy, NumPy and C all name them. Saved files hold their places here."""


class Algebra(ABC):
    """The operations that are not spelt with + - * / and **."""

    @abstractmethod
    def call(self, name: str, x: Any) -> Any:
        """Returns the elementary function of this `name` at `x`."""

    @abstractmethod
    def select(self, test: Any, above: Any, otherwise: Any) -> Any:
        """Returns `above` where the `test` is above 0, and `otherwise` elsewhere."""

    def total(self, terms: Iterable[Any]) -> Any:
        """Returns the sum of the `terms`.

        They are added in pairs, so that few additions wait for each other. The first comes last,
        since it is often the output that has only just been computed.
        """
        first, *others = [*terms, 0]
        while len(others) > 1:
            others = [sum(others[i : i + 2]) for i in range(0, len(others), 2)]
        return first + sum(others)

    def largest(self, values: Sequence[Any]) -> Any:
        """Returns the largest of the `values`."""
        return reduce(lambda x, y: self.clip(x, y, None), values)

    def root(self, x: Any) -> Any:
        """Returns the square root of an `x` that is not negative."""
        return x**0.5

    def tanh(self, x: Any) -> Any:
        """Returns the tanh of `x` to 1e-16, in half the time that all its digits take."""
        return 1 - 2 / (self.call("exp", 2 * x) + 1)

    def clip(self, x: Any, low: Any, high: Any) -> Any:
        """Returns `x` within `low` and `high`, of which either may be None."""
        x = x if low is None else self.select(low - x, low, x)
        return x if high is None else self.select(x - high, high, x)

    def power(self, x: Any, exponent: float) -> Any:
        """Returns `x` to a fixed `exponent`. A root of a negative number is 0."""
        whole = exponent == int(exponent)
        return x ** int(exponent) if whole else self.clip(x, 0.0, None) ** exponent

    def curve(self, x: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
        """Returns straight pieces through the knots `xs` and `ys`, at `x`; the ends go on."""
        pieces = list(pairwise(zip(xs, ys, strict=True)))
        (x0, y0), (x1, y1) = pieces.pop()
        for first, last in reversed(pieces):
            pairs = zip((*first, *last), (x0, y0, x1, y1), strict=True)
            x0, y0, x1, y1 = (self.select(last[0] - x, own, later) for own, later in pairs)
        return y0 + (y1 - y0) / (x1 - x0) * (x - x0)


class Numeric(Algebra):
    """The algebra of numbers and arrays."""

    def call(self, name: str, x: Any) -> Any:
        return getattr(np, name)(x)

    def select(self, test: Any, above: Any, otherwise: Any) -> Any:
        return np.where(test > 0, above, otherwise)[()]

    def power(self, x: Any, exponent: float) -> Any:
        return super().power(np.float64(x), exponent)


class Symbolic(Algebra):
    """The algebra of SymPy expressions."""

    def __init__(self) -> None:
        import sympy

        self._sympy = sympy

    def call(self, name: str, x: Any) -> Any:
        return getattr(self._sympy, name)(x)

    def total(self, terms: Iterable[Any]) -> Any:
        return self._sympy.Add(*terms)

    def largest(self, values: Sequence[Any]) -> Any:
        return self._sympy.Max(*values, evaluate=False)

    def root(self, x: Any) -> Any:
        return self._sympy.sqrt(x)

    def tanh(self, x: Any) -> Any:
        return self._sympy.tanh(x, evaluate=False)

    def select(self, test: Any, above: Any, otherwise: Any) -> Any:
        sympy = self._sympy
        if isinstance(test, Real) or test.is_number:
            return above if float(test) > 0 else otherwise
        if test == above == -otherwise:
            return sympy.Abs(above, evaluate=False)
        for extreme, sign in ((sympy.Max, 1), (sympy.Min, -1)):
            if test == sign * above - sign * otherwise:
                return extreme(above, otherwise, evaluate=False)
        cases = (above, sympy.Gt(test, 0, evaluate=False)), (otherwise, True)
        return sympy.Piecewise(*cases, evaluate=False)

    def curve(self, x: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
        pieces = pairwise(zip(xs, ys, strict=True))
        lines = [y0 + (y1 - y0) / (x1 - x0) * (x - x0) for (x0, y0), (x1, y1) in pieces]
        tests = [*(self._sympy.Lt(x, end, evaluate=False) for end in xs[1:-1]), True]
        return self._sympy.Piecewise(*zip(lines, tests, strict=True))
