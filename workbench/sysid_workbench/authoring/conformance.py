"""`check_plugin`: the declaration, then the plugin's own method, then real fits."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sysid_workbench.authoring.blocks import check_block
from sysid_workbench.authoring.controllers import check_controller
from sysid_workbench.authoring.kinds import CHECKS
from sysid_workbench.authoring.readers import check_reader
from sysid_workbench.authoring.rigs import check_rig
from sysid_workbench.authoring.trial import Trial, close, require, same, simulated
from sysid_workbench.data import Dataset
from sysid_workbench.data.reading import Source
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.families.fuzzy import FuzzyModel
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.families.neural import NeuralModel
from sysid_workbench.model import saving
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import lags_for
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.model.structures import foreign_nodes
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import checked, describe, plugins, registry, resolve
from sysid_workbench.registry.problems import Candidate, SearchProblem


@dataclass(frozen=True, repr=False)
class Conformance:
    """The checks that a plugin has passed."""

    plugin: str
    passed: tuple[str, ...]

    def __repr__(self) -> str:
        return f"The {self.plugin} passes: {', '.join(self.passed)}."


def check_plugin(plugin: Any, data: Dataset | Source | None = None) -> Conformance:
    """Returns the checks passed by a plugin that keeps its protocol, and works in a fit.

    Parameters
    ----------
    plugin : a plugin class, or an instance with the settings to check
        It need not be registered, and is not registered afterwards unless it was before.
    data : Dataset, path or bytes, optional
        The record to fit, for a plugin that suits only certain data. By default, simulated ones.
        For a reader, a file in its format; without one, it is checked only on other files.
        A rig takes none, and is checked on its simulator: no real plant is ever opened.

    Raises
    ------
    PluginError
        At the first check that fails, saying what to fix.
    """
    if isinstance(plugin, str):
        raise WorkbenchError(f'Give the plugin itself, as in wb.plugin(kind, "{plugin}").')
    cls = checked(plugin if isinstance(plugin, type) else type(plugin))
    if cls.kind == "reader":
        trial = Trial(resolve(cls.kind, plugin), simulated(1))
        _check_declaration(trial)
        check_reader(trial, data)
        return Conformance(describe(cls), tuple(trial.passed))
    if not (data is None or isinstance(data, Dataset)):
        raise WorkbenchError("data must be a Dataset, as in wb.Dataset(u, y).")
    trial = Trial(resolve(cls.kind, plugin), simulated(1) if data is None else data)
    with warnings.catch_warnings(action="ignore"), _registered(cls):
        _check_declaration(trial)
        apart = {"controller": check_controller, "panel": _check_panel, "rig": check_rig}
        if check := apart.get(cls.kind):
            check(trial)
            return Conformance(describe(cls), tuple(trial.passed))
        if cls.kind in CHECKS:
            CHECKS[cls.kind](trial)
        for recipe in _recipes(trial):
            _check_fit(trial, recipe, trial.data)
            if data is None:
                with trial.unless_refused(), trial.check("several channels"):
                    recipe.fit(simulated(2))
    return Conformance(describe(cls), tuple(trial.passed))


@contextmanager
def _registered(cls: Any) -> Iterator[None]:
    """Loading a model finds its plugins by name."""
    named = registry().classes[cls.kind]
    before, named[cls.name] = named.get(cls.name), cls
    try:
        yield
    finally:
        if before is None:
            del named[cls.name]
        else:
            named[cls.name] = before


def _check_declaration(trial: Trial) -> None:
    with trial.check("declaration"):
        require(
            trial.plugin.__dataclass_params__.frozen,
            "Decorate it with @dataclass(frozen=True): many fits may share one instance.",
        )
        for field in dataclasses.fields(trial.plugin):
            require(
                field.name not in ("kind", "name", "needs", "offers", "residual"),
                f"{field.name} is declared as a setting. Annotate it with ClassVar, or not at all.",
            )


def _check_panel(trial: Trial) -> None:
    from sysid_workbench.authoring.panels import check_panel  # The widgets are slow to import.

    check_panel(trial)


def _recipes(trial: Trial) -> list[ModelRecipe]:
    """The recipes in which to try the plugin: for each family, the first that suits it."""
    kind = trial.plugin.kind
    if kind == "family":
        return [trial.plugin]
    multimodel = partial(MultiModel, order_for="record")  # The clusters are short.
    families: list[list[Callable[..., ModelRecipe]]] = [[multimodel]]
    if kind == "rule_builder":
        families = [[partial(FuzzyModel, loops=3)]]
    elif kind == "structure":
        families.append([partial(NeuralModel, layers=(2,), restarts=1)])
    else:
        families[0] += [partial(multimodel, structure=name) for name in plugins("structure")]
    recipes, reasons = [], []
    for family in families:
        for make in family:
            try:
                recipes.append(_brief(make(**{kind: trial.plugin})))
                break
            except WorkbenchError as error:
                reasons.append(str(error))
    with trial.check("declaration"):
        require(recipes, f"No recipe accepts it. {''.join(reasons[:1])}")
    return recipes


def _brief(recipe: ModelRecipe) -> ModelRecipe:
    """A few steps of training show a fault as well as many do."""
    if (
        isinstance(recipe, MultiModel)
        and recipe.trainer is None
        and recipe.chosen_trainer().name == "lm"
    ):
        return dataclasses.replace(recipe, trainer=LevenbergMarquardt(iterations=3))
    return recipe


def _check_fit(trial: Trial, recipe: ModelRecipe, data: Dataset) -> None:
    with trial.check("fit"):
        model = recipe.fit(data)
        require(isinstance(model, Model), "estimate() must return finish(self, data, ...).")
    _check_own_blocks(trial, model)
    if recipe is trial.plugin:
        _check_family(trial, model)
    with trial.check("fit"):
        predicted = model.predict(data)
    with trial.check("repeatable"):
        require(
            same(recipe.fit(data).predict(data), predicted),
            "Two fits with one seed differ. Draw no random numbers, except from a given rng.",
        )
    with trial.check("no look-ahead"):
        k, u, y = len(data) * 3 // 4, data.u.copy(), data.y.copy()
        u[k + 1 :], y[k:] = np.nanmean(u, axis=0), np.nanmean(y, axis=0)
        require(
            close(model.predict(data.replace(u=u, y=y))[: k + 1], predicted[: k + 1]),
            "The prediction of y[k] changes with y[k] or with later samples. Read only the past.",
        )
    with trial.check("save and load"):
        loaded = saving.loads(saving.dumps("model", model), "model")
        require(
            close(loaded.predict(data), predicted),
            "A loaded model predicts differently. Only the dataclass's fields are saved, so keep "
            "in them everything that the plugin depends on.",
        )


def _check_own_blocks(trial: Trial, model: Model) -> None:
    """Check the blocks that a structure or a family brings with it."""
    for node in foreign_nodes(model.system):
        x = trial.rng.standard_normal((20, len(node.inputs)))
        symbolic = hasattr(node.block, "symbolic")
        check_block(trial, node.block, x, model.system.values(node), symbolic)


def _check_family(trial: Trial, model: Model) -> None:
    family = trial.plugin
    with trial.check("description"):
        require(model.recipe == family and model.description, "Pass the recipe itself to finish().")
    if option(family, "views"):
        with trial.check("views"):
            for view in family.views(model):
                require(view.make() is not None, f'The view "{view.name}" makes nothing.')
    if option(family, "candidates"):
        with trial.check("candidates"):
            problem = SearchProblem(model.channels, lags_for(model.channels, 2, 2, 1), 0, trial.rng)
            offers = [
                c.recipe if isinstance(c, Candidate) else c for c in family.candidates(problem)
            ]
            require(
                offers and all(type(each) is type(family) for each in offers),
                "candidates() must return recipes of this family, as from dataclasses.replace.",
            )
