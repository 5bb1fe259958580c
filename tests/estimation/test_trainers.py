import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

PLAIN = wb.plugin("local_model", "linear", constant=False)


def arx_data(n=300, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    u, e = rng.standard_normal((2, n))
    return wb.Dataset(u, lfilter([0, 0.5], [1, -0.8], u) + lfilter([noise], [1, -0.8], e))


def first_order(**settings):
    return wb.MultiModel(na=1, nb=1, n_models=1, local_model=PLAIN, **settings)


def theta_of(model):
    return model.system.parameters["local model 1"].values


def scaled(model, data):
    record = model.channels.record([data])
    return record.u[:, 0], record.y[:, 0]


def test_least_squares_equals_lstsq():
    data = arx_data()
    model = first_order(structure="narx", trainer=wb.trainer("least_squares", ridge=0)).fit(data)
    u, y = scaled(model, data)
    expected = np.linalg.lstsq(np.c_[y[:-1], u[:-1]], y[1:])[0]
    np.testing.assert_allclose(theta_of(model), expected, rtol=1e-10)


@pytest.mark.parametrize("forgetting", [1.0, 0.95])
@pytest.mark.parametrize("structure", ["narx", "noe", "narmax"])
def test_rls_equals_the_papers_recursion(structure, forgetting):
    data = arx_data()
    model = first_order(structure=structure, trainer=wb.trainer("rls", forgetting=forgetting)).fit(
        data
    )
    u, y = scaled(model, data)
    n = 2 + (structure == "narmax")
    theta, a, fed, error = np.zeros(n), 100 * np.eye(n), y[0], 0.0
    for k in range(1, len(y)):
        phi = np.array([fed, u[k - 1], error])[:n]
        error = y[k] - phi @ theta
        gain = a @ phi / (forgetting + phi @ a @ phi)
        theta = theta + gain * error
        a = (a - np.outer(gain, phi @ a)) / forgetting
        fed = phi @ theta if structure == "noe" else y[k]
    np.testing.assert_allclose(theta_of(model), theta, rtol=1e-4 if forgetting < 1 else 1e-9)


def test_rls_of_two_outputs_equals_a_ridge_regression(coupled):
    data = coupled()
    model = first_order(structure="narx", trainer="rls").fit(data)
    record = model.channels.record([data])
    phi = np.c_[record.y[:-1], record.u[:-1]]
    expected = np.linalg.solve(phi.T @ phi + np.eye(4) / 100, phi.T @ record.y[1:])
    np.testing.assert_allclose(theta_of(model), expected.T.ravel(), atol=1e-10)


def test_forgetting_survives_a_long_rest():
    data = arx_data(noise=0.0)
    model = first_order(structure="narx").fit(data)
    rested = model.update(wb.Dataset(np.zeros(50_000), np.zeros(50_000)), forgetting=0.9)
    np.testing.assert_allclose(theta_of(rested.update(data)), theta_of(model), atol=1e-6)


@pytest.mark.parametrize("name", ["lm", "adam", "adaptive_step"])
def test_output_error_training_removes_the_bias_of_output_noise(name):
    clean = arx_data(600, noise=0.0)
    data = clean.replace(y=clean.y + 0.4 * np.random.default_rng(1).standard_normal((600, 1)))
    trainer = wb.trainer(name) if name == "lm" else wb.trainer(name, epochs=400)
    assert theta_of(first_order(structure="narx").fit(data))[0] < 0.7
    assert theta_of(first_order(trainer=trainer).fit(data))[0] == pytest.approx(0.8, abs=0.02)


def test_backpropagation_equals_the_papers_rule_with_constant_contexts():
    data = wb.examples.sine.experiment()[0][:50]
    settings = {"layers": (2,), "activation": "sigmoid", "output": "sigmoid", "bias": False}
    start, model = (
        wb.NeuralModel(
            **settings, restarts=1, hold_back=0, trainer=wb.trainer("backprop", rate=rate, epochs=1)
        ).fit(data)
        for rate in (1e-300, 0.2)
    )
    w = start.system.parameters["layer 1"].values.reshape(2, 3).copy()
    v, h = start.system.parameters["output layer"].values.copy(), np.zeros(2)
    for u, y in zip(*scaled(model, data), strict=True):
        x = np.r_[u, h]
        h = 1 / (1 + np.exp(-w @ x))
        out = 1 / (1 + np.exp(-v @ h))
        delta = (y - out) * out * (1 - out)
        w += 0.2 * np.outer(delta * v * h * (1 - h), x)
        v += 0.2 * delta * h
    np.testing.assert_allclose(model.system.parameters["layer 1"].values, w.ravel(), atol=1e-12)
    np.testing.assert_allclose(model.system.parameters["output layer"].values, v, atol=1e-12)


@pytest.mark.parametrize(
    "recipe",
    [
        wb.MultiModel(structure="narx"),
        wb.MultiModel(n_models=2),
        wb.MultiModel(structure="narmax", trainer=wb.trainer("rls", forgetting=0.999)),
        wb.MultiModel(structure="parallel", validity="simple"),
        wb.NeuralModel(layers=(3,), restarts=1),
    ],
    ids=lambda recipe: recipe.structure.name,
)
def test_updating_with_two_halves_equals_updating_with_the_whole(recipe, coupled):
    model, more = recipe.fit(coupled()), coupled(seed=1)
    first, second = more.split(0.5)
    before, whole = model.predict(more), model.update(more).predict(more)
    np.testing.assert_allclose(model.update(first).update(second).predict(more), whole, atol=1e-9)
    np.testing.assert_array_equal(model.predict(more), before)
    assert np.nanmax(np.abs(whole - before)) > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(0, 24, 3))
