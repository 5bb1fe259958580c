"""Normalised Gaussian validities."""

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
class Gaussian:
    """A bell on each cluster, with a width for each variable, normalised to sum to one."""

    kind: ClassVar[str] = "validity"
    name: ClassVar[str] = "gaussian"
    title: ClassVar[str] = "Bells"
    variants: ClassVar[tuple[dict[str, bool], ...]] = ({}, {"refine": True})
    width: float = setting(1.0, above=0.0, help="The bells' widths, in cluster deviations.")
    refine: bool = setting(
        False, label="Train them too", help="Train the centres and widths with the local models."
    )

    def parameters(self, partition: Partition) -> Array:
        """Each centre, and the inverse of its width: that can shrink to ignore a variable."""
        return np.stack([partition.centres, 1 / (self.width * partition.widths)], axis=2).ravel()

    def weights(self, xi: Array, partition: Partition, p: Array | None = None) -> Array:
        p = self.parameters(partition) if p is None else p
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
