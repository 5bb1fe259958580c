"""The rows of a run, in memory and on disk as they come."""

import csv
import os
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location, check_suffix
from sysid_workbench.data import Dataset
from sysid_workbench.data.names import as_cell
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.rigs.device import Device


class Log:
    """Rows of a `device` every `step`: its inputs, its outputs, and a setpoint for each output.

    They go to a `file` too, with the setpoints if a controller may be `steering`. A real plant
    always has a file, by default a new one in the working folder.
    """

    def __init__(
        self, device: Device, name: str, step: float, file: Location | None, steering: bool
    ) -> None:
        self.device, self.step, self.notes = device, step, list[str]()
        self._name = name
        names = [*device.inputs, *device.outputs]
        self._table, self._length = np.empty((256, len(names) + len(device.outputs))), 0
        self._saved = self._table.shape[1] if steering else len(names)
        self.path = Path(file) if file else None if device.simulated else _new_path()
        if self.path:
            check_suffix(self.path, ".csv")
            try:  # An earlier log is never overwritten.
                self._file = self.path.open("x", encoding="utf-8", newline="", buffering=1)
            except OSError as error:
                raise WorkbenchError(
                    f'Cannot start the log "{self.path}": {error.strerror}. Give another file.'
                ) from error
            units = self.units
            heads = [f"{n} ({units[n]})" if units.get(n) else n for n in ("time", *names)]
            heads += [f"setpoint of {name}" for name in device.outputs] * steering
            self._save([*map(as_cell, heads)])

    def __len__(self) -> int:
        return self._length

    @property
    def units(self) -> dict[str, str]:
        return {"time": "s", **self.device.units}

    def append(self, row: Sequence[float]) -> None:
        if self._length == len(self._table):
            self._table = np.vstack([self._table, np.empty_like(self._table)])
        self._table[self._length] = row
        self._length += 1
        if self.path:
            cells = (repr(float(value)) if value == value else "" for value in row[: self._saved])
            self._save([f"{(self._length - 1) * self.step:.12g}", *cells])

    def close(self) -> None:
        if self.path:
            self._file.close()

    def rows(self, first: int = 0) -> list[Array]:
        """Returns the inputs, the outputs and the setpoints from the `first` row on."""
        length, n_u, n_y = self._length, len(self.device.inputs), len(self.device.outputs)
        return np.split(self._table[:length][first:], [n_u, n_u + n_y], axis=1)

    def dataset(self, first: int = 0) -> Dataset | None:
        """Returns the rows from the `first` on, or None if there are none."""
        u, y, setpoints = self.rows(first)
        automatic = ~np.isnan(setpoints).all(axis=1)
        if not len(y):
            return None
        return Dataset(
            u,
            y,
            self.step,
            time=self.step * (first + np.arange(len(y))),
            inputs=self.device.inputs,
            outputs=self.device.outputs,
            setpoints=setpoints if automatic.any() else None,
            mode=1.0 * automatic if automatic.any() else None,
            units=self.units,
            held=True,
            name=self._name,
            simulated=self.device.simulated,
            notes=[*self.notes, f"Logged in {self.path.name}."] if self.path else self.notes,
        )

    def _save(self, cells: list[str]) -> None:
        csv.writer(self._file, lineterminator="\n").writerow(cells)
        if not self.device.simulated:
            os.fsync(self._file.fileno())


def _new_path() -> Path:
    stem = f"rig-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}{f'-{n}' * (n > 1)}.csv").absolute() for n in count(1))
    return next(path for path in paths if not path.exists())
