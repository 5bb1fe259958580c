"""``sysid-workbench lab`` and ``sysid-workbench app``."""

import json
import logging
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sysid_workbench.errors import WorkbenchError

HOST = "127.0.0.1"
UPLOAD_MB = 250
START = "start.ipynb"
KERNEL = {"name": "python3", "display_name": "Python 3 (sysid-workbench)", "language": "python"}
FORWARDING_SECONDS = 120
"""How long a browser may take to start, and read the page that forwards it to the server."""
_SERVER_SETTINGS = {"websocket_max_message_size": (UPLOAD_MB + 1) * 2**20}
_OUTSIDE_LINK = re.compile(r'<link [^>]*href="https?://[^>]*>')


def add_to(commands: Any) -> None:
    lab = commands.add_parser("lab", help="open the notebooks in JupyterLab")
    lab.add_argument(
        "folder", nargs="?", default="sysid-notebooks", help="where the notebooks are copied"
    )
    app = commands.add_parser("app", help="open the panels alone, as a web page")
    for parser, run in ((lab, run_lab), (app, run_app)):
        parser.add_argument("--port", type=int, help="by default, a free one")
        parser.add_argument("--no-browser", action="store_true", help="only print the address")
        parser.set_defaults(run=run)


def run_lab(options: Namespace) -> None:
    _require("jupyterlab", "JupyterLab")
    folder = Path(options.folder).expanduser().absolute()
    port = free_port(options.port, 8888)
    copied = copy_notebooks(folder)
    print(f"The notebooks are in {folder}; {len(copied)} were new.", flush=True)
    page = f"lab/tree/{START}"
    with _serving(port, page, not options.no_browser) as (token, _):
        settings = {
            "ServerApp.ip": HOST,
            "ServerApp.port": port,
            "ServerApp.port_retries": 0,
            "ServerApp.root_dir": folder,
            "ServerApp.allow_root": True,
            "ServerApp.tornado_settings": _SERVER_SETTINGS,
            "ServerApp.log_level": "WARN",
            "LabApp.log_level": "WARN",
            "IdentityProvider.token": token,
            "LabApp.default_url": f"/{page}",
        }
        import_module("jupyterlab.labapp").LabApp.launch_instance(argv=_arguments(settings))


def run_app(options: Namespace) -> None:
    _require("voila", "Voila")
    port = free_port(options.port, 8866)
    with _serving(port, "", not options.no_browser) as (token, scratch):
        # Voila hands out the images in its notebook's folder, so that folder holds nothing else.
        notebook = scratch / "app" / "sysid-workbench.ipynb"
        notebook.parent.mkdir()
        notebook.write_text(_app_notebook(), encoding="utf-8")
        settings = {
            "Voila.ip": HOST,
            "Voila.port": port,
            "Voila.port_retries": 0,
            "Voila.token": token,
            "Voila.tornado_settings": _SERVER_SETTINGS,
            "Voila.log_level": "WARN",
        }
        config = import_module("traitlets.config").Config()
        config.VoilaConfiguration.prelaunch_hook = _set_xsrf_cookie
        arguments = [str(notebook), *_arguments(settings)]
        import_module("voila.app").Voila.launch_instance(arguments, config=config)


