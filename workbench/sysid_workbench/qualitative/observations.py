"""A log as qualitative observations, and the paths through a graph that agree with them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.qualitative.spaces import DIRECTIONS, Space, Value
from sysid_workbench.qualitative.states import State
from sysid_workbench.qualitative.trends import Signal, Trend

UNKNOWN = 2
"""The way of an input across a gap."""

Range = tuple[int, int]
"""The lowest and highest rank that a channel can have."""
Ways = tuple[int, ...]
"""For each input, the sign of its change."""


class Observations:
    """What a log shows for certain, cut into `stretches` in which no input changes its direction.

    Inputs are taken as exact. `numbers` gives the landmarks whose values are known. The empty
    rows are `breaks`, after which another experiment may begin.
    """

    def __init__(
        self,
        data: Dataset,
        spaces: Mapping[str, Space],
        numbers: Mapping[str, float],
        noise: Mapping[str, float],
    ) -> None:
        self.spaces = spaces
        self.inputs = [name for name in data.inputs if name in spaces]
        u = data.u[:, [data.inputs.index(name) for name in self.inputs]]
        ways = np.nan_to_num(np.sign(np.diff(u, axis=0)), nan=UNKNOWN).astype(int)
        turns = np.flatnonzero((ways[1:] != ways[:-1]).any(axis=1)) + 1
        self.breaks = set(np.flatnonzero(np.isnan(np.c_[data.u, data.y]).all(axis=1)).tolist())
        cuts = {0, *turns.tolist(), *self.breaks, len(data) - 1}
        self.stretches: dict[tuple[int, int], Ways] = {
            (a, b): tuple(ways[a].tolist()) for a, b in pairwise(sorted(cuts))
        }
        self.signals = {
            name: Signal(data.time, y, list(self.stretches), noise.get(name))
            for name, y in zip(data.outputs, data.y.T, strict=True)
            if name in spaces
        }
        bounds = {name: (x, x) for name, x in zip(self.inputs, u.T, strict=True)}
        bounds |= {name: signal.bounds(len(data)) for name, signal in self.signals.items()}
        self.channels = list(bounds)
        self._ranks = np.array([_ranks(spaces[n], numbers, *bounds[n]) for n in bounds])
        self._ranges = [tuple(map(tuple, row)) for row in self._ranks.transpose(2, 0, 1).tolist()]
        # Of the trends that end together and say the same, the shortest says the most.
        self.trends: dict[int, dict[tuple[str, int, int], Trend]] = {}
        for name, signal in self.signals.items():
            for trend in sorted(signal.trends(), key=lambda trend: trend.first):
                self.trends.setdefault(trend.last, {})[name, trend.slope, trend.bend] = trend

    def ranges(self, first: int, last: int) -> tuple[Range, ...]:
        """Each channel's range of ranks from row `first` to row `last`."""
        if self._ranges[first] == self._ranges[last] and last - first < 2:
            return self._ranges[first]
        ranks = self._ranks[:, :, first : last + 1]
        return tuple(zip(ranks[:, 0].min(1).tolist(), ranks[:, 1].max(1).tolist(), strict=True))


def _ranks(space: Space, numbers: Mapping[str, float], low: Array, high: Array) -> Array:
    """The lowest and highest rank that a value between `low` and `high` can have."""
    least, most = np.full(len(low), space.ranks[0] - 1), np.full(len(low), space.ranks[-1] + 1)
    for name in filter(numbers.__contains__, space.landmarks):
        rank, number = space.rank(name, ""), numbers[name]
        least = np.maximum(least, np.where(low >= number, rank + (low > number), least))
        most = np.minimum(most, np.where(high <= number, rank - (high < number), most))
    return np.array([least, most])


