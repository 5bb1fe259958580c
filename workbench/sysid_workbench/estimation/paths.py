"""Many transfer functions at once, each of up to three poles, an integrator and a dead time."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.storable import storable

MAX_DELAY = 950
"""In samples."""
INSTANT = -1e7 * np.arange(1, 5)
"""Poles that stand for those which a path lacks. Partial fractions need them to differ."""


@storable("workbench.Paths")
@dataclass(frozen=True, eq=False)
class Paths:
    """``(gain + lead·s)·exp(-delay·s) / (s·(1 + tau1·s)·(1 + tau2·s)·(1 + tau3·s))``.

    Every attribute has one shape, such as (draws, inputs). Signals are scaled, and time counts
    samples. A time constant of 0 is absent, and a negative one unstable. With a `damping` above 0,
    the first two lags are the pair ``1 + 2·damping·tau1·s + (tau1·s)²``. The factor s is there only
    where a path `integrates`. With a `delay` of 0, a held input is first answered a sample later.
    """

    gain: Array
    lead: Array
    tau1: Array
    tau2: Array
    tau3: Array
    damping: Array
    integrates: Array
    delay: Array

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(getattr(self, each.name)[index] for each in fields(self)))

    @classmethod
    def joined(cls, several: "list[Paths]", axis: int) -> Self:
        names = (each.name for each in fields(cls))
        return cls(*(np.concatenate([getattr(p, name) for p in several], axis) for name in names))

    @cached_property
    def poles(self) -> Any:
        """In the s-plane, shape (..., 4): the slower section's two, and then the other's."""
        with np.errstate(divide="ignore"):
            lags = -1 / np.stack([self.tau1, self.tau2, self.tau3, 0 * self.tau1], axis=-1)
        poles = np.where(np.isfinite(lags), lags, INSTANT).astype(complex)
        rings, turn = self.damping > 0, np.sqrt(self.damping**2 - 1 + 0j)
        pair = poles[..., :1] * (self.damping[..., None] + turn[..., None] * [1, -1])
        poles[..., :2] = np.where(rings[..., None], pair, poles[..., :2])
        later = np.where(rings[..., None], poles[..., [3, 2, 0, 1]], poles[..., [3, 0, 1, 2]])
        later[..., 0] = -1e-12
        return np.where(self.integrates[..., None] > 0, later, poles)

    @cached_property
    def sections(self) -> Array:
        """Shape (..., 4): `keep` and `pull` of each section of the sampled denominator.

        A section is ``v ← keep·v - pull·x + input; x ← x + v``, which keeps its precision however
        slow its poles are.
        """
        steps = np.expm1(self.poles).reshape(*self.tau1.shape, 2, 2)
        keep, pull = (steps + 1).prod(axis=-1).real, steps.prod(axis=-1).real
        return np.stack([keep, pull], axis=-1).reshape(*self.tau1.shape, 4)

    @cached_property
    def denominator(self) -> Array:
        """Of the sampled path, in powers of the backward shift; shape (..., 5)."""
        k, p, m, q = np.moveaxis(self.sections, -1, 0)
        a, b = p - k - 1, q - m - 1
        return np.stack([1 + 0 * a, a + b, k + m + a * b, a * m + b * k, k * m], axis=-1)

    @cached_property
    def numerators(self) -> Array:
        """For a unit gain and for a unit lead, on u[k - 1 - ⌊delay⌋] and earlier; (..., 2, 5)."""
        steps = self._unit_steps(np.maximum(np.arange(1, 6) - self.delay[..., None] % 1, 1e-5))
        pulses, below = np.diff(steps, prepend=0.0), self.denominator[..., None, :]
        taps = [(pulses[..., : k + 1] * below[..., k::-1]).sum(axis=-1) for k in range(5)]
        return np.stack(taps, axis=-1)

    @property
    def size(self) -> Array:
        """The number of poles, zeros and integrators; an oscillation counts a half more."""
        parts = self.tau1, self.tau2, self.tau3, self.lead, self.integrates
        return np.asarray(np.count_nonzero(parts, axis=0) + 1.5 * (self.damping > 0))

    @property
    def settling(self) -> float:
        """About how long the typical one of these paths takes to show its whole response."""
        main = np.where(self.tau1 < 0, -self.tau1 / 2, self.tau1)
        lags = main / np.where(self.damping > 0, self.damping, 1) + self.tau2 + self.tau3
        return float(np.median(2 * self.delay + 4 * lags) + 5)

    @property
    def steady_gain(self) -> Array:
        """Infinite for an integrator."""
        endless = (self.integrates > 0) & (self.gain != 0)
        return np.where(endless, np.copysign(np.inf, self.gain), self.gain)

    def resampled(self, block: int) -> Self:
        """From rows that each averaged a `block` of samples, to those samples."""
        times = {name: block * getattr(self, name) for name in ("tau1", "tau2", "tau3")}
        per = np.where(self.integrates > 0, block, 1)
        delay = np.maximum(block * self.delay - (block - 1) / 2, np.minimum(self.delay, 0))
        return replace(
            self, gain=self.gain / per, lead=self.lead * block / per, delay=delay, **times
        )

    def step_responses(self, time: Array) -> Array:
        """At each `time` after a unit step; shape (..., times)."""
        since = time - self.delay[..., None]
        unit, slope = np.moveaxis(self._unit_steps(np.maximum(since, 1e-5)), -2, 0)
        return np.asarray(
            (self.gain[..., None] * unit + self.lead[..., None] * slope) * (since > 0)
        )

    def respond(self, u: Array) -> Array:
        """The change of each path's output from rest, under the change `u`, shape (samples,), of
        its input. The paths have one axis, and the result the shape (paths, samples)."""
        from scipy.signal import lfilter

        above = self.gain[:, None] * self.numerators[:, 0]
        above = above + self.lead[:, None] * self.numerators[:, 1]
        runs, lags = np.zeros((len(above), len(u))), 1 + np.floor(self.delay).astype(int)
        for i in np.flatnonzero(above.any(axis=1) & (lags < len(u))):
            (keep, pull, other_keep, other_pull), run = self.sections[i], u[: len(u) - lags[i]]
            run = lfilter(above[i], [1, other_pull - other_keep - 1, other_keep], run)
            runs[i, lags[i] :] = lfilter([1], [1, pull - keep - 1, keep], run)
        return runs

    def _unit_steps(self, time: Array) -> Array:
        """At unit gain and at unit lead, by partial fractions; shape (..., 2, times)."""
        poles = self.poles
        gaps = poles[..., :, None] - poles[..., None, :] + np.eye(4)
        scale = (-poles).prod(axis=-1) / np.where(self.integrates > 0, 1e-12, 1.0)
        residues = (scale[..., None] / gaps.prod(axis=-1))[..., None, :]
        exponents = time[..., None] * poles[..., None, :]
        grown = np.expm1(exponents - np.maximum(exponents.real - 50, 0))
        parts = residues * grown / poles[..., None, :], residues * (grown + 1)
        return np.stack([part.sum(axis=-1).real for part in parts], axis=-2)
