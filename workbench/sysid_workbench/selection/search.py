"""What a search knows: its data, its budget, and the candidates that it has tried."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol, cast

import numpy as np

from sysid_workbench import progress
from sysid_workbench.estimation import budget, holdout, stability
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.feedback import answers_at_once
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.model.completion import completed, with_guide
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import (
    Informed,
    PerChannel,
    TrainingData,
    lags_for,
    prepare,
)
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.registry.loading import family_with
from sysid_workbench.registry.problems import Candidate, SearchProblem
from sysid_workbench.selection import trial
from sysid_workbench.selection.dispatch import results
from sysid_workbench.selection.offers import Offers
from sysid_workbench.selection.trial import CrossValidator, Trial

MAX_KIN = 2
SLOW = 10
"""A plant is slow if the record is shorter than this many of its time constants."""
OVERSHOOT = 2.0
"""By how many times their range a candidate's outputs may leave it on other inputs, and how many
times as far as the linear models' do."""


class _HasOrders(Protocol):
    """The recipe of an ARX model, whose class lies in a higher layer."""

    na: PerChannel
    nb: PerChannel
    nk: PerChannel


class Search:
    """`trials` starts with the `described` linear model and linear ARX, and grows as it goes.

    The `validator` ranks all candidates, and the best are tried again `on_thirds`, unless the two
    are one. If the search `is_budgeted`, so is the last fit of its winner. Sparse outputs admit
    no ARX model to keep for `comparison`, and `arx` is then one of output error.
    """

    def __init__(
        self,
        data: TrainingData,
        described: Model,
        effort: float,
        seed: int,
        n_jobs: int,
        families: Sequence[ModelRecipe],
    ) -> None:
        self.data, self.experiments, self.known = data, data.experiments, data.knowledge
        self.effort, self.n_jobs, self.described = effort, n_jobs, described
        guide = described if data.channels.spacing else None
        self.comparison = None if guide else linear_baseline(self.experiments)
        self.arx = arx = self.comparison or _output_error(data, guide)
        self.n_rows = sum(map(len, self.experiments))
        memory = stability.memory(arx.system, data.record)
        self.slow = bool(described.findings.integrating) or SLOW * memory > self.n_rows
        self.long = self.n_rows > holdout.LONG and not (self.slow or guide)
        self.budget = budget.total(effort, self.n_rows * len(arx.inputs + arx.outputs))
        self.allowance = self.budget / effort**0.5 / (200 if self.long else 250)
        most = (16 if self.long else 10) * self.allowance
        drifting = np.isin(arx.outputs, described.findings.drifting)
        self.validator = self.on_thirds = CrossValidator(
            [self.held_back(holdout.LONG)] if self.long else holdout.thirds(self.experiments),
            arx.channels.y.std,
            most,
            self.known,
            drifting,
            guide,
        )
        if self.n_rows <= holdout.LONG or guide:
            self.validator = replace(self.on_thirds, folds=holdout.rotating(self.experiments, 3))
        self.is_budgeted, self.delays = True, _possible_delays(data, described)

        orders = cast(_HasOrders, arx.recipe)
        lags = lags_for(arx.channels, orders.na, orders.nb, orders.nk)
        rng = np.random.default_rng(seed)
        self.offers = Offers(
            SearchProblem(arx.channels, lags, seed, rng, self.slow, effort < 1), families
        )
        self.spent = 0.0
        self.trials = [self.validator.as_it_stands(described)]
        self._candidates = {repr(described.recipe): Candidate(described.recipe, linear=True)}
        self._errors: dict[Trial, float] = {}
        self.screen([Candidate(arx.recipe, lags, True, "baseline")], [np.inf] * 3, patient=True)

    def held_back(self, n_rows: int) -> holdout.Fold:
        """The one fold of a long record, with so many rows to learn from."""
        return holdout.single(self.experiments, max(n_rows, holdout.LONG, self.n_rows // 40))

    @property
    def reference(self) -> Trial:
        """The trial of the described model."""
        return self.trials[0]

    @property
    def baseline(self) -> Trial:
        """The trial of linear ARX."""
        return self.trials[1]

    def error(self, tried: Trial) -> float:
        """On the held-back rows; infinite for a candidate that is out."""
        if tried.estimates is None or self.fault(tried):
            return np.inf
        if tried not in self._errors:
            self._errors[tried] = self.validator.error(tried.estimates, self.validator.measured)
        return self._errors[tried]

    def fault(self, tried: Trial) -> str:
        """Why a candidate is out."""
        if tried in self.trials[1:2] and not self._may(self.candidate(tried)):
            return "Against what is known of the plant."
        if tried.fault in ("", trial.SCREENED_OUT) and self.is_unstable(tried):
            return "Unstable on inputs like the training ones."
        return tried.fault

    def is_unstable(self, tried: Trial) -> bool:
        """A slow plant leaves its range in the linear models too, and is allowed to."""
        linear = (t.overshoot for t in self.trials[: 1 + self.slow] if np.isfinite(t.overshoot))
        return bool(tried.overshoot > OVERSHOOT * max([1.0, *linear]))

    def diverges(self, model: Model) -> bool:
        """Whether it does on new inputs like the training ones, as only a slow plant may."""
        record = model.channels.record(self.experiments)
        return not self.slow and stability.diverges(model.system, record)

    def ranked(self, linear: bool | None = None) -> list[Trial]:
        """The rivals of the described model that are not out, best first; only the linear or the
        nonlinear ones if asked."""
        kept = [t for t in self.trials[1:] if linear in (None, self.is_linear(t))]
        return sorted((t for t in kept if np.isfinite(self.error(t))), key=self.error)

    def leaders(self, count: int, linear: bool | None = None) -> list[Trial]:
        """The best few that differ. Without variety, a search tunes one idea to its folds."""
        chosen: list[Trial] = []
        for tried in self.ranked(linear):
            kin = [t for t in chosen if self._kin(t) == self._kin(tried)]
            twin = any(
                np.allclose(t.errors, tried.errors, rtol=1e-3 if self.long else 0.02, atol=0)
                for t in kin
            )
            if not twin and (linear or len(kin) < MAX_KIN):
                chosen.append(tried)
            if len(chosen) == count:
                break
        return chosen

    def is_linear(self, tried: Trial) -> bool:
        return self.candidate(tried).linear

    def candidate(self, tried: Trial) -> Candidate:
        return self._candidates[repr(tried.recipe)]

    def fresh(self, candidates: Sequence[Candidate], linear: bool) -> list[Candidate]:
        """Those of this sort that are new, and agree with what is known of the plant."""
        named = {repr(each.recipe): each for each in candidates if each.linear == linear}
        return [c for name, c in named.items() if name not in self._candidates and self._may(c)]

    def screen(
        self, candidates: Sequence[Candidate], limits: Sequence[float], patient: bool = False
    ) -> None:
        """Try the candidates, each until a fold's error is past its limit. If `patient`, none is
        too slow."""
        validator = replace(self.validator, most=np.inf) if patient else self.validator
        for candidate in candidates:
            self._candidates.setdefault(repr(candidate.recipe), candidate)
        jobs = [(Trial(each.recipe), validator, self.allowance, limits) for each in candidates]
        for tried in results(trial.screen, jobs, 1 if patient else self.n_jobs):
            self.trials.append(tried)
            self._spend(tried.work)

    def run(self, function: Callable[..., Trial], jobs: Sequence[tuple[Any, ...]]) -> list[Trial]:
        """The trial of each job, at the cost of its work."""
        found = []
        for tried in results(function, jobs, self.n_jobs):
            found.append(tried)
            self._spend(tried.work)
        return found

    def supersede(self, before: Trial, after: Trial) -> None:
        self._candidates.setdefault(repr(after.recipe), self.candidate(before))
        self.trials[self.trials.index(before)] = after

    def _kin(self, tried: Trial) -> tuple[object, ...]:
        return tried.recipe.name, self.candidate(tried).kin

    def _may(self, candidate: Candidate) -> bool:
        """One that does not state its delays is not possible, if any delay is not."""
        if self.known.plant == "integrating" and not candidate.integrates:
            return False
        least, most = self.delays
        if candidate.lags is None:
            return self.delays == Knowledge().delays(closed=False)
        return all(least <= delay <= most for delay in candidate.lags.nk)

    def _spend(self, amount: float) -> None:
        self.spent += amount
        progress.report(min(self.spent / self.budget, 1.0))


def _possible_delays(data: TrainingData, described: Model) -> tuple[int, int]:
    """Under feedback, a rival that read the input's own row would learn the controller, unless the
    plant is seen to answer there."""
    known, controlled, posterior = data.knowledge, data.feedback.controlled, described.posterior
    if controlled and posterior and known.loop == "unknown":
        return known.delays(not answers_at_once(data.record, controlled, posterior.best.gain))
    return known.delays(bool(controlled))


def _output_error(data: TrainingData, guide: Model | None) -> Model:
    """The linear model with the lags that ARX finds in the guide's run, trained on its free run."""
    known = Informed(data.experiments, data.knowledge)
    lags = choose_lags(prepare(completed(known, guide)).record, data.knowledge.delays(closed=False))
    recipe = family_with("difference_equation").difference_equation(lags, "noe")
    return with_guide(recipe, recipe.estimate, known, guide)
