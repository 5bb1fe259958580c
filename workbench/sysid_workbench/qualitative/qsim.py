"""One step of Kuipers's QSIM: the first states, and the states that can follow a state."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from sysid_workbench.qualitative.chatter import (
    chatter_candidates,
    free_inputs,
    steady_quantities,
)
from sysid_workbench.qualitative.conditions import compile_condition
from sysid_workbench.qualitative.constraints import LEARNING, QUOTIENT, Constraint, Correspondences
from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.notation import write
from sysid_workbench.qualitative.propagation import Candidates, Solver, TooManyChoices
from sysid_workbench.qualitative.scenario import MAIN, SHAPES, Setup, Transition
from sysid_workbench.qualitative.spaces import (
    DIRECTIONS,
    Level,
    Magnitude,
    PartialValue,
    Space,
    Value,
    sign,
)
from sysid_workbench.qualitative.states import Outcome, State, name_of
from sysid_workbench.qualitative.symbols import Variable, d

_PHASES = {1: "rising", -1: "falling", 0: "finished"}

_HIDDEN = 2  # Stands in for an erased direction.


@dataclass(frozen=True)
class Situation:
    """A state, with the spaces and corresponding values that its branch has come to know."""

    entries: tuple[tuple[int, Level], ...]
    is_point: bool
    region: str
    phases: tuple[int, ...]
    spaces: tuple[Space, ...]
    correspondences: tuple[Correspondences, ...]

    @cached_property
    def levels(self) -> dict[int, Level]:
        return dict(self.entries)


def interval_candidates(space: Space, level: Level) -> set[Level]:
    """The values that continuity allows just after a time point (P-transitions)."""
    directions = (level.direction,) if level.direction in (-1, 1) else (-1, 0, 1)
    moves = ((level.rank if level.rank % 2 else level.rank + step, step) for step in directions)
    return {space.level(rank, step) for rank, step in moves if rank in space.ranks}


def point_candidates(space: Space, level: Level) -> set[Level]:
    """The values that continuity allows at the end of a time interval (I-transitions)."""
    if level.direction == 0 or level.rank % 2 == 0:
        return {space.level(level.rank, 0)}
    return {
        space.level(rank, direction)
        for step in ((-1, 1) if level.direction == _HIDDEN else (level.direction,))
        for rank in (level.rank, level.rank + step)
        for direction in (step, 0)
    }


class Simulator:
    """Completes states and finds their successors, for one scenario.

    Where chatter is abstracted, a quantity that can chatter has a direction only in the states
    whose other values determine it. `free` holds the inputs of which nothing is said. Those that
    are `measured` have their direction tracked, though they may start, stop and turn at any time.
    """

    def __init__(
        self, scenario: Setup, new_landmarks: bool, measured: Collection[int] = ()
    ) -> None:
        self.network = network = scenario.qde.network
        if network.numeric:
            raise QualitativeError(network.numeric[0])
        self.new_landmarks = new_landmarks
        self._initial = {network.find(key): value for key, value in scenario.initial}
        self._hidden = {network.find(key) for key in scenario.hide}
        self._shapes = {network.find(key): SHAPES[shape] for key, shape in scenario.shapes}
        self._filters = {
            region: [
                (condition, test)
                for condition in scenario.reject
                if (test := compile_condition(condition, network, region))
            ]
            for region in network.regions
        }
        self._transitions = [
            (transition, test)
            for transition in scenario.qde.transitions
            if (test := compile_condition(transition.when, network, transition.source))
        ]
        self.free: set[int] = set()
        self._abstracted: dict[str, set[int]] = {region: set() for region in network.regions}
        if scenario.abstract_chatter:
            self._abstract(scenario, measured)
        self._steady = {region: steady_quantities(network, region) for region in network.regions}
        self._aliases = {
            name: {name_of(each): network.names[q] for each, q in region.nodes.items()}
            for name, region in network.regions.items()
        }
        self._successors: dict[Situation, list[Situation]] = {}
        self._restored: dict[Situation, Situation] = {}
        self._states: dict[Situation, State] = {}

    def _abstract(self, scenario: Setup, measured: Collection[int]) -> None:
        network = self.network
        conditions = [*scenario.reject, *(each.when for each in scenario.qde.transitions)]
        rates = {rate for condition in conditions for rate in condition.atoms(d)}
        for name, region in network.regions.items():
            asked = {region.nodes[r.args[0]] for r in rates if r.args[0] in region.nodes}
            candidates = chatter_candidates(network, name, {*self._shapes, *measured, *asked})
            self._abstracted[name] = candidates - self._hidden
            self.free |= free_inputs(network, name, self._shapes)

    def roots(self) -> list[Situation]:
        """Every completion of the initial state."""
        network = self.network
        known = tuple(constraint.correspondences for constraint in network.constraints)
        start = Situation((), True, MAIN, (0,) * len(self._shapes), tuple(network.spaces), known)
        given = dict(self._initial)
        for quantity, (direction, *_) in self._shapes.items():
            value = given.get(quantity, PartialValue())
            if value.direction not in (None, DIRECTIONS[direction]):
                raise QualitativeError(
                    f'"{network.names[quantity]}" cannot start as {value}: its shape starts '
                    f"{_PHASES[direction]}."
                )
            magnitude = value.magnitude or (Magnitude("0", "0") if direction > 0 else None)
            given[quantity] = PartialValue(magnitude, DIRECTIONS[direction])
        candidates = {
            q: given.get(q, PartialValue()).levels(start.spaces[q], network.names[q])
            for q in network.regions[MAIN].quantities
        }
        for quantity, (direction, *_) in self._shapes.items():
            candidates[quantity] = self._in_phase(candidates[quantity], direction, True)
            if not candidates[quantity]:
                raise QualitativeError(f'"{network.names[quantity]}" must start above 0 to decay.')
        listed = ", ".join(f"{network.names[q]} = {value}" for q, value in given.items())
        listed = listed or "empty"
        roots = self._complete(start, candidates, f"The initial state ({listed})")
        if not roots:
            filters = "; ".join(write(condition) for condition, _ in self._filters[MAIN])
            raise QualitativeError(f"The initial state ({listed}) is rejected by: {filters}.")
        return roots

    def successors(self, now: Situation) -> list[Situation]:
        """The states that can follow. Raises `TooManyChoices` if there are too many to list."""
        if now not in self._successors:
            transition = self.transition(now)
            self._successors[now] = self._cross(now, transition) if transition else self._step(now)
        return self._successors[now]

    def transition(self, now: Situation) -> "Transition | None":
        """The region transition that a state takes, if any."""
        if not now.is_point or any(level.infinite for level in now.levels.values()):
            return None
        for transition, test in self._transitions:
            if transition.source == now.region and test(now.levels, now.spaces):
                return transition
        return None

    def outcome(self, now: Situation) -> Outcome | None:
        """How a behaviour ends at this state, whatever came before; None if it need not."""
        if not now.is_point or self.transition(now):
            return None
        if any(level.infinite for level in now.levels.values()):
            return "divergent"
        if self._is_finished(now.phases) and _is_still(now):
            return "quiescent"
        if any(_is_leaving(now.spaces[q], level) for q, level in now.entries):
            return "exit"
        return None

    def may_continue(self, outcome: Outcome | None) -> bool:
        """Whether a state with this `outcome` can have successors: a free input can end a rest."""
        return outcome is None or (outcome == "quiescent" and bool(self.free))

    @property
    def abstracted(self) -> tuple[str, ...]:
        """The quantities whose direction the abstraction has left open over some interval."""
        found = {
            q
            for now in self._states
            for q in self._abstracted[now.region]
            if not now.is_point and now.levels[q].direction == _HIDDEN
        }
        return tuple(self.network.names[quantity] for quantity in sorted(found))

    def can_repeat(self, now: Situation) -> bool:
        """Whether meeting this state twice proves a cycle."""
        ranks = (level.rank for q, level in now.entries if q not in self._abstracted[now.region])
        return now.is_point and (not self.new_landmarks or all(rank % 2 == 0 for rank in ranks))

    def free_directions(self, now: Situation) -> set[int]:
        """The tracked quantities that can turn next, though no magnitude changes."""
        candidates = {
            q: tuple(
                level
                for level in levels
                if (now.is_point or level.rank == now.levels[q].rank)
                and (q not in self._shapes or level.direction == now.levels[q].direction)
            )
            or levels
            for q, levels in self._candidates(now).items()
        }
        fixed = {each.scope[0] for each in self.network.constraints if each.kind == "D/DT"}
        untracked = self._hidden | self._abstracted[now.region]
        return set(self._solver(now).undecided(candidates)) - untracked - fixed

    def describe(self, now: Situation) -> State:
        """The state in the user's names."""
        if now not in self._states:
            names = self.network.names
            values = tuple(
                (names[q], _value(now.spaces[q], level))
                for q, level in now.entries
                if not self.network.expressions[q].is_Number
            )
            phases = tuple((names[q], _PHASES[way]) for q, way in self._ways(now.phases).items())
            aliases = self._aliases[now.region]
            self._states[now] = State(values, now.is_point, now.region, phases, aliases)
        return self._states[now]

    def _ways(self, phases: tuple[int, ...]) -> dict[int, int]:
        """The direction that each shaped input has in these phases."""
        return {q: shape[p] for (q, shape), p in zip(self._shapes.items(), phases, strict=True)}

    def _is_finished(self, phases: tuple[int, ...]) -> bool:
        return not any(self._ways(phases).values())

    @staticmethod
    def _in_phase(levels: Iterable[Level], way: int, is_point: bool) -> tuple[Level, ...]:
        """The values that continue a shaped input's phase or, at a point, end it."""

        def fits(level: Level) -> bool:
            if level.direction == way:
                return way >= 0 or level.rank > 0
            return is_point and level.direction == 0 and (way > 0 or level.rank == 0)

        return tuple(level for level in levels if fits(level) and not level.infinite)

    def _solver(self, now: Situation) -> Solver:
        numbers = self.network.regions[now.region].constraints
        return Solver([(self.network.constraints[n], now.correspondences[n]) for n in numbers])

    def _candidates(self, now: Situation) -> Candidates:
        follow = interval_candidates if now.is_point else point_candidates
        candidates = {q: tuple(sorted(follow(now.spaces[q], level))) for q, level in now.entries}
        for quantity, way in self._ways(now.phases).items():
            candidates[quantity] = self._in_phase(candidates[quantity], way, not now.is_point)
        return self._bounded(candidates, now)

    def _bounded(self, candidates: Candidates, now: Situation) -> Candidates:
        """A free input stays finite, and within its space."""
        return {
            q: tuple(x for x in levels if not (x.infinite or _is_leaving(now.spaces[q], x)))
            if q in self.free
            else levels
            for q, levels in candidates.items()
        }

    def _step(self, now: Situation) -> list[Situation]:
        is_point, candidates, ways = not now.is_point, self._candidates(now), self._ways(now.phases)
        if not all(candidates.values()):
            return []
        found, solver = [], self._solver(now)
        for levels in solver.solve(candidates, self._kinds(now)):
            ended = (bool(way) and levels[q].direction == 0 for q, way in ways.items())
            phases = tuple(phase + end for phase, end in zip(now.phases, ended, strict=True))
            if self._is_rejected(levels, now) or not self._may_reach(levels, now.region, phases):
                continue
            new = self._abstracted_state(replace(now, is_point=is_point, phases=phases), levels)
            if self._is_event(now, new) if is_point else self._moves(new):
                found.append(new)
        return [self._learn(new) for new in dict.fromkeys(found)]

    def _is_event(self, interval: Situation, point: Situation) -> bool:
        """Whether anything changes at the point, or a free input can set something moving there."""
        resting = (q for q, level in interval.entries if level.direction == 0)
        wakes = bool(self.free) and not self._steady[point.region].issuperset(resting)
        return wakes or point.entries != interval.entries

    def _moves(self, interval: Situation) -> bool:
        if self.free:
            return any(level.direction for _, level in interval.entries)
        return not _is_still(interval)

    def _is_rejected(self, levels: Mapping[int, Level], now: Situation) -> bool:
        return any(test(levels, now.spaces) for _, test in self._filters[now.region])

    def _may_reach(self, levels: Mapping[int, Level], region: str, phases: tuple[int, ...]) -> bool:
        """False for infinite values, unless infinite time, a blow-up or a pole explains them."""
        if not any(level.infinite for level in levels.values()):
            return True
        constraints = [
            self.network.constraints[n] for n in self.network.regions[region].constraints
        ]
        pairs = (constraint.scope for constraint in constraints if constraint.kind == "D/DT")
        rates = [levels[rate] for quantity, rate in pairs if levels[quantity].infinite]
        explained = all(rate.infinite for rate in rates)
        if explained and any(self._is_at_pole(each, levels) for each in constraints):
            return True
        at_rest = all(level.infinite or level.direction == 0 for level in levels.values())
        return self._is_finished(phases) and (at_rest or (explained and bool(rates)))

    def _is_at_pole(self, constraint: Constraint, levels: Mapping[int, Level]) -> bool:
        """Whether a division by zero, or a function's declared asymptote, has been reached."""
        if constraint.kind not in ("MULT", "M+", "M-"):
            return False
        first, second = constraint.scope[:2]
        if constraint.kind == "MULT":
            divided = constraint.function == QUOTIENT and levels[second].rank == 0
            return divided and bool(levels[first].infinite)
        x, y = self.network.spaces[first], self.network.spaces[second]
        asymptotes = {y.infinite(q) for p, q in constraint.correspondences if not x.infinite(p)}
        return levels[second].infinite in asymptotes - {0}

    def _kinds(self, now: Situation) -> dict[int, Callable[[Level], Level]]:
        return {q: partial(_erased, now.spaces[q]) for q in self._abstracted[now.region]}

    def _abstracted_state(self, blank: Situation, levels: Mapping[int, Level]) -> Situation:
        """The state with these `levels`, less the directions that are hidden or could chatter."""
        abstracted = self._abstracted[blank.region]
        erased = {
            q: _erased(blank.spaces[q], level) if q in self._hidden or q in abstracted else level
            for q, level in levels.items()
        }
        state = replace(blank, entries=tuple(erased.items()))
        if abstracted and state not in self._restored:
            ways = {
                q: _directed(blank.spaces[q], level, blank.is_point) for q, level in erased.items()
            }
            left = self._solver(blank).narrowed(ways, abstracted)
            erased.update({q: left[q][0] for q in abstracted if len(left[q]) == 1})
            self._restored[state] = replace(blank, entries=tuple(erased.items()))
        return self._restored[state] if abstracted else state

    def _complete(self, blank: Situation, candidates: Candidates, what: str) -> list[Situation]:
        solver, names = self._solver(blank), self.network.names
        try:
            solutions = solver.solve(self._bounded(candidates, blank), self._kinds(blank))
        except TooManyChoices:
            free = ", ".join(names[quantity] for quantity in solver.undecided(candidates))
            raise QualitativeError(
                f"{what} can be completed in too many ways. Give values for some of: {free}."
            ) from None
        if not solutions and (conflict := solver.conflict):
            raise QualitativeError(
                f'{what} contradicts {conflict.describe(names)}, from "{conflict.source}".'
            )
        kept = (levels for levels in solutions if not self._is_rejected(levels, blank))
        found = (self._abstracted_state(blank, levels) for levels in kept)
        return [self._learn(new) for new in dict.fromkeys(found)]

    def _cross(self, now: Situation, transition: Transition) -> list[Situation]:
        """The point states on the far side of a region transition."""
        network = self.network
        before, after = network.regions[now.region].nodes, network.regions[transition.to].nodes
        given = dict(transition.values)
        candidates = {
            q: given.get(network.expressions[q], PartialValue()).levels(
                now.spaces[q], network.names[q]
            )
            for q in network.regions[transition.to].quantities
        }
        for expression, quantity in after.items():
            if expression not in before or expression.has(d, *given):
                continue
            old, levels = now.levels[before[expression]], candidates[quantity]
            holder = network.expressions[quantity]
            if holder in given:
                continue
            if quantity == before[expression]:
                same = (level for level in levels if level.rank == old.rank)
                candidates[quantity] = (old,) if quantity in self._shapes else tuple(same)
            elif not (isinstance(holder, Variable) and holder in before):
                # Another quantity now holds the expression, in a space of its own.
                candidates[quantity] = tuple(x for x in levels if sign(x.rank) == sign(old.rank))
        what = (
            f'The state that enters region "{transition.to}" when {write(transition.when)}, where '
            "each variable that the transition does not set keeps its magnitude,"
        )
        return self._complete(replace(now, region=transition.to), candidates, what)

    def _learn(self, now: Situation) -> Situation:
        """Make a landmark of each steady value, and record the landmarks reached together."""
        if not (self.new_landmarks and now.is_point):
            return now
        levels, spaces = dict(now.entries), list(now.spaces)
        splits = {
            q: level.rank
            for q, level in now.entries
            if level.rank % 2 and not level.direction and q not in self._abstracted[now.region]
        }
        for quantity, rank in splits.items():
            space, name = spaces[quantity], self.network.names[quantity]
            stem = name if name.isidentifier() else f"[{name}]"
            spaces[quantity] = space.split(rank, f"{stem}#{len(space.discovered) + 1}")
            levels[quantity] = Level(rank + sign(rank), 0, 0)

        def moved(quantity: int, rank: int) -> int:
            split = splits.get(quantity, 0)
            return rank + 2 * sign(rank) if rank * split > 0 and abs(rank) > abs(split) else rank

        active = self.network.regions[now.region].constraints
        correspondences = list(now.correspondences)
        for number, constraint in enumerate(self.network.constraints):
            scope, known = constraint.scope, correspondences[number]
            if not splits.keys().isdisjoint(scope):
                known = tuple(tuple(map(moved, scope, ranks)) for ranks in known)
            if constraint.kind in LEARNING and number in active:
                ranks = tuple(levels[q].rank for q in scope)
                exact = all(levels[q].rank % 2 == 0 and not levels[q].infinite for q in scope)
                if exact and ranks not in known:
                    known = (*known, ranks)
            correspondences[number] = known
        return replace(
            now,
            entries=tuple(levels.items()),
            spaces=tuple(spaces),
            correspondences=tuple(correspondences),
        )


def _value(space: Space, level: Level) -> Value:
    direction = DIRECTIONS.get(level.direction)
    return Value(space.magnitude(level.rank), direction, space.declared_magnitude(level.rank))


def _erased(space: Space, level: Level) -> Level:
    # A quantity that is leaving its space keeps its direction, or the exit is lost.
    return level if _is_leaving(space, level) else Level(level.rank, _HIDDEN, level.infinite)


def _directed(space: Space, level: Level, is_point: bool) -> tuple[Level, ...]:
    """The values for which one with an erased direction stands."""
    if level.direction != _HIDDEN:
        return (level,)
    ways = (-1, 0, 1) if is_point or level.rank % 2 else (0,)
    levels = (Level(level.rank, way, level.infinite) for way in ways)
    return tuple(each for each in levels if not _is_leaving(space, each))


def _is_still(now: Situation) -> bool:
    return all(level.direction in (0, _HIDDEN) for _, level in now.entries)


def _is_leaving(space: Space, level: Level) -> bool:
    moving = level.direction in (-1, 1) and not level.infinite
    return moving and level.rank + level.direction not in space.ranks
