"""The timing of LabVIEW's waveforms, whose properties also survive a conversion to HDF5."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sysid_workbench.plugin_api import seconds_in


def timings(channels: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """The `sample_time` and `start` of each channel's Variable, from its properties."""
    delays = seconds_after_first([str(channel.get("wf_start_time")) for channel in channels])
    for channel, delay in zip(channels, delays, strict=True):
        # The axis of a spectrum is in hertz, and is no clock.
        unit = seconds_in(str(channel.get("wf_xunit_string") or "s"))
        if not (unit and channel.get("wf_increment")):
            yield {}
            continue
        offset = channel.get("wf_start_offset")
        start = delay if offset is None else (delay or 0.0) + unit * float(offset)
        yield {"sample_time": unit * float(channel["wf_increment"]), "start": start}


def seconds_after_first(dates: Sequence[str]) -> list[float | None]:
    """How long after the earliest each date is; None for one that is not stated."""
    import pandas as pd

    stamps = pd.Series(pd.to_datetime(list(dates), format="ISO8601", errors="coerce", utc=True))
    # A waveform that was computed, and not acquired, starts at LabVIEW's zero in 1904.
    if (acquired := stamps.dt.year > 1904).any():
        stamps = stamps.where(acquired)
    first = stamps.min()
    return [None if pd.isna(stamp) else (stamp - first).total_seconds() for stamp in stamps]
