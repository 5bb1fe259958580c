"""The table in which each channel gets its limits and its role."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w
import numpy as np

from sysid_workbench.control.limits import MARGIN, Limits
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.channels import Channels
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.parts import row, show, styled
from sysid_workbench.study import markup
from sysid_workbench.study.control import for_model, with_channels
from sysid_workbench.study.settings import Draft

_COLUMNS = {"low": "least", "high": "most", "rate": "rate"}
_ROLES = {
    "disturbances": [("can be moved", True), ("measured disturbance", False)],
    "outputs": [("has a setpoint", True), ("has no setpoint", False)],
}


class LimitsTable(w.VBox):  # type: ignore[misc]
    """Edits the limits, rates, disturbances and outputs of a draft, which `changed` then receives.

    `cells` holds each channel's controls by name: "low", "high", "rate" and "active".
    """

    _model: DynamicModel

    def __init__(self, changed: Callable[[Draft], None], setpoints: bool = True) -> None:
        super().__init__()
        self.cells: dict[str, dict[str, Any]] = {}
        self._changed, self._setpoints = changed, setpoints
        self._labels: list[list[str]] = []
        self._draft: Draft = {}
        styled(self, "limits")

    def show(self, draft: Draft, model: DynamicModel) -> None:
        """Call it only while `changed` is ignored."""
        self._draft, self._model = draft, model
        before, self._labels = self._labels, _labels(model.channels)
        if before != self._labels:
            self._build(model.channels)  # Only then, since what is being typed goes with a cell.
        usual = Limits.of(model.channels, None, None, 1.0, np.inf if self._setpoints else MARGIN)
        for key, ends in (("low", (usual.low, usual.y_low)), ("high", (usual.high, usual.y_high))):
            for name, end in zip(model.inputs + model.outputs, np.append(*ends), strict=True):
                self.cells[name][key].box.placeholder = f"{end:.4g}" if np.isfinite(end) else "none"
        own = for_model(draft, model)
        for name, cells in self.cells.items():
            cells["low"].value, cells["high"].value = (own["limits"] or {}).get(name, (None, None))
            cells["rate"].value = (own["rates"] or {}).get(name)
            cells["active"].value = (
                name not in (own["disturbances"] or ())
                if name in model.inputs
                else name in (own["outputs"] or model.outputs)
            )

    def _build(self, channels: Channels) -> None:
        self.cells, rows = {}, []
        for scale, role in ((channels.u, "disturbances"), (channels.y, "outputs")):
            for name in scale.names:
                unit, is_input = channels.units.get(name, ""), role == "disturbances"
                units = {"low": unit, "high": unit, "rate": f"{unit}/{_time_unit(channels)}"}
                cells = {
                    key: styled(Entry(f"The {word} of {name}", units[key], "any"), key, "grow")
                    for key, word in _COLUMNS.items()
                }
                cells["active"] = styled(w.Dropdown(options=_ROLES[role]), "active")
                cells["rate"].layout.visibility = None if is_input else "hidden"
                show(cells["active"], len(scale.names) > 1 and (is_input or self._setpoints))
                edits = {"low": "limits", "high": "limits", "rate": "rates", "active": role}
                for key, cell in cells.items():
                    cell.observe(lambda _, setting=edits[key]: self._edit(setting), "value")
                self.cells[name] = cells
                label = styled(w.HTML(markup.text(channels.label(name))), "grow")
                entries = styled(row(*(cells[key] for key in _COLUMNS)), "entries")
                rows.append(styled(w.VBox([row(label, cells["active"]), entries]), "field"))
        words = ["least", "most", f"rate, per {_time_unit(channels)}"]
        head = row(*(styled(w.HTML(markup.tag("b", word)), "grow") for word in words))
        self.children = [head, *rows]

    def _edit(self, setting: str) -> None:
        channels = self._model.channels
        typed = {n: [cells[key].value for key in _COLUMNS] for n, cells in self.cells.items()}
        held = tuple(name for name in channels.y.names if self.cells[name]["active"].value)
        edited = {
            "limits": {
                n: (low, high) for n, (low, high, _) in typed.items() if (low, high) != (None, None)
            },
            "rates": {name: rate for name, (*_, rate) in typed.items() if rate is not None},
            "disturbances": tuple(n for n in channels.u.names if not self.cells[n]["active"].value),
            "outputs": held if held != channels.y.names else (),
        }
        self._changed(with_channels(self._draft, self._model, {setting: edited[setting]}))


def _time_unit(channels: Channels) -> str:
    return channels.units.get("time") or ("unit of time" if channels.sample_time else "sample")


def _labels(channels: Channels) -> list[list[str]]:
    names = [[*map(channels.label, scale.names)] for scale in (channels.u, channels.y)]
    return [*names, [_time_unit(channels)]]
