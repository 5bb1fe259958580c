"""A run on a rig as the Lab panel shows it, and its way into a study."""

import numpy as np

from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.plots.lab import lab_timeline
from sysid_workbench.plots.timeline import Timeline
from sysid_workbench.rigs.outlook import Outlook
from sysid_workbench.rigs.run import Run
from sysid_workbench.study.recordings import Origin
from sysid_workbench.study.study import Study

SHOWN = 600
"""The rows that are drawn while it runs."""
FEWEST = 20


class LiveRun:
    """A `run`. `remark` says why the last plot has no forecast."""

    def __init__(self, run: Run) -> None:
        self.run, self.remark, self.handed = run, "", 0
        self._model: DynamicModel | None = None
        self._outlook: Outlook | None = None

    def timeline(self, model: DynamicModel | None) -> Timeline | None:
        """Returns the latest rows with the forecast of any `model`, or all once it has ended."""
        run, forecasts = self.run, {}
        first = max(len(run.rows) - SHOWN, 0) * run.is_running
        if (log := run.rows.dataset(first)) is None:
            return None
        if model is not self._model:
            self._model, self._outlook, self.remark = model, None, ""
            try:
                self._outlook = Outlook(model, run) if model else None
            except WorkbenchError as error:
                self.remark = f"There is no forecast. {error}"
        found = self._outlook and run.is_running and self._outlook.forecast(first + len(log))
        if model and found:
            forecasts = dict(zip(model.outputs, np.moveaxis(np.array(found), 2, 0), strict=True))
        safety = run.rig.safety
        return lab_timeline(log, {**safety.trips, **safety.limits} if safety else {}, forecasts)

    def hand_to(self, study: Study) -> str:
        """Give the `study` the rows that it has not had yet. Returns a sentence on that."""
        log, before = self.run.rows.dataset(self.handed), study.experiment
        if log is None or len(log) < FEWEST:
            raise WorkbenchError(f"Wait until the log has {FEWEST} samples that the study lacks.")
        if before and _source(before.recordings[0].data) == _source(log):
            study.add(log)
            text = "have joined the study's records, for training"
        else:
            study.use(log, Origin("notebook", "log"))
            text = "are now the study's data" + ". Undo, under Data, brings back the others" * bool(
                before
            )
        self.handed += len(log)
        return f"{len(log):,} samples {text}."


def _source(data: Dataset) -> object:
    """A simulation's log must not mix with a real plant's."""
    return data.inputs, data.outputs, data.simulated
