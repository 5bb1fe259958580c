"""The builder with which structures wire blocks and delays into a `System`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_workbench.engine.system import Block, Lagged, Node, Parameters, State, System


@dataclass(frozen=True)
class Computed:
    """The output of a block in a circuit, by its `number`."""

    number: int


Signal = Lagged | Computed


class Circuit:
    """Collects the blocks and states of a system of `n_inputs`. A `Lagged` needs no declaring.

    >>> from sysid_workbench.engine.blocks import Dense
    >>> circuit = Circuit(n_inputs=1)
    >>> signals = [Lagged("y", 0, 1), Lagged("u", 0, 1)]
    >>> y = circuit.add(Dense(1), signals, "gains", Parameters(np.array([0.8, 0.5])))
    >>> circuit.finish(y).lag
    1
    """

    def __init__(self, n_inputs: int) -> None:
        self.n_inputs = n_inputs
        self._nodes: list[tuple[Node, Sequence[Signal]]] = []
        self._parameters: dict[str, Parameters] = {}
        self._states: list[State] = []
        self._outputs: dict[tuple[object, ...], list[Computed]] = {}
        self._n_computed = 0

    def add(
        self,
        block: Block,
        inputs: Iterable[Signal],
        name: str = "",
        parameters: Parameters | None = None,
        *,
        label: str = "",
        channels: Sequence[int] = (),
        role: str = "",
    ) -> list[Computed]:
        """Apply a `block` to these `inputs`, once at most. Returns its outputs.

        `parameters` go under the `name`, and a name used before shares them. With a `label`, the
        outputs get equations of their own. `channels` gives the output in whose units each is, or
        -1. The `role` is "local" for a local model, and "validity" for the validities.
        """
        if parameters is not None:
            values = np.array(parameters.values, dtype=float).ravel()
            self._parameters[name] = replace(parameters, values=values)
        signals = list(inputs)
        if name not in self._parameters and not block.sizes(len(signals))[1]:
            name = ""  # The block has no parameters to look up under it.
        key = id(block), name, label, *signals
        if key not in self._outputs:
            self._nodes.append((Node(block, (), name, label, tuple(channels), role), signals))
            self._outputs[key] = self._new_signals(block.sizes(len(signals))[0])
        return list(self._outputs[key])

    def state(
        self, name: str, kind: str = "hidden", channel: int = 0, initial: float = 0.0
    ) -> Lagged:
        """Declare the state `name`, for `store` to define. Returns its value at the previous
        sample.

        Of the `kind` "hidden", it starts at `initial` until it is estimated; a "discrete" one is
        never estimated. An "estimate" of an output `channel` starts at its measurement, and a
        "residual" is that measurement less the signal.
        """
        self._states.append(State(-1, name, kind, channel, float(initial)))
        return Lagged("x", len(self._states) - 1, 1)

    def store(self, states: Iterable[Lagged], signals: Iterable[Computed]) -> None:
        """Let these `states` remember these `signals`."""
        for state, signal in zip(states, signals, strict=True):
            self._states[state.channel] = replace(self._states[state.channel], signal=signal.number)

    def include(self, system: System, swap: Mapping[Lagged, Signal]) -> list[Computed]:
        """Add a whole `system`, with the taps in `swap` replaced. Returns its outputs."""
        states = [self.state(s.name, s.kind, s.channel, s.initial) for s in system.states]
        signals: list[Any] = [
            replace(states[tap.channel], lag=tap.lag) if tap.source == "x" else swap.get(tap, tap)
            for tap in system.taps
        ]
        for node in system.nodes:
            self._nodes.append((node, [signals[i] for i in node.inputs]))
            signals += self._new_signals(node.block.sizes(len(node.inputs))[0])
        self._parameters.update(system.parameters)
        self.store(states, [signals[state.signal] for state in system.states])
        return [signals[i] for i in system.outputs]

    def _new_signals(self, count: int) -> list[Computed]:
        self._n_computed += count
        return list(map(Computed, range(self._n_computed - count, self._n_computed)))

    def finish(self, outputs: Iterable[Computed]) -> System:
        """Returns the system with these `outputs`."""
        read = [signal for _, inputs in self._nodes for signal in inputs]
        taps = tuple(dict.fromkeys(signal for signal in read if isinstance(signal, Lagged)))
        place = {tap: i for i, tap in enumerate(taps)}

        def number(signal: Signal) -> int:
            return place[signal] if isinstance(signal, Lagged) else len(taps) + signal.number

        return System(
            self.n_inputs,
            taps,
            tuple(replace(node, inputs=tuple(map(number, read))) for node, read in self._nodes),
            tuple(map(number, outputs)),
            tuple(replace(state, signal=len(taps) + state.signal) for state in self._states),
            dict(self._parameters),
        )
