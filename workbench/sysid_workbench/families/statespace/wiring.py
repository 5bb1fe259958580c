"""The weights of a state-space model, how they grow, and the system that they make."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit, Signal
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.engine.tape import Writer

LAYERS = {
    "ramp": {"units": ("squareplus", 2.0)},
    "tanh": {"units": ("tanh", 0.7)},
    "product": {"units": ("squareplus", 2.0), "factors": ("linear", 0.5)},
}
"""For each activation, its layers, with their own activations and the size of a unit's weights."""
CORE_RIDGE = 0.1
"""The linear core is held more loosely than the units, which need evidence to act at all."""


@dataclass(frozen=True, eq=False)
class Weights:
    """`matrix` takes (x, u, h, 1) to (x, y). Each of the `layers` takes (x, u, 1) to the units."""

    matrix: Array
    layers: dict[str, Array]

    @classmethod
    def of(cls, system: System) -> Self:
        tables = {
            node.parameters: system.values(node).reshape(len(span), -1)
            for node, span in zip(system.nodes, system.spans, strict=True)
            if node.parameters
        }
        return cls(tables.pop("weights"), tables)

    @property
    def n_units(self) -> int:
        return len(self.layers.get("units", ()))

    def with_units(self, count: int, activation: str, rng: np.random.Generator) -> "Weights":
        """With more units, which face random ways and as yet have no effect."""
        width, layers = self.matrix.shape[1] - self.n_units, {}
        for name, (_, size) in LAYERS[activation].items():
            new = rng.standard_normal((count, width - 1))
            new /= np.linalg.norm(new, axis=1, keepdims=True)
            new = size * np.column_stack([new, rng.uniform(-1, 1, count)])
            layers[name] = np.vstack([self.layers.get(name, np.empty((0, width))), new])
        return Weights(np.insert(self.matrix, [-1] * count, 0.0, axis=1), layers)

    def with_state(self, rng: np.random.Generator) -> "Weights":
        """With one more state, which follows a random mix of all else and as yet has no effect."""
        matrix = np.insert(self.matrix, 0, 0.0, axis=1)
        row = 0.5 * rng.standard_normal(matrix.shape[1]) / np.sqrt(matrix.shape[1])
        layers = {name: np.insert(table, 0, 0.0, axis=1) for name, table in self.layers.items()}
        return Weights(np.vstack([np.append(0.3, row[1:]), matrix]), layers)

    def wired(
        self, inputs: list[Lagged], activation: str, n_outputs: int, limits: Formula | None
    ) -> System:
        """The system of these `inputs`, whose outputs pass through any `limits`."""
        circuit, order = Circuit(len(inputs)), len(self.matrix) - n_outputs
        states = [circuit.state(f"x{i + 1}") for i in range(order)]
        signals: list[Signal] = [*states, *inputs]
        units = []
        for name, table in self.layers.items():
            layer = Dense(len(table), LAYERS[activation][name][0], bias=True)
            label = "h" if len(self.layers) == 1 else name[:-1]
            units += circuit.add(layer, signals, name, Parameters(table), label=label)
        if len(self.layers) == 2:
            writer = Writer(len(units))
            pairs = zip(writer.inputs[: self.n_units], writer.inputs[self.n_units :], strict=True)
            units = circuit.add(Formula(writer.finish(a * b for a, b in pairs)), units, label="h")
        ridge = np.full(self.matrix.shape, CORE_RIDGE)
        ridge[:, len(signals) : -1] = 1.0
        weights = Parameters(self.matrix, ridge=ridge.ravel())
        out = circuit.add(
            Dense(len(self.matrix), bias=True), [*signals, *units], "weights", weights
        )
        circuit.store(states, out[:order])
        return circuit.finish(circuit.add(limits, out[order:]) if limits else out[order:])


def enlarged(system: System, activation: str, seed: int) -> list[System]:
    """The same model with more units, and with one more state."""
    weights, rng, last = Weights.of(system), np.random.default_rng(seed), system.nodes[-1]
    inputs = [tap for tap in system.taps if tap.source == "u"]
    limits = last.block if isinstance(last.block, Formula) else None
    larger = weights.with_units(weights.n_units // 2 + 1, activation, rng), weights.with_state(rng)
    return [each.wired(inputs, activation, len(system.outputs), limits) for each in larger]
