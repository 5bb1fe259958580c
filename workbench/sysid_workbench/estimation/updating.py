"""Going on learning from new samples, by RLS, after any trainer."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation import forgetting
from sysid_workbench.estimation.initial_state import StartPrior, estimated_entries, start
from sysid_workbench.estimation.least_squares import regularised
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.online import RecursiveLeastSquares
from sysid_workbench.estimation.training import Step, Trainer
from sysid_workbench.registry.kinds import option
from sysid_workbench.storable import storable

MAX_UPDATED = 500
"""The most parameters for which a model keeps the covariance that `update` needs."""


@storable("workbench.RLSState")
@dataclass(frozen=True, eq=False)
class RLSState:
    """What RLS needs to go on.

    If the model was trained through time, so is the update: it is then the recursive prediction
    error method, which stays with the simulation error. `state` and `sensitivities` are where the
    last update ended, and `next_time` is the time of the sample that would follow it.

    Forgetting spares what the latest samples do not show. `information` is the mean of theirs, and
    `reference` the covariance that one sample of the training data would leave. `origin`
    holds the parameters from before anything was forgotten.
    """

    free: tuple[str, ...]
    covariance: Array
    measured: bool
    through_time: bool
    forgetting: float = 1.0
    state: Array | None = None
    sensitivities: Array | None = None
    next_time: float | None = None
    information: Array | None = None
    reference: Array | None = None
    origin: Array | None = None

    def uncertainty(self, system: System, noise: float) -> Array:
        """The covariance of the `system`'s free parameters, for errors of the variance `noise`.

        A change that several parameters could explain was shared out among them by guess.
        """
        if self.information is None or self.reference is None or self.origin is None:
            return noise * self.covariance
        held = forgetting.unseen(self.information, self.reference)
        guessed = held * (np.abs(self.values(system) - self.origin) @ np.abs(held)) / 2
        return np.asarray(noise * self.covariance + guessed @ guessed.T)

    def values(self, system: System) -> Array:
        return np.concatenate([system.parameters[name].values for name in self.free])


def rls_state(trainer: Trainer, objective: Objective, step: Step, plant: System) -> RLSState | None:
    """The covariance that a fit leaves; None if the model is too large or too unstable for one."""
    free = tuple(name for name in objective.simulator.free if name in plant.parameters)
    n, covariance = sum(plant.parameters[name].values.size for name in free), step.covariance
    if not 0 < n <= MAX_UPDATED:
        return None
    if covariance is None:
        with suppress(DivergenceError, np.linalg.LinAlgError):
            hessian, _, cost = objective.normal(step.theta)
            penalty = max(objective.noise(cost), 1e-8) * np.maximum(objective.ridges, 1e-3)
            inverse = np.linalg.inv(regularised(hessian, penalty))[:n, :n]
            covariance = (inverse + inverse.T) / 2
    if covariance is None or not np.isfinite(covariance).all():
        return None
    forgetting = getattr(trainer, "forgetting", 1.0)
    return RLSState(
        free, covariance, objective.measured, option(trainer, "through_time"), forgetting
    )


def update(
    system: System,
    rls: RLSState,
    record: Record,
    continues: bool,
    variance: float,
    prior: StartPrior | None,
) -> tuple[System, RLSState]:
    """One RLS pass. If the record `continues` the last one, the run goes on where that ended."""
    simulator = Simulator(system, rls.free, through_time=rls.through_time)
    n, n_state = len(simulator.theta), len(simulator.state)
    if rls.covariance.shape != (n, n):
        raise WorkbenchError("The model's covariance does not match its parameters.")
    segments = record.segments(system, rls.measured)
    resumed = continues and rls.state is not None and not np.isnan(record.u[0]).any()
    if resumed:
        stop = int(np.argmax(np.append(np.isnan(record.u).any(axis=1), True)))
        segments = [range(stop), *(rows for rows in segments if rows.start > stop)]
    if not segments:
        raise WorkbenchError(f"Too few samples to update from: the lags alone take {system.lag}.")
    for i, rows in enumerate(segments):
        s, first = simulator.new_sensitivities(), rows.start
        if resumed and i == 0:
            simulator.state[:], s[:n_state] = rls.state, rls.sensitivities
        else:
            lead = slice(
                first - system.lag, min(first + 10 * len(estimated_entries(system)), rows.stop)
            )
            start(simulator, record.u[lead], record.y[lead], variance, prior)
        length = forgetting.span(rls.forgetting, n) if rls.forgetting < 1 else len(record)
        edges = np.linspace(first, rows.stop, max(len(rows) // length, 1) + 1).astype(int)
        for at in map(slice, edges, edges[1:]):
            rls = _learned(simulator, rls, record.u[at], record.y[at], s)
    ended = segments[-1].stop == len(record)
    return simulator.with_theta(simulator.theta.copy()), replace(
        rls,
        state=simulator.state.copy() if ended else None,
        sensitivities=s[:n_state].copy() if ended else None,
    )


def _learned(simulator: Simulator, rls: RLSState, u: Array, y: Array, s: Array) -> RLSState:
    """RLS over some rows. With forgetting, the directions that they do not show stand still."""
    trainer, reference = RecursiveLeastSquares(rls.forgetting), rls.reference

    def rows(at: slice) -> tuple[Array, Array | None, Array, Array]:
        return u[at], y[at] if rls.measured else None, y[at], np.ones(len(y[at]))

    def learn(covariance: Array, at: slice) -> Array:
        rule, covariance = trainer.rule(covariance, rls.measured)
        simulator.learn(*rows(at), s, rule)
        return covariance.copy()

    if rls.forgetting == 1 or reference is None:
        return replace(rls, covariance=learn(rls.covariance, slice(None)))
    state, theta = simulator.state.copy(), simulator.theta.copy()
    blocks = simulator.jacobians(*rows(slice(None)), s.copy())
    total = sum((jacobian.T @ jacobian for jacobian, _ in blocks), 0 * reference)
    simulator.state[:], count = state, int((~np.isnan(y)).any(axis=1).sum())
    if rls.information is not None:  # Earlier rows make up a whole span.
        earlier = max(forgetting.span(rls.forgetting, len(theta)) - count, 0)
        total, count = total + earlier * rls.information, count + earlier
    held = forgetting.unseen(information := total / max(count, 1), reference)
    moving, kept = forgetting.split(rls.covariance, held)
    if rls.through_time:  # What training left vague must not leap when a few rows show it.
        moving = forgetting.capped(moving, 0 * moving, reference, forgetting=0.0)
    for at in simulator.chunks(len(u), max(round(1 / (1 - rls.forgetting)), len(theta))):
        # Rounding must not leave a negative variance for forgetting to blow up.
        looser = forgetting.without(learn(moving + 1e-12 * kept, at), held)
        moving = forgetting.capped(looser, moving, reference, rls.forgetting)
    simulator.theta[:] -= held @ (held.T @ (simulator.theta - theta))
    return replace(rls, covariance=moving + kept, information=information)
