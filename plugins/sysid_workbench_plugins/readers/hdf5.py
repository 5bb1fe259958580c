"""HDF5 files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Recording,
    Variable,
    WorkbenchError,
    check_bytes,
    check_shape,
    import_extra,
)


@dataclass(frozen=True)
class Hdf5:
    """The datasets of an HDF5 file by their paths, such as run/u, and its numeric attributes."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "hdf5"
    suffixes: ClassVar[tuple[str, ...]] = (".h5", ".hdf5")

    def recognises(self, content: bytes, name: str) -> bool:
        return content.startswith(b"\x89HDF\r\n\x1a\n")

    def read(self, content: bytes) -> Recording:
        with opened(content) as nodes:
            variables = [each for path, node in nodes.items() for each in _variables(path, node)]
        return Recording(variables)


@contextmanager
def opened(content: bytes) -> Iterator[dict[str, Any]]:
    """A file's groups and datasets by path, if their data are within the file and the limits."""
    h5py = import_extra("h5py", "sysid-workbench[hdf5]")
    with h5py.File(io.BytesIO(content), "r") as file:
        nodes = {"": file}
        file.visititems(nodes.__setitem__)
        datasets = {path: node for path, node in nodes.items() if isinstance(node, h5py.Dataset)}
        for path, node in datasets.items():
            if node.external or node.is_virtual:
                raise WorkbenchError(f'"{path}" keeps its data in another file. Save them in one.')
        sizes = [(node.size or 0, node.dtype.itemsize) for node in datasets.values()]
        check_bytes(sum(count * width for count, width in sizes), "The unpacked file")
        check_shape(sum(count for count, _ in sizes), 1, "Laid end to end, the data")
        yield nodes


def _variables(path: str, node: Any) -> Iterator[Variable]:
    if getattr(node, "size", None):
        values = node[()]
        unit = next((node.attrs[key] for key in node.attrs if key.lower() in ("unit", "units")), "")
        for field in node.dtype.names or ():
            yield Variable(f"{path}/{field}", values[field])
        if not node.dtype.names:
            texts = node.dtype.kind == "S" or isinstance(np.ravel(values)[0], bytes)
            yield Variable(path, np.array(node.asstr()[()], str) if texts else values, _text(unit))
    for key, value in node.attrs.items():
        if np.size(value) == 1 and np.asarray(value).dtype.kind in "fiu":
            yield Variable(f"{path}/{key}".lstrip("/"), value)


def _text(attribute: Any) -> str:
    value = np.ravel(attribute)[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
