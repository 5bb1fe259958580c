"""How well points of the prior's cube explain one output, and which way they should move."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.selection import likelihood
from sysid_workbench.selection.likelihood import Disturbance, Series
from sysid_workbench.selection.priors import (
    AVERAGED,
    BEFORE,
    DELAY,
    LEVEL,
    N_COORDINATES,
    SECOND,
    SWITCHED,
    TAIL,
    TAU,
    THIRD,
    Priors,
    tails,
)

SMOOTH = [TAU, DELAY, SECOND, THIRD, BEFORE]
"""The coordinates of a path that have derivatives."""
NUDGE = 1e-5
FORBIDDEN = 1e9


class Whitened(NamedTuple):
    """The `products` of the columns of some `paths`, whitened for the `noise`."""

    paths: Paths
    noise: Disturbance
    products: Array
    log_det: Array

    def only(self, places: Indices) -> "Whitened":
        """With the paths at these `places`, shape (draws, inputs)."""
        each, n = np.arange(len(places))[:, None], likelihood.N_FIXED
        own = (n + 2 * places[..., None] + [0, 1]).reshape(len(places), -1)
        at = np.column_stack([np.tile(np.arange(n), (len(own), 1)), own])
        products = self.products[each[..., None], at[:, :, None], at[:, None]]
        return self._replace(paths=self.paths[each, places], products=products)

    @property
    def deviations(self) -> Array:
        """Of the priors of the level, the ramp, and each path's gain and lead."""
        ramp, own = self.noise.ramp, np.stack([self.paths.gain, self.paths.lead], axis=-1)
        return np.column_stack([0 * ramp + LEVEL, ramp, own.reshape(len(ramp), -1)])


