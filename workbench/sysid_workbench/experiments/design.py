"""The search for the input that most lowers a model's uncertainty where it will be used."""

import warnings
from collections.abc import Callable
from math import comb
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.control.limits import (
    MARGIN,
    Ranges,
    Rates,
    checked_names,
    checked_ranges,
    checked_rates,
)
from sysid_workbench.control.loop import Loop
from sysid_workbench.data import Dataset, signals
from sysid_workbench.engine.kernel import compiled
from sysid_workbench.errors import DivergenceError, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.experiments.information import Information
from sysid_workbench.experiments.plan import Plan
from sysid_workbench.families.process import ProcessModel
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.intervals import starting_state
from sysid_workbench.model.matching import as_table, one_sample
from sysid_workbench.model.model import Model

MAX_SAMPLES = 100_000
PULSES = 40
"""The suggested duration holds so many pulses for each input."""
WORK = 6e7
"""The search tries about this many samples times parameters."""
DRAWS = 15
COMPARED = 2_000_000
"""Pulses are redrawn for about this many samples times pairs of inputs. Long signals are nearly
uncorrelated as they come."""


def next_experiment(
    model: DynamicModel | Dataset,
    samples: int | None = None,
    limits: Ranges = None,
    *,
    rates: Rates = None,
    disturbances: Any = None,
    use: ArrayLike | Dataset | None = None,
    u0: ArrayLike | None = None,
    sample_time: float | None = None,
    seed: signals.Seed = 0,
) -> Plan:
    """Returns the inputs for the next experiment, and warns of the plan's notes.

    Parameters
    ----------
    model : a model, a committee, or the Dataset of a step test
        A step test gives only the plant's speed, so its plan is random pulses of suitable widths.
    samples : int, optional
        The length; by default enough for forty pulses of each input.
    limits, rates, disturbances, sample_time : optional
        As for a controller. Inputs that are disturbances stay constant.
    use : array_like, shape (samples, inputs), or a Dataset, optional
        Inputs like those under which the model must be right; by default pulses within the limits.
    u0 : array_like, shape (inputs,), optional
        The inputs at which the plant will rest before; by default the middle of their range.
    seed : int
        The same seed gives the same plan.
    """
    if not (samples is None or (isinstance(samples, Integral) and 10 <= samples <= MAX_SAMPLES)):
        raise WorkbenchError(
            f"samples must be a whole number from 10 to {MAX_SAMPLES:,}, not {samples!r}."
        )
    given = (
        checked_ranges(limits),
        checked_rates(rates),
        checked_names(disturbances, "disturbances"),
    )
    rng, from_step_test = signals.random_generator(seed), isinstance(model, Dataset)
    with one_thread():
        model = ProcessModel().fit(model) if isinstance(model, Dataset) else model
        loop = Loop(model, *given, sample_time=sample_time, output_margin=MARGIN)
        search = _Search(
            loop, loop.middle.u if u0 is None else one_sample(u0, model.inputs, "u0"), rng
        )
        n = samples or min(max(PULSES * len(loop.moved) * sum(search.hold) // 2, 100), MAX_SAMPLES)
        notes = loop.limits.beyond_training(loop.channels.u)
        if from_step_test or not loop.best_single.uncertainty:
            u, shares = search.within_limits(search.pulses(n)), None
        else:
            u, shares = search.best(n, search.information(loop.best_single, use))
        view = loop.view
        y = view.run(starting_state(view, search.u0), u)
    for i in np.flatnonzero(~np.all(search.excess(y) <= 0.02, axis=0)):
        ends = loop.limits.y_low[i], loop.limits.y_high[i]
        notes.append(
            f'By the model, "{model.outputs[i]}" leaves {ends[0]:.4g} to {ends[1]:.4g} in this '
            "experiment. Narrow the inputs' limits if it must not."
        )
    for note in notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=2)
    hold = search.hold[0] * loop.step, search.hold[1] * loop.step
    return Plan(model, u, y, view.sample_time, hold, shares, tuple(notes), loop.limits, search.u0)


class _Search:
    """Pulses that last from a third of the plant's lag until it has settled."""

    def __init__(self, loop: Loop, u0: Array, rng: np.random.Generator) -> None:
        self.loop, self.u0, self.rng = loop, u0, rng
        (dead, lag, settling), limits = loop.response_times, loop.limits
        self.hold = max((lag - dead) // 3, 1), max(settling, 4)
        self.ranges = np.column_stack([limits.low, limits.high])[loop.moved]
        for j in loop.moved[~np.isfinite(self.ranges).all(axis=1)]:
            raise WorkbenchError(f'An experiment needs both limits of "{loop.model.inputs[j]}".')

    def pulses(self, n: int) -> Array:
        u, pairs = np.tile(self.u0, (n, 1)), max(comb(len(self.ranges), 2), 1)
        draws = int(np.clip(COMPARED // (n * pairs), 1, 100))
        u[:, self.loop.moved] = signals.uncorrelated(
            n, self.ranges.tolist(), draws=draws, seed=self.rng, width=self.hold
        )
        return u

    def within_limits(self, u: Array) -> Array:
        move = self.loop.limits.move
        return _slewed(u, self.u0, move) if np.isfinite(move).any() else u

    def excess(self, y: Array) -> Array:
        """How far the outputs are beyond their limits, in deviations."""
        limits = self.loop.limits
        return np.asarray(
            np.maximum(np.maximum(y - limits.y_high, limits.y_low - y), 0)
            / self.loop.channels.y.std
        )

    def information(self, model: Model, use: ArrayLike | Dataset | None) -> Information:
        if use is None:
            use = self.within_limits(self.pulses(min(100 * sum(self.hold), 20_000)))
        inputs = (
            model.align(use).u if isinstance(use, Dataset) else as_table(use, model.inputs, "use")
        )
        if len(inputs) < 2 or np.isnan(inputs).any():
            raise WorkbenchError("use needs several rows of inputs, without a gap.")
        try:
            return Information(model, self.u0, inputs, self.loop.step)
        except DivergenceError as error:
            raise WorkbenchError(
                "The model runs away under such inputs. Narrow the limits or, if the plant is "
                "unstable, log it under control while you move the setpoint."
            ) from error

    def best(self, n: int, information: Information) -> tuple[Array, tuple[float, float]]:
        """The inputs, and the shares of the deviation that they and random pulses would leave."""

        def cost(u: Array) -> float:
            variance, y = information.after(self.within_limits(u))
            return float(np.log(variance + 1e-300) + 30 * self.excess(y).max())

        draws = [self.pulses(n) for _ in range(DRAWS)]
        tries = int(
            np.clip(WORK / (n * len(information.noise) * (len(information.root) + 10)), 100, 2000)
        )
        u = self.within_limits(self._improved(min(draws, key=cost), cost, tries))
        own, *random = (information.after(each)[0] for each in (u, *map(self.within_limits, draws)))
        shares = np.sqrt(np.array([own, np.median(random)]) / (information.variance + 1e-300))
        return u, (float(shares[0]), float(shares[1]))

    def _improved(self, u: Array, cost: Callable[[Array], float], tries: int) -> Array:
        """Lay one random pulse after another over the inputs, and keep those that help."""
        (shortest, longest), rng = self.hold, self.rng
        u = np.repeat(u[::shortest], shortest, axis=0)[: len(u)]  # So that no sliver is left.
        least = cost(u)
        for attempt in range(tries):
            progress.report(attempt / tries)
            j = rng.integers(len(self.ranges))
            first = shortest * rng.integers(-(-len(u) // shortest))
            width = shortest * round((longest / shortest) ** rng.uniform())
            trial = u.copy()
            trial[first : first + width, self.loop.moved[j]] = np.interp(
                rng.uniform(-0.2, 1.2), [0, 1], self.ranges[j]
            )
            if (found := cost(trial)) < least:
                u, least = trial, found
        return u


@compiled
def _slewed(u: Array, u0: Array, move: Array) -> Array:
    """The inputs, as far as they can follow from u0 at their rates."""
    out = np.empty(u.shape)
    for j in range(u.shape[1]):
        level = u0[j]
        for k in range(len(u)):
            level = out[k, j] = min(max(u[k, j], level - move[j]), level + move[j])
    return out
