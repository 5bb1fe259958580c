"""The numbers that a right model gives of itself. All records are simulated."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow


def noise(seed, n):
    return np.random.default_rng(seed).standard_normal(n)


def inputs(seed, n, low=-1, high=1):
    return wb.signals.pulses(n, low, high, width=(8, 40), seed=seed)


def printed(model, lead):
    """The numbers in the line that starts so."""
    line = next(line.strip() for line in model.headline if line.strip().startswith(lead))
    return [float(x) for x in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", line.removeprefix(lead))]


def test_a_motors_gain_is_taken_outside_its_friction(seed):
    u = inputs(seed, 800, -6, 6)
    speed = lfilter([0, 2], [1, -0.9], np.sign(u) * np.maximum(np.abs(u) - 1.5, 0))
    model = wb.BlockModel(form="hammerstein", na=1, nb=1, nk=1).fit(
        wb.Dataset(u, speed + 0.3 * noise(seed, 800))
    )
    assert abs(model.gains(0.0).iloc[0].value) < 3
    gains = printed(model, "Gain u -> y")[0], model.gains().iloc[0].value
    assert (*gains, model.linearize().gains[0, 0]) == pytest.approx([20] * 3, rel=0.1)


def test_a_saturation_keeps_its_gain_in_the_middle():
    u = inputs(0, 600, -4, 4)
    y = lfilter([0, 0.2], [1, -0.8], np.tanh(u)) + 0.01 * noise(0, 600)
    model = wb.BlockModel(form="hammerstein", na=1, nb=1, nk=1).fit(wb.Dataset(u, y))
    assert model.typical_point.u == pytest.approx((u.min() + u.max()) / 2)


@pytest.mark.parametrize("mean", [0.0, 2.0])
def test_a_gain_is_not_taken_far_outside_the_data(mean):
    """A slow tank under fast pulses. It rests within its data only near the inputs' mean."""
    u, y = mean + np.where(np.arange(400) % 20 < 4, 2.0, -0.5) * (1 + 0.1 * noise(0, 400)), [1.0]
    for level in u[:-1]:
        y.append(y[-1] + 0.002 * (1 + level - mean - y[-1] ** 3))
    cubic = wb.plugin("local_model", "polynomial", degree=3)
    recipe = wb.MultiModel(n_models=1, na=1, nb=1, nk=1, local_model=cubic, structure="narx")
    model = recipe.fit(wb.Dataset(u, y))
    assert min(y) - 0.01 < model.steady_state(model.typical_point.u)[0] < max(y) + 0.01
    assert printed(model, "Gain u -> y")[0] == pytest.approx(1 / 3, rel=0.15)


def test_a_model_that_settles_nowhere_near_its_data_claims_no_gain():
    u, y = inputs(0, 300, 2, 3), [0.0]
    for level in u[:-1]:
        y.append(y[-1] + 0.001 * (level - y[-1] ** 2))
    recipe = wb.GreyBoxModel("variable u, y\nconstant a, b: 0 inf\nd(y) = a*u - b*y**2", restarts=1)
    model = recipe.fit(wb.Dataset(u, y + 1e-4 * noise(0, 300), 1.0))
    assert "settles only outside" in str(model) and model.gains().iloc[0].high == np.inf
    assert model.gains(2.5).iloc[0].value == pytest.approx(0.5 / np.sqrt(2.5), rel=0.05)


CELL = "variable i, v\nvariable soc: 0 FULL\nconstant R: 0 inf\nd(soc) = i/1000\n"
VOLTAGES = {
    "known": "constant b: 0 inf\nv = 3.2 + b*soc + R*i",
    "offset": "constant b: 0 inf\nconstant a\nv = a + b*soc + R*i",
    "curve": "increasing ocv\nv = ocv(soc) + R*i",
}


@cache
def cell(voltage, seed=2):
    current = inputs(seed, 400, -3, 1)
    charge = 0.9 + np.cumsum(np.append(0, current[:-1])) / 1000
    v = 3.2 + 0.9 * charge + 0.4 * charge**4 * (voltage == "curve") + 0.03 * current
    data = wb.Dataset(current, v + 0.002 * noise(seed, 400), 1.0, inputs=["i"], outputs=["v"])
    recipe = wb.GreyBoxModel(CELL + VOLTAGES[voltage], landmarks={"FULL": 1.0}, restarts=1)
    return recipe.fit(data), data, charge


