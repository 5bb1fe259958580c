"""One sample of predictive control: correct the state, improve the plan, apply its first move."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import WEAK, Loop
from sysid_workbench.control.margins import Linear
from sysid_workbench.control.mpc.plan import Programme, Quadratic, Terms
from sysid_workbench.control.trim import Trim, at_rest, trim
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.model.kalman import FILTERED_ROWS, START_ROWS, Filter, Tuning
from sysid_workbench.model.model import Model

ROUNDS = 6
"""The most runs over the horizon in one sample. The next sample goes on from there."""
SMALL = 0.1
"""A step of the plan shorter than so many deviations of the inputs is taken on trust."""
LEAST_NOISE = 3e-3
"""No model is trusted to less than this share of an output's deviation."""
UNKNOWN_LOAD = 0.5
"""In deviations of the inputs: the doubt about the load on a plant that is moving at a takeover."""
STILL = 0.2
"""An input is still at a takeover if it varies by less than this share of its deviation."""
OFF, BETTER = 0.5, 0.8
"""A plan that ends so many deviations of the noise off a setpoint is tried against another, which
wins with less than this share of its cost. A near tie would make the input hop between the two."""
SETTLING = 3000
"""A filter's gains have settled after at most so many samples."""
NUDGE = 1e-5
"""The scaled step of a finite difference."""


