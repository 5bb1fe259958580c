"""The list of classes that a saved file may contain."""

from typing import TypeVar

T = TypeVar("T", bound=type)

STORABLE: dict[str, type] = {}


def storable(cls: T) -> T:
    """Let saved files hold this dataclass. Its name and fields become part of the file format."""
    STORABLE[cls.__name__] = cls
    return cls
