"""How far linearised loops are from instability. Time counts samples."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sysid_workbench.analysis.realisation import Matrices, frequency_response
from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.trim import Trim

if TYPE_CHECKING:
    import pandas as pd

OMEGA = np.geomspace(1e-5, np.pi * (1 - 1e-9), 500)
"""In radians a sample."""


class Margins(NamedTuple):
    """The factor by which the `gain` may change, the `phase` in degrees, the further `delay`, and
    the `peak` of the sensitivity. Those of an unstable loop are 0, and its peak is infinite."""

    gain: float
    phase: float
    delay: float
    peak: float

    @classmethod
    def worst(cls, several: Iterable["Margins"]) -> "Margins":
        gains, phases, delays, peaks = zip(*several, strict=True)
        return cls(min(gains), min(phases), min(delays), max(peaks))


class Linear:
    """The `matrices` of a plant, or of a controller in negative feedback."""

    def __init__(self, matrices: Matrices) -> None:
        self.matrices = matrices

    @classmethod
    def plant(cls, matrices: Matrices, inputs: Sequence[int], outputs: Sequence[int]) -> "Linear":
        """An output is measured before the new input acts, so a direct effect shows one sample
        later."""
        (a, b, c, d), n = matrices, len(inputs)
        late = np.hstack([c[outputs], d[np.ix_(outputs, inputs)]])
        none = np.zeros((len(outputs), n))
        return cls((np.pad(a, (0, n)), np.vstack([b[:, inputs], np.eye(n)]), late, none))

    @cached_property
    def response(self) -> Any:
        """At `OMEGA`; shape (frequencies, outputs, inputs)."""
        return frequency_response(self.matrices, OMEGA / (2 * np.pi))


def sensitivities(plant: Linear, controller: Linear) -> Any:
    """At each input, with the other loops closed; shape (frequencies, inputs)."""
    loops = controller.response @ plant.response
    return np.diagonal(np.linalg.inv(np.eye(loops.shape[1]) + loops), axis1=1, axis2=2)


def is_stable(plant: Linear, controller: Linear) -> bool:
    """A mode that nothing corrects, such as a spare input's, may rest on the unit circle."""
    (a, b, c, _), (f, g, h, k) = plant.matrices, controller.matrices
    closed = np.block([[a - b @ k @ c, -b @ h], [g @ c, f]])
    return bool(np.abs(np.linalg.eigvals(closed)).max() < 1 + 1e-6)


def margins(plant: Linear, controller: Linear) -> list[Margins]:
    """Those at each input, with the other loops closed."""
    if not is_stable(plant, controller):
        return [Margins(0.0, 0.0, 0.0, np.inf)] * plant.matrices[1].shape[1]
    return [_margins(each) for each in sensitivities(plant, controller).T]


def margin_table(
    loop: Loop,
    outputs: Sequence[int],
    at: Callable[[OperatingPoint, int], Callable[[Trim], Margins]],
) -> "pd.DataFrame":
    """Returns the margins across the reach of these `outputs`, and the worst on plausible models.

    `at` takes a point and an output, and gives the margins there as a function of a plant's trim.
    """
    import pandas as pd

    rows = []
    for i in outputs:
        for point in loop.along(i, 5):
            trims, on = loop.plants(point), at(point, i)
            found = [on(each) for each in trims]
            row: dict[str, Any] = {"output": loop.model.outputs[i], "at": point.y[i]}
            for lead, own in (("", found[0]), ("worst ", Margins.worst(found))):
                values = own._replace(delay=own.delay * loop.step)
                names = "gain margin", "phase margin", "delay margin", "Ms"
                row |= {lead + name: value for name, value in zip(names, values, strict=True)}
            rows.append(row)
    return pd.DataFrame(rows)


def margin_sentence(loop: Loop, table: "pd.DataFrame") -> str:
    """Returns the worst of a `table` of margins."""
    over = ", over the model's uncertainty" if loop.plausible else ""
    delay = f"{table['worst delay margin'].min():.3g} {loop.time_unit}".rstrip()
    return (
        f"At worst{over}: gain margin {table['worst gain margin'].min():.2g}, phase margin "
        f"{table['worst phase margin'].min():.0f} degrees, delay margin {delay}, Ms "
        f"{table['worst Ms'].max():.2g}."
    )


def margin_doubts(table: "pd.DataFrame") -> list[str]:
    """Returns a note for each output of a `table` at which a plausible model is unstable."""
    return [
        f"A model that the data allow is unstable under this controller at {output} = "
        f"{', '.join(f'{level:.3g}' for level in rows['at'])}. Lower the speed, or log more data "
        "there."
        for output, rows in table[table["worst Ms"] == np.inf].groupby("output", sort=False)
    ]


def _margins(sensitivity: Any) -> Margins:
    loop = 1 / sensitivity - 1
    size, phase = np.log(np.abs(loop) + 1e-300), np.unwrap(np.angle(loop))
    turns = np.append(np.sin(phase[:-1]), -np.sin(phase[-2]))  # At half the rate, it is real.
    opposed = _at_zeros(turns, size)[_at_zeros(turns, np.cos(phase)) < 0]
    spare = (_at_zeros(size, phase) + np.pi) % (2 * np.pi)
    return Margins(
        float(np.exp(np.abs(opposed).min(initial=np.inf))),
        float(np.degrees(np.minimum(spare, 2 * np.pi - spare).min(initial=np.pi))),
        float((spare / _at_zeros(size, OMEGA)).min(initial=np.inf)),
        float(np.abs(sensitivity).max()),
    )


def _at_zeros(curve: Array, values: Array) -> Array:
    """The values where the curve changes its sign."""
    k = np.flatnonzero(np.diff(curve > 0))
    return np.asarray(
        values[k] + (values[k + 1] - values[k]) * curve[k] / (curve[k] - curve[k + 1])
    )
