"""The work of fitting a neural model: random layers, restarts and early stopping."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.errors import DivergenceError
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.gradient import Adam
from sysid_workbench.estimation.holdout import held_back_rows
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.stability import held_overshoot, probe
from sysid_workbench.estimation.training import Outcome, Run, Step, Trainer, objective_for
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, check_size, prepare
from sysid_workbench.model.structures import build_structure
from sysid_workbench.progress import stage
from sysid_workbench.registry.kinds import option

if TYPE_CHECKING:
    from sysid_workbench.families.neural.recipe import NeuralModel

Start = Callable[[Array, np.random.Generator], Array] | None

LARGE = 600
"""Past this many parameters, a step of LM costs more than Adam's many."""

SMALL = LevenbergMarquardt(iterations=240, ridge=5.0, damping=1.0)
"""The trainer of smaller networks."""

ROWS_EACH = 20
"""On a long record, the starts compete on at least so many rows for each parameter."""

ONWARDS = replace(SMALL, iterations=80, damping=1e-6, geodesic=True)
"""It takes their winner on, over the whole record."""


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
    def __init__(
        self, recipe: "NeuralModel", data: Data, allowance: Allowance | None = None
    ) -> None:
        self.recipe, self.widths, self.allowance = recipe, tuple(recipe.layers), allowance
        self.data, self.centred = prepare(data), True
        if recipe.output == "sigmoid":
            y = self.data.channels.y
            y = replace(y, offset=y.low - (y.high - y.low) / 8, std=(y.high - y.low) / 0.8)
            self.data = replace(self.data, channels=replace(self.data.channels, y=y))
        self.channels, self.record = self.data.channels, self.data.record
        usual = option(recipe.structure, "lags") if self.channels.u.names else (2, 0, 0)
        asked = zip((recipe.na, recipe.nb, recipe.nk), usual, strict=True)
        na, nb, nk = (own if given is None else given for given, own in asked)
        self.lags = self.data.lags(na, nb, nk, recipe.ne)
        self.rng = np.random.default_rng(recipe.seed)
        self._size = 0

    def circuit(self) -> Circuit:
        self._size = 0
        return Circuit(len(self.channels.u.names))

    def map(self, regressors: Sequence[Lagged], states: Array | None = None) -> Perceptron:
        return Perceptron(self, regressors)

    def hidden(
        self, circuit: Circuit, level: int, inputs: Sequence[Signal], start: Start = None
    ) -> list[Computed]:
        layer = Dense(self.widths[level], self.recipe.activation, self.recipe.bias)
        weights = self._weights(layer, inputs, start)
        return circuit.add(layer, inputs, f"layer {level + 1}", weights, label=f"h{level + 1}")

    def output(self, circuit: Circuit, inputs: Sequence[Signal]) -> list[Computed]:
        layer = Dense(len(self.channels.y.names), self.recipe.output, self.recipe.bias)
        return circuit.add(layer, inputs, "output layer", self._weights(layer, inputs))

    def fit(self) -> Model:
        share = self.recipe.hold_back
        held_back = held_back_rows(len(self.record), share).astype(float) if share else None
        runs = [self._start(held_back) for _ in range(self.recipe.restarts)]
        trainer = runs[0].trainer
        if (sample := self._sample(runs)) is None:
            outcomes = _finalists(runs)
            if held_back is not None:
                outcomes = [self._polished(trainer, outcome) for outcome in outcomes]
            outcome = _most_typical(outcomes)
        else:
            with stage(0.0, 0.4):
                system, trainer = self._best_on(sample, runs), ONWARDS
            outcome = self._onwards(system, runs[0].objective.measured, held_back)
        outcome = replace(outcome, final=outcome.final or self._stands(outcome))
        return finish(self.recipe, self.data, trainer, outcome, brief=bool(self.allowance))

    def _stands(self, outcome: Outcome) -> bool:
        """Whether the network is not trained further with its noise model.

        Prediction error hardly holds the slow modes of hidden states, so it would undo what early
        stopping chose. It still trains them if the user tells of feedback or of the noise.
        """
        told = self.recipe.noise in ("coloured", "drifting") or self.data.knowledge.loop == "closed"
        return bool(outcome.system.hidden and len(outcome.held_back) and not told)

    def _start(self, held_back: Array | None) -> Run:
        structure = self.recipe.structure
        system = build_structure(structure, self)
        trainer = self.recipe.trainer or (SMALL if system.n_parameters <= LARGE else Adam())
        measured = not option(structure, "free_run")
        weight = None if held_back is None else 1 - held_back
        if not (measured or system.n_inputs):  # A random network with no input only comes to rest.
            predicting = Run(SMALL, objective_for(SMALL, system, self.record, True, weight))
            system = predicting.advance(20).outcome().system
        objective = objective_for(trainer, system, self.record, measured, weight)
        check_size(system.n_parameters, int(objective.counts.sum()), self.allowance)
        if self.allowance:
            trainer = self.allowance.trainer(trainer, objective)
            self.recipe = replace(self.recipe, trainer=trainer)
        return Run(trainer, objective, held_back)

    def _sample(self, runs: Sequence[Run]) -> NDArray[np.bool_] | None:
        """Five stretches on which the starts can compete, if the record is long and they are like
        the rest of it."""
        record, size = self.record, ROWS_EACH * len(runs[0].objective.simulator.theta)
        if self.recipe.trainer or runs[0].trainer is not SMALL or len(runs) < 2:
            return None
        known = record.complete([])
        if not record.u.size or len(known) < 4 * size:
            return None
        sample = held_back_rows(len(record), max(size / len(known), 1 / 8))[::-1]
        table = np.hstack([record.u, record.y])[known]
        own = table[sample[known]]
        return sample if 2 * len(own) > size and all(2 * own.var(0) >= table.var(0)) else None

    def _best_on(self, sample: NDArray[np.bool_], runs: Sequence[Run]) -> System:
        """The network that learns most about the other rows from those of the `sample`."""
        record, measured = self.record, runs[0].objective.measured
        part = replace(record, u=np.where(sample[:, None], record.u, np.nan))

        def error(run: Run) -> float:
            system = run.outcome(stable=False).system
            others = objective_for(SMALL, system, record, measured, (~sample).astype(float))
            return others.cost(others.start)

        systems = (run.objective.simulator.system for run in runs)
        # At its full strength, decay would flatten units that the whole record supports.
        trainer = replace(SMALL, ridge=SMALL.ridge * float(sample.mean()))
        runs = [Run(trainer, objective_for(trainer, system, part, measured)) for system in systems]
        for i, (n_steps, kept) in enumerate(((30, (len(runs) + 2) // 3), (40, 2), (130, 1))):
            with stage(i / 3, (i + 1) / 3):
                _advance(runs, n_steps, "Trying start")
            runs = sorted(runs, key=error)[:kept]
        return runs[0].outcome().system

    def _onwards(self, system: System, measured: bool, held_back: Array | None) -> Outcome:
        """Training on the whole record.

        Its last steps can grow a slow mode that the record does not pin down. So if held inputs
        then lead astray, an earlier stage that fits nearly as well is taken.
        """
        weight = None if held_back is None else 1 - held_back
        run = Run(ONWARDS, objective_for(ONWARDS, system, self.record, measured, weight), held_back)
        limit, stages = max(held_overshoot(system, self.record), 0.0) + 0.1, []
        with stage(0.4, 0.95, "Refining the best start"):
            for i in range(count := ONWARDS.iterations // 10):
                with stage(i / count, (i + 1) / count):
                    stages.append(run.advance(10).outcome())
        last = stages[-1] if held_back is None else self._polished(ONWARDS, stages[-1])
        most = 1.5 * stages[-1].step.cost
        close = [replace(s, final=True) for s in stages if s.step.cost <= most]
        calm = (s for s in (last, *close[::-1]) if held_overshoot(s.system, self.record) <= limit)
        return next(calm, last)

    def _polished(self, trainer: Trainer, stopped: Outcome) -> Outcome:
        """A few more steps on all the data, kept if they lower the error there."""
        objective = objective_for(trainer, stopped.system, self.record, stopped.objective.measured)
        objective.start = stopped.step.theta
        step = Step(objective.start, objective.cost(objective.start))
        with suppress(DivergenceError), stage(0.95, 0.95, "Learning from the held-back samples"):
            more = Run(trainer, objective).advance(option(trainer, "n_steps") // 12 + 1).outcome()
            step = min(step, more.step, key=lambda reached: reached.cost)
        return replace(stopped, objective=objective, step=step)

    def _weights(self, layer: Dense, inputs: Sequence[Signal], start: Start = None) -> Parameters:
        self._size += layer.sizes(len(inputs))[1]
        check_size(self._size, self.record.y.size)
        spread = self.recipe.spread or 1 / np.sqrt(len(inputs))
        weights = self.rng.uniform(-spread, spread, (layer.n_outputs, len(inputs) + layer.bias))
        taps = {i: signal for i, signal in enumerate(inputs) if isinstance(signal, Lagged)}
        if start and not self.recipe.spread:
            weights = start(weights, self.rng)
        still = self.channels.u.low == self.channels.u.high
        # Training cannot correct the random weights of an input that never moves.
        weights[:, [i for i, tap in taps.items() if tap.source == "u" and still[tap.channel]]] = 0.0
        return Parameters(weights, decay=True)


def _finalists(runs: Sequence[Run]) -> list[Outcome]:
    """Every start takes a sixth of the steps, and the best third go on."""
    with stage(0.0, 0.4):
        _advance(runs, runs[0].n_steps // 6 + 1, "Trying start")
    runs = sorted(runs, key=lambda run: run.error)[: (len(runs) + 2) // 3]
    with stage(0.4, 0.95):
        _advance(runs, None, "Refining start")
    runs.sort(key=lambda run: run.error)
    return [run.outcome() for run in runs if run.error <= 25 * runs[0].error]


def _most_typical(outcomes: Sequence[Outcome]) -> Outcome:
    """Networks that fit alike can part on new inputs, and the best fit is often the odd one out."""
    if len(outcomes) < 3 or outcomes[0].objective.measured:
        return outcomes[0]
    runs = np.array([probe(each.system, each.objective.record) for each in outcomes]).clip(
        -1e6, 1e6
    )
    return outcomes[int(np.abs(runs - np.median(runs, axis=0)).mean(axis=(1, 2)).argmin())]


def _advance(runs: Sequence[Run], n_steps: int | None, text: str) -> None:
    for i, run in enumerate(runs):
        with stage(i / len(runs), (i + 1) / len(runs), f"{text} {i + 1} of {len(runs)}"):
            run.advance(n_steps)
