"""The monitor, on a simulated lag of ten samples whose faults are known."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings(
    "ignore::sysid_workbench.WorkbenchWarning", "error::RuntimeWarning"
)
SIGMA, LINEAR = 0.05, wb.MultiModel(n_models=1, na=1, nb=1, nk=1)


def lag(u, pole=0.9):
    return lfilter([0, 1 - pole], [1, -pole], u, axis=0)


def during(k, first, stop=np.inf):
    return (k >= first) & (k < stop)


def record(n, seed, plant=lambda u, k: lag(u)):
    """With coloured noise, an input about 40, and a sample every 2 s."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, n // 20 + 1), 20)[:n]
    noise = 0.6 * SIGMA * lfilter([1], [1, -0.8], rng.standard_normal(n))
    y = 7 + plant(u, np.arange(n)) + noise
    return wb.Dataset(40 + u, y, 2.0, inputs=["valve"], outputs=["flow"], units={"time": "s"})


@pytest.fixture(scope="module")
def model():
    return LINEAR.fit(record(1000, 0))


@pytest.fixture(scope="module")
def learned(model):
    return model.monitor(record(3000, 1))


@pytest.fixture
def monitor(learned):
    return copy.deepcopy(learned)


@pytest.fixture(scope="module")
def two_faults():
    return record(
        2200, 2, lambda u, k: lag(u * (1 + 0.5 * during(k, 300, 1200))) + during(k, 800, 1700)
    )


def test_a_healthy_record_gives_an_empty_table(monitor):
    alarms = monitor.run(record(1000, 3))
    assert alarms.empty and list(alarms)[:4] == ["row", "time", "cause", "onset"]
    assert monitor.faults == [] and "no fault" in repr(monitor)


@pytest.mark.parametrize(
    ("cause", "size", "plant"),
    [
        ("gain", -0.5, lambda u, k: lag(u * (1 - 0.5 * (k >= 300)))),
        ("gain", 0.5, lambda u, k: lag(u + 0.5 * (u + 40) * (k >= 300))),
        ("offset", 0.5, lambda u, k: lag(u) + 0.5 * (k >= 300)),
        ("offset", -0.5, lambda u, k: lag(u - 0.5 * (k >= 300))),
        ("dynamics", 20, lambda u, k: np.where(k >= 300, lag(u, 0.95), lag(u))),
        (
            "noise",
            5,
            lambda u, k: lag(u) + (k >= 300) * np.random.default_rng(0).normal(0, 0.12, 700),
        ),
    ],
)
def test_a_clear_fault_is_named_with_its_onset_and_size(monitor, cause, size, plant):
    alarm = monitor.run(record(700, 4, plant)).iloc[0]
    assert (alarm.cause, alarm.output, alarm.time) == (cause, "flow", 2 * alarm.row)
    assert 300 < alarm.row < 500 and abs(alarm.onset - 300) < 40
    assert alarm["size"] == pytest.approx(size, rel=0.5)


def test_a_second_fault_is_told_from_a_recovery(monitor, two_faults):
    alarms = monitor.run(two_faults)
    assert list(alarms.cause) == ["gain", "offset", "recovery", "recovery"]
    assert list(alarms.detail[2:]) == ["gain", "offset"] and monitor.faults == []
    overshot = monitor.run(record(1200, 5, lambda u, k: lag(u) + (k >= 300) - 2 * (k >= 800)))
    assert list(overshot.cause) == ["offset", "offset"]


def test_steps_give_what_a_run_does(monitor, two_faults):
    u, y = two_faults.u.copy(), two_faults.y.copy()
    u[100:110], y[500:520], y[650], y[1950:2000] = np.nan, np.nan, 99.0, y[1950]
    alarms = monitor.run(two_faults.replace(u=u, y=y))
    monitor.reset()
    for row in range(len(u)):
        assert all(alarm.row == row for alarm in monitor.step(u[row], y[row]))
    assert len(alarms) >= 6 and monitor.alarms.equals(alarms)


@pytest.mark.parametrize("cut", [310, pytest.param(1500, marks=pytest.mark.slow)])
def test_a_saved_monitor_goes_on_where_it_was(monitor, two_faults, tmp_path, cut):
    whole = monitor.run(two_faults)
    monitor.run(two_faults[:cut])
    monitor.save(tmp_path / "monitor.json")
    again = wb.load(tmp_path / "monitor.json")
    assert list(again.run(two_faults[cut:]).row) == [row for row in whole.row if row >= cut]
    assert again.alarms.equals(whole)
    assert json.loads((tmp_path / "monitor.json").read_text())["format"] == 3


