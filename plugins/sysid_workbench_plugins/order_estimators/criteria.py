"""Orders by an information criterion on linear models that allow for sensor noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Indices,
    Lagged,
    Lags,
    OrderCurve,
    Record,
    WorkbenchError,
    report,
    setting,
)
from sysid_workbench_plugins.order_estimators.likelihood import Equation, Fit

MAX_ROWS = 4000
"""A likelihood scores at most so many rows, in ten stretches across the record."""
MEMORY = 30
"""So many rows lead up to each scored one."""


@dataclass(frozen=True)
class Akaike:
    """The order with the least N·ln(prediction error²) + 2·parameters; at times too high."""

    kind: ClassVar[str] = "order_estimator"
    name: ClassVar[str] = "aic"
    title: ClassVar[str] = "Akaike's criterion"
    max_order: int = setting(
        5, at_least=1, at_most=100, label="Highest order", help="The highest order to try."
    )
    noise: str = setting(
        "any",
        choices=("any", "equation"),
        help="Allow for sensor noise too, or only for noise in the equation, as ARX does.",
    )

    def price(self, n_samples: int) -> float:
        """The cost of one parameter."""
        return 2.0

    def estimate(self, record: Record, rows: Indices, lags: Lags) -> OrderCurve:
        highest, rows, known = self._common_rows(record, rows, lags)
        n, n_outputs = len(rows), record.y.shape[1]
        sizes = [1 + len(lags.of_order(m + 1).regressors()) for m in range(highest)]
        misfits = np.log(list(self._variances(record, rows, known, lags, highest))).mean(axis=1)
        values = n_outputs * (n * misfits + self.price(n) * np.array(sizes))
        order = int(np.argmin(values)) + 1
        errors = tuple(np.exp(misfits / 2).tolist())
        return OrderCurve(order, tuple(values.tolist()), self.name.upper(), errors=errors)

    def _common_rows(
        self, record: Record, rows: Indices, lags: Lags
    ) -> tuple[int, Indices, Indices]:
        """The highest order that gaps and the record's length allow, the rows on which every order
        is judged, and all the rows that have its regressors."""
        for order in range(self.max_order, 0, -1):
            regressors = lags.of_order(order).regressors()
            known, size = record.complete(regressors), 1 + len(regressors)
            own = np.intersect1d(rows, known)
            if self.noise == "any":  # Coloured noise reaches one row further back.
                own = np.intersect1d(own, known + 1)
            if self.noise == "any" and len(own) > MAX_ROWS:
                own = np.concatenate([part[: MAX_ROWS // 10] for part in np.array_split(own, 10)])
            if len(own) >= max(2 * size, size + 4):
                return order, own, known
        raise WorkbenchError(
            f"Too few samples to estimate an order: {len(own)} have their past values. Use a "
            "longer log, with fewer gaps, or fewer clusters if there are several."
        )

    def _variances(
        self, record: Record, rows: Indices, known: Indices, lags: Lags, highest: int
    ) -> Iterator[list[float]]:
        """For each order, the variance of each output's prediction errors."""
        n_outputs, any_noise = record.y.shape[1], self.noise == "any"
        near = np.zeros(len(record), dtype=bool)
        for lead in range(MEMORY if any_noise else 1):
            near[np.maximum(rows - lead, 0)] = True
        span = np.flatnonzero(near)
        scored = np.searchsorted(span, rows)
        joins = np.diff(span, prepend=-2) > 1
        gaps = np.flatnonzero(joins | ~np.isin(span, known))
        echoes = np.empty((len(span), n_outputs, 0))
        if any_noise and n_outputs > 1:
            echoes = _past_innovations(record, rows, span, lags, highest)
        fits: list[Fit | None] = [None] * n_outputs
        for order in range(1, highest + 1):
            variables, variances = lags.of_order(order).regressors(), []
            table = np.nan_to_num(record.columns(variables, span))
            for j in range(n_outputs):
                report()
                own = np.array([(v.source, v.channel) == ("y", j) for v in variables])
                crossed = np.delete(echoes, j, axis=1).reshape(len(span), -1)
                others = np.c_[np.ones(len(span)), table[:, ~own], crossed]
                y = np.nan_to_num(record.y[span, j])
                equation = Equation(y, table[:, own], others, scored, gaps, any(lags.nb))
                fits[j] = fit = (
                    equation.most_likely(fits[j]) if any_noise else equation.least_squares()
                )
                variances.append(fit.variance)
            yield variances


@dataclass(frozen=True)
class Bayesian(Akaike):
    """The order with the least N·ln(prediction error²) + ln(N)·parameters."""

    name: ClassVar[str] = "bic"
    title: ClassVar[str] = "Bayesian criterion"
    preferred: ClassVar[bool] = True

    def price(self, n_samples: int) -> float:
        return math.log(n_samples)


def _past_innovations(
    record: Record, rows: Indices, span: Indices, lags: Lags, highest: int
) -> Array:
    """The past errors of a long ARX model, shape (span, outputs, lags).

    One output's equation reads the others' past, with their sensors' noise. These regressors take
    that noise out again (Hannan and Rissanen). There are none if the `rows` are too few.
    """
    n_outputs = record.y.shape[1]
    length = min(4 * highest, len(rows) // (8 * len(lags.of_order(1).regressors())))
    variables = lags.of_order(length).regressors()
    learned = np.intersect1d(rows, record.complete(variables))
    if length <= highest or len(learned) < 2 * len(variables):
        return np.empty((len(span), n_outputs, 0))
    phi = np.c_[np.ones(len(span)), record.columns(variables, span)]
    theta = np.linalg.lstsq(phi[np.searchsorted(span, learned)], record.y[learned])[0]
    errors = np.zeros(record.y.shape)
    errors[span] = record.y[span] - phi @ theta
    past = [Lagged("y", j, lag + 1) for j in range(n_outputs) for lag in range(highest)]
    table = Record(record.u, errors).columns(past, span)
    return np.asarray(np.nan_to_num(table).reshape(len(span), n_outputs, highest))
