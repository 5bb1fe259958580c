"""What the description allows for beyond its forms, on simulated records of known truth."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb


def lag(tau, u):
    pole = np.exp(-1 / tau)
    return lfilter([0, 1 - pole], [1, -pole], u)


def test_the_steps_of_a_coarse_sensor_are_not_wild(seed):
    rng = np.random.default_rng(seed)
    u = lag(60, np.repeat(rng.uniform(-1, 1, 4), 200)) + 0.002 * rng.standard_normal(800)
    y = lag(30, u)
    y = np.round(y / (step := 0.3 * y.std())) * step
    y[400] += 20 * step
    model = wb.MultiModel(na=1, nb=1, nk=1, n_models=1).fit(wb.Dataset(u, y))
    assert model.findings.wild == (400,)


@pytest.mark.slow
def test_a_smooth_disturbance_does_not_take_the_plant_for_itself():
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        u = np.repeat(rng.uniform(-1, 1, 6), 250)
        smooth = lag(6, lag(6, rng.standard_normal(1500)))
        y = 2 * lag(80, lag(30, u)) + 0.1 * smooth / smooth.std()
        errors.append(abs(wb.ProcessModel().fit(wb.Dataset(u, y)).gains().value.item() / 2 - 1))
    assert np.median(errors) < 0.04 and max(errors) < 0.25


@pytest.mark.slow
def test_a_gain_s_interval_allows_for_a_slow_tail_until_a_long_test_rules_it_out():
    def gain(n, tail, seed):
        u, noise = 1.0 * (np.arange(n) >= 20), np.random.default_rng(seed).standard_normal(n)
        y = 2 * lag(15, (1 - tail) * u + tail * lag(300, u)) + 0.03 * noise
        return wb.ProcessModel().fit(wb.Dataset(u, y)).gains().iloc[0]

    brief, long = ([gain(*test, seed) for seed in range(10)] for test in ((100, 0.07), (1500, 0)))
    assert sum(each.low < 2 < each.high for each in brief) >= 8
    assert all(each.low < 2 < each.high for each in long)
    assert np.median([each.high - each.low for each in long]) < 0.16


@pytest.mark.slow
def test_a_plant_under_a_slow_load_is_followed_at_another_level():
    def day(rng, level):
        u = np.repeat(rng.choice([-1.0, 1.0], 40), 30)
        load = 2 * lag(500, rng.standard_normal(len(u)))
        return wb.Dataset(
            u, level + lag(30, lag(5, u + load)) + 0.003 * rng.standard_normal(len(u))
        )

    errors = []
    for rng in map(np.random.default_rng, range(10)):
        model, other = wb.ProcessModel().fit(day(rng, 0.0)), day(rng, 3.0)
        errors.append(model.score(other, window=100).free_run.rmse.item())
    # A load that the record makes out to be brief is expected to pass.
    assert sum(error < 0.3 for error in errors) >= 8


def room(seed, n=2000):
    """A heater with a gain of 30 under a thermostat, and the weather."""
    rng, rows = np.random.default_rng(seed), np.arange(n)
    outside = 5 + 4 * np.sin(rows / 230) + lfilter([0.05], [1, -0.995], rng.standard_normal(n))
    u, y, air, radiator, on = np.zeros(n), 0.05 * rng.standard_normal(n), 20.0, 0.5, 0
    for k in rows:
        y[k] += air
        u[k] = on = 1 if y[k] < 19.5 else 0 if y[k] > 20.5 else on
        air += (outside[k] + 30 * radiator - air) / 120
        radiator += (on - radiator) / 8
    return wb.Dataset(np.column_stack([u, outside]), y)


@pytest.mark.slow
def test_a_room_under_a_thermostat_gives_its_gain():
    gains = [wb.ProcessModel().fit(room(seed)).gains().value.iloc[0] for seed in range(20, 30)]
    assert np.median(np.abs(np.divide(gains, 30) - 1)) < 0.2


@pytest.mark.slow
def test_a_spare_input_does_not_stand_in_for_drift():
    spare = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        u = np.column_stack([np.repeat(rng.uniform(-1, 1, n), 600 // n) for n in (20, 4, 5)])
        y = lag(8, u[:, 0]) + np.linspace(0, 0.6, 600) + np.cumsum(0.003 * rng.standard_normal(600))
        model = wb.ProcessModel().fit(wb.Dataset(u, y + 0.02 * rng.standard_normal(600)))
        spare.append(np.abs(model.gains().value.iloc[1:]).max())
    assert np.median(spare) == 0 and max(spare) < 0.25


@pytest.mark.slow
def test_each_of_six_inputs_gets_its_own_path():
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        u = np.column_stack([np.repeat(rng.uniform(-1, 1, 60), 15 + j)[:900] for j in range(6)])
        gains, y = rng.uniform(0.5, 2, 6), 0.03 * rng.standard_normal(900)
        for gain, column, tau in zip(gains, u.T, rng.uniform(4, 20, 6), strict=True):
            late = np.append(np.zeros(rng.integers(20)), column)[:900]
            y += gain * lag(tau, lag(tau / 3, late))
        errors.append(np.abs(wb.ProcessModel().fit(wb.Dataset(u, y)).gains().value - gains).max())
    assert np.median(errors) < 0.05 and max(errors) < 0.25


def test_a_direct_term_against_the_gain_is_not_taken_for_a_controller(seed, pulses):
    u, noise = np.ravel(pulses(seed, 500)), np.random.default_rng(seed).standard_normal(500)
    model = wb.ProcessModel().fit(wb.Dataset(u, 2.8 * lag(10, u) - 0.8 * u + 0.05 * noise))
    assert model.gains().value.item() == pytest.approx(2, abs=0.05)
