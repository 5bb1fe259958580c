"""Simulated slow plants with a load at their input, which a noise model can mistake for drift."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.model.linearity import is_affine

pytestmark = pytest.mark.slow

ROWS, AHEAD = 700, 60


def balanced_ball(seed):
    """A double integrator, which a late and gentle hand keeps on its beam."""
    rng, n = np.random.default_rng(seed), ROWS + 300
    moves = lfilter([1], np.poly([0.9] * 3), rng.standard_normal(n))
    u, x, load = moves / moves.std(), np.zeros(n), rng.standard_normal(n)
    seen = hand = 0.0
    for k in range(5, n):
        x[k] = 2 * x[k - 1] - x[k - 2] + u[k - 2] + load[k]
        seen += 0.3 * (-0.0006 * x[k - 3] - 0.035 * (x[k - 3] - x[k - 4]) - seen)
        hand += 0.3 * (seen - hand)
        u[k] += hand
    return wb.Dataset(u[300:], (x + 0.02 * x.std() * rng.standard_normal(n))[300:])


def step_response(model, data):
    u, y0 = np.full(40 + AHEAD, data.u.mean()), np.full(20, data.y.mean())
    rest = model.simulate(u, y0)
    u[40:] += 0.01
    return (model.simulate(u, y0) - rest)[40:, 0] / 0.01


@pytest.fixture(params=["identify", "bare"])
def fit(request, quick):
    return {"identify": quick, "bare": wb.MultiModel().fit}[request.param]


def test_a_loaded_double_integrator_is_the_plant_and_not_drift(fit):
    truth, errors = lfilter([0, 0, 1], [1, -2, 1], np.ones(AHEAD)), []
    for data in map(balanced_ball, (1, 2, 3)):
        model = fit(data)
        assert not model.findings.drifting and np.abs(model.linearize().poles).max() < 1 + 1e-4
        errors.append(np.abs(step_response(model, data) - truth).max() / truth[-1])
    assert np.median(errors) < 0.3  # A slow lag stands for the second integrator.


def test_an_idle_output_beside_a_loaded_plant_earns_no_nonlinear_model(quick):
    data, idle = balanced_ball(202), np.random.default_rng(1).normal(size=ROWS)
    model = quick(wb.Dataset(data.u, np.column_stack([data.y, idle])))
    assert all(is_affine(each.system) for each in model.singles)


def test_what_is_known_of_a_loaded_plant_holds(quick):
    data = balanced_ball(1)
    assert quick(data, plant="integrating").findings.integrating == ("y",)
    assert np.abs(quick(data, plant="stable").linearize().poles).max() < 1


@pytest.mark.parametrize(("memory", "size", "tolerance"), [(5, 4, 0.1), (15, 2, 0.25)])
def test_a_sensor_that_swings_slowly_is_seldom_a_loaded_integrator(memory, size, tolerance):
    errors, pole = [], np.exp(-1 / memory)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        u = np.repeat(rng.normal(size=40), 20)
        y, swing = lfilter([0, 1 - pole], [1, -pole], u), np.sin(np.arange(800) / 100 + seed)
        y += y.std() * (size * swing / swing.std() + 0.05 * rng.normal(size=800))
        errors.append(abs(wb.ProcessModel().fit(wb.Dataset(u, y)).gains().iloc[0].value - 1))
    assert np.median(errors) < tolerance
