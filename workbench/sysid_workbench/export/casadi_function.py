"""A model's step as a CasADi function, translated from its symbolic form."""

import operator
from functools import reduce
from typing import Any

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.symbolic import symbolic_form
from sysid_workbench.export.view import DynamicsView
from sysid_workbench.registry.loading import import_extra

_SAME = "exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf sign floor"
_RENAMED = {"Abs": "fabs", "Min": "fmin", "Max": "fmax", "ceiling": "ceil", "atan2": "atan2"}
_LOGIC = {"And": "logic_and", "Or": "logic_or", "Not": "logic_not"}
_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def casadi_function(view: DynamicsView) -> Any:
    casadi = import_extra("casadi", "casadi")
    form = symbolic_form(view, measured=not view.can_simulate)
    sides = {"x": form.states, "u": form.inputs} | (
        {"measured": form.measured} if form.measured else {}
    )
    arguments = [casadi.SX.sym(name, len(symbols)) for name, symbols in sides.items()]
    known = dict(zip(form.parameters, map(casadi.SX, view.theta.tolist()), strict=True))
    for symbols, vector in zip(sides.values(), arguments, strict=True):
        known |= {symbol: vector[i] for i, symbol in enumerate(symbols)}
    names = {name: name for name in _SAME.split()} | _RENAMED | _LOGIC

    def written(e: Any) -> Any:
        if e not in known:
            known[e] = translated(e, type(e).__name__)
        return known[e]

    def translated(e: Any, kind: str) -> Any:
        if e.is_Atom and not e.is_Symbol:
            return casadi.SX(float(bool(e) if e.is_Boolean else e))
        if kind == "Piecewise":
            pieces = [(written(test), written(value)) for value, test in reversed(e.args)]
            return reduce(
                lambda other, piece: casadi.if_else(*piece, other), pieces, casadi.SX.nan()
            )
        parts = list(map(written, e.args))
        if kind == "ITE":
            return casadi.if_else(*parts)
        if e.is_Relational:
            return getattr(casadi, _RELATIONS[e.rel_op])(*parts)
        if kind in ("Add", "Mul", "Pow"):
            return reduce(getattr(operator, kind.lower()), parts)
        if kind not in names:
            raise WorkbenchError(f'The model cannot be written for CasADi, which lacks "{kind}".')
        function = getattr(casadi, names[kind])
        return reduce(function, parts) if parts[1:] else function(*parts)

    for symbol, value in form.definitions:
        known[symbol] = written(value)
    results = [casadi.vertcat(*map(written, each)) for each in (form.next_state, form.outputs)]
    return casadi.Function("step", arguments, results, list(sides), ["next_x", "y"])
