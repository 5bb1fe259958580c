"""The run of a closed loop, with loads and noise."""

import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.limits import require_among
from sysid_workbench.control.notes import unreachable
from sysid_workbench.control.simulation.plants import AnyPlant, running
from sysid_workbench.control.simulation.result import ClosedLoop
from sysid_workbench.control.takeover import OK
from sysid_workbench.data.signals import Seed, random_generator
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model import saving
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.matching import as_table, one_sample

MAX_SAMPLES = 1_000_000
MAX_LEVELS = 20
CHECKED = 12
"""So many different setpoints are checked for their reach, the extremes among them."""


@dataclass(frozen=True, eq=False)
class _Scenario:
    """Each has a row for each sample. `u` holds the starting inputs, and the disturbances."""

    setpoints: Array
    u: Array
    input_loads: Array
    output_loads: Array
    noise: Array


def closed_loop(
    plant: AnyPlant,
    controller: Controller,
    setpoints: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    tour: Mapping[str, ArrayLike] | None = None,
    loads: Mapping[str, ArrayLike] | None = None,
    disturbances: ArrayLike | Mapping[str, ArrayLike] | None = None,
    noise: ArrayLike | Mapping[str, float] = 0.0,
    u0: ArrayLike | None = None,
    x0: Any = None,
    uncertainty: bool = False,
    seed: Seed = 0,
) -> ClosedLoop:
    """Returns a simulated run of a controller on a plant, and warns of its notes.

    Parameters
    ----------
    plant : a model, an example plant, or a function
        ``plant(u)`` holds the inputs for a sample, and returns the outputs then. Its first call
        gives the start. With `x0`, it is ``plant(x, u)``, and returns the next x and the present y.
    controller : from a recipe's `design`. A fresh copy of it runs.
    setpoints : array_like, shape (samples, outputs), or a mapping by name, optional
        By default, steps that the outputs can reach, a load, and a step in each disturbance.
    tour : mapping by name, optional
        In place of `setpoints`, the levels that outputs visit in that default trial.
    loads : mapping by name, optional
        What is added to inputs or outputs without the controller's knowledge, shape (samples,).
    disturbances : array_like, shape (samples, disturbances), or a mapping by name, optional
        The inputs that the controller measures. With given setpoints or loads, constant by default.
    noise : float, or one for each output
        The deviation of white noise on the measurements, drawn from the `seed`.
    u0 : array_like, shape (inputs,), optional
        The inputs under which the plant starts; by default the middle of their range.
    x0 : optional
        The plant's state at the start.
    uncertainty : bool
        Also run on other models that the training data allow, and show those in the plot.
    """
    if not isinstance(controller, Controller):
        raise WorkbenchError(
            "Give the controller that design returns, as in wb.PID().design(model)."
        )
    loop, outputs = controller.loop, controller.model.outputs
    moves: Array | float = 0.0
    if setpoints is None:
        upsets = loads is None and disturbances is None
        setpoints, usual, moves = _trial(controller, tour or {}, upsets)
        loads = usual if loads is None else loads
    elif tour:
        raise WorkbenchError("Give setpoints for every sample or a tour of levels, but not both.")
    wanted = as_schedule(setpoints, controller.outputs, "setpoints")
    n, inputs = len(wanted), controller.model.inputs
    u = np.tile(loop.middle.u if u0 is None else one_sample(u0, inputs, "u0"), (n, 1))
    u[:, loop.measured] += moves
    if disturbances is not None:
        if not controller.disturbances:
            raise WorkbenchError(
                "This controller measures no disturbances. Give unmeasured ones as loads."
            )
        u[:, loop.measured] = as_schedule(disturbances, controller.disturbances, "disturbances", n)
    if not isinstance(loads, Mapping | None):
        raise WorkbenchError(f'loads must map names to values, as in {{"{inputs[0]}": values}}.')
    require_among(loads, inputs + outputs, "loads", "channel")
    added = as_schedule(
        dict.fromkeys(inputs + outputs, 0.0) | dict(loads or {}), inputs + outputs, "loads", n
    )
    shared = not isinstance(noise, Mapping) and np.ndim(noise) == 0
    deviation = one_sample([noise] * len(outputs) if shared else noise, outputs, "noise")  # type: ignore[arg-type]
    drawn = deviation * random_generator(seed).standard_normal((n, len(outputs)))
    scenario = _Scenario(wanted, u, added[:, : len(inputs)], added[:, len(inputs) :], drawn)
    others = loop.plausible if uncertainty else []
    with one_thread():
        runs = []
        for i, (each, start) in enumerate([(plant, x0), *((view, None) for view in others)]):
            with progress.stage(i / (1 + len(others)), (i + 1) / (1 + len(others))):
                runs.append(_run(each, start, controller.fresh(), scenario))
        notes = _out_of_reach(controller, wanted)
    if uncertainty and not others:
        notes.append("This model keeps no uncertainty, so there is only the one run.")
    result = replace(runs[0], others=tuple(runs[1:]), notes=(*notes, *runs[0].notes))
    for note in result.notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=2)
    return result


