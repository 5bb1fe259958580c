"""Pairing by time the columns for which a file states a start and a step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Caution, Message


def paired_by_time(
    columns: list[Column], clocks: Sequence[Column]
) -> tuple[list[Column], Sequence[Column], list[str]]:
    """The columns and their clocks within the stretch of time that all of them cover, and notes.

    Columns of different rates get a clock each. A clock with no start times the rows as they are.
    """
    every = [*columns, *clocks]
    stated = [column.start for column in every if column.start is not None]
    steps = np.array([column.step.value for column in every if column.step])
    if not stated or len(steps) < len(every) or any(clock.start is None for clock in clocks):
        return columns, clocks, []
    starts = np.array([min(stated) if c.start is None else c.start for c in every]) - min(stated)
    lengths = np.array([len(column.cells) for column in every])
    firsts = np.rint((starts.max() - starts) / steps).astype(int)
    counts = np.rint(((lengths - firsts) * steps).min() / steps).astype(int)
    spans = zip(columns, starts, starts + (lengths - 1) * steps, strict=False)
    listing = ", ".join(f'"{column.name}" from {a:.9g} to {b:.9g} s' for column, a, b in spans)
    if counts.min() < 1:
        raise WorkbenchError(
            f"The chosen columns were not recorded together: {listing}. If those times are wrong, "
            "make a Dataset of the columns that read_table(...).values(name) gives."
        )
    notes: list[str] = []
    if (counts < lengths).any():
        notes.append(Caution(f"The file has {listing}; only the time that they share was kept."))
    starts += firsts * steps - starts.max()
    offsets = np.rint(starts / steps.min()) * steps.min()
    if (skew := np.ptp(starts - offsets)) > 0.05 * steps.min():
        notes.append(Message(f"Samples that were taken {skew:.3g} s apart share a row."))
    cut = zip(every, firsts, counts, strict=True)
    every = [replace(c, cells=c.cells.iloc[first : first + n]) for c, first, n in cut]
    columns, clocks = every[: len(columns)], every[len(columns) :]
    if np.ptp(steps) > 1e-9 * steps.min():
        clocks = [
            Column("time", "s", pd.Series(offset + step * np.arange(len(c.cells)), c.cells.index))
            for c, offset, step in zip(columns, offsets, steps, strict=False)
        ]
    return columns, clocks, notes
