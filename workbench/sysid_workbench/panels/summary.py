"""The Summary panel: the chosen model on one screen."""

from typing import Any

import ipywidgets as w

from sysid_workbench.panels.panel import NO_DATA, Panel
from sysid_workbench.panels.parts import empty, heading, row, show, styled
from sysid_workbench.panels.picture import Drawing, Picture
from sysid_workbench.study import Fit
from sysid_workbench.study.digest import Digest
from sysid_workbench.study.views import outputs_of

FIND = "Find a model and check it"


class SummaryPanel(Panel):
    """What the plant does, how sure that is, what was found in the data, and what to do now."""

    title = "Summary"
    intro = "What the data say of the plant, and what to do now."
    _seen: Fit | None = None

    @property
    def is_done(self) -> bool:
        return self.passes(self._seen)

    def build(self) -> list[Any]:
        self.search = self.button(FIND, "search", self.find, main=True)
        self.models, self.text = styled(self.model_menu(), "grow"), styled(w.HTML(), "result")
        self.plant, self.certainty, self.findings, self.next_step = (w.HTML() for _ in range(4))
        self.control = self.link(
            "Design a controller", "Control", lambda panel: panel.design_once()
        )
        self.plan = self.link("Plan the next experiment", "Plan")
        onward = [self.control, self.plan, self.link("Look closer", "Validate")]
        parts = {
            "What the plant does": [self.plant],
            "How sure that is": [self.certainty],
            "Found in the data": [self.findings],
            "What to do now": [
                self.next_step,
                row(*onward, self.link("Export", "Export"), wrap=True),
            ],
        }
        cards = [styled(w.VBox([heading(name), *own]), "card") for name, own in parts.items()]
        self.picture = Picture()
        self._result = styled(w.Box([*cards, self.picture]), "cards", "details")
        return [row(self.models, self.search, wrap=True), self.text, self._result]

    def draw(self) -> None:
        study, fit = self.study, self.study.chosen
        self.list_models(self.models)
        show(self.models, fit)
        show(self.search, study.experiment and not (fit and study.is_current(fit.experiment)))
        if fit is None:
            waiting = "Searching. This takes from seconds to a minute."
            advice = waiting if self.job.running else f"Press “{FIND}”."
            self.text.value = empty(advice if study.experiment else NO_DATA)
            self.present_nothing()
            self._put(None)
            return
        self.text.value = self.outdated(fit) + self.failure(fit)
        self.present((fit, fit.comparison), "Summing up", lambda: _render(fit), self._put)

    def find(self) -> None:
        """Search at quick effort, and show the best model."""
        self.study.require_data()
        self.start("Searching", lambda: self.study.search("quick"), lambda _: self.refresh(), True)

    def _busy(self, working: bool) -> None:
        super()._busy(working)
        if self.study.chosen is None:
            self.refresh()

    def _put(self, result: tuple[Fit, Digest, Drawing] | None) -> None:
        show(self._result, result)
        if result:
            self._seen, digest, drawing = result
            self.plant.value, self.certainty.value = digest.plant, digest.certainty
            self.findings.value, self.next_step.value = digest.findings, digest.next_step
            self.control.button_style = "" if digest.needs_data else "primary"
            self.plan.button_style = "primary" if digest.needs_data else ""
            for button in (self.control, self.plan):
                button.disabled = not (self._seen.model.inputs and self._seen.model.can_simulate)
            self.picture.draw(drawing)


def _render(fit: Fit) -> tuple[Fit, Digest, Drawing]:
    return fit, fit.remember(("digest", fit.comparison), lambda: Digest.of(fit)), outputs_of(fit)
