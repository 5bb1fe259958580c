"""What a model and a committee both offer: running, judging, analysing and exporting."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import responses, scores
from sysid_workbench.analysis.operating import TypicalPoint, local_state, typical_point
from sysid_workbench.analysis.validation import Validation
from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.export.python_control import nonlinear_system
from sysid_workbench.model import intervals, saving, validating
from sysid_workbench.model.alternatives import alternatives
from sysid_workbench.model.bands import output_variance
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.frequency import response
from sysid_workbench.model.headline import headline
from sysid_workbench.model.matching import drive, first_outputs
from sysid_workbench.model.member import Member
from sysid_workbench.model.observer import Disturbance, Observer, observer
from sysid_workbench.model.operating_points import process_summary
from sysid_workbench.model.running import Runner, check_count
from sysid_workbench.model.stepper import Stepper
from sysid_workbench.model.training import Findings
from sysid_workbench.registry.kinds import option

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.analysis.linear import Linearisation
    from sysid_workbench.export.equations import Equations
    from sysid_workbench.model.model import Model
    from sysid_workbench.model.monitoring.monitor import Monitor

MAX_ALTERNATIVES = 1000
Platforms = str | Sequence[str] | None


class DynamicModel(ABC):
    """The methods that `Model` and `Committee` share."""

    channels: Channels
    best_single: "Model"

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def findings(self) -> Findings: ...

    @abstractmethod
    def align(self, data: Dataset) -> Dataset: ...

    @abstractmethod
    def window(self, data: Dataset) -> int: ...

    @property
    @abstractmethod
    def _predicting(self) -> "DynamicModel":
        """The same plant, with the noise models that serve predictions."""

    @abstractmethod
    def _runners(self) -> Sequence[Runner]:
        """A new one for each system in the model, so that threads can share it."""

    @property
    @abstractmethod
    def singles(self) -> Sequence["Model"]:
        """A committee's members, or else the model itself."""

    @abstractmethod
    def _answer(self, ask: Callable[[Runner], Array], shape: tuple[int, ...]) -> Array:
        """What the runners together say to ``ask(runner)``."""

    def __str__(self) -> str:
        return "\n".join([repr(self), *self.headline])

    @cached_property
    def headline(self) -> list[str]:
        """Each gain with its interval, the dead times, time constants, and what the data held."""
        return headline(self)

    @cached_property
    def typical_point(self) -> TypicalPoint:
        """Its `u` is where gains, responses and linearisations are taken by default.

        That is the middle of the training range, unless the model hardly responds there or settles
        outside its data.
        """
        return typical_point(self.dynamics())

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return self.channels.u.names

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs."""
        return self.channels.y.names

    @property
    def sample_time(self) -> float | None:
        """The time step; None if the training data had no clock, or no one step."""
        return self.channels.sample_time

    @property
    def n_parameters(self) -> int:
        """The number of parameters that were fitted."""
        return sum(model.system.n_parameters for model in self.singles)

    @property
    def lag(self) -> int:
        """How many samples back the model reads its inputs and outputs."""
        return max(int(model.system.lag) for model in self.singles)

    @property
    def can_simulate(self) -> bool:
        """False if the model needs measured outputs, as residual validities do."""
        return all(model.system.can_simulate for model in self.singles)

    def simulate(
        self, u: ArrayLike | Dataset, y0: ArrayLike | None = None, time: ArrayLike | None = None
    ) -> Array:
        """Returns the free run for these inputs, shape (samples, outputs).

        Parameters
        ----------
        u : array_like, shape (samples, inputs), or a Dataset, for its inputs and times
            For a model with no input, the number of samples.
        y0 : array_like, shape (rows, outputs), optional
            Measured outputs for the first rows of u, which are returned as given. Without them,
            the run starts from rest at the first input.
        time : array_like, shape (samples,), optional
            The sample times. A model with a fixed step checks them.
        """
        inputs, times = self._drive(u, time)
        shape = len(inputs), len(self.outputs)
        y = self._answer(lambda runner: runner.simulate(inputs, y0, times), shape)
        for note in self.channels.u.excursions(inputs) + self.channels.y.excursions(y):
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return y

    def free_run(self, data: Dataset, window: int | None = None) -> Array:
        """Returns the free run over the `data` that `score` judges, shape (samples, outputs).

        It starts from the first `window` measured outputs, and again after each gap in the inputs.
        Those rows are NaN.
        """
        return self._estimate(data, None, window)

    def predict(self, data: Dataset, steps: int = 1, window: int | None = None) -> Array:
        """Returns each output of the `data` from those measured `steps` samples before and earlier.

        It has the shape (samples, outputs), with NaN in the first `window` rows and where lags are
        missing. A model with a noise model adds the forecast of that to its free run.
        """
        return self._predicting._estimate(data, steps, window)

    def score(self, data: Dataset | Sequence[Dataset], window: int | None = None) -> scores.Score:
        """Returns the errors on the `data` in free run and one step ahead, after `window` rows.

        The data may be a list of experiments, each of which starts afresh.
        """
        return scores.score(self, *validating.joined(self, data, window))

    def validate(
        self,
        data: Dataset | Sequence[Dataset],
        steps: int = 1,
        window: int | None = None,
        baseline: validating.Comparison = True,
    ) -> Validation:
        """Returns the errors on the `data` beside those of a baseline, with residual tests.

        The data may be a list of experiments. The errors are for the free run, one step and `steps`
        ahead, after the first `window` rows. The `baseline` is the linear ARX model of this model's
        own training data. It may instead be another model, training data for an ARX model, or
        False.
        """
        return validating.validate(self, data, steps, window, baseline)

    def parameters(self, level: float = 0.95) -> "pd.DataFrame":
        """Returns a row for each parameter, with its `value` and the `low` and `high` of an
        interval.

        The truth lies within it with the probability `level`. Its ends are infinite where the data
        do not determine them. Coefficients of local models, and a grey box's constants and curves,
        are in the user's units; other parameters act on scaled signals. A committee gives those
        of its `best_single`.
        """
        import pandas as pd

        names, *columns = intervals.parameter_intervals(self.best_single, level)
        return intervals.table(pd.Index(names, name="parameter"), *columns)

    def gains(self, u: ArrayLike | None = None, level: float = 0.95) -> "pd.DataFrame":
        """Returns a row for each output and input: the steady-state gain, as for `parameters`.

        `u`, shape (inputs,), is by default that of the `typical_point`.
        `level` is the intervals' probability. An integrator's gain is infinite.
        """
        import pandas as pd

        values, low, high = intervals.gain_intervals(self, self._at(u), level)
        if u is None and self.typical_point.remote:
            low[:], high[:] = -np.inf, np.inf
        index = pd.MultiIndex.from_product([self.outputs, self.inputs], names=["output", "input"])
        return intervals.table(index, values, low, high)

    def alternatives(self, count: int = 20) -> list["Model"]:
        """Returns `count` single models that the training data allow as well, drawn by weight.

        Where the data chose the form, they differ in form too. A committee's members take turns.
        """
        check_count(count, "count", 1)
        if count > MAX_ALTERNATIVES:
            raise WorkbenchError(f"count may be at most {MAX_ALTERNATIVES}, not {count}.")
        if not (self.inputs and self.can_simulate):
            raise WorkbenchError("Only a model that runs freely on its inputs has alternatives.")
        each, found = -(-count // len(self.singles)), []
        for single in self.singles[:count]:
            found.append(alternatives(single, each, None, 60) or [single] * each)
        return [model for turn in zip(*found, strict=True) for model in turn][:count]

    def interval(
        self,
        u: ArrayLike | Dataset,
        y0: ArrayLike | None = None,
        level: float = 0.95,
        time: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """Returns where the measured outputs will lie, with the probability `level`.

        The two bounds have the shape (samples, outputs), and lie around `simulate` of `u`, `y0` and
        `time`. They allow for noise, for what the model missed, for its alternatives, for a plant
        that wanders, and for leaving the training range.
        """
        (inputs, times), reach = self._drive(u, time), intervals.deviations(level)
        centre, given = self.simulate(u, y0, time), first_outputs(y0, self.outputs, len(inputs))
        width = reach * np.sqrt(output_variance(self, inputs, given, times, centre))
        return centre - width, centre + width

    def dynamics(self, sample_time: float | None = None) -> Dynamics:
        """Returns the model in state-space form. A grey box takes any `sample_time`."""
        members = [Member(runner) for runner in self._runners()]
        return Dynamics(members, self.channels, self._drive, sample_time)

    def steady_state(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> Array:
        """Returns the outputs at an operating point, shape (outputs,).

        Parameters
        ----------
        u : array_like, shape (inputs,), or a mapping by name, optional
            The constant inputs; by default the middle of the training range.
        y : array_like, shape (outputs,), optional
            Where several steady states share u, picks the one near these outputs, stable or not.
        sample_time : float, optional
            For a model that takes any step.
        """
        view = self.dynamics(sample_time)
        return view.output(view.equilibrium(u, y), view.operating_input(u))

    def steady_curve(
        self,
        input: str | None = None,
        u: ArrayLike | None = None,
        points: int = 60,
        *,
        sample_time: float | None = None,
    ) -> responses.SteadyCurve:
        """Returns where the outputs settle at some `points` across one `input`'s training range.

        That is the first by default. The others stay at `u`, shape (inputs,). A grey box takes any
        `sample_time`.
        """
        return responses.steady_curve(self.dynamics(sample_time), input, u, points)

    def step_response(
        self,
        u: ArrayLike | None = None,
        size: ArrayLike | None = None,
        samples: int | None = None,
        *,
        sample_time: float | None = None,
    ) -> responses.StepResponse:
        """Returns the free runs from the operating point `u` after a step in each input.

        The `size` is one number or has the shape (inputs,), and is by default a tenth of the
        training range. A run lasts some `samples`, or until it settles or ramps steadily. See
        `steady_state` for `sample_time`.
        """
        return responses.step_response(self.dynamics(sample_time), self._at(u), size, samples)

    def frequency_response(self, frequency: ArrayLike, u: ArrayLike | None = None) -> Any:
        """Returns the complex response to small sines, shape (frequencies, outputs, inputs).

        `frequency` is in cycles per unit of time, and `u`, shape (inputs,), is the operating point.
        """
        return response(self.dynamics(), frequency, self._at(u))

    def process_summary(
        self,
        input: str | None = None,
        u: ArrayLike | None = None,
        points: int = 7,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """Returns the gain, time constant and dead time at some `points` across one `input`'s
        range.

        That is the first by default; the others stay at `u`, shape (inputs,). There is a row for
        each output and each point at which the model settles or ramps; if it is "integrating", K
        is the rate. K, tau and theta have intervals of this `level`, and so has the damping zeta of
        an output that overshoots. "match %" says how well they describe a small step's response.
        """
        return process_summary(self, input, self._at(u), points, level)

    def linearize(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> "Linearisation":
        """Returns a minimal `scipy.signal.StateSpace` in deviations from an operating point.

        It has `poles`, `zeros`, `gains`, named `states` and `to_control()`. `u`, shape (inputs,),
        `y`, shape (outputs,), and `sample_time` are as for `steady_state`, but the default is the
        `typical_point`. Without `y`, an integrator is linearised at a state like its data's.
        """
        from sysid_workbench.analysis.linear import linearize

        view = self.dynamics(sample_time)
        responses.place_of(view.channels.u.names)
        inputs = view.operating_input(self._at(u) if y is None else u)
        if y is not None:
            return linearize(view, view.equilibrium(inputs, y), inputs)
        state = intervals.gain_state if u is None else local_state
        return linearize(view, state(view, inputs), inputs)

    def to_control(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        sample_time: float | None = None,
    ) -> Any:
        """Returns the whole model as a `control.NonlinearIOSystem`, in the user's units.

        Its zero state is the operating point of `u`, shape (inputs,), `y` and `sample_time`, as for
        `steady_state`. Its inputs and outputs are not deviations.
        """
        return nonlinear_system(self.dynamics(sample_time), u, y)

    def stepper(
        self,
        u: ArrayLike | Dataset | None = None,
        y0: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Stepper:
        """Returns the model for live use, one sample at a time, with the outputs of `simulate`.

        `u`, `y0` and `time` have the shapes that they have there, and the first step is the sample
        after y0. Without them, the stepper starts from rest at the input of its first step.
        """
        view = self.dynamics()
        if u is None and y0 is not None and not self.inputs:
            u = len(first_outputs(y0, self.outputs, 2**62))
        if u is None:
            if y0 is not None:
                raise WorkbenchError("Give the inputs that line up with y0, as in stepper(u, y0).")
            return Stepper(view)
        x = view.initial_state(u, y0, time)
        return Stepper(view, x, len(first_outputs(y0, self.outputs, 2**62)))

    def observer(
        self,
        u: ArrayLike | Dataset | None = None,
        y0: ArrayLike | None = None,
        time: ArrayLike | None = None,
        *,
        disturbance: Disturbance = None,
        drift: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> Observer:
        """Returns an extended Kalman filter, which corrects the states by each measurement.

        Parameters
        ----------
        u, y0, time : optional
            The rows logged so far, with the shapes that they have in `simulate`.
        disturbance : bool, or names of channels, optional
            Where an unknown constant is added; True means at each input. By default those are
            taken as zero until the measurements show otherwise, and False rules them out.
        drift : float, or one for each disturbance, optional
            The deviation of its change in a sample. By default it follows the measurements.
        noise : float, or shape (outputs,), optional
            The deviation of each output's noise, in place of the fitted one.
        """
        rows = None
        if u is not None or y0 is not None:
            if u is None and self.inputs:
                raise WorkbenchError("Give the inputs that line up with y0, as in observer(u, y0).")
            given = first_outputs(y0, self.outputs, 2**62)
            inputs, times = self._drive(len(given) if u is None else u, time)
            if np.isnan(inputs[: len(given)]).any():
                raise WorkbenchError("u has a gap in the rows from which the model starts.")
            rows = inputs, first_outputs(y0, self.outputs, len(inputs)), times
        return observer(self.dynamics(), self.singles, rows, disturbance, drift, noise)

    def monitor(
        self,
        healthy: Dataset | Sequence[Dataset],
        regimes: Mapping[str, "DynamicModel"] | None = None,
    ) -> "Monitor":
        """Returns a monitor, which raises alarms when the plant changes, and names their cause.

        Parameters
        ----------
        healthy : Dataset, or a list of them
            Normal operation, from which the limits are learned. It should hold the usual moves and
            upsets, and is best not the data that the model was fitted to.
        regimes : mapping, optional
            Models of known regimes or faults, by name. The monitor then names the present one.
        """
        from sysid_workbench.model.monitoring.learning import monitor

        return monitor(self, healthy, regimes)

    def equations(self) -> "Equations":
        """Returns the plant as SymPy equations, in the user's names and units; outputs last."""
        from sysid_workbench.export.equations import equations

        def transfers(model: "Model") -> Any:
            return own(model) if (own := option(model.family, "transfers")) else ()

        return equations([(m.system, m.channels, transfers(m)) for m in self.singles])

    def c_source(
        self,
        name: str = "model",
        start: Stepper | None = None,
        *,
        precision: str = "double",
        searches: bool = False,
    ) -> str:
        """Returns the text that `export_c` writes for a `start`, a `precision` and any `searches`,
        with C names that begin `name`."""
        from sysid_workbench.export.c_code import c_source

        state = self._state_of(start)
        return c_source(self.dynamics(), name, self.description, state, False, precision, searches)

    def export_c(
        self,
        path: Location,
        start: Stepper | None = None,
        *,
        precision: str = "double",
        searches: bool = False,
    ) -> None:
        """Write the model as one C99 file at `path`, whose functions are named after it.

        With a stepper as `start`, the file can also resume from that stepper's present state. Its
        `precision` is "double" or "single". With `searches`, it can also fit its state to measured
        rows, and finds a rest by Newton's method, at a cost in code and stack.
        """
        check_suffix(path, ".c", ".h", ".cpp")
        source = self.c_source(Path(path).stem, start, precision=precision, searches=searches)
        write_atomically(path, source)

    def fmu(
        self, name: str = "model", start: Stepper | None = None, *, platforms: Platforms = None
    ) -> bytes:
        """Returns the archive that `export_fmu` writes for a `start` and any `platforms`, as a unit
        of this `name`."""
        from sysid_workbench.export.fmu import fmu

        return fmu(self.dynamics(), name, self.description, self._state_of(start), platforms)

    def export_fmu(
        self, path: Location, start: Stepper | None = None, *, platforms: Platforms = None
    ) -> None:
        """Write the model at `path` as an FMI 2.0 unit for co-simulation. It needs a C compiler.

        The unit starts at rest under its first inputs, or else in the state of a stepper `start`.
        It has a binary for this computer, or for any `platforms` of "windows", "macos" and "linux",
        or "all", which need the fmu extra.
        """
        check_suffix(path, ".fmu")
        write_atomically(path, self.fmu(Path(path).stem, start, platforms=platforms))

    def to_casadi(self, sample_time: float | None = None) -> Any:
        """Returns `Dynamics.step` as a `casadi.Function`: (x, u) -> (next x, y).

        A grey box takes a shorter `sample_time` too. A model that cannot run freely takes the
        measured outputs as a third argument.
        """
        from sysid_workbench.export.casadi_function import casadi_function

        return casadi_function(self.dynamics(sample_time))

    def save(self, path: Location) -> None:
        """Write the model as a JSON file at `path`, for `load`."""
        saving.write(path, "model", self)

    def _at(self, u: ArrayLike | None) -> ArrayLike:
        return self.typical_point.u if u is None else u

    def _state_of(self, start: Stepper | None) -> Array | None:
        own = isinstance(start, Stepper) and np.array_equal(
            start.dynamics.theta, self.dynamics().theta
        )
        if start is not None and not own:
            raise WorkbenchError("start must be a stepper of this model: model.stepper(u, y0).")
        return start.state if start else None

    def _estimate(self, data: Dataset, steps: int | None, window: int | None) -> Array:
        data = self.align(data)
        rows = self.window(data) if window is None else window
        return self._answer(lambda runner: runner.predict(data, steps, rows), data.y.shape)

    def _drive(self, u: ArrayLike | Dataset, time: ArrayLike | None) -> tuple[Array, Array | None]:
        """The inputs as columns, and their times if the model reads them."""
        timed = any(model.system.timed for model in self.singles)
        return drive(self, u, time, timed)
