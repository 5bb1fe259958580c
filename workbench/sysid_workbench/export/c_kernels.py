"""Compiled kernels as C99, so that arithmetic which runs in both is written once.

Beyond what `Translator` knows, they may use arrays of one or two dimensions, named tuples of those,
and `row_of` and `view`. An array becomes a pointer with its shape, and always holds reals.
"""

import ast
from collections.abc import Iterator
from typing import Any

from sysid_workbench.export.c_translation import Translator

_BUILT_INS = """\
static {0}_array {0}_view({0}_array a, int first, int n)
{{
    const {0}_array part = {{a.v + first, n, 1}};
    return part;
}}

static {0}_array {0}_row_of({0}_array a, int i) {{ return {0}_view(a, i * a.m, a.m); }}"""


class KernelTranslator(Translator):
    """Translates kernels that read these named `tuples`."""

    built_ins = _BUILT_INS

    def __init__(self, prefix: str, *tuples: Any) -> None:
        super().__init__(prefix)
        self._tuples = {each.__name__: each for each in tuples}
        self._kinds: dict[str, str] = {}

    def types(self) -> str:
        """Returns the typedefs of an array, and of the tuples."""
        lines = [f"typedef struct {{ double *v; int n, m; }} {self.prefix}_array;"]
        for name, cls in self._tuples.items():
            members = "".join(f"    {self._c(self._field(name, f))} {f};\n" for f in cls._fields)
            lines.append(f"typedef struct {{\n{members}}} {self.prefix}_{name};")
        return "\n".join(lines)

    def kernels(self, *kernels: Any) -> str:
        """Returns these `kernels` as static functions, after all those that they call."""
        return self.functions(*(each.py_func for each in kernels))

    def _callee(self, named: Any) -> Any:
        return getattr(named, "py_func", None)

    def _field(self, owner: str, name: str) -> str:
        return "double" if self._tuples[owner].__annotations__[name] is float else "array"

    def _c(self, kind: str) -> str:
        if kind in self._tuples:
            return f"const {self.prefix}_{kind} *"
        return f"{self.prefix}_array" if kind == "array" else kind

    def _typed(self, name: str, kind: str) -> str:
        self._kinds[name] = kind
        self._declared.add(name)
        self._pointers |= {name} if kind in self._tuples else set()
        return f"{self._c(kind)} {name}".replace("* ", "*")

    def _arguments(self, node: Any) -> list[str]:
        """A plain tuple has the type that it is unpacked into."""
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and each.args)
        unpacked = {ast.unparse(call.args[0]): ast.unparse(call.func) for call in calls}
        plain = {"Array": "array", "float": "double", "int": "int"}
        return [
            self._typed(a.arg, unpacked.get(f"*{a.arg}") or plain[ast.unparse(a.annotation)])
            for a in node.args.args
        ]

    def _kind(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name) if name in self._declared:
                return self._kinds[name]
            case ast.Constant(int()) | ast.Call(ast.Name("len")):
                return "int"
            case ast.Subscript(ast.Attribute(_, "shape")):
                return "int"
            case ast.Attribute(owner, name) if self._kind(owner) in self._tuples:
                return self._field(self._kind(owner), name)
            case ast.Call(ast.Name("row_of" | "view")):
                return "array"
            case ast.Call(ast.Name(name), [ast.Starred()]):
                return name
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
                return "int" if self._kind(left) == self._kind(right) == "int" else "double"
        return "double"

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        text = self._expression
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for k, (target, value) in enumerate(zip(targets, values, strict=True)):
                    read = {ast.unparse(each) for each in ast.walk(value)}
                    assert read.isdisjoint(map(ast.unparse, targets[:k])), "C assigns in turn."
                    yield from self._statement(ast.Assign([target], value))
            case ast.Assign([ast.Name(name)], value) if name not in self._declared:
                yield f"{self._typed(name, self._kind(value))} = {text(value)};"
            case ast.For(ast.Name(i), ast.Call(ast.Name("range"), [*first, stop]), body, []):
                start = text(first[0]) if first else 0
                yield f"for ({self._typed(i, 'int')} = {start}; {i} < {text(stop)}; {i}++) {{"
                yield from (*self._block(body), "}")
            case ast.For(ast.Name(name), ast.Tuple([one, other]), body, []):
                yield "for (int turn = 0; turn < 2; turn++) {"
                yield f"    {self._typed(name, 'double')} = turn ? {text(other)} : {text(one)};"
                yield from (*self._block(body), "}")
            case _:
                yield from super()._statement(node)

    def _expression(self, node: ast.expr) -> str:
        text = self._expression

        def index(node: ast.expr) -> str:
            return text(node) if self._kind(node) == "int" else f"(int){text(node)}"

        match node:
            case ast.Attribute(ast.Name("np"), "nan"):
                return "NAN"
            case ast.Call(ast.Name(), [ast.Starred(whole)]):
                return text(whole)
            case ast.Call(ast.Name("len"), [array]):
                return f"{text(array)}.n"
            case ast.Call(ast.Name("abs"), [value]):
                return f"fabs({text(value)})"
            case ast.BinOp(value, ast.Pow(), ast.Constant(0.5)):
                return f"sqrt({text(value)})"
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(1)):
                return f"{text(array)}.m"
            case ast.Subscript(array, ast.Tuple([row, column])):
                return f"{text(array)}.v[({index(row)}) * {text(array)}.m + {index(column)}]"
            case ast.Subscript(array, ast.UnaryOp(ast.USub(), back)):
                return f"{text(array)}.v[{text(array)}.n - ({index(back)})]"
            case ast.Subscript(array, place):
                return f"{text(array)}.v[{index(place)}]"
        return super()._expression(node)
