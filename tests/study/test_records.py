"""Several records, and stretches that are left out or made the test."""

import re
import runpy
from datetime import datetime

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.study import Origin
from sysid_workbench.study.views import FitView

LINEAR = wb.MultiModel(n_models=1, na=2, nb=2, nk=1, structure="narx")
A, B, C = (wb.examples.tanks.drive(n=n, noise_db=35, seed=n) for n in (200, 120, 90))


def sizes(study):
    return [[len(part) for part in parts] for parts in study.experiment.parts.values()]


@pytest.fixture
def cut():
    """A[:50], A[76:] and B[:60] train; B[60:] and C test."""
    study = wb.Study(A.replace(start=datetime(2024, 3, 1)))
    study.add(B.replace(inputs=["u"], outputs=["y"], units={"time": "s"}))
    study.add(C, "test")
    study.mark(4 * 50, 4 * 75, "out")
    study.mark(4 * 60, 1e6, "test", record=1)
    return study


def test_the_pieces_are_fitted_and_scored_as_in_python(cut):
    model = LINEAR.fit([A[:50], A[76:], B[:60]])
    errors = cut.fit(LINEAR).validation().errors()
    assert (
        errors.rmse
        == model.validate([B[60:], C], window=cut.chosen.comparison.window).errors().rmse
    )
    assert cut.experiment.division == "234 samples train, and 150 test. 26 are left out."


def test_what_is_left_out_has_no_say_in_the_model():
    spoilt = A.replace(y=np.where((A.time >= 200) & (A.time <= 300), 1.0, A.y[:, 0]))
    runs = []
    for data in (A, spoilt):
        study = wb.Study(data)
        study.mark(200, 300, "out")
        runs.append(study.fit(LINEAR).model.simulate(B.u))
    assert np.array_equal(*runs)


def test_the_file_and_the_script_keep_every_record_and_mark(cut, tmp_path, monkeypatch, capsys):
    errors = cut.fit(LINEAR).validation().errors()
    monkeypatch.chdir(tmp_path)
    cut.save("study.json")
    again = wb.Study().open("study.json")
    assert again.experiment.fingerprint == cut.experiment.fingerprint
    assert again.data.start == datetime(2024, 3, 1)
    (tmp_path / "script.py").write_text(again.script())
    runpy.run_path("script.py")  # Where no notebook holds the records.
    assert re.search(rf"free run +model +{errors.rmse[0]:.4g} ", capsys.readouterr().out)


def test_the_share_counts_until_a_test_is_marked():
    study = wb.Study(A, split=0.75)
    study.add(B)
    assert sizes(study) == [[200, 40], [80]]
    study.mark(0, 4 * 39, "out")
    assert sizes(study) == [[160, 50], [70]]
    study.mark(4 * 100, 4 * 149, "test")
    assert sizes(study) == [[60, 50, 120], [50]]
    study.mark(4 * 3, 4 * 39, "train")  # A later mark overrules an earlier one.
    assert sizes(study) == [[97, 50, 120], [50]]
    study.mark(4 * 150, 4 * 195, "out")  # And the four samples after it are of no use.
    assert sizes(study) == [[97, 120], [50]]
    study.assign(0, "test")
    assert sizes(study) == [[120], [200]]
    study.undo("data")
    study.split(0.5)
    assert not study.experiment.marked


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda s: s.split(0.985), "leave 3 measured samples to test on"),
        (lambda s: s.split(0.02), "leave 4 measured samples to train on"),
        (lambda s: s.mark(0, 50, "test"), "leave 13 measured samples to test on"),
        (lambda s: s.mark(0, 1e6, "test"), "nothing to train on"),
        (lambda s: s.mark(1, 2, "out"), "No sample lies"),
        (lambda s: s.mark("a", 2, "out"), "between two times"),
        (lambda s: s.mark(0, 99, "testing"), "A role is"),
        (lambda s: s.mark(0, 99, "out", record=1), "numbered from 0 to 0"),
        (lambda s: s.add(A[50:]), "repeats the samples of another"),
        (lambda s: s.add(B.resample(8)), "sample time 8 s"),
        (lambda s: s.remove_record(0), "needs one record"),
    ],
)
def test_a_senseless_division_is_refused(change, reason):
    study = wb.Study(A)
    with pytest.raises(wb.WorkbenchError, match=reason):
        change(study)
    assert sizes(study) == [[140], [60]] and not study.unsaved


def test_few_data_load_and_the_advice_names_the_test_and_not_the_settings():
    study = wb.Study(A, split=0.9)
    study.use(B[:40])
    assert sizes(study) == [[28], [12]]
    fit = study.fit(wb.MultiModel(n_models=1, na=1, nb=1, nk=11, structure="narx"))
    assert "could not be scored" in fit.doubt()
    assert "Only 12 measured samples test" in fit.advice and "settings" not in fit.advice
    assert "not scored" in study.report()


def test_removing_the_first_record_keeps_the_step_and_the_marks_of_the_next():
    study = wb.Study(A)
    study.add(B.in_time_unit("min"))
    study.resample(8)
    study.mark(-1, 239, "test", record=1)
    study.remove_record(0)
    assert sizes(study) == [[30], [30]]
    assert study.data.sample_time == pytest.approx(8 / 60)


def test_other_columns_of_the_same_file_keep_its_step_and_its_marks():
    study, origin = wb.Study(), Origin("upload", "log.csv", digest="1")
    study.use(A, origin)
    study.resample(8)
    study.mark(0, 239, "test")
    study.use(A.replace(y=2 * A.y, outputs=["twice"]), origin)
    assert sizes(study) == [[70], [30]]
    study.use(A, Origin("upload", "log.csv", digest="2"))
    assert sizes(study) == [[140], [60]]


def test_pieces_of_one_record_are_plotted_at_their_own_dates(cut):
    cut.assign(1, "out")
    clock = FitView(cut.fit(LINEAR), role="train").outputs().clock
    assert clock.start == datetime(2024, 3, 1)
    assert np.array_equal(clock.time[~clock.gaps], np.r_[A.time[:50], A.time[76:]])
