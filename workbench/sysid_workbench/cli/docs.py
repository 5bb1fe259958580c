"""``sysid-workbench docs``."""

import shutil
import subprocess
import sys
import webbrowser
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sysid_workbench.errors import WorkbenchError

PACKAGE = Path(__file__).parents[1]
SITE = PACKAGE / "manual"
"""The built manual. It lies inside the package, so that a wheel built afterwards holds it."""
CLONE = PACKAGE.parents[1]
"""The top of the checkout, if this is an editable install."""
_BUILD_MODULES = ("sphinx", "myst_parser", "furo", "sphinx_copybutton", "control", "casadi")


def add_to(commands: Any) -> None:
    parser = commands.add_parser("docs", help="open the manual in a browser")
    parser.add_argument(
        "--build",
        action="store_true",
        help="in a clone, build it first; examples run again only on pages whose code has changed",
    )
    parser.add_argument("--rebuild", action="store_true", help="build it, and run every example")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.build or options.rebuild:
        build(rerun=options.rebuild)
    front = SITE / "index.html"
    if not front.is_file():
        raise WorkbenchError(_why_missing())
    print(f"The manual is at {front.as_uri()}", flush=True)
    if not options.no_browser and not webbrowser.open(front.as_uri()):
        print(f"No browser was found. Copy {SITE} to a computer with one, and open index.html.")


def build(rerun: bool) -> None:
    """Build the site with warnings as errors. One that fails leaves the last good site in place."""
    if not _is_clone():
        raise WorkbenchError(
            "The manual is built from a clone of the repository, and this installation is not one. "
            'In a clone, run python -m pip install -e ".[docs]" and then this command.'
        )
    if missing := [module for module in _BUILD_MODULES if find_spec(module) is None]:
        raise WorkbenchError(
            f'Building the manual needs {", ".join(missing)}. Add the "docs" extra: in {CLONE}, '
            'run python -m pip install -e ".[docs]"'
        )
    work = CLONE / "build" / "manual"
    # Sphinx starts afresh each time, or it would not repeat the warnings of an unchanged page.
    for stale in ("html", "doctrees", *(["examples"] if rerun else [])):
        shutil.rmtree(work / stale, ignore_errors=True)
    print("Building the manual. Running all of its examples takes some minutes.", flush=True)
    sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning"]
    folders = ["--doctree-dir", work / "doctrees", CLONE / "docs", work / "html"]
    if subprocess.run([*sphinx, *map(str, folders)]).returncode:
        raise WorkbenchError("The manual did not build. Mend what is reported above.")
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.copytree(work / "html", SITE)


def _is_clone() -> bool:
    return (CLONE / "docs" / "manual_site").is_dir()


def _why_missing() -> str:
    if _is_clone():
        return (
            "The manual has not been built yet. Run sysid-workbench docs --build, which takes "
            f"some minutes, or read it as Markdown from {CLONE / 'docs' / 'index.md'}."
        )
    return (
        "This copy of sysid-workbench was packaged without its manual. Read the folder docs in the "
        "repository, or get a wheel that was made after sysid-workbench docs --build. In Python, "
        "help() explains every function, as in help(wb.identify)."
    )
