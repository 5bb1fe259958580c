"""From the credible candidates to the models that a user gets, fitted to all the data."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.estimation import holdout
from sysid_workbench.model.baseline import with_baseline
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.completion import with_guide
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Informed
from sysid_workbench.selection import trial
from sysid_workbench.selection.dispatch import results
from sysid_workbench.selection.distillation import distilled
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial


def single_model(search: Search, tried: Trial, unseen: Array | None, finish: bool = True) -> Model:
    """The candidate fitted to all the data; without `finish`, as it stands."""
    if tried is search.reference:
        return with_baseline(search.described, search.comparison)
    if tried is search.baseline:
        return _dressed(search, search.arx, unseen)
    if finish and not search.long and (model := _by_its_recipe(search, tried)):
        return _dressed(search, model, unseen)
    model = (_refitted(search, [tried])[0] if finish else tried).models[0]
    return _dressed(search, trial.completed(model, search.experiments, search.validator), unseen)


def committee(
    search: Search, members: Sequence[Trial], unseen: Array | None
) -> tuple[Trial, Committee]:
    """The `members`, each fitted to all the data, after the one that `best_single` comes from."""
    sources = [t for t in members if t is not search.reference]
    rivals = _refitted(search, sources)
    jobs = [(tried.models[0], search.experiments, search.validator) for tried in rivals]
    models = list(results(trial.completed, jobs, search.n_jobs))
    own = [search.described] if search.reference in members else []
    place, taught = distilled(search, rivals, own) or (0, rivals[0].models[0])
    single = _dressed(search, trial.completed(taught, search.experiments, search.validator), unseen)
    return sources[place], Committee(tuple(with_baseline(m, None) for m in own + models), single)


def _refitted(search: Search, members: Sequence[Trial]) -> list[Trial]:
    """Each member with one model of all the data: fitted anew or, on a long record, trained on.

    Where that ends in a poor minimum or is unstable, the best of its folds' models stands in.
    """
    whole = holdout.Fold(search.experiments, search.experiments, slice(None))
    validator = replace(search.validator, folds=[whole], most=np.inf)
    if search.long:
        again = search.run(trial.refine, [(t, validator, 0.1 * search.budget) for t in members])
    else:
        jobs = [(Trial(t.recipe), validator, 1.5 * search.allowance, [np.inf]) for t in members]
        again = search.run(trial.screen, jobs)
    found = []
    for tried, new in zip(members, again, strict=True):
        sound = not new.fault and _is_sound(search, tried, new.models[0])
        best = new.models[0] if sound else min(tried.models, key=search.validator.whole_error)
        found.append(replace(tried, models=(best,)))
    return found


def _by_its_recipe(search: Search, tried: Trial) -> Model | None:
    """That trains the plant together with its noise model."""
    if not hasattr(tried.recipe, "estimate"):  # A plugin need not inherit from `Family`.
        return None
    try:
        with progress.stage(0.0, 0.0), warnings.catch_warnings(action="ignore"):
            recipe = tried.models[0].recipe if search.is_budgeted else tried.recipe
            data = Informed(search.experiments, search.known)
            model = with_guide(recipe, recipe.estimate, data, search.validator.guide)
    except Cancelled:
        raise
    except WorkbenchError:
        return None
    return model if _is_sound(search, tried, model) else None


def _is_sound(search: Search, tried: Trial, model: Model) -> bool:
    """Whether a new fit of a candidate is as stable as those that were validated, and as good."""
    validator = search.validator
    errors = [validator.whole_error(each) for each in (model, *tried.models)]
    return bool(errors[0] <= trial.SLACK * np.median(errors[1:])) and not (
        search.is_unstable(validator.probed(tried, model))
        or validator.contradicts(model)
        or search.diverges(model)
    )


def _dressed(search: Search, model: Model, unseen: Array | None) -> Model:
    """With the range, baseline and notes of all the data, and its error on `unseen` rows."""
    whole, own = search.arx.channels, model.channels
    u, y = (replace(s, low=w.low, high=w.high) for s, w in ((own.u, whole.u), (own.y, whole.y)))
    notes = tuple(dict.fromkeys([*search.arx.notes, *model.notes]))
    training = model.training and replace(model.training, notes=notes, unseen=unseen)
    model = replace(
        model, channels=replace(own, u=u, y=y, spacing=whole.spacing), training=training
    )
    return with_baseline(model, search.comparison)
