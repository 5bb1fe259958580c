"""The part of the Data panel that lists the study's records, and gives each its role."""

from typing import Any

import ipywidgets as w

from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import Remover, field, heading, offer, show, styled
from sysid_workbench.study import Experiment, markup
from sysid_workbench.study.recordings import OUT, ROLES, TEST, TRAIN

_ROLES = [("training", TRAIN), ("testing", TEST), ("nothing", OUT)]


class Records(w.VBox):  # type: ignore[misc]
    """`shown` holds the place of the record that the panel plots, and whose `role` it edits."""

    def __init__(self, panel: Panel) -> None:
        self._panel, study, self._count = panel, panel.study, 0
        self.table = styled(w.HTML(), "records")
        self.shown = panel.on(styled(w.Dropdown(), "shown"))
        self.role = panel.on(styled(w.Dropdown(options=_ROLES), "role"), self._assign)
        self.remover = Remover("choose a record…", panel.guarded(self._remove))
        self.clear = panel.button("Clear its marks", "clear", lambda: self._assign(self.role.value))
        self.earlier = panel.on(styled(w.Dropdown(), "earlier-data"), study.return_to)
        fields = {"Show": self.shown, "Use it for": self.role, "Remove": self.remover}
        self._several = w.VBox([heading("Records"), *(field(*each) for each in fields.items())])
        self._earlier = field("Earlier data", self.earlier)
        super().__init__([self._several, self.clear, self._earlier])

    def draw(self, experiment: Experiment) -> None:
        names = [f"{i}. {each.name or 'Data'}" for i, each in enumerate(experiment.records, 1)]
        options: list[Any] = [(name, place) for place, name in enumerate(names)]
        offer(self.shown, options, len(names) - 1 if len(names) > self._count > 0 else None)
        self._count = len(names)
        self.remover.offer(options)
        recording = experiment.recordings[self.shown.value]
        self.role.value = recording.role
        rows = [
            [name, *(f"{experiment.count(role, place):,}" for role in ROLES)]
            for name, place in options
        ]
        self.table.value = markup.table([["samples of", "train", "test", "left out"], *rows])
        for widget in (self._several, self.table):
            show(widget, names[1:])
        show(self.clear, recording.stretches)
        earlier = [(f"{each.title}: {each.division}", each) for each in self._panel.study.earlier]
        offer(self.earlier, [("return to…", ""), *earlier], "")
        show(self._earlier, earlier)

    def _assign(self, role: str) -> None:
        place = self.shown.value
        self._panel.start("Dividing", lambda: self._panel.study.assign(place, role))

    def _remove(self, place: int) -> None:
        self._panel.start("Removing", lambda: self._panel.study.remove_record(place))
