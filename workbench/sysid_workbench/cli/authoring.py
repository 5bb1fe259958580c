"""``sysid-workbench new-plugin``."""

from argparse import Namespace
from typing import Any

from sysid_workbench.authoring import new_plugin
from sysid_workbench.registry.kinds import KINDS


def add_to(commands: Any) -> None:
    parser = commands.add_parser("new-plugin", help="write a package with a working plugin")
    parser.add_argument("name", metavar="NAME", help="the name of the plugin, and of its folder")
    parser.add_argument("--kind", required=True, choices=list(KINDS))
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    folder = new_plugin(options.name, options.kind)
    print(f'Wrote {folder}. Next:\n\n  cd {folder}\n  pip install -e ".[test]"\n  pytest')
