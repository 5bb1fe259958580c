"""The checks that call a plugin's own method, for each kind."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.authoring.blocks import check_block
from sysid_workbench.authoring.trial import Trial, close, require
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Parameters
from sysid_workbench.estimation.training import objective_for, train
from sysid_workbench.families.multimodel.network import Terms, Weights
from sysid_workbench.model.preparation import prepare
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.problems import Lags, OrderCurve, Partition, Regression
from sysid_workbench.registry.protocols import RuleBase, RuleProblem


def check_clusterer(trial: Trial) -> None:
    problem = _regression(trial)
    _check_partition(trial, replace(problem, features=problem.features[:, [0, -1]]), 3)
    for n_variables, n_clusters in ((1, 2), (4, 5)):
        with trial.unless_refused():
            features = problem.features[:, :n_variables]
            _check_partition(trial, replace(problem, features=features), n_clusters)


def check_order_estimator(trial: Trial) -> None:
    record, lags = _record(trial)
    every = record.complete([])
    for rows in (every, every[record.u[every, 0] > 0]):  # A cluster's rows are not consecutive.
        curve = trial.call(trial.plugin.estimate, record, rows, lags)
        with trial.check("shapes"):
            require(isinstance(curve, OrderCurve), "Return OrderCurve(order, values, label).")
            require(
                isinstance(curve.order, Integral) and 1 <= int(curve.order) <= len(curve.values),
                f"The order is {curve.order!r}, for {len(curve.values)} values. Orders are whole "
                "numbers from 1, and values[0] belongs to order 1.",
            )
        with trial.check("finite"):
            require(
                np.isfinite(curve.values).all(),
                "The curve holds NaN or infinity. Lags reach before the record's start: keep only "
                "the rows in record.complete(variables).",
            )


def check_local_model(trial: Trial) -> None:
    model, problem = trial.plugin, _regression(trial)
    if option(model, "select"):
        model = trial.call(model.select, problem)
        with trial.check("shapes"):
            require(hasattr(model, "features"), "select() must return a local model.")

    def check(n_regressors: int) -> Array:
        phi = np.vstack([trial.rng.standard_normal((20, n_regressors)), np.zeros(n_regressors)])
        check_block(trial, Terms(model), phi, np.empty(0), bool(option(model, "symbolic")))
        return phi

    n_regressors = check(problem.regressors.shape[1]).shape[1]
    with trial.check("constant term"):
        count = Terms(model).sizes(n_regressors)[0]
        terms = model.features(trial.rng.standard_normal((2 * count + 20, n_regressors)))
        ones = np.ones(len(terms))
        require(
            not option(model, "constant")
            or close(terms @ np.linalg.lstsq(terms, ones)[0], ones, 1e-6),
            "No term is constant. Add a column of ones, or else declare constant = False, so that "
            "the data are not centred.",
        )
    for other in (1, n_regressors + 1) if model is trial.plugin else ():
        with trial.unless_refused():
            check(other)


def check_validity(trial: Trial) -> None:
    _check_weights(trial, 3, 2)
    for n_clusters, n_variables in ((2, 1), (4, 4)):
        with trial.unless_refused():
            _check_weights(trial, n_clusters, n_variables)


def check_trainer(trial: Trial) -> None:
    (record, lags), circuit = _record(trial), Circuit(len(trial.data.inputs))
    layer, regressors = Dense(len(lags.na), bias=True), lags.regressors()
    zeros = Parameters(np.zeros(layer.sizes(len(regressors))[1]), linear=True)
    system = circuit.finish(circuit.add(layer, regressors, "all", zeros))
    objective = objective_for(trial.plugin, system, record, measured=True)
    with trial.check("runs"):
        step = train(trial.plugin, objective).step
    with trial.check("inputs unchanged"):
        require(not objective.start.any(), "It changed objective.start. Work on a copy.")
    with trial.check("descent"):
        cost = objective.cost(step.theta)
        require(close(step.cost, cost, 1e-6), "A Step's cost must be objective.cost(theta).")
        require(
            cost < 0.5 * objective.cost(objective.start),
            "It does not halve the error of a linear model that starts from zero.",
        )


def check_rule_builder(trial: Trial) -> None:
    data = trial.data
    pairs = np.c_[data.u[:-1], data.y[:-1], data.y[1:, 0]]
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    problem = RuleProblem(pairs[:, :-1], pairs[:, -1], data.inputs + data.outputs, data.outputs[0])
    base = trial.call(trial.plugin.rules, problem, np.random.default_rng(0))
    with trial.check("shapes"):
        require(isinstance(base, RuleBase), "Return RuleBase(centres, widths, consequents).")
        shapes = [np.shape(part) for part in (base.centres, base.widths, base.consequents)]
        table = np.size(base.consequents), len(problem.names)
        require(
            shapes == [table, table, table[:1]],
            f"Centres, widths and consequents have shapes {shapes}. They need a row for each rule, "
            "and the first two a column for each regressor.",
        )


CHECKS: dict[str, Callable[[Trial], None]] = {
    "clusterer": check_clusterer,
    "order_estimator": check_order_estimator,
    "local_model": check_local_model,
    "validity": check_validity,
    "trainer": check_trainer,
    "rule_builder": check_rule_builder,
}
"""A structure or a family needs real data, so its checks come with the fits."""


def _check_partition(trial: Trial, problem: Regression, n: int) -> None:
    found = trial.call(trial.plugin.partition, problem, n, np.random.default_rng(0))
    n_rows, n_variables = problem.features.shape
    with trial.check("shapes"):
        require(
            isinstance(found, Partition),
            f"It returned a {type(found).__name__}. Return a Partition, as made by "
            "Partition.from_labels or Partition.from_memberships.",
        )
        for name, shape, axes in (
            ("memberships", (n_rows, n), "samples, clusters"),
            ("centres", (n, n_variables), "clusters, variables"),
            ("covariances", (n, n_variables, n_variables), "clusters, variables, variables"),
        ):
            part = getattr(found, name)
            require(
                isinstance(part, np.ndarray) and part.shape == shape,
                f"Its {name} must be an array of shape ({axes}) = {shape}, not {np.shape(part)}.",
            )
    with trial.check("finite"):
        require(
            all(np.isfinite(part).all() for part in vars(found).values()),
            "The partition holds NaN or infinity. Allow for an empty cluster, and for a sample "
            "that lies on a centre.",
        )
    _check_shares(trial, found.memberships, "memberships")


def _check_weights(trial: Trial, n: int, n_variables: int) -> None:
    validity, rng = trial.plugin, trial.rng
    spreads = 0.4 * rng.standard_normal((n, n_variables, n_variables + 2))
    centres = rng.standard_normal((n, n_variables))
    partition = Partition(np.empty((0, n)), centres, spreads @ spreads.transpose(0, 2, 1))
    if option(validity, "residual"):
        xi, edges = rng.uniform(0.1, 1, (20, n)), np.vstack([np.zeros(n), np.eye(n), 1 - np.eye(n)])
        where = "when residuals are zero. Add a tiny number to each"
    else:
        xi = rng.standard_normal((20, n_variables))
        edges = np.vstack([centres, 1000 * xi])
        where = (
            "on a centre, or far from every centre. Add a tiny number to each distance, or "
            "subtract the largest exponent before exp"
        )
    block = Weights(validity, partition)
    own = trial.call(Weights.start, block)
    trial.call(Weights.evaluate, block, xi, own)  # Passed like this, the partition is watched too.
    _check_shares(trial, check_block(trial, block, xi, own, bool(option(validity, "symbolic"))))
    with trial.check("finite"):
        extremes = block.evaluate(edges, own)
        require(np.isfinite(extremes).all(), f"The weights are NaN or infinite {where}.")
    _check_shares(trial, extremes, "weights of a sample on a centre or far from all of them")
    check_block(trial, block, np.vstack([xi[:6], edges]), own, symbolic=False)


def _check_shares(trial: Trial, shares: Array, what: str = "weights") -> None:
    with trial.check("sums to one"):
        sums = shares.sum(axis=1)
        require(
            close(sums, np.ones(len(sums)), 1e-6),
            f"The {what} sum to {sums[np.abs(sums - 1).argmax()]:.6g} in a row. Divide them by "
            "their sum(axis=1, keepdims=True), and see that it cannot be zero.",
        )
        require(shares.min() > -1e-9, f"Some {what} are negative. Keep each between 0 and 1.")


def _record(trial: Trial) -> tuple[Record, Lags]:
    data = prepare(trial.data)
    return data.record, data.lags(2, 2, 1)


def _regression(trial: Trial) -> Regression:
    record, lags = _record(trial)
    rows = record.complete(lags.regressors())
    regressors = record.columns(lags.regressors(), rows)
    return Regression(regressors.copy(), regressors, record.y[rows])
