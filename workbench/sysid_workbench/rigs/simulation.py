"""An example plant or a fitted model, standing in for a real one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array
from sysid_workbench.control.simulation.plants import RunningModel
from sysid_workbench.data import examples
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.matching import one_sample
from sysid_workbench.model.training import innovations
from sysid_workbench.registry.settings import setting
from sysid_workbench.rigs.device import Device

NOISE = 0.01
"""An example's noise, as a share of each output's deviation in its usual experiment."""


class SimulatedPlant(Device):
    """A plant whose function `step` holds the inputs for a `tick`, and returns the outputs then.

    It begins at the inputs `u` and outputs `y`. Each reading has white `noise`, drawn from `rng`.
    """

    simulated = True

    def __init__(
        self,
        step: Callable[[Array], Any],
        ranges: Mapping[str, tuple[float, float]],
        outputs: tuple[str, ...],
        units: Mapping[str, str],
        tick: float | None,
        start: tuple[Array, Any],
        noise: Array | float,
        rng: Generator,
    ) -> None:
        self.inputs, self.outputs, self.ranges, self.units = tuple(ranges), outputs, ranges, units
        self.tick = self.sample_time = tick or 1.0
        self._step, self._noise, self._rng = step, noise, rng
        self._u, self._y = start[0].copy(), start[1]

    def read(self) -> Mapping[str, float]:
        y = self._y + self._noise * self._rng.standard_normal(len(self.outputs))
        return dict(zip(self.inputs + self.outputs, [*self._u, *y], strict=True))

    def write(self, name: str, value: float) -> None:
        self._u[self.inputs.index(name)] = value

    def wait(self, duration: float) -> None:
        for _ in range(round(duration / self.sample_time)):
            self._y = self._step(self._u.copy())


@dataclass(frozen=True)
class Simulation:
    """An example plant or a fitted model, with noise on its readings. No hardware is needed."""

    kind: ClassVar[str] = "rig"
    name: ClassVar[str] = "simulation"
    title: ClassVar[str] = "Simulated plant"
    plant: Any = setting(
        "tanks",
        checked=False,
        choices=tuple(examples.plants()),
        help="An example plant, or its name. From Python, a fitted model too.",
    )
    noise: Any = setting(
        None,
        advanced=True,
        help="The deviation of each output's noise; by default a model's own, or else 1 %.",
    )
    u0: Any = setting(
        None,
        advanced=True,
        label="Inputs at the start",
        help="The plant rests under them, and they count as safe; by default the middle.",
    )

    def open(self) -> Device:
        """Returns its simulator, since there is nothing real to open."""
        return self.simulator(np.random.default_rng(0))

    def simulator(self, rng: Generator) -> Device:
        """Returns the plant at rest, with noise from `rng`."""
        plant = examples.plants().get(self.plant) if isinstance(self.plant, str) else self.plant
        if isinstance(plant, examples.Plant):
            ranges, units, tick = plant.input_ranges, plant.units, plant.sample_time
            begin = step = plant.stepper()
            noise = NOISE * np.nanstd(plant.record().y, axis=0)
        elif isinstance(plant, DynamicModel) and plant.inputs and plant.can_simulate:
            scale, running = plant.channels.u, RunningModel(plant.dynamics(), None)
            ends = zip(scale.across(0.0).tolist(), scale.across(1.0).tolist(), strict=True)
            ranges = dict(zip(plant.inputs, ends, strict=True))
            units, tick = dict(plant.channels.units), running.view.sample_time
            begin, step = running.start, running.step
            noise = np.median([innovations(each) for each in plant.singles], axis=0)
        else:
            raise WorkbenchError(
                "A simulated rig needs an example plant, or a model that runs freely on its "
                f"inputs, and not {self.plant!r}."
            )
        if self.noise is not None:
            shared = not isinstance(self.noise, Mapping) and np.ndim(self.noise) == 0
            given = [self.noise] * len(plant.outputs) if shared else self.noise
            noise = one_sample(given, plant.outputs, "noise")
        u = np.mean(list(ranges.values()), axis=1)
        u = u if self.u0 is None else one_sample(self.u0, plant.inputs, "u0")
        return SimulatedPlant(step, ranges, plant.outputs, units, tick, (u, begin(u)), noise, rng)
