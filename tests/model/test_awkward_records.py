"""Records that are awkward but ordinary, for each family."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow

FITS = {
    "multimodel": wb.MultiModel().fit,
    "perceptron": wb.NeuralModel(structure="noe", layers=(2,), restarts=1).fit,
    "fuzzy": wb.FuzzyModel().fit,
    "identify": lambda data: wb.identify(data, "quick", progress=False, n_jobs=1).best,
}


def plant(seed, n=400, hold=10, numerator=(0, 0.2), pole=0.8):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, n // hold), hold)
    return wb.Dataset(u, lfilter(numerator, [1, -pole], u) + 0.01 * rng.normal(size=n))


@pytest.mark.filterwarnings("ignore:The closest fit")
@pytest.mark.parametrize("numerator", [(0, 0.2), (1, -0.5)])
def test_a_narmax_predictor_is_stable_on_new_data(numerator):
    for seed in range(8):
        train, test = plant(seed, 200, numerator=numerator), plant(99, numerator=numerator)
        narmax, narx = (
            wb.MultiModel(structure=name).fit(train).score(test).one_step.rmse[0]
            for name in ("narmax", "narx")
        )
        assert narmax < 2 * narx


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_slow_sensor_is_taken_as_it_is(fit):
    def logged(data):
        return data.replace(y=np.where(np.arange(len(data)) % 3, np.nan, data.y[:, 0]))

    train, test = (logged(plant(seed, 900, 30, (0, 0.05), 0.95)) for seed in (0, 1))
    assert fit(train).score(test).free_run.fit[0] > 85


def test_a_slow_input_is_named():
    data = plant(0)
    with pytest.raises(wb.WorkbenchError, match=r'"u" never has values in two rows.*resample'):
        wb.MultiModel().fit(data.replace(u=np.where(np.arange(400) % 3, np.nan, data.u[:, 0])))


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_spike_is_reported(fit):
    data = plant(0, 200)
    with pytest.warns(wb.WorkbenchWarning) as caught:
        fit(data.replace(y=np.where(np.arange(200) == 50, 30, data.y[:, 0])))
    assert any("1 wild sample was left out, in row 50" in str(w.message) for w in caught)


def test_one_early_step_is_enough_for_a_linear_plant():
    def step_test(at, size):
        u = size * (np.arange(300) >= at)
        noise = 0.002 * np.random.default_rng(at).normal(size=300)
        return wb.Dataset(u, lfilter([0] * 12 + [0.05], [1, -0.95], u) + noise)

    assert FITS["identify"](step_test(21, 1.0)).score(step_test(100, 0.7)).free_run.fit[0] > 90


@pytest.mark.parametrize("hold", [1, 10])
def test_delays_of_hundreds_of_samples_are_found(hold):
    first, second = (plant(d, 2000, hold, [0] * d + [0.2]) for d in (60, 250))
    near = plant(0, 2000, hold)
    data = wb.Dataset(np.c_[first.u, near.u, second.u], first.y + near.y + second.y)
    model = wb.linear_baseline(data)
    assert model.recipe.nk == (60, 1, 250)
    assert model.score(data).free_run.fit[0] > 85


def test_an_unstable_plant_under_control_is_not_called_noise():
    rng = np.random.default_rng(0)
    u, y = np.zeros((2, 400))
    for k in range(1, 400):
        y[k] = 1.2 * y[k - 1] + u[k - 1] + 0.01 * rng.normal()
        u[k] = rng.normal() - 0.9 * y[k]
    model = FITS["identify"](wb.Dataset(u, y))
    assert model.findings.controlled == ("u",)
    assert model.local_models()[0].poles[0] == pytest.approx(1.2, abs=0.01)


@pytest.mark.parametrize("fit", [wb.MultiModel(n_models=1).fit, FITS["perceptron"]])
def test_a_fit_that_explains_nothing_says_so(fit):
    with pytest.warns(wb.WorkbenchWarning) as caught:
        fit(plant(0, 2000, numerator=[0.0]))
    assert any("under a tenth of the variance" in str(w.message) for w in caught)


def test_bad_options_are_named():
    for name, value in (("n_jobs", 0), ("effort", ["quick"]), ("progress", "bar")):
        with pytest.raises(wb.WorkbenchError, match=f"{name} must be"):
            wb.identify(plant(0), **{name: value})
    with pytest.raises(wb.WorkbenchError, match="progress must be"):
        wb.MultiModel().fit(plant(0), progress=True)


@pytest.mark.parametrize("delay", [1, 7])
def test_an_even_response_is_not_called_noise(delay):
    def heater(seed):
        rng = np.random.default_rng(seed)
        u = rng.uniform(-1, 1, 400)
        power = lfilter([0] * delay + [0.3], [1, -0.7], u**2)
        return wb.Dataset(u, power + 0.005 * rng.normal(size=400))

    assert FITS["identify"](heater(0)).score(heater(1)).free_run.fit[0] > 80


def test_steps_must_agree_whichever_experiment_has_no_clock():
    bare, fast, slow = (wb.Dataset(plant(0).u, plant(0).y, step) for step in (None, 2.0, 5.0))
    with pytest.raises(wb.WorkbenchError, match="sample time 5, where 2 is needed"):
        wb.MultiModel().fit([bare, fast, slow])
    assert wb.MultiModel().fit([bare, fast]).sample_time == 2


def test_the_search_says_that_one_sine_is_too_little():
    u = np.sin(0.1 * np.arange(200))
    with pytest.warns(wb.WorkbenchWarning, match="cannot determine"):
        FITS["identify"](wb.Dataset(u, lfilter([0, 0.5], [1, -0.8], u)))
