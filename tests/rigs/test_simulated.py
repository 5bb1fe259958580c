"""Example plants and models as rigs, and runs that are steered by hand."""

import time
from pathlib import Path

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.rigs.outlook import Outlook
from sysid_workbench.rigs.simulation import Simulation


@pytest.fixture(scope="module")
def model():
    return wb.MultiModel(n_models=2, na=2, nb=2).fit(wb.examples.tanks.record())


def after(run, rows):
    first = len(run.rows)
    while len(run.rows) < first + rows:
        assert run.is_running, run.reason
        time.sleep(0.002)
    return first


@pytest.mark.parametrize("name", ["tanks", "elfelly_1", "elfelly_2", "thiaw_1", "greenhouse"])
def test_an_example_steps_as_it_simulates(name):
    plant = wb.examples.plants()[name]
    u, step = plant.drive(n=50).u, plant.stepper()
    assert np.array([step(row) for row in u[:-1]]) == pytest.approx(plant.respond(u)[1:])


def test_a_model_as_a_rig_runs_free_and_writes_no_file(model):
    u = np.repeat([4.0, 6.0, 3.0], 20)
    with wb.connect(model, noise=0, u0=4) as rig:
        log = rig.run(u)
    assert log.y == pytest.approx(model.simulate(u), abs=1e-6)
    assert log.simulated and log.sample_time == 4 and not any(Path().iterdir())


def test_a_seed_gives_one_log_and_a_longer_sample_takes_several_steps():
    logs = [wb.connect("tanks", seed=seed).run([7.0] * 20) for seed in (1, 1, 2)]
    assert np.array_equal(logs[0].y, logs[1].y) and not np.array_equal(logs[0].y, logs[2].y)
    fine, coarse = (wb.connect("tanks", noise=0).run([7.0] * 20, step) for step in (4, 8))
    assert coarse.y[:10] == pytest.approx(fine.y[::2])
    with pytest.raises(wb.WorkbenchError, match="sample time of 4, or a multiple"):
        wb.connect("tanks").run([5, 5], 3)
    wb.check_plugin(Simulation)


def test_a_model_of_other_channels_or_units_is_refused(model):
    pid = wb.PID().design(model)
    with pytest.raises(wb.WorkbenchError, match='no "pump" among Q1, Q2'):
        wb.connect("tclab", simulated=True).control(pid, 4.0, 10)
    rig = wb.connect("tanks")
    with pytest.raises(wb.WorkbenchError, match="needs a sample time of 4"):
        rig.control(pid, 4.0, 10, sample_time=8)
    rig.device.units = {"level": "m"}
    with pytest.raises(wb.WorkbenchError, match='"level" in m, and not in cm'):
        rig.control(pid, 4.0, 10)


@pytest.mark.parametrize("recipe", [wb.PID, wb.MPC])
def test_manual_and_automatic_follow_each_other_without_a_bump(model, recipe):
    controller = recipe().design(model)
    with wb.connect("tanks", speed=4000, noise=0.002) as rig:
        run = rig.start()
        run.hold({"pump": 3.5})
        after(run, 150)
        run.steer(controller)
        after(run, 30)
        first = np.argmax(run.log.mode)
        assert run.log.u[first : first + 20] == pytest.approx(3.5, abs=0.1)
        run.steer(controller, {"level": 5.0})
        after(run, 200)
        run.hold()
        after(run, 10)
        last = np.flatnonzero(run.log.mode)[-1]
        assert (run.log.u[last:] == run.log.u[last]).all()
        assert run.log.y[-1] == pytest.approx(5, abs=0.05)
        run.play([6.0] * 5)
        after(run, 10)
        assert run.present["pump"] == 5 and np.sum(run.log.u == 6) == 5
    assert "safe input was written: pump = 5" in run.reason and not run.failed


def test_the_forecast_beside_the_plant_knows_the_signal_that_is_playing(model):
    with wb.connect("tanks") as rig:
        log = rig.run(np.repeat([4.0, 6.0], [100, 60]))
    forecast = Outlook(model, rig.latest).forecast(90)
    assert forecast.y == pytest.approx(log.y[90:150], abs=0.5) and np.ptp(forecast.y) > 2
