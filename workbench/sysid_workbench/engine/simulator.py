"""A system loaded into the recurrence, with its present state and parameters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.kernel import address, call_row
from sysid_workbench.engine.layout import layout_of
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.engine.tracing import LongRun, can_unroll
from sysid_workbench.errors import DivergenceError

LIMIT = 1e6
"""A scaled output this large, a million standard deviations, has diverged."""
LONG = 8192
"""A run of so many rows is worth a loop of its own. The choice rests on nothing else, since the two
loops round differently, and a result must not depend on what has run before."""


@dataclass(frozen=True)
class Rule:
    """An online trainer: ``update(jacobian, θ, memory, errors)`` is called after each sample.

    With `posterior`, the outputs that are fed back are computed again after the update.
    """

    update: Callable[[Array, Array, Array, Array], None]
    memory: Array
    posterior: bool = False


class Simulator:
    """Runs a `system` in scaled units. Each method goes on from `state`, and moves it.

    Derivatives are by `theta`, the groups named in `free`. They follow the feedback only
    `through_time`, and reach the inputs only `by_input`. An output past the `limit` raises
    `DivergenceError`, with its row. Measured outputs y may be shorter than u, or None.
    """

    def __init__(
        self,
        system: System,
        free: Sequence[str] = (),
        *,
        through_time: bool = False,
        by_input: bool = False,
        limit: float = LIMIT,
    ) -> None:
        from sysid_workbench.engine import recurrence

        self.system, self.free, self.limit = system, tuple(free), float(limit)
        self._recurrence, self._through_time = recurrence, through_time
        self._layout = layout = layout_of(system, self.free, through_time, by_input)
        program, self._m, self._a, self._interpreter = layout.load(system)
        self._program, self._tables = program, tuple(program)
        self.place = layout.place
        """The column of each signal in a trace."""
        self.state = self._m[: len(system.delays)]
        self.theta = self._m[program.n_signals :][: program.n_free]
        self._nothing = np.empty((0, len(system.outputs)))
        in_python = bool(self._interpreter.callbacks)
        self._chunk = 512 if in_python else min(max(2**24 // len(self._m), 64), 2**16)

    def __reduce__(self) -> tuple[Any, ...]:
        """The program holds addresses in this process, so a copy builds its own."""
        make = partial(Simulator, through_time=self._through_time, limit=self.limit)
        return make, (self.with_theta(self.theta.copy()), self.free), [self.state.copy()]

    def __setstate__(self, saved: list[Array]) -> None:
        self.state[:] = saved[0]

    def start(self, u: Array, y: Array, row: int) -> None:
        """Fill the state from `u` and `y`, shape (rows, channels), before `row` or else in the
        first."""
        for i, origin in enumerate(self.system.origins):
            if isinstance(origin, Lagged):
                origin = (u if origin.source == "u" else y)[
                    max(row - origin.lag, 0), origin.channel
                ]
            self.state[i] = origin

    def run(
        self,
        u: Array,
        y: Array | None = None,
        trace: Array | None = None,
        out: Array | None = None,
        strict: bool = True,
    ) -> Array:
        """Returns the outputs for `u`, shape (rows, inputs), feeding back `y`, and in any `out`.

        A `trace` from `new_trace` receives the state and every signal. Unless `strict`, the outputs
        are infinite from a divergence on.
        """
        out = np.empty((len(u), len(self.system.outputs))) if out is None else out
        y, trace = self._measured(y), self._nothing if trace is None else trace
        try:
            for rows in self.chunks(len(u)):
                self._check(self._run(u[rows], y[rows], out[rows], trace[rows]), rows)
        except DivergenceError as error:
            if strict:
                raise
            out[error.sample :] = np.inf
            self.state[:] = trace[error.sample :] = np.nan
        return out

    def linearise(self, state: Array, u: Array, measured: bool = False) -> tuple[Array, Array]:
        """Returns the derivatives of the next state and of the outputs at a `state` and input `u`.

        Their shape is (rows, states + inputs + parameters). If the outputs are `measured`, what is
        fed back counts as given.
        """
        other = self.differentiator
        program, n = other._program, len(state) + len(u)
        other.state[:], other.theta[:] = state, self.theta
        slopes = np.empty((len(program.tracked), program.n_signals + program.n_free))
        self._recurrence.linearise(other._tables, other._m, other._a, np.array([u], float), slopes)
        other._interpreter.raise_failure()
        rows = np.eye(program.n_signals, n + program.n_free)
        rows[n:] = 0.0
        rows[program.tracked] = np.hstack([slopes[:, :n], slopes[:, program.n_signals :]])
        rows[program.fed] = 0.0 if measured else rows[program.outputs]
        return rows[program.plus] - rows[program.minus], rows[program.outputs]

    @cached_property
    def differentiator(self) -> "Simulator":
        """Another for the same system, whose derivatives reach every state and input."""
        return Simulator(self.system, self.free, through_time=True, by_input=True, limit=self.limit)

    def new_trace(self, length: int) -> Array:
        """Returns room for a trace, shape (`length`, signals): the state first, the rest by
        `place`."""
        return np.empty((length, self._program.n_signals))

    def predict(self, u: Array, y: Array, steps: int, strict: bool = True) -> Array:
        """Returns the outputs, shape (rows, outputs), from `u` and from `y` up to `steps` before.

        They are NaN where there are no such measurements. `strict` is as for `run`.
        """
        if steps == 1:
            return self.run(u, y, strict=strict)
        out = np.full((len(u), len(self.system.outputs)), np.nan)
        for rows in self.chunks(len(u) - steps + 1, self._chunk // steps + 1):
            trace = self.new_trace(rows.stop - rows.start)
            self.run(u[rows], y[rows], trace, strict=strict)
            reached, ahead = self.state.copy(), out[steps - 1 :][rows]
            arguments = u[rows.start :], trace, steps, self.limit, ahead
            self._recurrence.look_ahead(self._tables, self._m, *arguments)
            self._interpreter.raise_failure()
            self.state[:] = reached
        if strict and np.isinf(out).any():
            raise DivergenceError("The model diverged.", int(np.argwhere(np.isinf(out))[0, 0]))
        return out

    def new_sensitivities(self, entries: Sequence[int] = ()) -> Array:
        """Returns the derivatives by `theta` and by these state `entries`, shape (signals,
        both)."""
        s = np.zeros((self._program.n_signals, len(self.theta) + len(entries)))
        s[list(entries), len(self.theta) + np.arange(len(entries))] = 1.0
        return s

    def jacobians(
        self, u: Array, y: Array | None, target: Array, weight: Array, s: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yields blocks of ``weight·∂ŷ/∂θ`` and ``weight·(target - ŷ)``, a row per sample and
        output.

        `u`, `y` and `target` have the shape (rows, channels), and `weight` (rows,). The
        sensitivities `s` move on with the run.
        """
        y, n_y = self._measured(y), len(self.system.outputs)
        size = min(len(u), self._chunk, max(2**17 // (s.shape[1] * n_y + 1), 512))
        jacobian, errors = np.empty((size * n_y, s.shape[1])), np.empty((size, n_y))
        for rows in self.chunks(len(u), size):
            self._differentiate(rows, u, y, target, weight, s, jacobian, errors, None)
            count = (rows.stop - rows.start) * n_y
            yield jacobian[:count], errors.ravel()[:count]

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """Returns what a compiled `kernel` does, which runs the recurrence by itself.

        It is given the tables, the memory, its mirror and the limit, and then the `arguments`.
        """
        result = kernel(self._tables, self._m, self._a, self.limit, *arguments)
        self._interpreter.raise_failure()
        return result

    def learn(
        self, u: Array, y: Array | None, target: Array, weight: Array, s: Array, rule: Rule
    ) -> None:
        """Run as `jacobians` does, with its shapes of `u`, `y`, `target`, `weight` and `s`, while
        the `rule` changes `theta` after each sample."""
        y, n_y = self._measured(y), len(self.system.outputs)
        jacobian, errors = np.empty((n_y, len(self.theta))), np.empty((1, n_y))
        for rows in self.chunks(len(u), min(self._chunk, 2**27 // (len(rule.memory) + 1) + 1)):
            self._differentiate(rows, u, y, target, weight, s, jacobian, errors, rule)

    def gradient(
        self, u: Array, y: Array | None, target: Array, weight: Array
    ) -> tuple[float, Array, Array]:
        """Returns Σ (weight·error)², and half its derivatives by `theta` and by the initial state.

        `u`, `y`, `target` and `weight` have their shapes in `jacobians`.
        """
        y, chunks = self._measured(y), list(self.chunks(len(u)))
        starts = [self.state.copy()]
        for rows in chunks[:-1]:  # Only one chunk is traced at a time, to bound the memory.
            self.run(u[rows], y[rows])
            starts.append(self.state.copy())
        cost, d_state = 0.0, np.zeros(len(self.state))
        self._a[:] = 0.0
        for rows, start in zip(chunks[::-1], starts[::-1], strict=True):
            self.state[:] = start
            trace = self.new_trace(rows.stop - rows.start)
            self.run(u[rows], y[rows], trace)
            arguments = y[rows], target[rows], weight[rows], trace, d_state
            cost += self._recurrence.adjoint(self._tables, self._m, self._a, *arguments)
            self._interpreter.raise_failure()
        return cost, self._a[self._program.n_signals :][: len(self.theta)].copy(), d_state

    def with_theta(self, theta: Array) -> System:
        """Returns the system with `theta`, shape (parameters,), for the free parameters."""
        return self.system.with_theta(self.free, theta)

    def chunks(self, length: int, size: int | None = None) -> Iterator[slice]:
        """Yields `length` rows in stretches of a `size` at which cancelling answers promptly."""
        size = size or self._chunk
        for first in range(0, length, size):
            progress.report()
            yield slice(first, min(first + size, length))

    def _run(self, u: Array, y: Array, out: Array, trace: Array) -> int:
        """Returns the rows run. The recurrence takes any that the long run cannot."""
        system, run = self.system, partial(self._recurrence.run, self._tables, self._m)
        if len(u) < LONG or len(trace) or not (self._is_plain(u, y, out) and can_unroll(system)):
            return int(run(u, y, self.limit, out, trace))
        measured = len(y) == len(u)
        if (key := ("run", measured)) not in system.compiled:
            system.compiled[key] = LongRun(system, measured)
        long: LongRun = system.compiled[key]
        first = max(long.depth, 0 if measured else len(y))
        if (done := int(run(u[:first], y[:first], self.limit, out, trace))) < first:
            return done
        groups, at = self._layout.groups, first - long.depth
        values = [self._m[groups[n] :][: g.values.size] for n, g in system.parameters.items()]
        return at + long(self.state, values, u[at:], y[at:], out[at:], self.limit)

    def _is_plain(self, u: Array, y: Array, out: Array) -> bool:
        """Whether machine code may take these tables by their addresses."""
        n_u, n_y = self.system.n_inputs, len(self.system.outputs)
        fits = (u.shape[1], y.shape[1], out.shape) == (n_u, n_y, (len(u), n_y))
        return fits and all(a.flags.c_contiguous and a.dtype == float for a in (u, y, out))

    def _differentiate(
        self,
        rows: slice,
        u: Array,
        y: Array,
        target: Array,
        weight: Array,
        s: Array,
        jacobian: Array,
        errors: Array,
        rule: Rule | None,
    ) -> None:
        online = np.empty((0, 1), dtype=np.int64), False
        if rule:
            arrays = jacobian, self.theta, rule.memory, errors
            row = call_row(address(rule.update, online=True), arrays)
            online = np.array([row], dtype=np.int64), rule.posterior
        data = u[rows], y[rows], self.limit, target[rows], weight[rows], s, jacobian, errors
        done = self._recurrence.differentiate(
            self._tables, self._m, self._a, *data, self._nothing, *online
        )
        self._check(done, rows)

    def _measured(self, y: Array | None) -> Array:
        return self._nothing if y is None else y

    def _check(self, done: int, rows: slice) -> None:
        self._interpreter.raise_failure()
        if rows.start + done < rows.stop:
            raise DivergenceError("The model diverged.", int(rows.start + done))
