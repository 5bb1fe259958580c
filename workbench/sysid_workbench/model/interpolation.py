"""Running a model with a fixed step over records on another clock."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.clock import regular_step
from sysid_workbench.data.limits import check_shape
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.matching import first_outputs
from sysid_workbench.model.running import Runner, check_count
from sysid_workbench.remedies import Remedy


def on_grid(data: Dataset, step: float) -> Dataset:
    """Returns the `data` at this `step`, resampled unless they have it or have no clock."""
    if not data.timed:
        return data.replace(sample_time=step)
    return data if _keeps_step(data.time, step) else data.resample(step)


class InterpolatingRunner(Runner):
    """Steps along its own grid, and interpolates linearly to the record's times.

    The grid passes through the last measurement that a run may use, and only that one and earlier
    ones are interpolated onto it. Resampling the whole record would let later ones leak in.
    """

    @property
    def step(self) -> float:
        return self.channels.sample_time or 1.0

    def simulate(self, u: Array, y0: ArrayLike | None, time: Array | None) -> Array:
        if time is None or _keeps_step(time, self.step) or np.isnan(u).any():
            return super().simulate(u, y0, None)
        given = first_outputs(y0, self.channels.y.names, len(u))
        y = self._onwards(time, self.channels.u.apply(u), self.channels.y.apply(given))
        if np.isnan(y).any():
            raise WorkbenchError("y0 has a gap in the last rows, from which the run starts.")
        return np.concatenate([given, self.channels.y.undo(y)])

    def predict(self, data: Dataset, steps: int | None, window: int) -> Array:
        if self._suits(data):
            return super().predict(data, steps, window)
        check_count(window, "window", 0)
        check_count(1 if steps is None else steps, "steps", 1)
        time, u, y = data.time, self.channels.u.apply(data.u), self.channels.y.apply(data.y)
        out = np.full(y.shape, np.nan)
        driven = ~np.isnan(u).any(axis=1)
        for first, stop in np.flatnonzero(np.diff(driven, prepend=0, append=0)).reshape(-1, 2):
            for seen in range(first + (1 if steps else max(window, 1)), stop - (steps or 1) + 1):
                progress.report()
                end = seen + steps if steps else stop
                run = self._onwards(time[first:end], u[first:end], y[first:seen])
                if steps:
                    out[end - 1] = run[-1]
                elif not np.isnan(run).any():
                    out[seen:end] = run
                    break
        out[:window] = np.nan
        return self.channels.y.undo(out)

    def signals(self, data: Dataset, signals: Sequence[int], window: int) -> Array:
        if not self._suits(data):
            raise WorkbenchError(
                "The model's inner signals exist only at its own step.",
                Remedy("resample", self.step),
            )
        return super().signals(data, signals, window)

    def _suits(self, data: Dataset) -> bool:
        return not data.timed or _keeps_step(data.time, self.step)

    def _onwards(self, time: Array, u: Array, y0: Array) -> Array:
        """Scaled outputs at the times after those of y0; NaN if it has a gap where it is read."""
        seen, lag = len(y0), max(self.system.lag, 1) if len(y0) else 0
        origin = time[max(seen - 1, 0)]
        count = np.ceil((time[-1] - origin) / self.step - 1e-9)
        check_shape(count, u.shape[1] + y0.shape[1], "The record at the model's step")
        grid = origin + self.step * np.arange(min(1 - lag, 0), count + 1)
        inputs = _at(grid, time, u, self.channels.held)
        past = _at(grid[:lag], time[:seen], y0) if seen else y0
        if np.isnan(past).any():
            return np.full((len(time) - seen, y0.shape[1]), np.nan)
        if seen:
            self.simulator.start(inputs, past, lag)
        else:
            self.begin(inputs, past)
        return _at(time[seen:], grid, np.concatenate([past, self.simulator.run(inputs[lag:])]))


def _keeps_step(time: Array, step: float) -> bool:
    own = regular_step(time) if len(time) > 1 else step
    return own is not None and abs(own / step - 1) <= 0.02


def _at(wanted: Array, time: Array, values: Array, held: bool = False) -> Array:
    """Rows at the wanted times. The first and the last row stand in beyond the ends."""
    # Only the rows in reach are read, or predicting a long record would take quadratic time.
    first = max(int(np.searchsorted(time, wanted[:1]).sum()) - 1, 0)
    place = np.interp(wanted, time[first:], np.arange(first, len(time)))
    before, after = np.floor(place + 1e-9).astype(int), np.ceil(place - 1e-9).astype(int)
    share = 0.0 if held else (place - before)[:, None]
    return np.asarray(values[before] + share * (values[after] - values[before]))
