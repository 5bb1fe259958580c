"""Files that releases saved. Every later release must open them, so never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import sysid_workbench as wb

FOLDER = Path(__file__).parent
PREDICTIONS = json.loads((FOLDER / "predictions.json").read_text())
DATA = wb.Dataset(np.repeat([3.0, 6.0, 4.0], 10), 5 + np.sin(np.arange(30) / 5), 4.0)


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("format*.json")))
def test_a_saved_file_predicts_as_it_did(name):
    if name.endswith("study.json"):
        study = wb.Study().open(FOLDER / name)
        assert study.experiment.count("train") + study.experiment.count("test") == 120
        model = study.fits[-1].model
    else:
        loaded = wb.load(FOLDER / name)
        model = getattr(loaded, "model", loaded)
    np.testing.assert_allclose(
        model.predict(DATA, window=10)[10::5, 0], PREDICTIONS[name], rtol=1e-5
    )
    assert model.description
    assert model.baseline.n_models == 1


def test_format_2_keeps_noise_models_intervals_and_knowledge():
    model = wb.load(FOLDER / "format2-drifting.json")
    gain = model.gains().iloc[0]
    assert model.noise.outputs[0].integrates and model.recipe.bare
    assert (model.findings.drifting, model.findings.wild) == (("y",), (200,))
    assert 1.9 < gain.low < 2 < gain.high < 2.1
    study = wb.Study().open(FOLDER / "format2-study.json")
    assert study.knowledge == {"linear": True} and "linear=True" in study.script()


def test_format_2_keeps_records_marks_dates_and_data_that_were_set_aside():
    study = wb.Study().open(FOLDER / "format2-records-study.json")
    assert [len(piece) for piece in study.train] == [30, 40] and len(study.test) == 50
    assert study.data.start.isoformat() == "2024-03-01T12:00:00+00:00"
    assert [each.title for each in study.earlier] == ["Set aside"]


def test_format_2_keeps_controllers_as_they_were_tuned():
    pid = wb.load(FOLDER / "format2-pid.json")
    assert pid.recipe == wb.PID(limits={"pump": (2, 8)}, rates={"pump": 0.5})
    assert pid.start(4.0, 2.7).step(2.7, 3.0) == pytest.approx([4.71092], rel=1e-4)
    study = wb.Study().open(FOLDER / "format2-control-study.json")
    mpc = study.chosen.controllers["mpc"]
    assert (mpc.tuned.horizon, mpc.tuned.alertness) == (
        32,
        1.5,
    ) and "wb.MPC(speed=0.3)" in study.script()
    assert mpc.tuned.weights == pytest.approx({"level": 0.29656, "pump": 0.070902}, rel=1e-3)


def test_format_3_keeps_a_running_controller_a_plcs_spans_and_what_an_update_knows():
    pid = wb.load(FOLDER / "format3-pid.json")
    assert len(pid.history) == 6 and pid.step(2.9, 3.0) == pytest.approx([4.219024], rel=1e-5)
    study = wb.Study().open(FOLDER / "format3-study.json")
    assert list(study.chosen.controllers) == ["pid", "pid 2"] and study.knowledge == {
        "linear": True
    }
    assert study.control.settings["plc"]["spans"]["level"] == (0, 12)
    assert wb.load(FOLDER / "format3-updated.json").rls.information.shape == (5, 5)


def test_format_3_keeps_a_posterior_and_what_the_fit_was_told():
    model = wb.load(FOLDER / "format3-posterior.json")
    assert model.gains().iloc[0].tolist() == pytest.approx([1.3413, 0.5883, 2.0901], abs=1e-4)
    assert model.training.known == {"plant": "stable"} and len(model.alternatives(3)) == 3
