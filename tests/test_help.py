"""`help()` answers: every public callable names its arguments, its result and their shapes."""

import inspect
import re

import pytest

import sysid_workbench as wb
from sysid_workbench import plugin_api, qualitative
from sysid_workbench.analysis.linear import Linearisation
from sysid_workbench.analysis.validation import Validation
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.simulation import ClosedLoop
from sysid_workbench.data.examples.plant import Plant
from sysid_workbench.data.files.table import Table
from sysid_workbench.experiments import Plan
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.monitoring.monitor import Alarm, Monitor
from sysid_workbench.model.observer import Observer
from sysid_workbench.model.stepper import Stepper
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.settings import settings_of

RESULTS = (
    Alarm,
    ClosedLoop,
    Controller,
    Monitor,
    Observer,
    Plan,
    Dynamics,
    Linearisation,
    Plant,
    Stepper,
    Table,
    Validation,
)
"""Classes that users are handed, and never construct."""


def is_ours(item):
    return getattr(item, "__module__", "").startswith("sysid_workbench")


def public():
    found = [wb.Study, wb.Workbench, wb.check_plugin, *RESULTS]
    for module in (wb, wb.plots, wb.signals, wb.examples, qualitative, plugin_api):
        names = getattr(module, "__all__", None) or [
            name
            for name, item in vars(module).items()
            if getattr(item, "__module__", "") == module.__name__ and name[0] != "_"
        ]
        found += [getattr(module, name) for name in names]
    for item in dict.fromkeys(filter(is_ours, filter(callable, found))):
        if item not in RESULTS:
            yield item
        for name, member in inspect.getmembers_static(item) if inspect.isclass(item) else ():
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and is_ours(function) and name[0] != "_":
                yield function


CALLABLES = {f"{item.__module__}.{item.__qualname__}": item for item in public()}


def faults(item):
    text = inspect.getdoc(item) or ""
    if not text or text.startswith(f"{item.__name__}("):
        return ["no docstring"]
    own = item.__init__ if inspect.isclass(item) and not issubclass(item, tuple) else item
    if not (inspect.isclass(own) or is_ours(own)):
        return []
    signature = inspect.signature(own)
    arguments = [p for name, p in signature.parameters.items() if name not in ("self", "cls")]
    found = [
        p.name
        for p in arguments
        if not re.search(rf"`{p.name}`|^[\w, *]*\b{p.name}\b[\w, ]*(:|$)", text, re.MULTILINE)
    ]
    result = None if inspect.isclass(item) else signature.return_annotation
    if result is not None and not re.search("Returns|Yields", text):
        found.append("the result")
    kinds = str([result, *(p.annotation for p in arguments)])
    if re.search("ndarray|NDArray|Array", kinds) and "shape" not in text:
        found.append("shapes")
    return found


@pytest.mark.parametrize("name", CALLABLES)
def test_a_callable_documents_its_arguments_and_its_result(name):
    assert faults(CALLABLES[name]) == []


def test_the_check_sees_what_is_missing():
    def smooth(y: plugin_api.Array, width: int) -> plugin_api.Array:
        """Smooth `y`."""

    smooth.__module__ = "sysid_workbench.smoothing"
    assert faults(smooth) == ["width", "the result", "shapes"]


@pytest.mark.parametrize("kind", KINDS)
def test_help_explains_every_setting(kind):
    for cls in filter(is_ours, wb.plugins(kind).values()):
        text = " ".join(inspect.getdoc(cls).split())
        for name, declared in settings_of(cls).items():
            assert f"{name} : " in text
            assert declared.help in text
