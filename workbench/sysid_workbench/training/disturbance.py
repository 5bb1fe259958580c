"""How a model that feeds no measurement back still predicts: by forecasting its own error.

Its prediction is the free run plus an autoregressive forecast of the free run's error, as in a
Box-Jenkins model.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_workbench.arrays import Array
from sysid_workbench.training.objective import Objective

MAX_ORDER = 8


def fit_disturbance(objective: Objective, theta: Array) -> Array | None:
    """The error's coefficients for each output, newest lag first, at the order of least BIC.

    None for a model whose prediction starts from measured outputs.
    """
    system, record = objective.machine.system, objective.record
    if not system.hidden or system.timed or objective.measured:
        return None
    errors = np.full((len(record) + MAX_ORDER, len(system.outputs)), np.nan)
    for at, fed, _ in objective.runs(theta):
        errors[at] = record.y[at] - objective.machine.run(record.u[at], fed)
    coefficients = np.zeros((len(system.outputs), MAX_ORDER))
    for row, error in zip(coefficients, errors.T, strict=True):
        table = sliding_window_view(error, MAX_ORDER + 1)[:: len(error) // 20_000 + 1, ::-1]
        table = table[~np.isnan(table).any(axis=1)]
        n, lowest = len(table), np.inf
        for order in range(min(MAX_ORDER, n // 10) + 1) if n else ():
            past = table[:, 1 : order + 1]
            fit = np.linalg.lstsq(past, table[:, 0])[0]
            bic = n * np.log(np.mean((table[:, 0] - past @ fit) ** 2) + 1e-20) + order * np.log(n)
            if bic < lowest and np.abs(np.roots([1, *-fit])).max(initial=0) < 1:
                lowest, row[:order] = bic, fit
    return coefficients


def forecast(coefficients: Array, errors: Array, steps: int) -> Array:
    """Each row's error, from those `steps` rows before and earlier. A gap counts as zero."""
    ahead, known = np.zeros_like(errors), np.nan_to_num(errors[:-steps])
    for j, row in enumerate(coefficients if len(known) else ()):
        companion = np.vstack([row, np.eye(len(row))[:-1]])
        weights = np.linalg.matrix_power(companion, steps)[0]
        ahead[steps:, j] = np.convolve(known[:, j], weights)[: len(known)]
    return ahead
