"""What every simulated plant offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data.dataset import Dataset, as_columns
from sysid_workbench.data.signals import GENERATORS, Seed, random_generator
from sysid_workbench.errors import WorkbenchError

_STATES = 5


class Plant(ABC):
    """A simulated plant, with the experiment that goes with it."""

    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]
    input_ranges: ClassVar[dict[str, tuple[float, float]]]
    """The inputs in order, each with the range in which it is sensible to drive it."""
    outputs: ClassVar[tuple[str, ...]] = ("y",)
    units: ClassVar[dict[str, str]] = {}
    sample_time: ClassVar[float | None] = None
    """None where time just counts samples."""
    held: ClassVar[bool] = True

    def __repr__(self) -> str:
        return f"<Plant {self.name} (simulated): {self.title}>"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return tuple(self.input_ranges)

    @abstractmethod
    def experiment(self, seed: Seed = 0) -> tuple[Dataset, Dataset]:
        """Returns training and test data by the plant's own protocol, drawn from the `seed`."""

    def record(self, seed: Seed = 0) -> Dataset:
        """Returns one unbroken record to explore and split: the training data for the `seed`."""
        return self.experiment(seed)[0]

    def simulate(self, u: ArrayLike, *, noise_db: float | None = None, seed: Seed = 0) -> Dataset:
        """Returns the response to `u`, shape (samples, inputs), with noise drawn from the `seed`.

        `noise_db` adds white Gaussian noise to each output, at that ratio of the output's variance
        to the noise's: 20 dB is a tenth of its standard deviation.
        """
        u = as_columns(u, "u")
        if u.shape[1] != len(self.inputs):
            raise WorkbenchError(
                f"u has {u.shape[1]} columns; {self.name} needs one for each of: "
                f"{', '.join(self.inputs)}."
            )
        if np.isnan(u).any():
            row = np.argwhere(np.isnan(u))[0, 0]
            raise WorkbenchError(f"u is missing in row {row}; a plant needs every input value.")
        y = self.respond(u)
        if noise_db is not None:
            if not -100 <= noise_db <= np.inf:
                raise WorkbenchError(f"noise_db must be -100 or more, not {noise_db}.")
            deviation = y.std(axis=0) * 10 ** (-noise_db / 20)
            y = y + deviation * random_generator(seed).standard_normal(y.shape)
        return Dataset(
            u,
            y,
            self.sample_time,
            inputs=self.inputs,
            outputs=self.outputs,
            units=self.units,
            held=self.held,
            name=self.title,
            simulated=True,
            notes=[self.description],
        )

    def drive(
        self,
        signal: str = "pulses",
        n: int = 1000,
        *,
        noise_db: float | None = None,
        seed: Seed = 0,
        **settings: Any,
    ) -> Dataset:
        """The response to `n` samples of a generated signal on each input, across its range.

        `signal` names a generator in `signals`, which receives `settings`. Returns a Dataset, with
        the noise of `noise_db` and `seed` as for `simulate`.
        """
        if signal not in GENERATORS:
            raise WorkbenchError(f'No signal is named "{signal}". Known: {", ".join(GENERATORS)}.')
        rng = random_generator(seed)
        ranges = self.input_ranges.values()
        u = [GENERATORS[signal](n, low, high, seed=rng, **settings) for low, high in ranges]
        return self.simulate(self._realistic(np.column_stack(u), rng), noise_db=noise_db, seed=rng)

    def respond(self, u: Array) -> Array:
        """Returns the outputs without noise, shape (samples, outputs), for a checked array `u`."""
        return self._respond(u, np.full(_STATES, np.nan)).reshape(len(u), -1)

    def stepper(self) -> Callable[[Array], Array]:
        """Returns a new plant as a function of one sample, which starts as `simulate` does.

        It holds its inputs, of shape (inputs,), for a sample, and returns the outputs then, of
        shape (outputs,), without noise.
        """
        state = np.full(_STATES, np.nan)
        return lambda u: self._respond(np.array([u, u], float), state).reshape(2, -1)[1]

    @abstractmethod
    def _respond(self, u: Array, state: Array) -> Array:
        """The noise-free outputs for checked inputs. It moves the `state` to their last row."""

    def _realistic(self, u: Array, rng: np.random.Generator) -> Array:
        """Generated inputs as the plant would really receive them."""
        return u
