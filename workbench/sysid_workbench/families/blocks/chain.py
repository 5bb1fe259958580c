"""The blocks that lead to one output, and their wiring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.families.blocks.curves import Curve
from sysid_workbench.registry.problems import Lags

LOOSE = 0.01
"""The ridge on a transfer function, whose coefficients grow large at high orders."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Input curves, a transfer function with any curve in feedback, an output curve, a second
    transfer function and an integrator. Only the first transfer function must be there.

    `lags` are those of that one, and `back` the orders of the second. The `curves` are at "input
    1" and so on, "feedback" and "output". `speed` says how feedback reads the output: as its
    weights on the last two values, and a constant. `rate` is an integrator's gain.
    """

    output: int
    lags: Lags
    parameters: Mapping[str, Parameters]
    curves: Mapping[str, Curve] = field(default_factory=dict)
    back: tuple[int, int] | None = None
    speed: tuple[float, ...] = ()
    rate: float = 0.0

    def group(self, part: str) -> str:
        """The name of a part's parameters in the whole model."""
        return f"{part} of output {self.output + 1}"

    def trained(self, system: System) -> Self:
        """With the values that its parts have in a `system`."""
        return replace(
            self, parameters={p: system.parameters[self.group(p)] for p in self.parameters}
        )

    def with_curve(self, place: str, curve: Curve, parameters: Parameters) -> Self:
        every = {**self.parameters, place: parameters}
        return replace(self, curves={**self.curves, place: curve}, parameters=every)

    @property
    def front(self) -> tuple[Array, Array, float]:
        """The first transfer function's weights on its own past and on the inputs; its constant."""
        values, na = self.parameters["front"].values, self.lags.na[0]
        return values[:na], values[na:-1], float(values[-1])

    def connect(self, circuit: Circuit, channel: int, suffix: str = "") -> Computed:
        """Add it to a circuit as that `channel`. Its signals' names end with the `suffix`."""

        def past(signal: Computed, name: str, count: int) -> list[Signal]:
            """A signal's present value and earlier ones."""
            if count == 1:
                return [signal]
            circuit.store([state := circuit.state(name + suffix)], [signal])
            return [signal, *_lagged(state, count - 1)]

        def curve(place: str, inputs: Sequence[Signal], name: str) -> Computed:
            group, values = self.group(place), self.parameters[place]
            return circuit.add(self.curves[place], inputs, group, values, label=name + suffix)[0]

        def filtered(part: str, inputs: Sequence[Signal], na: int, name: str) -> Computed:
            own = _lagged(circuit.state(name + suffix), na) if na else []
            layer, values = Dense(1, bias=True), self.parameters[part]
            (out,) = circuit.add(layer, [*own, *inputs], self.group(part), values)
            if part == "front" and "feedback" in self.curves:
                read = (
                    own[:1]
                    if not self.speed
                    else _fixed(
                        circuit, own[: len(self.speed) - 1], self.speed, self.group("speed")
                    )
                )
                out = curve("feedback", [*read, out], name)
            circuit.store(own[:1], [out][:na])
            return out

        inputs: list[Signal] = []
        for j, (nb, nk) in enumerate(zip(self.lags.nb, self.lags.nk, strict=True)):
            if nb and (place := f"input {j + 1}") in self.curves:
                inputs += past(curve(place, [Lagged("u", j, nk)], f"v{j + 1}"), f"v{j + 1}", nb)
            else:
                inputs += [Lagged("u", j, nk + i) for i in range(nb)]
        out = filtered("front", inputs, self.lags.na[0], "w")
        if "output" in self.curves:
            out = curve("output", [out], "z")
        if self.back:
            out = filtered("back", past(out, "z", self.back[1]), self.back[0], "q")
        if self.rate:
            level = circuit.state("level" + suffix, "estimate", channel)
            (out,) = _fixed(circuit, [level, out], (1.0, self.rate, 0.0), self.group("integrator"))
            circuit.store([level], [out])
        return out


def transfer(poles: Array, weights: Array, constant: float = 0.0) -> Parameters:
    """The parameters of a transfer function with these poles, and weights on its inputs."""
    own = -np.atleast_1d(np.poly(poles))[1:].real
    return Parameters(np.concatenate([own, weights, [constant]]), ridge=LOOSE)


def _lagged(state: Lagged, count: int) -> list[Lagged]:
    return [replace(state, lag=lag + 1) for lag in range(count)]


def _fixed(
    circuit: Circuit, inputs: Sequence[Signal], weights: Sequence[float], name: str
) -> list[Computed]:
    return circuit.add(
        Dense(1, bias=True), inputs, name, Parameters(np.array(weights), trainable=False)
    )
