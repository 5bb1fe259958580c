"""What a model expects of a running plant."""

import numpy as np

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.observer import Forecast, Observer
from sysid_workbench.rigs.pilots import RECALLED, on_rig_clock, require_channels_of
from sysid_workbench.rigs.run import Run, require_step

AHEAD = 60


class Outlook:
    """Follows a `run` with the observer of a `model`. It is an error if the two do not match."""

    def __init__(self, model: DynamicModel, run: Run) -> None:
        device = run.rig.device
        require_channels_of(model.channels, device)
        step = on_rig_clock(model.dynamics().sample_time, model.channels.units, device)
        require_step(step, run.sample_time, "The model")
        self.model, self._run, self._seen = model, run, 0
        self._places = [*map(device.inputs.index, model.inputs)]
        self._outputs = [*map(device.outputs.index, model.outputs)]
        self._observer: Observer | None = None

    def forecast(self, rows: int) -> Forecast | None:
        """Returns what follows so many `rows` of the log, if the inputs stay or follow the signal
        that is playing. None if the model cannot follow the plant."""
        run, model = self._run, self.model
        if rows - self._seen > RECALLED:
            self._observer, self._seen = None, rows - RECALLED
        u, y, _ = (each[: rows - self._seen] for each in run.rows.rows(self._seen))
        last, self._seen = run.rows.rows(rows - 1)[0][0, self._places], rows
        coming, done = np.tile(last, (AHEAD, 1)), run.done - (len(run.rows) - rows)
        for name, values in run.pilot.coming(max(done, 0), AHEAD).items():
            if name in model.inputs and len(values):
                coming[:, model.inputs.index(name)] = np.pad(
                    values, (0, AHEAD - len(values)), "edge"
                )
        try:
            self._observer = self._observer or model.observer(disturbance=True)
            for inputs, outputs in zip(u[:, self._places], y[:, self._outputs], strict=True):
                self._observer.step(inputs, outputs, self._observer.view.sample_time)
            return self._observer.forecast(coming)
        except WorkbenchError:
            self._observer = None
            return None
