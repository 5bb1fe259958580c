"""The block that a Gaussian process adds: its covariance with each inducing point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench.plugin_api import Array, Define, Kernel, storable


@storable("sysid_gaussian_process.Bells")
@dataclass(frozen=True, eq=False)
class Bells:
    """``exp(-½·|(x - z) / lengths|²)`` for each row z of `points`."""

    points: Array
    lengths: Array

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        if not self.points.shape[1] == len(self.lengths) == n_inputs:  # Kernels check no bounds.
            raise ValueError("the inducing points do not match the regressors")
        return len(self.points), 0

    def evaluate(self, x: Array, p: Array) -> Array:
        return np.exp(-0.5 * (((x[:, None] - self.points) / self.lengths) ** 2).sum(axis=2))

    def kernel(self, n_inputs: int) -> Kernel:
        return Kernel(_forward, _backward, np.append(self.lengths, self.points))

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        import sympy

        offsets = (np.array(x) - self.points) / self.lengths
        return [sympy.exp(-sum(row**2) / 2) for row in offsets]


def _forward(x: Array, p: Array, c: Array, out: Array) -> None:
    for j in range(len(out)):
        distance = 0.0
        for i in range(len(x)):
            distance += ((x[i] - c[(j + 1) * len(x) + i]) / c[i]) ** 2
        out[j] = math.exp(-0.5 * distance)


def _backward(
    x: Array, p: Array, c: Array, out: Array, d_out: Array, d_x: Array, d_p: Array
) -> None:
    for j in range(len(out)):
        for i in range(len(x)):
            d_x[i] -= d_out[j] * out[j] * (x[i] - c[(j + 1) * len(x) + i]) / c[i] ** 2
