"""The classes that a saved file may contain, each under a tag of its own."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from sysid_workbench.errors import PluginError

T = TypeVar("T", bound=type)

STORABLE: dict[str, type] = {}


@overload
def storable(tag: str) -> Callable[[T], T]: ...
@overload
def storable(tag: T) -> T: ...
def storable(tag: Any) -> Any:
    """Let saved files hold a dataclass. Its tag and its fields become part of the file format.

    The `tag` starts with the package's name, as in ``@storable("my_package.Bump")``. A bare
    ``@storable`` takes the class's module and name, which then must never change. Returns the
    decorator or, used bare, the class.
    """

    def decorate(cls: T) -> T:
        name = tag if isinstance(tag, str) else _place(cls)
        if "." not in name or (
            name.startswith("workbench.") and not cls.__module__.startswith("sysid_workbench.")
        ):
            raise PluginError(f'The tag "{name}" must start with your package\'s name and a dot.')
        # Running a notebook's cell again defines the class anew, in the same place.
        if _place(other := STORABLE.get(name, cls)) != _place(cls):
            raise PluginError(f'The tag "{name}" is taken by {_place(other)}. Choose another.')
        STORABLE[name], cls._saved_as = cls, name  # type: ignore[attr-defined]
        return cls

    return decorate if isinstance(tag, str) else decorate(tag)


def tag_of(cls: type) -> str | None:
    """None unless the class itself is storable: a subclass may have other fields."""
    return vars(cls).get("_saved_as")


def _place(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
