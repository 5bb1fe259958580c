"""The kinds of plugin, with what each must and may declare."""

import dataclasses
import difflib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sysid_workbench.errors import PluginError


class Kind(NamedTuple):
    """What a plugin must have, and the default of each option. None stands for no such method."""

    required: tuple[str, ...]
    options: Mapping[str, Any] = {}


COMMON: Mapping[str, Any] = {"title": None, "needs": (), "offers": (), "variants": ({},)}
KINDS = {
    "clusterer": Kind(("partition",)),
    "order_estimator": Kind(("estimate",), {"preferred": False}),
    "local_model": Kind(
        ("features",), {"constant": True, **dict.fromkeys(["select", "kernel", "symbolic"])}
    ),
    "validity": Kind(
        ("weights",),
        {"residual": False, "refine": False}
        | dict.fromkeys(["suits_overlap", "parameters", "kernel", "symbolic"]),
    ),
    "structure": Kind(
        ("build",), {"free_run": True, "separate": False, "trainer": "lm", "lags": (2, 2, 1)}
    ),
    "rule_builder": Kind(("rules",), {"lags": (2, 2, 1), "tuning": "lm"}),
    "trainer": Kind(("steps",), {"n_steps": 100, "through_time": True, "linear_only": False}),
    "family": Kind(
        ("fit", "describe"),
        dict.fromkeys(["views", "rules", "curves", "values", "clocked", "sentences"])
        | {"states_dynamics": False, "decays": False, "transfers": None}
        | dict.fromkeys(["candidates", "guess", "fit_within", "enlarged", "summary"])
        | dict.fromkeys(["difference_equation", "transfer_functions", "from_paths"])
        | dict.fromkeys(["drawn_values", "ranges", "for_experiment"]),
    ),
    "reader": Kind(("recognises", "read"), {"suffixes": ()}),
    "controller": Kind(
        ("design", "law"),
        dict.fromkeys(["sentences", "settings", "margins", "c_source", "pairs", "coast"])
        | {"preview": False, "feedforward_settings": None},
    ),
    "panel": Kind(("widget",), {"step": "Use", "place": 50}),
    "rig": Kind(("open",), {"simulator": None}),
}


def option(plugin: Any, name: str) -> Any:
    """Returns the option `name` of a `plugin` or its class, or else its kind's default."""
    return getattr(plugin, name, {**COMMON, **KINDS[plugin.kind].options}[name])


def titled(plugin: Any) -> str:
    """The plugin in plain words, and then its name, unless those hold it."""
    title = option(plugin, "title") or plugin.name
    return title if plugin.name in title.lower().split() else f"{title} ({plugin.name})"


def check_options(cls: Any) -> None:
    """Refuse what looks meant as an option but is none, since it would silently do nothing."""
    options = {**COMMON, **KINDS[cls.kind].options}
    fields = {field.name: field for field in dataclasses.fields(cls)}
    members = {name: value for base in cls.__mro__[-2::-1] for name, value in vars(base).items()}
    read = set(_names_read(members))
    for name, value in members.items():
        if name in options:
            _check_value(cls, name, value, options[name])
        elif not (name in ("kind", "name", *KINDS[cls.kind].required, *read) or name[0] == "_"):
            declared = name in fields and "setting" in fields[name].metadata
            unused = name.islower() and name not in fields and not hasattr(value, "__get__")
            near = difflib.get_close_matches(name.lower(), options.keys() - members, 1, 0.8)
            if not declared and (near or unused):
                raise PluginError(
                    f'{cls.__name__} declares "{name}", which is no option of its kind. '
                    + (f'Did you mean "{near[0]}"? ' if near else "")
                    + f"Options: {', '.join(options)}. Start a name of your own with an underscore."
                )


def _check_value(cls: type, name: str, value: Any, default: Any) -> None:
    if name in ("needs", "offers") and isinstance(value, str):
        raise PluginError(f"{cls.__name__}.{name} must be a set, as in {{LOCAL_MODELS}}.")
    if name == "suffixes" and isinstance(value, str):
        raise PluginError(f'{cls.__name__}.suffixes must be a tuple, as in (".rig",).')
    if isinstance(default, bool) and not isinstance(value, bool) and not hasattr(value, "__get__"):
        raise PluginError(f"{cls.__name__}.{name} must be True or False, not {value!r}.")


def _names_read(members: Mapping[str, Any]) -> Iterator[str]:
    """The attributes that a class's own methods use."""
    own = (m for name, m in members.items() if name[:2] != "__" or name == "__post_init__")
    methods = (getattr(m, "fget", getattr(m, "__func__", m)) for m in own)
    codes = [method.__code__ for method in methods if inspect.isfunction(method)]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        yield from code.co_names
