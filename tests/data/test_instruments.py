"""Text as oscilloscopes, loggers, historians and serial monitors write it."""

import re
import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest

from sysid_workbench import WorkbenchError, WorkbenchWarning
from sysid_workbench.data import read, read_table

U = [0, 0, 4, 4, 4, 1, 1, 3, 3, 3, 2, 2]
Y = [1.25, 1.125, 0.875, 2.375, 3.625, 4.125, 3.375, 2.875, 3.125, 3.375, 3.625, 3.125]


def lines(form, start=0, stop=12):
    rows = (form.format(k=k, t=k / 4, u=U[k], y=Y[k]) for k in range(start, stop))
    return "".join(f"{row}\n" for row in rows)


def load(text, inputs="u", outputs="y", **options):
    with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
        return read(text.encode(), inputs, outputs, **options)


def check(data, step=None):
    assert (data.u[:, 0].tolist(), data.y[:, 0].tolist()) == (U, Y)
    assert (data.sample_time if data.timed else None) == step


PLAIN, TIMED = lines("{u},{y}"), lines("{t},{u},{y}")
STAMPED = lines("2024-05-06 10:{k:02}:00,{u},{y}")
LOGGED = "".join(f"2024-05-06 10:00:{k:02},{70 * k:03},{U[k]},{Y[k]}\n" for k in range(12))
SETTINGS = "Model,X1\nFormat,Y\nHorizontal Units,s\nRecord Length,12\nVertical Units,V\n"
HEADERS = {
    "settings": (SETTINGS + ",,\nLabel,,\nTIME,u,y\n" + TIMED, 0.25),
    "settings as wide as the data": (SETTINGS + "u,y\n" + PLAIN, None),
    "settings for each channel": ("Gain,1,2\nOffset,0,0\nt,u,y\n" + TIMED, 0.25),
    "channel numbers": ("1,2,3\nt,u,y\n" + TIMED, 0.25),
    "station, units, processing": (
        "TOA5,Hill,CR6,7,OS.9\nTIMESTAMP,u,y\nTS,W,Deg C\n,Smp,Avg\n" + STAMPED,
        60,
    ),
    "descriptions": ("Time,u,y\nTime of day,Valve position,Tank level\n" + STAMPED, 60),
    "statistics below": ("t,u,y\nMin,0,0.875\nMax,4,4.125\n" + TIMED, 0.25),
    "statistics above": ("Min,0,0.875\nMax,4,4.125\nt,u,y\n" + TIMED, 0.25),
    "step beside the units": (
        "X,u,y,Start,Increment,\nSequence,Volt,Volt,-1e-3,2e-4\n" + lines("{k},{u},{y},"),
        2e-4,
    ),
    "an empty first column": ("Samples,12,12\nDelta_X,0.5,0.5\nX,u,y\n" + lines(",{u},{y}"), 0.5),
    "numbered channels": ("x-axis,1,2\nsecond,Volt,Volt\n" + TIMED, 0.25),
    "a step and no header": ("# dt = 0.1\n" + PLAIN.replace(",", " "), 0.1),
    "milliseconds apart": (
        "No,Date&Time,ms,u,y\nNO.,Time,ms,V,degC\n"
        + "".join(
            f"{k},2024/05/06 10:00:0{k // 4},{k % 4 * 250},+ {U[k]},{Y[k]}\n" for k in range(12)
        ),
        0.25,
    ),
    "newest first": ("time,u,y\n" + "".join(STAMPED.splitlines(True)[::-1]), 60),
    "footer with a number": ("u,y\n" + PLAIN + "Samples,12\nDone\n", None),
    "footer": ("t,u,y\n" + TIMED + "End of log, 12 samples, no errors, ok, bye, now\n", 0.25),
    "several totals": ("u,y\n" + PLAIN + "\nMin,0,\nMax,4\nSamples:,12\n", None),
    "header again": ("u,y\n\nu,y\n" + lines("{u},{y}", 0, 5) + "u,y\n" + lines("{u},{y}", 5), None),
    "reset within a line": (
        "Ready\nu,y\n" + lines("{u},{y}", 0, 5) + "7\nReady\nu,y\n" + lines("{u},{y}", 5),
        None,
    ),
    "message": ("t,u,y\n" + TIMED.replace("\n1.0,", "\nValve opened, at last\n1.0,"), 0.25),
    "cut last line": ("t,u,y\n" + TIMED + "3.0,2", 0.25),
    "cut last line, spaces": (("t,u,y\n" + TIMED + "3.0,2").replace(",", " "), 0.25),
    "cut first line": ("5,1.5\nt,u,y\n" + TIMED, 0.25),
    "serial monitor": ("10:00:00.000 -> u,y\n" + lines("10:00:{k:02}.500 -> {u},{y}"), 1),
    "units after numbers": ("t,u,y\n" + lines("{t} s,{u}%,{y} m3/h"), 0.25),
    "labels": ("boot v1.2\n25mm\n" + lines("u: {u}%, y: {y}mm") + "u: 3", None),
    "labels between spaces": (lines("t={t} u={u} y={y}"), 0.25),
    "labels on lines of their own": (lines("u: {u} V\ny: {y} cm\n"), None),
    "labels after a time": (lines("[10:00:{k:02}] u:{u}\ty:{y}"), 1),
    "labels in JSON": (lines('{{"t": {t}, "u": {u}, "y": {y}}}'), 0.25),
    "step among the names": ("u,y,t0 =-6e-03, tInc = 1e-05,\n" + lines("{u},{y},,"), 1e-5),
    "a terminal's timestamps": (lines("[2024-05-06 10:00:{k:02}.250] {u},{y}"), 1),
    "zero bytes at a reset": ("\0rst:0x1 (POWERON_RESET)\nt,u,y\n" + TIMED, 0.25),
    "last sample twice": ("t,u,y\n" + TIMED + lines("{t},{u},{y}", 11), 0.25),
    "first sample twice": ("t,u,y\n" + lines("{t},{u},{y}", 0, 1) + TIMED, 0.25),
    "a later one twice": ("t,u,y\n" + lines("{t},{u},{y}", 0, 6) + lines("{t},{u},{y}", 5), 0.25),
    "milliseconds after a comma": (LOGGED, 1.07),
    "the same under names": ("time,u,y\n" + LOGGED, 1.07),
    "the same, saved again": ("time;u;y;\n" + LOGGED.replace(",", ";").replace("\n", ";\n"), 1.07),
    "days beside hours": (
        "Datum;Uhrzeit;u;y\n"
        + "".join(f"{14 + k // 4}.03.2024;{k % 4 * 6}:00:00;{U[k]};{Y[k]}\n" for k in range(12)),
        21600,
    ),
    "nanoseconds apart": (
        "stamp.sec,stamp.nanosec,u,y\n"
        + "".join(f"{1710000000 + k // 4},{k % 4 * 250000000},{U[k]},{Y[k]}\n" for k in range(12)),
        0.25,
    ),
    "labels and decimal commas": (lines("u: {u}; y: {y}0").replace(".", ","), None),
}


