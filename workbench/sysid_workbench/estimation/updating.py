"""Going on learning from new samples, by RLS, after any trainer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation import forgetting
from sysid_workbench.estimation.initial_state import (
    START_ROWS,
    StartPrior,
    estimated_entries,
    start,
)
from sysid_workbench.estimation.least_squares import LevenbergMarquardt, regularised
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.online import RecursiveLeastSquares
from sysid_workbench.estimation.training import Step, Trainer
from sysid_workbench.registry.kinds import option
from sysid_workbench.storable import storable

MAX_UPDATED = 500
"""The most parameters for which a model keeps the covariance that `update` needs."""
WEIGHTS = 10.0 ** -np.arange(8)
"""What a new sample counts for, in turn."""
CHANCE = 10.0
"""By how many variances of the noise an update may raise the sum of squared errors."""


@storable("workbench.RLSState")
@dataclass(frozen=True, eq=False)
class RLSState:
    """What RLS needs to go on.

    If the model was trained through time, so is the update: it is then the recursive prediction
    error method, which stays with the simulation error. `state` and `sensitivities` are where the
    last update ended, and `next_time` is the time of the sample that would follow it.

    Forgetting spares what the latest samples do not show. `information` is the mean of theirs, and
    `reference` the covariance that one sample of the training data would leave. `origin`
    holds the parameters from before anything was forgotten. Those at the places `fixed` never move.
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
    fixed: tuple[int, ...] = ()

    def uncertainty(self, system: System, noise: float) -> Array:
        """The covariance of the `system`'s free parameters, for errors of the variance `noise`.

        A change that several parameters could explain was shared out among them by guess.
        """
        if self.information is None or self.reference is None or self.origin is None:
            return noise * self.covariance
        held = forgetting.unseen(self.information, self.reference, self.fixed)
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
    """One RLS pass. If the record `continues` the last one, the run goes on where that ended.

    Derivatives through time hold for small moves only. So if the pass leaves the model worse on
    these very samples, it is made again with less weight on them, as Levenberg-Marquardt would.
    """
    simulator = Simulator(system, rls.free, through_time=rls.through_time)
    theta = simulator.theta.copy()
    if rls.covariance.shape != (len(theta), len(theta)):
        raise WorkbenchError("The model's covariance does not match its parameters.")
    segments = record.segments(system, rls.measured)
    resumed = continues and rls.state is not None and not np.isnan(record.u[0]).any()
    if resumed:
        stop = int(np.argmax(np.append(np.isnan(record.u).any(axis=1), True)))
        segments = [range(stop), *(rows for rows in segments if rows.start > stop)]
    if not segments:
        raise WorkbenchError(f"Too few samples to update from: the lags alone take {system.lag}.")

    def started() -> Iterator[tuple[range, Array]]:
        """Each segment with its sensitivities, once the simulator stands at its first row."""
        for i, rows in enumerate(segments):
            s = simulator.new_sensitivities()
            if resumed and i == 0:
                simulator.state[:], s[: len(simulator.state)] = rls.state, rls.sensitivities
            else:
                stop = min(rows.start + 10 * len(estimated_entries(system)), rows.stop)
                lead = slice(rows.start - system.lag, stop)
                start(simulator, record.u[lead], record.y[lead], variance, prior, record.sparse)
                if rls.fixed and system.hidden:
                    _start_jointly(simulator, rls, record, rows[:START_ROWS])
            yield rows, s

    def learned(new: RLSState) -> RLSState:
        length = forgetting.span(new.forgetting, len(theta)) if new.forgetting < 1 else len(record)
        for rows, s in started():
            edges = np.linspace(rows.start, rows.stop, max(len(rows) // length, 1) + 1).astype(int)
            for at in map(slice, edges, edges[1:]):
                new = _learned(simulator, new, record.u[at], record.y[at], s)
        if segments[-1].stop < len(record):
            return replace(new, state=None, sensitivities=None)
        state = simulator.state.copy()
        return replace(new, state=state, sensitivities=s[: len(state)].copy())

    def cost() -> float:
        parts = ((record.u[rows], record.y[rows]) for rows, _ in started())
        runs = (simulator.run(u, y if rls.measured else None, strict=False) - y for u, y in parts)
        return float(sum(np.nansum(errors**2) for errors in runs))

    if not rls.through_time or rls.forgetting < 1:
        new = learned(rls)
        return simulator.with_theta(simulator.theta.copy()), new
    most = cost() + CHANCE * variance
    for weight in WEIGHTS:
        simulator.theta[:] = theta
        with suppress(DivergenceError):
            new = learned(replace(rls, covariance=weight * rls.covariance))
            if cost() <= most:
                new = replace(new, covariance=new.covariance / weight)
                return simulator.with_theta(simulator.theta.copy()), new
    raise DivergenceError("The model diverged.")


def _start_jointly(simulator: Simulator, rls: RLSState, record: Record, rows: range) -> None:
    """Fit the state again, with the parameters that may move left free on these `rows`.

    Otherwise it takes up their change, and a slow state keeps that error for good.
    """
    system = simulator.with_theta(simulator.theta.copy())
    entries, n = system.hidden + system.entries("estimate", "noise"), len(simulator.theta)
    objective = Objective(
        system, record, measured=rls.measured, free=rls.free, estimated=entries, segments=[rows]
    )
    objective.start[n:], objective.decays[:] = simulator.state[entries], False
    objective.movable = np.diag(1.0 * ~np.isin(np.arange(len(objective.start)), rls.fixed))
    with suppress(DivergenceError), progress.stage(0.0, 0.0):
        *_, step = LevenbergMarquardt(iterations=30).steps(objective)
        simulator.state[entries] = step.theta[n:]


def _learned(simulator: Simulator, rls: RLSState, u: Array, y: Array, s: Array) -> RLSState:
    """RLS over some rows. With forgetting, the directions that they do not show stand still."""
    trainer, reference = RecursiveLeastSquares(rls.forgetting), rls.reference

    def rows(at: slice) -> tuple[Array, Array | None, Array, Array]:
        return u[at], y[at] if rls.measured else None, y[at], np.ones(len(y[at]))

    def learn(covariance: Array, at: slice) -> Array:
        rule, covariance = trainer.rule(covariance, rls.measured)
        simulator.learn(*rows(at), s, rule)
        return covariance.copy()

    fixed = np.eye(len(rls.covariance))[:, list(rls.fixed)]
    if rls.forgetting == 1 or reference is None:
        moving, kept = forgetting.split(rls.covariance, fixed) if rls.fixed else (rls.covariance, 0)
        return replace(rls, covariance=learn(moving, slice(None)) + kept)
    state, theta = simulator.state.copy(), simulator.theta.copy()
    blocks = simulator.jacobians(*rows(slice(None)), s.copy())
    total = sum((jacobian.T @ jacobian for jacobian, _ in blocks), 0 * reference)
    simulator.state[:], count = state, int((~np.isnan(y)).any(axis=1).sum())
    if rls.information is not None:  # Earlier rows make up a whole span.
        earlier = max(forgetting.span(rls.forgetting, len(theta)) - count, 0)
        total, count = total + earlier * rls.information, count + earlier
    information = total / max(count, 1)
    held = np.hstack([fixed, forgetting.unseen(information, reference, rls.fixed)])
    moving, kept = forgetting.split(rls.covariance, held)
    if rls.through_time:  # What training left vague must not leap when a few rows show it.
        moving = forgetting.capped(moving, 0 * moving, reference, forgetting=0.0)
    for at in simulator.chunks(len(u), max(round(1 / (1 - rls.forgetting)), len(theta))):
        # Rounding must not leave a negative variance for forgetting to blow up.
        looser = forgetting.without(learn(moving + 1e-12 * kept, at), held)
        moving = forgetting.capped(looser, moving, reference, rls.forgetting)
    simulator.theta[:] -= held @ (held.T @ (simulator.theta - theta))
    return replace(rls, covariance=moving + kept, information=information)
