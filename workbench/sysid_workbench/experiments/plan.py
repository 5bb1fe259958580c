"""An input that is planned for an experiment."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.control.limits import Limits
from sysid_workbench.data.names import as_cell
from sysid_workbench.data.summary import plain
from sysid_workbench.model.base import DynamicModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """The inputs `u` to apply, shape (samples, inputs). It can stand for that array.

    Attributes
    ----------
    model, y : the model that it was planned on, and that model's free run
    sample_time : the time for which each row is held; None if the model has no clock
    hold : the shortest and the longest time for a pulse that suit the plant
    shares : the share of today's uncertainty that this plan would leave, and that random pulses
        would; None if it is random pulses itself
    notes : what the user should know
    limits : those that it was planned within
    start : the inputs, shape (inputs,), at which the plant must rest before
    """

    model: DynamicModel
    u: Array
    y: Array
    sample_time: float | None
    hold: tuple[float, float]
    shares: tuple[float, float] | None
    notes: tuple[str, ...]
    limits: Limits
    start: Array

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, *self.notes])

    def _repr_html_(self) -> str:
        from sysid_workbench.plots.style import html_image

        return f"<pre>{plain(repr(self))}</pre>{html_image(self.plot())}"

    def __len__(self) -> int:
        return len(self.u)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.u, dtype)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return tuple(self.model.inputs)

    @property
    def time(self) -> Array:
        """When each row is applied, shape (samples,)."""
        return np.arange(len(self.u), dtype=float) * (self.sample_time or 1.0)

    @property
    def sentences(self) -> list[str]:
        """Its length, its holds, where it starts, and what it should gain."""
        unit = (
            f" {self.model.channels.units.get('time', '')}".rstrip()
            if self.sample_time
            else " samples"
        )
        lasting = (
            f", which last {_round(len(self) * self.sample_time)}{unit}" if self.sample_time else ""
        )
        rest = ", ".join(f"{n} = {u:.4g}" for n, u in zip(self.inputs, self.start, strict=True))
        lines = [
            f"{len(self)} samples{lasting}. Holds of {' to '.join(map(_round, self.hold))}{unit} "
            "suit this plant.",
            f"Before it starts, let the plant come to rest at {rest}.",
        ]
        if self.shares is None:
            return [*lines, "The levels are random, so that any nonlinearity can show."]
        return [
            *lines,
            f"If the model's form is right, this leaves {self.shares[0]:.0%} of the error that it "
            f"owes to its parameters. Random pulses would leave {self.shares[1]:.0%}.",
        ]

    def plot(self) -> "Figure":
        """Returns the inputs, over the outputs that the model expects."""
        from sysid_workbench.plots.loop import plot_plan

        return plot_plan(self)

    def to_csv(self, path: Location | None = None) -> str:
        """Returns a table of the time and the inputs, and writes it at any `path`."""
        import pandas as pd

        header = [as_cell(self.model.channels.label(name)) for name in ("time", *self.inputs)]
        text = pd.DataFrame(np.column_stack([self.time, self.u])).to_csv(
            header=header, index=False, lineterminator="\n"
        )
        if path is not None:
            check_suffix(path, ".csv")
            write_atomically(path, text)
        return text


def _round(time: float) -> str:
    return f"{float(f'{time:.3g}'):g}"
