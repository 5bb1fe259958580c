"""The Temperature Control Lab: two heaters and two sensors on an Arduino."""

import io
import random
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.random import Generator

from sysid_workbench.plugin_api import Device, WorkbenchError, import_extra, setting


@dataclass(frozen=True)
class TCLab:
    """The classroom's heater board, or its simulator, through the tclab package."""

    kind: ClassVar[str] = "rig"
    name: ClassVar[str] = "tclab"
    title: ClassVar[str] = "TCLab"
    port: str = setting("", help="Such as COM3 or /dev/ttyACM0; by default the first on USB.")

    def open(self) -> Device:
        """Returns the board. Its package switches both heaters off, now and on closing."""
        tclab = _package()
        try:
            with redirect_stdout(io.StringIO()):
                return _Board(tclab.TCLab(port=self.port))
        except tclab.tclab.AlreadyConnectedError as error:
            raise WorkbenchError("A TCLab is connected already. Close that rig first.") from error
        except Exception as error:
            tclab.tclab._connected = False  # Or it would refuse every later try.
            raise WorkbenchError(
                f"No TCLab answers on {self.port or 'USB'}: {error} Check the cable, and close "
                "any other program that uses it."
            ) from error

    def simulator(self, rng: Generator) -> Device:
        """Returns the package's simulator at room temperature, with its noise seeded by `rng`."""
        with redirect_stdout(io.StringIO()):
            return _Simulator(_package().TCLabModel(synced=False), int(rng.integers(2**62)))


class _Board(Device):
    inputs, outputs, sample_time = ("Q1", "Q2"), ("T1", "T2"), 5.0

    def __init__(self, lab: Any) -> None:
        self.lab, self.ranges = lab, dict.fromkeys(self.inputs, (0.0, 100.0))
        self.units = {"Q1": "%", "Q2": "%", "T1": "°C", "T2": "°C"}

    def read(self) -> Mapping[str, float]:
        return dict(zip(self.outputs + self.inputs, self.lab.scan(), strict=True))

    def rounded(self, name: str, value: float, low: float, high: float) -> float:
        """The package sends text, in which a tiny number would have an exponent."""
        return min(max(round(value, 3), low), high)

    def write(self, name: str, value: float) -> None:
        getattr(self.lab, name)(value)

    def close(self) -> None:
        try:
            with redirect_stdout(io.StringIO()):
                self.lab.close()
        finally:  # After a lost connection, the package would keep the port.
            self.lab.sp.close()
            _package().tclab._connected = False


class _Simulator(_Board):
    simulated = True

    def __init__(self, lab: Any, seed: int) -> None:
        super().__init__(lab)
        self._time, self._noise = 0.0, random.Random(seed).getstate()
        lab.update(0.0)

    def read(self) -> Mapping[str, float]:
        """The package draws from Python's shared generator, which is left as it was."""
        shared = random.getstate()
        random.setstate(self._noise)
        values, self._noise = super().read(), random.getstate()
        random.setstate(shared)
        return values

    def wait(self, duration: float) -> None:
        self._time += duration
        self.lab.update(self._time)

    def close(self) -> None:
        """There is no port."""


def _package() -> Any:
    return import_extra("tclab", "tclab")
