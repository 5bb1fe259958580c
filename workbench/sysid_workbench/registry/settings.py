"""One declaration of a setting gives its validation, its control in the panels and its help."""

import inspect
import math
import operator
import textwrap
from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar, cast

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
    label: str = ""
    secret: bool = False

    @property
    def range(self) -> str:
        """The limits in words; empty if there are none."""
        limits = ((key.replace("_", " "), getattr(self, key)) for key in _LIMITS)
        return " and ".join(f"{words} {at:,}" for words, at in limits if at is not None)

    def accept(self, value: Any, name: str) -> Any:
        """The value as a plain Python one, or an error that gives the setting's name and range."""
        if self.type is None:
            return value
        family, words = _TYPES[self.type]
        if not isinstance(value, family) or isinstance(value, bool) != (self.type is bool):
            raise WorkbenchError(f"{name} must be {words}{f', not {value!r}' * (not self.secret)}.")
        value = self.type(value)
        if self.choices and value not in self.choices:
            choices = ", ".join(map(repr, self.choices))
            raise WorkbenchError(f"{name} must be one of {choices}, not {value!r}.")
        if isinstance(value, float) and not math.isfinite(value):
            raise WorkbenchError(f"{name} must be finite, not {value}.")
        limits = {key: limit for key in _LIMITS if (limit := getattr(self, key)) is not None}
        if not all(_LIMITS[key](value, limit) for key, limit in limits.items()):
            raise WorkbenchError(f"{name} must be {self.range}, not {value}.")
        return value


def setting(
    default: T,
    *,
    help: str,
    label: str = "",
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    choices: Sequence[Any] = (),
    advanced: bool = False,
    checked: bool = True,
    secret: bool = False,
) -> T:
    """Returns a dataclass field that is validated, saved, documented and given a control.

    A `default` of type bool, int, float or str fixes the type. With any other, or unless `checked`,
    the owner checks the value. `help` is one sentence for the user, and `label` the control's name
    in plain words, with any unit. `at_least`, `above`, `at_most` and `below` give the range, and
    `choices` the values allowed. `advanced` settings start folded away in the panels. A
    `secret` one, such as a password, is never printed.
    """
    kind = type(default) if checked and type(default) in _TYPES else None
    limits = at_least, above, at_most, below
    declared = Setting(default, help, kind, *limits, tuple(choices), advanced, label, secret)
    made: Any = field(default=default, repr=not secret, metadata={"setting": declared})
    made.__class__ = _DocumentedField
    return cast(T, made)


class _DocumentedField(Field):  # type: ignore[type-arg]
    """A field that documents its class, when Python tells it which that is."""

    __slots__ = ()

    def __set_name__(self, owner: type, name: str) -> None:
        document_settings(owner)


def settings_of(owner: Any) -> dict[str, Setting]:
    """Returns the declared settings of `owner`, a plugin or its class, by name."""
    return {f.name: f.metadata["setting"] for f in fields(owner) if "setting" in f.metadata}


def document_settings(cls: type) -> None:
    """Add the class's settings to its docstring, for `help`. It need not be a dataclass yet."""
    declared = {**getattr(cls, "__dataclass_fields__", {}), **vars(cls)}
    lines, text = [], inspect.cleandoc(cls.__doc__ or f"{cls.__name__}.")
    for name, each in declared.items():
        if isinstance(each, Field) and (one := each.metadata.get("setting")):
            allowed = ", ".join(filter(None, [" or ".join(map(repr, one.choices)), one.range]))
            lines.append(f"{name} : {allowed + ', ' if allowed else ''}default {one.default!r}")
            lines.append(textwrap.indent(textwrap.fill(one.help, 92), "    "))
        elif isinstance(each, Field) and (about := each.metadata.get("help")):
            lines += [name, textwrap.indent(textwrap.fill(about, 92), "    ")]
    if lines and "Parameters\n---" not in text:
        cls.__doc__ = "\n".join([text, "", "Parameters", "-" * 10, *lines]).lstrip()


def summary_of(cls: type) -> str:
    """The first paragraph of a class's docstring, on one line."""
    return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())


def changed_settings(owner: Any) -> str:
    """Returns the name of the plugin `owner`, with the settings that are not its defaults."""
    pairs = ((name, getattr(owner, name), each) for name, each in settings_of(owner).items())
    changed = [f"{name}={value!r}" for name, value, each in pairs if value != each.default]
    return f"{owner.name}({', '.join(changed)})" if changed else str(owner.name)


def check_settings(owner: T) -> T:
    """Check every declared setting of a frozen dataclass, and turn NumPy scalars into Python's."""
    title = getattr(owner, "name", type(owner).__name__)
    for name, declared in settings_of(owner).items():
        value = declared.accept(getattr(owner, name), f'The setting {name} of "{title}"')
        object.__setattr__(owner, name, value)
    return owner
