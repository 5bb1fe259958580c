"""The squared error of a system on a record, as a function of one parameter vector."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Rule, Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError
from sysid_workbench.estimation import work

MAX_INITIAL_STATES = 1000
"""Past this many unknown initial values, the shortest segments start from the default state."""


class Objective:
    """``Σ (weight·(y - ŷ))²`` of a `system` over a `record`. Its `start` is the present θ.

    θ holds the groups of parameters named in `free` (by default, all that are trainable), and then
    the initial hidden states of each segment. Those that the record knows do not move.

    Parameters
    ----------
    measured : bool
        Feed back measured outputs, for one-step errors, or the system's own, for a free run.
    through_time : bool
        Whether derivatives follow the feedback. Without it, initial states are not learned.
    weight : array, shape (rows,), optional
    noise : float, optional
        The variance of the errors, which scales any ridge; by default it is estimated as θ moves.
    estimated : the entries of each initial state that are learned; by default the hidden ones
    segments : the ranges of rows to run over; by default all that the system can
    """

    def __init__(
        self,
        system: System,
        record: Record,
        *,
        measured: bool,
        free: Sequence[str] | None = None,
        through_time: bool = True,
        weight: Array | None = None,
        noise: float | None = None,
        estimated: Sequence[int] | None = None,
        segments: Sequence[range] | None = None,
    ) -> None:
        free = system.trainable if free is None else free
        self.record, self.measured, self._noise = record, measured, noise
        self.simulator = Simulator(system, free, through_time=through_time)
        self.weight = np.ones(len(record)) if weight is None else np.ascontiguousarray(weight)
        if record.weight is not None:
            self.weight = self.weight * record.weight
        segments = record.segments(system, measured) if segments is None else segments
        self.segments = sorted(filter(None, segments), key=len)[::-1]
        self.estimated = (
            list(system.hidden if estimated is None else estimated) if through_time else []
        )
        self._n_free = len(self.simulator.theta)
        self._n_started = min(len(self.segments), MAX_INITIAL_STATES // (len(self.estimated) or 1))
        self._starts = []
        self._known = [record.known_state(system, rows.start) for rows in self.segments]
        for rows, known in zip(self.segments, self._known, strict=True):
            self.simulator.start(record.u, record.starts, rows.start)
            self.simulator.state[list(known)] = list(known.values())
            self._starts.append(self.simulator.state.copy())
        initial = [start[self.estimated] for start in self._starts[: self._n_started]]
        self.start: Array = np.concatenate([self.simulator.theta, *initial])
        groups = [system.parameters[name] for name in free]
        ridges = [np.full(group.values.size, group.ridge) for group in groups]
        self.ridges: Array = np.concatenate([*ridges, np.ones(len(self.start) - self._n_free)])
        self.decays = np.zeros(len(self.start), dtype=bool)
        self.decays[: self._n_free] = np.repeat(
            [g.decay for g in groups], list(map(len, ridges)) or 0
        )
        floors = [np.broadcast_to(group.floor, group.values.shape) for group in groups]
        self.floors: Array = np.concatenate([np.empty(0), *floors])
        self.prior: Array | None = None
        """Where a ridge pulls the parameters of the system, if not to their start."""
        self.movable: Array | None = None
        """The projection onto the directions in which θ may move; None for all of them."""
        unknown = [i not in k for k in self._known[: self._n_started] for i in self.estimated]
        if not all(unknown):
            self.movable = np.diag(np.append(np.ones(self._n_free), unknown))
        self.redundancy = 1.0
        """How many errors, at the last call of `normal`, told as much as one independent error."""
        self.counts = self.count(self.weight)
        """The weighted number of errors of each output."""

    @property
    def anchor(self) -> Array:
        """The point towards which a ridge pulls."""
        known = np.empty(0) if self.prior is None else self.prior
        return np.where(self.decays, 0.0, np.concatenate([known, self.start[len(known) :]]))

    @cached_property
    def work_per_step(self) -> float:
        """What one step of LM costs a search."""
        rows = sum(map(len, self.segments))
        return work.per_step(self.simulator.system, rows, len(self.segments))

    def count(self, weight: Array) -> Array:
        """Returns the number of errors, shape (outputs,), under any `weight`, shape (rows,)."""
        counts = np.zeros(self.record.y.shape[1])
        for rows in self.segments:
            at = slice(rows.start, rows.stop)
            counts += weight[at] ** 2 @ ~np.isnan(self.record.y[at])
        return counts

    def noise(self, cost: float) -> float:
        """Returns the variance of the errors at this `cost`."""
        return cost / max(self.counts.sum(), 1.0) if self._noise is None else self._noise

    def squares(self, theta: Array, weight: Array | None = None) -> Array:
        """Returns the cost at `theta`, shape (outputs,), under any other `weight` of the rows."""
        weight, total = self.weight if weight is None else weight, np.zeros(len(self.counts))
        try:
            for at, fed, _ in self.runs(theta):
                errors = self.simulator.run(self.record.u[at], fed)
                errors -= self.record.y[at]
                errors *= errors
                errors[np.isnan(errors)] = 0.0
                total += weight[at] ** 2 @ errors
        except DivergenceError:
            total[:] = np.inf
        return total

    def errors(self, theta: Array) -> Array:
        """Returns y - ŷ at `theta`, shape (rows, outputs), with NaN where there is no estimate."""
        errors = np.full(self.record.y.shape, np.nan)
        for at, fed, _ in self.runs(theta):
            errors[at] = self.record.y[at] - self.simulator.run(
                self.record.u[at], fed, strict=False
            )
        return errors

    def signals(self, theta: Array, signals: Sequence[int]) -> Array:
        """Returns the system's inner `signals` at `theta`, shape (rows, signals), or else NaN."""
        simulator, table = self.simulator, np.full((len(self.record), len(signals)), np.nan)
        places = [simulator.place[signal] for signal in signals]
        for at, fed, _ in self.runs(theta):
            for part in simulator.chunks(at.stop - at.start):
                trace = simulator.new_trace(part.stop - part.start)
                measured = fed if fed is None else fed[part]
                simulator.run(self.record.u[at][part], measured, trace, strict=False)
                table[at][part] = trace[:, places]
        return table

    def cost(self, theta: Array) -> float:
        """Returns the cost at `theta`, shape (parameters,); infinite if the run diverges."""
        return float(self.squares(theta).sum())

    def normal(self, theta: Array) -> tuple[Array, Array, float]:
        """Returns JᵀJ, shape (parameters, parameters), Jᵀe and the cost at `theta`, for J = ∂ŷ/∂θ.

        They are summed in blocks, so that J is never held whole.
        """
        hessian, slope, cost = np.zeros((len(theta), len(theta))), np.zeros(len(theta)), 0.0
        lagged, n_y = 0.0, len(self.counts)
        work.spend(self.work_per_step)
        for at, fed, own in self.runs(theta):
            s = self.simulator.new_sensitivities(self.estimated if len(own) else ())
            columns = np.concatenate([np.arange(self._n_free), own])
            h, g = np.zeros((len(columns), len(columns))), np.zeros(len(columns))
            data = self.record.u[at], fed, self.record.y[at], self.weight[at]
            with np.errstate(over="ignore", invalid="ignore"):
                for jacobian, errors in self.simulator.jacobians(*data, s):
                    h += jacobian.T @ jacobian
                    g += errors @ jacobian
                    cost += float(errors @ errors)
                    lagged += float(errors[n_y:] @ errors[:-n_y])
            hessian[np.ix_(columns, columns)] += h
            slope[columns] += g
        correlation = min(max(lagged / cost, 0.0), 0.98) if cost > 0 else 0.0
        self.redundancy = (1 + correlation) / (1 - correlation)
        if (p := self.movable) is not None:
            hessian, slope = p @ hessian @ p + np.eye(len(p)) - p, p @ slope
        return hessian, slope, float(cost)

    def gradient(self, theta: Array, target: Array | None = None) -> tuple[float, Array]:
        """Returns the cost at `theta` and its gradient, shape (parameters,), by the adjoint.

        Any `target`, shape (rows, outputs), stands in for the measured outputs in the errors.
        """
        target = self.record.y if target is None else target
        cost, gradient = 0.0, np.zeros(len(theta))
        work.spend(5 * work.per_run(self.simulator.system, len(self.record)))
        for at, fed, own in self.runs(theta):
            data = self.record.u[at], fed, target[at], self.weight[at]
            part, d_free, d_state = self.simulator.gradient(*data)
            cost += part
            gradient[: self._n_free] += 2 * d_free
            gradient[own] = 2 * d_state[self.estimated[: len(own)]]
        return cost, gradient

    def slope(self, theta: Array, other: Array) -> Array:
        """Returns Jᵀe, shape (parameters,), with J at `theta` but the errors at an `other` θ."""
        target = self.record.y - self.errors(theta) + self.errors(other)
        slope = -0.5 * self.gradient(theta, target)[1]
        return slope if self.movable is None else self.movable @ slope

    def learn(self, theta: Array, rule: Rule) -> Array:
        """Returns `theta`, shape (parameters,), after one pass of an online `rule`, in time
        order."""
        self.simulator.theta[:] = theta[: self._n_free]
        work.spend(self.work_per_step)
        for i in np.argsort([rows.start for rows in self.segments]):
            at, fed, _ = self._enter(i, theta)
            s = self.simulator.new_sensitivities()
            self.simulator.learn(
                self.record.u[at], fed, self.record.y[at], self.weight[at], s, rule
            )
        return np.concatenate([self.simulator.theta, theta[self._n_free :]])

    def system(self, theta: Array) -> System:
        """Returns the system with the parameters in `theta`, shape (parameters,)."""
        return self.simulator.with_theta(theta[: self._n_free])

    def runs(self, theta: Array) -> Iterator[tuple[slice, Array | None, Indices]]:
        """Start each segment in turn at `theta`, shape (parameters,), for `simulator` to run.

        Yields its rows, what to feed back, and its own entries of θ.
        """
        self.simulator.theta[:] = theta[: self._n_free]
        return (self._enter(i, theta) for i in range(len(self.segments)))

    def _enter(self, i: int, theta: Array) -> tuple[slice, Array | None, Indices]:
        """Start segment i. Returns its rows, what to feed back, and its own entries of θ."""
        n = len(self.estimated) if i < self._n_started else 0
        own = self._n_free + i * n + np.arange(n)
        self.simulator.state[:] = self._starts[i]
        self.simulator.state[self.estimated[:n]] = theta[own]
        if known := self._known[i]:
            self.simulator.state[list(known)] = list(known.values())
        at = slice(self.segments[i].start, self.segments[i].stop)
        return at, self.record.y[at] if self.measured else None, own
