"""LabVIEW's measurement files in text."""

import csv
import io
import re
from dataclasses import dataclass, replace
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
from sysid_workbench_plugins.readers.waveforms import seconds_after_first

_X = "X_Value"
_NAMES = re.compile(rf"\n{_X}.*\n")
_SEGMENT_END = re.compile(r"\n(?:[\t,]?\n|LabVIEW Measurement)")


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
        segments = _segments(as_text(content))
        if not segments:
            raise WorkbenchError("The file has no rows of data.")
        first, names = segments[0], segments[0]["Channel names"]
        if any(segment["Channel names"] != names for segment in segments):
            raise WorkbenchError(
                "The file's segments have different channels. Save each by itself."
            )

        table = _table(segments)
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
        starts = _starts(first, table[0] if shift else variables[0].values if clock else None)
        if clock and starts:
            variables[0] = replace(variables[0], sample_time=first["Delta_X"][0], start=starts[0])
        for i, name in enumerate(names):
            values = table[i + 1 - shift]
            at = max(i - shift, 0)
            timing = {"sample_time": _setting(first, "Delta_X", at), "start": starts.get(at)}
            if name == _X:
                clock = _X if i == 0 else f"{_X} of {names[i + 1]}"
                timed = _setting(first, "X_Dimension", i) in ("Time", None)
                own = timing if starts else {}
                variables.append(Variable(clock, values, "s" if timed else "", **own))
            elif name and name != "Comment":
                unit = _setting(first, "Y_Unit_Label", at) or ""
                variables.append(Variable(name, values, unit, clock, **timing))
        return Recording(variables, notes)


def _starts(segment: dict[str, Any], times: Any) -> dict[int, float | None]:
    """When each channel begins, unless it has its own times, or `times` belie the stated step."""
    step, channels = _setting(segment, "Delta_X", 0), range(segment["Channels"])
    if not step or segment["Channel names"].count(_X) > 1:
        return {}
    steady = times is None or (
        times.dtype.kind in "fi" and np.allclose(np.diff(times) / step, 1, 0.25)
    )
    if not steady:
        return {}
    offsets = {i: _setting(segment, "X0", i) or 0.0 for i in channels}
    if len(set(offsets.values())) > 1:
        return offsets
    dates = [f"{_setting(segment, 'Date', i)} {_setting(segment, 'Time', i)}" for i in channels]
    return dict(enumerate(seconds_after_first([date.replace(",", ".")[:29] for date in dates])))


def _segments(text: str) -> list[dict[str, Any]]:
    """Each segment's settings and `rows`. The library, slow on rows, gets only the settings."""
    lvm_read = import_extra("lvm_read", "lvm_read")
    settings, blocks, at = [], [], 0
    while names := _NAMES.search(text, at):
        end = _SEGMENT_END.search(text, names.end() - 1)
        settings.append(text[at : names.end()])
        at = end.start() + 1 if end else len(text)
        blocks.append(text[names.end() : at].rstrip("\n"))
    if not settings:
        return []
    file = lvm_read.read_str("".join(settings))
    form = {
        "separator": "," if "\nSeparator," in settings[0] else "\t",
        "decimal": file["Decimal_Separator"],
    }
    described = [file[i] for i in range(file["Segments"]) if "Channel names" in file[i]]
    return [
        each | form | {"rows": rows} for each, rows in zip(described, blocks, strict=True) if rows
    ]


def _table(segments: list[dict[str, Any]]) -> Any:
    """The rows of all the segments, in a DataFrame whose columns are numbered."""
    import pandas as pd

    first, rows = segments[0], "\n".join(segment["rows"] for segment in segments)
    columns = range(len(first["Channel names"]) + 1)
    check_shape(rows.count("\n") + 1, len(columns) - 1, "The table")
    return pd.read_csv(
        io.BytesIO(rows.encode()),
        sep=first["separator"],
        decimal=first["decimal"],
        names=columns,
        index_col=False,
        quoting=csv.QUOTE_NONE,
        low_memory=False,
    )


def _setting(segment: dict[str, Any], key: str, position: int) -> Any:
    values = segment.get(key, [])
    value = values[position] if position < len(values) else None
    return None if isinstance(value, float) and np.isnan(value) else value or None


def _times(segment: dict[str, Any]) -> Array:
    start, step = _setting(segment, "X0", 0) or 0.0, _setting(segment, "Delta_X", 0) or 0.0
    return np.asarray(start + step * np.arange(segment["rows"].count("\n") + 1))
