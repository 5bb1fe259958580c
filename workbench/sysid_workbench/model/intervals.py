"""Intervals for a model's parameters, gains and outputs. A committee adds its members' spread."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.analysis import realisation
from sysid_workbench.analysis.operating import nearest_state
from sysid_workbench.arrays import Array
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.correlation import quantile
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.registry.kinds import option

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.analysis.responses import StepResponse
    from sysid_workbench.model.base import DynamicModel
    from sysid_workbench.model.model import Model


def deviations(level: float) -> float:
    """How many deviations an interval reaches to either side."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise WorkbenchError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return quantile(1 - level)


def table(index: Any, values: Array, low: Array, high: Array) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({"value": values.ravel(), "low": low.ravel(), "high": high.ravel()}, index)


def around(values: Array, variances: Array, level: float) -> tuple[Array, Array]:
    """The ends of normal intervals; infinite unless both numbers are finite."""
    known = np.isfinite(values) & np.isfinite(variances)
    width = np.where(known, deviations(level) * np.sqrt(variances), np.inf)
    return np.where(known, values, 0.0) - width, np.where(known, values, 0.0) + width


def among(values: Array, draws: Array, level: float) -> tuple[Array, Array]:
    """The ends that hold this `level` of the `draws`, along their first axis, and the `values`."""
    deviations(level)
    low = np.quantile(draws, (1 - level) / 2, axis=0, method="lower")
    high = np.quantile(draws, (1 + level) / 2, axis=0, method="higher")
    return np.minimum(low, values), np.maximum(high, values)


def gain_intervals(
    model: "DynamicModel", u: ArrayLike | None, level: float
) -> tuple[Array, Array, Array]:
    """Values and ends, shape (outputs, inputs). Those from a posterior may be lopsided."""
    single = model.best_single
    if single is not model or not single.posterior:
        values, variances = gains(model, u)
        return values, *around(values, variances, level)
    model.dynamics().operating_input(u)
    unit = model.channels.y.std[:, None] / model.channels.u.std
    values = single.posterior.best.steady_gain * unit
    low, high = among(values, single.posterior.draws.steady_gain * unit, level)
    unknown = _unexcited(single) | np.isinf(values)
    return values, np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high)


def parameter_intervals(model: "Model", level: float) -> tuple[list[str], Array, Array, Array]:
    """Names, values and ends. A family may name the draws of a posterior as it does its values."""
    names, values, variances = parameters(model)
    low, high = around(values, variances, level)
    if names and (ranges := option(model.family, "ranges")):
        ends, limits = np.array([low, high]), np.transpose(ranges(names))
        low, high = np.where(np.isinf(ends), ends, ends.clip(*limits))  # Infinite is undetermined.
    drawn = option(model.family, "drawn_values")
    for name, draws in drawn(model).items() if drawn and model.posterior else ():
        if name in names:
            low[at], high[at] = among(values[at := names.index(name)], draws, level)
    return names, values, low, high


def _unexcited(model: "Model") -> Any:
    """Whether each input never moved, or only in answer to the outputs."""
    u = model.channels.u
    return np.isin(u.names, model.findings.unexcited) | (u.low == u.high)


def parameters(model: "Model") -> tuple[list[str], Array, Array]:
    """Names, values and variances: in the user's units where a family has such, and else scaled."""
    system = model.system
    theta = np.concatenate([np.empty(0), *(system.parameters[n].values for n in system.trainable)])
    names = [f"{n}[{i}]" for n in system.trainable for i in range(system.parameters[n].values.size)]
    found = dict(zip(names, zip(theta, np.eye(len(theta)), strict=True), strict=True))
    if option(model.family, "values"):
        found = physical(model, theta)
    elif model.n_models:
        from sysid_workbench.export.equations import local_coefficients

        with suppress(WorkbenchError):
            named = local_coefficients(system, model.channels)
            local = tuple(f"{node.parameters}[" for node in system.nodes if node.role == "local")
            found = named | {
                name: each for name, each in found.items() if not name.startswith(local)
            }
    values = np.array([value for value, _ in found.values()])
    gradients = np.reshape([gradient for _, gradient in found.values()], (len(found), len(theta)))
    variances = _like_gains(model, gradients, variance_of(model, gradients))
    # A curve's rows are named as in "drain(2.5)".
    variances[[name.partition("(")[0] in model.findings.undetermined for name in found]] = np.inf
    return list(found), values, variances


