"""The Compare panel: every model so far, beside linear ARX."""

from typing import Any

import ipywidgets as w

from sysid_workbench.model.validating import ARX
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    Picker,
    Remover,
    empty,
    field,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.study import markup
from sysid_workbench.study.comparison import Comparison
from sysid_workbench.study.recommendation import recommend
from sysid_workbench.study.state import MODELS
from sysid_workbench.study.views import comparison_timeline

_OVERLAID = 4
"""So many of the best models are drawn, until the user chooses."""


class ComparePanel(Panel):
    title = "Compare"
    intro = "A nonlinear model has to earn its place: it should beat linear ARX in free run."
    undoes = MODELS

    def build(self) -> list[Any]:
        self._compared: list[Comparison] = []
        self._overlaid: Comparison | None = None
        self._drawn: object = None
        self._followed: object = None
        self.order = self.on(styled(w.ToggleButtons(options=markup.ORDERS), "order"))
        self.output = self.on(styled(w.Dropdown(), "output"))
        self.table, self.earlier = styled(w.HTML(), "standings"), styled(w.HTML(), "earlier")
        self.overlay = self.on(styled(Picker("draw another…"), "overlay"))
        self.overlay.layout.flex_flow = "row wrap"
        runs = [("free run", 0), ("1 step ahead", 1)]
        self.run = self.on(styled(w.ToggleButtons(options=runs), "run"))
        self.picture = Picture()
        self.models = self.model_menu()
        self.remover = Remover("choose a model…", self.guarded(self.study.remove))
        self.remove = self.remover.button
        self._sorting = row(w.HTML("Sort by"), self.order, self.output, wrap=True)
        self._plot = w.VBox([row(self.run, self.overlay, wrap=True), self.picture])
        choices = [field("Chosen model", self.models), field("Remove", self.remover)]
        self._choosing = styled(w.VBox(choices), "section")
        self.verdict, self._recommended = styled(w.HTML(), "grow"), ""
        self.follow = self.button("", "follow", lambda: self._choose(self._recommended), main=True)
        self.linear = self.button(f"Choose {ARX}", "linear", lambda: self._choose(ARX))
        self._advice = styled(row(self.verdict, self.follow, self.linear, wrap=True), "hero")
        return [self._advice, self._sorting, self.table, self._choosing, self._plot, self.earlier]

    def draw(self) -> None:
        study, comparisons = self.study, self.study.comparisons()
        self.list_models(self.models)
        newly_chosen = study.chosen if study.chosen is not self._followed else None
        self.remover.offer(self.titled_models(), newly_chosen)
        self._followed = study.chosen
        for widget in (self._sorting, self._choosing):
            show(widget, study.fits)
        if set(comparisons) == set(self._compared) or not comparisons:
            self.present_nothing()
            self._put(comparisons)
        else:
            self.present(set(comparisons), "Comparing", lambda: _scored(comparisons), self._put)

    def _put(self, comparisons: list[Comparison] | None) -> None:
        self._compared = comparisons or []
        present = [c for c in self._compared if self.study.is_current(c.experiment)]
        show(self._plot, present)
        self._recommend(present[0] if present else None)
        self.earlier.value = "".join(self._earlier(c) for c in self._compared if c not in present)
        outputs = present[0].experiment.data.outputs if present else ()
        offer(self.output, zip(outputs, range(len(outputs)), strict=True))
        show(self.output, len(outputs) > 1)
        if present:
            self.table.value = markup.standings(present[0], self.output.value, self.order.value)
            self._overlay(present[0])
        elif comparisons:
            self.table.value = warning("No model has been fitted to the present data and split.")
        else:
            self.table.value = "" if self.study.fits else empty(NO_MODEL)

    def _recommend(self, comparison: Comparison | None) -> None:
        fits = [fit for fit in self.study.fits if fit.comparison is comparison]
        # Where a right model runs away without its controller, all are judged by prediction.
        held_up = any(fit.steps and fit.model.can_simulate for fit in fits)
        found = comparison and recommend(comparison, 1 if held_up else None)
        show(self._advice, found)
        if comparison and found:
            chosen, self._recommended = self.study.chosen, found.name
            taken = (
                [chosen.name, *([ARX] * chosen.is_baseline)] if chosen in fits and chosen else []
            )
            lead = markup.tag("b", f"{found.name} is recommended.")
            self.verdict.value = f"{lead} {markup.text(found.reason)}"
            self.follow.description = f"Choose {found.name}"
            show(self.follow, found.name not in taken)
            show(self.linear, comparison.experiment.baseline and ARX not in [found.name, *taken])

    def _choose(self, name: str) -> None:
        if name == ARX:
            self.start("Scoring", self.study.choose_linear, lambda _: self.refresh())
        for fit in self.study.fits:
            if fit.name == name:
                self.study.choose(fit)

    def _earlier(self, comparison: Comparison) -> str:
        outputs = range(len(comparison.experiment.data.outputs))
        return markup.tag(
            "h4", "Fitted to earlier data or another split, and so not comparable"
        ) + "".join(markup.standings(comparison, j, self.order.value) for j in outputs)

    def _overlay(self, comparison: Comparison) -> None:
        if comparison is not self._overlaid:
            self._overlaid = comparison
            ranked = sorted(comparison.standings, key=lambda s: (s.rmse(None, 0), s.rmse(1, 0)))
            names = [each.name for each in ranked if each.runs]
            best = [name for name in names if name in comparison.models][:_OVERLAID]
            self.overlay.offer(names)
            self.overlay.value = (*best, *(name for name in names if name not in comparison.models))
        if self._drawn != (state := (comparison, self.overlay.value, self.run.value or None)):
            self.picture.draw(comparison_timeline(*state))
            self._drawn = state


def _scored(comparisons: list[Comparison]) -> list[Comparison]:
    return [each for each in comparisons if each.standings]
