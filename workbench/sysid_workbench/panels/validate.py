"""The Validate panel: how good the chosen model is, and what is inside it."""

from typing import Any

import ipywidgets as w

from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model.committee import Committee
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    columns,
    empty,
    field,
    offer,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Drawing, Picture, rendered
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.recordings import TEST, TRAIN
from sysid_workbench.study.views import FitView

VIEWS = {
    "Outputs": "A free run sees only the inputs, so its errors add up: it is the hard test. A "
    "prediction also sees the measured outputs of some steps before. A fit of 100 % is perfect, "
    "and 0 % is no better than the mean. The first samples only start the model. The band should "
    "hold 95 % of the measurements.",
    "Errors": "Errors that gather at one level of the output point to a regime that the model "
    "lacks. The relative error is large wherever the measured value is near zero.",
    "Residuals": "If the model has caught everything, what is left is noise, and the points stay "
    "in the band. Correlation with an input suggests a missing lag or a wrong delay, and with its "
    "square or cube a nonlinearity. Autocorrelation is only coloured noise, and correlation at "
    "negative lags only feedback.",
    "Validities": "How much each local model counts at each moment. One that never counts can go.",
    "Regime now": "Which local model has predicted best over the last ten samples, and so which "
    "regime or known fault the plant is in; 0 if none comes near. This model needs measured "
    "outputs. For one that runs free, use the validity that Regimes recommends.",
    "States": "What an observer makes of the first 5000 samples: the outputs without their noise, "
    "the hidden states, and any load at the inputs. A disturbance that keeps moving is an input "
    "that was not logged, or a fault of the model.",
    "Step response": "Steps from a low, a middle and a high level of an input. They differ as far "
    "as the model is nonlinear.",
    "Steady state": "Where the outputs settle for each constant level of an input.",
    "Operating points": "The model as a gain, a time constant and a dead time at each level of an "
    "input, with 95 % intervals. If they change much, one set of controller gains will not suit "
    "the whole range. A low match means that so simple a form says too little.",
    "Bode": "The response to small sines in the middle of the range, beside that of the training "
    "data. Trust the data where their coherence is near 1. A nonlinear plant's data show its mean "
    "response, which need not be that in the middle.",
    "Poles and zeros": "A pole outside the circle is unstable, one near 1 is slow, and a pair "
    "off the axis rings. A pole with a zero on top of it does nothing: lower the order.",
    "Parameters": "Each gain is taken in the middle of the inputs' range. Undetermined means that "
    "other values would fit these data as well.",
    "Learning": "The error after each step of training.",
    "Equations": "The model in your names and units. k is the sample, and k−1 the one before.",
}
_OF_A_PART = ("Outputs", "Errors", "Validities", "Regime now", "Residuals", "States")
_OF_AN_INPUT = ("Step response", "Steady state", "Operating points", "Bode")
_RUNS = [
    ("free run", 0),
    *((f"{n} step{'s' if n > 1 else ''} ahead", n) for n in (1, 2, 5, 10, 20, 50)),
]


class ValidatePanel(Panel):
    title = "Validate"
    intro = "Judge a model on data that it has not seen, and look inside it."
    _seen: Fit | None = None

    @property
    def is_done(self) -> bool:
        return self.passes(self._seen)

    def build(self) -> list[Any]:
        self.models, self.single = self.model_menu(), self.single_button()
        self.view = self.on(styled(w.ToggleButtons(options=list(VIEWS)), "view", "grid"))
        self.run = self.on(styled(w.Dropdown(options=_RUNS), "run"))
        parts = [("test data", TEST), ("training data", TRAIN)]
        self.part = self.on(styled(w.Dropdown(options=parts), "part"))
        self.output, self.input = self.on(w.Dropdown()), self.on(w.Dropdown())
        self._fields = {
            name: field(name.capitalize(), control)
            for name, control in zip(
                ("run", "on", "output", "input"),
                (self.run, self.part, self.output, self.input),
                strict=True,
            )
        }
        self._advice, self.text = w.HTML(), styled(w.HTML(), "result")
        self.picture, self.details = Picture(), styled(w.HTML(), "details")
        side = [self.models, self.single, self.view, *self._fields.values(), self._advice]
        return [columns(side, [self.text, self.picture, self.details])]

    def draw(self) -> None:
        self.list_models(self.models)
        fit = self.study.chosen
        self.offer_single(self.single)
        offer(self.view, list(views := _views_of(fit)))
        name = self.view.value
        self._advice.value = markup.tag("h4", "How to read it") + markup.tag("p", views[name])
        if fit:
            offer(self.output, fit.model.outputs)
            offer(self.input, fit.model.inputs)
            offer(self.run, _RUNS if fit.model.can_simulate else _RUNS[1:2], self._run_for(fit))
        show(self._fields["run"], name in ("Outputs", "Errors"))
        show(self._fields["on"], name in _OF_A_PART)
        show(self._fields["output"], name in ("Residuals", "Bode") and len(self.output.options) > 1)
        show(
            self._fields["input"],
            name in _OF_AN_INPUT and len(self.input.options) > 1,
        )
        if fit is None:
            self.text.value = empty(NO_MODEL)
            self.present_nothing()
            self._put(None)
            return
        self._seen, self.text.value = fit, self.account(fit)
        channels = self.output.value, self.input.value
        view = FitView(fit, self.run.value or None, self.part.value, *channels)
        state = view, name, fit.comparison
        self.present(state, "Drawing", lambda: _render(view, name), self._put)

    def _run_for(self, fit: Fit) -> int | None:
        """Back to the free run after a model that had none; otherwise, the user's choice."""
        return 0 if fit.model.can_simulate and len(self.run.options) == 1 else None

    def _put(self, result: tuple[Drawing, str] | None) -> None:
        drawing, self.details.value = result or (None, "")
        self.picture.draw(drawing)


def _views_of(fit: Fit | None) -> dict[str, str]:
    """The help of each view that the model has, by name."""
    if fit is None:
        return VIEWS
    model, lacking = fit.model, [] if fit.model.inputs else [*_OF_AN_INPUT, "Poles and zeros"]
    lacking += ["Regime now"] if model.can_simulate else [*_OF_AN_INPUT, "Poles and zeros"]
    if isinstance(model, Committee):
        lacking += ["Validities", "Learning", "States"]
    elif not (model.n_models or model.system.signals("validity")):
        lacking.append("Validities")
    shared = {name: text for name, text in VIEWS.items() if name not in lacking}
    return shared | {n: view.help for n, view in FitView(fit).declared.items() if n not in VIEWS}


def _render(view: FitView, name: str) -> tuple[Drawing, str]:
    """A view's picture, and the HTML that goes with it."""
    try:
        method = name.lower().replace(" ", "_")
        content = getattr(view, method)() if name in VIEWS else view.show_declared(name)
        details = view.operating_table() if name == "Operating points" else ""
        if name in ("Outputs", "Errors", "Residuals"):
            details = (
                warning("These are the training data, which flatter a model.")
                if view.role == TRAIN
                else ""
            )
            details += markup.shown(view.fit.scores(view.steps, view.role))
    except Cancelled:
        raise
    except WorkbenchError as error:
        return None, empty(str(error))
    return (None, content) if isinstance(content, str) else (rendered(content), details)