class PredictiveLaw:
    """Sequential quadratic programming, from the last plan.

    Each of the `models` has a filter of its own, and the forecast is their median. The filters
    take the noise, and so the drift, to be smaller by the factor `quiet`, which changes no gain.
    """

    def __init__(
        self,
        loop: Loop,
        horizon: int,
        n_knots: int,
        weights: Mapping[str, float],
        drift: tuple[float, float],
        models: Sequence[Model],
        quiet: float = 1.0,
    ) -> None:
        (u, y), limits, moved = (loop.channels.u, loop.channels.y), loop.limits, loop.moved
        self.loop, self.horizon, self._std = loop, horizon, u.std[moved]
        # A coloured noise model would take a load for noise that will pass, and leave an offset.
        tuning = Tuning(
            moved.tolist(), range(len(y.names)), 0.0, drift, LEAST_NOISE, guarded=True, white=True
        )
        self._noise = np.maximum(loop.noise, LEAST_NOISE * y.std)
        with np.errstate(invalid="ignore"):  # A model from coefficients has no range.
            spare = np.fmax(np.fmax(limits.high - u.high, u.low - limits.low), 0.0)
        tuning = replace(tuning, noise=quiet * self._noise, spare=spare)
        self.filters = [Filter(model, tuning, loop.step) for model in models]
        by_input, by_output = (
            np.array([weights.get(name, 0.0) for name in s.names]) for s in (u, y)
        )
        self._inputs = Terms(*(each[moved] for each in (by_input, limits.low, limits.high, u.std)))
        outputs = Terms(by_output, limits.y_low, limits.y_high, y.std)
        self.programme = Programme(horizon, n_knots, self._inputs, outputs, limits.move[moved])
        self._moves = np.ascontiguousarray(np.kron(self.programme.basis, np.diag(u.std)[:, moved]))
        self._given = 1.0 * np.isin(np.arange(len(u.names)), loop.measured)
        self._target = np.zeros(len(y.names))
        self._coming: Mapping[str, Array] = {}
        self._wanted, self._forecasts = self._target, np.empty((0, len(u.names)))
        self._impulses: dict[tuple[Filter, bytes], Any] = {}
        self._plan = self.programme.steady(0 * self._std)
        self._last: Array | None = None
        self._slopes: dict[tuple[Filter, bytes], Array] = {}
        self._usual = np.tile([y.offset, y.std], horizon)
        self._started_at, self._unconfirmed = self._target, 0
        probes = loop.probes if loop.dead_share else []
        self._elsewhere = deque(self._applied(at.u) for at in probes if loop.strength(at) >= WEAK)

    def start(self, u: Array, y: Array) -> None:
        """Take over after these rows of `u` and `y`, shape (rows, channels)."""
        for each in self.filters:
            self._restart(each, u, y)
        self._plan, self._last = self.programme.steady(self._applied(u[-1])), None
        self._started_at, self._unconfirmed = y[-1], 2

    def look_ahead(self, coming: Mapping[str, Array]) -> None:
        """The next step plans for these `coming` setpoints and disturbances, by name."""
        self._coming = coming

    def step(self, y: Array, setpoint: Array, u: Array) -> Array:
        """Returns the inputs to move, for `y`, the `setpoint` and the last `u`, as in `Law`."""
        if self._unconfirmed and not np.isnan(y).any():  # The start's rows may be stale or wrong.
            scale, left = self.loop.channels.y, self._unconfirmed - 1
            far = np.abs(y - self._started_at) > (scale.high - scale.low) / 2 + 10 * self._noise
            if far.any():
                self.start(u[None], y[None])
            self._unconfirmed = left if far.any() else 0
        self._observe(u, y)
        self._target[self.loop.controlled], applied = setpoint, self._applied(u)
        self._expect(u)
        try:
            self._plan = self._best_plan(applied, u * self._given)
        except WorkbenchError as error:
            self._plan = self.programme.steady(applied)
            for each in self.filters if isinstance(error, DivergenceError) else ():
                self._restart(each, u[None], y[None])
            raise
        return np.asarray(self._std * self._plan[: len(applied)])

    def linearised(self, point: Trim) -> Linear:
        """The first model's law near a steady state, away from limits, once its filter has settled.

        Its state is the filter's and the last inputs.
        """
        own, moved, scale = self.filters[0], self.loop.moved, self.loop.channels.y
        self._target[:], u = _settle(own, point), point.u.copy()
        rest = own.remember()
        n, m = len(rest[0]), len(moved)

        def sample(values: Array) -> Array:
            state, applied, y = np.split(values, [n, n + m])
            own.restore([state, *rest[1:]])
            u[moved] = applied * self._std
            own.correct(u, y * scale.std)
            plan = self.programme.steady(applied)
            if (cost := self._forecast(plan, applied, u * self._given)) is None:
                raise DivergenceError("The model diverges over the horizon.")
            applied = applied - np.linalg.solve(cost.curvature, cost.slope)[:m]
            u[moved] = applied * self._std
            own.advance(u)
            return np.append(own.belief.state, applied)

        at = np.concatenate([rest[0], u[moved] / self._std, self._target / scale.std])
        nudges = NUDGE * np.eye(len(at))
        if self.loop.is_linear:
            changes = np.array([sample(at + row) for row in nudges]) - sample(at)
        else:
            changes = np.array([sample(at + row / 2) - sample(at - row / 2) for row in nudges])
        a, b = np.split(changes.T / NUDGE, [n + m], axis=1)
        b, to_u = b / scale.std, -self._std[:, None]
        return Linear((a, b, to_u * a[n:], to_u * b[n:]))

    def _restart(self, own: Filter, u: Array, y: Array) -> None:
        """The loads are those that explain a rest, in the first row or, if the plant is still, in
        their mean. A model that cannot start votes again when it can."""
        loop, scale = self.loop, self.loop.channels.u
        u, y = u[-FILTERED_ROWS:], y[-FILTERED_ROWS:]
        seen = [column[~np.isnan(column)] for column in y.T]
        if not all(map(len, seen)):
            return
        still = np.all([each.std() for each in seen] <= 2 * self._noise)
        still &= np.all(u.std(axis=0) < STILL * scale.std)
        inputs = u.mean(axis=0) if still else u[0]
        level = np.array([each.mean() if still else each[0] for each in seen])
        with suppress(WorkbenchError):
            rest = at_rest(own.model.dynamics(loop.view.sample_time), inputs)
            target = np.where(np.abs(level - rest.y) < 3 * self._noise, rest.y, level)
            rest = (
                trim(
                    rest, target, loop.moved, *np.sort([inputs, scale.low, scale.high], axis=0)[::2]
                )
                or rest
            )
            loads = np.append((rest.u - inputs)[loop.moved], level - rest.y)
            if still:
                u, y = (np.tile(row, (own.model.predictor.lag + 1, 1)) for row in (inputs, level))
            own.start(u, y, loads=loads, unknown=0.0 if still else UNKNOWN_LOAD)

    def _observe(self, u: Array, y: Array) -> None:
        """The last sample is finished only now, when it is known what was applied in it."""
        before, self._last = self._last, u
        if before is not None:
            before = np.where(self._given, before, u)
        for each in self.filters:
            try:
                if before is not None:
                    each.advance(before)
                each.correct(u, y)
            except DivergenceError:
                self._restart(each, u[None], y[None])

    def _expect(self, u: Array) -> None:
        """Set the outputs that are wanted over the horizon, and how the disturbances change."""
        coming, self._coming = self._coming, {}
        self._wanted, self._forecasts = self._target, self._forecasts[:0]
        inputs, outputs = self.loop.model.inputs, self.loop.model.outputs
        if not coming.keys().isdisjoint(outputs):
            self._wanted = _extended(self._target, outputs, coming, self.horizon)[1:].ravel()
        if not coming.keys().isdisjoint(inputs):
            self._forecasts = _extended(u, inputs, coming, self.horizon) - u

    def _best_plan(self, applied: Array, given: Array) -> Array:
        """Where inputs have no effect, as in a dead zone, no slope leads a plan out. So one that
        ends off the setpoints must also beat a plan from elsewhere, in turn."""
        plan, found = self._optimise(self.programme.shift @ self._plan, applied, given)
        if not self._elsewhere:
            return plan
        misses = (
            np.abs(found.outputs[-len(self._noise) :] - self._wanted[-len(self._noise) :])
            / self._noise
        )
        if misses[self.loop.controlled].max() > OFF:
            self._elsewhere.rotate()
            other, rival = self._optimise(self.programme.steady(self._elsewhere[0]), applied, given)
            return other if rival.cost < BETTER * found.cost else plan
        return plan

    def _optimise(self, plan: Array, applied: Array, given: Array) -> tuple[Array, Quadratic]:
        now, step = self._forecast(plan, applied, given), None
        if now is None:
            now = self._forecast(plan := self.programme.steady(applied), applied, given)
        if now is None:
            raise DivergenceError("The model diverges over the horizon.")
        for _ in range(ROUNDS):
            if step is None:
                step = self.programme.step(plan, now)
            if step @ step < SMALL**2:
                return plan + step, now
            then = self._forecast(plan + step, applied, given)
            if then and then.cost < now.cost:
                plan, now, step = plan + step, then, None
            else:
                step = step / 3
        return plan, now

    def _forecast(self, plan: Array, applied: Array, given: Array) -> Quadratic | None:
        """None if half of the models diverge."""
        runs = []
        for each in self.filters:
            try:
                runs.append(self._run(each, plan, given))
            except DivergenceError:
                continue
        if 2 * len(runs) <= len(self.filters):
            return None
        outputs, slopes = map(_median, zip(*runs, strict=True)) if runs[1:] else runs[0]
        return self.programme.around(plan, applied, outputs, slopes, self._wanted)

    def _run(self, own: Filter, plan: Array, given: Array) -> tuple[Array, Array]:
        """A linear model is run through once for its slopes, and again if a reading goes missing.
        Its outputs are then those under the plan's first move, plus the effect of the rest."""
        key = own, np.isnan(own.belief.y).tobytes() if own.is_linear else b""
        if (slopes := self._slopes.get(key)) is None:
            u = given + (self._moves @ plan).reshape(-1, len(given))
            run = own.forecast(u + self._forecasts if len(self._forecasts) else u, self._moves)
            if own.is_linear:
                self._slopes[key] = run[1]
            return run
        outputs = own.coast(given + self._moves[: len(given)] @ plan, self.horizon)
        rest = plan.reshape(-1, len(self._std))
        outputs += slopes @ (rest - rest[0]).ravel()
        if len(self._forecasts):
            outputs += self._foreseen(key)
        if not (np.abs(outputs - self._usual[0]) / self._usual[1]).max() < own.model.channels.limit:
            raise DivergenceError("The model diverged.")
        return outputs, slopes

    def _foreseen(self, key: tuple[Filter, bytes]) -> Array:
        """What the coming changes of the disturbances add to a linear model's outputs."""
        n, measured = self.horizon, self.loop.measured
        if key not in self._impulses:
            pulses = np.zeros((n + 1, len(self._given), len(measured)))
            pulses[1, measured] = np.eye(len(measured))
            rest = np.tile(self.loop.nominal.u, (n + 1, 1))
            slopes = key[0].forecast(rest, pulses.reshape(-1, len(measured)))[1]
            self._impulses[key] = np.fft.rfft(slopes.reshape(n, -1, len(measured)), 2 * n, axis=0)
        changes = np.fft.rfft(self._forecasts[1:, None, measured], 2 * n, axis=0)
        return np.fft.irfft((self._impulses[key] * changes).sum(axis=2), 2 * n, axis=0)[:n].ravel()

    def _applied(self, u: Array) -> Array:
        """In deviations. An input that is outside its limits is planned from the nearest."""
        within = np.minimum(np.maximum(u[self.loop.moved], self._inputs.low), self._inputs.high)
        return np.asarray(within / self._std)


