"""The work of fitting a multimodel, in the form of the task that its structure builds from."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.errors import Cancelled, DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.least_squares import LeastSquares
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.stability import stabilised
from sysid_workbench.estimation.training import Outcome, Trainer, objective_for, train
from sysid_workbench.families.multimodel.local_fit import StaticProblem
from sysid_workbench.families.multimodel.network import (
    Local,
    LocalNetwork,
    Terms,
    Weights,
    group_name,
)
from sysid_workbench.families.multimodel.orders import OrderAdvice, advise
from sysid_workbench.families.multimodel.regimes import Regimes, estimate_order, find_regimes
from sysid_workbench.families.multimodel.switched import switched, with_fixed_validities
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.fitting import finish, with_doubt
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel, check_size, lags_for, prepare
from sysid_workbench.model.structures import build_structure
from sysid_workbench.progress import stage
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.problems import Lags, OrderCurve, Partition
from sysid_workbench.registry.protocols import OrderEstimator

if TYPE_CHECKING:
    from sysid_workbench.families.multimodel.recipe import MultiModel


class _Task:
    """What fitted and given multimodels share: lags, orders and indexing variables."""

    orders: Sequence[int] | None

    def __init__(self, recipe: "MultiModel", channels: Channels, delays: PerChannel = 1) -> None:
        self.recipe, self.channels = recipe, channels
        given = zip((recipe.na, recipe.nb, recipe.nk), (2, 2, delays), strict=True)
        na, nb, nk = (usual if n is None else n for n, usual in given)
        self.asked = lags_for(channels, na, nb, nk, recipe.ne)
        self.centred = bool(option(recipe.local_model, "constant"))
        self.outputs = [Lagged("y", j, 0) for j in range(len(channels.y.names))]

    @property
    def lags(self) -> Lags:
        return self.asked.of_order(max(self.orders)) if self.orders else self.asked

    def circuit(self) -> Circuit:
        return Circuit(len(self.channels.u.names))

    def index(self, regressors: Sequence[Lagged]) -> list[Lagged]:
        """The user's indexing variables, or else the newest lag of each signal."""
        if self.recipe.index_on is None:
            newest = {(v.source, v.channel): v for v in sorted(regressors, key=lambda v: -v.lag)}
            return [v for v in regressors if v.source != "e" and newest[v.source, v.channel] == v]
        index = [self.channels.variable(text) for text in self.recipe.index_on]
        for variable in set(index) & set(self.outputs):
            raise WorkbenchError(
                f"index_on may not hold {self.channels.text(variable)}, the value being predicted. "
                "Index on an earlier sample; cluster_on may use it."
            )
        return list(dict.fromkeys(index))

    def of_model(self, i: int, regressors: Sequence[Lagged]) -> tuple[Lagged, ...]:
        """The regressors that local model i keeps at its own order."""
        if not self.orders:
            return tuple(regressors)
        kept = self.asked.of_order(self.orders[i % len(self.orders)]).regressors()
        return tuple(v for v in regressors if v in kept or v not in self.lags.regressors())


