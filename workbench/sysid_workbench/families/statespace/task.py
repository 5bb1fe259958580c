"""One fit of a state-space model: the linear core first, and then its units from zero effect."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.saturation import saturation
from sysid_workbench.estimation.subspace import subspace_starts
from sysid_workbench.estimation.training import Outcome, objective_for, race, train
from sysid_workbench.families.statespace.wiring import Weights
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, check_size, prepare
from sysid_workbench.progress import stage

if TYPE_CHECKING:
    from sysid_workbench.families.statespace.recipe import StateSpaceModel

LINEAR = LevenbergMarquardt(
    iterations=30, tolerance=1e-2, damping=1e-6, correlated=True, geodesic=True
)
NONLINEAR = LevenbergMarquardt(iterations=150, correlated=True, geodesic=True)
MAX_CHOSEN = 16


class StateSpaceTask:
    def __init__(
        self, recipe: "StateSpaceModel", data: Data, allowance: Allowance | None = None
    ) -> None:
        self.recipe, self.allowance, self.data = recipe, allowance, prepare(data)
        self.record = self.data.record
        if not self.record.u.size:
            raise WorkbenchError(
                "A state-space model needs an input. For a series, use MultiModel."
            )
        delays = self.data.delays() if recipe.nk is None else recipe.nk
        self.lags, self.limits = self.data.lags(1, 1, delays), saturation(self.record.y)

    def fit(self) -> Model:
        recipe = self.recipe
        with stage(0.0, 0.2 if recipe.units else 0.6, "Fitting the linear core"):
            core = self._core(recipe.order) if recipe.order else self._best_core()
        trainer = recipe.trainer or (NONLINEAR if recipe.units else replace(LINEAR, tolerance=1e-4))
        objective = self._from_core(core, trainer)
        if self.allowance:
            trainer = self.allowance.trainer(trainer, objective)
            recipe = replace(recipe, trainer=trainer)
        with stage(0.2 if recipe.units else 0.6, 1.0, "Training"):
            outcome = train(trainer, objective)
            return finish(recipe, self.data, trainer, outcome, brief=bool(self.allowance))

    def _core(self, order: int) -> Outcome:
        """The linear output-error model, from the best of the subspace starts."""
        n_y, width = self.record.y.shape[1], order + len(self.lags.nk) + 1
        # Any change of coordinates gives the same model, so order² of the weights are not free.
        size = (order + n_y) * (width + self.recipe.units) - order**2 + self.recipe.units * width
        check_size(size, int(np.sum(~np.isnan(self.record.y))), self.allowance)
        objectives = [
            Objective(self._wired(Weights(matrix, {})), self.record, measured=False)
            for matrix in subspace_starts(self.record, order, self.lags.nk)
        ]
        return race(LINEAR, objectives).advance().outcome()

    def _best_core(self) -> Outcome:
        """Raise the order until that has three times not lowered BIC."""
        cores = [self._core(1)]
        best, per_state = 0, len(self.lags.nk) + self.record.y.shape[1]
        n_rows = cores[0].objective.counts.min()
        while len(cores) < min(best + 4, MAX_CHOSEN, n_rows / (8 * per_state)):
            cores.append(core := self._core(len(cores) + 1))
            old, new = (
                c.objective.squares(c.step.theta) + 1e-12 * n_rows for c in (cores[best], core)
            )
            gain = n_rows / core.objective.redundancy * np.log(old / new).sum()
            if gain > np.log(n_rows) * per_state * (len(cores) - 1 - best):
                best = len(cores) - 1
        return cores[best]

    def _from_core(self, core: Outcome, trainer: Any) -> Objective:
        """The whole model, whose states are uncorrelated and of unit variance along the record."""
        system, theta = core.system, core.step.theta
        order = len(system.states)
        x = core.objective.signals(theta, [state.signal for state in system.states])
        x = x[np.isfinite(x).all(axis=1)]
        covariance = np.atleast_2d(np.cov(x.T))
        basis = np.linalg.cholesky(
            covariance + 1e-6 * (np.trace(covariance) + 1e-9) * np.eye(order)
        )
        centre = x.mean(axis=0)
        matrix = Weights.of(system).matrix.copy()
        matrix[:, -1] += matrix[:, :order] @ centre
        matrix[:, :order] = matrix[:, :order] @ basis
        matrix[:order, -1] -= centre
        matrix[:order] = np.linalg.solve(basis, matrix[:order])
        recipe, weights = self.recipe, Weights(matrix, {})
        if recipe.units:
            weights = weights.with_units(
                recipe.units, recipe.activation, np.random.default_rng(recipe.seed)
            )
        whole = self._wired(weights)
        objective = objective_for(trainer, whole, self.record, measured=False)
        if objective.estimated:
            starts = theta[system.n_parameters :].reshape(-1, order) - centre
            objective.start[whole.n_parameters :] = np.linalg.solve(basis, starts.T).T.ravel()
        return objective

    def _wired(self, weights: Weights) -> System:
        n_outputs = self.record.y.shape[1]
        return weights.wired(self.lags.inputs(), self.recipe.activation, n_outputs, self.limits)
