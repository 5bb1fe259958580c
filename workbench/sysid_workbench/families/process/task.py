"""One fit of a process model: for each output, the simplest paths that the data support."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.errors import DivergenceError
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.least_squares import LeastSquares, LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.rest import with_rests
from sysid_workbench.estimation.training import Outcome, Run
from sysid_workbench.families.process.guessing import Guesser
from sysid_workbench.families.process.paths import Form, Path
from sysid_workbench.families.process.sampling import (
    MAX_DELAY,
    level_group,
    paths_of,
    system_of,
    window,
)
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, check_size, from_rest, prepare
from sysid_workbench.progress import stage

TRAINER = LevenbergMarquardt(iterations=25, ridge=0.01, tolerance=5e-3, damping=1e-6)
EXACT = 1e-8
"""Scaled variances below this count as equal."""
WEAK, MAIN = 0.002, 0.2
"""The shares of its output's variance below which a path keeps the simplest form, and above which
it may integrate."""


@dataclass(frozen=True)
class Fit:
    """The `paths` of each output with its level, and their `errors` on the real rows."""

    paths: list[list[Path]]
    levels: list[float]
    outcome: Outcome
    errors: Array

    @property
    def size(self) -> float:
        """The parameters. Oscillation and integration must earn their place, and a pole slower than
        the record is long is no simple form."""
        paths, n = [path for own in self.paths for path in own], len(self.errors)
        forms = sum(p.form.order + p.form.zero + 0.5 * p.form.oscillating for p in paths)
        slow = sum(max(p.taus, default=0) > 2 * n for p in paths)
        return forms + 0.5 * sum(p.form.integrator for p in paths) + slow

    @cached_property
    def is_white(self) -> bool:
        """Whether the errors' means over short and long stretches scatter no more than noise's."""
        errors = self.errors[np.isfinite(self.errors)]
        for length in (2, 8, 32)[: 1 + (len(errors) > 40) + (len(errors) > 160)]:
            means = errors[: len(errors) // length * length].reshape(-1, length).mean(axis=1)
            excess = length * np.mean(means**2) / (np.mean(errors**2) + EXACT) - 1
            if excess > 2 * np.sqrt(2 / len(means)):
                return False
        return True

    def is_better(self, other: "Fit") -> bool:
        """By BIC, with correlated errors counted as fewer independent ones.

        Any further term can take up some of a plant's nonlinearity or drift. So unless it brings
        the errors towards white noise, it must also matter in practice.
        """
        both = np.isfinite(self.errors + other.errors)
        own, theirs = (np.mean(fit.errors[both] ** 2) + EXACT for fit in (self, other))
        now, before = (fit.outcome.objective.redundancy for fit in (self, other))
        told = max(both.sum() / (now if own < theirs else before), 6.0)
        evident = told * np.log(theirs / own) > np.log(both.sum()) * (self.size - other.size)
        whitens = now < max(2.0, before / 3) or own < theirs / 30
        matters = theirs > max(2 * own, own + 0.003)
        return bool(evident and (whitens or matters or self.size <= other.size))


class ProcessTask:
    def __init__(self, recipe: Any, data: Data) -> None:
        self.recipe, experiments = recipe, experiments_of(data)
        if recipe.at_rest is not None:
            experiments = [from_rest(each, recipe.at_rest) for each in experiments]
        self.data = prepare(experiments)
        if recipe.at_rest is not None or all(map(_is_step_test, experiments)):
            self.data = replace(self.data, knowledge=Knowledge(at_rest=0.0))
        channels = self.channels = self.data.channels
        self.record = with_rests(self.data.record, self.data.rests)
        self.edges = np.cumsum([len(each) + 1 for each in experiments])[:-1]
        at_rest = [first in self.data.rests for first in (0, *self.edges)]
        self.guesser = Guesser(
            [channels.u.apply(e.u) for e in experiments], at_rest, recipe.dead_time
        )
        varying = np.flatnonzero(channels.u.low < channels.u.high).tolist()
        self.inputs: list[int | None] = [*varying] or [None]
        self.forms = list(self._forms())
        check_size(4 * len(self.inputs) + 1, len(self.data.record.complete([])))

    def fit(self, brief: bool = False) -> Model:
        n_outputs, fits = len(self.channels.y.names), []
        for i in range(n_outputs):
            with stage(0.9 * i / n_outputs, 0.9 * (i + 1) / n_outputs, "Choosing the form"):
                fits.append(self._search(i))
        with stage(0.9, 1.0, "Fitting"):
            paths, levels = [fit.paths[0] for fit in fits], [fit.levels[0] for fit in fits]
            trainer = replace(TRAINER, iterations=100, tolerance=1e-7)
            near = self._fit(paths, levels, self.record, trainer)
            whole = self._fit(near.paths, near.levels, self.record, trainer, mirrored=True)
            most = self.guesser.most_delay
            if any((path.delay or 0) > most - 1 for own in whole.paths for path in own):
                self.data.notes.append(
                    f"A dead time is at its limit of {most} samples: half the record, and at most "
                    f"{MAX_DELAY}. Log for longer, or resample to a longer step."
                )
            return finish(self.recipe, self.data, trainer, whole.outcome, brief=brief)

    def _forms(self) -> Iterator[Form]:
        """Those that the settings allow, smallest first. Given poles leave out what is not
        asked."""
        recipe, driven = self.recipe, self.inputs != [None]
        extras = (False, True) if recipe.poles is None and driven else (False,)
        for integrator, poles, zero, oscillating in product(
            extras if recipe.integrator is None else [recipe.integrator],
            range(4) if recipe.poles is None else [recipe.poles],
            extras if recipe.zero is None else [recipe.zero and driven],
            (False, True) if recipe.oscillating is None else [recipe.oscillating],
        ):
            if poles + integrator and poles >= 2 * oscillating:
                yield Form(poles, oscillating, zero, integrator)

    def _search(self, output: int) -> Fit:
        record = Record(self.record.u, self.record.y[:, [output]], None, self.record.weight)
        targets = self.guesser.shares(self.inputs, self._split(self.data.record.y[:, output]))
        best = self._first(targets, record, None)
        # Among a few pulses, a long delay can match by chance.
        for reach in (self.guesser.longest // 20, 0):
            if not best.is_white and any((path.delay or 0) > reach + 1 for path in best.paths[0]):
                with suppress(DivergenceError):
                    other = self._first(targets, record, reach)
                    best = other if other.is_better(best) else best
        for i in np.argsort([-self._share(path) for path in best.paths[0]]).tolist():
            tried = {best.paths[0][i].form}
            while not best.is_white and (better := self._grown(best, i, record, tried)):
                best = better
        return best

    def _first(self, targets: Sequence[Sequence[Array]], record: Record, reach: int | None) -> Fit:
        """The simplest form, from guesses whose delays are within any `reach`."""
        pairs = zip(self.inputs, targets, strict=True)
        paths = [self.guesser.best(self.forms[0], Path(j, (1.0,)), own, reach) for j, own in pairs]
        best = self._fit([list(map(self._plausible, paths))], [0.0], record)
        for i, path in enumerate(paths if paths[1:] else ()):  # Each anew, beside the others.
            best = best if best.is_white else self._best_with(best, i, [path.form], record, reach)
        return best

    def _grown(self, start: Fit, i: int, record: Record, tried: set[Form]) -> Fit | None:
        """The best with one more term in path i or, if that is no better, with two."""
        share = self._share(path := start.paths[0][i])
        for more in (1, 2)[: (share > WEAK) + (share > MAIN)]:
            forms = [
                form
                for form in self.forms
                if 0 <= form.order + form.zero - path.form.order - path.form.zero <= more
                and (share > MAIN or form.integrator == path.form.integrator)
                and form not in tried
            ]
            tried.update(forms)
            if (best := self._best_with(start, i, forms, record)) is not start:
                return best
        return None

    def _best_with(
        self, start: Fit, i: int, forms: list[Form], record: Record, reach: int | None = None
    ) -> Fit:
        """The start, unless it is better with path i in one of these forms."""
        best, paths, path = start, [*start.paths[0]], start.paths[0][i]
        left = self._split(record.y[:, 0] if path.input is None else start.errors[:, 0])
        targets = [e + run for e, run in zip(left, self.guesser.response(path), strict=True)]
        for form in forms:
            paths[i] = self._plausible(self.guesser.best(form, path, targets, reach))
            with suppress(DivergenceError):
                fit = self._pruned(self._fit([paths], start.levels, record), i, record)
                best = fit if fit.is_better(best) else best
        return best

    def _pruned(self, fit: Fit, i: int, record: Record) -> Fit:
        """Without the poles of path i that are far faster than the samples."""
        paths, path = [*fit.paths[0]], fit.paths[0][i]
        paths[i] = replace(
            path, taus=(*path.taus[:1], *(tau for tau in path.taus[1:] if tau > 0.2))
        )
        if paths[i] != path and paths[i].form in self.forms:
            return self._fit([paths], fit.levels, record)
        return fit

    def _fit(
        self,
        paths: list[list[Path]],
        levels: list[float],
        record: Record,
        trainer: LevenbergMarquardt = TRAINER,
        mirrored: bool = False,
    ) -> Fit:
        """A dead time moves only within a window, so fit again around one that nears its edge."""
        held, groups = self.channels.held, list(map(level_group, range(len(levels))))
        for _ in range(12):
            system = system_of(paths, levels, len(self.channels.u.names), held, mirrored)
            linear = Objective(system, record, measured=False, free=groups)
            theta = next(LeastSquares(0.01).steps(linear)).theta
            objective = Objective(linear.system(theta), record, measured=False)
            objective.start[system.n_parameters :] = theta[len(groups) :]
            outcome = Run(trainer, objective).advance().outcome(stable=False)
            levels = [float(outcome.system.parameters[name].values[0]) for name in groups]
            found = paths_of(outcome.system)
            pairs = [
                pair for a, b in zip(paths, found, strict=True) for pair in zip(a, b, strict=True)
            ]
            paths = [[self._kept(path) for path in own] for own in found]
            tidy = trainer is TRAINER or all(self._kept(b).taus == b.taus for _, b in pairs)
            if tidy and all(self._is_settled(*pair) for pair in pairs):
                break
        errors = objective.errors(outcome.step.theta)
        return Fit(
            paths, levels, outcome, errors if record.weight is None else errors[record.weight == 1]
        )

    def _is_settled(self, centre: Path, found: Path) -> bool:
        delays, shift = window(centre, self.channels.held), 0.0 if self.channels.held else 0.5
        delay = (found.delay or 0.0) - shift
        inside = (delay > delays.start or delays.start <= -shift) and delay < delays.stop
        return bool(inside or found.delay is None or centre.delay >= self.guesser.most_delay)

    def _kept(self, path: Path) -> Path:
        """Tidied, unless that would take away an oscillation which was asked for."""
        path = path if self.recipe.oscillating else path.tidied()
        return replace(path, delay=path.delay and min(path.delay, self.guesser.most_delay))

    def _plausible(self, path: Path) -> Path:
        """A path that does next to nothing has found its delay by chance."""
        return replace(path, delay=0.2) if path.delay and self._share(path) < WEAK else path

    def _share(self, path: Path) -> float:
        if len(self.inputs) == 1:
            return 1.0
        return float(np.concatenate(self.guesser.response(path)).var())

    def _split(self, column: Array) -> Sequence[Array]:
        return [part[:-1] for part in np.split(np.append(column, np.nan), self.edges)]


def _is_step_test(data: Dataset) -> bool:
    """Whether the inputs make a few moves, before the first of which the outputs stand still."""
    moves = np.flatnonzero((np.abs(np.diff(data.u, axis=0)) > 0).any(axis=1))
    if not 0 < len(moves) <= min(10, len(data) / 20) or np.isnan(data.y[0]).any():
        return False
    before = np.nan_to_num(data.y[: moves[0] + 1] - data.y[0])
    if len(before) < 4:
        return True
    noise = np.nanmedian(np.abs(np.diff(data.y, 2, axis=0)), axis=0) / 1.65
    early, late = (part.mean(axis=0) for part in np.array_split(before, 2))
    allowed = 7 * noise / np.sqrt(len(before)) + 3e-3 * np.nanstd(data.y, axis=0)
    return bool((np.abs(late - early) < allowed).all())
