"""Conditions on a state, written as SymPy relations. They serve filters and region transitions."""

import operator
from collections.abc import Callable, Mapping, Sequence

import sympy

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.network import Network
from sysid_workbench.qualitative.notation import write
from sysid_workbench.qualitative.spaces import Level, Space, numeric
from sysid_workbench.qualitative.symbols import Expression, Variable, d

Test = Callable[[Mapping[int, Level], Sequence[Space]], bool]

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def normalise(condition: Expression) -> Expression:
    """``condition`` as And and Or of relations, each with its landmark on the right."""
    if isinstance(condition, sympy.Rel):
        if not condition.has(Variable):
            raise QualitativeError(f'The condition "{write(condition)}" has no declared variable.')
        if not condition.lhs.has(Variable):
            condition = condition.reversed
        bound = condition.rhs
        if bound.is_infinite:
            bound = sympy.Symbol("inf" if bound > 0 else "-inf")
        elif _is_landmark(bound) and bound.is_Symbol and bound.name == "0":
            bound = sympy.Integer(0)
        return condition.func(condition.lhs, bound, evaluate=False)
    if isinstance(condition, sympy.And | sympy.Or):
        return condition.func(*map(normalise, condition.args))
    if isinstance(condition, sympy.Not | sympy.Xor | sympy.Implies | sympy.Equivalent):
        expanded = condition.to_nnf(simplify=False)
        if expanded != condition:
            return normalise(expanded)
    raise QualitativeError(
        f"{condition!r} is not a condition that depends on the state. Use SymPy relations, such as "
        'Eq(amount, landmark("FULL")) & (net > 0); Python\'s == gives a plain True or False.'
    )


def compile_condition(condition: Expression, network: Network, region: str) -> Test | None:
    """A normalised condition's test, or None if ``region`` lacks a quantity that it is about."""
    if isinstance(condition, sympy.Rel):
        return _relation(condition, network, region)
    parts = [compile_condition(part, network, region) for part in condition.args]
    tests = [test for test in parts if test]
    join = all if isinstance(condition, sympy.And) else any
    if not tests or (join is all and len(tests) < len(parts)):
        return None
    return lambda levels, spaces: join(test(levels, spaces) for test in tests)


def _is_landmark(expression: Expression) -> bool:
    return bool(expression.is_Atom) and not isinstance(expression, Variable)


def _relation(relation: Expression, network: Network, region: str) -> Test | None:
    subject, bound = relation.args
    compare = _COMPARISONS[relation.rel_op]
    tracked = {expression for each in network.regions.values() for expression in each.nodes}
    if not _is_landmark(bound):
        if subject - bound not in tracked and bound - subject in tracked:
            return _relation(relation.reversed, network, region)
        if subject - bound not in tracked:
            raise QualitativeError(
                f'The condition "{write(relation)}" compares two quantities. Compare one with a '
                "landmark, or set a variable equal to their difference."
            )
        subject, bound = subject - bound, sympy.Integer(0)

    nodes = network.regions[region].nodes
    if isinstance(subject, d) and subject not in nodes and bound.is_zero:
        network.find(subject.args[0])
        moving = nodes.get(subject.args[0])
        if moving is None:
            return None
        return lambda levels, spaces: compare(levels[moving].direction, 0)

    network.find(subject)
    quantity = nodes.get(subject)
    if quantity is None:
        return None
    owner, space = network.names[quantity], network.spaces[quantity]
    name = str(bound)
    if bound.is_Number:
        name = next(
            (each for each in space.landmarks if numeric(each) == float(bound)), write(bound)
        )
    space.rank(name, owner)
    return lambda levels, spaces: compare(levels[quantity].rank, spaces[quantity].rank(name, owner))
