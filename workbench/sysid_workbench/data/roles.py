"""A first guess at which columns of a log are inputs, for the user to check."""

from collections.abc import Mapping

import numpy as np

from sysid_workbench.arrays import Array

MAX_SIGNALS = 8
"""A wider table is a plant's history, of which the user wants only a few columns."""
RARELY = 0.1
"""An input that is set by hand or by a test program changes in less than this share of the rows."""


def likely_roles(signals: Mapping[str, Array]) -> tuple[list[str], list[str]]:
    """The signals that move in steps, and those that move all the time; none unless both occur."""
    moves = {name: np.diff(values[~np.isnan(values)]) for name, values in signals.items()}
    moves = {name: each for name, each in moves.items() if each.any()}
    # A coarse sensor changes rarely too, but by small steps beside its range.
    inputs = [
        name
        for name, each in moves.items()
        if np.mean(each != 0) < RARELY
        and np.median(np.abs(each[each != 0])) > RARELY * np.ptp(np.append(0, each).cumsum())
    ]
    outputs = [name for name in moves if name not in inputs]
    return (inputs, outputs) if inputs and outputs else ([], [])
