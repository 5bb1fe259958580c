"""A rig's log along time, with its limits and a model's forecast."""

from collections.abc import Mapping

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.plots import style
from sysid_workbench.plots.loop import limit_lines
from sysid_workbench.plots.timeline import Series, Strip, Timeline, extent


def lab_timeline(
    log: Dataset, limits: Mapping[str, tuple[float, float]], forecasts: Mapping[str, Array]
) -> Timeline:
    """Each of the `forecasts` has three rows, for an output's value and the ends of its band."""
    ahead, step = max((each.shape[1] for each in forecasts.values()), default=1), log.sample_time
    time = log.time[0] + (step or 1.0) * np.arange(len(log) + ahead)
    clock = Dataset(None, time, step, time=time, units=log.units, simulated=log.simulated)

    def padded(values: Array, before: int = 0) -> Array:
        return np.pad(values, (before, len(time) - before - len(values)), constant_values=np.nan)

    strips = []
    for i, (name, values) in enumerate(
        zip(log.outputs + log.inputs, [*log.y.T, *log.u.T], strict=True)
    ):
        is_input = name in log.inputs
        series = [Series(padded(values), style.BLUE, "plant", held=is_input, layer=3)]
        if not is_input and log.setpoints is not None and np.isfinite(log.setpoints[:, i]).any():
            wanted = padded(log.setpoints[:, i])
            series.append(Series(wanted, style.BLACK, "setpoint", "dashed", 1, held=True))
        if name in forecasts:
            y, low, high = (padded(each, len(log)) for each in forecasts[name])
            series.append(Series(y, style.ORANGE, "the model's forecast"))
            series.append(Series(low, style.ORANGE, "its 95 % band", upper=high))
        ends = np.array(limits.get(name, ()))
        bottom, top = extent([each for each in series if each.upper is None])
        if is_input and len(ends) and np.isfinite(ends).all():
            bottom, top = min(bottom, ends[0]), max(top, ends[1])
        series += limit_lines(ends, bottom, top, len(time))
        shown = extent([each for each in series if each.upper is None])
        strips.append(Strip(log.label(name), series, limits=shown))
    return Timeline(clock, log.name, strips)
