"""A PID's settings in the forms that a PLC takes, and its margins."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.analysis.realisation import Matrices
from sysid_workbench.control.limits import Ranges, checked_ranges, require_among
from sysid_workbench.control.loop import Loop, OperatingPoint
from sysid_workbench.control.margins import Linear, Margins, margin_table, margins
from sysid_workbench.control.pid.law import Schedule
from sysid_workbench.control.pid.simc import Gains
from sysid_workbench.control.trim import Trim
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import WorkbenchError

if TYPE_CHECKING:
    import pandas as pd

FORMS = ("ideal", "parallel", "series")


def action(gains: Gains) -> str:
    """As PLCs name it: under direct action, the input rises when the measurement does."""
    return "reverse" if (gains.i or gains.p) > 0 else "direct"


def in_form(gains: Gains, step: float, form: str, scale: float = 1.0) -> dict[str, float]:
    """Positive gains, times the `scale`, for a sample that lasts `step`. A series form has real
    zeros, and is NaN if these do not."""
    kp, ki, kd = (scale * abs(each) for each in (gains.p, gains.i / step, gains.d * step))
    if form == "parallel":
        return {"Kp": kp, "Ki": ki, "Kd": kd, "Tf": gains.filter * step}
    ti, td = kp / ki if ki else np.inf, kd / kp
    if form == "series":
        share = (1 + np.sqrt(max(1 - 4 * td / ti, 0))) / 2 if 4 * td <= ti * 1.001 else np.nan
        kp, ti, td = kp * share, ti * share, td / share
    return {"Kc": kp, "Ti": ti, "Td": td, "Tf": gains.filter * step}


def settings(
    loop: Loop, schedules: Sequence[Schedule], form: str, spans: Ranges, time_unit: str | None
) -> "pd.DataFrame":
    inputs, outputs = loop.model.inputs, loop.model.outputs
    require_among(checked_ranges(spans, "spans"), inputs + outputs, "spans", "channel")
    loops = [
        ({"input": inputs[each.input], "output": outputs[each.output], "at": level}, Gains(*row))
        for each in schedules
        for level, *row in each.table.tolist()
    ]
    units = {**loop.channels.units, "time": loop.time_unit}
    return for_plc(loops, loop.step, units, form, spans, time_unit)


def for_plc(
    loops: Sequence[tuple[dict[str, Any], Gains]],
    step: float,
    units: Mapping[str, str],
    form: str,
    spans: Ranges,
    time_unit: str | None,
) -> "pd.DataFrame":
    """A row for each of the `loops`: its first cells, with its "input" and "output", and its gains
    for this `step`."""
    import pandas as pd

    if form not in FORMS:
        raise WorkbenchError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
    widths = _widths(spans, [named[side] for named, _ in loops for side in ("input", "output")])
    rows, (step, unit) = [], _clock(step, units.get("time", ""), time_unit)
    for named, gains in loops:
        moved, held = named["input"], named["output"]
        per = f"{units.get(moved) or moved} per {units.get(held) or held}"
        scale, per = (widths[held] / widths[moved], "% per %") if widths else (1.0, per)
        own: dict[str, Any] = in_form(gains, step, form, scale)
        if widths and "Kc" in own:
            own["band %"] = 100 / own["Kc"]
        rows.append(named | {"action": action(gains)} | own | {"gain in": per, "time in": unit})
    return pd.DataFrame(rows)


def margins_at(schedules: Sequence[Schedule], y: Any) -> Callable[[Matrices], list[Margins]]:
    """Each loop's margins with the gains at the outputs `y`, as a function of the plant."""
    gains = Gains(*np.transpose([each.at(y[each.output]) for each in schedules])).linear()
    pairs = [each.input for each in schedules], [each.output for each in schedules]
    return lambda matrices: margins(Linear.plant(matrices, *pairs), gains)


@lru_cache(4)
def margins_of(loop: Loop, schedules: tuple[Schedule, ...]) -> "pd.DataFrame":
    outputs = [each.output for each in schedules]

    def at(point: OperatingPoint, output: int) -> Callable[[Trim], Margins]:
        on = margins_at(schedules, point.y)
        return lambda plant: on(plant.matrices())[outputs.index(output)]

    return margin_table(loop, outputs, at)


def _widths(spans: Ranges, names: Sequence[str]) -> dict[str, float]:
    given = checked_ranges(spans, "spans") or {}
    ends = {n: np.array(given.get(n, (None, None)), float) for n in names}
    if given and (lacking := [n for n, pair in ends.items() if not np.isfinite(pair).all()]):
        raise WorkbenchError(
            f"A gain in per cent needs both ends of the span of: {', '.join(lacking)}."
        )
    return {name: float(high - low) for name, (low, high) in ends.items()} if given else {}


def _clock(step: float, own: str, wanted: str | None) -> tuple[float, str]:
    """The length of a sample, and its unit."""
    if wanted is None or wanted == own:
        return step, own or "the log's unit"
    if not (isinstance(wanted, str) and (seconds := seconds_in(wanted))):
        raise WorkbenchError(f'time_unit must be one such as "s", "min" or "h", not {wanted!r}.')
    if not (given := seconds_in(own)):
        raise WorkbenchError(
            f"The model's times cannot be given in {wanted}, since its log states no unit of time. "
            'Fit it to data with a sample time and a unit, as in units={"time": "s"}.'
        )
    return step * given / seconds, wanted
