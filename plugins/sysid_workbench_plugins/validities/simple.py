"""Simple residual validities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import EQUATION_ERROR, Array, Define, Partition

TINY = 1e-100
"""Added to each residual, so that models without error share equally."""


@dataclass(frozen=True)
class Simple:
    """Weights by each model's latest error, gently; for clusters that overlap.

    ``w_i = (1 - r_i/Σr) / (N - 1)`` for N models (Elfelly et al., 2008).
    """

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "simple"
    title: ClassVar[str] = "By error, gentle"
    residual: ClassVar[bool] = True
    needs: ClassVar[frozenset[str]] = frozenset({EQUATION_ERROR})
    suits_overlap: ClassVar[bool] = True

    def weights(self, xi: Array, partition: Partition) -> Array:
        if xi.shape[1] == 1:
            return np.ones_like(xi)
        shares = (xi + TINY) / (xi + TINY).sum(axis=1, keepdims=True)
        return np.asarray((1 - shares) / (xi.shape[1] - 1))

    def symbolic(self, xi: Sequence[Any], partition: Partition, define: Define) -> list[Any]:
        residuals = [define("r", r + TINY) for r in xi]
        return [(1 - r / sum(residuals)) / (len(xi) - 1) for r in residuals]
