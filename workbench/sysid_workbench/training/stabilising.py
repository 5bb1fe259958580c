"""A start from which a trainer has a slope to follow."""

from collections.abc import Mapping

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.training.objective import Objective

# The shares of the fitted values and of the guesses, in the order in which they are tried.
_BLENDS = ((1, 0), (0.5, 0.5), (0.2, 0.8), (0, 1), (0, 0.99), (0, 0.9), (0, 0.5), (0, 0))


def stabilised(
    system: System, record: Record, measured: bool, guesses: Mapping[str, Array]
) -> System:
    """A one-step fit can be wild in free run. Step back from it towards the `guesses`, and from
    there towards zero, until the run is no worse than the outputs' mean."""
    best, lowest = system, np.inf
    for own, guess in _BLENDS:
        trial = system.with_values(
            {name: own * system.parameters[name].values + guess * v for name, v in guesses.items()}
        )
        objective = Objective(trial, record, measured=measured, through_time=False, free=())
        error = objective.noise(objective.cost(objective.start))
        # Zero is the last resort: a model without dynamics is far from every good one.
        if error < lowest and (own + guess or lowest > 100):
            best, lowest = trial, error
        if lowest < 1.0:
            break
    return best
