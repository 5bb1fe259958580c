"""A model that advances one sample at a time, for live use."""

import ctypes
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.engine.formula import generalised
from sysid_workbench.engine.tape import Writer
from sysid_workbench.engine.tracing import can_unroll, sample_on
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.matching import one_sample
from sysid_workbench.model.member import Member

_MOVING = threading.Lock()  # Shared, because a lock of its own could not be copied or pickled.


class Stepper:
    """A model's `dynamics` with its present state `x`. `Model.stepper` makes one.

    `sample` is the number of the next sample. A step that is refused, or that diverges, leaves the
    state as it was. A copy goes on by itself.
    """

    def __init__(self, dynamics: Dynamics, x: Array | None = None, sample: int = 0) -> None:
        self.dynamics, self.x, self.sample = dynamics, x, sample
        self._largest_input, self._limit = 1.0, dynamics.channels.limit
        self._scales = [
            list(zip(each.offset.tolist(), each.std.tolist(), strict=True))
            for each in (dynamics.channels.u, dynamics.channels.y)
        ]
        member, *others = dynamics.members
        plain = not others and dynamics.can_simulate and can_unroll(member.system)
        self._compiled = _CompiledStep(member) if plain else None

    @property
    def state(self) -> Array:
        """The state in scaled units, as exported C code holds it; shape (states,)."""
        if self.x is None:
            raise WorkbenchError("The stepper has no state before its first input.")
        offset = np.concatenate([member.offset for member in self.dynamics.members])
        return np.asarray((self.x - offset) / self.dynamics.state_std)

    def step(self, u: ArrayLike = (), y: ArrayLike | None = None, dt: float | None = None) -> Array:
        """Returns the outputs of this sample, shape (outputs,), and moves on.

        Parameters
        ----------
        u : array_like, shape (inputs,), or a mapping by name
        y : array_like, shape (outputs,), optional
            The measured outputs, with NaN for a missing one. They are fed back afterwards, so the
            results are then one-step predictions.
        dt : float, optional
            The time since the last sample, for a model that takes any step.
        """
        with _MOVING:
            self.x, outputs, self._largest_input = self._next(u, y, dt)
            self.sample += 1
        return outputs

    def peek(self, u: ArrayLike = (), dt: float | None = None) -> Array:
        """Returns what `step` would for `u` and `dt`, shape (outputs,), without moving on."""
        with _MOVING:
            return self._next(u, np.full(len(self.dynamics.outputs), np.nan), dt)[1]

    def _next(
        self, u: ArrayLike, y: ArrayLike | None, dt: float | None
    ) -> tuple[Array, Array, float]:
        view, x = self.dynamics, self.x
        if view.timed and dt is None and view.channels.sample_time is None:
            raise WorkbenchError("This model has no sample time of its own: give dt=.")
        inputs = one_sample(u, view.inputs, "u")
        if x is None:
            times = [0.0, dt] if view.timed and dt else None
            x = view.initial_state([inputs, inputs], time=times)
        # A large response to a large input is no divergence.
        largest = self._largest_input
        for value, (offset, std) in zip(inputs.tolist(), self._scales[0], strict=False):
            largest = max(largest, abs(value - offset) / std)
        try:
            if self._compiled and dt is None:
                fed = None if y is None else one_sample(y, view.outputs, "y", gaps=True)
                x, outputs = self._compiled(x, inputs, fed)
            else:
                x, outputs = view.step(x, inputs, y, dt)
            for value, (offset, std) in zip(outputs.tolist(), self._scales[1], strict=False):
                if not abs(value - offset) < self._limit * largest * std:
                    break
            else:
                return x, outputs, largest
        except DivergenceError:
            pass
        raise DivergenceError(f"The model diverged at sample {self.sample}.", self.sample)


class _CompiledStep:
    """`Dynamics.step` of one `member`, with its scaling, as one call of machine code."""

    def __init__(self, member: Member) -> None:
        from sysid_workbench.engine.machine_code import compiled_tape

        self._member, (u, y) = member, (member.channels.u, member.channels.y)
        values = [group.values for group in member.system.parameters.values()]
        ends = np.cumsum([len(member.std), len(u.std), len(y.std)])
        writer = Writer(ends[-1] + sum(map(len, values)))
        parts = np.split(np.array(writer.inputs), ends)
        offsets, stds = (member.offset, u.offset, y.offset), (member.std, u.std, y.std)
        scaled = [list((p - o) / s) for p, o, s in zip(parts, offsets, stds, strict=False)]
        state, outputs = map(np.array, sample_on(writer, member.system, *scaled))
        results = *(member.offset + member.std * state), *(y.offset + y.std * outputs)
        tape, numbers = generalised(writer.finish(results))
        self._given = np.concatenate([np.zeros(ends[-1]), *values, numbers])
        self._x, self._u, self._y, _ = np.split(self._given, ends)
        self._results = np.empty(len(results))
        self._arguments = [ctypes.c_void_p(a.ctypes.data) for a in (self._given, self._results)]
        self._function = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
            compiled_tape(tape)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _CompiledStep, (self._member,)

    def __call__(self, x: Array, u: Array, y: Array | None) -> tuple[Array, Array]:
        self._x[:], self._u[:], self._y[:] = x, u, np.nan if y is None else y
        self._function(*self._arguments)
        results, n = self._results.copy(), len(self._x)
        return results[:n], results[n:]
