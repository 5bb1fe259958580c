"""Everything that a plugin may import. The built-in plugins and families use nothing else."""

from sysid_workbench.analysis.curves import LearnedCurve, curve_chart
from sysid_workbench.analysis.realisation import Matrices, frequency_response
from sysid_workbench.arrays import Array, Indices
from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.takeover import Law
from sysid_workbench.data import Dataset
from sysid_workbench.data.encoding import as_text
from sysid_workbench.data.limits import check_bytes, check_shape
from sysid_workbench.data.units import seconds_in
from sysid_workbench.engine.algebra import Algebra, Numeric, Symbolic
from sysid_workbench.engine.blocks import Blend, Dense, Norm, normalised_exponentials
from sysid_workbench.engine.circuit import Circuit, Computed, Signal
from sysid_workbench.engine.formula import Formula, tape_kernel
from sysid_workbench.engine.kernel import Kernel, compiled, kernel_helper
from sysid_workbench.engine.kernel_check import check_kernel
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Block, Define, Lagged, Parameters, System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.errors import DivergenceError, PluginError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.budget import RIDGES, Allowance, search_trainer
from sysid_workbench.estimation.folding import unfolded
from sysid_workbench.estimation.gradient import Adam
from sysid_workbench.estimation.holdout import held_back_rows
from sysid_workbench.estimation.initial_state import from_fitted_starts
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.least_squares import LeastSquares, LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.online import Backpropagation
from sysid_workbench.estimation.rest import with_rests
from sysid_workbench.estimation.saturation import saturation
from sysid_workbench.estimation.shooting import Starts, horizons
from sysid_workbench.estimation.stability import held_overshoot, probe, stabilised
from sysid_workbench.estimation.subspace import subspace_starts
from sysid_workbench.estimation.training import (
    Outcome,
    Run,
    Step,
    Trainer,
    objective_for,
    race,
    train,
)
from sysid_workbench.export.c_text import c_comment, c_name, c_numbers
from sysid_workbench.model.channels import Channels, Scale, at_lag
from sysid_workbench.model.family import Family
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.headline import with_intervals
from sysid_workbench.model.interpolation import on_grid
from sysid_workbench.model.kalman import Filter, Tuning
from sysid_workbench.model.matching import aligned, experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import (
    Data,
    PerChannel,
    TrainingData,
    check_size,
    from_rest,
    lags_for,
    prepare,
)
from sysid_workbench.model.structures import build_structure
from sysid_workbench.progress import Callback, report, stage, watch
from sysid_workbench.registry.hooks import hookimpl
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import (
    blame,
    check_needs,
    describe,
    import_extra,
    plugin,
    plugins,
    resolve,
)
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
    Network,
    OrderEstimator,
    Recording,
    RuleBase,
    RuleProblem,
    Task,
    Variable,
)
from sysid_workbench.registry.settings import changed_settings, setting
from sysid_workbench.registry.views import Chart, Graph, Line, Transfer, View
from sysid_workbench.remedies import Caution, Remedy
from sysid_workbench.storable import storable

__all__ = [
    "EQUATION_ERROR", "LAYERS", "LOCAL_MODELS", "RIDGES", "Adam", "Algebra", "Allowance", "Array",
    "Backpropagation", "Blend", "Block", "Callback", "Candidate", "Caution", "Channels", "Chart",
    "Circuit", "Clusterer", "Computed", "ControllerRecipe", "Data", "Dataset", "Define", "Dense",
    "DivergenceError", "Family", "Filter", "Formula", "Graph", "Indices", "Kernel", "Knowledge",
    "Lagged", "Lags", "Law", "Layers", "LearnedCurve", "LeastSquares", "LevenbergMarquardt", "Line",
    "Loop", "Matrices", "Model", "Network", "Norm", "Numeric", "Objective", "OperatingPoint",
    "OrderCurve", "OrderEstimator", "Outcome", "Parameters", "Partition", "PerChannel",
    "PluginError", "Record", "Recording", "Regression", "Remedy", "RuleBase", "RuleProblem", "Run",
    "Scale", "SearchProblem", "Signal", "Simulator", "Starts", "Step", "Symbolic", "System", "Tape",
    "Task", "Trainer", "TrainingData", "Transfer", "Tuning", "Variable", "View", "WorkbenchError",
    "WorkbenchWarning", "Writer", "aligned", "as_text", "at_lag", "blame", "build_structure",
    "c_comment", "c_name", "c_numbers", "changed_settings", "check_bytes", "check_kernel",
    "check_needs", "check_shape", "check_size", "choose_lags", "compiled", "curve_chart",
    "describe", "experiments_of", "finish", "frequency_response", "from_fitted_starts", "from_rest",
    "held_back_rows", "held_overshoot", "hookimpl", "horizons", "import_extra", "kernel_helper",
    "lags_for", "normalised_exponentials", "objective_for", "on_grid", "option", "plugin",
    "plugins", "prepare", "probe", "race", "report", "resolve", "saturation", "search_trainer",
    "seconds_in", "setting", "stabilised", "stage", "storable", "subspace_starts", "tape_kernel",
    "train", "unfolded", "watch", "with_intervals", "with_rests",
]  # fmt: skip
