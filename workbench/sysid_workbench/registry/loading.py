"""Finds the installed plugins, and hands out configured ones by name."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace
from typing import Any, TypeVar

import pluggy

from sysid_workbench.errors import PluginError, WorkbenchError, WorkbenchWarning
from sysid_workbench.registry import hooks
from sysid_workbench.registry.kinds import KINDS, check_options, option
from sysid_workbench.registry.settings import check_settings, document_settings

T = TypeVar("T", bound=type)

_sound: set[type] = set()


class Registry:
    """Plugin classes by kind and name, and in `failures` the reason for each that did not load."""

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.classes: dict[str, dict[str, type]] = {kind: {} for kind in KINDS}
        self.failures: dict[str, str] = {}
        # The built-in plugins go first, so that no installed package takes one of their names.
        for point in sorted(points, key=lambda p: (not _is_built_in(p), p.name)):
            try:
                self._load(point.load())
            except (Exception, SystemExit) as error:
                self.failures[point.name] = reason = f"{type(error).__name__}: {error}"
                message = f'The plugin "{point.name}" failed to load. {reason}'
                warnings.warn(message, WorkbenchWarning, stacklevel=2)

    def _load(self, provider: Any) -> None:
        """An entry point names an object with hook implementations, or simply one plugin class."""
        if hasattr(provider, "kind"):
            cls = checked(provider)
            provider = SimpleNamespace(**{f"sysid_{cls.kind}": hooks.hookimpl(lambda: [cls])})
        # A manager for each provider keeps one provider's fault from hiding the others' plugins.
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(provider)
        manager.check_pending()
        answers = [answer for k in KINDS for answer in getattr(manager.hook, f"sysid_{k}")()]
        found = [checked(cls) for answer in answers for cls in answer]
        if not found:
            raise PluginError("It is no plugin class, and its hooks return none.")
        for cls in found:
            if self.classes[cls.kind].setdefault(cls.name, cls) is not cls:
                raise PluginError(f'Another {_words(cls.kind)} is already named "{cls.name}".')


@cache
def registry() -> Registry:
    """The registry of this process."""
    return Registry(entry_points(group=hooks.GROUP))


def plugins(kind: str) -> dict[str, Any]:
    """Returns the plugin classes of one `kind`, such as "validity" or "family", by name."""
    if kind not in KINDS:
        raise WorkbenchError(f'No kind of plugin is named "{kind}". Kinds: {", ".join(KINDS)}.')
    return dict(sorted(registry().classes[kind].items()))


def register(cls: T) -> T:
    """Add the plugin class `cls`, in place of any of the same kind and name. Returns the class, and
    so works as a decorator."""
    plugin_class = checked(cls)
    registry().classes[plugin_class.kind][plugin_class.name] = cls
    return cls


def plugin(kind: str, name: str, /, **settings: Any) -> Any:
    """Returns the plugin of this `kind` and `name`, configured with these `settings`."""
    installed = plugins(kind)
    if name in installed:
        return configure(installed[name], settings)
    if name in registry().failures:
        raise PluginError(f'The plugin "{name}" failed to load. {registry().failures[name]}')
    raise WorkbenchError(
        f'No {_words(kind)} is named "{name}". Installed: {", ".join(installed) or "none"}.'
    )


def trainer(name: str, /, **settings: Any) -> Any:
    """Returns the trainer of this `name`, such as "lm", configured with these `settings`."""
    return plugin("trainer", name, **settings)


def suffixes() -> list[str]:
    """The endings of the files that the installed readers take."""
    return sorted({end for cls in plugins("reader").values() for end in option(cls, "suffixes")})


def import_extra(module: str, requirement: str) -> Any:
    """Returns an optional `module`, or an error that says to install the `requirement`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise WorkbenchError(
            f'This needs the library {module}. Install it with: pip install "{requirement}"'
        ) from error


def configure(cls: Any, settings: dict[str, Any]) -> Any:
    """An instance of a plugin class, with its settings checked."""
    known = [field.name for field in dataclasses.fields(cls)]
    for name in sorted(settings.keys() - known):
        raise WorkbenchError(
            f'The {_words(cls.kind)} "{cls.name}" has no setting "{name}". '
            f"Its settings: {', '.join(known) or 'none'}."
        )
    with blame(cls):
        return check_settings(cls(**settings))


def resolve(kind: str, given: Any) -> Any:
    """Returns a plugin of this `kind`, `given` by its name, its class or an instance."""
    if isinstance(given, str):
        return plugin(kind, given)
    if getattr(given, "kind", None) != kind:
        raise WorkbenchError(f"{kind} must be a {_words(kind)} or its name, not {given!r}.")
    if isinstance(given, type):
        return configure(checked(given), {})
    checked(type(given))
    return check_settings(given)


def describe(part: Any) -> str:
    """Returns the plugin `part` in words, as in ``clusterer "fcm"``."""
    return f'{_words(part.kind)} "{part.name}"'


@contextmanager
def blame(part: Any) -> Iterator[None]:
    """Returns a context in which any unplanned exception gets the name of the plugin `part`."""
    try:
        yield
    except (WorkbenchError, Warning):
        raise
    except Exception as error:
        raise PluginError(
            f"The {describe(part)} failed. {type(error).__name__}: {error}"
        ) from error


def check_needs(parts: Iterable[Any]) -> None:
    """Refuse `parts` of which one needs something that none offers."""
    parts = [part for part in parts if part is not None]
    offered: set[str] = set().union(*(option(part, "offers") for part in parts))
    for part in parts:
        for need in sorted(set(option(part, "needs")) - offered):
            others = (cls for kind in KINDS for cls in plugins(kind).values())
            remedy = " or the ".join(describe(c) for c in others if need in option(c, "offers"))
            advice = f" Use it with the {remedy}." if remedy else ""
            raise WorkbenchError(f"The {describe(part)} needs {need}.{advice}")


def checked(cls: Any) -> Any:
    """The class, or an error if it is not declared as a plugin."""
    title = getattr(cls, "__name__", repr(cls))
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        raise PluginError(f"{title} must be a class, decorated with @dataclass(frozen=True).")
    kind, name = getattr(cls, "kind", None), getattr(cls, "name", None)
    if kind not in KINDS:
        raise PluginError(f"{title}.kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if not (isinstance(name, str) and name):
        raise PluginError(f"{title} needs a class variable name, by which users choose it.")
    for method in KINDS[kind].required:
        if not callable(getattr(cls, method, None)):
            raise PluginError(f"The {describe(cls)} needs a method {method}().")
    if cls not in _sound:
        check_options(cls)
        document_settings(cls)  # In case it inherits them all.
        _sound.add(cls)
    return cls


def _is_built_in(point: EntryPoint) -> bool:
    return point.dist is not None and point.dist.name == "sysid-workbench"


def _words(kind: str) -> str:
    return kind.replace("_", " ")


def families_with(method: str) -> list[Any]:
    """Each family that has this `method`, with its default settings."""
    found = plugins("family").items()
    return [plugin("family", name) for name, cls in found if option(cls, method)]


def family_with(method: str) -> Any:
    """The first of the `families_with` this `method`."""
    for family in families_with(method):
        return family
    raise PluginError(f"No installed family has the method {method}.")
