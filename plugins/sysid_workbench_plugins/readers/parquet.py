"""Apache Parquet."""

import io
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Recording, Variable, check_bytes, check_shape, import_extra


@dataclass(frozen=True)
class Parquet:
    """The columns of a Parquet table, and the index of the DataFrame that it was made from."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "parquet"
    suffixes: ClassVar[tuple[str, ...]] = (".parquet",)

    def recognises(self, content: bytes, name: str) -> bool:
        return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:200])

    def read(self, content: bytes) -> Recording:
        parquet = import_extra("pyarrow.parquet", "pyarrow")
        file = parquet.ParquetFile(io.BytesIO(content))
        about = file.metadata
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        check_shape(about.num_rows, about.num_columns, "The table")
        check_bytes(sum(group.total_byte_size for group in groups), "The unpacked file")
        columns = [group.column(i) for group in groups for i in range(group.num_columns)]
        check_shape(sum(column.num_values for column in columns), 1, "Laid end to end, the data")
        table = file.read()
        plain = [field.name for field in table.schema if not field.type.num_fields]
        variables = [
            Variable(name.replace("__index_level_0__", "index"), column.to_pandas())
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name in plain
        ]
        # pandas keeps an evenly spaced index in the metadata, and not as a column.
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and (index["name"] or index["step"] != 1):
                times = range(index["start"], index["stop"], index["step"])
                if len(times) == len(table):
                    values = np.arange(times.start, times.stop, times.step)
                    variables.append(Variable(str(index["name"] or "index"), values))
        nested, left_out = table.drop_columns(plain), {}
        while (flat := nested.flatten()).column_names != nested.column_names:
            nested = flat
        for name, column in zip(nested.column_names, nested.columns, strict=True):
            if (values := _values(column)) is None:
                left_out[name] = "holds lists that are not one short vector of numbers a sample."
            else:
                variables.append(Variable(name, values))
        return Recording(variables, left_out=left_out)


def _values(column: Any) -> Any:
    """A structure's field, or lists as a matrix with gaps for the empty ones; None if unfit."""
    if not column.type.num_fields:
        return column.to_pandas()
    arrow = import_extra("pyarrow", "pyarrow")
    compute = import_extra("pyarrow.compute", "pyarrow")
    kind = getattr(column.type, "value_type", arrow.null())
    if not any(
        test(kind)
        for test in (arrow.types.is_floating, arrow.types.is_integer, arrow.types.is_boolean)
    ):
        return None
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    width = lengths.max(initial=0)
    # A matrix has its samples along the longer side. A lone row holds a whole signal.
    if not np.isin(lengths, (0, width)).all() or 1 < len(lengths) < width or not width:
        return None
    check_shape(len(lengths) * width, 1, "Laid end to end, the data")
    matrix = np.full((len(lengths), width), np.nan)
    matrix[lengths > 0] = compute.list_flatten(column).to_numpy().reshape(-1, width)
    return matrix
