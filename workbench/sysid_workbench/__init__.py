"""A plugin-based Jupyter workbench for nonlinear system identification."""

from sysid_workbench.data import Dataset, examples, read, read_table, signals
from sysid_workbench.errors import (
    Cancelled,
    DivergenceError,
    PluginError,
    WorkbenchError,
    WorkbenchWarning,
)
from sysid_workbench.models.fuzzy import FuzzyModel
from sysid_workbench.models.model import Model
from sysid_workbench.models.multimodel import MultiModel
from sysid_workbench.models.neural import NeuralModel
from sysid_workbench.models.saving import load
from sysid_workbench.registry.loading import plugin, plugins, register
from sysid_workbench.registry.problems import OrderCurve, Partition
from sysid_workbench.registry.settings import setting
from sysid_workbench.training import trainer

__all__ = [
    "Cancelled",
    "Dataset",
    "DivergenceError",
    "FuzzyModel",
    "Model",
    "MultiModel",
    "NeuralModel",
    "OrderCurve",
    "Partition",
    "PluginError",
    "WorkbenchError",
    "WorkbenchWarning",
    "examples",
    "load",
    "plugin",
    "plugins",
    "read",
    "read_table",
    "register",
    "setting",
    "signals",
    "trainer",
]
