"""Plain Python as C99, so that logic which runs in both is written once.

It knows dataclasses, and functions of assignments, ``if``, and ``for`` over a ``range``. A frozen
dataclass is constant. A local variable is a double, or a flag if it is given a condition, unless it
is annotated.
"""

import ast
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_origin

import numpy as np

_TYPES = {"float": "double", "int": "int", "bool": "int", "None": "void"}
_ARRAYS = {"list[float]": "double", "tuple[float, ...]": "const double"}
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "-", ast.Not: "!",
    ast.And: "&&", ast.Or: "||", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
_BUILT_INS = """\
static double {0}_min(double a, double b) {{ return b < a ? b : a; }}
static double {0}_max(double a, double b) {{ return b > a ? b : a; }}
static double {0}_abs(double a) {{ return a < 0 ? -a : a; }}"""


def layout(value: Any, size: int) -> np.dtype[Any]:
    """Returns how C lays out a `value` of dataclasses and lists, with reals of this `size`."""
    if isinstance(value, int | float):
        return np.dtype(f"f{size}" if isinstance(value, float) else "i4")
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    return np.dtype([(f"m{i}", layout(each, size)) for i, each in enumerate(value)], align=True)


class Translator:
    """Every C name that it makes begins with the `prefix`."""

    built_ins = _BUILT_INS

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._classes: dict[str, Any] = {}
        self._globals: dict[str, Any] = {}
        self._pointers: set[str] = set()
        self._declared: set[str] = set()

    def structures(self, instances: Sequence[Any]) -> str:
        """Returns the typedefs of some `instances` of one dataclass, with arrays that fit them all.

        Each tuple comes with its length, and a list with none.
        """
        cls, before, members = type(instances[0]), [], []
        self._classes[cls.__name__] = cls
        for field in dataclasses.fields(cls):
            values = [getattr(each, field.name) for each in instances]
            declarator, kind = field.name, field.type
            if get_origin(kind):
                members += [f"int n_{field.name};"] * (get_origin(kind) is tuple)
                declarator += f"[{max(map(len, values))}]"
                kind, values = kind.__args__[0], [v for each in values for v in each]  # type: ignore[union-attr]
            if dataclasses.is_dataclass(kind):
                before.append(self.structures(values))
            members.append(f"{self._type(kind.__name__)} {declarator};")  # type: ignore[union-attr]
        body = "".join(f"    {member}\n" for member in members)
        return "\n".join([*before, f"typedef struct {{\n{body}}} {self._type(cls.__name__)};"])

    def value(self, value: Any, indent: str = "\n") -> str:
        """Returns the initialiser of a `value`, with every digit."""
        if isinstance(value, int):
            return str(int(value))
        if isinstance(value, float):
            return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")
        if dataclasses.is_dataclass(value):
            parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
            value = [v for p in parts for v in ([len(p), p] if isinstance(p, tuple) else [p])]
        inner = indent + "    "
        items = [
            (inner if dataclasses.is_dataclass(each) else "") + self.value(each, inner)
            for each in value
        ]
        return "{" + ", ".join(items).replace(" \n", "\n") + "}"

    def functions(self, *functions: Callable[..., Any]) -> str:
        """Returns these `functions` as static ones, after all those that they call."""
        texts: dict[Any, str] = {None: self.built_ins.format(self.prefix)}

        def add(function: Any) -> None:
            for name in function.__code__.co_names:
                if callee := self._callee(function.__globals__.get(name)):
                    add(callee)
            texts[function] = texts.get(function) or self._function(function)

        for each in functions:
            add(each)
        return "\n\n".join(texts.values())

    def _callee(self, named: Any) -> Any:
        return named if inspect.isfunction(named) else None

    def _function(self, function: Any) -> str:
        node: Any = ast.parse(inspect.getsource(function)).body[0]
        self._globals, self._pointers, self._declared = function.__globals__, set(), set()
        name, arguments = f"{self.prefix}_{node.name.lstrip('_')}", ", ".join(self._arguments(node))
        head = f"static {_TYPES[ast.unparse(node.returns)]} {name}({arguments})"
        comment = ast.get_docstring(node)
        lines = (
            [f"/* {comment} */".replace("\n", "\n   ").replace("   \n", "\n")] if comment else []
        )
        return "\n".join([*lines, head, "{", *self._block(node.body[bool(comment) :]), "}"])

    def _arguments(self, node: Any) -> list[str]:
        return [self._declare(each.arg, each.annotation) for each in node.args.args]

    def _type(self, name: str) -> str:
        return _TYPES.get(name) or f"{self.prefix}_{name}"

    def _declare(self, name: str, annotation: ast.expr) -> str:
        self._declared.add(name)
        if (kind := ast.unparse(annotation)) in _ARRAYS:
            return f"{_ARRAYS[kind]} {name}[]"
        if kind in _TYPES:
            return f"{_TYPES[kind]} {name}"
        self._pointers.add(name)
        constant = "const " * self._classes[kind].__dataclass_params__.frozen
        return f"{constant}{self._type(kind)} *{name}"

    def _block(self, body: Sequence[ast.stmt]) -> Iterator[str]:
        outer = set(self._declared)
        yield from (f"    {line}" for node in body for line in self._statement(node))
        self._declared = outer

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        text = self._expression
        match node:
            case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as value):
                declared = self._declare(name, annotation)
                yield f"{declared} = {'&' * (name in self._pointers)}{text(value)};"
            case ast.Assign([ast.Name(name)], value) if name not in self._declared:
                kind = "bool" if isinstance(value, ast.Compare | ast.BoolOp) else "float"
                yield f"{self._declare(name, ast.Name(kind))} = {text(value)};"
            case ast.Assign(targets, value):
                yield " = ".join(map(text, [*targets, value])) + ";"
            case ast.AugAssign(target, operator, value):
                yield f"{text(target)} {_OPERATORS[type(operator)]}= {text(value)};"
            case ast.If(test, body, otherwise):
                yield from (f"if ({text(test)}) {{", *self._block(body))
                yield from ("} else {", *self._block(otherwise)) if otherwise else ()
                yield "}"
            case ast.For(ast.Name(i), ast.Call(ast.Name("range"), [stop]), body, []):
                yield from (f"for (int {i} = 0; {i} < {text(stop)}; {i}++) {{", *self._block(body))
                yield "}"
            case ast.Return(ast.expr() as value):
                yield f"return {text(value)};"
            case ast.Continue():
                yield "continue;"
            case ast.Expr(value):
                yield f"{text(value)};"
            case _:
                raise NotImplementedError(f"There is no C for {ast.unparse(node)}")

    def _expression(self, node: ast.expr) -> str:
        def operand(node: ast.expr) -> str:
            simple = isinstance(
                node, ast.Name | ast.Constant | ast.Attribute | ast.Subscript | ast.Call
            )
            return self._expression(node) if simple else f"({self._expression(node)})"

        def member(owner: ast.expr, name: str) -> str:
            return operand(owner) + ("->" if operand(owner) in self._pointers else ".") + name

        match node:
            case ast.Constant(value):
                return self.value(value)
            case ast.Name(name):
                constant = None if name in self._declared else self._globals.get(name)
                return name if constant is None else self.value(constant)
            case ast.Attribute(owner, name):
                return member(owner, name)
            case ast.Subscript(owner, index):
                return f"{operand(owner)}[{self._expression(index)}]"
            case ast.Call(ast.Name("len"), [ast.Attribute(owner, name)]):
                return member(owner, f"n_{name}")
            case ast.Call(ast.Name(name), arguments, []):
                given = ", ".join(map(self._expression, arguments))
                return f"{self.prefix}_{name.lstrip('_')}({given})"
            case ast.UnaryOp(sign, value):
                return _OPERATORS[type(sign)] + operand(value)
            case ast.BinOp(left, ast.Div(), right):  # Whole numbers divide as in Python.
                return f"(double){operand(left)} / {operand(right)}"
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return f"{operand(left)} {_OPERATORS[type(operator)]} {operand(right)}"
            case ast.BoolOp(joint, values):
                return f" {_OPERATORS[type(joint)]} ".join(map(operand, values))
            case ast.IfExp(test, body, otherwise):
                return f"{operand(test)} ? {operand(body)} : {operand(otherwise)}"
        raise NotImplementedError(f"There is no C for {ast.unparse(node)}")
