"""Reinforced residual validities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import EQUATION_ERROR, Array, Define, Partition

TINY = 1e-100
"""Added to each residual, so that models without error share equally."""


@dataclass(frozen=True)
class Reinforced:
    """Weights by each model's latest error, favouring the best; for well-separated clusters.

    ``w_i ∝ v_i·Π_(j≠i)(1 - v_j)`` with ``v_i = 1 - r_i/Σr`` (Elfelly et al., 2008). Dividing by
    the product over all j leaves ``w_i ∝ Σr/r_i - 1``, which does not underflow.
    """

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "reinforced"
    title: ClassVar[str] = "By error, sharp"
    residual: ClassVar[bool] = True
    needs: ClassVar[frozenset[str]] = frozenset({EQUATION_ERROR})
    suits_overlap: ClassVar[bool] = False

    def weights(self, xi: Array, partition: Partition) -> Array:
        if xi.shape[1] == 1:
            return np.ones_like(xi)
        odds = (xi + TINY).sum(axis=1, keepdims=True) / (xi + TINY) - 1
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def symbolic(self, xi: Sequence[Any], partition: Partition, define: Define) -> list[Any]:
        residuals = [define("r", r + TINY) for r in xi]
        odds = [define("v", sum(residuals) / r - 1) for r in residuals]
        return [v / sum(odds) for v in odds]
