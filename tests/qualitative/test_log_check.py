"""Simulated logs of known plants, held against right and wrong equations."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.qualitative import examples
from sysid_workbench.qualitative.trends import Signal

ONE = """
    variable pump: 0 inf
    variable level: 0 FULL
    increasing feed: (0, 0)
    increasing drain: (0, 0)
    d(level) = feed(pump) - drain(level)
"""
TWO = ONE.replace("d(level) = feed(pump)", "d(upper) = feed(pump) - upper\nd(level) = upper")
TWO += "variable upper: 0 inf"


def lags(rng, count, pole=0.0, n=600):
    """Steps through first-order lags, with noise at about 40 dB."""
    pump = level = np.repeat(rng.uniform(1, 9, n), rng.integers(30, 60, n))[:n]
    for a in np.exp(-1 / rng.uniform(5, 10, count)):
        level = lfilter([0, 1 - a], [1, -a], level - pump[0]) + pump[0]
    noise = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(0, 0.02, n))
    return tank_log(pump, level + noise)


def tank_log(pump, level):
    return wb.Dataset(pump, level, inputs=["pump"], outputs=["level"], simulated=True)


def alarms(text, count, seeds, **settings):
    logs = (lags(np.random.default_rng(seed), count, **settings) for seed in range(seeds))
    return sum(not q.check_log(text, log).agrees for log in logs)


@pytest.mark.parametrize("seeds", [3, pytest.param(30, marks=pytest.mark.slow)])
def test_one_tank_is_too_few_for_two_and_the_truth_raises_no_alarm(seeds):
    assert alarms(ONE, 2, seeds) >= 0.9 * seeds
    assert alarms(ONE, 1, seeds) + alarms(TWO, 2, seeds) <= seeds // 30


@pytest.mark.slow
def test_coloured_noise_is_not_taken_for_a_trend():
    assert alarms(ONE, 1, 30, pole=0.5) <= 2


def test_white_noise_shows_no_trend():
    rng, time = np.random.default_rng(0), np.arange(200.0)
    signals = [Signal(time, rng.normal(size=200), [(0, 199)], None) for _ in range(100)]
    assert sum(bool(signal.trends()) for signal in signals) <= 2
    assert np.mean([signal.noise for signal in signals]) == pytest.approx(1, abs=0.05)


def test_every_trend_of_a_sine_is_true_at_some_instant():
    rng = np.random.default_rng(1)
    time = np.sort(rng.uniform(0, 12, 300))
    trends = Signal(time, np.sin(time) + rng.normal(0, 0.01, 300), [(0, 299)], None).trends()
    assert len({str(trend) for trend in trends}) == 6
    for trend in trends:
        t = np.linspace(time[trend.first], time[trend.last], 200)
        assert ((np.cos(t) * trend.slope > 0) & (-np.sin(t) * trend.bend >= 0)).any()


def test_a_violation_is_placed_where_the_leak_begins():
    time = np.arange(300.0)
    level = 5 - 4 * np.exp(-time / 20) - np.maximum(time - 200, 0) / 100
    noisy = level + np.random.default_rng(0).normal(0, 0.01, 300)
    assert q.check_log(ONE, tank_log(np.ones(200), noisy[:200])).agrees
    (violation,) = q.check_log(ONE, tank_log(np.ones(300), noisy)).violations
    assert violation.start < 205 and 200 < violation.end < 215
    assert violation.what.startswith("level falls") and "pump is steady" in violation.what


def test_a_wrong_sign_is_found():
    log = lags(np.random.default_rng(0), 1)
    check = q.check_log(ONE, log.replace(u=10 - log.u))
    assert "after what came before" in repr(check)


def test_gaps_wild_samples_and_overflow_raise_no_alarm():
    log = lags(np.random.default_rng(0), 1)
    pump, level, now = log.u[:, 0].copy(), np.empty(600), 3.0
    for k in range(600):
        level[k], now = now, min(now + (pump[k] - now) / 8, 6.0)
    assert (level == 6).sum() > 50
    level += np.random.default_rng(1).normal(0, 0.02, 600)
    level[[50, 333]] += [3, -9]
    level[100:120] = pump[400:450] = np.nan
    check = q.check_log(ONE, tank_log(pump, level), landmarks={"FULL": 6})
    assert check.agrees and check.n_tested >= 5
    beyond = q.check_log(ONE, tank_log(pump, level), landmarks={"FULL": 5})
    assert "level is above FULL" in {each.what for each in beyond.violations}


def test_an_empty_row_parts_two_experiments():
    decay = 5 * np.exp(-np.arange(50) / 20)
    cooling = "variable y: 0 inf\nd(y) = -y"
    assert not q.check_log(cooling, wb.Dataset(None, np.r_[decay, decay])).agrees
    assert q.check_log(cooling, wb.Dataset(None, np.r_[decay, np.nan, decay])).agrees


def test_regions_are_followed():
    heat = np.r_[np.arange(30.0), np.tile(np.r_[np.arange(30, 10, -1), np.arange(10, 30)], 2)]
    log = wb.Dataset(None, heat, outputs=["heat"])
    heater = "variable heat: 0 LOW HIGH inf\nconstant gain: 0 inf\nd(heat) = gain\n"
    switch = "enter off: heat == HIGH\nregion off\nd(heat) = -gain\nenter main: heat == LOW"
    assert not q.check_log(heater, log).agrees
    assert q.check_log(heater + switch, log, landmarks={"LOW": 10, "HIGH": 30}).agrees


@pytest.mark.parametrize(
    ("final", "lag", "shown", "begun"),
    [(0.6, 20, ["below FULL"], 2), (0.6, 400, [], 3)],
)
def test_which_behaviour_a_bathtub_shows(final, lag, shown, begun):
    amount = final * (1 - np.exp(-np.arange(200) / lag))
    amount += np.random.default_rng(0).normal(0, 0.003, 200)
    log = wb.Dataset(np.ones(200), amount, inputs=["inflow"], outputs=["amount"])
    check = q.check_log(examples.bathtub(), log, landmarks={"FULL": 1})
    assert (len(check.shown), len(check.begun)) == (len(shown), begun)
    assert all(f"amount rises, and settles {where}." in check.sentences for where in shown)


@pytest.mark.parametrize(("peak", "passes"), [(40, False), (90, True)])
def test_thresholds_pick_the_behaviours_of_a_dose(peak, passes):
    log = wb.examples.thiamine.dose(peak)
    known = {"Th*": 60, "ThPP*": 160}
    check = q.check_log(examples.thiamine(), log, landmarks=known, noise={"ThPP": 1.0})
    assert 0 < len(check.shown) < 72
    for number in check.shown:
        magnitudes = {str(state["ThPP"].declared) for state in check.tree.behaviours[number]}
        assert ("ThPP*..inf" in magnitudes) == passes


def test_a_restless_input_tests_nothing():
    rng = np.random.default_rng(0)
    pump = rng.uniform(1, 9, 200)
    assert "hardly tests" in repr(
        q.check_log(ONE, tank_log(pump, lfilter([0, 1], [1, -0.5], pump)))
    )


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (ONE.replace("level", "depth"), {}, "No variable is named after an output"),
        (ONE.replace("variable pump", "constant pump"), {}, '"pump" is declared constant'),
        (ONE, {"landmarks": {"TOP": 1}}, 'No landmark is named "TOP"'),
        (ONE, {"landmarks": {"FULL": -1}}, "must rise in the order 0 FULL"),
        (ONE, {"noise": 0.1}, "noise must give a finite number for each name"),
        (ONE, {"noise": {"pump": 0.1}}, 'not 0.1 for "pump"'),
    ],
)
def test_bad_input_is_named(text, settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        q.check_log(text, lags(np.random.default_rng(0), 1), **settings)


def test_a_short_log_is_refused():
    with pytest.raises(wb.WorkbenchError, match="at least 8"):
        q.check_log(ONE, tank_log(np.ones(5), np.arange(5.0)))


def test_a_channel_that_no_variable_is_named_after_is_reported():
    log = lags(np.random.default_rng(0), 2)
    assert q.check_log(ONE, log).unmatched == ()
    misspelt = q.check_log(ONE.replace("pump", "Pump"), log)
    assert misspelt.agrees and misspelt.unmatched == ("pump",)
    assert 'No variable is named "pump"' in misspelt.sentences[1]


def test_a_violation_is_placed_on_a_clock_far_from_zero():
    rising = wb.Dataset(None, 1.0 + np.arange(20), time=1.7e9 + np.arange(20))
    check = q.check_log("variable y: 0 inf\nd(y) = -y", rising)
    assert check.sentences[1].startswith("From 1700000000 to 17000000")
    assert "a sign or a landmark is wrong" in check.sentences[-1]
