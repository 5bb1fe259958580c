"""The checks of a controller, which is tried in closed loop."""

import numpy as np

from sysid_workbench.authoring.trial import Trial, close, require
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.simulation import closed_loop
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.model import saving


def check_controller(trial: Trial) -> None:
    """Its plant is a linear model of the trial's data, and so is its own."""
    model = MultiModel(n_models=1).fit(trial.data)
    with trial.check("design"):
        controller = trial.plugin.design(model)
        require(isinstance(controller, Controller), "Inherit design() from ControllerRecipe.")
        require(str(controller), "It prints nothing.")
    loop = controller.loop
    setpoints = np.tile(loop.middle.y + 0.2 * model.channels.y.std, (400, 1))[:, loop.controlled]
    with trial.check("runs"):
        run = closed_loop(model, controller, setpoints)
        require(not run.notes, " ".join(run.notes))
    with trial.check("follows"):
        require(
            np.abs(run.errors[-20:]).max() < 0.5 * np.abs(run.errors[0]).max(),
            "400 samples after a step in the setpoint, over half of the error is left.",
        )
    with trial.check("repeatable"):
        require(
            close(closed_loop(model, controller, setpoints).u, run.u),
            "Two runs differ. Keep what changes in the law, and make a new one in law().",
        )
    with trial.check("missing measurement"):
        controller.start(run.u, run.y)
        for y in (None, run.y[-1]):
            controller.step(
                y, setpoints[0], run.u[-1, loop.measured] if controller.disturbances else None
            )
        require(controller.status == "ok", "It does not recover. Keep NaN out of the law's memory.")
    with trial.check("save and load"):
        loaded = saving.loads(saving.dumps("controller", controller), "controller")
        require(
            close(closed_loop(model, loaded, setpoints).u, run.u),
            "A loaded controller acts differently. Keep what tune() finds in the dataclass's "
            "fields.",
        )
