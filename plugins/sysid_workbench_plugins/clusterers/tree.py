"""The local linear model tree, LOLIMOT."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import Array, Partition, Regression, report, setting

MAX_ROWS = 4000
"""Splits are judged on this many rows, drawn at random."""


@dataclass(frozen=True)
class Tree:
    """Halves the box of the worst local linear model, along the best axis (Nelles, 2001)."""

    kind: ClassVar[str] = "clusterer"
    name: ClassVar[str] = "tree"
    title: ClassVar[str] = "Axis splits"
    smoothness: float = setting(
        1 / 3, above=0.0, advanced=True, help="A cluster's deviation, as a share of its box."
    )

    def partition(self, problem: Regression, n_clusters: int, rng: Generator) -> Partition:
        rows = rng.permutation(len(problem.features))[:MAX_ROWS]
        x, y = problem.features[rows], problem.targets[rows]
        phi = np.c_[np.ones(len(rows)), problem.regressors[rows]]
        # Shape (boxes, 2, variables): the lower and the upper corner.
        boxes = np.array([[problem.features.min(axis=0), problem.features.max(axis=0) + 1e-6]])
        models = [_fitted(phi, y, np.ones(len(x)))]
        while len(boxes) < n_clusters:
            report()
            weights = self._memberships(x, boxes)
            worst = int(np.argmax(_squared_errors(y, weights, models) @ weights))
            kept, tried = models[:worst] + models[worst + 1 :], []
            for split in _halvings(boxes, worst):
                weights = self._memberships(x, split)
                grown = kept + [_fitted(phi, y, weight) for weight in weights.T[-2:]]
                tried.append((_squared_errors(y, weights, grown).sum(), split, grown))
            _, boxes, models = min(tried, key=lambda trial: trial[0])
        centres, widths = self._bells(boxes)
        shapes = widths[:, :, None] ** 2 * np.eye(x.shape[1])
        return Partition(self._memberships(problem.features, boxes), centres, shapes)

    def _bells(self, boxes: Array) -> tuple[Array, Array]:
        return boxes.mean(axis=1), self.smoothness * (boxes[:, 1] - boxes[:, 0])

    def _memberships(self, x: Array, boxes: Array) -> Array:
        bells = zip(*self._bells(boxes), strict=True)
        distances = np.column_stack([(((x - c) / width) ** 2).sum(axis=1) for c, width in bells])
        heights = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
        return np.asarray(heights / heights.sum(axis=1, keepdims=True))


def _halvings(boxes: Array, i: int) -> Iterator[Array]:
    """For each axis, the boxes with number i replaced by its two halves, which come last."""
    for axis, middle in enumerate(boxes[i].mean(axis=0)):
        halves = np.array([boxes[i], boxes[i]])
        halves[0, 1, axis] = halves[1, 0, axis] = middle
        yield np.concatenate([np.delete(boxes, i, axis=0), halves])


def _fitted(phi: Array, y: Array, weight: Array) -> Array:
    """The outputs of the linear model that fits the weighted rows."""
    weighted = phi.T * weight
    ridge = 1e-8 * np.eye(phi.shape[1])
    return np.asarray(phi @ np.linalg.solve(weighted @ phi + ridge, weighted @ y))


def _squared_errors(y: Array, weights: Array, models: list[Array]) -> Array:
    return np.asarray(((y - np.einsum("ki,ikj->kj", weights, models)) ** 2).sum(axis=1))
