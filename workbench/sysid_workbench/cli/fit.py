"""``sysid-workbench fit``."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import sysid_workbench as wb
from sysid_workbench.atomic import check_suffix
from sysid_workbench.cli import recipes, records
from sysid_workbench.search import EFFORTS


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a model to files, and validate it",
        description="Fit a model to the first part of each file, and validate it on the rest, or "
        "on a test file. With no model options, search for the model.",
    )
    records.add_to(parser)
    add = parser.add_argument
    add("--save", type=Path, metavar="MODEL.json", help="where to save the model")
    add("--effort", choices=EFFORTS, default="normal", help="of the search")
    add("--seed", type=int, default=0)
    recipes.add_to(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    recipe = recipes.chosen(options)
    if options.save and options.save.resolve() in map(Path.resolve, options.files + options.test):
        raise wb.WorkbenchError("--save names the data file itself. Choose another name.")
    if options.save:
        check_suffix(options.save, ".json")
    if options.save and not options.save.resolve().parent.is_dir():
        raise wb.WorkbenchError(f'Cannot save to "{options.save}": its folder does not exist.')
    train, tests = records.load(options)
    if recipe:
        model = recipe.fit(train)
    else:
        result = wb.identify(train, options.effort, options.seed, progress=sys.stderr.isatty())
        print(result, end="\n\n")
        model = result.best
    print(f"Model: {model.description}, fitted to {sum(map(len, train))} samples.")
    if options.save:  # First, so that data that cannot be scored do not cost the fit.
        model.save(options.save)
        print(f"Saved to {options.save}.")
    for title, test in tests:
        print(f"On {title}:\n{model.validate(test)}")
    for data in () if tests else train:
        print(
            f"On the training data{f' of {data.name}' if train[1:] else ''}:\n{model.score(data)}"
        )
