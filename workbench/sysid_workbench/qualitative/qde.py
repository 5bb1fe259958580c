"""Qualitative differential equations, alone or in a scenario."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from sysid_workbench.qualitative.conditions import compile_condition
from sysid_workbench.qualitative.envisionment import Envisionment, envision, simulate
from sysid_workbench.qualitative.errors import QualitativeError, blaming
from sysid_workbench.qualitative.explicit import ExplicitForm, explicit_form
from sysid_workbench.qualitative.network import Curve, Network
from sysid_workbench.qualitative.notation import NUMERIC, write, write_equation
from sysid_workbench.qualitative.scenario import MAIN, Keys, Setup, Transition
from sysid_workbench.qualitative.symbols import Expression, UnknownFunction, Variable, function_of
from sysid_workbench.qualitative.tree import MAX_LENGTH, MAX_STATES, BehaviourTree


@dataclass(frozen=True, init=False, repr=False)
class QDE:
    """A qualitative differential equation: SymPy equations in variables and unknown functions.

    Parameters
    ----------
    equations
        ``sympy.Eq`` objects. They form the region ``"main"``, where every behaviour starts.
    regions
        Further regions by name, each with all the equations that hold in it.
    transitions
        When to change region. The first that applies is taken.
    """

    equations: tuple[Expression, ...]
    regions: tuple[tuple[str, tuple[Expression, ...]], ...]
    transitions: tuple[Transition, ...]

    def __init__(
        self,
        equations: Iterable[Expression],
        *,
        regions: Mapping[str, Iterable[Expression]] | None = None,
        transitions: Iterable[Transition] = (),
    ) -> None:
        others = dict(regions or {})
        if MAIN in others:
            raise QualitativeError(f'"{MAIN}" names the first region. Choose another name.')
        vars(self).update(
            equations=_checked(equations, MAIN),
            regions=tuple((name, _checked(each, name)) for name, each in others.items()),
            # Only their order within a region matters.
            transitions=tuple(sorted(transitions, key=lambda each: each.source)),
        )
        _ = self.functions, self.network  # Report a faulty equation now, not on first use.
        for transition in self.transitions:
            with blaming(transition):
                self._check(transition)

    def _check(self, transition: Transition) -> None:
        regions = self.network.regions
        for name in (transition.source, transition.to):
            if name not in regions:
                raise QualitativeError(f'No region is named "{name}". Known: {", ".join(regions)}.')
        if compile_condition(transition.when, self.network, transition.source) is None:
            raise QualitativeError(
                f'The condition "{write(transition.when)}" is about something that region '
                f'"{transition.source}" does not have.'
            )
        for variable, value in transition.values:
            if variable not in regions[transition.to].nodes:
                raise QualitativeError(f'Region "{transition.to}" has no "{variable.name}" to set.')
            value.levels(variable.space, variable.name)
            if value.magnitude:  # Only a start may be a number that is no landmark.
                variable.space.rank(value.magnitude.low, variable.name)

    @property
    def _all_equations(self) -> list[Expression]:
        return [*self.equations, *(equation for _, each in self.regions for equation in each)]

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The declared variables, in order of appearance."""
        sides = [side for equation in self._all_equations for side in equation.args]
        found = (each for side in sides for each in sorted(side.atoms(Variable), key=str))
        return _distinct(found, "variables")

    @cached_property
    def functions(self) -> tuple[UnknownFunction, ...]:
        """The unknown functions, in order of appearance."""
        calls = (
            call
            for equation in self._all_equations
            for call in sorted(equation.atoms(AppliedUndef), key=str)
        )
        functions = _distinct(filter(None, map(function_of, calls)), "functions")
        for name in (each.name for each in functions if each.name in NUMERIC):
            if any(equation.has(NUMERIC[name]) for equation in self._all_equations):
                raise QualitativeError(f'Two different functions are named "{name}".')
        return functions

    @cached_property
    def network(self) -> Network:
        """The compiled form that the simulator works on."""
        return Network(self.variables, {MAIN: self.equations, **dict(self.regions)})

    @property
    def curves(self) -> tuple[Curve, ...]:
        """Each use of an unknown function, with its argument, result and sense."""
        return tuple(self.network.curves)

    @property
    def constraints(self) -> tuple[str, ...]:
        """The constraints that the equations compile to, such as ``"ADD(net, out, inflow)"``."""
        return tuple(each.describe(self.network.names) for each in self.network.constraints)

    def variable(self, name: str) -> Variable:
        """Returns the variable of that `name`."""
        for variable in self.variables:
            if variable.name == name:
                return variable
        known = ", ".join(variable.name for variable in self.variables)
        raise QualitativeError(f'No variable is named "{name}". The equations have: {known}.')

    def explicit(self, region: str | None = None) -> ExplicitForm:
        """Returns the equations as ``d(state) = f(states, inputs, constants)``, for numeric work.

        If there are transitions, name the `region`.
        """
        if self.transitions and region is None:
            raise QualitativeError(
                "Equations with region transitions have no single explicit form. Name a region."
            )
        if (equations := {MAIN: self.equations, **dict(self.regions)}.get(region or MAIN)) is None:
            raise QualitativeError(f'No region is named "{region}".')
        variables = [each for each in self.variables if any(e.has(each) for e in equations)]
        return explicit_form(equations, variables)

    def simulate(
        self,
        initial: Mapping[Any, object],
        *,
        new_landmarks: bool = True,
        abstract_chatter: bool = True,
        hide: Keys = (),
        reject: Expression | Iterable[Expression] = (),
        shapes: Mapping[Any, str] | None = None,
        max_length: int = MAX_LENGTH,
        max_states: int = MAX_STATES,
    ) -> BehaviourTree:
        """Returns every behaviour, up to `max_length` states each and `max_states` in the tree.

        `initial`, `new_landmarks`, `abstract_chatter`, `hide`, `reject` and `shapes` are as for
        `Scenario`.
        """
        scenario = Scenario(
            self,
            initial,
            new_landmarks=new_landmarks,
            abstract_chatter=abstract_chatter,
            hide=hide,
            reject=reject,
            shapes=shapes,
        )
        return scenario.simulate(max_length=max_length, max_states=max_states)

    def envision(
        self,
        initial: Mapping[Any, object],
        *,
        abstract_chatter: bool = True,
        hide: Keys = (),
        reject: Expression | Iterable[Expression] = (),
        shapes: Mapping[Any, str] | None = None,
        max_states: int = MAX_STATES,
    ) -> Envisionment:
        """Returns the graph of the states that can be reached, up to `max_states` of them.

        `initial`, `abstract_chatter`, `hide`, `reject` and `shapes` are as for `Scenario`.
        """
        scenario = Scenario(
            self,
            initial,
            abstract_chatter=abstract_chatter,
            hide=hide,
            reject=reject,
            shapes=shapes,
        )
        return scenario.envision(max_states=max_states)

    def __repr__(self) -> str:
        regions = "".join(f"; region {name}" for name, _ in self.regions)
        return f"<QDE {'; '.join(map(write_equation, self.equations))}{regions}>"


