import numpy as np

from sysid_workbench.data.roles import likely_roles

STEPS, CURVE = np.repeat([0.0, 80, 30, 60], 100), np.sin(np.arange(400) / 90)


def test_steps_are_inputs_and_constants_are_left_out():
    signals = {"T": CURVE, "heater": STEPS, "setpoint": np.full(400, 23.0)}
    assert likely_roles(signals) == (["heater"], ["T"])


def test_a_coarse_sensor_with_gaps_is_an_output():
    coarse = np.where(np.arange(400) % 50, CURVE.round(1), np.nan)
    assert likely_roles({"heater": STEPS, "T": coarse}) == (["heater"], ["T"])


def test_nothing_is_guessed_if_all_move_alike():
    assert likely_roles({"a": CURVE, "b": CURVE**2, "c": -CURVE}) == ([], [])
