"""MATLAB files, as nested dictionaries, lists and arrays. `matlab_structures` names the signals."""

import io
import struct
import warnings
import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Recording, WorkbenchError, check_bytes
from sysid_workbench_plugins.readers.hdf5 import opened
from sysid_workbench_plugins.readers.matlab_structures import Object, recording
from sysid_workbench_plugins.readers.modelica import is_result


@dataclass(frozen=True)
class Matlab:
    """The variables of a MATLAB file, with those in structures and in Simulink's logs."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "matlab"
    suffixes: ClassVar[tuple[str, ...]] = (".mat",)

    def recognises(self, content: bytes, name: str) -> bool:
        # Version 4 of the format has no signature.
        claimed = content.startswith(b"MATLAB") or name.lower().endswith(".mat")
        return claimed and b"\0" in content[:128] and not is_result(content)

    def read(self, content: bytes) -> Recording:
        from scipy.io.matlab import loadmat, matfile_version

        version, _ = matfile_version(io.BytesIO(content))
        if version == 2:
            with opened(content) as nodes:
                return recording(_from_hdf5(nodes[""], _Budget()))
        if version == 1:
            _check_unpacked_size(content)
        with warnings.catch_warnings(action="ignore"):  # Of objects, which SciPy all calls None.
            variables = loadmat(io.BytesIO(content), simplify_cells=True)
        named = {_name(k, v): v for k, v in variables.items() if not k.startswith("__")}
        return recording(_from_scipy(named))


def _name(key: str, value: Any) -> str:
    return str(value["s0"].item().decode()) if key == "None" else key


def _from_scipy(value: Any) -> Any:
    from scipy.io.matlab import MatlabOpaque, mat_struct

    if isinstance(value, MatlabOpaque):
        kind = value["s2" if "s2" in value.dtype.names else "_Class"].item()
        return Object(kind.decode() if isinstance(kind, bytes) else str(kind))
    if isinstance(value, dict | mat_struct):
        fields = value if isinstance(value, dict) else vars(value)
        return {key: _from_scipy(each) for key, each in fields.items() if key != "_fieldnames"}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.kind == "O"):
        return [_from_scipy(each) for each in (value if isinstance(value, list) else value.flat)]
    return value


class _Budget:
    """The bytes read so far. References may lead to one dataset many times."""

    spent = 0

    def spend(self, size: int) -> None:
        self.spent += size + 1000
        check_bytes(self.spent, "The unpacked file")


def _from_hdf5(node: Any, budget: _Budget) -> Any:
    """A variable of version 7.3, in which arrays are transposed and cells hold references."""
    budget.spend(getattr(node, "nbytes", 0))
    kind = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    if "MATLAB_object_decode" in node.attrs:
        return Object(kind)
    if "MATLAB_sparse" in node.attrs or node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if hasattr(node, "keys"):
        keys = [
            key
            for key in node
            if key[0] != "#" and not hasattr(node.get(key, getlink=True), "path")
        ]
        fields = {key: _from_hdf5(node[key], budget) for key in keys}
        # In an array of structures, each field is a list of references with no class of its own.
        if (
            kind
            and fields
            and all(
                isinstance(v, list) and "MATLAB_class" not in node[k].attrs
                for k, v in fields.items()
            )
        ):
            return [
                dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)
            ]
        return fields
    values = np.asarray(node[()])
    if values.dtype.kind == "O":
        return [_from_hdf5(node.file[reference], budget) for reference in values.flat]
    if values.dtype.names:
        return values["real"] + 1j * values["imag"]
    return "".join(map(chr, values.T.flat)) if kind == "char" else values.T.squeeze()


def _check_unpacked_size(content: bytes) -> None:
    """Measure the compressed variables without keeping them, as SciPy has no limit of its own."""
    order = "<" if content[126:128] == b"IM" else ">"
    position, total, compressed, chunk = 128, 0, 15, 2**14
    while position + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, position)
        start, position = position + 8, position + 8 + size
        if position > len(content):
            raise WorkbenchError("This is not a whole MATLAB file: it was cut short.")
        if kind == compressed:
            stream = zlib.decompressobj()
            for at in range(start, position, chunk):
                total += len(stream.decompress(content[at : min(at + chunk, position)]))
                check_bytes(total, "The unpacked file")
