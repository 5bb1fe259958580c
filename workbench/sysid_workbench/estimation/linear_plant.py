"""A linear plant as one table of coefficients: a row for each output, with its constant last."""

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Parameters, System
from sysid_workbench.estimation.stability import radius
from sysid_workbench.registry.problems import Lags

GROUP = "all"


def plant_of(lags: Lags, table: Array) -> System:
    """The system with this `table` of coefficients on the regressors of the `lags`."""
    circuit, n = Circuit(len(lags.nb)), len(lags.na)
    layer, values = Dense(n, bias=True), Parameters(table, linear=True)
    return circuit.finish(
        circuit.add(layer, lags.regressors(), GROUP, values, channels=range(n), role="local")
    )


def arx_table(record: Record, lags: Lags) -> Array:
    """The coefficients of least squares."""
    rows = record.complete(taps := lags.regressors())
    regressors = np.column_stack([record.columns(taps, rows), np.ones(len(rows))])
    return np.asarray(np.linalg.lstsq(regressors, record.y[rows], rcond=1e-8)[0].T)


def stable_arx(record: Record, lags: Lags) -> System:
    """Least squares, with all poles then shrunk alike until the largest is as far inside 1 as it
    was outside."""
    taps, table = lags.regressors(), arx_table(record, lags)
    largest = max(radius(plant_of(lags, table), record), 1.0)
    shrink = [largest ** (-2 * tap.lag) if tap.source == "y" else 1.0 for tap in taps]
    return plant_of(lags, table * [*shrink, 1.0])
