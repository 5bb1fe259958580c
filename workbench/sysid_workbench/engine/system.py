"""A model as data: delayed signals, a chain of static blocks, and their parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.storable import storable

MAX_LAG = 1000
MAX_PARAMETERS = 20_000

Define = Callable[[str, Any], Any]
"""``define(stem, expression)`` gives a SymPy expression an equation of its own, and a symbol."""


class Compiled(dict[Any, Any]):
    """It holds addresses in this process, so a pickled or deep copy is empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, ()


class WiringError(WorkbenchError):
    """The parts of a system do not fit together."""


class Block(Protocol):
    """A static function ``out = f(x, p)``: the stuff that circuits are made of."""

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        """Returns the numbers of outputs and of parameters, for `n_inputs`."""

    def evaluate(self, x: Array, p: Array) -> Array:
        """Returns the outputs for each row of `x`, shape (rows, inputs), and flat parameters
        `p`."""

    def kernel(self, n_inputs: int) -> Kernel | None:
        """Returns the same for one sample of `n_inputs`. With None, the symbolic form is
        compiled if it is plain arithmetic, and otherwise the recurrence calls `evaluate`."""
        return None

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        """Returns the same in SymPy, for the expressions `x`; `define` names a subexpression.

        `p`, shape (parameters,), holds numbers or symbols.
        """


@storable("workbench.Lagged")
@dataclass(frozen=True)
class Lagged:
    """The value that a `channel` had `lag` samples ago.

    `source` is ``"u"`` (an input), ``"y"`` (an output: measured if it is known, else the model's
    own), ``"e"`` (the prediction error of an output), ``"x"`` (one of the system's states) or
    ``"dt"`` (the time since the last sample).
    """

    source: str
    channel: int
    lag: int


@storable("workbench.State")
@dataclass(frozen=True)
class State:
    """A signal that the system remembers, readable as ``Lagged("x", number, lag)``.

    A ``"hidden"`` state starts at `initial` until it is estimated, and a ``"discrete"`` one always
    does. An ``"estimate"`` of an output channel starts at the measured value. A ``"residual"`` is
    that measurement minus the signal, and so is ``"noise"``, with which a model can run freely too.
    """

    signal: int
    name: str
    kind: str = "hidden"
    channel: int = 0
    initial: float = 0.0


@storable("workbench.Parameters")
@dataclass(frozen=True, eq=False)
class Parameters:
    """A named group of `values`, of any shape, which training moves if they are `trainable`.

    `linear` marks those that least squares and RLS may fit. `ridge` scales the penalty that holds
    them near their starting values or, with `decay`, near zero. Back-propagation keeps each value
    at or above its `floor`.
    """

    values: Array
    trainable: bool = True
    linear: bool = False
    ridge: Array | float = 1.0
    decay: bool = False
    floor: Array | float = -np.inf


@storable("workbench.Node")
@dataclass(frozen=True, eq=False)
class Node:
    """A block, the signals it reads and the name of its parameters, which nodes may share.

    A node with a `label` gets equations of its own. `channels` gives, for each of its outputs, the
    output channel in whose units it is, or -1. `role` is ``"local"`` for a local model,
    ``"validity"`` for the validities, and otherwise empty.
    """

    block: Block
    inputs: tuple[int, ...]
    parameters: str = ""
    label: str = ""
    channels: tuple[int, ...] = ()
    role: str = ""


