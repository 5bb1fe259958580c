"""The block that fires fuzzy rules, and a model's rules as sentences and as a chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import normalised_exponentials
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.system import Define, System
from sysid_workbench.model.channels import Channels, at_lag
from sysid_workbench.model.model import Model
from sysid_workbench.registry.views import Chart, Graph, Line
from sysid_workbench.storable import storable


@storable("workbench.Firing")
@dataclass(frozen=True)
class Firing:
    """``p_j = w_j / Σw`` with ``w_j = exp(-Σ_i ((x_i - c_ji)/s_ji)²)``.

    The parameters are all the centres c, and then all the widths s. `words` are a `RuleBase`'s.
    """

    n_rules: int
    words: tuple[tuple[str, ...], ...] = ()

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        return self.n_rules, 2 * self.n_rules * n_inputs

    def evaluate(self, x: Array, p: Array) -> Array:
        centres, widths = p.reshape(2, self.n_rules, -1)
        exponents = -(((x[:, None] - centres) / widths) ** 2).sum(axis=2)
        w = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        return np.asarray(w / w.sum(axis=1, keepdims=True))

    def kernel(self, n_inputs: int) -> Kernel:
        return Kernel(_fire, _fire_backward)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        exponents = [
            define("exponent", -sum(((v - c) / s) ** 2 for v, c, s in zip(x, *rule, strict=True)))
            for rule in zip(*p.reshape(2, self.n_rules, -1).tolist(), strict=True)
        ]
        return normalised_exponentials(exponents, define)


def _fire(x: Array, p: Array, c: Array, out: Array) -> None:
    n, half, largest = len(x), len(p) // 2, -np.inf
    for j in range(len(out)):
        exponent = 0.0
        for i in range(n):
            exponent -= ((x[i] - p[j * n + i]) / p[half + j * n + i]) ** 2
        out[j] = exponent
        largest = max(largest, exponent)
    total = 0.0
    for j in range(len(out)):
        out[j] = math.exp(out[j] - largest)  # Without the largest exponent, narrow rules give 0/0.
        total += out[j]
    for j in range(len(out)):
        out[j] /= total


def _fire_backward(
    x: Array, p: Array, c: Array, out: Array, d_out: Array, d_x: Array, d_p: Array
) -> None:
    n, half, mean = len(x), len(p) // 2, 0.0
    for j in range(len(out)):
        mean += d_out[j] * out[j]
    for j in range(len(out)):
        a = (d_out[j] - mean) * out[j]
        for i in range(n):
            s = p[half + j * n + i]
            z = (x[i] - p[j * n + i]) / s
            d_x[i] -= 2.0 * a * z / s
            d_p[j * n + i] += 2.0 * a * z / s
            d_p[half + j * n + i] += 2.0 * a * z * z / s


class Condition(NamedTuple):
    """A Gaussian membership of a channel's value `lag` samples ago, in the user's units."""

    channel: str
    lag: int
    centre: float
    width: float
    word: str


class Slope(NamedTuple):
    """How much a consequent rises for each unit of a channel's value `lag` samples ago."""

    channel: str
    lag: int
    slope: float


@dataclass(frozen=True, repr=False)
class FuzzyRule:
    """IF every condition holds THEN `output` is `value`. Words are those the rule started with.

    A linear consequent has that value at the conditions' centres, and `slopes` away from them.
    """

    conditions: tuple[Condition, ...]
    output: str
    value: float
    word: str
    slopes: tuple[Slope, ...] = ()

    def __repr__(self) -> str:
        first_order = all(condition.lag == 1 for condition in self.conditions)
        conditions = " AND ".join(
            _clause(c.channel if first_order else at_lag(c.channel, c.lag), c.word, c.centre)
            for c in self.conditions
        )
        output = f"next {self.output}" if first_order else at_lag(self.output, 0)
        slopes = ", ".join(f"{s.slope:.3g} on {at_lag(s.channel, s.lag)}" for s in self.slopes)
        line = f", with slopes {slopes}" if slopes else ""
        return f"IF {conditions} THEN {_clause(output, self.word, self.value)}{line}"


