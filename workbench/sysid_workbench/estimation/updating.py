"""Going on learning from new samples, by RLS, after any trainer."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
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
    """

    free: tuple[str, ...]
    covariance: Array
    measured: bool
    through_time: bool
    forgetting: float = 1.0
    state: Array | None = None
    sensitivities: Array | None = None
    next_time: float | None = None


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
    trainer = RecursiveLeastSquares(forgetting=rls.forgetting)
    rule, covariance = trainer.rule(rls.covariance, rls.measured)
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
        at = slice(first, rows.stop)
        fed = record.y[at] if rls.measured else None
        simulator.learn(record.u[at], fed, record.y[at], np.ones(len(rows)), s, rule)
    ended = segments[-1].stop == len(record)
    return simulator.with_theta(simulator.theta.copy()), replace(
        rls,
        covariance=covariance.copy(),
        state=simulator.state.copy() if ended else None,
        sensitivities=s[:n_state].copy() if ended else None,
    )
