"""The Compare panel: every model so far, beside linear ARX."""

from typing import Any

import ipywidgets as w

from sysid_workbench import plots
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    Picker,
    Picture,
    Zoom,
    empty,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.comparison import Comparison

_OVERLAID = 4
"""So many of the best models are drawn, until the user chooses."""


class ComparePanel(Panel):
    title = "Compare"
    intro = "A nonlinear model has to earn its place: it should beat linear ARX in free run."

    def build(self) -> list[Any]:
        self._compared: tuple[tuple[Fit, ...], list[Comparison]] = (), []
        self._overlaid: Comparison | None = None
        self._drawn: object = None
        self.order = self.on(styled(w.ToggleButtons(options=markup.ORDERS), "order"))
        self.output = self.on(w.Dropdown())
        self.table, self.earlier = styled(w.HTML(), "standings"), styled(w.HTML(), "earlier")
        self.overlay = self.on(styled(Picker("draw another…"), "overlay"))
        self.overlay.layout.flex_flow = "row wrap"
        runs = [("free run", 0), ("1 step ahead", 1)]
        self.run = self.on(styled(w.ToggleButtons(options=runs), "run"))
        self.picture, self.zoom = Picture(), Zoom()
        self.on(self.zoom.slider)
        self.models = self.model_menu()
        self.remove = self.button("Remove", "remove", self._remove)
        self._sorting = row(w.HTML("Sort by"), self.order, self.output, wrap=True)
        self._plot = w.VBox([row(self.run, self.overlay, wrap=True), self.picture, self.zoom])
        styled(self._plot, "section")
        self._choosing = row(w.HTML("Chosen to validate and export"), self.models, self.remove)
        styled(self.models, "grow")
        styled(self._choosing, "section")
        return [self._sorting, self.table, self._choosing, self._plot, self.earlier]

    def draw(self) -> None:
        study, fits = self.study, self.study.fits
        self.list_models(self.models)
        for widget in (self._sorting, self._choosing):
            show(widget, fits)
        if not fits:
            self.table.value, self.earlier.value = empty(NO_MODEL), ""
            show(self._plot, False)
            return
        if self._compared[0] != fits:
            self.start("Comparing", study.comparisons, lambda found: self._keep(fits, found))
            return
        present = [c for c in self._compared[1] if study.is_current(c.experiment)]
        outputs = study.data.outputs
        offer(self.output, zip(outputs, range(len(outputs)), strict=True))
        show(self.output, present and len(outputs) > 1)
        show(self._plot, present)
        self.table.value = warning("No model has been fitted to the present data and split.")
        self.earlier.value = "".join(
            self._earlier(c) for c in self._compared[1] if c not in present
        )
        if present:
            self.table.value = markup.standings(present[0], self.output.value, self.order.value)
            self._overlay(present[0])

    def _earlier(self, comparison: Comparison) -> str:
        outputs = range(len(comparison.experiment.data.outputs))
        return markup.tag(
            "h4", "Fitted to earlier data or another split, and so not comparable"
        ) + "".join(markup.standings(comparison, j, self.order.value) for j in outputs)

    def _overlay(self, comparison: Comparison) -> None:
        by_name = {standing.name: standing for standing in comparison.standings}
        if comparison is not self._overlaid:
            self._overlaid = comparison
            ranked = sorted(by_name.values(), key=lambda s: (s.rmse(None, 0), s.rmse(1, 0)))
            best = [each.name for each in ranked if each.fit][:_OVERLAID]
            self.overlay.offer(by_name)
            self.overlay.value = (*best, *(each.name for each in ranked if not each.fit))
        test, steps = comparison.experiment.test, self.run.value or None
        span = self.zoom.cover(test.time)
        if self._drawn != (state := (comparison, self.overlay.value, steps, span)):
            runs = {name: by_name[name].runs.get(steps) for name in self.overlay.value}
            outputs = {name: run.y for name, run in runs.items() if run}
            self.picture.draw(plots.plot_outputs(test, outputs, steps, span=span))
            self._drawn = state

    def _keep(self, fits: tuple[Fit, ...], comparisons: list[Comparison]) -> None:
        self._compared = fits, comparisons
        self.refresh()

    def _remove(self) -> None:
        self.study.remove(self.study.require_fit())
