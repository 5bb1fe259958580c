"""How each channel pushes an output, by comparative statics on the constraints."""

from collections.abc import Iterable, Mapping

from sysid_workbench.qualitative.chatter import free_inputs
from sysid_workbench.qualitative.propagation import Solver
from sysid_workbench.qualitative.qde import QDE
from sysid_workbench.qualitative.scenario import MAIN
from sysid_workbench.qualitative.spaces import Level, Magnitude, PartialValue
from sysid_workbench.qualitative.symbols import d

_ANY = frozenset({-1, 0, 1})


def influences(qde: QDE, output: str, at: Mapping[str, Magnitude]) -> dict[str, frozenset[int]]:
    """Returns, for each variable in `at`, the possible signs of its effect on the `output`'s rate.

    These variables of the `qde` have those magnitudes, and one rises while the others stand. Every
    other state is taken to keep up, so that its rate stays zero. With regions, or if the output is
    no state, an effect can have any sign.
    """
    found = {}
    for name in at:
        values = {n: PartialValue(m, "inc" if n == name else "std") for n, m in at.items()}
        found[name] = frozenset(level.direction for level in _rates(qde, output, values)) or _ANY
    return found


def rests_at_zero(qde: QDE, output: str, variables: Iterable[str]) -> bool:
    """Returns whether the `output` of a `qde` must stand still once these `variables` have long
    been zero."""
    values = dict.fromkeys(variables, PartialValue(Magnitude("0", "0"), "std"))
    return {level.rank for level in _rates(qde, output, values)} == {0}


def _rates(qde: QDE, output: str, values: Mapping[str, PartialValue]) -> list[Level]:
    """The values that the output's rate can have. There are none if that cannot be told."""
    network, region = qde.network, qde.network.regions[MAIN]
    rate = region.nodes.get(d(qde.variable(output)))
    if rate is None or qde.transitions:
        return []
    constraints = [network.constraints[number] for number in region.constraints]
    given = dict.fromkeys(free_inputs(network, MAIN, ()), PartialValue(None, "std"))
    channels = {network.find(name): value for name, value in values.items()}
    for state, its_rate in (each.scope for each in constraints if each.kind == "D/DT"):
        if state not in channels:
            given[its_rate] = PartialValue(Magnitude("0", "0"), "std")
    given |= channels
    candidates = {
        q: given.get(q, PartialValue()).levels(network.spaces[q], network.names[q])
        for q in region.quantities
    }
    solver = Solver([(each, each.correspondences) for each in constraints if each.kind != "D/DT"])
    return [level for level in candidates[rate] if solver.allows({**candidates, rate: (level,)})]
