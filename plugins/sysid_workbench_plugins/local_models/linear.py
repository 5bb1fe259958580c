"""Linear and affine local models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Array, setting


@dataclass(frozen=True)
class Linear:
    """The regressors themselves, after a constant."""

    kind: ClassVar[str] = "local_model"
    name: ClassVar[str] = "linear"
    constant: bool = setting(True, label="Constant term", help="Include a constant term.")

    def features(self, phi: Array) -> Array:
        return np.hstack([np.ones((len(phi), int(self.constant))), phi])

    def symbolic(self, phi: Sequence[Any]) -> list[Any]:
        return [1, *phi] if self.constant else list(phi)
