"""The plants of the four papers, with their experiments.

Where a paper leaves its protocol open, the one here was chosen to fit its figures.
"""

from typing import ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.examples.plant import Plant
from sysid_workbench.data.signals import Seed, noisy_sine, pulses, random_generator
from sysid_workbench.errors import WorkbenchError


class Elfelly1(Plant):
    """Example 1 of Elfelly, Dieulot & Borne (2008)."""

    name = "elfelly_1"
    title = "Drifting second-order plant"
    description = (
        "A simulated linear plant of order 2 whose coefficients drift with time: "
        "example 1 of Elfelly, Dieulot & Borne (2008)."
    )
    input_ranges: ClassVar = {"u": (0.0, 2.0)}

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """1000 samples uniform on [1, 2], less the first 20; then 500 of 1 + sin(0.08k)."""
        train = self.simulate(random_generator(seed).uniform(1, 2, 1000))[20:]
        return train, self.simulate(1 + np.sin(0.08 * np.arange(500)))

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.elfelly_1(u, state)


class Elfelly2(Plant):
    """Example 2 of Elfelly, Dieulot & Borne (2008)."""

    name = "elfelly_2"
    title = "Nonlinear oscillator"
    description = (
        "A simulated oscillator whose stiffness, damping and zero depend on the signals: "
        "example 2 of Elfelly, Dieulot & Borne (2008)."
    )
    input_ranges: ClassVar = {"u": (-2.0, 2.0)}
    units: ClassVar = {"time": "s"}
    sample_time: ClassVar[float] = 0.05

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """100 s of sin t + uniform[-1, 1]; then the first of the `validations`."""
        u = noisy_sine(2000, -2, 2, period=2 * np.pi / self.sample_time, noise=0.5, seed=seed)
        return self.simulate(u), self.validations()[0]

    def validations(self) -> tuple[Dataset, Dataset]:
        """The responses to 10 s of 1 + sin t, and of 1.2 + 1.5 sin 2t."""
        t = self.sample_time * np.arange(200)
        return self.simulate(1 + np.sin(t)), self.simulate(1.2 + 1.5 * np.sin(2 * t))

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.elfelly_2(u, state, self.sample_time)


class Thiaw1(Plant):
    """Example 1 of Thiaw, Madani, Malti & Sow (2007)."""

    name = "thiaw_1"
    title = "Two-input nonlinear plant"
    description = (
        "A simulated first-order plant with two inputs that act through products and squares: "
        "example 1 of Thiaw, Madani, Malti & Sow (2007)."
    )
    input_ranges: ClassVar = {"u1": (0.0, 1.0), "u2": (0.0, 1.0)}

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """1500 samples of pulses with output noise at 14 dB; then 1500 fresh ones without."""
        rng = random_generator(seed)
        u = [np.column_stack([pulses(1500, seed=rng) for _ in self.inputs]) for _ in range(2)]
        return self.simulate(u[0], noise_db=14, seed=rng), self.simulate(u[1])

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.thiaw_1(u, state)


class Sine(Plant):
    """The first example of Belhaj Salah & Fourati (2019)."""

    name = "sine"
    title = "Static sine"
    description = (
        "The simulated map y = sin u, which reacts within the same sample (nk=0): "
        "the first example of Belhaj Salah & Fourati (2019)."
    )
    input_ranges: ClassVar = {"u": (0.0, 1.0)}

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """1000 independent samples uniform on [0, 1]; then 1000 fresh ones."""
        train, test = random_generator(seed).uniform(0, 1, (2, 1000))
        return self.simulate(train), self.simulate(test)

    def _respond(self, u: Array, state: Array) -> Array:
        return np.sin(u)


class Thiamine(Plant):
    """A stand-in for the unpublished rat data of Guglielmann & Ironi."""

    name = "thiamine"
    title = "Thiamine kinetics"
    description = (
        "Simulated uptake of thiamine (Th) into its pyrophosphate (ThPP) through saturating "
        "flows, after Guglielmann & Ironi, whose own measurements are not public."
    )
    input_ranges: ClassVar = {"Th": (0.0, 90.0)}
    outputs = ("ThPP",)
    units: ClassVar = {"time": "h"}
    sample_time: ClassVar[float] = 2.0
    held = False
    times = (0, 2, 4, 8, 12, 18, 24, 32, 40, 48, 60, 72, 96, 120, 144, 168, 200, 240)
    """The hours at which a `dose` is sampled."""

    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """A dose with peak 90 and 5% noise; then the first of the `validations`."""
        return self.dose(90, noise=0.05, seed=seed), self.dose(40)

    def validations(self) -> tuple[Dataset, Dataset]:
        """The noise-free forecasts A and B, with peaks 40 and 65."""
        return self.dose(40), self.dose(65)

    def dose(self, peak: float, *, noise: float = 0.0, seed: Seed = 0) -> Dataset:
        """18 irregular samples, as Th rises to `peak` at 8 h and falls to 0 at 120 h.

        Each output is multiplied by 1 + `noise` · a standard normal number.
        """
        if not (0 <= peak < np.inf and 0 <= noise < np.inf):
            raise WorkbenchError(f"peak and noise must be 0 or more, not {peak} and {noise}.")
        grid = np.arange(0, self.times[-1] + 1, self.sample_time)
        dense = self.simulate(np.interp(grid, [0, 8, 120], [0, peak, 0]))
        rows = np.searchsorted(grid, self.times)
        error = 1 + noise * random_generator(seed).standard_normal((len(rows), 1))
        return dense.replace(
            u=dense.u[rows], y=dense.y[rows] * error, time=self.times, sample_time=None
        )

    def _respond(self, u: Array, state: Array) -> Array:
        from sysid_workbench.data.examples import kernels

        return kernels.thiamine(u, state, self.sample_time)
