"""The Orders panel: how many past samples each local model needs."""

from dataclasses import replace
from typing import Any

import ipywidgets as w

from sysid_workbench import plots
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.panels.form import Form, some_settings
from sysid_workbench.panels.panel import NO_DATA, Panel
from sysid_workbench.panels.parts import columns, empty, row, show, styled, warning
from sysid_workbench.panels.picture import Picture
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.study import markup
from sysid_workbench.study.settings import Choice, Draft
from sysid_workbench.study.structure_analysis import OrderFinding, ordering


class OrdersPanel(Panel):
    title = "Orders"
    intro = "Optional: let the data say how many past samples each local model needs."
    finding: OrderFinding | None = None

    @property
    def is_done(self) -> bool:
        return self.finding is not None and self.study.is_current(self.finding.experiment)

    def build(self) -> list[Any]:
        self._drawn: object = None
        edit = self.guarded(lambda draft: self.study.edit("multimodel", draft))
        settings = some_settings(MultiModel, ["order_for", "n_models", "nk"])
        self.form = Form(settings, edit, "multimodel", fold=False)
        installed = plugins("order_estimator")
        self._first = max(installed, key=lambda n: option(installed[n], "preferred"), default="")
        declared = replace(settings_of(MultiModel)["order_estimator"], default=self._first)
        redraw = self.guarded(lambda _: self.refresh())
        self.estimator = Form({"order_estimator": declared}, redraw, "multimodel", fold=False)
        self.estimate = self.button("Estimate the orders", "estimate", self._estimate, main=True)
        self.adopt = self.button("", "adopt", self._adopt)
        self.follow = self.button("", "follow", self._follow, main=True)
        self.text, self.picture = styled(w.HTML(), "result"), Picture()
        side = [self.estimate, self.form, self.estimator]
        return [columns(side, [self.text, self.picture, row(self.follow, self.adopt)])]

    @property
    def choice(self) -> Choice:
        chosen: Choice = self.estimator.draft.get("order_estimator", Choice(self._first))
        return chosen

    def draw(self) -> None:
        self.form.show(self.study.settings["multimodel"], self.study.experiment)
        self.estimator.show(self.estimator.draft)
        finding, name = self.finding, self.choice.name
        curves = finding.advice.curves.get(name) if finding else None
        stale = finding is not None and self._is_stale(finding)
        show(self.adopt, curves and not stale)
        show(self.follow, finding and not stale)
        self.adopt.description = f"Adopt the orders of {name}"
        if finding is None:
            advice = "Every estimator gives its verdict on each cluster. Estimate the orders."
            self.text.value = empty(advice if self.study.experiment else NO_DATA)
            return
        found = finding.advice
        self.follow.description = f"Use order {found.order}"
        count = len(next(iter(found.curves.values())))
        places = [f"cluster {i + 1}" for i in range(count)] if count > 1 else ["order"]
        rows = [[each, *(c.order for c in own)] for each, own in found.curves.items()]
        rows += [
            [f"centre of {variable}", *(f"{value:.4g}" for value in values)]
            for variable, values in finding.centres.items()
            if count > 1
        ]
        self.text.value = (
            (
                warning("The data or the settings have changed since. Estimate again.")
                if stale
                else ""
            )
            + markup.tag("h4", f"Order {found.order} is recommended")
            + markup.tag("p", found.reason)
            + markup.tag("h4", "Estimated orders")
            + markup.table(
                [["estimator", *places], *rows],
                [("sysid-best" if r[0] == name else "") for r in rows],
            )
            + warning(*(f"{each}: {reason}" for each, reason in found.refused.items()))
        )
        if self._drawn != (finding, name):
            simulated = finding.experiment.data.simulated
            self.picture.draw(plots.plot_orders(curves, simulated=simulated) if curves else None)
            self._drawn = finding, name

    def _is_stale(self, finding: OrderFinding) -> bool:
        try:
            recipe = ordering(self.study.settings["multimodel"])
            ran = finding.ran(self.choice)
        except WorkbenchError:
            return True
        # Other lags may change the clusters, so they outdate the finding too.
        return not (ran and recipe == finding.recipe and self.study.is_current(finding.experiment))

    def _estimate(self, then: str = "") -> None:
        given = self.study.require_data(), self.study.settings["multimodel"], self.choice

        def done(finding: OrderFinding) -> None:
            self.finding = finding
            self.refresh()
            self.say(then)

        self.start("Estimating", lambda: OrderFinding.of(*given), done)

    def _adopt(self) -> None:
        if self.finding:
            self._use(self.finding.adopted(self.study.settings["multimodel"], self.choice))

    def _follow(self) -> None:
        if finding := self.finding:
            self._use(finding.of_order(self.study.settings["multimodel"], finding.advice.order))

    def _use(self, draft: Draft) -> None:
        self.study.edit("multimodel", draft)
        if draft["order_estimator"]:
            news = f"Under Model, each local model now gets its order from {self.choice.name}."
        else:
            news = f"The multimodel under Model now has the order {draft['na']}."
        if self.finding and self._is_stale(self.finding):
            self._estimate(news)
        else:
            self.say(news)
