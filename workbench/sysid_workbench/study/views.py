"""The ways of looking at a fit, which the panels, the report and the exported figures share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from sysid_workbench import plots, progress
from sysid_workbench.analysis.validation import MODEL
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.plots.timeline import Span
from sysid_workbench.study import markup
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit


@dataclass(frozen=True)
class View:
    """One fit, `steps` ahead or in free run, on its test or its `training` data.

    `output` and `input` are the channels for figures that show only one. The fit remembers what
    has been run, so another `span` costs only the drawing.
    """

    fit: Fit
    steps: int | None = None
    training: bool = False
    span: Span = None
    output: str | None = None
    input: str | None = None

    def outputs(self) -> Figure:
        model, data, band = self.fit.model, self.fit.data(self.training), None
        if hasattr(model, "band") and self._steps is None:
            window = self.fit.validation(None, self.training).window
            band = self.fit.remember(("band", self.training), lambda: model.band(data, window))
        return plots.plot_outputs(
            data, self._estimates(), self._steps, span=self.span, band=band, band_label="members"
        )

    def errors(self) -> Figure:
        data = self.fit.data(self.training)
        return plots.plot_errors(data, self._estimates(), self._steps, span=self.span)

    def residuals(self) -> Figure:
        return plots.plot_residuals(self.fit.validation(None, self.training), self.output)

    def validities(self) -> Figure:
        model, data = self._single("validities"), self.fit.data(self.training)
        weights = self.fit.remember(("validities", self.training), lambda: model.validities(data))
        return plots.plot_validities(data, weights, span=self.span)

    def step_response(self) -> Figure:
        return plots.plot_step_response(self._single("step response"), self.input)

    def steady_state(self) -> Figure:
        return plots.plot_steady_curve(self._single("steady-state curve"), self.input)

    def learning(self) -> Figure:
        return plots.plot_learning(self._single("learning curve"))

    def shapes(self) -> Figure:
        """A fuzzy model's memberships, or a grey box's learned functions."""
        model = self._single("learned shapes")
        if hasattr(model.recipe, "rules"):
            return plots.plot_memberships(model)
        return plots.plot_curves(model)

    def equations(self) -> str:
        """HTML with the model's rules, constants or local models, and its equations."""
        return str(self.fit.remember("equations", self._equations))

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Every figure that this model has, by name."""
        experiment = self.fit.experiment
        yield "data", plots.plot_data(experiment.data, split=experiment.split_time)
        if experiment.separate:
            yield "test-data", plot_test_record(experiment)
        makers: list[tuple[str, Callable[[], Figure]]] = [
            ("outputs", self.outputs),
            ("errors", self.errors),
        ]
        for j, name in enumerate(self.fit.model.outputs, 1):
            makers.append((f"residuals-{j}", View(self.fit, output=name).residuals))
        makers += [
            ("validities", self.validities),
            ("shapes", self.shapes),
            ("step-response", self.step_response),
            ("steady-state", self.steady_state),
            ("learning", self.learning),
        ]
        for i, (name, make) in enumerate(makers):
            progress.report(i / len(makers))
            try:
                yield name, make()
            except Cancelled:
                raise
            except WorkbenchError:
                continue  # Each family lacks some of them.

    @property
    def _steps(self) -> int | None:
        return self.steps if self.fit.model.can_simulate else 1

    def _estimates(self) -> dict[str, Any]:
        estimates = self.fit.validation(self._steps, self.training).estimates(self._steps)
        return {self.fit.name if name == MODEL else name: y for name, y in estimates.items()}

    def _single(self, what: str) -> Any:
        return single(self.fit, what)

    def _equations(self) -> str:
        model, parts = self._single("equations"), []
        if hasattr(model.recipe, "rules"):
            parts += [markup.tag("h4", "Rules"), markup.shown(model.rules())]
        elif hasattr(model.recipe, "values"):
            values = [[name, f"{value:.5g}"] for name, value in model.values().items()]
            parts += [markup.table([["landmark or constant", "value"], *values])] * bool(values)
        elif model.n_models:
            parts.append(markup.shown(model.local_models()))
        return "".join([*parts, markup.tag("h4", "Equations"), markup.shown(model.equations())])


def plot_test_record(experiment: Experiment) -> Figure:
    """The test data alone, shaded as they are in a record that is split."""
    return plots.plot_data(experiment.test, split=experiment.test.time[0])


def single(fit: Fit, what: str) -> Any:
    """The fit's model, or an error if it is a committee, which has no `what` of its own."""
    if hasattr(fit.model, "members"):
        raise WorkbenchError(
            f"{fit.name} is a committee of several models, so it has no {what} of its own. "
            "Choose the best single model of the search, on the left."
        )
    return fit.model
