"""Work, counted from sizes and steps and never from a clock, so that a search repeats.

The unit is about one second of one core, as measured when the constants were set.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sysid_workbench.engine.layout import n_interpreted
from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError


class TooCostly(WorkbenchError):
    """A fit took more work than its meter allows."""


@dataclass
class Meter:
    """The work `spent` so far. Past the `limit`, whatever spends more is stopped."""

    limit: float
    spent: float = 0.0


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(limit: float) -> Iterator[Meter]:
    """Count the work of every objective in this context, whichever family trains it."""
    token = _meter.set(meter := Meter(limit))
    try:
        yield meter
    finally:
        _meter.reset(token)


def spend(work: float) -> None:
    if meter := _meter.get():
        meter.spent += work
        if meter.spent > meter.limit:
            raise TooCostly("Too slow to search on these data.")


def per_run(system: System, n_rows: int, n_segments: int = 1) -> float:
    """One run, without derivatives."""
    slow = n_interpreted(system)
    blocks = 14 * len(system.nodes) + 2 * system.spans[-1].stop + 40_000 * slow
    return 1e-9 * n_rows * (20 + blocks + system.n_parameters) + 4e-5 * n_segments


def per_step(system: System, n_rows: int, n_segments: int = 1) -> float:
    """One step of LM: a run with derivatives, its normal equations, and a run without."""
    p, n_y = system.n_parameters, len(system.outputs)
    fed_back = sum(delay.source != "u" for delay in system.delays)
    tracked = len({*system.outputs, *(state.signal for state in system.states)})
    nanoseconds = 0.2 * (tracked + 1) * fed_back * p + 0.03 * n_y * p**2
    runs = (tracked + 2) * per_run(system, n_rows, n_segments)
    return runs + 1e-9 * (n_rows * nanoseconds + 0.1 * p**3) + 2e-4
