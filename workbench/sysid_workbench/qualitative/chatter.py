"""Which quantities can chatter, and which are free inputs, read from the constraints alone."""

from collections import Counter
from collections.abc import Collection, Sequence

from sysid_workbench.qualitative.constraints import Constraint
from sysid_workbench.qualitative.network import Network
from sysid_workbench.qualitative.symbols import Variable


def steady_quantities(network: Network, region: str) -> set[int]:
    """The constants of a region, and what is computed from constants alone."""
    steady: set[int] = set()
    scopes = [set(each.scope) for each in _constraints(network, region) if each.kind != "D/DT"]
    constants = {each.scope[0] for each in _constraints(network, region) if each.kind == "CONSTANT"}
    found = constants
    while found:
        steady |= found
        found = {
            q for scope in scopes if len(rest := scope - steady) == 1 < len(scope) for q in rest
        }
    return steady


def chatter_candidates(network: Network, region: str, known: Collection[int]) -> set[int]:
    """The quantities whose direction need not follow from a state's, or from those `known`.

    A direction carries over through a constraint in which only one other quantity varies. Where
    two vary, as in the difference of two rising flows, the result may turn any number of times.
    """
    constraints, steady = _constraints(network, region), steady_quantities(network, region)
    varying = [set(each.scope) - steady for each in constraints if each.kind != "D/DT"]
    pairs = [scope for scope in varying if len(scope) == 2]
    tracked: set[int] = set()
    found = {*known, *_states(constraints)}
    while found:
        tracked |= found
        found = {q for pair in pairs if pair & tracked for q in pair - tracked}
    return set(network.regions[region].quantities) - tracked - steady


def free_inputs(network: Network, region: str, known: Collection[int]) -> set[int]:
    """The quantities that are left when each constraint has been given one to determine.

    States and the `known` quantities need none. Those that an equation defines choose first, so
    that what is left over is what the user would call an input.
    """
    constraints = _constraints(network, region)
    given = {*known, *_states(constraints)}
    given |= {c.scope[1] for c in constraints if c.kind == "D/DT" and c.scope[0] in known}
    scopes = [each.scope for each in constraints if each.kind != "D/DT"]
    names = Counter(network.regions[region].nodes.values())
    owners: dict[int, int] = {}

    def claim(quantity: int, tried: set[int]) -> bool:
        for number, scope in enumerate(scopes):
            if quantity in scope and number not in tried:
                tried.add(number)
                if number not in owners or claim(owners[number], tried):
                    owners[number] = quantity
                    return True
        return False

    def is_undefined(quantity: int) -> bool:
        variable = network.expressions[quantity]
        return isinstance(variable, Variable) and not variable.constant and names[quantity] == 1

    unknown = sorted(sorted(names.keys() - given), key=is_undefined)
    return {quantity for quantity in unknown if not claim(quantity, set())}


def _constraints(network: Network, region: str) -> list[Constraint]:
    return [network.constraints[n] for n in dict.fromkeys(network.regions[region].constraints)]


def _states(constraints: Sequence[Constraint]) -> set[int]:
    return {each.scope[0] for each in constraints if each.kind == "D/DT"}
