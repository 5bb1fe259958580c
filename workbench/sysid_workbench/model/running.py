"""Free runs and predictions in the user's units: where they start, and what gaps do to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import sparse_columns
from sysid_workbench.engine.equilibrium import stable_equilibrium
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.initial_state import (
    StartPrior,
    estimated_entries,
    start,
)
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.matching import first_outputs
from sysid_workbench.remedies import Remedy

PIECE = 2**14


@dataclass(eq=False)
class Runner:
    """Runs a plant, with any noise model, in a model's scaling. `variance` is that of the scaled
    errors by which a start is fitted.

    Unless `strict`, a run that diverges is infinite from there on, and raises nothing.
    """

    system: System
    channels: Channels
    variance: float
    prior: StartPrior | None = None
    strict: bool = True

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.system, limit=self.channels.limit)

    def simulate(self, u: Array, y0: ArrayLike | None, time: Array | None) -> Array:
        self.require_free_run()
        extremes = np.array([[column.min(), column.max()] for column in u.T]).reshape(-1, 2).T
        if np.isnan(extremes).any():
            raise WorkbenchError(
                f"u has a gap in row {np.argwhere(np.isnan(u))[0, 0]}, and a simulation needs "
                "every input.",
                Remedy("free_run", purpose="to start again after each gap"),
            )
        given = first_outputs(y0, self.channels.y.names, len(u))
        y0 = self.channels.y.apply(given)
        y = np.empty((len(u), len(self.system.outputs)))
        row = self.begin(self._scaled(u, time, slice(0, len(y0) + 1)), y0)
        self.allow(self.channels.u.apply(extremes), keep=True)
        # In pieces and in place: filling fresh memory costs as much as a small model's run.
        for first in range(row, len(u), PIECE):
            at = slice(first, first + PIECE)
            scaled = self._scaled(u, time, at)
            with self._located(first):
                self.simulator.run(scaled, y0[at], out=y[at], strict=self.strict)
            self.channels.y.undo(y[at], out=y[at])
        y[: len(given)] = given
        return y

    def begin(self, u: Array, y0: Array, sparse: bool = False) -> int:
        """Set the state from scaled y0, or from rest if that is empty. Returns the state's row.

        y0 may lack values if it is `sparse`, or if the training data were.
        """
        self.allow(u)
        if len(y0):
            sparse = sparse or bool(self.channels.spacing)
            return start(self.simulator, u, y0, self.variance, self.prior, sparse)
        simulator, channels = self.simulator, self.channels
        if (state := stable_equilibrium(simulator, u[0], channels.typical_output)) is not None:
            simulator.state[:] = state
            away = np.abs(simulator.run(u[:1], strict=False)[0] - channels.typical_output)
            simulator.state[:] = state
            if (
                away <= channels.farthest_rest * np.abs(u[0, : self.system.n_inputs]).max(initial=1)
            ).all():
                return 0
        simulator.start(u, channels.typical_output[None], 0)
        return 0

    def predict(self, data: Dataset, steps: int | None, window: int) -> Array:
        """Predictions `steps` ahead or, with None, the free run; NaN where there is none."""
        if steps is not None:
            check_count(steps, "steps", 1)
        if steps != 1:
            self.require_free_run()
        out = np.full(data.y.shape, np.nan)
        for rows, seen, u, y in self._segments(data, steps is not None, window):
            with self._located(rows.start):
                if steps:
                    out[rows] = self.simulator.predict(u, y, steps, self.strict)
                else:
                    out[rows] = self.simulator.run(u, y[:seen], strict=self.strict)
            # The start has been fitted to the window, so nothing close to it is a prediction.
            out[rows][: seen + (steps - 1 if steps and estimated_entries(self.system) else 0)] = (
                np.nan
            )
        out[:window] = np.nan
        return self.channels.y.undo(out)

    def signals(self, data: Dataset, signals: Sequence[int], window: int) -> Array:
        """The system's inner signals during a one-step prediction."""
        out = np.full((len(data), len(signals)), np.nan)
        places = [self.simulator.place[i] for i in signals]
        for rows, _, u, y in self._segments(data, True, window):
            for part in self.simulator.chunks(len(u)):
                trace = self.simulator.new_trace(part.stop - part.start)
                with self._located(rows.start + part.start):
                    self.simulator.run(u[part], y[part], trace)
                out[rows][part] = trace[:, places]
        return out

    def require_free_run(self) -> None:
        if not self.system.can_simulate:
            raise WorkbenchError(
                "This model weights its local models by their latest errors, so it needs measured "
                "outputs and cannot run freely.",
                Remedy("predict", purpose="one step ahead"),
            )

    def _scaled(self, u: Array, time: Array | None, rows: slice) -> Array:
        """These rows of the scaled inputs. A time step needs the row before, or after the first."""
        around = slice(max(rows.start - 1, 0), rows.stop + 1)
        scaled = self.channels.scaled_inputs(u[around], None if time is None else time[around])
        return scaled[rows.start - around.start :][: rows.stop - rows.start]

    def _segments(
        self, data: Dataset, measured: bool, window: int
    ) -> Iterator[tuple[slice, int, Array, Array]]:
        """Start each stretch. Yields its rows, how many of them the window covers, u and y."""
        check_count(window, "window", 0)
        record = self.channels.record([data], self.system.timed)
        lag = min(self.system.lag, max(window, _longest_window(self.system, data)))
        self.allow(record.u)
        needs_inputs_now = any(tap.source == "u" and not tap.lag for tap in self.system.taps)
        for rows in replace(record, y=record.starts).segments(self.system, measured, lag):
            first, stop = rows.start - lag, rows.stop
            # The row that holds a gap can still be estimated from the rows before it.
            if stop < len(data) and not (needs_inputs_now and np.isnan(record.u[stop]).any()):
                stop += 1
            uses_window = estimated_entries(self.system) or not measured
            seen = min(max(window, lag) if uses_window else lag, rows.stop - first)
            if stop > first + seen:
                self.begin(record.u[first:stop], record.y[first : first + seen], record.sparse)
                at = slice(rows.start, stop)
                yield at, seen - lag, record.u[at], record.y[at]

    def allow(self, u: Array, keep: bool = False) -> None:
        """A large response to a large input is no divergence. `keep` never lowers the limit."""
        largest = max(np.fmax.reduce(u, None, initial=0), -np.fmin.reduce(u, None, initial=0))
        limit = self.channels.limit * float(np.fmax(largest, 1.0) if self.strict else 1.0)
        self.simulator.limit = max(limit, self.simulator.limit) if keep else limit

    @contextmanager
    def _located(self, first: int) -> Iterator[None]:
        try:
            yield
        except DivergenceError as error:
            sample = first + (error.sample or 0)
            raise DivergenceError(
                f"The simulation diverged at sample {sample}: the model is unstable for these "
                'inputs. Try a smaller model, the structure "noe", or training data like them.',
                sample,
            ) from None


def default_window(system: System, data: Dataset) -> int:
    """The rows that fill the delays, and more to which the estimated entries can be fitted.

    They take in the first value of each sparse output, if it comes within a fifth of the data.
    """
    rows = system.lag + (min(StartPrior.FITTED_ROWS, len(data) // 10) if system.hidden else 0)
    rows = max(rows, min(50, len(data) // 5) if estimated_entries(system) else 0)
    firsts = np.isnan(data.y[:, sparse_columns(data.y)]).argmin(axis=0) + 1
    rows = max([rows, *firsts[firsts <= len(data) // 5].tolist()])
    return min(rows, _longest_window(system, data))


def _longest_window(system: System, data: Dataset) -> int:
    """However long a dead time is, a fifth of the longest unbroken stretch is left to score."""
    gaps = np.union1d(np.flatnonzero(np.isnan(data.u).any(axis=1)), data.breaks)
    longest = int(np.diff([-1, *gaps, len(data)]).max()) - 1
    return max(4 * longest // 5, system.output_lag, 1)


def check_count(value: Any, name: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise WorkbenchError(f"{name} must be a whole number, at least {least}, not {value!r}.")
