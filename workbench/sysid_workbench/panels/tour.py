"""The fields in which the user gives the setpoints of a controller's trial."""

from collections.abc import Callable, Sequence

import ipywidgets as w

from sysid_workbench.model.channels import Channels
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.parts import field, heading, hint, styled
from sysid_workbench.study.numbers import read_numbers
from sysid_workbench.study.settings import Draft

_ABOUT = (
    "The levels that each output visits in turn, such as 40; 55. Left empty, it steps both ways."
)


class TourFields(w.VBox):  # type: ignore[misc]
    """Edits the `tour` of `closed_loop`, which `changed` then receives. `cells` has its fields."""

    def __init__(self, changed: Callable[[Draft], None]) -> None:
        self.cells: dict[str, Entry] = {}
        self._changed, self._rows = changed, w.VBox()
        self._draft: Draft = {}
        super().__init__([heading("Setpoints of the trial"), hint(_ABOUT), self._rows])
        styled(self, "together")

    def show(self, draft: Draft, channels: Channels, outputs: Sequence[str]) -> None:
        """Call it only while `changed` is ignored."""
        self._draft = draft
        if list(outputs) != list(self.cells):
            self.cells = {name: self._cell(name, channels.units.get(name, "")) for name in outputs}
            self._rows.children = [field(channels.label(n), c) for n, c in self.cells.items()]
        for name, cell in self.cells.items():
            cell.value = draft.get(name)

    def _cell(self, name: str, unit: str) -> Entry:
        cell = Entry(
            f"A setpoint of {name}", unit, "automatic", lambda *a: read_numbers(*a) or None
        )
        styled(cell, "tour").observe(self._edit, "value")
        return cell

    def _edit(self, _: object) -> None:
        typed = {**self._draft, **{name: cell.value for name, cell in self.cells.items()}}
        self._changed({name: levels for name, levels in typed.items() if levels})
