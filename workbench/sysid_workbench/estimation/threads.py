"""BLAS on one thread during a fit: threaded sums vary in order, and a seed must repeat."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the process's, so the last fit to end restores what the first one found."""
    with _lock:
        own = _pools().limit(limits=1, user_api="blas")
        _limits.append(_limits[0] if _limits else own)
    try:
        with own:
            yield
    finally:
        with _lock:
            first = _limits.pop()
            if not _limits:
                with first:  # Leaving it again, as threadpoolctl expects of each thread.
                    pass


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
