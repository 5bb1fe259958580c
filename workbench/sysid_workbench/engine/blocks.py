"""The blocks that every family shares: a dense layer, a weighted blend and a vector's length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.system import Block, Define
from sysid_workbench.engine.tape import algebra_of
from sysid_workbench.storable import storable

ACTIVATIONS = ("linear", "tanh", "sigmoid", "squareplus")


@storable("workbench.Dense")
@dataclass(frozen=True)
class Dense(Block):
    """`n_outputs` of ``activation(W·x + b)``. The parameters are the rows of W, each with its b.

    The `activation` is "linear", "tanh", "sigmoid" or "squareplus", the rounded ramp
    ``(z + √(z² + 4)) / 2``. Without `bias` there is no b.
    """

    n_outputs: int
    activation: str = "linear"
    bias: bool = False

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        return self.n_outputs, self.n_outputs * (n_inputs + bool(self.bias))

    def evaluate(self, x: Array, p: Array) -> Array:
        rows = p.reshape(self.n_outputs, -1)
        z: Array = x @ rows[:, : x.shape[1]].T + (rows[:, -1] if self.bias else 0.0)
        if self.activation == "sigmoid":
            return 0.5 + 0.5 * np.tanh(z / 2)
        if self.activation == "squareplus":
            return np.asarray((z + np.sqrt(z * z + 4)) / 2)
        return np.tanh(z) if self.activation == "tanh" else z

    def kernel(self, n_inputs: int) -> Kernel:
        # Loops, since a layer may be far too large to unroll.
        constants = np.array([ACTIVATIONS.index(self.activation), bool(self.bias)], dtype=float)
        return Kernel(_dense, _dense_backward, constants)

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        algebra, terms = algebra_of(x), [*x, 1] if self.bias else x
        sums = [
            algebra.total(w * term for w, term in zip(row, terms, strict=True) if w != 0)
            for row in p.reshape(self.n_outputs, -1).tolist()
        ]
        if self.activation == "linear":
            return sums
        if self.activation == "tanh":
            return list(map(algebra.tanh, sums))
        if self.activation == "squareplus":
            return [(z + algebra.root(z**2 + 4)) / 2 for z in (define("z", z) for z in sums)]
        return [1 / (1 + algebra.call("exp", -z)) for z in sums]


def _dense(x: Array, p: Array, c: Array, out: Array) -> None:
    n, bias, at = len(x), int(c[1]), np.uint64  # Unsigned indices spare a test for negative ones.
    width, done = n + bias, len(out) & ~3
    for j in range(0, done, 4):  # Four short sums side by side cost little more than one.
        w0, w1, w2, w3 = j * width, (j + 1) * width, (j + 2) * width, (j + 3) * width
        z0 = z1 = z2 = z3 = 0.0
        for i in range(width):
            value = x[i] if i < n else 1.0
            z0, z1 = z0 + p[at(w0 + i)] * value, z1 + p[at(w1 + i)] * value
            z2, z3 = z2 + p[at(w2 + i)] * value, z3 + p[at(w3 + i)] * value
        out[at(j)], out[at(j + 1)], out[at(j + 2)], out[at(j + 3)] = z0, z1, z2, z3
    for j in range(done, len(out)):
        z = p[at(j * width + n)] if bias else 0.0
        for i in range(n):
            z += p[at(j * width + i)] * x[i]
        out[at(j)] = z
    if c[0] == 1.0:
        for j in range(len(out)):
            out[j] = 1.0 - 2.0 / (math.exp(2.0 * out[j]) + 1.0)  # tanh, in half the time
    elif c[0] == 2.0:
        for j in range(len(out)):
            out[j] = 1.0 / (1.0 + math.exp(-out[j]))
    elif c[0] == 3.0:
        for j in range(len(out)):
            out[j] = 0.5 * (out[j] + math.sqrt(out[j] * out[j] + 4.0))


def _dense_backward(
    x: Array, p: Array, c: Array, out: Array, d_out: Array, d_x: Array, d_p: Array
) -> None:
    n, bias = len(x), int(c[1])
    for j in range(len(out)):
        d_z = d_out[j]
        if d_z == 0.0:
            continue
        if c[0] == 1.0:
            d_z *= 1.0 - out[j] * out[j]
        elif c[0] == 2.0:
            d_z *= out[j] * (1.0 - out[j])
        elif c[0] == 3.0:
            d_z *= out[j] * out[j] / (1.0 + out[j] * out[j])
        first = np.uint64(j * (n + bias))
        for i in range(n):
            d_p[first + np.uint64(i)] += d_z * x[i]
        for i in range(n):
            d_x[i] += d_z * p[first + np.uint64(i)]
        if bias:
            d_p[first + np.uint64(n)] += d_z


@storable("workbench.Blend")
@dataclass(frozen=True)
class Blend(Block):
    """``Σ w_i·y_i``. It reads `n_models` weights that sum to one, then each model's outputs."""

    n_models: int

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        return n_inputs // self.n_models - 1, 0

    def evaluate(self, x: Array, p: Array) -> Array:
        models = x[:, self.n_models :].reshape(len(x), self.n_models, -1)
        return np.asarray(np.einsum("ki,kij->kj", x[:, : self.n_models], models))

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        n, width = self.n_models, self.sizes(len(x))[0]
        return [sum(x[i] * x[n + i * width + j] for i in range(n)) for j in range(width)]


@storable("workbench.Norm")
@dataclass(frozen=True)
class Norm(Block):
    """``Σ|x_i|``: the size of a residual over all outputs."""

    def sizes(self, n_inputs: int) -> tuple[int, int]:
        return 1, 0

    def evaluate(self, x: Array, p: Array) -> Array:
        return np.asarray(np.abs(x).sum(axis=1, keepdims=True))

    def symbolic(self, x: Sequence[Any], p: Array, define: Define) -> list[Any]:
        algebra = algebra_of(x)
        return [algebra.total(algebra.select(value, value, -value) for value in x)]


def normalised_exponentials(exponents: Sequence[Any], define: Define) -> list[Any]:
    """Returns the softmax of symbolic `exponents`, with `define`, so that it cannot overflow."""
    algebra = algebra_of(exponents)
    largest = define("largest", algebra.largest(exponents))
    powers = [algebra.call("exp", a - largest) for a in exponents]
    total = define("total", algebra.total(powers))
    return [each / total for each in powers]
