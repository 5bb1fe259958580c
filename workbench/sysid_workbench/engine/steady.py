"""Rest states of a system, and its linearisation about any state."""

from contextlib import suppress

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.machine import Machine
from sysid_workbench.errors import DivergenceError


def linearise(machine: Machine, state: Array, u: Array) -> tuple[Array, Array, Array, Array]:
    """A, B, C and D of the free run at a state and an input, by central differences."""
    n, point = len(state), np.concatenate([state, u])
    slopes = np.empty((n + len(machine.system.outputs), len(point)))
    for i, step in enumerate(np.diag(1e-6 * np.maximum(np.abs(point), 1.0))):
        above, below = (advance(machine, p[:n], p[n:]) for p in (point + step, point - step))
        slopes[:, i] = (above - below) / (2 * step[i])
    return slopes[:n, :n], slopes[:n, n:], slopes[n:, :n], slopes[n:, n:]


def rest(machine: Machine, u: Array, y: Array) -> Array | None:
    """The stable state in which the system settles under the constant input u, coming from the
    outputs y; None if it does not settle."""
    machine.start(u[None], y[None], 0)
    with suppress(DivergenceError):
        for length in (200, 2000):
            machine.run(np.tile(u, (length, 1)))
            reached = machine.state.copy()
            if (state := _balance(machine, reached, u)) is not None:
                return state
            machine.state[:] = reached
    return None


def _balance(machine: Machine, state: Array, u: Array) -> Array | None:
    """Newton's method finishes what a slow system would take very long to."""
    with suppress(DivergenceError):
        for _ in range(8):
            a = linearise(machine, state, u)[0]
            drift = advance(machine, state, u)[: len(state)] - state
            if not np.isfinite(a).all():
                break
            if np.abs(drift).max(initial=0) <= 1e-13 * np.abs(state).max(initial=1):
                return state if np.abs(np.linalg.eigvals(a)).max(initial=0) < 1 + 1e-7 else None
            state = state + np.linalg.lstsq(np.eye(len(state)) - a, drift, rcond=1e-9)[0]
    return None


def advance(machine: Machine, state: Array, u: Array) -> Array:
    """The next state of the free run, followed by the present outputs."""
    machine.state[:] = state
    y = machine.run(np.array([u]))[0]
    return np.concatenate([machine.state, y])
