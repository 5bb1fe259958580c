"""Correlation tests: whether the residuals hold anything that a model could still explain."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data import Dataset
from sysid_workbench.estimation.correlation import (
    Whitened,
    correlation,
    nonlinear_parts,
    quantile,
    standard,
)

CONFIDENCE = 0.99
MAX_LAG = 25


@dataclass(frozen=True, eq=False)
class Correlation:
    """The correlation of an output's residual at k with an input, or with itself, at k - lag.

    If there is none, each value lies within ± `band` with the probability `CONFIDENCE`. Values
    are NaN where a signal is constant. Lags before `first` are only shown: they reveal feedback,
    which is no fault of a model. `n_tests` counts the values of all tests that are judged together.
    """

    output: str
    input: str | None
    lags: Indices
    values: Array
    band: Array
    first: int = 0
    n_tests: int = 1

    @property
    def excess(self) -> float:
        """The largest value, as a multiple of its band."""
        shares = np.nan_to_num(np.abs(self.values) / self.band)
        return float(shares[self.lags >= self.first].max(initial=0))

    @property
    def passed(self) -> bool:
        """Whether chance explains every value, with the band widened for the number of tests."""
        return self.excess <= quantile((1 - CONFIDENCE) / self.n_tests) / quantile(1 - CONFIDENCE)


@dataclass(frozen=True, eq=False)
class ResidualTests:
    """For each output, its autocorrelation and then its cross-correlation with each input.

    `nonlinear` holds those with the inputs' squares and cubes (Billings & Voon, 1986). `kind` says
    whether the residuals are those of a free run or of a prediction.
    """

    kind: str
    correlations: tuple[Correlation, ...]
    simulated: bool = False
    nonlinear: tuple[Correlation, ...] = ()

    @property
    def findings(self) -> list[str]:
        """A sentence for each fault of the model. Coloured residuals alone are none."""
        meanings = (
            (self.correlations, "the model misses part of the response, such as a lag or a delay"),
            (self.nonlinear, "the model misses a nonlinearity"),
        )
        found = []
        for output in dict.fromkeys(c.output for c in self.correlations):
            for tests, meaning in meanings:
                failed = [c.input for c in tests if c.output == output and not c.passed]
                if names := ", ".join(f'"{name}"' for name in failed if name is not None):
                    found.append(
                        f'The residuals of "{output}" ({self.kind}) correlate with {names}: '
                        f"{meaning}."
                    )
        return found


def residual_tests(
    data: Dataset, estimate: Array, kind: str, closed: bool = False
) -> ResidualTests:
    """Test ``data.y - estimate``. Gaps keep their place, and pairs that touch one are left out.

    In a `closed` loop, the input of the same sample answers to the noise.
    """
    reach, width = max(min(MAX_LAG, len(data) // 4), 1), quantile(1 - CONFIDENCE)
    ahead, around = np.arange(1, reach + 1), np.arange(-reach, reach + 1)
    inputs = dict(zip(data.inputs, data.u.T, strict=True))
    powers = {
        name + power: part
        for name, u in inputs.items()
        for power, part in zip("²³", nonlinear_parts(u), strict=False)
    }
    n_tests = (reach + 1) * (len(inputs) + len(powers)) * len(data.outputs)
    linear, nonlinear = [], list[Correlation]()
    for output, errors in zip(data.outputs, (data.y - estimate).T, strict=True):
        values, deviations = correlation(standard(errors), standard(errors), ahead)
        own = Correlation(output, None, ahead, values, width * deviations, n_tests=reach)
        white, base = (
            Whitened(errors),
            replace(own, lags=around, first=int(closed), n_tests=n_tests),
        )
        linear.append(own)
        for found, signals in ((linear, inputs), (nonlinear, powers)):
            for name, signal in signals.items():
                values, deviations = white.against(signal, around)
                found.append(replace(base, input=name, values=values, band=width * deviations))
    return ResidualTests(kind, tuple(linear), data.simulated, tuple(nonlinear))
