"""LabVIEW's measurement files in text."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import (
    Array,
    Caution,
    Recording,
    Variable,
    WorkbenchError,
    as_text,
    check_shape,
    import_extra,
)

_X = "X_Value"


@dataclass(frozen=True)
class LabviewText:
    """The channels of a LabVIEW .lvm file, with its segments joined."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "lvm"
    suffixes: ClassVar[tuple[str, ...]] = (".lvm",)

    def recognises(self, content: bytes, name: str) -> bool:
        # Without a header for its segments, the file is a plain table.
        return b"LabVIEW Measurement" in content[:32] and b"\nChannels" in content[:100_000]

    def read(self, content: bytes) -> Recording:
        lvm_read = import_extra("lvm_read", "sysid-workbench[labview]")
        text = as_text(content).rstrip() + "\n"
        heading = text.partition(f"\n{_X}")[2].partition("\n")[0]
        check_shape(text.count("\n"), max(map(heading.count, "\t,")), "The table")
        file = lvm_read.read_str(text)
        segments = [file[i] for i in range(file["Segments"]) if len(file[i].get("data", ()))]
        if not segments:
            raise WorkbenchError("The file has no rows of data.")
        first, names = segments[0], segments[0]["Channel names"]
        if any(segment["Channel names"] != names for segment in segments):
            raise WorkbenchError(
                "The file's segments have different channels. Save each by itself."
            )

        variables, clock, notes = [], None, []
        # Without an X column, the channels' settings begin in their own column, and not one later.
        shift = 1 if names[0] == _X else 0
        if not shift and len(segments) > 1:
            times = np.concatenate([_times(segment) for segment in segments])
            if (np.diff(times) > 0).all():
                variables.append(Variable(clock := _X, times, "s"))
            else:
                notes.append(
                    Caution(f"{len(segments)} segments were joined as if without a pause.")
                )
        for i, name in enumerate(names):
            values = np.concatenate([_column(segment, i) for segment in segments])
            if name == _X:
                clock = _X if i == 0 else f"{_X} of {names[i + 1]}"
                timed = _setting(first, "X_Dimension", i) in ("Time", None)
                variables.append(Variable(clock, values, "s" if timed else ""))
            elif name and name != "Comment":
                unit = _setting(first, "Y_Unit_Label", i - shift) or ""
                step = _setting(first, "Delta_X", i - shift)
                variables.append(Variable(name, values, unit, clock, step))
        return Recording(variables, notes)


def _setting(segment: dict[str, Any], key: str, position: int) -> Any:
    values = segment.get(key, [])
    value = values[position] if position < len(values) else None
    return None if isinstance(value, float) and np.isnan(value) else value or None


def _column(segment: dict[str, Any], position: int) -> Array:
    data = segment["data"]
    return np.asarray(data[:, position] if position < data.shape[1] else np.full(len(data), np.nan))


def _times(segment: dict[str, Any]) -> Array:
    start, step = _setting(segment, "X0", 0) or 0.0, _setting(segment, "Delta_X", 0) or 0.0
    return np.asarray(start + step * np.arange(len(segment["data"])))