def test_a_cell_integrates_and_is_not_judged_when_empty():
    model = cell("known")[0]
    assert printed(model, "i -> v is integrating")[0] == pytest.approx(9e-4, rel=0.01)
    assert model.gains().iloc[0].value == np.inf
    response = model.step_response(size=1.0)
    expected = 0.03 + 9e-4 * response.time
    np.testing.assert_allclose(response.y[:, 0, 0] - response.rest, expected, rtol=0.02)
    assert model.process_summary(points=1)["K"][0] == pytest.approx(9e-4, rel=0.01)


def test_the_band_of_a_determined_state_holds_it(seed):
    model, data, charge = cell("known", seed + 2)
    table = model.observer().run(data)[50:]
    assert not model.findings.undetermined and table["soc std"].max() < 0.01
    assert (np.abs(table["soc"] - charge[50:]) < 3 * table["soc std"]).all()


@pytest.mark.parametrize(("voltage", "partner"), [("offset", "a"), ("curve", "ocv")])
def test_a_state_of_unknown_offset_has_no_band(voltage, partner, seed, tmp_path):
    model, data, _ = cell(voltage, seed + 2)
    model.save(tmp_path / "cell.json")
    observer = wb.load(tmp_path / "cell.json").observer(data.u[:100], data.y[:100])
    assert observer.interval()["soc"] == (-np.inf, np.inf) and observer.std["v"] < 0.002
    open_ended = model.parameters().query("high == inf").index
    assert {name.partition("(")[0] for name in open_ended} == {partner}
    assert "another offset or scale of" in str(model)
    wb.plots.plot_states(data[:30], model.observer().run(data[:30])).canvas.draw()


@pytest.mark.parametrize(
    "recipe",
    [
        wb.ProcessModel(poles=1),
        wb.GreyBoxModel(
            "variable u, y\nconstant K, T: 0 inf\nconstant c\nd(y) = (K*u + c - y)/T", restarts=1
        ),
    ],
    ids=["process", "grey box"],
)
def test_one_gain_has_one_interval_on_a_curved_plant(recipe):
    u = inputs(0, 600)
    model = recipe.fit(
        wb.Dataset(u, lfilter([0, 0.2], [1, -0.9], u + 0.2 * u**2) + 0.02 * noise(0, 600), 1.0)
    )
    gain, summary = model.gains().iloc[0], model.process_summary(points=1).iloc[0]
    assert gain.low < 1.7 and gain.high > 2.3
    assert list(model.parameters().loc["K"]) == pytest.approx(list(gain), rel=1e-4)
    assert printed(model, "K =")[:3] == pytest.approx(list(gain), rel=1e-3)
    assert list(summary[["K", "K low", "K high"]]) == pytest.approx(list(gain), rel=1e-4)


@pytest.mark.parametrize("tau", [0, 4])
@pytest.mark.parametrize("recipe", [wb.ProcessModel(), wb.MultiModel()], ids=["process", "multi"])
def test_an_integrator_has_a_step_response_and_a_summary(recipe, tau, seed):
    """0.04·exp(-2s)/(s(1 + tau·s)), which stands still at u = 3."""
    u, pole = inputs(seed, 600), np.exp(-0.025 / tau) if tau else 0.0
    level = np.cumsum(lfilter([0] * 81 + [1 - pole], [1, -pole], np.repeat(u, 20)))[::20] / 1000
    model = recipe.fit(wb.Dataset(u + 3, 12 + level + 0.003 * noise(seed, 600), 0.5))
    row = model.process_summary(points=1).iloc[0]
    assert row["integrating"] and row["K low"] - 2e-4 < 0.04 < row["K high"] + 2e-4
    assert (row["tau"], row["theta"]) == pytest.approx((tau, 2), abs=0.25)
    response = model.step_response(3.5, size=1.0)
    since = np.maximum(response.time - 2, 0)
    ramp = 0.04 * (since + (tau and tau * np.expm1(-since / tau)))
    np.testing.assert_allclose(response.y[:, 0, 0] - response.rest, ramp, atol=0.02 * ramp[-1])
    assert response.time[-1] > 2 + 4 * tau


