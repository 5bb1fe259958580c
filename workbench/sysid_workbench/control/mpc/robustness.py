"""How alert a predictive controller can be, and still bear a plant unlike its model.

The plan alone sets how fast a setpoint is followed. How fast the filter believes in a load is what
closes the loop, and a filter that believes too fast takes its own model's errors for loads.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.margins import Linear, Margins, margins
from sysid_workbench.control.trim import Trim
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.progress import report

RUNGS = (
    (1.0, 5.0), (1.0, 3.0), (1.0, 1.5), (1.0, 1.0), (1.5, 0.7), (1.5, 0.5), (2.0, 0.35),
    (2.0, 0.25), (2.0, 0.15), (3.0, 0.1), (3.0, 0.06), (4.0, 0.04), (6.0, 0.02), (10.0, 0.01),
    (20.0, 0.005), (40.0, 0.002),
)  # fmt: skip
"""Ever more cautious pairs of a factor on the inputs' weights, and an alertness."""

Rung = tuple[float, float]


def margins_on(loop: Loop, controller: Linear, plant: Trim) -> Margins:
    """The worst at any input."""
    paths = loop.moved.tolist(), range(len(loop.model.outputs))
    return Margins.worst(margins(Linear.plant(plant.matrices(), *paths), controller))


def least_detuning(
    loop: Loop, speed: float, on: Callable[[Rung, OperatingPoint], Callable[[Trim], Margins]]
) -> Rung:
    """The first rung that has the margins which this speed asks for, across the outputs' reach.

    Where none has, as on an unstable plant, it is the one that comes nearest. `on` gives the
    margins of a rung's law at a point, as a function of the plant.
    """
    doubt, points = 4 ** (0.5 - speed), [loop.nominal]
    if not loop.is_linear:
        points += [point for i in loop.controlled.tolist() for point in loop.along(i, 5)]
    peak, delay = 1 + 1.5 / doubt, doubt * max(loop.dead_time + 1.0, 2.0)

    @cache
    def share(rung: Rung) -> float:
        report()
        found = Margins.worst(on(rung, point)(point.trims[0]) for point in points)
        spare = (
            (found.gain - 1) / doubt,
            found.delay / delay,
            (peak - 1) / max(found.peak - 1, 1e-9),
        )
        return min(*spare, 1.0)

    first = bisect_left(RUNGS, 1.0, key=share)
    best = RUNGS[first] if first < len(RUNGS) else max(RUNGS, key=share)
    if share(best) < 0:
        raise WorkbenchError(
            "No MPC with these settings keeps the model stable. Lengthen the horizon, leave the "
            "weights and the alertness at their defaults, or narrow the limits."
        )
    return best
