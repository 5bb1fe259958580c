"""The inputs under watch: their gaps, and whether they keep to the range that the model knows."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.channels import Scale
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.reference import Timing
from sysid_workbench.storable import storable


@storable("workbench.MonitorInputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """All in scaled units, with a column for each input.

    Attributes
    ----------
    centre, usual_move : the healthy mean, and the RMS of the change in a sample
    bounds, calm : the range, and the samples within it after which an input counts as back
    reach, gaps, outside : as `bridge` and `stray` take them
    """

    centre: Array
    usual_move: Array
    bounds: Array
    calm: float
    reach: Array
    gaps: Array
    outside: Array

    @classmethod
    def learn(cls, u: Array, scale: Scale, timings: list[Timing]) -> "Inputs":
        """From the healthy inputs, and the `scale` with the training range.

        The bounds lie a tenth of the range beyond both, or further for an input with long tails.
        """
        low, high = np.nanmin(u, axis=0), np.nanmax(u, axis=0)
        low, high = np.fmin(low, scale.apply(scale.low)), np.fmax(high, scale.apply(scale.high))
        q = np.nanpercentile(u, [1, 5, 95, 99], axis=0).reshape(4, -1)
        room = np.maximum((high - low) / 10, 1e-9)
        bounds = np.fmin(low - room, 5 * q[0] - 4 * q[1]), np.fmax(high + room, 5 * q[3] - 4 * q[2])
        moves = np.sqrt([np.mean(np.diff(each[~np.isnan(each)]) ** 2) for each in u.T])
        gains = [t.gains + (np.inf if t.integrates else 0.0) for t in timings]
        reach, blank = np.array([[t.slopes for t in timings], gains]), np.zeros((2, u.shape[1]))
        calm = max(10 * max(t.tau for t in timings), 100.0)
        return cls(
            np.nanmean(u, axis=0), moves, np.array(bounds), calm, reach, blank, blank
        ).fresh()

    def __post_init__(self) -> None:
        shapes = {self.bounds.shape, self.gaps.shape, self.outside.shape, self.reach.shape[::2]}
        if shapes != {(2, len(self.usual_move))}:
            raise ValueError("the monitor's tables do not match")

    def fresh(self) -> "Inputs":
        """The same before the first sample of a record."""
        gaps = np.array([self.centre, 0 * self.centre])
        return replace(self, gaps=gaps, outside=np.zeros_like(gaps))

    def bridge(self, u: Array) -> Array:
        """Fill the gaps in u. Returns the shocks to the outputs, shape (rows, outputs)."""
        shocks = np.zeros((len(u), self.reach.shape[1]))
        k.bridge(u, self.gaps, self.usual_move, self.reach, shocks)
        return shocks

    def strays(self, u: Array) -> list[list[int]]:
        """For each leaving and return: the row, the input, whether it is out, and for how long."""
        events = np.empty((u.size, 4))
        count = k.stray(u, self.bounds, self.calm, self.outside, events)
        return events[:count].astype(int).tolist() if count else []
