"""Long tables, which have a row for each tag, time and value, as historians export them."""

import re
from dataclasses import replace

from sysid_workbench.data.files.cells import Column, Parsed, plain
from sysid_workbench.data.files.clocks import Odds, clock_odds, whole_clock
from sysid_workbench.data.files.layout import UNITS_LABEL
from sysid_workbench.data.files.strays import counted
from sysid_workbench.data.limits import check_shape
from sysid_workbench.data.names import folded
from sysid_workbench.remedies import Caution

_TAG = re.compile(r".*name|tag.*|(?:variable|signal|channel|sensor|point)(?:id)?|topic|field|key")
_VALUE = re.compile(r".*value|val|.*wert|reading")
_QUALITY = re.compile(r".*(?:quality|validity|status|flags?)")


def widened(parsed: Parsed) -> Parsed:
    """A long table with a column for each tag, which keeps its own times; any other as it is."""
    columns = [column for column in parsed.columns if column.cells.count()]
    if len(columns) < 3 or len({len(column.cells) for column in columns}) > 1:
        return parsed
    qualities = _named(columns, _QUALITY)
    units = _named(columns, UNITS_LABEL)
    rest = [c for c in columns if c not in qualities + units and not c.has_stamps]
    tags = _named(rest, _TAG) + [c for c in rest if not c.has_numbers]
    if not tags:
        return parsed
    odds = {column: clock_odds(column) for column in columns}
    clock = max(columns, key=odds.__getitem__)
    numeric = [c for c in rest if c.has_numbers and c not in tags and odds[c] <= Odds.RISES]
    tag = next((c for c in tags if 1 < c.cells.nunique() <= c.cells.count() / 2), None)
    values = _named(numeric, _VALUE) or numeric
    if tag is None or odds[clock] <= Odds.RISES or len(values) != 1 or not tag.cells.notna().all():
        return parsed
    # A table of several signals and a column of states has each time only once.
    clock = whole_clock(clock, columns)
    if (len(numeric) > 1 or tag.has_numbers) and 4 * clock.cells.duplicated().sum() < len(
        clock.cells
    ):
        return parsed
    check_shape(1, tag.cells.nunique(), "With a column for each tag, the table")

    value, notes = values[0], [f'Each "{tag.name}" became a column of its "{values[0].name}".']
    for quality in qualities:
        bad = quality.cells.astype("string").str.contains("bad", case=False, na=False)
        value = (
            replace(value, cells=value.cells.astype(object).mask(bad, quality.cells))
            if bad.any()
            else value
        )
        unusual = ~bad & (quality.cells != quality.cells.mode()[0]) & tag.cells.duplicated(False)
        if len(odd := quality.cells.index[unusual]):
            cause = f'"{quality.name}" is not as usual in {counted(odd)}; the values were kept.'
            notes.append(Caution(cause))
    signals, names = [], {cell: plain(cell) for cell in tag.cells.unique()}
    for name, rows in tag.cells.groupby(tag.cells.map(names), sort=False).indices.items():
        own = replace(clock, cells=clock.cells.iloc[rows])
        unit = plain(units[0].cells.iloc[rows[0]]) if units else value.unit
        cells = value.cells.iloc[rows]
        signals.append(
            replace(
                value, name=str(name), unit=unit, cells=cells, heading="", aliases=(), clock=own
            )
        )
    longest = max((signal.clock or clock for signal in signals), key=lambda own: len(own.cells))
    return replace(parsed, columns=[longest, *signals], notes=parsed.notes + notes, empty_row=None)


def _named(columns: list[Column], pattern: re.Pattern[str]) -> list[Column]:
    return [column for column in columns if pattern.fullmatch(folded(column.name))]