@pytest.mark.slow
def test_a_new_process_opens_a_monitor(monitor, tmp_path):
    monitor.save(tmp_path / "monitor.json")
    code = "import sysid_workbench as wb; assert wb.load('monitor.json').step(40.0, 7.0) == []"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_gaps_and_wild_samples_raise_nothing(monitor):
    data = record(1500, 6)
    u, y = data.u.copy(), data.y.copy()
    u[:3] = u[300:450] = u[600::47] = y[800:1000] = np.nan
    y[[200, 1100, 1300, 1301]] += 3
    assert monitor.run(data.replace(u=u, y=y)).empty
    assert monitor.step({"valve": np.nan}) == []


def test_a_dead_sensor_and_an_input_out_of_range_come_and_go(monitor):
    data = record(1200, 7, lambda u, k: lag(np.where(during(k, 700, 800), 2, u)))
    u, y = data.u.copy(), data.y.copy()
    y[300:400], u[700:800] = 0.0, 42.0
    alarms = monitor.run(data.replace(u=u, y=y))
    assert list(alarms.cause) == ["dead sensor", "recovery", "range", "recovery"]
    assert list(alarms.onset) == [300, 400, 700, 800] and alarms.input[2] == "valve"


@pytest.mark.parametrize("role", ["input", "output"])
def test_a_channel_that_gives_no_more_values_is_dead(monitor, role):
    data = record(1200, 7)
    u, y = data.u.copy(), data.y.copy()
    (u if role == "input" else y)[300:900] = np.nan
    data, name = data.replace(u=u, y=y), {"input": "valve", "output": "flow"}[role]
    monitor.run(data[:500])
    assert monitor.faults == []
    for sample in zip(u[500:800], y[500:800], strict=True):
        monitor.step(*sample)
    assert monitor.faults == [(name, "dead sensor")]
    monitor.run(data[800:])
    alarms = monitor.alarms
    assert list(alarms.cause) == ["dead sensor", "recovery"] and set(alarms[role]) == {name}
    assert list(alarms.onset) == [300, 900] and monitor.faults == []
    assert monitor.run(data).equals(alarms)


@pytest.mark.parametrize("thaw", [900, 1100])
def test_a_sensor_that_freezes_and_falls_silent_dies_and_recovers_once(monitor, thaw):
    data = record(1300, 7)
    y = data.y.copy()
    y[300:thaw] = y[300]
    y[400:900] = np.nan
    alarms = monitor.run(data.replace(y=y))
    assert list(alarms.cause) == ["dead sensor", "recovery"] and list(alarms.onset) == [300, thaw]


