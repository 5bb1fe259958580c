"""Writes the reference's pages, which autodoc fills from the docstrings."""

import argparse
import dataclasses
import inspect
import re
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sphinx.application import Sphinx

import sysid_workbench as wb
from sysid_workbench import cli, plugin_api
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.settings import summary_of

FOLDER = "api"
MODULES = {
    "sysid_workbench": "Main names",
    "sysid_workbench.examples": "Example data",
    "sysid_workbench.signals": "Excitation signals",
    "sysid_workbench.plots": "Plots",
    "sysid_workbench.qualitative": "Qualitative simulation",
    "sysid_workbench.qualitative.examples": "Qualitative examples",
    "sysid_workbench.panels": "Panels",
    "sysid_workbench.plugin_api": "Plugin interface",
}
LAZY = ("Study", "Workbench", "check_plugin")
"""Names of the package that are imported on first use, and so are not in its ``__all__``."""
RESULTS = (
    "sysid_workbench.analysis.linear.Linearisation",
    "sysid_workbench.analysis.validation.Validation",
    "sysid_workbench.control.controller.Controller",
    "sysid_workbench.control.simulation.ClosedLoop",
    "sysid_workbench.data.files.table.Table",
    "sysid_workbench.experiments.Plan",
    "sysid_workbench.history.review.Review",
    "sysid_workbench.history.tuning.Tuning",
    "sysid_workbench.history.unit.Reviews",
    "sysid_workbench.history.valve.Stiction",
    "sysid_workbench.model.dynamics.Dynamics",
    "sysid_workbench.model.monitoring.monitor.Alarm",
    "sysid_workbench.model.monitoring.monitor.Monitor",
    "sysid_workbench.model.observer.Forecast",
    "sysid_workbench.model.observer.Observer",
    "sysid_workbench.model.stepper.Stepper",
    "sysid_workbench.rigs.rig.Rig",
    "sysid_workbench.rigs.run.Run",
    "sysid_workbench.selection.result.Identification",
)
"""Classes that users are handed, and never construct."""

Page = tuple[str, list[str]]
"""A file's name without its suffix, and its lines."""