def shipped_notebooks() -> Path:
    """Inside the package in a wheel, and at the top of the checkout in an editable install."""
    package = Path(__file__).parents[1]
    inside = package / "notebooks"
    return inside if inside.is_dir() else package.parents[1] / "notebooks"


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks that the folder lacks, and return their new paths."""
    source, copied = shipped_notebooks(), []
    try:
        for path in sorted(source.rglob("*")):
            parts = path.relative_to(source).parts
            private = any(part == "instructor" or part[0] in "._" for part in parts)
            target = folder.joinpath(*parts)
            if path.is_file() and not private and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                copied.append(Path(shutil.copyfile(path, target)))
    except OSError as error:
        raise WorkbenchError(
            f'Cannot copy the notebooks to "{folder}": {error.strerror}.'
        ) from error
    return copied


def free_port(asked: int | None, usual: int) -> int:
    """The port that was asked for; without one, the usual one or else any."""
    if asked is not None and not 0 <= asked <= 65535:
        raise WorkbenchError(f"--port must be from 0 to 65535, not {asked}.")
    for port in (usual, 0) if asked is None else (asked,):
        with suppress(OSError), socket.create_server((HOST, port)) as server:
            return int(server.getsockname()[1])
    raise WorkbenchError(f"Port {asked} is in use or not allowed. Leave out --port for a free one.")


def _require(module: str, title: str) -> None:
    if find_spec(module) is None:
        raise WorkbenchError(
            f"{title} is not installed. Run python -m pip install {module}, or in a clone "
            'python -m pip install ".[lab]"'
        )


@contextmanager
def _serving(port: int, page: str, open_browser: bool) -> Iterator[tuple[str, Path]]:
    """Prepare for a server in this process. Yields its token, and a private scratch folder."""
    token = secrets.token_hex(24)
    logging.captureWarnings(True)  # The servers' deprecation notices are not for our users.
    with tempfile.TemporaryDirectory(prefix="sysid-workbench-") as name, ExitStack() as at_end:
        scratch = Path(name)
        # First on Jupyter's path, this kernel hides any "python3" that belongs to another Python.
        kernel = scratch / "kernels" / KERNEL["name"]
        kernel.mkdir(parents=True)
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        (kernel / "kernel.json").write_text(json.dumps(KERNEL | {"argv": command}))
        _write_offline_templates(scratch)
        os.environ["JUPYTER_PATH"] = os.pathsep.join(
            filter(None, [name, os.getenv("JUPYTER_PATH")])
        )
        os.environ["SYSID_UPLOAD_LIMIT_MB"] = str(UPLOAD_MB)
        address = f"http://{HOST}:{port}/{page}?token={token}"

        def announce() -> None:
            _wait_for_server(port)
            print(f"Open {address}\nPress Ctrl+C here to stop.", flush=True)
            if open_browser:
                _open_in_browser(address, at_end)

        threading.Thread(target=announce, daemon=True).start()
        yield token, scratch


def _wait_for_server(port: int) -> None:
    while True:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.2)


def _open_in_browser(address: str, at_end: ExitStack) -> None:
    """Open a private page that forwards to the address, and remove it soon, or else `at_end`.

    The address holds the token, and other users can read a browser's command line. The page is in
    the home folder because a browser from a snap, as Ubuntu's are, has a temporary folder of its
    own and may read no hidden folder.
    """
    try:
        folder = tempfile.TemporaryDirectory(prefix="sysid-workbench-", dir=Path.home())
    except OSError as error:
        print(
            f"No browser was opened. Cannot write to {Path.home()}: {error.strerror}.", flush=True
        )
        return
    page = Path(at_end.enter_context(folder), "open.html")
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">')
    removal = threading.Timer(FORWARDING_SECONDS, folder.cleanup)
    removal.start()
    at_end.callback(removal.cancel)
    webbrowser.open(page.as_uri())


def _write_offline_templates(scratch: Path) -> None:
    """Hide Voila's templates behind copies that link to no outside host.

    They ask one for the icons' stylesheet, which Voila also serves itself.
    """
    copies = scratch / "voila" / "templates"
    for folder in reversed(import_module("jupyter_core.paths").jupyter_path("voila", "templates")):
        for template in list(Path(folder).glob("*/*.html*")):
            copy = copies / template.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_OUTSIDE_LINK.sub("", template.read_text("utf-8")), encoding="utf-8")


def _arguments(settings: dict[str, Any]) -> list[str]:
    return ["--no-browser", *(f"--{name}={value}" for name, value in settings.items())]


def _set_xsrf_cookie(handler: Any, notebook: Any, cwd: str) -> None:
    """Without it, Voila refuses a closing page's request to stop its kernel."""
    _ = handler.xsrf_token


def _app_notebook() -> str:
    code = f"import os\nimport sysid_workbench as wb\nos.chdir({str(Path.cwd())!r})\nwb.Workbench()"
    cell = {"cell_type": "code", "id": "app", "source": code, "execution_count": None}
    return json.dumps(
        {
            "cells": [cell | {"metadata": {}, "outputs": []}],
            "metadata": {"kernelspec": KERNEL},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
    )
