"""What a noisy signal shows beyond doubt: where it rises or falls, ever faster or ever slower."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from sysid_workbench.arrays import Array, Indices

FALSE_ALARMS = 0.01
"""The chance that Gaussian noise alone shows any trend, anywhere in a signal."""
MIN_SAMPLES = 8
_NEIGHBOURS = 30
"""The fewest samples from which the noise of a stretch is estimated."""
_FEWEST_BLOCKS = 15
_WILD = 3.0
"""A sample that is this many deviations beyond both its neighbours is replaced by the nearer."""
_ROUNDING = 1e-6
"""The least change that counts, as a share of the signal's range."""

_WORDS = {
    (1, 0): "rises",
    (1, 1): "rises faster and faster",
    (1, -1): "rises more and more slowly",
    (-1, 0): "falls",
    (-1, -1): "falls faster and faster",
    (-1, 1): "falls more and more slowly",
}


@dataclass(frozen=True)
class Trend:
    """At some instant from row `first` to row `last`, the first derivative has the sign `slope`,
    and the second has the sign `bend`, unless that is 0 for unknown."""

    first: int
    last: int
    slope: int
    bend: int

    def __str__(self) -> str:
        return _WORDS[self.slope, self.bend]


class Signal:
    """A measured signal, which is smooth in each of some `stretches` from one row to another.

    Without a given `noise`, its standard deviation is estimated from third differences, over the
    whole signal and around each stretch, and the larger counts. Coloured noise averages out more
    slowly than white noise, and the differences of block means show by how much.
    """

    def __init__(
        self, time: Array, values: Array, stretches: Sequence[tuple[int, int]], noise: float | None
    ) -> None:
        self._rows = np.flatnonzero(np.isfinite(values))
        self._time, self._values = time[self._rows] - time[0], values[self._rows]
        self._given = noise
        self._spans = [tuple(np.searchsorted(self._rows, [a, b + 1])) for a, b in stretches]
        self._residuals = _third_differences(self._time, self._values)
        smooth = np.concatenate([self._residuals[a : max(a, b - 3)] for a, b in self._spans])
        self._smooth = smooth if len(smooth) >= _NEIGHBOURS else self._residuals
        levels = np.unique(self._values)
        quantised = len(levels) > 2 and len(levels) < len(self._values)
        self._step = max(np.diff(levels).min() if quantised else 0.0, _ROUNDING * np.ptp(levels))
        self.noise = _deviation(self._smooth) if noise is None else noise
        middle = np.median(_with_neighbours(self._values), axis=1)
        self._values = np.where(
            abs(self._values - middle) > _WILD * self.noise, middle, self._values
        )
        windows = sum(len(_starts(b - a, w, 2)) for a, b in self._spans for w in _widths(b - a))
        tests = 4 * windows + 2 * len(self._values)
        # Neighbouring differences share samples: about half of them are independent.
        freedom = np.inf if noise is not None else max(len(self._smooth) / 2, 2.0)
        self._factor = float(-special.stdtrit(freedom, FALSE_ALARMS / tests))

    def trends(self) -> list[Trend]:
        """The trends that noise cannot explain, each within one stretch."""
        found: list[Trend] = []
        colour = self._colour() if self._given is None else {}
        for a, b in self._spans:
            local = self._noise_around(a, b)
            for width in _widths(b - a):
                slow = (noise for block, noise in colour.items() if block <= width)
                found += self._trends(a, b, width, max([local, *slow]))
        return found

    def _colour(self) -> dict[int, float]:
        """For each block width with enough blocks, the white noise whose means scatter as much.

        The first block of a stretch is left out, since the signal itself bends most there.
        """
        found = {}
        for width in _widths(max(b - a for a, b in self._spans)):
            spans = [(a + width, b) for a, b in self._spans if b - a >= 5 * width]
            if sum((b - a) / width - 3 for a, b in spans) < _FEWEST_BLOCKS:
                break
            means = ([_means(x[a:b], width) for x in (self._time, self._values)] for a, b in spans)
            residuals = [_third_differences(time, values, width) for time, values in means]
            found[width] = _deviation(np.concatenate(residuals)) * np.sqrt(width)
        return found

    def bounds(self, length: int) -> tuple[Array, Array]:
        """The least and the most that the true signal can be, for each of `length` rows."""
        margin = np.zeros(len(self._values))
        for a, b in self._spans:
            margin[a:b] = self._noise_around(a, b)
        margin = self._factor * np.maximum(margin, self.noise) + self._step
        # A sample is believed only as far as its neighbours agree, since it may be wild.
        around = _with_neighbours(self._values)
        low, high = np.full(length, -np.inf), np.full(length, np.inf)
        low[self._rows], high[self._rows] = around.min(1) - margin, around.max(1) + margin
        return low, high

    def is_moving_at_end(self) -> bool:
        """Whether the last tenth of the samples differs from the tenth before."""
        count = len(self._values)
        width = max(count // 10, 1)
        before, after = self._values[-2 * width :].reshape(2, width).mean(axis=1)
        spread = self._noise_around(count - 2 * width, count) * np.sqrt(2 / width)
        return bool(abs(after - before) > self._factor * spread + 0.01 * np.ptp(self._values))

    def _noise_around(self, a: int, b: int) -> float:
        if self._given is not None:
            return self._given
        more = max(_NEIGHBOURS - (b - a), 0) // 2
        nearby = self._residuals[max(a - more - 1, 0) : b + more]
        return max(self.noise, float(np.sqrt(np.mean(nearby**2))))

    def _trends(self, a: int, b: int, width: int, noise: float) -> list[Trend]:
        """Compare the means of two, and of three, adjacent blocks of `width` samples."""
        times, means = (_means(each[a:b], width) for each in (self._time, self._values))

        def sign(weights: Sequence[Array], starts: Indices) -> Array:
            total = sum(w * means[starts + n * width] for n, w in enumerate(weights))
            spread = noise * np.linalg.norm(weights, axis=0) / np.sqrt(width)
            least = self._factor * spread + self._step * np.abs(weights).sum(axis=0) / 2
            return np.asarray(np.sign(total) * (np.abs(total) > least))

        def listed(starts: Indices, blocks: int, slopes: Array, bends: Array) -> list[Trend]:
            first, last = self._rows[a + starts], self._rows[a + starts + blocks * width - 1]
            table = np.column_stack([first, last, slopes, bends]).astype(int)
            return [Trend(*row) for row in table[slopes != 0].tolist()]

        starts = _starts(b - a, width, 2)
        rise = [np.full(len(starts), w) for w in (-1.0, 1.0)]
        found = listed(starts, 2, sign(rise, starts), np.zeros(len(starts)))
        starts = _starts(b - a, width, 3)
        early, late = (
            1 / (times[starts + (n + 1) * width] - times[starts + n * width]) for n in (0, 1)
        )
        bends = sign([early, -early - late, late], starts)
        for shift in (0, 1):
            slopes = sign([-early, early], starts + shift * width)
            # The steeper of the two slopes proves the sign at an instant with that bend.
            steeper = slopes * bends == (1 if shift else -1)
            found += listed(starts, 3, slopes * steeper, bends)
        return found


def _widths(count: int) -> list[int]:
    """Block widths that grow by about a half each time, up to half of `count` samples."""
    return sorted({round(1.5**n) for n in range(60) if 2 * round(1.5**n) <= count})


def _starts(count: int, width: int, blocks: int) -> Indices:
    return np.arange(0, count - blocks * width + 1, max(width // 3, 1))


def _means(values: Array, width: int) -> Array:
    """The mean of each run of `width` values, less the first value."""
    sums = np.cumsum(np.r_[0.0, values - values[0]])
    return np.asarray((sums[width:] - sums[:-width]) / width)


def _with_neighbours(values: Array) -> Array:
    return sliding_window_view(np.pad(values, 1, mode="edge"), 3)


def _deviation(residuals: Array) -> float:
    # The median ignores kinks and wild samples; 0.6745 is that of |Gaussian noise|.
    return float(np.median(np.abs(residuals)) / 0.6745)


def _third_differences(time: Array, values: Array, stride: int = 1) -> Array:
    """Divided differences, which are blind to parabolas, scaled to the size of the noise."""
    times, groups = (sliding_window_view(x, 3 * stride + 1)[:, ::stride] for x in (time, values))
    gaps = (times[:, :, None] - times[:, None, :]) / np.ptp(times, axis=1)[:, None, None]
    weights = 1 / (gaps + np.eye(4)).prod(axis=2)
    sums = (weights * groups).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(weights, axis=1))
