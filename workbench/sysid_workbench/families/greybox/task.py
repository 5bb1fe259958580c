"""One fit of a grey box.

Every start is first fitted with straight lines for its functions, by multiple shooting. That shows
where each function is used; the curves then get their knots there, and are fitted again. The best
is refined until its step is accurate, and then tried with other shapes of the inputs between
samples.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench import qualitative as q
from sysid_workbench.data import Dataset
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.shooting import Starts, horizons
from sysid_workbench.families.greybox.domains import check_measurements, restrictions
from sysid_workbench.families.greybox.knowledge import Knowledge, Problem
from sysid_workbench.families.greybox.pooling import pooled
from sysid_workbench.families.greybox.sizes import typical_sizes
from sysid_workbench.families.greybox.starts import Columns, joined, known_states, unused_starts
from sysid_workbench.families.greybox.survey import faults, surveyed
from sysid_workbench.families.greybox.symmetries import undetermined
from sysid_workbench.families.greybox.trials import Attempt, Trials
from sysid_workbench.families.greybox.unknowns import Draft, Scheme
from sysid_workbench.families.greybox.wiring import GROUP, Wiring
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.matching import aligned, experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, prepare
from sysid_workbench.model.restriction import restricted
from sysid_workbench.progress import stage

if TYPE_CHECKING:
    from sysid_workbench.families.greybox.recipe import GreyBoxModel

FINALISTS = 3
SHORT = 3000
"""Up to this many rows, every start runs the whole record. Past it, only the finalists do."""
LOST, FOLLOWED = 0.25, 0.02
"""The shares of the outputs' variance that a run leaves if it has lost the record, or follows
it."""


def knowledge_of(recipe: "GreyBoxModel") -> Knowledge:
    return Knowledge(
        q.from_text(recipe.qde),
        recipe.landmarks or {},
        recipe.constants or {},
        recipe.guesses or {},
        recipe.bounds or {},
        recipe.initial,
        recipe.per_experiment or (),
        recipe.updated or (),
    )


def check_inputs(recipe: "GreyBoxModel", data: Dataset) -> None:
    """Refuse inputs at which the equations cannot be evaluated."""
    if knowledge := _restricted(recipe.qde, tuple((recipe.constants or {}).items())):
        check_measurements(knowledge, recipe.qde, data.replace(y=np.full(data.y.shape, np.nan)))


@lru_cache(32)
def _restricted(text: str, constants: tuple[tuple[str, float], ...]) -> Knowledge | None:
    """None if no part of the equations can fail on the inputs, so that most runs test nothing."""
    knowledge = Knowledge(q.from_text(text), {}, dict(constants), {}, {})
    arguments = (each.argument for each in restrictions(knowledge, text))
    return knowledge if any(e.has(*knowledge.form.inputs) for e in arguments) else None


class GreyBoxTask:
    """If the `data` are cut from longer experiments, the `problem` of those is given, with what is
    `known` of the states in each piece."""

    def __init__(
        self,
        recipe: "GreyBoxModel",
        data: Data,
        problem: Problem | None = None,
        known: Sequence[Columns] = (),
    ) -> None:
        self.recipe, experiments = recipe, experiments_of(data, regular=False)
        first = experiments[0]
        self.problem = problem = problem or Problem(
            knowledge_of(recipe), first.inputs, first.outputs, len(experiments)
        )
        inputs = tuple(each.name for each in problem.inputs) or first.inputs
        outputs = tuple(each.name for each in problem.outputs)
        self.experiments = [aligned(each, inputs, outputs) for each in experiments]
        for i, each in enumerate(self.experiments, 1):
            where = f" of experiment {i}" if experiments[1:] else ""
            check_measurements(problem.knowledge, recipe.qde, each, where)
        steps = {each.sample_time for each in experiments}
        prepared = prepare(self.experiments, centred=False, timed=True)
        self.channels = replace(
            prepared.channels, sample_time=steps.pop() if len(steps) == 1 else None
        )
        self.known = known or known_states(problem, self.experiments)
        self.data = replace(prepared, channels=self.channels, states=joined(self.known))
        self.trials, self.degrees = Trials(recipe, problem, self.data), self._degrees()
        self.data.notes.extend(self._doubts())

    def fit(self, whole: bool = False) -> Model:
        """Unless the run must be `whole`, a record that none can follow is fitted in parts."""
        with stage(0.0, 0.5, "Fitting short stretches first"):
            paths = self._explore()
        finalists = _distinct([path[-1] for path in paths if path[-1].horizon is None])
        followed = [a for path in paths for a in path if a.horizon and a.variance < FOLLOWED]
        if followed and not whole and not any(each.variance < LOST for each in finalists):
            best = max(followed, key=lambda each: (each.horizon, -each.variance))
            if best.horizon and best.horizon >= 40 and self.trials.is_sensitive(best):
                return self._in_parts(best)
        if not finalists:
            raise self._failure()
        with stage(0.5, 0.8, "Fitting the whole record"):
            best = self._curved(finalists)
        with stage(0.8, 1.0, "Checking the integration"):
            best = self._between_samples(self._accurate(best))
        return self._finished(best)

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

    def _degrees(self) -> list[int]:
        """The shapes that the inputs may have between samples, the likeliest first."""
        told = {each.held_as_given for each in self.experiments} - {None}
        if len(told) > 1:
            raise WorkbenchError("The inputs are held in some experiments and not in others.")
        moves = np.diff(self.data.record.u[:, : len(self.problem.inputs)], axis=0) != 0
        restless = bool((moves.mean(axis=0) > 0.5).any())
        # A cubic reads earlier samples, so its run would begin after the row of a known start.
        cubic = restless and self.channels.sample_time and not self.problem.knowledge.starts
        smooth = [1, 3] if cubic else [1]
        return [0] if True in told or not moves.any() else smooth if told else [0, *smooth]

    def _drafts(self) -> Iterator[Draft]:
        """Time constants from one usual interval to a quarter of a record, and random signs. Every
        second start also moves away from the guesses."""
        measured = {
            name: float(max(abs(low), abs(high)))
            for side in (self.channels.u, self.channels.y)
            for name, low, high in zip(side.names, side.low, side.high, strict=True)
        }
        usual, span = self.trials.usual, max(float(np.ptp(each.time)) for each in self.experiments)
        places = (np.arange(self.recipe.restarts) + 0.5) / self.recipe.restarts
        rng, knowledge = np.random.default_rng(self.recipe.seed), self.problem.knowledge
        for i, time_constant in enumerate(usual * max(span / 4 / usual, 4.0) ** places):
            varied = self.problem.constants if i % 2 else []
            guessed = [each.name for each in varied if each.name in knowledge.guesses]
            signs = {
                each.name: float(rng.choice([-1.0, 1.0]))
                for each in varied
                if np.isinf(knowledge.range_of(each)).all()
            }
            yield Draft(
                typical_sizes(self.problem, measured, time_constant),
                signs,
                Scheme(self.trials.first_step, degree=self.degrees[0]),
                {(name,): 0.25 * rng.standard_normal() for name in guessed},
            )

    def _explore(self) -> list[list[Attempt]]:
        """For each way of starting, the fits at growing horizons until any divergence."""
        n_rows, paths = len(self.data.record), list[list[Attempt]]()
        stages: list[int | None] = [*horizons(max(map(len, self.experiments))), None]
        early = stages if n_rows <= SHORT else stages[:3]
        # A measured transient can say more than any short stretch, so try without them too.
        ways: list[list[int | None]] = (
            [[None], early] if n_rows <= SHORT and stages[1:] else [early]
        )
        total = self.recipe.restarts * len(ways)
        for i, (draft, way) in enumerate((d, way) for d in self._drafts() for way in ways):
            with stage(0.7 * i / total, 0.7 * (i + 1) / total):
                paths += filter(None, [list(self.trials.shoot(draft, Starts(), way))])
            if paths and paths[-1][-1].is_final:
                break
        if later := stages[len(early) :]:
            ends = _distinct([path[-1] for path in paths if len(path) == len(early)])
            with stage(0.7, 1.0):
                paths += [[a, *self.trials.shoot(a.draft, a.starts, later)] for a in ends]
        return paths

    def _curved(self, finalists: Sequence[Attempt]) -> Attempt:
        """Bending the curves moves the hidden states, so see if the knots should follow."""
        train = self.trials.train
        if not self.problem.curves:
            return train(surveyed(finalists[0]), finalists[0].starts, finalists[0].redundancy)
        trials = [train(surveyed(each), each.starts, finalists[0].redundancy) for each in finalists]
        for _ in range(2):
            best, trials = min(trials, key=lambda each: each.misfit), []
            for draft in (best.draft, surveyed(best)):
                with suppress(DivergenceError):
                    trials.append(train(draft, best.starts, best.redundancy))
        return min(trials, key=lambda each: each.misfit)

    def _accurate(self, best: Attempt) -> Attempt:
        """Fit again with a better scheme, until halving its step would not change the run."""
        tried = {best.draft.scheme}
        while scheme := self.trials.scheme(best.draft, best.starts, None, self.recipe.tolerance):
            if scheme in tried:
                return best
            tried.add(scheme)
            best = self.trials.train(replace(best.draft, scheme=scheme), best.starts, best.ridge)
        self.data.notes.append(
            "The integration is not accurate: however short its step, halving it changes the "
            f"outputs by more than {self.recipe.tolerance:g} of their deviation. Look for a jump "
            "in the equations that the run slides along, or raise the tolerance."
        )
        return best

    def _between_samples(self, best: Attempt) -> Attempt:
        """The first shape of the inputs stands, unless another fits clearly better."""
        first = best
        for degree in self.degrees[1:]:
            draft = replace(best.draft, scheme=replace(best.draft.scheme, degree=degree))
            with suppress(DivergenceError):
                other = self.trials.train(draft, best.starts, best.ridge, brief=True)
                objective, ratio = other.outcome.objective, best.variance / other.variance
                evidence = objective.counts.sum() / objective.redundancy * np.log(ratio)
                best = other if ratio > 1.05 and evidence > 10 else best
        if best is first:
            return best
        return self._accurate(self.trials.train(best.draft, best.starts, best.ridge))

    def _in_parts(self, best: Attempt) -> Model:
        """A chaotic or an unstable plant leaves any model behind, however right it is."""
        assert best.horizon
        length, parts = best.horizon, list[tuple[Dataset, Columns]]()
        for each, columns in zip(self.experiments, self.known, strict=True):
            for at in (slice(k, k + length) for k in range(0, len(each) - length // 2, length)):
                parts.append((each[at], {name: column[at] for name, column in columns.items()}))
        stretches, known = zip(*parts[:: len(parts) // 24 + 1], strict=True)
        task = GreyBoxTask(self.recipe, list(stretches), self.problem, known)
        task.data.notes.append(
            "The plant is unstable or chaotic, so no run follows the record for long. The "
            f"equations were fitted to stretches of {length} samples."
        )
        return task.fit(whole=True)

    def _failure(self) -> WorkbenchError:
        wiring, objective = self.trials.objective(next(self._drafts()), Starts())
        for fault in faults(wiring, objective, objective.start, self.recipe.qde):
            return WorkbenchError(
                f"{fault} That is in the run from the starting values: give other guesses."
            )
        return DivergenceError(
            "The equations diverged from every start. Check their signs, or give guesses for the "
            "constants."
        )

    def _finished(self, best: Attempt) -> Model:
        outcome = best.outcome
        for fault in faults(best.wiring, outcome.objective, outcome.step.theta, self.recipe.qde):
            self.data.notes.append(f"{fault} The fitted run takes that root as 0.")
        self.data.notes.extend(unused_starts(self.known, outcome.objective))
        data = replace(
            self.data, channels=replace(self.channels, held=not best.draft.scheme.degree)
        )
        model = finish(self.recipe, data, LevenbergMarquardt(), outcome)
        assert model.training
        starts = outcome.step.theta[model.n_parameters :]
        names = undetermined(outcome.system, best.wiring.unknowns, outcome.objective.record, starts)
        findings = replace(
            model.findings, undetermined=tuple(names), varied=tuple(self.problem.varied)
        )
        training = replace(model.training, findings=findings)
        model = self._for_new_experiments(model, best) if self.problem.varied else model
        model = replace(model, system=_with_visited(model.system, best), training=training)
        return restricted(model, self.recipe.updated) if self.recipe.updated else model

    def _for_new_experiments(self, model: Model, best: Attempt) -> Model:
        """Without the state that told the training experiments apart."""
        wiring = Wiring(self.problem, self.channels, best.wiring.unknowns, training=False)
        values = {GROUP: model.system.parameters[GROUP].values}
        system, start = wiring.system(self.trials.longest).with_values(values), model.start
        if start:
            number = model.predictor.entries("discrete")[-1]
            start = replace(start, guide=np.delete(start.guide, number, axis=1))
        return pooled(replace(model, system=system, start=start))


def _distinct(attempts: list[Attempt]) -> list[Attempt]:
    """The best few that have not ended in the same minimum."""
    kept: list[Attempt] = []
    for each in sorted(attempts, key=lambda each: each.variance):
        if len(kept) < FINALISTS and not (kept and each.variance < 1.01 * kept[-1].variance):
            kept.append(each)
    return kept


def _with_visited(system: System, best: Attempt) -> System:
    """The system, with the ranges that the final curves are used over."""
    visited, (node, *others) = surveyed(best).visited, system.nodes
    block = best.wiring.unknowns.block
    curves = tuple(replace(knots, visited=visited[knots.name]) for knots in block.curves)
    return replace(system, nodes=(replace(node, block=replace(block, curves=curves)), *others))
