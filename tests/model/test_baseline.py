import pickle

import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb


def delayed_plant(delays, n=3000):
    """An ARX plant of order two, with two lags of each input."""
    rng = np.random.default_rng(0)
    u = rng.normal(size=(n, len(delays)))
    drive = sum(signal.lfilter([0] * d + [1, 0.6], 1, u[:, j]) for j, d in enumerate(delays))
    return wb.Dataset(u, signal.lfilter([1], [1, -1.5, 0.7], drive + 0.1 * rng.normal(size=n)))


@pytest.mark.parametrize("delays", [(0,), (25,), (1, 7, 0, 12)])
def test_orders_and_delays_are_found(delays):
    recipe = wb.linear_baseline(delayed_plant(delays)).recipe
    assert (recipe.na, recipe.nb, recipe.nk) == ((2,), (2,) * len(delays), delays)


def test_short_experiments_and_gaps_leave_enough_rows():
    data = delayed_plant((2,))
    model = wb.linear_baseline([data[i : i + 60] for i in range(0, 3000, 100)])
    assert (model.recipe.na, model.recipe.nk) == ((2,), (2,))
    assert wb.linear_baseline(data[:12]).n_parameters < 8


def test_irregular_records_get_a_baseline():
    time = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 300))
    data = wb.Dataset(np.sin(time / 9), np.sin(time / 9 - 0.5), time=time, held=False)
    assert wb.linear_baseline(data).score(data).free_run.fit[0] > 90


def test_a_model_sent_to_another_process_leaves_its_data_behind():
    data = delayed_plant((1,), 20_000)
    model = wb.MultiModel(n_models=1, structure="narx").fit(data)
    assert len(pickle.dumps(model)) < data.y.nbytes / 10


def step_test(at, delay, size=1.0):
    u = size * (np.arange(300) >= at)
    noise = 0.002 * np.random.default_rng(at).normal(size=300)
    return wb.Dataset(u, signal.lfilter([0] * delay + [0.05], [1, -0.95], u) + noise)


@pytest.mark.parametrize("delay", [1, 12])
@pytest.mark.parametrize("at", [1, 10, 21, 60])
@pytest.mark.parametrize("sizes", [[1.0], [1.0, -2.0, 0.5]])
def test_an_early_step_shows_its_delay(at, delay, sizes):
    model = wb.linear_baseline([step_test(at, delay, size) for size in sizes])
    assert model.recipe.nk == (delay,)
    assert model.score(step_test(100, delay, 0.7)).free_run.fit[0] > 90