class Paths:
    """The `states` of a graph with these `edges`, as the `seen` log narrows them down.

    A set of states is an integer, with a bit for each. At a state in `jumps`, the equations change
    or end, so that any trend may come from there.
    """

    def __init__(
        self,
        seen: Observations,
        states: Sequence[State],
        edges: Sequence[tuple[int, int]],
        jumps: Sequence[int] = (),
    ) -> None:
        self._seen, self._states = seen, states
        self.everywhere = (1 << len(states)) - 1
        self._jumps = sum(1 << number for number in set(jumps))
        self._next = [0] * len(states)
        for source, target in edges:
            self._next[source] |= 1 << target
        self._sets: dict[Hashable, int] = {}
        self._reached: dict[tuple[int, int], int] = {}

    def follow(
        self, start: int, first: int, last: int
    ) -> tuple[int, int, tuple[str, Trend] | None]:
        """Follow the stretch from row `first` to row `last`, from the states in `start`.

        Returns the states at its end, with that row. If none is left, the row is the one at which
        that happened, and the third result is any output and trend that did it.
        """
        seen = self._seen
        moving = self._moving(seen.stretches[first, last])
        within = moving & self.within(seen.ranges(first, last))
        at = {first: start & self.within(seen.ranges(first, first))}
        for row in range(first + 1, last + 1):
            now = self._reach(at[row - 1], moving & self.within(seen.ranges(row - 1, row)))
            now &= self.within(seen.ranges(row, row))
            if not now:
                return 0, row, None
            for (name, _, _), trend in seen.trends.get(row, {}).items():
                showing = self._reach(at[trend.first], within) & self.showing(name, trend)
                if not (now := now & self._reach(showing, within)):
                    return 0, row, (name, trend)
            at[row] = now
        return at[last], last, None

    def allows(self, name: str, trend: Trend, first: int, last: int) -> bool:
        """Whether any state at all shows this trend under the inputs of a stretch."""
        moving = self._moving(self._seen.stretches[first, last])
        return bool(
            moving & self.within(self._seen.ranges(first, last)) & self.showing(name, trend)
        )

    def within(self, ranges: tuple[Range, ...]) -> int:
        """The states in which each channel is in its range."""

        def test(state: State) -> bool:
            return all(
                low <= _rank(self._seen.spaces[name], value) <= high
                for name, (low, high) in zip(self._seen.channels, ranges, strict=True)
                if (value := state.get(name))
            )

        return self._where(("within", ranges), test)

    def showing(self, name: str, trend: Trend) -> int:
        """The states in which the output `name` can have a `trend`."""
        test = partial(_shows, name, self._seen.spaces[name], trend)
        return self._where((name, trend.slope, trend.bend), test) | self._jumps

    def _moving(self, ways: Ways) -> int:
        """An input that changes between two samples may also rest for part of that time."""

        def test(state: State) -> bool:
            return all(
                value.direction in (None, "std", DIRECTIONS[way])
                for name, way in zip(self._seen.inputs, ways, strict=True)
                if way != UNKNOWN and (value := state.get(name))
            )

        return self._where(("moving", ways), test)

    def _where(self, key: Hashable, test: Callable[[State], bool]) -> int:
        if key not in self._sets:
            self._sets[key] = sum(1 << n for n, state in enumerate(self._states) if test(state))
        return self._sets[key]

    def _reach(self, start: int, allowed: int) -> int:
        """The states that paths from `start` reach through `allowed` ones alone."""
        if (start, allowed) not in self._reached:
            reached = new = start & allowed
            while new:
                following = 0
                for number in _members(new):
                    following |= self._next[number]
                new = following & allowed & ~reached
                reached |= new
            self._reached[start, allowed] = reached
        return self._reached[start, allowed]


def _members(states: int) -> Iterator[int]:
    while states:
        lowest = states & -states
        yield lowest.bit_length() - 1
        states ^= lowest


def _rank(space: Space, value: Value) -> int:
    return space.rank(value.declared.low, "") + (not value.declared.is_landmark)


def _shows(name: str, space: Space, trend: Trend, state: State) -> bool:
    value, rate = state.get(name), state.rate(name)
    if value is None:
        return True
    bound = space.ranks[-1 if trend.slope > 0 else 0]
    if trend.bend == -trend.slope and _rank(space, value) == bound:
        return True  # It has been stopped short.
    bends = not trend.bend or rate is None or rate.direction in (None, DIRECTIONS[trend.bend])
    return bends and value.direction in (None, DIRECTIONS[trend.slope])
