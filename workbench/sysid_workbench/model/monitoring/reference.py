"""The model, run beside the plant: what it expects, and each input's share in that."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.dynamics import median
from sysid_workbench.model.running import Runner
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.model.base import DynamicModel

SHRINK = 0.2
"""An input's share is found by shrinking its moves by so much, which keeps them within range."""
LEAST_TAU = 10.0
"""In samples, for an output that shows no time constant: it integrates, or is only predicted."""


class Timing(NamedTuple):
    """How an output answers its inputs, in samples and scaled units.

    `gains` are rates if it `integrates`, and `slopes` are the steepest; both have shape (inputs,).
    `ringing` is the pole with which it oscillates, or else 0.
    """

    tau: float
    delay: float
    integrates: bool
    gains: Array
    slopes: Array
    ringing: complex


@storable("workbench.MonitorReference")
@dataclass(eq=False)
class Reference:
    """Runs a `model` at one `step` of time, freely unless it must be `fed` the measured outputs.

    With a `centre`, one more run for each input has that input shrunk towards it. `states` are
    those of the runs, and are empty until the first sample. All signals are scaled.
    """

    model: "DynamicModel"
    step: float
    fed: bool
    centre: Array | None = None
    states: tuple[Array, ...] = ()

    def __post_init__(self) -> None:
        models = list(self.model.singles)
        self._n_members = len(models)
        if self.centre is not None:
            models += [self.model.best_single] * (len(self.centre) + (len(models) > 1))
        self._runners = [
            replace(m.runner, system=m.predictor if self.fed else m.system, strict=False)
            for m in models
        ]
        if self.states:
            for runner, state in zip(self._runners, self.states, strict=True):
                runner.simulator.state[:] = state
            self.states = tuple(runner.simulator.state for runner in self._runners)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, tuple(getattr(self, field.name) for field in fields(self))

    def run(self, u: Array, y: Array) -> Array:
        """Returns the outputs and then each input's share, shape (outputs, rows, 1 + shares).

        They are not finite in a row where a run diverges. It starts afresh after that.
        """
        n_shares = 0 if self.centre is None else len(self.centre)
        inputs = [u] * (len(self._runners) - n_shares)
        for j, centre in enumerate(() if self.centre is None else self.centre):
            inputs.append(u.copy())
            inputs[-1][:, j] += SHRINK * (centre - u[:, j])
        runs = [self._run(*pair, y) for pair in zip(self._runners, inputs, strict=True)]
        self.states = self.states or tuple(runner.simulator.state for runner in self._runners)
        table, members = np.empty((y.shape[1], len(y), 1 + n_shares)), runs[: self._n_members]
        table[:, :, 0] = (median(np.array(members), strict=False) if members[1:] else runs[0]).T
        for j in range(n_shares):
            with np.errstate(invalid="ignore"):
                table[:, :, 1 + j] = (runs[-n_shares - 1] - runs[j - n_shares]).T / SHRINK
        return table

    def timings(self, centre: Array, length: int) -> list[Timing]:
        """Returns each output's, from runs of this `length` after steps from the `centre`."""
        y = np.tile(self.model.channels.typical_output, (length + 1, 1))
        runs = []
        for move in np.vstack([0 * centre, np.eye(len(centre))]):
            u = np.vstack([centre, np.tile(centre + move, (length, 1))])
            runs.append(Reference(self.model, self.step, self.fed).run(u, y)[:, :, 0])
        sound = np.nan_to_num(np.array(runs), posinf=0.0)
        return [_timing(steps, self.fed) for steps in (sound[1:] - sound[0]).swapaxes(0, 1)]

    def _run(self, runner: Runner, u: Array, y: Array) -> Array:
        simulator = runner.simulator
        if runner.system.timed:
            u = np.column_stack([u, np.full(len(u), self.step)])
        if not self.states:
            runner.begin(u[:1], y[:0])
        out, first = np.empty(y.shape), 0
        while first < len(u):
            simulator.run(u[first:], y[first:] if self.fed else None, out=out[first:], strict=False)
            if np.isfinite(out[-1, 0]):
                break
            first += int(np.argmax(np.isinf(out[first:, 0]))) + 1
            simulator.start(u[first - 1 : first], runner.channels.typical_output[None], 0)
        return out


def needs_outputs(model: "DynamicModel") -> bool:
    """Whether a free run is of no use: the model is unstable, or cannot run so."""
    single = model.best_single
    if not model.can_simulate or (single.noise and single.noise.in_equation):
        return True
    view = single.dynamics()
    a = view.jacobians(view.typical_state(), view.operating_input())[0]
    return not np.isfinite(a).all() or np.abs(np.linalg.eigvals(a)).max(initial=0) > 1 + 1e-6


def _timing(steps: Array, fed: bool) -> Timing:
    """From one output's step responses, shape (inputs, samples). The slowest path counts."""
    slopes, sizes = np.diff(steps), np.abs(steps).max(axis=1)
    half, tenth = steps.shape[1] // 2, steps.shape[1] // 10
    late, early = (steps[:, -1] - steps[:, -1 - tenth]) / tenth, steps[:, half] / half
    strong = sizes > sizes.max(initial=0) / 10
    ramps = strong & (np.abs(late) > np.abs(early) / 2) & (np.abs(steps[:, -1]) > 0.9 * sizes)
    tau, delay = LEAST_TAU if fed or ramps.any() or not strong.any() else 1.0, 1.0
    ringing = 0j
    for response in np.where(ramps[:, None], slopes, steps[:, 1:])[strong]:
        size = np.abs(response).max()
        risen = np.argmax(np.abs(response) >= 0.63 * size)
        settled = np.flatnonzero(np.abs(response - response[-1]) > 0.1 * size).max(initial=0) + 1
        own = max((settled - risen) / 1.3, 0.0)  # A lag goes from 63 % to 90 % in 1.3 τ.
        tau, delay = max(tau, own), max(delay, risen + 1 - own)
        ringing = max(ringing, _ringing((response[risen:] - response[-1]) / size), key=abs)
    gains = np.abs(late) if ramps.any() else sizes
    steepest = np.abs(slopes).max(axis=1)
    return Timing(float(tau), float(delay), bool(ramps.any()), gains, steepest, ringing)


def _ringing(tail: Array) -> complex:
    """By Prony's method, the complex pole of a response that swings about its end; or else 0."""
    if min(tail.max(), -tail.min()) < 0.03:
        return 0j
    pole = np.roots([1, *-np.linalg.lstsq(np.c_[tail[1:-1], tail[:-2]], tail[2:])[0]])[0]
    return complex(pole) if pole.imag and abs(pole) < 1 else 0j
