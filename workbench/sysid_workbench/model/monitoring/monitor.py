"""Alarms when a plant departs from its model, with their onset and likely cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.model.matching import check_step, one_sample
from sysid_workbench.model.monitoring.inputs import Inputs
from sysid_workbench.model.monitoring.reference import Reference
from sysid_workbench.model.monitoring.regimes import Regimes
from sysid_workbench.model.monitoring.silence import Silence
from sysid_workbench.model.monitoring.watch import DEAD, Event, Watch
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.model.base import DynamicModel

PIECE = 4096
"""Fewer rows than the engine gives a loop of their own, which would round unlike a single step."""


@storable("workbench.Alarm")
@dataclass(frozen=True)
class Alarm:
    """What a monitor reports.

    Attributes
    ----------
    row, time : the sample at which it was raised
    cause : "gain", "offset", "dynamics", "noise", "dead sensor", "range", "recovery" or "regime"
    onset : the row at which the change most likely began; for a regime, that of the alarm
    output, input : the channels concerned; empty if there is no one
    size : the relative change of a gain, an offset in the output's unit, the time by which the
        response has slowed, or the factor on the noise's deviation; else None
    detail : the cause that a recovery ends, or the name of a regime
    """

    row: int
    time: float
    cause: str
    onset: int
    output: str = ""
    input: str = ""
    size: float | None = None
    detail: str = ""


@storable("workbench.Monitor")
@dataclass(eq=False, repr=False)
class Monitor:
    """Watches a plant for change, on a record or live. `Model.monitor` makes one.

    `sample` is the number of the next row, and `next_time` its time.
    """

    reference: Reference
    inputs: Inputs
    watches: tuple[Watch, ...]
    silence: Silence
    regimes: Regimes | None = None
    raised: tuple[Alarm, ...] = ()
    sample: int = 0
    next_time: float = 0.0

    def __post_init__(self) -> None:
        paths = len(self.model.outputs), len(self.model.inputs)
        counts = {len(watch.baseline.pivots) - 1 for watch in self.watches}
        counts.add(-1 if self.reference.centre is None else len(self.reference.centre))
        if self.inputs.reach.shape[1:] != paths or (len(self.watches), *counts) != paths:
            raise ValueError("the monitor does not match its model")

    def __repr__(self) -> str:
        standing = ", ".join(f"{cause} in {name}" for name, cause in self.faults)
        return f"<Monitor after {self.sample} samples: {standing or 'no fault stands'}>"

    @property
    def model(self) -> "DynamicModel":
        """The model of the healthy plant."""
        return self.reference.model

    @property
    def alarms(self) -> "pd.DataFrame":
        """All alarms since the first sample, as `run` gives them."""
        return _table(self.raised)

    @property
    def faults(self) -> list[tuple[str, str]]:
        """The channel and the cause of each fault that has not ended."""
        outside = zip(self.model.inputs, self.inputs.outside[0], strict=True)
        faults = [(name, "range") for name, is_out in outside if is_out]
        for name, watch in zip(self.model.outputs, self.watches, strict=True):
            faults += [(name, fault.cause) for fault in watch.standing]
        return faults + [(name, DEAD) for name, count in self._deaths().items() if count]

    @property
    def regime(self) -> str:
        """The name of the present regime: "healthy", one of those given, or "unknown"."""
        return self._regimes().name

    @property
    def validities(self) -> dict[str, float]:
        """The weight of each regime's model, by its recent errors. They add up to 1."""
        return self._regimes().validities

    def run(self, data: Dataset) -> "pd.DataFrame":
        """Returns the alarms that the `data` raise: a row for each, with the fields of `Alarm`.

        If their times follow on from the last sample, as the parts of a split do, the watch goes
        on, and so does the count of rows. Otherwise they are a new record, and it starts afresh.
        """
        data, step = suited(self.model, data, self.reference.step), self.reference.step
        if abs(data.time[0] - self.next_time) > step / 2:
            self.reset()
        alarms = []
        for first in range(0, len(data), PIECE):
            progress.report(first / len(data))
            at = slice(first, first + PIECE)
            alarms += self._feed(data.u[at], data.y[at], data.time[at])
        return _table(alarms)

    def step(self, u: ArrayLike = (), y: ArrayLike | None = None) -> list[Alarm]:
        """Returns the alarms that this sample raises, which are mostly none, and moves on.

        Parameters
        ----------
        u : array_like, shape (inputs,), or a mapping by name
        y : array_like, shape (outputs,), or a mapping by name, optional
            NaN marks a missing value in either. None means that all outputs are missing.
        """
        model = self.model
        inputs = one_sample(u, model.inputs, "u", gaps=True)
        given = [np.nan] * len(model.outputs) if y is None else y
        outputs = one_sample(given, model.outputs, "y", gaps=True)
        return self._feed(inputs[None], outputs[None], [self.next_time])

    def reset(self) -> None:
        """Forget all but the healthy record, as after a repair. The next sample is row 0."""
        self.reference.states, self.inputs = (), self.inputs.fresh()
        self.watches = tuple(Watch.fresh(watch.baseline, watch.fed) for watch in self.watches)
        self.silence = self.silence.fresh()
        if self.regimes:
            self.regimes = Regimes.fresh(self.regimes.names, self.regimes.references)
        self.raised, self.sample, self.next_time = (), 0, 0.0

    def save(self, path: Location) -> None:
        """Write it as a JSON file at `path`. After `load`, it goes on where it was."""
        saving.write(path, "monitor", self)

    def _regimes(self) -> Regimes:
        if self.regimes is None:
            raise WorkbenchError(
                'This monitor knows no regimes. Give their models, as in regimes={"fouled": other}.'
            )
        return self.regimes

    def _feed(self, u: Array, y: Array, times: Any) -> list[Alarm]:
        model, first, deaths = self.model, self.sample, self._deaths()
        held, scaled = model.channels.u.apply(u), model.channels.y.apply(y)
        shocks = self.inputs.bridge(held)
        runs, found = self.reference.run(held, scaled), list[dict[str, Any]]()
        for row, j, is_out, lasted in self.inputs.strays(held):
            cause = {"cause": "range"} if is_out else {"cause": "recovery", "detail": "range"}
            where = {
                "row": first + row,
                "onset": first + row + 1 - lasted,
                "input": model.inputs[j],
            }
            found.append(cause | where)
        found += [self._silent(*change) for change in self.silence.changes(np.hstack([u, y]))]
        for i, watch in enumerate(self.watches):
            events = watch.feed(scaled[:, i].copy(), runs[i], shocks[:, i].copy())
            found += [self._described(event, i) for event in events]
        if self.regimes:
            own = [watch.baseline for watch in self.watches]
            known = np.where(np.isnan(shocks), np.nan, y)
            for row, name in self.regimes.feed(model.channels.u.undo(held), known, first, own):
                found.append({"row": row, "onset": row, "cause": "regime", "detail": name})
        found.sort(key=lambda alarm: alarm["row"])
        alarms = [Alarm(time=float(times[alarm["row"] - first]), **alarm) for alarm in found]
        alarms = list(_once_dead(alarms, deaths))
        self.raised += tuple(alarms)
        self.sample, self.next_time = first + len(y), float(times[-1] + self.reference.step)
        return alarms

    def _deaths(self) -> dict[str, int]:
        """In how many ways each channel is dead. It may be both frozen and silent."""
        frozen = [False] * len(self.model.inputs) + [watch.dead for watch in self.watches]
        ways = zip(self.model.inputs + self.model.outputs, frozen, self.silence.dead, strict=True)
        return {name: int(is_frozen) + is_silent for name, is_frozen, is_silent in ways}

    def _silent(self, row: int, channel: int, lasted: int) -> dict[str, Any]:
        """The fields of an alarm for a channel that has fallen silent, or is back."""
        model, row = self.model, self.sample + row
        role = "input" if channel < len(model.inputs) else "output"
        cause = {"cause": DEAD} if lasted else {"cause": "recovery", "detail": DEAD}
        name = (model.inputs + model.outputs)[channel]
        return cause | {"row": row, "onset": row + 1 - max(lasted, 1), role: name}

    def _described(self, event: Event, output: int) -> dict[str, Any]:
        """The fields of an alarm, in the user's names and units."""
        inputs = self.model.inputs
        unit = {"offset": self.model.channels.y.std[output], "dynamics": self.reference.step}
        of_path = event.input >= 0 or (len(inputs) == 1 and event.cause == "gain")
        return {
            "row": int(event.row),
            "cause": event.cause,
            "onset": int(event.onset),
            "output": self.model.outputs[output],
            "input": inputs[event.input] if of_path else "",
            "size": None if np.isnan(event.size) else float(event.size * unit.get(event.cause, 1)),
            "detail": event.ended,
        }


def suited(model: "DynamicModel", data: Dataset, step: float | None) -> Dataset:
    """The data in the model's channels, if they are regular and have any given step."""
    data = model.align(data)
    check_step(data, step, model.channels.units.get("time", ""))
    return data


def _once_dead(alarms: Sequence[Alarm], deaths: dict[str, int]) -> Iterator[Alarm]:
    """Without the death of a channel that is dead already, or a recovery that leaves it so."""
    for alarm in alarms:
        if DEAD in (alarm.cause, alarm.detail) and alarm.cause != "regime":
            name, dies = alarm.output or alarm.input, alarm.cause == DEAD
            deaths[name] += 1 if dies else -1
            if deaths[name] > dies:
                continue
        yield alarm


def _table(alarms: Sequence[Alarm]) -> "pd.DataFrame":
    import pandas as pd

    kinds: Mapping[str, type] = {"row": int, "time": float, "onset": int, "size": float}
    return pd.DataFrame(
        {
            name: pd.Series([getattr(alarm, name) for alarm in alarms], dtype=kinds.get(name, str))
            for name in (field.name for field in fields(Alarm))
        }
    )
