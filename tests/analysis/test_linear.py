import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")


def test_a_linear_model_gives_its_own_transfer_function(second_order):
    system = second_order.linearize(3.0)
    w, response = signal.freqz([0, 1, 0.5], [1, -1.5, 0.7], 16)
    own = [system.C @ np.linalg.solve(z * np.eye(2) - system.A, system.B) for z in np.exp(1j * w)]
    assert system.dt == 2.0
    np.testing.assert_allclose(np.ravel(own), response, rtol=1e-7)
    assert second_order.steady_state(3.0) == pytest.approx((0.4 + 1.5 * 3) / 0.2)


def test_the_linearisation_follows_small_changes(family):
    model, data = family
    u0, change = data.u.max(axis=0), 1e-5 * (data.u - data.u[0])
    simulated = model.simulate(u0 + change) - model.steady_state(u0)
    system = model.linearize(u0)
    linear = signal.dlsim(system, change)[1] if len(system.A) else change @ system.D.T
    np.testing.assert_allclose(simulated, linear, atol=2e-3 * np.abs(linear).max())


def test_an_unstable_steady_state_is_found(first_order):
    model = first_order(1.25)
    assert model.steady_state(1.0) == pytest.approx(-4)
    assert np.abs(np.linalg.eigvals(model.linearize(1.0).A)).max() == pytest.approx(1.25)
    assert np.isnan(model.steady_curve().y).all()


def test_the_steady_state_inside_an_oscillation_is_found():
    recipe = wb.MultiModel(na=1, nb=1, n_models=1, local_model="polynomial")
    logistic = recipe.from_coefficients([[0, 3.3, 1, -3.3, 0, 0]])
    assert logistic.steady_state(0.0, 0.6) == pytest.approx(1 - 1 / 3.3)


def test_y_picks_one_of_several_steady_states():
    cubic = wb.plugin("local_model", "polynomial", terms=[[0], [0, 0, 0], [1]])
    recipe = wb.MultiModel(na=1, nb=1, n_models=1, local_model=cubic)
    model = recipe.from_coefficients([[1.2, -0.2, 1.0]])
    found = [model.steady_state(0.0, y)[0] for y in (-0.9, 0.1, 1.2)]
    np.testing.assert_allclose(found, [-1, 0, 1], atol=1e-9)


def test_what_has_no_operating_point_says_so(first_order, residual):
    with pytest.raises(wb.WorkbenchError, match="no steady state at u = 1"):
        first_order(1.0).steady_state(1.0)
    with pytest.raises(wb.WorkbenchError, match="needs measured"):
        residual[0].linearize()


def test_a_fitted_integrator_linearises_with_no_operating_point():
    u = wb.signals.pulses(400, -1, 1, width=(5, 30), seed=1)
    y = 0.1 * np.cumsum(u) + 0.01 * np.random.default_rng(0).normal(size=400)
    linear = wb.MultiModel(n_models=1).fit(wb.Dataset(u + 1, y)).linearize()
    np.testing.assert_allclose(linear.poles, [1.0], atol=1e-6)
    assert (linear.C @ linear.B).item() == pytest.approx(0.1, rel=0.01)


def test_step_responses_agree_with_scipy(second_order):
    response = second_order.step_response(1.0, size=2.0)
    expected = signal.lfilter([0, 1, 0.5], [1, -1.5, 0.7], np.full(len(response.time), 2.0))
    np.testing.assert_allclose(response.y[:, 0, 0] - response.rest, expected, atol=1e-9)
    assert response.time[1] == 2.0
    assert expected[-1] == pytest.approx(15, rel=0.01)


def test_step_responses_and_the_steady_curve_agree_with_simulate(family):
    model, data = family
    response = model.step_response(data.u.max(axis=0), samples=15)
    u = np.tile(response.u, (16, 1))
    u[1:, -1] += response.size[-1]
    np.testing.assert_allclose(response.y[:, :, -1], model.simulate(u)[1:], atol=1e-9)
    curve = model.steady_curve(model.inputs[-1], response.u, points=3)
    assert curve.u[0, -1] == model.channels.u.low[-1]
    np.testing.assert_allclose(curve.y[1], model.simulate(np.tile(curve.u[1], (300, 1)))[-1])


