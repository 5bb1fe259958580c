"""Whether a page still shows the workbench."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

import anywidget


class Presence(anywidget.AnyWidget):
    """An unseen widget, which tells `changed` whether any page shows it.

    It does so when a page comes, goes, or gets the focus.
    """

    _esm = files(__package__).joinpath("presence.js").read_text(encoding="utf-8")

    def __init__(self, changed: Callable[[bool], None]) -> None:
        super().__init__()
        self._changed, self._views = changed, dict[float, bool]()
        self.on_msg(lambda _, message, buffers: self.receive(message))

    def receive(self, message: Mapping[str, Any]) -> None:
        """Act on what a page reports."""
        self._views[message["view"]] = message["shown"]
        self._changed(any(self._views.values()))
