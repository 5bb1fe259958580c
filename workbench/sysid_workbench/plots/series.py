"""Data along time, and models' outputs and errors beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sysid_workbench.analysis.scores import Scorable, estimate, kind_of
from sysid_workbench.analysis.validation import MODEL, on_shared_rows
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import is_sparse
from sysid_workbench.data.stretches import runs
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.plots import style
from sysid_workbench.plots.thinning import Span
from sysid_workbench.plots.timeline import Series, Shade, Strip, Timeline, extent

INTERVAL = "95 % interval"
TEST = "test data"
MAX_SHADES = 200

Estimate = Scorable | ArrayLike
"""A model, or its outputs."""
Models = Estimate | Sequence[Estimate] | Mapping[str, Estimate]


def plot_data(data: Dataset, *, span: Span = None, split: float | None = None) -> Figure:
    """Returns a panel for each channel of the `data`, over any `span` of time.

    `split` marks the time at which the test data begin.
    """
    shades = [] if split is None else [Shade(split, data.time[-1], style.ORANGE, TEST)]
    return data_timeline(data, shades).figure(span)


def data_timeline(data: Dataset, shades: Sequence[Shade] = ()) -> Timeline:
    strips, by_hand = [], runs(data.mode == 0)[:MAX_SHADES] if data.mode is not None else ()
    manual = [Shade(data.time[a], data.time[b - 1], style.GREY, "manual") for a, b in by_hand]
    for name, column in zip(data.outputs + data.inputs, [*data.y.T, *data.u.T], strict=True):
        is_input = name in data.inputs
        colour = style.GREEN if is_input else style.BLUE
        series = [Series(column, colour, held=is_input and data.held)]
        if not is_input and data.setpoints is not None:
            wanted = data.setpoints[:, data.outputs.index(name)]
            series.append(Series(wanted, style.BLACK, "setpoint", "dashed", 1, held=True))
        # A short gap in a long record is narrower than a pixel, and so needs a mark.
        missing = np.isnan(column)
        if missing.any() and not missing.all() and (is_input or not is_sparse(column)):
            marks = np.where(missing, np.nanmin(column), np.nan)
            series.append(Series(marks, style.VERMILION, "gap", "marks"))
        strips.append(Strip(data.label(name), series, [*shades, *manual * is_input]))
    return Timeline(data, data.name or "Data", strips)


def plot_outputs(
    data: Dataset,
    models: Models,
    steps: int | None = None,
    *,
    span: Span = None,
    band: tuple[ArrayLike, ArrayLike] | None = None,
    band_label: str = "band",
) -> Figure:
    """Returns the outputs of the `data` against those of models, with each one's whole RMSE.

    Parameters
    ----------
    models : a model, or its outputs in the shape of ``data.y``; or a list or mapping of either
    steps : how far ahead the outputs are predicted; None for the free run
        If a model cannot run freely, all are shown one step ahead.
    span : the first and last time to show
    band : lower and upper bounds in the shape of ``data.y``, shaded in the first model's colour
        By default, the `interval` of its free run.
    band_label : its name in the legend
    """
    return outputs_timeline(data, models, steps, band, band_label).figure(span)


def outputs_timeline(
    data: Dataset,
    models: Models,
    steps: int | None,
    band: tuple[ArrayLike, ArrayLike] | None = None,
    band_label: str = INTERVAL,
    errors: Mapping[str, Array] | None = None,
) -> Timeline:
    """`errors` are the RMSE of each model and output, if they have been worked out elsewhere."""
    data, outputs, kind = _estimates(data, models, steps)
    first = next(iter(_named(models).values()), None)
    if band is None and kind == kind_of(None) and isinstance(first, DynamicModel):
        band, band_label = free_run_band(first, data, first.window(data)), INTERVAL
    bounds = [_like_outputs(bound, data, "The band") for bound in (() if band is None else band)]
    if errors is None:
        measured = on_shared_rows(data.y, list(outputs.values()))
        errors = {name: _rmse(measured - y) for name, y in outputs.items()}
    strips = []
    for j, output in enumerate(data.outputs):
        own = "data" if data.simulated else "measured"
        series = [Series(data.y[:, j], style.GREY, own, width=1)]
        for i, (name, y) in enumerate(outputs.items()):
            rmse = f"RMSE {errors[name][j]:.4g}" if np.isfinite(errors[name][j]) else "no result"
            series.append(Series(y[:, j], style.colour(i), name, remark=rmse, layer=3 - i / 100))
        strips.append(strip := Strip(data.label(output), series))
        if bounds:
            _add_band(strip, Series(bounds[0][:, j], style.BLUE, band_label, upper=bounds[1][:, j]))
    return Timeline(data, kind.capitalize(), strips)


def _add_band(strip: Strip, band: Series) -> None:
    """A band that would flatten the curves is cut, and its legend says so."""
    (bottom, top), edges = extent(strip.series), np.ravel([band.values, band.upper])
    least, most = bottom - (top - bottom) / 2, top + (top - bottom) / 2
    if not np.isfinite(edges).any():
        band = replace(band, remark="unbounded, and so not drawn")
    elif (edges < least).any() or (edges > most).any():
        low, high = extent([replace(band, values=edges)])
        strip.limits = min(bottom, max(low, least)), max(top, min(high, most))
        band = replace(
            band, remark=f"cut; it reaches from {np.nanmin(edges):.3g} to {np.nanmax(edges):.3g}"
        )
    strip.series.append(band)


def free_run_band(model: DynamicModel, data: Dataset, window: int) -> tuple[Array, Array] | None:
    """A fitted model's interval over the data, started from so many rows; None if it has none."""
    if model.best_single.training is None:
        return None
    try:
        centre = model.free_run(data, window)
        held = np.where(np.isnan(data.u), np.nanmean(data.u, axis=0), data.u)
        low, high = model.interval(data.replace(u=held), data.y[: max(window, 1)])
    except WorkbenchError:
        return None
    return centre - (high - low) / 2, centre + (high - low) / 2


