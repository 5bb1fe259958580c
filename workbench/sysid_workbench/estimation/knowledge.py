"""What the user knows of a plant before any fit."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.settings import check_settings, setting


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What is known of a plant. Whatever is left out, the data decide."""

    at_rest: Any = setting(
        None, label="Inputs at rest", help="The inputs at which it rested before the first row."
    )
    delay: Any = setting(
        None,
        label="Delay, in samples",
        help="The least and the most samples before it answers an input.",
    )
    linear: bool = setting(False, label="Linear only", help="Try linear models only.")
    gain_sign: Any = setting(
        None, label="Sign of the gain", help="1 or -1; or one for each input, with 0 for unknown."
    )
    plant: str = setting(
        "unknown",
        choices=("unknown", "stable", "integrating"),
        label="Kind of plant",
        help="Whether it settles.",
    )
    loop: str = setting(
        "unknown",
        choices=("unknown", "open", "closed"),
        label="Control loop",
        help="Whether it was logged under control.",
    )

    def __post_init__(self) -> None:
        check_settings(self)
        for name in ("at_rest", "gain_sign"):
            if (given := getattr(self, name)) is not None:
                values = np.ravel(given).tolist()
                if not values or not all(isinstance(v, Real) and math.isfinite(v) for v in values):
                    raise WorkbenchError(
                        f"{name} must be a number, or one for each input, not {given!r}."
                    )
                vars(self)[name] = tuple(map(float, values))
        if set(self.gain_sign or ()) - {-1, 0, 1}:
            raise WorkbenchError(f"gain_sign must be 1, -1 or 0, not {self.gain_sign!r}.")
        if self.delay is not None:
            ends = np.ravel(self.delay).tolist() * (2 if np.size(self.delay) == 1 else 1)
            whole = len(ends) == 2 and all(isinstance(n, Integral) for n in ends)
            if not (whole and 0 <= ends[0] <= ends[1] <= 500):
                raise WorkbenchError(
                    f"delay must be a number of samples from 0 to 500, or the least and the most, "
                    f"not {self.delay!r}."
                )
            vars(self)["delay"] = tuple(map(int, ends))

    @property
    def given(self) -> dict[str, Any]:
        """What is known, as keywords of `identify`."""
        return {
            name: value for name, value in vars(self).items() if value != getattr(Knowledge, name)
        }

    def delays(self, closed: bool) -> tuple[int, int]:
        """Returns the least and the most delay. In a `closed` loop, nothing answers at once."""
        least, most = self.delay or (0, 500)
        return max(least, int(closed)), max(most, int(closed))

    def signs(self, n_inputs: int) -> Array:
        """Returns the sign of the gain of each of `n_inputs`, with 0 where it is unknown."""
        if self.gain_sign and len(self.gain_sign) not in (1, n_inputs):
            raise WorkbenchError(
                f"gain_sign needs one number, or one for each input; the data have {n_inputs}."
            )
        return np.zeros(n_inputs) + (self.gain_sign or 0)

    def forbids(self, gains: Array) -> bool:
        """Returns whether any of these `gains`, shape (outputs, inputs), has the wrong sign."""
        return bool((gains * self.signs(gains.shape[1]) < 0).any())
