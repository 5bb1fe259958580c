"""What a grey box is told about its experiments, against simulated plants in closed form."""

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench import qualitative as q

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")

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


@pytest.mark.slow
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


@pytest.mark.slow
def test_each_experiment_may_have_a_start_of_its_own_or_none(tmp_path):
    recipe = wb.GreyBoxModel(KNOWN, initial={"soc": [None, 0.6, 0.8]})
    for seed in range(3):
        runs = [discharge(0.7, seed)[:150], discharge(0.6, seed + 5), discharge(0.8, seed + 9)]
        model = recipe.fit(runs)
        assert model.values()["capacity"] == pytest.approx(400, rel=0.01)
    assert reopened(model, tmp_path).recipe == recipe


@pytest.mark.slow
def test_a_start_holds_at_the_first_row_of_a_plant_with_no_input():
    text = "variable c, y\nconstant k, g: 0 inf\nd(c) = -k*c\ny = g*c\ninitial c = 2.5"
    time = np.arange(40.0)
    for seed in range(3):
        y = 3 * 2.5 * np.exp(-0.1 * time) + np.random.default_rng(seed).normal(0, 0.01, 40)
        model = wb.GreyBoxModel(text).fit(wb.Dataset(None, y, time=time))
        assert model.values() == pytest.approx({"k": 0.1, "g": 3}, rel=0.01)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["none", "auto"])
def test_a_known_start_overrules_a_wrong_first_measurement(noise):
    data = lag(0, noise=0.01, start=1.0, n=40)
    data = data.replace(y=np.append(2.0, data.y[1:, 0]))
    model = wb.GreyBoxModel(LAG, initial={"y": 1.0}, robust=False, noise=noise).fit(data)
    assert model.values() == pytest.approx({"gain": 2, "rate": 0.2}, rel=0.02)
    assert model.training.rmse[0] < 0.015


@pytest.mark.slow
def test_a_start_in_a_gap_is_fitted_with_a_note():
    data = discharge(0.95, 0)
    runs = [data, data.replace(u=np.append(np.nan, data.u[1:, 0]))]
    with pytest.warns(wb.WorkbenchWarning):
        model = wb.GreyBoxModel(KNOWN).fit(runs)
    assert [note for note in model.notes if "start" in note] == [
        'The known start of "soc" was not used in experiment 2, whose first row has a gap.'
    ]
