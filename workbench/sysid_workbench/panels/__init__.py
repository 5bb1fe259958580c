"""The workbench's panels, and the parts from which a plugin builds its own.

Each panel also works alone in a cell, given a Study, a Dataset or nothing.
"""

from sysid_workbench.panels.compare import ComparePanel
from sysid_workbench.panels.control import ControlPanel
from sysid_workbench.panels.data import DataPanel
from sysid_workbench.panels.export import ExportPanel
from sysid_workbench.panels.frequency import FrequencyPanel
from sysid_workbench.panels.history import HistoryPanel
from sysid_workbench.panels.lab import LabPanel
from sysid_workbench.panels.model import ModelPanel
from sysid_workbench.panels.monitor import MonitorPanel
from sysid_workbench.panels.orders import OrdersPanel
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import columns, empty, field
from sysid_workbench.panels.picture import Picture
from sysid_workbench.panels.plan import PlanPanel
from sysid_workbench.panels.qualitative import QualitativePanel
from sysid_workbench.panels.regimes import RegimesPanel
from sysid_workbench.panels.summary import SummaryPanel
from sysid_workbench.panels.validate import ValidatePanel
from sysid_workbench.panels.workbench import Workbench
from sysid_workbench.study.markup import paragraphs, table

__all__ = [
    "ComparePanel",
    "ControlPanel",
    "DataPanel",
    "ExportPanel",
    "FrequencyPanel",
    "HistoryPanel",
    "LabPanel",
    "ModelPanel",
    "MonitorPanel",
    "OrdersPanel",
    "Panel",
    "Picture",
    "PlanPanel",
    "QualitativePanel",
    "RegimesPanel",
    "SummaryPanel",
    "ValidatePanel",
    "Workbench",
    "columns",
    "empty",
    "field",
    "paragraphs",
    "table",
]
