"""Text files as people save them."""

import numpy as np
import pytest

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench.data import examples, read, read_table

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "time,pump,level\n"
BODY = "0,1.5,10.25\n2,-2.25,11.5\n4,3,12.75\n6,0.125,9\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r").rstrip(),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": "\n".join(f'"{x}"' for x in EUROPEAN.replace(";", '","').split()),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "unusual units": HEADER + "sec,strokes,hands\n" + BODY,
    "bars": CLEAN.replace(",", " | "),
    "spaces": "# " + CLEAN.replace(",", "   "),
    "spaces and units": "time (s) pump (V) level [cm]\n" + BODY.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "title": "Tank test, day 2\n\n" + CLEAN,
    "export details": "Rate,4\nDate,2024-03-01\nOperator,A. N. Other\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names": "clock,in,out\n" + CLEAN,
    "units row": HEADER + "s,V,cm\n" + BODY,
    "units and statistics rows": HEADER + "s,V,cm\nTS,Avg,Avg\n" + BODY,
    "ruled header": HEADER + "----,----,-----\n" + BODY,
    "wrapped header": 'time,pump,"level\n(cm)"\n' + BODY,
    "letter case": " TIME ,Pump,LEVEL\n" + BODY,
    "empty rows": CLEAN.replace("\n4", "\n\n,,\n  \n4") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comment": CLEAN.replace("\n4", "\n# valve opened\n4"),
    "short rows": "time,pump,level,remark\n" + BODY.replace("12.75", "12.75,leak; fixed"),
    "totals": CLEAN + "Total,2.375,43.5\n",
    "typographic minus": CLEAN.replace("-", "−"),
}


def tank(text, **options):
    return read(text.encode(), ["pump"], ["level"], **options)


