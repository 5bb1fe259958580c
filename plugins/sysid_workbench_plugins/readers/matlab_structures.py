"""The signals in MATLAB's structures and cells, and in the logs of Simulink and dSPACE."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench.plugin_api import Recording, Variable

_EXPORTS = {
    "table": "writetable({0}, 'data.csv')",
    "timetable": "writetimetable({0}, 'data.csv')",
    "timeseries": "t = {0}.Time; x = squeeze({0}.Data); save('data.mat', 't', 'x')",
    "iddata": "u = {0}.u; y = {0}.y; Ts = {0}.Ts; save('data.mat', 'u', 'y', 'Ts')",
    "datetime": "t = seconds({0} - {0}(1)); save('data.mat', 't', '-append')",
    "duration": "t = seconds({0}); save('data.mat', 't', '-append')",
    "string": "x = cellstr({0}); save('data.mat', 'x', '-append')",
    "Dataset": "writetimetable(extractTimetable({0}), 'data.csv')",
    "SimulationOutput": "writetimetable(extractTimetable({0}.logsout), 'data.csv')",
}


@dataclass(frozen=True)
class Object:
    """An instance of a MATLAB class, which only MATLAB can decode."""

    kind: str

    def advice(self, path: str) -> str:
        line = _EXPORTS.get(self.kind.split(".")[-1], "x = struct({0}); save('data.mat', 'x')")
        return f"is a MATLAB {self.kind} object. Export it in MATLAB with: {line.format(path)}"


def recording(variables: dict[str, Any]) -> Recording:
    found = list(_fields(variables, "", None))
    objects = {v.name: v.values.advice(v.name) for v in found if isinstance(v.values, Object)}
    return Recording([v for v in found if v.name not in objects], left_out=objects)


def _signals(value: Any, path: str, time: str | None) -> Iterator[Variable]:
    """The arrays in a value. Those of a list are numbered from 1, as in run.Y2.Data."""
    if isinstance(value, dict):
        yield from _fields(value, f"{path}.", time)
    elif not isinstance(value, list):
        yield Variable(path, value, time=time)
    elif all(map(_is_scalar, value)):
        yield Variable(path, np.array(value), time=time)
    elif all(isinstance(each, dict) and all(map(_is_scalar, each.values())) for each in value):
        # A structure for each sample.
        yield from _fields({k: [each.get(k) for each in value] for k in value[0]}, f"{path}.", time)
    else:
        for i, each in enumerate(value, start=1):
            yield from _signals(each, f"{path}{i}", time)


def _fields(structure: dict[str, Any], prefix: str, time: str | None) -> Iterator[Variable]:
    lengths = {
        k: max(v.shape, default=1) for k, v in structure.items() if isinstance(v, np.ndarray)
    }
    for key in lengths.keys() & {"values", "Data"}:
        # One signal of Simulink or of dSPACE, if the other fields only describe it.
        if structure.keys() & {"label", "Name"} and [*lengths.values()].count(lengths[key]) == 1:
            path, label = prefix + key, _text(structure, "label", "Name")
            unit = _text(structure, "Unit", "unit", "units")
            yield Variable(label or path, structure[key], unit, time, aliases=(path,))
            return
    clocks = {}
    if "signals" in structure and np.size(structure.get("time", ())):
        clocks["time"] = Variable(time := f"{prefix}time", structure["time"], "s")
    elif "Y" in structure and isinstance(x := structure.get("X"), dict) and "Data" in x:
        clocks["X"] = Variable(time := f"{prefix}X.Data", x["Data"], _text(x, "Unit") or "s")
    for key, value in structure.items():
        yield from [clocks[key]] if key in clocks else _signals(value, prefix + key, time)


def _is_scalar(value: Any) -> bool:
    return np.isscalar(value) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _text(structure: dict[str, Any], *keys: str) -> str:
    return next((structure[key] for key in keys if isinstance(structure.get(key), str)), "")
