"""What an engineer needs first of a model: gains, time constants, dead times, and what the data
held."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.analysis import realisation
from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import intervals
from sysid_workbench.registry.kinds import option

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel

MAX_GAINS = 12


def headline(model: "DynamicModel") -> list[str]:
    """A line for each fact, at the model's operating point."""
    family, lines = model.best_single.family if model.best_single is model else None, []
    if family and (own := option(family, "sentences")):
        lines += own(model)
    if not (family and option(family, "states_dynamics")):
        with suppress(WorkbenchError, np.linalg.LinAlgError):  # It may have no operating point.
            lines += list(_dynamics(model))
    lines += model.findings.sentences()
    return lines + advice(model)


def advice(model: "DynamicModel") -> list[str]:
    """The experiment that would settle the strongest gain that the data leave open, if any."""
    with suppress(WorkbenchError, np.linalg.LinAlgError):
        return list(_advice(model))
    return []


def with_intervals(table: Any) -> list[str]:
    """Returns a line for each row of a `table` from `Model.parameters`, at its default level."""
    return [
        f"{name} = {value:.4g} ({_ends(low, high)})"
        for name, (value, low, high) in table.iterrows()
    ]


def _ends(low: float, high: float) -> str:
    if np.isinf(low) and np.isinf(high):
        return "undetermined"
    if np.isinf(low) or np.isinf(high):
        return f"{'at most' if np.isinf(low) else 'at least'} {min(low, high, key=abs):.4g} at 95 %"
    return f"{low:.4g} to {high:.4g} at 95 %"


def _advice(model: "DynamicModel") -> Iterator[str]:
    if not (model.inputs and model.best_single.training and model.can_simulate):
        return
    channels, posterior = model.channels, model.best_single.posterior
    values, low, high = intervals.gain_intervals(model, model.typical_point.u, 0.95)
    sizes = np.abs(np.where(np.isinf(values), 0, values)) * channels.u.std / channels.y.std[:, None]
    vague = (high - low > np.abs(values)) & (sizes >= sizes.max(axis=1, keepdims=True) / 2)
    if not (sizes * vague).any() or model.findings.unexcited or model.findings.varied:
        return
    i, j = np.unravel_index(np.argmax(sizes * vague), sizes.shape)
    hold = f'until "{model.outputs[i]}" has settled'
    if posterior:
        unit = channels.units.get("time", "") if model.sample_time else "samples"
        time = posterior.draws[:, i, j].settling * (model.sample_time or 1.0)
        hold = f"for {_duration(float(f'{time:.2g}'), unit)} or more"
    moved = (
        "the setpoint" if model.inputs[j] in model.findings.controlled else f'"{model.inputs[j]}"'
    )
    yield (
        f"The data say little of the gain {model.inputs[j]} -> {model.outputs[i]}. To settle it, "
        f"step {moved} alone, up and down a few times, and hold each step {hold}."
    )


def _dynamics(model: "DynamicModel") -> Iterator[str]:
    view, point = model.dynamics(), model.typical_point
    channels, u = view.channels, point.u
    matrices = realisation.scaled(view, x := intervals.gain_state(view, u), u)
    step, unit = (
        view.sample_time or 1.0,
        channels.units.get("time", "") if view.sample_time else "samples",
    )
    if point.remote:
        yield "It settles only outside the outputs' training range, so the data show no gain."
        return
    if view.inputs:
        moved = "" if (u == channels.u.across(0.5)).all() else ", since mid-range is not typical"
        yield f"At {_point(view.inputs, u)}{moved}:"
        yield from _gains(model, realisation.wired(*matrices)[0], step, unit)
        poles = realisation.poles(*matrices)
    else:  # No input reaches any state, and so the minimal system has none.
        yield f"With no input, it rests at {_point(view.outputs, view.output(x, u))}."
        poles = realisation.eigenvalues(matrices[0][np.ix_(*[intervals.plant_states(view)] * 2)])
    poles = [p for p in poles if p.imag >= 0 and abs(p) > 0.05 and abs(p - 1) > 1e-7]
    if modes := [_mode(pole, step, unit) for pole in poles[:3]]:
        yield f"Time constants: {', '.join(modes)}"


def _gains(
    model: "DynamicModel", matrices: realisation.Matrices, step: float, unit: str
) -> Iterator[str]:
    channels = model.channels
    values, low, high = intervals.gain_intervals(model, model.typical_point.u, 0.95)
    scale = channels.y.std[:, None] / channels.u.std
    (orders, rates), answers = realisation.ramps(*matrices), realisation.first_answers(*matrices)
    # A plant with no dead time first answers a held input one sample later.
    dead_times = step * np.maximum(answers - (1 if channels.held else 0.5), 0)
    if model.best_single is model and (posterior := model.best_single.posterior):
        dead_times = step * np.round(posterior.best.delay + 0.5 * (not channels.held)).clip(0)
    shown = np.sort(np.argsort(-np.abs(values / scale).ravel(), kind="stable")[:MAX_GAINS])
    for i, j in zip(*np.unravel_index(shown, values.shape), strict=True):
        pair = f"{model.inputs[j]} -> {model.outputs[i]}"
        if order := orders[i, j]:
            per = "sample" if unit == "samples" else unit or "unit of time"
            rate = f"{rates[i, j] * scale[i, j] / step**order:.4g}" + f" per {per}" * order
            text = f"{pair} is integrating{' twice' * (order - 1)}, at a rate of {rate}"
        elif np.isinf([low[i, j], high[i, j]]).all():
            text = f"Gain {pair}: undetermined"
        else:
            text = f"Gain {pair}: {values[i, j]:.4g}"
            text += f" ({_ends(low[i, j], high[i, j])})" if low[i, j] < high[i, j] else ""
        if answers[i, j] >= 0:
            text += f"; dead time {_duration(dead_times[i, j], unit)}"
        yield text
    if values.size > MAX_GAINS:
        yield f"These are the {MAX_GAINS} strongest of {values.size} gains."


def _point(names: tuple[str, ...], values: Array) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))


def _mode(pole: complex, step: float, unit: str) -> str:
    rate = np.log(complex(pole)) / step
    text = _duration(1 / max(abs(rate.real), 1e-300), unit)
    remarks = ["unstable"] if abs(pole) > 1 else []
    if rate.imag > abs(rate.real) / 2:
        remarks.append(f"ringing with period {2 * np.pi / rate.imag:.3g}")
    return f"{text} ({', '.join(remarks)})" if remarks else text


def _duration(time: float, unit: str) -> str:
    rounded = float(f"{time:.3g}")
    return f"{rounded:g} {'sample' if (rounded, unit) == (1, 'samples') else unit}".rstrip()
