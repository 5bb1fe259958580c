"""Landmarks, constants and curves as formulas of free parameters.

Whatever the parameters, landmarks stay in order, constants within their spaces, and curves
monotone. Each parameter starts at 0 and has a prior of deviation 1, so one ridge serves them all.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from sysid_workbench import qualitative as q
from sysid_workbench.engine.tape import Writer
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.greybox.coefficients import Coefficients, Knots
from sysid_workbench.families.greybox.knowledge import Problem

Term = Any
"""A number, or a value on a tape."""

DOUBT = 2.0
"""The prior deviation of the logarithm of a slope or a constant."""
LANDMARK_DOUBT = 0.5
"""The same for a landmark, which must lie near the data if it is to have any effect."""
GUESS_DOUBT = 0.25
"""The same for a landmark that the user has guessed."""


@dataclass(frozen=True)
class Scheme:
    """How to integrate: by which `step`, whether for a `stiff` plant, and with inputs that follow
    a polynomial of which `degree` between samples; 0 holds them."""

    step: float
    stiff: bool = False
    degree: int = 0


@dataclass(frozen=True)
class Draft:
    """One candidate: where it starts, and the parameters that it has reached, by name.

    Curves are straight until `visited` gives the range of their arguments, and `found` the
    landmarks. `signs` start the constants that may have either. `slews` gives the usual rate of
    each argument of the function sign, once a run has shown it.
    """

    sizes: Mapping[Any, float]
    signs: Mapping[str, float]
    scheme: Scheme
    values: Mapping[tuple[Any, ...], float] = field(default_factory=dict)
    visited: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    found: Mapping[str, float] = field(default_factory=dict)
    slews: Mapping[Any, float] = field(default_factory=dict)


class Unknowns:
    """`block` computes the coefficients, from parameters with the names in `keys`.

    `bend` is the prior deviation of the change in a curve's log-slope from one piece to the next.
    """

    def __init__(self, problem: Problem, draft: Draft, pieces: int, bend: float) -> None:
        self.problem, self.knowledge, self.draft = problem, problem.knowledge, draft
        self.pieces, self.bend = pieces if draft.visited else 1, bend
        self.keys: list[tuple[Any, ...]] = []
        self._writer = Writer(0)
        self._starts = dict(self.knowledge.given)
        self._values: dict[str, Term] = dict(self.knowledge.given)
        named = {name: self._landmark(name) for name in problem.landmarks}
        named |= {constant.name: self._constant(constant) for constant in problem.constants}
        varied = []
        for constant in (each for each in problem.constants if each.name in problem.varied):
            name, first = constant.name, len(self.keys)
            named |= {label: self._fitted(constant, label) for label in problem.varied[name]}
            varied.append((self.keys.index((name,)), *range(first, len(self.keys))))
        outputs, curves = list(named.values()), []
        for name, curve in problem.curves.items():
            xs, ys = zip(*self._knots(name), strict=True)
            shape = bool(curve.function.corners), draft.visited.get(name, (0.0, 0.0))
            curves.append(Knots(name, str(curve.argument), len(outputs), len(xs), *shape))
            outputs += [*xs, *ys]
        tape = self._writer.finish(outputs)
        self.block = Coefficients(tape, tuple(named), tuple(curves), tuple(varied))

    def _parameter(self, deviation: float, *key: Any) -> Term:
        self.keys.append(key)
        return self._writer.parameter(len(self.keys) - 1) * deviation

    def _factor(self, deviation: float, *key: Any) -> Term:
        return self._writer.call("exp", self._parameter(deviation, *key))

    def _landmark(self, name: str) -> Term:
        """A fitted landmark lies between its neighbour towards 0 and the next given one."""
        if name not in self._values:
            places = {self._neighbours(name, owner) for owner in self.knowledge.owners(name)}
            if len(places) > 1:
                raise WorkbenchError(
                    f'The landmark "{name}" has different neighbours in different spaces. Give its '
                    "value, or a name of its own in each."
                )
            inner, outer = places.pop()
            base, guess = self._landmark(inner), math.copysign(self.draft.sizes[name], outer)
            doubt = GUESS_DOUBT if name in self.knowledge.guesses else LANDMARK_DOUBT
            growth = self._factor(doubt, name)
            self._values[name] = self._between(
                name, base, self._starts[inner], outer, guess, growth
            )
        return self._values[name]

    def _neighbours(self, name: str, owner: q.Variable) -> tuple[str, float]:
        numbered = (*self.problem.landmarks, *self.knowledge.given)
        marks = [mark for mark in owner.space.landmarks if mark in numbered]
        low, high = self.knowledge.limits(owner, name, name)
        i = marks.index(name)
        return (marks[i - 1], high) if i > marks.index("0") else (marks[i + 1], low)

    def _constant(self, constant: q.Variable) -> Term:
        name, place = constant.name, self.knowledge.magnitude(constant)
        if name in self._values:
            return self._values[name]
        if place.is_landmark:
            return self._landmark(place.low)
        return self._fitted(constant)

    def _fitted(self, constant: q.Variable, *experiment: str) -> Term:
        name = constant.name
        size, (low, high) = self.draft.sizes[constant], self.knowledge.range_of(constant)
        guess = self.draft.signs.get(name, -1.0 if high <= 0 else 1.0) * size
        if np.isinf([low, high]).all():
            guess = self.knowledge.guesses.get(name, guess)
            return self._parameter(DOUBT * size, name, *experiment) + guess
        base, outer = (low, high) if np.isfinite(low) else (high, low)
        return self._between(name, base, base, outer, guess, self._factor(DOUBT, name, *experiment))

    def _between(
        self, name: str, base: Term, base_start: float, outer: float, guess: float, growth: Term
    ) -> Term:
        """A value between `base` and `outer`, which may be on either side, and infinite."""
        guess = self.knowledge.guesses.get(name, guess)
        if not min(base_start, outer) < guess < max(base_start, outer):
            away = math.copysign(abs(base_start) / 2 or abs(guess) or 1.0, outer)
            guess = (base_start + outer) / 2 if np.isfinite(outer) else base_start + away
        self._starts[name] = guess
        if np.isinf(outer):
            return base + growth * (guess - base_start)
        odds = growth * ((guess - base_start) / (outer - guess))
        return outer + (base - outer) / (odds + 1.0)

    def _knots(self, name: str) -> list[tuple[Term, Term]]:
        curve, sizes = self.problem.curves[name], self.draft.sizes
        width, height = sizes[name, "argument"], sizes[name, "result"]
        marks = sorted(self.problem.anchors(name), key=lambda pair: self._starts[pair[0]])
        anchors = [(self._values[x], self._values[y]) for x, y in marks]
        if not anchors:
            level = self._parameter(DOUBT * height, name, "level")
            marks, anchors = [("0", "")], [(0.0, level + height * (not curve.rising))]
        knots = anchors[:1]
        for i, (a, b) in enumerate(pairwise(anchors)):
            knots += self._inner(a, b, (name, i))
        if curve.function.corners:
            return knots
        if len(knots) > 1:
            slopes = [self._slope(*knots[:2]), self._slope(*knots[-2:])]
        else:
            rise = height / width if curve.rising else -height / width
            slopes = [self._factor(DOUBT, name, "slope") * rise] * 2
        left, right = self._reach(name, marks[0][0], -1), self._reach(name, marks[-1][0], 1)
        if len(knots) == 1 and not left + right:
            right = [width]
        # Around a single anchor, the first piece takes the slope itself and every other bends.
        after = self._outer(knots[-1], slopes[1], right, len(knots) > 1, (name, "right"))
        before = self._outer(knots[0], slopes[0], left, len(knots + after) > 1, (name, "left"))
        return before[::-1] + knots + after

    def _slope(self, a: tuple[Term, Term], b: tuple[Term, Term]) -> Term:
        return (b[1] - a[1]) / (b[0] - a[0])

    def _inner(
        self, a: tuple[Term, Term], b: tuple[Term, Term], key: tuple[Any, ...]
    ) -> list[tuple[Term, Term]]:
        """Evenly spaced knots after a, up to b, whose positive increments share the rise."""
        bends = [self._parameter(self.bend, *key, i) for i in range(1, self.pieces)]
        sums = list(accumulate([1.0, *(self._writer.call("exp", x) for x in accumulate(bends))]))
        run, rise = b[0] - a[0], (b[1] - a[1]) / sums[-1]
        inside = enumerate(sums[:-1], 1)
        return [*((a[0] + run * (i / self.pieces), a[1] + rise * part) for i, part in inside), b]

    def _reach(self, name: str, landmark: str, side: int) -> list[float]:
        """The signed widths of the pieces that cover the visited range on one side of an anchor."""
        if name not in self.draft.visited:
            return []
        low, high = self.draft.visited[name]
        anchor, piece = self.draft.found.get(landmark, 0.0), (high - low) / self.pieces
        near, far = sorted(side * (end - anchor) for end in (low, high))
        if not piece > 0 or far < piece / 4:
            return []
        near = near if near > piece else 0.0
        count = min(max(round((far - near) / piece), 1), self.pieces)
        return ([side * near] if near > 0 else []) + [side * (far - near) / count] * count

    def _outer(
        self,
        anchor: tuple[Term, Term],
        slope: Term,
        widths: list[float],
        bent: bool,
        key: tuple[Any, ...],
    ) -> list[tuple[Term, Term]]:
        knots = [anchor]
        for i, width in enumerate(widths):
            if i or bent:
                slope = slope * self._factor(self.bend, *key, i)
            knots.append((knots[-1][0] + width, knots[-1][1] + slope * width))
        return knots[1:]
