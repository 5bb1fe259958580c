"""Where a panel shows a figure: as an image or, along time, as a plot that the user can handle."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets as w
import traitlets
from matplotlib.figure import Figure

from sysid_workbench.panels.job import PAGE
from sysid_workbench.panels.parts import row, show, styled
from sysid_workbench.panels.traces import Axis, strips
from sysid_workbench.plots import png, style
from sysid_workbench.plots.timeline import Timeline
from sysid_workbench.study import markup

Drawing = Figure | Timeline | bytes | None
Marks = Mapping[str, Callable[[float, float], None]]
"""What else a drag can do, by name. Each is given the first and the last time."""

_MOVES = ("zoom", "pan")


def rendered(drawing: Drawing) -> Timeline | bytes | None:
    """What takes the page no time to show, for a job to hand over."""
    return png(drawing) if isinstance(drawing, Figure) else drawing


class Picture(w.VBox):  # type: ignore[misc]
    """Shows the figure that `draw` was given, and is hidden while there is none.

    `marks` names what else a drag along time can do.
    """

    def __init__(self, marks: Marks | None = None) -> None:
        super().__init__()
        self.value: Timeline | bytes | None = None
        self.plot: Plot | None = None
        self._image, self._marks = w.Image(format="png"), marks or {}
        show(styled(self, "picture"), False)

    def draw(self, drawing: Drawing) -> None:
        """Show a `drawing`, such as a Matplotlib figure, or nothing for None."""
        self.value = rendered(drawing)
        if isinstance(self.value, Timeline):
            self.plot = self.plot or Plot(self._marks)
            self.plot.draw(self.value)
            self.children = [self.plot]
        elif self.value is not None:
            self._image.value, self.children = self.value, [self._image]
        show(self, self.value is not None)


class Canvas(anywidget.AnyWidget):
    """The page's side of a `Plot`."""

    _esm = files(__package__).joinpath("plot.js").read_text(encoding="utf-8")
    strips: Any = traitlets.List().tag(sync=True)


class Plot(w.VBox):  # type: ignore[misc]
    """A timeline to zoom into. The page gets only the points that its `span` of time needs."""

    timeline: Timeline
    children: Any

    def __init__(self, marks: Marks) -> None:
        self._ends = self.span = 0.0, 0.0
        self._marks, self._title, self._label = marks, styled(w.HTML(), "grow"), w.HTML()
        self.drag = styled(w.ToggleButtons(options=[*_MOVES, *marks]), "drag")
        self.drag.observe(lambda _: self.zoom(self.span), "value")
        self.whole = styled(w.Button(description="Show all", tooltip="Or double-click"), "whole")
        self.whole.on_click(lambda _: self.zoom(None))
        self.canvas = self._new_canvas([])
        tools = row(self._title, w.HTML("Drag to"), self.drag, self.whole, wrap=True)
        super().__init__([styled(tools, "tools"), self.canvas, styled(self._label, "axis")])

    def draw(self, timeline: Timeline) -> None:
        """A timeline over the same times as the one before keeps its zoom."""
        self.timeline, time = timeline, timeline.clock.time
        before, self._ends = self._ends, (float(time[0]), float(time[-1]))
        self._title.value = markup.tag("h4", style.marked(timeline.title, timeline.clock.simulated))
        self._label.value = markup.tag("p", Axis(timeline).label, "sysid-help")
        self.zoom(self.span if before == self._ends else None)

    def zoom(self, span: tuple[float, float] | None) -> None:
        with PAGE:
            self.span = span or self._ends
            self.whole.disabled = self.span == self._ends
            drag = self.drag.value if self.drag.value in _MOVES else "select"
            self.canvas.strips = strips(self.timeline, self.span, drag)

    def receive(self, message: Mapping[str, Any]) -> None:
        """Act on what the page reports."""
        if message["event"] == "library":
            source = files("plotly").joinpath("package_data", "plotly.min.js")
            self.canvas.send({}, [source.read_bytes()] if message["needed"] else [])
        elif message["event"] == "unanswered":
            with PAGE:
                self.canvas = self._new_canvas(self.canvas.strips)
                self.children = [self.children[0], self.canvas, self.children[2]]
        elif message["event"] == "whole":
            self.zoom(None)
        else:
            start, end = sorted(map(Axis(self.timeline).time, message["span"]))
            if message["event"] == "zoom":
                self.zoom((start, end))
            elif self.drag.value in self._marks:
                self._marks[self.drag.value](start, end)

    def _new_canvas(self, shown: list[dict[str, Any]]) -> Any:
        canvas = styled(Canvas(strips=shown), "canvas")
        canvas.on_msg(lambda _, message, buffers: self.receive(message))
        return canvas
