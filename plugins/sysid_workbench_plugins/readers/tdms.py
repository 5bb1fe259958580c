"""LabVIEW's binary measurement files."""

import io
from dataclasses import dataclass
from typing import ClassVar

from sysid_workbench.plugin_api import Caution, Recording, Variable, check_shape, import_extra


@dataclass(frozen=True)
class Tdms:
    """The channels of a LabVIEW .tdms file, scaled, with their units and their waveform's step."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "tdms"
    suffixes: ClassVar[tuple[str, ...]] = (".tdms",)

    def recognises(self, content: bytes, name: str) -> bool:
        return content.startswith(b"TDSm") and b"\0" in content[:28]

    def read(self, content: bytes) -> Recording:
        nptdms = import_extra("nptdms", "sysid-workbench[labview]")
        outline = nptdms.TdmsFile.read_metadata(io.BytesIO(content))
        lengths = [len(channel) for group in outline.groups() for channel in group.channels()]
        check_shape(max(lengths, default=0), len(lengths), "The table of channels")
        file = nptdms.TdmsFile.read(io.BytesIO(content))
        groups = [group for group in file.groups() if group.channels()]
        variables = []
        for channel in (channel for group in groups for channel in group.channels()):
            path, values = f"{channel.group_name}/{channel.name}", channel[:]
            variables.append(
                Variable(
                    path if len(groups) > 1 else channel.name,
                    values.astype(str) if values.dtype.kind == "O" else values,
                    str(channel.properties.get("unit_string", "")),
                    sample_time=channel.properties.get("wf_increment"),
                    aliases=(path,),
                )
            )
        cut = Caution("The file was cut short, and was read as far as it goes.")
        return Recording(variables, [cut] if file.file_status.incomplete_final_segment else [])
