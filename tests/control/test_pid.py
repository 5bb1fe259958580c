import ctypes
import shutil
import subprocess

import control
import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.control.pid.simc import OMEGA, Reduced, reduced

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


def test_the_rule_gives_simc_by_hand():
    """K = 2, tau = 100, theta = 5 and tau_c = 5: Kc = 100/(2·10), Ti = 4·10, Td = 5/3."""
    plant = reduced(2 * np.exp(-5j * OMEGA) / (1 + 100j * OMEGA), 1)
    assert plant == pytest.approx(Reduced(1, 0, 50, 0.5, 5), rel=0.04)
    exact = Reduced(1, 0, 50, 0.5, 5)
    assert np.ravel(exact.gains(np.array([5.0]), 0)) == pytest.approx([5, 5 / 40, 0, 0])
    assert np.ravel(exact.gains(np.array([5.0]), 10)[:3]) == pytest.approx(
        [5 * (1 + 5 / 120), 5 / 40, 25 / 3]
    )


def test_margins_are_those_of_python_control(identified):
    model = identified("two lags")
    controller = wb.PID().design(model)
    kp, ki, kd, lag = controller.settings("parallel").loc[0, ["Kp", "Ki", "Kd", "Tf"]]
    change = control.tf([1, -1], [1, 0], 1.0)
    loop = (kp + ki / change + kd * change / (1 + lag * change)) * control.tf(
        model.linearize().to_control()
    )
    gain, phase, least, _, crossing, _ = control.stability_margins(loop, method="frd")
    own = controller.margins().iloc[0]
    expected = [gain, phase, np.radians(phase) / crossing, 1 / least]
    assert list(own[["gain margin", "phase margin", "delay margin", "Ms"]]) == pytest.approx(
        expected, rel=0.02
    )
    assert own["Ms"] < 1.7 and own["Ms"] < own["worst Ms"] < 1.9 and own["worst gain margin"] < gain


def test_the_three_forms_are_one_controller(identified):
    controller, s = wb.PID().design(identified("two lags")), 0.3j
    ideal, parallel, series = (
        controller.settings(f).iloc[0] for f in ("ideal", "parallel", "series")
    )
    expected = pytest.approx(parallel.Kp + parallel.Ki / s + parallel.Kd * s)
    assert parallel.Kd > 0 and ideal.Kc * (1 + 1 / (ideal.Ti * s) + ideal.Td * s) == expected
    assert series.Kc * (1 + 1 / (series.Ti * s)) * (1 + series.Td * s) == expected
    assert not wb.PID(derivative=False).design(identified("two lags")).settings()["Td"].any()
    with pytest.raises(wb.WorkbenchError, match="form must be one of"):
        controller.settings("standard")


def test_gains_follow_the_tanks_time_constant(tanks):
    table = wb.PID(derivative=False).design(tanks).settings()
    assert len(table) >= 7 and np.interp(5, table["at"], table["Ti"]) > 1.5 * np.interp(
        1, table["at"], table["Ti"]
    )


def test_loops_are_paired_by_relative_gains(column):
    controller = wb.PID().design(column)
    assert controller.settings()[["input", "output"]].to_numpy().tolist() == [
        ["reflux", "top"],
        ["steam", "bottom"],
    ]
    assert "relative gain of 2" in str(controller)
    assert "steam, so it stays" in str(
        wb.PID(outputs="top", limits={"steam": (-0.01, 0.01)}).design(column)
    )
    with pytest.raises(wb.WorkbenchError, match="an input for each setpoint"):
        wb.PID(disturbances="steam").design(column)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed")
@pytest.mark.parametrize("name", ["tanks", "column"])
def test_c_does_what_python_does(name, request, tmp_path):
    model = request.getfixturevalue(name)
    controller = wb.PID(rates={model.inputs[0]: 0.1}).design(model)
    controller.export_c(tmp_path / "pid.c")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "pid.c", "-o", "pid.so"], cwd=tmp_path, check=True)
    library, state = ctypes.CDLL(str(tmp_path / "pid.so")), np.zeros(100)
    run, order = wb.closed_loop(model, controller, noise=0.02), slice(None, None, -1)
    y, u = run.measured.copy(), run.u[0, order].copy()
    y[40:45, 0] = np.nan
    controller.start(run.u[:1], y[:1])
    library.pid_start(state.ctypes, u.ctypes)
    for measured, setpoint in zip(y, run.setpoints, strict=True):
        missing = library.pid_step(state.ctypes, measured.ctypes, setpoint.copy().ctypes, u.ctypes)
        assert u[order] == pytest.approx(controller.step(measured, setpoint), abs=1e-10)
        assert missing == np.isnan(measured).sum()


def test_settings_in_per_cent_are_the_same_controller_on_a_plc(plant):
    """The simulated PLC scales by its spans, counts minutes, and takes a gain and an action."""
    own, u = plant("reversed"), wb.signals.pulses(600, -1, 1, width=(10, 60))
    y = np.ravel([[0.0], *map(own, u[:-1])])
    data = wb.Dataset(u, y, 3.0, inputs=["OP"], outputs=["PV"], units={"time": "s"})
    controller = wb.PID(derivative=False).design(wb.ProcessModel(poles=2).fit(data))
    row = controller.settings(spans={"OP": (-5, 5), "PV": (-40, 160)}, time_unit="min").iloc[0]
    assert row["action"] == "direct" and row["band %"] == pytest.approx(100 / row["Kc"])
    per_cent = 100 / row["band %"] * (1 + 0.05 / row["Ti"]) * (100 * 0.1 / 200)
    assert controller.start(0.0, 0.0).step(0.1, 0.0) == pytest.approx([per_cent / 100 * 10])
    assert "band %" not in controller.settings() and controller.settings()["Kc"][0] > 0
    for given, message in [
        ({"spans": {"OP": (0, 100)}}, "span of: PV"),
        ({"spans": {"OP": (1, 0), "PV": (0, 1)}}, "spans must map"),
        ({"spans": {"MV": (0, 1)}}, "which is no channel"),
        ({"time_unit": "moons"}, "time_unit must be"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            controller.settings(**given)


def test_a_log_with_no_unit_of_time_gives_no_minutes(identified):
    with pytest.raises(wb.WorkbenchError, match="states no unit of time"):
        wb.PID().design(identified("lag")).settings(time_unit="min")
