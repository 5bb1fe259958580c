"""A record with the alarms that a monitor raised on it."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.plots import style
from sysid_workbench.plots.thinning import Span
from sysid_workbench.plots.timeline import Series, Shade, Strip, Timeline

if TYPE_CHECKING:
    import pandas as pd

_COLOURS = {
    "gain": style.VERMILION,
    "offset": style.ORANGE,
    "dynamics": style.PURPLE,
    "noise": style.SKY,
    "dead sensor": style.BLACK,
    "range": style.YELLOW,
    "recovery": style.GREEN,
}


def plot_alarms(data: Dataset, alarms: "pd.DataFrame", span: Span = None) -> Figure:
    """Returns the `data` within a `span` of time, with the `alarms` that a monitor's `run` gave.

    Each is shaded from its onset to the moment at which it was raised.
    """
    return alarms_timeline(data, alarms).figure(span)


def alarms_timeline(data: Dataset, alarms: "pd.DataFrame") -> Timeline:
    if not {"row", "time", "cause", "onset", "output", "input"} <= set(
        getattr(alarms, "columns", ())
    ):
        raise WorkbenchError("alarms must be the table that monitor.run(data) returns.")
    names, step = data.outputs + data.inputs, data.sample_time or 1.0
    strips = [
        Strip(data.label(name), [Series(values, style.BLUE, width=0.8, held=name in data.inputs)])
        for name, values in zip(names, np.hstack([data.y, data.u]).T, strict=True)
    ]
    for alarm in alarms.to_dict("records"):
        channel, cause = alarm["output"] or alarm["input"], alarm["cause"]
        # At least as wide as a line, or a prompt alarm would not show.
        lasted = max(alarm["row"] - alarm["onset"], len(data) / 400) * step
        shade = Shade(alarm["time"] - lasted, alarm["time"], _COLOURS.get(cause, style.GREY), cause)
        strips[names.index(channel) if channel in names else 0].shades.append(shade)
    return Timeline(
        data, "Alarms, each shaded from its onset" if len(alarms) else "No alarm", strips
    )
