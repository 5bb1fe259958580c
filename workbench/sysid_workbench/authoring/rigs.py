"""The checks of a rig. They run on its simulator, so that they can never move a real plant."""

import numpy as np

from sysid_workbench.authoring.trial import Trial, require, same
from sysid_workbench.registry.kinds import option
from sysid_workbench.rigs.device import Device
from sysid_workbench.rigs.rig import Rig


def check_rig(trial: Trial) -> None:
    def opened() -> Device:
        device: Device = option(trial.plugin, "simulator")(np.random.default_rng(0))
        require(isinstance(device, Device), "Return an instance of a subclass of Device.")
        require(device.simulated, "Set simulated = True on the device that simulator() returns.")
        return device

    if not option(trial.plugin, "simulator"):
        return
    with trial.check("simulator"):
        device = opened()
    with trial.check("channels"), Rig(device, "check"):
        inputs, names, read = device.inputs, (*device.inputs, *device.outputs), device.read()
        require(device.outputs and len({*names}) == len(names), "Give each channel its own name.")
        require(
            all(np.isfinite(read.get(name, np.nan)) for name in names),
            "A simulator's read() must give a number for every input and output, by name.",
        )
        require({*device.ranges} == {*inputs}, "A simulator needs the ranges of all its inputs.")
    ends = np.array([device.ranges[name] for name in inputs])
    u, logs = np.repeat([ends @ [0.8, 0.2], ends @ [0.2, 0.8]], 50, axis=0), []
    for _ in range(2):
        with trial.check("runs"), Rig(opened(), "check") as rig:
            rig.allow_writing(stale=np.inf)
            logs.append(rig.run(u))
    with trial.check("writes"), Rig(opened(), "check") as rig:
        for name, value, (low, high) in zip(inputs, u[-1], ends, strict=True):
            rig.device.write(name, value := rig.device.rounded(name, value, low, high))
            require(
                abs(rig.read()[name] - value) <= 0.01 * (high - low),
                f'"{name}" does not read back as it was written.',
            )
    with trial.check("answers"):
        y = logs[0].y
        require(
            (
                np.abs(y[75:].mean(axis=0) - y[25:50].mean(axis=0)) > np.diff(y, axis=0).std(axis=0)
            ).any(),
            "No output answers a step in the inputs within 50 samples. Advance it in wait().",
        )
    with trial.check("repeatable"):
        require(same(y, logs[1].y), "Two runs differ. Draw noise only from the given rng.")
