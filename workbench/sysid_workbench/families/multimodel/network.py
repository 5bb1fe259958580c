"""The local model network, ``Σ validity_i(ξ)·θ_iᵀ·features(φ)``, as blocks in a circuit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Blend, Dense, Norm
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.kernel_check import check_kernel
from sysid_workbench.engine.system import Block, Define, Lagged, Parameters
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, describe
from sysid_workbench.registry.problems import Partition
from sysid_workbench.registry.protocols import LocalModel
from sysid_workbench.storable import storable


@storable("workbench.Terms")
@dataclass(frozen=True)
class Terms:
    """A local model plugin as a block."""

    model: LocalModel

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        counts = vars(self).setdefault("_counts", {})  # Every run asks, so they are kept.
        if n_inputs not in counts:
            counts[n_inputs] = self.evaluate(np.full((1, n_inputs), 0.5), np.empty(0)).shape[1]
        return counts[n_inputs], 0

    def evaluate(self, x: Array, p: Array) -> Array:
        with blame(self.model):
            terms = np.asarray(self.model.features(x), dtype=float)
        if terms.ndim != 2 or len(terms) != len(x) or not terms.shape[1]:
            raise PluginError(
                f"The {describe(self.model)} returned shape {terms.shape} for {len(x)} samples; "
                "features() must return (samples, terms)."
            )
        return terms

    def kernel(self, n_inputs: int) -> Kernel | None:
        return _kernel_of(self.model, n_inputs, self, n_inputs, np.empty(0))

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        return _symbolic_of(self.model, list(x))


@storable("workbench.Weights")
@dataclass(frozen=True, eq=False)
class Weights:
    """A validity plugin and its partition as a block."""

    validity: Any
    partition: Partition

    def start(self) -> Array:
        """The validity's own parameters, if it has any."""
        if not option(self.validity, "parameters"):
            return np.empty(0)
        with blame(self.validity):
            return np.ravel(self.validity.parameters(self.partition))

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        n_models, n_index = self.partition.centres.shape
        if n_inputs != (n_models if option(self.validity, "residual") else n_index):
            raise WorkbenchError("The validities do not match their indexing variables.")
        return n_models, len(self.start())

    def evaluate(self, x: Array, p: Array) -> Array:
        with blame(self.validity):
            weights = np.asarray(self.validity.weights(x, self.partition, *_own(p)), dtype=float)
        if weights.shape != (len(x), len(self.partition.centres)):
            raise PluginError(
                f"The {describe(self.validity)} returned shape {weights.shape}; weights() must "
                "return (samples, clusters)."
            )
        return weights

    def check_sums(self, x: Array) -> None:
        if not np.allclose(self.evaluate(x, self.start()).sum(axis=1), 1.0):
            raise PluginError(
                f"The weights of the {describe(self.validity)} must sum to one in each row. "
                "Divide them by their sum."
            )

    def kernel(self, n_inputs: int) -> Kernel | None:
        return _kernel_of(self.validity, self.partition, self, n_inputs, self.start())

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        return _symbolic_of(self.validity, list(x), self.partition, define, *_own(p))


@dataclass(frozen=True, eq=False)
class Local:
    """One local model: its regressors, its terms, and a row of coefficients for each output."""

    regressors: tuple[Lagged, ...]
    terms: Terms
    coefficients: Array


@dataclass(frozen=True, eq=False)
class LocalNetwork:
    """`channels` gives the output channel of each of the map's outputs, or -1 for a state.

    `swap` replaces signals wherever the network reads them. A lone local model has no `weights`.
    """

    locals: Sequence[Local]
    weights: Weights | None
    index: Sequence[Lagged]
    channels: tuple[int, ...]
    swap: Mapping[Lagged, Signal] = field(default_factory=dict)

    @property
    def n_models(self) -> int:
        return len(self.locals)

    def connect(self, circuit: Circuit) -> list[Computed]:
        return self.blend(circuit, [self.local(circuit, i, {}) for i in range(self.n_models)])

    def local(self, circuit: Circuit, i: int, swap: Mapping[Lagged, Signal]) -> list[Computed]:
        model, swap = self.locals[i], {**self.swap, **swap}
        terms = circuit.add(model.terms, [swap.get(v, v) for v in model.regressors])
        return circuit.add(
            Dense(len(self.channels)),
            terms,
            group_name(i),
            Parameters(model.coefficients, linear=True),
            label=f"m{i + 1}" if self.weights else "",
            channels=self.channels,
            role="local",
        )

    def blend(self, circuit: Circuit, models: Sequence[Sequence[Computed]]) -> list[Computed]:
        if self.weights is None:
            return list(models[0])
        validity, start = self.weights.validity, self.weights.start()
        xi = [self.swap.get(v, v) for v in self.index]
        if option(validity, "residual"):
            xi = [self._residual(circuit, i, outputs) for i, outputs in enumerate(models)]
        self.weights.check_sums(np.linspace(0.3, 0.9, len(xi))[None])
        own = Parameters(start, trainable=bool(option(validity, "refine")))
        named = ("validities", own) if len(start) else ("", None)
        w = circuit.add(self.weights, xi, *named, label="w", role="validity")
        signals = [*w, *(signal for outputs in models for signal in outputs)]
        return circuit.add(Blend(self.n_models), signals, channels=self.channels)

    def _residual(self, circuit: Circuit, i: int, outputs: Sequence[Computed]) -> Computed:
        """The size of a local model's error at the previous sample: this one's is not yet known."""
        errors = [circuit.state(f"r{i + 1}_{j + 1}", "residual", j) for j in self.channels]
        circuit.store(errors, outputs)
        return circuit.add(Norm(), errors)[0]


def group_name(i: int) -> str:
    return f"local model {i + 1}"


def _own(p: Array) -> tuple[Array, ...]:
    return (p,) if len(p) else ()


def _kernel_of(plugin: Any, argument: Any, block: Block, n_inputs: int, p: Array) -> Kernel | None:
    if not option(plugin, "kernel"):
        return None
    with blame(plugin):
        kernel: Kernel | None = plugin.kernel(argument)
        if kernel:
            check_kernel(kernel, block, n_inputs, p)
        return kernel


def _symbolic_of(plugin: Any, *arguments: Any) -> list[Any]:
    if not option(plugin, "symbolic"):
        raise WorkbenchError(
            f"The {describe(plugin)} has no symbolic form, so the model cannot be written as "
            "equations or code. Give the plugin a method symbolic()."
        )
    with blame(plugin):
        return list(plugin.symbolic(*arguments))
