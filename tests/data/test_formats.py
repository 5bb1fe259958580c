"""Workbooks, .mat and .npz files, and the limits on size."""

import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench.data import limits, read, read_table

PUMP, LEVEL = [1.5, -2.25, 3, 0.125], [10.25, 11.5, 12.75, 9]
VARIABLES = {"t": [0, 2, 4, 6], "pump": PUMP, "level": LEVEL}


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def workbook(times=(0, 2, 4, 6)):
    book = openpyxl.Workbook()
    book.active.append(["Notes on run", 7])
    sheet = book.create_sheet("log")
    for row in [["Tank test"], [], [None, "time", "pump", "level"], [None, "s", "V", "cm"]]:
        sheet.append(row)
    for row in zip(times, PUMP, [10.25, "11,5", "12,75", 9], strict=True):
        sheet.append([None, *row])
    return book


MIDNIGHT = datetime.datetime(2024, 3, 1)
SPANS = [datetime.timedelta(seconds=s) for s in (0, 2, 4, 6)]
FILES = {
    "xlsx": saved(workbook().save),
    "xlsx with dates": saved(workbook([MIDNIGHT + span for span in SPANS]).save),
    "xlsx with times": saved(workbook([(MIDNIGHT + span).time() for span in SPANS]).save),
    "xlsx with durations": saved(workbook(SPANS).save),
    "xls": Path(__file__).with_name("tank.xls").read_bytes(),
    "mat": saved(lambda file: savemat(file, VARIABLES | {"remark": "dry"})),
    "compressed mat": saved(lambda file: savemat(file, VARIABLES, do_compression=True)),
    "npz": saved(lambda file: np.savez_compressed(file, **VARIABLES)),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_every_format_gives_the_same_numbers_from_its_bytes_alone(content):
    data = read(content, "pump", "level")
    assert (data.u[:, 0].tolist(), data.y[:, 0].tolist(), data.sample_time) == (PUMP, LEVEL, 2)


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_file_that_was_cut_short_is_refused(content, share):
    with pytest.raises(WorkbenchError):
        read(content[: int(share * len(content))], "pump", "level")


def test_sheets_are_listed_and_chosen():
    table = read_table(FILES["xlsx"], sheet=1)
    assert (table.sheets, table.units["level"]) == (("Sheet", "log"), "cm")
    with pytest.raises(WorkbenchError, match="Sheet, log"):
        read_table(FILES["xlsx"], sheet="data")


def test_matrices_structures_and_rates():
    variables = {"fs": 50, "u": np.array([PUMP, LEVEL]), "run": {"y": LEVEL}, "short": [1, 2]}
    content = saved(lambda file: savemat(file, variables))
    data = read(content, "u", "run.y")
    assert (data.inputs, data.u[:, 0].tolist(), data.sample_time) == (("u1", "u2"), PUMP, 0.02)
    with pytest.raises(WorkbenchError, match='"short" has 2'):
        read(content, "u", "short")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_passed_over(state):
    book = workbook()
    old = book.create_sheet("old", 0)
    for row in [["pump", "level"], *[[7, 7]] * 5]:
        old.append(row)
    old.sheet_state, book.active = state, 2
    assert read(saved(book.save), "pump", "level").y[:, 0].tolist() == LEVEL
    with pytest.warns(WorkbenchWarning, match="hidden sheet"):
        assert len(read(saved(book.save), "pump", "level", sheet="old")) == 5


def test_pickled_arrays_are_refused():
    with pytest.raises(WorkbenchError, match="Object arrays"):
        read_table(saved(lambda file: np.savez(file, u=np.array([{}]))))


def test_sizes_are_limited_before_and_after_unpacking(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    (tmp_path / "big.csv").write_text("1,2\n" * 30_000)
    book, zeros = workbook(), np.zeros(20_000)
    for _ in range(3000):
        book["log"].append([0, 0])
    for source in (
        tmp_path / "big.csv",
        b"1,2\n" * 30_000,
        saved(book.save),
        saved(lambda file: np.savez_compressed(file, u=zeros)),
        saved(lambda file: savemat(file, {"run": {"u": zeros}}, do_compression=True)),
    ):
        with pytest.raises(WorkbenchError, match=r"limit of 0\.1 MB"):
            read_table(source)


def test_vast_tables_are_refused():
    book = workbook()
    book["log"]["XFD1000000"] = "stray"
    for content in (saved(book.save), b"1," * 3000):
        with pytest.raises(WorkbenchError, match="The limit is"):
            read_table(content)
