"""The paths to each output over one denominator, as a difference equation."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import MAX_LAG
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.problems import Lags
from sysid_workbench.selection.description import Description

MAX_ORDER = 6
"""Rounding spoils a difference equation with more poles, if they are slow."""


def difference_equations(described: Sequence[Description], n_inputs: int) -> tuple[Lags, Array]:
    """The lags, and a row of coefficients for each output."""
    belows, aboves, constants = zip(*map(_polynomials, described), strict=True)
    spans = [
        sorted({k for own in aboves for k in np.flatnonzero(own[j]).tolist()})
        for j in range(len(aboves[0]))
    ]
    spans = spans[:n_inputs]
    nb = tuple(span[-1] - span[0] + 1 if span else 0 for span in spans)
    lags = Lags(
        tuple(len(below) - 1 for below in belows),
        nb if any(nb) or not nb else (1, *nb[1:]),
        tuple(span[0] if span else 1 for span in spans),
    )
    table = np.zeros((len(described), len(lags.regressors()) + 1))
    for row, i in zip(table, range(len(table)), strict=True):
        for place, tap in enumerate(lags.regressors()):
            own = aboves[i][tap.channel] if tap.source == "u" else -belows[i] * (tap.channel == i)
            row[place] = own[tap.lag] if tap.lag < len(own) else 0.0
    table[:, -1] = constants
    return lags, table


def _polynomials(described: Description) -> tuple[Array, list[Array], float]:
    """The common denominator, each input's numerator, and the constant."""
    paths = described.best
    acts, belows, aboves = paths.gain != 0, [], []
    for j, own in enumerate(paths.denominator):
        belows.append(own[: 1 + acts[j] * np.count_nonzero(paths.poles[j].real > -12)])
        taps = paths.gain[j] * paths.numerators[j, 0] + paths.lead[j] * paths.numerators[j, 1]
        taps = np.where(np.abs(taps) > 1e-5 * np.abs(taps).max(), taps, 0.0)
        aboves.append(np.append(np.zeros(1 + int(np.floor(paths.delay[j]))), taps))
    ramps = np.flatnonzero(paths.integrates * acts).tolist()
    for j in ramps[1:]:  # They share one integrator.
        belows[j] = np.cumsum(belows[j])[:-1]
    below, constant = reduce(np.convolve, belows), 0.0
    for j in range(len(aboves)):
        others = [b for i, b in enumerate(belows) if i != j]
        if j in ramps[1:]:
            others[ramps[0]] = np.cumsum(belows[ramps[0]])[:-1]
        aboves[j] = reduce(np.convolve, others, aboves[j])
        constant -= aboves[j].sum() * described.balance[j] * (j in ramps)
    if len(below) > MAX_ORDER + 1 or max(map(len, aboves)) > MAX_LAG // 2:
        raise WorkbenchError("These paths are too long for one difference equation.")
    return below, aboves, constant + below.sum() * described.level
