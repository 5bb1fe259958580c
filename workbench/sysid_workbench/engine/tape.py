"""Formulas as data: a list of operations, which NumPy, SymPy and the compiler all read."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.algebra import FUNCTIONS, Algebra, Numeric, Symbolic
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.storable import storable

NUMBER, PARAMETER, ADD, MULTIPLY, POWER, EXP, CURVE, SATURATING, SELECT, FUNCTION, CHAIN = range(11)
"""CHAIN multiplies, but gives 0 for a first factor of 0: a branch not taken may hold infinity."""

Row = tuple[int, float, float, float]


@storable("workbench.Tape")
@dataclass(frozen=True, eq=False)
class Tape:
    """A formula. The first `n_inputs` registers hold its inputs, and some are its `outputs`.

    Each row (operation, a, b, c) of the `code`, shape (rows, 4), fills one more register. a is a
    number, a parameter's index or a register. b is a second register, an exponent or a function's
    place. A curve's c knots lie in the registers from b on: all their x, and then all their y.
    """

    n_inputs: int
    code: Array
    outputs: tuple[int, ...]

    def __post_init__(self) -> None:
        # Machine code checks no bounds, so a damaged file must be stopped here.
        operation, a, b, c = self.code.T
        own, curve = self.n_inputs + np.arange(len(a)), np.isin(operation, (CURVE, SATURATING))
        reads: list[tuple[Any, Any, Any]] = [  # An index, what it must be below, and where.
            (np.array(self.outputs), self.n_inputs + len(a), True),
            (operation, CHAIN + 1, True),
            (a, np.where(operation == PARAMETER, np.inf, own), operation != NUMBER),
            (b, own, curve | np.isin(operation, (ADD, MULTIPLY, CHAIN, SELECT))),
            (b, len(FUNCTIONS), operation == FUNCTION),
            (c, own, operation == SELECT),
            (c - 2, own, curve),
            (b + 2 * c - 1, own, curve),
        ]
        if any(
            (~((i >= 0) & (i < end) & (i == np.floor(i))) & used).any() for i, end, used in reads
        ):
            raise WorkbenchError("The model is wired wrongly: a formula reads what it lacks.")

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tape) and self._content == other._content

    @cached_property
    def _content(self) -> tuple[object, ...]:
        return self.n_inputs, self.code.tobytes(), self.outputs

    @cached_property
    def n_parameters(self) -> int:
        """How many parameters it reads."""
        return int(self.code[self.code[:, 0] == PARAMETER, 1].max(initial=-1)) + 1

    def needed(self, results: Iterable[int]) -> set[int]:
        """Returns the registers on which these `results` depend, and the results."""
        found = set(results)
        for own, row in reversed(list(enumerate(self.code.tolist(), self.n_inputs))):
            found.update(map(int, _operands(row)) if own in found else ())
        return found

    def reached(self, inputs: Iterable[int]) -> set[int]:
        """Returns the registers that depend on these `inputs`, and the inputs."""
        found = set(inputs)
        for own, row in enumerate(self.code.tolist(), self.n_inputs):
            found.update(() if found.isdisjoint(_operands(row)) else (own,))
        return found

    def run(
        self,
        x: Sequence[Any],
        p: Sequence[Any],
        algebra: Algebra,
        shared: Callable[[Any], Any] | None = None,
    ) -> list[Any]:
        """Returns the outputs for the inputs `x` and the parameters `p`, in an `algebra`.

        Each value that is used more than once passes through any function `shared`.
        """
        r, rows = list(x), self.code.tolist()
        uses = Counter(register for row in rows for register in _operands(row)) if shared else {}
        for row in rows:
            value = _value(row, r, p, algebra)
            r.append(shared(value) if shared and uses.get(len(r), 0) > 1 else value)
        return [r[i] for i in self.outputs]

    def evaluate(self, x: Array, p: Sequence[float] | Array = ()) -> Array:
        """Returns the outputs for each row of `x`, shape (rows, inputs), and parameters `p`."""
        with np.errstate(all="ignore"):
            columns = self.run(list(x.T), list(p), Numeric())
        return np.column_stack([np.broadcast_to(column, len(x)) for column in columns])


def _operands(row: Sequence[float]) -> Sequence[float]:
    operation = row[0]
    if operation in (NUMBER, PARAMETER):
        return ()
    return row[1 : 4 if operation == SELECT else 3 if operation in (ADD, MULTIPLY, CHAIN) else 2]


def _value(row: Sequence[float], r: list[Any], p: Sequence[Any], algebra: Algebra) -> Any:
    operation, a, b, c = row
    if operation in (NUMBER, PARAMETER):
        # A whole number keeps SymPy from printing -1.0*x.
        return p[int(a)] if operation == PARAMETER else -1 if a == -1 else a
    x = r[int(a)]
    if operation in (ADD, MULTIPLY, CHAIN):
        return x + r[int(b)] if operation == ADD else x * r[int(b)]
    if operation == POWER:
        return algebra.power(x, b)
    if operation in (EXP, FUNCTION):
        return algebra.call("exp" if operation == EXP else FUNCTIONS[int(b)], x)
    if operation == SELECT:
        return algebra.select(x, r[int(b)], r[int(c)])
    xs, ys = r[int(b) : int(b + c)], r[int(b + c) : int(b + 2 * c)]
    return algebra.curve(algebra.clip(x, xs[0], xs[-1]) if operation == SATURATING else x, xs, ys)


class Writer(Algebra):
    """Records a `Tape` from arithmetic on its `inputs`, of which there are `n_inputs`.

    >>> writer = Writer(1)
    >>> writer.finish([writer.inputs[0] ** 2 + 1]).evaluate(np.array([[3.0]]))
    array([[10.]])
    """

    def __init__(self, n_inputs: int) -> None:
        self.inputs = [Register(self, i) for i in range(n_inputs)]
        self._rows: dict[Row, Register] = {}

    def parameter(self, index: int) -> "Register":
        """Returns the parameter with this `index`."""
        return self._emit(PARAMETER, index)

    def call(self, name: str, x: Any) -> Any:
        if not isinstance(x, Register):
            return float(Numeric().call(name, x))
        if name == "exp":
            return self._emit(EXP, x.index)
        return self._emit(FUNCTION, x.index, FUNCTIONS.index(name))

    def select(self, test: Any, above: Any, otherwise: Any) -> Any:
        if not isinstance(test, Register) or above == otherwise:
            return otherwise if isinstance(test, Register) or not test > 0 else above
        return self._emit(SELECT, test.index, self._index(above), self._index(otherwise))

    def power(self, x: Any, exponent: float) -> Any:
        if not isinstance(x, Register):
            return float(Numeric().power(x, exponent))
        return 1.0 if not exponent else x if exponent == 1 else self._emit(POWER, x.index, exponent)

    def knotted(self, x: Any, first: "Register", count: int, saturating: bool) -> "Register":
        """Returns a `curve` at `x` whose `count` knots are the inputs from `first` on.

        One that is `saturating` is flat beyond them.
        """
        return self._emit(SATURATING if saturating else CURVE, self._index(x), first.index, count)

    def write(self, e: Any, known: Callable[[Any], Any]) -> Any:
        """Returns the SymPy expression `e`, whose symbols and other functions are `known`."""
        name = type(e).__name__
        if e.is_number:
            return float(e)
        if e.is_Pow and e.exp.is_number:
            return self.power(self.write(e.base, known), float(e.exp))
        if not (
            e.is_Add
            or e.is_Mul
            or e.is_Pow
            or str(type(e).__module__).startswith("sympy.functions")
        ):
            return known(e)
        x, *others = (self.write(argument, known) for argument in e.args)
        if e.is_Add or e.is_Mul:
            return reduce(operator.add if e.is_Add else operator.mul, others, x)
        if e.is_Pow:
            return self.select(x, self.call("exp", others[0] * self.call("log", x)), 0.0)
        if name in ("Min", "Max"):
            for other in others:
                x = self.clip(x, None, other) if name == "Min" else self.clip(x, other, None)
            return x
        if name in ("Abs", "sign"):
            return self.select(
                x, *((x, -x) if name == "Abs" else (1.0, self.select(-x, -1.0, 0.0)))
            )
        return self.call(name, x) if name in ("exp", *FUNCTIONS) else known(e)

    def gradient(self, outputs: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
        """Returns the derivatives of Σ `weights`·`outputs` by the inputs, by a reverse sweep."""
        slopes: dict[int, Any] = {}

        def add(index: float, term: Any) -> None:
            slopes[int(index)] = slopes.get(int(index), 0.0) + term

        rows = list(self._rows.items())
        for output, weight in zip(outputs, weights, strict=True):
            add(self._index(output), weight)
        values = [*self.inputs, *(row[1] if row[0] == NUMBER else own for row, own in rows)]
        for (operation, a, b, c), own in reversed(rows):
            slope = slopes.get(own.index, 0.0)
            if slope == 0 or operation in (NUMBER, PARAMETER):
                continue
            x = values[int(a)]
            if operation == ADD:
                add(a, slope)
                add(b, slope)
            elif operation == SELECT:
                add(b, self.select(x, slope, 0.0))
                add(c, self.select(x, 0.0, slope))
            elif operation in (MULTIPLY, CHAIN):
                for index, factor in ((a, values[int(b)]), (b, x)):
                    if isinstance(values[int(index)], Register):
                        add(index, self._chain(slope, factor))
            else:
                add(a, self._chain(slope, self._slope(operation, x, b, own)))
        return [slopes.get(each.index, 0.0) for each in self.inputs]

    def finish(self, outputs: Iterable[Any]) -> Tape:
        """Returns the tape with these `outputs`."""
        indices = tuple(map(self._index, outputs))
        code = np.array(list(self._rows), dtype=float).reshape(-1, 4)
        return Tape(len(self.inputs), code, indices)

    def _slope(self, operation: int, x: Any, b: float, own: "Register") -> Any:
        if operation == EXP:
            return own
        if operation == POWER:
            slope = b * self.power(x, b - 1)
            return slope if b == int(b) else self.select(x, slope, 0.0)
        assert operation == FUNCTION, "Run a tape with curves through a writer, which expands them."
        return self.write(_derivative(FUNCTIONS[int(b)]), lambda _: x)

    def _chain(self, slope: Any, factor: Any) -> Any:
        if isinstance(slope, Register) and isinstance(factor, Register):
            return self._emit(CHAIN, slope.index, factor.index)
        return slope * factor

    def _emit(self, operation: int, a: float, b: float = 0, c: float = 0) -> "Register":
        """Nothing is computed twice."""
        if (row := (operation, a, b, c)) not in self._rows:
            self._rows[row] = Register(self, len(self.inputs) + len(self._rows))
        return self._rows[row]

    def _index(self, term: Any) -> int:
        return (term if isinstance(term, Register) else self._emit(NUMBER, float(term))).index


@cache
def _derivative(name: str) -> Any:
    import sympy

    x = sympy.Symbol("x")
    return getattr(sympy, name)(x).diff(x)


def algebra_of(values: Iterable[Any]) -> Algebra:
    """Returns the algebra of these `values`: the writer of any register, or else SymPy's."""
    return next((each.writer for each in values if isinstance(each, Register)), None) or Symbolic()


class Register:
    """The value at an `index` of the tape that a `writer` is recording."""

    __slots__ = ("index", "writer")
    __array_ufunc__ = None  # NumPy's numbers then leave the arithmetic to this class.

    def __init__(self, writer: Writer, index: int) -> None:
        self.writer, self.index = writer, index

    def __add__(self, other: Any) -> Any:
        if other == 0:
            return self
        return self.writer._emit(ADD, self.index, self.writer._index(other))

    def __mul__(self, other: Any) -> Any:
        if other == 0 or other == 1:
            return self if other else 0.0
        return self.writer._emit(MULTIPLY, self.index, self.writer._index(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * other**-1

    def __rtruediv__(self, other: Any) -> Any:
        return self**-1 * other

    def __pow__(self, exponent: float) -> Any:
        return self.writer.power(self, exponent)
