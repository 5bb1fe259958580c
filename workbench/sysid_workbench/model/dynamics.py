"""One state-space view of every model: ``x[k+1] = f(x, u, θ)`` and ``ŷ[k] = g(x, u, θ)``."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.matching import check_step, first_outputs, one_sample
from sysid_workbench.model.member import Member

if TYPE_CHECKING:
    from sysid_workbench.export.symbolic import SymbolicForm

Drive = Callable[[Any, ArrayLike | None], tuple[Array, Array | None]]


class Dynamics:
    """A model as pure functions of its state. `Model.dynamics` makes one.

    It holds no state, so it can be copied, pickled, and shared between threads. Inputs and outputs
    are in the user's units, and so are the states that hold their past. A committee's state joins
    those of its members, and its output is their median.

    Attributes
    ----------
    states : a name for each entry of the state: lags, hidden states and noise states
    parameters : a name for each entry of `theta`
    theta : shape (parameters,); the fitted parameters, which act on scaled signals
    state_std : shape (states,); the typical size of a change in each state
    sample_time : the time step; None if the model has no clock
    """

    def __init__(
        self, members: Sequence[Member], channels: Channels, drive: Drive, sample_time: float | None
    ) -> None:
        self.members, self.channels, self._drive = tuple(members), channels, drive
        self.inputs, self.outputs = channels.u.names, channels.y.names
        self.timed = any(member.system.timed for member in members)
        self.can_simulate = all(member.system.can_simulate for member in members)
        self.sample_time = channels.sample_time or members[0].system.longest_interval
        self.sample_time = self.time_step(sample_time, "sample_time")
        groups = [[(n, m.system.parameters[n].values) for n in m.system.trainable] for m in members]
        self.theta = np.concatenate([np.empty(0), *(v for each in groups for _, v in each)])
        self.parameters = _joined(
            [[f"{n}[{i}]" for n, v in g for i in range(len(v))] for g in groups]
        )
        self.states = _joined([member.names for member in members])
        self.state_std = np.concatenate([member.std for member in members])
        self._places = _slices([len(member.names) for member in members])
        self._theta_places = _slices([member.system.n_parameters for member in members])

    def __repr__(self) -> str:
        return f"<Dynamics with {len(self.states)} states and {len(self.theta)} parameters>"

    def initial_state(
        self,
        u: ArrayLike | Dataset,
        y0: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Array:
        """Returns the state of `Model.simulate` after the rows of y0, shape (states,).

        `u`, `y0` and `time` are as there, so without y0 it is the rest at the first input.
        """
        inputs, times = self._drive(u, time)
        given = first_outputs(y0, self.outputs, len(inputs))
        if np.isnan(inputs[: max(len(given), 1)]).any():
            raise WorkbenchError("u has a gap in the rows from which the model starts.")
        if times is not None and len(times) > 1 and not self.timed:
            check_step(Dataset(None, times, time=times), self.channels.sample_time)
        return np.concatenate([member.start(inputs, given, times) for member in self.members])

    def step(
        self, x: ArrayLike, u: ArrayLike, y: ArrayLike | None = None, dt: float | None = None
    ) -> tuple[Array, Array]:
        """Returns the next state, shape (states,), and the present outputs, shape (outputs,).

        Parameters
        ----------
        x : array_like, shape (states,)
        u : array_like, shape (inputs,), or a mapping by name
        y : array_like, shape (outputs,), optional
            The measured outputs, with NaN for a missing one. They enter only the next state.
        dt : float, optional
            The time since the last sample, for a model that takes any step.
        """
        if y is None and not self.can_simulate:
            raise WorkbenchError("This model needs the measured outputs at every step: give y.")
        states, votes = self._sample(x, u, y, dt)
        return np.concatenate(states), median(votes)[0]

    def advance(
        self, x: ArrayLike, u: ArrayLike, y: ArrayLike | None = None, dt: float | None = None
    ) -> Array:
        """Returns the next state, shape (states,). `x`, `u`, `y` and `dt` are as for `step`."""
        return self.step(x, u, y, dt)[0]

    def output(self, x: ArrayLike, u: ArrayLike, dt: float | None = None) -> Array:
        """Returns the present outputs, shape (outputs,). `x`, `u` and `dt` are as for `step`."""
        return np.asarray(median(self._sample(x, u, None, dt)[1])[0])

    def run(self, x: ArrayLike, u: Array) -> Array:
        """Returns the free run from the state `x` under `u`, shape (samples, inputs).

        It has the shape (samples, outputs), and is NaN from where it diverges.
        """
        state, dt = self._state(x), self.sample_time
        votes = [m.run(state[at], u, dt, None, m.channels.limit)[1] for m, at in self._parts()]
        return median(np.array(votes), strict=False)

    def after(self, x: ArrayLike, u: Array) -> Array:
        """Returns the state, shape (states,), in which `run` ends for the same `x` and `u`."""
        state, dt = self._state(x), self.sample_time
        ends = [m.run(state[at], u, dt, None, m.channels.limit)[0] for m, at in self._parts()]
        return np.concatenate(ends)

    def jacobians(
        self, x: ArrayLike, u: ArrayLike, *, measured: bool = False
    ) -> tuple[Array, Array, Array, Array]:
        """Returns A, B, C and D: the exact derivatives of `advance` and `output` by `x` and `u`.

        Their shapes are (states, states), (states, inputs), (outputs, states) and (outputs,
        inputs). If the outputs are `measured`, what is fed back counts as given.
        """
        (f, g), n = self._derivatives(x, u, measured, by_theta=False), len(self.states)
        return f[:, :n], f[:, n:], g[:, :n], g[:, n:]

    def parameter_jacobians(
        self, x: ArrayLike, u: ArrayLike, *, measured: bool = False
    ) -> tuple[Array, Array]:
        """Returns the exact derivatives of `advance` and `output` by `theta`.

        Their shapes are (states, parameters) and (outputs, parameters). `x`, `u` and `measured` are
        as for `jacobians`.
        """
        f, g = self._derivatives(x, u, measured, by_theta=True)
        return f[:, len(self.states + self.inputs) :], g[:, len(self.states + self.inputs) :]

    def with_parameters(self, theta: ArrayLike) -> "Dynamics":
        """Returns the same view with other values `theta`, shape (parameters,)."""
        values = np.array(theta, dtype=float)
        if values.shape != self.theta.shape:
            raise WorkbenchError(f"theta needs the shape {self.theta.shape}, not {values.shape}.")
        pairs = zip(self.members, self._theta_places, strict=True)
        members = [member.with_theta(values[at]) for member, at in pairs]
        return Dynamics(members, self.channels, self._drive, self.sample_time)

    def operating_input(self, u: ArrayLike | None = None) -> Array:
        """Returns `u` in order, or else the middle of the training range; shape (inputs,)."""
        return self.channels.u.across(0.5) if u is None else one_sample(u, self.inputs, "u")

    def typical_state(self, u: ArrayLike | None = None) -> Array:
        """Returns a state like those in training, shape (states,), which need not be at rest.

        Its past inputs are `u`, shape (inputs,), and its past outputs the middle of their range.
        """
        inputs = self.operating_input(u)
        return np.concatenate([m.typical_state(inputs, self.sample_time) for m in self.members])

    def equilibrium(
        self, u: ArrayLike | None = None, y: ArrayLike | None = None, *, stable: bool = False
    ) -> Array:
        """Returns a state that the inputs `u`, shape (inputs,), do not move; shape (states,).

        It is the one near the outputs `y`, shape (outputs,), or else that in which the model
        settles. Unless it must be `stable`, any other will do. It is an error if there is none.
        """
        if not self.can_simulate:
            raise WorkbenchError("This model needs measured outputs, so it cannot run freely.")
        inputs, near = (
            self.operating_input(u),
            None if y is None else one_sample(y, self.outputs, "y"),
        )
        states = [m.equilibrium(inputs, self.sample_time, near, stable) for m in self.members]
        if 2 * sum(np.isnan(state).any() for state in states) >= len(states):
            point = ", ".join(f"{n} = {v:.4g}" for n, v in zip(self.inputs, inputs, strict=True))
            raise WorkbenchError(
                f"The model has no steady state at {point}. Choose another u, or give a y near the "
                "one you expect."
            )
        return np.concatenate(states)

    def symbolic(self, *, measured: bool = False) -> "SymbolicForm":
        """Returns `step` in SymPy, with the parameters as symbols, and any `measured` outputs."""
        from sysid_workbench.export.symbolic import symbolic_form

        return symbolic_form(self, measured or not self.can_simulate)

    def _parts(self) -> list[tuple[Member, slice]]:
        return list(zip(self.members, self._places, strict=True))

    def _state(self, x: ArrayLike) -> Array:
        if (state := np.asarray(x, dtype=float)).shape != (len(self.states),):
            raise WorkbenchError(f"x needs the shape ({len(self.states)},), not {state.shape}.")
        return state

    def time_step(self, dt: float | None, name: str = "dt") -> float | None:
        """Returns the model's own step, or any `dt` if it is `timed`; an error calls it `name`."""
        if dt is None:
            return self.sample_time
        if not 0 < dt < np.inf:
            raise WorkbenchError(f"{name} must be above 0, not {dt!r}.")
        if not self.timed and (own := self.channels.sample_time) and abs(dt / own - 1) > 0.02:
            raise WorkbenchError(f"This model runs only at its sample time of {own:g}.")
        return float(dt)

    def _sample(
        self, x: ArrayLike, u: ArrayLike, y: ArrayLike | None, dt: float | None
    ) -> tuple[list[Array], Array]:
        """Each member's next state and outputs. Only in a committee is there a limit to these."""
        state, inputs, dt = (
            self._state(x),
            one_sample(u, self.inputs, "u")[None],
            self.time_step(dt),
        )
        fed = None if y is None else one_sample(y, self.outputs, "y", gaps=True)[None]
        runs = [
            m.run(state[at], inputs, dt, fed, m.channels.limit if self.members[1:] else np.inf)
            for m, at in self._parts()
        ]
        return [run[0] for run in runs], np.array([run[1] for run in runs])

    def _derivatives(
        self, x: ArrayLike, u: ArrayLike, measured: bool, by_theta: bool
    ) -> tuple[Array, Array]:
        state, inputs, n = self._state(x), one_sample(u, self.inputs, "u"), len(self.states)
        shares = _median_shares(self._sample(x, u, None, None)[1])
        columns = np.arange(n + len(inputs) + (len(self.theta) if by_theta else 0))
        by_input, by_parameter = np.split(columns[n:], [len(inputs)])
        f, g = np.zeros((n, len(columns))), np.zeros((len(self.outputs), len(columns)))
        for (member, at), own, share in zip(self._parts(), self._theta_places, shares, strict=True):
            if not np.isnan(state[at]).any():
                used = np.concatenate([columns[at], by_input, by_parameter[own]])
                slopes = member.derivatives(state[at], inputs, self.sample_time, measured, by_theta)
                f[at, used] = slopes[0]
                g[:, used] += share[:, None] * slopes[1]
        return f, g


