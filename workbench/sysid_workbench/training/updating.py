"""Going on learning from new samples, by RLS, after any trainer."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.machine import Machine
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.storable import storable
from sysid_workbench.training.initial import start
from sysid_workbench.training.least_squares import regularised
from sysid_workbench.training.loop import Outcome, Trainer
from sysid_workbench.training.online import RecursiveLeastSquares

MAX_UPDATED = 500
"""The most parameters for which a model keeps the covariance that `update` needs."""


@storable
@dataclass(frozen=True, eq=False)
class Learning:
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


def learning_after(trainer: Trainer, outcome: Outcome) -> Learning | None:
    """The covariance that a fit leaves; None if the model is too large or too unstable for one."""
    objective, step = outcome.objective, outcome.step
    n, covariance = len(objective.machine.theta), step.covariance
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
    free = objective.machine.free
    return Learning(free, covariance, objective.measured, trainer.through_time, forgetting)


def update(
    system: System, learning: Learning, record: Record, continues: bool, noise: float
) -> tuple[System, Learning]:
    """One RLS pass. If the record `continues` the last one, the run goes on where that ended."""
    machine = Machine(system, learning.free, through_time=learning.through_time)
    n, n_state = len(machine.theta), len(machine.state)
    if learning.covariance.shape != (n, n):
        raise WorkbenchError("The model's covariance does not match its parameters.")
    rls = RecursiveLeastSquares(forgetting=learning.forgetting)
    rule, covariance = rls.rule(learning.covariance, learning.measured)
    segments = record.segments(system, learning.measured)
    resumed = continues and learning.state is not None and not np.isnan(record.u[0]).any()
    if resumed:
        stop = int(np.argmax(np.append(np.isnan(record.u).any(axis=1), True)))
        segments = [range(stop), *(rows for rows in segments if rows.start > stop)]
    if not segments:
        raise WorkbenchError(f"Too few samples to update from: the lags alone take {system.lag}.")
    for i, rows in enumerate(segments):
        s, first = machine.new_sensitivities(), rows.start
        if resumed and i == 0:
            machine.state[:], s[:n_state] = learning.state, learning.sensitivities
        else:
            lead = slice(first - system.lag, min(first + 10 * len(system.hidden), rows.stop))
            start(machine, record.u[lead], record.y[lead], noise)
        at = slice(first, rows.stop)
        fed = record.y[at] if learning.measured else None
        machine.learn(record.u[at], fed, record.y[at], np.ones(len(rows)), s, rule)
    ended = segments[-1].stop == len(record)
    return machine.with_theta(machine.theta.copy()), replace(
        learning,
        covariance=covariance.copy(),
        state=machine.state.copy() if ended else None,
        sensitivities=s[:n_state].copy() if ended else None,
    )
