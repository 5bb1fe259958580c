"""A model's states, estimated from measurements as they come in."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress
from sysid_workbench.arrays import Array, Mask
from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.data import Dataset
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model import intervals
from sysid_workbench.model.channels import at_lag
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.kalman import Filter, Tuning
from sysid_workbench.model.matching import as_table, check_step, one_sample

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model

Disturbance = bool | str | Sequence[str] | None
Estimates = dict[str, tuple[float, float]]
"""Values and variances by name, in the user's units."""
MAX_FORECAST = 100_000


class Forecast(NamedTuple):
    """The outputs `y`, and the `low` and `high` of their band, each of shape (samples, outputs)."""

    y: Array
    low: Array
    high: Array


class Observer:
    """An extended Kalman filter on a model. `Model.observer` makes one.

    After a step, it holds the estimates for that sample. A committee has a filter for each of its
    `models`, and gives their median. `view` is the model's dynamics, and `tuning` the filters'.
    """

    def __init__(self, view: Dynamics, models: Sequence["Model"], tuning: Tuning) -> None:
        self.view = view
        self._filters = [Filter(model, tuning, view.sample_time or 1.0, True) for model in models]
        self._estimates: Estimates = {}
        self._started = False

    def __repr__(self) -> str:
        parts = (f"{n} = {v:.4g} ± {var**0.5:.2g}" for n, (v, var) in self._estimates.items())
        return f"<Observer: {', '.join(list(parts)[:8]) or 'no sample yet'}>"

    @property
    def state(self) -> dict[str, float]:
        """The outputs, any disturbances, and the model's own states, by name."""
        return {name: value for name, (value, _) in self._known().items()}

    @property
    def std(self) -> dict[str, float]:
        """The standard deviation of each, which allows for the uncertain parameters too.

        It is infinite for a hidden state whose offset or scale the data cannot tell.
        """
        return {name: variance**0.5 for name, (_, variance) in self._known().items()}

    def interval(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Returns where each entry of `state` lies, with the probability `level`."""
        reach, std = intervals.deviations(level), self.std
        return {n: (v - reach * std[n], v + reach * std[n]) for n, v in self.state.items()}

    def step(self, u: ArrayLike = (), y: ArrayLike | None = None, dt: float | None = None) -> Array:
        """Returns the estimate of this sample's outputs, shape (outputs,), and moves on.

        Parameters
        ----------
        u : array_like, shape (inputs,), or a mapping by name
        y : array_like, shape (outputs,), or a mapping by name, optional
            The measured outputs, with NaN for a missing one; None if all are missing.
        dt : float, optional
            The time since the last sample, for a model that takes any step.
        """
        view = self.view
        if view.timed and dt is None and view.channels.sample_time is None:
            raise WorkbenchError("This model has no sample time of its own: give dt=.")
        inputs, dt = one_sample(u, view.inputs, "u"), view.time_step(dt)
        gap = np.full(len(view.outputs), np.nan)
        outputs = gap if y is None else one_sample(y, view.outputs, "y", gaps=True)
        if not self._started:
            self._start(lambda each: each.begin(inputs, outputs, dt))
        found, before = [], [each.remember() for each in self._filters]
        for each in self._filters:
            try:
                each.correct(inputs, outputs, dt)
                found.append(_step(each, inputs, dt))
            except DivergenceError:
                found.append({})
        if 2 * sum(map(bool, found)) <= len(found):
            for each, belief in zip(self._filters, before, strict=True):
                each.restore(belief)
            raise DivergenceError(
                "The model diverged at this sample. Check u and y, and their units."
            )
        self._estimates = _joined(found, view.outputs) if found[1:] else found[0]
        return np.array([self._estimates[name][0] for name in view.outputs])

    def forecast(self, u: ArrayLike, level: float = 0.95) -> Forecast:
        """Returns the outputs that will be measured under coming inputs, with a band.

        `u`, shape (samples, inputs), begins at the next sample; with no inputs, it is a number of
        samples. The band has the probability `level`. The observer itself does not move.
        """
        self._known()
        view, reach = self.view, intervals.deviations(level)
        rows = as_table(u, view.inputs, "u") if view.inputs else np.empty((cast(int, u), 0))
        if len(rows) > MAX_FORECAST or np.isnan(rows).any():
            raise WorkbenchError(f"u needs every input, in at most {MAX_FORECAST:,} rows.")
        before, estimates = [each.remember() for each in self._filters], self._estimates
        found = np.empty((len(rows), len(view.outputs), 2))
        try:
            for k, row in enumerate(rows):
                progress.report(k / len(rows))
                self.step(row, None, view.sample_time)
                found[k] = [self._estimates[name] for name in view.outputs]
        finally:
            self._estimates = estimates
            for each, belief in zip(self._filters, before, strict=True):
                each.restore(belief)
        noise = np.median([_white_noise(each) for each in self._filters], axis=0)
        y, width = found[..., 0], reach * np.sqrt(found[..., 1] + noise)
        return Forecast(y, y - width, y + width)

    def c_source(self, name: str = "observer", *, precision: str = "double") -> str:
        """Returns the text that `export_c` writes in a `precision`, with C names that begin
        `name`."""
        from sysid_workbench.model.observer_code import c_source

        return c_source(self.view, self._filters, self._started, name, precision)

    def export_c(self, path: Location, *, precision: str = "double") -> None:
        """Write the observer as one C99 file at `path`, whose functions are named after it.

        It goes on from this observer's present state, if that has seen a sample. Its `precision` is
        "double" or "single".
        """
        check_suffix(path, ".c", ".h", ".cpp")
        write_atomically(path, self.c_source(Path(path).stem, precision=precision))

    def start(self, u: Array, y: Array, steps: Array | None = None) -> None:
        """Start afresh after the rows of `u` and `y`, shape (rows, channels), with any time
        `steps`."""
        self._start(lambda each: each.start(u, y, steps))

    def run(self, data: Dataset) -> Any:
        """Returns a DataFrame with `state` and `std` after each sample of the `data`.

        The column of a deviation is named as in "upper std".
        """
        import pandas as pd

        data, rows = self._filters[0].model.align(data), list[dict[str, float]]()
        steps = np.diff(data.time, prepend=np.nan)
        if not self.view.timed:
            check_step(data, self.view.sample_time)
            steps[:] = np.nan
        for u, y, dt in zip(data.u, data.y, steps, strict=True):
            progress.report(len(rows) / len(data))
            if np.isnan(u).any():  # The state is lost with the input, so it starts afresh after.
                self._started = False
                rows.append({})
                continue
            self.step(u, y, dt if dt > 0 else self.view.sample_time)
            rows.append(self.state | {f"{name} std": std for name, std in self.std.items()})
        return pd.DataFrame(rows, index=pd.Index(data.time, name="time"))

    def _start(self, how: Callable[[Filter], None]) -> None:
        for each in self._filters:
            with suppress(*[DivergenceError] if self._filters[1:] else []):
                how(each)
        self._started = True

    def _known(self) -> Estimates:
        if not self._estimates:
            raise WorkbenchError("The observer has no estimate before its first sample.")
        return self._estimates


def observer(
    view: Dynamics,
    models: Sequence["Model"],
    rows: tuple[Array, Array, Array | None] | None,
    disturbance: Disturbance,
    drift: ArrayLike | None,
    noise: ArrayLike | None,
) -> Observer:
    """One that has seen the `rows`: inputs, outputs and any times."""
    if isinstance(disturbance, bool | None):
        sparse = tuple(view.channels.spacing)  # Each has a bias of its own.
        dense = tuple(name for name in view.outputs if name not in sparse)
        usual = (view.inputs or dense) if dense or disturbance else ()
        names = () if disturbance is False else usual + sparse
    else:
        names = (disturbance,) if isinstance(disturbance, str) else tuple(disturbance)
    for name in names:
        if name not in view.inputs + view.outputs:
            known = ", ".join(view.inputs + view.outputs)
            raise WorkbenchError(f'No channel is named "{name}". Channels: {known}.')
    inputs, outputs = (
        [j for j, n in enumerate(side) if n in names] for side in (view.inputs, view.outputs)
    )
    ordered = tuple(name for name in view.inputs + view.outputs if name in names)
    tuning = Tuning(
        inputs,
        outputs,
        unknown=0.0 if disturbance is None else 0.5,
        drift=(0.01 if disturbance is None else 0.03, 30.0),
        noise=_deviations(noise, view.outputs, "noise", 1e-300),
        fixed_drift=_deviations(drift, ordered, "drift", 0.0),
    )
    made = Observer(view, models, tuning)
    if rows and len(rows[1]):
        u, y, time = rows
        steps = (
            np.diff(time)
            if time is not None and len(time) > 1
            else np.full(len(u), view.sample_time or 1.0)
        )
        # The first row stands in for the one before it, so that the last is always a real step.
        u, y, steps = (
            np.vstack([u[:1], u[: len(y)]]),
            np.vstack([y[:1], y]),
            np.append(steps[[0, 0]], steps)[: len(y) + 1],
        )
        first = int(len(y) > 2)
        made.start(u[first:], y[first:-1], steps[first:])
        made.step(u[-1], y[-1], steps[-1] if view.timed else None)
    return made


def _deviations(given: Any, names: tuple[str, ...], label: str, least: float) -> Array | None:
    if given is None:
        return None
    shared = not isinstance(given, Mapping) and np.ndim(given) == 0
    values = one_sample([given] * len(names) if shared else given, names, label)
    if (values < least).any():
        raise WorkbenchError(f"{label} is a standard deviation, and cannot be {values.min():g}.")
    return values


def _step(own: Filter, u: Array, dt: float | None) -> Estimates:
    """Advance a filter that has been corrected, and name what it holds."""
    model, member, belief, scale = own.model, own.member, own.belief, own.model.channels.y
    p, bias = belief.covariance.copy(), belief.bias.copy()
    outputs, slopes = own.advance(u, dt)
    by_theta, c = np.split(slopes, [bias.shape[1]], axis=1)
    of_outputs = np.sum(c @ p * c, axis=1) + own.setup.noise * ~_is_white(own)
    variances = np.append(of_outputs, np.diag(belief.covariance))
    disturbed = [model.inputs[j] for j in own.tuning.inputs]
    disturbed += [model.outputs[j] for j in own.tuning.outputs]
    names = [*model.outputs, *(_present(member.names[i]) for i in own.entries)]
    names += [f"{name} disturbance" for name in disturbed]
    if bias.shape[1] and (known := model.uncertainty):
        gradients = np.vstack([c @ bias + by_theta, belief.bias])
        # Only a physical state has a true value, which the prior alone cannot bound.
        physical = [name in member.physical for name in names]
        variances += np.where(
            physical, known.variance_or_infinity(gradients), known.variance(gradients)
        )
    variances[[name in model.findings.undetermined for name in names]] = np.inf
    offset = np.concatenate([scale.offset, member.offset[own.entries], 0 * own.scale])
    std = np.concatenate([scale.std, member.std[own.entries], own.scale])
    values = offset + std * np.append(outputs, belief.state[own.setup.uncertain])
    found: Estimates = {}
    for name, value, variance in zip(
        names, values.tolist(), (np.abs(variances) * std**2).tolist(), strict=True
    ):
        found.setdefault(name, (value, variance))
    lags = {_present(member.names[i]) for i in member.system.entries("u")}
    return {name: pair for name, pair in found.items() if name not in lags}


def _is_white(own: Filter) -> Mask:
    """For each output, whether an innovation is the sensor's alone, and no part of the output."""
    model = own.model
    white = own.member.system.has_noise_model and (not model.noise or model.noise.is_white)
    return np.array([white or name in model.channels.spacing for name in model.outputs])


def _white_noise(own: Filter) -> Array:
    """The variance that a measurement has beyond that of the estimate, in the user's units."""
    return np.asarray(own.setup.noise * _is_white(own) * own.model.channels.y.std**2)


def _present(name: str) -> str:
    """A state's name as seen from the sample that has just passed."""
    stem, lag = re.split(r"\[k-(?=\d+\]$)", name)
    return stem if lag == "1]" else at_lag(stem, int(lag[:-1]) - 1)


def _joined(members: Sequence[Estimates], outputs: Sequence[str]) -> Estimates:
    """The median of the outputs and the disturbances. Each member's other states are its own."""
    voters, found = [each for each in members if each], {}
    shared = [name for name in voters[0] if name in outputs or name.endswith(" disturbance")]
    for name in shared:
        values, variances = np.transpose([each[name] for each in voters])
        middle = np.median(values)
        spread = intervals.scatter(values, middle)
        found[name] = float(middle), float(np.median(variances) + spread)
    for i, each in enumerate(members, 1):
        found |= {f"member{i}_{name}": pair for name, pair in each.items() if name not in shared}
    return found
