"""The fitted model, with one interface for every family."""

import warnings
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import scores
from sysid_workbench.analysis.overview import overview
from sysid_workbench.analysis.validation import Validation
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.engine.system import System
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.models import saving, validating
from sysid_workbench.models.baseline import Baseline, on_any_clock
from sysid_workbench.models.channels import Channels, aligned, check_step
from sysid_workbench.models.interpolation import InterpolatingRunner, on_grid
from sysid_workbench.models.running import Runner
from sysid_workbench.models.uses import Uses
from sysid_workbench.registry.settings import check_settings
from sysid_workbench.storable import storable
from sysid_workbench.training import updating
from sysid_workbench.training.online import RecursiveLeastSquares

if TYPE_CHECKING:
    from sysid_workbench.analysis.equations import Equations


@storable
@dataclass(frozen=True, eq=False)
class Training:
    """How a fit went.

    `rmse` is that of each output on the training data, under the `criterion` that was minimised.
    `curve` is the learning curve, as RMSE in scaled units after each step, and `held_back` the
    same on the rows that early stopping kept out. `disturbance` is the autoregressive model of the
    free run's error, with which a network or a state-space model predicts.
    """

    criterion: str
    rmse: Array
    n_samples: int
    curve: Array
    held_back: Array
    notes: tuple[str, ...] = ()
    simulated: bool = False
    baseline: Baseline | None = None
    disturbance: Array | None = None


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Model(Uses):
    """A fitted dynamic model. A recipe's `fit` makes one, and nothing changes it afterwards.

    Attributes
    ----------
    system : the wiring and the parameters, in scaled units
    channels : names, units, scaling and training ranges
    recipe : the settings that made it
    training : how the fit went; None for a model built from given coefficients
    """

    system: System
    channels: Channels
    recipe: Any
    training: Training | None = None
    learning: updating.Learning | None = None

    def __post_init__(self) -> None:
        if (self.system.n_inputs, len(self.system.outputs)) != (
            len(self.inputs),
            len(self.outputs),
        ):
            raise WorkbenchError("The model's wiring does not match its channels.")

    def __repr__(self) -> str:
        return (
            f"<Model {', '.join(self.inputs)} → {', '.join(self.outputs)}: {self.description}, "
            f"{self.n_parameters} parameters>"
        )

    def _repr_html_(self) -> str:
        return overview(self)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.channels.u.names

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.channels.y.names

    @property
    def sample_time(self) -> float | None:
        return self.channels.sample_time

    @property
    def description(self) -> str:
        """The model in a few words."""
        return str(self.recipe.describe(self))

    @property
    def n_parameters(self) -> int:
        return self.system.n_parameters

    @property
    def n_models(self) -> int:
        """The number of local models; 0 for a family that has none."""
        return sum(node.role == "local" for node in self.system.nodes)

    @property
    def can_simulate(self) -> bool:
        """False if the model needs measured outputs, as residual validities do."""
        return self.system.can_simulate

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit warned of."""
        return self.training.notes if self.training else ()

    @property
    def baseline(self) -> "Model | None":
        """The linear ARX model of the same training data, if there is one."""
        arx = self.training.baseline.model if self.training and self.training.baseline else None
        return on_any_clock(arx) if arx and self._any_clock else arx

    @property
    def aic(self) -> float:
        """``N·Σ ln(mean squared error) + 2·parameters`` on the training data; lower is better."""
        if self.training is None:
            raise WorkbenchError("A model built from given coefficients has no AIC.")
        rmse = np.maximum(self.training.rmse, 1e-9 * self.channels.y.unit)
        return float(2 * self.training.n_samples * np.log(rmse).sum() + 2 * self.n_parameters)

    @property
    def runner(self) -> Runner:
        """Runs the model. Each is new, so threads can share a model."""
        noise = np.mean((self.training.rmse / self.channels.y.unit) ** 2) if self.training else 0.0
        kind = InterpolatingRunner if self.channels.interpolates else Runner
        disturbance = self.training.disturbance if self.training else None
        return kind(self.system, self.channels, float(noise), disturbance)

    def simulate(
        self, u: ArrayLike | Dataset, y0: ArrayLike | None = None, time: ArrayLike | None = None
    ) -> Array:
        """Free run: the outputs for these inputs, shape (len(u), outputs).

        Parameters
        ----------
        u : array_like, shape (samples, inputs), or a Dataset, for its inputs and times
        y0 : array_like, shape (rows, outputs), optional
            Measured outputs for the first rows of u, which are returned as given. Without them,
            the run starts from rest at the first input.
        time : array_like, shape (samples,), optional
            The sample times. A model with a fixed step checks them.
        """
        inputs, times = self._drive(u, time)
        y = self.runner.simulate(inputs, y0, times)
        for note in self.channels.u.excursions(inputs) + self.channels.y.excursions(y):
            warnings.warn(note, WorkbenchWarning, stacklevel=2)
        return y

    def free_run(self, data: Dataset, window: int | None = None) -> Array:
        """The free run that `score` judges, in the shape of ``data.y``.

        It starts from the first `window` measured outputs, and again after each gap in the inputs.
        Those rows are NaN.
        """
        data = self.align(data)
        return self.runner.over(data, None, self.window(data) if window is None else window)

    def predict(self, data: Dataset, steps: int = 1, window: int | None = None) -> Array:
        """Each output from the outputs measured `steps` samples before and earlier.

        It has the shape of ``data.y``, with NaN in the first `window` rows and where lags are
        missing. An Elman or state-space model adds a forecast of its error to its free run.
        """
        data = self.align(data)
        return self.runner.over(data, steps, self.window(data) if window is None else window)

    def score(self, data: Dataset, window: int | None = None) -> scores.Score:
        """Each output's errors in free run and one step ahead, after the first `window` rows."""
        return scores.score(self, data, window)

    def validate(
        self,
        data: Dataset,
        steps: int = 1,
        window: int | None = None,
        baseline: validating.Comparison = True,
    ) -> Validation:
        """Errors in free run, one step and `steps` ahead beside a baseline, and residual tests.

        The `baseline` is the linear ARX model of this model's own training data. It may instead be
        another model, training data for an ARX model, or False.
        """
        return validating.validate(self, data, steps, window, baseline)

    def validities(self, data: Dataset) -> Array:
        """Each local model's weight in a one-step prediction; shape (samples, models)."""
        data = self.align(data)
        if self.n_models == 1:
            return np.ones((len(data), 1))
        signals = self.system.signals("validity")
        if not signals:
            raise WorkbenchError("This model has no local models, and so no validities.")
        return self.runner.signals(data, signals, self.window(data))

    def local_outputs(self, data: Dataset) -> Array:
        """What each local model says in a one-step prediction; shape (samples, models, outputs)."""
        data, signals = self.align(data), self.system.signals("local")
        if not signals:
            raise WorkbenchError("This model has no local models.")
        scaled = self.runner.signals(data, signals, self.window(data))
        by_model = scaled.reshape(len(data), self.n_models, -1)
        return self.channels.y.undo(by_model[:, :, -len(self.outputs) :])

    def window(self, data: Dataset) -> int:
        """How many measured rows start a run by default: the lags, and more for hidden states."""
        return max(self.system.lag, min(50, len(data) // 5) if self.system.hidden else 0)

    def align(self, data: Dataset) -> Dataset:
        """The data with the model's channels in its order, or an error if they do not suit it."""
        data = aligned(data, self.inputs, self.outputs)
        if not self._any_clock:
            check_step(data, self.sample_time)
        elif hasattr(self.recipe, "clocked"):
            data = self.recipe.clocked(self, data)
        return data

    def update(self, data: Dataset, forgetting: float | None = None) -> "Model":
        """A new model after one RLS pass over further samples. Scaling and partition stay.

        If the data's times follow on from the last update, as the parts of a split do, the run goes
        on unbroken. Otherwise they are a new experiment. `forgetting` below 1 lets old samples
        fade; it stays in force for later updates.
        """
        if self.learning is None:
            raise WorkbenchError(
                "This model keeps no covariance to update from. It must have been fitted to data, "
                f"be stable on them, and have at most {updating.MAX_UPDATED} parameters."
            )
        data, learning = self.align(data), self.learning
        if self.channels.interpolates and self.sample_time:
            data = on_grid(data, self.sample_time)
        if forgetting is not None:
            rls = check_settings(RecursiveLeastSquares(forgetting))
            learning = replace(learning, forgetting=rls.forgetting)
        step = data.sample_time or float(np.median(np.diff(data.time)) if len(data) > 1 else 0)
        expected = learning.next_time
        continues = expected is not None and abs(data.time[0] - expected) <= step / 2
        record = self.channels.record([data], self.system.timed)
        try:
            system, learning = updating.update(
                self.system, learning, record, continues, self.runner.noise
            )
        except DivergenceError as error:
            raise DivergenceError("The model diverged during the update; fit it anew.") from error
        channels = replace(
            self.channels, u=self.channels.u.widened(data.u), y=self.channels.y.widened(data.y)
        )
        learning = replace(learning, next_time=float(data.time[-1] + step))
        return replace(self, system=system, channels=channels, learning=learning)

    def equations(self) -> "Equations":
        """The model as a list of SymPy equations, in the user's names and units; outputs last."""
        from sysid_workbench.analysis.equations import equations

        return equations(self.system, self.channels)

    def rules(self) -> Any:
        """A fuzzy model's rules, which print as IF–THEN sentences."""
        return self._ask_recipe("rules")

    def curves(self) -> Any:
        """A grey box's learned functions by name, each with its points `x` and `y`."""
        return self._ask_recipe("curves")

    def values(self) -> Any:
        """The values of a grey box's landmarks and constants, by name."""
        return self._ask_recipe("values")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `load`."""
        saving.write(path, "model", self)

    @property
    def _any_clock(self) -> bool:
        return self.system.timed or self.channels.interpolates

    def _ask_recipe(self, what: str) -> Any:
        if not hasattr(self.recipe, what):
            raise WorkbenchError(f"This model ({self.description}) has no {what}.")
        return getattr(self.recipe, what)(self)

    def _drive(self, u: ArrayLike | Dataset, time: ArrayLike | None) -> tuple[Array, Array | None]:
        """The inputs as columns, and their times if the system reads them."""
        if not isinstance(u, Dataset):
            inputs = self.channels.u.read(u, "u")
            if time is None and not self.system.timed:
                return inputs, None
            if time is None and self.sample_time is None:
                raise WorkbenchError("This model has no sample time of its own: give time=.")
            blank = np.zeros((len(inputs), len(self.outputs)))
            step = self.sample_time if time is None else None
            u = Dataset(inputs, blank, step, time=time, inputs=self.inputs, outputs=self.outputs)
        data = self.align(u)
        reads_time = self.system.timed or (self.channels.interpolates and data.timed)
        return data.u, data.time if reads_time else None
