"""Everything that a plugin may import. `sysid_workbench_plugins` uses nothing else."""

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.takeover import Law
from sysid_workbench.data.encoding import as_text
from sysid_workbench.data.limits import check_bytes, check_shape
from sysid_workbench.data.units import seconds_in
from sysid_workbench.engine.blocks import Dense, normalised_exponentials
from sysid_workbench.engine.circuit import Circuit, Signal
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.kernel import Kernel, compiled, kernel_helper
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Block, Define, Lagged, Parameters, System
from sysid_workbench.engine.tape import Writer
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.least_squares import LeastSquares, LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.stability import stabilised
from sysid_workbench.estimation.training import Step, Trainer, objective_for, train
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.headline import with_intervals
from sysid_workbench.model.kalman import Filter, Tuning
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel, check_size, prepare
from sysid_workbench.progress import report, stage
from sysid_workbench.registry.hooks import hookimpl
from sysid_workbench.registry.loading import import_extra
from sysid_workbench.registry.problems import (
    Candidate,
    Lags,
    OrderCurve,
    Partition,
    Regression,
    SearchProblem,
)
from sysid_workbench.registry.protocols import (
    EQUATION_ERROR,
    LAYERS,
    LOCAL_MODELS,
    Clusterer,
    Layers,
    LocalModel,
    Network,
    OrderEstimator,
    PlantShape,
    Reader,
    Recording,
    RuleBase,
    RuleBuilder,
    RuleProblem,
    Structure,
    Task,
    Validity,
    Variable,
)
from sysid_workbench.registry.settings import setting
from sysid_workbench.registry.views import Chart, Graph, Line, Transfer, View
from sysid_workbench.remedies import Caution, Remedy
from sysid_workbench.rigs.device import Device
from sysid_workbench.selection.family import Family
from sysid_workbench.storable import storable

__all__ = [
    "EQUATION_ERROR", "LAYERS", "LOCAL_MODELS", "Array", "Block", "Candidate", "Caution", "Chart",
    "Circuit", "Clusterer", "ControllerRecipe", "Data", "Define", "Dense", "Device", "Family",
    "Filter", "Formula", "Graph", "Indices", "Kernel", "Lagged", "Lags", "Law", "Layers",
    "LeastSquares", "LevenbergMarquardt", "Line", "LocalModel", "Loop", "Model", "Network",
    "Objective", "OrderCurve", "OrderEstimator", "Parameters", "Partition", "PerChannel",
    "PlantShape", "Reader", "Record", "Recording", "Regression", "Remedy", "RuleBase",
    "RuleBuilder", "RuleProblem", "SearchProblem", "Signal", "Simulator", "Step", "Structure",
    "System", "Task", "Trainer", "Transfer", "Tuning", "Validity", "Variable", "View",
    "WorkbenchError", "WorkbenchWarning", "Writer", "as_text", "check_bytes", "check_shape",
    "check_size", "compiled", "finish", "hookimpl", "import_extra", "kernel_helper",
    "normalised_exponentials", "objective_for", "prepare", "report", "seconds_in", "setting",
    "stabilised", "stage", "storable", "train", "with_intervals",
]  # fmt: skip
