"""The panels around one study, grouped into the steps of the job."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ipywidgets as w
from IPython.core.getipython import get_ipython

from sysid_workbench.atomic import Location
from sysid_workbench.data import Dataset
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.panels.header import Header
from sysid_workbench.panels.job import PAGE
from sysid_workbench.panels.navigation import STEPS, Navigation, chosen_plugins, page_of
from sysid_workbench.panels.panel import Panel, study_of, stylesheet
from sysid_workbench.panels.parts import show, styled, warning
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import describe
from sysid_workbench.study import Study
from sysid_workbench.study.autosave import usual_folder


class Workbench(w.VBox):  # type: ignore[misc]
    """From a file to an exported model, by pointing and clicking.

    `data` is a Dataset, a Study, or nothing; `test` is a test that was recorded separately. The
    work is in `study`, and the chosen `model` is ready for use in the next cell.

    In a notebook, a copy of unsaved work is kept in the user's own folder, and offered by the next
    Workbench. `autosave` may name another folder, or be False.

    `panels` names the only ones to show, as in ``["Data", "Model", "Validate"]``. By default, it
    has all that are installed.
    """

    def __init__(
        self,
        data: Dataset | Study | None = None,
        test: Dataset | None = None,
        autosave: Location | bool = True,
        *,
        panels: Iterable[Any] | None = None,
    ) -> None:
        self._wanted = None if panels is None else chosen_plugins(panels)
        self.study = study_of(data, test)
        if isinstance(autosave, bool):
            folder = usual_folder() if autosave and get_ipython() else None
        else:
            folder = Path(autosave).expanduser().absolute()
        # It must hear of a change first, or a panel shows a new model while it says all is kept.
        self.header = Header(self.study, folder)
        self.navigation, self.problem = Navigation(self.tab), w.HTML()
        self.panels: dict[str, Panel] = {}
        self._plugins: list[Any] = []
        self._made: dict[Any, Panel] = {}
        self._groups: dict[str, list[Panel]] = {}
        self._present, self._pages = "", styled(w.VBox(), "pages")
        top = [stylesheet(), self.header, self.problem, self.navigation]
        super().__init__([*top, self._pages, self.navigation.footer])
        styled(self, "workbench").add_class("sysid").add_class("mathjax_ignore")
        self._follow_registry()
        if shell := get_ipython():
            shell.events.register("post_run_cell", lambda _: self._follow_registry())

    def __repr__(self) -> str:
        return f"<Workbench: {self.study!r}>"

    @property
    def model(self) -> DynamicModel:
        model: DynamicModel = self.study.model
        return model

    def tab(self, title: str) -> Any:
        """Turn to a panel by its `title`, such as "Model". Returns the panel."""
        if title not in self.panels:
            self._follow_registry()
        if title not in self.panels:
            raise WorkbenchError(f'No panel is named "{title}". Panels: {", ".join(self.panels)}.')
        with PAGE:
            self._present = title
            for each, panel in self.panels.items():
                panel.active = each == title
                show(panel, panel.active)
            self.panels[title].refresh()
            return self.panels[title]

    def draw_steps(self) -> None:
        """Show which step is open, and which are done."""
        self.navigation.draw(self._groups, self.panels[self._present])

    def _follow_registry(self) -> None:
        """A faulty panel is named, and takes no other with it."""
        if (found := self._wanted or chosen_plugins(None)) == self._plugins:
            return
        self._plugins, problems = found, []
        groups: dict[str, list[Panel]] = {step: [] for step in STEPS}
        for plugin in found:
            try:
                if plugin not in self._made:
                    self._made[plugin] = page_of(plugin, self.study)
                title = self._made[plugin].title
                if any(title == other.title for own in groups.values() for other in own):
                    raise PluginError(f'The {describe(plugin)} repeats the title "{title}".')
                groups[option(plugin, "step")].append(self._made[plugin])
            except WorkbenchError as error:
                problems.append(str(error))
        self._groups = {step: own for step, own in groups.items() if own}
        if not self._groups:
            raise PluginError(*problems)
        self.panels = {panel.title: panel for own in groups.values() for panel in own}
        for panel in self._made.values():
            panel.workbench, panel.active = self, False
        self.problem.value, self._pages.children = warning(*problems), list(self.panels.values())
        self.tab(self._present if self._present in self.panels else next(iter(self.panels)))
