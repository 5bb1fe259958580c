"""What may be written to a plant, and what must stop a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isfinite
from numbers import Real
from typing import Any, Self

from sysid_workbench.control.limits import Ranges, checked_ranges
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.rigs.device import Device

Values = Mapping[str, float]


@dataclass(frozen=True)
class Safety:
    """The `limits` and the `safe` value of each input that may be written, the `trips` of any
    channels, and the time after which an unchanged output is `stale`. All are by name."""

    limits: Mapping[str, tuple[float, float]]
    safe: Values
    trips: Mapping[str, tuple[float, float]]
    stale: Values

    @classmethod
    def of(
        cls,
        device: Device,
        limits: Ranges,
        safe: Values | float | None,
        trips: Ranges,
        stale: Values | float | None,
    ) -> Self:
        """Returns the user's, checked. A simulator's ranges and present inputs fill any gaps."""
        usual = device.ranges if device.simulated else {}
        given = checked_ranges(limits) or {}
        require_channels(given, device.inputs, "limits", "input")
        pairs = _ends(dict.fromkeys(usual, (None, None)) | dict(given), usual)
        if not pairs:
            raise WorkbenchError(
                "Writing needs the limits of each input that may be written, as in "
                f'limits={{"{(*device.inputs, "valve")[0]}": (0, 10)}}.'
            )
        values = _numbers(safe, tuple(pairs), "safe", "input with limits")
        present = device.read() if device.simulated else {}
        for name, (low, high) in pairs.items():
            if not (isfinite(low) and isfinite(high) and low < high):
                raise WorkbenchError(f'The limits of "{name}" need a least and a higher most.')
            if name in device.read_only:
                raise WorkbenchError(f'The plant does not let this connection write "{name}".')
            least, most = device.ranges.get(name, (-inf, inf))
            if not device.simulated and (low < least or high > most):
                raise WorkbenchError(f'The rig takes "{name}" only from {least:g} to {most:g}.')
            if name in present:
                values.setdefault(name, min(max(present[name], low), high))
            if not low <= values.get(name, inf) <= high:
                raise WorkbenchError(
                    f'"{name}" needs a safe value within its limits of {low:g} to {high:g}: the '
                    "one to leave it at when a run ends or anything goes wrong."
                )
            if not low <= device.rounded(name, values[name], low, high) <= high:
                raise WorkbenchError(f'"{name}" can take no value from {low:g} to {high:g}.')
        watched = checked_ranges(trips, "trips") or {}
        require_channels(watched, device.inputs + device.outputs, "trips", "channel")
        times = _numbers(stale, device.outputs, "stale", "output")
        if not all(time > 0 for time in times.values()):
            raise WorkbenchError(f"stale is a time, and must be above 0, not {stale!r}.")
        return cls(pairs, values, _ends(watched, {}), times)

    def require(self, name: str, least: float, most: float) -> None:
        """Refuse values of the input `name`, from `least` to `most`, that may not be written."""
        if name not in self.limits:
            raise WorkbenchError(f'"{name}" has no limits on this rig, so it is never written.')
        low, high = self.limits[name]
        rounding = 1e-9 * (high - low)
        if not low - rounding <= least <= most <= high + rounding:
            raise WorkbenchError(
                f'"{name}" must stay within its limits of {low:g} to {high:g}, and would reach '
                f"{most if low <= least else least:g}. Nothing was written."
            )

    def tripped(self, values: Values) -> str:
        """Returns a sentence if one of these `values` is beyond its trip limit."""
        for name, (low, high) in self.trips.items():
            if (value := values.get(name, low)) < low or value > high:
                limit = low if value < low else high
                return f'"{name}" is at {value:.6g}, beyond its trip limit of {limit:g}.'
        return ""


def require_channels(given: Any, names: tuple[str, ...], label: str, role: str) -> None:
    for name in given:
        if name not in names:
            raise WorkbenchError(
                f'{label} names "{name}", which is no {role} of the rig. Those are: '
                f"{', '.join(names) or 'none'}."
            )


def _ends(
    given: Mapping[str, tuple[float | None, float | None]], usual: Mapping[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    def pair(name: str, low: float | None, high: float | None) -> tuple[float, float]:
        least, most = usual.get(name, (-inf, inf))
        return least if low is None else low, most if high is None else high

    return {name: pair(name, *ends) for name, ends in given.items()}


def _numbers(given: Any, names: tuple[str, ...], label: str, role: str) -> dict[str, float]:
    """By name. One number stands for all."""
    given = dict.fromkeys(names, given) if isinstance(given, Real) else given or {}
    if not (isinstance(given, Mapping) and all(isinstance(v, Real) for v in given.values())):
        raise WorkbenchError(f"{label} must be a number, or map names to numbers, not {given!r}.")
    require_channels(given, names, label, role)
    return {name: float(value) for name, value in given.items()}
