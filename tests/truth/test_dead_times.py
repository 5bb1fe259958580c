"""Runs of models with a long dead time. All records are simulated."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow

NOISE, DELAY = 0.02, 70
RECIPES = {
    "process": wb.ProcessModel(poles=1),
    "state space": wb.StateSpaceModel(order=1, units=0, nk=DELAY + 1),
    "arx": wb.MultiModel(n_models=1, na=1, nb=1, nk=DELAY + 1),
}


def record(seed, n):
    """2·exp(-70s)/(20s + 1), which was already moving before the first row."""
    rng, pole = np.random.default_rng(seed), np.exp(-1 / 20)
    u = np.repeat(rng.uniform(-1, 1, 100), 25)
    y = lfilter([0] * (DELAY + 1) + [2 * (1 - pole)], [1, -pole], u)
    return wb.Dataset(5 + u[310:][:n], 10 + y[310:][:n] + NOISE * rng.standard_normal(n), 1.0)


@cache
def fitted(name):
    return RECIPES[name].fit(record(0, 1200))


@pytest.fixture(params=RECIPES)
def model(request):
    return fitted(request.param)


@pytest.mark.parametrize(("rows", "window"), [(400, None), (400, 20), (125, None)])
def test_the_test_error_is_the_noise(model, rows, window):
    scores = [model.score(record(seed, rows), window) for seed in range(1, 9)]
    assert max(score.free_run.rmse[0] for score in scores) < 2 * NOISE
    assert not any(score.notices for score in scores)


@pytest.mark.parametrize("rows", [1, 20, DELAY + 1])
def test_a_run_goes_on_from_its_last_measurement(model, rows):
    for data in (record(seed, 100) for seed in range(1, 6)):
        run = model.simulate(data.u, data.y[:rows])
        assert run[rows, 0] == pytest.approx(data.y[rows, 0], abs=0.25)
        assert model.stepper(data.u, data.y[:rows]).step(data.u[rows]) == pytest.approx(run[rows])


def test_a_record_shorter_than_the_dead_time_is_scored_with_a_notice(model):
    at_rest = wb.Dataset(np.full(60, 5.5), 11 + NOISE * np.random.default_rng(0).normal(size=60))
    assert model.score(at_rest).free_run.rmse[0] < 4 * NOISE
    assert "inputs from before these data" in str(model.score(at_rest))
    assert "inputs from before these data" in str(model.validate(at_rest))


def test_gaps_closer_than_the_dead_time_leave_something_to_score(model):
    u = np.full(200, 5.5)
    u[::60] = np.nan
    assert model.score(wb.Dataset(u, np.full(200, 11.0))).free_run.rmse[0] < NOISE


def test_a_study_scores_a_dead_time_of_over_half_its_test_data():
    study = wb.Study(record(0, 1200))
    study.split(0.9)
    assert study.fit(RECIPES["process"]).validation().errors().rmse[0] < 2 * NOISE


def test_a_dead_time_has_no_poles_but_at_the_origin(model):
    linear = model.linearize()
    assert linear.poles[linear.poles != 0] == pytest.approx([np.exp(-1 / 20)], abs=1e-3)
    assert np.sort(np.abs(np.linalg.eigvals(linear.A)))[-2] < 1e-9
    marks = [line for line in wb.plots.plot_poles(model).axes[0].lines if line.get_marker() == "x"]
    assert sum(len(line.get_xdata()) for line in marks) == 1


@pytest.mark.parametrize("nk", [1, 71])
def test_a_zero_near_the_origin_survives_a_dead_time(nk):
    recipe = wb.MultiModel(n_models=1, na=2, nb=2, nk=nk)
    linear = recipe.from_coefficients([[0, 1.1, -0.18, 1.0, 0.02]]).linearize()
    assert linear.poles == pytest.approx([0.9, 0.2, *[0] * (nk - 1)])
    assert linear.zeros == pytest.approx([-0.02])


def test_two_dead_times_into_one_output_add_no_poles():
    recipe = wb.MultiModel(n_models=1, na=2, nb=3, nk=[60, 75])
    u = np.random.default_rng(0).standard_normal((600, 2))
    pushed = lfilter([0] * 60 + [1, 0.3], 1, u[:, 0]) + lfilter([0] * 75 + [1, 0, 2], 1, u[:, 1])
    poles = recipe.fit(wb.Dataset(u, lfilter([1], [1, -1.4, 0.45], pushed))).linearize().poles
    assert poles[poles != 0] == pytest.approx([0.9, 0.5], abs=1e-3)


def test_an_impulse_response_model_does_not_ring():
    recipe = wb.MultiModel(n_models=1, na=0, nb=60, nk=1)
    pulse = np.append([1e-3, -1e-3, 1e-3, 0], 0.2 * 0.9 ** np.arange(56))
    model = recipe.from_coefficients([[0, *pulse]])
    assert not model.linearize().poles.any()
    assert "Time constants" not in str(model) and "dead time 4 samples" in str(model)


@pytest.mark.parametrize("name", ["state space", "arx"])
def test_the_printed_dead_time_is_theta(name):
    gain, lags = fitted(name).headline[1:3]
    assert gain.endswith(f"dead time {DELAY}")
    assert float(lags.removeprefix("Time constants:")) == pytest.approx(20, abs=0.2)
    assert fitted(name).process_summary(points=1)["theta"][0] == pytest.approx(DELAY, abs=0.1)


def test_theta_is_the_same_everywhere_for_a_smooth_input():
    fine = lfilter([1], np.poly([0.98] * 2), np.random.default_rng(0).standard_normal(8000))
    y = lfilter([0] * 43 + [0.005, 0.005], [1, -0.99], fine)
    model = wb.ProcessModel(poles=1).fit(wb.Dataset(fine[::10], y[::10], 1.0, held=False))
    thetas = model.values()["theta"], model.process_summary(points=1)["theta"][0]
    assert thetas == pytest.approx((4.3, 4.3), abs=0.1)
