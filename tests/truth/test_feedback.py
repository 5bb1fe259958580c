"""Simulated records that were logged under control."""

import numpy as np
import pytest
from scipy.signal import butter, cont2discrete, lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.slow

GAIN = -3.0


def controlled(seed, size, n=1000):
    """x[k] = 0.92·x[k-1] - 0.24·u[k-3], with a load, under PI control."""
    rng = np.random.default_rng(seed)
    setpoint, load = size * np.sign(np.sin(np.arange(n) / 19)), rng.standard_normal(n)
    load, (u, x, y), total = lfilter([0.08], [1, -0.95], load), np.zeros((3, n)), 0.0
    for k in range(3, n):
        x[k] = 0.92 * x[k - 1] - 0.24 * u[k - 3]
        y[k] = x[k] + load[k]
        total += setpoint[k] - y[k]
        u[k] = -0.9 * (setpoint[k] - y[k]) - 0.08 * total
    return wb.Dataset(u + 40, y + 300)


@pytest.mark.parametrize(("size", "tolerance"), [(1.0, 0.05), (0.3, 0.15)])
def test_the_gain_under_control(quick, size, tolerance):
    models = [quick(controlled(seed, size)) for seed in range(7)]
    value, low, high = np.transpose([model.gains().iloc[0] for model in models])
    assert np.median(np.abs(value / GAIN - 1)) < tolerance
    assert ((low < GAIN) & (high > GAIN)).sum() >= 6
    for model in models:
        assert model.findings.controlled == ("u",) and "Feedback" in str(model)
        assert not model.linearize().D.any()


def test_a_constant_setpoint_shows_only_the_controller(quick, seed):
    for model in (quick(controlled(seed, 0.0)), wb.MultiModel().fit(controlled(seed, 0.0))):
        assert model.gains().iloc[0].high == np.inf and not model.linearize().D.any()
        assert "undetermined" in str(model) and any("feedback" in note for note in model.notes)


@pytest.mark.parametrize(("square", "kp", "kd"), [(20, 4, 30), (45, 3, 18)])
def test_an_unstable_plant_keeps_its_pole(quick, pulses, square, kp, kd):
    (b,), a, _ = cont2discrete(([square], [1, 0, -square]), 0.02)
    rng, setpoint, (u, x, y) = np.random.default_rng(0), 0.1 * pulses(0), np.zeros((3, 1000))
    for k in range(2, 1000):
        x[k] = -a[1] * x[k - 1] - a[2] * x[k - 2] + b[1] * u[k - 1] + b[2] * u[k - 2]
        y[k] = x[k] + 0.001 * rng.standard_normal()
        u[k] = kp * (setpoint[k] - y[k]) - kd * (y[k] - y[k - 1])
    model = quick(wb.Dataset(u, y, 0.02))
    assert np.abs(model.linearize().poles).max() == pytest.approx(
        np.exp(0.02 * square**0.5), abs=0.01
    )
    assert "unstable" in str(model)


def test_a_sweep_into_a_resonance_is_not_called_unstable(quick, seed):
    rng, k = np.random.default_rng(seed), np.arange(500)
    u = np.sin(0.00032 * k**2) * np.minimum(k / 300, 1)
    y = lfilter([0, 0.01], np.poly(0.995 * np.exp([0.33j, -0.33j])).real, u)
    data = wb.Dataset(u, y + lfilter([0.002], np.poly([0.8] * 3), rng.standard_normal(500)) / 10)
    for model in (quick(data), wb.linear_baseline(data), wb.MultiModel().fit(data)):
        assert not model.findings.controlled
        assert np.abs(model.linearize().poles).max() < 1


def test_open_loops_are_not_called_closed(pulses):
    recipe = wb.MultiModel(n_models=1, structure="narx")
    for seed in range(20):
        u, noise = pulses(seed), np.random.default_rng(seed).standard_normal(1000)
        y = lfilter([0.1, 0.2], [1, -0.9], np.tanh(2 * u)) + lfilter(
            [0.02 * seed], [1, -0.9], noise
        )
        assert not recipe.fit(wb.Dataset(u, y)).findings.controlled


@pytest.mark.parametrize("band", [0.1, 0.5, None])
@pytest.mark.parametrize("noise", [0.0, 1e-4, 0.003, 0.03])
def test_an_input_that_acts_at_once_is_not_called_controlled(band, noise):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        u = lfilter(*(butter(8, band) if band else ([1], [1])), rng.standard_normal(1200))
        y = lfilter([0.3, 0.1], [1, -0.7], u)
        y += noise * y.std() * rng.standard_normal(1200)
        model = wb.linear_baseline(wb.Dataset(u, y)[200:])
        assert not model.findings.controlled
        assert model.gains().iloc[0, 0] == pytest.approx(4 / 3, rel=0.02)
