"""Fits of one draft to one record, and the choice of how to integrate it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.shooting import Starts
from sysid_workbench.estimation.training import Outcome, Run
from sysid_workbench.families.greybox.knowledge import Problem
from sysid_workbench.families.greybox.limits import MAX_HALVINGS, MAX_STEPS
from sysid_workbench.families.greybox.unknowns import Draft, Scheme, Unknowns
from sysid_workbench.families.greybox.wiring import Wiring
from sysid_workbench.model.preparation import TrainingData

if TYPE_CHECKING:
    from sysid_workbench.families.greybox.recipe import GreyBoxModel

BEND = 1.0
"""The prior deviation of a curve's whole change in log-slope, at a smoothness of 1."""
MAX_REDUNDANCY = 15.0
"""Without a limit, stiff curves misfit, which correlates the errors and stiffens them further."""


@dataclass(frozen=True)
class Attempt:
    """A draft after a fit on stretches of some `horizon`, or else on the whole record."""

    draft: Draft
    wiring: Wiring
    outcome: Outcome
    starts: Starts
    ridge: float
    horizon: int | None

    @property
    def variance(self) -> float:
        """The mean square of the scaled errors."""
        return float(self.outcome.step.cost / self.outcome.objective.counts.sum())

    @property
    def redundancy(self) -> float:
        """How many errors count as one. Those of a free run are correlated, and taking them as
        independent would let the data overrule the priors."""
        return min(self.outcome.objective.redundancy, MAX_REDUNDANCY)

    @property
    def is_final(self) -> bool:
        """Whether it leaves only a little white noise of the whole record, as no other start can
        better."""
        return not self.horizon and self.variance < 0.02 and self.outcome.objective.redundancy < 1.2

    @property
    def misfit(self) -> float:
        """Twice the negative logarithm of the posterior, to compare fits with the same ridge."""
        count = self.outcome.objective.counts.sum() / self.ridge
        prior = sum(value**2 for value in self.draft.values.values())
        return float(count * np.log(self.variance + 1e-300) + prior)


class Trials:
    def __init__(self, recipe: "GreyBoxModel", problem: Problem, data: TrainingData) -> None:
        self.recipe, self.problem, self.data = recipe, problem, data
        intervals = np.concatenate([np.diff(each.time) for each in data.experiments])
        if len(intervals) < 3:
            raise WorkbenchError(f"Too few samples to fit a model: {len(data.record)}.")
        self.usual, self.longest = float(np.median(intervals)), float(intervals.max())
        if regular := data.channels.sample_time:  # Jitter must not cost a second step.
            self.usual = max(regular, self.longest)
        self.first_step = max(self.usual, 2**MAX_HALVINGS * self.longest / MAX_STEPS)

    def objective(
        self, draft: Draft, starts: Starts, horizon: int | None = None
    ) -> tuple[Wiring, Objective]:
        bend = BEND / np.sqrt(self.recipe.smoothness * self.recipe.pieces)
        unknowns = Unknowns(self.problem, draft, self.recipe.pieces, float(bend))
        wiring = Wiring(self.problem, self.data.channels, unknowns)
        objective = starts.objective(wiring.system(self.longest), self.data.record, horizon)
        if not horizon and objective.counts.min() < 2:
            raise WorkbenchError("Too few samples: fewer than two follow a complete one.")
        return wiring, objective

    def train(
        self,
        draft: Draft,
        starts: Starts,
        ridge: float = 1.0,
        horizon: int | None = None,
        brief: bool = False,
    ) -> Attempt:
        wiring, objective = self.objective(draft, starts, horizon)
        trainer = LevenbergMarquardt(self.recipe.iterations, ridge)
        if brief:
            trainer = replace(trainer, iterations=min(trainer.iterations, 30), tolerance=1e-2)
        if len(objective.start):
            # The equations are the user's: a plant that they make unstable is no fault of the fit.
            outcome = Run(trainer, objective).advance().outcome(stable=False)
        elif self.problem.curves and self.recipe.pieces > 1:
            # Straight lines between given points leave nothing to fit until they may bend.
            outcome = Outcome.untrained(objective)
        else:
            raise WorkbenchError("Every number in the equations is given: nothing is left to fit.")
        values = dict(zip(wiring.unknowns.keys, outcome.step.theta.tolist(), strict=False))
        draft = replace(draft, values=values)
        return Attempt(draft, wiring, outcome, Starts.of(outcome), ridge, horizon)

    def shoot(
        self, draft: Draft, starts: Starts, horizons: Sequence[int | None]
    ) -> Iterator[Attempt]:
        """A brief fit at each horizon in turn, until one diverges."""
        with suppress(DivergenceError):
            for horizon in horizons:
                # A rough scheme will do, but one that diverges would lose a sound guess.
                demands = (0.03, 2), (1e6, 2), (0.03, MAX_HALVINGS - 1)
                found = (self.scheme(draft, starts, horizon, *demand) for demand in demands)
                scheme = next(filter(None, found), draft.scheme)
                attempt = self.train(replace(draft, scheme=scheme), starts, 1.0, horizon, True)
                draft, starts = attempt.draft, attempt.starts
                yield attempt

    def is_sensitive(self, attempt: Attempt) -> bool:
        """Whether a run over the whole record magnifies a change in its start a million times."""
        objective, runs = self.objective(attempt.draft, attempt.starts)[1], []
        simulator = objective.simulator
        for nudge in (0.0, 1e-9):
            at, _, _ = next(objective.runs(objective.start))
            simulator.state[simulator.system.entries("hidden", "y")] += nudge
            runs.append(simulator.run(objective.record.u[at], strict=False))
        return bool(np.isinf(runs).any() or np.abs(runs[0] - runs[1]).max() > 1e-3)

    def scheme(
        self,
        draft: Draft,
        starts: Starts,
        horizon: int | None,
        tolerance: float,
        halvings: int = MAX_HALVINGS,
    ) -> Scheme | None:
        """The cheapest under which halving the step changes the run by at most the tolerance."""
        runs: dict[Scheme, Array] = {}

        def errors(scheme: Scheme) -> Array:
            if scheme not in runs:
                objective = self.objective(replace(draft, scheme=scheme), starts, horizon)[1]
                runs[scheme] = objective.errors(objective.start)
            return runs[scheme]

        # A step for stiff plants costs about as much as four others.
        rungs = [
            (i + 2.5 * stiff, i, stiff) for i in range(halvings + 1) for stiff in (False, True)
        ]
        for _, i, stiff in sorted(rungs):
            own = Scheme(self.first_step / 2**i, stiff, draft.scheme.degree)
            coarse, fine = errors(own), errors(replace(own, step=own.step / 2))
            bounded = not (np.isinf(coarse).any() or np.isinf(fine).any())
            if (
                bounded
                and np.nansum((coarse - fine) ** 2) <= tolerance**2 * np.isfinite(fine).sum()
            ):
                return own
        return None
