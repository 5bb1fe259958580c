"""A lab's own format, as a plugin."""

from dataclasses import dataclass

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench import plugin_api as api

FILE = b"RIG1" + np.array([1, 4, 2, 5, 3, 6], "<f4").tobytes()


@dataclass(frozen=True)
class Rig:
    kind = "reader"
    name = "rig"
    suffixes = (".rig",)
    step: float = wb.setting(0.5, above=0.0, help="In seconds.")

    def recognises(self, content, name):
        return content.startswith(b"RIG1")

    def read(self, content):
        u, y = np.frombuffer(content[4:], "<f4").reshape(-1, 2).T
        return api.Recording([api.Variable("u", u), api.Variable("y", y, "cm", None, self.step)])


def test_a_registered_reader_takes_its_files(own_registry):
    with pytest.raises(wb.WorkbenchError, match="no reader knows it"):
        wb.read(FILE, "u", "y")
    wb.register(Rig)
    data = wb.read(FILE, "u", "y")
    assert (data.y[:, 0].tolist(), data.sample_time) == ([4, 5, 6], 0.5)
    assert wb.read(FILE, "u", "y", reader=Rig(step=2.0)).sample_time == 2
    with pytest.raises(wb.WorkbenchError, match=r'may be damaged. The reader "rig" says'):
        wb.read(FILE[:-1], "u", "y")


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"recognises": lambda *_: True}, '"other files". It claims log.csv'),
        ({"recognises": lambda *_: False}, "does not recognise the given file"),
        ({"read": lambda *_: {"u": [1, 2]}}, "Return Recording"),
        ({"read": lambda *_: api.Recording([api.Variable("u", [1, 2], time="t")])}, "time of"),
        ({"suffixes": ".rig"}, "must be a tuple"),
    ],
)
def test_a_faulty_reader_is_told_what_to_fix(members, fault):
    with pytest.raises(wb.PluginError, match=fault):
        wb.check_plugin(dataclass(frozen=True)(type("Faulty", (Rig,), members)), FILE)
