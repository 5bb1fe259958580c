"""What plugins are given and what they return. Every array is in scaled units."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.system import Lagged
from sysid_workbench.storable import storable

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Regression:
    """A static problem: `targets` are to be explained by `regressors`; shape (samples, n).

    `features` are the variables to cluster on. Most clusterers read nothing else.
    """

    features: Array
    regressors: Array
    targets: Array


@storable("workbench.Partition")
@dataclass(frozen=True, eq=False)
class Partition:
    """Clusters, each with a centre and a shape.

    Attributes
    ----------
    memberships : shape (samples, clusters)
        Each row sums to one. A validity receives the partition without them.
    centres : shape (clusters, variables)
    covariances : shape (clusters, variables, variables)
    """

    memberships: Array
    centres: Array
    covariances: Array

    @classmethod
    def from_memberships(
        cls, features: Array, memberships: Array, centres: Array | None = None
    ) -> Self:
        """Returns the clusters of `features`, shape (samples, variables), with these `memberships`.

        Their shapes, and their `centres` if none are given, weight samples by squared membership.
        """
        means, shapes = [], []
        for i, membership in enumerate(memberships.T):
            weights = membership**2 + 1e-300  # An empty cluster takes the shape of all the data.
            weights /= weights.sum()
            means.append(weights @ features if centres is None else centres[i])
            offsets = features - means[-1]
            shapes.append((offsets.T * weights) @ offsets)
        return cls(memberships, np.array(means), np.array(shapes))

    @classmethod
    def from_labels(cls, features: Array, labels: Indices, n_clusters: int) -> Self:
        """Returns the crisp partition of `features`, shape (samples, variables), into `n_clusters`.

        Sample k belongs to entry k of `labels`, shape (samples,).
        """
        return cls.from_memberships(features, np.eye(n_clusters)[labels])

    @property
    def labels(self) -> Indices:
        """The cluster to which each sample belongs most."""
        return np.asarray(self.memberships.argmax(axis=1))

    @property
    def widths(self) -> Array:
        """The deviation of each cluster along each variable; at least 0.01."""
        return np.sqrt(np.maximum(np.diagonal(self.covariances, axis1=1, axis2=2), 1e-4))


@dataclass(frozen=True)
class OrderCurve:
    """An estimator's `order`, with the `values` of its criterion for the orders 1, 2 and so on.

    The `label` names the criterion in a plot, whose axis may be `logarithmic`. An estimator that
    fits models gives their 1-step RMSE as `errors`, one for each order.
    """

    order: int
    values: tuple[float, ...]
    label: str
    logarithmic: bool = False
    errors: tuple[float, ...] = ()


@dataclass(frozen=True)
class Lags:
    """For each channel: `na` past outputs, `nb` inputs from the delay `nk` on, and `ne` errors."""

    na: tuple[int, ...]
    nb: tuple[int, ...]
    nk: tuple[int, ...]
    ne: tuple[int, ...] = ()

    def outputs(self) -> list[Lagged]:
        """Returns y[k-1] to y[k-na], for each output."""
        return [Lagged("y", j, lag + 1) for j, n in enumerate(self.na) for lag in range(n)]

    def inputs(self) -> list[Lagged]:
        """Returns u[k-nk] to u[k-nk-nb+1], for each input."""
        return [Lagged("u", j, self.nk[j] + i) for j, n in enumerate(self.nb) for i in range(n)]

    def errors(self) -> list[Lagged]:
        """Returns e[k-1] to e[k-ne], for each output."""
        return [Lagged("e", j, lag + 1) for j, n in enumerate(self.ne) for lag in range(n)]

    def regressors(self) -> list[Lagged]:
        """Returns the past outputs, then the inputs."""
        return self.outputs() + self.inputs()

    def earlier(self, samples: int) -> "Lags":
        """Returns the same lags, with the inputs also up to so many `samples` before the delays."""
        nk = tuple(max(delay - samples, 0) for delay in self.nk)
        nb = tuple(n and n + old - new for n, old, new in zip(self.nb, self.nk, nk, strict=True))
        return Lags(self.na, nb, nk, self.ne)

    def settings(self, *names: str) -> dict[str, Any]:
        """Returns those of these `names`, or na, nb and nk, as one number where all agree."""
        values = {name: getattr(self, name) for name in names or ("na", "nb", "nk")}
        return {name: n[0] if len(set(n)) == 1 else n for name, n in values.items()}

    def of_order(self, order: int) -> "Lags":
        """Returns the same delays, with `order` lags of every channel in use."""
        nb = tuple(order if n else 0 for n in self.nb)
        return Lags((order,) * len(self.na), nb, self.nk, self.ne)


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """What `identify` tells a family: the data's `channels`, `lags` that suit a linear model of
    them, the user's `seed`, and the `rng` from which to draw every choice.

    A plant is `slow` if its memory may be as long as the record, as an integrator's is. A `quick`
    search wants only the likeliest candidates.
    """

    channels: Any
    lags: Lags
    seed: int
    rng: np.random.Generator
    slow: bool = False
    quick: bool = False

    def pick(self, options: Sequence[T]) -> T:
        """Returns one of the `options`, at random."""
        return options[int(self.rng.integers(len(options)))]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `recipe` for `identify` to try, with any `lags` that it was made from.

    A model must clearly beat those that are `linear`. Few of one `kin` are varied further, for
    which `vary` returns a random neighbour. If the user knows that the plant `integrates`, only
    candidates that say so are tried.
    """

    recipe: Any
    lags: Lags | None = None
    linear: bool = False
    kin: Hashable = None
    vary: "Callable[[], Candidate] | None" = None
    integrates: bool = False
