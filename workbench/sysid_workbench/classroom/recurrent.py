"""Assignment 4: recurrent multimodels against Elman networks."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, Parameters
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.families.neural import NeuralModel
from sysid_workbench.model.model import Model


class Recurrent(Assignment):
    """A resonant arm behind a saturating drive, with a noisy sensor."""

    input = "command"
    output = "angle"
    units: ClassVar[dict[str, str]] = {"command": "V", "angle": "°", "time": "s"}
    input_range = (-5.0, 5.0)
    sample_time = 0.1
    n_samples = 1000

    def prepare(self, rng: Generator) -> None:
        radius, turn = rng.uniform(0.8, 0.9), rng.uniform(0.25, 0.6)
        self._resonance = np.array([1, -2 * radius * np.cos(turn), radius**2])
        self._reach, self._knee = 10 * 5 ** rng.random(), rng.uniform(2.0, 3.0)

    def respond(self, u: Array, noise: Array) -> Array:
        swing = lfilter([0, self._resonance.sum()], self._resonance, np.tanh(u / self._knee))
        return np.asarray(self._reach * (swing + 0.08 * noise))

    def task_sensitivity(self, sensitivity: Callable[..., Any]) -> None:
        rng = self.fresh()
        a, b, u = rng.uniform(0.5, 0.9), rng.uniform(0.5, 2), rng.standard_normal(30)
        found = array(by_hand(sensitivity)(a, b, u.copy()), (30,), "The sensitivity")
        below, at, above = (lfilter([0, b], [1, -a - h], u) for h in (-1e-6, 0, 1e-6))
        expect(
            not near(found[1:], at[:-1]),
            "That treats the last estimate as a measurement. Does it not depend on a too?",
        )
        expect(
            np.allclose(found, (above - below) / 2e-6, atol=1e-4),
            "The values differ from finite differences. Apply the product rule, and check which "
            "sample each factor belongs to.",
        )

    def task_elman(self, elman: Callable[..., Any]) -> None:
        rng = self.fresh()
        for n in (1, 4):
            w, b, v = rng.uniform(-1, 1, (3, n))
            context, u = rng.uniform(-0.7, 0.7, (n, n)), rng.standard_normal(20)
            circuit = Circuit(1)
            states = [circuit.state(f"h{i}") for i in range(n)]
            layer, weights = Dense(n, "tanh", bias=True), Parameters(np.c_[w, context, b])
            units = circuit.add(layer, [Lagged("u", 0, 0), *states], "hidden", weights)
            circuit.store(states, units)
            system = circuit.finish(circuit.add(Dense(1), units, "output", Parameters(v)))
            truth = Simulator(system).run(u[:, None].copy())[:, 0]
            expect(
                near(array(by_hand(elman)(w, context, b, v, u), (20,), "The output"), truth),
                "Even one unit differs. Is the output read after the state is updated?"
                if n == 1
                else "One unit works, and several do not. Which way round does C multiply?",
            )

    def task_multimodel(self, model: Model) -> str:
        hint = "Noise on past outputs biases one kind of training. And which signal saturates?"
        return self.expect_scheduled(model, 95, hint, parameters=16)

    def task_network(self, model: Model) -> str:
        expect(
            _is(model, NeuralModel) and model.system.hidden,
            "Give a fitted NeuralModel that has context units.",
        )
        hint = "A resonance takes two states. Try other layers, or more restarts."
        return self.expect_fit(model, 92, hint, parameters=60)

    def task_bias(self, radii: Any) -> None:
        found = array(radii, (2,), "radii")
        for radius, structure in zip(found, ("narx", "noe"), strict=True):
            linear = MultiModel(n_models=1, structure=structure).fit(self.data)
            expect(
                near(radius, np.abs(linear.local_models()[0].poles).max(), 0.002),
                f'The radius for "{structure}" differs. Fit one local model of the default orders '
                "to lab.data, and take the largest modulus of its poles.",
            )


def _is(model: object, family: type) -> bool:
    return isinstance(model, Model) and isinstance(model.recipe, family)
