"""Step responses, the steady-state curve, and gain and speed across the operating range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sysid_workbench.analysis.responses import SteadyCurve, StepResponse, place_of, step_response
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.bands import step_band
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.training import fitted_to_simulation
from sysid_workbench.plots import style


def plot_step_response(
    model: DynamicModel | StepResponse | Sequence[StepResponse], input: str | None = None
) -> Figure:
    """Returns how each output moves after a step in one `input`, by default the first.

    A model steps from low, middle and high in that input's range, and the curves differ as far as
    it is nonlinear. Bands show how well the data determine them. `model` may instead be a
    `StepResponse`, or a list of them.
    """
    given = [model] if isinstance(model, StepResponse) else model
    channels = (given[0] if isinstance(given, Sequence) else given).channels
    name = channels.u.names[j := place_of(channels.u.names, input)]
    reaches = []
    if isinstance(given, Sequence):
        responses = given
    else:
        responses = _across_range(given, j)
        if given.best_single.uncertainty:
            reaches = [step_band(given, response, j) for response in responses]
    figure, panels = _panels("Step response, free run", len(channels.y.names), model)
    clock = channels.label("time") if responses[0].timed else "sample"
    for i, (axes, output) in enumerate(zip(panels, channels.y.names, strict=True)):
        style.dress(
            axes, (clock if axes is panels[-1] else ""), f"change in {channels.label(output)}", 24
        )
        entries = []
        for n, r in enumerate(responses):
            line = axes.plot(r.time, r.y[:, i, j] - r.rest[i], color=style.colour(n))[0]
            entries.append((line, f"{name}: {r.u[j]:.4g} → {r.u[j] + r.size[j]:.4g}"))
            if reaches:
                look: dict[str, Any] = {"color": style.colour(n), "alpha": 0.2, "linewidth": 0}
                band = axes.fill_between(r.time, *(end[:, i] for end in reaches[n]), **look)
        if not i:
            style.legend(axes, [*entries, (band, "95 % interval")] if reaches else entries)
    return figure


def plot_steady_curve(model: DynamicModel | SteadyCurve, input: str | None = None) -> Figure:
    """Returns where each output of a `model`, or a `SteadyCurve`, settles against an `input`."""
    curve = model if isinstance(model, SteadyCurve) else model.steady_curve(input)
    channels, j = curve.channels, curve.channels.u.names.index(curve.input)
    others = "; other inputs held" if len(channels.u.names) > 1 else ""
    figure, panels = _panels(f"Steady state, free run{others}", len(channels.y.names), model)
    x, unsettled = curve.u[:, j], np.isnan(curve.y[:, 0])
    for i, (axes, output) in enumerate(zip(panels, channels.y.names, strict=True)):
        last = axes is panels[-1]
        style.dress(axes, channels.label(curve.input) if last else "", channels.label(output), 24)
        axes.plot(x, curve.y[:, i], ".-", color=style.BLUE, markersize=3)
        if unsettled.any():
            floor, place = np.full(unsettled.sum(), 0.03), axes.get_xaxis_transform()
            marks = axes.plot(x[unsettled], floor, "x", color=style.VERMILION, transform=place)
            style.legend(axes, [(marks[0], "does not settle")])
    return figure


def plot_process_summary(
    model: DynamicModel, input: str | None = None, table: Any = None
) -> Figure:
    """Returns how a `model`'s gain, time constant and dead time change across an `input`'s range.

    The `table` is that of `Model.process_summary`, if it has been worked out already.
    """
    table = model.process_summary(input) if table is None else table
    channels, name, outputs = model.channels, table["input"][0], list(table["output"].unique())
    clock = channels.units.get("time", "") if model.sample_time else "samples"
    clock = f" ({clock})" if clock else ""
    labels = {
        "K": "gain, or rate if integrating" if "integrating" in table else "gain",
        "tau": f"time constant{clock}",
        "theta": f"dead time{clock}",
        "zeta": "damping",
    }
    keys = [key for key in labels if key in table]
    figure = style.new_figure(8.5, 1.2 + 2.2 * len(outputs))
    panels = figure.subplots(len(outputs), len(keys), sharex=True, squeeze=False)
    for row, output in zip(panels, outputs, strict=True):
        own = table[table["output"] == output]
        for axes, key in zip(row, keys, strict=True):
            axes.plot(own["u"], own[key], "o-", color=style.BLUE, markersize=4)
            ends = (
                own[f"{key} {end}"].where(np.isfinite(own[f"{key} high"]))
                for end in ("low", "high")
            )
            axes.fill_between(own["u"], *ends, color=style.BLUE, alpha=0.2, linewidth=0)
            axes.axhline(0.0, color=style.GREY, linewidth=0.6)
            # A band that dwarfs the values would hide how they change.
            least = (model.sample_time or 1.0) if key == "theta" else 0.0
            size = 4 * max(own[key].abs().max(), least)
            if 0 < size < np.inf:
                axes.set_ylim(*np.clip(axes.get_ylim(), -size, size))
            if key in ("tau", "theta") and not own[key].any():
                axes.set_ylim(np.array([-0.05, 1.0]) * (model.sample_time or 1.0))
            style.dress(axes, "", output if key == "K" else "", 20)
            axes.set_title(
                style.plain(labels[key]) if output == outputs[0] else "", fontsize="medium"
            )
    figure.supxlabel(style.plain(channels.label(name)), fontsize="medium")
    figure.suptitle(style.title(_titled("Operating points, with 95 % intervals", model)))
    return figure


def _titled(title: str, shown: object) -> str:
    simulated = isinstance(shown, DynamicModel) and fitted_to_simulation(shown)
    return f"{title} (fitted to simulated data)" if simulated else title


def _across_range(model: DynamicModel, j: int) -> list[StepResponse]:
    """Steps from three levels of input j, of which some may have no steady state."""
    found, scale = [], model.channels.u
    for share in (0.15, 0.45, 0.75):
        u = model.typical_point.u.copy()
        u[j] = scale.across(share)[j]
        try:
            found.append(step_response(model.dynamics(), u, None, None, j))
        except WorkbenchError:
            if share == 0.75 and not found:
                raise
    longest = max(len(response.time) for response in found)
    return [step_response(model.dynamics(), each.u, None, longest, j) for each in found]


def _panels(title: str, n: int, shown: object) -> tuple[Figure, list[Any]]:
    figure = style.new_figure(7.0, max(3.8, 1.0 + 2.3 * n))
    figure.suptitle(style.title(_titled(title, shown)))
    return figure, list(figure.subplots(n, sharex=True, squeeze=False)[:, 0])
