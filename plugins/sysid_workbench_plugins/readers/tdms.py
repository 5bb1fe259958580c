"""LabVIEW's binary measurement files."""

import io
from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import Caution, Recording, Variable, check_shape, import_extra
from sysid_workbench_plugins.readers.waveforms import timings


@dataclass(frozen=True)
class Tdms:
    """The channels of a LabVIEW .tdms file, scaled, with their units and their timing."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "tdms"
    suffixes: ClassVar[tuple[str, ...]] = (".tdms",)

    def recognises(self, content: bytes, name: str) -> bool:
        return content.startswith(b"TDSm") and b"\0" in content[:28]

    def read(self, content: bytes) -> Recording:
        nptdms = import_extra("nptdms", "npTDMS")
        outline = nptdms.TdmsFile.read_metadata(io.BytesIO(content))
        lengths = [len(channel) for group in outline.groups() for channel in group.channels()]
        check_shape(max(lengths, default=0), len(lengths), "The table of channels")
        file = nptdms.TdmsFile.read(io.BytesIO(content))
        groups = [group for group in file.groups() if group.channels()]
        channels = [channel for group in groups for channel in group.channels()]
        variables, notes = [], []
        for channel, timing in zip(
            channels, timings([c.properties for c in channels]), strict=True
        ):
            path, values = f"{channel.group_name}/{channel.name}", channel[:]
            name, unit = (
                path if len(groups) > 1 else channel.name,
                channel.properties.get("unit_string", ""),
            )
            # Where the library does not know a kind of scale, it hands over the converter's counts.
            if (
                values.dtype.kind in "iu"
                and channel.properties.get("NI_Scaling_Status") == "unscaled"
            ):
                notes.append(Caution(f'"{name}" holds raw counts, whose scale cannot be read.'))
                unit = "counts"
            values = values.astype(str) if values.dtype.kind == "O" else values
            variables.append(Variable(name, values, str(unit), aliases=(path,), **timing))
        if file.file_status.incomplete_final_segment:
            notes.append(Caution("The file was cut short, and was read as far as it goes."))
        return Recording(variables, notes)
