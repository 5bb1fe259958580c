"""What a user of MPC waits for: the first design after installing, and a loop with long dead times.

    python benchmarks/control_waits.py FOLDER

The folder holds tclab_two_heaters.txt. All times are processor times, on one thread.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from records import heaters
from threadpoolctl import threadpool_limits

import sysid_workbench as wb
from sysid_workbench.panels.control import ControlPanel

AFTER_THE_README = """
import time
import sysid_workbench as wb

train, test = wb.examples.gas_furnace().split(0.7)
model = wb.identify(train, effort="quick").best
model.validate(test)
wb.closed_loop(model, wb.PID().design(model))
began = time.process_time()
wb.MPC().design(model)
print(time.process_time() - began)
"""


def first_design() -> float:
    """Seconds for the first MPC design, when only the README's example has compiled anything."""
    with tempfile.TemporaryDirectory() as empty:
        settings = os.environ | {"NUMBA_CACHE_DIR": empty, "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-c", AFTER_THE_README]
        return float(subprocess.run(command, env=settings, capture_output=True, check=True).stdout)


def heaters_step(folder: Path) -> float:
    """Milliseconds for a step of MPC on the two heaters' process model, through its guard: the mean
    over a simulated run with noise, steps in the setpoints and a load."""
    model = wb.ProcessModel().fit(heaters(folder).train)
    controller = wb.MPC().design(model)
    run = wb.closed_loop(model, controller, noise=controller.loop.noise)
    controller.start(controller.loop.middle.u[None], run.measured[:1])
    began = time.process_time()
    for y, setpoint in zip(run.measured, run.setpoints, strict=True):
        controller.step(y, setpoint)
    return 1e3 * (time.process_time() - began) / len(run.time)


def heaters_panel(folder: Path) -> tuple[float, float]:
    """Seconds from pressing Design until the panel shows the nominal loop, and every other."""
    study = wb.Study(heaters(folder).train, test=heaters(folder).tests[0])
    study.fit(wb.ProcessModel())
    study.edit_control("mpc")
    panel, shown = ControlPanel(study), list[float]()
    panel.picture.observe(lambda _: shown.append(time.process_time()), "children")
    began = time.process_time()
    panel.design.click()
    panel.wait()
    return shown[0] - began, time.process_time() - began


if __name__ == "__main__":
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    data = Path(sys.argv[1])
    with threadpool_limits(1):
        print(f"The first MPC design after installing: {first_design():.1f} s; target 3")
        print(f"A step on the two heaters: {heaters_step(data):.2f} ms; target 0.5")
        nominal, whole = heaters_panel(data)
        print(f"The panel shows their loop after {nominal:.1f} s; target 3. All: {whole:.0f} s")
