"""Fuzzy c-means."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import (
    Array,
    Partition,
    Regression,
    WorkbenchWarning,
    compiled,
    report,
    setting,
)

BLOCK = 256


@dataclass(frozen=True)
class FuzzyCMeans:
    """Soft clusters that minimise membership-weighted squared distance (Bezdek, 1973)."""

    kind: ClassVar[str] = "clusterer"
    name: ClassVar[str] = "fcm"
    title: ClassVar[str] = "Fuzzy c-means"
    fuzziness: float = setting(
        2.0, above=1.0, at_most=10.0, label="Overlap", help="Overlap between clusters."
    )
    iterations: int = setting(
        300,
        at_least=1,
        advanced=True,
        label="Most steps",
        help="The most updates; each reads every sample.",
    )
    tolerance: float = setting(
        1e-5, at_least=0.0, advanced=True, help="Stop when no centre moves further than this."
    )

    def partition(self, problem: Regression, n_clusters: int, rng: Generator) -> Partition:
        x = problem.features
        centres, memberships = self.settle(x, _spread_seeds(x, n_clusters, rng))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)[np.triu_indices(n_clusters, 1)]
        if (gaps < 0.01 * np.linalg.norm(x.std(axis=0))).any():
            warnings.warn(
                "Some fuzzy c-means centres collapsed into one. Use fewer clusters, fewer "
                "variables, or a fuzziness nearer to 1.",
                WorkbenchWarning,
                stacklevel=2,
            )
        return Partition.from_memberships(x, memberships, centres)

    def settle(self, x: Array, centres: Array) -> tuple[Array, Array]:
        """Alternate between memberships and centres, from these centres. Returns both."""
        columns, memberships = np.array(x.T, order="C"), np.empty((len(centres), len(x)))
        for _ in range(self.iterations):
            report()
            before, centres = centres, _update(columns, centres, self.fuzziness, memberships)
            if np.abs(centres - before).max() < self.tolerance:
                break
        _update(columns, centres, self.fuzziness, memberships)
        return centres, memberships.T


def _spread_seeds(x: Array, n: int, rng: Generator) -> Array:
    """Greedy k-means++. Centres started from random memberships collapse in many dimensions."""
    x = x[rng.choice(len(x), min(len(x), 5000), replace=False)]
    seeds, nearest = [x[0]], ((x - x[0]) ** 2).sum(axis=1) + 1e-300
    for _ in range(n - 1):
        tried = x[rng.choice(len(x), 8, p=nearest / nearest.sum())]
        after = np.minimum(nearest, ((x - tried[:, None]) ** 2).sum(axis=2) + 1e-300)
        best = after.sum(axis=1).argmin()
        seeds.append(tried[best])
        nearest = after[best]
    return np.array(seeds)


@compiled
def _update(x: Array, centres: Array, m: float, u: Array) -> Array:
    """u_ik ∝ |x_k - c_i|^(-2/(m-1)), and then c_i = Σ u_ik^m·x_k / Σ u_ik^m.

    Samples run along the last axis of x and u, in blocks, so that every inner loop vectorises.
    """
    (n_clusters, n_variables), n = centres.shape, x.shape[1]
    sums, masses = np.zeros((n_clusters, n_variables)), np.zeros(n_clusters)
    d, nearest, total = np.empty((n_clusters, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for first in range(0, n, BLOCK):
        size, at = min(BLOCK, n - first), np.uint64(first)
        for k in range(size):
            nearest[k], total[k] = np.inf, 0.0
        for i in range(n_clusters):
            for k in range(size):
                d[i, k] = 1e-30
            for j in range(n_variables):
                for k in range(size):
                    d[i, k] += (x[j, at + np.uint64(k)] - centres[i, j]) ** 2
            for k in range(size):
                nearest[k] = d[i, k] if d[i, k] < nearest[k] else nearest[k]
        for i in range(n_clusters):
            for k in range(size):
                d[i, k] = nearest[k] / d[i, k]  # At most 1, so that no power of it overflows.
            for k in range(size if m != 2.0 else 0):
                d[i, k] **= 1.0 / (m - 1.0)
            for k in range(size):
                total[k] += d[i, k]
        for i in range(n_clusters):
            for k in range(size):
                share = d[i, k] / total[k]
                u[i, at + np.uint64(k)], d[i, k] = share, share * share
            for k in range(size if m != 2.0 else 0):
                d[i, k] **= m / 2.0
            mass = 0.0
            for k in range(size):
                mass += d[i, k]
            masses[i] += mass
            for j in range(n_variables):
                moment = 0.0
                for k in range(size):
                    moment += d[i, k] * x[j, at + np.uint64(k)]
                sums[i, j] += moment
    for i in range(n_clusters):
        for j in range(n_variables):
            sums[i, j] = sums[i, j] / masses[i] if masses[i] > 0.0 else centres[i, j]
    return sums
