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
    """The limit is the process's: the first fit to start sets it, and the last to end lifts it."""
    with _lock:
        _limits.append(_limits[0] if _limits else _pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
