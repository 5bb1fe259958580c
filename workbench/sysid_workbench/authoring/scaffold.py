"""Writes an installable package around a small working plugin."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from sysid_workbench.atomic import Location
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.loading import describe, plugins

MAX_NAME = 30
_NOT_IN_FITS = ("reader", "controller", "panel", "rig")
_RECIPES = {"rule_builder": 'FuzzyModel({kind}="{name}")', "family": 'plugin("{kind}", "{name}")'}


def new_plugin(name: str, kind: str, parent: Location = ".") -> Path:
    """Write the folder `name` inside `parent`, and return it. No existing file is touched."""
    installed = plugins(kind)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > MAX_NAME:
        raise WorkbenchError(
            f'"{name}" cannot name a package. Use up to {MAX_NAME} ASCII letters and digits, with '
            "single hyphens or underscores between them, and start with a letter."
        )
    # The prefix keeps a plugin called "random" or "numpy" from hiding those modules.
    module, folder = f"sysid_{name.lower().replace('-', '_')}", Path(parent) / name
    if name in installed:
        raise WorkbenchError(f"The {describe(installed[name])} exists. Choose another name.")
    if find_spec(module):
        raise WorkbenchError(f"A module {module} is already installed. Choose another name.")
    words = {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "cls": "".join(word.capitalize() for word in re.split("[-_]", f"{name}_{kind}")),
        "recipe": _RECIPES.get(kind, 'MultiModel({kind}="{name}")').format(kind=kind, name=name),
    }
    words["needs"] = ', "pyserial"' * (kind == "rig")
    own = f"{kind}_" if kind in _NOT_IN_FITS else ""
    templates = {
        "pyproject.toml": "pyproject.toml.in",
        "README.md": f"{own}README.md.in",
        f"src/{module}/__init__.py": f"{kind}.py.in",
        f"tests/test_{module}.py": f"{own}test.py.in",
    }
    if kind == "panel":
        templates[f"src/{module}/page.py"] = "page.py.in"
    if kind == "rig":
        templates["sketch/sketch.ino"] = "sketch.ino.in"
    try:
        folder.mkdir()
        for path, template in templates.items():
            text = files(__package__).joinpath("templates", template).read_text(encoding="utf-8")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(Template(text).substitute(words), encoding="utf-8")
    except OSError as error:
        raise WorkbenchError(f'Cannot create "{error.filename}": {error.strerror}.') from error
    return folder
