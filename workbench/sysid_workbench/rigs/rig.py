"""A connected plant, on which experiments and controllers run."""

import warnings
from contextlib import suppress
from math import inf, isfinite, nan
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.atomic import Location
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.limits import Ranges
from sysid_workbench.control.simulation.running import MAX_SAMPLES, as_schedule
from sysid_workbench.data import Dataset, examples
from sysid_workbench.data.names import arrow
from sysid_workbench.data.signals import Seed, random_generator
from sysid_workbench.errors import RigStopped, WorkbenchError, WorkbenchWarning
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, configure, plugin, plugins, resolve
from sysid_workbench.rigs import exits
from sysid_workbench.rigs.device import Device
from sysid_workbench.rigs.log import Log
from sysid_workbench.rigs.pilots import Pilot, Player, Steering
from sysid_workbench.rigs.run import Run, require_step
from sysid_workbench.rigs.safety import Safety, Values
from sysid_workbench.rigs.simulation import Simulation
from sysid_workbench.selection.progress_bar import receiver


def connect(
    rig: Any,
    *,
    simulated: bool = False,
    limits: Ranges = None,
    safe: Values | float | None = None,
    trips: Ranges = None,
    stale: Values | float | None = None,
    write: bool | None = None,
    speed: float | None = None,
    seed: Seed = 0,
    **settings: Any,
) -> "Rig":
    """Returns a connected rig. Close it when done, as ``with`` does.

    Parameters
    ----------
    rig : the name of a rig plugin, such as "tclab" or "opcua", or the plugin
        An example plant, its name, or a fitted model gives a simulated rig.
    simulated : bool
        Use the rig's simulator. If it has none, that is an error, and nothing is opened.
    limits, safe, trips, stale : optional
        As for `Rig.allow_writing`.
    write : bool, optional
        Whether inputs may be written. By default, only those of a simulated rig are.
    speed : float, optional
        How many times faster than the clock a simulated rig runs. By default it does not wait.
    seed : int
        That of a simulated rig's noise.
    settings
        The plugin's own.
    """
    if write not in (None, True, False) or simulated not in (True, False):
        raise WorkbenchError("write and simulated must be True or False.")
    own = _configured(rig, settings)
    simulator = option(own, "simulator")
    if simulated and not simulator:
        raise WorkbenchError(f'The rig "{own.name}" has no simulator.')
    with blame(own):
        simulates = simulated or isinstance(own, Simulation)
        device = simulator(random_generator(seed)) if simulates else own.open()
    made = Rig(device, option(own, "title") or own.name)
    try:
        made.speed = _speed(device, speed)
        made.asked = limits, safe, trips, stale
        if write or (write is None and device.simulated):
            made.allow_writing()
    except BaseException:
        made.close()
        raise
    return made


def _configured(rig: Any, settings: dict[str, Any]) -> Any:
    if isinstance(rig, str) and (rig in plugins("rig") or rig not in examples.plants()):
        return plugin("rig", rig, **settings)
    if getattr(rig, "kind", None) != "rig":
        return configure(Simulation, settings | {"plant": rig})
    if isinstance(rig, type):
        return configure(type(resolve("rig", rig)), settings)
    return configure(type(resolve("rig", rig)), vars(rig) | settings)


