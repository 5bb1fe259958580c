"""``sysid-workbench fit``."""

import sys
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

import sysid_workbench as wb
from sysid_workbench.atomic import check_suffix
from sysid_workbench.cli import recipes
from sysid_workbench.remedies import worded
from sysid_workbench.search import EFFORTS


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a model to a file, and validate it",
        description="Fit a model to the first part of a file, and validate it on the rest. "
        "With no model options, search for the model.",
    )
    add = parser.add_argument
    add("file", type=Path, help="a text table, a workbook, a .mat or an .npz file")
    for name in ("--inputs", "--outputs"):
        add(name, nargs="+", required=True, metavar="COLUMN", help="names, or positions from 0")
    add("--time", metavar="COLUMN", help="the time column, if it is not obvious")
    add("--sample-time", type=float, help="the step, for a file with no time column")
    add("--split", type=float, default=0.7, help="the share that trains (0.7); 1 trains on all")
    add("--save", type=Path, metavar="MODEL.json", help="where to save the model")
    add("--effort", choices=EFFORTS, default="normal", help="of the search")
    add("--seed", type=int, default=0)

    recipes.add_to(parser)

    add = parser.add_argument_group("for a file that is ambiguous").add_argument
    for name in ("--sheet", "--separator", "--decimal", "--encoding"):
        add(name)
    add("--header", type=int, help="the row of the column names, from 1; 0 if none")
    add("--dayfirst", action=BooleanOptionalAction)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    recipe = recipes.chosen(options)
    if options.save and options.save.resolve() == options.file.resolve():
        raise wb.WorkbenchError("--save names the data file itself. Choose another name.")
    if options.save:
        check_suffix(options.save, ".json")
    if options.save and not options.save.resolve().parent.is_dir():
        raise wb.WorkbenchError(f'Cannot save to "{options.save}": its folder does not exist.')
    data = _read(options)
    train, test = (data, None) if options.split == 1 else data.split(options.split)
    if recipe:
        model = recipe.fit(train)
    else:
        result = wb.identify(train, options.effort, options.seed, progress=sys.stderr.isatty())
        print(result, end="\n\n")
        model = result.best
    print(f"Model: {model.description}, fitted to {len(train)} samples.")
    if options.save:  # First, so that data that cannot be scored do not cost the fit.
        model.save(options.save)
        print(f"Saved to {options.save}.")
    if test is None:
        print(f"On the training data:\n{model.score(train)}")
    else:
        print(f"On the {len(test)} samples after them:\n{model.validate(test)}")


def _read(options: Namespace) -> wb.Dataset:
    form = ("sheet", "separator", "decimal", "encoding", "header")
    table = wb.read_table(options.file, **{name: getattr(options, name) for name in form})

    def column(text: str) -> str | int:
        return int(text) if text.isdecimal() and text not in table.columns else text

    data = table.dataset(
        [column(text) for text in options.inputs],
        [column(text) for text in options.outputs],
        time=options.time and column(options.time),
        sample_time=options.sample_time,
        dayfirst=options.dayfirst,
    )
    for note in data.notes:
        print(f"Note: {worded(note)}", file=sys.stderr)
    return data
