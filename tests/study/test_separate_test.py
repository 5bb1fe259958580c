import runpy

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.study import Origin

LINEAR = wb.MultiModel(n_models=1, structure="narx")
TRAIN, TEST = (wb.examples.tanks.drive(n=n, noise_db=35, seed=n) for n in (200, 120))


def joined(first, second):
    return first.replace(u=np.r_[first.u, second.u], y=np.r_[first.y, second.y], sample_time=4)


def rerun(study, folder, **variables):
    (folder / "script.py").write_text(study.script(), encoding="utf-8")
    return runpy.run_path(str(folder / "script.py"), variables)


@pytest.mark.slow
def test_the_whole_record_trains_and_the_other_one_tests():
    study = wb.Study(TRAIN, test=TEST.replace(inputs=["u2"], outputs=["y2"], units={}))
    fit = study.fit(LINEAR)
    assert fit.validation().errors().rmse == LINEAR.fit(TRAIN).validate(TEST).errors().rmse
    assert study.test.label("level") == "level (cm)"
    assert "200 samples train, and 120 test" in study.report()
    study.use_test(TEST[:100])
    assert not study.is_current(fit.experiment)
    study.use_test(None)
    assert (len(study.train), len(study.test)) == (140, 60)


def test_channels_match_by_name_before_position():
    u, y = np.random.default_rng(0).normal(size=(2, 50, 2))
    train = wb.Dataset(u, y[:, 0], inputs=["a", "b"], outputs=["y"], units={"y": "K"})
    test = wb.Dataset(u, y[:, 1], inputs=["b", "a"], outputs=["z"], units={"z": "kelvin"})
    study = wb.Study(train, test=test)
    assert np.array_equal(study.test.u, u[:, ::-1])
    with pytest.raises(wb.WorkbenchError, match="is in °C, where K is needed"):
        study.use_test(test.replace(units={"z": "°C"}))


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (TRAIN, "repeats the training samples"),
        (TRAIN[150:].replace(outputs=["other"]), "repeats the training samples"),
        (joined(TRAIN[170:], TEST), "in 30 of its 150 rows"),
        (joined(TEST, TRAIN[:40]), "in 40 of its 160 rows"),
        (TEST.resample(8), "sample time 8 s, where 4 s"),
        (wb.Dataset(TEST.u, TEST.y), "test record has no clock"),
        (wb.Dataset(np.hstack([TEST.u, TEST.u]), TEST.y, 4), "channels u1, u2"),
        (TEST.y, "takes one Dataset"),
    ],
)
def test_an_unfit_test_record_is_refused_and_changes_nothing(test, reason):
    study = wb.Study(TRAIN)
    before = study.experiment
    with pytest.raises(wb.WorkbenchError, match=reason):
        study.use_test(test)
    assert study.experiment is before


def test_the_saved_study_and_its_script_follow(tmp_path):
    study = wb.Study()
    study.drive("tanks", n=200, noise_db=35.0)
    np.savetxt(path := tmp_path / "b.csv", np.hstack([TEST.u, TEST.y]), header="uVal yVal")
    options = {"inputs": [0], "outputs": [1], "sample_time": 4}
    study.use_test(wb.read(path, **options), Origin("file", str(path), options))
    study.resample(8)
    errors = study.fit(LINEAR).validation().errors()
    again = wb.Study().open(study.dumps().encode())
    assert again.experiment.fingerprint == study.experiment.fingerprint
    found = rerun(again, tmp_path)
    assert (len(found["train"]), found["test"].outputs) == (100, ("level",))
    assert found["model"].validate(found["test"]).errors().rmse == errors.rmse


def test_the_script_reads_the_notebooks_variables_before_it_replaces_them(tmp_path):
    study = wb.Study()
    study.use(TRAIN, Origin("notebook", "test"))
    study.use_test(TEST, Origin("notebook", "train"))
    study.fit(LINEAR)
    found = rerun(study, tmp_path, test=TRAIN, train=TEST)
    assert (found["train"], found["test"]) == (TRAIN, TEST)


def test_a_test_in_minutes_is_converted_and_so_is_its_script(tmp_path):
    minutes = TEST.replace(sample_time=4 / 60, units=TEST.units | {"time": "min"})
    study = wb.Study(TRAIN, test=minutes)
    study.resample(8)
    study.fit(LINEAR)
    found = rerun(study, tmp_path, data=TRAIN, test=minutes)
    np.testing.assert_allclose(study.test.y, TEST.resample(8).y)
    np.testing.assert_allclose(found["test"].y, study.test.y)


def test_records_that_only_rest_alike_do_not_overlap():
    rest = np.tile([[1.0, 2.0], [1.0, 2.1]], (20, 1))
    a, b = np.random.default_rng(0).normal(size=(2, 60, 2))
    train, test = (wb.Dataset(*each.T) for each in (np.r_[rest, a, rest], np.r_[rest, b]))
    assert len(wb.Study(train, test=test).test) == 100