class MultiModelTask(_Task):
    """One fit, with a known number of local models or the count rule."""

    def __init__(
        self, recipe: "MultiModel", data: Data, allowance: Allowance | None = None
    ) -> None:
        # Without a constant term, a model cannot make up for the offset that centring removes.
        self.data = prepare(data, centred=option(recipe.local_model, "constant"))
        super().__init__(recipe, self.data.channels, self.data.delays() if recipe.nk is None else 1)
        self.record, self.allowance = self.data.record, allowance
        self.data.lags(self.asked.na, self.asked.nb, self.asked.nk)
        self.trainer = recipe.chosen_trainer()
        self.linear_only = option(self.trainer, "linear_only")
        self.apart = option(recipe.validity, "residual") or option(recipe.structure, "separate")
        self._guesses: dict[str, Array] = {}

    @cached_property
    def regimes(self) -> Regimes:
        return self._cluster(self.record, self.asked.regressors(), self.outputs)

    @cached_property
    def order_curves(self) -> list[OrderCurve]:
        estimator = self.recipe.order_estimator
        return [] if estimator is None else self.curves_of(estimator)

    def curves_of(self, estimator: OrderEstimator) -> list[OrderCurve]:
        if self.recipe.order_for == "cluster":
            return self.regimes.orders(estimator, self.asked)
        return self._curve_of_record(estimator)

    def _curve_of_record(self, estimator: OrderEstimator) -> list[OrderCurve]:
        return [estimate_order(estimator, self.record, self.record.complete([]), self.asked)]

    def advice(self, estimators: Sequence[OrderEstimator]) -> OrderAdvice:
        """From the whole record, if no estimator can judge every cluster."""
        if self.recipe.order_for != "cluster" or self.regimes.n_clusters == 1:
            return advise(estimators, self.curves_of)
        try:
            return advise(estimators, self.curves_of)
        except Cancelled:
            raise
        except WorkbenchError:
            whole = advise(estimators, self._curve_of_record)
        why = "A cluster has too few samples, so the whole record was judged."
        return replace(whole, reason=f"{why} {whole.reason}")

    def fit(self) -> Model:
        with stage(0.0, 0.15, "Finding regimes"):
            objective = self.objective()
        recipe, trainer, allowance = self.recipe, self.trainer, self.allowance
        blend = objective.simulator.system
        trained = self.apart and self.linear_only  # The local fits were the training.
        gated = blend.can_simulate and bool(blend.signals("validity"))
        local = recipe.fitting == "local" and gated and not trained
        if local and self.apart and not allowance:
            warnings.warn(
                f'In the structure "{recipe.structure.name}", each local model runs through the '
                "other regimes too, so its gain and time constant are not the plant's in its own. "
                'To read them so, use "noe".',
                WorkbenchWarning,
                stacklevel=3,
            )
        if local:
            objective = self._switched(blend := with_fixed_validities(blend), objective.measured)
        if allowance:
            trainer = allowance.trainer(trainer, objective)
            recipe = replace(recipe, trainer=trainer)
        with stage(0.15, 1.0, "Training"):
            if local:
                return self._blended(recipe, trainer, blend, train(trainer, objective))
            outcome = Outcome.untrained(objective) if trained else train(trainer, objective)
            return finish(recipe, self.data, trainer, outcome, brief=allowance is not None)

    def objective(self) -> Objective:
        """What the trainer is to minimise, from the start that suits it."""
        structure, trainer = self.recipe.structure, self.trainer
        self.orders = [curve.order for curve in self.order_curves]
        system = build_structure(structure, self)
        measured = not (option(structure, "free_run") and system.can_simulate)
        if not self.linear_only:
            system = stabilised(system, self.record, measured, self._guesses)
        elif not self.apart:  # Its ridge pulls towards the start, so start from the guess.
            system = system.with_values(self._guesses)
        return objective_for(trainer, system, self.record, measured)

    def _switched(self, blend: System, measured: bool) -> Objective:
        """Each sample goes to one local model. All start as the linear fit of the whole record."""
        system, record = switched(blend, self.record)
        system = stabilised(system.with_values(self._guesses), record, measured, self._guesses)
        return objective_for(self.trainer, system, record, measured)

    def _blended(
        self, recipe: "MultiModel", trainer: Trainer, blend: System, fitted: Outcome
    ) -> Model:
        """The model that blends the local models, which were `fitted` as they switch."""
        own, theta, found = fitted.objective, fitted.step.theta, fitted.system.parameters
        system = blend.with_values({name: found[name].values for name in blend.trainable})
        kept = Outcome.untrained(objective_for(trainer, system, self.record, own.measured))
        if not np.isfinite(kept.step.cost):
            raise DivergenceError(
                "The local models suit their regimes, but their blend diverges. Try narrower "
                'validities, fewer lags, or fitting="joint".'
            )
        outcome = replace(fitted, objective=kept.objective, step=kept.step, final=True)
        model = finish(recipe, self.data, trainer, outcome, brief=self.allowance is not None)
        if self.allowance or own.simulator.system.trainable != list(own.simulator.free):
            return model
        errors = None if own.measured else own.errors(theta)
        return replace(model, uncertainty=with_doubt(own, theta, model, errors))

    def map(self, regressors: Sequence[Lagged], states: Array | None = None) -> LocalNetwork:
        record, targets = replace(self.record, x=states), self.outputs
        if states is not None:
            targets = [Lagged("x", i, 0) for i in range(states.shape[1])] + targets
        regimes = self.regimes if states is None else self._cluster(record, regressors, targets)
        index = self.index(regressors)
        rows = record.complete([*regressors, *index, *targets])
        problem = StaticProblem(record, [*regressors, *index], targets, rows)
        check_size(len(regressors), len(rows) * len(self.outputs), self.allowance)

        own = [self.of_model(i, regressors) for i in range(regimes.n_clusters)]
        terms = {kept: problem.terms(self.recipe.local_model, kept) for kept in dict.fromkeys(own)}
        size = sum(terms[kept].sizes(len(kept))[0] for kept in own) * len(targets)
        check_size(size, len(rows) * len(self.outputs), self.allowance)
        guesses = {k: problem.linear_guess(terms[k], k, self.centred) for k in terms}
        weights = Weights(self.recipe.validity, regimes.on(index)) if len(own) > 1 else None
        network = LocalNetwork([guesses[k] for k in own], weights, index, problem.channels)
        self._guesses = {group_name(i): guesses[k].coefficients.ravel() for i, k in enumerate(own)}
        if not self.apart:
            return problem.fit_together(network)
        trainer = self.trainer if self.linear_only else LeastSquares()
        return problem.fit_apart(network, regimes.memberships(rows), trainer)

    def index(self, regressors: Sequence[Lagged]) -> list[Lagged]:
        """An input with two levels cannot show what lies between them, so it indexes nothing."""
        index = super().index(regressors)
        varied = [v for v in index if v.source != "u" or v.channel not in self._two_level]
        return varied if varied and self.recipe.index_on is None else index

    @cached_property
    def _two_level(self) -> list[int]:
        u = self.record.u[~np.isnan(self.record.u).any(axis=1)]
        return [j for j, x in enumerate(u.T) if ((x == x.min()) | (x == x.max())).all()]

    def _cluster(
        self, record: Record, regressors: Sequence[Lagged], targets: Sequence[Lagged]
    ) -> Regimes:
        recipe, index = self.recipe, self.index(regressors)
        variables = [self.channels.variable(text) for text in recipe.cluster_on or ()] or index
        rows = record.complete([*regressors, *index, *variables, *targets])
        n = None if recipe.n_models == "count" else int(recipe.n_models or 3)
        problem = record, variables, regressors, targets, rows
        return find_regimes(recipe.clusterer, *problem, n, recipe.seed)


