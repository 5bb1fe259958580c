"""The Lab panel, on simulated rigs and on one that passes for real."""

import time
from dataclasses import dataclass
from typing import ClassVar

import pytest

import sysid_workbench as wb
from sysid_workbench.plugin_api import setting


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def press(panel, button):
    button.click()
    panel.wait()
    assert "sysid-error" not in panel.message.value, panel.message.value


@pytest.fixture
def lab(monkeypatch, tmp_path):
    monkeypatch.setattr("sysid_workbench.panels.lab.REDRAW", 0.05)
    monkeypatch.chdir(tmp_path)
    panel = wb.panels.LabPanel()
    yield panel
    panel.disconnect.click()


def test_a_log_joins_the_study_and_a_controller_takes_over(lab):
    lab.chooser.speed.value = 1000
    press(lab, lab.connect)
    run = lab.live.run
    for value in (3, 7, 4):
        lab.inputs["pump"].box.value, first = str(value), len(run.rows)
        until(lambda first=first: len(run.rows) > first + 50)
    press(lab, lab.keep)
    assert lab.study.data.simulated and {3, 7, 4} <= {*lab.study.data.u[:, 0]}
    lab.study.fit(wb.MultiModel(n_models=1, na=2, nb=2))
    lab.study.design(wb.PID())
    press(lab, lab.automatic)
    until(lambda: "Automatic" in lab.text.value)
    assert "the model's forecast" in [each.name for each in lab.picture.value.strips[0].series]
    lab.setpoints["level"].box.value = "4,5"
    until(lambda: abs(run.present["level"] - 4.5) < 0.05)
    lab.stop.click()
    until(lambda: "safe input was written" in lab.text.value)
    press(lab, lab.keep)
    first, second = lab.study.experiment.records
    assert len(first) + len(second) == len(run.log) and second.mode.any()


def test_a_real_rig_needs_limits_and_its_secret_is_kept_nowhere(lab, own_registry):
    @wb.register
    @dataclass(frozen=True)
    class Real:
        kind: ClassVar[str] = "rig"
        name: ClassVar[str] = "real"
        password: str = setting("", secret=True, help="The login's.")

        def open(self):
            assert self.password == "s3cret"
            device = wb.connect("tanks").device
            device.simulated, device.tick, device.outputs = False, None, ("<i>level",)
            return device

    lab.refresh()
    lab.chooser.menu.value, lab.sample_time.value = Real, 0.05
    lab.chooser.form.controls["password"].value = "s3cret"
    press(lab, lab.connect)
    assert lab.chooser.form.controls["password"].value == ""
    until(lambda: "Only reading" in lab.text.value)
    assert "<i>" not in lab.text.value and "rig-" in lab.text.value
    lab.inputs["pump"].box.value = "3"
    assert "only reads" in lab.message.value
    cells = lab.limits.cells["pump"]
    cells["least"].value, cells["most"].value = 2, 6
    lab.allow.click()
    assert "needs a safe value" in lab.message.value and lab.rig.safety is None
    cells["safe"].value = 2
    press(lab, lab.allow)
    lab.inputs["pump"].box.value = "7"
    assert "Nothing was written" in lab.message.value and lab.rig.read()["pump"] == 5
    lab.stop.click()
    assert lab.rig.read()["pump"] == 2 and "s3cret" not in lab.study.dumps()
