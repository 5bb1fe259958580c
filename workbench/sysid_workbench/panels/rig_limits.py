"""The table of a rig's limits, safe inputs and trips."""

from typing import Any

import ipywidgets as w

from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.parts import hint, row, styled
from sysid_workbench.rigs.rig import Rig
from sysid_workbench.study import markup


class RigLimits(w.VBox):  # type: ignore[misc]
    """`cells` holds each channel's fields by name: "least", "most" and, for an input, "safe"."""

    def __init__(self, rig: Rig) -> None:
        self.cells: dict[str, dict[str, Entry]] = {}
        self._rig, safety, rows = rig, rig.safety, list[Any]()
        sides = (
            (rig.inputs, ("least", "most", "safe"), "An input with no limits is only read."),
            (rig.outputs, ("least", "most"), "Optional trips: beyond them, the run stops."),
        )
        for names, keys, about in sides:
            rows += [hint(about), row(*(styled(w.HTML(markup.tag("b", k)), "grow") for k in keys))]
            for name in names:
                unit = rig.device.units.get(name, "")
                cells = {
                    key: styled(Entry(f"The {key} of {name}", unit), key, "grow") for key in keys
                }
                if safety:
                    ends = {**safety.trips, **safety.limits}.get(name, (None, None))
                    for cell, value in zip(
                        cells.values(), (*ends, safety.safe.get(name)), strict=False
                    ):
                        cell.value = None if value in (float("inf"), -float("inf")) else value
                self.cells[name] = cells
                rows += [
                    w.HTML(markup.text(label_of(rig, name))),
                    styled(row(*cells.values()), "entries"),
                ]
        super().__init__(rows)
        styled(self, "limits")

    def apply(self) -> None:
        """Let the rig write within what is typed."""
        rig = self._rig
        ends = {n: (cells["least"].value, cells["most"].value) for n, cells in self.cells.items()}
        typed = {name: pair for name, pair in ends.items() if pair != (None, None)}
        safe = {name: self.cells[name]["safe"].value for name in rig.inputs}
        earlier = {n: e for n, e in (rig.safety.trips if rig.safety else {}).items() if n in safe}
        rig.allow_writing(
            {name: pair for name, pair in typed.items() if name in rig.inputs},
            {name: value for name, value in safe.items() if value is not None},
            earlier | {name: pair for name, pair in typed.items() if name in rig.outputs},
        )


def label_of(rig: Rig, name: str) -> str:
    return f"{name} ({unit})" if (unit := rig.device.units.get(name)) else name
