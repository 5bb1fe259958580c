"""The table in which each channel gets its limits and its role."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.channels import Channels
from sysid_workbench.panels.parts import row, show, styled
from sysid_workbench.study import markup
from sysid_workbench.study.control import for_model, with_channels
from sysid_workbench.study.settings import Draft, read_value, write_value

_ROLES = {"move": "disturbances", "hold": "outputs"}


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
        for scale, limited in ((model.channels.u, True), (model.channels.y, not self._setpoints)):
            for name, *ends in zip(scale.names, scale.low, scale.high, strict=True):
                for key, end in zip(("low", "high"), ends, strict=True):
                    self.cells[name][key].placeholder = f"{end:.3g}" if limited else "none"
        own = for_model(draft, model)
        for name, cells in self.cells.items():
            low, high = (own["limits"] or {}).get(name, (None, None))
            values = {"low": low, "high": high, "rate": (own["rates"] or {}).get(name)}
            for key, value in values.items():
                if read_value(cells[key].value) != value:
                    cells[key].value = write_value(value)
            cells["active"].value = (
                name not in (own["disturbances"] or ())
                if name in model.inputs
                else name in (own["outputs"] or model.outputs)
            )

    def _build(self, channels: Channels) -> None:
        self.cells, rows = {}, []
        for scale, role in ((channels.u, "move"), (channels.y, "hold")):
            for name in scale.names:
                cells = {
                    key: styled(w.Text(continuous_update=False), key, "grow")
                    for key in ("low", "high", "rate")
                }
                cells["rate"].placeholder = "any rate"
                cells["active"] = styled(w.Checkbox(True, description=role, indent=False), "active")
                cells["rate"].layout.visibility = None if role == "move" else "hidden"
                show(cells["active"], len(scale.names) > 1 and (role == "move" or self._setpoints))
                edits = {"low": "limits", "high": "limits", "rate": "rates", "active": _ROLES[role]}
                for key, cell in cells.items():
                    cell.observe(lambda _, setting=edits[key]: self._edit(setting), "value")
                self.cells[name] = cells
                label = styled(w.HTML(markup.text(channels.label(name))), "grow")
                rows += [
                    row(label, cells["active"]),
                    row(cells["low"], cells["high"], cells["rate"]),
                ]
        self.children = rows

    def _edit(self, setting: str) -> None:
        channels = self._model.channels
        typed = {
            n: [read_value(c[key].value) for key in ("low", "high", "rate")]
            for n, c in self.cells.items()
        }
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


def _labels(channels: Channels) -> list[list[str]]:
    return [[*map(channels.label, scale.names)] for scale in (channels.u, channels.y)]
