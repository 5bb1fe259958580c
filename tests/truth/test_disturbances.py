"""Simulated plants of known gain, under the disturbances that mislead a plain fit."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow

B, A = [0, 0, 0, -0.12, -0.06], np.poly([0.8, 0.55])
GAIN = sum(B) / sum(A)
SEEDS = range(5)
GIVEN = wb.MultiModel(na=2, nb=2, nk=3, n_models=1)


def gain(model):
    return model.gains().iloc[0]


def error(models):
    return np.median([abs(gain(model).value / GAIN - 1) for model in models])


@pytest.fixture(params=["identify", "bare", "given"])
def fit(request, quick):
    return {"identify": quick, "bare": wb.MultiModel().fit, "given": GIVEN.fit}[request.param]


@pytest.fixture
def records(pulses):
    def make(disturb, noise=0.02):
        for seed in SEEDS:
            rng, u = np.random.default_rng(seed), pulses(seed)
            x = lfilter(B, A, u)
            y = 70 + x + noise * x.std() * rng.standard_normal(len(x))
            yield wb.Dataset(u + 5, disturb(y, x.std(), rng))

    return make


def test_a_ramp_is_drift_and_not_the_plant(fit, records):
    data = list(records(lambda y, size, rng: y - np.linspace(0, size, len(y))))
    models = [fit(each) for each in data]
    assert error(models) < 0.02
    for model, each in zip(models, data, strict=True):
        assert model.findings.drifting == ("y",) and "Drift" in str(model)
        assert each.y.min() - 1 < model.simulate(each.u)[0, 0] < each.y.max() + 1


def test_a_random_walk(fit, records):
    data = records(lambda y, size, rng: y + np.cumsum(0.03 * size * rng.standard_normal(len(y))))
    assert error(map(fit, data)) < 0.05


def test_noise_as_large_as_the_signal(quick, records):
    assert error(map(quick, records(lambda y, size, rng: y, noise=1.0))) < 0.06


def test_wild_samples(fit, records):
    def spoil(y, size, rng):
        return y + 5 * size * rng.standard_normal(len(y)) * (rng.random(len(y)) < 0.03)

    assert error(map(fit, records(spoil))) < 0.01


def test_a_dropout_is_left_out_and_reported(fit, records):
    data = records(lambda y, size, rng: np.where(np.arange(len(y)) // 12 == 30, 0.0, y))
    models = [fit(each) for each in data]
    assert error(models) < 0.01
    assert all(model.findings.wild == tuple(range(360, 372)) for model in models)
    assert "rows 360, 361" in str(models[0])


def test_clean_records_lose_no_rows(coupled):
    recipe = wb.MultiModel(n_models=1, structure="narx")
    assert not any(recipe.fit(coupled(1000, seed)).findings.wild for seed in range(10))


@pytest.mark.parametrize("row", [0, 120, 199])
def test_one_wild_row_does_not_harm_an_update(records, row):
    first, second, third, *_ = records(lambda y, size, rng: y)
    model, y = GIVEN.fit(first), second.y[:200].copy()
    y[row] = -999
    with pytest.warns(wb.WorkbenchWarning, match=f"1 wild sample was left out, in row {row}"):
        updated = model.update(second[:200].replace(y=y))
    assert updated.score(third).free_run.fit > model.score(third).free_run.fit - 0.2


@pytest.mark.parametrize(
    "recipe",
    [
        wb.NeuralModel(structure="noe", layers=(3,), nk=3, restarts=3),
        wb.FuzzyModel(na=2, nb=2, nk=3),
    ],
    ids=lambda recipe: recipe.name,
)
def test_other_families_take_drift_as_noise_too(recipe, records):
    data = next(records(lambda y, size, rng: y + np.linspace(0, 2 * size, len(y))))
    model = recipe.fit(data)
    assert model.findings.drifting == ("y",)
    assert gain(model).value == pytest.approx(GAIN, rel=0.1)
