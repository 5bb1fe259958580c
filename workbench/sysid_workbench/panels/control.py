"""The Control panel: design a controller, and see its loop across the model's uncertainty."""

from typing import Any

import ipywidgets as w

from sysid_workbench.control.controller import Controller
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.form import Form
from sysid_workbench.panels.limits import LimitsTable
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import (
    columns,
    download,
    empty,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Drawing, Picture
from sysid_workbench.panels.plc import PlcFields
from sysid_workbench.panels.tour import TourFields
from sysid_workbench.plots.loop import loop_timeline
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.settings import settings_of, summary_of
from sysid_workbench.study import markup
from sysid_workbench.study.control import (
    BY_CHANNEL,
    PLC,
    TOUR,
    ControlView,
    control_view,
    controller_files,
)
from sysid_workbench.study.settings import Draft
from sysid_workbench.study.state import CONTROLLERS

LIMITS = "Left empty, a limit is as shown in grey."
STALE = "The present settings are not this controller's."

Page = tuple[str, Drawing, str, str, str]
"""The cautions, the plot, the summary, the tables and the links."""


class ControlPanel(Panel):
    title = "Control"
    undoes = CONTROLLERS
    intro = (
        "Design a controller on the model, and try it in simulation before you try it on the plant."
    )

    @property
    def is_done(self) -> bool:
        return bool(self.study.chosen and self.study.chosen.controllers)

    def build(self) -> list[Any]:
        self._forms: dict[type, Form] = {}
        self._previewed: object = ()
        self.models = self.model_menu()
        self.kind = self.on(styled(w.ToggleButtons(), "kind"), self._turn)
        self._about, self._settings = w.HTML(), w.VBox()
        slider = w.FloatSlider(0.5, min=0, max=1, step=0.05, readout=False, continuous_update=False)
        self.speed = self.on(
            styled(slider, "speed", "grow"),
            lambda v: self._edit({**self.study.control.settings, "speed": round(v, 2)}),
        )
        self.limits = LimitsTable(self.guarded(self._edit))
        self.design = self.button("Design", "design", self._design, main=True)
        self.remove = self.button(
            "Remove", "remove", lambda: self.study.remove_controller(self.which.value)
        )
        self.which = self.on(styled(w.Dropdown(), "which"), lambda _: self._recall())
        self.recall = self.button("Use its settings", "recall", self._recall)
        self.plc, self.links = PlcFields(self.guarded(self._edit_plc)), styled(w.HTML(), "link")
        self.tour = TourFields(self.guarded(self._edit_tour))
        self.doubt, self.cautions = styled(w.HTML(), "doubt"), w.HTML()
        self.text = styled(w.HTML(), "result")
        self.picture = Picture()
        self.tables = styled(w.HTML(), "details")
        self._stale = styled(w.HTML(), "grow")
        self._side = w.VBox(
            [
                self.kind,
                self.which,
                self._about,
                row(w.HTML("gentle"), self.speed, w.HTML("fast")),
                row(styled(self.design, "grow"), self.remove),
                styled(w.VBox([heading("Limits"), hint(LIMITS), self.limits]), "together"),
                self.tour,
                self._settings,
                self.plc,
            ]
        )
        above = [self.doubt, row(self._stale, self.recall), self.cautions]
        main = [*above, self.picture, self.text, self.tables, self.links]
        return [columns([self.models, self._side], main)]

    def draw(self) -> None:
        self.list_models(self.models)
        fit, choice, classes = self.study.chosen, self.study.control, plugins("controller")
        offer(self.kind, [(option(c, "title") or n, n) for n, c in classes.items()], choice.name)
        self._list_controllers()
        cls, controller = classes[self.kind.value], self._controller()
        self._about.value = markup.tag("p", summary_of(cls), "sysid-help")
        self.speed.value = choice.settings.get("speed", settings_of(cls)["speed"].default)
        if cls not in self._forms:
            own = {n: s for n, s in settings_of(cls).items() if n not in (*BY_CHANNEL, "speed")}
            self._forms[cls] = Form(own, self.guarded(self._edit))
        self._forms[cls].show(choice.settings)
        self._settings.children = [self._forms[cls]]
        show(self._side, fit)
        show(self.remove, controller)
        show(self.tour, controller)
        self.doubt.value = self.failure(fit) if fit else ""
        show(self.plc, controller and option(cls, "settings"))
        if fit:
            self.limits.show(choice.settings, fit.model)
            self.plc.show(choice.settings.get(PLC, {}), fit.model.channels)
        stale = controller and not self._is_described(controller)
        self._stale.value = warning(STALE) if stale else ""
        show(self.recall, stale)
        if fit and controller:
            self.tour.show(self.study.tour, fit.model.channels, controller.outputs)
            self._present(
                control_view(fit, controller, self.study.tour), choice.settings.get(PLC, {})
            )
        else:
            self.present_nothing()
            advice = "Set any limits, and press Design." if fit else NO_MODEL
            self._put(("", None, empty(advice), "", ""))

    def design_once(self) -> None:
        """Design with the present settings, unless the model has such a controller."""
        if not self._controller():
            self._design()

    def _present(self, view: ControlView, plc: Draft) -> None:
        """The loop on the design model comes first, and stays while the other models run."""

        def first() -> tuple[Page, bool]:
            preview = view.preview
            return _render(preview, plc), preview is view

        def put_first(result: tuple[Page, bool] | None) -> None:
            self._put(result[0] if result else None)
            if result and not result[1]:
                self._previewed = view, plc
                self._present(view, plc)

        def put_whole(page: Page | None) -> None:
            if page:
                self._put(page)
                self._previewed = view, plc

        if self._previewed == (view, plc):
            text = "Simulating on other models that the data allow"
            self.present((view, plc, text), text, lambda: _render(view, plc), put_whole)
            self.remove_class("sysid-waiting")
        else:
            self.present((view, plc), "Simulating", first, put_first)

    def _list_controllers(self) -> None:
        """Of several, it shows one that the settings describe, or else the same as before."""
        kept = self.study.chosen.controllers if self.study.chosen else {}
        own = {name: each for name, each in kept.items() if each.recipe.name == self.kind.value}
        described = [name for name, each in own.items() if self._is_described(each)]
        turn = described[0] if described and self.which.value not in described else None
        offer(self.which, [(f"{n}: speed {c.recipe.speed:g}", n) for n, c in own.items()], turn)
        show(self.which, len(own) > 1)

    def _controller(self) -> Controller | None:
        return self.study.chosen.controllers.get(self.which.value) if self.study.chosen else None

    def _is_described(self, controller: Controller) -> bool:
        try:
            return bool(self.study.control_recipe() == controller.recipe)
        except WorkbenchError:
            return False

    def _recall(self) -> None:
        self.job.abandon()  # A design that is under way has other settings.
        if controller := self._controller():
            self.study.recall(controller)

    def _edit(self, draft: Draft) -> None:
        """Once there is a controller, it follows every change."""
        self.study.edit_control(self.kind.value, draft)
        if self._controller():
            self._design()

    def _turn(self, kind: str) -> None:
        """To a user who has one kind of controller, turning to another means trying that too."""
        designing = self.job.running and not self._presenting
        self.study.edit_control(kind)
        if self.is_done or designing:
            self.design_once()

    def _edit_tour(self, tour: Draft) -> None:
        self.study.edit_control(self.kind.value, {**self.study.control.settings, TOUR: tour})

    def _edit_plc(self, draft: Draft) -> None:
        self.study.edit_control(self.kind.value, {**self.study.control.settings, PLC: draft})

    def _design(self) -> None:
        self.study.edit_control(self.kind.value)
        fit, recipe, name = self.study.require_fit(), self.study.control_recipe(), self.which.value
        self.start(
            "Designing",
            lambda: fit.design(recipe),
            lambda controller: self.study.keep_controller(fit, controller, name),
        )

    def _put(self, result: Page | None) -> None:
        self._previewed = ()
        self.cautions.value, drawing, *below = result or ("", None, "", "", "")
        self.text.value, self.tables.value, self.links.value = below
        self.picture.draw(drawing)


def _render(view: ControlView, plc: Draft) -> Page:
    links = "".join(
        f"<p>{download(*file)}</p>" for file in controller_files(view.controller).items()
    )
    return view.cautions(), loop_timeline(view.run), view.summary(), view.tables(plc), links
