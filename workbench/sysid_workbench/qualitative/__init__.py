"""Qualitative simulation (QSIM) of equations that are known only by their shape."""

from sysid_workbench.qualitative import examples
from sysid_workbench.qualitative.envisionment import Envisionment
from sysid_workbench.qualitative.errors import QualitativeError
from sysid_workbench.qualitative.explicit import ExplicitForm
from sysid_workbench.qualitative.influences import influences, rests_at_zero
from sysid_workbench.qualitative.log_check import LogCheck, Violation, check_log
from sysid_workbench.qualitative.network import Curve
from sysid_workbench.qualitative.notation import write
from sysid_workbench.qualitative.qde import QDE, Scenario
from sysid_workbench.qualitative.rules import (
    BehaviourGroup,
    Rule,
    Term,
    extract_rules,
    group_behaviours,
    project,
)
from sysid_workbench.qualitative.scenario import Transition
from sysid_workbench.qualitative.spaces import Magnitude, Space, Value, numeric
from sysid_workbench.qualitative.states import Behaviour, State
from sysid_workbench.qualitative.symbols import (
    UnknownFunction,
    Variable,
    d,
    decreasing,
    function_of,
    increasing,
    landmark,
    saturating,
)
from sysid_workbench.qualitative.text import as_scenario, from_text, line_numbers, to_text
from sysid_workbench.qualitative.tree import BehaviourTree

__all__ = [
    "QDE",
    "Behaviour",
    "BehaviourGroup",
    "BehaviourTree",
    "Curve",
    "Envisionment",
    "ExplicitForm",
    "LogCheck",
    "Magnitude",
    "QualitativeError",
    "Rule",
    "Scenario",
    "Space",
    "State",
    "Term",
    "Transition",
    "UnknownFunction",
    "Value",
    "Variable",
    "Violation",
    "as_scenario",
    "check_log",
    "d",
    "decreasing",
    "examples",
    "extract_rules",
    "from_text",
    "function_of",
    "group_behaviours",
    "increasing",
    "influences",
    "landmark",
    "line_numbers",
    "numeric",
    "project",
    "rests_at_zero",
    "saturating",
    "to_text",
    "write",
]