def _run(plant: AnyPlant, x0: Any, controller: Controller, scenario: _Scenario) -> ClosedLoop:
    loop, (n, _), u = controller.loop, scenario.u.shape, scenario.u.copy()
    own = running(plant, loop, x0)
    y = np.full(scenario.noise.shape, np.nan)
    statuses = Counter[str]()
    level, limit, notes = own.start(u[0].copy()), 1e6 * loop.channels.y.std, []
    controller.start(u[:1], (level + scenario.noise[-1])[None])
    controller.warns = False  # The run sums them up.
    known = np.hstack([scenario.setpoints, scenario.u[:, loop.measured]]).T
    coming = dict(zip(controller.outputs + controller.disturbances, known, strict=True))
    coming = coming if controller.previews else {}
    for k in range(n):
        progress.report(k / n)
        y[k] = level + scenario.output_loads[k]
        measured = u[k, loop.measured] if len(loop.measured) else None
        ahead = {name: each[k + 1 :] for name, each in coming.items()}
        u[k, loop.moved] = controller.step(
            y[k] + scenario.noise[k], scenario.setpoints[k], measured, ahead=ahead
        )
        statuses[controller.status] += 1
        try:
            level = own.step(u[k] + scenario.input_loads[k])
        except DivergenceError:
            level = np.full(len(level), np.inf)
        if (np.abs(level - loop.channels.y.offset) > limit).any():
            notes, u[k + 1 :] = [f"The loop diverged at sample {k + 1}."], np.nan
            break
    notes += [
        f"In {count} of {n} samples: {status}" for status, count in statuses.items() if status != OK
    ]
    loads = np.hstack([scenario.input_loads, scenario.output_loads])
    same = plant is controller.model or (
        isinstance(plant, DynamicModel) and saving.encode(plant) == saving.encode(controller.model)
    )
    same = same or np.array_equal(getattr(plant, "theta", ()), loop.view.theta)
    return ClosedLoop(
        controller,
        np.arange(n, dtype=np.float64) * loop.step,
        scenario.setpoints,
        u,
        y,
        y + scenario.noise,
        loads,
        same,
        notes=tuple(notes),
    )


def _trial(
    controller: Controller, tour: Mapping[str, ArrayLike], upsets: bool
) -> tuple[Array, dict[str, Array], Array]:
    """The default setpoints, loads and moves of the measured disturbances.

    Each output in turn visits its levels, and comes back. Then the first input gets a load and,
    with `upsets`, each disturbance a step.
    """
    loop = controller.loop
    require_among(tour, controller.outputs, "tour", "controlled output")
    hold = int(np.clip(2 * loop.response_times[2], 30, 600 + 4 * loop.response_times[0]))
    middle, levels, usual = loop.middle.y[loop.controlled], [], loop.tour
    for i, name in enumerate(controller.outputs):
        if name in tour:
            own = np.arange(len(middle)) == i
            levels += [np.where(own, level, middle) for level in _levels(tour[name], name)]
        else:
            levels += [_reachable(controller, middle, each) for each in usual[2 * i : 2 * i + 2]]
    later = len(loop.measured) * upsets
    stage = np.repeat(np.arange(len(levels) + 3 + later), hold)[hold * 3 // 4 :] - len(levels) - 2
    setpoints = np.array([middle, *levels, *[middle] * (2 + later)])[stage + len(levels) + 2]
    load = 0.1 * loop.span[loop.moved[0]] * (stage >= 0)
    sizes = 0.1 * (loop.channels.u.high - loop.channels.u.low)[loop.measured]
    moves = sizes * (stage[:, None] > np.arange(len(sizes)))
    return setpoints, {controller.inputs[0]: load}, moves


def _levels(given: ArrayLike, name: str) -> Array:
    with suppress(TypeError, ValueError):
        levels = np.ravel(np.asarray(given, dtype=float))
        if 1 <= len(levels) <= MAX_LEVELS and np.isfinite(levels).all():
            return levels
    raise WorkbenchError(f'The tour of "{name}" needs 1 to {MAX_LEVELS} numbers, not {given!r}.')


def _reachable(controller: Controller, middle: Array, setpoint: Array) -> Array:
    """The setpoint, drawn towards the middle until all the outputs can be held there at once."""
    for share in 0.5 ** np.arange(6):
        if not any(unreachable(controller.loop, nearer := middle + share * (setpoint - middle))):
            return np.asarray(nearer if share < 1 else setpoint)
    return setpoint


def _out_of_reach(controller: Controller, setpoints: Array) -> list[str]:
    different = np.unique(setpoints, axis=0)
    if len(different) > CHECKED:
        different = np.unique(
            setpoints[[*setpoints.argmin(axis=0), *setpoints.argmax(axis=0)]], axis=0
        )
    return [note for row in different for note in unreachable(controller.loop, row)]


def as_schedule(given: Any, names: tuple[str, ...], label: str, n: int | None = None) -> Array:
    """A column for each name. In a mapping, one number stands for a constant."""
    if isinstance(given, Mapping):
        if given.keys() != set(names):
            raise WorkbenchError(
                f"{label} needs values for each of, and only for: {', '.join(names)}."
            )
        rows = n or max(np.size(values) for values in given.values())
        columns = [
            np.full(rows, given[name]) if np.ndim(given[name]) == 0 else np.ravel(given[name])
            for name in names
        ]
        for name, column in zip(names, columns, strict=True):
            if len(column) != rows:
                raise WorkbenchError(
                    f'{label} has {len(column)} samples of "{name}", and needs {rows}.'
                )
        given = np.column_stack(columns)
    table = as_table(given, names, label) if np.ndim(given) else np.empty((0, 0))
    if not 2 <= len(table) <= MAX_SAMPLES or len(table) != (n or len(table)):
        raise WorkbenchError(
            f"{label} needs a row for each sample: {n or f'from 2 to {MAX_SAMPLES:,}'}, and not "
            f"{len(table)}."
        )
    if np.isnan(table).any():
        raise WorkbenchError(f"{label} has a gap in row {np.argwhere(np.isnan(table))[0, 0]}.")
    return table