def _checked(equations: Iterable[Expression], region: str) -> tuple[Expression, ...]:
    given = (equations,) if isinstance(equations, sympy.Basic | str | bool) else tuple(equations)
    if not given:
        with blaming(("region", region)):
            raise QualitativeError(f'Region "{region}" has no equations.')
    for number, equation in enumerate(given, 1):
        if not isinstance(equation, sympy.Eq) or not equation.free_symbols:
            with blaming(equation):
                raise QualitativeError(
                    f'Equation {number} of region "{region}" is {equation!r}, not an equation in '
                    "variables. Write it as sympy.Eq(left, right), or read text with from_text()."
                )
    return given


def _distinct(declarations: Iterable[Any], what: str) -> tuple[Any, ...]:
    by_name: dict[str, Any] = {}
    for each in declarations:
        if by_name.setdefault(each.name, each) != each:
            raise QualitativeError(f'Two different {what} are named "{each.name}".')
    return tuple(by_name.values())


@dataclass(frozen=True, init=False)
class Scenario(Setup):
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
    abstract_chatter
        Whether to merge the states that differ only in directions which the equations leave open
        (Clancy and Kuipers). Without it this is Kuipers's QSIM, whose tree chatter makes endless.
    hide
        Quantities whose direction is never tracked.
    reject
        SymPy relations. A state in which any of them holds is discarded.
    shapes
        The shape of each input that has one: ``"triangle"``, ``"ramp"`` or ``"decay"``.
    """

    qde: QDE

    def simulate(
        self, *, max_length: int = MAX_LENGTH, max_states: int = MAX_STATES
    ) -> BehaviourTree:
        """Returns every behaviour, up to `max_length` states each and `max_states` in the tree."""
        return simulate(self, self.new_landmarks, max_length, max_states)

    def envision(self, *, max_states: int = MAX_STATES) -> Envisionment:
        """Returns the graph of up to `max_states` reachable states. It never has new landmarks."""
        return envision(self, max_states)
