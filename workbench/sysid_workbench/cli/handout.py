"""What a teacher gives to students: the wheel, and a page on how to install it."""

import html
import json
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sysid_workbench.cli.docs import SITE
from sysid_workbench.errors import WorkbenchError

PACKAGE = Path(__file__).parents[1]
PAGE = "INSTALL.html"
_WHEEL_NAME = re.compile(r"sysid_workbench-[\w.+]+-py3-none-any\.whl")
_TEACHERS_CELL = re.compile(rb"BEGIN (SOLUTION|HIDDEN TESTS)")
_OTHER_WAYS = "Give a wheel with --wheel FILE, or do without one with --no-handout."
_MANUAL = f"{SITE.relative_to(PACKAGE.parent).as_posix()}/index.html"
_NO_MANUAL = (
    'The wheel has no manual. It gets one if "sysid-workbench docs --build" ran in the clone first.'
)


def write_handout(folder: Path, wheel: Path | None) -> None:
    """Fill a new `folder`. Without a `wheel`, take or build that of this installation."""
    source = wheel or _origin()
    folder.mkdir()
    if wheel or source.is_file():
        wheel = Path(shutil.copyfile(source, folder / source.name))
    else:
        wheel = _build(source, folder)
    _check_wheel(wheel)
    page = Template(files(__package__).joinpath(f"{PAGE}.in").read_text(encoding="utf-8"))
    (folder / PAGE).write_text(page.substitute(wheel=html.escape(wheel.name)), encoding="utf-8")
    with zipfile.ZipFile(wheel) as archive:
        if _MANUAL not in archive.namelist():
            print(_NO_MANUAL)


def _origin() -> Path:
    """The clone that is running, or else the clone or wheel that pip installed (PEP 610)."""
    if (PACKAGE.parents[1] / "workbench" / PACKAGE.name) == PACKAGE:
        return PACKAGE.parents[1]
    record = json.loads(distribution("sysid-workbench").read_text("direct_url.json") or "{}")
    url = urlsplit(record.get("url", ""))
    path = Path(url2pathname(url.path))
    if url.scheme != "file" or not path.exists():
        raise WorkbenchError(f"Cannot find what the workbench was installed from. {_OTHER_WAYS}")
    return path


def _build(clone: Path, folder: Path) -> Path:
    print(f"Building the students' wheel from {clone}.", flush=True)
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", "-w", folder, clone]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise WorkbenchError(
            f"pip could not build the wheel:\n\n{done.stderr.strip()}\n\n{_OTHER_WAYS}"
        )
    return next(folder.glob("*.whl"))


def _check_wheel(wheel: Path) -> None:
    """Refuse one that gives answers away, or whose plants and checks may not be the marker's."""
    if not (_WHEEL_NAME.fullmatch(wheel.name) and zipfile.is_zipfile(wheel)):
        raise WorkbenchError(
            f'"{wheel.name}" is not a wheel of the workbench under its own name, which pip needs: '
            "sysid_workbench-VERSION-py3-none-any.whl."
        )
    with zipfile.ZipFile(wheel) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    for name, content in contents.items():
        solved = name.endswith(".ipynb") and _TEACHERS_CELL.search(content)
        if solved or name.endswith("nbgrader_config.py"):
            raise WorkbenchError(
                f'The wheel holds "{name}", which students must not see. Keep courses and solved '
                "notebooks out of the clone's notebooks folder, except in notebooks/instructor."
            )
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE.parent).as_posix()
        # By lines, since Git on Windows changes their endings.
        if contents.get(name, b"").splitlines() != path.read_bytes().splitlines():
            raise WorkbenchError(
                f'The wheel differs from this installation in "{name}", so students would practise '
                "with other code than marks them. Install the clone or the wheel again."
            )
