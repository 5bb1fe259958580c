"""Where a model's gains mean something: at a state like those of its data, where it responds."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.view import StateSpaceView
from sysid_workbench.arrays import Array, Mask
from sysid_workbench.errors import Cancelled, DivergenceError, WorkbenchError

LEVELS = 9
"""Each input is tried at so many levels across its training range."""
WEAK = 0.5
"""A gain below this share of its average across the range is not typical."""


class TypicalPoint(NamedTuple):
    """The inputs `u` at which a model is described unless others are given.

    A `remote` model is nonlinear, and settles only outside its outputs' training range.
    """

    u: Array
    remote: bool = False


class _Level(NamedTuple):
    u: Array
    y: Array
    gains: Array  # Scaled, and with an integrator as if it leaked.


def integrating(view: StateSpaceView, x: Array, u: Array) -> Mask:
    """Whether each output integrates each input there; shape (outputs, inputs)."""
    return np.abs(_scaled_gains(view, x, u)) > realisation.ENDLESS


def local_state(view: StateSpaceView, u: Array) -> Array:
    """The equilibrium at u or, if the model integrates, a state like those of its data.

    An integrator's own equilibrium, if it has one, may be a stop, such as an empty cell.
    """
    x = view.typical_state(u)
    if not (view.can_simulate and integrating(view, x, u).any()):
        return view.equilibrium(u)
    with suppress(DivergenceError):  # Its lags settle, for as long as it stays within the data.
        for samples in (2, 8, 32, 128):
            later = view.after(x, np.tile(u, (samples, 1)))
            if not (_within(view, view.output(later, u)) and integrating(view, later, u).any()):
                break
            x = later
    return x


def nearest_state(view: StateSpaceView, u: Array) -> Array:
    """The `local_state`, unless that is outside the data and an unstable equilibrium is not."""
    x = local_state(view, u)
    if not _within(view, view.output(x, u)):
        with suppress(WorkbenchError):
            other = view.equilibrium(u, view.channels.y.across(0.5))
            return other if _within(view, view.output(other, u)) else x
    return x


def typical_point(view: StateSpaceView) -> TypicalPoint:
    """The middle of the training range, unless the model hardly responds there, as inside a
    motor's friction, or settles outside its data. Each input in turn then moves."""
    u = view.operating_input(None)
    if not (view.can_simulate and np.isfinite(view.channels.y.high).all()):
        return TypicalPoint(u)
    remote = []
    for j in np.flatnonzero(view.channels.u.low < view.channels.u.high).tolist():
        levels = [each for share in _shares() if (each := _level(view, u, j, share))]
        if not levels or _alike([each.gains for each in levels]):
            continue
        inside = [each for each in levels if _within(view, each.y)] or _crossing(view, levels, j)
        remote.append(not inside)
        if inside:
            u = inside[_typical(np.linalg.norm([each.gains[:, j] for each in inside], axis=1))].u
    return TypicalPoint(u, bool(remote) and all(remote))


def _shares() -> list[float]:
    """From the middle outwards, and the higher of each pair first."""
    return sorted(np.linspace(1, 0, LEVELS).tolist(), key=lambda share: abs(share - 0.5))


def _level(view: StateSpaceView, u: Array, j: int, share: float) -> _Level | None:
    u = np.where(np.arange(len(u)) == j, view.channels.u.across(share), u)
    try:
        x = nearest_state(view, u)
        level = _Level(u, view.output(x, u), _scaled_gains(view, x, u))
    except Cancelled:
        raise
    except (WorkbenchError, np.linalg.LinAlgError):
        return None
    return level if np.isfinite(level.gains).all() else None


def _typical(sizes: Array) -> int:
    """The first of these gains if it is not weak, and else the median of those that are not."""
    average = np.minimum(sizes, np.sort(sizes)[-2:][0]).mean()  # One wild gain does not count.
    strong = np.flatnonzero(sizes >= WEAK * average)
    if strong[0] == 0:
        return 0
    misses = np.abs(sizes[strong] - np.median(sizes[strong]))
    return int(strong[np.argmax(misses <= misses.min() + 0.05 * average)])


def _crossing(view: StateSpaceView, levels: list[_Level], j: int) -> list[_Level]:
    """A slow plant may cross its whole range between two levels. Finds one there by bisection."""
    scale, middle = view.channels.u, view.channels.y.across(0.5)[0]
    for low, high in pairwise(sorted(levels, key=lambda each: each.u[j])):
        for _ in range(30 if (low.y[0] < middle) != (high.y[0] < middle) else 0):
            share = ((low.u[j] + high.u[j]) / 2 - scale.low[j]) / (scale.high[j] - scale.low[j])
            if (half := _level(view, low.u, j, share)) is None:
                break
            if _within(view, half.y):
                return [half]
            low, high = (half, high) if (half.y[0] < middle) == (low.y[0] < middle) else (low, half)
    return []


def _alike(gains: list[Array]) -> bool:
    return len(gains) > 1 and np.allclose(gains, gains[0], rtol=1e-4, atol=1e-9)


def _within(view: StateSpaceView, y: Array) -> bool:
    scale = view.channels.y
    margin = (scale.high - scale.low) / 10
    return bool(((scale.low - margin <= y) & (y <= scale.high + margin)).all())


def _scaled_gains(view: StateSpaceView, x: Array, u: Array) -> Array:
    return realisation.leaky_gains(*realisation.wired(*realisation.scaled(view, x, u))[0])
