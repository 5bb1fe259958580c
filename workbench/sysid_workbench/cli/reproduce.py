"""``sysid-workbench reproduce``."""

from argparse import Namespace
from typing import Any

from sysid_workbench import reproduce
from sysid_workbench.errors import WorkbenchError


def add_to(commands: Any) -> None:
    parser = commands.add_parser("reproduce", help="compute the papers' figures beside ours")
    parser.add_argument("papers", nargs="*", help=f"any of {', '.join(reproduce.PAPERS)}")
    parser.add_argument("--seeds", type=int, default=20, help="records behind each median")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    for paper in sorted(set(options.papers) - set(reproduce.PAPERS)):
        raise WorkbenchError(f'No paper is named "{paper}". Known: {", ".join(reproduce.PAPERS)}.')
    if options.seeds < 1:
        raise WorkbenchError(f"--seeds must be at least 1, not {options.seeds}.")
    for paper in options.papers or reproduce.PAPERS:
        for table in reproduce.tables(paper, options.seeds):
            print(table, end="\n\n", flush=True)
