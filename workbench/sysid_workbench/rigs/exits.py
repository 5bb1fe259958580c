"""Closes the real rigs when Python ends, or is told to."""

import atexit
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
closers: list[Callable[[], None]] = []


def watch_signals() -> None:
    """Take those signals that would otherwise end the process at once. Only the main thread can."""
    with suppress(ValueError):
        for number in _SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, _on_signal)


@atexit.register
def _close_all() -> None:
    for close in closers.copy():
        with suppress(Exception):
            close()


def _on_signal(number: int, _: object) -> None:
    """In a thread, since the interrupted code may hold a lock that closing needs."""

    def end() -> None:
        _close_all()
        os.kill(os.getpid(), number)

    signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=end).start()
