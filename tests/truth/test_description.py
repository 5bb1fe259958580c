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
    assert np.median(errors) < 0.04 and max(errors) < 0.2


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
