"""The Plan panel: the inputs for the next experiment."""

from typing import Any

import ipywidgets as w

from sysid_workbench.panels.control import LIMITS
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.limits import LimitsTable
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    columns,
    download,
    empty,
    field,
    heading,
    hint,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Drawing, Picture
from sysid_workbench.plots.loop import plan_timeline
from sysid_workbench.study import markup


class PlanPanel(Panel):
    title = "Plan"
    intro = "Optional: find the inputs that would teach the model most in the next experiment."

    def build(self) -> list[Any]:
        self._drawn: object = ()
        self.models = self.model_menu()
        self.samples = self.on(styled(Entry("Samples", placeholder="automatic"), "samples"))
        self.limits = LimitsTable(
            self.guarded(lambda draft: self.study.edit_control(None, draft)), False
        )
        self.plan = self.button("Plan the experiment", "plan-it", self._plan, main=True)
        self.file, self.doubt = styled(w.HTML(), "link"), styled(w.HTML(), "doubt")
        self.back = self.link("Add the new log under Data", "Data")
        after = hint("Run it on the plant. Then add its log for training, and fit again.")
        self._after = w.VBox([self.file, after, self.link("Play it in the Lab", "Lab"), self.back])
        self.text = styled(w.HTML(), "result")
        self.picture = Picture()
        shared = hint(f"{LIMITS} Control uses the same.")
        self._side = w.VBox(
            [
                field("Samples", self.samples),
                self.plan,
                self._after,
                styled(w.VBox([heading("Limits"), shared, self.limits]), "together"),
            ]
        )
        return [columns([self.models, self._side], [self.doubt, self.text, self.picture])]

    def draw(self) -> None:
        self.list_models(self.models)
        fit, settings = self.study.chosen, self.study.control.settings
        show(self._side, fit)
        self.doubt.value = self.failure(fit) if fit else ""
        if fit:
            self.limits.show(settings, fit.model)
        if self._drawn != (state := (fit, settings, self.samples.value)):
            self._drawn = state
            self.job.abandon()
            advice = "Set the limits that the plant must keep, and press “Plan the experiment”."
            self._put((empty(advice if fit else NO_MODEL), None, ""))

    def _plan(self) -> None:
        samples = self.samples.value

        def work() -> tuple[str, Drawing, str]:
            plan = self.study.plan(samples)
            text = markup.paragraphs(plan.sentences) + warning(*plan.notes)
            return text, plan_timeline(plan), download("experiment.csv", plan.to_csv())

        self.start("Planning", work, self._put)

    def _put(self, result: tuple[str, Drawing, str]) -> None:
        self.text.value, picture, self.file.value = result
        show(self._after, picture)
        self.picture.draw(picture)
