"""One sample of a system with its derivatives, as C, from the symbolic form of its blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy

from sysid_workbench.arrays import Array
from sysid_workbench.engine import tape as operations
from sysid_workbench.engine.algebra import FUNCTIONS, Symbolic
from sysid_workbench.engine.system import System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.engine.tracing import one_sample
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.symbolic import Definitions


def sample_with_slopes(
    system: System, entries: Sequence[int], to_x: Array, to_u: Array, to_y: Array
) -> list[str]:
    """Returns statements that read x, u and what is fed, and write the outputs y and the next x.

    The state, the inputs and the outputs move with some unknowns by `to_x`, `to_u` and `to_y`. The
    derivatives by those go to c for the outputs, and to s for the next state's `entries`.
    """
    n_x, n_u, n_y = len(system.delays), system.n_inputs + 1, len(system.outputs)
    writer = Writer(n_x + n_u + n_y)
    following, outputs = _traced(system, writer)
    moves, results = [*to_x.tolist(), *to_u.tolist()], dict[str, Any]()

    def slopes(value: Any) -> list[Any]:
        own = list(zip(writer.gradient([value], [1.0]), moves, strict=False))
        return [sum(slope * move[k] for slope, move in own) for k in range(to_x.shape[1])]

    rows = {
        "y": outputs,
        "c": [
            a + b
            for y, row in zip(outputs, to_y.tolist(), strict=True)
            for a, b in zip(slopes(y), row, strict=True)
        ],
        "s": [slope for i in entries for slope in slopes(following[i])],
    }
    for name, values in rows.items():
        results |= {f"{name}[{k}]": value for k, value in enumerate(values)}
    results |= {f"x[{i}]": following[i] for i in reversed(range(n_x))}
    names = [f"{a}[{i}]" for a, n in (("x", n_x), ("u", n_u), ("fed", n_y)) for i in range(n)]
    return list(_statements(writer.finish(results.values()), names, list(results)))


def _traced(system: System, writer: Writer) -> tuple[list[Any], list[Any]]:
    """By way of SymPy, which is all that a plugin's symbolic form need know."""
    n_x, n_y, definitions = len(system.delays), len(system.outputs), Definitions()
    symbols, given = sympy.symbols(f"a:{len(writer.inputs)}"), sympy.symbols(f"given:{n_y}")
    values = dict(zip(symbols, writer.inputs, strict=True))
    values |= {flag: y**2 + 1 for flag, y in zip(given, writer.inputs[-n_y:], strict=True)}

    def fed(j: int, own: Any) -> Any:
        return Symbolic().select(given[j], symbols[j - n_y], own)  # NaN is above nothing.

    def known(e: Any) -> Any:
        if isinstance(e, sympy.Piecewise):
            found = 0.0
            for value, test in reversed(e.args):
                found = chosen(test, writer.write(value, known), found)
            return found
        if e.is_Symbol and e in values:
            return values[e]
        if isinstance(e, sympy.logic.boolalg.Boolean | sympy.Tuple) and not e.is_Symbol:
            return 0.0  # A part of a Piecewise, which is read as a whole.
        raise WorkbenchError(f'An observer cannot be written as C with "{e}" in its equations.')

    def chosen(test: Any, value: Any, otherwise: Any) -> Any:
        if not test.is_Relational:
            return value if test == sympy.true else known(sympy.Symbol(str(test)))
        above = writer.write(test.gts, known) - writer.write(test.lts, known)
        strict = test.rel_op in "<>"
        return (
            writer.select(above, value, otherwise)
            if strict
            else writer.select(-above, otherwise, value)
        )

    both = one_sample(system, symbols[:n_x], symbols[n_x:-n_y], fed, {}, definitions.define)
    following, outputs = ([*map(sympy.sympify, each)] for each in both)
    for symbol, expression in definitions.needed(following + outputs):
        values[symbol] = writer.write(expression, known)
    return [writer.write(e, known) for e in following], [writer.write(e, known) for e in outputs]


def _statements(tape: Tape, inputs: list[str], outputs: list[str]) -> Iterator[str]:
    r, needed = list(inputs), tape.needed(tape.outputs)
    for own, (operation, a, b, c) in enumerate(tape.code.tolist(), tape.n_inputs):
        if operation == operations.NUMBER:
            r.append(f"({a!r})" if a < 0 else repr(a))
            continue
        r.append(f"v{own}")
        if own in needed:
            yield f"const double v{own} = {_operation(int(operation), r[int(a)], b, c, r)};"
    written = set()
    for name, i in zip(outputs, tape.outputs, strict=True):
        if r[i] in written:  # An entry of the state is only passed on, after it has been replaced.
            yield f"const double v{i} = {r[i]};"
            r[i] = f"v{i}"
        written.add(name)
    yield from (f"{name} = {r[i]};" for name, i in zip(outputs, tape.outputs, strict=True))


def _operation(operation: int, x: str, b: float, c: float, r: list[str]) -> str:
    match operation:
        case operations.ADD | operations.MULTIPLY:
            return f"{x} {'+' if operation == operations.ADD else '*'} {r[int(b)]}"
        case operations.CHAIN:
            return f"{x} == 0.0 ? 0.0 : {x} * {r[int(b)]}"
        case operations.SELECT:
            return f"{x} > 0.0 ? {r[int(b)]} : {r[int(c)]}"
        case operations.POWER if b == int(b):
            return {-1: f"1.0 / {x}", 2: f"{x} * {x}"}.get(int(b), f"pow({x}, {b!r})")
        case operations.POWER:
            return f"sqrt(fmax({x}, 0.0))" if b == 0.5 else f"pow(fmax({x}, 0.0), {b!r})"
    return f"{'exp' if operation == operations.EXP else FUNCTIONS[int(b)]}({x})"
