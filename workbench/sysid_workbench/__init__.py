"""A plugin-based Jupyter workbench for nonlinear system identification."""

from importlib import import_module
from typing import Any

from sysid_workbench.control.mpc import MPC
from sysid_workbench.control.pid import PID
from sysid_workbench.control.simulation import closed_loop
from sysid_workbench.data import Dataset, examples, read, read_table, signals
from sysid_workbench.errors import (
    Cancelled,
    DivergenceError,
    PluginError,
    RigStopped,
    WorkbenchError,
    WorkbenchWarning,
)
from sysid_workbench.experiments import next_experiment
from sysid_workbench.families.blocks import BlockModel
from sysid_workbench.families.fuzzy import FuzzyModel
from sysid_workbench.families.greybox import GreyBoxModel
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.families.neural import NeuralModel
from sysid_workbench.families.neural.depth import depth_study
from sysid_workbench.families.process import ProcessModel
from sysid_workbench.families.statespace import StateSpaceModel
from sysid_workbench.history.candidates import rank_inputs
from sysid_workbench.history.experiments import find_experiments
from sysid_workbench.history.reviewing import review_loop
from sysid_workbench.history.unit import review_loops
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.frequency import frequency_response
from sysid_workbench.model.loading import load
from sysid_workbench.model.model import Model
from sysid_workbench.registry.loading import plugin, plugins, register, trainer
from sysid_workbench.registry.problems import OrderCurve, Partition
from sysid_workbench.registry.settings import setting
from sysid_workbench.rigs.rig import connect
from sysid_workbench.selection.identification import identify

__version__ = "0.3.0"

__all__ = [
    "MPC",
    "PID",
    "BlockModel",
    "Cancelled",
    "Committee",
    "Dataset",
    "DivergenceError",
    "FuzzyModel",
    "GreyBoxModel",
    "Model",
    "MultiModel",
    "NeuralModel",
    "OrderCurve",
    "Partition",
    "PluginError",
    "ProcessModel",
    "RigStopped",
    "StateSpaceModel",
    "WorkbenchError",
    "WorkbenchWarning",
    "closed_loop",
    "connect",
    "depth_study",
    "examples",
    "find_experiments",
    "frequency_response",
    "identify",
    "linear_baseline",
    "load",
    "next_experiment",
    "plugin",
    "plugins",
    "rank_inputs",
    "read",
    "read_table",
    "register",
    "review_loop",
    "review_loops",
    "setting",
    "signals",
    "trainer",
]


def __getattr__(name: str) -> Any:
    """Names whose imports are slow."""
    if name in ("classroom", "panels", "plots"):
        return import_module(f"{__name__}.{name}")
    if name == "Workbench":
        return import_module(f"{__name__}.panels").Workbench
    if name == "Study":
        return import_module(f"{__name__}.study").Study
    if name == "check_plugin":
        return import_module(f"{__name__}.authoring").check_plugin
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
