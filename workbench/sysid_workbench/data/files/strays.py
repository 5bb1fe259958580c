"""Rows among the data that are no samples: repeated headers, messages, totals and footers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column, is_value, is_word, plain, without_suffix
from sysid_workbench.data.files.clocks import Odds, clock_odds
from sysid_workbench.data.files.layout import STATISTIC, Layout
from sysid_workbench.remedies import Caution

REPEATED, TEXT, CUT = "the header again", "text and no sample", "a line that was cut short"
Rows: TypeAlias = "Sequence[int] | np.ndarray | pd.Index[Any]"
_TOTAL = "a summary of the other rows"


def find_strays(body: pd.DataFrame, layout: Layout) -> dict[int, str]:
    """What each row that is no sample holds instead."""
    if body.empty:
        return {}
    lead, measured = lead_column(body, layout), layout.measured
    labels = {next(filter(None, row), "") for row in layout.preamble}
    timed, strays = clock_odds(lead) > Odds.RISES, {}
    worded = body.loc[_worded(lead)]
    for number, *row in worded.itertuples():
        cells = [plain(cell) for cell in row]
        # A status word stands in for a number, and so leaves its row whole.
        whole = all(cells[i] for i in measured) and not any(
            cells[max(len(layout.names), measured[-1] + 1) :]
        )
        if next(filter(None, cells)) in labels:
            strays[number] = REPEATED
        elif STATISTIC.fullmatch(cells[measured[0]]):
            strays[number] = _TOTAL
        elif timed or cells[measured[0]].endswith(":") or not (whole or any(map(is_value, cells))):
            strays[number] = TEXT
    # A footer may begin in a column of labels.
    totals = not any(STATISTIC.fullmatch(plain(cell)) for cell in body.iloc[0])
    for number, *row in body.iloc[:-50:-1].itertuples():
        cells = [plain(cell) for cell in row]
        if totals and any(map(STATISTIC.fullmatch, cells[: measured[0] + 1])):
            strays[number] = _TOTAL
        elif any(cells[: measured[0]]) and not any(cells[i] for i in measured):
            strays[number] = TEXT
        elif number in worded.index and (worded[measured[0]] == row[measured[0]]).sum() == 1:
            strays.setdefault(number, TEXT)  # A status word would have been seen before.
        elif number not in strays:
            break
    return strays


def lead_column(body: pd.DataFrame, layout: Layout) -> Column:
    """The first column of values."""
    at = layout.measured[0]
    return Column(layout.names[at] if at < len(layout.names) else "", "", body[at])


def stray_notes(strays: dict[int, str]) -> list[str]:
    """A note for each kind of row that was left out. A total surprises nobody."""
    notes: list[str] = []
    for kind in dict.fromkeys(strays.values()):
        rows = sorted(row for row in strays if strays[row] == kind)
        note = left_out(kind, rows)
        notes.append(note if kind == _TOTAL else Caution(note))
    return notes


def left_out(what: str, rows: "Rows") -> str:
    they = "it was" if len(rows) == 1 else "they were"
    return f"The file has {what} in {counted(rows)}; {they} left out."


def counted(rows: "Rows") -> str:
    return (
        f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows, the first being row {rows[0]}"
    )


def _worded(column: Column) -> "pd.Index[int]":
    """The rows in which a column holds a word."""
    if column.cells.dtype.kind in "fiubMm":
        return column.cells.index[:0]
    cells = column.cells.dropna().astype(str)
    # Nearly every cell begins with a sign or a digit, which sort between these two.
    doubtful = cells[(cells < "+") | (cells >= ":")]
    words = [c for c in doubtful.unique() if is_word(without_suffix(plain(c), column.suffix))]
    return doubtful.index[doubtful.isin(words)]
