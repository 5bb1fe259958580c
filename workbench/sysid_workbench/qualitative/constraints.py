"""The constraints of Kuipers's QSIM, as tests on qualitative values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from sysid_workbench.qualitative.spaces import Level, sign

Correspondences = tuple[tuple[int, ...], ...]

#: The kinds that record landmarks which their variables reach together.
LEARNING = frozenset({"ADD", "MULT", "MINUS", "M+", "M-"})

#: The ``function`` of a MULT that stands for a division, whose scope starts with the quotient.
QUOTIENT = "/"


@dataclass(frozen=True)
class Constraint:
    """A constraint on the quantities numbered in ``scope``.

    ``correspondences`` are the ranks of landmarks known to satisfy it together; those of S+ and
    S- start with the two corners. ``function`` tells apart different functions of one shape.
    """

    kind: str
    scope: tuple[int, ...]
    correspondences: Correspondences = ()
    function: str = ""
    source: str = field(default="", compare=False)

    def describe(self, names: Sequence[str]) -> str:
        return f"{self.kind}({', '.join(names[index] for index in self.scope)})"


def _is_sum(a: int, b: int, total: int) -> bool:
    """Whether numbers with the signs of ``a`` and ``b`` can add up to the sign of ``total``."""
    return a * b < 0 or sign(total) == sign(a + b)


def _add(known: Correspondences, x: Level, y: Level, z: Level) -> bool:
    if not _is_sum(x.direction, y.direction, z.direction):
        return False
    if x.infinite or y.infinite or z.infinite:
        return _is_sum(x.infinite, y.infinite, z.infinite)
    return all(_is_sum(x.rank - p, y.rank - q, z.rank - r) for p, q, r in known)


def _mult(known: Correspondences, x: Level, y: Level, z: Level) -> bool:
    unbounded = bool(x.infinite or y.infinite)
    if unbounded and x.rank * y.rank == 0:
        return True
    if not _is_sum(y.rank * x.direction, x.rank * y.direction, z.direction):
        return False
    if sign(z.rank) != sign(x.rank * y.rank) or bool(z.infinite) != unbounded:
        return False
    return all(
        _is_sum(p * (x.rank - p), q * (y.rank - q), r * (z.rank - r))
        for p, q, r in known
        if p * x.rank > 0 and q * y.rank > 0
    )


def _monotone(slope: int, known: Correspondences, x: Level, y: Level) -> bool:
    return y.direction == slope * x.direction and all(
        sign(y.rank - q) == slope * sign(x.rank - p) for p, q in known
    )


def _saturating(slope: int, known: Correspondences, x: Level, y: Level) -> bool:
    (left, first), (right, last) = known[:2]
    if left < x.rank < right:
        return _monotone(slope, known, x, y)
    return y.direction == 0 and y.rank == (first if x.rank <= left else last)


def _derivative(known: Correspondences, x: Level, rate: Level) -> bool:
    # Any known pairs are bounds at which x stops, each with the way out.
    stopped = (x.rank, sign(rate.rank)) in known
    return x.direction == (0 if stopped else sign(rate.rank))


def _constant(known: Correspondences, x: Level) -> bool:
    # A number is a constant whose landmark is known.
    return x.direction == 0 and all(x.rank == p for (p,) in known)


#: Each test takes the corresponding values, then a level for each quantity in the scope.
TESTS: dict[str, Callable[..., bool]] = {
    "ADD": _add,
    "MULT": _mult,
    "MINUS": partial(_monotone, -1),
    "M+": partial(_monotone, 1),
    "M-": partial(_monotone, -1),
    "S+": partial(_saturating, 1),
    "S-": partial(_saturating, -1),
    "D/DT": _derivative,
    "CONSTANT": _constant,
}
