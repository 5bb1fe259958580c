"""The Monitor panel: alarms where the plant departs from the chosen model."""

from typing import Any

import ipywidgets as w

from sysid_workbench.data import Dataset
from sysid_workbench.model import saving
from sysid_workbench.panels.panel import NO_MODEL, Panel
from sysid_workbench.panels.parts import columns, download, empty, field, hint, offer, show, styled
from sysid_workbench.panels.picture import Drawing, Picture
from sysid_workbench.plots.alarms import alarms_timeline
from sysid_workbench.study import Fit, markup
from sysid_workbench.study.recordings import TEST

_LISTED = 20


class MonitorPanel(Panel):
    title = "Monitor"
    intro = "Optional: find out whether the plant has changed since it was modelled, when, and how."

    def build(self) -> list[Any]:
        self.models = self.model_menu()
        self.part = self.on(styled(w.Dropdown(), "part"))
        self.text = styled(w.HTML(), "result")
        self.files, self.picture = styled(w.HTML(), "link"), Picture()
        how = hint(
            "The model's training data count as healthy, and set the limits. To watch a later log, "
            "add it as test data."
        )
        more = self.link("Add a log under Data", "Data")
        self._side = w.VBox([field("Watch", self.part), how, more, self.files])
        return [columns([self.models, self._side], [self.text, self.picture])]

    def draw(self) -> None:
        self.list_models(self.models)
        fit, experiment = self.study.chosen, self.study.experiment
        show(self._side, fit)
        if fit is None:
            self.present_nothing()
            self._put((empty(NO_MODEL), None, ""))
            return
        # A log that was added after the fit is just what there is to watch.
        same = experiment and experiment.data.outputs == fit.experiment.data.outputs
        parts = (experiment if experiment and same else fit.experiment).parts[TEST]
        offer(self.part, [(_title(part), i) for i, part in enumerate(parts)])
        data = parts[self.part.value]
        self.present((fit, data), "Watching", lambda: _watched(fit, data), self._put)

    def _put(self, result: tuple[str, Drawing, str] | None) -> None:
        self.text.value, picture, self.files.value = result or ("", None, "")
        self.picture.draw(picture)


def _title(part: Dataset) -> str:
    return f"{len(part):,} test samples" + (f" of {part.name}" if part.name else "")


def _watched(fit: Fit, data: Dataset) -> tuple[str, Drawing, str]:
    monitor = fit.model.monitor(fit.experiment.train)
    files = [download("monitor.json", saving.dumps("monitor", monitor))]
    data = fit.model.align(data)
    alarms, rows = monitor.run(data), []
    for alarm in monitor.raised[:_LISTED]:
        cause = f"{alarm.detail} ended" if alarm.detail else alarm.cause
        channels = " → ".join(filter(None, [alarm.input, alarm.output]))
        onset = data.time[max(alarm.onset, 0)]
        size = _size(
            alarm.cause, alarm.size, data.units.get(alarm.output, ""), data.units.get("time")
        )
        rows.append([cause, channels, size, f"{onset:.7g}", f"{alarm.time:.7g}"])
    standing = ", ".join(f"{cause} ({name})" for name, cause in dict.fromkeys(monitor.faults))
    count = f"{len(alarms) or 'No'} alarm{'s' * (len(alarms) > 1)} in {len(data):,} samples."
    text = markup.tag("h4", count) + markup.paragraphs(
        [f"Still standing: {standing}."] * bool(standing)
    )
    if rows:
        text += markup.table([["cause", "channel", "size", "began", "raised"], *rows])
        files.append(download("alarms.csv", alarms.to_csv(index=False)))
    if len(alarms) > _LISTED:
        text += markup.tag(
            "p", f"These are the first {_LISTED}; the download has all.", "sysid-help"
        )
    return text, alarms_timeline(data, alarms), "".join(f"<p>{file}</p>" for file in files)


def _size(cause: str, size: float | None, unit: str, time_unit: str | None) -> str:
    if size is None:
        return ""
    if cause == "dynamics":
        return f"{abs(size):.2g} {time_unit or ''} {'slower' if size > 0 else 'faster'}"
    return {"gain": f"{100 * size:+.0f} %", "noise": f"× {size:.1f}"}.get(
        cause, f"{size:+.3g} {unit}"
    )
