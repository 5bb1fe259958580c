"""One order from the verdicts of all the order estimators, and the reason for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from sysid_workbench import progress
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.problems import OrderCurve
from sysid_workbench.registry.protocols import OrderEstimator

NEARLY = 1.05
"""A lower order predicts nearly as well if its error is within this factor."""


@dataclass(frozen=True, eq=False, repr=False)
class OrderAdvice:
    """The recommended `order` for `na` and `nb`, and the `reason` for it.

    `curves` has those of each estimator by name, one for each cluster, and `refused` says why the
    other estimators have none.
    """

    order: int
    reason: str
    curves: Mapping[str, list[OrderCurve]]
    refused: Mapping[str, str]

    def __repr__(self) -> str:
        return f"Order {self.order} is recommended. {self.reason}"


def advise(
    estimators: Sequence[OrderEstimator], curves_of: Callable[[Any], list[OrderCurve]]
) -> OrderAdvice:
    """Start from the preferred estimator, and take any lower verdict that predicts nearly as well:
    whatever a linear model cannot match, such as a curve, raises an estimate."""
    curves, refused = {}, {}
    for i, estimator in enumerate(estimators):
        shares = i / len(estimators), (i + 1) / len(estimators)
        with progress.stage(*shares, f"Estimating by {estimator.name}"):
            try:
                curves[estimator.name] = curves_of(estimator)
            except Cancelled:
                raise
            except WorkbenchError as error:
                refused[estimator.name] = str(error)
    ranked = [e.name for e in sorted(estimators, key=lambda e: not option(e, "preferred"))]
    if not curves:
        raise WorkbenchError(refused[ranked[0]] if ranked else "No order estimator is installed.")
    leader = next(name for name in ranked if name in curves)
    errors, order = _pooled(curves[leader]), max(curve.order for curve in curves[leader])
    if len(errors) >= order:
        limit = NEARLY * geometric_mean(own.errors[own.order - 1] for own in curves[leader])
        named = {curve.order for each in curves.values() for curve in each if curve.order < order}
        order = min((lower for lower in named if errors[lower - 1] <= limit), default=order)
    said = [*_verdicts(curves), *_gains(order, errors)]
    if order >= max(len(curve.values) for curve in curves[leader]):
        said.append(
            "No higher order was tried: check the delay nk, or raise max_order if the data allow."
        )
    return OrderAdvice(order, " ".join(said), curves, refused)


def _pooled(curves: Sequence[OrderCurve]) -> list[float]:
    """The 1-step error over all clusters, at each order that was tried on all."""
    return [geometric_mean(each) for each in zip(*(c.errors for c in curves), strict=False)]


def _verdicts(curves: Mapping[str, list[OrderCurve]]) -> Iterator[str]:
    spans = {name: sorted({curve.order for curve in each}) for name, each in curves.items()}
    texts = {name: f"{s[0]} to {s[-1]}" if s[1:] else str(s[0]) for name, s in spans.items()}
    if len(spans) > 1 and len({order for span in spans.values() for order in span}) == 1:
        yield "All the estimators agree."
    else:
        yield ", ".join(f'"{name}" says {text}' for name, text in texts.items()) + "."


def _gains(order: int, errors: Sequence[float]) -> Iterator[str]:
    if 1 < order <= len(errors):
        gain = 100 * (1 - errors[order - 1] / errors[order - 2])
        yield (
            f"The 1-step prediction error of order {order} is {abs(gain):.1f} % "
            f"{'below' if gain >= 0 else 'above'} that of order {order - 1}."
        )
    if order < len(errors):
        gain = 100 * max(1 - min(errors[order:]) / errors[order - 1], 0.0)
        yield f"No higher order lowers the 1-step prediction error by over {gain:.1f} %."
