"""NumPy's archives."""

import io
from dataclasses import dataclass
from typing import ClassVar
from zipfile import ZipFile

import numpy as np

from sysid_workbench.plugin_api import Recording, Variable, check_bytes


@dataclass(frozen=True)
class Npz:
    """The arrays in a NumPy archive. Pickled ones are refused."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "npz"
    suffixes: ClassVar[tuple[str, ...]] = (".npz",)

    def recognises(self, content: bytes, name: str) -> bool:
        # The first member's name follows a header of 30 bytes, which gives its length.
        length = int.from_bytes(content[26:28], "little")
        return content.startswith(b"PK\x03\x04") and content[30 : 30 + length].endswith(b".npy")

    def read(self, content: bytes) -> Recording:
        with ZipFile(io.BytesIO(content)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), "The unpacked file")
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return Recording([Variable(name, values) for name, values in arrays.items()])
