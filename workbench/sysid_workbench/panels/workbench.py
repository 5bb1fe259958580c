"""All the panels as tabs, around one study."""

from pathlib import Path
from typing import Any

import ipywidgets as w
from IPython.core.getipython import get_ipython

from sysid_workbench.atomic import Location
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.panels.compare import ComparePanel
from sysid_workbench.panels.control import ControlPanel
from sysid_workbench.panels.data import DataPanel
from sysid_workbench.panels.export import ExportPanel
from sysid_workbench.panels.frequency import FrequencyPanel
from sysid_workbench.panels.header import Header
from sysid_workbench.panels.model import ModelPanel
from sysid_workbench.panels.orders import OrdersPanel
from sysid_workbench.panels.panel import Panel, study_of, stylesheet
from sysid_workbench.panels.parts import show, styled
from sysid_workbench.panels.plan import PlanPanel
from sysid_workbench.panels.qualitative import QualitativePanel
from sysid_workbench.panels.regimes import RegimesPanel
from sysid_workbench.panels.validate import ValidatePanel
from sysid_workbench.study import Study
from sysid_workbench.study.autosave import usual_folder

PANELS: tuple[type[Panel], ...] = (
    DataPanel,
    FrequencyPanel,
    RegimesPanel,
    OrdersPanel,
    ModelPanel,
    QualitativePanel,
    ValidatePanel,
    ComparePanel,
    ControlPanel,
    PlanPanel,
    ExportPanel,
)


class Workbench(w.VBox):  # type: ignore[misc]
    """From a file to an exported model, by pointing and clicking.

    `data` is a Dataset, a Study, or nothing; `test` is a test that was recorded separately. The
    work is in `study`, and the chosen `model` is ready for use in the next cell.

    In a notebook, a copy of unsaved work is kept in the user's own folder, and offered by the next
    Workbench. `autosave` may name another folder, or be False.
    """

    def __init__(
        self,
        data: Dataset | Study | None = None,
        test: Dataset | None = None,
        autosave: Location | bool = True,
    ) -> None:
        self.study = study_of(data, test)
        if isinstance(autosave, bool):
            folder = usual_folder() if autosave and get_ipython() else None
        else:
            folder = Path(autosave).expanduser().absolute()
        # It must hear of a change first, or a panel shows a new model while it says all is kept.
        self.header = Header(self.study, folder)
        self.panels = {cls.title: cls(self.study, active=False) for cls in PANELS}
        # JupyterLab may restore a widget before its cell is on the page, and a Tab is then deaf.
        self.tabs = styled(w.ToggleButtons(options=list(self.panels)), "tabs")
        pages = styled(w.VBox(list(self.panels.values())), "pages")
        super().__init__([stylesheet(), self.header, self.tabs, pages])
        styled(self, "workbench").add_class("sysid").add_class("mathjax_ignore")
        self.tabs.observe(lambda _: self._turn(), "value")
        self._turn()

    def __repr__(self) -> str:
        return f"<Workbench: {self.study!r}>"

    @property
    def model(self) -> DynamicModel:
        model: DynamicModel = self.study.model
        return model

    def tab(self, title: str) -> Any:
        """Turn to a panel by its `title`, such as "Model". Returns the panel."""
        if title not in self.panels:
            raise WorkbenchError(f'No panel is named "{title}". Panels: {", ".join(self.panels)}.')
        self.tabs.value = title
        self.panels[title].refresh()
        return self.panels[title]

    def _turn(self) -> None:
        for title, panel in self.panels.items():
            panel.active = title == self.tabs.value
            show(panel, panel.active)
        self.panels[self.tabs.value].refresh()
