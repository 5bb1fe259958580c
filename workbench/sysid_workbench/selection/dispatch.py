"""Runs jobs through joblib, and stays ready to be cancelled while it waits for them."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from sysid_workbench import progress
from sysid_workbench.errors import Cancelled

T = TypeVar("T")

_workers = threading.Lock()
"""joblib shares one pool of processes, and shuts it down to abandon jobs. So jobs wait until those
before them, which may have been cancelled, are done with it."""


def results(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], n_jobs: int
) -> Iterator[T]:
    """``function(*job)`` for each job, in order, on the backend that joblib is set to."""
    from joblib import Parallel, delayed, effective_n_jobs

    if effective_n_jobs(n_jobs) == 1:
        for job in jobs:
            with progress.stage(0.0, 0.0):
                result = function(*job)
            yield result
        return
    # Made here, because joblib's configuration belongs to the calling thread.
    parallel = Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
    arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
    abandoned = threading.Event()

    def collect() -> None:
        try:
            with _workers:
                stream = parallel(delayed(function)(*job) for job in jobs)
                for result in stream:
                    arrived.put(result)
                    if abandoned.is_set():
                        stream.throw(Cancelled())  # joblib then stops its workers.
        except BaseException as error:
            arrived.put(error)

    collector = threading.Thread(target=collect, daemon=True)
    collector.start()
    try:
        for _ in range(len(jobs)):
            while True:
                try:
                    result = arrived.get(timeout=0.1)
                    break
                except queue.Empty:
                    progress.report()
            if isinstance(result, BaseException):
                raise result
            yield result
        collector.join()
    except BaseException:
        abandoned.set()
        raise
