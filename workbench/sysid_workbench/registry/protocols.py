"""What a plugin of each kind must do. Nothing inherits from these; they describe a shape.

A plugin is a frozen dataclass with the class variables `kind` and `name`. `kinds` lists what else
it may declare. `needs` and `offers` are sets of the phrases below; a recipe refuses a combination
in which something is needed that nothing offers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.registry.problems import Lags, OrderCurve, Partition, Regression

EQUATION_ERROR = "local models fitted to measured outputs"
LOCAL_MODELS = "a multimodel"
LAYERS = "a neural model"


class Plugin(Protocol):
    kind: ClassVar[str]
    name: ClassVar[str]


class Clusterer(Plugin, Protocol):
    def partition(self, problem: Regression, n_clusters: int, rng: Generator) -> Partition:
        """Returns exactly `n_clusters` clusters of the `problem`'s features, drawing from `rng`."""


class OrderEstimator(Plugin, Protocol):
    def estimate(self, record: Record, rows: Indices, lags: Lags) -> OrderCurve:
        """Returns the order that suits these `rows`, shape (n,), of the `record`.

        For order m, the `lags` are ``lags.of_order(m)``.
        """


class LocalModel(Plugin, Protocol):
    """A model that is linear in its parameters.

    Optional: ``kernel(n_regressors) -> Kernel``; ``symbolic(phi) -> list`` of SymPy terms; and
    ``select(problem) -> LocalModel``, which returns a copy adapted to the data.
    """

    def features(self, phi: Array) -> Array:
        """Returns the terms, shape (samples, terms), of `phi`, shape (samples, regressors)."""


class Validity(Plugin, Protocol):
    """How much each local model counts.

    With ``residual = True``, xi holds the size of each local model's error at the previous sample,
    and not the indexing variables. Optional: ``kernel(partition) -> Kernel``;
    ``symbolic(xi, partition, define) -> list``; and ``parameters(partition)``, a flat array that
    is then passed to `weights` and `symbolic` as a last argument and to the kernel as p, and is
    trained if the plugin's `refine` is true. Give that argument a default to satisfy this protocol.
    """

    def weights(self, xi: Array, partition: Partition) -> Array:
        """Returns the weight of each cluster of the `partition`, shape (samples, clusters), at
        `xi`, shape (samples, variables). Each row sums to one."""


class Map(Protocol):
    """A static function, already started from the data, for a structure to wire in."""

    def connect(self, circuit: Circuit) -> list[Computed]:
        """Add it to the `circuit`. Returns its outputs."""


class Network(Map, Protocol):
    """The map of a multimodel, whose parts can also be wired one by one."""

    @property
    def n_models(self) -> int: ...

    def local(self, circuit: Circuit, i: int, swap: Mapping[Lagged, Signal]) -> list[Computed]:
        """Add local model `i` to the `circuit`, with regressors replaced by `swap`. Returns its
        outputs."""

    def blend(self, circuit: Circuit, models: Sequence[Sequence[Computed]]) -> list[Computed]:
        """Add the validities to the `circuit`. Returns the weighted sum of the `models`'
        outputs."""


class Layers(Protocol):
    """The dense layers of a neural model, with random starting weights."""

    @property
    def widths(self) -> tuple[int, ...]: ...

    def hidden(
        self,
        circuit: Circuit,
        level: int,
        inputs: Sequence[Signal],
        start: Callable[[Array, Generator], Array] | None = None,
    ) -> list[Computed]:
        """Add hidden layer `level`, from 0, on these `inputs` to the `circuit`. Returns its units.

        Unless the user set their spread, `start` is given the random weights, shape (units, inputs
        and any bias), and a generator, and returns better ones.
        """

    def output(self, circuit: Circuit, inputs: Sequence[Signal]) -> list[Computed]:
        """Add the output layer on these `inputs` to the `circuit`. Returns its units."""


class Task(Protocol):
    """What a structure builds from.

    If the structure needs `LOCAL_MODELS`, its maps are `Network`s. If it needs `LAYERS`, the task
    is also a `Layers`.
    """

    @property
    def record(self) -> Record: ...

    @property
    def lags(self) -> Lags: ...

    @property
    def centred(self) -> bool:
        """Whether the record's means were removed, so that the map has a constant term."""

    def circuit(self) -> Circuit:
        """Returns an empty circuit with the data's inputs."""

    def map(self, regressors: Sequence[Lagged], states: Array | None = None) -> Map:
        """Returns a map from the `regressors` to the outputs.

        With `states`, shape (rows of the record, n), its outputs are those states and then the
        outputs, and the regressors may include the states' past, as ``Lagged("x", i, 1)``.
        """


