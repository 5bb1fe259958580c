"""Initial states from the first measured outputs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.engine.equilibrium import stable_equilibrium
from sysid_workbench.engine.record import Record, bridged
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.storable import storable

MAX_ROWS = 3000
START_ROWS, START_VARIANCE = 100, 1e-3


def estimated_entries(system: System) -> list[int]:
    """The entries of the state that are fitted to y0: all but the inputs, if noise is modelled."""
    return system.hidden + (
        system.entries("estimate", "noise", "e") if system.has_noise_model else []
    )


@storable("workbench.StartPrior")
@dataclass(frozen=True, eq=False)
class StartPrior:
    """What training says of the estimated entries of a state, given the rows just before it.

    They are ``guide @ [state filled from those rows, 1] + spread @ z``, with z standard normal. On
    a noisy record that keeps a run from starting with a slope which the plant never has.
    """

    FITTED_ROWS: ClassVar[int] = 20
    """Hidden states are fitted to at least so many rows of y0, if it has them."""
    PAST_MOVES: ClassVar[int] = 4
    PAST_MOVE: ClassVar[float] = 0.7
    """Before the first row, each input is taken to have made so many moves, of this deviation."""
    guide: Array
    spread: Array

    @classmethod
    def vague(cls, system: System) -> Self:
        """That of a model which brings none."""
        entries = estimated_entries(system)
        return cls(np.eye(len(system.delays) + 1)[entries], np.eye(len(entries)))

    @classmethod
    def learned(cls, objective: Objective, theta: Array, trusting: bool) -> Self:
        """By regression along the training run. If `trusting`, the rows are taken as they are.

        A sparse record seldom has outputs in those rows, so the guess then rests on its inputs.
        """
        simulator, record = objective.simulator, objective.record
        system, states, filled = simulator.system, [], []
        for at, fed, _ in objective.runs(theta):
            rows = np.arange(at.start, at.stop)[:MAX_ROWS]
            trace = simulator.new_trace(len(rows))
            simulator.run(record.u[rows], fed, trace, strict=False)
            states.append(trace[:, estimated_entries(system)])
            columns = [
                record.columns([o], rows)[:, 0] if isinstance(o, Lagged) else o + 0 * rows
                for o in system.origins
            ]
            filled.append(np.column_stack([*columns, np.ones(len(rows))]))
        x, table = np.concatenate(states), np.concatenate(filled)
        vague, unread = cls.vague(system), system.from_outputs if record.sparse else []
        table[:, unread] = 0.0
        known = np.isfinite(x).all(axis=1) & np.isfinite(table).all(axis=1)
        if known.sum() < 5 * table.shape[1] or not x.size:
            return vague
        x, table = x[known] - table[known] @ vague.guide.T, table[known]
        change = np.linalg.lstsq(table, x, rcond=1e-5)[0]
        if (
            trusting and not record.sparse
        ):  # Hidden states have no rows of their own, and come first.
            change[:, len(system.hidden) :] = 0.0
        left = x - table @ change
        change[unread] = -vague.guide.T[unread]
        # Twice as wide as in training, since new data may differ.
        covariance = 4 * left.T @ left / len(left) + 1e-10 * np.eye(x.shape[1])
        return cls(vague.guide + change.T, np.linalg.cholesky(covariance))


def from_fitted_starts(
    system: System, record: Record, prior: StartPrior | None = None
) -> Objective:
    """Returns the free-run `Objective` of a trained `system` on a `record`, with each segment's
    hidden states fitted first, from any `prior`.

    From a wrong state, the first steps of training would undo much of what the system has learned.
    """
    objective, simulator = Objective(system, record, measured=False), Simulator(system)
    states = objective.start[system.n_parameters :].reshape(-1, len(system.hidden) or 1)
    for state, rows in zip(states, objective.segments, strict=False):
        at = slice(rows.start - system.lag, min(rows.start + START_ROWS, rows.stop))
        start(simulator, record.u[at], record.y[at], START_VARIANCE, prior, record.sparse)
        state[:] = simulator.state[system.hidden]
    return objective


def start(
    simulator: Simulator,
    u: Array,
    y0: Array,
    variance: float,
    prior: StartPrior | None = None,
    sparse: bool = False,
) -> int:
    """Set the state from measured outputs y0 that line up with u. Returns the row it belongs to.

    Delays are filled from the first rows. The estimated entries are then fitted to the rest of y0,
    whose errors have this variance: from the prior's guess and from rest, since a network's error
    has several minima. A dead time may take most of the rows, and leave too few to show the hidden
    states. The fit then begins earlier, with the inputs from before the first row as unknowns.
    If y0 is `sparse`, it may lack any values, or all.
    """
    system, u = simulator.system, u[: len(y0)]
    filled = bridged(y0) if sparse else y0
    segments = Record(u, filled).segments(system, measured=False, lead=min(system.lag, len(y0)))
    if not segments and np.isnan(filled).any():
        raise WorkbenchError(f"y0 needs {system.output_lag} consecutive rows without a gap.")
    first = row = segments[0].start if segments else len(y0)
    early = max(len(y0) - StartPrior.FITTED_ROWS, system.output_lag)
    too_few = early < row and len(y0) - row < row - system.output_lag
    if system.hidden and too_few and np.isfinite(filled[early - system.output_lag : early]).all():
        first = early
    simulator.start(u, filled, first)
    if entries := estimated_entries(system):
        prior, last = prior or StartPrior.vague(system), max(first - 1, 0)
        guesses = [simulator.state.copy()]
        guesses[0][entries] = prior.guide @ np.append(simulator.state, 1.0)
        if (
            system.hidden
            and (rest := stable_equilibrium(simulator, u[last], np.nan_to_num(filled[last])))
            is not None
        ):
            guesses.insert(0, guesses[0].copy())
            guesses[0][system.hidden] = rest[system.hidden]
        spread = np.zeros((len(system.delays), len(entries)))
        spread[entries] = prior.spread
        if first < min(row, system.lag):
            moves = _past_moves(system, first)
            moves[entries] = prior.guide[:, :-1] @ moves
            spread = np.hstack([spread, moves])
        fits = [
            _StartObjective(simulator, guess, spread, u[first:], y0[first:], variance)
            for guess in guesses
        ]
        simulator.state[:] = min((fit.solve() for fit in fits), key=lambda found: found[0])[1]
        simulator.run(u[first:row], y0[first:row], strict=False)
    return row


def _past_moves(system: System, row: int) -> Array:
    """How each unknown move before the first row changes the state at a `row`, in a column each.

    The moves are ramps, one after the other, back to the oldest input that the state holds.
    """
    moves = np.zeros((len(system.delays), system.n_inputs, StartPrior.PAST_MOVES))
    for i in system.entries("u"):
        age = StartPrior.PAST_MOVES * (system.delays[i].lag - row) / (system.lag - row)
        moves[i, system.delays[i].channel] = StartPrior.PAST_MOVE * np.clip(
            age - np.arange(StartPrior.PAST_MOVES), 0, 1
        )
    return moves.reshape(len(moves), -1)


class _StartObjective:
    """The errors on some rows from the state ``guess + spread @ z``, as the trainer reads them."""

    redundancy = 1.0

    def __init__(
        self, simulator: Simulator, guess: Array, spread: Array, u: Array, y: Array, variance: float
    ) -> None:
        self.simulator, self.guess, self.spread, self.u, self.y = simulator, guess, spread, u, y
        system, self.variance = simulator.system, max(variance, 1e-14)
        self.entries = np.flatnonzero(spread.any(axis=1)).tolist()
        self.fed = y if feeds_start(system) else None
        self.start = self.anchor = np.zeros(spread.shape[1])
        self.ridges, self.decays = self.start + 1, self.start > 0
        self.known = ~np.isnan(y)
        self.counts = self.known.sum(axis=0)

    def solve(self) -> tuple[float, Array]:
        z, cost = self.start, 0.0
        with suppress(DivergenceError), progress.stage(0.0, 0.0):
            for step in LevenbergMarquardt(iterations=50).steps(self) if self.counts.any() else ():  # type: ignore[arg-type]
                z, cost = step.theta, step.cost
        return cost, self._state(z)

    def noise(self, cost: float) -> float:
        return self.variance

    def cost(self, z: Array) -> float:
        self.simulator.state[:] = self._state(z)
        errors = (self.y - self.simulator.run(self.u, self.fed, strict=False))[self.known]
        return float(errors @ errors)

    def normal(self, z: Array) -> tuple[Array, Array, float]:
        simulator = self.simulator.differentiator
        simulator.state[:], simulator.theta[:] = self._state(z), self.simulator.theta
        s, n = simulator.new_sensitivities(self.entries), len(simulator.theta)
        blocks = simulator.jacobians(self.u, self.fed, self.y, np.ones(len(self.u)), s)
        spread = self.spread[self.entries]
        tables = (np.concatenate([j[:, n:] @ spread, e[:, None]], axis=1) for j, e in blocks)
        products: Any = sum(table.T @ table for table in tables)
        return products[:-1, :-1], products[:-1, -1], float(products[-1, -1])

    def _state(self, z: Array) -> Array:
        return np.asarray(self.guess + self.spread @ z)


def feeds_start(system: System) -> bool:
    """Whether the start is fitted by prediction, and not in free run."""
    return system.has_noise_model or not system.can_simulate
