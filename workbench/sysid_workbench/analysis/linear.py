"""Operating points, and a model as a SciPy or python-control system, in the user's units."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.engine import steady
from sysid_workbench.engine.machine import Machine
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError


class Running(Protocol):
    """A machine with a model's scaling."""

    @property
    def machine(self) -> Machine: ...

    @property
    def channels(self) -> Any: ...

    def typical_output(self) -> Array: ...

    def require_free_run(self) -> None: ...


def one_sample(values: ArrayLike, names: tuple[str, ...], label: str, gaps: bool = False) -> Array:
    """A number for each channel, from a number, a sequence, or a mapping by name."""
    given: Any = values
    try:
        if hasattr(given, "keys") and set(names) <= set(given.keys()):
            given = [given[name] for name in names]
        sample = np.array(given, dtype=float).reshape(len(names))
        if not (np.isinf(sample) if gaps else ~np.isfinite(sample)).any():
            return sample
    except (TypeError, ValueError):
        pass
    raise WorkbenchError(f"{label} needs one finite number for each of: {', '.join(names)}.")


def within_range(scale: Any, share: float) -> Array:
    """The values at this share of the training range; without a range, of -1 to 1."""
    known = np.isfinite(scale.high)
    low, high = np.where(known, scale.low, -1.0), np.where(known, scale.high, 1.0)
    return np.asarray(low + share * (high - low))


def operating_input(channels: Any, u: ArrayLike | None) -> Array:
    """The given inputs, or else the middle of their training range."""
    return within_range(channels.u, 0.5) if u is None else one_sample(u, channels.u.names, "u")


def longest_interval(system: System) -> float | None:
    """The longest time step that a timed system's equations hold for, if a block declares one."""
    declared = (getattr(node.block, "longest_interval", None) for node in system.nodes)
    return min(filter(None, declared), default=None)


def step_of(channels: Any, timed: bool, sample_time: float | None) -> float | None:
    """The step at which to run a model: its own, or any if it is `timed`."""
    own: float | None = channels.sample_time
    if sample_time is None:
        if timed and own is None:
            raise WorkbenchError("This model has no sample time of its own: give sample_time=.")
        return own
    if not 0 < sample_time < np.inf:
        raise WorkbenchError(f"sample_time must be above 0, not {sample_time!r}.")
    if not timed and own is not None and abs(sample_time / own - 1) > 0.02:
        raise WorkbenchError(f"This model runs only at its sample time of {own:g}.")
    return float(sample_time)


class Dynamics:
    """The free run as a function of state and input, at one step. States are in scaled units."""

    def __init__(self, runner: Running, sample_time: float | None = None) -> None:
        runner.require_free_run()
        self.runner, self.machine, self.channels = runner, runner.machine, runner.channels
        if sample_time is None and self.channels.sample_time is None:
            sample_time = longest_interval(self.machine.system)
        self.sample_time = step_of(self.channels, self.machine.system.timed, sample_time)

    def scaled(self, u: Array) -> Array:
        return np.append(self.channels.u.apply(u), [self.sample_time] * self.machine.system.timed)

    def advance(self, state: Array, u: Array) -> tuple[Array, Array]:
        """The next state and the present outputs."""
        both = steady.advance(self.machine, state, self.scaled(u))
        return both[: len(state)], self.channels.y.undo(both[len(state) :])

    def rest(self, u: Array, y: ArrayLike | None = None) -> Array | None:
        """The state in which the model settles, coming from the outputs y."""
        return steady.rest(self.machine, self.scaled(u), self.guess(y))

    def equilibrium(self, u: Array, y: ArrayLike | None = None) -> Array:
        """A state that does not move, stable or not: that near y, or else that of `rest`."""
        near = None if y is None else self._solve(u, y)
        state = self.rest(u, y) if near is None else near
        state = self._solve(u, y) if state is None else state
        if state is None:
            raise WorkbenchError(
                f"The model has no steady state at {describe_point(self.channels.u.names, u)}. "
                "Choose another u, or give a y near the one you expect."
            )
        return state

    def guess(self, y: ArrayLike | None) -> Array:
        if y is None:
            return self.runner.typical_output()
        return np.asarray(self.channels.y.apply(one_sample(y, self.channels.y.names, "y")))

    def _starts(self, u: Array, y: ArrayLike | None) -> Iterator[Array]:
        """States from which to look for an equilibrium, the likeliest first."""
        machine, scaled, scale = self.machine, self.scaled(u)[None], self.channels.y
        others = (scale.apply(within_range(scale, share)) for share in np.linspace(0, 1, 11))
        for outputs in (self.guess(y), *others):
            machine.start(scaled, outputs[None], 0)
            start = machine.state.copy()
            yield start
            with suppress(DivergenceError):  # An oscillation circles an equilibrium.
                machine.state[:], trace = start, machine.new_trace(200)
                machine.run(np.tile(scaled, (len(trace), 1)), None, trace)
                yield trace[100:, : len(start)].mean(axis=0)

    def _solve(self, u: Array, y: ArrayLike | None) -> Array | None:
        from scipy.optimize import root

        for start in self._starts(u, y):
            if not len(start):
                return start
            with suppress(DivergenceError):
                found = root(lambda x: self.advance(x, u)[0] - x, start, method="lm", tol=1e-14)
                if np.abs(found.fun).max() <= 1e-10 * np.abs(start).max(initial=1):
                    return np.asarray(found.x)
        return None


