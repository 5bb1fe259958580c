"""Qualitative states and behaviours, as the user reads them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Literal

from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.notation import quoted, write
from sysid_workbench.qualitative.spaces import Space, Value
from sysid_workbench.qualitative.symbols import Expression, Variable

Outcome = Literal["quiescent", "exit", "cycle", "divergent", "wandering", "truncated"]


def name_of(key: Expression | str) -> str:
    """The name under which a state lists a variable or a subexpression."""
    return key if isinstance(key, str) else key.name if isinstance(key, Variable) else write(key)


@dataclass(frozen=True, repr=False)
class State:
    """The `values` of all quantities in a `region`, over an interval or, if `is_point`, at a point.

    Index it with a variable or a name. ``phases`` says of each shaped input whether it is rising,
    falling or finished. `aliases` gives the other names of a quantity. An interval that stands for
    many paths lists their `changes`, each from one state to the next.
    """

    values: tuple[tuple[str, Value], ...]
    is_point: bool
    region: str
    phases: tuple[tuple[str, str], ...]
    aliases: Mapping[str, str] = field(compare=False)
    changes: tuple[tuple["State", "State"], ...] = field(default=(), compare=False)

    @cached_property
    def _by_name(self) -> dict[str, Value]:
        return dict(self.values)

    def get(self, key: Expression | str) -> Value | None:
        """Returns the value of the quantity `key`, or None if this state's region lacks it."""
        name = name_of(key)
        return self._by_name.get(self.aliases.get(name, name))

    def rate(self, name: str) -> Value | None:
        """Returns the value of the derivative of the variable `name`, if the equations have it."""
        return self.get(f"d({quoted(name)})")

    def leaving(self, spaces: Mapping[str, Space]) -> list[tuple[str, str]]:
        """Returns each quantity that is heading out of its space in `spaces`, with that bound."""
        ends = {"dec": 0, "inc": -1}
        return [
            (name, value.magnitude.low)
            for name, value in self.values
            if value.direction in ends
            and value.magnitude.is_landmark
            and value.magnitude.low == spaces[name].landmarks[ends[value.direction]]
        ]

    def __getitem__(self, key: Expression | str) -> Value:
        if value := self.get(key):
            return value
        known = ", ".join(name for name, _ in self.values)
        raise QualitativeError(f'The state has no "{name_of(key)}". It has: {known}.')

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.values)
        return f"<{'Point' if self.is_point else 'Interval'} {values}>"


@dataclass(frozen=True, repr=False)
class Behaviour:
    """Some `states` in time order, from point to point, and their `outcome`. It prints as a table.

    Points and intervals alternate, except that a region transition puts two points at one time.
    ``spaces`` holds each quantity's space, with the landmarks that this behaviour discovered.
    """

    states: tuple[State, ...]
    outcome: Outcome
    spaces: Mapping[str, Space] = field(compare=False)

    def __len__(self) -> int:
        return len(self.states)

    def __iter__(self) -> Iterator[State]:
        return iter(self.states)

    def __getitem__(self, index: int) -> State:
        return self.states[index]

    def space(self, key: Expression | str) -> Space:
        """Returns the space of the quantity `key`, with the landmarks discovered on the way."""
        name = name_of(key)
        for state in self:
            if state.get(name):
                return self.spaces[state.aliases.get(name, name)]
        raise QualitativeError(f'The behaviour has no "{name}". It has: {", ".join(self.names)}.')

    @property
    def is_abstract(self) -> bool:
        """Whether one interval stands for many paths. Magnitudes then include their two ends."""
        return any(state.changes for state in self)

    @property
    def names(self) -> tuple[str, ...]:
        """The quantities that have a value in any of the states."""
        return tuple(dict.fromkeys(name for state in self for name, _ in state.values))

    @property
    def times(self) -> tuple[str, ...]:
        """A label for each state: ``t0``, ``t0..t1``, ``t1`` and so on."""
        labels, now = [], 0
        for state in self:
            labels.append(f"t{now}" if state.is_point else f"t{now}..t{now + 1}")
            now += not state.is_point
        return tuple(labels)

    def _table(self) -> list[Sequence[str]]:
        columns = [["time", *self.times]]
        if len({state.region for state in self}) > 1:
            columns.append(["region", *(state.region for state in self)])
        columns += [[name, *(str(state.get(name) or "") for state in self)] for name in self.names]
        return list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, f"({self.outcome})"])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            # Jupyter typesets text between dollar signs, except inside <code>.
            return "".join(f"<{tag}><code>{escape(cell)}</code></{tag}>" for cell in cells)

        head, *rows = self._table()
        body = "</tr><tr>".join([line("th", head), *(line("td", row) for row in rows)])
        return f"<table><caption>{self.outcome}</caption><tr>{body}</tr></table>"
