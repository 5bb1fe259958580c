import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.estimation.objective import Objective


@pytest.fixture(scope="module")
def tanks():
    train, test = wb.examples.tanks.experiment()
    return wb.NeuralModel(restarts=3).fit(train), test


def test_an_elman_network_beats_linear_arx_on_a_nonlinear_plant(tanks):
    model, test = tanks
    assert model.score(test).free_run.rmse < 0.3 * model.baseline.score(test).free_run.rmse


def test_initial_contexts_are_estimated_from_y0(tanks):
    model, test = tanks
    whole = model.simulate(test.u)
    moving = 3 + np.abs(np.diff(test.u[:900, 0])).argmax()
    u, expected = test.u[moving:][:100], whole[moving:][:100]
    assert np.abs(model.simulate(u) - expected)[10:].max() > 1
    np.testing.assert_allclose(model.simulate(u, y0=expected[:10]), expected, atol=0.1)


def test_early_stopping_keeps_noise_out():
    u, e = np.random.default_rng(0).standard_normal((2, 600))
    clean = wb.Dataset(u, lfilter([0, 1], [1, -0.5], u))
    train, test = clean.replace(y=clean.y + e[:, None])[:200], clean[200:]
    settings = {"layers": (8,), "restarts": 1, "trainer": wb.trainer("lm", ridge=0, damping=1.0)}
    stopped, free = (wb.NeuralModel(**settings, hold_back=h).fit(train) for h in (0.2, 0.0))
    assert len(stopped.training.held_back) == len(stopped.training.curve) < len(free.training.curve)
    assert stopped.score(test).free_run.rmse < free.score(test).free_run.rmse


def test_a_sigmoid_output_takes_targets_in_any_units():
    train, test = (d.replace(y=5000 * d.y - 2e4) for d in wb.examples.sine.experiment())
    model = wb.NeuralModel(layers=(3,), activation="sigmoid", output="sigmoid", restarts=1).fit(
        train
    )
    assert model.score(test).free_run.fit > 99


def test_stalled_training_says_so():
    slow = wb.trainer("adam", rate=1e-9, epochs=10)
    with pytest.warns(wb.WorkbenchWarning, match="explains under a tenth"):
        wb.NeuralModel(trainer=slow, restarts=1).fit(wb.examples.gas_furnace())


def test_diverging_training_says_so():
    wild = wb.trainer("backprop", rate=50.0)
    with pytest.raises(wb.DivergenceError, match="lower learning rate"):
        wb.NeuralModel(trainer=wild, restarts=2).fit(wb.examples.gas_furnace())


@pytest.mark.parametrize(
    ("layers", "message"),
    [((), "layers must list"), ((4, 0), "layers must list"), ((1000, 1000), "the limit is 20,000")],
)
def test_bad_layers_are_named(layers, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.NeuralModel(layers=layers).fit(wb.examples.gas_furnace())


def test_a_depth_study_scores_each_depth_and_seed():
    train, test = wb.examples.gas_furnace().split(192)
    study = wb.depth_study(train, test, wb.NeuralModel(layers=(2,), restarts=1), (1, 2), seeds=3)
    one = wb.NeuralModel(layers=(2, 2), restarts=1, seed=2).fit(train)
    assert study.rmse[1, 2] == one.score(test).free_run.rmse
    points = wb.plots.plot_depths(study).axes[0].lines[0].get_ydata()
    np.testing.assert_array_equal(points, study.rmse.ravel())


def test_the_starts_of_a_long_record_compete_on_a_part_unless_that_is_unlike_the_rest(monkeypatch):
    u, rows = wb.signals.pulses(4000, -1, 1, seed=3), []
    normal = Objective.normal

    def counted(objective, theta):
        rows.append(sum(map(len, objective.segments)))
        return normal(objective, theta)

    def plant(u):
        return np.tanh(2 * lfilter([0, 0.3], [1, -0.7], u))

    monkeypatch.setattr(Objective, "normal", counted)
    recipe = wb.NeuralModel(layers=(2,), nk=1, restarts=3, noise="none")
    test, noise = wb.signals.pulses(500, -1, 1), np.random.default_rng(0).normal(0, 0.02, 4000)
    # The second record moves only between the stretches that would be taken.
    for moves, sampled in ((u, True), (u * (np.arange(4000) % 800 // 400), False)):
        rows.clear()
        model = recipe.fit(wb.Dataset(moves, plant(moves) + noise))
        assert (min(rows) < 1000) == sampled and rows[-1] > 3900
        assert model.score(wb.Dataset(test, plant(test))).free_run.fit[0] > 90


@pytest.mark.slow
def test_a_noise_model_moves_an_early_stopped_elman_network_only_if_asked():
    u = wb.signals.pulses(500, -1.0, 1.0, width=(10, 40), seed=0).ravel()
    e = lfilter([0.06], [1, -0.95], np.random.default_rng(0).standard_normal(500))
    data = wb.Dataset(u, lfilter([0, 0.3], [1, -0.85], np.tanh(u)) + e)
    plain, usual, told = (
        wb.NeuralModel(layers=(3,), restarts=2, noise=noise).fit(data)
        for noise in ("none", "auto", "coloured")
    )
    weights = [model.system.parameters["layer 1"].values for model in (plain, usual, told)]
    np.testing.assert_array_equal(weights[1], weights[0])
    assert not np.allclose(weights[2], weights[0])
    assert usual.score(data).one_step.rmse < 0.8 * plain.score(data).one_step.rmse
