"""The tclab package's simulator, and its real driver against a stand-in for the firmware."""

import os
import random
import threading
from contextlib import suppress

import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Overruns")
SETPOINTS = {"T1": 50.0, "T2": 42.0}
HEATERS = {"limits": {"Q1": (0, 100), "Q2": (0, 100)}, "safe": 0, "write": True}


def test_the_simulator_keeps_the_protocol_and_pythons_own_random_numbers():
    before = random.getstate()
    wb.check_plugin(wb.plugin("rig", "tclab"))
    assert random.getstate() == before


def test_a_coarse_sensor_at_rest_is_not_stale():
    for seed, power in enumerate(np.linspace(0, 100, 10)):
        assert len(wb.connect("tclab", simulated=True, seed=seed).run([[power] * 2] * 400)) == 400


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_plan_run_identify_and_control(seed):
    with wb.connect("tclab", simulated=True, seed=seed) as rig:
        steps = rig.run(np.repeat([[0, 0], [100, 0], [100, 100]], [10, 150, 150], axis=0))
        log = rig.run(wb.next_experiment(steps, 700))
        model = wb.identify(log, "quick", progress=False).best
        for recipe in (wb.MPC(), wb.PID()):
            run = rig.control(recipe.design(model), SETPOINTS, 400)
            assert np.abs(run.y - run.setpoints)[-100:].max() < 0.5


class Firmware(threading.Thread):
    """Answers on a pseudo-terminal. Five simulated seconds pass with each reading of T1."""

    def __init__(self):
        import pty
        import tty

        super().__init__(daemon=True)
        self.board, self.port = pty.openpty()
        tty.setraw(self.port)
        self.device = wb.connect("tclab", simulated=True).device
        self.written, self.readings, self.mute_from = [], 0, np.inf

    def run(self):
        with suppress(OSError), os.fdopen(self.board, "rb") as lines:
            for line in lines:
                if self.readings < self.mute_from:
                    os.write(self.board, f"{self.answer(*line.decode().split())}\r\n".encode())

    def answer(self, command, value=None):
        if command in ("Q1", "Q2"):
            self.written.append((command, float(value)))
            self.device.write(command, float(value))
        elif command == "T1":
            self.device.wait(5)
            self.readings += 1
        return self.device.read().get(command.replace("R", "Q"), "TCLab stand-in")


@pytest.fixture
def firmware(monkeypatch):
    pytest.importorskip("pty")
    (made := Firmware()).start()
    ports = [(os.ttyname(made.port), "stand-in", "USB VID:PID=16D0:0613")]
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: ports)
    yield made
    os.close(made.port)


@pytest.mark.slow
def test_the_real_driver_runs_the_whole_job(firmware):
    with wb.connect("tclab", **HEATERS) as rig:
        u = np.repeat([[0, 0], [100, 0], [100, 100], [0, 100]], [10, 120, 120, 120], axis=0)
        model = wb.ProcessModel(poles=2, dead_time=False).fit(rig.run(u, 0.04))
        run = rig.control(wb.PID().design(model), SETPOINTS, 300)
    assert not run.simulated and np.nanmax(np.abs(run.y - run.setpoints)[-40:]) < 0.7
    assert all(0 <= value <= 100 for _, value in firmware.written)
    assert firmware.written[-4:] == [("Q1", 0), ("Q2", 0)] * 2


@pytest.mark.slow
def test_a_board_that_falls_silent_stops_the_run_and_can_be_connected_again(firmware):
    firmware.mute_from = 10
    with wb.connect("tclab", **HEATERS) as rig, pytest.raises(wb.RigStopped, match="could NOT"):
        rig.run([[50, 50]] * 1000, 0.02)
    assert len(wb.read(rig.latest.rows.path, "Q1", "T1")) == len(rig.log) >= 9
    firmware.mute_from = np.inf
    with wb.connect("tclab") as rig:
        assert rig.read()["Q1"] == 0


def test_no_board_is_a_clear_error(monkeypatch, capsys):
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    with pytest.raises(wb.WorkbenchError, match="No TCLab answers on USB"):
        wb.connect("tclab")
    assert not capsys.readouterr().out
