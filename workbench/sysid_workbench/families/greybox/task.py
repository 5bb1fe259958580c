"""One fit of a grey box.

Every start is first fitted with straight lines, which shows where each function is used. The curves
then get their knots there, and are fitted again. The best is refined until its step is accurate.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_workbench import qualitative as q
from sysid_workbench.families.greybox.blocks import Formula
from sysid_workbench.families.greybox.curves import constants_of
from sysid_workbench.families.greybox.knowledge import Knowledge, Problem
from sysid_workbench.families.greybox.limits import MAX_STEPS
from sysid_workbench.families.greybox.sizes import typical_sizes
from sysid_workbench.families.greybox.unknowns import Draft, Unknowns
from sysid_workbench.families.greybox.wiring import Wiring
from sysid_workbench.plugin_api import (
    Array,
    Data,
    DivergenceError,
    LevenbergMarquardt,
    Model,
    Objective,
    Outcome,
    System,
    WorkbenchError,
    aligned,
    experiments_of,
    finish,
    prepare,
    stage,
    train,
)

BEND = 1.0
"""The prior deviation of a curve's whole change in log-slope, at a smoothness of 1."""
MAX_REDUNDANCY = 15.0
"""Without a limit, stiff curves misfit, which correlates the errors and stiffens them further."""
FINALISTS = 3
MAX_HALVINGS = 6


@dataclass(frozen=True)
class Attempt:
    """A draft after a fit. `initial` holds the hidden states at the start of each segment."""

    draft: Draft
    wiring: Wiring
    outcome: Outcome
    initial: Array
    ridge: float

    @property
    def cost(self) -> float:
        return self.outcome.step.cost

    @property
    def redundancy(self) -> float:
        """How many errors count as one. Those of a free run are correlated, and taking them as
        independent would let the data overrule the priors."""
        return min(self.outcome.objective.redundancy, MAX_REDUNDANCY)

    @property
    def misfit(self) -> float:
        """Twice the negative logarithm of the posterior, to compare fits with the same ridge."""
        count = self.outcome.objective.counts.sum() / self.ridge
        return float(
            count * np.log(self.cost + 1e-300) + sum(v**2 for v in self.draft.values.values())
        )


def knowledge_of(recipe: Any) -> Knowledge:
    numbers = (dict(each or {}) for each in (recipe.landmarks, recipe.constants, recipe.guesses))
    return Knowledge(q.from_text(recipe.qde), *numbers)


