"""The experiment made on qualitative equations: its start, inputs and changes of region."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import sympy

from sysid_workbench.qualitative.conditions import compile_condition, normalise
from sysid_workbench.qualitative.errors import QualitativeError, blaming
from sysid_workbench.qualitative.network import Network
from sysid_workbench.qualitative.notation import write
from sysid_workbench.qualitative.spaces import PartialValue
from sysid_workbench.qualitative.symbols import Expression, Variable

Keys: TypeAlias = Expression | str | Iterable[Expression | str]


MAIN = "main"

#: The direction of each phase of a shaped input. A rise ends at any finite value, a fall at zero.
SHAPES = {"triangle": (1, -1, 0), "ramp": (1, 0), "decay": (-1, 0)}


@dataclass(frozen=True, init=False)
class Transition:
    """A change to the equations of region ``to``, at any point of ``source`` where ``when`` holds.

    Variables keep their magnitudes, except those in ``values``, which takes what an initial state
    takes. The value ``"?"`` leaves a variable for the new equations to decide.
    """

    when: Expression
    to: str
    source: str
    values: tuple[tuple[Variable, PartialValue], ...]

    def __init__(
        self,
        when: Expression,
        to: str,
        *,
        source: str = MAIN,
        values: Mapping[Variable, object] | None = None,
    ) -> None:
        given = {
            variable: PartialValue.read(value) for variable, value in dict(values or {}).items()
        }
        for variable in given:
            if not isinstance(variable, Variable):
                raise QualitativeError(f"A transition sets variables, and {variable!r} is not one.")
        ordered = tuple(sorted(given.items(), key=lambda item: item[0].name))
        vars(self).update(when=normalise(when), to=to, source=source, values=ordered)


class Equations(Protocol):
    """What a simulation needs of a `QDE`."""

    @property
    def network(self) -> Network: ...
    @property
    def transitions(self) -> tuple[Transition, ...]: ...


@dataclass(frozen=True, init=False)
class Setup:
    """The checked settings of a simulation. `Scenario` describes them, and runs it."""

    qde: Equations
    initial: tuple[tuple[Expression, PartialValue], ...]
    new_landmarks: bool
    abstract_chatter: bool
    hide: tuple[Expression, ...]
    reject: tuple[Expression, ...]
    shapes: tuple[tuple[Variable, str], ...]

    def __init__(
        self,
        qde: Equations,
        initial: Mapping[Any, object] | None = None,
        *,
        new_landmarks: bool = True,
        abstract_chatter: bool = True,
        hide: Keys = (),
        reject: Expression | Iterable[Expression] = (),
        shapes: Mapping[Any, str] | None = None,
    ) -> None:
        vars(self).update(
            qde=qde, new_landmarks=bool(new_landmarks), abstract_chatter=bool(abstract_chatter)
        )
        expressions = qde.network.expressions
        values: dict[int, PartialValue] = {}
        for key, given in dict(initial or {}).items():
            quantity, value = self._initial(key, given)
            if values.setdefault(quantity, value) != value:
                raise QualitativeError(f'"{qde.network.names[quantity]}" has two initial values.')
        shaped = dict(self._shape(key, shape) for key, shape in dict(shapes or {}).items())
        hidden = {self._hidden(key, shaped) for key in _several(hide)}
        vars(self).update(
            initial=tuple((expressions[q], values[q]) for q in sorted(values)),
            hide=tuple(expressions[q] for q in sorted(hidden)),
            reject=tuple(map(self._filter, _several(reject))),
            shapes=tuple((expressions[q], shaped[q]) for q in sorted(shaped)),
        )

    def _initial(self, key: Expression, given: object) -> tuple[int, PartialValue]:
        network = self.qde.network
        with blaming(("initial", key)):
            quantity, value = network.find(key), PartialValue.read(given)
            name = network.names[quantity]
            if quantity not in network.regions[MAIN].quantities:
                raise QualitativeError(
                    f'"{name}" is not in region "{MAIN}", so has no initial value.'
                )
            value.levels(network.spaces[quantity], name)
        return quantity, value

    def _shape(self, key: Expression, shape: str) -> tuple[int, str]:
        network = self.qde.network
        with blaming(("input", key)):
            quantity = network.find(key)
            variable = network.expressions[quantity]
            if shape not in SHAPES:
                raise QualitativeError(f'No shape is named "{shape}". Known: {", ".join(SHAPES)}.')
            everywhere = all(variable in region.nodes for region in network.regions.values())
            if not isinstance(variable, Variable) or variable.constant or not everywhere:
                raise QualitativeError(
                    f'"{network.names[quantity]}" cannot have a shape. That takes a variable '
                    "which is not constant and appears in every region."
                )
            if any(variable in dict(each.values) for each in self.qde.transitions):
                raise QualitativeError(
                    f'"{variable.name}" has a shape, so no transition can set it.'
                )
        return quantity, shape

    def _hidden(self, key: Expression, shaped: Mapping[int, str]) -> int:
        network = self.qde.network
        with blaming(("hide", key)):
            quantity = network.find(key)
            name = network.names[quantity]
            if quantity in shaped:
                raise QualitativeError(f'The direction of "{name}" is set by its shape.')
            for constraint in network.constraints:
                if constraint.kind == "D/DT" and constraint.scope[0] == quantity:
                    raise QualitativeError(
                        f'The direction of "{name}" follows from its derivative, so it does not '
                        f'chatter. Hide that of "{network.names[constraint.scope[1]]}" instead.'
                    )
        return quantity

    def _filter(self, given: Expression) -> Expression:
        network = self.qde.network
        with blaming(("reject", given)):
            condition = normalise(given)
            tests = [compile_condition(condition, network, name) for name in network.regions]
            if not any(tests):
                raise QualitativeError(f'No one region has all that "{write(condition)}" is about.')
        return condition


def _several(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    one = isinstance(given, sympy.Basic | str) or not isinstance(given, Iterable)
    return (given,) if one else tuple(given)
