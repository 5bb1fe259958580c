"""On a long record, the leaders get more steps on more rows, and grow while that helps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sysid_workbench.estimation import work
from sysid_workbench.model.model import Model
from sysid_workbench.registry.kinds import option
from sysid_workbench.selection import trial
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial

GAIN = 0.995
"""Refinement ends near the noise, where a little gain is much of the model's own error."""


def refine_leaders(search: Search) -> None:
    """Ever fewer get ever more work. Then the leader goes on, and so does the best that can be
    enlarged, each until no way of doing so has gained."""
    for count, share in ((6, 0.015), (3, 0.03)):
        near = _near(search, search.leaders(count), 4.0)
        _refine(search, near, [t.models[0] for t in near], share)
    failures: Counter[Trial] = Counter()
    while search.spent < 0.85 * search.budget:
        near = _near(search, search.leaders(6), 2.0)
        ways = {t: [*_enlarged(t.models[0]), t.models[0]] for t in near}
        wanted = dict.fromkeys(near[:1] + [t for t in near if ways[t][1:]][:1])
        if not (going := [t for t in wanted if failures[t] < len(ways[t])]):
            break
        models, share = [ways[t][failures[t]] for t in going], 0.06 / max(search.effort, 1) ** 0.5
        for before, after in zip(going, _refine(search, going, models, share), strict=True):
            gained = search.error(after) < GAIN * search.error(before)
            failures[after] = 0 if gained else failures[before] + 1
    linear = _near(search, search.ranked(linear=True)[:1], 2.0)
    _refine(search, linear, [t.models[0] for t in linear], 0.005)


def _near(search: Search, ranked: Sequence[Trial], factor: float) -> list[Trial]:
    limit = factor * min(map(search.error, ranked), default=0.0)
    return [t for t in ranked if search.error(t) < limit and t is not search.baseline]


def _enlarged(model: Model) -> list[Model]:
    method = option(model.recipe, "enlarged")
    return list(method(model)) if method else []


def _refine(
    search: Search, trials: Sequence[Trial], models: Sequence[Model], share: float
) -> list[Trial]:
    """Train a model in place of each trial. Returns the better of the two, which stays."""
    jobs, kept, allowance = [], [], share * search.budget
    for model in models:
        rows = allowance / 80 / work.per_step(model.system, 10**6) * 10**6
        validator = replace(search.validator, folds=[search.held_back(int(rows))])
        jobs.append((Trial(model.recipe, (model,)), validator, allowance))
    for before, after in zip(trials, search.run(trial.refine, jobs), strict=True):
        search.supersede(before, after)  # So that it is known as a candidate when it is judged.
        kept.append(min(before, after, key=search.error))
        search.supersede(after, kept[-1])
    return kept
