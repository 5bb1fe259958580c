"""The states of a linear model along a record, from which a state-space model starts."""

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Circuit,
    Dense,
    Lags,
    LeastSquares,
    LevenbergMarquardt,
    Parameters,
    Record,
    Simulator,
    System,
    check_size,
    objective_for,
    stabilised,
    train,
)

MAX_ROWS = 20_000
"""The linear model is only a start, so it is fitted to no more rows than this."""


def linear_states(record: Record, lags: Lags, constant: bool) -> Array:
    """The fewest uncorrelated states of unit variance that carry the linear output-error model.

    Row k holds all that later outputs need of the past, given the inputs after u[k-nk].
    """
    system = _output_error_model(Record(record.u[:MAX_ROWS], record.y[:MAX_ROWS]), lags, constant)
    simulator, n = Simulator(system), len(system.delays)
    delays = np.full((len(record), n), np.nan)
    for rows in record.segments(system, measured=False):
        simulator.start(record.u, record.y, rows.start)
        for part in simulator.chunks(len(rows)):
            at, trace = rows[part], simulator.new_trace(len(rows[part]))
            simulator.run(record.u[at.start : at.stop], trace=trace)
            delays[max(at.start - 1, 0) : at.stop - 1] = trace[at.start == 0 :, :n]
    # Inputs that the delay still holds back will reach the map as inputs.
    delays[:, [d.source == "u" and d.lag <= lags.nk[d.channel] for d in system.delays]] *= 0.0
    known = ~np.isnan(delays).any(axis=1)
    delays -= delays[known].mean(axis=0) * constant
    a, c = (m[:, :n] for m in simulator.linearise(np.zeros(n), np.zeros(record.u.shape[1])))
    responses = np.concatenate([c @ np.linalg.matrix_power(a, k) for k in range(2 * n + 10)])
    visible = np.linalg.qr(responses).R.T
    sample = delays[known][:: known.sum() // MAX_ROWS + 1] @ visible
    _, sizes, axes = np.linalg.svd(sample / np.sqrt(len(sample)), full_matrices=False)
    kept = sizes > 1e-6 * sizes.max(initial=0.0)
    # Fixed signs, so that rounding cannot flip a state and with it the clustering.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]) if n else 1.0
    return np.asarray(delays @ visible @ (axes.T * signs)[:, kept] / sizes[kept])


def _output_error_model(record: Record, lags: Lags, constant: bool) -> System:
    layer, regressors = Dense(record.y.shape[1], bias=constant), lags.regressors()
    zeros = np.zeros(layer.sizes(len(regressors))[1])
    check_size(len(zeros), len(record.complete(regressors)) * layer.n_outputs)
    circuit = Circuit(record.u.shape[1])
    system = circuit.finish(circuit.add(layer, regressors, "all", Parameters(zeros, linear=True)))
    first, second = LeastSquares(), LevenbergMarquardt(iterations=30)
    system = train(first, objective_for(first, system, record, measured=True)).system
    system = stabilised(system, record, False, {"all": system.parameters["all"].values})
    return train(second, objective_for(second, system, record, measured=False)).system
