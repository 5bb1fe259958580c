"""A whole qualitative model: the equations and the experiment made on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import sympy

from sysid_workbench.qualitative.conditions import compile_condition, normalise
from sysid_workbench.qualitative.envisionment import Envisionment, envision
from sysid_workbench.qualitative.errors import QualitativeError, blaming
from sysid_workbench.qualitative.notation import write
from sysid_workbench.qualitative.qsim import MAIN, SHAPES, Simulator
from sysid_workbench.qualitative.spaces import PartialValue
from sysid_workbench.qualitative.symbols import Expression, Variable
from sysid_workbench.qualitative.tree import MAX_LENGTH, MAX_STATES, BehaviourTree, grow

if TYPE_CHECKING:
    from sysid_workbench.qualitative.qde import QDE

Keys: TypeAlias = Expression | str | Iterable[Expression | str]


@dataclass(frozen=True, init=False)
class Scenario:
    """Equations with an initial state and the settings of their simulation.

    A quantity is given as a variable, as a subexpression such as ``d(level)``, or by name.

    Parameters
    ----------
    qde
        The equations.
    initial
        What is known at the start, per quantity: ``"FULL"``, ``"0..FULL"``, ``"0 inc"`` or
        ``"inc"``. The rest is completed in every way that the equations allow.
    new_landmarks
        Whether a value at which a quantity is steady becomes a landmark.
    hide
        Quantities whose direction is not tracked, to stop them chattering.
    reject
        SymPy relations. A state in which any of them holds is discarded.
    shapes
        The shape of each input that has one: ``"triangle"``, ``"ramp"`` or ``"decay"``.
    """

    qde: "QDE"
    initial: tuple[tuple[Expression, PartialValue], ...]
    new_landmarks: bool
    hide: tuple[Expression, ...]
    reject: tuple[Expression, ...]
    shapes: tuple[tuple[Variable, str], ...]

    def __init__(
        self,
        qde: "QDE",
        initial: Mapping[Any, object] | None = None,
        *,
        new_landmarks: bool = True,
        hide: Keys = (),
        reject: Expression | Iterable[Expression] = (),
        shapes: Mapping[Any, str] | None = None,
    ) -> None:
        vars(self).update(qde=qde, new_landmarks=bool(new_landmarks))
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

    def simulate(
        self, *, max_length: int = MAX_LENGTH, max_states: int = MAX_STATES
    ) -> BehaviourTree:
        """Every behaviour, up to ``max_length`` states each and ``max_states`` in the tree."""
        return grow(Simulator(self, self.new_landmarks), max_length, max_states)

    def envision(self, *, max_states: int = MAX_STATES) -> Envisionment:
        """The graph of the states that can be reached. It never has new landmarks."""
        return envision(self, max_states)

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
