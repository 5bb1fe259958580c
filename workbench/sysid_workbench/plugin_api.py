"""Everything that a plugin may import. The built-in plugins use nothing else."""

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.blocks import Dense, normalised_exponentials
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.kernel import Kernel, compiled
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Block, Define, Lagged, Parameters, System
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.progress import report
from sysid_workbench.registry.hooks import hookimpl
from sysid_workbench.registry.problems import Lags, OrderCurve, Partition, Regression
from sysid_workbench.registry.protocols import (
    EQUATION_ERROR,
    LAYERS,
    LOCAL_MODELS,
    Layers,
    Network,
    RuleBase,
    RuleProblem,
    Task,
)
from sysid_workbench.registry.settings import setting
from sysid_workbench.remedies import Remedy
from sysid_workbench.storable import storable

__all__ = [
    "EQUATION_ERROR",
    "LAYERS",
    "LOCAL_MODELS",
    "Array",
    "Block",
    "Circuit",
    "Computed",
    "Define",
    "Dense",
    "Indices",
    "Kernel",
    "Lagged",
    "Lags",
    "Layers",
    "Network",
    "OrderCurve",
    "Parameters",
    "Partition",
    "Record",
    "Regression",
    "Remedy",
    "RuleBase",
    "RuleProblem",
    "Signal",
    "System",
    "Task",
    "WorkbenchError",
    "WorkbenchWarning",
    "compiled",
    "hookimpl",
    "normalised_exponentials",
    "report",
    "setting",
    "storable",
]
