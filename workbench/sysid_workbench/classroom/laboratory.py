"""Assignment 9: from a cold plant to a closed loop, within its limits."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.control.controller import Controller
from sysid_workbench.data import Dataset, signals
from sysid_workbench.model.model import Model
from sysid_workbench.rigs.rig import Rig
from sysid_workbench.rigs.simulation import SimulatedPlant

ROOM, BUDGET = 20.0, 500
"""The temperature of a cold oven, and the most samples that an experiment may take."""


class Laboratory(Assignment):
    """A small oven with two lags, which trips if it gets too hot. Full power would do that."""

    input = "heater"
    output = "temperature"
    units: ClassVar[dict[str, str]] = {"heater": "%", "temperature": "°C", "time": "s"}
    input_range = (0.0, 100.0)
    sample_time = 5.0
    trip = 80.0
    noise = 0.15

    def prepare(self, rng: Generator) -> None:
        self._gain = 0.8 * 3 ** rng.random()
        self._lags = rng.uniform([60, 10], [150, 30])

    def excite(self, n: int, rng: Generator) -> Array:
        return signals.pulses(n, 0, min(self._highest(self.trip), 100), width=(10, 50), seed=rng)

    def respond(self, u: Array, noise: Array) -> Array:
        step = self._oven(u[0])
        return np.asarray([step(each) for each in np.r_[u[0], u[:-1]]] + self.noise * noise)

    def rig(self, rng: Generator | None = None) -> Rig:
        """Returns a new, cold oven with its trip set, and its noise drawn from any `rng`."""
        ranges, start = {self.input: self.input_range}, (np.zeros(1), ROOM)
        device = SimulatedPlant(
            self._oven(0.0),
            ranges,
            (self.output,),
            self.units,
            self.sample_time,
            start,
            self.noise,
            rng or self.own("rig"),
        )
        made = Rig(device, "Oven")
        made.allow_writing(safe=0.0, trips={self.output: (None, self.trip)})
        return made

    def task_ceiling(self, highest_input: Callable[..., Any], ceiling: Any) -> None:
        cold, step, warm, limit = self.fresh().uniform([15, 10, 35, 70], [25, 20, 50, 90])
        found = array(by_hand(highest_input)(cold, step, warm, limit), (), "The result")
        expect(
            near(cold + (warm - cold) * found / step, limit),
            "At that input, a linear plant does not settle at the limit. The gain is a rise over "
            "a step, and the rise counts from the cold temperature.",
        )
        expect(
            near(array(ceiling, (), "ceiling"), self._highest(self.trip - 5), 0.04),
            "ceiling is over 4 % out. Had the temperature settled? Average its last readings.",
        )

    def task_experiment(self, log: Dataset) -> str:
        expect(isinstance(log, Dataset) and log.u.shape[1] == 1, "Give what rig.run returns.")
        expect(100 <= len(log) <= BUDGET, f"The experiment may take 100 to {BUDGET} samples.")
        expect(log.sample_time == self.sample_time, "Keep the rig's own sample time.")
        y = self.rig().run(log.u).y  # A trip is a hint of its own.
        expect(np.abs(y - log.y).max() < 10 * self.noise, "Run it on a new, cold lab.rig().")
        expect(y.max() > self.trip - 15, "It stays too cool to show the plant where it will work.")
        turns = np.count_nonzero(np.abs(np.diff(log.u[:, 0])) > 0.1 * self._highest(self.trip))
        expect(
            turns >= 6, "A few steps cannot tell the two lags apart. Move the heater more often."
        )
        return f"passed. It reaches {y.max():.0f} °C."

    def task_model(self, model: Model) -> str:
        return self.expect_fit(model, 97, "How many lags does the step response show?", 8)

    def task_controller(self, controller: Controller) -> str:
        expect(isinstance(controller, Controller), "Give what a recipe's design(model) returns.")
        self.expect_fit(controller.model, 90, "Design the controller on your model of this oven.")
        rng = self.fresh()
        wanted = self.trip - rng.uniform(3, 4)
        y = self.rig(rng).control(controller, wanted, 200).y[:, 0]
        settled = self.sample_time * (np.flatnonzero(np.abs(y - wanted) > 1).max() + 1)
        # No controller is quicker than full power all the way.
        quickest = self.sample_time * np.argmax(
            self.respond(np.r_[0, [100.0] * 199], 0 * y) > wanted
        )
        expect(
            settled <= quickest + 1.2 * self._lags[0],
            f"From cold it takes {settled:.0f} s to settle at {wanted:.0f} °C. What do the "
            "controller's limits let the heater do?",
        )
        return f"passed. It settles in {settled:.0f} s, and peaks at {y.max():.1f} °C."

    def _highest(self, temperature: float) -> float:
        return (temperature - ROOM) / self._gain

    def _oven(self, heater: float) -> Callable[[Any], float]:
        """At rest under this input. It holds the next for a sample, and returns the temperature."""
        rises, kept = np.full(2, self._gain * heater), np.exp(-self.sample_time / self._lags)
        shares = self._lags / (self._lags - self._lags[::-1])

        def step(heater: Any) -> float:
            rises[:] = kept * rises + (1 - kept) * self._gain * np.ravel(heater)[0]
            return float(ROOM + shares @ rises)

        return step
