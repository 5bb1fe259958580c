"""The attainable envisionment: the reachable states, with equal ones merged."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from sysid_workbench.errors import WorkbenchWarning
from sysid_workbench.qualitative.chatter_box import boxed_behaviours
from sysid_workbench.qualitative.propagation import MAX_CHOICES, TooManyChoices
from sysid_workbench.qualitative.qsim import Simulator
from sysid_workbench.qualitative.scenario import Setup
from sysid_workbench.qualitative.states import Behaviour, Outcome, State
from sysid_workbench.qualitative.tree import (
    MAX_LENGTH,
    MAX_STATES,
    BehaviourTree,
    chatter,
    check_limits,
    grow,
    truncation_notice,
)


@dataclass(frozen=True, repr=False)
class Envisionment:
    """The finite graph of a `scenario`. `edges` and `roots` give places in `states`.

    ``outcomes`` holds the states at which behaviours end. ``limit`` and ``chattering`` are as in
    a `BehaviourTree`.
    """

    states: tuple[State, ...]
    edges: tuple[tuple[int, int], ...]
    roots: tuple[int, ...]
    outcomes: dict[int, Outcome]
    limit: str | None
    chattering: tuple[str, ...]
    scenario: Setup

    @property
    def truncated(self) -> bool:
        return self.limit is not None

    @cached_property
    def behaviours(self) -> list[Behaviour]:
        """The paths from a root to an end or a repeated point, within a tree's default limits."""
        return simulate(self.scenario, False, MAX_LENGTH, MAX_STATES).behaviours

    def __repr__(self) -> str:
        size = f"Envisionment of {len(self.states)} states and {len(self.edges)} edges"
        return f"{size}\n{truncation_notice(self.limit, self.chattering)}" if self.limit else size


def simulate(
    scenario: Setup, new_landmarks: bool, max_length: int, max_states: int
) -> BehaviourTree:
    """The tree of paths or, where they are too many to list, the abstraction of their graph."""
    check_limits(max_length=max_length, max_states=max_states)
    simulator = Simulator(scenario, new_landmarks=False)
    graph = explore(scenario, simulator, max_states) if scenario.abstract_chatter else None
    if graph and (simulator.free or _unfolds_past(graph, max_states)):
        network = simulator.network
        spaces = dict(zip(network.names, network.spaces, strict=True))
        free = tuple(network.names[quantity] for quantity in sorted(simulator.free))
        found = boxed_behaviours(
            graph.states, graph.edges, graph.roots, graph.outcomes, spaces, wanders=bool(free)
        )
        tree = BehaviourTree(found, graph.limit, graph.chattering, simulator.abstracted, free)
    else:
        tree = grow(
            Simulator(scenario, True) if new_landmarks else simulator, max_length, max_states
        )
    if tree.limit:
        warnings.warn(
            truncation_notice(tree.limit, tree.chattering), WorkbenchWarning, stacklevel=3
        )
    return tree


def _unfolds_past(graph: Envisionment, max_states: int) -> bool:
    """Whether a whole graph without cycles has paths that make a tree of over `max_states`."""
    children: dict[int, list[int]] = {number: [] for number in range(len(graph.states))}
    for source, target in graph.edges:
        children[source].append(target)
    sizes: dict[int, int] = {}
    try:
        for number in TopologicalSorter(children).static_order():
            sizes[number] = 1 + sum(sizes[child] for child in children[number])
    except CycleError:
        return False
    return not graph.truncated and sum(sizes[root] for root in graph.roots) > max_states


def envision(scenario: Setup, max_states: int) -> Envisionment:
    """The graph of the states that can be reached."""
    check_limits(max_states=max_states)
    graph = explore(scenario, Simulator(scenario, new_landmarks=False), max_states)
    if graph.limit:
        warnings.warn(
            truncation_notice(graph.limit, graph.chattering), WorkbenchWarning, stacklevel=3
        )
    return graph


def explore(scenario: Setup, simulator: Simulator, max_states: int) -> Envisionment:
    """Visit each reachable state once, breadth first."""
    situations = simulator.roots()
    roots = tuple(range(len(situations)))
    numbers = dict(zip(situations, roots, strict=True))
    children: dict[int, list[int]] = {}
    outcomes: dict[int, Outcome] = {}
    chattering: set[int] = set()
    limit: str | None = None
    for number, situation in enumerate(situations):  # The list grows as the loop runs.
        if outcome := simulator.outcome(situation):
            outcomes[number] = outcome
        if not simulator.may_continue(outcome):
            continue
        try:
            following = [] if limit else simulator.successors(situation)
        except TooManyChoices:
            chattering.update(simulator.free_directions(situation))
            following, limit = [], f"{MAX_CHOICES} choices for one step"
        unseen = [each for each in following if each not in numbers]
        if unseen and len(situations) + len(unseen) > max_states:
            limit = f"max_states={max_states}"
        if limit:
            outcomes[number] = "truncated"
            continue
        for each in unseen:
            numbers[each] = len(situations)
            situations.append(each)
        children[number] = [numbers[each] for each in following]

    edges = tuple((source, target) for source in children for target in children[source])
    for source, target in edges:
        following = [situations[each] for each in children.get(target, ())]
        chattering.update(chatter(situations[source], situations[target], following))
    names = tuple(simulator.network.names[quantity] for quantity in sorted(chattering))
    states = tuple(map(simulator.describe, situations))
    return Envisionment(states, edges, roots, outcomes, limit, names, scenario)