@pytest.mark.parametrize(("text", "step"), HEADERS.values(), ids=HEADERS)
def test_the_samples_are_found_among_other_rows(text, step):
    check(load(text, -2, -1) if "u" not in re.split(r"\W", text) else load(text), step)


@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("header again", "header again in row 9; it was left out"),
        ("footer", "text and no sample in row 14"),
        ("cut last line", "cut short in row 14"),
        ("labels", "cut short in row 15"),
    ],
)
def test_what_is_left_out_is_reported(name, report):
    with pytest.warns(WorkbenchWarning, match=report):
        read(HEADERS[name][0].encode(), "u", "y")


def test_a_cut_first_line_without_a_header_shifts_nothing():
    check(load("5,1.5\n" + TIMED, 1, 2, time=0), 0.25)


@pytest.mark.parametrize(
    ("setting", "step", "unit"),
    [
        ("Sample Interval,2e-06", 2e-6, None),
        ("# Sample rate: 2 kHz", 5e-4, "s"),
        ("Sampling frequency (Hz),1000", 1e-3, "s"),
        ("Rig 4; dt = 20 ms", 0.02, "s"),
        ("Logging interval,00:05:00", 300, "s"),
        ("Sample Rate,1.25MSa/s", 8e-7, "s"),
        ("Sample rate: 10 000 Hz", 1e-4, "s"),
        ("Sample rate: 1'000'000 Hz", 1e-6, "s"),
        ("Logging interval: 1 min 30 sec", 90, "s"),
        ("Interval: 1/50 s", 0.02, "s"),
        ("Device,Sample Rate,Gain\nX1,200,2", 0.005, None),
    ],
)
def test_a_step_among_the_settings_is_used(setting, step, unit):
    data = load(f"{setting}\nu,y\n{PLAIN}")
    check(data, pytest.approx(step))
    assert data.units.get("time") == unit and "states a sample time" in data.notes[-1]


