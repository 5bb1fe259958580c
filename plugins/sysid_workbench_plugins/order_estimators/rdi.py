"""Orders by the ratio of instrumental determinants."""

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
    setting,
)


@dataclass(frozen=True)
class DeterminantRatio:
    """The rank of the inputs' correlation with the lags, as in Elfelly et al. (2008).

    Q_m = ZᵀX/n, with z = [u(t), …, u(t-2m+1)] and x = [y(t), u(t), …, y(t-m+1), u(t-m+1)], is
    singular once m passes the order. Output noise does not bias it.
    """

    kind: ClassVar[str] = "order_estimator"
    name: ClassVar[str] = "rdi"
    max_order: int = setting(5, at_least=1, at_most=30, help="The highest order to try.")
    rule: str = setting(
        "significance",
        choices=("significance", "rise"),
        help="The last Q_m that is significantly regular, or the paper's first tenfold rise.",
    )

    def estimate(self, record: Record, rows: Indices, lags: Lags) -> OrderCurve:
        if record.u.shape[1] > 1 or record.y.shape[1] > 1:
            raise WorkbenchError('"rdi" is for one input and one output. Use "bic" for more.')
        orders = range(1, self.max_order + 2)
        # The test assumes a delay of one sample, so shift u by the rest.
        u = [Lagged("u", 0, lag + lags.nk[0] - 1) for lag in range(2 * orders[-1])]
        y = [Lagged("y", 0, lag) for lag in range(orders[-1])]
        if lags.nk[0] == 0:
            u, y = ([Lagged(v.source, 0, v.lag + 1) for v in side] for side in (u, y))
        rows = np.intersect1d(rows, record.complete(u + y))
        if len(rows) < 2 * len(u):
            raise WorkbenchError(
                f"Too few samples to estimate an order: {len(rows)}. Lower max_order, or use fewer "
                "clusters."
            )
        us, ys = (t - t.mean(axis=0) for t in (record.columns(side, rows) for side in (u, y)))
        pairs = [(us[:, : 2 * m], np.c_[ys[:, :m], us[:, :m]]) for m in orders]
        sizes = [max(np.linalg.slogdet(z.T @ x / len(z))[1], -300.0) for z, x in pairs]
        ratios = np.exp(-np.diff(sizes))
        if self.rule == "rise":
            order = int(np.argmax(ratios >= 10 * np.r_[1.0, ratios[:-1]])) + 1
        else:
            order = max((m for m in orders[:-1] if _is_regular(*pairs[m - 1])), default=1)
        return OrderCurve(order, tuple(ratios.tolist()), "RDI", logarithmic=True)


def _is_regular(z: Array, x: Array) -> bool:
    """Whether the least singular value of ZᵀX/n stands clear of what chance gives."""
    left, values, right = np.linalg.svd(z.T @ x / len(z))
    chance = np.std(z @ left[:, -1]) * np.std(x @ right[-1]) / np.sqrt(len(z))
    return bool(values[-1] > 1e-10 * values[0] and values[-1] >= 3.5 * chance)
