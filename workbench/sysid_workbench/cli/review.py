"""``sysid-workbench review``."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from sysid_workbench.atomic import check_suffix
from sysid_workbench.cli import records
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.history.unit import loop_tags, review_loops


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "review",
        help="review the control loops in a plant's history",
        description="List every loop of an export, the worst first. A loop's tags share a name, "
        "and end in OP or MV, PV, SP or SV, and MODE.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--loop", nargs="+", metavar="NAME", help="review only these, and in full")
    add("--save", type=Path, metavar="TABLE.csv", help="where to save the table")
    add("--jobs", type=int, default=-1, help="the number of workers; by default all cores")
    records.add_reading(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.save:
        check_suffix(options.save, ".csv")
        if options.save.resolve() == options.file.resolve():
            raise WorkbenchError("--save names the history itself. Choose another name.")
    table = records.table_in(options.file, options)
    tags = loop_tags(table.columns)
    for name in set(options.loop or ()) - tags.keys():
        raise WorkbenchError(f'No loop is named "{name}". Loops: {", ".join(tags)}.')
    chosen = {name: tags[name] for name in options.loop or tags}
    clock = records.clock_of(table, options)
    reviews = review_loops(
        table, chosen, n_jobs=options.jobs, progress=sys.stderr.isatty(), **clock
    )
    for review in reviews.values() if options.loop else ():
        print(review, end="\n\n")
    print(reviews)
    if options.save:
        reviews.to_csv(options.save)
        print(f"Saved to {options.save}.")
