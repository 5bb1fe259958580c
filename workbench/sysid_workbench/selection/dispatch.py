"""Runs jobs through joblib, and stays ready to be cancelled while it waits for them."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from sysid_workbench import progress
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled
from sysid_workbench.model.baseline import linear_baseline

T = TypeVar("T")

_workers = threading.Lock()
"""joblib shares one pool of processes, and shuts it down to abandon jobs. So jobs wait until those
before them, which may have been cancelled, are done with it."""


@contextmanager
def warming(n_jobs: int) -> Iterator[None]:
    """Meanwhile the workers start, and one of them compiles what every fit needs, for all."""
    from joblib import effective_n_jobs

    count = effective_n_jobs(n_jobs)
    warmed = results(_warm, [(i == 0,) for i in range(count) if count > 1], n_jobs)
    yield
    list(warmed)


def _warm(compiles: bool) -> None:
    import_module("sysid_workbench.engine.recurrence")
    if compiles:
        u, noise = np.random.default_rng(0).standard_normal((2, 60))
        linear_baseline(Dataset(u, np.roll(u, 1) + noise / 10))


def results(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], n_jobs: int
) -> Iterator[T]:
    """``function(*job)`` for each job, in order, on the backend that joblib is set to. Any workers
    begin at once."""
    from joblib import Parallel, delayed, effective_n_jobs

    if effective_n_jobs(n_jobs) == 1:
        return (_quietly(function, job) for job in jobs)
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

    def receive() -> Iterator[T]:
        try:
            for _ in jobs:
                yield _next(arrived)
            collector.join()
        except BaseException:
            abandoned.set()
            collector.join(1.0)  # Or a script that ends now would leave joblib sending jobs.
            raise

    collector = threading.Thread(target=collect, daemon=True)
    collector.start()
    return receive()


def _quietly(function: Callable[..., T], job: tuple[Any, ...]) -> T:
    with progress.stage(0.0, 0.0):
        return function(*job)


def _next(arrived: queue.SimpleQueue[Any]) -> Any:
    while True:
        try:
            result = arrived.get(timeout=0.1)
        except queue.Empty:
            progress.report()
        else:
            if isinstance(result, BaseException):
                raise result
            return result