def stamped(times, **options):
    rows = "".join(f"{time};{i};{i * i}\n" for i, time in enumerate(times))
    return tank("time;pump;level\n" + rows, **options)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_numbers(text):
    data = tank(text)
    assert data.u[:, 0].tolist() == [1.5, -2.25, 3, 0.125]
    assert data.y[:, 0].tolist() == [10.25, 11.5, 12.75, 9]
    assert (data.inputs, data.outputs, data.sample_time) == (("pump",), ("level",), 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("repeats", [1, 3000])
def test_encodings(encoding, repeats):
    text = "Höhe (°C);débit (m³/h)\r\n" + "1,5;2\r\n" * repeats
    assert read_table(text.encode(encoding)).units == {"Höhe": "°C", "débit": "m³/h"}


def test_paths_positions_and_every_digit(tmp_path):
    values = np.random.default_rng(0).standard_normal((400, 3))
    np.savetxt(tmp_path / "log é.dat", values)
    data = read(tmp_path / "log é.dat", [2, 0], 1, sample_time=0.1)
    # pandas 2 may round the last bit.
    np.testing.assert_allclose(np.c_[data.u, data.y], values[:, [2, 0, 1]], rtol=1e-15)
    assert (data.name, data.sample_time) == ("log é.dat", 0.1)


def test_a_table_shows_its_columns_before_any_are_chosen():
    table = read_table(
        b"n,t,x[1],T (top),T (low),state\n-,s,V,K,K,\n1,0,5,7,6,ok\n2,.5,4,6,5,bad\n"
    )
    assert table.columns == ("n", "t", "x[1]", "T (top)", "T (low)", "state")
    assert table.units == {"t": "s", "x[1]": "V", "T (top)": "K", "T (low)": "K"}
    assert (table.time_columns, table.default_time) == (["t", "n"], "t")
    assert table.numeric_columns == list(table.columns[:5])
    assert table.preview(1) == [["1", "0", "5", "7", "6", "ok"]]
    assert table.values("x[1]").tolist() == [5, 4]


def test_a_rising_temperature_is_not_taken_for_the_clock():
    assert not read(b"T,u,y\n20,1,2\n21,2,3\n23,1,4\n", "u", "y").timed


def test_an_empty_column_keeps_its_position():
    assert read(b"1,,2,3\n4,,5,6\n", 0, 2).y[:, 0].tolist() == [2, 5]


def test_a_stated_sample_time_is_used():
    assert tank("pump,level,Ts,\n1,2,4,\n3,4,,\n").sample_time == 4


def test_switches_and_grouped_thousands():
    data = tank('pump,level\nON,"1,200.5"\noff,"1,300"\nOn,900\n')
    assert np.c_[data.u, data.y].tolist() == [[1, 1200.5], [0, 1300], [1, 900]]


def test_an_ambiguous_number_needs_its_decimal_mark():
    text = "pump\tlevel\n1\t1,234\n2\t2,500\n"
    with pytest.raises(WorkbenchError, match=r'row 2 \("1,234"\).*decimal='):
        tank(text)
    assert [tank(text, decimal=mark).y[0, 0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "-"])
@pytest.mark.parametrize(("old", "row"), [("10.25", 0), ("12.75", 2)])
def test_empty_cells_are_reported_gaps(cell, old, row):
    with pytest.warns(WorkbenchWarning, match=f"row {row + 2}; they are gaps"):
        data = tank(CLEAN.replace(old, cell))
    assert np.flatnonzero(data.gaps).tolist() == [row]
    assert "gaps" in data.notes[-1]


@pytest.mark.parametrize("text", ["nan,nan\n1,2\nnan,nan\n3,4\n", "nan nan\n1 2\nnan nan\n3 4\n"])
def test_a_row_of_nan_is_a_gap_and_not_an_empty_row(text):
    with pytest.warns(WorkbenchWarning):
        assert read(text.encode(), 0, 1).gaps.tolist() == [True, False, True, False]


def test_first_rows_with_gaps_are_not_taken_for_a_title():
    with pytest.warns(WorkbenchWarning):
        assert read(b"1,\n2,\n3,4\n4,5\n", 0, 1).u[:, 0].tolist() == [1, 2, 3, 4]


def test_seconds_since_1970_give_a_round_sample_time():
    assert stamped(f"{1.7e9 + 0.1 * k:.1f}" for k in range(100)).sample_time == 0.1


def test_skipped_samples_are_reported_gaps():
    with pytest.warns(WorkbenchWarning, match="skips 2 of 9 samples, the first after row 5"):
        data = stamped([0, 1.02, 1.99, 3, 6.01, 7, 8])
    assert data.sample_time == 1
    assert data.u[~data.gaps, 0].tolist() == list(range(7))
    assert np.flatnonzero(data.gaps).tolist() == [4, 5]


def test_irregular_times_load_as_they_are():
    times = examples.thiamine.times
    data = stamped(times)
    assert (data.sample_time, data.time.tolist()) == (None, list(times))
    with pytest.raises(WorkbenchError, match="irregular"):
        stamped(times, sample_time=2)
    assert stamped(times, sample_time=2, time=False).time[-1] == 34


def test_a_sample_time_that_contradicts_the_clock_is_reported():
    with pytest.warns(WorkbenchWarning, match="advances by 2"):
        assert tank(CLEAN, sample_time=0.1).time == pytest.approx([0, 0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31 23:59:00", "2024-02-01T00:00:00.000", "2024-02-01 00:01"],
        ["2024-03-31T01:59:00+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:01:00+02:00"],
        ["31.01.2024 23:59", "01.02.2024 00:00", "01.02.2024 00:01"],
        ["31/01/2024 23:59:00", "01/02/2024", "01/02/2024 00:01:00"],
        ["1/31/24 23:59", "2/1/24 0:00", "2/1/24 0:01"],
        ["1/2/2024 11:59:00 AM", "1/2/2024 12:00:00 PM", "1/2/2024 12:01:00 PM"],
        ["31-Jan-2024 23:59:00", "01-Feb-2024 00:00:00", "01-Feb-2024 00:01:00"],
        ["9:59:00", "10:00:00", "10:01:00"],
        ["11:59:00 AM", "12:00:00 PM", "12:01:00 PM"],
    ],
)
def test_timestamps_become_seconds(times):
    data = stamped(times)
    assert (data.time.tolist(), data.sample_time, data.units["time"]) == ([0, 60, 120], 60, "s")


def test_dates_and_times_in_two_columns_are_joined():
    text = "Date,Time,pump,level\n31.01.2024,23:59:00,1,2\n01.02.2024,00:00:00,3,4\n"
    assert tank(text).sample_time == 60


def test_an_ambiguous_date_needs_its_order():
    times = ["01/02/2024", "02/02/2024", "03/02/2024"]
    with pytest.raises(WorkbenchError, match=r"row 3.*dayfirst"):
        stamped(times)
    assert stamped(times, dayfirst=True).sample_time == 86400


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("11.5", "11.5.2"), r'"level" has text in row 3 \("11.5.2"\)'),
        (CLEAN.replace("10.25", "about 10"), "text in row 2"),
        (CLEAN.replace("11.5", "inf"), "infinite in row 3"),
        ("Title\n\n" + CLEAN.replace("\n4", "\n\n2"), "repeats in row 7"),
        (CLEAN.replace("\n4", "\n1"), "backwards in row 4"),
        (CLEAN + CLEAN, "backwards in row 7"),
        (CLEAN.replace("11.5", "11,5"), "Row 3 has more values"),
        (CLEAN + "8,1,2\n" * 400 + "1,2,3,4,5,6\n", "Row 406 has more"),
        (CLEAN.replace("-2.25", "").replace(",", " "), "Row 3 has fewer"),
        (CLEAN.replace("level", "height"), 'no column "level".*"height"'),
        (CLEAN.replace("time", "level"), r"level \(column 0\), level \(column 2\)"),
        ("time,1,2\n" + BODY, "header=1"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "header=0"),
        (CLEAN.replace("11.5", '"11.5'), "quote is never closed"),
        (HEADER, "no row of"),
        (" \n", "empty"),
        ("\x89PNG\0\1\0\0\0\2", "not a text table"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(WorkbenchError, match=cause):
        tank(text)


def test_a_header_of_numbers_can_be_named():
    assert read(("time,1,2\n" + BODY).encode(), "2", "1", header=1).u[0, 0] == 10.25


def test_bad_requests_are_named(tmp_path):
    with pytest.raises(WorkbenchError, match="No such file"):
        read(tmp_path / "absent.csv", 0, 1)
    with pytest.raises(WorkbenchError, match=r'Choose the inputs.*"pump"'):
        read(CLEAN.encode())
    with pytest.raises(WorkbenchError, match="chosen twice"):
        read(CLEAN.encode(), "pump", 1)
    with pytest.raises(WorkbenchError, match="Dataset"):
        read(np.zeros((3, 2)), 0, 1)


def test_a_long_file_is_parsed_in_blocks_that_leave_no_trace(monkeypatch):
    rows = [f"{k};{k},5;{'Bad' if k == 30 else f'1,{k}25'}" for k in range(40)]
    content = "\n".join(["A title", "time;pump;level", *rows, ""]).encode()
    monkeypatch.setattr("sysid_workbench.data.files.text._BLOCK", 20)
    with pytest.warns(WorkbenchWarning, match="row 33"):
        data = read(content, "pump", "level")
    np.testing.assert_array_equal(data.u[:, 0], np.arange(40) + 0.5)
    levels = [np.nan if k == 30 else float(f"1.{k}25") for k in range(40)]
    np.testing.assert_allclose(data.y[:, 0], levels, rtol=1e-15)
