"""Initial states from the first measured outputs."""

from contextlib import suppress

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.equilibrium import stable_equilibrium
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.training import train


def start(simulator: Simulator, u: Array, y0: Array, noise: float) -> int:
    """Set the state from measured outputs y0 that line up with u. Returns the row it belongs to.

    Delays are filled from the first rows. Hidden states are fitted to all of y0, whose errors have
    the variance `noise`.
    """
    system, record = simulator.system, Record(u[: len(y0)], y0)
    segments = record.segments(system, measured=False)
    if not segments and np.isnan(y0).any():
        raise WorkbenchError(f"y0 needs {system.lag} consecutive rows without a gap.")
    row = segments[0].start if segments else len(y0)
    hidden = _hidden(simulator, record, row, noise) if system.hidden else np.empty(0)
    simulator.start(u, y0, row)
    simulator.state[system.hidden] = hidden
    return row


def _hidden(simulator: Simulator, record: Record, row: int, noise: float) -> Array:
    """Search from the default state and from rest, since a network's error has several minima."""
    system = simulator.system
    simulator.start(record.u, record.y, row)
    guesses = [simulator.state[system.hidden]]
    resting = stable_equilibrium(
        simulator, record.u[max(row - 1, 0)], np.nan_to_num(record.y[max(row - 1, 0)])
    )
    if resting is not None:
        guesses.insert(0, resting[system.hidden])
    objective = Objective(
        simulator.with_theta(simulator.theta),
        record,
        measured=not system.can_simulate,
        free=(),
        noise=max(noise, 1e-14),
    )
    best, lowest = guesses[0], np.inf
    for guess in guesses if objective.counts.any() else ():
        objective.start = guess
        with suppress(DivergenceError), progress.stage(0.0, 0.0):
            step = train(LevenbergMarquardt(iterations=50), objective).step
            if step.cost < lowest:
                best, lowest = step.theta, step.cost
    return best