def test_integrators_are_plotted_and_counted():
    recipe = wb.MultiModel(n_models=1)
    twice = recipe.from_coefficients([[0, 2, -1, 0.005, 0.005]])
    assert "integrating twice, at a rate of 0.01 per sample per sample" in str(twice)
    assert twice.step_response(size=1.0).y[10, 0, 0] - twice.step_response().rest == pytest.approx(
        0.5
    )
    once = recipe.from_coefficients([[0.5, 1.5, -0.5, 0.1, 0.0]])
    assert wb.plots.plot_step_response(once).axes and wb.plots.plot_process_summary(once).axes


REACTOR = "variable f, T, c\nconstant k, E: 0 inf\nd(c) = f - c - k*exp(-E*(1/T - 1/350))*c"


def reactor(seed, kelvin, k, energy=2500):
    feed, c = inputs(seed, len(kelvin), 0.5, 1.5), [0.5]
    for f, rate in zip(feed[:-1], 1 + k * np.exp(-energy * (1 / kelvin - 1 / 350)), strict=False):
        c.append(f / rate + (c[-1] - f / rate) * np.exp(-0.2 * rate))
    y = c + 0.003 * noise(seed, len(c))
    return wb.Dataset(np.c_[feed, kelvin], y, 0.2, inputs=["f", "T"], outputs=["c"])


class TestForgetting:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        recipe = wb.GreyBoxModel(REACTOR, guesses={"E": 2000, "k": 1}, restarts=1)
        return recipe.fit(reactor(0, inputs(9, 500, 350, 390), 1.0))

    @pytest.mark.parametrize("batch", [400, 8])
    @pytest.mark.parametrize("jitter", [0.0, 0.2])
    def test_what_the_new_data_cannot_see_stays(self, model, jitter, batch):
        data, updated = reactor(1, 350 + jitter * noise(5, 400), 1.4), model
        for first in range(0, 400, batch):
            updated = updated.update(data[first : first + batch], forgetting=0.98)
        assert updated.values()["k"] == pytest.approx(1.4, rel=0.01)
        assert updated.values()["E"] == pytest.approx(model.values()["E"], abs=2)

    def test_it_is_learned_once_they_can(self, model, tmp_path):
        model.update(reactor(1, np.full(400, 350.0), 1.4), 0.98).save(tmp_path / "m.json")
        later = wb.load(tmp_path / "m.json").update(reactor(2, inputs(3, 600, 350, 390), 1.4, 3000))
        assert later.values() == pytest.approx({"k": 1.4, "E": 3000}, rel=0.03)

    def test_a_change_that_either_constant_explains_widens_both(self, model):
        table = model.update(reactor(1, np.full(400, 360.0), 1.4), 0.98).parameters()
        truth = np.array([{"k": 1.4, "E": 2500}[name] for name in table.index])
        assert ((table["low"] < truth) & (truth < table["high"])).all()

    def test_a_gain_stays_while_its_input_rests(self):
        u = np.c_[inputs(0, 600), inputs(1, 600)]
        y = lfilter([0, 0.2], [1, -0.8], u @ [1.0, 2.0]) + 0.01 * noise(0, 600)
        u[:, 1] += 0.8 * u[:, 0]
        y += lfilter([0, 0.2], [1, -0.8], 1.6 * u[:, 0])
        model = wb.MultiModel(n_models=1, na=1, nb=1, nk=1).fit(wb.Dataset(u, y))
        later = np.c_[inputs(2, 600), np.full(600, u[:, 1].mean())]
        y = lfilter([0, 0.2], [1, -0.8], later @ [1.5, 2.0]) + 0.01 * noise(1, 600)
        gains = model.update(wb.Dataset(later, y), forgetting=0.98).gains()["value"]
        assert list(gains) == pytest.approx([1.5, 2.0], rel=0.04)
