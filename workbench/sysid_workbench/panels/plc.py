"""The fields that say how a PLC takes a PID's settings."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from sysid_workbench.model.channels import Channels
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.parts import field, folded, hint, row, styled
from sysid_workbench.study import markup
from sysid_workbench.study.settings import Draft

SPANS = (
    "For gains in per cent, give the values that the PLC takes as 0 % and 100 % of each channel."
)
UNITS = [("as in the log", None), ("seconds", "s"), ("minutes", "min"), ("hours", "h")]


class PlcFields(w.VBox):  # type: ignore[misc]
    """Edits the arguments of `Controller.settings`, which `changed` then receives.

    `spans` holds the two fields of each channel, by its name.
    """

    def __init__(self, changed: Callable[[Draft], None]) -> None:
        self.form = styled(w.Dropdown(options=["ideal", "parallel", "series"]), "form")
        self.time_unit = styled(w.Dropdown(options=UNITS), "time-unit")
        self.spans: dict[str, tuple[Any, ...]] = {}
        self._changed, self._rows = changed, w.VBox()
        self._draft: Draft = {}
        for each in (self.form, self.time_unit):
            each.observe(self._edit, "value")
        fields = field("Form", self.form), field("Times in", self.time_unit)
        super().__init__([folded("Settings for a PLC", *fields, hint(SPANS), self._rows)])

    def show(self, draft: Draft, channels: Channels) -> None:
        """Call it only while `changed` is ignored."""
        self._draft, names = draft, channels.u.names + channels.y.names
        if names != tuple(self.spans):
            self.spans = {n: tuple(self._cell(channels, n, end) for end in (0, 100)) for n in names}
            self._rows.children = [
                part
                for name, cells in self.spans.items()
                for part in (
                    w.HTML(markup.text(channels.label(name))),
                    styled(row(*cells), "entries"),
                )
            ]
        self.form.value = draft.get("form", "ideal")
        # By its place, since None is a list's word for no selection.
        self.time_unit.index = [unit for _, unit in UNITS].index(draft.get("time_unit"))
        for name, cells in self.spans.items():
            for cell, end in zip(
                cells, draft.get("spans", {}).get(name, ()) or (None, None), strict=True
            ):
                cell.value = end

    def _cell(self, channels: Channels, name: str, end: int) -> Any:
        entry = Entry(f"The span of {name}", channels.units.get(name, ""), f"at {end} %")
        cell = styled(entry, "span", "grow")
        cell.observe(self._edit, "value")
        return cell

    def _edit(self, _: object) -> None:
        typed = {n: tuple(c.value for c in cells) for n, cells in self.spans.items()}
        spans = {**self._draft.get("spans", {}), **typed}
        given = {name: ends for name, ends in spans.items() if ends != (None, None)}
        self._changed({"form": self.form.value, "time_unit": self.time_unit.value, "spans": given})
