"""Training a plant on a few measured values, while a simpler model's run guides it between them.

The rows of that run count as weak measurements. That is a prior which means the same for every form
of model. Its weight falls step by step, for as long as generalised cross-validation on the measured
values gains.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array, Mask
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.estimation.least_squares import LevenbergMarquardt, regularised
from sysid_workbench.estimation.noise import Arma, NoiseModel, uniform
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.prediction_error import best_bias
from sysid_workbench.estimation.stability import overshoot

SHARES = (2.0, 0.4, 0.08, 0.016, 0.003)
"""What the guide's rows together weigh at each step, as a share of the measured values."""
CAUTION = 1.4
"""Each degree of freedom counts so many times, since plain cross-validation tends to overfit."""
MAX_OVERSHOOT, LARGER = 0.5, 1.2
"""By how much more of the outputs' range than at its start the plant may leave it, on other inputs
that are so much larger."""


def guided(plant: System, record: Record, sparse: Mask, guide: Array, steps: int) -> System:
    """The plant, trained on some `sparse` outputs for up to so many `steps` at each weight.

    It starts from a fit to the `guide`, which is the record's outputs with the sparse ones
    completed. Where one weight leaves drift, a noise model takes that up at the next.
    """
    trainer = LevenbergMarquardt(iterations=steps, tolerance=2e-2, damping=1e-6)
    white = uniform(Arma(), plant.outputs)
    segments = record.segments(white.predictor(plant), measured=True)

    def objective(y: Array, noise: NoiseModel, free: Sequence[str] = plant.trainable) -> Objective:
        # The noise starts at zero, or drift could stand in for the plant's level.
        system, own = noise.predictor(plant), replace(record, y=y)
        entries = system.hidden + system.entries("estimate")
        return Objective(
            system, own, measured=True, free=free, estimated=entries, segments=segments
        )

    y = np.where(sparse, record.y, np.nan)
    values, run = objective(y, white), objective(np.where(sparse, guide, np.nan), white)
    dense = [] if sparse.all() else [objective(np.where(sparse, np.nan, record.y), white)]
    starts = objective(guide, white, ())
    *_, started = replace(trainer, iterations=3 if starts.estimated else 0).steps(starts)
    theta = anchor = np.append(run.simulator.theta, started.theta)
    best, lowest, limit = plant, np.inf, max(overshoot(plant, record, LARGER), 0.0) + MAX_OVERSHOOT
    for i, share in enumerate(SHARES):
        # Dense outputs together count as much as the sparse ones, which they would else drown.
        parts, n = (
            [(1.0, values), (share, run), *((1.0, each) for each in dense)],
            values.counts.sum(),
        )
        both = _Sum([(w * n / each.counts.sum(), each) for w, each in parts], theta, anchor)
        for step in trainer.steps(cast(Objective, both)):
            theta = step.theta
            progress.report(i / len(SHARES))
        trained, score = white.split(plant, run.system(theta))[0], both.cross_validated(theta)
        if score >= lowest or not overshoot(trained, record, LARGER) <= limit:
            break
        best, lowest = trained, score
        left = (y - run.record.y + run.errors(theta)).T
        values = objective(y, NoiseModel(tuple(map(best_bias, left))))
    return best


class _Sum:
    """Weighted objectives of one θ, as the trainer reads them. The measured values come first."""

    redundancy = 1.0

    def __init__(
        self, parts: Sequence[tuple[float, Objective]], start: Array, anchor: Array
    ) -> None:
        self.parts, self.start, self.anchor = parts, start, anchor
        self.ridges, self.decays = parts[0][1].ridges, np.zeros(len(start), dtype=bool)
        self.counts = np.sum([weight * part.counts for weight, part in parts], axis=0)

    def noise(self, cost: float) -> float:
        return float(cost / self.counts.sum())

    def cost(self, theta: Array) -> float:
        return sum(weight * part.cost(theta) for weight, part in self.parts)

    def normal(self, theta: Array) -> tuple[Array, Array, float]:
        hessians, slopes, costs = zip(*self._normals(theta), strict=True)
        return np.sum(hessians, axis=0), np.sum(slopes, axis=0), sum(costs)

    def cross_validated(self, theta: Array) -> float:
        """The squared error of the measured values, raised for the degrees of freedom they took."""
        hessians, _, costs = zip(*self._normals(theta), strict=True)
        whole = regularised(np.sum(hessians, axis=0), self.noise(sum(costs)) * self.ridges)
        taken = np.trace(np.linalg.solve(whole, hessians[0])) / self.parts[0][1].counts.sum()
        return float(costs[0] / (1 - CAUTION * taken) ** 2) if CAUTION * taken < 1 else np.inf

    def _normals(self, theta: Array) -> list[tuple[Array, Array, float]]:
        found = ((weight, *part.normal(theta)) for weight, part in self.parts)
        return [(w * hessian, w * slope, w * cost) for w, hessian, slope, cost in found]
