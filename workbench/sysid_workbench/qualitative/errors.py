"""The error that a faulty qualitative model raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from sysid_workbench.errors import WorkbenchError


class QualitativeError(WorkbenchError):
    """A qualitative model is at fault, as `parts` say. `part` is what to blame, if known."""

    part: object = None


@contextmanager
def blaming(part: object) -> Iterator[None]:
    """Mark errors raised inside as the fault of ``part``, so that a text can name its line."""
    try:
        yield
    except QualitativeError as error:
        if error.part is None:
            error.part = part
        raise
