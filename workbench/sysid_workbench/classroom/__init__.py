"""The plants and checks of the stock assignments, and the means to write more."""

from sysid_workbench.classroom.answers import NotYet, array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.classroom.control import Control
from sysid_workbench.classroom.excitation import Excitation
from sysid_workbench.classroom.laboratory import Laboratory
from sysid_workbench.classroom.plugin import Plugin
from sysid_workbench.classroom.qualitative import Qualitative
from sysid_workbench.classroom.recurrent import Recurrent
from sysid_workbench.classroom.regimes import Regimes
from sysid_workbench.classroom.uncertainty import Uncertainty
from sysid_workbench.classroom.validities import Validities

__all__ = [
    "Assignment",
    "Control",
    "Excitation",
    "Laboratory",
    "NotYet",
    "Plugin",
    "Qualitative",
    "Recurrent",
    "Regimes",
    "Uncertainty",
    "Validities",
    "array",
    "by_hand",
    "expect",
    "near",
]
