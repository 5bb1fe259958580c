import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")


@pytest.mark.parametrize("rows", [0, 1, 10])
def test_the_stepper_equals_simulate(family, rows):
    model, data = family
    stepper = model.stepper(data, data.y[:rows]) if rows else model.stepper()
    steps = np.diff(data.time)[[0, *range(len(data) - 1)]]
    y = [stepper.step(data.u[k], dt=steps[k]) for k in range(rows, len(data))]
    np.testing.assert_allclose(y, model.simulate(data, data.y[:rows])[rows:], rtol=0, atol=1e-12)
    assert stepper.sample == len(data)


def test_with_measured_outputs_it_predicts(residual):
    model, data = residual
    stepper = model.stepper(data.u[:2], data.y[:2])
    with pytest.raises(wb.WorkbenchError, match="needs the measured outputs"):
        stepper.step(data.u[2])
    y = [stepper.step(u, y) for u, y in zip(data.u[2:], data.y[2:], strict=True)]
    np.testing.assert_allclose(y, model.predict(data)[2:])


def test_a_network_predicts_as_predict_does():
    data = wb.examples.gas_furnace()
    model = wb.NeuralModel(layers=(3,), restarts=1).fit(data)
    stepper = model.stepper(data.u[:50], data.y[:50])
    y = [stepper.step(u, y) for u, y in zip(data.u[50:], data.y[50:], strict=True)]
    np.testing.assert_allclose(y, model.predict(data)[50:])
    assert np.abs(y - model.free_run(data)[50:]).max() > 0.5


def test_peeking_and_refused_steps_leave_the_state(first_order):
    stepper = first_order(0.5).stepper()
    assert stepper.peek(5.0) == pytest.approx(10)
    assert stepper.step({"u": 1.0}, 6.0) == pytest.approx(2)
    for bad in (np.nan, [1, 2], "high", {"v": 1}):
        with pytest.raises(wb.WorkbenchError, match="one finite number for each of: u"):
            stepper.step(bad)
    assert stepper.peek(0.0) == stepper.step(0.0, np.nan) == pytest.approx(4)
    assert stepper.step(0.0) == pytest.approx(2)


def test_divergence_names_the_sample_that_simulate_names(first_order):
    model = first_order(3.0)
    with pytest.raises(wb.DivergenceError) as whole:
        model.simulate(np.ones(100))
    stepper = model.stepper()
    with pytest.raises(wb.DivergenceError) as live:
        for _ in range(100):
            stepper.step(1.0)
    assert live.value.sample == whole.value.sample


def test_another_clock_is_refused(second_order):
    with pytest.raises(wb.WorkbenchError, match="only at its sample time of 2"):
        second_order.stepper().step(1.0, dt=1.0)