@pytest.mark.parametrize("setting", ["Sample time,09:30:00", "Flow rate,5", "Interval: 3 mm"])
def test_other_settings_are_not_taken_for_a_step(setting):
    check(load(f"{setting}\nu,y\n{PLAIN}"))


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("Oven;;\nZeit;u;y\ns;U/min;%rF\n" + TIMED.replace(",", ";"), ("U/min", "%rF")),
        ("u,y\nNl/min,%rF\n" + PLAIN, ("Nl/min", "%rF")),
        ("t,u,y\nUnit,strokes,hands\n" + TIMED, ("strokes", "hands")),
        ('"u, °C (S/N: 17)","y, % (S/N: 17)"\n' + PLAIN, ("°C", "%")),
        ("u,y\n" + lines("{u} °C,{y}kPa"), ("°C", "kPa")),
        (HEADERS["header again"][0], (None, None)),
    ],
)
def test_units(text, units):
    data = load(text)
    assert (data.units.get("u"), data.units.get("y")) == units


def test_a_name_that_begins_with_a_number_is_no_quantity():
    check(load("t,5V,12V\n" + TIMED, "5V", "12V"), 0.25)


def test_a_column_in_two_units_is_refused():
    with pytest.raises(WorkbenchError, match=r'another unit than V in row 4 \("875 mV"\)'):
        load("u,y\n" + lines("{u},{y} V").replace("0.875 V", "875 mV"))


@pytest.mark.parametrize("body", [STAMPED, PLAIN, PLAIN.replace(",", ";").replace(".", ",")])
def test_a_status_word_is_a_reported_gap(body):
    header = "time,u,y\n" if body is STAMPED else "u;y\n" if ";" in body else "u,y\n"
    text = header + body.replace("0.875", "I/O Timeout").replace("0,875", "I/O Timeout")
    with pytest.warns(WorkbenchWarning, match=r'row 4 \("I/O Timeout"\); such cells are gaps'):
        data = read(text.encode(), "u", "y")
    np.testing.assert_array_equal(data.y[:, 0], [*Y[:2], np.nan, *Y[3:]])


def test_a_fault_code_is_a_status_too():
    assert load("t,u,y\n" + TIMED.replace("0.875", "Err 12")).gaps.sum() == 1


def test_a_row_of_status_words_keeps_its_place():
    assert load("u,y\nBad,Bad\n" + PLAIN).gaps.tolist() == [True] + [False] * 12


def test_a_column_of_words_is_refused():
    with pytest.raises(WorkbenchError, match="holds no numbers"):
        load("t,u,y,x\n" + lines("{t},{u},open,{y}"))


@pytest.mark.parametrize("event", ["10:03:20,,,Logged", "10:03:00,,,Logged", "10:03:20,Door,,"])
def test_event_rows_are_left_out(event):
    text = "time,u,y,event\n" + STAMPED.replace("10:04:00", f"{event}\n2024-05-06 10:04:00")
    with pytest.warns(WorkbenchWarning, match="an event and no sample in row 6"):
        check(read(text.encode(), "u", "y"), 60)


LONG = {
    "in turn": "Tag,Time,Value\n" + lines("u,10:{k:02}:00,{u}\ny,10:{k:02}:00,{y}"),
    "tag by tag": "time,point,x\n" + lines("10:{k:02}:00,u,{u}") + lines("10:{k:02}:00,y,{y}"),
    "a moment apart": "time,tag,value\n" + lines("10:{k:02}:00.0,u,{u}\n10:{k:02}:00.4,y,{y}"),
    "with dates, quality and a footer": "VarName,Date,Time,VarValue,Validity\n"
    + lines("u,5/26/2024,10:{k:02}:00,{u},1\ny,5/26/2024,10:{k:02}:00,{y},1")
    + "$OFF$,5/26/2024,10:11:07,0,2\n$COUNT$,25,,,\n",
}