def _like_gains(model: "Model", gradients: Array, variances: Array) -> Array:
    """A parameter that alone sets a gain, like a process model's K, shares that gain's doubt."""
    if not (model.inputs and model.can_simulate and option(model.family, "values")):
        return variances
    with suppress(DivergenceError):
        values, own, by_theta = _own_gains(model, model.dynamics(), model.typical_point.u)
        sizes = np.linalg.norm(gradients, axis=1)
        for variance, gradient in zip(
            *(x[np.isfinite(values)] for x in (own, by_theta)), strict=True
        ):
            size = np.linalg.norm(gradient)
            parallel = np.abs(gradients @ gradient) > (1 - 1e-8) * sizes * size
            widened = variance * (sizes[parallel] / size) ** 2
            variances[parallel] = np.maximum(variances[parallel], widened)
    return variances


def gains(
    model: "DynamicModel", u: ArrayLike | None, only: int | None = None
) -> tuple[Array, Array]:
    """Values and variances, shape (outputs, inputs). An integrator's gain is infinite.

    With `only`, the variances hold for that input alone.
    """
    view = model.dynamics()
    inputs, single = view.operating_input(u), model.best_single
    own, variance, _ = _own_gains(single, single.dynamics(view.sample_time), inputs, only)
    if single is model:
        return own, variance
    views = [view, *(member.dynamics(view.sample_time) for member in model.singles)]
    middle, *others = (leaky_gains(each, gain_state(each, inputs), inputs) for each in views)
    each = np.array(others)
    return np.where(np.isinf(own), own, middle), variance + scatter(each, middle)


def steady_gains(view: Dynamics, u: ArrayLike | None = None) -> Array:
    inputs = view.operating_input(u)
    return leaky_gains(view, operating_state(view, inputs), inputs)


