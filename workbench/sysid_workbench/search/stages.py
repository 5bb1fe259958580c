"""The stages of a search: linear lags, a sweep of the plugins, evolution, and refinement."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.estimation import budget, holdout
from sysid_workbench.estimation.arx_lags import even_lags
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.stability import radius
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.linear import best_linear
from sysid_workbench.model.preparation import TrainingData, lags_for
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, plugin, plugins
from sysid_workbench.registry.problems import Candidate, Lags, SearchProblem
from sysid_workbench.search import trial
from sysid_workbench.search.dispatch import results
from sysid_workbench.search.trial import CrossValidator, Trial

MAX_KIN = 2
MAX_GENERATIONS = 200
GENERATION = 8
"""Candidates made at a time. It is fixed, so that the number of workers changes nothing."""


class Search:
    """`trials` grows as the search goes, and starts with linear ARX and the best `linear` model."""

    def __init__(self, data: TrainingData, effort: float, seed: int, n_jobs: int) -> None:
        experiments, known, arx = (
            data.experiments,
            data.knowledge,
            linear_baseline(data.experiments),
        )
        self.experiments, self.arx, self.n_jobs = experiments, arx, n_jobs
        self.linear = linear = best_linear(data)
        self._delays = known.delays(bool(data.feedback.controlled))
        self._runs_away = radius(linear.model.system, data.record) > 1 + 1e-4
        self._stays_linear = (
            known.linear
            or known.plant == "integrating"
            or self._runs_away
            or bool(data.feedback.unexcited)
            or (linear.is_final and effort < 1)
        )
        channels: Channels = arx.channels
        self.n_rows = sum(map(len, experiments))
        self.budget = budget.total(effort, self.n_rows * len(arx.inputs + arx.outputs))
        self.long = self.n_rows > holdout.LONG
        if self.long:
            parts = [holdout.single(experiments, max(holdout.LONG, self.n_rows // 40))]
        else:
            parts = holdout.rotating(experiments, 4 if effort >= 1 and self.n_rows <= 1500 else 3)
        self.judge = CrossValidator(
            parts, channels.y.std, 1 if linear.needs_prediction else None, known, bool(data.rests)
        )
        self._knows_lags = bool(
            linear.is_final or linear.needs_prediction or data.rests or known.binds
        )
        self.measured = np.concatenate([fold.measured for fold in parts])
        self.allowance = self.budget / effort**0.5 / (150 if self.long else 80 * len(parts))
        self._problem = SearchProblem(channels, Lags((), (), ()), seed, np.random.default_rng(seed))
        self.notes: dict[str, None] = {}
        self.trials: list[Trial] = []
        self.spent = 0.0
        self._candidates: dict[str, Candidate] = {}

    def error(self, tried: Trial) -> float:
        """On the held-back rows; infinite for a candidate that is out."""
        if tried.estimates is None or self.fault(tried):
            return np.inf
        return self.judge.error(tried.estimates, self.measured)

    def fault(self, tried: Trial) -> str:
        """Why a candidate is out."""
        if tried.fault in ("", trial.SCREENED_OUT) and self._is_unstable(tried):
            return "Unstable on inputs like the training ones."
        return tried.fault

    def _is_unstable(self, tried: Trial) -> bool:
        """An integrating plant leaves its range in the linear models too, and is allowed to."""
        if self._runs_away:
            return False
        linear = [t for t in self.trials[:20] if not t.fault and self.is_linear(t)]
        usual = np.median([t.overshoot for t in linear]) if linear else 0.0
        return tried.overshoot > max(2.0, 2 * float(usual)) or tried.overshoot == np.inf

    def ranked(self, linear: bool | None = None) -> list[Trial]:
        """The candidates that are not out, best first; only the linear or nonlinear if asked."""
        kept = [t for t in self.trials if linear in (None, self.is_linear(t))]
        errors = [self.error(t) for t in kept]
        return [kept[i] for i in np.argsort(errors, kind="stable") if np.isfinite(errors[i])]

    def leaders(self, count: int, linear: bool | None = None) -> list[Trial]:
        """The best few that differ. Without variety, a search tunes one idea to its folds."""
        chosen: list[Trial] = []
        for tried in self.ranked(linear):
            kin = [t for t in chosen if self._kin(t) == self._kin(tried)]
            twin = any(np.allclose(t.errors, tried.errors, rtol=1e-3, atol=0) for t in kin)
            if not twin and (linear or len(kin) < MAX_KIN):
                chosen.append(tried)
            if len(chosen) == count:
                break
        return chosen

    def is_linear(self, tried: Trial) -> bool:
        return self._candidate(tried).linear

    @property
    def trusts_linear(self) -> bool:
        """Whether no held-back error can show a better linear model than `linear`."""
        return self.linear.adequate or self._knows_lags

    def run(self) -> None:
        recipe = self.arx.recipe
        lags = lags_for(self.arx.channels, recipe.na, recipe.nb, recipe.nk)
        progress.report(0.0, "Trying linear models")
        offered = self._offered(lags)
        vary = next((each.vary for each in offered if each.linear), None)
        self._candidates[repr(recipe)] = Candidate(recipe, lags, True, "baseline", vary)
        own = self.linear.model.recipe
        self._candidates.setdefault(repr(own), Candidate(own, self.linear.lags, True, "own", vary))
        jobs = [(Trial(r), self.judge, self.allowance, self._limits(None)) for r in (recipe, own)]
        for tried in results(trial.screen, jobs, n_jobs=1):
            self._add(tried)
        if not self._knows_lags:
            self._screen(offered, linear=True)
            self._evolve(0.12, linear=True, generations=4)
        if self._stays_linear:
            return

        progress.report(text="Trying each plugin")
        self._sweep(self._promising_lags(lags), 0.35 if self.long else 0.5)
        progress.report(text="Varying the best models")
        self._evolve(0.55 if self.long else 0.95, linear=False)
        # A nonlinear model must not win merely because it found better lags.
        best = [self._candidate(t).lags for t in self.ranked(linear=False)[:3]]
        self._screen(
            [c for each in filter(None, best) for c in self._offered(each) if c.lags == each], True
        )
        if self.long:
            progress.report(text="Refining the best models")
            for survivors, share in ((4, 0.04), (2, 0.06), (2, 0.06)):
                self._refine(self.leaders(survivors), share * self.budget)
            self._refine(self.ranked(linear=True)[:1], 0.01 * self.budget)

    def _candidate(self, tried: Trial) -> Candidate:
        return self._candidates[repr(tried.recipe)]

    def _kin(self, tried: Trial) -> tuple[object, ...]:
        return tried.recipe.name, self._candidate(tried).kin

    def _offered(self, lags: Lags) -> list[Candidate]:
        """Each family's own candidates for these lags."""
        found: list[Any] = []
        for family in _families("candidates"):
            try:
                with blame(family):
                    found += list(family.candidates(replace(self._problem, lags=lags)))
            except PluginError as error:  # One faulty family must not stop every search.
                self.notes[str(error)] = None
        return [each if isinstance(each, Candidate) else Candidate(each) for each in found]

    def _promising_lags(self, arx: Lags) -> Lags:
        """Those of the smallest linear model near the best, unless it is blind to the inputs."""
        ranked = self.ranked(linear=True) or self.trials[:1]
        if self._knows_lags:
            return self.linear.lags
        if self.error(ranked[0]) > 0.9 and (
            lags := even_lags(self.arx.channels.record(self.experiments), arx)
        ):
            return lags
        near = [t for t in ranked if self.error(t) <= 1.05 * self.error(ranked[0])]
        small = min(near, key=lambda t: t.models[0].n_parameters if t.models else 0)
        return self._candidate(small).lags or arx

    def _sweep(self, lags: Lags, until: float) -> None:
        """Try every plugin, and then fresh guesses, on one fold. The best fifth get the others."""
        first, batch, problem = (
            len(self.trials),
            self._offered(lags),
            replace(self._problem, lags=lags),
        )
        for generation in range(MAX_GENERATIONS):
            self._screen(batch, False, GENERATION if generation else len(batch), one_fold=True)
            cost = sum(t.work for t in self.trials[first:]) * (len(self.judge.folds) - 1) / 5
            if self.spent + cost >= until * self.budget or self._is_exact():
                break
            guesses = [partial(family.guess, problem) for family in _families("guess")]
            batch = _valid(4 * GENERATION * guesses)
        waiting = [t for t in self.trials[first:] if t.fault == trial.SCREENED_OUT]
        waiting.sort(key=lambda t: (self._is_unstable(t), t.errors[0]))
        best = [replace(t, fault="", work=0.0) for t in waiting[: len(waiting) // 5 + 1]]
        jobs = [(t, self.judge, self.allowance, [np.inf] * len(self.judge.folds)) for t in best]
        for before, after in zip(waiting, results(trial.screen, jobs, self.n_jobs), strict=False):
            self.trials[self.trials.index(before)] = after
            self._spend(after.work)

    def _evolve(
        self,
        until: float,
        linear: bool,
        generations: int = MAX_GENERATIONS,
    ) -> None:
        """Vary the better candidates until this share of the budget is spent."""
        for _ in range(generations):
            ranked = self.leaders(12, linear)
            if self.spent >= until * self.budget or not ranked or self._is_exact():
                return
            odds = (0.5 if self.long or linear else 0.8) ** np.arange(len(ranked))
            parents = self._problem.rng.choice(len(ranked), 4 * GENERATION, p=odds / odds.sum())
            children = _valid(self._candidate(ranked[i]).vary for i in parents)
            self._screen(children, linear, GENERATION)

    def _is_exact(self) -> bool:
        return any(self.error(best) <= 1.001 * trial.FLOOR for best in self.ranked()[:1])

    def _screen(
        self,
        candidates: Sequence[Candidate],
        linear: bool,
        most: int = 1000,
        one_fold: bool = False,
    ) -> None:
        jobs: list[tuple[Trial, CrossValidator, float, list[float]]] = []
        limits = [0.0] * len(self.judge.folds) if one_fold else self._limits(linear)
        for candidate in candidates:
            fresh = repr(candidate.recipe) not in self._candidates
            if fresh and len(jobs) < most and candidate.linear == linear and self._may(candidate):
                self._candidates[repr(candidate.recipe)] = candidate
                jobs.append((Trial(candidate.recipe), self.judge, self.allowance, limits))
        for tried in results(trial.screen, jobs, self.n_jobs):
            self._add(tried)

    def _may(self, candidate: Candidate) -> bool:
        """Whether its delays are possible. One that does not state them is not, if any is not."""
        least, most = self._delays
        if candidate.lags is None:
            return self._delays == Knowledge().delays(closed=False)
        return all(least <= delay <= most for delay in candidate.lags.nk)

    def _limits(self, linear: bool | None) -> list[float]:
        """For each fold, the error past which a candidate is not worth its other folds."""
        leaders = [t for t in self.leaders(8, linear) if t not in self.trials[1:2]]
        return [
            1.2 * max((t.errors[i] for t in leaders), default=np.inf)
            for i in range(len(self.judge.folds))
        ]

    def _refine(self, survivors: Sequence[Trial], allowance: float) -> None:
        """More steps on more rows. A survivor is replaced only by a better one."""
        survivors = [t for t in survivors if t not in self.trials[:2]]
        jobs = []
        for tried in survivors:
            rows = allowance / 60 / budget.per_step(tried.models[0].system, 10**6) * 10**6
            fold = holdout.single(self.experiments, max(int(rows), holdout.LONG, self.n_rows // 40))
            jobs.append((tried, replace(self.judge, folds=[fold]), allowance))
        for before, after in zip(survivors, results(trial.refine, jobs, self.n_jobs), strict=True):
            self._spend(after.work)
            if self.error(after) < self.error(before):
                self.trials[self.trials.index(before)] = after

    def _add(self, tried: Trial) -> None:
        self.trials.append(tried)
        self._spend(tried.work)

    def _spend(self, amount: float) -> None:
        self.spent += amount
        progress.report(0.95 * min(self.spent / self.budget, 1.0))


def _families(method: str) -> list[Any]:
    """Each family that has this method, with its default settings."""
    return [
        plugin("family", name) for name, cls in plugins("family").items() if option(cls, method)
    ]


def _valid(makers: Iterable[Callable[[], Candidate] | None]) -> list[Candidate]:
    """A random change may give settings that the family refuses."""
    found = []
    for make in filter(None, makers):
        with suppress(WorkbenchError):
            found.append(make())
    return found
