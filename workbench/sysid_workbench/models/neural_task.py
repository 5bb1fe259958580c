"""The work of fitting a neural model: random layers, restarts and early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.system import Lagged, Parameters
from sysid_workbench.errors import DivergenceError
from sysid_workbench.models import fitting
from sysid_workbench.models.channels import Channels
from sysid_workbench.models.model import Model
from sysid_workbench.registry.loading import blame
from sysid_workbench.training.gradient import Adam
from sysid_workbench.training.least_squares import LevenbergMarquardt
from sysid_workbench.training.loop import Outcome, Trainer, train

if TYPE_CHECKING:
    from sysid_workbench.models.neural import NeuralModel

LARGE = 600
"""Past this many parameters, a step of LM costs more than Adam's many."""

BLOCKS = 5
GAIN = 1.0


@dataclass(frozen=True)
class Perceptron:
    """A task's layers as a static map of the regressors."""

    task: "NeuralTask"
    regressors: Sequence[Lagged]

    def connect(self, circuit: Circuit) -> list[Computed]:
        signals: Sequence[Signal] = self.regressors
        for level in range(len(self.task.widths)):
            signals = self.task.hidden(circuit, level, signals)
        return self.task.output(circuit, signals)


class NeuralTask:
    def __init__(self, recipe: "NeuralModel", data: fitting.Data) -> None:
        self.recipe, self.widths = recipe, tuple(recipe.layers)
        self.experiments = fitting.experiments_of(data)
        channels = Channels.of(self.experiments)
        self.notes = fitting.check_variation(channels, sum(map(len, self.experiments)))
        if recipe.output == "sigmoid":
            unit = (channels.y.high - channels.y.low) / 0.8
            channels = replace(
                channels, y=replace(channels.y, offset=channels.y.low - 0.1 * unit, unit=unit)
            )
        self.channels, self.record = channels, channels.record(self.experiments)
        own = zip(("na", "nb", "nk"), getattr(recipe.structure, "lags", (2, 2, 1)), strict=True)
        lags = {n: d if getattr(recipe, n) is None else getattr(recipe, n) for n, d in own}
        self.lags = fitting.lags_for(channels, ne=recipe.ne, **lags)
        self.rng = np.random.default_rng(recipe.seed)
        self._size = 0

    def circuit(self) -> Circuit:
        self._size = 0
        return Circuit(len(self.channels.u.names))

    def map(self, regressors: Sequence[Lagged], states: Array | None = None) -> Perceptron:
        return Perceptron(self, regressors)

    def hidden(self, circuit: Circuit, level: int, inputs: Sequence[Signal]) -> list[Computed]:
        layer = Dense(self.widths[level], self.recipe.activation, self.recipe.bias)
        weights = self._weights(layer, inputs)
        return circuit.add(layer, inputs, f"layer {level + 1}", weights, label=f"h{level + 1}")

    def output(self, circuit: Circuit, inputs: Sequence[Signal]) -> list[Computed]:
        layer = Dense(len(self.channels.y.names), self.recipe.output, self.recipe.bias)
        return circuit.add(layer, inputs, "output layer", self._weights(layer, inputs))

    def fit(self) -> Model:
        restarts, outcomes = self.recipe.restarts, []
        self.notes += fitting.check_excitation(self.channels, self.record, self.lags)
        held_back = self._held_back()
        for i in range(restarts):
            with progress.stage(i / restarts, (i + 1) / restarts, f"Start {i + 1} of {restarts}"):
                try:
                    outcomes.append(self._train(held_back))
                except DivergenceError:
                    if i + 1 == restarts and not outcomes:
                        raise
        trainer, best = min(outcomes, key=lambda pair: _merit(pair[1]))
        return fitting.finish(
            self.recipe, self.experiments, self.channels, trainer, best, self.notes
        )

    def _train(self, held_back: Array | None) -> tuple[Trainer, Outcome]:
        structure = self.recipe.structure
        with blame(structure):
            system = structure.build(self)
        default = LevenbergMarquardt() if system.n_parameters <= LARGE else Adam()
        trainer = self.recipe.trainer or default
        measured = not getattr(structure, "free_run", True)
        weight = None if held_back is None else 1 - held_back
        objective = trainer.objective(system, self.record, measured, weight)
        fitting.check_size(system.n_parameters, int(objective.counts.sum()))
        return trainer, train(trainer, objective, held_back)

    def _held_back(self) -> Array | None:
        """Stretches spread through the record, which so see the conditions of training."""
        if not self.recipe.hold_back:
            return None
        phase = np.arange(len(self.record)) * BLOCKS / len(self.record) % 1
        return np.asarray(phase >= 1 - self.recipe.hold_back, dtype=float)

    def _weights(self, layer: Dense, inputs: Sequence[Signal]) -> Parameters:
        self._size += layer.sizes(len(inputs))[1]
        fitting.check_size(self._size, self.record.y.size)
        spread = self.recipe.spread or GAIN / np.sqrt(len(inputs))
        weights = self.rng.uniform(-spread, spread, (layer.n_outputs, len(inputs) + layer.bias))
        still = self.channels.u.low == self.channels.u.high
        for i, signal in enumerate(inputs):
            # Training cannot correct the random weights of an input that never moves.
            if isinstance(signal, Lagged) and signal.source == "u" and still[signal.channel]:
                weights[:, i] = 0.0
        return Parameters(weights)


def _merit(outcome: Outcome) -> float:
    if not len(outcome.held_back):
        return outcome.step.cost
    return float(outcome.held_back.min())
