"""From a loop to PID gains: which input holds which output, where to tune, and how tightly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.margins import Linear, is_stable, sensitivities
from sysid_workbench.control.pid.law import Schedule
from sysid_workbench.control.pid.simc import Gains, reduced
from sysid_workbench.control.pid.tables import margins_at
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.model import Model

Variant = tuple[int, float]
VARIANTS: tuple[Variant, ...] = ((1, 0.0), (1, 5.0), (2, 10.0), (2, 3.0))
"""The order of the reduced model, and the derivative time over that of its filter; 0 for a PI."""
POINTS, CHECKED = 7, 14
"""At so many levels the gains are tuned, and then checked."""
CLOSED, DOUBLING = np.geomspace(0.05, 2e4, 150), 8
"""The closed loop's time constants that are tried, in samples, and how many of them double it."""


@dataclass(frozen=True)
class Demands:
    """The highest `peak` of the sensitivity, and the share of an input's range by which `noise` may
    move it."""

    peak: float
    noise: float
    derivative: bool

    @classmethod
    def of(cls, speed: float, derivative: bool) -> "Demands":
        peak = float(np.interp(speed, [0, 0.5, 1], [1.2, 1.7, 2.4]))
        return cls(peak, 0.03 * 25 ** (speed - 0.5), derivative)


def relative_gains(loop: Loop) -> Array:
    """Shape (controlled, moved). They do not depend on the outputs' scale, so integrators suit."""
    gains = loop.gains() * loop.span[loop.moved]
    gains /= np.abs(gains).max(axis=1, keepdims=True) + 1e-300
    return np.asarray(gains * np.linalg.pinv(gains).T)


def pairing(loop: Loop) -> tuple[list[int], list[int]]:
    """The inputs and the outputs of the loops, whose relative gains are nearest to 1."""
    from scipy.optimize import linear_sum_assignment

    if len(loop.controlled) > len(loop.moved):
        raise WorkbenchError(
            f"A PID needs an input for each setpoint, and has {len(loop.moved)} for "
            f"{len(loop.controlled)}. Choose among them with outputs=, or use MPC."
        )
    rows, columns = linear_sum_assignment(np.abs(np.log(np.maximum(relative_gains(loop), 1e-9))))
    return loop.moved[columns].tolist(), loop.controlled[rows].tolist()


