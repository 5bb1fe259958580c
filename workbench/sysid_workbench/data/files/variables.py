"""Tables made of the variables that a reader plugin finds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sysid_workbench.data.files.cells import Column, Parsed, Step
from sysid_workbench.data.limits import check_shape
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.registry.protocols import Recording, Variable


def tabulate(recording: Recording) -> Parsed:
    """A column for each vector, and for each column of a matrix."""
    found: list[tuple[Variable, Column]] = []
    left_out, longest = dict(recording.left_out), 0
    for variable in recording.variables:
        if isinstance(variable.values, pd.Series) and variable.values.dtype.kind != "c":
            vectors = [variable.values]
        elif reason := _unfit(array := np.asarray(variable.values)):
            left_out[variable.name] = reason
            continue
        else:
            matrix = np.atleast_2d(array.squeeze())
            # Samples run along the longer side.
            matrix = matrix.T if len(matrix) >= matrix.shape[1] else matrix
            check_shape(matrix.shape[1], len(matrix), f'"{variable.name}"')
            vectors = [pd.Series(v.astype(v.dtype.newbyteorder("="), copy=False)) for v in matrix]
        longest = max(longest, len(vectors[0]))
        check_shape(longest, len(found) + len(vectors), "The table of variables")
        step = Step(float(variable.sample_time), "s", "") if variable.sample_time else None
        for i, vector in enumerate(vectors, start=1):
            name = variable.name if len(vectors) == 1 else f"{variable.name}{i}"
            cells = vector.set_axis(pd.RangeIndex(1, len(vector) + 1))
            column = Column(name, variable.unit, cells, variable.name, variable.aliases, step=step)
            found.append((variable, replace(column, start=variable.start)))

    reasons = [f'"{name}" {reason}' for name, reason in left_out.items()]
    listing = " ".join(reasons[:5]) + (f" And {len(reasons) - 5} more." if reasons[5:] else "")
    if not found or (longest == 1 and left_out):
        raise WorkbenchError("The file has no vectors or matrices of real numbers.", listing)
    clocks = {column.name: column for _, column in found}
    columns = [replace(c, clock=clocks[v.time]) if v.time in clocks else c for v, c in found]
    # Scalars go last, so that positions count the signals.
    columns.sort(key=lambda column: len(column.cells) == 1)
    notes = [*recording.notes, *([f"Some variables were left out. {listing}"] if reasons else [])]
    return Parsed(columns, notes, left_out=left_out)


def _unfit(array: np.ndarray) -> str:
    """Why an array makes no columns; empty if it does."""
    if array.dtype.kind == "c":
        return "holds complex numbers. Save its real and imaginary parts as two variables."
    if array.size == 0:
        return "is empty."
    if array.squeeze().ndim > 2:
        return "has more than two dimensions."
    texts = array.dtype.kind == "U" and array.size > 1
    return "" if texts or array.dtype.kind in "fiubMm" else "holds no real numbers."
