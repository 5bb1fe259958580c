"""HDF5 files."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Caution,
    Recording,
    Variable,
    WorkbenchError,
    check_bytes,
    check_shape,
    import_extra,
    seconds_in,
)
from sysid_workbench_plugins.readers.waveforms import timings

_SCALE = re.compile(r"(?i)(?:y_?)?(?:scal(?:e|ing)(?:_?factor)?|gain|slope)|conversion|y_?inc|lsb")
"""Names for the size of a count, which no convention says how to apply."""

_PACKING = ("scale_factor", "add_offset")
_NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable"


@dataclass(frozen=True)
class Hdf5:
    """The datasets of an HDF5 file by their paths, such as run/u, and its numeric attributes."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "hdf5"
    suffixes: ClassVar[tuple[str, ...]] = (".h5", ".hdf5", ".nc")

    def recognises(self, content: bytes, name: str) -> bool:
        # A user block of 512, 1024, 2048, … bytes may come first. MATLAB has one, and a reader.
        places = [0, *(2**n for n in range(9, len(content).bit_length()))]
        signed = any(content.startswith(b"\x89HDF\r\n\x1a\n", at) for at in places)
        return signed and not content.startswith(b"MATLAB")

    def read(self, content: bytes) -> Recording:
        variables: list[Variable] = []
        notes: list[str] = []
        with opened(content) as nodes:
            described = [_attributes(node) for node in nodes.values()]
            for (path, node), about, timing in zip(
                nodes.items(), described, timings(described), strict=True
            ):
                if getattr(node, "size", None) and _NO_VARIABLE not in str(about.get("NAME")):
                    timing = timing or _timing(node, about)
                    variables += [replace(v, **timing) for v in _signals(path, node, about, notes)]
                variables += [
                    Variable(f"{path}/{key}".lstrip("/"), value)
                    for key, value in about.items()
                    if _is_number(value) and not key.startswith("_Netcdf")
                ]
        return Recording(variables, notes)


@contextmanager
def opened(content: bytes) -> Iterator[dict[str, Any]]:
    """A file's groups and datasets by path, if their data are within the file and the limits."""
    h5py = import_extra("h5py", "h5py")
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


def _signals(path: str, node: Any, about: Mapping[str, Any], notes: list[str]) -> list[Variable]:
    """A dataset in its physical unit, or the fields of its records."""
    values, unit = np.asarray(node[()]), _unit(about)
    fields, kind = values.dtype.names or (), values.dtype.kind
    scales = [key for key in about if _SCALE.fullmatch(key) and np.any(about[key] != 1)]
    try:
        unpacked = _unpacked(values, about, node.fillvalue) if kind in "fiu" else _decoded(values)
    except ValueError:  # One dataset's scale is a word, say. That must not cost the whole file.
        unpacked, scales = None, [key for key in _PACKING if key in about]
    if scales and (fields or unpacked is None or (kind in "iu" and "scale_factor" not in about)):
        notes.append(Caution(f'"{path}" may hold raw counts: its "{scales[0]}" was not applied.'))
        unit = "counts"
    if fields:
        return [Variable(f"{path}/{field}", _decoded(values[field])) for field in fields]
    return [Variable(path, values if unpacked is None else unpacked, unit)]


def _unpacked(stored: Any, about: Mapping[str, Any], unwritten: Any) -> Any:
    """Numbers as netCDF's conventions decode them: gaps are marked, and then the rest is scaled."""
    kind, width, turn = stored.dtype.kind, stored.itemsize, 0
    if kind == "i" and about.get("_Unsigned") == "true":
        stored, turn = stored.view(stored.dtype.str.replace("i", "u")), 256**width

    def numbers(attribute: Any) -> list[Any]:
        """As Python's, which NumPy compares in the data's own precision."""
        found = [x for x in np.ravel(attribute).tolist() if _is_number(x)]
        return [x + turn if x < 0 else x for x in found]

    # HDF5's own fill value is 0 unless one was set, and a byte has no value to spare.
    marks = numbers(unwritten) if unwritten and width > 1 else []
    missing = np.zeros(stored.shape, dtype=bool)
    for mark in marks + numbers(about.get("_FillValue")) + numbers(about.get("missing_value")):
        missing |= stored == mark
    limits = numbers(about.get("valid_range"))
    for key, beyond, ends in (
        ("valid_min", np.less, limits[:1]),
        ("valid_max", np.greater, limits[1:]),
    ):
        for limit in ends or numbers(about.get(key)):
            # On whole counts, a limit that is a float may be meant in the physical unit.
            if kind == "f" or isinstance(limit, int):
                missing |= beyond(stored, limit)
    if about.keys() & _PACKING:
        # By way of text, a single-precision 0.01 stays 0.01.
        scale, offset = (
            np.asarray(about.get(key, default)).astype(str).astype(float)
            for key, default in (("scale_factor", 1), ("add_offset", 0))
        )
        stored = stored.astype(float) * scale + offset
    return np.where(missing, np.nan, stored) if missing.any() else stored


def _timing(node: Any, about: Mapping[str, Any]) -> dict[str, Any]:
    """The dimension scale that holds a dataset's times, or else the start that is stated for it."""
    for scale in (scale for axis in node.dims for scale in axis.values()):
        if seconds_in(_unit(_attributes(scale))):
            return {"time": scale.name.lstrip("/")}
    about = {**_attributes(node.parent), **about}
    starts = [about[key] for key in ("t0", "start_time") if _is_number(about.get(key))]
    return {"start": float(starts[0])} if starts else {}


def _attributes(node: Any) -> dict[str, Any]:
    """Those that hold numbers or text. A lone value is taken out of its array."""
    arrays = {key: _decoded(np.asarray(value)) for key, value in node.attrs.items()}
    return {k: a.flat[0] if a.size == 1 else a for k, a in arrays.items() if a.dtype.kind in "fiuU"}


def _unit(about: Mapping[str, Any]) -> str:
    """Of "hours since 2024-03-01", only the hours."""
    keys = (key for key in about if key.lower() in ("unit", "units", "unit_string"))
    units = (unit for key in keys for unit in np.ravel(about[key]))
    return str(next(units, "")).partition(" since ")[0]


def _decoded(values: Any) -> Any:
    """Bytes as text. Programs write UTF-8 even where the file declares ASCII."""
    if values.dtype.kind in "SO" and values.size and isinstance(values.flat[0], bytes | str):
        if isinstance(values.flat[0], str):
            return values.astype(str)
        return np.strings.decode(values.astype(bytes), "utf-8", "replace")
    return values


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating)
