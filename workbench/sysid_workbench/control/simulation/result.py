"""What a closed loop did, and the figures by which it is judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.controller import Controller
from sysid_workbench.data.summary import plain

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

BAND = 0.05
"""An output has settled within this share of its step, or of the largest error after a load."""
SHORTEST = 5
"""A setpoint or a load that changes again within so many samples is no step."""


@dataclass(frozen=True, eq=False, repr=False)
class ClosedLoop:
    """A simulated run of a `controller`. Each array has a row for each `time`.

    Attributes
    ----------
    setpoints : a column for each of the controller's outputs
    u, y : every input as the controller set or measured it, and every output without noise
    measured : the outputs with noise
    loads : what was added to each input, and then to each output
    on_design_model : whether the plant was the model that the controller was designed on
    others : the same run on other models that the training data allow
    notes : what the user should know
    """

    controller: Controller
    time: Array
    setpoints: Array
    u: Array
    y: Array
    measured: Array
    loads: Array
    on_design_model: bool
    others: tuple["ClosedLoop", ...] = ()
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, *self.notes])

    def _repr_html_(self) -> str:
        from sysid_workbench.plots.style import html_image

        return f"<pre>{plain(repr(self))}</pre>{html_image(self.plot())}"

    @cached_property
    def errors(self) -> Array:
        """Each output less its setpoint, shape (samples, outputs)."""
        return np.asarray(self.y[:, self.controller.loop.controlled] - self.setpoints)

    @property
    def iae(self) -> Array:
        """The integral of each absolute error, shape (outputs,); infinite if the loop diverged."""
        total = np.nansum(np.abs(self.errors), axis=0) * self.controller.loop.step
        return np.where(np.isnan(self.u[-1]).any(), np.inf, total)

    @property
    def overshoot(self) -> Array:
        """The largest after any step in the setpoint, in % of that step; shape (outputs,)."""
        return self._worst("overshoot %")

    @property
    def settling_time(self) -> Array:
        """The longest after any such step, shape (outputs,); infinite if one did not settle."""
        return self._worst("settling time")

    @property
    def worst(self) -> Array:
        """Overshoot, settling time and IAE at worst among the `others`, shape (outputs, 3)."""
        figures = [(o.overshoot, o.settling_time, o.iae) for o in self.others or [self]]
        return np.asarray(np.fmax.reduce(figures).T)

    @cached_property
    def steps(self) -> "pd.DataFrame":
        """A row for each output after each step in a setpoint or a load."""
        import pandas as pd

        columns = [
            "output",
            "time",
            "cause",
            "overshoot %",
            "largest error",
            "settling time",
            "IAE",
            "offset",
        ]
        return pd.DataFrame(self._steps(), columns=columns)

    @property
    def sentences(self) -> list[str]:
        """What ran against what, and each output's figures."""
        lines = [
            "Simulated against the design model itself, which flatters the controller."
            if self.on_design_model
            else "Simulated against a plant that is not the design model."
        ]
        for j, name in enumerate(self.controller.outputs):
            lines.append(
                f"{name}: {_figures(self.overshoot[j], self.settling_time[j], self.iae[j])}."
            )
            if self.others:
                lines.append(
                    f"At worst, on {len(self.others)} other models that the data allow: "
                    f"{_figures(*self.worst[j])}."
                )
        return lines

    def plot(self) -> "Figure":
        """Returns the outputs with their setpoints, over the inputs with their limits."""
        from sysid_workbench.plots.loop import plot_loop

        return plot_loop(self)

    def _worst(self, column: str) -> Array:
        own = self.steps[self.steps["cause"] == "setpoint"]
        return np.array(
            [own[column][own["output"] == name].max() for name in self.controller.outputs], float
        )

    def _steps(self) -> Iterator[tuple[Any, ...]]:
        loop = self.controller.loop
        before = np.vstack([self.y[0, loop.controlled], self.setpoints[:-1]])
        sizes = self.setpoints - before
        noise = np.nanstd(self.measured - self.y, axis=0)[loop.controlled]
        sizes[0] *= np.abs(sizes[0]) > 0.05 * loop.channels.y.std[loop.controlled]
        pushed = [
            np.diff(each, axis=0, prepend=each[:1] * keep).any(axis=1)
            for each, keep in ((self.loads, 0), (np.nan_to_num(self.u[:, loop.measured]), 1))
        ]
        moved, loaded = _sudden(sizes.any(axis=1)), _sudden(pushed[0]) | _sudden(pushed[1])
        for first, stop in pairwise([*np.flatnonzero(moved | loaded), len(self.time)]):
            if self.controller.previews and stop < len(self.time):  # It sets out early.
                stop -= min(loop.response_times[2], (stop - first) // 2)
            for j, name in enumerate(self.controller.outputs):
                error, size = self.errors[first:stop, j], sizes[first, j] * moved[first]
                largest = np.fmax.reduce(np.abs(error))
                outside = ~(np.abs(error) <= max(BAND * (abs(size) or largest), 2 * noise[j]))
                # An output that is already past the new setpoint has nothing to overshoot.
                rises = abs(size) > 2 * noise[j] and error[0] * size < 0
                yield (
                    name,
                    self.time[first],
                    "setpoint" if size else "load" if loaded[first] else "another setpoint",
                    100 * np.fmax.reduce(error / size, initial=0.0) if rises else np.nan,
                    largest,
                    np.inf
                    if outside[-1]
                    else (np.flatnonzero(outside).max(initial=-1) + 1) * loop.step,
                    np.nansum(np.abs(error)) * loop.step,
                    np.mean(error[-max(len(error) // 10, 1) :]),
                )


def _sudden(changes: Any) -> Any:
    """The changes that stand alone, and are no part of a ramp or of noise."""
    return changes & (
        np.convolve(np.pad(changes, SHORTEST - 1), np.ones(2 * SHORTEST - 1), "valid") == 1
    )


def _figures(overshoot: float, settling: float, iae: float) -> str:
    if iae == np.inf:
        return "the loop diverged"
    settled = "not always settled" if settling == np.inf else f"settling time {settling:.4g}"
    parts = [(overshoot, f"overshoot {overshoot:.0f} %"), (settling, settled)]
    known = [text for value, text in parts if not np.isnan(value)]
    return ", ".join([*known, f"integrated error {iae:.4g}"])
