"""Gustafson-Kessel clustering, as a plugin for sysid-workbench."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import Array, Partition, Regression, report, setting

TINY = 1e-30


@dataclass(frozen=True)
class GustafsonKessel:
    """Soft ellipsoids of equal volume and any orientation (Gustafson & Kessel, 1979).

    It is fuzzy c-means with the distance ``d² = (x - c)ᵀ·det(F)^(1/n)·F⁻¹·(x - c)``, where F is the
    cluster's own fuzzy covariance in n variables.
    """

    kind: ClassVar[str] = "clusterer"
    name: ClassVar[str] = "gustafson_kessel"
    fuzziness: float = setting(
        2.0, above=1.0, at_most=10.0, label="Overlap", help="Overlap between clusters."
    )
    elongation: float = setting(
        100.0, at_least=1.0, at_most=1e6, help="The greatest ratio of two axes of a cluster."
    )
    restarts: int = setting(
        3, at_least=1, label="Starts", help="Random starts; the tightest result is kept."
    )
    iterations: int = setting(
        200,
        at_least=1,
        advanced=True,
        label="Most steps",
        help="The most updates; each reads every sample.",
    )
    tolerance: float = setting(
        1e-4, at_least=0.0, advanced=True, help="Stop when no membership changes by more."
    )

    def partition(self, problem: Regression, n_clusters: int, rng: Generator) -> Partition:
        x = problem.features
        runs = (self._settle(x, _seeds(x, n_clusters, rng)) for _ in range(self.restarts))
        _, memberships, centres = min(runs, key=lambda run: run[0])
        return Partition.from_memberships(x, memberships, centres)

    def _settle(self, x: Array, centres: Array) -> tuple[float, Array, Array]:
        """The cost ``Σ u^m·d²``, memberships and centres that alternating updates lead to."""
        memberships = self._memberships(((x[:, None] - centres) ** 2).sum(axis=2))
        for _ in range(self.iterations):
            report()  # Lets the user cancel.
            weights = memberships**self.fuzziness + TINY
            weights /= weights.sum(axis=0)
            centres = weights.T @ x
            distances = np.column_stack(
                [self._distances(x - c, w) for c, w in zip(centres, weights.T, strict=True)]
            )
            before, memberships = memberships, self._memberships(distances)
            if np.abs(memberships - before).max() < self.tolerance:
                break
        return float((memberships**self.fuzziness * distances).sum()), memberships, centres

    def _distances(self, offsets: Array, weights: Array) -> Array:
        variances, axes = np.linalg.eigh((offsets.T * weights) @ offsets)
        # Noise-free data can lie exactly in a plane, and then F has no inverse.
        variances = np.maximum(variances, variances[-1] / self.elongation**2 + TINY)
        return np.asarray((offsets @ axes) ** 2 @ (np.exp(np.log(variances).mean()) / variances))

    def _memberships(self, distances: Array) -> Array:
        """``u ∝ d^(-2/(m-1))``, from ratios of at most 1 so that no power overflows."""
        ratios = (distances.min(axis=1, keepdims=True) + TINY) / (distances + TINY)
        closeness = ratios ** (1 / (self.fuzziness - 1))
        return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


def _seeds(x: Array, n: int, rng: Generator) -> Array:
    """Samples drawn far from each other, as in k-means++."""
    seeds, nearest = [x[rng.integers(len(x))]], np.full(len(x), np.inf)
    while len(seeds) < n:
        nearest = np.minimum(nearest, ((x - seeds[-1]) ** 2).sum(axis=1) + TINY)
        seeds.append(x[rng.choice(len(x), p=nearest / nearest.sum())])
    return np.array(seeds)
