"""One sample of a model in SymPy: the form that C and other tools are written from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from sysid_workbench.engine.tracing import one_sample
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.view import DynamicsView, MemberView, ScaleView


@dataclass(frozen=True)
class SymbolicForm:
    """The `next_state` and the `outputs`, in the user's units.

    They are expressions in the symbols `states`, `inputs`, `measured` and `parameters`, which are
    in the order of the view, and in the `definitions`: pairs of a symbol and its value, each using
    only those before it.
    """

    states: tuple[Any, ...]
    inputs: tuple[Any, ...]
    measured: tuple[Any, ...]
    parameters: tuple[Any, ...]
    definitions: tuple[tuple[Any, Any], ...]
    next_state: tuple[Any, ...]
    outputs: tuple[Any, ...]


class Definitions(dict[Any, Any]):
    """Named subexpressions, in order. Their names are fit for C."""

    def define(self, stem: str, expression: Any) -> Any:
        plain = "".join(c for c in stem if c.isascii() and c.isalnum())[:20]
        self[symbol := sympy.Symbol(f"v{len(self)}_{plain}")] = sympy.sympify(
            expression, strict=True
        )
        return symbol

    def needed(self, results: Iterable[Any]) -> list[tuple[Any, Any]]:
        """Those that the results depend on."""
        wanted, kept = set().union(*(result.free_symbols for result in results)), []
        for symbol, expression in reversed(self.items()):
            if symbol in wanted:
                wanted |= expression.free_symbols
                kept.append((symbol, expression))
        return kept[::-1]


def symbolic_form(view: DynamicsView, measured: bool) -> SymbolicForm:
    names = view.states, *([f"{n}[k]" for n in side] for side in (view.inputs, view.outputs))
    x, u, y, theta = (tuple(map(sympy.Symbol, each)) for each in (*names, view.parameters))
    unread, unused, definitions = iter(x), iter(theta), Definitions()

    def scaled(symbols: Iterable[Any], scale: ScaleView | MemberView) -> list[Any]:
        each = zip(scale.offset.tolist(), scale.std.tolist(), symbols, strict=False)
        return [definitions.define("scaled", (value - offset) / std) for offset, std, value in each]

    def sample(member: MemberView) -> tuple[Any, Any]:
        system, channels = member.system, member.channels
        if (view.sample_time or 0) > (system.longest_interval or np.inf) * (1 + 1e-9):
            raise WorkbenchError(f"The equations hold for steps up to {system.longest_interval:g}.")
        sizes = {name: system.parameters[name].values.size for name in system.trainable}
        groups = {name: np.array([next(unused) for _ in range(n)]) for name, n in sizes.items()}
        inputs = scaled(u, channels.u) + ([sympy.Float(view.sample_time)] if system.timed else [])
        given = scaled(y, channels.y)
        following, outputs = one_sample(
            system,
            scaled(unread, member),
            inputs,
            lambda j, own: given[j] if measured else own,
            groups,
            definitions.define,
        )
        return member.offset + member.std * following, channels.y.offset + channels.y.std * outputs

    samples = [sample(member) for member in view.members]
    following = tuple(value for state, _ in samples for value in state)
    outputs = tuple(
        _median(list(v), definitions) for v in zip(*(s[1] for s in samples), strict=True)
    )
    kept = tuple(definitions.needed(following + outputs))
    return SymbolicForm(x, u, y if measured else (), theta, kept, following, outputs)


def _median(votes: list[Any], definitions: Definitions) -> Any:
    """By a bubble sort in Min and Max, which every tool has."""
    for last in range(len(votes) - 1, 0, -1):
        for i in range(last):
            pair = (f(*votes[i : i + 2], evaluate=False) for f in (sympy.Min, sympy.Max))
            votes[i : i + 2] = [definitions.define("rank", each) for each in pair]
    return (votes[(len(votes) - 1) // 2] + votes[len(votes) // 2]) / 2
