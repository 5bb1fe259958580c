"""Integrators, starts at rest, and what the user knows. All records are simulated."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow


def noise(seed, n=1000):
    return np.random.default_rng(seed).standard_normal(n)


@pytest.mark.parametrize("lag", [0.0, 0.7])
def test_an_integrator_is_named_with_its_rate(quick, pulses, seed, lag):
    u = pulses(seed)
    y = 12 + lfilter([0, 0, -0.02 * (1 - lag)], np.poly([1, lag]), u) + 0.01 * noise(seed)
    data = wb.Dataset(u + 3, y, 0.5, units={"time": "s"})
    for model in (quick(data), wb.MultiModel().fit(data)):
        assert model.gains().iloc[0].value == -np.inf
        assert model.process_summary(points=1).iloc[0]["K"] == pytest.approx(-0.04, rel=0.02)
        assert model.findings.integrating == ("y",)
        assert y.min() <= model.simulate(data.u)[0, 0] <= y.max()
    assert "integrating, at a rate of -0.0" in str(model)


def test_a_carriage_moves_on_with_each_pulse(quick):
    def carriage(starts):
        u = np.zeros(1000)
        for start in starts:
            u[start : start + 10] = 1.0
        return u, lfilter([0, 0.004], np.poly([1, 0.8]), u)

    u, y = carriage([100])
    model = quick(wb.Dataset(u, y + 0.001 * noise(0)))
    u, y = carriage(range(100, 800, 150))
    assert model.simulate(u, np.zeros(20))[-1, 0] == pytest.approx(y[-1], rel=0.03)


def test_a_step_from_the_first_row(quick):
    time = np.arange(80) / 10
    data = wb.Dataset(np.full(80, 6.0), 20 - 3 * (1 - np.exp(-time)), time=time)
    with pytest.raises(wb.WorkbenchError, match=r"constant.*at_rest"):
        quick(data)
    model = quick(data, at_rest=4.0)
    assert model.gains().iloc[0].value == pytest.approx(-1.5, rel=0.01)
    assert model.linearize().poles == pytest.approx([np.exp(-0.1)], abs=0.002)


def test_a_start_at_rest_is_an_equilibrium(quick, seed):
    u = np.repeat([0.0, 60, 35, 80, 50, 70], [12, 118, 120, 110, 120, 120])
    y = 21 + lfilter([0, 0.6 * 0.005 * 0.06], np.poly([0.995, 0.94]), u) + 0.1 * noise(seed, 600)
    model = quick(wb.Dataset(u, y))
    assert model.steady_state(0.0) == pytest.approx(21, abs=0.5)
    assert model.gains().iloc[0].value == pytest.approx(0.6, rel=0.05)


@pytest.mark.parametrize("window", [2, 20, 200])
def test_slow_poles_start_well_from_noisy_rows(pulses, window):
    u = pulses(1, 12_000, (100, 800))
    x = lfilter([0, 4e-5], np.poly([0.99, 0.996]), u)
    train, test = wb.Dataset(u, x + 0.05 * x.std() * noise(0, 12_000)).split(0.7)
    model = wb.MultiModel(na=2, nb=1, n_models=1).fit(train)
    assert model.score(test, window).free_run.fit[0] > 85


class TestKnowledge:
    @pytest.fixture
    def data(self, pulses):
        u = pulses(0, 300)
        return wb.Dataset(
            u, lfilter([0, 0, 0, 0.3], [1, -0.85], u + 0.4 * u**2) + 0.02 * noise(0, 300)
        )

    def test_linear_only(self, quick, data):
        slopes = [
            [model.gains(u).iloc[0].value for u in (-0.5, 0.5)]
            for model in (quick(data), quick(data, linear=True))
        ]
        assert slopes[0] == pytest.approx([1.2, 2.8], rel=0.1)
        assert slopes[1][0] == pytest.approx(slopes[1][1])

    def test_bounds_on_the_delay(self, quick, data):
        response = quick(data, delay=(5, 7)).step_response(samples=10)
        assert 5 <= np.argmax(np.abs(response.y[:, 0, 0] - response.rest[0]) > 1e-9) <= 7

    def test_the_sign_of_the_gain(self, quick, data):
        assert quick(data, gain_sign=1).gains().iloc[0].value > 0
        with pytest.raises(wb.WorkbenchError, match="sign of the gain"):
            quick(data, gain_sign=-1)

    def test_integrating_or_stable(self, quick, pulses):
        u = pulses(0, 300)
        data = wb.Dataset(u, lfilter([0, 0.02], [1, -0.999], u) + 0.02 * noise(0, 300))
        assert quick(data, plant="integrating").gains().iloc[0].value == np.inf
        assert np.abs(quick(data, plant="stable").linearize().poles).max() < 1

    @pytest.mark.parametrize(
        "known",
        [{"delay": (4, 2)}, {"delay": 1.5}, {"gain_sign": 2}, {"at_rest": "off"}, {"plant": "x"}],
        ids=str,
    )
    def test_nonsense_is_named(self, quick, data, known):
        with pytest.raises(wb.WorkbenchError, match=next(iter(known))):
            quick(data, **known)
