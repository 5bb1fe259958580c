"""One system's share of a model's dynamics, with its states named and in the user's units."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.equilibrium import any_equilibrium, stable_equilibrium
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged
from sysid_workbench.estimation.initial_state import StartPrior, estimated_entries, feeds_start
from sysid_workbench.model.channels import at_lag
from sysid_workbench.model.running import Runner


class Member:
    """Entry i of the state is ``offset[i] + std[i]·scaled``. It is NaN once a run has diverged."""

    def __init__(self, runner: Runner) -> None:
        self.prior = runner.prior or StartPrior.vague(runner.system)
        self.estimated, self.feeds_start = (
            estimated_entries(runner.system),
            feeds_start(runner.system),
        )
        self.system, self.channels, self.variance = runner.system, runner.channels, runner.variance
        quantities = [self._quantity(delay) for delay in self.system.delays]
        self.names = [name for name, _, _ in quantities]
        self.offset, self.std = (np.array([q[i] for q in quantities], float) for i in (1, 2))
        hidden = (state.signal for state in self.system.states if state.kind == "hidden")
        self.physical = {own[0] for own in map(self.system.quantity, hidden) if own}
        self._own = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Member, (self._runner(),)

    def with_theta(self, theta: Array) -> "Member":
        system = self.system.with_theta(self.system.trainable, theta)
        return Member(replace(self._runner(), system=system))

    def run(
        self, x: Array, u: Array, dt: float | None, y: Array | None, limit: float
    ) -> tuple[Array, Array]:
        """The state after these rows of inputs and of any measured outputs, and their outputs."""
        simulator, scale = self._simulator(), self.channels.y
        simulator.state[:], simulator.limit = (x - self.offset) / self.std, limit
        fed = None if y is None else scale.apply(y)
        outputs = simulator.run(self._scaled(u, dt), fed, strict=False)
        return self.offset + self.std * simulator.state, scale.undo(outputs)

    def start(self, u: Array, y0: Array, time: Array | None) -> Array:
        """The state after the rows of y0, or at rest if there are none."""
        runner, y0 = self._runner(strict=False), self.channels.y.apply(y0)
        scaled = self.channels.scaled_inputs(u, time if self.system.timed else None)
        row = runner.begin(scaled, y0)
        runner.simulator.run(scaled[row : len(y0)], y0[row:], strict=False)
        return np.asarray(self.offset + self.std * runner.simulator.state)

    def typical_state(self, u: Array, dt: float | None) -> Array:
        """What training expects of the hidden states after u and the typical outputs."""
        simulator, hidden = self._simulator(), self.system.hidden
        simulator.start(self._scaled(u[None], dt), self.channels.typical_output[None], 0)
        simulator.state[hidden] = self.prior.guide[: len(hidden)] @ np.append(simulator.state, 1.0)
        return np.asarray(self.offset + self.std * simulator.state)

    def equilibrium(self, u: Array, dt: float | None, y: Array | None, stable: bool) -> Array:
        """That near y, or else the one in which it settles, or else any. NaN if there is none."""
        simulator, scale, inputs = self._simulator(), self.channels.y, self._scaled(u[None], dt)[0]
        simulator.limit = self.channels.limit
        near = self.channels.typical_output if y is None else scale.apply(y)
        levels = [near, *(scale.apply(scale.across(share)) for share in np.linspace(0, 1, 11))]
        attempts: list[Any] = [lambda: stable_equilibrium(simulator, inputs, near)]
        if not stable:
            attempts.insert(y is None, lambda: any_equilibrium(simulator, inputs, levels))
        state = next((x for attempt in attempts if (x := attempt()) is not None), np.nan)
        return np.asarray(self.offset + self.std * state)

    def derivatives(
        self, x: Array, u: Array, dt: float | None, measured: bool, by_theta: bool
    ) -> tuple[Array, Array]:
        """Of the next state and of the outputs, with columns by state, input and any parameter."""
        simulator, n = self._simulator(by_theta), len(x) + len(u)
        state, inputs = (x - self.offset) / self.std, self._scaled(u[None], dt)[0]
        per = np.concatenate([self.std, self.channels.u.std, np.ones(len(simulator.theta))])
        f, g = (
            np.delete(slopes, [n] if self.system.timed else [], axis=1) / per
            for slopes in simulator.linearise(state, inputs, measured)
        )
        return self.std[:, None] * f, self.channels.y.std[:, None] * g

    def _runner(self, strict: bool = True) -> Runner:
        return Runner(self.system, self.channels, self.variance, self.prior, strict)

    def _simulator(self, by_theta: bool = False) -> Simulator:
        """Working space. Each thread has its own, and nothing in it outlasts a call."""
        own: dict[bool, Simulator] = vars(self._own).setdefault("simulators", {})
        if by_theta not in own:
            own[by_theta] = Simulator(self.system, self.system.trainable if by_theta else ())
        return own[by_theta]

    def _scaled(self, u: Array, dt: float | None) -> Array:
        scaled = self.channels.u.apply(u)
        return np.column_stack([scaled, np.full(len(u), dt)]) if self.system.timed else scaled

    def _quantity(self, delay: Lagged) -> tuple[str, float, float]:
        kind, j, y = self.system.kind_of(delay), delay.channel, self.channels.y
        if kind in ("u", "y", "e"):
            scale = self.channels.u if kind == "u" else y
            return self.channels.text(delay), 0.0 if kind == "e" else scale.offset[j], scale.std[j]
        if kind == "dt":
            return at_lag("dt", delay.lag), 0.0, 1.0
        state = self.system.states[j]
        if kind in ("hidden", "discrete"):
            name, unit = self.system.quantity(state.signal) or (state.name, 1.0)
            return at_lag(name, delay.lag), 0.0, unit
        name, j = at_lag(f"{y.names[state.channel]}_{state.name}", delay.lag), state.channel
        return name, y.offset[j] if kind == "estimate" else 0.0, y.std[j]
