"""One run on a rig: read, judge, write and log in each sample, and end on the safe input.

It has a thread of its own, so that no interrupt cuts a message to the plant, or a row, in two.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import isfinite, nan
from typing import TYPE_CHECKING, Any

from sysid_workbench.control.controller import Controller
from sysid_workbench.control.takeover import OK
from sysid_workbench.data import Dataset
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import RigStopped, WorkbenchError
from sysid_workbench.model.matching import one_sample
from sysid_workbench.rigs.clock import Clock
from sysid_workbench.rigs.log import Log
from sysid_workbench.rigs.pilots import Pilot, Player, Steering
from sysid_workbench.rigs.safety import Values, require_channels
from sysid_workbench.rigs.staleness import Staleness

if TYPE_CHECKING:
    from sysid_workbench.rigs.rig import Rig


class Run:
    """A run that goes on by itself. `Rig.start` makes one.

    Attributes
    ----------
    present : the latest value of each channel, by name
    reason : why it ended early, and what was written then; empty until then
    failed : whether that was for anything but a `stop`
    """

    def __init__(self, rig: "Rig", rows: Log, pilot: Pilot, speed: float) -> None:
        self.rig, self.rows, self.pilot, self.sample_time = rig, rows, pilot, rows.step
        self.present: dict[str, float] = {}
        self.reason, self.failed, self.done = "", False, 0
        self.cause: BaseException | None = None
        self._ends, self._wanted = isfinite(pilot.samples), pilot
        self._begun: Pilot | None = None
        self._written: dict[str, float] = {}
        self._stop, self._over, self._asked = threading.Event(), threading.Event(), ""
        self._sensors = [Staleness(n, rows.step, n in rig.inputs) for n in rig.outputs + rig.inputs]
        self._unlogged, seconds = False, rows.step * (seconds_in(rows.units["time"]) or 1.0)
        self._clock = Clock(seconds / speed, not rig.simulated, self._stop)
        self._thread = threading.Thread(target=self._work, daemon=True)
        rig.latest = self
        self._thread.start()

    def __repr__(self) -> str:
        state = self.reason or ("running" if self.is_running else "finished")
        return f"<Run on {self.rig.name}, {len(self.rows)} samples: {state}>"

    @property
    def is_running(self) -> bool:
        """False once it has ended, and written any safe input."""
        return not self._over.is_set()

    @property
    def log(self) -> Dataset | None:
        """The rows so far; None before the first."""
        return self.rows.dataset()

    @property
    def cautions(self) -> list[str]:
        """Any overruns so far, and what a controller finds wrong now."""
        pilot = self.pilot
        status = pilot.status if isinstance(pilot, Steering) and self.is_running else OK
        return self._clock.notes + [status] * (status != OK)

    def hold(self, inputs: Values | None = None) -> None:
        """Turn to manual, and set any `inputs`, by name. The others stay where they are."""
        inputs = {} if inputs is None else inputs
        if not isinstance(inputs, Mapping):
            raise WorkbenchError(f'Give inputs by name, as in {{"{self.rig.inputs[0]}": 1.0}}.')
        require_channels(inputs, self.rig.inputs, "hold", "input")
        numbers = one_sample(list(inputs.values()), tuple(inputs), "hold")
        values = dict(zip(inputs, numbers.tolist(), strict=True))
        for name, value in values.items():
            self.rig.require_writing().require(name, value, value)
        self._hand_to(Pilot((self._wanted.values if type(self._wanted) is Pilot else {}) | values))

    def play(self, u: Any) -> None:
        """Play the signal or plan `u`, as for `Rig.run`, and then hold the safe input."""
        self._hand_to(Player(u, self.rig.device, self.rig.require_writing()))

    def steer(self, controller: Controller, setpoint: Any = None) -> None:
        """Hand over to a `controller` without a bump, or give it a new `setpoint`.

        That has the shape (outputs,), or maps any names. By default it is where the plant is.
        """
        pilot = self._wanted
        if not (isinstance(pilot, Steering) and pilot.design is controller):
            pilot = Steering(controller, self.rig.device, self.rig.require_writing())
        if isinstance(setpoint, Mapping):
            require_channels(setpoint, controller.outputs, "setpoint", "controlled output")
            here = {name: self.present.get(name, nan) for name in controller.outputs}
            setpoint = here | pilot.aimed | dict(setpoint)
        if setpoint is not None:
            pilot.aim(one_sample(setpoint, controller.outputs, "setpoint")[None])
        self._hand_to(pilot)

    def stop(self, why: str = "The run was stopped.") -> None:
        """End the run, for the reason `why`. It returns once any safe input is written."""
        self._asked = self._asked or why
        self._stop.set()
        if not self._thread.ident:  # An interrupt came before it began.
            self._over.set()
        if self._thread is not threading.current_thread():
            self._over.wait()

    def wait(self, timeout: float | None = None) -> bool:
        """Returns whether the run has ended, after waiting up to `timeout` seconds for that."""
        return self._over.wait(timeout)

    def _hand_to(self, pilot: Pilot) -> None:
        if not self.is_running:
            raise WorkbenchError(f"This run has ended. {self.reason}".strip())
        require_step(pilot.step, self.sample_time)
        self._wanted = pilot

    def _work(self) -> None:
        device, clock = self.rig.device, self._clock
        try:
            while not self._stop.is_set() and self._sample():
                for _ in range(clock.wait()):
                    self._skip()
                if not self._stop.is_set():
                    with self._connected():
                        device.wait(self.sample_time)
        except BaseException as error:  # Whatever it is, the plant comes first.
            self.cause, self.failed = error, True
        try:
            self._finish()
        finally:
            self._over.set()

    def _sample(self) -> bool:
        """Returns whether there is another."""
        wanted, safety = self._wanted, self.rig.safety
        with self._connected():
            read = self.rig.values()
        self.present, self._unlogged = read | self._written, True
        if safety:
            relied_on = {*self.rig.outputs, *safety.trips.keys() - safety.limits.keys()}
            watched = (each for each in self._sensors if each.name in relied_on)
            faults = [each.judge(read[each.name], self.present, safety) for each in watched]
            if fault := safety.tripped(read) or max(faults):
                raise RigStopped(fault)
        if wanted is self._begun and self.done >= wanted.samples:
            if self._ends:
                self._unlogged = False
                return False
            self._wanted = wanted = Pilot(safety.safe if safety else {})
        if wanted is not self._begun:
            wanted.begin(self.present, self.rows)
            self.pilot, self._begun, self.done = wanted, wanted, 0
        for name, value in wanted.inputs(self.done, self.present).items():
            self._write(name, value)
        if safety:
            with self._connected():
                self.rig.device.beat()
        self._log(self.present)
        return True

    def _write(self, name: str, value: float) -> None:
        """Every value that reaches the plant passes here."""
        low, high = self.rig.require_writing().limits[name]
        value = self.rig.device.rounded(name, min(max(value, low), high), low, high)
        if not low <= value <= high:
            raise RigStopped(f'"{name}" cannot be set to {value:g} within its limits.')
        with self._connected():
            self.rig.device.write(name, value)
        self._written[name] = self.present[name] = value

    def _log(self, values: Values) -> None:
        self._unlogged = False
        row = [values.get(name, nan) for name in self.rig.inputs + self.rig.outputs]
        self.rows.append(row + [self.pilot.setpoints.get(name, nan) for name in self.rig.outputs])
        self.done += 1

    def _skip(self) -> None:
        if not (self._stop.is_set() or self.done >= self.pilot.samples):
            self._log({name: self.present[name] for name in self.rig.inputs})
            self._clock.skipped += 1

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.rig.lost = self.rig.lost or _sentence(error)
            raise RigStopped(f"The connection failed. {_sentence(error)}") from error

    def _finish(self) -> None:
        why = _sentence(self.cause) if self.cause else self._asked
        outcome = self._make_safe() if why or self._written else ""
        self.failed |= bool(self.rig.lost)
        if why or self.failed:
            self.reason = f"{why} {outcome}".strip()
        with suppress(OSError):  # A full disk may be the very reason.
            if self._unlogged:
                self._log(self.present)
            self.rows.close()
        self.rows.notes += self._clock.notes + [self.reason] * bool(self.reason)
        if isinstance(self.pilot, Steering):
            counts = self.pilot.statuses.items()
            self.rows.notes += [f"In {n} samples: {text}" for text, n in counts if text != OK]

    def _make_safe(self) -> str:
        """One input's failure must not keep the others from theirs."""
        if not (safety := self.rig.safety):
            return ""
        failed = []
        for name, value in safety.safe.items():
            try:
                self._write(name, value)
            except Exception:
                failed.append(name)
        if failed:
            return (
                f"The safe input of {', '.join(failed)} could NOT be written: make the plant safe "
                "by hand."
            )
        listed = ", ".join(f"{name} = {self._written[name]:g}" for name in safety.safe)
        return f"The safe input was written: {listed}."


def require_step(needed: float | None, step: float, who: str = "This") -> None:
    if needed and abs(needed / step - 1) > 0.02:
        raise WorkbenchError(f"{who} needs a sample time of {needed:g}, and the run has {step:g}.")


def _sentence(error: BaseException) -> str:
    text = str(error) if isinstance(error, WorkbenchError) else f"{type(error).__name__}: {error}"
    return f"{text.rstrip(' .:')}."
