"""Orders by an information criterion on linear ARX fits."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Indices,
    Lags,
    OrderCurve,
    Record,
    WorkbenchError,
    report,
    setting,
)


@dataclass(frozen=True)
class Akaike:
    """The ARX order with the least N·ln(error²) + 2·parameters. Output noise makes it overshoot."""

    kind: ClassVar[str] = "order_estimator"
    name: ClassVar[str] = "aic"
    max_order: int = setting(5, at_least=1, at_most=100, help="The highest order to try.")

    def price(self, n_samples: int) -> float:
        """The cost of one parameter."""
        return 2.0

    def estimate(self, record: Record, rows: Indices, lags: Lags) -> OrderCurve:
        # Every order is judged on the same rows.
        rows = np.intersect1d(rows, record.complete(lags.of_order(self.max_order).regressors()))
        y, n, values = record.y[rows], len(rows), []
        for order in range(1, self.max_order + 1):
            report()
            phi = np.c_[np.ones(n), record.columns(lags.of_order(order).regressors(), rows)]
            if n < 2 * phi.shape[1]:
                break
            errors = y - phi @ np.linalg.lstsq(phi, y)[0]
            misfit = np.log(np.maximum(np.mean(errors**2, axis=0), 1e-20)).sum()
            values.append(float(n * misfit + self.price(n) * phi.shape[1] * y.shape[1]))
        if not values:
            raise WorkbenchError(f"Too few samples to estimate an order: {n}. Use fewer clusters.")
        return OrderCurve(int(np.argmin(values)) + 1, tuple(values), self.name.upper())


@dataclass(frozen=True)
class Bayesian(Akaike):
    """The ARX order with the least N·ln(error²) + ln(N)·parameters; right under equation noise."""

    name: ClassVar[str] = "bic"

    def price(self, n_samples: int) -> float:
        return math.log(n_samples)
