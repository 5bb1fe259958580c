"""How a model that feeds no measurement back still predicts: by forecasting its own error.

Its prediction is the free run plus an autoregressive forecast of the free run's error, as in a
Box-Jenkins model.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.system import Parameters, System
from sysid_workbench.estimation.objective import Objective

MAX_ORDER = 8


def fit_disturbance(objective: Objective, theta: Array) -> Array | None:
    """The error's coefficients for each output, newest lag first, at the order of least BIC.

    None for a model whose prediction starts from measured outputs.
    """
    system, record = objective.simulator.system, objective.record
    if not system.hidden or system.timed or objective.measured:
        return None
    errors = np.full((len(record) + MAX_ORDER, len(system.outputs)), np.nan)
    for at, fed, _ in objective.runs(theta):
        errors[at] = record.y[at] - objective.simulator.run(record.u[at], fed)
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


def with_noise(system: System, coefficients: Array | None) -> System:
    """The predictor: the plant runs on its own outputs, and measurements drive the noise model."""
    if coefficients is None:
        return system
    circuit, channels = Circuit(system.n_inputs), range(len(system.outputs))
    past = [tap for tap in system.taps if tap.source == "y"]
    own = {j: circuit.state("plant", "estimate", j) for j in sorted({t.channel for t in past})}
    outputs = circuit.include(system, {t: replace(own[t.channel], lag=t.lag) for t in past})
    circuit.store(own.values(), [outputs[j] for j in own])
    for j in channels:
        if len(row := np.trim_zeros(coefficients[j], "b")):
            noise = circuit.state("noise", "noise", j)
            circuit.store([noise], [outputs[j]])
            taps = [replace(noise, lag=lag + 1) for lag in range(len(row))]
            forecast = circuit.add(Dense(1), taps, f"noise {j + 1}", Parameters(row))
            both = Parameters(np.ones(2), trainable=False)
            (outputs[j],) = circuit.add(Dense(1), [outputs[j], *forecast], "sum", both)
    return circuit.finish(outputs)
