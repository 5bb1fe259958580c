"""The History panel: every loop of an export, reviewed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as w

from sysid_workbench import progress
from sysid_workbench.data import examples
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.history.experiments import required_experiments
from sysid_workbench.history.unit import Reviews, review_loops
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import (
    Upload,
    columns,
    download,
    empty,
    field,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.study import markup

_TAGS = "A loop's tags share a name, and end in OP or MV, PV, SP or SV, and MODE."
_LEGEND = (
    "K, tau and theta are the plant's gain, lag and dead time. Ms grows as a loop nears "
    "instability, and is safe under 2. “New” is with the proposed tuning, whose simulated error is "
    "in per cent of the present one."
)


class HistoryPanel(Panel):
    """Reviews the loops of a plant's history, and hands a loop's experiments to the study."""

    title = "History"
    intro = (
        "Optional: no test to load? Review a plant's loops from its history, and find tests in it."
    )
    reviews: Reviews | None = None

    def build(self) -> list[Any]:
        self.upload = Upload(
            self.guarded(lambda name, content: self._review(lambda: content, name))
        )
        self.path = styled(w.Text(placeholder="or a path, such as unit.csv"), "path", "grow")
        self.read = self.button("Review", "review", self._review_path)
        self.example = self.button(
            "Try a simulated unit",
            "example",
            lambda: self._review(examples.history, "a simulated unit"),
        )
        self.own = self.button("Review it as a loop", "review-own", self._review_own)
        self.keep = self.button("Keep only its experiments", "keep", self._keep)
        self._loaded = w.VBox([heading("The record under Data"), self.own, self.keep])
        self.loops = self.on(styled(w.Dropdown(), "loops"))
        self.use = self.button("Work on its experiments", "use-loop", self._use, main=True)
        self.onward = self.link("Find a model and check it", "Summary", lambda panel: panel.find())
        self.file, self.table = styled(w.HTML(), "link"), styled(w.HTML(), "standings", "nowrap")
        self.text, self.picture = styled(w.HTML(), "result"), Picture()
        self._chosen = w.VBox([heading("One loop"), field("Loop", self.loops), self.use, self.file])
        source = [self.upload, row(self.path, self.read), hint(_TAGS), self.example]
        side = [*source, self._chosen, self._loaded, self.onward]
        self._handed: object = None
        return [columns(side, [self.table, self.text, self.picture])]

    def draw(self) -> None:
        experiment = self.study.experiment
        handed = experiment is not None and experiment is self._handed
        show(self._loaded, experiment and experiment.data.inputs and not handed)
        show(self.own, experiment and experiment.data.setpoints is not None)
        show(self.onward, handed and self.workbench and "Summary" in self.workbench.panels)
        show(self._chosen, self.reviews)
        if self.reviews is None:
            self.table.value = empty("Upload an export of a historian, or give its path.")
            return
        failures = (f"{name}: {why}" for name, why in self.reviews.failures.items())
        self.table.value = markup.shown(self.reviews) + markup.paragraphs(failures, "sysid-warning")
        self.table.value += markup.tag("p", _LEGEND, "sysid-help")
        offer(self.loops, list(self.reviews))
        review = self.reviews.get(self.loops.value)
        self.text.value = markup.shown(review) if review else ""
        self.picture.draw(review.timeline() if review else None)
        show(self.use, review and review.model)

    def _review_path(self) -> None:
        if not (text := self.path.value.strip().strip('"')):
            raise WorkbenchError("Type the path of a file, or upload one.")
        self._review(lambda: Path(text).expanduser(), Path(text).name)

    def _review_own(self) -> None:
        data = self.study.data
        self._review(lambda: {data.outputs[0]: data}, data.name or "the record")

    def _review(self, source: Callable[[], Any], name: str) -> None:
        def done(reviews: Reviews) -> None:
            self.reviews, self.file.value = reviews, download("loops.csv", reviews.to_csv())
            with self.quietly():
                offer(self.loops, [])
            self.refresh()
            self.say(f"The loops of {name} are listed with the worst first.")

        self.start(
            f"Reading {name}", lambda: review_loops(source(), progress=progress.relay()), done
        )

    def _use(self) -> None:
        assert self.reviews
        review = self.reviews[self.loops.value]
        position = " Their input is the valve's estimated position." * review.sticks
        self._hand(lambda: review.experiments, position)

    def _keep(self) -> None:
        data = self.study.data
        self._hand(lambda: required_experiments(data), "")

    def _hand(self, experiments: Callable[[], Any], remark: str) -> None:
        def work() -> None:
            self.study.use_experiments(experiments())

        def done(_: None) -> None:
            self._handed = self.study.experiment
            self.refresh()
            self.say(f"The study now holds the experiments, as records under Data.{remark}")

        self.start("Taking the experiments", work, done)