def write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir) / FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, lines in pages():
        (folder / f"{name}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """List the generated pages at the end of reference.md."""
    if name == "reference":
        listed = [*MODULES, "results", "plugins", "command"]
        entries = "".join(f"{FOLDER}/{page}\n" for page in listed)
        source[0] += f"\n## Contents\n\n```{{toctree}}\n:maxdepth: 1\n\n{entries}```\n"


def pages() -> Iterator[Page]:
    """Yields every page. A name that two modules export is described under the first."""
    described: dict[int, str] = {}
    for module, title in MODULES.items():
        items = {f"{module}.{name}": item for name, item in public_names(module).items()}
        short = module.replace("sysid_workbench", "wb")
        if short.startswith(("wb.qualitative", "wb.plugin_api")):
            short = short.removeprefix("wb.")
        yield from _group(module, f"{title}: ``{short}``", items, described)
    yield from _group(
        "results", "Results", {path: resolve_name(path) for path in RESULTS}, described
    )
    yield "plugins", list(_plugins(described))
    yield "command", list(_command())


def public_names(module: str) -> dict[str, Any]:
    """Returns what the `module` offers by name, without its submodules."""
    source = resolve_name(module)
    names = getattr(source, "__all__", None) or [
        name
        for name, item in vars(source).items()
        if getattr(item, "__module__", "") == source.__name__ and name[0] != "_"
    ]
    names = sorted({*names, *(LAZY if source is wb else ())}, key=str.casefold)
    return {n: getattr(source, n) for n in names if not inspect.ismodule(getattr(source, n))}


def keep_first_line(
    app: Sphinx, what: str, name: str, item: Any, options: Any, lines: list[str]
) -> None:
    """Napoleon takes what precedes a colon in a property's first line for a type, and hides it."""
    if what in ("attribute", "property") and lines:
        lines[:0] = ["..", ""]  # An empty comment.


def plain_signature(
    app: Sphinx, what: str, name: str, item: Any, options: Any, signature: str | None, result: Any
) -> tuple[str | None, Any]:
    """Show a signature as users call it, with no default that prints as ``<factory>``."""
    if name in RESULTS:
        return "", None
    if what == "class" and dataclasses.is_dataclass(item) and "*args" in (signature or ""):
        # A recipe's ``__new__`` takes anything, and hides the settings.
        _, *settings = inspect.signature(item.__init__).parameters.values()  # type: ignore[misc]
        signature = str(inspect.Signature([p.replace(annotation=p.empty) for p in settings]))
    return signature and re.sub(r"<[^>]*>", "...", signature), result


def _heading(text: str, rule: str = "=") -> list[str]:
    return [text, rule * len(text), ""]


def _directive(kind: str, path: str, *options: str) -> list[str]:
    module, _, name = path.rpartition(".")
    return [f".. auto{kind}:: {module}::{name}", *(f"   {option}" for option in options), ""]


def _group(
    page: str, title: str, items: dict[str, Any], described: dict[int, str]
) -> Iterator[Page]:
    """Yields a page that lists the `items`, and one for each function and class among them."""
    rows, own = [], []
    for path, item in items.items():
        name = path.rpartition(".")[2]
        if not _is_ours(item):
            rows += [f"   * - ``{name}``", f"     - {_constant(item)}"]
            continue
        if id(item) not in described:
            described[id(item)] = path
            # Windows and macOS would take "Model" and "model" for one file.
            own.append(f"{path}-class" if inspect.isclass(item) else path)
            yield own[-1], [*_heading(name), *_description(path, item)]
        rows += [f"   * - :py:obj:`{name} <{described[id(item)]}>`", f"     - {summary_of(item)}"]
    table = [".. list-table::", "   :widths: auto", "", *rows, ""]
    contents = [".. toctree::", "   :hidden:", "", *(f"   {name}" for name in own)]
    yield page, [*_heading(title), *table, *contents]


def _is_ours(item: Any) -> bool:
    is_defined = inspect.isclass(item) or inspect.isfunction(item)
    return is_defined and item.__module__.startswith("sysid_workbench")


def _constant(item: Any) -> str:
    if isinstance(item, wb.examples.Plant):
        return f"{item.title}: a simulated :py:class:`~sysid_workbench.examples.Plant`."
    if isinstance(item, str):
        return f'The text ``"{item}"``.'
    if type(item).__module__.startswith("sysid_workbench"):
        return summary_of(type(item))
    if item is plugin_api.hookimpl:
        return "The decorator of a hook, which offers several plugins at once."
    return "A type, for annotations."


def _description(path: str, item: Any) -> list[str]:
    if not inspect.isclass(item):
        return _directive("function", path)
    members = _members(item)
    listed = [f":members: {', '.join(members)}", ":undoc-members:"]
    return _directive("class", path, *(listed if members else ()))


def _members(cls: type) -> list[str]:
    """The public methods and properties that the workbench wrote, and none of a widget's."""
    found = []
    for name, member in inspect.getmembers_static(cls):
        function = next(
            (getattr(member, key) for key in ("fget", "func", "__func__") if hasattr(member, key)),
            member,
        )
        if name[0] != "_" and inspect.isfunction(function) and _is_ours(function):
            found.append(name)
    return found


def _plugins(described: dict[int, str]) -> Iterator[str]:
    yield from _heading("Built-in plugins")
    yield from ("Choose one by its name, or set it up with ``wb.plugin(kind, name, ...)``.", "")
    for kind in KINDS:
        yield from _heading(f"Kind ``{kind}``", "-")
        for name, cls in wb.plugins(kind).items():
            if not _is_ours(cls):
                continue
            yield from _heading(f"``{name}``", "~")
            if id(cls) in described:
                yield from (f":py:class:`~{described[id(cls)]}`: {summary_of(cls)}", "")
            else:
                yield from _directive("class", f"{cls.__module__}.{cls.__name__}", ":no-index:")


def _command() -> Iterator[str]:
    yield from _heading("The command: ``sysid-workbench``")
    commands = argparse.ArgumentParser(prog="sysid-workbench").add_subparsers()
    for module in cli.MODULES:
        module.add_to(commands)
    for name, parser in commands.choices.items():
        parser.formatter_class = lambda prog: argparse.HelpFormatter(prog, width=84)
        yield from _heading(f"``{name}``", "-")
        yield from (".. code-block:: none", "", textwrap.indent(parser.format_help(), "   "))
