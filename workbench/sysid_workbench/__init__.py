"""A plugin-based Jupyter workbench for nonlinear system identification."""

from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning

__all__ = ["Dataset", "DivergenceError", "WorkbenchError", "WorkbenchWarning"]
