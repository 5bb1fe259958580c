"""Logs that have a row only where a value changed, as historians and home automation write them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data.clock import JITTER
from sysid_workbench.data.limits import check_shape

MAX_ROWS = 2_000_000
"""One burst of records must not put a year on a clock of milliseconds."""
SILENCE = 10
"""An outage is at least this many times as long as the usual interval."""
Role = Literal["input", "output", "setting"]


@dataclass(frozen=True, eq=False)
class Tag:
    """One channel's own records. NaN is a status such as Bad, which lasts until the next one.

    A setting, such as a setpoint or a mode, never moves between its records.
    """

    name: str
    role: Role
    time: Array
    values: Array

    @cached_property
    def intervals(self) -> Array:
        return np.diff(self.time)

    @cached_property
    def changes(self) -> Array:
        return np.diff(self.values)

    @cached_property
    def deadband(self) -> float:
        """The usual change between records if hardly any is much smaller, or else 0."""
        sizes = np.abs(self.changes[~np.isnan(self.changes)])
        least, usual = np.quantile(sizes, [0.1, 0.5]) if len(sizes) >= 10 else (0.0, 0.0)
        return float(usual) if least >= usual / 2 else 0.0

    @cached_property
    def is_steady(self) -> bool:
        """Whether it has a rate of its own."""
        if len(self.intervals) < 4:
            return False
        return bool(np.mean(np.abs(self.intervals / np.median(self.intervals) - 1) <= JITTER) > 0.7)

    def is_sampled(self, step: float) -> bool:
        """Whether it is an output that is measured now and then, as by a laboratory."""
        if self.role != "output" or len(self.time) < 2:
            return self.role == "output"
        short, long = np.quantile(self.intervals, [0.1, 0.9]) / step
        return bool(not self.deadband and (short >= 60 or (short >= 4 and long < 4 * short)))

    def ramps(self, step: float) -> Mask:
        """For each interval, whether the value moved evenly through it, or only at its end."""
        if self.role == "setting" or len(self.time) < 3:
            return np.zeros(len(self.intervals), dtype=bool)
        # An input whose records all lie far apart is set in steps, unless it keeps its direction.
        apart = self.role == "input" and np.quantile(self.intervals, 0.1) > 3 * step
        if self.deadband:  # A larger change would have been recorded sooner.
            fine = 8 * self.deadband < np.nanmax(self.values) - np.nanmin(self.values)
            return np.asarray((np.abs(self.changes) <= 2 * self.deadband) & (fine and not apart))
        every_change = np.mean(self.intervals < 1.5 * step) > 0.5
        steps = apart and np.mean(self.turns) > 0.5 - 2 / np.sqrt(len(self.time))
        # What remains is compressed to the corners of straight lines, as by a swinging door.
        return ~np.isnan(self.changes) & (not every_change and not steps)

    def outages(self, end: float) -> Mask:
        """For each record, whether the silence after it cannot be a value that stood still.

        It may end in a leap that no short interval has, or break off a signal that never rests.
        """
        from scipy.ndimage import uniform_filter1d

        silences = np.append(self.intervals, end - self.time[-1])
        if len(silences) < 20:
            return np.zeros(len(silences), dtype=bool)
        usual, sizes = np.median(silences), np.nan_to_num(np.abs(np.append(self.changes, 0.0)))
        leaps = (sizes > 2 * sizes[silences <= usual].max()) & (self.deadband > 0)
        restless = uniform_filter1d(np.append([0.0, 0.0], self.turns), 15, origin=7) > 0.3
        rare = silences > SILENCE * np.quantile(silences, 0.98, method="lower")
        return np.asarray((leaps & (silences > SILENCE * usual)) | (restless & rare))

    @cached_property
    def turns(self) -> Mask:
        """For each change but the first, whether it goes against the one before."""
        return np.asarray(self.changes[1:] * self.changes[:-1] < 0)


def are_on_change(tags: Sequence[Tag]) -> bool:
    """Whether some tag has a deadband and no rate, or is a rare record of an input or a setting."""
    most = max(len(tag.time) for tag in tags)
    for tag in tags:
        rare = tag.role != "output" and 2 * len(tag.time) < most
        if (rare or not tag.is_steady) and tag.deadband and tag.turns.any():
            return True
        if rare and (tag.role == "setting" or not tag.is_steady):
            return True
    return False


def on_one_clock(tags: Sequence[Tag]) -> tuple[Array, float, Array, str]:
    """The times and the step of a regular clock, the values on it, and a note on how they came.

    The values have the shape (samples, tags), and are NaN in an outage and before a first record.
    """
    first, end = min(tag.time[0] for tag in tags), max(tag.time[-1] for tag in tags)
    densest = max(tags, key=lambda tag: len(tag.time))
    step = _scan(densest.intervals)
    step *= np.ceil((end - first) / step / MAX_ROWS)
    first = densest.time[0] - step * ((densest.time[0] - first) // step)
    check_shape((end - first) / step, len(tags), "On one clock, the record")
    time = first + step * np.arange(round((end - first) / step) + 1)
    table, silent = np.full((len(time), len(tags)), np.nan), []
    ways: dict[str, list[str]] = {"held": [], "interpolated": [], "left as samples": []}
    for column, tag in zip(table.T, tags, strict=True):
        rows = np.rint((tag.time - first) / step).astype(int).clip(0, len(time) - 1)
        if tag.is_sampled(step):
            column[rows] = tag.values
            ways["left as samples"].append(tag.name)
            continue
        last = np.searchsorted(rows, np.arange(rows[0], len(time)), side="right") - 1
        ramps = tag.ramps(step)
        slopes = np.append(np.where(ramps, tag.changes / tag.intervals, 0.0), 0.0)
        since = np.maximum(time[rows[0] :] - tag.time[last], 0.0)
        column[rows[0] :] = tag.values[last] + slopes[last] * since
        ways["interpolated" if ramps.any() else "held"].append(tag.name)
        if tag.role == "output" and (lost := tag.outages(end)).any():
            column[rows[0] :][lost[last] & (since > step / 2)] = np.nan
            silent.append(tag.name)
    told = "; ".join(f"{_listed(names)} {way}" for way, names in ways.items() if names)
    note = (
        f"The log has a row only where a value changed. It was put on a step of {step:g}: {told}."
    )
    if silent:
        note += f" Outages of {_listed(silent)} are gaps."
    return time, float(step), table, note


def _scan(intervals: Array) -> float:
    """The step at which the logger looked at a tag: its shortest usual interval, or a whole part of
    that which divides all the others."""
    short = np.quantile(intervals, 0.05, method="lower")
    near = intervals[(intervals >= short) & (intervals < 1.4 * short)]
    step = float(f"{np.median(near):.{6 if near.std() < 1e-3 * short else 2}g}")
    for parts in range(1, 7):
        counts = intervals * parts / step
        if np.abs(counts - counts.round()).max() < 1e-3:
            return float(f"{step / parts:.6g}")
    return step


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
