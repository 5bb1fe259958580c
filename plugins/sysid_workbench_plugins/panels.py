"""The built-in panels, declared as any package declares its own."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from sysid_workbench.plugin_api import hookimpl


@dataclass(frozen=True)
class _BuiltIn:
    kind: ClassVar[str] = "panel"

    def widget(self) -> Any:
        # Imported only now, so that a script does not wait for the widgets.
        return getattr(import_module("sysid_workbench.panels"), f"{type(self).__name__}Panel")


class Data(_BuiltIn):
    """Brings in records, and divides them into training and test data."""

    name, step, place = "data", "Data", 10


class History(_BuiltIn):
    """Reviews the loops of a plant's history, and finds its experiments."""

    name, step, place = "history", "Data", 20


class Frequency(_BuiltIn):
    """The frequency response of the training data."""

    name, step, place = "frequency", "Explore", 10


class Regimes(_BuiltIn):
    """The clusters of the training data."""

    name, step, place = "regimes", "Explore", 20


class Orders(_BuiltIn):
    """How many past samples a model needs."""

    name, step, place = "orders", "Explore", 30


class Model(_BuiltIn):
    """The automatic search, and models of every family."""

    name, step, place = "model", "Model", 10


class Qualitative(_BuiltIn):
    """From typed equations to behaviours, rules and grey boxes."""

    name, step, place = "qualitative", "Model", 20


class Summary(_BuiltIn):
    """What the plant does, how sure that is, and what to do now."""

    name, step, place = "summary", "Check", 10


class Validate(_BuiltIn):
    """Every view of one model."""

    name, step, place = "validate", "Check", 20


class Compare(_BuiltIn):
    """All models beside linear ARX, and which one to take."""

    name, step, place = "compare", "Check", 30


class Control(_BuiltIn):
    """Designs a controller, and tries it in simulation."""

    name, step, place = "control", "Use", 10


class Plan(_BuiltIn):
    """The inputs for the next experiment."""

    name, step, place = "plan", "Use", 20


class Lab(_BuiltIn):
    """Runs experiments and controllers on a plant, real or simulated."""

    name, step, place = "lab", "Use", 22


class Monitor(_BuiltIn):
    """Alarms where the plant departs from its model."""

    name, step, place = "monitor", "Use", 25


class Export(_BuiltIn):
    """Files of the model, its controllers and the whole study."""

    name, step, place = "export", "Use", 30


@hookimpl
def sysid_panel() -> list[type]:
    return list(_BuiltIn.__subclasses__())
