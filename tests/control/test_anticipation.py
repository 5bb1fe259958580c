"""Preview and feedforward, on simulated plants."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

SINE = np.sin(np.arange(400) * 2 * np.pi / 60)


def path(u, gain, lag, delay):
    keep = np.exp(-1 / lag)
    return lfilter([0] * (delay + 1) + [gain * (1 - keep)], [1, -keep], u)


@pytest.fixture(scope="module")
def room():
    """The heater has a gain of 2, a lag of 12 and a delay of 3; the weather has 1, 8 and 9."""
    rng = np.random.default_rng(0)
    u = np.column_stack([wb.signals.pulses(800, -s, s, width=(5, 40), seed=rng) for s in (3, 2)])
    y = path(u[:, 0], 2, 12, 3) + path(u[:, 1], 1, 8, 9) + 0.02 * rng.standard_normal(800)
    data = wb.Dataset(u, y, 1.0, inputs=["heater", "outside"], outputs=["PV"])
    return wb.MultiModel(n_models=1, na=2, nb=2, nk=(4, 10)).fit(data)


@pytest.fixture(scope="module")
def pid(room):
    return wb.PID(disturbances="outside").design(room)


def error(controller, setpoints, outside):
    run = wb.closed_loop(controller.model, controller, setpoints, disturbances=outside, u0=[0, 0])
    return np.abs(run.errors[60:340]).mean()


def test_with_preview_mpc_follows_a_sine_and_meets_a_forecast(room):
    blind, seeing = (wb.MPC(disturbances="outside", preview=p).design(room) for p in (False, True))
    assert error(seeing, SINE, 0 * SINE) < 0.3 * error(blind, SINE, 0 * SINE)
    assert error(seeing, 0 * SINE, SINE) < error(blind, 0 * SINE, SINE)
    run = wb.closed_loop(room, seeing, np.repeat([0.0, 1.0, 0.0], 100), u0=[0, 0])
    assert run.y[100, 0] > 0.3 and run.settling_time < 20


def test_the_quick_way_for_a_linear_model_plans_as_the_general_one(room):
    mpc, moves = wb.MPC(disturbances="outside").design(room), []
    for is_linear in (True, False):
        own = mpc.fresh().start([0, 0], [0])
        own._running.law.filters[0].is_linear = is_linear
        ahead = {"outside": SINE[:30], "PV": [np.nan, 0.2, 9.9e37]}
        moves.append([own.step(0.001 * k, 0.0, 0.0, ahead=ahead)[0] for k in range(4)])
    assert moves[0] == pytest.approx(moves[1], abs=1e-6) and 0.01 < abs(moves[0][-1]) < 1
    for wrong in ({"heater": [1]}, [1, 2], {"PV": np.ones((3, 2))}):
        with pytest.raises(wb.WorkbenchError, match="may be of: PV, outside"):
            own.step(0.0, 0.0, 0.0, ahead=wrong)


def test_feedforward_is_the_textbooks_where_that_can_be_built(room, pid, tmp_path):
    row = pid.feedforward_settings().iloc[0]
    assert row["gain"] == pytest.approx(-0.5, rel=0.05) and row["delay"] == pytest.approx(6, abs=1)
    assert row["lead"] - row["lag"] - row["delay"] == pytest.approx(12 - 8 - 6, abs=1)
    step, plain = 1.0 * (np.arange(400) > 70), wb.PID(disturbances="outside", feedforward=False)
    assert error(pid, 0 * step, step) < 0.1 * error(plain.design(room), 0 * step, step)
    pid.save(tmp_path / "pid.json")
    assert error(wb.load(tmp_path / "pid.json"), 0 * step, step) == error(pid, 0 * step, step)


def test_feedforward_takes_over_without_a_bump_and_ignores_a_bad_reading(pid):
    own = pid.fresh().start([1.0, -1.5], [0.5])
    own.warns = False
    moves = [own.step(0.5, 0.5, d)[0] for d in [-1.5] * 3 + [np.nan, 9.9e37] + [-1.5] * 12]
    assert moves == pytest.approx([1.0] * 17)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler is installed")
@pytest.mark.parametrize(("precision", "real"), [("double", np.float64), ("single", np.float32)])
def test_c_has_the_feedforward_and_states_its_memory(pid, tmp_path, precision, real):
    pid.export_c(tmp_path / "pid.c", precision=precision)
    (tmp_path / "all.c").write_text('#include "pid.c"\nint size = sizeof(pid_state);\n')
    strict = "-std=c99 -Wall -Wextra -Werror -pedantic -shared -fPIC"
    subprocess.run(["cc", *strict.split(), "all.c", "-o", "pid.so"], cwd=tmp_path, check=True)
    code = ctypes.CDLL(str(tmp_path / "pid.so"))
    size = ctypes.c_int.in_dll(code, "size").value
    assert f"the state takes {size} bytes" in (tmp_path / "pid.c").read_text()
    outside = np.repeat([0.0, 1.0, -1.0], 60)
    run = wb.closed_loop(pid.model, pid, SINE[:180], disturbances=outside, noise=0.02, u0=[0, 0])
    state, u = np.zeros(size, np.uint8), np.zeros((180, 1), real)
    code.pid_start(state.ctypes, u[0].ctypes)
    for k, (y, wanted, d) in enumerate(
        np.c_[run.measured, run.setpoints, outside].astype(real)[..., None]
    ):
        code.pid_measure(state.ctypes, d.ctypes)
        code.pid_step(state.ctypes, y.ctypes, wanted.ctypes, u[k].ctypes)
    assert u[:, 0] == pytest.approx(run.u[:, 0], abs=1e-9 if precision == "double" else 1e-4)