@pytest.mark.slow
def test_the_path_is_named_whatever_the_order_of_the_channels():
    def two_by_two(n, seed, change=0.0):
        rng = np.random.default_rng(seed)
        u = np.repeat(rng.uniform(-1, 1, (n // 10, 2)), 10, axis=0)
        gain = 1 + change * (np.arange(n) >= 300)
        y = lag(np.c_[u[:, 0], u[:, 0] - gain * u[:, 1]], 0.8) + rng.normal(0, 0.03, (n, 2))
        return wb.Dataset(u, y * [1, 1000], inputs=["a", "b"], outputs=["p", "q"])

    monitor, data = (
        LINEAR.fit(two_by_two(400, 0)).monitor(two_by_two(1000, 1)),
        two_by_two(600, 2, 0.4),
    )
    turned = wb.Dataset(data.u[:, ::-1], data.y[:, ::-1], inputs=["b", "a"], outputs=["q", "p"])
    assert monitor.run(turned)[["cause", "input", "output"]].values.tolist() == [["gain", "b", "q"]]


@pytest.mark.slow
def test_an_integrator_that_drifts_from_its_model_is_healthy():
    def tank(n, seed, change=0.0):
        return record(n, seed, lambda u, k: np.cumsum(0.05 * u * (1 + change * (k >= 1500))))

    monitor = LINEAR.fit(tank(600, 0)).monitor(tank(1500, 1))
    alarms = monitor.run(tank(2000, 2, 0.6))
    assert alarms.cause[0] == "gain" and alarms.row[0] > 1500


@pytest.mark.slow
def test_a_committee_and_several_healthy_records(model):
    committee = wb.Committee((model, LINEAR.fit(record(300, 8)), model), model)
    monitor = committee.monitor([record(600, 9), record(600, 10)])
    assert list(monitor.run(record(600, 11, lambda u, k: lag(u) + (k >= 300))).cause) == ["offset"]


def test_an_unstable_plant_is_watched_through_its_predictions():
    def loop(n, seed, change=0.0):
        rng, u, y = np.random.default_rng(seed), np.zeros(n), np.zeros(n + 1)
        for k, setpoint in enumerate(np.repeat(rng.uniform(-1, 1, n // 20), 20)):
            u[k] = 3 * (setpoint - y[k])
            y[k + 1] = 1.1 * y[k] + 0.1 * (1 + change * (k >= 300)) * u[k] + rng.normal(0, 0.01)
        return wb.Dataset(u, y[:-1])

    model = wb.MultiModel(n_models=1, na=1, nb=1, nk=1, structure="narx").fit(loop(400, 0))
    alarms = model.monitor(loop(1000, 1)).run(loop(600, 2, 0.3))
    assert alarms.cause[0] == "gain" and alarms.row[0] > 300


def test_known_regimes_are_named(model, tmp_path):
    weak = LINEAR.fit(record(500, 12, lambda u, k: 0.5 * lag(u)))
    monitor = model.monitor(record(1000, 1), {"fouled": weak})
    gain = np.repeat([1, 0.5, 1, -4], 500)
    data = record(2000, 13, lambda u, k: gain * lag(u))
    monitor.run(data[:1000])
    assert monitor.regime == "fouled" and monitor.validities["fouled"] > 0.6
    assert sum(monitor.validities.values()) == pytest.approx(1)
    monitor.save(tmp_path / "monitor.json")
    alarms = wb.load(tmp_path / "monitor.json").run(data[1000:])
    named = alarms.detail[alarms.cause == "regime"]
    assert (named.iloc[0], named.iloc[-1]) == ("healthy", "unknown")


def test_bad_input_is_refused_with_its_cause(model, monitor):
    data = record(300, 14)
    other = LINEAR.fit(data.replace(outputs=["level"]))
    for call, message in [
        (lambda: model.monitor(data[:50]), "at least 100"),
        (lambda: model.monitor(data.y), "Give a Dataset"),
        (lambda: model.monitor(data.replace(y=0 * data.y)), '"flow" stands still'),
        (lambda: model.monitor(data.replace(u=np.nan * data.u)), 'no values of "valve"'),
        (lambda: model.monitor(data, [model]), "models by name"),
        (lambda: model.monitor(data, {"healthy": model}), "Choose another"),
        (lambda: model.monitor(data, {"worn": 3}), "needs a fitted model"),
        (lambda: model.monitor(data, {"worn": other}), "channels valve, flow"),
        (lambda: monitor.run(data.resample(4)), "sample time 4"),
        (lambda: monitor.step([1, 2], 7.0), "one finite number for each of: valve"),
        (lambda: monitor.regime, "knows no regimes"),
        (lambda: wb.plots.plot_alarms(data, []), "monitor.run"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            call()


def test_the_plot_names_each_cause(monitor, two_faults):
    figure = wb.plots.plot_alarms(two_faults, monitor.run(two_faults))
    labels = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert labels == ["gain", "offset", "recovery"]


@pytest.mark.slow
def test_false_alarms_are_rare_and_small_faults_are_named():
    plants = {
        "gain": lambda u, k: lag(u * (1 + 0.2 * (k >= 300))),
        "offset": lambda u, k: lag(u) + 3 * SIGMA * (k >= 300),
    }
    false, right = 0, dict.fromkeys(plants, 0)
    for seed in range(30):
        monitor = LINEAR.fit(record(1000, [seed, 0])).monitor(record(3000, [seed, 1]))
        false += len(monitor.run(record(20_000, [seed, 2])))
        for cause, plant in plants.items():
            alarms = monitor.run(record(490, [seed, 3], plant))  # τ is 9.5 samples.
            right[cause] += list(alarms.cause[:1]) == [cause]
    assert false < 15 and min(right.values()) >= 22
