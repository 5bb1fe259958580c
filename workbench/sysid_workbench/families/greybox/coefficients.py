"""The block that turns a grey box's free parameters into its constants and its curves' knots."""

from dataclasses import dataclass

from sysid_workbench.engine.formula import Formula
from sysid_workbench.storable import storable


@storable("workbench.Knots")
@dataclass(frozen=True)
class Knots:
    """Where a curve is among the coefficients, and the range of its argument in training."""

    name: str
    argument: str
    first: int
    count: int
    saturating: bool
    visited: tuple[float, float]


@storable("workbench.Coefficients")
@dataclass(frozen=True, eq=False)
class Coefficients(Formula):
    """From the parameters alone: the named landmarks and constants, and then the curves' knots.

    For each constant that is `varied`, it lists the parameter with which the model runs, and then
    that of each experiment.
    """

    names: tuple[str, ...]
    curves: tuple[Knots, ...]
    varied: tuple[tuple[int, ...], ...] = ()
