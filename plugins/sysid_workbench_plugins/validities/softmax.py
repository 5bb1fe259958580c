"""Validities with straight, trainable boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Define,
    Partition,
    normalised_exponentials,
    setting,
)


@dataclass(frozen=True)
class Softmax:
    """Gates ``w_i ∝ exp(a_i·ξ + b_i)``, whose straight boundaries can turn to any direction."""

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "softmax"
    title: ClassVar[str] = "Oblique gates"
    width: float = setting(1.0, above=0.0, help="The boundaries' starting width, in deviations.")
    refine: bool = setting(
        True, label="Train them too", help="Train the boundaries with the local models."
    )

    def parameters(self, partition: Partition) -> Array:
        """The gates that round Gaussians of one width on the centres would give."""
        centres = partition.centres
        return np.ravel(np.c_[centres, -0.5 * (centres**2).sum(axis=1)] / self.width**2)

    def weights(self, xi: Array, partition: Partition, p: Array | None = None) -> Array:
        p = self.parameters(partition) if p is None else p
        exponents = np.c_[xi, np.ones(len(xi))] @ p.reshape(-1, xi.shape[1] + 1).T
        gates = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        return np.asarray(gates / gates.sum(axis=1, keepdims=True))

    def symbolic(
        self, xi: Sequence[Any], partition: Partition, define: Define, p: Array
    ) -> list[Any]:
        exponents = [
            define("a", sum(a * x for a, x in zip(gate, [*xi, 1], strict=True)))
            for gate in p.reshape(-1, len(xi) + 1).tolist()
        ]
        return normalised_exponentials(exponents, define)
