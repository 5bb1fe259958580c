"""The Kohonen map."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import (
    Array,
    Indices,
    Partition,
    Regression,
    compiled,
    report,
    setting,
)


@dataclass(frozen=True)
class KohonenMap:
    """A self-organising chain or grid of units, each of which is a cluster (Kohonen, 1990)."""

    kind: ClassVar[str] = "clusterer"
    name: ClassVar[str] = "som"
    title: ClassVar[str] = "Kohonen map"
    epochs: int = setting(
        10, at_least=1, label="Passes", help="Shuffled passes; each presents every sample once."
    )
    grid: bool = setting(
        False, label="Square grid", help="Lay the units out in a square grid, not a chain."
    )
    first_rate: float = setting(
        0.5,
        above=0.0,
        at_most=1.0,
        advanced=True,
        label="First learning rate",
        help="The learning rate at the start.",
    )
    last_rate: float = setting(
        0.01,
        above=0.0,
        at_most=1.0,
        advanced=True,
        label="Last learning rate",
        help="The learning rate at the end.",
    )
    last_radius: float = setting(
        0.05,
        above=0.0,
        advanced=True,
        label="Last reach",
        help="The final reach of the winner, in units.",
    )

    def partition(self, problem: Regression, n_clusters: int, rng: Generator) -> Partition:
        x = problem.features
        units = x[rng.choice(len(x), n_clusters, replace=False)]
        for epoch in range(self.epochs):
            report()
            self.present(x[rng.permutation(len(x))], units, epoch)
        labels: Indices = np.argmax(x @ units.T - (units**2).sum(axis=1) / 2, axis=1)
        return Partition.from_memberships(x, np.eye(n_clusters)[labels], units)

    def present(self, x: Array, units: Array, epoch: int) -> None:
        """Move the units through one epoch. Rate and radius fall geometrically over all epochs."""
        width = math.ceil(math.sqrt(len(units))) if self.grid else len(units)
        places = np.column_stack(np.divmod(np.arange(len(units)), width))
        apart = ((places[:, None] - places) ** 2).sum(axis=2).astype(float)
        first = np.array([self.first_rate, width / 2])
        fall = np.array([self.last_rate, self.last_radius]) / first
        rate, radius = first * fall ** (epoch / self.epochs)
        _present(x, units, apart, rate, radius, *fall ** (1 / (self.epochs * len(x))))


@compiled
def _present(
    x: Array, w: Array, apart: Array, rate: float, radius: float, cooling: float, closing: float
) -> None:
    """w_i += rate·exp(-apart[winner, i] / 2·radius²)·(x - w_i), for each sample x in turn."""
    for k in range(len(x)):
        winner, least = 0, np.inf
        for i in range(len(w)):
            distance = 0.0
            for j in range(x.shape[1]):
                distance += (x[k, j] - w[i, j]) ** 2
            if distance < least:
                winner, least = i, distance
        sharpness = 0.5 / radius**2
        for i in range(len(w)):
            exponent = sharpness * apart[winner, i]
            if exponent < 40.0:  # Beyond it the pull is lost in rounding.
                pull = rate * math.exp(-exponent)
                for j in range(x.shape[1]):
                    w[i, j] += pull * (x[k, j] - w[i, j])
        rate *= cooling
        radius *= closing
