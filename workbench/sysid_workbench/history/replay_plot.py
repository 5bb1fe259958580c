"""A loop's log, beside what other tunings would have made of the same upsets."""

from collections.abc import Mapping

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.history.valve import Stiction
from sysid_workbench.plots import style
from sysid_workbench.plots.timeline import Series, Strip, Timeline

COLOURS = {"present": style.ORANGE, "proposed": style.BLUE}


def replay_timeline(
    data: Dataset, runs: Mapping[str, tuple[Array | None, Array | None]], valve: Stiction | None
) -> Timeline:
    """`runs` holds each tuning's output and input."""
    outputs, inputs = (
        [Series(own[:, 0], style.GREY, "logged", width=0.8)] for own in (data.y, data.u)
    )
    if data.setpoints is not None:
        wanted = data.setpoints[:, 0]
        outputs.append(Series(wanted, style.BLACK, "setpoint", "dashed", 1, held=True, layer=4))
    if valve:
        inputs.append(Series(valve.position(data.u), style.GREEN, "valve, as estimated", held=True))
    for name, run in runs.items():
        for series, values in zip((outputs, inputs), run, strict=True):
            if values is not None:
                series.append(Series(values, COLOURS[name], f"{name}, simulated", width=0.9))
    strips = [
        Strip(data.label(data.outputs[0]), outputs),
        Strip(data.label(data.inputs[0]), inputs),
    ]
    replays = any(y is not None for y, _ in runs.values())
    title = "The logged upsets under each tuning" if replays else "The loop as logged"
    return Timeline(data, title, strips)
