"""A controller that is ready to run, whatever its law: checked, within limits, and never NaN."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.control.guard import Guard, largest_jump, screen
from sysid_workbench.control.limits import MARGIN, Limits
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.supervision import guard_of, new_state
from sysid_workbench.control.takeover import OK, Law, Takeover
from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import plain
from sysid_workbench.errors import WorkbenchError, WorkbenchWarning
from sysid_workbench.model import saving
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.matching import as_table, check_step, first_outputs, one_sample
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    import pandas as pd

REMEMBERED = 500, 5000
"""The fewest and the most steps that are kept for a saved file: three settling times."""
MAX_AHEAD = 2000
"""No law looks further ahead than so many samples."""


class Recipe(Protocol):
    """What a controller needs of the `ControllerRecipe` that made it."""

    kind: ClassVar[str]
    name: ClassVar[str]

    @property
    def speed(self) -> float: ...

    def loop(self, model: DynamicModel) -> Loop: ...
    def law(self, loop: Loop) -> Law: ...


@storable("workbench.Controller")
@dataclass(eq=False, repr=False)
class Controller:
    """A controller's `recipe`, `tuned` on a `model`. A recipe's `design` makes one.

    `notes` are what the design warned of. After each step, `status` is "ok" or says what went
    wrong. A copy or a saved file goes on where this controller is: `history` has the latest rows of
    applied inputs, outputs, disturbances and setpoints, the last NaN before it took over.
    """

    recipe: Recipe
    tuned: Recipe
    model: DynamicModel
    notes: tuple[str, ...] = ()
    history: Sequence[Sequence[float]] = ()

    def __post_init__(self) -> None:
        self.status, self.warns = OK, True
        self._running: Takeover | None = None
        self._rows = list(self.history)
        self.history = self._rows

    def __repr__(self) -> str:
        title = option(self.recipe, "title") or self.recipe.name
        return f"<{title} {', '.join(self.inputs)} -> {', '.join(self.outputs)}>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *self.sentences, *self.notes])

    def _repr_html_(self) -> str:
        return f"<pre>{plain(str(self))}</pre>"

    @cached_property
    def loop(self) -> Loop:
        """The plant as this controller sees it."""
        return self.tuned.loop(self.model)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs that it moves."""
        return tuple(self.model.inputs[j] for j in self.loop.moved)

    @cached_property
    def disturbances(self) -> tuple[str, ...]:
        """The names of the inputs that it only measures."""
        return tuple(self.model.inputs[j] for j in self.loop.measured)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs that have setpoints."""
        return tuple(self.model.outputs[i] for i in self.loop.controlled)

    @property
    def limits(self) -> Limits:
        """Those in force. One that was not given takes in the input at the takeover."""
        return (self._running or self).loop.limits

    @property
    def previews(self) -> bool:
        """Whether trials and rigs tell it what is coming."""
        return bool(option(self.tuned, "preview"))

    @property
    def is_steering(self) -> bool:
        """Whether its last step used the reading of every controlled output, and held no input."""
        if self._running is None:
            return False
        state, loop = self._running.state, self.loop
        read = all(state.sensors[i].age == 1 for i in loop.controlled)
        return read and not any(state.actuators[j].idle for j in loop.moved)

    @property
    def sentences(self) -> list[str]:
        """How it is tuned, its limits, and the setpoints that it can hold."""
        loop, lines = self.loop, []
        if own := option(self.tuned, "sentences"):
            lines = list(own(loop))
        lines += self.limits.sentences(loop.channels, loop.moved.tolist())
        for name, (low, high) in zip(self.outputs, loop.reach.values(), strict=True):
            lines.append(
                f"By the model, {name} can be held from {low:.4g} to {high:.4g} within its "
                "training range."
            )
        return lines

    def start(self, u: ArrayLike | Dataset, y: ArrayLike | None = None) -> "Controller":
        """Take over from the rows logged so far, without a bump. Returns this controller.

        `u` has the shape (rows, inputs), with any disturbances, and `y` (rows, outputs). `u` may
        instead be a Dataset. One row stands for a plant at rest.
        """
        model = self.model
        if isinstance(u, Dataset):
            check_step(data := model.align(u), self.loop.view.sample_time)
            u, y = data.u, data.y if y is None else y
        if np.ndim(u) == 0 or (np.ndim(u) == 1 and len(model.inputs) > 1):
            u = one_sample(u, model.inputs, "u")[None]
        if isinstance(y, Mapping) and not any(map(np.ndim, y.values())):
            y = one_sample(y, model.outputs, "y")[None]
        inputs = as_table(u, model.inputs, "u")
        outputs = first_outputs(y, model.outputs, len(inputs))
        if len(outputs) != len(inputs):
            raise WorkbenchError(
                f"u has {len(inputs)} rows, and y needs as many, not {len(outputs)}."
            )
        outputs = self._without_absurd(outputs)
        first = np.flatnonzero(np.isnan(inputs).any(axis=1)).max(initial=-1) + 1
        if not np.isfinite(outputs[first:]).any(axis=0).all():
            raise WorkbenchError("The last rows need every input, and some value of every output.")
        self._take_over(inputs[first:], outputs[first:])
        return self

    def step(
        self,
        y: ArrayLike | None,
        setpoint: ArrayLike,
        disturbances: ArrayLike | None = None,
        *,
        ahead: Mapping[str, ArrayLike] | None = None,
    ) -> Array:
        """Returns the inputs to apply now, shape (inputs,), within their limits.

        If a reading is bad or the loop fails, they are still safe, `status` says why, and
        the first such step in a row warns, unless `warns` is set to False.

        Parameters
        ----------
        y : array_like, shape (model's outputs,), or a mapping by name
            As measured now, before the new inputs act. NaN is a missing one, and None all.
        setpoint : array_like, shape (outputs,), or a mapping by name
        disturbances : array_like, shape (disturbances,), or a mapping by name, optional
            As measured now. One that is NaN keeps its last value.
        ahead : mapping by name, optional
            Coming setpoints of any outputs, and forecasts of any disturbances, from the next sample
            on. The last of each lasts, and a NaN keeps the one before. Only MPC looks ahead.
        """
        readings = _readings(y, self.model.outputs, "y")
        wanted = one_sample(setpoint, self.outputs, "setpoint")
        if (disturbances is None) == bool(self.disturbances):
            listed = ", ".join(self.disturbances) or "none"
            raise WorkbenchError(
                f"Give each step the measured disturbances of its design: {listed}."
            )
        if self.disturbances:
            readings += _readings(disturbances, self.disturbances, "disturbances")
        coming = {} if ahead is None else self._coming(ahead)
        running = self._running or self._resume(readings) or self._start_at_rest(readings, wanted)
        if coming and hasattr(running.law, "look_ahead"):
            running.law.look_ahead(coming)
        before, self.status = self.status, self._step(running, readings, wanted)
        if self.warns and self.status not in (OK, before):
            warnings.warn(self.status, WorkbenchWarning, stacklevel=2)
        return np.asarray(running.u[self.loop.moved])

    def fresh(self) -> "Controller":
        """Returns the same design, not yet started."""
        other = copy.copy(self)
        other.history = ()
        other.__post_init__()
        return other

    def within(self, limits: Mapping[str, tuple[float, float]]) -> "Controller":
        """Returns a fresh copy, tuned the same, whose inputs keep within these `limits` too."""
        own, tuned = self.loop.limits, cast(Any, self.tuned)
        narrowed = dict(tuned.limits or {})
        for j, name in zip(self.loop.moved, self.inputs, strict=True):
            (low, high), (least, most) = limits[name], narrowed.get(name, (None, None))
            if not max(low, own.low[j]) < min(high, own.high[j]):
                raise WorkbenchError(
                    f'The controller keeps "{name}" within {own.low[j]:.4g} to {own.high[j]:.4g}, '
                    f"and these limits within {low:g} to {high:g}."
                )
            if low > own.low[j] or high < own.high[j]:
                narrowed[name] = (
                    low if low > own.low[j] else least,
                    high if high < own.high[j] else most,
                )
        if narrowed == (tuned.limits or {}):
            return self.fresh()
        return Controller(self.recipe, replace(tuned, limits=narrowed), self.model, self.notes)

    def settings(
        self,
        form: str = "ideal",
        *,
        spans: Mapping[str, tuple[float, float]] | None = None,
        time_unit: str | None = None,
    ) -> "pd.DataFrame":
        """Returns a PID's gains at each operating point, as a PLC takes them.

        Parameters
        ----------
        form : "ideal", "parallel" or "series"
        spans : mapping by name, optional
            The values that the PLC takes as 0 and 100 % of each input and output. With them, gains
            are in per cent for each per cent, and come with a proportional band.
        time_unit : str, optional
            Such as "s" or "min"; by default the model's.
        """
        given = {"spans": spans, "time_unit": time_unit}
        table: pd.DataFrame = self._ask(
            "settings", form, **{key: value for key, value in given.items() if value is not None}
        )
        return table

    def feedforward_settings(self) -> "pd.DataFrame":
        """Returns a PID's gain, lead, lag and delay from each disturbance to each input."""
        return self._ask("feedforward_settings")  # type: ignore[no-any-return]

    def margins(self) -> "pd.DataFrame":
        """Returns the margins at each operating point, and the worst over the model's
        uncertainty."""
        return self._ask("margins")  # type: ignore[no-any-return]

    def c_source(self, name: str = "controller", *, precision: str = "double") -> str:
        """Returns the text that `export_c` writes in a `precision`, with C names that begin
        `name`."""
        given = {} if precision == "double" else {"precision": precision}
        return str(self._ask("c_source", name, **given))

    def export_c(self, path: Location, *, precision: str = "double") -> None:
        """Write a PID as one C99 file at `path`, whose functions are named after it.

        Its `precision` is "double" or "single".
        """
        check_suffix(path, ".c", ".h", ".cpp")
        write_atomically(path, self.c_source(Path(path).stem, precision=precision))

    def save(self, path: Location) -> None:
        """Write the design, its model and its latest steps as a JSON file at `path`, for `load`."""
        saving.write(path, "controller", self)

    @cached_property
    def _guard(self) -> Guard:
        pairs, coast = (option(self.tuned, name) for name in ("pairs", "coast"))
        return guard_of(self.loop, pairs, coast or 0)

    @cached_property
    def _remembered(self) -> int:
        return int(np.clip(3 * self.loop.response_times[2], *REMEMBERED))

    def _ask(self, what: str, *arguments: Any, **named: Any) -> Any:
        if (method := option(self.tuned, what)) is None:
            words = what.replace("c_source", "C code").replace("_", " ")
            raise WorkbenchError(f"This controller ({self.recipe.name}) has no {words}.")
        with blame(self.tuned):
            return method(self.loop, *arguments, **named)

    def _coming(self, ahead: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """With NaN for each value that is no number, or an instrument's code for none."""
        places = [*self.loop.controlled, *range(len(self.model.outputs), len(self._guard.sensors))]
        sensors = dict(zip(self.outputs + self.disturbances, places, strict=True))
        try:
            given = {name: np.asarray(each, float) for name, each in ahead.items()}
            if all(
                each.size == max(each.shape, default=1) or not each.size for each in given.values()
            ):
                largest = {name: self._guard.sensors[sensors[name]].largest for name in given}
                given = {name: each.ravel()[:MAX_AHEAD] for name, each in given.items()}
                return {n: np.where(np.abs(v) < largest[n], v, np.nan) for n, v in given.items()}
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise WorkbenchError(
            f"ahead must map names to coming values, one for each sample. Those may be of: "
            f"{', '.join(sensors)}."
        )

    def _without_absurd(self, y: Array) -> Array:
        """These rows of outputs, with NaN for each instrument's code for none."""
        largest = [sensor.largest for sensor in self._guard.sensors[: y.shape[1]]]
        return np.where(np.abs(y) < largest, y, np.nan)

    def _take_over(self, u: Array, y: Array) -> Takeover:
        with blame(self.tuned):
            self._running = Takeover(self.loop, self._guard, self.tuned.law, u, y)
        none = np.full((len(u), len(self.outputs)), np.nan)
        self._rows[:] = np.hstack([u, y, u[:, self.loop.measured], none])[
            -self._remembered :
        ].tolist()
        self.status = OK
        return self._running

    def _step(self, running: Takeover, readings: list[float], setpoint: Array) -> str:
        status = running.step(readings, setpoint)
        if max(each.idle for each in running.state.actuators) > self._remembered // 4:
            self._rows.pop()  # A long fault must not push out the rows from before it.
        self._rows.append(running.u.tolist() + readings + setpoint.tolist())
        del self._rows[: -self._remembered]
        return status

    def _resume(self, readings: list[float]) -> Takeover | None:
        """Live through the `history` again, unless the plant is no longer where that ends."""
        if not self._rows:
            return None
        n_u, n_y, sensors = len(self.model.inputs), len(self.model.outputs), self._guard.sensors
        u, seen, setpoints = np.split(np.array(self._rows), [n_u, n_u + len(sensors)], axis=1)
        y = self._without_absurd(seen[:, :n_y])
        good = ~np.isnan(y)
        if not good.any(axis=0).all():
            return None
        first = max(int(np.isnan(setpoints[:, 0]).sum()), int(good.argmax(axis=0).max()) + 1)
        running = self._take_over(u[:first], y[:first])
        for k in range(first, len(u)):
            running.step(seen[k].tolist(), setpoints[k])
            running.applied(u[k])
        self._rows[:] = np.hstack([u, seen, setpoints]).tolist()
        for i, now in enumerate(readings[:n_y]):
            moved = np.fmin(abs(now - running.state.sensors[i].level), abs(now - y[-1, i]))
            if abs(now) < sensors[i].largest and moved > largest_jump(
                self._guard, running.state, i
            ):
                self._running = None
                return None
        return running

    def _start_at_rest(self, readings: list[float], setpoint: Array) -> Takeover:
        """Under the inputs that would hold the plant where it is."""
        loop, state, n = self.loop, new_state(self._guard), len(self.model.outputs)
        targets, y = np.zeros(len(readings)), readings.copy()
        targets[loop.controlled] = setpoint
        screen(self._guard, state, y, targets.tolist())
        here = np.where(np.isnan(y), targets, y)[loop.controlled]
        point = loop.steady(here) or loop.middle
        short = (point.y[loop.controlled] - [here, setpoint]) / loop.y_span[loop.controlled]
        at_ends = np.isclose([loop.limits.low, loop.limits.high], point.u) & ~loop.limits.given
        if at_ends[:, loop.moved].any() and np.any(
            (np.abs(short).min(axis=0) > MARGIN) & (short[0] * short[1] > 0)
        ):
            raise WorkbenchError(
                "The plant and its setpoint are outside the training range, where the model cannot "
                "tell which input is applied now. Call start(u, y) first, or give limits."
            )
        u = point.u.copy()
        u[loop.measured] = np.where(np.isnan(y[n:]), u[loop.measured], y[n:])
        return self._take_over(u[None], np.where(np.isnan(y[:n]), point.y, y[:n])[None])


def _readings(given: ArrayLike | None, names: tuple[str, ...], label: str) -> list[float]:
    given = [np.nan] * len(names) if given is None else given
    values: list[float] = one_sample(given, names, label, any_value=True).tolist()
    return values
