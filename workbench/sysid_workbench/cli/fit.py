"""``sysid-workbench fit``."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import sysid_workbench as wb
from sysid_workbench.atomic import check_suffix
from sysid_workbench.cli import recipes, records
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.selection.identification import EFFORTS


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
    add = parser.add_argument_group("what you know of the plant, for the search").add_argument
    for name, declared in settings_of(Knowledge).items():
        how: dict[str, Any] = {"nargs": "+", "type": int if name == "delay" else float}
        if declared.choices or declared.type:
            how = {"choices": declared.choices} if declared.choices else {"action": "store_true"}
        add(f"--{name.replace('_', '-')}", default=declared.default, help=declared.help, **how)
    recipes.add_to(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    recipe = recipes.chosen(options)
    known = Knowledge(**{name: getattr(options, name) for name in settings_of(Knowledge)}).given
    if options.save and options.save.resolve() in map(Path.resolve, options.files + options.test):
        raise wb.WorkbenchError("--save names the data file itself. Choose another name.")
    if options.save:
        check_suffix(options.save, ".json")
    if options.save and not options.save.resolve().parent.is_dir():
        raise wb.WorkbenchError(f'Cannot save to "{options.save}": its folder does not exist.')
    train, tests = records.load(options)
    model: DynamicModel
    if recipe:
        model = recipe.fit(train, **known)
        print(*model.headline, sep="\n", end="\n\n")
    else:
        result = wb.identify(
            train, options.effort, options.seed, progress=sys.stderr.isatty(), **known
        )
        print(result, end="\n\n")
        model = result.best
    print(f"Model: {model.description}, fitted to {sum(map(len, train))} samples.")
    if options.save:  # First, so that data that cannot be scored do not cost the fit.
        model.save(options.save)
        print(f"Saved to {options.save}.")
    for title, test in tests:
        print(f"On {title}:\n{replace(model.validate(test), headline=())}")
    for data in () if tests else train:
        print(
            f"On the training data{f' of {data.name}' if train[1:] else ''}:\n{model.score(data)}"
        )
