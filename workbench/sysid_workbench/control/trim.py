"""The steady state at which a model's outputs come nearest to their setpoints."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sysid_workbench.analysis import realisation
from sysid_workbench.arrays import Array
from sysid_workbench.errors import DivergenceError
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.intervals import operating_state, plant_states

LEAK = 1e-8
"""An integrator is taken to leak at this rate, so that it has a gain."""


@dataclass(frozen=True, eq=False)
class Trim:
    """A state `x` of a `view` that the inputs `u` do not move, and its outputs `y`."""

    view: Dynamics
    x: Array
    u: Array
    y: Array

    def matrices(self) -> realisation.Matrices:
        """Returns A, B, C and D there, with inputs and outputs in the user's units."""
        return self._matrices

    def of(self, view: Dynamics) -> "Trim":
        """Returns the same point of another model's `view` or, if its states differ, its rest."""
        alike = view.states == self.view.states
        return Trim(view, self.x, self.u, self.y) if alike else at_rest(view, self.u)

    @cached_property
    def is_unstable(self) -> bool:
        """An integrator is not."""
        return bool(np.abs(np.linalg.eigvals(self.matrices()[0])).max(initial=0) > 1 + 1e-4)

    @cached_property
    def _matrices(self) -> realisation.Matrices:
        (a, b, c, d), _ = realisation.wired(*realisation.scaled(self.view, self.x, self.u))
        per_u, per_y = self.view.channels.u.std, self.view.channels.y.std[:, None]
        return a, b / per_u, c * per_y, d * per_y / per_u


def at_rest(view: Dynamics, u: Array) -> Trim:
    """Where one model settles under u or, if nowhere, where a run starts."""
    x = operating_state(view, u)
    return Trim(view, x, u, view.output(x, u))


def trim(start: Trim, target: Array, moved: Any, low: Array, high: Array) -> Trim | None:
    """By Newton's method from the `start`, with the inputs `moved` within their limits.

    It finds integrating and unstable equilibria too. An output whose `target` is NaN is free.
    """
    from scipy.linalg import null_space
    from scipy.optimize import lsq_linear

    view, x, u, aimed = start.view, start.x.copy(), start.u.copy(), np.isfinite(target)
    plant, per_u, per_y = plant_states(view), view.channels.u.std[moved], view.channels.y.std
    per_x, leaky = view.state_std[plant], (1 + LEAK) * np.eye(len(plant))
    for attempt in range(60):
        try:
            (following, y), (a, b, c, d) = view.step(x, u), realisation.scaled(view, x, u)
        except DivergenceError:
            return None
        drift = (following - x)[plant] / per_x
        if not np.isfinite(a).all():
            return None
        own, pushes = a[np.ix_(plant, plant)], np.c_[b[plant][:, moved], drift]
        # Integrators that cancel in every output, as those of an inflow and an outflow, may run on.
        hidden = null_space(np.vstack([own - np.eye(len(plant)), c[:, plant]]), LEAK / 100)
        seen = np.eye(len(plant)) - hidden @ hidden.T
        settled, drift = np.linalg.solve(leaky - seen @ own, seen @ pushes), seen @ drift
        gains, left = np.split((c[:, plant] @ settled)[aimed], [len(per_u)], axis=1)
        gains, miss = gains + d[aimed][:, moved], ((target - y) / per_y)[aimed] - left[:, 0]
        # Of several inputs that would do, prefer those that move least.
        ridge = 1e-5 * np.eye(len(per_u))
        away = np.abs(u - view.channels.u.across(0.5))[moved] / per_u
        reach = 0.8 * 0.93**attempt * np.maximum(away / 2, 1.0)
        ends = ((limit - u)[moved] / per_u for limit in (low, high))
        bounds = np.maximum(next(ends), -reach), np.minimum(next(ends), reach)
        move = lsq_linear(np.vstack([gains, ridge]), np.append(miss, 0 * per_u), bounds, "bvls").x
        step = settled @ np.append(move, 1.0)
        size = max(np.abs(step).max(initial=0), np.abs(move).max())
        if size < 1e-5:
            break
        # A plant that nearly integrates may rest very far away, and comes back in long strides.
        size /= max(np.abs(miss + left[:, 0]).max(initial=0) / 2, 1.0) if size > 1 else 1.0
        if size > 1e-4 / LEAK:  # An integrator has no steady state until its input balances.
            u[moved] += per_u * move
            continue
        x[plant] += per_x * step / max(size, 1.0)
        u[moved] += per_u * move / max(size, 1.0)
    # On a crest of the steady curve, the steps shrink but do not end.
    return Trim(view, x, u, y) if size < 0.1 and np.abs(drift).max(initial=0) < 1e-3 else None
