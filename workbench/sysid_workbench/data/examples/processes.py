"""Simulated physical processes, with names and units."""

from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.examples.plant import Plant
from sysid_workbench.data.signals import Seed, multisine, random_generator

MINUTES_A_DAY = 1440


class Tanks(Plant):
    """Two tanks in cascade, for teaching."""

    name = "tanks"
    title = "Two tanks in cascade"
    description = (
        "A simulated pump fills an upper tank, which drains into a lower one whose level is "
        "measured. Both are 10 cm high: the upper overflows above about 7 V, half into the lower."
    )
    input_ranges: ClassVar = {"pump": (1.0, 9.0)}
    outputs = ("level",)
    units: ClassVar = {"pump": "V", "level": "cm", "time": "s"}
    sample_time: ClassVar[float] = 4.0

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """Two records of 1000 samples of pulses 10–50 samples wide, with noise at 35 dB."""
        rng = random_generator(seed)
        train, test = (self.drive(noise_db=35, seed=rng, width=(10, 50)) for _ in range(2))
        return train, test

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.tanks(u, state, self.sample_time)


class Greenhouse(Plant):
    """A stand-in for the unpublished greenhouse log of Belhaj Salah & Fourati (2019).

    `drive` moves the four actuators, switching heater and sprayer fully on or off, under the
    weather of a spring day that starts at midnight.
    """

    name = "greenhouse"
    title = "Greenhouse climate"
    description = (
        "A simulated heat and moisture balance with the channels of the greenhouse of "
        "Belhaj Salah & Fourati (2019), whose own measurements are not public."
    )
    input_ranges: ClassVar = {
        "shutter": (0.0, 35.0),
        "heater": (0.0, 1.0),
        "sprayer": (0.0, 1.0),
        "curtain": (0.0, 3.0),
        "outside_temperature": (5.0, 25.0),
        "outside_humidity": (30.0, 100.0),
        "radiation": (0.0, 800.0),
        "wind": (0.0, 6.0),
    }
    outputs = ("temperature", "humidity")
    units: ClassVar = {
        "shutter": "°",
        "curtain": "m",
        "outside_temperature": "°C",
        "outside_humidity": "%",
        "radiation": "W/m²",
        "wind": "m/s",
        "temperature": "°C",
        "humidity": "%",
        "time": "min",
    }
    sample_time: ClassVar[float] = 1.0

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """The halves of the `record`, before and after noon."""
        return self.record(seed).split(0.5)

    def record(self, seed: Seed = 0) -> Dataset:
        """One day of pulses 10–45 minutes wide on the actuators, with noise at 40 dB."""
        return self.drive("pulses", MINUTES_A_DAY, noise_db=40, seed=seed, width=(10, 45))

    def _realistic(self, u: Array, rng: np.random.Generator) -> Array:
        def wander(low: float, high: float, minutes: float) -> Array:
            n = max(len(u), MINUTES_A_DAY)
            return multisine(n, low, high, band=(0, 1 / minutes), seed=rng)[: len(u)]

        angle = 2 * np.pi * np.arange(len(u)) / MINUTES_A_DAY
        warmth = -np.cos(angle - np.pi / 6)  # The air lags the sun by two hours.
        weather = [
            15 + 6 * warmth + wander(-0.8, 0.8, 90),
            68 - 20 * warmth + wander(-5, 5, 90),
            800 * np.maximum((0.15 - np.cos(angle)) / 1.15, 0) * wander(0.55, 1, 40),
            2.5 + warmth + wander(-1.5, 1.5, 30),
        ]
        return np.column_stack([u[:, 0], u[:, 1:3].round(), u[:, 3], *weather])

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.greenhouse(u, state, 60 * self.sample_time)
