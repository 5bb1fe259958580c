"""State-space models, against simulated plants of known poles."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.engine.record import Record
from sysid_workbench.estimation.saturation import saturation
from sysid_workbench.estimation.subspace import subspace_starts

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
MODES = np.array([0.2, 0.6, 1.3])
POLES = np.sort_complex(0.99 * np.exp(1j * np.r_[MODES, -MODES]))


def beam(noise):
    rng = np.random.default_rng(0)
    u = rng.standard_normal(1200)
    modes = [lfilter([0, np.sin(w)], [1, -1.98 * np.cos(w), 0.99**2], u) for w in MODES]
    y = np.transpose(modes) @ [[1.0, 0.5], [1.0, -1.0], [1.0, 0.3]]
    return u, y + noise * y.std() * rng.standard_normal(y.shape)


def exchanger(seed, n=700):
    u = np.column_stack(
        [wb.signals.pulses(n, 0.3, 1.7, width=(3, 20), seed=seed + i) for i in (0, 50)]
    )
    y = np.ones(n)
    for k in range(1, n):
        y[k] = y[k - 1] + 0.2 * (u[k - 1, 1] - u[k - 1, 0] * y[k - 1])
    return wb.Dataset(u, y)


def test_the_subspace_start_alone_is_exact_without_noise():
    u, y = beam(0.0)
    for matrix in subspace_starts(Record(u[:, None], y / y.std()), 6, (1,))[1:]:
        assert np.sort_complex(np.linalg.eigvals(matrix[:6, :6])) == pytest.approx(POLES, abs=1e-5)


def test_the_order_and_the_lightly_damped_poles_are_found_in_noise():
    model = wb.StateSpaceModel(nk=1).fit(wb.Dataset(*beam(0.1)))
    assert model.description == "state space, order 6, linear"
    poles = model.linearize().poles
    assert np.sort_complex(poles[np.abs(poles) > 0.1]) == pytest.approx(POLES, abs=1e-3)


@pytest.mark.parametrize("activation", ["ramp", "tanh", "product"])
def test_units_learn_a_product_and_grow_without_a_change(activation):
    recipe = wb.StateSpaceModel(order=1, units=4, activation=activation, nk=1, noise="none")
    model, test = recipe.fit(exchanger(0)), exchanger(1)
    assert model.score(test).free_run.rmse < model.baseline.score(test).free_run.rmse / 10
    wider, deeper = recipe.enlarged(model)
    assert (wider.recipe.units, deeper.recipe.order) == (7, 2)
    for larger in (wider, deeper):
        np.testing.assert_allclose(larger.simulate(test.u), model.simulate(test.u), atol=1e-5)


def test_a_sensor_limit_is_kept_and_does_not_bend_the_gain():
    u = wb.signals.pulses(800, -1, 1, width=(5, 30), seed=0)
    y = lfilter([0, 0.2], [1, -0.8], u) + 0.01 * np.random.default_rng(0).standard_normal(800)
    model = wb.StateSpaceModel(order=1, nk=1).fit(wb.Dataset(u, np.minimum(y, 0.4)))
    assert model.simulate(u).max() == pytest.approx(0.4)
    assert model.gains(-0.2).value.item() == pytest.approx(1, abs=0.01)


def test_rest_and_rounding_are_no_limits():
    x = np.sin(np.arange(500) / 7) * np.linspace(1, 2, 500)
    assert saturation(np.c_[np.r_[np.full(50, -3.0), x], np.round(np.r_[x[:50], x], 1)]) is None


def test_too_high_an_order_is_refused():
    with pytest.raises(wb.WorkbenchError, match="Too few samples"):
        wb.StateSpaceModel(order=30).fit(exchanger(0, 60))