class Rig:
    """A `device` of this `name` behind a clock, limits and a log. `connect` makes one.

    Attributes
    ----------
    inputs, outputs : the names of the channels
    simulated : whether no real plant is behind it
    speed : how many times faster than the clock it runs
    safety : the limits, safe inputs and trips in force; None while it only reads
    lost : why the connection failed, if it has. It then stays unusable
    latest : the present or the last `Run`
    """

    def __init__(self, device: Device, name: str) -> None:
        self.device, self.name, self.simulated = device, name, device.simulated
        self.inputs, self.outputs = tuple(device.inputs), tuple(device.outputs)
        self.speed = _speed(device, None)
        self.safety: Safety | None = None
        self.latest: Run | None = None
        self.asked: tuple[Any, ...] = (None,) * 4
        self.lost, self.is_open = "", True
        if not device.simulated:
            exits.closers.append(self.close)

    def __repr__(self) -> str:
        state = "may write" if self.safety else "only reads"
        state = "closed" if not self.is_open else "connection lost" if self.lost else state
        title = self.name + " (simulated)" * self.simulated
        return f"<Rig {title}: {arrow(self.inputs, self.outputs)}; {state}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> Dataset | None:
        """The rows of the present or the last run, however it ended."""
        return self.latest.log if self.latest else None

    def allow_writing(
        self,
        limits: Ranges = None,
        safe: Values | float | None = None,
        trips: Ranges = None,
        stale: Values | float | None = None,
    ) -> None:
        """Let runs write the inputs that have limits. A simulated rig has defaults for all.

        What is not given stays as it was last given, here or to `connect`.

        Parameters
        ----------
        limits : mapping by name
            The least and the most of each input that may be written. Any other is only read.
        safe : float, or a mapping by name
            What each of those is set to when a run ends, for whatever reason.
        trips : mapping by name, optional
            The least and the most of any channels, beyond which a run stops. An end may be None.
        stale : float, or a mapping by name, optional
            The time for which an output may stay exactly the same, or infinity. By default, that
            is judged from its noise and from the inputs' moves.
        """
        self._require_open()
        if self.safety and self.latest and self.latest.is_running:
            raise WorkbenchError("Stop the run before you change its limits.")
        pairs = zip(self.asked, (limits, safe, trips, stale), strict=True)
        asked: Any = tuple(before if now is None else now for before, now in pairs)
        self.safety, self.asked = Safety.of(self.device, *asked), asked
        if not self.simulated:
            exits.watch_signals()

    def require_writing(self) -> Safety:
        """Returns the `safety` in force; it is an error if the rig only reads."""
        if self.safety is None:
            raise WorkbenchError(
                "This rig only reads. To write, give it limits and a safe input, and allow "
                "writing, as in connect(..., limits=..., safe=..., write=True)."
            )
        return self.safety

    def read(self) -> dict[str, float]:
        """Returns the present value of each channel by name, with NaN for one that has none."""
        if self.latest and self.latest.is_running:
            return dict(self.latest.present)
        self._require_open()
        try:
            return self.values()
        except Exception as error:
            self.lost = f"{type(error).__name__}: {error}".rstrip(" .:") + "."
            raise WorkbenchError(f"The connection failed. {self.lost}") from error

    def values(self) -> dict[str, float]:
        """Returns one reading of the device, for whoever holds it now."""
        read = self.device.read()
        numbers = {name: float(read.get(name, nan)) for name in self.inputs + self.outputs}
        return {name: value if isfinite(value) else nan for name, value in numbers.items()}

    def record(
        self, samples: int, sample_time: float | None = None, *, file: Location | None = None
    ) -> Dataset:
        """Returns a log of so many `samples`, with no input moved. `sample_time` and `file` are as
        for `run`."""
        return self._complete(Pilot(samples=_count(samples)), sample_time, file)

    def run(
        self, u: Any, sample_time: float | None = None, *, file: Location | None = None
    ) -> Dataset:
        """Returns the log of an experiment, after which the safe input is written.

        Parameters
        ----------
        u : array_like, shape (samples, inputs), a mapping by name, a Dataset, or a plan
            An array has a column for each input that may be written. A signal that leaves the
            limits is refused before it starts.
        sample_time : float, optional
            In seconds, or a simulated plant's own unit. By default the plan's, or else the rig's.
        file : path, optional
            A new CSV file, to which each row is written as it comes. A real rig always has one: by
            default, named after the time, in the working folder.

        Raises
        ------
        RigStopped
            If it ends early. `log` then has the rows, as it does after an interrupt.
        """
        return self._complete(Player(u, self.device, self.require_writing()), sample_time, file)

    def control(
        self,
        controller: Controller,
        setpoints: ArrayLike | Any,
        samples: int | None = None,
        *,
        sample_time: float | None = None,
        file: Location | None = None,
    ) -> Dataset:
        """Returns the log of a closed loop, with its setpoints. It ends and fails as `run` does.

        Parameters
        ----------
        controller : from a recipe's `design`
            A fresh copy takes over from the present inputs, and keeps within the rig's limits too.
        setpoints : array_like, shape (samples, outputs), or a mapping by name
        samples : int, optional
            The length, where the setpoints are only one number for each output.
        sample_time, file : optional
            As for `run`. The sample time is the controller's own, if its model has a clock.
        """
        pilot = Steering(controller, self.device, self.require_writing())
        names, rows = controller.outputs, samples and _count(samples)
        if not hasattr(setpoints, "keys") and rows and np.size(setpoints) == len(names):
            setpoints = dict(zip(names, np.ravel(setpoints), strict=True))
        pilot.aim(table := as_schedule(setpoints, names, "setpoints", rows))
        pilot.samples = len(table)
        return self._complete(pilot, sample_time, file)

    def start(
        self,
        sample_time: float | None = None,
        *,
        file: Location | None = None,
        speed: float | None = None,
    ) -> Run:
        """Returns a run that logs in the background until it is stopped, and is steered by hand.

        `sample_time` and `file` are as for `run`. A simulated rig needs a `speed`, here or from
        `connect`.
        """
        if (speed := _speed(self.device, speed or self.speed)) == inf:
            raise WorkbenchError("A run with no end needs a clock: give a speed, such as 10.")
        return Run(self, self._new_log(Pilot(), sample_time, file), Pilot(), speed)

    def stop(self) -> None:
        """End any run, from any thread. It returns once the safe input is written."""
        if self.latest and self.latest.is_running:
            self.latest.stop()

    def close(self) -> None:
        """End any run, and let go of the plant."""
        if self.is_open:
            self.is_open = False
            self.stop()
            with suppress(ValueError):
                exits.closers.remove(self.close)
            with suppress(*[Exception] * bool(self.lost)):
                self.device.close()

    def _require_open(self) -> None:
        if self.lost:
            raise WorkbenchError(
                f"The connection failed, and is not resumed. {self.lost} Check the plant, and "
                "connect again."
            )
        if not self.is_open:
            raise WorkbenchError("This rig is closed. Connect again.")

    def _new_log(self, pilot: Pilot, sample_time: float | None, file: Location | None) -> Log:
        self._require_open()
        if self.latest and self.latest.is_running:
            raise WorkbenchError("A run is going on. Stop it first.")
        step = (pilot.step or self.device.sample_time) if sample_time is None else sample_time
        if not (isinstance(step, Real) and 0 < step < inf):
            raise WorkbenchError(f"sample_time must be a number above 0, not {step!r}.")
        require_step(pilot.step, step)
        if (tick := self.device.tick) and abs(max(round(step / tick), 1) * tick / step - 1) > 0.02:
            raise WorkbenchError(f"This plant needs a sample time of {tick:g}, or a multiple.")
        steering = isinstance(pilot, Steering) or pilot.samples == inf
        return Log(self.device, self.name, float(step), file, steering)

    def _complete(self, pilot: Pilot, sample_time: float | None, file: Location | None) -> Dataset:
        rows = self._new_log(pilot, sample_time, file)
        kept = "The rig's log has the rows" + f', and so has "{rows.path}"' * bool(rows.path)
        try:
            run = Run(self, rows, pilot, self.speed)
            with receiver(self.speed < inf and not progress.is_watched()) as show:
                while not run.wait(0.1):
                    show(run.done / pilot.samples, self.name)
                    progress.report(run.done / pilot.samples)
        except BaseException as error:
            if self.latest:
                self.latest.stop("The run was interrupted.")
                error.add_note(f"{self.latest.reason} {kept}.")
            raise
        if run.reason:
            raise RigStopped(f"{run.reason} {kept}.") from run.cause
        for note in run.rows.notes:
            warnings.warn(note, WorkbenchWarning, stacklevel=3)
        assert run.log is not None
        return run.log


def _speed(device: Device, given: Any) -> float:
    if given is None:
        return inf if device.simulated else 1.0
    if not (isinstance(given, Real) and float(given) > 0):
        raise WorkbenchError(f"speed must be a number above 0, not {given!r}.")
    if not device.simulated and given != 1:
        raise WorkbenchError("Only a simulated rig has a speed.")
    return float(given)


def _count(samples: Any) -> int:
    if not (isinstance(samples, Integral) and 2 <= int(samples) <= MAX_SAMPLES):
        raise WorkbenchError(f"samples must be from 2 to {MAX_SAMPLES:,}, not {samples!r}.")
    return int(samples)
