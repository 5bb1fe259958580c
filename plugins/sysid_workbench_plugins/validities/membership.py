"""Validities in the form of fuzzy c-means memberships."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Array, Define, Partition, setting

TINY = 1e-30
"""Added to squared distances, so that a sample on a centre gives 1 and not 0/0."""


@dataclass(frozen=True)
class Membership:
    """Weights that fall with the squared distance from each centre (Thiaw et al., 2007)."""

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "membership"
    title: ClassVar[str] = "By distance"
    fuzziness: float = setting(
        2.0, at_least=1.2, at_most=10.0, label="Overlap", help="Overlap between models."
    )

    @property
    def power(self) -> float:
        return 1 / (self.fuzziness - 1)

    def weights(self, xi: Array, partition: Partition) -> Array:
        closeness = (((xi[:, None] - partition.centres) ** 2).sum(axis=2) + TINY) ** -self.power
        return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))

    def symbolic(self, xi: Sequence[Any], partition: Partition, define: Define) -> list[Any]:
        power = int(self.power) if self.power.is_integer() else self.power
        distances = [
            define("d", sum((x - c) ** 2 for x, c in zip(xi, centre, strict=True)) + TINY)
            for centre in partition.centres.tolist()
        ]
        total = define("total", sum(d**-power for d in distances))
        return [d**-power / total for d in distances]