@pytest.mark.parametrize("text", LONG.values(), ids=LONG)
def test_a_long_table_has_a_column_for_each_tag(text):
    check(load(text), 60)


def test_a_long_tables_units_quality_and_missing_rows():
    text = "tag,time,value,unit,quality\n" + lines("u,{k},{u},%,Good\ny,{k},{y},cm,Good")
    data = load(text.replace("0.875,cm,Good", "0,cm,Bad").replace("u,0,0,%,Good\n", ""))
    assert (data.units, data.time.tolist()) == ({"u": "%", "y": "cm"}, list(range(12)))
    assert np.flatnonzero(data.gaps).tolist() == [0, 2]


@pytest.mark.parametrize("name", ["setpoint", "pump_status"])
def test_a_column_of_states_makes_no_long_table(name):
    text = f"time,mode,{name},value\n" + lines("{t},auto,{u},{y}").replace("auto,4", "hand,4")
    assert read_table(text.encode()).columns == ("time", "mode", name, "value")


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("SampleRate=10k\nu,y\n" + PLAIN, '"SampleRate=10k" was not understood'),
        ("Sample rate: 12 500 Hz\nu,y\n" + PLAIN, "was not understood"),
        ("stamp,u,y\n" + lines("2024-05-06_10-{k:02}-00,{u},{y}"), '"stamp" is named like a clock'),
    ],
)
def test_a_clock_that_cannot_be_read_is_reported(text, doubt):
    with pytest.warns(WorkbenchWarning, match=doubt):
        check(read(text.encode(), "u", "y"))


@pytest.mark.parametrize(
    ("form", "step"), [("%Y%m%d%H%M%S", 10), ("%Y%m%d%H%M", 600), ("%H%M%S", 10), ("%H%M", 600)]
)
def test_times_without_separators(form, step):
    times = (datetime(2024, 5, 6, 9, 59) + timedelta(seconds=k * step) for k in range(12))
    rows = (f"{time:{form}},{u},{y}\n" for time, u, y in zip(times, U, Y, strict=True))
    with pytest.warns(WorkbenchWarning, match='"time" was read as'):
        check(read(("time,u,y\n" + "".join(rows)).encode(), "u", "y"), step)


def test_round_numbers_are_no_times_of_day():
    check(load("time,u,y\n" + lines("{k}00,{u},{y}")), 100)


@pytest.mark.parametrize("header", ["Time,u,Time,y", "u Time,u Value,y Time,y Value"])
def test_a_column_keeps_the_clock_beside_it(header):
    rows = "".join(f"{k},{U[k]},{k + 2},{Y[k]}\n" for k in range(12))
    data = load(f"{header}\n{rows}", 1, 3)
    np.testing.assert_array_equal(data.u[:, 0], [*U, np.nan, np.nan])
    np.testing.assert_array_equal(data.y[:, 0], [np.nan, np.nan, *Y])


def test_an_overload_is_a_reported_gap():
    with pytest.warns(WorkbenchWarning, match="row 4 .*gaps"):
        data = read(("t,u,y\n" + TIMED.replace("0.875", "+9.90000E+37")).encode(), "u", "y")
    assert np.flatnonzero(data.gaps).tolist() == [2]


def test_three_digits_after_a_timestamp_may_be_a_signal():
    check(load(lines("2024-05-06 10:00:{k:02},{u}00,{u},{y}").replace(",000", ",900"), 2, 3), 1)
    padded = load(lines("2024-05-06 10:00:{k:02},{u:03},{y}"), 1, 2)
    check(padded, 1)


def test_equal_samples_on_a_coarse_clock_are_no_copies():
    text = "t,u,y\n" + "".join(f"{k // 2},1,{k // 2}\n" for k in range(12))
    assert len(load(text, sample_time=0.5)) == 12
