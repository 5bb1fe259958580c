"""A loop's present and proposed PID settings, and how each does on a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.control.limits import Ranges
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.margins import Linear, Margins, margins
from sysid_workbench.control.pid import PID, tables
from sysid_workbench.control.pid.simc import Gains
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

SPEEDS = (0.4, 0.25, 0.1, 0.0)
WORST_PEAK = 2.0
"""A proposal keeps Ms under this on every model that the history allows."""


@dataclass(frozen=True)
class Tuning:
    """A PID in the ideal form, ``Kc·(1 + 1/(Ti·s) + Td·s/(1 + Tf·s))``.

    Attributes
    ----------
    Kc : the gain, above 0, in the input's unit for each unit of the output
    Ti, Td, Tf : times in the log's unit. Ti is infinite with no integral action
    action : "reverse" if the input falls when the measurement rises, or else "direct"
    weight : the share of a setpoint's step that the proportional term acts on
    channels, units : the names of the loop's input and output, and the log's units
    """

    Kc: float
    Ti: float = np.inf
    Td: float = 0.0
    Tf: float = 0.0
    action: str = "reverse"
    weight: float = 1.0
    channels: tuple[str, str] = field(default=("input", "output"), repr=False)
    units: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        for name in ("Kc", "Ti", "Td", "Tf", "weight"):
            value, positive = getattr(self, name), name in ("Kc", "Ti")
            sound = isinstance(value, Real) and (float(value) > 0 or (value == 0 and not positive))
            if not sound or (name != "Ti" and np.isinf(value)):
                least = "above 0" if positive else "of at least 0"
                hint = ' For the other sign, give action="direct".' * (name == "Kc")
                raise WorkbenchError(f"{name} must be a number {least}, not {value!r}.{hint}")
        if self.action not in ("reverse", "direct"):
            raise WorkbenchError(f'action must be "reverse" or "direct", not {self.action!r}.')

    def __str__(self) -> str:
        names = ["Kc", *["Ti"] * (self.Ti < np.inf), *["Td", "Tf"] * (self.Td > 0)]
        numbers = ", ".join(f"{name} = {float(f'{getattr(self, name):.3g}'):g}" for name in names)
        return f"{numbers}, {self.action} action"

    @classmethod
    def given(cls, settings: "Tuning | Mapping[str, Any]", action: str) -> "Tuning":
        """Returns that of these `settings`, with this `action` unless they name one."""
        if isinstance(settings, Tuning):
            return settings
        try:
            return cls(**{"action": action, **settings})
        except TypeError as error:
            raise WorkbenchError(
                'Give a tuning as in {"Kc": 2, "Ti": 60}, with any "Td", "Tf", "action" and '
                f'"weight", and not as {settings!r}.'
            ) from error

    @classmethod
    def of(cls, gains: Gains, step: float) -> "Tuning":
        """Returns that of the `gains` of a controller that runs with this `step`."""
        own = {name: float(x) for name, x in tables.in_form(gains, step, "ideal").items()}
        return cls(own["Kc"], own["Ti"], own["Td"], own["Tf"], tables.action(gains))

    def settings(
        self, form: str = "ideal", spans: Ranges = None, time_unit: str | None = None
    ) -> "pd.DataFrame":
        """Returns it in a `form`, and for any `spans` and `time_unit`, as a controller's does."""
        named = dict(zip(("input", "output"), self.channels, strict=True))
        return tables.for_plc([(named, self.gains(1.0))], 1.0, self.units, form, spans, time_unit)

    @property
    def sign(self) -> float:
        """That of the gain of a plant which it can control."""
        return 1.0 if self.action == "reverse" else -1.0

    def gains(self, step: float) -> Gains:
        """Returns those of a controller that runs with this `step`."""
        p = self.sign * self.Kc
        return Gains(p, p * step / self.Ti, p * self.Td / step, self.Tf / step)

    def polynomials(self, step: float) -> tuple[Array, Array, Array]:
        """Returns R, S and D of ``D·u = R·r - S·y`` for this `step`, in powers of the shift."""
        (p, i, d, lag), change = self.gains(step), np.array([1.0, -1.0])
        slow = np.array([1 + lag, -lag])
        above = (np.convolve(share * p * change + [i, 0.0], slow) for share in (self.weight, 1.0))
        return next(above), next(above) + d * np.convolve(change, change), np.convolve(change, slow)


def margins_of(tuning: Tuning, loop: Loop) -> tuple[Margins, Margins]:
    """On the loop's model, and the worst on all that are plausible."""
    controller = tuning.gains(loop.step).linear()
    plants = (Linear.plant(trim.matrices(), [0], [0]) for trim in loop.plants(loop.nominal))
    found = [margins(plant, controller)[0] for plant in plants]
    return found[0], Margins.worst(found)


def proposal(loop: Loop, present: Tuning | None, rivals: Sequence[Loop] = ()) -> Tuning | None:
    """The fastest tuning by the SIMC rule that is safe on every plausible model, if one is.

    It has a derivative term only if the `present` one has. It must be safe on any `rivals` too.
    """
    for speed in SPEEDS:
        recipe = PID(speed=speed, derivative=bool(present and present.Td)).tune(loop)
        tuning = Tuning.of(recipe.schedules[0].at(loop.nominal.y[0]), loop.step)
        if all(margins_of(tuning, own)[1].peak <= WORST_PEAK for own in (loop, *rivals)):
            return replace(tuning, weight=present.weight) if present else tuning
    return None


def replayed(tuning: Tuning, model: Model, r: Array, u: Array, y: Array) -> tuple[Array, Array]:
    """The output and the input if this tuning had met the logged upsets, with no limits.

    The upsets are what the process model leaves of y under u.
    """
    from scipy.signal import lfilter

    assert model.posterior
    path, scale = model.posterior.best[0], model.channels.y.std[0] / model.channels.u.std[0]
    upsets = y - y[0] - scale * path.respond(u - u[0])[0]
    taps = scale * np.array([path.gain[0], path.lead[0]]) @ path.numerators[0]
    above, below = (
        np.append(np.zeros(max(1 + int(path.delay[0] // 1), 1)), taps),
        path.denominator[0],
    )
    of_r, of_y, own = tuning.polynomials(model.sample_time or 1.0)
    closed, open_loop = np.convolve(above, of_y), np.convolve(below, own)
    closed[: len(open_loop)] += open_loop
    output = lfilter(open_loop, closed, upsets) + lfilter(
        np.convolve(above, of_r), closed, r - y[0]
    )
    return y[0] + output, u[0] + lfilter(of_r, own, r - y[0]) - lfilter(of_y, own, output)
