"""One model that answers as a committee does, by learning from its runs on new inputs."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError
from sysid_workbench.estimation import holdout
from sysid_workbench.estimation.surrogates import surrogates
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.model import Model
from sysid_workbench.selection import trial
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial

ROWS = 6000
"""About how many new rows the committee answers."""
STRAY = 1.5
"""By how many times a pupil's error on the real data may exceed that of the better members."""
NUDGE = 0.2
"""Wholly new inputs soon drive a slow plant far from all that the committee has seen. So half of
its lessons have its own inputs, with this share of others."""


def distilled(
    search: Search, members: Sequence[Trial], others: Sequence[Model]
) -> tuple[int, Model] | None:
    """Of `members` with one model each, the place of the one that learns best, and its model.

    The `others` vote too.
    """
    teacher = Committee((*(tried.models[0] for tried in members), *others), search.arx)
    rows = int(ROWS * min(search.effort, 1) ** 0.5)
    real = [data.replace(y=teacher.free_run(data)) for data in search.experiments]
    lessons = real + _answered(teacher, search, rows, np.random.default_rng(0))
    exam = real + _answered(teacher, search, rows // 2, np.random.default_rng(1))
    validator = replace(search.validator, folds=[holdout.Fold(lessons, exam, slice(None))])
    better = [replace(t, errors=(validator.whole_error(t.models[0]),)) for t in members]
    better = sorted(better[: len(members) // 2 + 1], key=lambda t: t.errors)
    limit = STRAY * max(search.validator.whole_error(t.models[0]) for t in better)

    def sound(trials: Sequence[Trial]) -> list[Trial]:
        kept = [t for t in trials if not (search.fault(t) or search.diverges(t.models[0]))]
        return [t for t in kept if search.validator.whole_error(t.models[0]) <= limit]

    # The nearest learn soonest, and the largest can learn most.
    largest = sorted(better, key=lambda t: -t.models[0].n_parameters)
    pupils, ranked = list(dict.fromkeys([*better[:2], *largest[:2]])), sound(better[:2])
    for share in (0.025, 0.06):
        taught = search.run(
            trial.refine, [(each, validator, share * search.budget) for each in pupils]
        )
        ranked = sorted(ranked + sound(taught), key=lambda t: t.errors)
        pupils = ranked[:1]
    if not ranked:
        return None
    source = [tried.recipe for tried in members].index(ranked[0].recipe)
    return source, ranked[0].models[0]


def _answered(
    teacher: Committee, search: Search, n_rows: int, rng: np.random.Generator
) -> list[Dataset]:
    """Experiments with new inputs, and the teacher's free runs as outputs.

    Outside the outputs' training range the teacher knows nothing, and leaves a gap.
    """
    scale, longest, found = teacher.channels.y, max(search.experiments, key=len), []
    u = longest.u[~np.isnan(longest.u).any(axis=1)]
    count = int(np.clip(n_rows // len(u), 2 if search.slow else 1, 12))
    for i, other in enumerate(surrogates(u, count, rng)):
        nudged = search.slow and i % 4 in (0, 3)  # One spliced and one shuffled in each four.
        inputs = u + NUDGE * (other - u.mean(axis=0)) if nudged else other
        with suppress(DivergenceError):
            with warnings.catch_warnings(action="ignore"):
                y = teacher.simulate(inputs)
            y[(y < scale.across(-0.1)) | (y > scale.across(1.1))] = np.nan
            found.append(longest[: len(u)].replace(u=inputs, y=y))
    return found
