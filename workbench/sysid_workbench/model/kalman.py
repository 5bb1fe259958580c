"""The extended Kalman filter of one model.

A model with its noise model is in innovations form: y = g(x, u) + e, and the next state is a known
function of x, u and y. So the filter corrects x by y, and then steps with y fed back. If the model
is right, its covariance dies away and leaves the fitted predictor. What keeps it alert is a
constant disturbance at some inputs and outputs, which may wander.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.simulator import Simulator
from sysid_workbench.engine.system import Lagged, System
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.estimation.initial_state import StartPrior, estimated_entries
from sysid_workbench.estimation.noise import Arma, uniform
from sysid_workbench.model.linearity import is_affine
from sysid_workbench.model.member import Member
from sysid_workbench.model.running import Runner
from sysid_workbench.model.training import FREE_RUN, innovations

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model

START_ROWS, FILTERED_ROWS = 50, 500
"""A start is fitted to so many rows, and the filter then runs over at most so many."""
UNCERTAIN_LAGS = 30
"""The most lags of an input that join the covariance."""
OUTPUT_SHARE = 0.03
"""An output's disturbance has this share of the variance, if an input has one too."""
LEAST_GAIN, FILTERED_VALUES = 0.25, 20
"""The disturbance of a sparse output takes up at least this share of each error, since a bias that
training never showed may yet come. A start runs over so many of its values."""


@dataclass(frozen=True)
class Tuning:
    """Constant disturbances are added to these `inputs` and `outputs`, with the deviation
    `unknown` at the start.

    `drift` is how far each wanders in a sample, and how far it may jump when the innovations lean
    to one side, both in deviations of the noise. That deviation is the fitted one, and at least
    `least_noise` in scaled units. In the user's units, `noise`, shape (outputs,), replaces it, and
    `fixed_drift`, shape (disturbances,), replaces `drift`. A `guarded` filter keeps each input's
    disturbance within its size at the start, half its training range and any `spare` travel, shape
    (inputs,), and gives up on an absurd innovation. A `white` one leaves all that lasts to the
    disturbances, and nothing to the noise model.
    """

    inputs: Sequence[int] = ()
    outputs: Sequence[int] = ()
    unknown: float = 0.0
    drift: tuple[float, float] = (0.01, 30.0)
    least_noise: float = 1e-4
    noise: Array | None = None
    fixed_drift: Array | None = None
    guarded: bool = False
    white: bool = False
    spare: Array | float = 0.0


