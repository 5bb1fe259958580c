"""The options that read files, and divide those of ``fit`` into training and test data."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sysid_workbench.data import Dataset, read_table
from sysid_workbench.data.overlap import check_separate
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.remedies import worded
from sysid_workbench.study.experiment import as_test_of

if TYPE_CHECKING:
    from sysid_workbench.data.files.table import Table


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="one for each experiment")
    columns: dict[str, Any] = {
        "nargs": "+",
        "metavar": "COLUMN",
        "help": "names, or positions from 0",
    }
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--inputs", **columns)
    either("--no-inputs", dest="inputs", action="store_const", const=[], help="for a free decay")
    add("--outputs", required=True, **columns)
    add("--setpoints", nargs="+", metavar="COLUMN", help="one for each output")
    add("--mode", metavar="COLUMN", help="the column that says AUTO or MAN")
    add("--resample", type=float, metavar="STEP", help="in the first file's unit of time")
    add("--split", type=float, help="the share of each file that trains (0.7); 1 trains on all")
    add("--test", type=Path, nargs="+", default=[], metavar="FILE", help="in place of a split")
    for name in ("--test-inputs", "--test-outputs"):
        add(name, nargs="+", metavar="COLUMN", help="if the test's columns are others")
    add_reading(parser)


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the clock")
    add = group.add_mutually_exclusive_group().add_argument
    add("--time", metavar="COLUMN", help="the time column, if it is not obvious")
    add("--no-time", dest="time", action="store_const", const=False, help="use no time column")
    add = group.add_argument
    add("--sample-time", type=float, help="the step, for a file with no time column")
    add("--time-unit", metavar="UNIT", help="of a clock of numbers and of --sample-time, as in ms")
    add("--timezone", metavar="ZONE", help="of local timestamps, as in Europe/Berlin")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--held", action=BooleanOptionalAction, help="inputs, between samples")
    add("--on-change", action=BooleanOptionalAction, help="whether it holds only changes")

    add = parser.add_argument_group("for a file that is ambiguous").add_argument
    for name in ("--sheet", "--separator", "--decimal", "--encoding", "--reader"):
        add(name)
    add("--header", type=int, help="the row of the column names, from 1; 0 if none")


def load(options: Namespace) -> tuple[list[Dataset], list[tuple[str, Dataset]]]:
    """The training data, and each test record with the words for it."""
    if options.test and options.split not in (None, 1):
        raise WorkbenchError("With --test, all of the other files train. Leave out --split.")
    if not options.test and (options.test_inputs or options.test_outputs):
        raise WorkbenchError("The test's columns need --test, which may name the same file.")
    records = [_read(path, options.inputs, options.outputs, options) for path in options.files]
    records = experiments_of(records, regular=False)
    columns = options.test_inputs or options.inputs, options.test_outputs or options.outputs
    tests = [as_test_of(records[0], _read(path, *columns, options)) for path in options.test]
    for record, test in product(records[1:], tests):
        check_separate(record, test)
    if options.resample is not None:
        records, tests = ([_resampled(each, options) for each in part] for part in (records, tests))
    if tests:
        return records, [(f"the {len(test)} samples of {test.name}", test) for test in tests]
    if options.split == 1:
        return records, []
    parts = [each.split(0.7 if options.split is None else options.split) for each in records]
    where = [f" in {each.name}" if len(records) > 1 else "" for each in records]
    return [train for train, _ in parts], [
        (f"the {len(test)} samples after them{name}", test)
        for (_, test), name in zip(parts, where, strict=True)
    ]


def table_in(path: Path, options: Namespace) -> "Table":
    form = ("reader", "sheet", "separator", "decimal", "encoding", "header")
    return read_table(path, **{name: getattr(options, name) for name in form})


def clock_of(table: "Table", options: Namespace) -> dict[str, Any]:
    """The arguments of `Table.dataset` that concern the clock."""
    names = ("sample_time", "time_unit", "timezone", "dayfirst", "held", "on_change")
    time = options.time and _column(table, options.time)
    return {name: getattr(options, name) for name in names} | {"time": time}


def _column(table: "Table", text: str) -> str | int:
    return int(text) if text.isdecimal() and text not in table.columns else text


def _read(path: Path, inputs: list[str], outputs: list[str], options: Namespace) -> Dataset:
    which = f"{path.name}:" if len(options.files + options.test) > 1 else ""
    try:
        table = table_in(path, options)
        u, y, r = (
            [_column(table, t) for t in own or ()] for own in (inputs, outputs, options.setpoints)
        )
        mode = options.mode and _column(table, options.mode)
        data = table.dataset(u or None, y, setpoints=r, mode=mode, **clock_of(table, options))
    except WorkbenchError as error:
        raise WorkbenchError(which, error) from error
    for note in data.notes:
        print("Note:", *filter(None, [which, worded(note)]), file=sys.stderr)
    return data


def _resampled(data: Dataset, options: Namespace) -> Dataset:
    data = data.resample(options.resample)
    print(f"Note: {data.name}: {data.notes[-1]}", file=sys.stderr)
    return data
