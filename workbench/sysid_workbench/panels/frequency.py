"""The Frequency panel: what the training data show before any model is fitted."""

from typing import Any

import ipywidgets as w

from sysid_workbench import plots
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.panels.panel import NO_DATA, Panel
from sysid_workbench.panels.parts import columns, empty, field, offer, show, styled
from sysid_workbench.panels.picture import Drawing, Picture, rendered
from sysid_workbench.study import Experiment, markup

_ADVICE = (
    "Where the coherence is near 1, a linear model explains the output. Count the bends and peaks "
    "of the gain for the order; a phase that falls without end is a dead time. Points that the "
    "data leave open are not drawn."
)


class FrequencyPanel(Panel):
    title = "Frequency"
    intro = (
        "Optional: see the plant's frequency response, and whether a nonlinear model is worth it."
    )
    _seen: Experiment | None = None

    @property
    def is_done(self) -> bool:
        return self._seen is not None and self.study.is_current(self._seen)

    def build(self) -> list[Any]:
        self.input, self.output = self.on(w.Dropdown()), self.on(w.Dropdown())
        self._fields = [field("Input", self.input), field("Output", self.output)]
        self.text, self.picture, self.distortion = styled(w.HTML(), "result"), Picture(), Picture()
        advice = w.HTML(markup.tag("h4", "How to read it") + markup.tag("p", _ADVICE))
        return [columns([*self._fields, advice], [self.text, self.picture, self.distortion])]

    def draw(self) -> None:
        experiment = self.study.experiment
        channels = (experiment.data.inputs, experiment.data.outputs) if experiment else ((), ())
        for menu, names, line in zip(
            (self.input, self.output), channels, self._fields, strict=True
        ):
            offer(menu, names)
            show(line, len(names) > 1)
        if experiment is None:
            self._put((empty(NO_DATA), None, None))
            return
        self._seen = experiment
        state = experiment, self.input.value, self.output.value
        self.present(state, "Measuring", lambda: _render(*state), self._put)

    def _put(self, result: tuple[str, Drawing, Drawing] | None) -> None:
        self.text.value, bode, distortion = result or ("", None, None)
        self.picture.draw(bode)
        self.distortion.draw(distortion)


def _render(experiment: Experiment, input: str, output: str) -> tuple[str, Drawing, Drawing]:
    try:
        measured = experiment.response
    except Cancelled:
        raise
    except WorkbenchError as error:
        return empty(str(error)), None, None
    bode = rendered(plots.plot_bode(measured, input=input, output=output))
    distortion = rendered(plots.plot_distortion(measured)) if measured.distortion else None
    return markup.paragraphs(measured.sentences[1:]), bode, distortion
