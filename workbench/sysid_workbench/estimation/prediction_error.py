"""Fitting a plant together with its noise model, by the error of their one-step prediction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.data.sparse import sparse_columns
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.errors import DivergenceError
from sysid_workbench.estimation.correlation import unexplained
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.noise import Arma, NoiseModel, autoregression, group, uniform
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.stability import memory, radius
from sysid_workbench.estimation.training import Outcome

QUICK = LevenbergMarquardt(iterations=25, tolerance=2e-3, damping=1e-7)
MAX_ROWS = 4000
"""A noise model is chosen on this many rows."""
EXACT = 1e-12
"""Scaled variances below this count as equal."""


@dataclass(frozen=True, eq=False)
class JointFit:
    """A plant and its noise model, with the `objective` of their predictor and its `theta`."""

    plant: System
    noise: NoiseModel
    objective: Objective
    theta: Array
    integrating: tuple[int, ...] = ()

    @cached_property
    def variances(self) -> Array:
        """Of each output's prediction error."""
        return np.asarray(self.objective.squares(self.theta) / np.maximum(self.objective.counts, 1))

    @cached_property
    def path(self) -> Array:
        """The plant's own outputs along the record; NaN where it has none."""
        states = self.objective.simulator.system.states
        return self.objective.signals(self.theta, [s.signal for s in states if s.kind == "noise"])

    @cached_property
    def is_adequate(self) -> bool:
        """Whether what is left looks like noise, and not like a fault of the structure."""
        record, errors = self.objective.record, self.objective.errors(self.theta)
        real = self.objective.weight[:, None] == 1
        inputs = record.u[:, : self.plant.n_inputs]
        return not unexplained(inputs, self.path + errors, np.where(real, errors, np.nan))

    @cached_property
    def drifting(self) -> tuple[int, ...]:
        """The outputs whose noise wanders far more slowly than the plant or its inputs can."""
        record = self.objective.record
        n_blocks = int(min(len(record) / (5 * memory(self.plant, record)), 8))
        if n_blocks < 4 or self.noise.in_equation:
            return ()
        noise, response = (_slow_share(x, n_blocks) for x in (record.y - self.path, self.path))
        # A random walk's pole is estimated within 25 / rows of 1 (Dickey & Fuller, 1979).
        least = max(1 - 25 / min(len(record), MAX_ROWS), 0.9)
        slow = np.array([arma.integrates or arma.radius > least for arma in self.noise.outputs])
        # Under slow inputs a nonlinearity leaves slow errors too, but fails the residual tests.
        if not (suspect := slow & (response < np.maximum(noise - 0.15, 0.6))).any():
            return ()
        enough = 0.35 if self.is_adequate else np.clip(2.5 * response, 0.5, 0.7)
        return tuple(np.flatnonzero(suspect & (noise > enough)).tolist())

    @property
    def is_precise(self) -> bool:
        """Whether the measured outputs are so clean that a run may start from them as they are."""
        leak = 1 - min(radius(self.plant, self.objective.record), 1 - 1e-3)
        drifts = any(arma.integrates for arma in self.noise.outputs)
        # Either of these is at least as large as the sensor's noise.
        leaps = np.abs(np.diff(self.objective.record.y, 3, axis=0))
        rough = np.nanmedian(np.where(np.isnan(leaps).all(axis=0), np.inf, leaps), axis=0) / 3
        return not drifts and bool(np.fmin(rough, np.sqrt(self.variances)).max() < 0.05 * leak)

    @cached_property
    def free_run_variances(self) -> Array:
        """Of what the plant's own outputs leave of the real rows."""
        record = self.objective.record
        real = slice(None) if record.weight is None else record.weight == 1
        squares = np.minimum(np.abs(record.y - self.path)[real], 1e100) ** 2
        return np.asarray(np.nanmean(squares, axis=0))

    def again(
        self, trainer: LevenbergMarquardt | None, noise: NoiseModel | None = None, **more: Any
    ) -> "JointFit":
        """Go on from this fit, with any other `noise` model; `more` is as for `minimise`."""
        own = [name for name in self.objective.simulator.free if name in self.plant.parameters]
        given: dict[str, Any] = {
            "free": own,
            "prior": self.objective.prior,
            "integrating": self.integrating,
        } | more
        return minimise(
            self.plant, noise or self.noise, self.objective.record, trainer, near=self, **given
        )

    @property
    def size(self) -> int:
        """The number of parameters that are free."""
        held = len(self.integrating) * len(self.variances)
        return self.plant.n_parameters + sum(arma.size for arma in self.noise.outputs) - held

    def misfit(self, n_rows: float) -> float:
        """BIC, for a common number of rows."""
        if not all(arma.is_sound for arma in self.noise.outputs):
            return np.inf
        return float(n_rows * np.log(self.variances + EXACT).sum() + self.size * np.log(n_rows))


