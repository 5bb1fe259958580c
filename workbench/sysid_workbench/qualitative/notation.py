"""Expressions and conditions to and from text.

Python's parser supplies a syntax tree, and only the nodes named here are turned into SymPy
objects. Nothing is ever evaluated.
"""

import ast
import keyword
import math
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import pairwise

import sympy
from sympy.printing.str import StrPrinter

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.symbols import (
    Expression,
    UnknownFunction,
    Variable,
    d,
    function_of,
    landmark,
)

MAX_DEPTH = 50
MAX_POWER = 8
BUILT_IN = {"d": d, "sqrt": sympy.sqrt}

_RELATIONS = {
    ast.Eq: sympy.Eq,
    ast.NotEq: sympy.Ne,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
}


def quoted(name: str) -> str:
    """``name`` as it is typed: in quotes, unless it is a plain word."""
    plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return name if plain and not keyword.iskeyword(name) else repr(name)


class _Writer(StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Expression) -> str:
        return quoted(symbol.name)

    def _print_Float(self, number: Expression) -> str:
        return repr(float(number))

    def _print_Function(self, call: Expression) -> str:
        name = call.func.__name__
        # Quotes tell a user's own "d" or "sqrt" from the built-in one.
        head = repr(name) if function_of(call) and name in BUILT_IN else quoted(name)
        return f"{head}({self.stringify(call.args, ', ')})"

    def _print_Relational(self, relation: Expression) -> str:
        return f"{write(relation.lhs)} {relation.rel_op} {write(relation.rhs)}"

    def _print_And(self, condition: Expression) -> str:
        return " and ".join(
            f"({write(part)})" if isinstance(part, sympy.Or) else write(part)
            for part in condition.args
        )

    def _print_Or(self, condition: Expression) -> str:
        return " or ".join(map(write, condition.args))


def write(expression: Expression) -> str:
    """An expression or a condition as text that `Reader` reads back."""
    return str(_Writer().doprint(expression))


def write_equation(equation: Expression) -> str:
    return f"{write(equation.lhs)} = {write(equation.rhs)}"


class Reader:
    """Reads one piece of text, given the variables and functions that were declared."""

    def __init__(
        self,
        text: str,
        variables: Mapping[str, Variable],
        functions: Mapping[str, UnknownFunction],
    ) -> None:
        self._text = text.strip()
        self._variables = variables
        self._functions = functions
        try:
            self._root = ast.parse(self._text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise QualitativeError(
                f'Cannot read "{self._text}". Check its brackets and operators, and put a name '
                "that is not a plain word in quotes."
            ) from None
        layer: list[ast.AST] = [self._root]
        for _ in range(MAX_DEPTH):
            layer = [child for node in layer for child in ast.iter_child_nodes(node)]
        if layer:
            raise QualitativeError(f"The expression is nested more than {MAX_DEPTH} levels deep.")

    def name(self) -> str:
        if (name := self._name(self._root)) is None:
            raise QualitativeError(f'"{self._text}" is not a plain name. Put it in quotes.')
        return name

    def expression(self) -> Expression:
        return self._expression(self._root)

    def condition(self) -> Expression:
        return self._condition(self._root)

    def _source(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._text, node) or self._text

    def _name(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name():
                return self._source(node)  # As typed: the parser would turn µ into μ.
            case ast.Constant(value=str(name)):
                return name
        return None

    def _expression(self, node: ast.expr) -> Expression:
        result = self._unchecked(node)
        # Checked at every node, or a tower of powers would take forever to work out.
        for number in result.atoms(sympy.Number, type(sympy.zoo)):
            parts = (number.p, number.q) if number.is_Rational else (number,)
            if not number.is_finite or not all(math.isfinite(sympy.Float(p, 15)) for p in parts):
                raise QualitativeError(f'"{self._source(node)}" is infinite or out of range.')
        return result

    def _unchecked(self, node: ast.expr) -> Expression:
        if (name := self._name(node)) is not None:
            if name not in self._variables:
                raise QualitativeError(
                    f'The variable "{name}" is not declared. '
                    f'Add a line such as "variable {quoted(name)}: 0 inf".'
                )
            return self._variables[name]
        match node:
            case ast.Constant(value=int(number)) if not isinstance(number, bool):
                return sympy.Integer(number)
            case ast.Constant(value=float(number)):
                return sympy.Float(number)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._expression(operand)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._expression(left) + self._expression(right)
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return self._expression(left) + sympy.Mul(-1, *self._factors(right))
            case ast.BinOp(op=ast.Mult() | ast.Div()) | ast.UnaryOp(op=ast.USub()):
                return sympy.Mul(*self._factors(node))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                power = self._expression(right)
                if power.is_Number and abs(power) <= MAX_POWER:
                    return self._expression(left) ** power
            case ast.Call(func=head, args=[argument], keywords=[]):
                return self._call(head, self._expression(argument))
        raise QualitativeError(
            f'The expression "{self._source(node)}" is not supported. Use + - * /, powers up to '
            f"**{MAX_POWER}, d(), sqrt() and declared functions of one argument."
        )

    def _factors(self, node: ast.expr) -> Iterator[Expression]:
        """A product's factors. Multiplied in pairs, a sign or number would spread over a sum."""
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                yield sympy.Integer(-1)
                yield from self._factors(operand)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as operator, right=right):
                yield from self._factors(left)
                for factor in self._factors(right):
                    yield factor if isinstance(operator, ast.Mult) else sympy.Pow(factor, -1)
            case _:
                yield self._expression(node)

    def _call(self, head: ast.expr, argument: Expression) -> Expression:
        name = self._name(head) or self._source(head)
        if isinstance(head, ast.Name) and name in BUILT_IN:
            return BUILT_IN[name](argument)
        if name not in self._functions:
            raise QualitativeError(
                f'The function "{name}" is not declared. '
                f'Add a line such as "increasing {quoted(name)}: (0, 0)".'
            )
        return self._functions[name](argument)

    def _condition(self, node: ast.expr) -> Expression:
        match node:
            case ast.BoolOp(op=operator, values=parts):
                join = sympy.And if isinstance(operator, ast.And) else sympy.Or
                return join(*map(self._condition, parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return sympy.Not(self._condition(operand))
            case ast.Compare(left=left, ops=operators, comparators=rest) if all(
                type(operator) in _RELATIONS for operator in operators
            ):
                sides = pairwise([left, *rest])
                return sympy.And(
                    *(
                        _RELATIONS[type(operator)](*self._sides(*pair), evaluate=False)
                        for operator, pair in zip(operators, sides, strict=True)
                    )
                )
        raise QualitativeError(
            f'"{self._source(node)}" is not a condition. Compare with == != < <= > >=, and '
            'combine with "and", "or" and "not".'
        )

    def _sides(self, left: ast.expr, right: ast.expr) -> tuple[Expression, Expression]:
        first, second = self._side(left), self._side(right)
        # A name that is both a variable and a landmark of the left side means the landmark.
        if isinstance(first, Variable) and (name := self._name(right)) in first.space.landmarks:
            second = landmark(str(name))
        return first, second

    def _side(self, node: ast.expr) -> Expression:
        name = "-inf" if self._source(node) == "-inf" else self._name(node)
        if name is not None and name not in self._variables:
            return landmark(name)
        return self._expression(node)
