"""Settings while they are being edited, when they need not yet make a valid recipe."""

import ast
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.models.fuzzy import FuzzyModel
from sysid_workbench.models.greybox import GreyBoxModel
from sysid_workbench.models.multimodel import MultiModel
from sysid_workbench.models.neural import NeuralModel
from sysid_workbench.registry.loading import plugin, plugins
from sysid_workbench.registry.protocols import LAYERS, LOCAL_MODELS, PROTOCOLS
from sysid_workbench.storable import storable
from sysid_workbench.training import TRAINERS, trainer

Draft = Mapping[str, Any]
"""The settings that differ from their defaults. A plugin or a trainer is a `Choice`."""


@dataclass(frozen=True)
class Family:
    """A kind of recipe, and what it `offers` to the needs of plugins."""

    title: str
    recipe: type
    offers: tuple[str, ...] = ()


FAMILIES = {
    "multimodel": Family("Multimodel", MultiModel, (LOCAL_MODELS,)),
    "neural": Family("Neural", NeuralModel, (LAYERS,)),
    "fuzzy": Family("Fuzzy", FuzzyModel),
    "greybox": Family("Grey box", GreyBoxModel),
}


@storable
@dataclass(frozen=True)
class Choice:
    """A plugin or trainer by name, with a draft of its settings."""

    name: str
    settings: Draft = field(default_factory=dict)


def is_part(setting: str) -> bool:
    """Whether a recipe's setting of this name holds a plugin or a trainer."""
    return setting in PROTOCOLS or setting == "trainer"


def parts(kind: str, family: str) -> dict[str, type]:
    """The plugins or trainers of a kind whose needs this family, or some plugin, can meet."""
    offered = set(FAMILIES[family].offers).union(
        *(getattr(cls, "offers", ()) for each in PROTOCOLS for cls in plugins(each).values())
    )
    classes: Mapping[str, type] = TRAINERS if kind == "trainer" else plugins(kind)
    return {n: cls for n, cls in classes.items() if offered.issuperset(getattr(cls, "needs", ()))}


def build(family: str, draft: Draft) -> Any:
    """The recipe, or an error that names the faulty setting."""
    if family not in FAMILIES:
        raise WorkbenchError(f'No family is named "{family}". Known: {", ".join(FAMILIES)}.')
    if hasattr(FAMILIES[family].recipe, "qde") and not draft.get("qde"):
        raise WorkbenchError("This model needs equations. Type them here, or under Qualitative.")
    settings = {name: configured(name, value) for name, value in draft.items()}
    return FAMILIES[family].recipe(**settings)


def configured(kind: str, value: Any) -> Any:
    """The plugin or trainer that a `Choice` stands for; any other value as it is."""
    if not isinstance(value, Choice):
        return value
    if kind == "trainer":
        return trainer(value.name, **value.settings)
    # A plugin that was registered again may have lost a setting, and with it that control.
    cls = plugins(kind).get(value.name)
    known = {each.name for each in dataclasses.fields(cls)} if cls else set()
    return plugin(kind, value.name, **{k: v for k, v in value.settings.items() if k in known})


def read_value(text: str) -> Any:
    """What a user typed: nothing, a literal such as ``2, 3``, pairs ``a = 1; b = 2``, or a word."""
    if not text.strip():
        return None
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pairs = [part.rpartition("=") for part in text.split(";") if part.strip()]
        if pairs and all(name.strip() for name, _, _ in pairs):
            return {name.strip(): read_value(value) for name, _, value in pairs}
        return text.strip()


def write_value(value: Any) -> str:
    """The text that `read_value` reads back."""
    if isinstance(value, Mapping):
        text = "; ".join(f"{name} = {write_value(item)}" for name, item in value.items())
    elif isinstance(value, tuple):
        text = ", ".join(map(repr, value))
    else:
        text = "" if value is None else str(value)
    return text if read_value(text) == value else repr(value)
