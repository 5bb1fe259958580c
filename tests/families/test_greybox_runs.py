"""What a grey box is told about its experiments, against simulated plants in closed form."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import sysid_workbench as wb
from sysid_workbench import qualitative as q

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Extrapolation")]

CELL = """
    variable current, volts
    variable soc: 0 1
    constant capacity, slope, R: 0 inf
    d(soc) = -current/capacity
    volts = 3 + slope*soc - R*current
"""
KNOWN = CELL + "initial soc = 0.95"
LAG = """
    variable u, y
    constant gain, rate: 0 inf
    d(y) = rate*(gain*u - y)
"""


def discharge(start, seed, resistance=0.05, rest=0):
    rng = np.random.default_rng(seed)
    current = np.append(np.zeros(rest), np.repeat(rng.uniform(0, 2, 20), 10))
    soc = start - (np.cumsum(current) - current) / 400
    volts = 3 + 1.2 * soc - resistance * current + rng.normal(0, 0.005, len(soc))
    return wb.Dataset(current, volts, sample_time=1.0, inputs=["current"], outputs=["volts"])


def lag(seed, gain=2.0, rate=0.2, n=200, noise=0.05, start=0.0):
    rng = np.random.default_rng(seed)
    u, y, pole = np.repeat(rng.uniform(-1, 1, n), 10)[:n], np.full(n, start), np.exp(-rate)
    for k in range(1, n):
        y[k] = pole * y[k - 1] + (1 - pole) * gain * u[k - 1]
    return wb.Dataset(u, y + rng.normal(0, noise, n), sample_time=1.0, held=True)


def covered(model, truth):
    table = model.parameters()
    return [table.low[name] < value < table.high[name] for name, value in truth.items()]


def reopened(model, tmp_path):
    model.save(tmp_path / "model.json")
    return wb.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("space", "number", "places"),
    [
        ("0 1", "0.95", {"0..1"}),
        ("0 1", "1.0", {"1"}),
        ("0 FULL inf", "0.0", {"0"}),
        ("0 FULL 5 inf", "2", {"0..FULL", "FULL", "FULL..5"}),
        ("-inf 0 inf", "-3e2", {"-inf..0"}),
    ],
)
def test_a_number_starts_the_behaviours_wherever_it_may_lie(space, number, places):
    scenario = q.from_text(f"variable x: {space}\nd(x) = -x\ninitial x = {number}")
    assert {str(b.states[0]["x"].magnitude) for b in scenario.simulate().behaviours} == places
    assert q.from_text(q.to_text(scenario)) == scenario


@pytest.mark.parametrize(
    ("text", "initial", "message"),
    [
        (CELL + "initial soc = 1.5", None, 'Line 7: "soc" cannot be 1.5'),
        (CELL, {"soc": [0.5, -1]}, '"soc" cannot start at -1'),
        (CELL, {"volts": 4}, 'No state is named "volts"'),
        (CELL, {"soc": "full"}, "initial must map states"),
        (CELL, {"soc": []}, "initial must map states"),
        (CELL, {"soc": [0.9, 0.8]}, "gives 2 values.*experiments is 1"),
        (CELL + "enter main: soc == 0; soc = 0.5", None, 'no landmark "0.5"'),
    ],
)
def test_a_faulty_start_is_named(text, initial, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.GreyBoxModel(text, initial=initial).fit(discharge(0.95, 0))


def test_a_known_start_settles_the_scale_of_a_hidden_state():
    assert "capacity" in wb.GreyBoxModel(CELL).fit(discharge(0.95, 0)).findings.undetermined
    hits = []
    for seed in range(8):  # Every second record rests first.
        model = wb.GreyBoxModel(KNOWN).fit(discharge(0.95, seed, rest=20 * (seed % 2)))
        assert not model.findings.undetermined
        assert model.values()["capacity"] == pytest.approx(400, rel=0.01)
        assert model.score(discharge(0.7, 99)).free_run.rmse[0] < 0.007
        hits += covered(model, {"capacity": 400, "slope": 1.2, "R": 0.05})
    assert np.mean(hits) > 0.8


def test_each_experiment_may_have_a_start_of_its_own_or_none(tmp_path):
    recipe = wb.GreyBoxModel(KNOWN, initial={"soc": [None, 0.6, 0.8]})
    for seed in range(3):
        runs = [discharge(0.7, seed)[:150], discharge(0.6, seed + 5), discharge(0.8, seed + 9)]
        model = recipe.fit(runs)
        assert model.values()["capacity"] == pytest.approx(400, rel=0.01)
    assert reopened(model, tmp_path).recipe == recipe


def test_a_start_holds_at_the_first_row_of_a_plant_with_no_input():
    text = "variable c, y\nconstant k, g: 0 inf\nd(c) = -k*c\ny = g*c\ninitial c = 2.5"
    time = np.arange(40.0)
    for seed in range(3):
        y = 3 * 2.5 * np.exp(-0.1 * time) + np.random.default_rng(seed).normal(0, 0.01, 40)
        model = wb.GreyBoxModel(text).fit(wb.Dataset(None, y, time=time))
        assert model.values() == pytest.approx({"k": 0.1, "g": 3}, rel=0.01)


def test_the_start_of_a_rate_and_the_number_of_a_constant_are_read_from_the_text():
    text = """
        variable x, y
        constant g, k: 0 inf
        d(d(x)) = -k*x
        y = g*x
        initial x = 0.0
        initial d(x) = 0.5
        initial k = 0.04
    """
    time = np.arange(60.0)
    model = wb.GreyBoxModel(text).fit(wb.Dataset(None, 3 * 2.5 * np.sin(0.2 * time), time=time))
    assert model.values() == pytest.approx({"k": 0.04, "g": 3}, rel=1e-3)


@pytest.mark.parametrize("noise", ["none", "auto"])
def test_a_known_start_overrules_a_wrong_first_measurement(noise):
    data = lag(0, noise=0.01, start=1.0, n=40)
    data = data.replace(y=np.append(2.0, data.y[1:, 0]))
    model = wb.GreyBoxModel(LAG, initial={"y": 1.0}, robust=False, noise=noise).fit(data)
    assert model.values() == pytest.approx({"gain": 2, "rate": 0.2}, rel=0.02)
    assert model.training.rmse[0] < 0.015


def test_a_start_in_a_gap_is_fitted_with_a_note():
    data = discharge(0.95, 0)
    runs = [data, data.replace(u=np.append(np.nan, data.u[1:, 0]))]
    with pytest.warns(wb.WorkbenchWarning):
        model = wb.GreyBoxModel(KNOWN).fit(runs)
    assert [note for note in model.notes if "start" in note] == [
        'The known start of "soc" was not used in experiment 2, whose first row has a gap.'
    ]


RESISTANCES = (0.04, 0.05, 0.07, 0.06)


def discharges(seed):
    return [discharge(0.95, 10 * seed + i, value) for i, value in enumerate(RESISTANCES)]


def lags(seed, gains=(1.6, 2.0, 2.5)):
    return [lag(100 * seed + i, gain) for i, gain in enumerate(gains)]


@pytest.fixture(scope="module")
def varied():
    return wb.GreyBoxModel(LAG, per_experiment="gain", updated="gain").fit(lags(0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"per_experiment": "Gain"}, 'No fitted constant is named "Gain".*gain, rate'),
        ({"per_experiment": "gain", "constants": {"gain": 2}}, "No fitted constant"),
        ({"per_experiment": 3}, "per_experiment must be a name or a list"),
        ({"per_experiment": "gain, rate"}, "a list of two or more Datasets"),
        ({"updated": ["y"]}, 'No fitted constant, landmark or function is named "y"'),
        ({"updated": {"gain": 1}}, "updated must be a name or a list"),
    ],
)
def test_a_faulty_choice_of_constants_is_named(settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.GreyBoxModel(LAG, **settings).fit(lag(0))


def test_a_constant_is_reported_for_each_experiment_and_the_model_runs_with_the_mean(varied):
    own = [varied.values()[f"gain(experiment {i})"] for i in (1, 2, 3)]
    assert own == pytest.approx([1.6, 2.0, 2.5], rel=0.03)
    assert varied.values()["gain"] == pytest.approx(np.prod(own) ** (1 / 3))
    assert varied.steady_state([1.0]) == pytest.approx(varied.values()["gain"], rel=1e-4)
    assert "gain(experiment 3) = 2." in str(varied) and "The data say little" not in str(varied)
    for number, data in enumerate(lags(0), 1):
        assert varied.for_experiment(number).score(data).free_run.rmse[0] < 0.06
    for number in (0, 4, 1.5):
        with pytest.raises(wb.WorkbenchError, match=r"number|3 experiments"):
            varied.for_experiment(number)


def test_an_interval_stays_within_the_constants_space_and_bounds():
    runs = lags(0, [0.5, 2.0, 3.5])
    for bounds, most in (({}, np.inf), ({"gain": (0, 4)}, 4)):
        model = wb.GreyBoxModel(LAG, per_experiment="gain", bounds=bounds).fit(runs)
        _, low, high = model.parameters().loc["gain"]
        assert 0 <= low < 0.5 and 3.5 < high <= most


def test_a_saved_model_keeps_each_experiment_and_what_may_be_updated(varied, tmp_path):
    again, new = reopened(varied, tmp_path), lag(7, gain=3.0, rate=0.22)
    assert again.recipe == varied.recipe and str(again) == str(varied)
    assert again.for_experiment(3).parameters().equals(varied.for_experiment(3).parameters())
    assert again.update(new).values() == varied.update(new).values()
    assert again.update(new).values()["rate"] == varied.values()["rate"]


def test_the_intervals_of_each_experiment_hold_the_truth():
    truth = {f"R(experiment {i})": value for i, value in enumerate(RESISTANCES, 1)}
    hits = []
    for seed in range(8):
        model = wb.GreyBoxModel(KNOWN, per_experiment=["R"]).fit(discharges(seed))
        hits += covered(model, truth | {"capacity": 400})
        assert np.ptp(model.for_experiment(2).parameters().loc["R"]) < 0.003
    assert np.mean(hits) > 0.85


def test_the_interval_of_the_mean_holds_the_value_of_a_new_experiment():
    hits, widths = [], []
    for seed in range(20):
        gains = 2 * np.exp(0.1 * np.random.default_rng(seed).standard_normal(55))
        model = wb.GreyBoxModel(LAG, per_experiment="gain").fit(lags(seed, gains[:5]))
        _, low, high = model.parameters().loc["gain"]
        hits.append(np.mean((low < gains[5:]) & (gains[5:] < high)))
        widths.append(high - low)
    assert np.mean(hits) > 0.88 and np.median(widths) < 1.5


def test_an_experiment_that_does_not_show_a_constant_stays_out_of_the_mean():
    still = lag(5, gain=0.0, start=1.0)
    runs = [*lags(0, (1.9, 2.1)), still.replace(u=0 * still.u)]
    model = wb.GreyBoxModel(LAG, per_experiment="gain", guesses={"gain": 10}).fit(runs)
    assert model.values()["gain"] == pytest.approx(2, rel=0.03)
    assert "gain(experiment 3)" in str(model)
    assert np.isinf(model.parameters().high["gain(experiment 3)"])


def test_an_experiment_keeps_one_value_across_a_gap_with_regions_curves_and_coloured_noise():
    text = """
        variable u, y
        constant gain: 0 inf
        increasing loss: (0, 0)
        d(y) = gain*u - loss(y)
        enter above: y > 0
        region above
        d(y) = gain*u - loss(y)
        enter main: y < 0
    """
    runs = []
    for seed, data in enumerate(lags(1)):
        noise = np.convolve(np.random.default_rng(seed).normal(0, 0.02, 204), np.ones(5), "valid")
        u = np.where(np.arange(200) == 90, np.nan, data.u[:, 0])
        runs.append(data.replace(u=u, y=data.y[:, 0] + noise))
    with pytest.warns(wb.WorkbenchWarning, match="gap"):
        model = wb.GreyBoxModel(text, per_experiment="gain").fit(runs)
    assert not model.noise.is_white
    own = [model.values()[f"gain(experiment {i})"] for i in (1, 2, 3)]
    assert own == pytest.approx([0.32, 0.4, 0.5], rel=0.08)
    assert model.for_experiment(3).score(lag(9, 2.5)).free_run.rmse[0] < 0.08


@pytest.mark.parametrize("forgetting", [None, 0.98])
def test_an_update_learns_the_constant_of_a_new_experiment(varied, forgetting):
    for seed, gain in enumerate([1.2, 1.7, 2.4, 3.0]):
        values = varied.update(lag(seed + 50, gain), forgetting).values()
        assert values.pop("gain") == pytest.approx(gain, rel=0.03)
        assert values.items() <= varied.values().items()


@pytest.mark.parametrize(("noise", "forgetting"), [("auto", None), ("auto", 0.98), ("none", None)])
def test_a_hidden_start_does_not_take_up_the_change_of_a_constant(noise, forgetting):
    model = wb.GreyBoxModel(KNOWN, per_experiment="R", updated="R", noise=noise).fit(discharges(0))
    for seed, resistance in enumerate([0.03, 0.045, 0.07, 0.09]):
        updated = model.update(discharge(0.8, seed + 50, resistance), forgetting)
        assert updated.values()["R"] == pytest.approx(resistance, abs=0.004)


FED = """
    variable u, y
    constant feed, loss: 0 inf
    d(y) = feed*u - loss*y
