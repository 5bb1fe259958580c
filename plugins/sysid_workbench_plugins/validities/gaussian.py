"""Normalised Gaussian validities."""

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
class Gaussian:
    """A bell on each cluster, with a width for each variable, normalised to sum to one."""

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "gaussian"
    variants: ClassVar[tuple[dict[str, bool], ...]] = ({}, {"refine": True})
    width: float = setting(1.0, above=0.0, help="The bells' widths, in cluster deviations.")
    refine: bool = setting(False, help="Train the centres and widths with the local models.")

    def parameters(self, partition: Partition) -> Array:
        """Each centre, and the inverse of its width: that can shrink to ignore a variable."""
        return np.stack([partition.centres, 1 / (self.width * partition.widths)], axis=2).ravel()

    def weights(self, xi: Array, partition: Partition, p: Array) -> Array:
        centres, sharpness = p.reshape(-1, xi.shape[1], 2).transpose(2, 0, 1)
        exponents = -0.5 * (((xi[:, None] - centres) * sharpness) ** 2).sum(axis=2)
        # Subtract the largest exponent, or a sample far from every centre gives 0/0.
        bells = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        return np.asarray(bells / bells.sum(axis=1, keepdims=True))

    def symbolic(
        self, xi: Sequence[Any], partition: Partition, define: Define, p: Array
    ) -> list[Any]:
        exponents = [
            define("a", -sum(((x - c) * s) ** 2 for x, (c, s) in zip(xi, bell, strict=True)) / 2)
            for bell in p.reshape(-1, len(xi), 2).tolist()
        ]
        return normalised_exponentials(exponents, define)

    def kernel(self, partition: Partition) -> Kernel:
        return Kernel(_forward, _backward)


def _forward(xi: Array, p: Array, c: Array, w: Array) -> None:
    largest, total = -np.inf, 0.0
    for i in range(len(w)):
        exponent = 0.0
        for j in range(len(xi)):
            at = 2 * (i * len(xi) + j)
            exponent -= 0.5 * ((xi[j] - p[np.uint64(at)]) * p[np.uint64(at + 1)]) ** 2
        w[i], largest = exponent, max(largest, exponent)
    for i in range(len(w)):
        w[i] = math.exp(w[i] - largest)
        total += w[i]
    for i in range(len(w)):
        w[i] /= total


def _backward(xi: Array, p: Array, c: Array, w: Array, d_w: Array, d_xi: Array, d_p: Array) -> None:
    mean = 0.0
    for i in range(len(w)):
        mean += w[i] * d_w[i]
    for i in range(len(w)):
        d_exponent = w[i] * (d_w[i] - mean)
        for j in range(len(xi)):
            centre, sharpness = (
                np.uint64(2 * (i * len(xi) + j)),
                np.uint64(2 * (i * len(xi) + j) + 1),
            )
            offset = xi[j] - p[centre]
            slope = d_exponent * offset * p[sharpness]
            d_xi[j] -= slope * p[sharpness]
            d_p[centre] += slope * p[sharpness]
            d_p[sharpness] -= slope * offset
