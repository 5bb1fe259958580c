"""Validities with straight, trainable boundaries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Define,
    Kernel,
    Partition,
    normalised_exponentials,
    setting,
)


@dataclass(frozen=True)
class Softmax:
    """Gates ``w_i ∝ exp(a_i·ξ + b_i)``, whose straight boundaries can turn to any direction."""

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "softmax"
    width: float = setting(1.0, above=0.0, help="The boundaries' starting width, in deviations.")
    refine: bool = setting(True, help="Train the boundaries with the local models.")

    def parameters(self, partition: Partition) -> Array:
        """The gates that round Gaussians of one width on the centres would give."""
        centres = partition.centres
        return np.ravel(np.c_[centres, -0.5 * (centres**2).sum(axis=1)] / self.width**2)

    def weights(self, xi: Array, partition: Partition, p: Array) -> Array:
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

    def kernel(self, partition: Partition) -> Kernel:
        return Kernel(_forward, _backward)


def _forward(xi: Array, p: Array, c: Array, w: Array) -> None:
    n, largest, total = len(xi), -np.inf, 0.0
    for i in range(len(w)):
        exponent = p[np.uint64(i * (n + 1) + n)]
        for j in range(n):
            exponent += p[np.uint64(i * (n + 1) + j)] * xi[j]
        w[i], largest = exponent, max(largest, exponent)
    for i in range(len(w)):
        w[i] = math.exp(w[i] - largest)
        total += w[i]
    for i in range(len(w)):
        w[i] /= total


def _backward(xi: Array, p: Array, c: Array, w: Array, d_w: Array, d_xi: Array, d_p: Array) -> None:
    n, mean = len(xi), 0.0
    for i in range(len(w)):
        mean += w[i] * d_w[i]
    for i in range(len(w)):
        d_exponent = w[i] * (d_w[i] - mean)
        d_p[np.uint64(i * (n + 1) + n)] += d_exponent
        for j in range(n):
            d_xi[j] += d_exponent * p[np.uint64(i * (n + 1) + j)]
            d_p[np.uint64(i * (n + 1) + j)] += d_exponent * xi[j]
