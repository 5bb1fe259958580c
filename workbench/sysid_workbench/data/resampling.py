"""Moving a record onto a regular clock of another step."""

import math
from numbers import Real
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data.limits import check_shape
from sysid_workbench.data.samples import Samples
from sysid_workbench.data.stretches import duration, moment
from sysid_workbench.errors import WorkbenchError

_ROUNDING = 1e-6
"""Times this close, as a share of a step, are the same instant."""

_OUTAGE = 10
"""An interval this many times as long as those around it is an outage."""


def resampled(data: Samples, sample_time: float) -> dict[str, Any]:
    """The arguments of the Dataset that change; see `Dataset.resample`."""
    span = data.time[-1] - data.time[0]
    if not isinstance(sample_time, Real) or not 0 < sample_time <= span * (1 + _ROUNDING):
        raise WorkbenchError(
            f"sample_time must be above 0 and at most the record's length of {span:g}, "
            f"not {sample_time!r}."
        )
    # On a regular clock, jitter must not decide which sample of a held input is taken.
    times = data.time - data.time[0]
    if data.sample_time is not None:
        times = np.arange(len(data)) * data.sample_time
    factor = _oversampling(sample_time / np.median(np.diff(times)))
    count = times[-1] / sample_time * factor + 1 + _ROUNDING
    check_shape(count, len(data.inputs + data.outputs), "The resampled record")
    position = np.interp(np.arange(int(count)) * sample_time / factor, times, np.arange(len(data)))
    position = np.where(np.abs(position - position.round()) < _ROUNDING, position.round(), position)

    held, table, slow = data.held and factor == 1, np.column_stack([data.u, data.y]), []
    for name, column in zip(data.inputs + data.outputs, table.T, strict=True):
        if _bridge_slow_sensor(column, times, sample_time, data.held and name in data.inputs):
            slow.append(f'"{name}"')
    u = _between(table[:, : len(data.inputs)], np.floor(position) if held else position)
    y = _between(table[:, len(data.inputs) :], position)
    intervals = np.diff(times)
    outages = find_outages(intervals, sample_time) & (data.sample_time is None)
    unknown = np.append(outages, False)[position.astype(int)] & (position % 1 > 0)
    u[unknown], y[unknown] = np.nan, np.nan
    note = f"Resampled to a step of {duration(data, sample_time)}"
    if factor > 1:
        u, y = _decimate(u, factor), _decimate(y, factor)
        note += ", after a low-pass filter"
    _keep_samples(y, table[:, len(data.inputs) :], times, sample_time)
    if slow:
        note += f", interpolating between the sparser samples of {', '.join(slow)}"
    if data.sample_time is None:
        note += f", bridging intervals of up to {duration(data, intervals[~outages].max())}"
    if outages.any():
        longest, first = (
            duration(data, intervals.max()),
            moment(data, data.time[np.argmax(outages)]),
        )
        note += f". Outages of up to {longest} are gaps, the first from {first}"
    return {
        **_settings(data, position[::factor]),
        "u": u,
        "y": y,
        "time": data.time[0] + np.arange(len(u)) * sample_time,
        "sample_time": float(sample_time),
        "held": held and data.held_as_given,
        "notes": (*data.notes, note + "."),
    }


def _settings(data: Samples, position: Array) -> dict[str, Array]:
    """The setpoints and the mode, which are held, at these positions among the rows."""
    given = {"setpoints": data.setpoints, "mode": data.mode}
    return {name: own[position.astype(int)] for name, own in given.items() if own is not None}


def _keep_samples(y: Array, given: Array, times: Array, step: float) -> None:
    """Put each value of an output that is measured only now and then into the nearest row of y."""
    for new, old in zip(y.T, given.T, strict=True):
        known = np.flatnonzero(~np.isnan(old))
        if len(known) > 1 and np.median(np.diff(known)) >= 2:
            rows = np.rint(times[known] / step).astype(int).clip(0, len(new) - 1)
            new[rows] = np.where(np.isnan(new[rows]), old[known], new[rows])


def find_outages(intervals: Array, step: float) -> Mask:
    """The intervals in which the logger was off. Those around tell them from a change of rate."""
    from scipy.ndimage import percentile_filter

    around = percentile_filter(intervals, 70, size=min(21, len(intervals)), mode="reflect")
    return np.asarray((intervals > _OUTAGE * around) & (intervals > step))


def _bridge_slow_sensor(column: Array, times: Array, step: float, held: bool) -> bool:
    """Fill, in place, the rows between a slower sensor's samples if those are a step apart or less.

    They are no gaps on the new clock. Returns whether there were any.
    """
    known = np.flatnonzero(~np.isnan(column))
    if len(known) < 2 or np.median(np.diff(known)) < 2:
        return False
    rows = np.arange(known[0], known[-1])
    before = np.searchsorted(known, rows, side="right") - 1
    short = (np.diff(times[known]) <= 1.02 * step)[before] & np.isnan(column[rows])
    at = times[known[before] if held else rows][short]
    column[rows[short]] = np.interp(at, times[known], column[known])
    return bool(short.any())


def _oversampling(ratio: float) -> int:
    """How many points of a working grid make one new step, which is `ratio` old ones long."""
    if ratio < 1.01:
        return 1
    # A grid that misses the old samples is made finer, or interpolation itself would alias.
    return round(ratio) if abs(ratio - round(ratio)) < _ROUNDING else math.ceil(2 * ratio)


def _between(values: Array, position: Array) -> Array:
    """Rows at fractional positions, missing where a row that they depend on is."""
    before, after = values[np.floor(position).astype(int)], values[np.ceil(position).astype(int)]
    return np.asarray(before + (after - before) * (position % 1)[:, None])


def _decimate(values: Array, factor: int) -> Array:
    """Every `factor`-th row after a filter without delay; missing within one new step of a gap."""
    from scipy.ndimage import maximum_filter1d
    from scipy.signal import firwin, resample_poly

    missing = np.isnan(values)
    rows = np.arange(len(values))
    bridged = np.zeros_like(values)
    for channel, known in enumerate(~missing.T):
        if known.any():
            bridged[:, channel] = np.interp(rows, rows[known], values[known, channel])
    # The stop band begins at the new Nyquist frequency. Filtering the departure from the first row
    # keeps a constant channel exactly constant.
    taps = firwin(20 * factor + 1, 0.82 / factor, window=("kaiser", 5.0))
    change = resample_poly(bridged - bridged[0], 1, factor, window=taps, padtype="antireflect")
    near_gap = maximum_filter1d(missing, 2 * factor - 1, axis=0)[::factor]
    # The filter rings at a step, but a valve cannot open further than it did.
    within = np.clip(bridged[0] + change, bridged.min(axis=0), bridged.max(axis=0))
    return np.where(near_gap, np.nan, within)
