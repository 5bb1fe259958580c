"""The largest data that the workbench takes, well above real use."""

from sysid_workbench.errors import WorkbenchError

MAX_BYTES = 1_000_000_000
"""The size of a file, and of its contents once unpacked."""

MAX_VALUES = 100_000_000
"""Rows times columns of a table, a signal or a resampled record."""

MAX_COLUMNS = 2_000
"""Columns of a table."""


def check_bytes(size: int, what: str) -> None:
    """Refuse `what`, such as "The unpacked file", if its `size` in bytes is past the limit."""
    if size > MAX_BYTES:
        raise WorkbenchError(
            f"{what} is larger than the limit of {MAX_BYTES / 1e6:,g} MB. "
            "Save only the rows and columns that you need."
        )


def check_shape(rows: float, columns: int, what: str) -> None:
    """Refuse `what`, such as "The table", if its `rows` and `columns` are past the limits."""
    if columns > MAX_COLUMNS or rows * columns > MAX_VALUES:
        raise WorkbenchError(
            f"{what} spans {rows:,.0f} rows and {columns:,} columns. The limit is "
            f"{MAX_VALUES:,} values in {MAX_COLUMNS:,} columns."
        )