def test_python_control_runs_the_model(family):
    control = pytest.importorskip("control")
    model, data = family
    plant = model.to_control(data.u[0])
    time = np.arange(len(data)) * (model.sample_time or 1)
    y = control.input_output_response(plant, time, data.u.T, squeeze=False).outputs.T
    np.testing.assert_allclose(y, model.simulate(data.u), atol=1e-9)


def test_a_controller_designed_on_the_linearisation_closes_the_loop():
    control = pytest.importorskip("control")
    model = wb.MultiModel().fit(wb.examples.tanks.experiment()[0])
    linear = model.linearize(4.0)
    gain = float(control.dcgain(linear.to_control()))
    kp, ki = 0.5 / gain, 0.04 / gain
    pi = control.ss(1, ki, 1, kp, linear.dt, inputs="error", outputs="pump")
    error = control.summing_junction(["target", "-level"], "error", dt=linear.dt)
    plant = model.to_control(4.0)
    loop = control.interconnect([plant, pi, error], inputs="target", outputs="level")
    start = [*np.zeros(plant.nstates), 4.0]
    level = control.input_output_response(loop, 4.0 * np.arange(200), 5.0, start).outputs

    stepper, integral, by_hand = model.stepper([4.0]), 4.0, []
    for _ in range(200):
        by_hand.append(stepper.peek(integral)[0])
        stepper.step(integral + kp * (5.0 - by_hand[-1]))
        integral += ki * (5.0 - by_hand[-1])
    np.testing.assert_allclose(level, by_hand, atol=1e-8)
    assert abs(level[0] - 5.0) > 1
    assert level[-1] == pytest.approx(5.0, abs=0.01)


def test_poles_zeros_and_gains_are_those_of_the_transfer_function():
    recipe = wb.MultiModel(na=2, nb=3, nk=6, n_models=1)
    linear = recipe.from_coefficients([[0, 1.5, -0.7, 1.0, 0.1, -0.3]]).linearize(1.0)
    assert len(linear.A) == len(linear.states) == 8
    np.testing.assert_allclose(np.sort(linear.poles[:2]), np.sort(np.roots([1, -1.5, 0.7])))
    np.testing.assert_allclose(linear.zeros, [-0.6, 0.5])
    assert linear.gains[0, 0] == pytest.approx(0.8 / 0.2)
    assert "gain u -> y  4" in repr(linear)


def test_a_cancelled_pole_is_dropped_and_the_state_keeps_its_name():
    linear = wb.MultiModel(n_models=1).from_coefficients([[0, 1.3, -0.4, 2.0, -1.0]]).linearize()
    assert (linear.states, len(linear.zeros)) == (("y[k-1]",), 0)
    np.testing.assert_allclose(linear.poles, [0.8])


def test_two_outputs_have_poles_and_transmission_zeros(fitted):
    pytest.importorskip("control")
    linear = fitted("state_space")[0].linearize()
    system = linear.to_control()
    assert (system.input_labels, system.state_labels) == (["u1", "u2"], list(linear.states))
    np.testing.assert_allclose(np.sort(system.poles()), np.sort(linear.poles), atol=1e-7)
    np.testing.assert_allclose(system.dcgain(), linear.gains)
    assert len(linear.zeros)
    for zero in linear.zeros:
        pencil = np.block(
            [[linear.A - zero * np.eye(len(linear.A)), linear.B], [linear.C, linear.D]]
        )
        sizes = np.linalg.svd(pencil, compute_uv=False)
        assert sizes[-1] < 1e-9 * sizes[0]


def test_it_joins_other_scipy_systems(second_order):
    linear, delay = second_order.linearize(), signal.StateSpace(0, 1, 1, 0, dt=2.0)
    assert [
        len(s.A) for s in (linear * delay, delay * linear, delay - linear, linear + linear)
    ] == [3, 3, 3, 4]


@pytest.mark.parametrize("pole", [1.0, 1 - 3e-7, 1 + 3e-7])
def test_a_pole_that_is_nearly_1_has_an_integrators_rate_and_can_be_controlled(pole):
    model = wb.MultiModel(na=1, nb=1, n_models=1).from_coefficients([[0.01, pole, 0.1]])
    assert "integrating, at a rate of 0.1 per sample" in str(model)
    run = wb.closed_loop(model, wb.PID(limits={"u": (-1, 1)}).design(model), [0.5] * 200, x0=[0, 0])
    assert run.u[-1] == pytest.approx([-0.1], abs=1e-3)
