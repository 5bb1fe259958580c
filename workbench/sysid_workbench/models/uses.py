"""What a fitted model offers beyond running: understanding it, and taking it elsewhere."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from sysid_workbench.analysis import linear, responses
from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location, write_atomically
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.models.running import Runner
from sysid_workbench.models.stepper import Stepper

if TYPE_CHECKING:
    from sysid_workbench.analysis.local import LocalModels


class Uses(ABC):
    """The methods of `Model` that analyse and export it.

    An operating point is given by its constant inputs `u`, in order or by name; by default they
    are the middle of the training range. Where several steady states share them, `y` picks the one
    near those outputs. `sample_time` is for a model that takes any step.
    """

    @property
    @abstractmethod
    def runner(self) -> Runner: ...

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def _drive(
        self, u: ArrayLike | Dataset, time: ArrayLike | None
    ) -> tuple[Array, Array | None]: ...

    def local_models(self) -> "LocalModels":
        """Each local model's centre, named terms, poles and gains, in the user's units."""
        from sysid_workbench.analysis.local import local_models

        runner = self.runner
        return local_models(runner.system, runner.channels)

    def steady_state(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> Array:
        """The outputs at an operating point, shape (outputs,)."""
        return linear.steady_state(linear.Dynamics(self.runner, sample_time), u, y)

    def steady_curve(
        self,
        input: str | None = None,
        u: ArrayLike | None = None,
        points: int = 60,
        *,
        sample_time: float | None = None,
    ) -> linear.SteadyCurve:
        """Where the outputs settle across one input's training range, with the others at `u`."""
        return linear.steady_curve(linear.Dynamics(self.runner, sample_time), input, u, points)

    def step_response(
        self,
        u: ArrayLike | None = None,
        size: ArrayLike | None = None,
        samples: int | None = None,
        *,
        sample_time: float | None = None,
    ) -> responses.StepResponse:
        """The free run from an operating point after a step in each input.

        By default the `size` is a tenth of the training range, and the run lasts until it settles.
        """
        return responses.step_response(linear.Dynamics(self.runner, sample_time), u, size, samples)

    def linearize(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> Any:
        """A discrete `scipy.signal.StateSpace` in deviations from an operating point."""
        return linear.linearize(linear.Dynamics(self.runner, sample_time), u, y)

    def to_control(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> Any:
        """The whole model as a `control.NonlinearIOSystem`, whose zero state is an operating point.

        Inputs and outputs are in the user's units, and are not deviations.
        """
        return linear.to_control(linear.Dynamics(self.runner, sample_time), u, y)

    def stepper(
        self,
        u: ArrayLike | Dataset | None = None,
        y0: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Stepper:
        """The model for live use, one sample at a time, with the outputs of `simulate`.

        The arguments are those of `simulate`, and the first step is the sample after y0. Without
        them, the stepper starts from rest at the input of its first step.
        """
        stepper = Stepper(self.runner)
        if u is not None:
            inputs, times = self._drive(u, time)
            stepper.start(inputs, y0, times)
        elif y0 is not None:
            raise WorkbenchError("Give the inputs that line up with y0, as in stepper(u, y0).")
        return stepper

    def c_source(self, name: str = "model", start: Stepper | None = None) -> str:
        """The text that `export_c` writes, with C names that start with `name`."""
        from sysid_workbench.analysis.c_code import c_source

        runner = self.runner
        if start is not None and getattr(start, "system", None) is not runner.system:
            raise WorkbenchError("start must be a stepper of this model: model.stepper(u, y0).")
        return c_source(runner, name, self.description, start.state if start else None)

    def export_c(self, path: Location, start: Stepper | None = None) -> None:
        """Write the model as one C99 file, whose functions are named after it.

        With a stepper as `start`, the file can also resume from that stepper's present state.
        """
        write_atomically(path, self.c_source(Path(path).stem, start))
