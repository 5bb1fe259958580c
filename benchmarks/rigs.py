"""Rigs, preview, feedforward and the observer on a device. Every plant is simulated.

python benchmarks/rigs.py [tclab] [ahead] [cell] [clock] [--seeds 10] [--first 100]
"""

import argparse
import ctypes
import re
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.rigs.rig import Rig

CORTEX = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Os -c"
CELL = """
    variable current, volts, v
    variable soc: 0 1
    constant capacity, R, Rp, tau: 0 inf
    d(soc) = -current/capacity
    d(v) = (Rp*current - v)/tau
    volts = 3 + 1.6*soc - 1.2*soc**2 + 0.8*soc**3 - v - R*current
"""


def tclab(seed):
    """The largest error of any reading in the last 100 of 400 samples, in °C."""
    with wb.connect("tclab", simulated=True, seed=seed) as rig:
        steps = rig.run(np.repeat([[0, 0], [100, 0], [100, 100]], 150, axis=0))
        log = rig.run(wb.next_experiment(steps, 700))
        model, row = wb.identify(log, progress=False).best, {}
        for recipe in (wb.MPC(), wb.PID()):
            run = rig.control(recipe.design(model), {"T1": 50, "T2": 42}, 400)
            row[recipe.name] = np.abs(run.y - run.setpoints)[-100:].max()
    return row


def ahead(seed):
    """Ratios of the mean error, on the true plant with noise; and the forecast band's coverage."""
    plant, sine = wb.examples.tanks, 4 + np.sin(np.arange(400) * np.pi / 30)
    train, test = plant.experiment(seed)
    model = wb.MultiModel().fit(train)
    blind, seeing = (
        _error(plant, wb.MPC(preview=each).design(model), sine) for each in (False, True)
    )
    observer, inside = model.observer(), []
    for k in range(len(test) - 30):
        if k >= 50 and k % 30 == 0:
            _, low, high = observer.forecast(test.u[k : k + 30])
            inside.append((low < test.y[k : k + 30]) & (test.y[k : k + 30] < high))
        observer.step(test.u[k], test.y[k])
    rng = np.random.default_rng(seed)
    gains, lags, delays = (rng.uniform(*ends, 2) for ends in ((0.5, 2), (5, 30), (0, 10)))
    kept, u = np.exp(-1 / lags), np.repeat(rng.uniform(-4, 4, (40, 2)), 25, axis=0) / gains

    def respond(u):
        paths = zip(u.T, gains, kept, delays.astype(int), strict=True)
        return sum(lfilter([0] * (d + 1) + [g * (1 - a)], [1, -a], x) for x, g, a, d in paths)

    def room(u):
        past.append(u.copy())
        return respond(np.array([*past, u]))[-1]

    model = wb.ProcessModel().fit(wb.Dataset(u, respond(u) + rng.normal(0, 0.03, 1000), 1.0))
    steps, errors = np.repeat([0, 1, -1, 0], 100) / gains[1], []
    for feedforward in (False, True):
        pid, past = wb.PID(disturbances="u2", feedforward=feedforward).design(model), []
        errors.append(_error(room, pid, 0 * steps, disturbances=steps, u0=[0, 0]))
    ratios = {"preview": seeing / blind, "feedforward": errors[1] / errors[0]}
    return ratios | {"covered": np.mean(inside)}


def _error(plant, controller, setpoints, **scenario):
    run = wb.closed_loop(plant, controller, setpoints, noise=0.03, **scenario)
    return np.abs(run.errors[60:-60]).mean()


def _discharge(n, seed):
    rng, current, soc, sign = np.random.default_rng(seed), np.zeros(n), np.full(n + 1, 0.8), 1.0
    for k in range(n):
        sign = 1.0 if soc[k] > 0.9 else -1.0 if soc[k] < 0.2 else sign
        current[k] = current[k - 1] if k % 30 else sign * rng.uniform(-1, 5)
        soc[k + 1] = soc[k] - current[k] / 7200
    keep, soc = np.exp(-1 / 40), soc[:-1]
    volts = 3 + 1.6 * soc - 1.2 * soc**2 + 0.8 * soc**3 - 0.03 * current
    volts += rng.normal(0, 0.002, n) - lfilter([0, 0.02 * (1 - keep)], [1, -keep], current)
    return wb.Dataset(current, volts, 1.0, inputs=["current"], outputs=["volts"]), soc


def cell(seed):
    """The observer in single precision against Python, over 100,000 samples; and its bytes."""
    recipe = wb.GreyBoxModel(CELL, guesses={"capacity": 5000, "tau": 20})
    model, (data, soc) = recipe.fit(_discharge(5000, seed)[0]), _discharge(100_000, seed + 1000)
    with tempfile.TemporaryDirectory() as folder:
        model.observer().export_c(source := Path(folder, "o.c"), precision="single")
        for command in ("cc -O2 -shared -fPIC -o o.so o.c -lm", f"{CORTEX} -fstack-usage o.c"):
            subprocess.run(command.split(), cwd=folder, check=True)
        flash = subprocess.check_output(["arm-none-eabi-size", f"{folder}/o.o"]).split()[6]
        frames = re.findall(r"\t(\d+)\t", Path(folder, "o.su").read_text())
        code, text = ctypes.CDLL(f"{folder}/o.so"), source.read_text()
    state = np.zeros(int(re.search(r"takes (\d+) bytes", text)[1]), np.uint8)
    names = re.findall(r"estimates\[\d+\]: (.*)", text)
    u, y, found = data.u.astype("f"), data.y.astype("f"), np.zeros((len(data), len(names)), "f")
    code.o_init(state.ctypes)
    for k in range(len(data)):
        code.o_step(state.ctypes, u[k].ctypes, y[k].ctypes, ctypes.c_float(1), found[k].ctypes)
    apart = np.abs(found[:, 0] - model.observer().run(data)["volts"].to_numpy()) / 0.002
    return {
        "most apart, in noise": apart.max(),
        "soc error": np.abs(found[1000:, names.index("soc")] - soc[1000:]).max(),
        "flash": int(flash),
        "state": len(state),
        "stack": sum(map(int, frames)),
    }


def clock(seed):
    """How late the readings of 500 samples at 10 ms are, in ms, with each row forced to disk."""
    device, times = wb.connect("tanks", seed=seed).device, []
    device.simulated, device.tick, read = False, None, device.read
    device.read = lambda: (times.append(time.monotonic()), read())[1]
    with tempfile.TemporaryDirectory() as folder, Rig(device, "tanks") as rig:
        rig.allow_writing({"pump": (1, 9)}, 5)
        log = rig.run([5.0] * 500, 0.01, file=f"{folder}/log.csv")
    late = 1000 * (np.array(times[:-1]) - times[0] - log.time[~log.gaps])
    return {"median": np.median(late), "last": late[-1], "skipped": log.gaps.sum()}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tclab, ahead, cell, clock)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    for name in options.parts:
        table = pd.DataFrame(map(parts[name], range(options.first, options.first + options.seeds)))
        print(
            f"\n{parts[name].__doc__}\n{table.agg(['min', 'median', 'max']).round(4).to_string()}",
            flush=True,
        )
