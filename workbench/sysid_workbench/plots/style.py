"""What every plot shares: the colours, the figure, and users' text kept plain."""

import re
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
BLACK = "#000000"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, BLACK, YELLOW)

GREY = "#666666"
LIGHT_GREY = "#CCCCCC"


class NotebookFigure(Figure):
    """A figure that shows itself as a cell's value, whether or not pyplot was ever imported."""

    def _repr_png_(self) -> bytes:
        return png(self)


def new_figure(width: float = 7.0, height: float = 4.0) -> Figure:
    """An empty figure of the given size in inches. pyplot does not know it, so none can leak."""
    figure = NotebookFigure(figsize=(width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def png(figure: Figure) -> bytes:
    """Returns the `figure` as a PNG image."""
    buffer, own = BytesIO(), figure.canvas
    # `savefig` would draw it twice.
    FigureCanvasAgg(figure).print_png(buffer)  # type: ignore[no-untyped-call]
    figure.set_canvas(own)
    return buffer.getvalue()


def html_image(figure: Figure) -> str:
    """The figure as an HTML element that needs no file."""
    return f'<img alt="plot" src="data:image/png;base64,{b64encode(png(figure)).decode()}">'


def colour(index: int) -> str:
    """The colour of series ``index``, from 0. The palette repeats after eight."""
    return PALETTE[index % len(PALETTE)]


def plain(text: object) -> str:
    """A user's text in the form that Matplotlib draws as it stands, never as mathematics.

    Pass such labels to ``legend(handles, labels)``: left to find them itself, a legend skips
    those that start with an underscore.
    """
    return str(text).replace("$", r"\$")


def marked(text: str, simulated: bool) -> str:
    return text + (" (simulated data)" if simulated else "")


def title(text: str, simulated: bool = False) -> str:
    """A figure's title, which says so if the data are simulated."""
    return plain(wrapped(marked(text, simulated), 68))


def wrapped(text: str, width: int) -> str:
    """The text in lines of `width` letters. A long tag breaks after a dot or the like."""
    lines = [""]
    for piece in re.findall(rf"[^\s._/]{{0,{width}}}[\s._/]?", text):
        if len(lines[-1] + piece.rstrip()) > width and lines[-1]:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines).rstrip()


def dress(axes: Axes, x: str = "", y: str = "", width: int = 30) -> None:
    """Label a panel with users' text, breaking y into lines of `width` letters."""
    axes.set_xlabel(plain(wrapped(x, 2 * width)))
    axes.set_ylabel(plain(wrapped(y, width)))
    axes.grid(color=LIGHT_GREY, linewidth=0.5, alpha=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def legend(owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], room: int = 90) -> None:
    """A legend in rows of `room` letters, above a panel or below a figure: it hides no data."""
    handles, labels = (
        [handle for handle, _ in entries],
        [plain(wrapped(label, room)) for _, label in entries],
    )
    widths = [min(len(label), room) + 7 for label in labels]
    columns = max(len(widths) if sum(widths) < room else room // max(widths), 1)
    look: dict[str, Any] = {"ncols": columns, "frameon": False, "fontsize": "small"}
    if isinstance(owner, Axes):
        owner.legend(handles, labels, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0, **look)
    else:
        owner.legend(handles, labels, loc="outside lower center", **look)
