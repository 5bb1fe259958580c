"""Recipes with no settings, on simulated plants where a fixed form does badly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow

A = np.poly([0.85, 0.5])
PLANTS = {
    "static": lambda u: 4 - 3 * u,
    "delayed": lambda u: lfilter([0] * 11 + [0.1, 0.05], A, u),
    "integrator": lambda u: lfilter([0, 0.05], [1, -1], u),
}


@pytest.fixture(params=[wb.MultiModel(), wb.NeuralModel(), wb.FuzzyModel()], ids=lambda r: r.name)
def recipe(request):
    return request.param


def record(plant, u, seed):
    y = plant(u)
    return wb.Dataset(u, y + 0.005 * y.std() * np.random.default_rng(seed).standard_normal(len(y)))


@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
def test_a_linear_plant_is_fitted_to_its_noise(recipe, plant, pulses):
    train, test = (record(plant, pulses(seed), seed) for seed in (0, 1))
    assert recipe.fit(train).score(test).free_run.fit[0] > 98.5


def test_two_levels_give_a_straight_line_between_them(recipe, pulses):
    def plant(u):
        return lfilter([0, 0.1, 0.05], A, u)

    train = record(plant, wb.signals.prbs(1000, -1, 1, hold=6, seed=0), 0)
    for each in (recipe, wb.MultiModel(n_models=1, local_model="polynomial")):
        model = each.fit(train)
        assert model.steady_state(0.0) == pytest.approx(0, abs=0.05)
        assert model.score(record(plant, pulses(1), 1)).free_run.fit[0] > 97


def test_a_nonlinear_plant_gets_a_nonlinear_model(recipe, pulses):
    def plant(u):
        return lfilter([0, 0.3], [1, -0.8], np.tanh(2.5 * u))

    train, test = (record(plant, pulses(seed, 600), seed) for seed in (0, 1))
    model = recipe.fit(train)
    assert model.family.name == recipe.name
    assert model.score(test).free_run.rmse < 0.6 * model.baseline.score(test).free_run.rmse


def test_a_setting_is_obeyed_even_at_its_default(pulses, tmp_path):
    data = record(PLANTS["static"], pulses(0, 200), 0)
    assert wb.MultiModel(clusterer="fcm").fit(data).n_models == 3
    assert replace(wb.MultiModel(), seed=1).fit(data).n_models == 1
    model = wb.NeuralModel(layers=(4, 4)).fit(data)
    assert model.description == "4 + 4 tanh units; elman network"
    model.save(tmp_path / "model.json")
    assert not wb.load(tmp_path / "model.json").recipe.bare
    assert "linear" in wb.NeuralModel().fit(data).notes[0]
