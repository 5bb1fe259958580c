"""From the rows of a text file or a sheet to named columns."""

from collections import Counter

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column, Parsed, is_value
from sysid_workbench.data.files.layout import UNITS_LABEL, Layout, Row
from sysid_workbench.data.files.stated import mention_of_step, settings_in, stated_step
from sysid_workbench.data.files.strays import stray_notes
from sysid_workbench.data.names import split_unit
from sysid_workbench.data.units import UNIT
from sysid_workbench.errors import WorkbenchError


def name_columns(
    body: pd.DataFrame,
    layout: Layout,
    strays: dict[int, str],
    decimal: str | None,
    usual_decimal: str = ".",
) -> Parsed:
    """The columns of the rows of data, without the `strays`."""
    notes = [] if layout.names else ["No header was found, so columns go by their position."]
    breaks = body.index[:-1][np.diff(body.index) > 1]
    body = body.drop(list(strays)) if strays else body
    if body.empty:
        raise WorkbenchError("The file has no rows of data.")
    # A setting may also stand among the names, or under its name beside the units.
    beside = [f"{n} {cell}" for n, cell in zip(layout.names, layout.units, strict=False)]
    among = [name for name in layout.names if "=" in name]
    settings = [*settings_in(layout.preamble), *among, *beside]
    step = stated_step(settings, usual_decimal)

    headings = {i: name.lstrip("#% ") or name for i, name in enumerate(layout.names) if name}
    used = [i for i in range(body.shape[1]) if i in headings or body[i].notna().any()]
    parts = {i: split_unit(heading) for i, heading in headings.items()}
    counts = Counter(name for name, _ in parts.values())
    columns = []
    # Empty margins are dropped, but an empty column inside the table keeps its position.
    for position, i in enumerate(range(min(used, default=0), max(used, default=0) + 1)):
        name, unit = parts.get(i, (f"column {position}", ""))
        if counts[name] > 1:  # As in "T (top)" and "T (low)".
            name, unit = headings[i], unit if UNIT.fullmatch(unit) else ""
        aliases = tuple(row[i] for row in layout.header if i < len(row) and row[i])
        unit = (unit or _unit(layout.units, i)).strip("-")
        heading = headings.get(i, name)
        columns.append(
            Column(name, unit, body[i], heading, aliases, decimal, usual_decimal, step=step)
        )
    empty_row = int(breaks[0]) + 1 if len(breaks) else None
    unread = "" if step else mention_of_step(settings_in(layout.preamble))
    return Parsed(columns, notes + stray_notes(strays), empty_row=empty_row, unread_step=unread)


def _unit(units: Row, position: int) -> str:
    cell = units[position] if position < len(units) else ""
    return "" if is_value(cell) or UNITS_LABEL.fullmatch(cell) else cell.strip("[]()")
