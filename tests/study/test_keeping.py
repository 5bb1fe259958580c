"""Nothing that a user has made is lost: by opening, by saving, by removing, or in a crash."""

import subprocess
import sys

import pytest

import sysid_workbench as wb
from sysid_workbench.model import saving
from sysid_workbench.study import claims
from sysid_workbench.study.autosave import Autosave
from sysid_workbench.study.settings import Choice

QUICK = wb.MultiModel(n_models=1, na=1, nb=1, nk=1, structure="narx")
OTHER = wb.MultiModel(n_models=1, na=2, nb=1, nk=1, structure="narx")


def test_a_save_never_overwrites_what_another_page_has_saved(study, tmp_path):
    study.save(path := tmp_path / "study.json")
    second = wb.Study().open(path)
    assert not (study.unsaved or second.unsaved)
    study.fit(QUICK)
    study.save(path)
    second.fit(OTHER)
    with pytest.raises(wb.WorkbenchError, match="saved from elsewhere"):
        second.save(path)
    assert second.unsaved
    second.open(path).save(path)
    assert {fit.model.recipe for fit in wb.Study().open(path).fits} == {QUICK, OTHER}


def speeds(study):
    return [{name: c.recipe.speed for name, c in fit.controllers.items()} for fit in study.fits]


@pytest.mark.slow
def test_two_pages_that_save_as_advised_keep_both_controllers(study, tmp_path):
    study.fit(QUICK)
    study.save(path := tmp_path / "study.json")
    second = wb.Study().open(path)
    study.design(wb.PID(speed=0.2))
    study.save(path)
    second.design(wb.PID(speed=0.8))
    second.open(path).save(path)
    saved = wb.Study().open(path)
    assert speeds(saved) == speeds(saved.open(path)) == [{"pid": 0.8, "pid 2": 0.2}]
    assert speeds(study.open(path)) == [{"pid": 0.2, "pid 2": 0.8}]
    assert saved.script().count("recipe.design") == saved.report().count("<h2>Control") == 2


def test_equal_models_keep_their_own_controllers(study):
    for speed in (0.2, 0.8):
        study.fit(QUICK)
        study.design(wb.PID(speed=speed))
    assert speeds(study.open(study.dumps().encode())) == [{"pid": 0.2}, {"pid": 0.8}]


def test_undoing_a_removal_replaces_no_later_controller(study):
    study.fit(QUICK)
    study.design(wb.PID(speed=0.1))
    study.design(wb.PID(speed=0.2))
    study.remove_controller("pid")
    study.design(wb.PID(speed=0.8))
    study.undo("controllers")
    assert speeds(study) == [{"pid": 0.8, "pid 2": 0.2}]
    study.undo("controllers")
    assert speeds(study) == [{"pid": 0.8, "pid 2": 0.1}]


def test_what_was_typed_for_a_plant_comes_back_with_its_data(study):
    tanks, variables = study.fit(QUICK).experiment, {"index_on": ("pump[k-1]",)}
    study.know({"linear": True})
    study.edit("multimodel", variables)
    study.use_example("gas_furnace")
    assert not (study.knowledge or study.settings["multimodel"])
    study.know({"delay": 3})
    study.edit("multimodel", {"n_models": 5})
    again = wb.Study().open(study.dumps().encode())
    again.return_to(tanks)
    study.undo("data")
    for each in (study, again):
        assert each.knowledge == {"linear": True}
        assert each.settings["multimodel"] == variables | {"n_models": 5}
        each.use_example("gas_furnace")
        assert each.knowledge == {"delay": 3}


def test_what_is_typed_before_any_data_is_for_the_first():
    study = wb.Study()
    study.know({"linear": True})
    study.use_example("gas_furnace")
    assert study.knowledge == {"linear": True}
    study.use_example("tanks")
    assert not study.knowledge


def test_opening_joins_the_limits_and_the_knowledge(study):
    other = wb.Study().open(study.dumps().encode())
    study.know({"linear": True})
    study.edit_control(None, {"limits": {"pump": (2, 8)}, "rates": {"pump": 1}, "speed": 0.1})
    other.edit_control(None, {"limits": {"level": (0, 9)}, "rates": None, "speed": 0.9})
    study.open(other.dumps().encode())
    limits = {"pump": (2, 8), "level": (0, 9)}
    assert study.control.settings == {"limits": limits, "rates": {"pump": 1}, "speed": 0.9}
    assert study.knowledge == {"linear": True}


def test_opening_keeps_a_record_that_is_left_out(study):
    saved = study.dumps().encode()
    study.add(wb.examples.tanks.drive(n=100, seed=7))
    study.assign(1, "out")
    assert len(study.open(saved).experiment.records) == 2


