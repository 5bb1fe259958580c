"""Outputs that are measured only now and then, as lab values are."""

from collections.abc import Sequence

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data.samples import Samples


def is_sparse(column: Array) -> bool:
    """Whether many of its rows are empty, and under a quarter of its values follow another."""
    known = ~np.isnan(column)
    count = np.count_nonzero(known)
    return bool(count < 0.6 * len(known) and 4 * np.count_nonzero(known[1:] & known[:-1]) < count)


def sparse_columns(table: Array) -> Mask:
    """Which columns of a table are sparse."""
    return np.array([is_sparse(column) for column in table.T], dtype=bool)


def spacings(experiments: Sequence[Samples]) -> dict[str, float]:
    """The mean number of rows to a value of each sparse output, by name."""
    table = np.concatenate([each.y for each in experiments])
    return {
        name: len(column) / int(np.count_nonzero(~np.isnan(column)))
        for name, column in zip(experiments[0].outputs, table.T, strict=True)
        if is_sparse(column)
    }


def true_gaps(data: Samples) -> Mask:
    """The rows that lack an input or a dense output. A sparse output's empty rows are no gaps."""
    dense = data.y[:, ~sparse_columns(data.y)]
    return np.asarray(np.isnan(data.u).any(axis=1) | np.isnan(dense).any(axis=1))
