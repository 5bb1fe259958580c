"""What an input would teach a model, to first order in its parameters."""

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.errors import DivergenceError
from sysid_workbench.model.kalman import with_noise_model
from sysid_workbench.model.model import Model
from sysid_workbench.model.training import innovations


class Information:
    """Of one `model` that starts at rest under `u0`, and that will be used under the inputs `use`.

    Parameters are counted in units of their present uncertainty, so their information so far is
    the identity.
    """

    def __init__(self, model: Model, u0: Array, use: Array, step: float) -> None:
        assert model.uncertainty
        runner, self.model, self.step = with_noise_model(model), model, step
        self.root = model.uncertainty.directions(10_000).T
        self.noise = np.maximum(innovations(model) / model.channels.y.std, 1e-6)
        self._simulator = Simulator(
            runner.system, model.system.trainable, through_time=True, limit=model.channels.limit
        )
        runner.begin(self._scaled(use[:2]), np.empty((0, len(model.outputs))))
        self._start = runner.simulator.state.copy()
        self._weights = self._gram(self._scaled(use), None, 1 + 0 * self.noise) / len(use)
        runner.begin(self._scaled(np.tile(u0, (2, 1))), np.empty((0, len(model.outputs))))
        self._start = runner.simulator.state.copy()

    @property
    def variance(self) -> float:
        """The mean, under `use`, that the scaled free run owes to the parameters today."""
        return float(np.trace(self._weights))

    def after(self, u: Array) -> tuple[float, Array]:
        """That variance after an experiment with these inputs, and the outputs that it would
        give."""
        scaled, simulator = self._scaled(u), self._simulator
        simulator.state[:] = self._start
        y = simulator.run(scaled, strict=False)
        try:
            learned = np.eye(len(self._weights)) + self._gram(scaled, y, self.noise)
            variance = float(np.trace(np.linalg.solve(learned, self._weights)))
        except (DivergenceError, np.linalg.LinAlgError):
            variance = np.inf
        return variance if variance >= 0 else np.inf, self.model.channels.y.undo(y)

    def _gram(self, u: Array, y: Array | None, noise: Array) -> Array:
        """Of the slopes of the free run or, with y fed back, of the prediction."""
        simulator, total = self._simulator, np.zeros((len(self.root),) * 2)
        simulator.state[:], zeros = self._start, np.zeros((len(u), len(noise)))
        for rows, _ in simulator.jacobians(
            u, y, zeros, np.ones(len(u)), simulator.new_sensitivities()
        ):
            rows = rows / np.tile(noise, len(rows) // len(noise))[:, None]
            total += rows.T @ rows
        return np.asarray(self.root.T @ total @ self.root)

    def _scaled(self, u: Array) -> Array:
        time = self.step * np.arange(len(u), dtype=float) if self.model.system.timed else None
        return np.asarray(self.model.channels.scaled_inputs(u, time))
