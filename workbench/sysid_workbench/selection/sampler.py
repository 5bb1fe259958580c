"""Sequential Monte Carlo over the forms and numbers of one output's description."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array, Mask
from sysid_workbench.selection.hypotheses import FORBIDDEN, Hypotheses
from sysid_workbench.selection.priors import DELAY, N_COORDINATES

PARTICLES, WORK = (64, 128), 64_000
"""The least and the most particles. Between those, their number times the rows is this."""
BLURS = 2 ** np.arange(8, -0.1, -0.5)
"""How many times rougher than in the end the record is taken to be, stage by stage."""
KEPT, LEAST_RISE = 0.7, 0.6
"""A stage's weights keep this share of the particles' effective number. The likelihood's power
rises by this share at least, which bounds the work."""
LEAPS_FROM = 0.1
"""Below this power of the likelihood, a leap would be taken however far it spoils the paths."""
MERGED = 0.3
"""The power at which new disturbances meet the old, low enough to keep some of each."""
LATE = 25
"""A dead time of over so many samples is too narrow a peak to be found without its echo."""
REDRAWN = [0.15, 0.15, 0.7, 0.7, 0.7, 0.7, 0.3, 0.3, 0.7, 0.3]
"""For each coordinate of a path that leaps to another form, the chance that it is drawn anew."""
REFORMED = 8
"""The most paths that are offered new forms in one round, which bounds its work."""
RADII, SPREAD = (0.3, 0.1, 0.03), 0.1
"""The trust radii of the steps that refine a new form, and the power by which it then spreads."""


class Sampler:
    """Particles go from the prior to the posterior in stages (Del Moral, Doucet & Jasra, 2006).

    The paths are found first, from coarse to fine, since otherwise a smooth disturbance soon
    explains all, and the true paths die out. The disturbance is then found anew for those paths.

    On the way they also leap, by Gauss-Newton, since random steps alone lose the narrow peaks of a
    clean record. Leaps are accepted by their score alone, so the draws are approximate.
    """

    def __init__(self, hypotheses: Hypotheses, delays: Array, pole: complex) -> None:
        """Some particles start at these `delays`, and some with this main `pole` too."""
        self.hypotheses, self.rng, self.power = hypotheses, np.random.default_rng(0), 1.0
        self.count = int(np.clip(WORK // len(hypotheses.series.y), *PARTICLES))
        self.z = self.rng.random((3 * self.count, 1 + len(delays), N_COORDINATES))
        self.z[::4, 1:, DELAY] = hypotheses.priors.delay_coordinate(delays)
        self.z[::8, 1] = hypotheses.priors.with_pole(self.z[::8, 1], pole)
        self._near_echoes(self.z[2::4], np.ones((len(self.z[2::4]), 1), dtype=bool))
        self.scores = np.zeros(len(self.z))

    def run(self) -> Array:
        """Returns draws from the posterior, shape (draws, 1 + inputs, coordinates)."""
        self._sharpen()
        self._renew_disturbance()
        best, turns = -np.inf, cycle(inputs := self.hypotheses.inputs)
        for _ in range(15):  # They may still be climbing.
            self._move(*(partial(self._reform, next(turns)) for _ in inputs[:REFORMED]))
            self._move(*2 * [self._leap, *3 * [self._walk]])
            if (top := self.scores.max()) < min(best + 1, np.median(self.scores) + 8):
                break
            best = top
            self._resample(0.5 * self.scores)
        draws = []
        for _ in range(6):
            self._move(partial(self._leap, 0.0, 1.0), *3 * [self._walk])
            draws.append(self.z.copy())
        return np.concatenate(draws[2:])

    def _near_echoes(self, z: Array, chosen: Mask) -> None:
        """Move `chosen` dead times to just before a late echo of the input."""
        echoes = self.hypotheses.series.echoes
        if (late := echoes > LATE).any():
            delays = (1 - self.rng.random((len(z), 1)) ** 3 / 2) * echoes
            moved = chosen & late & (self.rng.random((len(z), 1)) < 0.6)
            z[:, 1:, DELAY][moved] = self.hypotheses.priors.delay_coordinate(delays)[moved]

    def _sharpen(self) -> None:
        """Lower the least white noise, so that ever finer detail counts."""
        sharp = self.hypotheses
        for stage, blur in enumerate(BLURS):
            progress.report(0.6 * stage / len(BLURS))
            self.hypotheses, before = sharp.blurred(blur), self.scores
            self.scores = self.hypotheses.scores(self.z)
            gains = np.where(before > -FORBIDDEN / 2, self.scores - before, -FORBIDDEN)
            self._resample(self._bearable(gains, 1.0) * gains)
            self._move(self._leap, *3 * [self._walk])

    def _renew_disturbance(self) -> None:
        """Draw it from the prior again, and raise the likelihood's power from 0 to 1. Particles
        that have closed in on one disturbance find no other by small steps."""
        z, scores = self.z, self.scores
        self.z, self.power = np.tile(z, (3, 1, 1)), 0.0
        self.z[:, 0] = self.rng.random(self.z[:, 0].shape)
        self.scores = self.hypotheses.scores(self.z)
        while (room := 1 - self.power) > 0:
            rise = min(max(self._bearable(self.scores, room), LEAST_RISE * self.power), room)
            self._resample(rise * self.scores)
            self.power += rise + 1e-12
            self._move(*3 * [partial(self._step, 1)], *[self._leap] * int(self.power > LEAPS_FROM))
        self._move(self._leap, *3 * [self._walk])
        self.z, self.scores = np.concatenate([self.z, z]), np.append(self.scores, scores)
        self._resample(MERGED * self.scores)

    def _bearable(self, gains: Array, most: float) -> float:
        """The largest share of these log weights, up to the `most`, that keeps enough particles."""
        shares = most * np.geomspace(1, 1e-12, 120)
        weights = np.exp(shares[:, None] * (gains - gains.max()))
        too_far = weights.sum(axis=1) ** 2 < KEPT * self.count * (weights**2).sum(axis=1)
        return float(shares[min(too_far.sum(), len(shares) - 1)])

    def _resample(self, log_weights: Array) -> None:
        shares = np.cumsum(np.exp(log_weights - log_weights.max()))
        marks = (np.arange(self.count) + self.rng.random()) / self.count
        kept = np.searchsorted(shares / shares[-1], marks)
        self.z, self.scores = self.z[kept], self.scores[kept]

    def _move(self, *moves: Callable[[], None]) -> None:
        for move in moves:
            move()
            progress.report()

    def _leap(self, reformed: float = 0.4, shake: float = 0.5) -> None:
        """Improve every particle, and a share of them after a new form for one of their paths."""
        rng, inputs = self.rng, self.hypotheses.inputs
        one = rng.integers(len(inputs), size=(self.count, 1)) == inputs
        z = self._redrawn(one & (rng.random((self.count, 1)) < reformed))
        if len(inputs) > 1:  # Inputs that move alike may have each other's paths.
            for each in np.flatnonzero(rng.random(self.count) < reformed / 4):
                pair = 1 + rng.choice(inputs, 2, replace=False)
                z[each, pair] = z[each, pair[::-1]]
        radius = np.exp(rng.uniform(np.log(0.01), np.log(0.3), self.count)) * self.power**0.5
        self._try(self.hypotheses.improved(z, radius, rng, shake / self.power**0.5))

    def _reform(self, j: int) -> None:
        """Offer every particle a new form for path j, and let the best spread to the others.

        A new form needs several steps before it can compete with one that has long been refined.
        """
        z = self._redrawn(self.hypotheses.inputs == j)
        for most in RADII:
            radius = most * np.exp(self.rng.uniform(-1.5, 0, self.count))
            z = self.hypotheses.improved(z, radius, self.rng, 0.0, only=j)
        self._try(z)
        self._resample(SPREAD * self.scores)

    def _redrawn(self, chosen: Mask) -> Array:
        """The particles with another form for the `chosen` paths."""
        z = self.z.copy()
        anew = chosen[..., None] & (self.rng.random(z[:, 1:].shape) < REDRAWN)
        z[:, 1:] = np.where(anew, self.rng.random(anew.shape), z[:, 1:])
        self._near_echoes(z, anew[..., DELAY])
        return z

    @np.errstate(all="ignore")
    def _walk(self) -> None:
        """A Metropolis step of the disturbance and the main path, or of all; then of each other."""
        hypotheses, inputs = self.hypotheses, self.hypotheses.inputs
        self._step(self.rng.choice([2, 2, self.z.shape[1]]))
        if (n := len(inputs)) == 1:
            return
        # The others do not change the filter, so one pass whitens each old and new path.
        both = np.concatenate([self.z, self._proposed(self.z[:, 2:])], axis=1)
        whitened = hypotheses.whitened(both, np.append(inputs, inputs[1:]))
        places = np.tile(inputs, (self.count, 1))
        for j in inputs[1:]:
            tried = np.where(inputs == j, n + j - 1, places)
            taken = self._accepts(hypotheses.fitted(whitened.only(tried)).score)
            places[taken], self.z[taken, 1 + j] = tried[taken], both[taken, n + j]

    def _step(self, rows: int) -> None:
        """A Metropolis step of the first `rows`: the disturbance, the main path, and the others."""
        self._try(np.concatenate([self._proposed(self.z[:, :rows]), self.z[:, rows:]], axis=1))

    def _proposed(self, z: Array) -> Array:
        """Differential evolution (ter Braak, 2006) of some coordinates, or a few drawn anew."""
        rng, each = self.rng, (self.count, 1, 1)
        size = np.exp(rng.uniform(np.log(0.1), np.log(1.3), each))
        step = size * (z[rng.permutation(self.count)] - z[rng.permutation(self.count)])
        jitter = 10 ** rng.uniform(-6, -1.5, each) * (rng.random(each) < 0.3)
        step += jitter * rng.standard_normal(z.shape)
        moved = rng.random(z.shape) < np.maximum(rng.random(each), 0.15)
        reflected = 1 - np.abs(1 - np.abs(z + step * moved) % 2)
        fresh = np.where(rng.random(z.shape) < 0.12, rng.random(z.shape), z)
        return np.where(rng.random(each) < 0.2, fresh, reflected)

    def _try(self, z: Array) -> None:
        taken = self._accepts(self.hypotheses.scores(z))
        self.z[taken] = z[taken]

    def _accepts(self, scores: Array) -> Mask:
        taken: Mask = np.log(self.rng.random(self.count)) < self.power * (scores - self.scores)
        self.scores = np.where(taken, scores, self.scores)
        return taken