def median(votes: Array, strict: bool = True) -> Array:
    """The median of votes of shape (members, samples, outputs), without those that are infinite.

    Where half of them are, it is an error if `strict`, and otherwise NaN.
    """
    if len(votes) == 1 and np.isfinite(votes).all():
        return np.asarray(votes[0])
    count = len(votes) - np.isinf(votes).sum(axis=0)
    lost = 2 * count <= len(votes)
    if strict and lost.any():
        sample = int(np.argmax(lost.any(axis=1)))
        raise DivergenceError(f"The model diverged at sample {sample}.", sample)
    ranked = np.take_along_axis(np.sort(votes, axis=0), np.array([(count - 1) // 2, count // 2]), 0)
    return np.where(lost | np.isnan(votes).any(axis=0), np.nan, ranked.mean(axis=0))


def _median_shares(votes: Array) -> Array:
    """The derivative of one sample's median by each vote, shape (members, outputs)."""
    median(votes)
    ranks = votes[:, 0].argsort(axis=0, kind="stable").argsort(axis=0)
    count = np.isfinite(votes[:, 0]).sum(axis=0)
    return np.asarray(0.5 * (ranks == (count - 1) // 2) + 0.5 * (ranks == count // 2))


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _joined(names: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The members' names in one row, each different."""
    found: dict[str, None] = {}
    for i, own in enumerate(names, 1):
        for name in own:
            name = f"member{i}_{name}" if names[1:] else name
            while name in found:
                name += "'"
            found[name] = None
    return tuple(found)
