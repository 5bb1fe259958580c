"""The results of Dymola and OpenModelica, which are tables in a MATLAB 4 file."""

import io
import re
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Recording, Variable, check_shape


def is_result(content: bytes) -> bool:
    return content[20:27] == b"Aclass\0"


@dataclass(frozen=True)
class Modelica:
    """The variables of a Dymola or OpenModelica result, without its parameters."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str] = "modelica"
    suffixes: ClassVar[tuple[str, ...]] = (".mat",)

    def recognises(self, content: bytes, name: str) -> bool:
        return is_result(content)

    def read(self, content: bytes) -> Recording:
        from scipy.io import loadmat

        file = loadmat(io.BytesIO(content), chars_as_strings=False)
        if "binTrans" in _lines(file["Aclass"]):
            file = {name: np.transpose(matrix) for name, matrix in file.items()}
        if "dataInfo" in file:
            names, table, about = _lines(file["name"]), file["data_2"], _lines(file["description"])
            places = file["dataInfo"][:, :2].astype(int)
        else:  # A plot that was saved by itself.
            names, table = _lines(file["names"]), file["data"]
            about, places = [], [(2, i + 1) for i in range(len(names))]
        check_shape(len(table), sum(block != 1 for block, _ in places), "The table of variables")

        # An event is written before and after it happens, at one time. The later row holds on.
        last = np.append(np.diff(table[:, 0]) != 0, True)
        table, variables = table[last], []
        for i, (name, (block, column)) in enumerate(zip(names, places, strict=True)):
            if block != 1:  # Block 1 holds the parameters. A negative column is an alias's sign.
                unit = re.search(r"\[([^\[\]|:]*)[^\[\]]*\]$", about[i]) if i < len(about) else None
                values = np.sign(column) * table[:, abs(column) - 1]
                own = "s" if i == 0 else unit[1] if unit else ""
                variables.append(Variable(name, values, own, names[0] if i else None))
        note = (
            f"Of rows with the same time, only the last was kept; that leaves out {(~last).sum()}."
        )
        return Recording(variables, [] if last.all() else [note])


def _lines(characters: Any) -> list[str]:
    return ["".join(row).strip(" \0") for row in characters]