class GreyBoxTask:
    def __init__(self, recipe: Any, data: Data) -> None:
        self.recipe, experiments = recipe, experiments_of(data, regular=False)
        first = experiments[0]
        self.problem = problem = Problem(knowledge_of(recipe), first.inputs, first.outputs)
        inputs = tuple(each.name for each in problem.inputs) or first.inputs
        outputs = tuple(each.name for each in problem.outputs)
        self.experiments = [aligned(each, inputs, outputs) for each in experiments]
        if len({each.held for each in experiments}) > 1:
            raise WorkbenchError("The inputs are held in some experiments and not in others.")
        steps = {each.sample_time for each in experiments}
        prepared = prepare(self.experiments, centred=False, timed=True)
        step = steps.pop() if len(steps) == 1 else None
        self.channels = replace(prepared.channels, sample_time=step)
        self.data = replace(prepared, channels=self.channels)
        self.record = self.data.record
        self.intervals = np.concatenate([np.diff(each.time) for each in experiments])
        if len(self.intervals) < 3:
            raise WorkbenchError(f"Too few samples to fit a model: {len(self.record)}.")
        self.longest = float(self.intervals.max())
        self.data.notes.extend(self._doubts())

    def fit(self) -> Model:
        straight = []
        for i, draft in enumerate(self._starts()):
            shares = 0.4 * i / self.recipe.restarts, 0.4 * (i + 1) / self.recipe.restarts
            with stage(*shares, "Fitting straight lines"), suppress(DivergenceError):
                straight.append(self._train(draft, iterations=40))
        if not straight:
            raise DivergenceError(
                "The equations diverged from every start. Check their signs, or give guesses for "
                "the constants."
            )
        finalists = sorted(straight, key=lambda c: c.cost)[:FINALISTS]
        ridge, curved = finalists[0].redundancy, []
        for i, each in enumerate(finalists):
            shares = 0.4 + 0.3 * i / FINALISTS, 0.4 + 0.3 * (i + 1) / FINALISTS
            with stage(*shares, "Fitting the curves"):
                curved.append(self._train(self._surveyed(each), each.initial, ridge))
        with stage(0.7, 0.85, "Moving the knots"):
            best = self._refined(min(curved, key=lambda c: c.misfit))
        with stage(0.85, 1.0, "Checking the integration step"):
            best = self._accurate(best)
        model = finish(self.recipe, self.data, LevenbergMarquardt(), best.outcome)
        return replace(model, system=self._with_visited(model, best))

    def _doubts(self) -> Iterator[str]:
        """Notes on what the fit leaves out, and on measurements well outside their space."""
        knowledge = self.problem.knowledge
        spare = set(knowledge.form.constants) - {*self.problem.constants, *self.problem.inputs}
        for equation in knowledge.form.invariants:
            if not equation.has(*(each for each in spare if each.name not in knowledge.given)):
                yield f'"{equation.lhs} = {equation.rhs}" determines nothing, and is not enforced.'
        for variable in self.problem.inputs + self.problem.outputs:
            scale = self.channels.u if variable in self.problem.inputs else self.channels.y
            j, marks = scale.names.index(variable.name), variable.space.landmarks
            low, high = knowledge.limits(variable, marks[0], marks[-1])
            if max(low - scale.low[j], scale.high[j] - high) > 0.1 * (scale.high - scale.low)[j]:
                yield (
                    f'"{variable.name}" was measured from {scale.low[j]:.4g} to '
                    f"{scale.high[j]:.4g}, but its space allows only {low:g} to {high:g}."
                )

    def _starts(self) -> Iterator[Draft]:
        """Time constants from one usual interval to a quarter of a record, with random signs."""
        measured = {
            name: float(max(abs(low), abs(high)))
            for side in (self.channels.u, self.channels.y)
            for name, low, high in zip(side.names, side.low, side.high, strict=True)
        }
        usual = float(np.median(self.intervals))
        span = max(float(np.ptp(each.time)) for each in self.experiments)
        places = (np.arange(self.recipe.restarts) + 0.5) / self.recipe.restarts
        rng, knowledge = np.random.default_rng(self.recipe.seed), self.problem.knowledge
        step = max(usual, 2**MAX_HALVINGS * self.longest / MAX_STEPS)
        for i, time_constant in enumerate(usual * max(span / 4 / usual, 4.0) ** places):
            signs = {
                each.name: float(rng.choice([-1.0, 1.0]))
                for each in self.problem.constants
                if i % 2 and np.isinf(knowledge.limits(each, *_ends(knowledge, each))).all()
            }
            yield Draft(typical_sizes(self.problem, measured, time_constant), signs, step)

    def _objective(self, draft: Draft, initial: Array | None) -> tuple[Wiring, Objective]:
        bend = BEND / np.sqrt(self.recipe.smoothness * self.recipe.pieces)
        unknowns = Unknowns(self.problem, draft, self.recipe.pieces, float(bend))
        wiring = Wiring(self.problem, self.channels, unknowns)
        objective = Objective(wiring.system(self.longest), self.record, measured=False)
        if objective.counts.min() < 2:
            raise WorkbenchError("Too few samples: fewer than two follow a complete one.")
        if initial is not None:
            objective.start[len(unknowns.keys) :] = initial
        return wiring, objective

    def _train(
        self,
        draft: Draft,
        initial: Array | None = None,
        ridge: float = 1.0,
        iterations: int | None = None,
    ) -> Attempt:
        wiring, objective = self._objective(draft, initial)
        if len(objective.start):
            trainer = LevenbergMarquardt(iterations or self.recipe.iterations, ridge)
            outcome = train(trainer, objective)
        elif self.problem.curves and self.recipe.pieces > 1:
            # Straight lines between given points leave nothing to fit until they may bend.
            outcome = Outcome.untrained(objective)
        else:
            raise WorkbenchError("Every number in the equations is given: nothing is left to fit.")
        keys = wiring.unknowns.keys
        values = dict(zip(keys, outcome.step.theta.tolist(), strict=False))
        initial = outcome.step.theta[len(keys) :]
        return Attempt(replace(draft, values=values), wiring, outcome, initial, ridge)

    def _surveyed(self, attempt: Attempt) -> Draft:
        """The draft, knowing the range over which the training run uses each function."""
        problem, wiring, system = self.problem, attempt.wiring, attempt.outcome.system
        if not problem.calls:
            return attempt.draft
        arguments = Formula(wiring.tape([call.args[0] for call in problem.calls], wiring.units))
        simulator, ranges = attempt.outcome.objective.simulator, []
        coefficients, states = ([simulator.place[i] for i in span] for span in system.spans[:2])
        for rows, _, _ in attempt.outcome.objective.runs(attempt.outcome.step.theta):
            u = self.record.u[rows]
            for part in simulator.chunks(len(u)):
                trace = simulator.new_trace(part.stop - part.start)
                simulator.run(u[part], None, trace)
                columns = [trace[:, states], u[part, : len(problem.inputs)], trace[:, coefficients]]
                values = arguments.evaluate(np.hstack(columns), np.empty(0))
                ranges += [values.min(axis=0), values.max(axis=0)]
        names = np.array([call.func.__name__ for call in problem.calls])
        seen = {name: np.array(ranges)[:, names == name] for name in problem.curves}
        visited = {name: (float(v.min()), float(v.max())) for name, v in seen.items()}
        return replace(attempt.draft, visited=visited, found=constants_of(system))

    def _refined(self, best: Attempt) -> Attempt:
        """Bending the curves moves the hidden states, so see if the knots should follow."""
        for _ in range(2):
            ridge, trials = best.redundancy, []
            for draft in (best.draft, self._surveyed(best)):
                with suppress(DivergenceError):
                    trials.append(self._train(draft, best.initial, ridge))
            best = min(trials, key=lambda c: c.misfit)
        return best

    def _accurate(self, best: Attempt) -> Attempt:
        """Halve the step and fit again, until halving it once more would not change the run."""
        for halvings in range(MAX_HALVINGS + 1):
            finer = replace(best.draft, step=best.draft.step / 2)
            runs = [self._errors(draft, best.initial) for draft in (best.draft, finer)]
            change = float(np.sqrt(np.nanmean((runs[0] - runs[1]) ** 2)))
            if change <= self.recipe.tolerance:
                break
            if halvings < MAX_HALVINGS:
                best = self._train(finer, best.initial, best.ridge)
        else:
            self.data.notes.append(
                f"The integration is not accurate: halving its step of {best.draft.step:.3g} "
                f"changes the outputs by {change:.2g} of their deviation. The equations may be "
                "stiff; leave out the fastest state."
            )
        return best

    def _errors(self, draft: Draft, initial: Array) -> Array:
        objective = self._objective(draft, initial)[1]
        try:
            runs = objective.runs(objective.start)
            return np.concatenate(
                [
                    self.record.y[at] - objective.simulator.run(self.record.u[at])
                    for at, _, _ in runs
                ]
            )
        except DivergenceError:
            return np.array(np.inf)

    def _with_visited(self, model: Model, best: Attempt) -> System:
        """The system, with the ranges that the final curves are used over."""
        visited, (node, *others) = self._surveyed(best).visited, model.system.nodes
        block = best.wiring.unknowns.block
        curves = tuple(replace(knots, visited=visited[knots.name]) for knots in block.curves)
        node = replace(node, block=replace(block, curves=curves))
        return replace(model.system, nodes=(node, *others))


def _ends(knowledge: Knowledge, constant: q.Variable) -> tuple[str, str]:
    place = knowledge.magnitude(constant)
    return place.low, place.high
