"""The settings of model predictive control, and their defaults from the model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sysid_workbench.control.controller import MAX_AHEAD
from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.margins import (
    Linear,
    Margins,
    margin_doubts,
    margin_sentence,
    margin_table,
)
from sysid_workbench.control.mpc.law import PredictiveLaw
from sysid_workbench.control.mpc.robustness import RUNGS, Rung, least_detuning, margins_on
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.control.trim import Trim
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.model import Model
from sysid_workbench.registry.settings import setting

if TYPE_CHECKING:
    import pandas as pd

MAX_HORIZON = MAX_AHEAD
DRIFT = 0.03
"""In calm, a load may wander by so many deviations of the noise in a sample."""
LONGEST_UNASKED = 300
"""Beyond the dead time, the default horizon has at most so many samples."""

_Key = tuple[int | None, int, tuple[tuple[str, float], ...], float | None]
"""The horizon, moves, weights and alertness: all that the margins depend on."""


@dataclass(frozen=True, kw_only=True)
class MPC(ControllerRecipe):
    """Plans the inputs over a horizon with the whole nonlinear model, and leaves no offset.

    At each sample it lowers ``Σ (weight·(y - setpoint))² + Σ (weight·Δu)²``. The limits of the
    inputs are hard, and those of the outputs soft.
    """

    name: ClassVar[str] = "mpc"
    title: ClassVar[str] = "MPC"
    preview: bool = setting(
        False,
        label="Look ahead",
        help="In a trial or on a rig, tell it the coming setpoints, and a trial's disturbances.",
    )
    horizon: int | None = setting(
        None,
        advanced=True,
        label="Horizon, in samples",
        help="The samples to plan over; by default until the model settles.",
    )
    moves: int = setting(
        10,
        at_least=1,
        at_most=200,
        advanced=True,
        label="Moves in a plan",
        help="The points at which each input's plan may bend. They are closest at its start.",
    )
    weights: Mapping[str, float] | None = setting(
        None,
        advanced=True,
        help="By name, the weight of an output's error or of an input's change, for each unit.",
    )
    alertness: float | None = setting(
        None,
        advanced=True,
        help="How far the estimate of a load may jump in a sample, in deviations of the noise.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        horizon: Any = self.horizon
        if not (
            horizon is None or (isinstance(horizon, Integral) and 1 <= int(horizon) <= MAX_HORIZON)
        ):
            raise WorkbenchError(
                f"horizon must be a whole number from 1 to {MAX_HORIZON}, not {horizon!r}."
            )
        weights: Any = {} if self.weights is None else self.weights
        if not isinstance(weights, Mapping) or not all(
            isinstance(w, Real) and 0 < float(w) < np.inf for w in weights.values()
        ):
            raise WorkbenchError(
                f'weights must map names to numbers above 0, as in {{"level": 2}}, not {weights!r}.'
            )
        alertness: Any = self.alertness
        if not (
            alertness is None or (isinstance(alertness, Real) and 0 < float(alertness) < np.inf)
        ):
            raise WorkbenchError(f"alertness must be a number above 0, not {alertness!r}.")
        vars(self).update(
            horizon=horizon and int(horizon),
            weights={str(n): float(w) for n, w in weights.items()} or None,
        )

    def tune(self, loop: Loop) -> "MPC":
        """Returns a copy with the horizon and every weight for this `loop`.

        An input's weight grows with its effect and with the plant's lag, so that one speed means
        about the same on any plant.
        """
        (u, y), (delay, lag, settling) = (loop.channels.u, loop.channels.y), loop.response_times
        names = [u.names[j] for j in loop.moved], [y.names[i] for i in loop.controlled]
        for name in (given := self.weights or {}).keys() - {*names[0], *names[1]}:
            raise WorkbenchError(f'weights names "{name}", which is neither moved nor controlled.')
        weights = {
            name: given.get(name, 1 / std)
            for name, std in zip(names[1], y.std[loop.controlled].tolist(), strict=True)
        }
        effects = np.abs(loop.step_responses[: lag + 1]).max(axis=0)[
            np.ix_(loop.controlled, loop.moved)
        ]
        sizes = np.linalg.norm(effects.T * list(weights.values()), axis=1) * u.std[loop.moved]
        sizes = np.maximum(sizes, 0.1 * sizes.max() + 1e-6) / u.std[loop.moved]
        factor = (0.03 + 0.005 * lag) * 100 ** (0.5 - self.speed)
        usual = min(max(settling, delay + 10), delay + LONGEST_UNASKED, MAX_HORIZON)
        longer = dict.fromkeys(min(usual * times, MAX_HORIZON) for times in (1, 4, 16))

        def tuned(horizon: int, caution: float, alertness: float) -> "MPC":
            own = dict(zip(names[0], (caution * factor * sizes).tolist(), strict=True))
            return replace(
                self,
                horizon=horizon,
                weights={**weights, **own, **given},
                alertness=self.alertness or alertness,
            )

        def on(horizon: int, rung: Rung, point: OperatingPoint) -> Callable[[Trim], Margins]:
            return _margins_at(loop, tuned(horizon, *rung)._key, point)

        def is_stable(horizon: int) -> bool:
            """A plan that ends during an inverse response leads away from the setpoint."""
            margins = on(horizon, RUNGS[len(RUNGS) // 2], loop.nominal)
            return margins(loop.nominal.trims[0]).peak < np.inf

        horizon = self.horizon or next(filter(is_stable, longer), usual)
        return tuned(horizon, *least_detuning(loop, self.speed, partial(on, horizon)))

    @property
    def coast(self) -> int:
        """With no reading, it goes on by its model for so many samples."""
        return self.horizon or 1

    def doubts(self, loop: Loop) -> list[str]:
        """Returns notes if the horizon ends before this `loop` answers, or a model upsets it."""
        notes = margin_doubts(self.margins(loop))
        if (self.horizon or 0) <= (delay := loop.response_times[0]):
            notes.append(
                f"The horizon of {self.horizon} samples ends before the plant answers, after "
                f"{delay}."
            )
        return notes

    def margins(self, loop: Loop) -> "pd.DataFrame":
        """Returns the margins at each operating point of this `loop`, at its most alert."""
        return _margins(loop, self._key).copy()

    def law(self, loop: Loop) -> PredictiveLaw:
        """Returns a new running law for this `loop`."""
        alertness = self.alertness or 1.0
        return self._law(loop, (min(DRIFT, alertness / 3), alertness), loop.models, 1.0)

    def sentences(self, loop: Loop) -> list[str]:
        """Returns the horizon, the weights and the margins on this `loop`."""
        weights = ", ".join(f"{name} {weight:.3g}" for name, weight in (self.weights or {}).items())
        return [
            f"It plans {self.horizon} samples ahead. Weights: {weights}. Alertness: "
            f"{self.alertness:g}.",
            margin_sentence(loop, self.margins(loop)),
        ]

    @property
    def _key(self) -> _Key:
        return self.horizon, self.moves, tuple((self.weights or {}).items()), self.alertness

    def _linearised(self, loop: Loop, point: OperatingPoint) -> Linear:
        """At its most alert, its filter takes every sample for one in which a load may jump."""
        model = loop.model_of(point.trims[0])
        law = self._law(loop, (self.alertness or 1.0, 0.0), [model], 1e-3)
        return law.linearised(point.trims[0])

    def _law(
        self, loop: Loop, drift: tuple[float, float], models: list[Model], quiet: float
    ) -> PredictiveLaw:
        weights = self.weights or {}
        return PredictiveLaw(loop, self.coast, self.moves, weights, drift, models, quiet)


@lru_cache(4)
def _margins(loop: Loop, key: _Key) -> "pd.DataFrame":
    def at(point: OperatingPoint, output: int) -> Callable[[Trim], Margins]:
        return _margins_at(loop, key, loop.nominal if loop.is_linear else point)

    return margin_table(loop, loop.controlled.tolist(), at)


@lru_cache(32)
def _margins_at(loop: Loop, key: _Key, point: OperatingPoint) -> Callable[[Trim], Margins]:
    """Those on any plant, of the law as it is at this point. The table reuses the tuning's."""
    horizon, moves, weights, alertness = key
    tuned = MPC(horizon=horizon, moves=moves, weights=dict(weights), alertness=alertness)
    return cache(partial(margins_on, loop, tuned._linearised(loop, point)))
