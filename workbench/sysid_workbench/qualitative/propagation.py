"""Every combination of candidate values that satisfies a set of constraints.

Each constraint lists the rows of candidates that it allows. A candidate that one constraint has no
row for is struck from all (Waltz filtering), and choices are tried only where that stops short.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod

from sysid_workbench.qualitative.constraints import TESTS, Constraint, Correspondences
from sysid_workbench.qualitative.spaces import Level

MAX_CHOICES = 10_000

Candidates = Mapping[int, tuple[Level, ...]]
Rows = Sequence[tuple[Level, ...]]


class TooManyChoices(Exception):
    """The constraints leave too much open to list every solution."""


@lru_cache(maxsize=4096)
def allowed_rows(
    kind: str,
    scope: tuple[int, ...],
    known: Correspondences,
    candidates: tuple[tuple[Level, ...], ...],
) -> Rows:
    """The combinations of candidates that one constraint allows."""
    # A quantity may stand twice in a scope, as in x*x.
    twins = [(scope.index(q), place) for place, q in enumerate(scope) if scope.index(q) != place]
    test = TESTS[kind]
    return tuple(
        row
        for row in product(*candidates)
        if test(known, *row) and all(row[a] == row[b] for a, b in twins)
    )


def _parts(
    levels: tuple[Level, ...], kind: Callable[[Level], Level] | None
) -> list[tuple[Level, ...]]:
    parts: dict[Level, tuple[Level, ...]] = {}
    for level in levels:
        key = kind(level) if kind else level
        parts[key] = (*parts.get(key, ()), level)
    return list(parts.values())


class Solver:
    """Solves constraints, each paired with the corresponding values known on this branch.

    After a search without result, ``conflict`` is the constraint that could not be met.
    """

    def __init__(self, constraints: Sequence[tuple[Constraint, Correspondences]]) -> None:
        self._constraints = constraints
        self._watchers: dict[int, list[int]] = {}
        for number, (constraint, _) in enumerate(constraints):
            for quantity in constraint.scope:
                self._watchers.setdefault(quantity, []).append(number)
        self.conflict: Constraint | None = None

    def solve(
        self, candidates: Candidates, kinds: Mapping[int, Callable[[Level], Level]] | None = None
    ) -> list[dict[int, Level]]:
        """All solutions, in a fixed order. Raises `TooManyChoices` past `MAX_CHOICES`.

        `kinds` sorts the values of some quantities into kinds. Of the solutions that agree in
        those, only one is returned: as steady as can be.
        """
        solutions: list[dict[int, Level]] = []
        branches = [(dict(candidates), set(range(len(self._constraints))))]
        for _ in range(MAX_CHOICES):
            if not branches:
                return solutions
            left, stale = branches.pop()
            if not self._propagate(left, stale):
                continue
            free = {
                quantity: parts
                for quantity, levels in left.items()
                if len(levels) > 1 and len(parts := _parts(levels, (kinds or {}).get(quantity))) > 1
            }
            if not free:
                solutions += self._steadiest(left)
                continue
            chosen = min(free, key=lambda quantity: len(free[quantity]))
            branches.extend(
                ({**left, chosen: part}, set(self._watchers.get(chosen, ())))
                for part in reversed(free[chosen])
            )
        raise TooManyChoices

    def _steadiest(self, left: dict[int, tuple[Level, ...]]) -> list[dict[int, Level]]:
        """One solution, if there is any, with its finite values steady where they can be."""
        free = [quantity for quantity, levels in left.items() if len(levels) > 1]
        if not free:
            return [{quantity: levels[0] for quantity, levels in left.items()}]
        chosen = min(free, key=lambda quantity: abs(left[quantity][0].infinite))
        for level in sorted(left[chosen], key=lambda level: abs(level.direction)):
            fixed = {**left, chosen: (level,)}
            consistent = self._propagate(fixed, set(self._watchers.get(chosen, ())))
            if consistent and (found := self._steadiest(fixed)):
                return found
        return []

    def allows(self, candidates: Candidates) -> bool:
        """Whether there is any solution."""
        left, every = dict(candidates), set(range(len(self._constraints)))
        return self._propagate(left, every) and bool(self._steadiest(left))

    def narrowed(self, candidates: Candidates, changed: Iterable[int]) -> Candidates:
        """The candidates that propagation from the `changed` quantities leaves."""
        left = dict(candidates)
        self._propagate(left, {n for q in changed for n in self._watchers.get(q, ())})
        return left

    def undecided(self, candidates: Candidates) -> list[int]:
        """The quantities that propagation alone leaves with a choice."""
        left = dict(candidates)
        consistent = self._propagate(left, set(range(len(self._constraints))))
        return [quantity for quantity, levels in left.items() if consistent and len(levels) > 1]

    def _propagate(self, left: dict[int, tuple[Level, ...]], stale: set[int]) -> bool:
        """Strike unsupported candidates from ``left``. False if some quantity has none."""

        def size(number: int) -> int:
            return prod(len(left[quantity]) for quantity in self._constraints[number][0].scope)

        while stale:
            number = min(stale, key=size)  # The cheapest first: it shrinks the others.
            constraint, known = self._constraints[number]
            scope = constraint.scope
            rows = allowed_rows(constraint.kind, scope, known, tuple(left[q] for q in scope))
            if not rows:
                self.conflict = constraint
                return False
            for quantity, column in zip(scope, zip(*rows, strict=True), strict=True):
                supported = set(column)
                if len(supported) < len(left[quantity]):
                    left[quantity] = tuple(level for level in left[quantity] if level in supported)
                    stale.update(self._watchers[quantity])
            stale.remove(number)
        return True
