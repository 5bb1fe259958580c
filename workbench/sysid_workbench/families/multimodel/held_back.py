"""The number of local models and their validity, by the free run on rows that were held back.

The folds, the score and the lead that counts are those of `identify`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation import holdout
from sysid_workbench.families.multimodel.search import MAX_MODELS
from sysid_workbench.model.completion import completed, guide_of
from sysid_workbench.model.preparation import Data, prepare
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugins
from sysid_workbench.selection.trial import CrossValidator, Trial, screen
from sysid_workbench.selection.weights import CLEARLY, leads

if TYPE_CHECKING:
    from sysid_workbench.families.multimodel.recipe import MultiModel

ALLOWANCE = 1.0
"""The work for one fit to one fold."""
PATIENCE = 3
"""Growth ends after so many counts in a row that bring no clear gain."""


@dataclass(frozen=True, eq=False)
class Contest:
    """The `winner` among the values of a setting, and the `errors` of all that were tried.

    An error is the held-back RMSE in free run, as a share of the output's deviation. It is infinite
    where the fit failed.
    """

    winner: Any
    errors: Mapping[Any, float]


class HeldBack:
    """Judges variants of a `recipe` on the `data`, each of them once."""

    def __init__(self, recipe: "MultiModel", data: Data) -> None:
        if option(recipe.validity, "residual"):
            raise WorkbenchError(
                'n_models="auto" compares free runs, and a model with the validity '
                f'"{recipe.validity.name}" has none. Give n_models a number.'
            )
        prepared = prepare(data)
        experiments, std = prepared.experiments, prepared.channels.y.std
        folds = [holdout.single(experiments, holdout.LONG)]
        if sum(map(len, experiments)) <= holdout.LONG or prepared.channels.spacing:
            folds = holdout.rotating(experiments, 3)
        drifting = np.zeros(len(std), dtype=bool)
        guide = guide_of(data)
        self.validator = CrossValidator(folds, std, np.inf, prepared.knowledge, drifting, guide)
        self.recipe = recipe
        if recipe.nk is None:
            self.recipe = replace(recipe, nk=prepare(completed(data, guide)).delays())
        self._trials: dict[str, Trial] = {}

    def count(self) -> Contest:
        """From one local model on, a larger count takes over whenever it is clearly ahead."""
        trials, best = dict[int, Trial](), 1
        for n in range(1, MAX_MODELS + 1):
            if n > best + PATIENCE:
                break
            with progress.stage(1 - 0.8 ** (n - 1), 1 - 0.8**n, f"Trying {n} local models"):
                trials[n] = self._tried(n_models=n)
            best = n if self._beats(trials[n], trials[best]) else best
        return self._contest(best, trials)

    def validity(self, n_models: int) -> Contest:
        """Of those that can run free, the recipe's own stands unless another is clearly ahead."""
        own = self.recipe.validity
        trials = {own.name: self._tried(n_models=n_models)}
        for name, cls in plugins("validity").items():
            if name != own.name and not option(cls, "residual"):
                progress.report(len(trials) / len(plugins("validity")))
                trials[name] = self._tried(n_models=n_models, validity=name)
        best = min(trials, key=lambda name: self._error(trials[name]))
        return self._contest(
            best if self._beats(trials[best], trials[own.name]) else own.name, trials
        )

    def _tried(self, **settings: Any) -> Trial:
        if (key := repr(settings)) not in self._trials:
            try:
                recipe = replace(self.recipe, **settings)
            except WorkbenchError as error:  # The plugin does not go with the other settings.
                return Trial(self.recipe, fault=str(error))
            with progress.stage(0.0, 0.0):
                self._trials[key] = screen(Trial(recipe), self.validator, ALLOWANCE, [np.inf] * 3)
        return self._trials[key]

    def _error(self, tried: Trial) -> float:
        if tried.fault or tried.estimates is None:
            return np.inf
        return self.validator.error(tried.estimates, self.validator.measured)

    def _beats(self, new: Trial, old: Trial) -> bool:
        if new.fault or new.estimates is None:
            return False
        if old.fault or old.estimates is None:
            return True
        return leads(self.validator, new.estimates, old.estimates, CLEARLY)

    def _contest(self, winner: Any, trials: Mapping[Any, Trial]) -> Contest:
        if fault := trials[winner].fault:
            raise WorkbenchError(
                f"No model of these settings could be judged on held-back rows. {fault}"
            )
        return Contest(winner, {key: self._error(tried) for key, tried in trials.items()})
