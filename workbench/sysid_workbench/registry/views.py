"""What a family adds to the panels and the report. A chart is data, and `plots` draws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sysid_workbench.arrays import Array


class Line(NamedTuple):
    """Points `x` and `y`, each of shape (points,), with any `label` for the legend.

    The `style` is "solid", "dashed" or "points". `colour` is a place in the palette; None is grey.
    """

    x: Array
    y: Array
    label: str = ""
    style: str = "solid"
    colour: int | None = 0


class Graph(NamedTuple):
    """A pair of axes, labelled `x` and `y`, with `lines` and any range of x that is `shaded`."""

    x: str
    y: str
    lines: Sequence[Line]
    shaded: tuple[float, float] | None = None


class Chart(NamedTuple):
    """Some `graphs` under one `title`."""

    title: str
    graphs: Sequence[Graph]


@dataclass(frozen=True)
class View:
    """A page under Validate, with its `name` and a sentence of `help` on how to read it.

    `make` returns a `Chart`, numbers by name, or anything that prints. The view named "Equations"
    stands above the model's equations.
    """

    name: str
    help: str
    make: Callable[[], Any]


class Transfer(NamedTuple):
    """A linear part p of an `output`: ``Σ below[i]·p[k-i] = Σ above[i]·u[k-i] + constant``.

    u is this `input`, or None. `below` and `above` have the shape (lags,), and ``below[0]`` is 1.
    They and the `constant` are in the user's units. An output is the sum of its parts.
    """

    output: int
    input: int | None
    below: Array
    above: Array
    constant: float