def schedules(loop: Loop, demands: Demands, loosening: int = 0) -> tuple[Schedule, ...]:
    """Each `loosening` makes the closed loop's time constant twice as long as it need be."""
    inputs, outputs = pairing(loop)
    pairs = list(zip(inputs, outputs, strict=True))
    budgets = (
        demands.noise
        * loop.span[inputs]
        / np.maximum(loop.noise, 1e-3 * loop.channels.y.std)[outputs]
    )

    def ladders(point: OperatingPoint, variants: Sequence[Sequence[Variant]]) -> list[_Ladder]:
        plants = [Linear.plant(point.trims[0].matrices(), [j], [i]) for j, i in pairs]
        each = zip(plants, budgets, variants, strict=True)
        return [_ladder(plant, demands.peak, budget, own) for plant, budget, own in each]

    @cache
    def tuned(point: OperatingPoint) -> Gains | None:
        plant = Linear.plant(point.trims[0].matrices(), inputs, outputs)
        loose = [
            own._replace(rungs=own.rungs[DOUBLING * loosening :]) for own in ladders(point, chosen)
        ]
        return _together(plant, loose, demands.peak)

    def schedule(n: int, points: Sequence[OperatingPoint]) -> Schedule:
        rows = {}
        for point in points:
            # Where the gain fades, the rule would ask for a vast one.
            if (gains := tuned(point)) and 0 < gains.i[n] / usual.i[n] < 30:
                rows[round(point.y[outputs[n]], 12)] = [each[n] for each in gains]
        rows = rows or {loop.nominal.y[outputs[n]]: [each[n] for each in usual]}
        table = np.array([[level, *rows[level]] for level in sorted(rows)])
        alike = np.allclose(table[:, 1:], table[0, 1:], rtol=1e-3, atol=0)
        return Schedule(inputs[n], outputs[n], table[len(table) // 2][None] if alike else table)

    def too_tight(n: int, peak: float) -> list[OperatingPoint]:
        return [
            point
            for point in [*loop.along(outputs[n], CHECKED), *loop.along(outputs[n], 5)]
            if margins_at(found, point.y)(point.trims[0].matrices())[n].peak >= peak
        ]

    # Each loop keeps the variant that suits the nominal point, so that its gains change smoothly.
    allowed = [VARIANTS if demands.derivative else VARIANTS[:1]] * len(inputs)
    chosen = [[own.variant] for own in ladders(loop.nominal, allowed)]
    if (nominal := tuned(loop.nominal)) is None:
        cause = " It is unstable by itself: if the plant is not, fit another model."
        own = cause * loop.nominal.trims[0].is_unstable
        raise WorkbenchError(f"No PID by this rule keeps the model stable. Try MPC.{own}")
    usual, points = nominal, [operating_points(loop, i) for i in outputs]
    found = [schedule(n, own) for n, own in enumerate(points)]
    if all(len(each.table) == 1 for each in found) and loop.is_linear:
        return tuple(found)
    # Between two levels, the plant may be unlike either.
    found = [schedule(n, own + too_tight(n, 1.5 * demands.peak)) for n, own in enumerate(points)]
    for n, i in enumerate(outputs):
        if unstable := too_tight(n, np.inf):
            raise WorkbenchError(
                f"No PID by this rule keeps the model stable at {loop.model.outputs[i]} = "
                f"{unstable[0].y[i]:.4g}. Give limits that leave that level out, or try MPC."
            )
    return tuple(found)


def operating_points(loop: Loop, output: int) -> list[OperatingPoint]:
    """Evenly across the output's reach; for a multimodel, closer where the validities hand over."""
    model = loop.models[0]
    if loop.models[1:] or model.n_models < 2:
        return loop.along(output, POINTS)
    points = loop.along(output, 4 * POINTS)
    weights = [model.validities(_resting(model, point))[-1] for point in points]
    handed = np.nan_to_num(np.abs(np.diff(weights, axis=0)).sum(axis=1) / 2)
    way = np.cumsum([0, *(handed + max(handed.sum(), 1) / len(points))])
    chosen = np.abs(way[:, None] - np.linspace(0, way[-1], POINTS + 2)).argmin(axis=0)
    return [points[k] for k in np.unique(chosen)]


def _resting(model: Model, point: OperatingPoint) -> Dataset:
    rows = 2 * model.system.lag + 10, 1
    return Dataset(np.tile(point.u, rows), np.tile(point.y, rows), model.sample_time)


class _Ladder(NamedTuple):
    """The gains of one `variant`, with a row for each of its `rungs`, ever looser."""

    variant: Variant
    rungs: Array


def _together(plant: Linear, ladders: Sequence[_Ladder], highest: float) -> Gains | None:
    """Each loop has been tuned alone. All are loosened until they suit each other."""
    tried = []
    for rung in range(min(len(ladder.rungs) for ladder in ladders)):
        gains = Gains(*np.transpose([ladder.rungs[rung] for ladder in ladders]))
        peak = np.abs(sensitivities(plant, gains.linear())).max()
        if (not ladders[1:] or peak <= 1.01 * highest) and is_stable(plant, gains.linear()):
            return gains
        tried.append((peak, rung, gains))
    return next(
        (gains for *_, gains in sorted(tried)[:10] if is_stable(plant, gains.linear())), None
    )


def _ladder(plant: Linear, highest: float, budget: float, variants: Sequence[Variant]) -> _Ladder:
    """It starts with the rule's tightest gains within the `highest` peak and the noise's `budget`.

    If there are none, as for an unstable plant, it starts with the stable ones that come nearest.
    """
    response, options = plant.response[:, 0, 0], []
    for variant in variants:
        gains = reduced(response, variant[0]).gains(CLOSED, variant[1])
        peaks, table = 1 / np.abs(1 + gains.response() * response).min(axis=1), np.transpose(gains)
        faults = np.maximum(peaks / highest, 1) ** 3 * np.maximum(gains.noise_gain / budget, 1)
        options += [
            (faults[k], -abs(gains.i[k]), _Ladder(variant, table[k:])) for k in range(len(table))
        ]
    ranked = (ladder for *_, ladder in sorted(options, key=lambda option: option[:2]))
    stable = (ladder for ladder in ranked if is_stable(plant, Gains(*ladder.rungs[0]).linear()))
    return next(stable, _Ladder(variants[0], np.empty((0, 4))))
