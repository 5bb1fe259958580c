"""The stages of a search: linear models, a sweep of the families, and variation."""

from dataclasses import replace

import numpy as np

from sysid_workbench import progress
from sysid_workbench.estimation import holdout
from sysid_workbench.estimation.arx_lags import even_lags
from sysid_workbench.registry.problems import Lags
from sysid_workbench.selection import trial
from sysid_workbench.selection.offers import valid
from sysid_workbench.selection.refinement import refine_leaders
from sysid_workbench.selection.search import Search

GENERATION = 8
"""Candidates made at a time. It is fixed, so that the number of workers changes nothing."""
GAIN = 0.98
"""Variation goes on only while it brings the leaders' error below this share."""


def run(search: Search) -> None:
    progress.report(0.0, "Trying linear models")
    try_linear(search)
    if not search.known.linear:
        progress.report(text="Trying each family")
        _sweep(search, promising_lags(search), 0.25 if search.long else 0.5)
        progress.report(text="Varying the best models")
        _evolve(search, 0.4 if search.long else 0.7, False, patience=2 + search.effort // 2)
        # A nonlinear model must not win merely because it found better lags.
        best = filter(None, (search.candidate(t).lags for t in search.ranked(linear=False)[:3]))
        twins = [c for lags in best for c in search.offers.candidates(lags) if c.lags == lags]
        search.screen(search.fresh(twins, linear=True), limits(search, linear=True))
        if search.long:
            progress.report(text="Refining the best models")
            refine_leaders(search)


def try_linear(search: Search) -> None:
    if search.validator.guide:  # A linear rival would only imitate it.
        return
    offered = search.offers.candidates(search.offers.problem.lags)
    search.screen(search.fresh(offered, linear=True), limits(search, linear=True))
    _evolve(search, 0.1, linear=True, patience=1)


def promising_lags(search: Search) -> Lags:
    """Those of the smallest linear model near the best, unless it is half blind to the inputs."""
    arx, ranked = search.offers.problem.lags, search.ranked(linear=True) or [search.baseline]
    lowest = search.error(ranked[0])
    if lowest > 0.5 and not search.validator.guide and (lags := even_lags(search.data.record, arx)):
        return lags
    near = [t for t in ranked if search.error(t) <= 1.05 * lowest and search.candidate(t).lags]
    small = min(near, key=lambda t: t.models[0].n_parameters if t.models else 0, default=None)
    return (small and search.candidate(small).lags) or arx


def _sweep(search: Search, lags: Lags, until: float) -> None:
    """Try every offer, and then fresh guesses, on one fold. The best get the others."""
    first, n_folds = len(search.trials), len(search.validator.folds)
    promoted = 0.4 if search.effort >= 1 and search.n_rows <= holdout.LONG else 0.15
    batch = search.fresh(search.offers.candidates(lags), linear=False)
    for _ in range(1 + int(2 * search.effort)):
        search.screen(batch, [0.0] * n_folds)
        cost = sum(t.work for t in search.trials[first:]) * (n_folds - 1) * promoted
        if search.spent + cost >= until * search.budget or _is_exact(search):
            break
        batch = search.fresh(search.offers.guesses(lags, GENERATION), linear=False)[:GENERATION]
    waiting = [t for t in search.trials[first:] if t.fault == trial.SCREENED_OUT]
    waiting.sort(key=lambda t: (search.is_unstable(t), t.errors[0]))
    best = [t for t in waiting if t.errors[0] < 4 * waiting[0].errors[0]]
    best = best[: int(promoted * len(waiting)) + 1]
    jobs = [
        (replace(t, fault="", work=0.0), search.validator, search.allowance, [np.inf] * n_folds)
        for t in best
    ]
    for before, after in zip(best, search.run(trial.screen, jobs), strict=True):
        search.supersede(before, after)


def _evolve(search: Search, until: float, linear: bool, patience: float) -> None:
    """Vary the better candidates until this share of the budget is spent, or until they have
    gained nothing for `patience` generations."""
    lowest, idle = np.inf, 0
    while (ranked := search.leaders(12, linear)) and not _is_exact(search):
        error = float(np.mean([search.error(t) for t in ranked[: 1 if linear else 3]]))
        lowest, idle = (error, 0) if error < GAIN * lowest else (lowest, idle + 1)
        if search.spent >= until * search.budget or idle >= patience:
            return
        odds = (0.6 if search.long or linear else 0.8) ** np.arange(len(ranked))
        parents = search.offers.problem.rng.choice(len(ranked), 4 * GENERATION, p=odds / odds.sum())
        children = search.fresh(valid(search.candidate(ranked[i]).vary for i in parents), linear)
        search.screen(children[:GENERATION], limits(search, linear))


def _is_exact(search: Search) -> bool:
    return any(search.error(best) <= 1.001 * trial.FLOOR for best in search.ranked()[:1])


def limits(search: Search, linear: bool) -> list[float]:
    """For each fold, the error past which a candidate is not worth its other folds."""
    leaders = search.leaders(8, linear)
    return [
        1.2 * max((t.errors[i] for t in leaders), default=np.inf)
        for i in range(len(search.validator.folds))
    ]
