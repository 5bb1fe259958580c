"""Linear and affine local models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Array, Kernel, setting


@dataclass(frozen=True)
class Linear:
    """The regressors themselves, after a constant."""

    kind: ClassVar[str] = "local_model"
    name: ClassVar[str] = "linear"
    constant: bool = setting(True, help="Include a constant term.")

    def features(self, phi: Array) -> Array:
        return np.hstack([np.ones((len(phi), int(self.constant))), phi])

    def symbolic(self, phi: Sequence[Any]) -> list[Any]:
        return [1, *phi] if self.constant else list(phi)

    def kernel(self, n_regressors: int) -> Kernel:
        return Kernel(_forward, _backward)


def _forward(phi: Array, p: Array, c: Array, out: Array) -> None:
    out[0] = 1.0
    first = np.uint64(len(out) - len(phi))
    for i in range(len(phi)):
        out[first + np.uint64(i)] = phi[i]


def _backward(
    phi: Array, p: Array, c: Array, out: Array, d_out: Array, d_phi: Array, d_p: Array
) -> None:
    first = np.uint64(len(out) - len(phi))
    for i in range(len(phi)):
        d_phi[i] += d_out[first + np.uint64(i)]
