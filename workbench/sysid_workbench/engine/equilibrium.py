"""States that a constant input does not move."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.errors import DivergenceError


def stable_equilibrium(simulator: Simulator, u: Array, y: Array) -> Array | None:
    """Where the system settles under the input u, coming from the outputs y; None if nowhere.

    Newton's method finishes what a slow system would take very long to.
    """
    simulator.start(u[None], y[None], 0)
    with suppress(DivergenceError):
        for length in (200, 2000):
            simulator.run(np.tile(u, (length, 1)))
            reached = simulator.state.copy()
            if (state := _newton(simulator, reached, u, 8)) is not None:
                a = simulator.linearise(state, u)[0][:, : len(state)]
                if np.isfinite(a).all() and np.abs(np.linalg.eigvals(a)).max(initial=0) < 1 + 1e-7:
                    return state
            simulator.state[:] = reached
    return None


def any_equilibrium(simulator: Simulator, u: Array, levels: Iterable[Array]) -> Array | None:
    """An equilibrium, stable or not, near the first of these levels of the outputs that has one."""
    for y in levels:
        simulator.start(u[None], y[None], 0)
        starts, trace = [simulator.state.copy()], simulator.new_trace(200)
        with suppress(DivergenceError):  # An oscillation circles an equilibrium.
            simulator.run(np.tile(u, (len(trace), 1)), None, trace)
            starts.append(trace[100:, : len(starts[0])].mean(axis=0))
        for start in starts:
            if (state := _newton(simulator, start, u, 60)) is not None:
                return state
    return None


def _newton(simulator: Simulator, state: Array, u: Array, rounds: int) -> Array | None:
    """Each step is halved until it lessens the drift. Along an integrator it is zero."""

    def drift(x: Array) -> Array:
        simulator.state[:] = x
        simulator.run(np.array([u]), strict=False)
        return simulator.state - x

    now = drift(state)
    for _ in range(rounds):
        if np.abs(now).max(initial=0) <= 1e-13 * np.abs(state).max(initial=1):
            return state
        a = simulator.linearise(state, u)[0][:, : len(state)]
        if not (np.isfinite(a).all() and np.isfinite(now).all()):
            break
        step = np.linalg.lstsq(np.eye(len(state)) - a, now, rcond=1e-9)[0]
        for share in 0.5 ** np.arange(12):
            if (then := drift(state + share * step)) @ then < now @ now:
                state, now = state + share * step, then
                break
        else:
            break
    return None
