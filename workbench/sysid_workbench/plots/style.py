"""What every plot shares: the colours, the figure, and users' text kept plain."""

from io import BytesIO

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
    """The figure as a PNG image."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def colour(index: int) -> str:
    """The colour of series ``index``, from 0. The palette repeats after eight."""
    return PALETTE[index % len(PALETTE)]


def plain(text: object) -> str:
    """A user's text in the form that Matplotlib draws as it stands, never as mathematics.

    Pass such labels to ``legend(handles, labels)``: left to find them itself, a legend skips
    those that start with an underscore.
    """
    return str(text).replace("$", r"\$")
