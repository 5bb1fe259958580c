"""A PID's settings in the forms that a PLC takes, and its margins."""

from collections.abc import Callable, Sequence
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
    return "reverse" if gains.i > 0 else "direct"


def in_form(gains: Gains, step: float, form: str, scale: float = 1.0) -> dict[str, float]:
    """Positive gains, times the `scale`, for a sample that lasts `step`. A series form has real
    zeros, and is NaN if these do not."""
    kp, ki, kd = (scale * abs(each) for each in (gains.p, gains.i / step, gains.d * step))
    if form == "parallel":
        return {"Kp": kp, "Ki": ki, "Kd": kd, "Tf": gains.filter * step}
    ti, td = kp / ki, kd / kp
    if form == "series":
        share = (1 + np.sqrt(max(1 - 4 * td / ti, 0))) / 2 if 4 * td <= ti * 1.001 else np.nan
        kp, ti, td = kp * share, ti * share, td / share
    return {"Kc": kp, "Ti": ti, "Td": td, "Tf": gains.filter * step}


def settings(
    loop: Loop, schedules: Sequence[Schedule], form: str, spans: Ranges, time_unit: str | None
) -> "pd.DataFrame":
    import pandas as pd

    if form not in FORMS:
        raise WorkbenchError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
    pairs = [(loop.model.inputs[s.input], loop.model.outputs[s.output]) for s in schedules]
    widths, units = _widths(loop, spans, pairs), loop.channels.units
    rows, (step, unit) = [], _clock(loop, time_unit)
    for each, (moved, held) in zip(schedules, pairs, strict=True):
        per = f"{units.get(moved) or moved} per {units.get(held) or held}"
        scale, per = (widths[held] / widths[moved], "% per %") if widths else (1.0, per)
        for level, *row in each.table.tolist():
            own: dict[str, Any] = in_form(Gains(*row), step, form, scale)
            if widths and "Kc" in own:
                own["band %"] = 100 / own["Kc"]
            named = {"input": moved, "output": held, "at": level, "action": action(Gains(*row))}
            rows.append(named | own | {"gain in": per, "time in": unit})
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


def _widths(loop: Loop, spans: Ranges, pairs: Sequence[tuple[str, str]]) -> dict[str, float]:
    given = checked_ranges(spans, "spans") or {}
    require_among(given, loop.model.inputs + loop.model.outputs, "spans", "channel")
    ends = {n: np.array(given.get(n, (None, None)), float) for pair in pairs for n in pair}
    if given and (lacking := [n for n, pair in ends.items() if not np.isfinite(pair).all()]):
        raise WorkbenchError(
            f"A gain in per cent needs both ends of the span of: {', '.join(lacking)}."
        )
    return {name: float(high - low) for name, (low, high) in ends.items()} if given else {}


def _clock(loop: Loop, wanted: str | None) -> tuple[float, str]:
    """The length of a sample, and its unit."""
    own = loop.time_unit
    if wanted is None or wanted == own:
        return loop.step, own or "the log's unit"
    if not (isinstance(wanted, str) and (seconds := seconds_in(wanted))):
        raise WorkbenchError(f'time_unit must be one such as "s", "min" or "h", not {wanted!r}.')
    if not (given := seconds_in(own)):
        raise WorkbenchError(
            f"The model's times cannot be given in {wanted}, since its log states no unit of time. "
            'Fit it to data with a sample time and a unit, as in units={"time": "s"}.'
        )
    return loop.step * given / seconds, wanted
