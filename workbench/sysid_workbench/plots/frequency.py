"""Bode plots, poles and zeros, and the noise and distortion of a periodic record."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sysid_workbench.analysis.frequency import FrequencyResponse
from sysid_workbench.analysis.responses import place_of
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.frequency import frequency_response, log_deviations
from sysid_workbench.model.intervals import deviations
from sysid_workbench.model.matching import positions
from sysid_workbench.model.training import fitted_to_simulation
from sysid_workbench.plots import style

VAGUE = 0.7
"""A measured point is left out if its band reaches this share of its size."""


def plot_bode(
    model: DynamicModel | FrequencyResponse | Dataset,
    measured: FrequencyResponse | Dataset | None = None,
    *,
    input: str | None = None,
    output: str | None = None,
    u: ArrayLike | None = None,
) -> Figure:
    """Returns the gain and the phase from an `input` to an `output`, by default the first of each.

    `model` is a model, taken at the operating point `u`, shape (inputs,), or a measured response.
    Beside a model, `measured` is such a response or the data to take it from. Bands hold 95 %.
    """
    if isinstance(model, FrequencyResponse | Dataset):
        return _bode(None, model, input, output, u)
    return _bode(model, measured, input, output, u)


def _bode(
    model: DynamicModel | None,
    measured: FrequencyResponse | Dataset | None,
    input: str | None,
    output: str | None,
    u: ArrayLike | None,
) -> Figure:
    if isinstance(measured, Dataset):
        measured = frequency_response(model.align(measured) if model else measured)
    inputs, outputs = (model.inputs, model.outputs) if model else _names(measured)
    j, i = place_of(inputs, input, "input"), place_of(outputs, output, "output")
    figure = style.new_figure(7.5, 6.2 if measured else 5.0)
    panels = figure.subplots(
        3 if measured else 2, sharex=True, height_ratios=[3, 3, 1.3][: 3 if measured else 2]
    )
    clock: Any = model.channels if model else measured and measured.data
    entries, phase = list[Any](), None
    if model:
        phase, entries = _draw_model(panels, model, measured, i, j, u)
    if measured:
        source = positions(measured.data.inputs, inputs)[j]
        target = positions(measured.data.outputs, outputs)[i]
        entries += _draw_measured(panels, measured, source, target, phase)
    per = " per ".join(clock.units.get(name) or "unit" for name in (outputs[i], inputs[j]))
    labels = f"gain ({per})" if per != "unit per unit" else "gain", "phase (°)", "coherence"
    timed = model.sample_time is not None if model else clock.timed
    for axes, label in zip(panels, labels, strict=False):
        style.dress(axes, _frequency_label(clock.units, timed) if axes is panels[-1] else "", label)
    panels[0].set(xscale="log", yscale="log")
    style.legend(panels[0], entries)
    simulated = measured.data.simulated if measured else bool(model and fitted_to_simulation(model))
    figure.suptitle(style.title(f"Frequency response, {inputs[j]} → {outputs[i]}", simulated))
    return figure


def plot_distortion(measured: FrequencyResponse | Dataset) -> Figure:
    """Returns each output's spectrum, over its noise and its nonlinear distortion.

    `measured` is the response of a record with a periodic input, or that record.
    """
    measured = frequency_response(measured) if isinstance(measured, Dataset) else measured
    found, data = measured.distortion, measured.data
    if found is None:
        raise WorkbenchError(
            "Noise can be told from distortion only if the input repeats. Log several periods of "
            "one multisine."
        )
    figure = style.new_figure(7.5, 1.4 + 2.6 * len(data.outputs))
    panels = figure.subplots(len(data.outputs), sharex=True, squeeze=False)[:, 0]
    for i, (axes, name) in enumerate(zip(panels, data.outputs, strict=True)):
        parts = {
            "output": (found.output, style.BLUE),
            f"nonlinear distortion: {found.nonlinear_share[i]:.1%}": (
                found.nonlinear,
                style.VERMILION,
            ),
            f"noise: {found.noise_share[i]:.1%}": (found.noise, style.GREY),
        }
        entries = []
        for label, (sizes, colour) in parts.items():
            shown = np.where(sizes[:, i] > 1e-7 * found.output[:, i].max(), sizes[:, i], np.nan)
            entries.append(
                (axes.plot(found.frequency, shown, ".", color=colour, markersize=3)[0], label)
            )
        axes.set_yscale("log")
        across = _frequency_label(data.units, data.timed) if axes is panels[-1] else ""
        style.dress(axes, across, data.label(name))
        style.legend(axes, entries)
    figure.suptitle(style.title(f"Noise and distortion in {found.periods} periods", data.simulated))
    return figure


def plot_poles(model: DynamicModel, u: ArrayLike | None = None) -> Figure:
    """Returns the poles and zeros of a `model` in the z-plane, at `u`, shape (inputs,).

    By default they are at the operating point and at a low and a high level of the first input, if
    those differ. The poles at the origin, which only delay, are counted and not drawn.
    """
    scale, found = model.channels.u, dict[str, Any]()
    place_of(model.channels.u.names)
    usual = model.typical_point.u if u is None else model.dynamics().operating_input(u)
    others = [np.append(scale.across(share)[0], usual[1:]) for share in (0.15, 0.85) if u is None]
    for at in (points := [usual, *others]):
        try:
            linear = model.linearize(at)
        except WorkbenchError:
            if found or at is not points[-1]:
                continue
            raise
        same = (
            len(linear.poles) == len(other.poles) and np.allclose(linear.poles, other.poles)
            for other in found.values()
        )
        if not any(same):
            found[f"{scale.names[0]} = {linear.u[0]:.4g}"] = linear
    figure = style.new_figure(8.0, 4.6)
    panels, entries = figure.subplots(1, 2), []
    ordered = sorted(found.items(), key=lambda pair: pair[1].u[0])
    for axes in panels:
        circle = np.exp(2j * np.pi * np.linspace(0, 1, 2000))
        axes.plot(circle.real, circle.imag, color=style.GREY, linewidth=0.8)
        for n, (label, linear) in enumerate(ordered):
            look: dict[str, Any] = {"color": style.colour(n), "fillstyle": "none", "markersize": 8}
            own = linear.poles[linear.poles != 0]
            poles = axes.plot(own.real, own.imag, "x", **look)[0]
            left_out = len(linear.poles) - len(own)
            text = f"{label}; {left_out} at the origin not drawn" if left_out else label
            axes.plot(linear.zeros.real, linear.zeros.imag, "o", **look)
            entries += [(poles, text)] if axes is panels[0] else []
        style.dress(axes, "real part", "imaginary part" if axes is panels[0] else "")
        axes.set_aspect("equal")
    distances = np.sort(np.abs(1 - ordered[0][1].poles))[:2]
    slow = 1.8 * max(distances[(distances > 1e-6) & (distances < 0.3)], default=0.3)
    panels[0].set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), title="the unit circle")
    panels[1].set(
        xlim=(1 - 1.5 * slow, 1 + 0.5 * slow), ylim=(-slow, slow), title="the slowest poles"
    )
    style.legend(figure, entries)
    figure.suptitle(style.title("Poles (×) and zeros (○)", fitted_to_simulation(model)))
    return figure


def _draw_model(
    panels: Any,
    model: DynamicModel,
    measured: FrequencyResponse | None,
    i: int,
    j: int,
    u: ArrayLike | None,
) -> tuple[tuple[Array, Array], list[Any]]:
    """Returns its frequencies with its phase, and its entries of the legend."""
    highest = 0.5 / (model.dynamics().sample_time or 1.0)
    training = model.best_single.training
    lowest = (
        measured.frequency[0] if measured else highest / (training.n_samples if training else 1000)
    )
    highest = min(highest, 2 * measured.frequency[-1]) if measured else highest
    frequency = np.geomspace(min(lowest, highest / 10), highest, 300)
    fine = np.union1d(
        frequency, np.linspace(frequency[0], highest, 1500)
    )  # To count a delay's turns.
    response, own = model.frequency_response(fine, u)[:, i, j], np.searchsorted(fine, frequency)
    gain, phase = np.abs(response), np.degrees(np.unwrap(np.angle(response)))
    phase -= 360 * (phase[0] > 135)
    entries = [(panels[0].plot(fine, gain, color=style.BLUE)[0], "model")]
    panels[1].plot(fine, phase, color=style.BLUE)
    if spread := log_deviations(model, frequency, u):
        ratio, turn = (np.minimum(deviations(0.95) * each[:, i, j], 3.0) for each in spread)
        band = _shade(
            panels[0], frequency, gain[own] / np.exp(ratio), gain[own] * np.exp(ratio), style.BLUE
        )
        _shade(
            panels[1],
            frequency,
            phase[own] - np.degrees(turn),
            phase[own] + np.degrees(turn),
            style.BLUE,
        )
        entries.append((band, "its 95 % interval"))
    return (fine, phase), entries


def _draw_measured(
    panels: Any, measured: FrequencyResponse, j: int, i: int, beside: tuple[Array, Array] | None
) -> list[Any]:
    frequency, response = measured.frequency, measured.response[:, i, j]
    share = measured.radius()[:, i, j] / (np.abs(response) + 1e-300)
    clear = share < VAGUE
    gain, phase = np.where(clear, np.abs(response), np.nan), np.full(len(share), np.nan)
    phase[clear] = np.degrees(np.unwrap(np.angle(response[clear])))
    if beside:  # A phase is known only up to whole turns: take those nearest to the model's.
        phase += 360 * np.round((np.interp(frequency, *beside) - phase) / 360)
    elif clear.any() and phase[clear][0] > 135:
        phase -= 360
    turn = np.degrees(np.arcsin(np.minimum(share, 1)))
    look: dict[str, Any] = {"color": style.VERMILION, "markersize": 3}
    for axes, values, reach in ((panels[0], gain, gain * share), (panels[1], phase, turn)):
        bars = axes.vlines(
            frequency, values - reach, values + reach, style.VERMILION, alpha=0.25, linewidth=1.5
        )
        points = axes.plot(frequency, values, ".", **look)[0]
    panels[2].plot(frequency, measured.coherence[:, i], ".", **look)
    panels[2].set_ylim(-0.05, 1.05)
    return [(points, "from the data, where they tell"), (bars, "its 95 % interval")]


def _shade(axes: Axes, x: Array, low: Array, high: Array, colour: str) -> Any:
    return axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)


def _names(measured: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return measured.data.inputs, measured.data.outputs


def _frequency_label(units: Mapping[str, str], timed: bool) -> str:
    unit = units.get("time", "unit of time") if timed else "sample"
    return f"frequency ({'Hz' if unit == 's' else f'cycles per {unit}'})"
