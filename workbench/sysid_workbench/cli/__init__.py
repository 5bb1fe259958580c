"""The ``sysid-workbench`` command. Each module adds its own subcommands."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Any

from sysid_workbench import __version__
from sysid_workbench.cli import (
    authoring,
    check,
    course,
    docs,
    fit,
    launch,
    listing,
    reproduce,
    review,
)
from sysid_workbench.cli.wording import on_command_line
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.remedies import worded, wording

MODULES = (launch, docs, fit, review, listing, authoring, reproduce, course, check)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="sysid-workbench", description="Turn a logged experiment into a dynamic model."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in MODULES:
        module.add_to(commands)
    if isinstance(sys.stdout, TextIOWrapper):  # Redirected on Windows, it lacks most signs.
        sys.stdout.reconfigure(errors="replace")
    options = parser.parse_args(arguments)
    with (
        warnings.catch_warnings(action="default", category=WorkbenchWarning),
        wording(on_command_line),
    ):
        warnings.showwarning = _show_note
        try:
            return int(options.run(options) or 0)
        except WorkbenchError as error:
            print(f"Error: {worded(error)}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130


def _show_note(message: Any, *_: Any, **__: Any) -> None:
    print(f"Note: {worded(message)}", file=sys.stderr)