def _settle(own: Filter, point: Trim) -> Array:
    """Run a filter at rest until its gains are steady. Returns the outputs that it expects."""
    rows = own.model.predictor.lag + START_ROWS  # With fewer, the start leans on its prior.
    own.start(np.tile(point.u, (rows, 1)), np.tile(point.y, (rows, 1)))
    rest, covariance = own.belief.state.copy(), own.belief.covariance
    covariance[:], recent = 0.0, deque[Array](maxlen=3)
    for k in range(SETTLING):
        own.correct(point.u, point.y)
        own.advance(point.u)
        own.belief.state[:] = rest
        if k % 20 == 0:  # What no output shows keeps growing, but evenly.
            recent.append(covariance.copy())
            bends = np.abs(np.diff(recent, 2, axis=0))
            if bends.size and bends.max() * (k / 20) ** 2 < 0.01 * np.abs(covariance).max():
                break
    settled = own.remember()
    expected = own.advance(point.u)[0]
    own.restore(settled)
    return np.asarray(own.model.channels.y.undo(expected))


def _extended(now: Array, names: Sequence[str], coming: Mapping[str, Array], rows: int) -> Array:
    """The values `now`, and so many `rows` after. One that is not known stays as the last was."""
    table = np.vstack([now, np.full((rows, len(now)), np.nan)])
    for j, name in enumerate(names):
        values = coming.get(name, now[:0])[:rows]
        table[1 : len(values) + 1, j] = values
    last = np.maximum.accumulate(np.arange(rows + 1)[:, None] * ~np.isnan(table))
    return np.take_along_axis(table, last, axis=0)


def _median(votes: Sequence[Array]) -> Array:
    ranked = np.sort(votes, axis=0)
    return np.asarray((ranked[(len(votes) - 1) // 2] + ranked[len(votes) // 2]) / 2)
