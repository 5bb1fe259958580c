"""Which candidates are credible: the best rivals, the described model, or both."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.intervals import steady_gains
from sysid_workbench.selection import trial
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import CrossValidator, Trial

SIZES = (1, 2, 3, 5, 7, 9, 12)
CREDIBLE = 2.2
"""A candidate may be credible if its error is within this factor of the best."""
CLOSE = 1.25
"""Within this factor of the rivals' score, a described model that shows no misfit stands."""
STRAY = 0.15
"""The share by which a rival's gain may differ from the described one under feedback."""
WANDER = 0.05
"""A real plant wanders by about this share of its deviation, which a rival can learn by heart."""
BLOCKS = 12
CLEARLY, SURELY, FAR = (0.9, 1.0), (0.85, 2.5), (0.6, 2.0)
"""Leads: the share of the other's error, and the standard errors of the gain over the blocks."""


class Weighed(NamedTuple):
    """The `credible` candidates, best first, and the held-back RMSE of the rivals' median."""

    credible: list[Trial]
    held_back: Array | None = None


def weigh(search: Search, misfits: bool, retest: bool = True) -> Weighed:
    """The best rivals on the folds meet the described model, as one committee, on unseen thirds.

    If nothing shows that the description `misfits`, it stands unless it is surely beaten or a
    curve gains far, since a rival can pass off drift or a controller as the plant. Rivals that
    win only between the stretches that they have learned, or match a description that misfits,
    are joined by it and by the best linear one.
    """
    folds, reference = search.validator, search.reference
    curved, far = _lead_of_curves(search)
    # The median of linear models is not linear, and a plant that shows no misfit is.
    rivals = _committee(search, None if curved else True)[: None if curved or misfits else 1]
    if not rivals or _have_learned_the_controller(search, rivals):
        return Weighed([reference])

    median = np.median(_runs(rivals), axis=0)
    weighed = Weighed(rivals, folds.rmse(median, folds.measured))
    thirds, own, theirs = folds, reference, [median]
    if retest and search.on_thirds is not folds:
        thirds = replace(search.on_thirds, most=np.inf)
        jobs = [(Trial(t.recipe), thirds, search.allowance, [np.inf] * 3) for t in rivals]
        own, theirs = thirds.as_it_stands(search.described), _runs(search.run(trial.screen, jobs))
    if own.estimates is None:
        return weighed
    unseen = np.median(theirs, axis=0) if theirs else np.full(thirds.measured.shape, np.nan)
    if not (misfits or far or leads(thirds, unseen, own.estimates, SURELY)):
        return Weighed([reference])

    score = np.sqrt(_typical_error(thirds, unseen) * folds.error(median, folds.measured))
    described = _typical_error(thirds, own.estimates)
    ahead = described < (1 if misfits else CLOSE) * score
    if ahead and not (misfits and _is_matched(search, median)):
        return Weighed([reference])
    if not ahead and (search.long or _typical_error(thirds, unseen) < described):
        return weighed
    first = [reference] if ahead else []
    hedged = dict.fromkeys([*first, *rivals, reference, *search.ranked(linear=True)[:1]])
    return weighed._replace(credible=list(hedged))


def _is_matched(search: Search, rivals: Array) -> bool:
    """Whether the described model fails to lead the `rivals` on stretches that it has learned and
    they have not, with no drift to account for that."""
    folds, own = search.validator, search.reference.estimates
    if own is None or search.long or folds.drifting.all():
        return False
    return not leads(folds, own, rivals, CLEARLY)


def _lead_of_curves(search: Search) -> tuple[bool, bool]:
    """Whether the best nonlinear rival is clearly ahead of the linear ones, and whether far."""
    folds, best = search.validator, [*search.ranked(False)[:1], *search.ranked(True)[:1]]
    if len(best) < 2:
        return not all(map(search.is_linear, best)), False
    (curved, linear), gain = _runs(best), search.error(best[1]) - search.error(best[0])
    far = gain > WANDER and leads(folds, curved, linear, FAR)
    return leads(folds, curved, linear, CLEARLY), far


def _typical_error(validator: CrossValidator, estimates: Array) -> float:
    """The geometric mean over the folds, so that one wild extrapolation does not decide. All that
    do worse than the output's mean count as equal."""
    ends = np.cumsum([len(fold.measured) for fold in validator.folds])[:-1]
    pairs = zip(np.split(estimates, ends), validator.folds, strict=True)
    errors = [min(validator.error(run, fold.measured), 1.0) for run, fold in pairs]
    return float(np.exp(np.mean(np.log(errors))))


def _committee(search: Search, linear: bool | None) -> list[Trial]:
    """The largest ensemble of leaders that no smaller one surely beats.

    On a short record their order is much a matter of luck. A long one determines a single model.
    """
    ranked = search.leaders(1 if search.long else max(SIZES), linear)
    ranked = [t for t in ranked if search.error(t) <= CREDIBLE * search.error(ranked[0])]
    sizes = sorted({min(size, len(ranked)) for size in SIZES})
    medians = [np.median(_runs(ranked[:size]), axis=0) for size in sizes if size]
    for i in reversed(range(len(medians))):
        if not any(leads(search.validator, fewer, medians[i], SURELY) for fewer in medians[:i]):
            return ranked[: sizes[i]]
    return []


def _have_learned_the_controller(search: Search, rivals: list[Trial]) -> bool:
    """Whether, under feedback, their gains stray from the described ones.

    The description holds under feedback, while a free run rewards the controller's inverse.
    """
    posterior, channels = search.described.posterior, search.described.channels
    if not posterior:
        return False
    main = np.abs(posterior.best.gain).argmax(axis=1)
    if not np.isin(main, search.data.feedback.controlled).all():
        return False
    at, unit = (np.arange(len(main)), main), channels.y.std[:, None] / channels.u.std
    with suppress(WorkbenchError):
        theirs = np.median([steady_gains(t.models[0].dynamics()) / unit for t in rivals], axis=0)
        own = posterior.best.steady_gain
        return bool((np.abs(theirs[at] / own[at] - 1) > STRAY).all())
    return True


def _runs(trials: list[Trial]) -> list[Array]:
    return [t.estimates for t in trials if not t.fault and t.estimates is not None]


def leads(validator: CrossValidator, new: Array, old: Array, by: tuple[float, float]) -> bool:
    """Among a hundred candidates, one is always a little better by chance."""
    (share, standard_errors), error, measured = by, validator.error, validator.measured
    if not error(new, measured) < share * error(old, measured):
        return False
    blocks = np.array_split(np.arange(len(measured)), BLOCKS)
    pairs = np.array([[error(y[rows], measured[rows]) for y in (old, new)] for rows in blocks])
    gains = -np.diff(np.log(pairs[np.isfinite(pairs).all(axis=1)]))
    return len(gains) < 3 or bool(
        gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains))
    )
