"""Channels that no longer give any value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.storable import storable


@storable("workbench.MonitorSilence")
@dataclass(frozen=True, eq=False)
class Silence:
    """For each channel, the samples for which it has been `missing`, and the `limits` on those."""

    limits: Array
    missing: Array

    @classmethod
    def learn(cls, records: Sequence[Array], tau: float) -> "Silence":
        """Three times the longest healthy gap, and at least 30 time constants and 100 samples."""
        none = np.zeros(records[0].shape[1])
        longest = np.max([_ages(values, none).max(axis=0) for values in records], axis=0)
        return cls(np.maximum(3 * longest, np.ceil(max(30 * tau, 100))), none)

    @property
    def dead(self) -> list[bool]:
        return list(map(bool, self.missing >= self.limits))

    def fresh(self) -> "Silence":
        return replace(self, missing=np.zeros_like(self.missing))

    def changes(self, values: Array) -> Iterator[tuple[int, int, int]]:
        """For each death and return: the row, the channel, and for how long it is then missing."""
        if not (self.missing.any() or np.isnan(values).any()):
            return
        ages = np.vstack([self.missing, _ages(values, self.missing)])
        self.missing[:] = ages[-1]
        for row, channel in np.argwhere(np.diff(ages >= self.limits, axis=0)).tolist():
            yield row, channel, int(ages[row + 1, channel])


def _ages(values: Array, before: Array) -> Array:
    """How many rows each value's gap has lasted, after one of this length `before` the first."""
    rows = np.arange(1, len(values) + 1)[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(values), -before, rows), axis=0)
    return np.asarray(rows - last, float)
