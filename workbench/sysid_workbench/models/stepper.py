"""A model that advances one sample at a time, for live use."""

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis.linear import one_sample, step_of
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.models.channels import check_step
from sysid_workbench.models.running import Runner
from sysid_workbench.training.disturbance import MAX_ORDER


class Stepper:
    """Holds a model's state between samples. `Model.stepper` makes one.

    A step that is refused, or that diverges, leaves the state as it was.
    """

    def __init__(self, runner: Runner) -> None:
        self.system, self._runner, self._started = runner.system, runner, False
        self.sample = 0
        """The number of the next sample."""
        self._errors = np.zeros((MAX_ORDER, len(runner.system.outputs)))  # Newest first.
        self._predicting = False

    def start(self, u: Array, y0: ArrayLike | None, time: Array | None) -> None:
        """Go to where `simulate` is after the rows of y0."""
        runner = self._runner
        given = runner.channels.y.apply(runner.given(y0, len(u)))
        if np.isnan(u[: max(len(given), 1)]).any():
            raise WorkbenchError("u has a gap in the rows from which the stepper starts.")
        if time is not None and len(time) > 1 and not self.system.timed:
            check_step(Dataset(u, u, time=time), runner.channels.sample_time)
        scaled = runner.channels.scaled_inputs(u, time if self.system.timed else None)
        row = runner.begin(scaled, given)
        errors = given[row:] - runner.machine.run(scaled[row : len(given)], given[row:])
        self._remember(errors)
        self._started, self.sample = True, len(given)

    @property
    def state(self) -> Array:
        """A copy of the state, in scaled units and in the order of the exported C code."""
        if not self._started:
            raise WorkbenchError("The stepper has no state before its first input.")
        return self._runner.machine.state.copy()

    def step(self, u: ArrayLike, y: ArrayLike | None = None, dt: float | None = None) -> Array:
        """The outputs of this sample, shape (outputs,).

        Parameters
        ----------
        u : this sample's inputs, in order or by name
        y : this sample's measured outputs, with NaN for a missing one
            They are fed back afterwards, so the results are then one-step predictions.
        dt : the time since the last sample, for a model that takes any step
        """
        if y is None and not self.system.can_simulate:
            raise WorkbenchError("This model needs the measured outputs: use step(u, y).")
        scale = self._runner.channels.y
        measured = None if y is None else scale.apply(one_sample(y, scale.names, "y", gaps=True))
        fed = None if measured is None or self._runner.disturbance is not None else measured[None]
        outputs = self._run(self._scaled(u, dt), fed)
        self._predicting = measured is not None
        result = self._finished(outputs)
        self._remember((0 * outputs if measured is None else measured - outputs)[None])
        self.sample += 1
        return result

    def peek(self, u: ArrayLike, dt: float | None = None) -> Array:
        """What `step` would return for these inputs, without moving on."""
        scaled, started = self._scaled(u, dt), self._started
        state = self._runner.machine.state.copy()
        try:
            return self._finished(self._run(scaled, None))
        finally:
            self._runner.machine.state[:], self._started = state, started

    def _finished(self, outputs: Array) -> Array:
        """In the user's units and, in a prediction, with the forecast of the model's error."""
        if self._predicting and self._runner.disturbance is not None:
            outputs = outputs + (self._runner.disturbance.T * self._errors).sum(axis=0)
        return self._runner.channels.y.undo(outputs)

    def _remember(self, errors: Array) -> None:
        self._errors = np.concatenate([np.nan_to_num(errors[::-1]), self._errors])[:MAX_ORDER]

    def _scaled(self, u: ArrayLike, dt: float | None) -> Array:
        channels, timed = self._runner.channels, self.system.timed
        if timed and dt is None and channels.sample_time is None:
            raise WorkbenchError("This model has no sample time of its own: give dt=.")
        step = step_of(channels, timed, dt)
        scaled = channels.u.apply(one_sample(u, channels.u.names, "u"))
        return np.append(scaled, [step] * timed)[None]

    def _run(self, u: Array, y: Array | None) -> Array:
        runner = self._runner
        if not self._started:
            runner.begin(u, np.empty((0, len(self.system.outputs))))
            self._started = True
        runner.allow(u, keep=True)
        try:
            return np.asarray(runner.machine.run(u, y)[0])
        except DivergenceError:
            message = f"The model diverged at sample {self.sample}."
            raise DivergenceError(message, self.sample) from None
