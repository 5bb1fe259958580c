import base64
import threading
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.panels.job import PAGE

QUICK = wb.MultiModel(n_models=1, na=1, nb=1, nk=1, structure="narx")


@pytest.fixture
def fitted(bench):
    bench.study.fit(wb.ProcessModel(poles=2))
    return bench


def test_a_controller_is_designed_follows_the_knob_and_is_saved(fitted, press, words, capsys):
    panel, study = fitted.tab("Control"), fitted.study
    assert "press Design" in words(panel.text) and not study.chosen.controllers
    panel.limits.cells["pump"]["high"].box.value = "7"
    press(panel, panel.design)
    assert "to 7." in words(panel.text) and "design model itself" in words(panel.text)
    assert "Kc" in words(panel.tables) and "controller.c" in words(panel.links)
    before = study.chosen.controllers["pid"].settings()["Kc"][0]
    panel.speed.value = 0.1
    panel.wait(120)
    assert study.chosen.controllers["pid"].settings()["Kc"][0] < before
    panel.kind.value = "mpc"
    press(panel, panel.design)
    assert "samples ahead" in words(panel.text) and "controller.c" not in words(panel.links)

    again = wb.Study().open(study.dumps().encode())
    assert again.control == study.control and again.script() == study.script()
    assert [str(c) for c in again.chosen.controllers.values()] == [
        str(c) for c in study.chosen.controllers.values()
    ]
    assert "Control: PID pump" in study.report() and "Control: MPC pump" in study.report()
    assert 'wb.MPC(speed=0.1, limits={"pump": (None, 7.0)})' in study.script()
    press(panel, panel.remove)
    assert list(study.chosen.controllers) == ["pid"]
    press(panel, panel.undo)
    assert list(study.chosen.controllers) == ["pid", "mpc"]


def test_the_nominal_loop_is_shown_first_and_outlasts_a_cancel(fitted, words, monkeypatch):
    panel, reached, released = fitted.tab("Control"), threading.Event(), threading.Event()

    def held(*arguments, uncertainty, **named):
        if uncertainty:
            reached.set()
            released.wait(60)
        return wb.closed_loop(*arguments, uncertainty=uncertainty, **named)

    monkeypatch.setattr("sysid_workbench.study.control.closed_loop", held)
    panel.design.click()
    assert reached.wait(60)
    with PAGE:
        assert panel.picture.value and "sysid-waiting" not in panel._dom_classes
    panel.job.cancel()
    assert panel.picture.value and "design model itself" in words(panel.text)
    assert "other models" not in words(panel.text)
    released.set()
    panel.again.click()
    panel.wait(120)
    assert "other models" in words(panel.text)


def test_a_bad_limit_is_named_and_the_controller_is_kept(fitted, press, words):
    panel = fitted.tab("Control")
    press(panel, panel.design)
    kept = fitted.study.chosen.controllers["pid"]
    panel.limits.cells["pump"]["low"].box.value = "none"
    assert "rising pair" in words(panel.message) and "not this controller's" in words(panel._stale)
    assert fitted.study.chosen.controllers["pid"] is kept
    assert panel.limits.cells["pump"]["low"].box.value == "none"


@pytest.mark.slow
def test_roles_and_other_data(coupled, press, words):
    bench = wb.Workbench(coupled())
    bench.study.fit(wb.MultiModel(n_models=1))
    panel = bench.tab("Control")
    assert "relative gain" in (press(panel, panel.design) + words(panel.text))
    panel.limits.cells["u2"]["active"].value = False
    panel.wait(120)
    assert "an input for each setpoint" in words(panel.message)
    panel.limits.cells["y2"]["active"].value = False
    panel.wait(120)
    assert repr(bench.study.chosen.controllers["pid"]) == "<PID u1 -> y1>"
    bench.study.use_example("tanks")
    assert not panel.limits.cells["y2"]["active"].value  # The chosen model is still the same.
    bench.study.fit(wb.MultiModel(n_models=1))
    assert bench.study.control.settings == {}


@pytest.mark.slow
@pytest.mark.parametrize("same_channels", [False, True])
def test_each_data_set_keeps_its_limits(fitted, same_channels):
    panel, study, first = fitted.tab("Plan"), fitted.study, fitted.study.chosen
    panel.limits.cells["pump"]["high"].box.value = "7"
    study.use(
        wb.examples.tanks.drive(n=200, seed=5) if same_channels else wb.examples.gas_furnace()
    )
    second = study.fit(QUICK)
    cell = panel.limits.cells[name := second.model.inputs[0]]["high"]
    assert cell.box.value == ("7" if same_channels else "")
    cell.box.value = "2"
    study.split(0.6)
    third = study.fit(QUICK)
    assert panel.limits.cells[name]["high"] is cell  # A new cell would drop what is being typed.
    study.choose(first)
    assert panel.limits.cells["pump"]["high"].box.value == "7"
    study.choose(third)
    assert panel.limits.cells[name]["high"].box.value == "2"
    again = wb.Study().open(study.dumps().encode())
    for fit, limits in zip(again.fits[:2], [{"pump": (None, 7)}, {name: (None, 2)}], strict=True):
        again.choose(fit)
        assert again.control_recipe().limits == limits


def test_a_model_with_fewer_channels_leaves_the_settings_of_the_others(coupled):
    bench = wb.Workbench(coupled())
    draft = {"limits": {"u2": (0, 1)}, "rates": {"u2": 3}, "disturbances": ("u2",)}
    bench.study.edit_control(None, draft)
    text = "variable u1, y1\nconstant a, b: 0 inf\nd(y1) = a*u1 - b*y1"
    bench.study.fit(wb.GreyBoxModel(qde=text))
    bench.tab("Plan").limits.cells["u1"]["high"].box.value = "5"
    assert bench.study.control.settings == draft | {"limits": {"u1": (None, 5), "u2": (0, 1)}}


