"""Versioned JSON files. They hold numbers, text and the names of known classes, never code."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sysid_workbench.atomic import Location, check_suffix, write_atomically
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.migrations import upgraded
from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.loading import plugin, registry
from sysid_workbench.storable import STORABLE, tag_of

FORMAT = 3
MAX_BYTES = 1_000_000_000


def write(path: Location, what: str, content: Any) -> None:
    check_suffix(path, ".json")
    write_atomically(path, dumps(what, content))


def read(path: Location, what: str, *others: str) -> Any:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise WorkbenchError(f'"{path}" is over the limit of {MAX_BYTES // 10**6} MB.')
        return loads(Path(path).read_bytes(), what, f'"{path}"', *others)
    except OSError as error:
        raise WorkbenchError(f'Cannot open "{path}": {error.strerror}.') from error


def dumps(what: str, content: Any) -> str:
    """The text of a file that holds `what`: a model, a controller, a monitor or a study."""
    body = encode(content)
    head = {"sysid-workbench": what, "format": FORMAT, "sha256": _digest(body)}
    return json.dumps(head | {"content": body}, allow_nan=False) + "\n"


def loads(text: str | bytes, what: str, source: str = "The file", *others: str) -> Any:
    try:
        file = json.loads(text)
        if not isinstance(file, dict) or file.get("sysid-workbench") not in (what, *others):
            raise WorkbenchError(f"{source} is not a saved sysid-workbench {what}.")
        if file["format"] > FORMAT:
            raise WorkbenchError(
                f"{source} has format {file['format']}, and this release reads up to {FORMAT}. "
                "Upgrade sysid-workbench."
            )
        if file["sha256"] != _digest(file["content"]):
            raise ValueError("its content has changed since it was saved")
        registry()  # Importing the plugins declares the classes that they store.
        return decode(upgraded(file["content"], file["format"]))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as e:
        raise WorkbenchError(f"{source} is damaged, or is no saved {what}: {e}.") from e


def encode(value: Any) -> Any:
    """A value as JSON data. Each JSON object has one of the keys that `decode` knows."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        flat = value.astype(float).ravel()
        numbers = flat.tolist()
        for i in np.flatnonzero(~np.isfinite(flat)):
            numbers[i] = str(numbers[i])
        return {"array": numbers, "shape": list(value.shape)}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"mapping": [[key, encode(item)] for key, item in value.items()]}
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        kind = getattr(value, "kind", None)
        if tag := tag_of(type(value)):
            return {"class": tag, "fields": {key: encode(v) for key, v in fields.items()}}
        if kind in KINDS:
            settings = {key: encode(v) for key, v in fields.items()}
            return {"plugin": [kind, value.name], "fields": settings}  # type: ignore[union-attr]
    raise WorkbenchError(
        f"A {type(value).__name__} cannot be saved. Settings must be numbers, text, arrays or "
        "tuples of them."
    )


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(decode(item) for item in data)
    if not isinstance(data, dict):
        return data
    if "float" in data:
        return float(data["float"])
    if "array" in data:
        return np.array(data["array"], dtype=float).reshape(data["shape"])
    if "mapping" in data:
        return {key: decode(item) for key, item in data["mapping"]}
    fields = {key: decode(item) for key, item in data["fields"].items()}
    if "plugin" not in data:
        if data["class"] not in STORABLE:
            raise WorkbenchError(
                f'The file holds a "{data["class"]}", which this installation does not know. '
                "Import the package that defines it, or upgrade sysid-workbench."
            )
        return STORABLE[data["class"]](**fields)
    kind, name = data["plugin"]
    try:
        return plugin(kind, name, **fields)
    except WorkbenchError as error:
        raise WorkbenchError(
            f'The file needs the plugin "{name}"; install or register the version that saved it. '
            f"{error}"
        ) from error


def _digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