"""


def test_a_change_that_two_constants_could_explain_goes_to_the_one_that_may_move():
    for seed in range(5):
        model = wb.GreyBoxModel(FED).fit(lag(seed, n=400))
        y = 0.4 / 0.25 + np.random.default_rng(seed).normal(0, 0.05, 600)  # The loss has grown.
        steady = wb.Dataset(np.ones(600), y, sample_time=1.0, held=True)
        first, second = steady.split(0.5)
        updated = model.update(first, 0.98, only="loss").update(second)
        assert updated.values()["feed"] == model.values()["feed"]
        assert updated.values()["loss"] == pytest.approx(0.25, rel=0.03)
        assert updated.parameters().high["loss"] < 0.27
        freed = updated.update(lag(seed + 9, gain=3.0, n=600), only=["feed", "loss"])
        assert freed.values() == pytest.approx({"feed": 0.6, "loss": 0.2}, rel=0.05)


def test_a_restricted_update_agrees_with_a_fit_of_that_constant_to_all_the_data():
    for seed in range(3):
        old, new = lag(seed), lag(seed + 9, gain=2.1)
        model = wb.GreyBoxModel(LAG).fit(old)
        refitted = wb.GreyBoxModel(LAG, constants={"rate": model.values()["rate"]}).fit([old, new])
        assert model.update(new, only="gain").values() == pytest.approx(refitted.values(), 5e-3)


def test_an_update_may_move_a_curve_but_not_a_landmark_without_the_curve_through_it():
    text = """
        variable u
        variable y: -inf 0 TOP inf
        variable out: -inf 0 MOST inf
        constant feed: 0 inf
        increasing loss: (0, 0), (TOP, MOST)
        out = loss(y)
        d(y) = feed*u - out
    """
    model = wb.GreyBoxModel(text, landmarks={"TOP": 1.0}).fit(lag(0))
    new = lag(1, gain=1.6, rate=0.25)
    with pytest.raises(wb.WorkbenchError, match='"MOST" cannot move unless "loss"'):
        model.update(new, only="MOST")
    with pytest.raises(wb.WorkbenchError, match=r'cannot move "TOP".*feed'):
        model.update(new, only="TOP")
    updated = model.update(new, 0.98, only="MOST, loss")
    assert updated.values()["feed"] == model.values()["feed"]
    assert updated.curves()["loss"](1.0) == pytest.approx(0.25, rel=0.08)


def test_a_process_model_may_update_its_gain_alone():
    model = wb.ProcessModel().fit(lag(0))
    values = model.update(lag(9, gain=3.0, n=600), 0.98, only="K").values()
    assert values["K"] == pytest.approx(3, rel=0.05) and values["tau1"] == model.values()["tau1"]


def test_the_stretches_of_a_chaotic_plant_keep_the_constant_of_their_experiment():
    text = """
        variable x, y, z
        constant s, r, b: 0 inf
        d(x) = s*(y - x)
        d(y) = x*(r - z) - y
        d(z) = x*y - b*z
    """

    def rates(_, v, r):
        return 10 * (v[1] - v[0]), v[0] * (r - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]

    time, runs = 0.02 * np.arange(1400), []
    for r in (28, 34):
        y = solve_ivp(rates, (0, 28), [-5, -7, 20], t_eval=time, args=(r,), rtol=1e-9).y.T
        y += np.random.default_rng(r).normal(0, 0.05, y.shape)
        runs.append(wb.Dataset(None, y, 0.02, outputs=["x", "y", "z"]))
    recipe = wb.GreyBoxModel(text, per_experiment="r", guesses={"s": 8, "r": 25, "b": 2})
    with pytest.warns(wb.WorkbenchWarning, match="chaotic"):
        values = recipe.fit(runs).values()
    assert [values[f"r(experiment {i})"] for i in (1, 2)] == pytest.approx([28, 34], rel=0.01)


def test_a_model_without_named_values_has_none_to_choose():
    model = wb.MultiModel(n_models=1, structure="narx").fit(lag(0))
    with pytest.raises(wb.WorkbenchError, match="has no values"):
        model.update(lag(1), only="gain")