def minimise(
    plant: System,
    noise: NoiseModel,
    record: Record,
    trainer: LevenbergMarquardt | None = QUICK,
    *,
    free: Sequence[str] | None = None,
    near: JointFit | Outcome | None = None,
    prior: Array | None = None,
    integrating: tuple[int, ...] = (),
    noise_is_fixed: bool = False,
) -> JointFit:
    """Train the plant's groups `free`, the noise model and the initial states together.

    Those states start from the fit `near`, if there is one. `prior` is where the ridge pulls the
    plant, and each output in `integrating` is held to an exact integrator.
    """
    predictor, free = noise.predictor(plant), list(plant.trainable if free is None else free)
    own = [group(j) for j, arma in enumerate(noise.outputs) if arma.size and not noise_is_fixed]
    coloured = [not arma.is_white and not noise.in_equation for arma in noise.outputs]
    if record.sparse:  # Such noise is forecast from one value to the next.
        coloured = (coloured & ~sparse_columns(record.y)).tolist()
    weight = np.ones(len(record))
    weight[1:][np.isnan(record.y[:-1, coloured]).any(axis=1)] = 0.0  # No 1-step forecast there.
    estimated = predictor.hidden + predictor.entries("estimate", "noise")
    objective = Objective(
        predictor, record, measured=True, free=free + own, weight=weight, estimated=estimated
    )
    objective.prior = prior if set(free) & set(plant.parameters) else None
    if near is not None and estimated:
        theta, theirs = (
            near.theta if isinstance(near, JointFit) else near.step.theta,
            near.objective,
        )
        starts = theta[len(theirs.simulator.theta) :].reshape(-1, len(theirs.estimated) or 1)
        path = near.path if isinstance(near, JointFit) and len(near.path) >= len(record) else None
        _start_near(objective, starts[:, : len(plant.hidden) if theirs.estimated else 0], path)
    if integrating and set(free) & set(plant.parameters):
        _hold(objective, integrating)
    theta = objective.start
    with suppress(DivergenceError, np.linalg.LinAlgError):
        for step in trainer.steps(objective) if trainer and len(theta) else ():
            theta = step.theta
            progress.report()
    if objective.movable is not None:
        theta = objective.start + objective.movable @ (theta - objective.start)
    fit = JointFit(*noise.split(plant, objective.system(theta)), objective, theta, integrating)
    if trainer and own and not all(arma.is_sound for arma in fit.noise.outputs):
        # Smooth errors pull a noise model past the unit circle. Hold it just inside.
        inside = tuple(arma.within(1 - 1 / max(len(record), 100)) for arma in fit.noise.outputs)
        return fit.again(trainer, replace(noise, outputs=inside), noise_is_fixed=True)
    return fit


def best_noise(y: Array, path: Array, kind: str = "auto") -> NoiseModel:
    """For each output, the model of least BIC for what a plant's path leaves of it."""
    return NoiseModel(
        tuple(
            best_bias(left, kind) if sparse else _best_arma(left[:MAX_ROWS], kind)
            for left, sparse in zip((y - path).T, sparse_columns(y), strict=True)
        )
    )


def best_bias(errors: Array, kind: str = "auto") -> Arma:
    """The noise of a sparse output: white, or a bias that takes up a share of each new error."""
    values = errors[np.isfinite(errors)]
    if kind == "none" or (n := len(values)) < 3:
        return Arma()
    shares = np.linspace(0.05, 0.95, 19)
    bias, squares = np.full(len(shares), values[:3].mean()), np.zeros(len(shares))
    for value in values:
        squares += (value - bias) ** 2
        bias += shares * (value - bias)
    if kind != "drifting" and squares.min() * n ** (1 / n) >= n * values.var():
        return Arma()
    return Arma((), (float(shares[squares.argmin()] - 1),), integrates=True)


