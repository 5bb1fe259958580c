"""Long tables, which have a row for each tag, time and value, as historians export them."""

import re
from dataclasses import replace

import numpy as np

from sysid_workbench.data.files.cells import Column, Parsed, plain
from sysid_workbench.data.files.clocks import Odds, clock_odds, whole_clock
from sysid_workbench.data.files.layout import UNITS_LABEL
from sysid_workbench.data.files.strays import counted
from sysid_workbench.data.limits import check_shape
from sysid_workbench.data.names import folded
from sysid_workbench.remedies import Caution

_TAG = re.compile(
    r".*name|tag.*|(?:variable|signal|channel|sensor|point|entity)(?:id)?|topic|field|key"
)
_VALUE = re.compile(r".*value|val|.*wert|reading|state")
_QUALITY = re.compile(r".*(?:quality|validity|status|flags?)")


def widened(parsed: Parsed) -> Parsed:
    """A long table with a column for each tag, which keeps its own times; any other as it is."""
    columns = [column for column in parsed.columns if column.cells.count()]
    if not (roles := _roles(columns)):
        return parsed
    tag, clock, value = roles
    check_shape(len(tag.cells) / tag.cells.nunique(), tag.cells.nunique(), "The table of tags")
    notes = [*parsed.notes, f'Each "{tag.name}" became a column of its "{value.name}".']
    for quality in _named(columns, _QUALITY):
        bad = quality.cells.astype("string").str.contains("bad", case=False, na=False)
        if bad.any():
            value = replace(value, cells=value.cells.astype(object).mask(bad, quality.cells))
        unusual = ~bad & (quality.cells != quality.cells.mode()[0]) & tag.cells.duplicated(False)
        if unusual.any():
            where = counted(quality.cells.index[unusual])
            notes.append(Caution(f'"{quality.name}" is unusual in {where}; the values were kept.'))

    signals, units = [], _named(columns, UNITS_LABEL)
    names = tag.cells.map({cell: plain(cell) for cell in tag.cells.dropna().unique()})
    groups = names.groupby(names, sort=False).indices
    order, end = np.concatenate(list(groups.values())), 0
    times, values = clock.cells.iloc[order], value.cells.iloc[order]
    for name, rows in groups.items():
        unit = plain(units[0].cells.iloc[rows[0]]) if units else value.unit
        signal = replace(value, name=str(name), unit=unit, heading="", aliases=())
        own = slice(end, end := end + len(rows))
        own_clock = replace(clock, cells=times.iloc[own])
        signals.append(replace(signal, cells=values.iloc[own], clock=own_clock))
    longest = max((signal.clock or clock for signal in signals), key=lambda own: len(own.cells))
    return replace(parsed, columns=[longest, *signals], notes=notes, empty_row=None)


def _roles(columns: list[Column]) -> tuple[Column, Column, Column] | None:
    """The tags, the clock and the values, if the table is a long one."""
    if len(columns) < 3 or len({len(column.cells) for column in columns}) > 1:
        return None
    aside = _named(columns, _QUALITY) + _named(columns, UNITS_LABEL)
    rest = [column for column in columns if column not in aside and not column.has_stamps]
    texts = _named(rest, _TAG) + [column for column in rest if not column.has_numbers]
    texts = [column for column in texts if column.cells.notna().mean() > 0.9]
    tags = [column for column in texts if 1 < column.cells.nunique() <= len(column.cells) / 2]
    if not tags:
        return None
    odds = {column: clock_odds(column) for column in columns}
    tag, clock = tags[0], max(columns, key=odds.__getitem__)
    numeric = [c for c in rest if c.has_numbers and c not in texts and odds[c] <= Odds.RISES]
    values = _named(numeric, _VALUE) or numeric
    if odds[clock] <= Odds.RISES or len(values) != 1:
        return None
    # A column of states is no tag: states last a while, and each time comes only once.
    clock = whole_clock(clock, columns)
    repeats = clock.cells.duplicated().mean() >= 0.25
    alternates = np.mean(np.diff(tag.cells.factorize()[0]) != 0) > 0.5
    called_so = _named([tag], _TAG) and _named(values, _VALUE)
    if repeats or (len(numeric) == 1 and not tag.has_numbers and (alternates or called_so)):
        return tag, clock, values[0]
    return None


def _named(columns: list[Column], pattern: re.Pattern[str]) -> list[Column]:
    return [column for column in columns if pattern.fullmatch(folded(column.name))]
