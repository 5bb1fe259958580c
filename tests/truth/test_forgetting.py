"""A short memory must not spoil a right model of a plant that has not changed."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

NOISE = 0.02


def record(rng, n, amplitude, curved):
    u = 0.4 * (1 - amplitude) + amplitude * np.repeat(rng.uniform(-1, 1, n // 10), 10)
    x = lfilter([0, 0.06, 0.04], [1, -1.4, 0.5], np.r_[np.full(100, u[0]), u])[100:]
    return wb.Dataset(u, (np.tanh(1.3 * x) + 0.2 * x if curved else x) + rng.normal(0, NOISE, n))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "curved"),
    [
        (wb.MultiModel(n_models=3, na=2, nb=2, nk=1), True),
        (wb.MultiModel(n_models=1, na=4, nb=4, nk=1), False),
        (wb.StateSpaceModel(order=2), False),
    ],
    ids=["local models", "spare poles", "state space"],
)
def test_weak_data_leave_the_whole_range_right(recipe, curved):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model, test = recipe.fit(record(rng, 600, 1, curved)), record(rng, 400, 1, curved)
        for amplitude in (0.1, 0.3):
            updated = model.update(record(rng, 1000, amplitude, curved), forgetting=0.95)
            ratios.append(updated.score(test).free_run.rmse[0] / model.score(test).free_run.rmse[0])
    assert np.median(ratios) < 1.5 and np.quantile(ratios, 0.9) < 3


@pytest.mark.slow
def test_a_state_space_model_follows_a_gain_in_small_batches():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model = wb.StateSpaceModel(order=2).fit(record(rng, 600, 1, False))
        later, test = (record(rng, n, 0.3, False) for n in (600, 400))
        later, test = (each.replace(y=1.3 * each.y) for each in (later, test))
        for first in range(0, 600, 20):
            model = model.update(later[first : first + 20], forgetting=0.98)
        assert model.score(test).free_run.rmse[0] < 3 * NOISE
