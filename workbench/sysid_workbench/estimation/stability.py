"""Whether a model stays bounded on inputs like its training ones, and a start that does."""

from collections.abc import Mapping

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.equilibrium import stable_equilibrium
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import System
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.surrogates import surrogates

# The shares of the fitted values and of the guesses, in the order in which they are tried.
_BLENDS = ((1, 0), (0.5, 0.5), (0.2, 0.8), (0, 1), (0, 0.99), (0, 0.9), (0, 0.5), (0, 0))

PROBE = 10_000
"""The most rows of a record that a probe uses."""

HELD, NUDGE = 60, 1e-6
"""A predictor must shrink a past error of this size within this many samples."""


def probe(system: System, record: Record, gain: float = 1.0) -> Array:
    """Returns a free run of the `system`, shape (rows, outputs), infinite once it has diverged.

    Training can tune an unstable mode to stay quiet on its own `record`. So the inputs are played
    backwards, and then forwards with their swings multiplied by `gain`.
    """
    u = record.u[~np.isnan(record.u).any(axis=1)][:PROBE]
    larger, own = u.copy(), slice(system.n_inputs)  # A time step stays as it is.
    larger[:, own] += (gain - 1) * (u - u.mean(axis=0))[:, own]
    middle = (np.nanmin(record.y, axis=0) + np.nanmax(record.y, axis=0)) / 2
    simulator = Simulator(system)
    rest = stable_equilibrium(simulator, u[-1], middle) if system.hidden else None
    simulator.start(u[-1:], middle[None], 0)
    if rest is not None:
        simulator.state[system.hidden] = rest[system.hidden]
    return simulator.run(np.concatenate([u[::-1], larger]), strict=False)


def overshoot(system: System, record: Record, gain: float = 1.0) -> float:
    """By how many times their range in the record the outputs leave it on the probe."""
    return _excess(probe(system, record, gain), record)


def held_overshoot(system: System, record: Record) -> float:
    """Returns by how many times their range in a `record` the outputs of a `system` leave it, while
    inputs from across the record are each held for long.

    Restless inputs can hide a slow mode that leads to a false steady state.
    """
    u = record.u[~np.isnan(record.u).any(axis=1)]
    held = np.repeat(u[:: len(u) // 30 + 1], 300, axis=0)
    return _excess(probe(system, Record(held, record.y)), record)


def diverges(system: System, record: Record) -> bool:
    """Whether a long run on the record's inputs, in new orders, diverges.

    A model can be unstable just past the largest step that it was trained on.
    """
    u = record.u[~np.isnan(record.u).any(axis=1)][:PROBE]
    others = np.concatenate(list(surrogates(u, PROBE // len(u), np.random.default_rng(0))))
    return bool(np.isinf(probe(system, Record(others, record.y), 1.1)).any())


def _excess(y: Array, record: Record) -> float:
    low, high = np.nanmin(record.y, 0), np.nanmax(record.y, 0)
    return float((np.maximum(y - high, low - y) / np.maximum(high - low, 1e-12)).max())


def radius(plant: System, record: Record) -> float:
    """That of the plant's slowest pole, in the middle of the record's range."""
    simulator, (u, y) = Simulator(plant), (np.nanmean(x, axis=0) for x in (record.u, record.y))
    simulator.start(u[None], y[None], 0)
    a = simulator.linearise(simulator.state, u)[0][:, : len(simulator.state)]
    return float(np.abs(np.linalg.eigvals(np.nan_to_num(a))).max(initial=0))


def memory(plant: System, record: Record) -> float:
    """The time constant of that pole, in samples; vast if it does not decay."""
    return float(-1 / np.log(np.clip(radius(plant, record), 0.1, 1 - 1e-9)))


def may_integrate(plant: System, record: Record) -> bool:
    """Whether the slowest pole is about as slow as the record is long, or just unstable."""
    return -1.5 < (radius(plant, record) - 1) * len(record) < 8


def is_weakly_unstable(plant: System, record: Record, slack: float) -> bool:
    """Whether it grows by more than `slack`, as an exponent, in a way that no open loop shows.

    Only a nonlinearity in its loop can bound an unstable plant, and only a fast mode can have shown
    that.
    """
    growth = (radius(plant, record) - 1) * len(record)
    # With hidden states, the middle of the record's range need be no state that the plant visits.
    return growth > slack and (has_fixed_poles(plant) or (growth < 15 and not plant.hidden))


def is_linear(plant: System) -> bool:
    first, second = _slopes(plant)
    return bool(np.allclose(first, second, atol=1e-9))


def has_fixed_poles(plant: System) -> bool:
    """Whether no nonlinearity lies in a loop, as in a linear, Hammerstein or Wiener model."""
    first, second = (
        np.nan_to_num(s[: len(plant.delays), : len(plant.delays)]) for s in _slopes(plant)
    )
    return not first.size or bool(np.allclose(np.poly(first), np.poly(second), rtol=0, atol=1e-9))


def _slopes(plant: System) -> list[Array]:
    """The Jacobians of the next state and the outputs, at two unrelated points."""
    simulator, u = Simulator(plant), np.ones(plant.n_inputs + plant.timed)
    x = np.linspace(0.2, 0.9, len(simulator.state))
    return [np.vstack(simulator.linearise(at * x, u * at**2)) for at in (1.0, -0.5)]


def is_stable(objective: Objective, theta: Array) -> bool:
    """Whether the probe stays near the outputs' range or, one step ahead, errors die away."""
    if not len(objective.simulator.theta):
        return True
    if objective.measured:
        return _forgets_errors(objective.system(theta), objective.record)
    # Wide, since an integrating plant drifts on through both parts of the probe.
    system, record = objective.system(theta), objective.record
    return overshoot(system, record) <= 9.5 and not (
        is_linear(system) and is_weakly_unstable(system, record, 0.5)
    )


def _forgets_errors(system: System, record: Record) -> bool:
    """Whether a predictor that is held at any row of the record forgets a past error."""
    if not (fed_back := system.entries("e")):
        return True
    simulator, u, y, rows = Simulator(system), record.u, record.y, record.complete([])
    table = np.column_stack([u[rows], y[rows]])
    extremes = rows[np.append(table.argmin(axis=0), table.argmax(axis=0))]
    for row in np.union1d(rows[:: len(rows) // 40 + 1], extremes):
        held, runs = (np.tile(u[row], (HELD, 1)), np.tile(y[row], (HELD, 1))), []
        for nudge in (0.0, NUDGE):
            simulator.start(*held, 0)
            simulator.state[fed_back] = nudge
            runs.append(simulator.run(*held, strict=False)[-10:])
        if np.isinf(runs).any() or np.abs(runs[1] - runs[0]).max() > NUDGE:
            return False
    return True


def stabilised(
    system: System, record: Record, measured: bool, guesses: Mapping[str, Array]
) -> System:
    """Shrink unstable starting parameters until the run is no worse than the outputs' mean.

    They move towards the `guesses`, in the shape of each group, and from there towards zero.
    Returns the `system` with them. `record` and `measured` are as for `Objective`.
    """
    best, lowest = system, np.inf
    for own, guess in _BLENDS:
        trial = system.with_values(
            {name: own * system.parameters[name].values + guess * v for name, v in guesses.items()}
        )
        objective = Objective(trial, record, measured=measured, through_time=False, free=())
        error = objective.noise(objective.cost(objective.start))
        # Zero is the last resort: a model without dynamics is far from every good one.
        if error < lowest and (own + guess or lowest > 100):
            best, lowest = trial, error
        if lowest < 1.0:
            break
    return best
