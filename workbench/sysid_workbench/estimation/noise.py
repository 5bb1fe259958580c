"""Noise models in Box-Jenkins form: measured output = plant + (C/D)·e, where e is white."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit, Signal
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.storable import storable


@storable("workbench.Arma")
@dataclass(frozen=True)
class Arma:
    """One output's noise: ``v[k] = Σ ar_i·v[k-i] + e[k] + Σ ma_i·e[k-i]``.

    If it `integrates`, that is the law of its changes.
    """

    ar: tuple[float, ...] = ()
    ma: tuple[float, ...] = ()
    integrates: bool = False

    @property
    def size(self) -> int:
        return len(self.ar) + len(self.ma)

    @property
    def is_white(self) -> bool:
        return not (self.size or self.integrates)

    @property
    def radius(self) -> float:
        """That of the slowest pole which is not the integrator."""
        return float(np.abs(np.roots([1, *np.negative(self.ar)])).max(initial=0))

    @property
    def is_invertible(self) -> bool:
        """Whether the predictor forgets its start."""
        return bool(np.abs(np.roots([1, *self.ma])).max(initial=0) < 1)

    @property
    def is_sound(self) -> bool:
        return self.is_invertible and self.radius < 1

    def within(self, limit: float) -> "Arma":
        """With every pole drawn in to this radius, and every zero ten times as far."""
        return replace(
            self,
            ar=tuple((-_drawn_in(np.negative(self.ar), limit)).tolist()),
            ma=tuple(_drawn_in(np.array(self.ma), limit**10).tolist()),
        )


@storable("workbench.NoiseModel")
@dataclass(frozen=True)
class NoiseModel:
    """The noise of each output. It adds to a plant that runs on its own past outputs.

    If it is `in_equation`, the plant reads the measured ones, as an unstable plant must.
    """

    outputs: tuple[Arma, ...]
    in_equation: bool = False

    @property
    def is_white(self) -> bool:
        return all(arma.is_white for arma in self.outputs)

    def predictor(self, plant: System) -> System:
        """The plant with the forecast of its noise added. Measurements go to the noise model."""
        if len(self.outputs) != len(plant.outputs):
            raise WorkbenchError("The noise model does not match the outputs.")
        circuit = Circuit(plant.n_inputs)
        past = [tap for tap in plant.taps if tap.source == "y" and not self.in_equation]
        own = {j: circuit.state("plant", "estimate", j) for j in sorted({t.channel for t in past})}
        outputs = circuit.include(plant, {t: replace(own[t.channel], lag=t.lag) for t in past})
        circuit.store(own.values(), [outputs[j] for j in own])
        for j, arma in enumerate(self.outputs):
            noise = circuit.state("noise", "noise", j)
            circuit.store([noise], [outputs[j]])
            parts: list[Signal] = [outputs[j], noise] if arma.integrates else [outputs[j]]
            if arma.size:
                taps: list[Signal] = [replace(noise, lag=i + 1) for i in range(len(arma.ar))]
                if arma.integrates and arma.ar:
                    steps = np.eye(len(taps), len(taps) + 1) - np.eye(len(taps), len(taps) + 1, 1)
                    levels, fixed = (
                        [*taps, replace(noise, lag=len(taps) + 1)],
                        Parameters(steps, False),
                    )
                    taps = [*circuit.add(Dense(len(taps)), levels, f"steps {j + 1}", fixed)]
                taps += [Lagged("e", j, i + 1) for i in range(len(arma.ma))]
                values = Parameters(np.array(arma.ar + arma.ma))
                parts += circuit.add(Dense(1), taps, group(j), values)
            if parts[1:]:
                ones = Parameters(np.ones(len(parts)), trainable=False)
                (outputs[j],) = circuit.add(Dense(1), parts, f"sum {j + 1}", ones)
        return circuit.finish(outputs)

    def muted(self, predictor: System, outputs: Iterable[int]) -> System:
        """The same wiring, with no forecast added to these outputs: as if they were white."""
        names = (f"sum {j + 1}" for j in outputs)
        sizes = {n: predictor.parameters[n].values.size for n in names if n in predictor.parameters}
        return predictor.with_values({name: np.eye(size)[0] for name, size in sizes.items()})

    def split(self, plant: System, predictor: System) -> tuple[System, "NoiseModel"]:
        """The plant and the noise model with the values that a trained predictor holds."""
        trained, outputs = predictor.parameters, []
        for j, arma in enumerate(self.outputs):
            values = tuple(trained[group(j)].values.tolist()) if arma.size else ()
            outputs.append(replace(arma, ar=values[: len(arma.ar)], ma=values[len(arma.ar) :]))
        plant = plant.with_values({name: trained[name].values for name in plant.parameters})
        return plant, replace(self, outputs=tuple(outputs))


def _drawn_in(coefficients: Array, limit: float) -> Array:
    roots = np.roots([1, *coefficients])
    return np.atleast_1d(np.poly(roots * limit / np.maximum(np.abs(roots), limit))).real[1:]


def group(j: int) -> str:
    return f"noise {j + 1}"


def uniform(arma: Arma, outputs: Sequence[object], in_equation: bool = False) -> NoiseModel:
    return NoiseModel((arma,) * len(outputs), in_equation)


def autoregression(series: Array, max_order: int = 8) -> tuple[Arma, float]:
    """The stable autoregression of least BIC for a series with gaps, and its error variance."""
    padded = np.concatenate([np.full(max_order, np.nan), series])
    table = np.lib.stride_tricks.sliding_window_view(padded, max_order + 1)
    table = table[:: len(series) // 20_000 + 1, ::-1]
    table = table[~np.isnan(table).any(axis=1)]
    n, best = (
        len(table),
        (np.inf, Arma(), float(np.nansum(series**2) / max(np.isfinite(series).sum(), 1))),
    )
    if not n:
        return best[1:]
    # One factorisation gives every order's least BIC, which making it stable can only raise.
    orders = np.arange(min(max_order, n // 10) + 1)
    last = np.asarray(np.linalg.qr(table[:, [*orders[1:], 0]], "r"))[:, -1]
    bounds = n * np.log(np.cumsum(last[::-1] ** 2)[::-1] / n + 1e-18) + orders * np.log(n)
    for order in np.argsort(bounds, kind="stable").tolist():
        if bounds[order] > best[0]:
            break
        past = table[:, 1 : order + 1]
        arma = Arma(tuple(np.linalg.lstsq(past, table[:, 0])[0].tolist()))
        arma = arma if arma.radius < 1 else arma.within(1 - 1 / n)
        variance = float(np.mean((table[:, 0] - past @ arma.ar) ** 2))
        if (bic := n * np.log(variance + 1e-18) + order * np.log(n)) < best[0]:
            best = bic, arma, variance
    return best[1:]