class Filter:
    """The extended Kalman filter of one `model` under a `tuning`, at any usual time `step`.

    Its `belief` holds the scaled state, and the covariance of its uncertain `entries` and
    of the disturbances. With `by_parameters`, it also follows how the estimate errs
    with each of the plant's parameters. A step that fails raises `DivergenceError`. If it
    `is_linear`, no derivative depends on the state or the inputs.
    """

    def __init__(
        self, model: "Model", tuning: Tuning, step: float = 1.0, by_parameters: bool = False
    ) -> None:
        from sysid_workbench.model import kalman_kernels

        self.model = model
        self.tuning = tuning
        self.step = float(step)
        self.by_parameters = by_parameters
        self._kernels, self._runner = kalman_kernels, with_noise_model(model, tuning.white)
        self.member, system = Member(self._runner), self._runner.system
        free = model.system.trainable if by_parameters and model.uncertainty else ()
        self._simulator = Simulator(
            system, free, through_time=True, by_input=True, limit=model.channels.limit
        )
        self.entries = system.entries("hidden", "y", "estimate", "residual", "noise", "e")
        self.entries += [i for j in tuning.inputs for i in _lags(system, j)[1]]
        u, y = model.channels.u, model.channels.y
        self.scale = np.append(u.std[list(tuning.inputs)], y.std[list(tuning.outputs)])
        """The size of each disturbance's 1, in the user's units."""
        self.setup = kalman_kernels.Setup(**self._wiring(), **self._tuning())
        self._most = self.setup.most.copy()
        (n_states, n), n_y = self.setup.to_state.shape, len(y.names)
        shapes = n_states, (n, n), (n, n), (n, len(self._simulator.theta)), n_y, n_y, n_y
        self.belief = kalman_kernels.Belief(*map(np.zeros, shapes))
        self.belief.state[:] = np.nan
        self._sizes = len(u.names), n_y
        self._tables = tuple(self.setup), tuple(self.belief)
        self.is_linear = not free and is_affine(system)
        self._loads, self._fed = np.zeros(n_y), np.zeros((1, n_y))
        self._width = len(u.names) + system.timed
        self._unscaled = np.array([np.zeros(n_y), np.ones(n_y)])
        self._rooms: dict[int, tuple[Array, Array]] = {}
        self._known: tuple[bytes, Array, Array] | None = None
        self._responses: dict[int, Array] = {}
        n_free, n_own = len(self._simulator.theta), len(system.delays)
        self._seeds = np.zeros((len(self._simulator.new_sensitivities()), n_free + n))
        self._seeds[:n_own, n_free:] = self.setup.to_state[:n_own]
        self._by_u, self._by_y = (
            np.pad(each, [(0, 0), (n_free, 0)]) for each in (self.setup.to_u, self.setup.to_y)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.remember(), self.setup.most
        return Filter, (self.model, self.tuning, self.step, self.by_parameters), state

    def remember(self) -> list[Array]:
        """Returns a copy of the belief, each part in its own shape, for `restore`."""
        return [part.copy() for part in self.belief]

    def restore(self, parts: list[Array]) -> None:
        """Go back to the `parts` that `remember` gave, in their shapes."""
        for own, part in zip(self.belief, parts, strict=True):
            own[:] = part

    def __setstate__(self, state: tuple[list[Array], Array]) -> None:
        self.restore(state[0])
        self.setup.most[:] = state[1]

    def start(
        self,
        u: Array,
        y: Array,
        steps: Array | None = None,
        loads: Array | None = None,
        unknown: float | None = None,
    ) -> None:
        """Stand after the rows of `u` and `y`, shape (rows, channels), or with no y at rest.

        `steps`, shape (rows,), are the times since the row before. The disturbances begin at
        any `loads`, shape (disturbances,), with any deviation `unknown` in place of the tuning's.
        """
        runner, belief, channels = self._runner, self.belief, self.model.channels
        system, steps = runner.system, np.full(len(u), self.step) if steps is None else steps
        spacing = max(channels.spacing.values(), default=0)
        first = max(len(y) - max(FILTERED_ROWS, int(FILTERED_VALUES * spacing)) - system.lag, 0)
        known = np.zeros(len(belief.covariance))
        known[len(self.entries) :] = 0.0 if loads is None else loads / self.scale
        self.setup.most[:] = self._most + np.abs(known[len(self.entries) :])
        inputs = channels.u.apply(u) + self.setup.to_u @ known
        outputs = channels.y.apply(y[first:][: system.lag + START_ROWS]) - self.setup.to_y @ known
        scaled = np.column_stack([inputs, *[steps] * system.timed])[first : len(y) + 1]
        row = runner.begin(scaled, outputs)
        self.restore([np.zeros(())] * len(belief))
        belief.state[:] = np.append(runner.simulator.state, known[len(self.entries) :])
        spread = (runner.prior or StartPrior.vague(system)).spread
        fitted = [self.entries.index(i) for i in estimated_entries(system)]
        belief.covariance[np.ix_(fitted, fitted)] = spread @ spread.T
        added = np.arange(len(self.entries), len(belief.covariance))
        unknown = self.tuning.unknown if unknown is None else unknown
        belief.covariance[added, added] = unknown**2 * self.setup.shares
        for j, place in self._biases().items():
            at = added[place]
            belief.covariance[at, at] = max(belief.covariance[at, at], _left(self.model)[j] ** 2)
        for k in range(first + row, len(y)):
            self.correct(u[k].copy(), y[k].copy(), steps[k])
            self.advance(u[k].copy(), steps[k])

    @property
    def guess(self) -> Array:
        """The state that training expects at a first sample, shape (states, columns), by its scaled
        inputs, its time step, its scaled outputs, and 1."""
        member, (n_u, n_y) = self.member, self._sizes
        basis = np.eye(n_u + n_y + 2)
        filled = np.array(
            [
                basis[origin.channel + (n_u + 1) * (origin.source == "y")]
                if isinstance(origin, Lagged)
                else origin * basis[-1]
                for origin in (*member.system.origins, 1.0)
            ]
        )
        filled[member.estimated] = member.prior.guide @ filled
        return filled[:-1]

    def begin(self, u: Array, y: Array, dt: float | None = None) -> None:
        """Stand before a first sample `u` and `y`, shape (channels,), after any `dt`.

        With every output, that is at the `guess`: a rest may be far from them, as is a cell's once
        a current has emptied it. Otherwise it is at rest.
        """
        channels, step = self.model.channels, dt or self.step
        self.start(u[None], y[None][:0], np.array([step]))
        if not np.isnan(y).any():
            given = [*channels.u.apply(u), step, *channels.y.apply(y), 1.0]
            self.belief.state[: len(self.member.names)] = self.guess @ given

    def correct(self, u: Array, y: Array, dt: float | None = None) -> None:
        """Take in `u` and `y`, shape (channels,), after any `dt`. A missing output is NaN."""
        _require(u.shape + y.shape == self._sizes)
        estimate, slopes, _ = self._sample(u, dt)
        if not self._kernels.correct(*self._tables, estimate, slopes, y):
            raise DivergenceError("The model has lost track of the plant.")

    def advance(self, u: Array, dt: float | None = None) -> tuple[Array, Array]:
        """Go on to the next sample, with `u`, shape (inputs,), and `dt` as for `correct`.

        Returns this one's scaled outputs without their innovations, and the derivatives of those by
        any parameters and then by the uncertain entries.
        """
        _require(u.shape == self._sizes[:1])
        estimate, slopes, s = self._sample(u, dt)
        self._kernels.advance(*self._tables, self._simulator.state, s)
        return estimate, slopes.copy()

    def forecast(self, u: Array, moves: Array) -> tuple[Array, Array]:
        """Returns the outputs after the sample that was corrected last, and their derivatives.

        `u`, shape (rows, inputs), starts at that sample, and `moves`, shape (rows·inputs, columns),
        holds its derivatives. The results have a row for each later sample and output.
        """
        _require(len(u) > 1 and u.shape[1:] == self._sizes[:1] and len(moves) == u.size)
        s, n_y = np.zeros((len(self._seeds), moves.shape[1])), self._sizes[1]
        scaled = (moves.reshape(*u.shape, -1) / self.setup.u[1, :, None]).reshape(moves.shape)
        outputs, slopes = self._differentiate(self._load(u), s, scaled, self.setup.y)
        return outputs.ravel()[n_y:], slopes[n_y:]

    def coast(self, u: Array, rows: int) -> Array:
        """Returns the outputs of `forecast` if the inputs stay at `u`, shape (inputs,), for so many
        `rows` more. It is one product of matrices, and only for a filter that `is_linear`."""
        _require(self.is_linear and u.shape == self._sizes[:1])
        if rows not in self._responses:
            self._responses[rows] = self._free_response(rows)
        self._simulator.run(inputs := self._load(u[None]), self._fed)
        given = np.concatenate([self._simulator.state, inputs[0], (1.0,), self._loads])
        return np.asarray(self._responses[rows] @ given)

    def _free_response(self, rows: int) -> Array:
        """The outputs in the user's units, by the state, the held inputs, a one and the loads."""
        from scipy.sparse import csr_array

        own, (n_u, n_y) = self._simulator, self._sizes
        n, (offset, std) = len(own.state), self.setup.y
        following, outputs = own.linearise(np.zeros(n), np.zeros(n_u))
        own.state[:] = 0.0
        constant = own.run(np.zeros((1, n_u)))[0]
        step = np.eye(n + n_u + 1)
        step[:n] = np.column_stack([following, own.state])
        back, seen = csr_array(step.T), np.vstack([outputs.T, constant + offset / std]) * std
        response = np.empty((rows, n_y, len(step) + n_y))
        response[..., len(step) :] = np.diag(std)
        for k in range(rows):
            response[k, :, : len(step)], seen = seen.T, back @ seen
        return response.reshape(rows * n_y, -1)

    def _load(self, u: Array, dt: float | None = None) -> Array:
        """Put the model in the state that is believed. Returns its inputs for these rows of u."""
        inputs = np.empty((len(u), self._width))
        given = self.belief.state, self.belief.y, u, dt or self.step
        self._kernels.load(
            self._tables[0], *given, self._simulator.state, inputs, self._fed, self._loads
        )
        return inputs

    def _sample(self, u: Array, dt: float | None) -> tuple[Array, Array, Array]:
        """The outputs, their derivatives, and those of the next state, in which the model is left.

        Those of a linear model change only with the outputs that are missing.
        """
        inputs = self._load(u[None], dt)
        missing = np.isnan(self._fed).tobytes() if self.is_linear else b""
        if self._known and self._known[0] == missing:
            return self._simulator.run(inputs, self._fed)[0] + self._loads, *self._known[1:]
        s = self._seeds.copy()
        outputs, slopes = self._differentiate(inputs, s, self._by_u, self._unscaled)
        slopes += self._by_y
        self._known = (missing, slopes, s) if self.is_linear else None
        return outputs[0], slopes, s

    def _differentiate(
        self, inputs: Array, s: Array, moves: Array, units: Array
    ) -> tuple[Array, Array]:
        """The outputs with their loads in these `units`, and their derivatives."""
        rows, n_y = len(inputs), self._sizes[1]
        if rows not in self._rooms:
            self._rooms[rows] = np.zeros((rows, n_y)), np.ones(rows)
        outputs, slopes = np.empty((rows, n_y)), np.empty((rows * n_y, s.shape[1]))
        arrays = inputs, self._fed, *self._rooms[rows], s, slopes, outputs, moves
        if not (
            self._simulator.call(self._kernels.run, *arrays) == rows
            and self._kernels.finish(outputs, slopes, self._loads, units)
        ):
            raise DivergenceError("The model diverged.")
        return outputs, slopes

    def _biases(self) -> dict[int, int]:
        """For each sparse output that has a disturbance, its place among the disturbances."""
        places = enumerate(self.tuning.outputs, len(self.tuning.inputs))
        return {j: place for place, j in places if j in sparse_outputs(self.model)}

    def _wiring(self) -> dict[str, Any]:
        system = self._runner.system
        tuning = self.tuning
        u, y = (self.model.channels.u, self.model.channels.y)
        n, own = len(system.delays), len(self.entries)
        uncertain = np.array([*self.entries, *range(n, n + len(self.scale))], dtype=np.int64)
        to_state = np.ascontiguousarray(np.eye(n + len(self.scale))[:, uncertain])
        to_u, to_y = (np.zeros((len(side.names), len(uncertain))) for side in (u, y))
        for column, j in enumerate(tuning.inputs, own):
            to_state[_lags(system, j)[0], column] = to_u[j, column] = 1.0
        for column, j in enumerate(tuning.outputs, own + len(tuning.inputs)):
            to_y[j, column] = 1.0
        fed = [
            system.updates[i][0] == Lagged("y", j, 0)
            for i in self.entries
            for j in range(len(y.names))
        ]
        return {
            "uncertain": uncertain,
            "to_state": to_state,
            "to_u": to_u,
            "to_y": to_y,
            "from_y": np.array(fed, dtype=float).reshape(own, len(y.names)),
            "u": np.array([u.offset, u.std]),
            "y": np.array([y.offset, y.std]),
            "transition": np.eye(len(uncertain)),
            "half": np.eye(len(uncertain)),
            "vectors": np.zeros((3, len(uncertain))),
        }

    def _tuning(self) -> dict[str, Any]:
        tuning = self.tuning
        u, y = (self.model.channels.u, self.model.channels.y)
        n_inputs = len(self.tuning.inputs)
        fitted = np.maximum(innovations(self.model) / y.std, tuning.least_noise)
        noise = (fitted if tuning.noise is None else tuning.noise / y.std) ** 2
        shares = np.where(
            np.arange(len(self.scale)) < n_inputs, 1.0, OUTPUT_SHARE if n_inputs else 1.0
        )
        drifts = tuning.drift[0] ** 2 * noise.min() * shares
        jump = min(tuning.drift[1] ** 2 * noise.min(), 0.25)
        for j, place in self._biases().items():
            # A random walk under white noise, for which the filter settles at this gain.
            arma = self.model.noise.outputs[j] if self.model.noise else Arma()
            own = float(np.clip(1 + arma.ma[0], 0.0, 0.95)) if arma.integrates else 0.0
            gain, spacing = max(own, LEAST_GAIN), self.model.channels.spacing[y.names[j]]
            noise[j] *= 1 - own if tuning.noise is None else 1.0
            drifts[place], shares[place] = noise[j] * gain**2 / (1 - gain) / spacing, 1.0
        if tuning.fixed_drift is not None:
            drifts, jump = (tuning.fixed_drift / self.scale) ** 2, 0.0
        most, lost = np.full(len(shares), np.inf), np.full(len(noise), np.inf)
        if tuning.guarded:
            most[:n_inputs] = (((u.high - u.low) / 2 + tuning.spare) / u.std)[list(tuning.inputs)]
            lost = 2 * (y.high - y.low + y.std) / y.std
        return {
            "noise": noise,
            "lost": lost,
            "drifts": drifts,
            "shares": shares,
            "most": most,
            "largest_jump": float(jump) if len(shares) else 0.0,
        }


def _lags(system: System, j: int) -> tuple[list[int], list[int]]:
    """The lags of input j that take its disturbance at once, and those that it then passes down.

    It skips the dead time, since nothing shows when a load entered that. To skip more would give a
    load another response than the input has.
    """
    read = [tap.lag for tap in system.taps if (tap.source, tap.channel) == ("u", j)] or [0]
    own = [i for i in system.entries("u") if system.delays[i].channel == j]
    first = max(min(read), max(read) - UNCERTAIN_LAGS)
    return own[:first], own[first:]


def _require(fits: bool) -> None:
    """The kernels check no bounds."""
    if not fits:
        raise WorkbenchError("The filter was given arrays that do not match its model's channels.")


def sparse_outputs(model: "Model") -> list[int]:
    """The outputs that were measured only now and then in training."""
    return [j for j, name in enumerate(model.outputs) if name in model.channels.spacing]


def _left(model: "Model") -> Array:
    """The scaled deviation of what the free run left of each output in training."""
    left = model.training.free_run if model.training else None
    return np.asarray((innovations(model) if left is None else left) / model.channels.y.std)


def with_noise_model(model: "Model", white: bool = False) -> Runner:
    """A plant that was trained in free run has white noise on its outputs, if it has no other.

    The drift of a sparse output is always left to its disturbance, which allows for the time since
    the last value.
    """
    runner = Runner(model.predictor, model.channels, model.runner.variance, model.start)
    muted = range(len(model.outputs)) if white else sparse_outputs(model)
    if muted and model.noise and not model.noise.in_equation:
        return replace(runner, system=model.noise.muted(model.predictor, muted))
    if model.noise or not (model.training and model.training.criterion == FREE_RUN):
        return runner
    return replace(
        runner, system=uniform(Arma(), model.outputs).predictor(model.system), prior=None
    )
