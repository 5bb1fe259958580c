"""Formulas as data: a list of operations, which NumPy, SymPy and the kernels all read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sysid_workbench.plugin_api import Array, WorkbenchError, storable

NUMBER, PARAMETER, ADD, MULTIPLY, POWER, EXP, CURVE, SATURATING = range(8)


@dataclass(frozen=True)
class Algebra:
    """The operations that arrays and SymPy expressions do not spell alike."""

    exp: Callable[[Any], Any]
    clip: Callable[[Any, Any, Any], Any]
    """``clip(x, low, high)``, where a bound may be None."""
    curve: Callable[[Any, Sequence[Any], Sequence[Any]], Any]
    """Straight pieces through the knots, of which the first and the last go on for ever."""


@storable("workbench.Tape")
@dataclass(frozen=True, eq=False)
class Tape:
    """The first registers hold the inputs, and each row (operation, a, b, c) fills one more.

    `a` is a number, a parameter's index or a register. `b` is a second register or an exponent.
    A curve's c knots lie in the registers from b on: all their x, and then all their y.
    """

    n_inputs: int
    code: Array
    outputs: tuple[int, ...]

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a damaged file must be stopped here.
        reads: list[tuple[float, float]] = [(out, self.n_registers) for out in self.outputs]
        for own, (operation, a, b, c) in enumerate(self.code.tolist(), self.n_inputs):
            reads += [(operation, SATURATING + 1)]
            reads += ([(a, own)] if operation >= ADD else []) + (
                [(a, np.inf)] if operation == PARAMETER else []
            )
            reads += [(b, own)] if operation in (ADD, MULTIPLY) else []
            reads += [(b, own), (c - 2, own), (b + 2 * c - 1, own)] if operation >= CURVE else []
        if not all(0 <= index < end and index == int(index) for index, end in reads):
            raise WorkbenchError("The model is wired wrongly: a formula reads what it lacks.")

    @property
    def n_registers(self) -> int:
        return self.n_inputs + len(self.code)

    @property
    def n_parameters(self) -> int:
        return int(self.code[self.code[:, 0] == PARAMETER, 1].max(initial=-1)) + 1

    def flat(self) -> Array:
        """The form that the kernels read."""
        head = [self.n_inputs, len(self.code), len(self.outputs)]
        return np.concatenate([head, self.outputs, self.code.ravel()])

    def run(self, x: Sequence[Any], p: Array, algebra: Algebra) -> list[Any]:
        """The outputs for these inputs and parameters."""
        r = list(x)
        for operation, a, b, c in self.code.tolist():
            if operation in (NUMBER, PARAMETER):
                r.append(a if operation == NUMBER else p.tolist()[int(a)])
            elif operation in (ADD, MULTIPLY):
                r.append(r[int(a)] + r[int(b)] if operation == ADD else r[int(a)] * r[int(b)])
            elif operation == POWER:
                whole = b == int(b)
                r.append(r[int(a)] ** int(b) if whole else algebra.clip(r[int(a)], 0.0, None) ** b)
            elif operation == EXP:
                r.append(algebra.exp(r[int(a)]))
            else:
                xs, ys = r[int(b) : int(b + c)], r[int(b + c) : int(b + 2 * c)]
                ends = (xs[0], xs[-1]) if operation == SATURATING else (None, None)
                r.append(algebra.curve(algebra.clip(r[int(a)], *ends), xs, ys))
        return [r[i] for i in self.outputs]


class Writer:
    """Records a tape from arithmetic on its `inputs`."""

    def __init__(self, n_inputs: int) -> None:
        self.inputs = [Register(self, i) for i in range(n_inputs)]
        self._rows: dict[tuple[float, ...], Register] = {}

    def emit(self, operation: int, a: float, b: float = 0, c: float = 0) -> "Register":
        """The register that holds this result. Nothing is computed twice."""
        new = Register(self, len(self.inputs) + len(self._rows))
        return self._rows.setdefault((operation, a, b, c), new)

    def register(self, value: "Term") -> "Register":
        return value if isinstance(value, Register) else self.emit(NUMBER, float(value))

    def finish(self, outputs: Iterable["Term"]) -> Tape:
        indices = tuple(self.register(output).index for output in outputs)
        code = np.array(list(self._rows), dtype=float).reshape(-1, 4)
        return Tape(len(self.inputs), code, indices)


@dataclass(frozen=True)
class Register:
    writer: Writer
    index: int

    def __add__(self, other: "Term") -> "Register":
        return self.writer.emit(ADD, self.index, self.writer.register(other).index)

    def __mul__(self, other: "Term") -> "Register":
        return self.writer.emit(MULTIPLY, self.index, self.writer.register(other).index)

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, exponent: float) -> "Register":
        return self.writer.emit(POWER, self.index, exponent)

    def exp(self) -> "Register":
        return self.writer.emit(EXP, self.index)


Term = Register | float


def _numeric_curve(x: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    lines = _lines(x, xs, ys)
    return np.select([x < end for end in xs[1:]], lines, lines[-1])


def _lines(x: Any, xs: Sequence[Any], ys: Sequence[Any]) -> list[Any]:
    pieces = pairwise(zip(xs, ys, strict=True))
    return [y0 + (y1 - y0) / (x1 - x0) * (x - x0) for (x0, y0), (x1, y1) in pieces]


NUMERIC = Algebra(
    np.exp,
    lambda x, low, high: x if low is None and high is None else np.clip(x, low, high),
    _numeric_curve,
)


def symbolic_algebra() -> Algebra:
    import sympy

    def clip(x: Any, low: Any, high: Any) -> Any:
        x = x if low is None else sympy.Max(x, low, evaluate=False)
        return x if high is None else sympy.Min(x, high, evaluate=False)

    def curve(x: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
        lines = _lines(x, xs, ys)
        tests = [*(sympy.Lt(x, end, evaluate=False) for end in xs[1:-1]), True]
        return sympy.Piecewise(*zip(lines, tests, strict=True))

    return Algebra(sympy.exp, clip, curve)
