"""One path of a history, and the rows of it that show the plant at work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_workbench.analysis.responses import place_of
from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import filled
from sysid_workbench.data.stretches import duration, moment, runs
from sysid_workbench.errors import WorkbenchError

CLOSED = 0.2
"""A signal under this share of its usual level is shut off, if it usually stays far above."""
LOST = 20
"""No loop is at work whose error is so many times its usual one, beyond its setpoint's steps."""
LONG = 15
"""A value must stand for so many rows to be resting."""


@dataclass(frozen=True, eq=False)
class Trend:
    """The input in the place `j` of the `data`, and the output in the place `i`."""

    data: Dataset
    j: int = 0
    i: int = 0

    @classmethod
    def of(cls, data: Dataset, input: str | None, output: str | None) -> "Trend":
        """By default the first of each. Irregular times become regular."""
        if not isinstance(data, Dataset):
            raise WorkbenchError(
                f"This takes one Dataset, not a {type(data).__name__}. Make one with wb.read."
            )
        if not data.inputs:
            raise WorkbenchError("The data have no input, so they hold no experiment.")
        if len(data := filled(data)) < 40:
            raise WorkbenchError(f"Too few samples for a history: {len(data)}.")
        if data.sample_time is None:
            data = data.resample(float(f"{np.median(np.diff(data.time)):.2g}"))
        return cls(data, place_of(data.inputs, input), place_of(data.outputs, output, "output"))

    @property
    def u(self) -> Array:
        return self.data.u[:, self.j]

    @property
    def y(self) -> Array:
        return self.data.y[:, self.i]

    @property
    def names(self) -> tuple[str, str]:
        return self.data.inputs[self.j], self.data.outputs[self.i]

    @property
    def step(self) -> float:
        return self.data.require_regular()

    @cached_property
    def r(self) -> Array:
        """The setpoint, which is NaN where there is none."""
        given = self.data.setpoints
        return np.full(len(self.y), np.nan) if given is None else given[:, self.i]

    @cached_property
    def automatic(self) -> Mask:
        """Where a controller acts. With no mode, that is wherever there is a setpoint and the input
        does not rest."""
        lengths = run_lengths(self.u)
        moving = lengths < max(LONG, 5 * np.quantile(lengths, 0.25))
        guessed = moving & ~np.isnan(self.r)
        mode = self.data.mode
        return guessed if mode is None else np.where(np.isnan(mode), guessed, mode == 1)

    @cached_property
    def faults(self) -> dict[str, Mask]:
        """The rows to leave out, by their cause. Each has only one."""
        gaps, saturated = np.isnan(self.u + self.y), self._saturated()
        shutdown = self._with_upset(self._shut_off()) & ~gaps
        saturation = self._with_upset(saturated) & ~gaps & ~shutdown
        frozen = self._frozen() & ~shutdown & ~saturation
        return {"gaps": gaps, "shutdown": shutdown, "saturation": saturation, "frozen": frozen}

    @cached_property
    def usable(self) -> Mask:
        return np.asarray(~np.any(list(self.faults.values()), axis=0))

    @cached_property
    def controlled(self) -> Mask:
        """The usable rows in which a controller holds a known setpoint."""
        return np.asarray(self.usable & self.automatic & ~np.isnan(self.r))

    @cached_property
    def is_too_coarse(self) -> bool:
        """Whether the output has mostly followed a setpoint's step by the time it is logged."""
        both = self.controlled[1:] & self.controlled[:-1]
        steps, moves = np.diff(self.r)[both], np.diff(self.y)[both]
        evident = steps @ steps > 25 * moves.var() if both.any() else False
        return bool(evident and np.mean(steps != 0) < 0.2 and steps @ moves > steps @ steps / 2)

    def left_out(self) -> list[str]:
        """A sentence on the rows that are not usable, if there are any."""
        causes = {"shutdown": "shut down", "saturation": "at a limit", "frozen": "frozen"}
        parts = [
            f"{self.lasting(rows.sum())} {causes.get(cause, 'of gaps')}"
            for cause, rows in self.faults.items()
            if rows.any()
        ]
        return [f"Left out: {', '.join(parts)}."] if parts else []

    def lasting(self, rows: float) -> str:
        """The length of so many rows, in words."""
        data, time = self.data, float(f"{rows * self.step:.2g}")
        unit = data.units.get("time", "") if data.timed else "samples"
        return duration(data, time) if data.start else f"{time:g} {unit}".rstrip()

    def title(self, first: int) -> str:
        """For the stretch from this row on."""
        return f"{self.names[1]} from {moment(self.data, self.data.time[first])}"

    def alone(self, first: int, stop: int, block: int = 1, u: Array | None = None) -> Dataset:
        """These rows of the path alone, with any other input `u`, and a row for each `block`.

        The input is the mean of its block, and the output the block's first value. A mean of the
        output would hold noise that the controller has already answered.
        """
        stop = first + (stop - first) // block * block
        data, (moved, held), rows = self.data, self.names, slice(first, stop, block)
        return data.replace(
            u=(self.u if u is None else u)[first:stop].reshape(-1, block).mean(axis=1),
            y=self.y[rows],
            setpoints=self.r[rows],
            mode=self.automatic[rows],
            inputs=[moved],
            outputs=[held],
            time=data.time[rows],
            sample_time=self.step * block,
            start=data.start,
            name=self.title(first),
        )

    def _shut_off(self) -> Mask:
        errors = np.where(self.automatic, np.abs(self.y - self.r), np.nan)
        closed = np.zeros(len(self.u), dtype=bool)
        if not np.isnan(errors).all():
            steps = np.nanmax(self.r) - np.nanmin(self.r)
            usual = np.nanquantile(errors, 0.8)
            closed = errors > 2 * steps + LOST * usual
            for first, stop in runs(errors > usual) if closed.any() else ():
                # After manual, it is only on its way back.
                closed[first:stop] &= self.automatic[max(first - 1, 0)]
        if len(np.unique(self.u)) > 2:  # Off is one of a switch's two working states.
            for values in (self.u, self.y):
                level = np.nanmedian(values)
                low = values * np.sign(level) < CLOSED * abs(level)
                spread = np.ptp(np.nanquantile(values[~low], [0.05, 0.95]))
                closed |= low & (abs(level) > 1.5 * spread)
        return closed

    def _saturated(self) -> Mask:
        """Where a controller leans on a limit: a round number, or any extreme that lasts."""
        u, lengths = self.u, run_lengths(self.u)
        extreme = (u == np.nanmin(u)) | (u == np.nanmax(u))
        if self.data.mode is None:
            return np.asarray(extreme & np.isin(u, (0, 100)) & (np.mean(lengths < 3) > 0.5))
        lasts = lengths > 10 * np.quantile(lengths[self.automatic & ~extreme].tolist() or [1], 0.9)
        return np.asarray(extreme & self.automatic & (lengths > 2) & (lasts | (u % 1 == 0)))

    def _frozen(self) -> Mask:
        """Where the output stands for long, though it is otherwise noisy or its input moves."""
        ends, frozen = _run_ends(self.y), np.zeros(len(self.y), dtype=bool)
        lengths, spread = np.diff(ends), np.nanstd(self.u)
        for k in np.flatnonzero(lengths >= max(LONG, 10 * np.quantile(lengths, 0.9))):
            early = self.u[ends[k] : ends[k] + lengths[k] // 2]
            around = self.y[max(ends[k] - LONG, 0) : ends[k + 1] + LONG]
            turns = np.sum(np.diff(np.sign(np.diff(around))) ** 2 == 4)
            frozen[ends[k] : ends[k + 1]] = turns > LONG / 3 or np.ptp(early) > spread / 2
        return frozen

    def _with_upset(self, core: Mask) -> Mask:
        """With the rows around the `core` in which the output is out of its usual range."""
        usual = self.y[~core & ~np.isnan(self.y)]
        if not (core.any() and len(usual)):
            return core
        low, high = np.quantile(usual, [0.1, 0.9])
        upset = core | ~(np.abs(self.y - (low + high) / 2) <= high - low)
        found = core.copy()
        for first, stop in runs(upset):
            if len(inside := np.flatnonzero(core[first:stop])):
                return_time = stop - first - inside[-1]
                found[max(first - 3, 0) : stop + return_time] = True
        return found


def compression_error(y: Array) -> float:
    """About how far `y` may be from the truth where it runs straight, between its records."""
    records = 1 + np.flatnonzero(np.abs(np.diff(y, 2)) > 1e-3 * np.diff(y).std())
    if len(records) < 2:
        return 0.0
    return float(
        0.6 * np.quantile(np.abs(np.diff(y[records])), 0.8) * (1 - len(records) / len(y)) ** 0.5
    )


def run_lengths(values: Array) -> Indices:
    """For each row, how many rows its value lasts."""
    lengths = np.diff(_run_ends(values))
    return np.repeat(lengths, lengths)


def _run_ends(values: Array) -> Indices:
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
