"""Progress and cancellation, passed down through a fit without an argument at every level."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial

from sysid_workbench.errors import Cancelled, WorkbenchError

Callback = Callable[[float, str], None]
"""Receives the share done and what is going on. It stops the work by raising `Cancelled`."""


@dataclass
class _Watcher:
    callback: Callback
    start: float = 0.0
    width: float = 1.0
    done: float = 0.0
    text: str = ""
    cancel: Cancelled | None = None


_watcher: ContextVar[_Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watch(callback: Callback | None) -> Iterator[None]:
    """Returns a context that sends its progress to `callback`; None keeps the present receiver."""
    if callback is not None and not callable(callback):
        raise WorkbenchError(f"progress must be a function of (share, text), not {callback!r}.")
    token = _watcher.set(_Watcher(callback) if callback else _watcher.get())
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def stage(start: float, end: float, text: str | None = None) -> Iterator[None]:
    """Returns a context whose work, called `text`, fills this stage from `start` to `end`."""
    watcher = _watcher.get()
    if watcher is None:
        yield
        return
    outer = watcher.start, watcher.width
    watcher.start, watcher.width = outer[0] + start * outer[1], (end - start) * outer[1]
    try:
        report(0.0, text)
        yield
    finally:
        watcher.start, watcher.width = outer


def report(share: float = 0.0, text: str | None = None) -> None:
    """Report the `share` of the present stage that is done, with any `text` on what is going on.

    Long loops call it, so that the user can cancel. Every later report raises that cancel again,
    in case a handler of errors has swallowed it.
    """
    if watcher := _watcher.get():
        if watcher.cancel:
            raise watcher.cancel
        watcher.done = max(watcher.done, watcher.start + share * watcher.width)
        watcher.text = text or watcher.text
        try:
            watcher.callback(watcher.done, watcher.text)
        except Cancelled as cancel:
            watcher.cancel = cancel
            raise


def relay() -> Callback:
    """A callback that reports to whoever is watching now, from within any later `watch`."""
    return partial(copy_context().run, report)


def is_watched() -> bool:
    """Whether anything receives the reports."""
    return _watcher.get() is not None
