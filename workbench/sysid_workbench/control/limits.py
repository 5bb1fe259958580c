"""Limits on the level and the rate of channels, as users give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.channels import Channels, Scale

Ranges = Mapping[str, tuple[float | None, float | None]] | None
Rates = Mapping[str, float] | None

MARGIN = 0.1
"""A model is trusted this share of its training range beyond either end."""


def checked_ranges(given: Any, label: str = "limits") -> Ranges:
    """Pairs of plain numbers by name. None leaves an end at its default."""
    if given is None:
        return None
    try:
        pairs = {
            str(name): (None if low is None else float(low), None if high is None else float(high))
            for name, (low, high) in given.items()
        }
        if all(_end(low, -np.inf) < _end(high, np.inf) for low, high in pairs.values()):
            return pairs or None
    except (AttributeError, TypeError, ValueError):
        pass
    raise WorkbenchError(
        f'{label} must map names to a rising pair of numbers, as in {{"pump": (0, 10)}}, '
        f"not {given!r}."
    )


def checked_rates(given: Any) -> Rates:
    if given is None:
        return None
    try:
        rates = {str(name): float(rate) for name, rate in given.items()}
        if all(rate > 0 for rate in rates.values()):
            return rates or None
    except (AttributeError, TypeError, ValueError):
        pass
    raise WorkbenchError(
        f'rates must map inputs to a number above 0, as in {{"pump": 0.5}}, not {given!r}.'
    )


def checked_names(given: Any, label: str) -> tuple[str, ...] | None:
    names = (given,) if isinstance(given, str) else given
    if names is None or (isinstance(names, Sequence) and all(isinstance(n, str) for n in names)):
        return tuple(dict.fromkeys(names or ())) or None
    raise WorkbenchError(f"{label} must be the names of channels, not {given!r}.")


def require_among(given: Any, names: Sequence[str], label: str, role: str) -> None:
    for name in given or ():
        if name not in names:
            raise WorkbenchError(
                f'{label} names "{name}", which is no {role} of the model. Those are: '
                f"{', '.join(names)}."
            )


@dataclass(frozen=True, eq=False)
class Limits:
    """In the user's units. `low`, `high` and `move`, the largest change in a sample, have the shape
    (inputs,), and `y_low` and `y_high` the shape (outputs,). `given`, shape (2, inputs), says which
    of `low` and `high` the user gave."""

    low: Array
    high: Array
    move: Array
    y_low: Array
    y_high: Array
    given: Any

    @classmethod
    def of(
        cls,
        channels: Channels,
        limits: Ranges,
        rates: Rates,
        step: float,
        output_margin: float = np.inf,
    ) -> Self:
        """Returns the `limits` and `rates` of these `channels`, for a time `step`.

        By default, inputs keep to their training range, and outputs to theirs, widened by the share
        `output_margin`.
        """
        u, y, limits = channels.u, channels.y, limits or {}
        require_among(limits, u.names + y.names, "limits", "channel")
        require_among(rates, u.names, "rates", "input")
        move = step * np.array([(rates or {}).get(name, np.inf) for name in u.names])
        given = [[limits.get(n, (None, None))[end] is not None for n in u.names] for end in (0, 1)]
        return cls(*_ends(u, limits, 0.0), move, *_ends(y, limits, output_margin), np.array(given))

    def sentences(
        self, channels: Channels, moved: Sequence[int], outputs: bool = True
    ) -> list[str]:
        """Returns every limit in force on these `channels`, of whose inputs some are `moved`.

        Those of the `outputs` may be left out.
        """
        lines = []
        for j in moved:
            ends = self.low[j], self.high[j]
            line = f"{channels.u.names[j]} {_staying(*ends)}"
            if self.move[j] < np.inf:
                line += f", and moves by at most {self.move[j]:.4g} in a sample"
            unasked = np.isfinite(ends) & ~self.given[:, j]
            if unasked.all():
                line += ". No limits were given, so that is the range in its log"
            elif unasked.any():
                end, extreme = ("lower", "least") if unasked[0] else ("upper", "most")
                line += f". No {end} limit was given, so that is the {extreme} in its log"
            lines.append(f"{line}.")
        for name, low, high in zip(channels.y.names, self.y_low, self.y_high, strict=True):
            if outputs and np.isfinite([low, high]).any():
                lines.append(f"{name} {_staying(low, high)}, as a soft limit.")
        return lines

    def beyond_training(self, scale: Scale) -> list[str]:
        """Returns a note for each input of this `scale` that may go far outside its range."""
        slack = MARGIN * (scale.high - scale.low)
        return [
            f'The limits let "{scale.names[j]}" leave its training range of {scale.low[j]:.4g} to '
            f"{scale.high[j]:.4g}, where the model has seen nothing."
            for j in np.flatnonzero(
                (self.low < scale.low - slack) | (self.high > scale.high + slack)
            )
        ]


def _staying(low: float, high: float) -> str:
    if np.isfinite([low, high]).all():
        return f"stays within {low:.4g} to {high:.4g}"
    if np.isfinite([low, high]).any():
        return f"stays above {low:.4g}" if high == np.inf else f"stays below {high:.4g}"
    return "has no limit"


def _ends(scale: Scale, limits: Mapping[str, Any], margin: float) -> tuple[Array, Array]:
    slack = margin * (scale.across(1) - scale.across(0)) if margin < np.inf else margin
    low, high = scale.low - slack, scale.high + slack
    for j, name in enumerate(scale.names):
        if name in limits:
            low[j], high[j] = _end(limits[name][0], low[j]), _end(limits[name][1], high[j])
            if not low[j] < high[j]:
                raise WorkbenchError(
                    f'The limit of "{name}" leaves nothing of its training range, '
                    f"{scale.low[j]:.4g} to {scale.high[j]:.4g}. Give both ends."
                )
    return low, high


def _end(given: float | None, default: float) -> float:
    return default if given is None else given
