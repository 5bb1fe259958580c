"""Finding the regimes of a record, how many there are, and the order of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.progress import report
from sysid_workbench.registry.loading import blame, describe
from sysid_workbench.registry.problems import Lags, OrderCurve, Partition, Regression
from sysid_workbench.registry.protocols import Clusterer, OrderEstimator

MAX_MODELS = 200


@dataclass(frozen=True, eq=False)
class Regimes:
    """Clusters of the `rows` of a record, in the space of the `variables`, in scaled units."""

    record: Record
    rows: Indices
    variables: tuple[Lagged, ...]
    partition: Partition

    @property
    def n_clusters(self) -> int:
        return len(self.partition.centres)

    @property
    def features(self) -> Array:
        return self.record.columns(self.variables, self.rows)

    @property
    def overlap(self) -> float:
        """The share of samples whose second nearest centre is under twice as far as the nearest."""
        features = self.features
        distances = np.array([((features - c) ** 2).sum(axis=1) for c in self.partition.centres])
        distances.sort(axis=0)
        return float(np.mean(distances[1] < 4 * distances[0])) if self.n_clusters > 1 else 0.0

    def memberships(self, rows: Indices) -> Array:
        """The memberships of any rows; zero for those that were not clustered."""
        table = np.zeros((len(self.record), self.n_clusters))
        table[self.rows] = self.partition.memberships
        return table[rows]

    def on(self, index: Sequence[Lagged]) -> Partition:
        """The clusters as seen on the indexing variables alone, without their memberships."""
        whole = self.partition
        if set(index) <= set(self.variables):
            at = [self.variables.index(variable) for variable in index]
            centres, covariances = whole.centres[:, at], whole.covariances[:, at][:, :, at]
        else:
            seen = Partition.from_memberships(
                self.record.columns(index, self.rows), whole.memberships
            )
            centres, covariances = seen.centres, seen.covariances
        return Partition(np.empty((0, self.n_clusters)), centres.copy(), covariances.copy())

    def orders(self, estimator: OrderEstimator, lags: Lags) -> list[OrderCurve]:
        """The estimator's verdict on each cluster."""
        labels = self.partition.labels
        return [
            estimate_order(estimator, self.record, self.rows[labels == i], lags)
            for i in range(self.n_clusters)
        ]


def find_regimes(
    clusterer: Clusterer,
    record: Record,
    variables: Sequence[Lagged],
    regressors: Sequence[Lagged],
    targets: Sequence[Lagged],
    rows: Indices,
    n_clusters: int | None,
    seed: int,
) -> Regimes:
    """Cluster the rows; with `n_clusters` None, into as many as the count rule gives."""
    tables = [record.columns(columns, rows) for columns in (variables, regressors, targets)]
    for table in tables:
        table.flags.writeable = False
    problem = Regression(*tables)
    if n_clusters is None:
        partition = count_clusters(clusterer, problem, seed)
    else:
        partition = _partition(clusterer, problem, n_clusters, np.random.default_rng(seed))
    # Numbered as their centres rise, clusters keep their numbers under other lags and seeds.
    at = np.lexsort(partition.centres.T[::-1])
    memberships = np.ascontiguousarray(partition.memberships[:, at])
    partition = Partition(memberships, partition.centres[at], partition.covariances[at])
    return Regimes(record, rows, tuple(variables), partition)


def count_clusters(clusterer: Clusterer, problem: Regression, seed: int) -> Partition:
    """The rule of Elfelly et al. (2008): from ten clusters, drop those with under half their share
    of the samples, and cluster again until none is dropped."""
    n, rng = 10, np.random.default_rng(seed)
    while True:
        partition = _partition(clusterer, problem, n, rng)
        sizes = np.bincount(partition.labels, minlength=n)
        kept = int(np.sum(sizes > len(problem.features) / (2 * n)))
        if kept == n:
            return partition
        n = kept


def estimate_order(
    estimator: OrderEstimator, record: Record, rows: Indices, lags: Lags
) -> OrderCurve:
    report()
    with blame(estimator):
        own = replace(record, u=record.u.copy(), y=record.y.copy())  # The fit needs it unchanged.
        curve = estimator.estimate(own, rows, lags)
    if not (
        isinstance(curve, OrderCurve) and isinstance(curve.order, Integral) and curve.order > 0
    ):
        raise PluginError(
            f"The {describe(estimator)} must return an OrderCurve whose order is a whole number "
            "from 1."
        )
    return curve


def _partition(
    clusterer: Clusterer, problem: Regression, n: int, rng: np.random.Generator
) -> Partition:
    n_rows, n_variables = problem.features.shape
    if n_rows < 2 * n:
        raise WorkbenchError(f"Too few samples: {n_rows} usable rows for {n} clusters.")
    if n == 1:
        return Partition.from_memberships(problem.features, np.ones((n_rows, 1)))
    with blame(clusterer):
        found = clusterer.partition(problem, n, rng)
    shapes = (n_rows, n), (n, n_variables), (n, n_variables, n_variables)
    parts = (
        (found.memberships, found.centres, found.covariances) if type(found) is Partition else ()
    )
    if tuple(map(np.shape, parts)) != shapes or not all(np.isfinite(p).all() for p in parts):
        raise PluginError(
            f"The {describe(clusterer)} must return a finite Partition of {n_rows} samples into "
            f"{n} clusters."
        )
    if found.memberships.min() < -1e-9 or np.abs(found.memberships @ np.ones(n) - 1).max() > 1e-6:
        raise PluginError(
            f"The memberships from the {describe(clusterer)} must not be negative, and must sum "
            "to one in each row."
        )
    return found