class FuzzyRules(list[FuzzyRule]):
    """A list of rules that prints one to a line.

    Neighbours that started with the same words after IF are alternatives, and are joined by OR.
    """

    def __repr__(self) -> str:
        def words(rule: FuzzyRule) -> object:
            named = all(condition.word for condition in rule.conditions)
            return (rule.output, *(each.word for each in rule.conditions)) if named else id(rule)

        return "\n".join("\n  OR ".join(map(repr, same)) for _, same in groupby(self, words))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _clause(subject: str, word: str, value: float) -> str:
    return f"{subject} is {word} ({value:.4g})" if word else f"{subject} is about {value:.4g}"


def rules_of(system: System, channels: Channels) -> FuzzyRules:
    """The rules of each output in turn. Each has a `Firing` node, followed by its consequents."""
    rules, y = FuzzyRules(), channels.y
    places = [n for n, node in enumerate(system.nodes) if isinstance(node.block, Firing)]
    for j, (output, place) in enumerate(zip(y.names, places, strict=True)):
        firing, consequents = system.nodes[place : place + 2]
        assert isinstance(firing.block, Firing)
        taps = [system.taps[i] for i in firing.inputs]
        read = [system.taps[i] for i in consequents.inputs if i < len(system.taps)]
        shapes = system.values(firing).reshape(2, -1, len(taps))
        for r, row in enumerate(system.values(consequents).reshape(firing.block.n_rules, -1)):
            words = firing.block.words[r] if firing.block.words else [""] * (len(taps) + 1)
            conditions, slopes = [], []
            for tap, centre, width, word in zip(taps, *shapes[:, r], words[:-1], strict=True):
                scale, i = getattr(channels, tap.source), tap.channel
                shape = centre * scale.std[i] + scale.offset[i], abs(width) * scale.std[i]
                conditions.append(
                    Condition(scale.names[i], tap.lag, float(shape[0]), float(shape[1]), word)
                )
            for tap, coefficient in zip(read, row[:-1], strict=True):
                scale, i = getattr(channels, tap.source), tap.channel
                slope = float(coefficient * y.std[j] / scale.std[i])
                slopes.append(Slope(scale.names[i], tap.lag, slope))
            # A linear consequent reads the conditions' channels, once for each of its lags.
            value = (row[:-1] @ np.resize(shapes[0, r], len(read)) + row[-1]) * y.std[j] + y.offset[
                j
            ]
            rules.append(
                FuzzyRule(tuple(conditions), output, float(value), words[-1], tuple(slopes))
            )
    return rules


def membership_chart(model: Model) -> Chart:
    """A graph for each regressor, with a curve for each rule, coloured by its starting word."""
    regressors: dict[tuple[str, int], list[tuple[float, float, str]]] = {}
    for rule in model.rules():
        for channel, lag, *shape in rule.conditions:
            regressors.setdefault((channel, lag), []).append(tuple(shape))
    graphs = []
    for (channel, lag), shapes in regressors.items():
        scale = model.channels.u if channel in model.inputs else model.channels.y
        seen = scale.low[scale.names.index(channel)], scale.high[scale.names.index(channel)]
        low, high = min(seen[0], min(shapes)[0]), max(seen[1], max(shapes)[0])
        x = np.linspace(low - (high - low) / 10, high + (high - low) / 10, 600)
        words = list(dict.fromkeys(word for _, _, word in sorted(shapes)))
        lines = [
            Line(x, np.exp(-(((x - centre) / width) ** 2)), word, colour=words.index(word))
            for centre, width, word in sorted(shapes)
        ]
        label = at_lag(channel, lag) + model.channels.label(channel).removeprefix(channel)
        graphs.append(Graph(label, "membership", lines, seen))
    return Chart(f"Memberships of {model.description}", graphs)
