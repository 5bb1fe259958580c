"""The largest data that the workbench takes, well above real use."""

MAX_BYTES = 1_000_000_000
"""The size of a file, and of its contents once unpacked."""

MAX_VALUES = 100_000_000
"""Rows times columns of a table, a signal or a resampled record."""

MAX_COLUMNS = 2_000
"""Columns of a table."""
