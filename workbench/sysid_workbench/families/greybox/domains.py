"""Where the equations cannot be evaluated: roots, logarithms and divisions that meet bad values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from sysid_workbench import qualitative as q
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.engine.tape import Writer
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.greybox.knowledge import Knowledge
from sysid_workbench.families.greybox.wiring import with_given_exponents

NOISE = 0.05
"""Noise may take a measurement past its variable's bound by this share of its range."""


@dataclass(frozen=True)
class Restriction:
    """A `part` of the equation on a `line`, which needs an `argument` that is not `forbidden`."""

    line: int
    part: Any
    argument: Any
    regions: frozenset[int]
    forbidden: Callable[[Array], Any]

    def fault(self, values: Array, rows: Any, where: str = "") -> str:
        """A sentence on the first of these values that is forbidden; empty if none is."""
        for k in np.flatnonzero(self.forbidden(values))[:1]:
            return (
                f'Line {self.line}: "{q.write(self.part)}" cannot be evaluated at sample '
                f"{rows[k]}{where}, where {q.write(self.part.args[0])} is {values[k]:.4g}."
            )
        return ""


def restrictions(knowledge: Knowledge, text: str) -> Iterator[Restriction]:
    lines, qde = q.line_numbers(text), knowledge.qde
    equations = {"main": qde.equations, **dict(qde.regions)}
    for name, form in knowledge.forms.items():
        for equation in equations[name]:
            own = frozenset(i for i, n in enumerate(knowledge.forms) if equation in equations[n])
            for side in equation.args:
                for part in sympy.postorder_traversal(with_given_exponents(side, knowledge.given)):
                    if forbidden := _forbidden(part):
                        argument = form.substituted(part.args[0])
                        yield Restriction(lines[equation], part, argument, own, forbidden)


def check_measurements(knowledge: Knowledge, text: str, data: Dataset, where: str = "") -> None:
    """Refuse data on which a part of the equations that needs no fit cannot be evaluated."""
    channels = dict(zip(data.inputs + data.outputs, [*data.u.T, *data.y.T], strict=True))
    known: dict[Any, Array] = {}
    for variable in knowledge.variables:
        if (name := variable.name) in channels:
            known[variable] = _within_space(channels[name], knowledge, variable)
        elif variable.constant and name in knowledge.given:
            known[variable] = np.full(len(data), knowledge.given[name])
    for each in restrictions(knowledge, text):
        if len(each.regions) < len(knowledge.forms):
            continue
        for argument in (each.part.args[0], each.argument):
            values = _evaluated(argument, known)
            if values is not None and (fault := each.fault(values, range(len(data)), where)):
                advice = "Check the channel's sign and zero"
                if isinstance(argument, q.Variable) and argument.space.landmarks[0] != "0":
                    advice += (
                        f'; if only noise takes it there, give "{argument.name}" the space 0 inf'
                    )
                raise WorkbenchError(f"{fault} {advice}.")


def _evaluated(e: Any, known: Mapping[Any, Array]) -> Array | None:
    unknown = [call for call in e.atoms(sympy.Function) if q.function_of(call) or call.func is q.d]
    if unknown or not e.free_symbols <= known.keys():
        return None
    writer = Writer(len(known))
    tape = writer.finish([writer.write(e, dict(zip(known, writer.inputs, strict=True)).get)])
    return tape.evaluate(np.column_stack(list(known.values())))[:, 0] if known else None


def _within_space(values: Array, knowledge: Knowledge, variable: q.Variable) -> Array:
    marks = variable.space.landmarks
    inside = np.clip(values, *knowledge.limits(variable, marks[0], marks[-1]))
    slack = NOISE * (np.fmax.reduce(values) - np.fmin.reduce(values))
    return np.where(np.abs(values - inside) <= slack, inside, values)


def _forbidden(part: Any) -> Callable[[Array], Any] | None:
    if isinstance(part, sympy.log):
        return lambda x: x <= 0
    if isinstance(part, sympy.asin | sympy.acos):
        return lambda x: np.abs(x) > 1
    if not part.is_Pow:
        return None
    whole = part.exp.is_number and float(part.exp).is_integer()
    divides = part.exp.is_number and bool(part.exp < 0)
    return None if whole and not divides else lambda x: (x < 0) & (not whole) | (x == 0) & divides
