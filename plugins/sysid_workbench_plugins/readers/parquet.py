"""Apache Parquet."""

import io
from dataclasses import dataclass
from typing import ClassVar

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
        parquet = import_extra("pyarrow.parquet", "sysid-workbench[parquet]")
        file = parquet.ParquetFile(io.BytesIO(content))
        about = file.metadata
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        check_shape(about.num_rows, about.num_columns, "The table")
        check_bytes(sum(group.total_byte_size for group in groups), "The unpacked file")
        nested = [field.name for field in file.schema_arrow if field.type.num_fields]
        table = file.read([name for name in file.schema_arrow.names if name not in nested])
        variables = [
            Variable(name.replace("__index_level_0__", "index"), column.to_pandas())
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        return Recording(variables, left_out=dict.fromkeys(nested, "holds lists or structures."))
