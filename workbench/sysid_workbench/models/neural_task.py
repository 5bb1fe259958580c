"""The work of fitting a neural model: random layers, restarts and early stopping."""

from collections.abc import Sequence
from contextlib import suppress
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
from sysid_workbench.models.building import build
from sysid_workbench.models.channels import Channels
from sysid_workbench.models.model import Model
from sysid_workbench.training.gradient import Adam
from sysid_workbench.training.least_squares import LevenbergMarquardt
from sysid_workbench.training.loop import Outcome, Run, Step, Trainer

if TYPE_CHECKING:
    from sysid_workbench.models.neural import NeuralModel

LARGE = 600
"""Past this many parameters, a step of LM costs more than Adam's many."""

SMALL = LevenbergMarquardt(iterations=240, ridge=5.0, damping=1.0)
"""The trainer of smaller networks."""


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
        fitting.check_gaps(channels, self.record, self.lags)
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
        """Every start takes a sixth of the steps; the best third go on, and one of them wins."""
        self.notes += fitting.check_excitation(self.channels, self.record, self.lags)
        held_back = self._held_back()
        runs = [self._start(held_back) for _ in range(self.recipe.restarts)]
        trainer = runs[0].trainer
        with progress.stage(0.0, 0.4):
            _advance(runs, trainer.n_steps // 6 + 1, "Trying start")
        runs = sorted(runs, key=lambda run: run.error)[: (len(runs) + 2) // 3]
        with progress.stage(0.4, 0.95):
            _advance(runs, None, "Refining start")
        runs.sort(key=lambda run: run.error)
        outcomes = [run.outcome() for run in runs if run.error <= 25 * runs[0].error]
        if held_back is not None:
            with progress.stage(0.95, 0.95, "Learning from the held-back samples"):
                outcomes = [self._polished(trainer, outcome) for outcome in outcomes]
        outcome = _most_typical(outcomes)
        parts = self.recipe, self.experiments, self.channels
        return fitting.finish(*parts, trainer, outcome, self.notes)

    def _start(self, held_back: Array | None) -> Run:
        structure = self.recipe.structure
        system = build(structure, self)
        trainer = self.recipe.trainer or (SMALL if system.n_parameters <= LARGE else Adam())
        measured = not getattr(structure, "free_run", True)
        weight = None if held_back is None else 1 - held_back
        objective = trainer.objective(system, self.record, measured, weight)
        fitting.check_size(system.n_parameters, int(objective.counts.sum()))
        return Run(trainer, objective, held_back)

    def _polished(self, trainer: Trainer, stopped: Outcome) -> Outcome:
        """A few more steps on all the data, kept if they lower the error there."""
        objective = trainer.objective(stopped.system, self.record, stopped.objective.measured)
        objective.start = stopped.step.theta
        step = Step(objective.start, objective.cost(objective.start))
        with suppress(DivergenceError):
            more = Run(trainer, objective).advance(trainer.n_steps // 12 + 1).outcome()
            step = min(step, more.step, key=lambda reached: reached.cost)
        return replace(stopped, objective=objective, step=step)

    def _held_back(self) -> Array | None:
        """The end of each fifth of the record, so that it covers the conditions of training."""
        if not self.recipe.hold_back:
            return None
        phase = np.arange(len(self.record)) * 5 / len(self.record) % 1
        return np.asarray(phase >= 1 - self.recipe.hold_back, dtype=float)

    def _weights(self, layer: Dense, inputs: Sequence[Signal]) -> Parameters:
        self._size += layer.sizes(len(inputs))[1]
        fitting.check_size(self._size, self.record.y.size)
        spread = self.recipe.spread or 1 / np.sqrt(len(inputs))
        weights = self.rng.uniform(-spread, spread, (layer.n_outputs, len(inputs) + layer.bias))
        taps = {i: signal for i, signal in enumerate(inputs) if isinstance(signal, Lagged)}
        context = [i for i, tap in taps.items() if tap.source == "x"]
        if len(context) == layer.n_outputs and not self.recipe.spread:
            # Units start as low-pass filters of 1 to 30 samples: slow memory is hard to learn.
            leak = np.exp(self.rng.uniform(np.log(1 / 30), 0, len(context)))
            weights *= 0.5 * np.sqrt(leak)[:, None]
            weights[range(len(context)), context] = 1 - leak
        still = self.channels.u.low == self.channels.u.high
        # Training cannot correct the random weights of an input that never moves.
        weights[:, [i for i, tap in taps.items() if tap.source == "u" and still[tap.channel]]] = 0.0
        return Parameters(weights, decay=True)


def _most_typical(outcomes: Sequence[Outcome]) -> Outcome:
    """Networks that fit alike can part on new inputs, and the best fit is often the odd one out."""
    if len(outcomes) < 3 or outcomes[0].objective.measured:
        return outcomes[0]
    runs = np.array([outcome.objective.probe(outcome.step.theta) for outcome in outcomes])
    return outcomes[int(np.abs(runs - np.median(runs, axis=0)).mean(axis=(1, 2)).argmin())]


def _advance(runs: Sequence[Run], n_steps: int | None, text: str) -> None:
    for i, run in enumerate(runs):
        with progress.stage(i / len(runs), (i + 1) / len(runs), f"{text} {i + 1} of {len(runs)}"):
            run.advance(n_steps)