def test_an_update_never_spoils_a_model_on_the_new_samples(coupled, seed):
    recipe = wb.MultiModel(n_models=5, na=2, nb=2, nk=1, validity="softmax", noise="none")
    model, more = recipe.fit(coupled(seed=seed)), coupled(seed=seed + 1)
    before, after = (m.score(more).free_run.rmse.sum() for m in (model, model.update(more)))
    assert after < 1.1 * before


def test_an_update_from_another_experiment_takes_no_lags_from_the_last():
    model = first_order(structure="narx").fit(arx_data(noise=0.0))
    updated = model.update(arx_data(noise=0.0, seed=1)).update(arx_data(noise=0.0, seed=2))
    np.testing.assert_allclose(theta_of(updated), theta_of(model), atol=1e-9)


def test_an_update_comes_close_to_fitting_everything_at_once():
    train, test = wb.examples.tanks.experiment()
    first, second = train.split(0.5)
    model = wb.MultiModel(n_models=1).fit(first)
    rmse = [m.score(test).free_run.rmse for m in (model.update(second), model.recipe.fit(train))]
    assert rmse[0] < 1.1 * rmse[1]


def test_an_update_with_forgetting_follows_a_changed_plant():
    model, later = (
        first_order(structure="narx").fit(arx_data(noise=0.01)),
        arx_data(noise=0.01, seed=1),
    )
    later = later.replace(y=2 * later.y)
    assert model.update(later, forgetting=0.95).score(later).free_run.fit > 95
    assert model.update(later).score(later).free_run.fit < 95


def test_geodesic_steps_follow_a_curved_valley_in_fewer_steps():
    u = np.random.default_rng(0).standard_normal(500)
    data = wb.Dataset(u, np.tanh(np.convolve(u, 0.8 ** np.arange(40))[:500] / 2))

    def error(geodesic):
        trainer = wb.trainer("lm", iterations=20, geodesic=geodesic)
        recipe = wb.BlockModel(form="wiener", na=1, nk=0, trainer=trainer, noise="none")
        return recipe.fit(data).training.rmse[0]

    assert error(True) < 0.7 * error(False)


def test_an_update_forgets_by_the_textbook_where_the_data_show_everything():
    model, later = first_order(structure="narx").fit(arx_data()), arx_data(seed=1)
    (u, y), theta, a = scaled(model, later), theta_of(model), model.rls.covariance
    for phi, target in zip(np.c_[y[:-1], u[:-1]], y[1:], strict=True):
        gain = a @ phi / (0.98 + phi @ a @ phi)
        theta, a = theta + gain * (target - phi @ theta), (a - np.outer(gain, phi @ a)) / 0.98
    np.testing.assert_allclose(theta_of(model.update(later, forgetting=0.98)), theta, rtol=1e-8)