def describe_point(names: tuple[str, ...], values: Array) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))


def matrices(
    machine: Machine, channels: Any, state: Array, scaled: Array
) -> tuple[Array, Array, Array, Array]:
    """A, B, C and D, with inputs and outputs in the user's units."""
    a, b, c, d = steady.linearise(machine, state, scaled)
    per_input, per_output = channels.u.unit, channels.y.unit[:, None]
    n = len(per_input)
    return a, b[:, :n] / per_input, c * per_output, d[:, :n] * per_output / per_input


def steady_state(dynamics: Dynamics, u: ArrayLike | None, y: ArrayLike | None) -> Array:
    inputs = operating_input(dynamics.channels, u)
    return dynamics.advance(dynamics.equilibrium(inputs, y), inputs)[1]


def linearize(dynamics: Dynamics, u: ArrayLike | None, y: ArrayLike | None) -> Any:
    from scipy.signal import StateSpace

    inputs = operating_input(dynamics.channels, u)
    state = dynamics.equilibrium(inputs, y)
    parts = matrices(dynamics.machine, dynamics.channels, state, dynamics.scaled(inputs))
    return StateSpace(*parts, dt=dynamics.sample_time or True)


def to_control(dynamics: Dynamics, u: ArrayLike | None, y: ArrayLike | None) -> Any:
    try:
        import control
    except ImportError as error:
        raise WorkbenchError(
            'to_control needs python-control: pip install "sysid-workbench[control]".'
        ) from error

    channels, machine = dynamics.channels, dynamics.machine
    inputs = operating_input(channels, u)
    try:
        origin = dynamics.equilibrium(inputs, y)
    except WorkbenchError:  # An integrator has no steady state, and starts as in `simulate`.
        machine.start(dynamics.scaled(inputs)[None], dynamics.guess(y)[None], 0)
        origin = machine.state.copy()
    return control.nlsys(
        lambda t, x, u, params: dynamics.advance(origin + x, u)[0] - origin,
        lambda t, x, u, params: dynamics.advance(origin + x, u)[1],
        # python-control keeps the full stop for "system.signal".
        inputs=[name.replace(".", "_") for name in channels.u.names],
        outputs=[name.replace(".", "_") for name in channels.y.names],
        states=len(origin),
        dt=dynamics.sample_time or True,
    )


@dataclass(frozen=True, eq=False)
class SteadyCurve:
    """The outputs `y` at which a model settles for the inputs `u`, of which only `input` varies.

    Both have a row for each point, and y is NaN where the model does not settle.
    """

    input: str
    u: Array
    y: Array
    channels: Any


def steady_curve(
    dynamics: Dynamics, name: str | None, u: ArrayLike | None, points: int
) -> SteadyCurve:
    channels = dynamics.channels
    name = channels.u.names[0] if name is None else name
    if name not in channels.u.names:
        raise WorkbenchError(f'No input is named "{name}". Inputs: {", ".join(channels.u.names)}.')
    if not isinstance(points, int) or not 2 <= points <= 10_000:
        raise WorkbenchError(f"points must be a whole number from 2 to 10,000, not {points!r}.")
    j, inputs = channels.u.names.index(name), np.tile(operating_input(channels, u), (points, 1))
    inputs[:, j] = [within_range(channels.u, share)[j] for share in np.linspace(0, 1, points)]
    outputs = np.full((points, len(channels.y.names)), np.nan)
    for i, point in enumerate(inputs):
        if (state := dynamics.rest(point)) is not None:
            outputs[i] = dynamics.advance(state, point)[1]
    return SteadyCurve(name, inputs, outputs, channels)