class Fitted(NamedTuple):
    """`paths` with their coefficients, the `level` and the `ramp`, and the log posterior `score`.

    `residual` is the RMS of the whitened residuals, which is 1 if the noise is as supposed.
    """

    paths: Paths
    noise: Disturbance
    level: Array
    ramp: Array
    score: Array
    residual: Array


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """About a `series`. Each z has the shape (draws, 1 + inputs, coordinates).

    `signs` are those of the gains, with 0 where that is unknown.
    """

    series: Series
    priors: Priors
    signs: Array

    @cached_property
    def inputs(self) -> Indices:
        return np.arange(len(self.series.u))

    def blurred(self, times: float) -> "Hypotheses":
        """With so many `times` the least white noise."""
        return replace(self, priors=replace(self.priors, roughness=times * self.priors.roughness))

    def whitened(self, z: Array, inputs: Indices | None = None) -> Whitened:
        """With `inputs`, z has a row for a path from each of those."""
        inputs = self.inputs if inputs is None else inputs
        paths = self.priors.paths(z[:, 1:], inputs)
        noise = self.priors.disturbance(z[:, 0], paths[:, 0])
        before = self._before(z[:, 1:], inputs, paths, noise)
        found = likelihood.products(self.series, noise, paths, inputs, before)
        return Whitened(paths, noise, *found)

    def fitted(self, whitened: Whitened, rng: np.random.Generator | None = None) -> Fitted:
        """With the coefficients' posterior mean or, given an `rng`, a draw from it."""
        deviations, paths = whitened.deviations, whitened.paths
        score, factor = likelihood.integrated(whitened.products, whitened.log_det, deviations)
        normal = rng.standard_normal(deviations.shape) if rng else 0 * deviations
        level, ramp, *own = likelihood.coefficients(factor, deviations, normal).T
        gains, leads = np.transpose(own[::2]), np.transpose(own[1::2])
        swings = self.series.swings[1 * (whitened.noise.ramp > 0)]
        weights = self.priors.log_weights(paths, gains, swings)
        paths = replace(paths, gain=gains, lead=leads)
        if self.priors.may_be_controlled:
            weights -= SWITCHED * self.series.moves * ((paths.delay < 0) & (gains * leads < 0))
        if self.signs.any():  # A very slow tail must not get round a known sign.
            soon = paths.step_responses(paths.delay[..., None] + len(self.series.y) / 8)[..., 0]
            soon = np.where(paths.tau1 < 0, gains, soon)
            weights -= FORBIDDEN * ((gains * self.signs < 0) | (soon * self.signs < 0))
        score = np.fmax(score + weights.sum(axis=1), -1e15)
        return Fitted(
            paths, whitened.noise, level, ramp, score, factor[:, -1, -1] / len(self.series.y) ** 0.5
        )

    @np.errstate(all="ignore")
    def tails(self, z: Array, whitened: Whitened, paths: Paths, rng: np.random.Generator) -> Array:
        """What slow tails, which no form has, add to the gains of the `paths` fitted at z.

        Each draw is offered a tail on every path, and takes them by their evidence.
        """
        own, noise, m = whitened.paths, whitened.noise, len(self.inputs)
        both = Paths.joined([own, tails(paths, rng)], axis=1)
        before = self._before(z[:, 1:], self.inputs, own, noise)
        # Unless the record starts at rest, a tail starts near its input's mean.
        past = rng.normal(-self.series.u[:, 0], 0.5, before.shape) * (noise.start > 0)[:, None]
        inputs, before = np.tile(self.inputs, 2), np.hstack([before, past])
        products = likelihood.products(self.series, noise, both, inputs, before)
        with_tails, first = Whitened(both, noise, *products).deviations, likelihood.N_FIXED - 1
        without = with_tails * (np.arange(with_tails.shape[1]) < first + 2 * m)
        scores, gains, normal = [], [], rng.standard_normal(with_tails.shape)
        for deviations in (without, with_tails):
            score, factor = likelihood.integrated(*products, deviations)
            found = likelihood.coefficients(factor, deviations, normal)[:, first::2]
            scores.append(score)
            gains.append(found[:, :m] + found[:, m:])
        odds = 2 * TAIL / (1 - TAIL)  # Twice, since those of the wrong sign are then refused.
        taken = rng.logistic(size=len(z)) < scores[1] - scores[0] + np.log(odds)
        return np.where(taken[:, None] & (found[:, m:] * paths.gain > 0), gains[1] - gains[0], 0.0)

    @np.errstate(all="ignore")  # A hopeless hypothesis may overflow.
    def scores(self, z: Array) -> Array:
        return self.fitted(self.whitened(z)).score

    @np.errstate(all="ignore")
    def improved(
        self, z: Array, radius: Array, rng: np.random.Generator, shake: float, only: int = -1
    ) -> Array:
        """After a step of Gauss-Newton, with `shake` times its posterior's scatter.

        All paths move, or `only` one. The derivatives are further columns, whose prior is the trust
        `radius`, shape (draws,).
        """
        m, own = len(self.inputs), self.whitened(z)
        moving = self.inputs if only < 0 else np.array([only])
        nudged, coordinates = np.tile(moving, len(SMOOTH)), np.repeat(SMOOTH, len(moving))
        moved = z[:, 1 + nudged] + NUDGE * np.eye(N_COORDINATES)[coordinates]
        source, rows = np.append(self.inputs, nudged), np.concatenate([z[:, 1:], moved], axis=1)
        every = self.priors.paths(rows, source)
        before = self._before(rows, source, every, own.noise)
        shapes = np.dstack([every.poles, every.delay, before])
        same = (shapes[:, m:] == shapes[:, nudged]).all(axis=-1)
        best = self.fitted(own).paths[:, nudged]
        every.gain[:, m:] = gains = best.gain * ~same
        every.lead[:, m:] = leads = best.lead * ~same
        found = likelihood.products(self.series, own.noise, every, source, before, len(nudged))
        # Each derivative is a nudged path's response, less that of the path as it stands.
        k, at = likelihood.N_FIXED + 2 * m, likelihood.N_FIXED + 2 * nudged
        for table in found[0], found[0].swapaxes(1, 2):
            table[:, k:] -= gains[..., None] * table[:, at] + leads[..., None] * table[:, at + 1]
            table[:, k:] /= NUDGE
        deviations = np.column_stack([own.deviations, np.tile(radius[:, None], len(nudged))])
        factor = likelihood.integrated(*found, deviations)[1]
        normal = rng.standard_normal(deviations.shape) * shake
        step = np.nan_to_num(likelihood.coefficients(factor, deviations, normal)[:, k - 1 :])
        new = z.copy()
        new[:, 1 + nudged, coordinates] += step.clip(-0.3, 0.3) * (gains != 0)
        return new.clip(0, 1 - 10 * NUDGE)

    def _before(self, z: Array, inputs: Indices, paths: Paths, noise: Disturbance) -> Array:
        """How far the `inputs` of these `paths` lay from their first values, before the record.

        Unless it starts at rest, a main lag that is slow for its input starts at the mean.
        """
        slow = (self.priors.passed(paths.tau1) < AVERAGED) & (paths.damping == 0)
        to_mean = -self.series.u[0, 0] * slow * (noise.start > 0)[:, None]
        return np.where(inputs > 0, self.priors.before(z), to_mean)