@storable("workbench.System")
@dataclass(frozen=True, eq=False)
class System:
    """A dynamic model of `n_inputs`, in scaled units. Build one with `Circuit`.

    Signals are numbered: first the `taps`, then the results of each of the `nodes` in turn. Some
    are the `outputs`, and `states` remember others. The `parameters` are in named groups.
    """

    n_inputs: int
    taps: tuple[Lagged, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]
    states: tuple[State, ...]
    parameters: Mapping[str, Parameters]

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a damaged file or a faulty plugin must be stopped here.
        if self.n_parameters > MAX_PARAMETERS:
            raise too_many_parameters(self.n_parameters)
        for tap in self.taps:
            self._check_tap(tap)
        for node, span in zip(self.nodes, self.spans, strict=True):
            _require(all(0 <= i < span.start for i in node.inputs), "a block reads a later signal")
            self._check_parameters(node)
        computed = range(len(self.taps), self.spans[-1].stop if self.nodes else 0)
        for signal in (*self.outputs, *(state.signal for state in self.states)):
            _require(signal in computed, "each output and state must come from a block")
        for state in self.states:
            _require(
                state.kind in ("hidden", "discrete", "estimate", "residual", "noise"),
                "a state has no known kind",
            )
            _require(0 <= state.channel < len(self.outputs), "a state follows no output")

    def _check_parameters(self, node: Node) -> None:
        expected, name = node.block.sizes(len(node.inputs))[1], node.parameters
        known = name in self.parameters
        if (known or not name) and self.values(node).shape == (expected,):
            return
        block = f"the {type(node.block).__name__}" + (f' "{name}"' if name else "")
        given = self.parameters[name].values.size if known else "none"
        raise WiringError(
            f"The model is wired wrongly: {block} needs {expected} "
            f"parameter{'s' * (expected != 1)}, and was given {given}. Give a name and the "
            "starting values, as in circuit.add(block, inputs, name, Parameters(values))."
        )

    def _check_tap(self, tap: Lagged) -> None:
        n_y = len(self.outputs)
        channels = {"u": self.n_inputs, "y": n_y, "e": n_y, "x": len(self.states), "dt": 1}
        _require(0 <= tap.channel < channels.get(tap.source, 0), f"there is no signal {tap}")
        earliest = 0 if tap.source in ("u", "dt") else 1
        _require(earliest <= tap.lag <= MAX_LAG, f"{tap} needs a lag from {earliest} to {MAX_LAG}")

    @cached_property
    def compiled(self) -> "Compiled":
        """What has been compiled for this wiring, whatever the values of its parameters."""
        return Compiled()

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """The signals that each node computes."""
        counts = [node.block.sizes(len(node.inputs))[0] for node in self.nodes]
        _require(all(0 < count <= MAX_PARAMETERS for count in counts), "a block has no valid size")
        ends = np.cumsum([len(self.taps), *counts]).tolist()
        return tuple(map(range, ends, ends[1:]))

    @cached_property
    def delays(self) -> tuple[Lagged, ...]:
        """The entries of the state vector: every lag from 1 up to the deepest tap of a signal."""
        deepest: dict[tuple[str, int], int] = {}
        for tap in sorted(self.taps, key=lambda t: ("xyuedt".index(t.source), t.channel, t.lag)):
            deepest[tap.source, tap.channel] = tap.lag
        return tuple(Lagged(*key, lag + 1) for key, n in deepest.items() for lag in range(n))

    @cached_property
    def updates(self) -> list[tuple[Lagged | int, int | None]]:
        """What each entry of the state vector takes next: a tap or a signal, less any other signal.

        ``Lagged("y", j, 0)`` stands for output j as it is fed back, measured or else estimated.
        """

        def update(delay: Lagged) -> tuple[Lagged | int, int | None]:
            if delay.lag > 1 or delay.source in ("u", "y", "dt"):
                return replace(delay, lag=delay.lag - 1), None
            if delay.source == "e":
                return Lagged("y", delay.channel, 0), self.outputs[delay.channel]
            state = self.states[delay.channel]
            if state.kind in ("residual", "noise"):
                return Lagged("y", state.channel, 0), state.signal
            return state.signal, None

        return list(map(update, self.delays))

    @cached_property
    def origins(self) -> list[Lagged | float]:
        """Where each entry of the state vector starts: at a value in the record, or at a number."""

        def origin(delay: Lagged) -> Lagged | float:
            kind = self.kind_of(delay)
            if kind == "estimate":
                return Lagged("y", self.states[delay.channel].channel, delay.lag)
            if kind in ("u", "y", "dt"):
                return Lagged("u", self.n_inputs, delay.lag) if kind == "dt" else delay
            return self.states[delay.channel].initial if kind in ("hidden", "discrete") else 0.0

        return list(map(origin, self.delays))

    @cached_property
    def hidden(self) -> list[int]:
        """The entries of the state vector that measurements do not give."""
        return self.entries("hidden")

    @cached_property
    def lag(self) -> int:
        """How many measured rows it takes to fill the delays."""
        entries = self.from_outputs + self.entries("u", "dt")
        return max((self.delays[i].lag for i in entries), default=0)

    @cached_property
    def output_lag(self) -> int:
        """How many of those rows the past outputs take. The rest only hold past inputs."""
        return max((self.delays[i].lag for i in self.from_outputs), default=0)

    @cached_property
    def from_outputs(self) -> list[int]:
        """The entries that need measured outputs to start. Those of a noise model do not."""
        return self.entries("y", "estimate", "residual", "" if self.has_noise_model else "e")

    @property
    def trainable(self) -> list[str]:
        """The names of the groups of parameters that training may move."""
        return [name for name, group in self.parameters.items() if group.trainable]

    @property
    def n_parameters(self) -> int:
        """The number of trainable parameters."""
        return sum(self.parameters[name].values.size for name in self.trainable)

    @property
    def timed(self) -> bool:
        """Whether the system reads the time step, which then follows the inputs as a column."""
        return any(tap.source == "dt" for tap in self.taps)

    @property
    def longest_interval(self) -> float | None:
        """The longest time step that the symbolic form holds for, if a block declares one."""
        declared = (getattr(node.block, "longest_interval", None) for node in self.nodes)
        return min(filter(None, declared), default=None)

    @property
    def has_noise_model(self) -> bool:
        """Whether measurements go to a noise model."""
        return any(state.kind == "noise" for state in self.states)

    @property
    def can_simulate(self) -> bool:
        """False if the system needs measured outputs."""
        return all(state.kind != "residual" for state in self.states)

    def kind_of(self, tap: Lagged) -> str:
        """Returns the source of a `tap` or, for a state, its kind."""
        return self.states[tap.channel].kind if tap.source == "x" else tap.source

    def entries(self, *kinds: str) -> list[int]:
        """Returns the entries of the state vector that are of these `kinds`."""
        return [i for i, delay in enumerate(self.delays) if self.kind_of(delay) in kinds]

    def signals(self, role: str) -> list[int]:
        """Returns the outputs of the nodes with this `role`."""
        pairs = zip(self.nodes, self.spans, strict=True)
        return [signal for node, span in pairs if node.role == role for signal in span]

    def quantity(self, signal: int) -> tuple[str, float] | None:
        """Returns the name and the unit of a `signal`, if its block declares `quantities`."""
        node, span = next(p for p in zip(self.nodes, self.spans, strict=True) if signal in p[1])
        declared = getattr(node.block, "quantities", None)
        return declared[signal - span.start] if declared else None

    def values(self, node: Node) -> Array:
        """Returns the parameters of a `node`, shape (parameters,)."""
        return self.parameters[node.parameters].values if node.parameters else np.empty(0)

    def with_values(self, values: Mapping[str, Array]) -> "System":
        """Returns a copy with new `values` for the named groups, each of shape (parameters,)."""
        groups = {name: replace(self.parameters[name], values=v) for name, v in values.items()}
        for name, group in groups.items():
            expected = self.parameters[name].values.size
            _require(group.values.shape == (expected,), f"a block needs {expected} parameters")
        other = object.__new__(System)  # The wiring is the same, with all that follows from it.
        vars(other).update(
            vars(self), compiled=self.compiled, parameters={**self.parameters, **groups}
        )
        return other

    def with_theta(self, names: Sequence[str], theta: Array) -> "System":
        """Returns a copy whose groups `names` take their values from `theta`, shape (n,)."""
        ends = np.cumsum([self.parameters[name].values.size for name in names], dtype=int)
        return self.with_values(dict(zip(names, np.split(theta, ends), strict=False)))


def too_many_parameters(count: int) -> WorkbenchError:
    return WorkbenchError(
        f"The model would have {count:,} parameters; the limit is {MAX_PARAMETERS:,}. "
        "Use fewer lags, terms, local models or units."
    )


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise WiringError(f"The model is wired wrongly: {fault}.")
