"""The user's own equations in a search: their model stands unless the search clearly beats it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, PluginError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation import holdout
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Informed
from sysid_workbench.registry.loading import plugin, plugins
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial
from sysid_workbench.selection.weights import CLEARLY, Weighed, leads

SETTING = "qde"
"""The name of every setting that takes equations."""


def family_of_equations() -> str:
    """Returns the name of the first family that takes equations."""
    for name, cls in plugins("family").items():
        if SETTING in settings_of(cls):
            return name
    raise PluginError("No installed family takes equations.")


def fitted(equations: Any, experiments: Sequence[Dataset], known: Knowledge) -> Model:
    """Returns the model of the `equations`, or of a recipe that holds them, on all the data."""
    if getattr(equations, "kind", None) != "family":
        equations = plugin("family", family_of_equations(), **{SETTING: equations})
    elif SETTING not in settings_of(equations):
        raise WorkbenchError(f'A recipe of the family "{equations.name}" holds no equations.')
    with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
        model: Model = equations.fit(experiments, **known.given)
    for name in (name for name in experiments[0].outputs if name not in model.outputs):
        raise WorkbenchError(
            f'The equations do not determine the output "{name}", so they cannot be compared with '
            "models that do. Add its equation, or leave it out of the data."
        )
    return model


def cross_validated(search: Search, model: Model) -> Trial:
    """Returns the trial of the `model`'s recipe on the folds of the `search`.

    Those of a long record cut its experiments apart, and with them what the recipe knows of each.
    So many rows hardly flatter a few constants, and the model then runs as it stands.
    """
    folds, runs, tried = search.validator.folds, [], Trial(model.recipe, (model,))
    try:
        for i, fold in enumerate(folds):
            with progress.stage(i / len(folds), (i + 1) / len(folds)):
                data = Informed(fold.train, search.known)
                runs.append(
                    fold.estimates(model.recipe.estimate(data) if refits(search) else model)
                )
    except Cancelled:
        raise
    except WorkbenchError as error:
        return replace(tried, fault=str(error))
    return replace(tried, estimates=np.concatenate(runs))


def refits(search: Search) -> bool:
    """Whether the equations are fitted anew to each fold."""
    return search.n_rows <= holdout.LONG


def objection(search: Search, weighed: Weighed, own: Trial) -> str:
    """Why the equations' `own` trial does not stand against the credible ones; empty if it does."""
    if own.estimates is None:
        return f"The equations could not be judged on held-back rows. {own.fault}"
    folds, runs = (
        search.validator,
        [t.estimates for t in weighed.credible if t.estimates is not None],
    )
    if not runs or not leads(folds, theirs := np.median(runs, axis=0), own.estimates, CLEARLY):
        return ""
    ratio = folds.error(own.estimates, folds.measured) / folds.error(theirs, folds.measured)
    return (
        f"The equations leave {ratio:.3g} times the held-back error of the best model, so they "
        "miss something that the data show."
    )


def chosen(search: Search, own: Trial) -> Model:
    """Returns the equations' model, with its error on held-back rows."""
    model, folds = own.models[0], search.validator
    if not (model.training and refits(search)) or own.estimates is None:
        return model
    unseen = folds.rmse(own.estimates, folds.measured)
    return replace(model, training=replace(model.training, unseen=unseen))
