"""One estimator on awkward simulated records, each over several seeds, by every route."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow


def lag(gain, tau, delay, u):
    pole = np.exp(-1 / tau)
    return lfilter([0] * (1 + delay) + [gain * (1 - pole)], [1, -pole], u)


def pulses(rng, n=400):
    return wb.signals.pulses(n, -1, 1, width=(5, 30), seed=rng)


def noisy(rng, values, size=0.02):
    return values + size * rng.standard_normal(len(values))


def noisy_step(rng):
    u = 1.0 * (np.arange(300) >= 30)
    return noisy(rng, u), noisy(rng, lag(2, 30, 5, u)), [2]


def nearly_collinear(rng):
    first = pulses(rng, 800)
    second = first + 0.05 * pulses(rng, 800)
    return np.c_[first, second], noisy(rng, lag(2, 10, 0, first) + lag(-1, 5, 2, second)), [2, -1]


def hits(rng):
    u = 1.0 * np.isin(np.arange(300), rng.choice(280, 5, replace=False) + 5)
    return u, noisy(rng, lag(2, 0.7, 0, u), 0.01), [2]


def clipped(rng):
    u = 1.0 * (np.arange(300) >= 30)
    return u, np.minimum(noisy(rng, lag(2, 40, 0, u), 0.01), 1.5), [2]


def pure_gain(rng):
    return (u := pulses(rng)), noisy(rng, 2 * u), [2]


def late_step(rng):
    u = 1.0 * (np.arange(600) >= 30)
    return u, noisy(rng, lag(-5, 15, 60, u), 0.05), [-5]


def never_settling(rng):
    u = np.repeat(rng.uniform(-1, 1, 12), 60)
    return u, noisy(rng, lag(2, 80, 60, u)), [2]


@pytest.mark.parametrize(
    "record", [noisy_step, nearly_collinear, hits, clipped, pure_gain, late_step, never_settling]
)
def test_the_gain_is_found_and_its_interval_holds_the_truth(record):
    for seed in range(100, 108):
        u, y, truth = record(np.random.default_rng(seed))
        gains = wb.ProcessModel().fit(wb.Dataset(u, y)).gains(level=0.99)
        assert gains["value"].tolist() == pytest.approx(truth, rel=0.1)
        assert ((gains["low"] < truth) & (truth < gains["high"])).all()


@pytest.fixture(scope="module")
def plain():
    u = pulses(rng := np.random.default_rng(0))
    data = wb.Dataset(u, noisy(rng, lag(2, 10, 3, u)))
    return data, wb.ProcessModel().fit(data)


def test_a_linear_plant_gets_one_answer_by_every_route(plain, quick):
    data, process = plain
    for model in (quick(data), wb.MultiModel().fit(data), wb.NeuralModel().fit(data)):
        np.testing.assert_allclose(model.gains(), process.gains(), rtol=2e-3)
        np.testing.assert_allclose(model.simulate(data.u), process.simulate(data.u), atol=1e-4)


def test_an_input_that_does_nothing_is_dropped_and_named(seed):
    rng = np.random.default_rng(seed)
    u = np.c_[pulses(rng), pulses(rng)]
    model = wb.ProcessModel().fit(wb.Dataset(u, noisy(rng, lag(2, 10, 3, u[:, 1]))))
    assert model.findings.idle == ("u1",) and 'No effect of "u1"' in str(model)
    assert model.gains()["value"].tolist() == pytest.approx([0, 2], abs=0.03)


def test_alternatives_are_models_with_the_spread_of_the_interval(plain, tmp_path):
    data, model = plain
    model.save(tmp_path / "model.json")
    others, gain = wb.load(tmp_path / "model.json").alternatives(10), model.gains(level=0.9).iloc[0]
    gains = [other.gains().iloc[0].value for other in others]
    assert (min(gains), max(gains)) == pytest.approx((gain.low, gain.high), abs=0.02)
    assert all(other.score(data).free_run.fit > 90 for other in others)
    with pytest.raises(wb.WorkbenchError, match="count must be"):
        model.alternatives(0)


def test_a_given_form_and_a_committee_have_alternatives_too(plain):
    data, process = plain
    given = wb.MultiModel(na=1, nb=1, nk=4, n_models=1).fit(data)
    for model in (given, wb.Committee((given, process), given)):
        gains = [other.gains().iloc[0].value for other in model.alternatives(7)]
        assert len(set(gains)) == 7 and gains == pytest.approx([2] * 7, rel=0.05)


def test_a_step_that_ends_early_gives_a_lopsided_interval_and_says_what_to_do():
    u, ratios = 1.0 * (np.arange(60) >= 10), []
    for seed in range(5):
        y = noisy(np.random.default_rng(seed), lag(2, 120, 2, u), 0.04)
        model = wb.ProcessModel().fit(wb.Dataset(u, y), plant="stable")
        value, low, high = model.gains().iloc[0]
        ratios.append((high - value) / (value - low))
        assert low < 2 < high and 'step "u" alone' in str(model)
    assert np.abs(np.log(ratios)).max() > 0.2
    views = wb.PID().design(model).loop.plausible
    assert len({len(view.states) for view in views}) > 1  # The margins see other forms too.


def test_the_state_is_unknown_after_a_gap_in_the_inputs(seed):
    u = pulses(rng := np.random.default_rng(seed), 600)
    y = noisy(rng, lag(2, 10, 3, u))
    u[200:260] = u[400:440] = np.nan
    model = wb.ProcessModel().fit(wb.Dataset(u, y))
    step = np.repeat([0.0, 1.0], [5, 80])
    assert np.ptp(model.simulate(step)[:, 0] - lag(2, 10, 3, step)) < 0.06


def test_an_input_that_never_moves_gets_no_path(plain):
    model = wb.ProcessModel().fit(wb.Dataset(np.c_[plain[0].u, np.full(400, 5.0)], plain[0].y))
    assert list(model.values()) == ["K", "tau1", "theta"]
    assert model.gains().iloc[1].tolist() == [0, -np.inf, np.inf]


def test_a_level_with_two_flows_can_be_controlled(quick):
    u = np.c_[pulses(rng := np.random.default_rng(0)), pulses(rng)]
    model = quick(wb.Dataset(u, noisy(rng, lfilter([0, 1], [1, -1], u @ [0.1, -0.05]))))
    assert model.findings.integrating == ("y",)
    assert wb.PID(disturbances=["u2"]).design(model).margins()["Ms"].max() < 2


def two_flows(rng, n=1000):
    u = np.c_[pulses(rng, n), pulses(rng, n)]
    level = np.cumsum(lag(0.1, 4.5, 0, u[:, 0])) - 0.05 * lfilter([0, 0, 1], [1, -1], u[:, 1])
    return wb.Dataset(u, noisy(rng, level))


@pytest.mark.parametrize("seed", range(100, 108))
def test_a_process_model_finds_both_flows_and_its_pid_holds_the_level(seed):
    model = wb.ProcessModel().fit(data := two_flows(np.random.default_rng(seed)))
    rates = [value for name, value in model.values().items() if name.endswith("K")]
    assert model.findings.integrating == ("y",) and rates == pytest.approx([0.1, -0.05], rel=0.05)
    controller, level = wb.PID(disturbances=["u2"]).design(model), data.y.mean()
    run = wb.closed_loop(model, controller, np.full(400, level), disturbances=np.full(400, 0.5))
    assert (run.y[-1, 0], run.u[-1, 0]) == pytest.approx((level, 0.25), abs=0.02)


def test_a_given_number_of_poles_keeps_an_integrator_that_is_known():
    data = two_flows(np.random.default_rng(0), 300)
    assert wb.ProcessModel(poles=1).fit(data, plant="integrating").findings.integrating == ("y",)
    with pytest.raises(wb.WorkbenchError, match='integrator=True contradicts plant="stable"'):
        wb.ProcessModel(integrator=True).fit(data, plant="stable")


def test_a_plant_that_is_wrongly_said_to_integrate_gets_a_warning(plain):
    with pytest.warns(wb.WorkbenchWarning, match='no input that makes "y" ramp'):
        wb.ProcessModel().fit(plain[0], plant="integrating")


def test_no_interval_of_a_lag_reaches_below_zero():
    u, lows = 1.0 * (np.arange(80) >= 10), []
    for seed in range(3):
        y = noisy(np.random.default_rng(seed), lag(2, 12, 3, u), 0.1)
        table = wb.ProcessModel(poles=2).fit(wb.Dataset(u, y)).parameters()
        lows += [low for low in table.loc[["tau1", "tau2", "theta"], "low"] if np.isfinite(low)]
    assert min(lows) == 0


def test_a_band_widens_beyond_the_training_range(plain):
    widths = [np.ptp(plain[1].interval(np.full(50, u)), axis=0).mean() for u in (0.5, 3.0)]
    assert widths[1] > 10 * widths[0]


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"gain_sign": -1}, "other sign"),
        ({"plant": "integrating"}, "does not integrate"),
        ({"delay": (6, 9)}, "another delay"),
        ({"speed": 1}, 'takes no "speed"'),
    ],
)
def test_a_given_form_is_held_to_what_the_user_knows(plain, known, message):
    recipe = wb.MultiModel(na=1, nb=1, nk=4, n_models=1)
    with pytest.raises(wb.WorkbenchError, match=message):
        recipe.fit(plain[0], **known)
    assert replace(recipe, nk=None).fit(plain[0], delay=(6, 9)).system.lag >= 6


def test_a_recipe_shows_that_it_chooses_its_form():
    assert "form chosen from the data" in repr(wb.MultiModel())
    assert "clusterer=" in repr(wb.MultiModel(clusterer="fcm")) != repr(wb.MultiModel())
