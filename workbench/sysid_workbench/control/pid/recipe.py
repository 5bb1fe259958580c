"""The settings of PID control, and what a tuned one says of itself."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

from sysid_workbench.control.limits import Ranges
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.margins import margin_doubts, margin_sentence
from sysid_workbench.control.pid import tables
from sysid_workbench.control.pid.c_code import c_source
from sysid_workbench.control.pid.feedforward import feedforward_paths, feedforward_table
from sysid_workbench.control.pid.law import Feedforward, PIDLaw, Schedule
from sysid_workbench.control.pid.tuning import Demands, relative_gains, schedules
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.trial import instability
from sysid_workbench.registry.settings import setting

if TYPE_CHECKING:
    import pandas as pd

LOOSENINGS = 7


@dataclass(frozen=True, kw_only=True)
class PID(ControllerRecipe):
    """A PID loop for each output, tuned by the SIMC rule at each operating point.

    Its gains follow the measured output. It has anti-windup, and a filtered derivative.
    """

    name: ClassVar[str] = "pid"
    title: ClassVar[str] = "PID"
    derivative: bool = setting(
        True, label="Derivative term", help="Allow a derivative term, where it helps."
    )
    feedforward: bool = setting(
        True, help="Answer any measured disturbances before they move the outputs."
    )
    paths: tuple[Feedforward, ...] = field(
        default=(), repr=False, metadata={"help": "The feedforward, once it is tuned."}
    )
    schedules: tuple[Schedule, ...] = field(
        default=(), repr=False, metadata={"help": "The gains, once it is tuned."}
    )

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The places of each loop's input and output, once it is tuned."""
        return [(each.input, each.output) for each in self.schedules]

    def tune(self, loop: Loop) -> Self:
        """Returns a copy with the gains for this `loop`.

        Margins do not see a limited rate or a large step, so it is loosened until it bears those.
        """
        for loosening in range(LOOSENINGS):
            own = schedules(loop, Demands.of(self.speed, self.derivative), loosening)
            if not instability(loop, (tuned := replace(self, schedules=own)).law):
                break
        return replace(tuned, paths=feedforward_paths(loop, own) if self.feedforward else ())

    def doubts(self, loop: Loop) -> list[str]:
        """Returns notes on loops that fight each other, and on models that this `loop` upsets."""
        inputs, outputs, notes = loop.model.inputs, loop.model.outputs, []
        for each, share in zip(self.schedules, self._relative_gains(loop), strict=True):
            if self.schedules[1:] and not 0.5 < share < 4:
                notes.append(
                    f'The loop from "{inputs[each.input]}" to "{outputs[each.output]}" has a '
                    f"relative gain of {share:.2g}, so the other loops disturb it strongly. MPC "
                    "suits such a plant better."
                )
        for name in [n for n in outputs if n in (self.limits or {})]:
            notes.append(f'A PID does not hold "{name}" within its limits. MPC does.')
        return notes + margin_doubts(self.margins(loop))

    def law(self, loop: Loop) -> PIDLaw:
        """Returns a new running law for this `loop`."""
        return PIDLaw(loop, self.schedules, self.paths)

    def sentences(self, loop: Loop) -> list[str]:
        """Returns each pair of this `loop`, with its nominal gains and its worst margins."""
        lines, table = [], self.margins(loop)
        for each, share in zip(self.schedules, self._relative_gains(loop), strict=True):
            name, output = loop.model.inputs[each.input], loop.model.outputs[each.output]
            gains = each.at(level := loop.nominal.y[each.output])
            values = tables.in_form(gains, loop.step, "ideal").items()
            line = f"{name} holds {output}"
            if self.schedules[1:]:
                line += f", with a relative gain of {share:.2g}"
            line += f", by {tables.action(gains)} action: "
            line += ", ".join(f"{key} = {value:.3g}" for key, value in values)
            if len(each.table) > 1:
                line += f" at {output} = {level:.3g}, scheduled over {len(each.table)} levels"
            lines += [f"{line}.", margin_sentence(loop, table[table["output"] == output])]
        lines += [
            f"Feedforward from {row.disturbance} to {row.input}: gain {row.gain:.3g}, lead "
            f"{row.lead:.3g}, lag {row.lag:.3g}, delay {row.delay:.3g}."
            for row in self.feedforward_settings(loop).itertuples()
        ]
        idle = [
            loop.model.inputs[j]
            for j in loop.moved
            if all(each.input != j for each in self.schedules)
        ]
        lines += [f"Times are in {loop.time_unit}."] if loop.time_unit else []
        return lines + [f"No loop needs {name}, so it stays where it starts." for name in idle]

    def settings(
        self, loop: Loop, form: str, spans: Ranges = None, time_unit: str | None = None
    ) -> "pd.DataFrame":
        """Returns the gains at each operating point of this `loop`, in a `form`, and for any
        `spans` and `time_unit`."""
        return tables.settings(loop, self.schedules, form, spans, time_unit)

    def feedforward_settings(self, loop: Loop) -> "pd.DataFrame":
        """Returns a row for each path of feedforward on this `loop`."""
        return feedforward_table(loop, self.schedules, self.paths)

    def margins(self, loop: Loop) -> "pd.DataFrame":
        """Returns the margins at each operating point of this `loop`."""
        return tables.margins_of(loop, self.schedules).copy()

    def c_source(self, loop: Loop, name: str, precision: str = "double") -> str:
        """Returns the controller of this `loop` in C, in a `precision`, with names that begin
        `name`."""
        return c_source(loop, self.schedules, self.paths, name, precision)

    def _relative_gains(self, loop: Loop) -> list[float]:
        shares, rows, columns = relative_gains(loop), loop.controlled.tolist(), loop.moved.tolist()
        return [
            shares[rows.index(each.output), columns.index(each.input)] for each in self.schedules
        ]
