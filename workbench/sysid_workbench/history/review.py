"""What the review of one loop found."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.margins import Margins
from sysid_workbench.data import Dataset
from sysid_workbench.data.stretches import duration
from sysid_workbench.data.summary import as_html
from sysid_workbench.history.oscillation import Oscillation
from sysid_workbench.history.tuning import Tuning
from sysid_workbench.history.valve import Stiction
from sysid_workbench.model.model import Model

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from sysid_workbench.plots.timeline import Timeline

TIGHT, SLUGGISH = 2.0, 0.7
"""A loop is too tight above this Ms, and sluggish if the proposal leaves under this share of its
error."""
FINDINGS = (
    "not reviewed",
    "valve sticks",
    "oscillates",
    "too tight",
    "often at a limit",
    "mostly in manual",
    "sluggish",
    "needs a test",
    "fine",
)
"""The worst first."""


class Outcome(NamedTuple):
    """A tuning's `margins` on the model and the `worst` on any plausible one, and its output `y`
    and input `u` on the logged upsets. Those are None if it is unstable, or if the upsets are not
    known, as behind a sticking valve."""

    margins: Margins
    worst: Margins
    y: Array | None
    u: Array | None


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """One loop, as its history shows it.

    Attributes
    ----------
    excerpt : the longest stretch in automatic, on which tunings are replayed
    shares : the share of the time in automatic, and at a limit
    tuning : the present one, as given or inferred; None if the log shows none
    oscillation : its period and amplitude, or None
    stiction : the valve's band and jump, or None if it shows no fault
    experiments : the stretches that the model was fitted to
    model : the plant from the valve's position, or None if the history cannot determine it
    process : that model's K, tau and theta, with their 95 % intervals
    proposed : a tuning that is safe on every plausible model, or None
    outcomes : how the "present" and the "proposed" tuning do
    notes : what was left out, and what to do where something is missing
    """

    excerpt: Dataset
    shares: tuple[float, float]
    tuning: Tuning | None = None
    oscillation: Oscillation | None = None
    stiction: Stiction | None = None
    experiments: tuple[Dataset, ...] = ()
    model: Model | None = None
    process: "pd.DataFrame | None" = None
    proposed: Tuning | None = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        table = [self.comparison.to_string(float_format="{:.3g}".format)] if self.outcomes else []
        return "\n".join([self.title, *self.sentences, *table, *self.notes])

    def _repr_html_(self) -> str:
        table = self.comparison
        rows = [[str(name), *(f"{x:.3g}" for x in row)] for name, row in table.iterrows()]
        shown = [["", *table.columns], *rows] if rows else [[]]
        return as_html(self.title, shown, [*self.sentences, *self.notes])

    @property
    def title(self) -> str:
        """The loop, and its finding."""
        return f"{self.excerpt.inputs[0]} -> {self.excerpt.outputs[0]}: {self.finding}"

    @property
    def sticks(self) -> bool:
        """Whether the valve sticks or has backlash."""
        return self.stiction is not None

    @property
    def finding(self) -> str:
        """The worst thing that was found, in a few words."""
        present, proposed = (self._error(name) for name in ("present", "proposed"))
        holds = (
            self.sticks,
            self.oscillation,
            "present" in self.outcomes and self.outcomes["present"].margins.peak > TIGHT,
            self.shares[1] > 0.1,
            self.shares[0] < 0.5,
            proposed < SLUGGISH * present,
            self.model is None,
            True,
        )
        return next(name for name, found in zip(FINDINGS[1:], holds, strict=True) if found)

    @property
    def comparison(self) -> "pd.DataFrame":
        """A row for each tuning: its margins, and the mean error and move of its replay."""
        import pandas as pd

        rows = {
            name: {
                "Ms": own.peak,
                "worst Ms": worst.peak,
                "gain margin": own.gain,
                "phase margin": own.phase,
                "simulated error": self._error(name),
                "simulated travel": np.nan if u is None else np.abs(np.diff(u)).mean(),
            }
            for name, (own, worst, _, u) in self.outcomes.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")

    @property
    def sentences(self) -> list[str]:
        """What was found of the valve, the oscillation, the plant and the tunings."""
        data, lines = self.excerpt, []
        if valve := self.stiction:
            leap = f", and then leaps by about {valve.jump:.2g}" * (valve.jump > valve.band / 8)
            lines.append(
                f'The valve sticks or has backlash: "{data.inputs[0]}" must go back by '
                f"{valve.band:.3g} ({valve.low:.3g} to {valve.high:.3g}) before it follows{leap}. "
                "Mend it first: no tuning cures that."
            )
        if swing := self.oscillation:
            period = duration(data, float(f"{swing.period:.3g}"))
            lines.append(f"It oscillates by ±{swing.amplitude:.2g}, with a period of {period}.")
        if self.process is not None:
            numbers = (
                f"{name} = {_number(value)} ({_number(low)} to {_number(high)})"
                for name, (value, low, high) in self.process.iterrows()
            )
            lines.append(f"The plant, at 95 %: {', '.join(numbers)}.")
        named = {"Present": self.tuning, "Proposed": self.proposed}
        lines += [f"{name} tuning: {tuning}." for name, tuning in named.items() if tuning]
        if (self.tuning or self.model) and (unit := data.units.get("time")):
            lines.append(f"Times are in {unit}, and gains in the log's own units.")
        return lines

    @property
    def row(self) -> dict[str, Any]:
        """Its cells in a table of loops."""
        process = {} if self.process is None else self.process["value"].to_dict()
        cells = {"finding": self.finding, "automatic %": 100 * self.shares[0]}
        cells |= {"period": self.oscillation and self.oscillation.period}
        cells |= {"stiction": self.stiction and self.stiction.band}
        cells |= {name: process.get(name) for name in ("K", "rate", "tau", "theta")}
        for name, tuning in (("present", self.tuning), ("proposed", self.proposed)):
            lead, outcome = "new " * (name == "proposed"), self.outcomes.get(name)
            cells |= {lead + key: tuning and getattr(tuning, key) for key in ("Kc", "Ti", "Td")}
            cells[f"{lead}Ms"] = outcome and outcome.margins.peak
        return cells | {"new error %": 100 * self._error("proposed") / self._error("present")}

    def timeline(self) -> "Timeline":
        """Returns what `plot` draws, for a panel."""
        from sysid_workbench.history.replay_plot import replay_timeline

        runs = {name: (o.y, o.u) for name, o in self.outcomes.items()}
        return replay_timeline(self.excerpt, runs, self.stiction)

    def plot(self) -> "Figure":
        """Returns the `excerpt` as it was logged, and as each tuning would have run it."""
        return self.timeline().figure()

    def _error(self, name: str) -> float:
        y, wanted = self.outcomes[name].y if name in self.outcomes else None, self.excerpt.setpoints
        return np.nan if y is None or wanted is None else float(np.abs(wanted[:, 0] - y).mean())


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
