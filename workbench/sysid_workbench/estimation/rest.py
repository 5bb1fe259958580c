"""A record that starts at rest is evidence of an equilibrium, and not only of a state."""

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record


def resting_rows(u: Array, y: Array) -> int:
    """For how many rows an experiment clearly rests at its start; 0 if it does not.

    A slow plant can look still while it is far from settled. So the inputs must be off, or else
    hold for a tenth of the record.
    """
    held = int(np.argmax(np.append((u[1:] != u[0]).any(axis=1), True))) + 1
    if (
        held < 5
        or held == len(u)
        or np.isnan(y[:held]).any()
        or (u[0].any() and held < len(u) / 10)
    ):
        return 0
    noise, half = np.diff(y[:held], 2, axis=0).std(axis=0) / np.sqrt(6), held // 2
    moved = np.abs(y[:half].mean(axis=0) - y[half:held].mean(axis=0))
    still = moved < 6 * noise / np.sqrt(held) + 2e-3 * np.nanstd(y, axis=0)
    return held if (still & (noise < 0.3 * np.nanstd(y, axis=0))).all() else 0


def with_rests(record: Record, rests: dict[int, int]) -> Record:
    """Returns the `record` with a long rest before each row in `rests`, which gives the rows seen
    at rest.

    The new rows together weigh as much as those, so they add no certainty about the level.
    """
    if not rests:
        return record
    u, y, weight, length = (
        record.u,
        record.y,
        np.ones(len(record)),
        min(len(record) // len(rests), 1000),
    )
    known = record.known
    for first, seen in sorted(rests.items(), reverse=True):
        at, level = [first] * length, record.y[first : first + seen].mean(axis=0)
        u, y = np.insert(u, at, u[first], axis=0), np.insert(y, at, level, axis=0)
        weight = np.insert(weight, at, np.sqrt(min(seen / length, 0.99)))
        known = {name: np.insert(column, at, column[first]) for name, column in known.items()}
    return Record(u, y, None, weight, known=known)
