"""One step of recursive least squares."""

import math

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.native import add_four


def update(jacobian: Array, theta: Array, memory: Array, errors: Array) -> None:
    """A ← A - AΦΦᵀA / (λ + ΦᵀAΦ) and θ ← θ + AΦ·e for each output in turn, and then A ← A/λ.

    `memory` holds A and then room for AΦ and Φ, all padded with zeros to a multiple of four; and at
    its end λ, and the largest trace that forgetting may give A.
    """
    n, at = len(theta), np.uint64  # Unsigned indices spare a test for negative ones.
    size = n + -n % 4
    gain, phi = size * size, size * size + size
    forgetting, trace = memory[-2], 0.0
    for i in range(n if forgetting < 1.0 else 0):
        trace += memory[i * size + i]
    if trace > memory[-1]:  # Without excitation, forgetting would blow the covariance up.
        forgetting = 1.0
    for output in range(len(errors)):
        for i in range(n):
            memory[at(gain + i)], memory[at(phi + i)] = 0.0, jacobian[at(output * n + i)]
        for i in range(0, size, 4):
            for j in range(0, size, 4):
                for row in range(4):
                    add_four(memory, gain + j, memory[at(phi + i + row)], (i + row) * size + j)
        even, odd = forgetting, 0.0
        for i in range(0, size, 2):
            even += memory[at(gain + i)] * memory[at(phi + i)]
            odd += memory[at(gain + i + 1)] * memory[at(phi + i + 1)]
        root = 1.0 / math.sqrt(even + odd)
        step = errors[output] * root
        for i in range(n):
            memory[at(gain + i)] *= root  # Half the divisor in each factor keeps A symmetric.
            theta[i] += memory[at(gain + i)] * step
        for i in range(0, size, 4):
            for j in range(0, size, 4):
                for row in range(4):
                    add_four(memory, (i + row) * size + j, -memory[at(gain + i + row)], gain + j)
        for later in range(output + 1, len(errors)):
            for i in range(n):
                errors[later] -= jacobian[later * n + i] * memory[gain + i] * step
    for i in range(gain if forgetting < 1.0 else 0):
        memory[i] *= 1.0 / forgetting