def step_doubts(
    model: "DynamicModel", response: "StepResponse", j: int
) -> tuple[Iterator[Array], list[Array]]:
    """The gradients of the response to a step in input j, in blocks of the shape (samples, outputs,
    parameters), and the responses of a committee's members."""
    single, n = model.best_single, len(response.time)
    # The step comes once other parameters have had time to settle, which an integrator never does.
    lead = 1 if response.integrating.any() else n
    held, rest = np.tile(response.u, (lead + n, 1)), response.rest[None]
    stepped = held.copy()
    stepped[lead:, j] += response.size[j]
    time = (
        np.arange(lead + n) * (response.time[1] - response.time[0]) if single.system.timed else None
    )

    def gradients() -> Iterator[Array]:
        runs, waiting = (sensitivities(single, u, rest, time) for u in (stepped, held)), lead
        for after, before in zip(*runs, strict=True):
            block = (after - before).reshape(len(after) // rest.size, rest.size, after.shape[1])
            yield block[waiting:] * single.channels.y.std[:, None]
            waiting = max(waiting - len(block), 0)

    changes = []
    for member in () if single is model else model.singles:
        with suppress(DivergenceError):
            runs = [member.runner.simulate(u, rest, time)[lead:] for u in (stepped, held)]
            changes.append(runs[0] - runs[1])
    return gradients(), changes


def operating_state(
    view: Dynamics, u: Array, find: Callable[[Dynamics, Array], Array] = Dynamics.equilibrium
) -> Array:
    """The equilibrium at u or, for a model that has none, where a run starts."""
    try:
        return find(view, u)
    except WorkbenchError:
        if not view.can_simulate:
            raise
        return starting_state(view, u)


def gain_state(view: Dynamics, u: Array) -> Array:
    """The `nearest_state` or, for a model that has none, where a run starts."""
    return operating_state(view, u, nearest_state)


def starting_state(view: Dynamics, u: Array) -> Array:
    """Where a run starts under these inputs, shape (inputs,)."""
    return view.initial_state([u, u], time=[0.0, view.sample_time or 1.0] if view.timed else None)


def shifted(view: Dynamics, change: Array) -> Array:
    """One model's `theta` after a change of its plant's parameters, which come first."""
    return np.asarray(view.theta + np.pad(change, (0, len(view.theta) - len(change))))


def plant_states(view: Dynamics) -> list[int]:
    """The entries of the state that belong to no noise model."""
    kinds = [m.system.kind_of(delay) for m in view.members for delay in m.system.delays]
    return [i for i, kind in enumerate(kinds) if kind not in ("noise", "e")]


def leaky_gains(view: Dynamics, x: Array, u: Array) -> Array:
    return realisation.leaky_gains(*view.jacobians(x, u))


def _own_gains(
    model: "Model", view: Dynamics, u: Array, only: int | None = None
) -> tuple[Array, Array, Array]:
    """Values, variances and gradients by the parameters. A gain's gradient is the change, with the
    input, of that of the steady output."""
    x, (per_u, per_y) = gain_state(view, u), (view.channels.u.std, view.channels.y.std)
    if not len(u):
        return np.empty((len(per_y), 0)), np.empty((len(per_y), 0)), np.empty((len(per_y), 0, 0))
    plant = plant_states(view)
    a, b, _, _ = view.jacobians(x, u)
    value, unit = leaky_gains(view, x, u), per_y[:, None] / per_u
    endless = np.abs(value / unit) > realisation.ENDLESS

    def settled(a: Array, push: Array) -> Array:
        moved = np.zeros(push.shape)
        moved[plant] = realisation.settled(a[np.ix_(plant, plant)], push[plant])
        return moved

    def by_theta(x: Array, u: Array) -> Array:
        (a, _, c, _), (f, g) = view.jacobians(x, u), view.parameter_jacobians(x, u)
        return np.asarray(g + c @ settled(a, f))[:, : model.system.n_parameters]

    by_parameter, along = np.zeros((*value.shape, model.system.n_parameters)), settled(a, b)
    steps = np.diag(1e-4 * per_u / np.maximum(np.abs(value / unit).max(axis=0), 1))
    for j in range(len(u)) if only is None else [only]:
        step = steps[j]
        change = by_theta(x + along @ step, u + step) - by_theta(x - along @ step, u - step)
        by_parameter[:, j] = change / (2 * step[j])
    variance = variance_of(model, by_parameter)
    if model.uncertainty and model.uncertainty.doubt is not None:
        variance = variance + model.uncertainty.doubt * unit**2
    if model.posterior:
        low, high = among(value / unit, model.posterior.draws.steady_gain, 0.95)
        variance = (
            np.nan_to_num((high - low) * unit / 2 / deviations(0.95), nan=np.inf, posinf=np.inf)
            ** 2
        )
    variance[:, _unexcited(model)] = np.inf
    return np.where(endless, np.copysign(np.inf, value), value), variance, by_parameter


def physical(model: "Model", theta: Array) -> dict[str, tuple[float, Array]]:
    """The family's own named values and curves, with gradients by central differences."""

    def named(at: Array) -> dict[str, float]:
        other = replace(model, system=model.system.with_theta(model.system.trainable, at))
        curves = other.curves().values() if option(model.family, "curves") else ()
        return {
            **other.values(),
            **{f"{c.name}({x:.4g})": float(c(x)) for c in curves for x in knots[c.name]},
        }

    knots = (
        {name: c.x for name, c in model.curves().items()} if option(model.family, "curves") else {}
    )
    steps: Iterable[Array] = 1e-6 * np.eye(len(theta))
    slopes = [
        (np.fromiter(named(theta + h).values(), float) - [*named(theta - h).values()]) / 2e-6
        for h in steps
    ]
    pairs = zip(named(theta).items(), np.transpose(slopes), strict=True)
    return {name: (value, gradient) for (name, value), gradient in pairs if gradient.any()}


def variance_of(model: "Model", gradients: Array) -> Array:
    """Given coefficients are exact. A fitted model that keeps no uncertainty may have any."""
    if model.uncertainty:
        return np.asarray(model.uncertainty.variance_or_infinity(gradients))
    return np.full(gradients.shape[:-1], np.inf if model.training else 0.0)


def sensitivities(model: "Model", u: Array, y0: Array, time: Array | None) -> Iterator[Array]:
    """Of a run's scaled outputs to the parameters, in blocks with a row for each value."""
    runner, channels, plant = model.runner, model.channels, model.system
    scaled, measured = channels.scaled_inputs(u, time), channels.y.apply(y0)
    row = runner.begin(scaled, measured)
    simulator = Simulator(runner.system, plant.trainable, through_time=True, limit=np.inf)
    simulator.state[:], rest = runner.simulator.state, scaled[row:]
    zeros, ones = np.zeros((len(rest), len(plant.outputs))), np.ones(len(rest))
    yield np.zeros((row * len(plant.outputs), plant.n_parameters))
    for rows, _ in simulator.jacobians(
        rest, measured[row:], zeros, ones, simulator.new_sensitivities()
    ):
        yield rows.copy()


def scatter(values: Array, middle: Array) -> Array:
    """The members' variance around the committee, by a median, which one wild member cannot
    sway."""
    return np.asarray((1.48 * np.median(np.nan_to_num(np.abs(values - middle)), axis=0)) ** 2)
