"""The plant as a controller sees it: what it may move, within which limits, and to what effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.analysis.realisation import Matrices, frequency_response, leaky_gains
from sysid_workbench.arrays import Array
from sysid_workbench.control.limits import Limits, Ranges, Rates, require_among
from sysid_workbench.control.plausible import representatives
from sysid_workbench.control.responses import MATTERS, response_times, step_responses, tangents
from sysid_workbench.control.trim import LEAK, Trim, at_rest, trim
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.alternatives import alternatives
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.dynamics import Dynamics
from sysid_workbench.model.linearity import is_affine
from sysid_workbench.model.model import Model
from sysid_workbench.model.training import innovations

CYCLES = np.geomspace(1e-4, 0.1, 7)
"""The frequencies at which the models of a committee are compared."""
CLOSE = 0.01
"""An output within this share of its training range has reached its setpoint."""
WEAK, DEAD = 0.3, 0.05
"""With under these shares of their usual gain, inputs are weak, or have no effect to speak of."""
PLAUSIBLE = 10
"""How many alternatives of one model a design is checked on."""
PROBES = 11
DISTINCT = 0.1
"""Operating points nearer than this share of their intended spacing count as one."""


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """A steady state, with the inputs `u` and the outputs `y`, each of shape (channels,).

    `trims` holds that of each single model in it, the most typical first.
    """

    u: Array
    y: Array
    trims: tuple[Trim, ...]


class Loop:
    """A `model` under a controller's `limits`, `rates`, `disturbances`, `outputs` and
    `sample_time`. A plugin tunes itself from this. With an `output_margin`, outputs that have no
    limits keep within that share of their training range.

    Attributes
    ----------
    view : the model's dynamics; `models` are the single models that stand for it
    best_single : the model itself or, of a committee, its one readable model
    moved, measured : the places among the inputs of those to move, and of measured disturbances
    controlled : the places of the outputs that have setpoints
    limits : those of every channel
    step : the time between samples, or 1 if the model has no clock
    noise : shape (outputs,); the deviation of each output's noise
    """

    def __init__(
        self,
        model: DynamicModel,
        limits: Ranges = None,
        rates: Rates = None,
        disturbances: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        sample_time: float | None = None,
        output_margin: float = np.inf,
    ) -> None:
        if not isinstance(model, DynamicModel):
            raise WorkbenchError(
                f"This needs a model, and not a {type(model).__name__}. Give "
                "recipe.fit(data), or identify(data).best."
            )
        if not (model.inputs and model.can_simulate):
            lack = "cannot run freely" if model.inputs else "has no input"
            raise WorkbenchError(f"This model {lack}, so it is of no use for control or planning.")
        self.model = model
        self.best_single = model.best_single
        self.channels = model.channels
        self.view: Dynamics = model.dynamics(sample_time)
        if self.view.timed and not (sample_time or model.sample_time):
            raise WorkbenchError("This model has no sample time of its own: give sample_time=.")
        self.models: list[Model] = representatives(model)
        self.step, u = self.view.sample_time or 1.0, self.channels.u
        require_among(disturbances, u.names, "disturbances", "input")
        require_among(outputs, model.outputs, "outputs", "output")
        self.measured = np.array([u.names.index(name) for name in disturbances or ()], dtype=int)
        self.moved = np.setdiff1d(np.arange(len(u.names)), self.measured)
        self.controlled = np.array([model.outputs.index(name) for name in outputs or model.outputs])
        if not len(self.moved):
            raise WorkbenchError("Every input is a disturbance, so there is none to move.")
        for j in self.moved[(u.low == u.high)[self.moved]]:
            raise WorkbenchError(
                f'"{u.names[j]}" never moved in training, so the model does not know its effect. '
                "Name it among the disturbances."
            )
        self.limits = Limits.of(self.channels, limits, rates, self.step, output_margin)
        self.noise = np.median([innovations(each) for each in self.models], axis=0)
        self._strengths: dict[Trim, float] = {}
        self._along: dict[tuple[int, int], list[OperatingPoint]] = {}

    @cached_property
    def span(self) -> Array:
        """How far each input can usefully move, shape (inputs,)."""
        u, allowed = self.channels.u, self.limits.high - self.limits.low
        return np.nan_to_num(np.minimum(allowed, 2 * (u.high - u.low)), posinf=2.0)

    @cached_property
    def y_span(self) -> Array:
        """The width of each output's training range, shape (outputs,)."""
        return np.asarray(self.channels.y.across(1) - self.channels.y.across(0) + 1e-300)

    @cached_property
    def middle(self) -> OperatingPoint:
        """The steady state in the middle of the inputs' range or, failing that, the outputs'."""
        rests = self._rests(self._inputs_across(0.5))
        y, scale = np.median([rest.y for rest in rests], axis=0), self.channels.y
        usual = np.all((scale.low <= y) & (y <= scale.high))
        target = (y if usual else scale.across(0.5))[self.controlled]
        for share in (0.5, 0.2, 0.8):  # An integrator's balance cannot be found from a dead zone.
            starts = rests if share == 0.5 else self._rests(self._inputs_across(share))
            if found := self._steady(starts, target):
                return found
        raise WorkbenchError(
            "The model has no steady state within the limits, so there is nothing to hold it at. "
            "Check the limits, or fit another model."
        )

    @cached_property
    def probes(self) -> list[Trim]:
        """One model where it settles, or else starts, under inputs across their range."""
        shares = (np.arange(PROBES) + 0.5) / PROBES
        return [at_rest(self.middle.trims[0].view, self._inputs_across(s)) for s in shares]

    @cached_property
    def nominal(self) -> OperatingPoint:
        """Where the plant answers as it usually does: the middle, or the nearest point to it at
        which the inputs are not weak. In a dead zone, a gain has not even a sign."""
        if self.strength(self.middle.trims[0]) >= WEAK:
            return self.middle
        nearest_first = sorted(self.probes, key=lambda at: np.abs(at.u - self.middle.u).sum())
        best = max(nearest_first, key=lambda at: (not at.is_unstable, min(self.strength(at), 0.8)))
        return self._point(self._rests(best.u))

    @property
    def typical(self) -> Model:
        """The single model whose response at the nominal point is the most like the others'."""
        return self.model_of(self.nominal.trims[0])

    def model_of(self, at: Trim) -> Model:
        """Returns the one of the `models` whose steady state is this trim, `at`."""
        own = at.view.members[0].system
        return next(model for model in self.models if model.predictor is own)

    def strength(self, at: Trim) -> float:
        """Returns the weakest input's gain `at` a trim, as a share of its usual one.

        It is negative where the gain has turned. An unstable branch of a plant that is stable
        elsewhere cannot be compared, and gets 1.
        """
        if self.is_affine:
            return 1.0
        if at not in self._strengths:
            other_branch = at.is_unstable and not all(each.is_unstable for each in self.probes)
            self._strengths[at] = 1.0 if other_branch else self._strength(at.matrices())
        return self._strengths[at]

    def _strength(self, matrices: Matrices) -> float:
        usual = self._usual_response
        sizes = np.linalg.norm(usual, axis=0) + 1e-300
        shares = (self._slow_response(matrices) * usual.conj() / sizes).sum(axis=0).real / sizes
        matter = sizes >= MATTERS * sizes.max()
        return float(shares[matter].min()) if sizes.max() > 1e-100 else 1.0

    def steady(self, setpoint: Array) -> OperatingPoint | None:
        """Returns the steady state within the inputs' limits that is nearest to the `setpoint`.

        That has the shape (controlled,), with NaN for a free output. None if there is no such
        state.
        """

        def miss(at: OperatingPoint | Trim | None) -> float:
            errors = ((at.y - self._target(setpoint)) / self.y_span) if at else np.inf
            return float(np.nanmax(np.abs(errors)))

        found = self._steady(self.nominal.trims, setpoint)
        if miss(found) > CLOSE and self.dead_share:  # Newton's method cannot cross a flat stretch.
            alive = [each for each in self.probes if self.strength(each) >= DEAD] or self.probes
            other = self._steady(self._rests(min(alive, key=miss).u), setpoint)
            return other if miss(other) < miss(found) - CLOSE else found
        return found

    def along(self, output: int, points: int) -> list[OperatingPoint]:
        """Returns up to so many `points` across the reach of this `output`, with the others at the
        middle or as near as they can stay. The inputs have an effect at each."""
        (low, high), own = self.reach[output], self.controlled == output
        spacing = (high - low) / points

        def near(level: float) -> list[tuple[float, OperatingPoint]]:
            point = self.steady(np.where(own, level, self.middle.y[self.controlled]))
            return [(self.strength(point.trims[0]), point)] if point else []

        if (output, points) not in self._along:
            found: list[OperatingPoint] = []
            for level in low + spacing * (np.arange(points) + 0.5):
                tried = near(level)
                if tried and tried[0][0] < WEAK:  # It must stand for its neighbourhood.
                    tried += near(level - spacing / 3) + near(level + spacing / 3)
                tried.sort(key=lambda pair: pair[0])
                found += [point for share, point in tried[len(tried) // 2 :][:1] if share >= DEAD]
            found.sort(key=lambda point: point.y[output])
            apart = np.diff([p.y[output] for p in found], prepend=-np.inf) > DISTINCT * spacing
            self._along[output, points] = list(compress(found, apart)) or [self.nominal]
        return self._along[output, points]

    @cached_property
    def is_affine(self) -> bool:
        """Whether it is one model that is linear by its wiring, and so needs no probing."""
        return not self.models[1:] and is_affine(self.models[0].predictor)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the linearisation is the same across the inputs' range and the outputs' reach."""
        if self.is_affine:
            return True
        ends = [p.trims[0] for i in self.controlled.tolist() for p in self.along(i, 5)]
        return all(
            a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-9)
            for each in (*self.probes, *ends)
            for a, b in zip(each.matrices(), self.nominal.trims[0].matrices(), strict=True)
        )

    @cached_property
    def dead_share(self) -> float:
        """The share of the inputs' range over which they have no effect, or the reverse one."""
        return float(np.mean(np.array(self.strengths) < DEAD))

    @cached_property
    def strengths(self) -> list[float]:
        """The `strength` at each of the `probes`."""
        return [1.0] * PROBES if self.is_affine else [*map(self.strength, self.probes)]

    @cached_property
    def reach(self) -> dict[int, tuple[float, float]]:
        """For each controlled output, the least and the most at which the inputs can hold it."""
        return {i: (self._farthest(i, 0), self._farthest(i, 1)) for i in self.controlled.tolist()}

    @property
    def tour(self) -> list[Array]:
        """Setpoints that take each output in turn from the middle well up, and well down."""
        middle = self.middle.y[self.controlled]
        share, places = 0.6 if len(middle) == 1 else 0.2, np.eye(len(middle))
        return [
            middle + own * share * (end - middle)
            for own, (low, high) in zip(places, self.reach.values(), strict=True)
            for end in (high, low)
        ]

    @cached_property
    def step_responses(self) -> Array:
        """Of the model linearised at the nominal point; shape (samples, outputs, inputs)."""
        return step_responses(self.nominal.trims[0].matrices())

    @cached_property
    def response_times(self) -> tuple[int, int, int]:
        """The samples until the outputs have moved 5 % and 63 % of their way, and stay within 5 %.

        A way ends at the training range, which an integrating or unstable plant would leave.
        """
        per = self.span / self.y_span[:, None]
        return response_times((self.step_responses * per)[:, self.controlled][..., self.moved])

    @cached_property
    def as_lags(self) -> tuple[Array, Array, Array]:
        """Each step response until it settles, by its tangent: its last value, its steepest slope
        towards that, and its dead time in samples. Each has the shape (outputs, inputs)."""
        return tangents(self.step_responses[: self.response_times[2] + 1])

    @property
    def dead_time(self) -> float:
        """In samples: the longest, over the outputs, of that of the quickest input that matters."""
        gains, _, dead_times = (each[np.ix_(self.controlled, self.moved)] for each in self.as_lags)
        sizes = np.abs(gains) * self.span[self.moved]
        matter = sizes >= MATTERS * sizes.max(axis=1, keepdims=True)
        return float(np.where(matter, dead_times, np.inf).min(axis=1).max())

    @property
    def time_unit(self) -> str:
        """That of `step`; empty if the log states none."""
        return self.channels.units.get("time", "") if self.view.sample_time else "samples"

    @cached_property
    def plausible(self) -> list[Dynamics]:
        """Other models that the training data allow as well; none if that is not known."""
        if self.models[1:]:
            return [member.dynamics(self.view.sample_time) for member in self.models]
        step, hold = self.view.sample_time, min(self.response_times[2], 300)
        return [each.dynamics(step) for each in alternatives(self.models[0], PLAUSIBLE, step, hold)]

    def plausible_trims(self, point: OperatingPoint) -> list[Trim]:
        """Returns the steady state of each `plausible` model at the outputs of a `point`."""
        if point.trims[1:]:
            return list(point.trims)
        own, target = point.trims[0], self._target(point.y[self.controlled])
        found = (self._trim(own.of(view), target) for view in self.plausible)
        return list(filter(None, found))

    def plants(self, point: OperatingPoint) -> list[Trim]:
        """Returns a trim of the model, and of each plausible one, that answers as at a `point`.

        Those of linear models are the same for every point.
        """
        return self._linear_plants or [point.trims[0], *self.plausible_trims(point)]

    @cached_property
    def _linear_plants(self) -> list[Trim]:
        if not (self.is_affine and all(is_affine(v.members[0].system) for v in self.plausible)):
            return []
        own = self.nominal.trims[0]
        return [own, *(own.of(view) for view in self.plausible)]

    def gains(self, at: Trim | None = None) -> Array:
        """Returns the steady-state gains `at` a trim or at the nominal point; shape (controlled,
        moved)."""
        gains = leaky_gains(*(at or self.nominal.trims[0]).matrices(), LEAK)
        return np.asarray(gains[np.ix_(self.controlled, self.moved)])

    def _farthest(self, i: int, upwards: int) -> float:
        scale, own = self.channels.y, self.controlled == i
        end = (scale.low, scale.high)[upwards][i]
        if np.isinf(end):  # A model from given coefficients has no range.
            swing = (np.abs(self.gains()) @ self.span[self.moved])[own][0]
            end = self.middle.y[i] + np.sign(end) * min(swing, 10.0)
        end = np.clip(end, self.limits.y_low[i], self.limits.y_high[i])
        point = self.steady(np.where(own, end, np.nan))
        return float(point.y[i] if point else end)

    def _steady(self, starts: Any, setpoint: Array) -> OperatingPoint | None:
        progress.report()
        trims = list(filter(None, (self._trim(each, self._target(setpoint)) for each in starts)))
        if 2 * len(trims) < len(starts) or not trims:
            return None
        return self._point(trims)

    def _point(self, trims: Sequence[Trim]) -> OperatingPoint:
        if not trims[1:]:
            return OperatingPoint(trims[0].u.copy(), trims[0].y.copy(), tuple(trims))
        responses = np.array([frequency_response(each.matrices(), CYCLES) for each in trims])
        middle = np.median(responses.real, axis=0) + 1j * np.median(responses.imag, axis=0)
        sizes = np.abs(middle * self.channels.u.std).max(axis=2, keepdims=True) + 1e-300
        distances = (np.abs(responses - middle) * self.channels.u.std / sizes).sum(axis=(1, 2, 3))
        u, y = (np.median([getattr(each, side) for each in trims], axis=0) for side in "uy")
        return OperatingPoint(u, y, tuple(trims[i] for i in np.argsort(distances)))

    def _inputs_across(self, share: float) -> Array:
        """The moved inputs at this share of their range, and the others in its middle."""
        u, limits = self.channels.u, self.limits
        ends = np.array([np.maximum(limits.low, u.low), np.minimum(limits.high, u.high)])
        (low, high), shares = np.nan_to_num(ends, posinf=0, neginf=0), np.full(len(u.names), 0.5)
        shares[self.moved] = share
        return np.asarray(np.clip(low + shares * (high - low), limits.low, limits.high))

    def _rests(self, u: Array) -> list[Trim]:
        return [at_rest(each.dynamics(self.view.sample_time), u) for each in self.models]

    def _slow_response(self, matrices: Matrices) -> Any:
        """The scaled gains, of an integrator too; shape (controlled, moved)."""
        response = frequency_response(matrices, CYCLES[:1])[0] * self.span / self.y_span[:, None]
        return np.nan_to_num(response[np.ix_(self.controlled, self.moved)])

    @cached_property
    def _usual_response(self) -> Any:
        """For each input, one that a third of the probes exceed. A dead zone may be wide."""
        each = np.array([self._slow_response(probe.matrices()) for probe in self.probes])
        chosen = np.argsort(np.linalg.norm(each, axis=1), axis=0)[2 * PROBES // 3]
        return each[chosen, :, np.arange(len(self.moved))].T

    def _trim(self, start: Trim, target: Array) -> Trim | None:
        return trim(start, target, self.moved, self.limits.low, self.limits.high)

    def _target(self, setpoint: Array) -> Array:
        target = np.full(len(self.model.outputs), np.nan)
        target[self.controlled] = setpoint
        return target