def plot_errors(
    data: Dataset, models: Models, steps: int | None = None, *, span: Span = None
) -> Figure:
    """Returns the size of each error in the output's units, and in per cent of the measured value.

    `data`, `models`, `steps` and `span` are as for `plot_outputs`, in the same shapes. A measured
    zero has no relative error.
    """
    return errors_timeline(data, models, steps).figure(span)


def errors_timeline(data: Dataset, models: Models, steps: int | None) -> Timeline:
    data, outputs, kind = _estimates(data, models, steps)
    strips = []
    for j, (output, measured) in enumerate(zip(data.outputs, data.y.T, strict=True)):
        per_cent = 100 / np.where(measured == 0, np.nan, np.abs(measured))
        absolute = [
            Series(abs(measured - y[:, j]), style.colour(i), name, width=0.9, layer=3 - i / 100)
            for i, (name, y) in enumerate(outputs.items())
        ]
        relative = [replace(each, values=each.values * per_cent) for each in absolute]
        strips += [
            Strip(f"absolute error of {data.label(output)}", absolute, limits=(0, None)),
            Strip(f"relative error of {output} (%)", relative, limits=(0, None)),
        ]
    return Timeline(data, f"Errors, {kind}", strips)


def _estimates(
    data: Dataset, models: Models, steps: int | None
) -> tuple[Dataset, dict[str, Array], str]:
    """The data in the models' channels, each one's outputs by name, and the kind of run."""
    named = _named(models)
    runnable = [model for model in named.values() if isinstance(model, Scorable)]
    if runnable:
        data = runnable[0].align(data)
        if steps is None and len(runnable) == len(named):
            steps = None if all(model.can_simulate for model in runnable) else 1
    window = max((model.window(data) for model in runnable), default=0)
    outputs = {}
    for name, given in named.items():
        try:
            if isinstance(given, Scorable):
                y = estimate(given, data, steps, window)
                own = given.align(data).outputs
                given = y[:, [own.index(output) for output in data.outputs]]
            outputs[name] = _like_outputs(given, data, f'The outputs of "{name}"')
        except DivergenceError as error:
            outputs[f"{name} (diverged at sample {error.sample})"] = np.full(data.y.shape, np.nan)
    return data, outputs, kind_of(steps)


def _named(models: Models) -> dict[str, Estimate]:
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    if not isinstance(models, list | tuple) or not all(
        isinstance(model, Scorable | np.ndarray) for model in models
    ):
        return {MODEL: cast(Estimate, models)}
    names = [getattr(model, "description", MODEL) for model in models]
    return {
        f"{name} ({i + 1})" if names.count(name) > 1 else name: model
        for i, (name, model) in enumerate(zip(names, models, strict=True))
    }


def _like_outputs(values: ArrayLike, data: Dataset, label: str) -> Array:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"{label} must be numbers, or come from a fitted model.") from error
    array = array[:, None] if array.ndim == 1 else array
    if array.shape != data.y.shape:
        raise WorkbenchError(f"{label} must have the shape {data.y.shape}, not {array.shape}.")
    return array


def _rmse(errors: Array) -> Array:
    """Of each column; NaN if it has no values."""
    counts = (~np.isnan(errors)).sum(axis=0)
    return np.asarray(np.sqrt(np.nansum(errors**2, axis=0) / np.where(counts, counts, np.nan)))


def plot_states(
    data: Dataset, table: Any, names: Sequence[str] | None = None, span: Span = None
) -> Figure:
    """Returns an observer's estimates along the `data`, with 95 % bands, within a `span` of time.

    The `table` is that of `Observer.run`. `names` are the states to show; by default the outputs,
    the disturbances and the hidden states, up to eight.
    """
    return states_timeline(data, table, names).figure(span)


def states_timeline(data: Dataset, table: Any, names: Sequence[str] | None = None) -> Timeline:
    own = [n for n in table if f"{n} std" in table]
    for name in set(names or ()) - set(own):
        raise WorkbenchError(f'No state is named "{name}". States: {", ".join(own)}.')
    parts = {
        f"{lead}{name}{end}"
        for name in data.outputs
        for lead, end in (("e_", ""), ("", "_plant"), ("", "_noise"))
    }
    names = (
        names or [n for n in own if n in data.outputs or ("[k-" not in n and n not in parts)][:8]
    )
    strips = []
    for name in names:
        values, reach = table[name].to_numpy(), 1.96 * table[f"{name} std"].to_numpy()
        series = [Series(values, style.BLUE, "estimate")]
        if name in data.outputs:
            measured = data.y[:, data.outputs.index(name)]
            series.insert(0, Series(measured, style.GREY, "measured", width=0.8))
        bottom, top = extent(series)  # The first band is as wide as ignorance, and may be cut.
        room = (top - bottom) / 10
        if np.isinf(reach).any():
            series = [Series(values, style.BLUE, "estimate; its offset or scale is undetermined")]
        else:
            room = max(3 * np.nanmedian(reach), room)
            series.append(Series(values - reach, style.BLUE, INTERVAL, upper=values + reach))
        strips.append(Strip(data.label(name), series, limits=(bottom - room, top + room)))
    return Timeline(data, "The observer's estimates, from the measurements so far", strips)
