"""Simulated logs that hold only changes, setpoints and modes, and stretches of a record."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

START = pd.Timestamp("2026-03-02")


def changes(values, deadband=0.0):
    kept = [0]
    for k, value in enumerate(values):
        if abs(value - values[kept[-1]]) > deadband:
            kept.append(k)
    return np.array(kept)


def long_table(step, **tags):
    parts = [
        pd.DataFrame({"tag": name, "time": START + pd.to_timedelta(step * rows, "s"), "value": v})
        for name, (rows, v) in tags.items()
    ]
    return pd.concat(parts).astype({"value": object})


def as_file(frame):
    return frame.to_csv(index=False).encode()


@pytest.fixture(scope="module")
def room():
    """A heater that is switched, and a sensor of 0.1 degrees, for two days of minutes."""
    heater = np.repeat(np.arange(10) % 2, [200, 270, 540, 500, 90, 180, 180, 180, 440, 300])
    keep = np.exp(-1 / 180)
    truth = 18 + lfilter([0, 12 * (1 - keep)], [1, -keep], heater)
    shown = truth.round(1)
    switch, sensor = changes(heater), changes(shown, 0.05)
    words = np.where(heater[switch], "on", "off")
    return long_table(60, heater=(switch, words), room=(sensor, shown[sensor])), heater, truth


def test_a_home_automation_export_has_no_gaps_and_gives_the_plant(room):
    frame, heater, truth = room
    named = frame.rename(columns={"tag": "entity_id", "value": "state", "time": "last_changed"})
    data = wb.read(as_file(named), "heater", "room")
    assert data.sample_time == 60 and data.start == START and not data.gaps.any()
    assert data.u[:, 0].tolist() == heater[: len(data)].tolist()
    assert data.y[:, 0] == pytest.approx(truth[: len(data)], abs=0.15)
    found = wb.ProcessModel(poles=1).fit(data.resample(300)).values()
    assert (found["K"], found["tau1"]) == pytest.approx((12, 10_800), rel=0.02)


def test_every_shape_of_the_same_history_gives_the_same_record(room):
    frame = room[0].replace({"on": 1.0, "off": 0.0})
    wide = frame.pivot(index="time", columns="tag", values="value").astype(float)
    first = wb.read(as_file(frame), "heater", "room")
    others = [wb.read(each, "heater", "room") for each in (frame, wide, wide.to_csv().encode())]
    for other in [*others, wb.Dataset(wide["heater"], wide["room"]).resample(60)]:
        np.testing.assert_allclose(np.c_[other.u, other.y], np.c_[first.u, first.y])
    assert wb.read(frame, "heater", "room", sample_time=300).sample_time == 300
    with pytest.warns(wb.WorkbenchWarning, match="gaps"):
        assert wb.read(frame, "heater", "room", on_change=False).gaps.mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_an_outage_and_a_bad_status_are_gaps_and_a_quiet_input_is_none(seed):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(40, 60, 6), 1000)
    y = u + 0.2 * rng.standard_normal(6000)
    rows = changes(y, 0.2)
    rows = rows[(rows < 2200) | (rows > 2800)]
    values = y[rows].astype(object)
    bad = np.searchsorted(rows, 4500)
    values[bad] = "Bad"
    frame = long_table(10, op=(changes(u), u[changes(u)]), pv=(rows, values))
    with pytest.warns(wb.WorkbenchWarning, match="Bad"):
        data = wb.read(as_file(frame), "op", "pv")
    lost = np.arange(rows[rows < 2200][-1] + 1, rows[rows > 2800][0])
    assert np.flatnonzero(data.gaps).tolist() == [*lost, *range(rows[bad], rows[bad + 1])]
    assert data.u[:, 0] == pytest.approx(u[: len(data)]) and "Outages" in data.notes[-1]


def test_the_corners_of_a_swinging_door_are_joined_by_lines():
    rng = np.random.default_rng(0)
    rows = np.cumsum([0, *rng.geometric(0.1, 200)])
    y = np.cumsum(rng.standard_normal(201) * np.diff(rows, prepend=0))
    frame = long_table(1, op=(np.array([0, 700]), [1.0, 2.0]), pv=(rows, y))
    data = wb.read(frame, "op", "pv")
    assert data.y[:, 0] == pytest.approx(np.interp(data.time, rows, y))


def test_lab_values_stay_samples_in_a_history_and_through_resampling():
    rng = np.random.default_rng(0)
    u = np.cumsum(rng.standard_normal(5000))
    rows, lab = changes(u, 1.0), np.cumsum(rng.integers(200, 300, 16))
    values = rng.standard_normal(16)
    data = wb.read(long_table(60, feed=(rows, u[rows]), lab=(lab, values)), "feed", "lab")
    for each in (data, data.resample(600)):
        assert each.y[~np.isnan(each.y)] == pytest.approx(values) and not np.isnan(each.u).any()


def test_scattered_empty_cells_of_an_ordinary_log_stay_gaps():
    rng = np.random.default_rng(0)
    table = np.c_[np.arange(400), rng.standard_normal((400, 2))]
    table[:, 1:][rng.random((400, 2)) < 0.3] = np.nan
    with pytest.warns(wb.WorkbenchWarning, match="empty cells"):
        data = wb.read(pd.DataFrame(table, columns=["time", "u", "y"]), "u", "y")
    np.testing.assert_array_equal(np.c_[data.u, data.y], table[:, 1:])


@pytest.fixture
def loop():
    text = "time,OP,PV,SP,MODE\n" + "".join(
        f"2026-03-02 {k:02}:00,{k % 3},{k * k},{5 + k // 12},{'MAN' if 4 <= k < 8 else 'Cas'}\n"
        for k in range(24)
    )
    return wb.read(text.encode(), "OP", "PV", setpoints="SP", mode="MODE")


def test_setpoints_and_the_mode_follow_the_rows(loop, tmp_path):
    assert loop.mode.tolist() == [1] * 4 + [0] * 4 + [1] * 16
    assert loop[6:14].setpoints[:, 0].tolist() == [5] * 6 + [6] * 2
    assert loop.resample(7200).mode.tolist() == loop.mode[::2].tolist()
    assert loop.replace(y=-loop.y).mode is loop.mode
    assert loop.replace(u=[1, 2], y=[3, 4], sample_time=1).setpoints is None
    wb.Study(loop).save(tmp_path / "study.json")
    again = wb.Study().open(tmp_path / "study.json").data
    assert again.mode.tolist() == loop.mode.tolist()
    assert again.setpoints.tolist() == loop.setpoints.tolist()


def test_setpoints_follow_their_outputs_into_another_order():
    data = wb.Dataset([1, 2], [[1, 2], [3, 4]], setpoints=[[5, np.nan], [6, np.nan]])
    turned = data.replace(y=data.y[:, ::-1], outputs=["y2", "y1"])
    assert turned.setpoints[:, 1].tolist() == [5, 6]


def test_stretches_by_date_and_by_condition(loop):
    assert loop.between("2026-03-02 03:00", "2026-03-02T05:30").y[:, 0].tolist() == [9, 16, 25]
    assert len(loop.between(end=7200)) == 3 and loop.between(3600).start == loop.start
    assert [len(each) for each in loop.where(loop.mode == 1)] == [4, 16]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: d.between("2027-01-01"), "runs from 2026-03-02 00:00:00"),
        (lambda d: d.between("03/02/2026"), "is no date"),
        (lambda d: wb.Dataset(d.u, d.y).between("2026-03-02"), "has no dates"),
        (lambda d: d.where([1, 0]), "True or False for each of the 24 rows"),
        (lambda d: d.replace(setpoints=[1, 2]), "a column for each output"),
        (lambda d: d.replace(mode=["AUTO"] * 23 + ["sideways"]), '"sideways"'),
    ],
)
def test_mistakes_are_named(loop, call, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        call(loop)


def test_tags_above_their_descriptions_name_the_columns():
    head = "tagname\tU.F1.MV\tU.F1.PV\tU.F1.SV\ndesc\tvalve of feed\tflow of feed\twanted flow\n"
    rows = io.StringIO()
    rows.writelines(f"2026-03-02 00:00:{k:02}\t{k}\t{k * k}\t5\n" for k in range(30))
    content = (head + rows.getvalue()).encode()
    assert wb.read_table(content).columns[1:] == ("U.F1.MV", "U.F1.PV", "U.F1.SV")
    assert wb.read(content, "MV", "PV", setpoints="SV").y[-1, 0] == 841
