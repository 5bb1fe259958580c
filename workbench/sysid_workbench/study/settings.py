"""Settings while they are being edited, when they need not yet make a valid recipe."""

import ast
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.registry.kinds import KINDS, option
from sysid_workbench.registry.loading import plugin, plugins
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.selection.family import Family
from sysid_workbench.storable import storable

DEFAULT_FAMILY = "multimodel"
DEFAULT_CONTROLLER = "pid"
_ORDERS = ("na", "nb", "order_estimator")

Draft = Mapping[str, Any]
"""The settings that differ from their defaults. A plugin is a `Choice`."""


@storable("workbench.Choice")
@dataclass(frozen=True)
class Choice:
    """A plugin by name, with a draft of its settings."""

    name: str
    settings: Draft = field(default_factory=dict)


def families() -> dict[str, type[Family]]:
    """The installed families by name, with the default one first."""
    installed = plugins("family")
    return {DEFAULT_FAMILY: installed[DEFAULT_FAMILY]} | installed


def parts(kind: str, family: str) -> dict[str, type]:
    """The plugins of a kind whose needs this family, or some plugin for it, can meet."""
    others = [cls for each in KINDS.keys() - {"family"} for cls in plugins(each).values()]
    offered = {phrase for cls in (families()[family], *others) for phrase in option(cls, "offers")}
    return {n: cls for n, cls in plugins(kind).items() if offered.issuperset(option(cls, "needs"))}


def build(family: str, draft: Draft) -> Family:
    """The recipe, or an error that names the faulty setting."""
    settings = {name: configured(name, value) for name, value in draft.items()}
    recipe: Family = configured("family", Choice(family, settings))
    return recipe


def configured(kind: str, value: Any) -> Any:
    """The plugin that a `Choice` stands for; any other value as it is."""
    if not isinstance(value, Choice):
        return value
    # A plugin that was registered again may have lost a setting, and with it that control.
    cls = plugins(kind).get(value.name)
    known = {each.name for each in dataclasses.fields(cls)} if cls else set()
    given = {name: each for name, each in value.settings.items() if name in known}
    try:
        return plugin(kind, value.name, **given)
    except PluginError as error:
        # A field takes any literal, and a plugin need not foresee each one. Find which it was.
        declared = settings_of(cls) if cls and not _fails(kind, value.name, {}) else {}
        for name, each in given.items():
            if name in declared and _fails(kind, value.name, {name: each}):
                raise WorkbenchError(
                    f'The setting {name} of "{value.name}" cannot be {write_value(each)}.',
                    declared[name].help,
                ) from error
        raise


def _fails(kind: str, name: str, settings: Draft) -> bool:
    """Whether the plugin breaks on these settings, and does not merely refuse them."""
    try:
        plugin(kind, name, **settings)
    except WorkbenchError as error:
        return isinstance(error, PluginError)
    return False


def with_one_source_of_orders(before: Draft, draft: Draft) -> Draft:
    """Lags and an order estimator both set the orders, so the one that was edited last stays."""
    edited = {name for name in _ORDERS if name in draft and draft[name] != before.get(name)}
    if draft.get("order_estimator") is None or not edited:
        return draft
    if "order_estimator" not in edited:
        return {name: value for name, value in draft.items() if name != "order_estimator"}
    if edited & {"na", "nb"}:
        return draft
    return {  # Lags that leave a channel out still count.
        name: value
        for name, value in draft.items()
        if name not in ("na", "nb") or (isinstance(value, list | tuple) and 0 in value)
    }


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
