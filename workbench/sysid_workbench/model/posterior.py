"""The linear plants that a record allows, of every form, as draws of equal weight."""

from dataclasses import dataclass

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.storable import storable


@storable("workbench.Posterior")
@dataclass(frozen=True, eq=False)
class Posterior:
    """`draws` have the shape (draws, outputs, inputs), and the model's own paths, `best`, the shape
    (outputs, inputs). Its outputs have these `levels`, and its integrators stand still at the
    inputs `balances`, shape (outputs, inputs). Signals are scaled."""

    draws: Paths
    best: Paths
    levels: Array
    balances: Array

    def spread(self, count: int) -> Paths:
        """So many draws, evenly across the order of each output's strongest gain."""
        n, outputs = len(self.draws.gain), np.arange(len(self.levels))
        strongest = self.draws.steady_gain[:, outputs, np.abs(self.best.gain).argmax(axis=1)]
        places = ((np.arange(count) + 0.5) * n / count).astype(int)
        return self.draws[np.argsort(strongest, axis=0, kind="stable")[places], outputs]

    def changes(self, u: Array, count: int = 40) -> Array:
        """How far the runs of `count` draws lie from the model's, from rest at the first
        row of `u`; shape (draws, samples, outputs)."""
        draws = self.spread(count)
        runs = np.zeros((len(draws.gain), len(u), len(self.best.gain)))
        for i, j in np.ndindex(self.best.gain.shape):
            every = Paths.joined([self.best[i, j, None], draws[:, i, j]], axis=0)
            responses = np.nan_to_num(every.respond(u[:, j] - u[0, j])).clip(-1e100, 1e100)
            runs[:, :, i] += responses[1:] - responses[0]
        return runs