def _best_arma(series: Array, kind: str) -> Arma:
    n, ar = np.sum(~np.isnan(series)), autoregression(series)[0]
    if n < 30 or (kind == "auto" and (ar.is_white or np.nanvar(series) < EXACT)):
        return Arma(integrates=kind == "drifting")
    circuit = Circuit(1)
    zero = Parameters(np.zeros(1), trainable=False)
    nothing = circuit.finish(circuit.add(Dense(1), [Lagged("u", 0, 0)], "nothing", zero))
    record = Record(np.zeros((len(series), 1)), series[:, None] / (np.nanstd(series) + EXACT))
    lean = -0.9 * min(sum(ar.ar[1:]) * 1.1, 1.0) if ar.size > 1 else 0.0
    starts = [Arma((), (lean,), integrates=True)]
    if kind == "coloured":
        starts.clear()
    if kind == "drifting":
        starts += [Arma((0.5,), (-0.5, -0.3), True), Arma((0.5, 0.0), (-0.9, 0.0), True)]
    if kind != "coloured":
        starts.append(replace(autoregression(np.diff(series))[0], integrates=True))
    if kind != "drifting":
        starts += [ar, Arma((0.9,), (lean,)), Arma((0.9, 0.0), (lean, 0.0))]
    fits = [minimise(nothing, uniform(start, [0]), record) for start in starts]
    # A pole that the record is too short to tell from 1 is an integrator.
    sound = [fit for fit in fits if fit.noise.outputs[0].radius < 1 - 2 / n]
    best = min(sound or fits, key=lambda fit: fit.misfit(n))
    return best.noise.outputs[0] if np.isfinite(best.misfit(n)) else ar


def _start_near(objective: Objective, hidden: Array, path: Array | None) -> None:
    """Start each segment at these hidden states and on this path, with what that leaves as
    noise."""
    system, y = objective.simulator.system, objective.record.starts
    table = objective.start[len(objective.simulator.theta) :].reshape(-1, len(objective.estimated))
    table[: len(hidden), : hidden.shape[1]] = hidden[: len(table)]  # They come first.
    for row, rows in zip(table, objective.segments if path is not None else (), strict=False):
        assert path is not None
        for place, entry in list(enumerate(objective.estimated))[hidden.shape[1] :]:
            delay = system.delays[entry]
            state, first = system.states[delay.channel], max(rows.start - delay.lag, 0)
            own, measured = (
                path[first : rows.stop, state.channel],
                y[first : rows.stop, state.channel],
            )
            for k in np.flatnonzero(np.isfinite(own + measured))[:1]:
                row[place] = own[k] if state.kind == "estimate" else measured[k] - own[k]


def _hold(objective: Objective, outputs: tuple[int, ...]) -> None:
    """Let these outputs of a linear plant integrate.

    Raising all of such an output's past raises it alike, and no other.
    """
    simulator, system = objective.simulator, objective.simulator.system
    signals = [s for s in system.states if s.kind == "noise"]
    plant = Simulator(replace(system, outputs=tuple(s.signal for s in signals)), simulator.free)
    u, n, rows, wanted = np.zeros(objective.record.u.shape[1]), len(plant.state), [], []
    base = plant.linearise(np.zeros(n), u)[1]
    for j in range(len(signals)):
        lags = np.array(
            [isinstance(o, Lagged) and (o.source, o.channel) == ("y", j) for o in system.origins],
            float,
        )
        raised = plant.linearise(lags, u)[1]
        rows += [(raised - base)[i, n + len(u) :] for i in outputs]
        wanted += [(i == j) - base[i, :n] @ lags for i in outputs]
    held = np.pad(rows, ((0, 0), (0, len(objective.start) - len(simulator.theta))))
    inverse = np.linalg.pinv(held)
    objective.start = objective.start + inverse @ wanted
    objective.movable = np.eye(len(inverse)) - inverse @ held


def _slow_share(table: Array, n_blocks: int) -> Array:
    """The share of each column's variance that lies between the means of so many stretches."""
    table = table[~np.isnan(table).any(axis=1)]
    means = np.array([block.mean(axis=0) for block in np.array_split(table, n_blocks)])
    return np.asarray(means.var(axis=0) / (table.var(axis=0) + EXACT))