class GivenTask(_Task):
    """Stands in for a fit when the coefficients are known."""

    def __init__(
        self,
        recipe: "MultiModel",
        channels: Channels,
        coefficients: Sequence[ArrayLike],
        orders: Sequence[int] | None,
        centres: ArrayLike | None,
        widths: ArrayLike,
    ) -> None:
        super().__init__(recipe, channels)
        if not len(coefficients) or (orders and len(orders) != len(coefficients)):
            raise WorkbenchError("Give coefficients, and any order, for each local model.")
        self.coefficients, self.orders = coefficients, orders
        self.centres, self.widths = centres, widths

    @property
    def record(self) -> Record:
        raise WorkbenchError(
            f'The structure "{self.recipe.structure.name}" needs data to start from.'
        )

    def map(self, regressors: Sequence[Lagged], states: Array | None = None) -> LocalNetwork:
        terms, models = Terms(self.recipe.local_model), []
        for i, given in enumerate(self.coefficients):
            kept, values = self.of_model(i, regressors), np.array(given, dtype=float, ndmin=2)
            shape = len(self.outputs), terms.sizes(len(kept))[0]
            if values.shape != shape or not np.isfinite(values).all():
                raise WorkbenchError(
                    f"Local model {i + 1} needs {shape[1]} finite coefficients for each output: "
                    f"one for each term in {', '.join(map(self.channels.text, kept))}."
                )
            models.append(Local(kept, terms, values))
        index, n = self.index(regressors), len(models)
        weights = Weights(self.recipe.validity, self._partition(n, index)) if n > 1 else None
        return LocalNetwork(models, weights, index, tuple(range(len(self.outputs))))

    def _partition(self, n: int, index: Sequence[Lagged]) -> Partition:
        shape = n, len(index)
        given = np.zeros(shape) if option(self.recipe.validity, "residual") else self.centres
        try:
            centres = np.array(given, dtype=float).reshape(shape)
            widths = np.asarray(self.widths, dtype=float)
            widths = np.broadcast_to(widths.reshape(n, -1) if widths.ndim else widths, shape)
        except ValueError as error:
            raise WorkbenchError(
                f"Give centres, and any widths, with a row for each of the {n} local models and a "
                f"column for each of {', '.join(map(self.channels.text, index))}."
            ) from error
        return Partition(np.empty((0, n)), centres, widths[:, :, None] ** 2 * np.eye(len(index)))
