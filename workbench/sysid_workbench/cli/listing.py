"""``sysid-workbench plugins``."""

import warnings
from argparse import Namespace
from typing import Any

from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.loading import plugins, registry
from sysid_workbench.registry.settings import settings_of, summary_of


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plugins", help="list the installed plugins")
    parser.add_argument("--settings", action="store_true", help="show each plugin's settings too")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):  # Failures are listed below.
        failures = registry().failures
    for kind in KINDS:
        print(kind)
        for name, cls in plugins(kind).items():
            print(f"  {name:13} {summary_of(cls)}")
            for key, declared in settings_of(cls).items() if options.settings else ():
                print(f"  {'':13}   {key}={declared.default!r}: {declared.help}")
    if failures:
        print("failed to load")
        for name, reason in failures.items():
            print(f"  {name:13} {reason}")
