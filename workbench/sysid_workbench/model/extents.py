"""Where in a record each local model counts most."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.storable import storable

TAIL = 0.025
"""The share of a regime's samples that lies beyond each end of its range."""


@storable("workbench.Extents")
@dataclass(frozen=True, eq=False)
class Extents:
    """Each regime's share of the samples, and the range and the mean of some `variables` in it.

    `shares` has the shape (regimes,). `low`, `mean` and `high` have the shape (regimes, variables),
    are scaled, and are NaN for a regime with no sample. The validities read the first `n_index`
    variables, and the others stand for the remaining channels.
    """

    variables: tuple[Lagged, ...]
    n_index: int
    shares: Array
    low: Array
    mean: Array
    high: Array


def strongest(system: System, record: Record, measured: bool = True) -> Indices:
    """Returns the local model with the largest validity in each row; -1 where there is no run."""
    if not (signals := system.signals("validity")):
        return np.where(np.isin(np.arange(len(record)), record.complete([])), 0, -1)
    run = Objective(system, record, measured=measured, through_time=False, free=())
    weights = run.signals(run.start, signals)
    return np.where(np.isfinite(weights).all(axis=1), weights.argmax(axis=1), -1)


def extents(system: System, record: Record) -> Extents | None:
    """Returns those of the local models of a `system` in a `record`; None if it has none."""
    n = sum(node.role == "local" for node in system.nodes)
    if not n or len(system.signals("validity")) != (n if n > 1 else 0):
        return None
    if record.sparse:  # The model's own run shows where the outputs were between their values.
        run = Objective(system, record, measured=False, through_time=False, free=())
        record = replace(record, y=run.signals(run.start, system.outputs), sparse=False)
    read = (i for node in system.nodes if node.role == "validity" for i in node.inputs)
    taps = (system.taps[i] for i in read if i < len(system.taps))
    index = [tap for tap in taps if tap.source in ("u", "y")]
    variables = [*index]
    for source, count in (("y", len(system.outputs)), ("u", system.n_inputs)):
        for j in range(count):
            if not any((tap.source, tap.channel) == (source, j) for tap in index):
                lags = (t.lag for t in system.taps if (t.source, t.channel) == (source, j))
                variables.append(Lagged(source, j, min(lags, default=0)))
    labels, rows = strongest(system, record), record.complete(variables)
    counts, ends = np.zeros(n), np.full((3, n, len(variables)), np.nan)
    for i in range(n):
        if len(table := record.columns(variables, rows[labels[rows] == i])):
            counts[i], ends[1, i] = len(table), table.mean(axis=0)
            ends[::2, i] = np.quantile(table, [TAIL, 1 - TAIL], axis=0)
    return Extents(tuple(variables), len(index), counts / max(counts.sum(), 1), *ends)