def test_opening_keeps_the_equations_and_the_data_at_hand(study):
    other, own = wb.Study(wb.examples.gas_furnace()), study.experiment
    study.write_equations("d(x) = mine")
    study.open(other.dumps().encode())
    assert (study.equations, study.data.name) == ("d(x) = mine", "Gas furnace")
    other.write_equations("d(x) = theirs")
    for _ in range(2):
        study.open(other.dumps().encode())
    assert study.equations == "d(x) = theirs\n\n# Your earlier text:\n# d(x) = mine\n"
    again = wb.Study().open(study.dumps().encode())
    again.return_to(*again.earlier)
    assert again.is_current(own)
    assert [each.title for each in again.earlier] == ["Gas furnace"]


def test_a_file_with_several_texts_of_equations_keeps_them_all():
    rules = {"rule_builder": Choice("qsim", {"qde": "d(x) = c", "groups": (1,)})}
    settings = {"greybox": {"qde": "d(x) = b"}, "fuzzy": rules}
    contents = wb.Study().contents() | {"equations": "d(x) = a", "settings": settings}
    study = wb.Study().open(saving.dumps("study", contents | {"family": "greybox"}).encode())
    assert study.equations.startswith("d(x) = b\n")
    assert "d(x) = a" in study.equations and "d(x) = c" in study.equations
    assert study.settings["fuzzy"] == {"rule_builder": Choice("qsim", {"groups": (1,)})}


def test_removals_and_new_data_are_undone(study):
    first, second, before = study.fit(QUICK), study.fit(OTHER), study.experiment
    study.know({"linear": True})
    study.remove(first)
    study.use_example("gas_furnace")
    study.undo("models")
    assert study.fits == (first, second) and first.comparison is second.comparison
    study.undo("data")
    assert (study.experiment, study.knowledge) == (before, {"linear": True})
    with pytest.raises(wb.WorkbenchError, match="nothing to undo"):
        study.undo("models")


def keeping(study, folder):
    return Autosave(study, folder, lambda: None)


def left(study, folder):
    autosave = keeping(study, folder)
    autosave.set_shown(False)
    autosave.wait()
    return autosave


def test_a_claim_ends_with_its_process(tmp_path):
    code = (
        "import runpy, sys\n"
        "held = runpy.run_path(sys.argv[1])['claim'](sys.argv[2])\n"
        "print(flush=True)\ninput()"
    )
    command = [sys.executable, "-c", code, claims.__file__, path := tmp_path / "a #1?.claim"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as page:
        page.stdout.readline()
        assert claims.is_claimed(path)
        page.kill()
    assert not claims.is_claimed(path)


def test_a_restore_never_deletes_later_work(study, tmp_path):
    first = left(study, tmp_path)
    second = keeping(again := wb.Study(), tmp_path)
    second.restore(*second.others())
    second.wait()
    study.write_equations("d(x) = later")
    first.wait()
    again.split(0.5)
    second.wait()
    assert [copy.contents()["equations"] for copy in second.others()] == ["d(x) = later"]


def test_unsaved_work_is_restored_whole_and_then_offered_no_more(study, tmp_path):
    study.save(tmp_path / "study.json")
    before = keeping(study, tmp_path)
    fit = study.fit(QUICK)
    before.wait()
    (samples,) = tmp_path.glob("*/*.npz")
    written = samples.stat().st_mtime_ns
    study.mark(100, 200, "out")
    study.write_equations("d(x) = u")
    before.wait()
    assert before.current and samples.stat().st_mtime_ns == written
    assert not before.others() and samples.parent.stat().st_mode & 0o077 == 0

    before.set_shown(False)
    before.wait()
    after = keeping(again := wb.Study(), tmp_path)
    (copy,) = after.others()
    assert "with 1 model," in copy.label
    after.restore(copy)
    after.wait()
    assert again.is_current(study.experiment) and again.equations == "d(x) = u"
    assert again.chosen.verdict() == fit.verdict() and again.unsaved
    assert not copy.folder.exists() and len(keeping(wb.Study(), tmp_path).others()) == 1
    again.save(again.file)
    after.wait()
    assert not keeping(wb.Study(), tmp_path).others()


def test_a_copy_outlives_a_restore_that_cannot_be_kept(study, tmp_path):
    left(study, tmp_path)
    after = keeping(again := wb.Study(), tmp_path)
    (copy,) = after.others()
    after._own.write_text("A file is in the way.")
    after.restore(copy)
    after.wait()
    assert again.is_current(study.experiment)
    assert after.problem and not after.current and copy.folder.exists()


def test_a_damaged_copy_is_named_and_changes_nothing(study, tmp_path):
    keeping(study, tmp_path).wait()
    next(tmp_path.glob("*/*.npz")).write_bytes(b"PK\x03\x04 cut short")
    after = keeping(again := wb.Study(), tmp_path)
    with pytest.raises(wb.WorkbenchError, match="is damaged"):
        after.restore(*after.others())
    assert again.experiment is None
