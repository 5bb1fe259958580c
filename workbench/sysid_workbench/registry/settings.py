"""One declaration of a setting gives its validation, its control in the panels and its help."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from sysid_workbench.errors import WorkbenchError

T = TypeVar("T")

_LIMITS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}
_TYPES: dict[type, tuple[type, str]] = {
    bool: (bool, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
}


@dataclass(frozen=True)
class Setting:
    """What `setting` declared. `type` is bool, int, float or str, or None for anything else."""

    default: Any
    help: str
    type: type | None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    choices: tuple[Any, ...] = ()
    advanced: bool = False

    def accept(self, value: Any, name: str) -> Any:
        """The value as a plain Python one, or an error that gives the setting's name and range."""
        if self.type is None:
            return value
        family, words = _TYPES[self.type]
        if not isinstance(value, family) or isinstance(value, bool) != (self.type is bool):
            raise WorkbenchError(f"{name} must be {words}, not {value!r}.")
        value = self.type(value)
        if self.choices and value not in self.choices:
            choices = ", ".join(map(repr, self.choices))
            raise WorkbenchError(f"{name} must be one of {choices}, not {value!r}.")
        if isinstance(value, float) and not math.isfinite(value):
            raise WorkbenchError(f"{name} must be finite, not {value}.")
        limits = {key: limit for key in _LIMITS if (limit := getattr(self, key)) is not None}
        if not all(_LIMITS[key](value, limit) for key, limit in limits.items()):
            span = " and ".join(f"{key.replace('_', ' ')} {at:,}" for key, at in limits.items())
            raise WorkbenchError(f"{name} must be {span}, not {value}.")
        return value


def setting(
    default: T,
    *,
    help: str,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    choices: Sequence[Any] = (),
    advanced: bool = False,
    checked: bool = True,
) -> T:
    """Declare a dataclass field as a setting.

    A default of type bool, int, float or str fixes the setting's type. With any other default, or
    with ``checked=False``, its owner checks the value. `advanced` settings start folded away in the
    panels.
    """
    kind = type(default) if checked and type(default) in _TYPES else None
    limits = at_least, above, at_most, below
    declared = Setting(default, help, kind, *limits, tuple(choices), advanced)
    return field(default=default, metadata={"setting": declared})


def settings_of(owner: Any) -> dict[str, Setting]:
    """The declared settings of a plugin, trainer or recipe, or of its class."""
    return {f.name: f.metadata["setting"] for f in fields(owner) if "setting" in f.metadata}


def check_settings(owner: T) -> T:
    """Check every declared setting of a frozen dataclass, and turn NumPy scalars into Python's."""
    title = getattr(owner, "name", type(owner).__name__)
    for name, declared in settings_of(owner).items():
        value = declared.accept(getattr(owner, name), f'The setting {name} of "{title}"')
        object.__setattr__(owner, name, value)
    return owner
