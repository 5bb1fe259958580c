"""The Data panel: where the record comes from, what is in it, and its split."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import ipywidgets as w

from sysid_workbench.data import examples
from sysid_workbench.data.signals import GENERATORS
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.file_chooser import FileChooser
from sysid_workbench.panels.form import Form
from sysid_workbench.panels.intake import Fetch, Intake
from sysid_workbench.panels.panel import Panel, notebook_datasets
from sysid_workbench.panels.parts import (
    columns,
    empty,
    field,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.panels.records import Records
from sysid_workbench.panels.summary import FIND
from sysid_workbench.registry.settings import Setting, check_settings, setting, settings_of
from sysid_workbench.remedies import Caution
from sysid_workbench.study import Experiment, Origin, markup
from sysid_workbench.study.recordings import OUT, TEST, TRAIN
from sysid_workbench.study.state import DATA
from sysid_workbench.study.views import record_timeline

_SIGNAL_HELP = {
    "width": "The shortest and the longest pulse, in samples.",
    "hold": "Samples for each bit.",
    "band": "The lowest and the highest frequency, in cycles a sample.",
    "periods": "Several let the Frequency panel tell noise from nonlinearity.",
    "odd": "True drives only the odd harmonics.",
    "low_crest": "True puts more power between the same peaks.",
    "period": "In samples.",
    "noise": "The noise's share of the range.",
}


@dataclass(frozen=True)
class _Drive:
    name: ClassVar[str] = "Generate"
    n: int = setting(1000, at_least=1, label="Samples", help="The number of samples.")
    noise_db: float = setting(
        30.0, label="Signal to noise, dB", help="Signal to noise at the output; 20 dB is a tenth."
    )
    seed: int = setting(
        0, at_least=0, label="Random seed", help="The same seed gives the same record."
    )


class DataPanel(Panel):
    title = "Data"
    intro = "Bring a logged experiment, and keep a part aside to test the models on."
    undoes = DATA

    @property
    def is_done(self) -> bool:
        return self.study.experiment is not None

    def build(self) -> list[Any]:
        self.file = FileChooser(self)
        self._sources = {
            "File": self.file,
            "Example": self._examples(),
            "Generate": self._generator(),
            "Notebook": self._notebook(),
        }
        self.source = self.on(styled(w.ToggleButtons(), "source"))
        self.share = w.IntSlider(70, min=5, max=95, continuous_update=False, readout_format="d")
        self.on(styled(self.share, "share"), self._split)
        self.step = Entry("The step", placeholder="the record's own")
        self.on(styled(self.step, "step"), self._resample)
        self._parts = w.HTML()
        separate = hint(
            "Or drag over the plot to choose the test, or add another record as a test."
        )
        self._sharing = w.VBox([heading("Per cent for training"), self.share, separate])
        self.rejoin = self.button("Drop that test, and split", "rejoin", self._rejoin)
        self.regularise = self.button("", "regularise", self._regularise, main=True)
        self.records = Records(self)
        self._splitting = w.VBox(
            [
                self.records,
                self._sharing,
                self._parts,
                self.rejoin,
                field("Resample to", self.step, "A fixed step, for irregular or very dense times."),
                self.regularise,
            ]
        )
        roles = {"leave out": OUT, "test on": TEST, "train on": TRAIN}
        marks = {name: self.guarded(partial(self._mark, role)) for name, role in roles.items()}
        self.summary, self.picture = styled(w.HTML(), "summary"), Picture(marks)
        self._remarks = w.HTML()
        self._drawn: object = None
        side = [self.source, *self._sources.values(), self._splitting]
        self.find = self.link(FIND, "Summary", lambda panel: panel.find(), main=True)
        pitch = styled(w.HTML("It tries many kinds of model, and sums up the best."), "grow")
        self._onward = styled(row(self.find, pitch, wrap=True), "hero")
        main = [
            self._onward,
            self.file.preview,
            self.records.table,
            self.summary,
            self.picture,
            self._remarks,
        ]
        return [columns(side, main)]

    def draw(self) -> None:
        datasets = notebook_datasets()
        offer(self.source, [name for name in self._sources if name != "Notebook" or datasets])
        for name, widget in self._sources.items():
            show(widget, name == self.source.value)
        for name, form in self.signal_forms.items():
            show(form, name == self.signal.value)
        offer(self.variable, datasets)
        self._plant_help.value = markup.tag(
            "p", examples.plants()[self.plant.value].description, "sysid-help"
        )
        experiment = self.study.experiment
        previewing = self.file.preview.value and self.source.value == "File"
        show(self.file.preview, previewing)
        show(self._splitting, experiment)
        leads_on = self.workbench and "Summary" in self.workbench.panels
        show(self._onward, leads_on and experiment and not previewing)
        for intake in (self.file.intake, self.load, self.generate, self.take):
            intake.draw()
        if experiment is None:
            advice = (
                "Upload a file with a column or a variable for each signal. "
                "With no file at hand, choose Example."
            )
            self.summary.value = "" if previewing else empty(advice)
            return
        self._draw_split(experiment)
        self.records.draw(experiment)
        place = self.records.shown.value
        summary = experiment.summaries[place]
        title = ("Still in use: " if previewing else "") + summary.title
        cautions = [note for note in summary.notes if isinstance(note, Caution)]
        notes = [note for note in summary.notes if not isinstance(note, Caution)]
        self.summary.value = markup.tag("h4", title) + warning(
            *cautions, *experiment.warnings(place)
        )
        rows = [["channel", "role", "minimum", "maximum", "mean", "deviation", "missing"]]
        for c in summary.channels:
            figures = (f"{x:.4g}" for x in (c.minimum, c.maximum, c.mean, c.deviation))
            rows.append([experiment.data.label(c.name), c.role, *figures, f"{c.missing:,}"])
        self._remarks.value = markup.table(rows) + markup.paragraphs(notes, "sysid-help")
        if self._drawn != (experiment, place):
            self.picture.draw(record_timeline(experiment, place))
            self._drawn = experiment, place

    def _draw_split(self, experiment: Experiment) -> None:
        share = experiment.share
        self.share.value = round(
            100 * (share if share < 1 else share / sum(map(len, experiment.records)))
        )
        self.step.unit, self.step.value = experiment.data.units.get("time", ""), experiment.step
        self._parts.value = markup.tag("p", experiment.division)
        show(self._sharing, not experiment.marked)
        show(self.rejoin, experiment.marked)
        show(self.regularise, irregular := any(r.sample_time is None for r in experiment.records))
        if irregular:
            self.regularise.description = f"Resample to {experiment.usual_step:g}, the usual step"

    def _busy(self, working: bool) -> None:
        super()._busy(working)
        if not working:  # After a refusal, the controls return to the split and step in force.
            self.refresh()

    def _examples(self) -> Any:
        titles = [(title, name) for name, title in examples.titles().items()]
        self.example = styled(w.Dropdown(options=titles), "example")
        self.load = Intake(self, "Load the example", "load", self._load)
        return w.VBox([self.example, self.load])

    def _generator(self) -> Any:
        plants = [(plant.title, name) for name, plant in examples.plants().items()]
        self.plant = self.on(styled(w.Dropdown(options=plants), "plant"))
        self.signal = self.on(styled(w.Dropdown(options=list(GENERATORS)), "signal"))
        self.signal_forms = {name: Form(_signal_settings(name)) for name in GENERATORS}
        self.drive, self._plant_help = Form(settings_of(_Drive)), w.HTML()
        self.generate = Intake(self, "Run the experiment", "generate", self._generate)
        signal = field("Signal", self.signal, "Pulses of random height suit a nonlinear plant.")
        forms = [*self.signal_forms.values(), self.drive, self.generate]
        return w.VBox([field("Plant", self.plant), self._plant_help, signal, *forms])

    def _notebook(self) -> Any:
        self.variable = styled(w.Dropdown(), "variable")
        self.take = Intake(self, "Use this Dataset", "take", self._take)
        advice = hint("Any variable of this notebook made by wb.Dataset(u, y) or wb.read(…).")
        return w.VBox([self.variable, advice, self.take])

    def _load(self) -> Fetch:
        name = self.example.value
        return lambda: (examples.load(name), Origin("example", name))

    def _generate(self) -> Fetch:
        plant, signal = self.plant.value, self.signal.value
        options = {"signal": signal, **vars(check_settings(_Drive(**self.drive.draft)))}
        options |= self.signal_forms[signal].draft
        return lambda: (examples.plants()[plant].drive(**options), Origin("plant", plant, options))

    def _take(self) -> Fetch:
        name = self.variable.value
        if (data := notebook_datasets().get(name)) is None:
            raise WorkbenchError("The notebook has no Dataset. Make one with wb.Dataset(u, y).")
        return lambda: (data, Origin("notebook", name))

    def _mark(self, role: str, start: float, end: float) -> None:
        place = self.records.shown.value
        self.start("Dividing", lambda: self.study.mark(start, end, role, place))

    def _rejoin(self) -> None:
        self.start("Splitting", lambda: self.study.use_test(None))

    def _regularise(self) -> None:
        self._resample(self.study.require_data().usual_step)

    def _split(self, per_cent: int) -> None:
        self.start("Splitting", lambda: self.study.split(per_cent / 100))

    def _resample(self, step: float | str | None) -> None:
        if not isinstance(step, str):  # The field says why it cannot read that.
            self.start("Resampling", lambda: self.study.resample(step))


def _signal_settings(name: str) -> dict[str, Setting]:
    """A generator's own keyword arguments, as settings."""
    return {
        p.name: Setting(p.default, _SIGNAL_HELP.get(p.name, ""), None)
        for p in inspect.signature(GENERATORS[name]).parameters.values()
        if p.kind is p.KEYWORD_ONLY and p.name != "seed"
    }