@pytest.mark.slow
def test_a_new_design_is_undone_with_its_settings(fitted, press, words):
    panel = fitted.tab("Control")
    panel.limits.cells["pump"]["high"].box.value = "7"
    for _ in range(2):  # The same design again replaces nothing.
        press(panel, panel.design)
    first = fitted.study.chosen.controllers["pid"]
    assert not fitted.study.undoable("controllers")
    for control, value in ((panel.speed, 0.1), (panel.limits.cells["pump"]["high"], "6")):
        control.value = value
        panel.wait(120)
    for _ in range(2):
        press(panel, panel.undo)
    assert fitted.study.chosen.controllers == {"pid": first} and not words(panel._stale)
    assert (panel.speed.value, panel.limits.cells["pump"]["high"].box.value) == (0.5, "7.0")


@pytest.mark.slow
def test_an_opened_controller_stands_beside_the_page_s_own(fitted, press, words):
    study, panel = fitted.study, fitted.tab("Control")
    other = wb.Study().open(study.dumps().encode())
    other.design(wb.PID(speed=0.2, limits={"pump": (2, 8)}))
    press(panel, panel.design)
    own = study.chosen.controllers["pid"]
    study.open(other.dumps().encode())
    panel.wait(120)
    panel.which.value = "pid 2"
    panel.wait(120)
    assert panel.speed.value == 0.2 and "2 to 8" in words(panel.text) and not words(panel._stale)
    panel.speed.value = 0.3
    panel.wait(120)
    assert study.chosen.controllers["pid 2"].recipe == wb.PID(speed=0.3, limits={"pump": (2, 8)})
    press(panel, panel.remove)
    assert study.chosen.controllers == {"pid": own} and words(panel._stale)
    press(panel, panel.recall)
    assert study.control_recipe() == own.recipe


@pytest.mark.slow
def test_a_plan_shares_the_limits_and_goes_when_they_change(fitted, press, words):
    panel = fitted.tab("Plan")
    panel.samples.value, panel.limits.cells["pump"]["high"].box.value = "80", "6"
    press(panel, panel.plan)
    assert "80 samples" in words(panel.text) and "experiment.csv" in words(panel.file)
    assert np.max(fitted.study.plan(80)) == 6
    assert fitted.tab("Control").limits.cells["pump"]["high"].box.value == "6"
    fitted.tab("Plan").samples.value = "many"
    assert not panel.file.value and "whole number" in press(panel, panel.plan)


def test_a_new_controller_takes_away_the_old_script(fitted, press, words):
    panel = fitted.tab("Export")
    press(panel, panel.buttons["reproduce.py"])
    fitted.study.design(wb.MPC())
    assert not panel.code.value and not panel.links["reproduce.py"].value
    press(panel, panel.buttons["reproduce.py"])
    assert "wb.MPC()" in words(panel.code)


def test_spans_give_per_cent_and_are_saved(fitted, press, words):
    panel, study = fitted.tab("Control"), fitted.study
    press(panel, panel.design)
    kept = study.chosen.controllers["pid"]
    assert "band %" not in words(panel.tables) and "reverse" in words(panel.tables)
    for name, ends in {"pump": ("0", "10"), "level": ("0", "40")}.items():
        for cell, end in zip(panel.plc.spans[name], ends, strict=True):
            assert "band %" not in words(panel.tables)
            cell.box.value = end
            panel.wait(120)
    panel.plc.time_unit.value = "min"
    panel.wait(120)
    kc, ti = kept.settings().loc[0, ["Kc", "Ti"]]
    assert f"{4 * kc:.3g}{ti / 60:.3g}" in words(panel.tables) and "% per %" in words(panel.tables)
    assert study.chosen.controllers["pid"] is kept and not words(panel._stale)
    assert wb.Study().open(study.dumps().encode()).control == study.control


@pytest.mark.slow
def test_the_script_prints_the_panels_figures_for_the_users_setpoints(fitted, press, words, capsys):
    panel, study = fitted.tab("Control"), fitted.study
    press(panel, panel.design)
    panel.tour.cells["level"].box.value = "3,5; 5"
    panel.wait(120)
    setpoints = next(s for s in panel.picture.value.strips[0].series if s.name == "setpoint")
    assert {3.5, 5} < set(setpoints.values)
    run = study.chosen.known["control", "pid"].run
    assert f"{run.iae[0]:.3g} (at worst" in words(panel.text)
    exec(wb.Study().open(study.dumps().encode()).script(), {"data": study.data})  # noqa: S102
    assert repr(run) in capsys.readouterr().out
    panel.tour.cells["level"].box.value = "high"
    panel.wait(120)
    assert "A setpoint of level takes one number" in words(panel.tour.cells["level"].problem)

    panel.tour.cells["level"].box.value = ""
    panel.wait(120)
    export = fitted.tab("Export")
    press(export, export.buttons["controllers.zip"])
    content = base64.b64decode(export.links["controllers.zip"].value.split(",")[1].split('"')[0])
    assert ZipFile(BytesIO(content)).namelist() == ["pid/controller.json", "pid/controller.c"]


def test_a_plan_draws_its_limits_and_leads_back_to_data(fitted, press, words):
    panel = fitted.tab("Plan")
    panel.limits.cells["pump"]["high"].box.value, panel.samples.box.value = "6,5", "60"
    press(panel, panel.plan)
    limits = [s.values[0] for s in panel.picture.value.strips[0].series if s.name == "limit"]
    assert limits[-1] == 6.5 and "come to rest at pump =" in words(panel.text)
    panel.back.click()
    assert fitted.panels["Data"].active
