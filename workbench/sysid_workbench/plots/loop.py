"""A closed loop along time, and an input that is planned for an experiment."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.stretches import runs
from sysid_workbench.model.channels import Channels
from sysid_workbench.plots import style
from sysid_workbench.plots.thinning import Span
from sysid_workbench.plots.timeline import Series, Shade, Strip, Timeline, extent


def plot_loop(run: Any, span: Span = None) -> Figure:
    """Returns the outputs of a closed loop's `run` over its inputs, within a `span` of time."""
    return loop_timeline(run).figure(span)


def loop_timeline(run: Any) -> Timeline:
    loop, model = run.controller.loop, run.controller.model
    names, limits = model.outputs + model.inputs, run.controller.limits
    clock = _clock(loop.channels, len(run.time), loop.view.sample_time)
    idle = loop.measured[~np.ptp(run.u[:, loop.measured], axis=0).astype(bool)]
    setpoints = dict(zip(loop.controlled.tolist(), run.setpoints.T, strict=True))
    loads = np.roll(run.loads, len(model.outputs), axis=1)
    low, high = np.append(limits.y_low, limits.low), np.append(limits.y_high, limits.high)
    own, *others = (np.hstack([each.y, each.u]) for each in (run, *run.others))
    strips = []
    for n in np.delete(np.arange(len(names)), len(model.outputs) + idle).tolist():
        is_input, series = n >= len(model.outputs), []
        if not is_input and (run.measured != run.y)[np.isfinite(run.y)].any():
            series.append(Series(run.measured[:, n], style.LIGHT_GREY, "measured", width=0.8))
        if n in setpoints:
            series.append(Series(setpoints[n], style.BLACK, "setpoint", "dashed", 1, held=True))
        series.append(Series(own[:, n], style.BLUE, "loop", held=is_input, layer=3))
        bottom, top = extent(series)
        room = (top - bottom) / 2  # Neither a far limit nor a wild run may flatten the picture.
        series += [
            Series(other[:, n], style.ORANGE, "other models", width=0.6, held=is_input)
            for other in others
        ]
        if names[n] not in run.controller.disturbances:
            series += limit_lines(np.array([low[n], high[n]]), bottom, top, len(clock))
        shown = np.clip(extent(series), bottom - 1.1 * room, top + 1.1 * room).tolist()
        shades = _while_acting(clock.time, loads[:, n])
        role = ", a measured disturbance" * (names[n] in run.controller.disturbances)
        strips.append(Strip(loop.channels.label(names[n]) + role, series, shades, tuple(shown)))
    on = "the design model" if run.on_design_model else "another plant than the design model"
    return Timeline(clock, f"Closed loop, simulated on {on}", strips)


def plot_plan(plan: Any) -> Figure:
    """Returns the inputs of an experiment's `plan`, over the outputs that its model expects."""
    return plan_timeline(plan).figure()


def plan_timeline(plan: Any) -> Timeline:
    channels, limits, strips = plan.model.channels, plan.limits, []
    series = [Series(u, style.BLUE, held=True) for u in plan.u.T]
    series += [Series(y, style.GREY) for y in plan.y.T]
    ends = np.c_[np.append(limits.low, limits.y_low), np.append(limits.high, limits.y_high)]
    for name, each, own in zip(plan.inputs + plan.model.outputs, series, ends, strict=True):
        lines = limit_lines(own, *extent([each]), len(plan.u))
        strips.append(Strip(channels.label(name), [each, *lines]))
    clock = _clock(channels, len(plan.u), plan.sample_time)
    return Timeline(clock, "The next experiment, with the model's free run", strips)


def limit_lines(limits: Array, bottom: float, top: float, n: int) -> list[Series]:
    """Over n samples. A limit far from `bottom` and `top` is drawn nearer, and says so."""
    lines, room = [], (top - bottom) / 2
    for limit in limits[np.isfinite(limits)]:
        drawn = np.clip(limit, bottom - room, top + room)
        name = "limit" if drawn == limit else f"limit at {limit:.4g}, off the scale"
        look: Any = "dotted" if drawn == limit else "dashed"
        lines.append(Series(np.full(n, drawn), style.VERMILION, name, look, 1))
    return lines


def _while_acting(time: Array, load: Array) -> list[Shade]:
    return [Shade(time[a], time[b - 1], style.GREEN, "a load acts") for a, b in runs(load != 0)]


def _clock(channels: Channels, n: int, step: float | None) -> Dataset:
    unit = channels.units.get("time") if step else "samples"
    return Dataset(None, np.zeros(n), step, units={"time": unit} if unit else None)
