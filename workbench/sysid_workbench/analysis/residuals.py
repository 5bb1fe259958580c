"""Correlation tests: whether the residuals hold anything that a model could still explain."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data import Dataset

CONFIDENCE = 0.99
MAX_LAG = 25


@dataclass(frozen=True, eq=False)
class Correlation:
    """The correlation of an output's residual at k with an input, or with itself, at k - lag.

    If there is none, each value lies within ± `band` with the probability `CONFIDENCE`. Values
    are NaN where a signal is constant.
    """

    output: str
    input: str | None
    lags: Indices
    values: Array
    band: Array

    @property
    def passed(self) -> bool:
        """Whether chance explains every value, with the band widened for the number of lags."""
        widening = _quantile(len(self.lags)) / _quantile(1)
        return not np.any(np.abs(self.values) > widening * self.band)


@dataclass(frozen=True, eq=False)
class ResidualTests:
    """For each output, its autocorrelation and then its cross-correlation with each input.

    `kind` says whether the residuals are those of a free run or of a prediction.
    """

    kind: str
    correlations: tuple[Correlation, ...]
    simulated: bool = False

    @property
    def findings(self) -> list[str]:
        """A sentence for each output and kind of test that failed."""
        found = []
        for output in dict.fromkeys(c.output for c in self.correlations):
            failed = [c.input for c in self.correlations if c.output == output and not c.passed]
            subject = f'The residuals of "{output}" ({self.kind})'
            if None in failed:
                found.append(f"{subject} are not white: some dynamics or noise are not modelled.")
            if names := ", ".join(f'"{name}"' for name in failed if name is not None):
                found.append(
                    f"{subject} correlate with {names}: the model misses part of the response, "
                    "or the data come from a closed loop."
                )
        return found


def residual_tests(data: Dataset, estimate: Array, kind: str) -> ResidualTests:
    """Test ``data.y - estimate``. Gaps keep their place, and pairs that touch one are left out."""
    reach = max(min(MAX_LAG, len(data) // 4), 1)
    ahead, around = np.arange(1, reach + 1), np.arange(-reach, reach + 1)
    inputs = [_Signal(column) for column in data.u.T]
    input_memories = [u.correlation(u, ahead)[0] for u in inputs]
    found = []
    for name, column in zip(data.outputs, (data.y - estimate).T, strict=True):
        residual = _Signal(column)
        memory, pairs = residual.correlation(residual, ahead)
        found.append(Correlation(name, None, ahead, memory, _quantile(1) / np.sqrt(pairs)))
        for other, u, input_memory in zip(data.inputs, inputs, input_memories, strict=True):
            values, pairs = residual.correlation(u, around)
            # Bartlett's formula: two slow signals correlate by chance more than two white ones.
            spread = max(1 + 2 * float(np.nansum(memory * input_memory)), 1.0)
            band = _quantile(1) * np.sqrt(spread / pairs)
            found.append(Correlation(name, other, around, values, band))
    return ResidualTests(kind, tuple(found), data.simulated)


class _Signal:
    """A series at zero mean and unit variance, with zeros in its gaps."""

    def __init__(self, column: Array) -> None:
        present = column[~np.isnan(column)]
        varies = len(present) > 0 and present.min() < present.max()
        self.known = (~np.isnan(column) & varies).astype(float)
        standard = (column - present.mean()) / present.std() if varies else np.zeros(len(column))
        self.values = np.nan_to_num(standard)

    def correlation(self, earlier: "_Signal", lags: Indices) -> tuple[Array, Array]:
        """The mean of ``self[k]·earlier[k - lag]``, and the number of pairs; NaN without any."""
        pairs = np.array([_lagged_sum(self.known, earlier.known, lag) for lag in lags])
        pairs[pairs == 0] = np.nan
        sums = np.array([_lagged_sum(self.values, earlier.values, lag) for lag in lags])
        return sums / pairs, pairs


def _lagged_sum(a: Array, b: Array, lag: int) -> float:
    return float(a[lag:] @ b[: len(b) - lag]) if lag >= 0 else _lagged_sum(b, a, -lag)


def _quantile(n_tests: int) -> float:
    return NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / (2 * n_tests))