class Structure(Plugin, Protocol):
    """What is fed back.

    Optional class variables: ``free_run = False`` trains on one-step errors, with measured outputs
    fed back; ``separate = True`` starts each local model from its own cluster alone; `trainer`
    names the default trainer; and `lags` gives a neural model's default (na, nb, nk).
    """

    def build(self, task: Task) -> System:
        """Returns the model that the `task` asks for, wired."""


@dataclass(frozen=True, eq=False)
class RuleProblem:
    """Training pairs in the user's units: `regressors`, shape (pairs, n), and their `targets`.

    `names` gives the channel of each column, inputs first; a channel repeats for each of its lags,
    newest first. `output` is the channel of the targets. `memberships` holds the centres and widths
    of a channel's terms, where the user gave them.
    """

    regressors: Array
    targets: Array
    names: tuple[str, ...]
    output: str
    memberships: Mapping[str, tuple[Array, Array]] = field(default_factory=dict)

    def terms(self, name: str, count: int) -> tuple[Array, Array]:
        """Returns the centres and widths of the channel `name`, each of shape (terms,): the user's,
        or else `count` spread over its range."""
        if name in self.memberships:
            return self.memberships[name]
        values = self.regressors[:, self.names.index(name)] if name in self.names else self.targets
        span = float(np.ptp(values)) or 1.0
        widths = np.full(count, 0.6 * span / max(count - 1, 1))
        return values.min() + np.linspace(0.0, span, count), widths


@dataclass(frozen=True, eq=False)
class PlantShape:
    """What is known of a plant before any data, in the user's units, for constrained tuning.

    At each of the `points`, shape (points, regressors), `signs` says how each regressor moves the
    output's change: 1 for never down, -1 for never up, 0 for not at all, and NaN for unknown. At
    the `rests`, shape (rests, regressors), the output stays as it is. An `order` of 2 says that the
    plant has a hidden state, for which the consequents read one step further back.
    """

    points: Array
    signs: Array
    rests: Array
    order: int = 1


@dataclass(frozen=True, eq=False)
class RuleBase:
    """Gaussian rules in the user's units.

    `centres` and `widths` have shape (rules, regressors), and `consequents` (rules,). `words` may
    give each rule a word for each regressor and then one for its consequent, such as "low".
    Any `shape` is kept by the tuning "constrained".
    """

    centres: Array
    widths: Array
    consequents: Array
    words: Sequence[Sequence[str]] = ()
    shape: PlantShape | None = None


class RuleBuilder(Plugin, Protocol):
    """Proposes the rules that a fuzzy model then tunes.

    Optional class variables: `lags` gives the model's default (na, nb, nk), or is None for those of
    the best linear ARX model; `tuning` names its default tuning.
    """

    def rules(self, problem: RuleProblem, rng: Generator) -> RuleBase:
        """Returns the starting rules for the `problem`'s one output, drawing from `rng`."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A signal in a file, with its `name`, its `unit` and any `aliases` by which to choose it.

    Its `values` have the shape (samples,), or are a matrix with samples along the longer side, or
    one number. `time` names the variable that holds its times. Without one, `sample_time` may give
    its step in seconds, and `start` the time of its first sample, in seconds from any moment that
    is the same for the whole file.
    """

    name: str
    values: Any
    unit: str = ""
    time: str | None = None
    sample_time: float | None = None
    aliases: tuple[str, ...] = ()
    start: float | None = None


@dataclass(frozen=True, eq=False)
class Recording:
    """The `variables` in a file, and `notes` for the user.

    `left_out` tells why a variable could not be read, in a sentence that goes on from its name.
    """

    variables: Sequence[Variable]
    notes: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)


class Reader(Plugin, Protocol):
    """Reads one format of file. The optional class variable `suffixes` lists its usual endings."""

    def recognises(self, content: bytes, name: str) -> bool:
        """Returns whether a file's `content` is in this format. Its `name` may be empty."""

    def read(self, content: bytes) -> Recording:
        """Returns the variables in a file's `content`."""
