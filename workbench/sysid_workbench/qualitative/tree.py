"""The behaviour tree: every path of states, kept apart."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.propagation import MAX_CHOICES, TooManyChoices
from sysid_workbench.qualitative.qsim import Simulator, Situation
from sysid_workbench.qualitative.sentences import listed, summarise
from sysid_workbench.qualitative.states import Behaviour, Outcome, State
from sysid_workbench.qualitative.symbols import Variable

MAX_LENGTH = 101
MAX_STATES = 5000

_LISTED = 20


@dataclass(frozen=True, repr=False)
class BehaviourTree:
    """The `behaviours` of a scenario, in depth-first order. Every real solution is among them.

    ``limit`` names the limit that stopped the simulation, if one did. The paths that it cut are
    listed too, with the outcome "truncated". ``chattering`` names the tracked quantities whose
    direction only continuity constrains, and ``abstracted`` those whose chatter was merged away.
    Under ``free_inputs``, of which the scenario says nothing, or if events can come in more orders
    than the tree can hold, one abstract interval stands for all motion.
    """

    behaviours: list[Behaviour]
    limit: str | None
    chattering: tuple[str, ...]
    abstracted: tuple[str, ...] = ()
    free_inputs: tuple[str, ...] = ()

    @property
    def truncated(self) -> bool:
        return self.limit is not None

    @property
    def outcomes(self) -> dict[Outcome, int]:
        """How many behaviours end in each way."""
        return dict(Counter(behaviour.outcome for behaviour in self.behaviours))

    def summary(
        self, variables: Iterable[Variable | str] | None = None
    ) -> dict[str, tuple[int, ...]]:
        """Returns plain sentences on the `variables`, by default the differentiated ones, each with
        the numbers of the behaviours of which it is true."""
        return summarise(self.behaviours, variables)

    @property
    def headline(self) -> str:
        """The number of behaviours, and how they end."""
        count = len(self.behaviours)
        kinds = ", ".join(f"{number} {outcome}" for outcome, number in self.outcomes.items())
        return (
            f"{count} behaviour{'s' if count != 1 else ''}: {kinds or 'every path is a dead end'}"
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on what the behaviours leave open or leave out."""
        notes = []
        if self.free_inputs:
            notes.append(
                f"Nothing is said of the course of {', '.join(self.free_inputs)}, so one interval "
                "stands for all that can happen. For more detail, give an input a shape, such as "
                "a triangle, or make it a constant."
            )
        elif any(behaviour.is_abstract for behaviour in self.behaviours[:1]):
            notes.append(
                "Events can come in too many orders to list, so one interval stands for them all. "
                "A larger max_states lists each."
            )
        elif self.abstracted:
            notes.append(f"These may turn any number of times: {', '.join(self.abstracted)}.")
        return [*notes, truncation_notice(self.limit, self.chattering)] if self.limit else notes

    def __repr__(self) -> str:
        lines = [f"{text} {listed(numbers)}" for text, numbers in self.summary().items()]
        if len(lines) > _LISTED:
            lines[_LISTED:] = [f"and {len(lines) - _LISTED} more sentences"]
        return "\n".join([self.headline, *lines, *self.notes])


@dataclass(eq=False)
class _Node:
    situation: Situation
    state: State
    parent: "_Node | None"
    length: int
    outcome: Outcome | None = None
    children: list["_Node"] = field(default_factory=list)

    def ancestors(self) -> Iterator["_Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def grow(simulator: Simulator, max_length: int, max_states: int) -> BehaviourTree:
    """Grow the tree breadth first, so that a limit cuts all its branches at about one length."""
    roots = [_Node(root, simulator.describe(root), None, 1) for root in simulator.roots()]
    queue, size = deque(roots), len(roots)
    limit: str | None = None
    chattering: set[int] = set()
    exhausted = False
    while queue:
        node = queue.popleft()
        node.outcome = _outcome(simulator, node)
        if node.outcome:
            continue
        if exhausted:
            node.outcome = "truncated"
            continue
        try:
            points = _extend(simulator, node, max_states - size)
        except TooManyChoices:
            for crowded in node.children or [node]:
                chattering.update(simulator.free_directions(crowded.situation))
            limit, exhausted = f"{MAX_CHOICES} choices for one step", True
        else:
            if node.parent and node.parent.parent:
                following = [child.situation for child in node.children]
                before = node.parent.situation
                chattering.update(chatter(before, node.situation, following))
            added = len(points) + sum(not child.state.is_point for child in node.children)
            if size + added > max_states:
                limit, exhausted = f"max_states={max_states}", True
            elif points and points[0].length > max_length:
                limit = f"max_length={max_length}"
            else:
                size += added
                queue.extend(points)
                continue
        node.outcome, node.children = "truncated", []

    names = tuple(simulator.network.names[quantity] for quantity in sorted(chattering))
    return BehaviourTree(list(_behaviours(simulator, roots)), limit, names, simulator.abstracted)


def _extend(simulator: Simulator, node: _Node, room: int) -> list[_Node]:
    """Give a point its children and return the next points, stopping once they exceed ``room``."""

    def children(parent: _Node) -> list[_Node]:
        parent.children = [
            _Node(new, simulator.describe(new), parent, parent.length + 1)
            for new in simulator.successors(parent.situation)
        ]
        return parent.children

    points: list[_Node] = []
    for child in children(node):
        points += [child] if child.state.is_point else children(child)
        if len(points) > room:
            break
    return points


def _outcome(simulator: Simulator, node: _Node) -> Outcome | None:
    if outcome := simulator.outcome(node.situation):
        return outcome
    # A transition comes before a cycle, unless transitions alone go round in a circle.
    crossed = node.parent is not None and node.parent.state.is_point
    if simulator.can_repeat(node.situation) and (
        crossed or not simulator.transition(node.situation)
    ):
        return "cycle" if any(node.state == each.state for each in node.ancestors()) else None
    return None


def _behaviours(simulator: Simulator, roots: Sequence[_Node]) -> Iterator[Behaviour]:
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        stack.extend(reversed(node.children))
        if node.outcome:
            states = tuple(each.state for each in reversed([node, *node.ancestors()]))
            spaces = dict(zip(simulator.network.names, node.situation.spaces, strict=True))
            yield Behaviour(states, node.outcome, spaces)


def chatter(before: Situation, point: Situation, following: Iterable[Situation]) -> set[int]:
    """The quantities that pause at ``point``, where nothing else happens, and may go either way."""
    if before.is_point or before.phases != point.phases:
        return set()
    paused = set()
    for quantity, level in point.entries:
        old = before.levels[quantity]
        split = len(point.spaces[quantity].landmarks) > len(before.spaces[quantity].landmarks)
        if level.rank != old.rank and not split:
            return set()
        if level.direction != old.direction:
            paused.add(quantity)
    ways = {
        (q, after.levels[q].direction) for after in following for q in paused & after.levels.keys()
    }
    return {quantity for quantity in paused if {(quantity, -1), (quantity, 1)} <= ways}


def truncation_notice(limit: str, chattering: Sequence[str]) -> str:
    advice = (
        f"These chatter, so hide their directions: {', '.join(chattering)}."
        if chattering
        else "No chatter was found. Try a filter, no new landmarks, or a smaller model."
    )
    return f"The simulation is truncated at {limit}, and its behaviours are incomplete. {advice}"


def check_limits(**limits: int) -> None:
    for name, limit in limits.items():
        if not isinstance(limit, Integral) or limit < 1:
            raise QualitativeError(f"{name} must be a whole number of at least 1, not {limit!r}.")
