"""The deep Elman network."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, cast

import numpy as np

from sysid_workbench.plugin_api import LAYERS, Array, Layers, Signal, System, Task


@dataclass(frozen=True)
class Elman:
    """Hidden layers that each remember their own last output (Belhaj Salah & Fourati, 2019).

    ``h_l[k] = f(W_l·h_(l-1)[k] + C_l·h_l[k-1])``, with the inputs as ``h_0``.
    """

    kind: ClassVar[str] = "structure"
    name: ClassVar[str] = "elman"
    title: ClassVar[str] = "Elman network"
    lags: ClassVar[tuple[int, int, int]] = (0, 1, 0)
    needs: ClassVar[frozenset[str]] = frozenset({LAYERS})

    def build(self, task: Task) -> System:
        circuit, layers = task.circuit(), cast(Layers, task)
        below: list[Signal] = [*task.lags.regressors()]
        for level, width in enumerate(layers.widths):
            context = [circuit.state(f"h{level + 1}_{i + 1}") for i in range(width)]
            units = layers.hidden(circuit, level, [*below, *context], partial(_leaky, len(below)))
            circuit.store(context, units)
            below = [*units]
        return circuit.finish(layers.output(circuit, below))


def _leaky(first_context: int, weights: Array, rng: np.random.Generator) -> Array:
    """Start the units as low-pass filters of 1 to 30 samples: slow memory is hard to learn."""
    units = np.arange(len(weights))
    leak = np.exp(rng.uniform(np.log(1 / 30), 0, len(units)))
    filters: Array = weights * (0.5 * np.sqrt(leak)[:, None])
    filters[units, first_context + units] = 1 - leak
    return filters
