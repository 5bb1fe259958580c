"""Records with no input."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
T = 0.1 * np.arange(300)
RECIPES = [
    wb.ProcessModel(),
    wb.MultiModel(),
    wb.MultiModel(na=2, n_models=2),
    wb.FuzzyModel(na=2),
    wb.NeuralModel(structure="noe", restarts=2),
    wb.GreyBoxModel("variable y\nconstant k, c, rest\nd(d(y)) = k*(rest - y) - c*d(y)"),
]


def decay(size, phase, noise=0.005):
    clean = 1 + size * np.exp(-0.1 * T) * np.cos(1.5 * T + phase)
    return wb.Dataset(None, clean + noise * np.random.default_rng(phase).standard_normal(300), 0.1)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_every_family_continues_a_free_decay(recipe, tmp_path):
    model, test = recipe.fit(decay(2, 0)), decay(1.5, 1)
    run = model.simulate(300, y0=test.y[:40])
    assert np.abs(run - decay(1.5, 1, noise=0).y).max() < 0.06
    stepper = model.stepper(y0=test.y[:40])
    np.testing.assert_allclose([stepper.step() for _ in range(5)], run[40:45])
    low, high = model.interval(300, test.y[:40])
    assert np.mean((low <= test.y) & (test.y <= high)) > 0.8
    assert model.validate(test).errors().fit[0] > 90 and model.gains().empty
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(wb.load(tmp_path / "model.json").simulate(300, test.y[:40]), run)
    if shutil.which("cc"):
        model.export_c(tmp_path / "m.c")
        flags = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
        subprocess.run(["cc", *flags, "-c", "m.c"], cwd=tmp_path, check=True)


def test_identify_finds_a_cooling_curves_time_constant():
    y = 20 + 60 * np.exp(-T / 8) + 0.05 * np.random.default_rng(0).standard_normal(300)
    model = wb.identify(wb.Dataset(None, y, 0.1), "quick", progress=False, n_jobs=1).best
    assert model.steady_state()[0] == pytest.approx(20, abs=0.1)
    assert model.values()["tau1"] == pytest.approx(8, rel=0.01)


def test_a_series_that_noise_drives_keeps_its_own_poles():
    y = 3 + lfilter([1], [1, -1.5, 0.8], np.random.default_rng(0).standard_normal(2000))
    table = wb.MultiModel(n_models=1).fit(wb.Dataset(None, y)).parameters()["value"]
    assert table.iloc[1:3].tolist() == pytest.approx([1.5, -0.8], abs=0.04)


def test_no_run_passes_from_one_experiment_into_the_next():
    parts = [decay(2, 0)[:150], decay(-3, 2)[:150]]
    model = wb.ProcessModel(poles=2).fit(parts)
    assert model.values() == pytest.approx({"tau1": 0.6652, "zeta": 0.0665}, rel=0.01)
    assert model.score(parts).free_run.rmse[0] < 0.007


def test_a_series_is_read_split_and_shown(tmp_path):
    (tmp_path / "decay.csv").write_text("\n".join(["y", *map(str, decay(2, 0).y[:, 0])]))
    data = wb.read(tmp_path / "decay.csv", None, "y", sample_time=0.1)
    assert data.u.shape == (300, 0) and "no input -> y" in repr(data.resample(0.2))
    study = wb.Study(data)
    study.fit(wb.ProcessModel())
    assert "tau1" in wb.Study().open(study.dumps().encode()).report()
    bench = wb.Workbench(study)
    for title in bench.panels:
        bench.tab(title).wait()
        assert "sysid-error" not in bench.panels[title].message.value
    assert "Bode" not in dict(bench.panels["Validate"].view.options)


def test_what_needs_an_input_says_so():
    model = wb.ProcessModel(poles=2).fit(decay(2, 0))
    for ask in (model.step_response, model.linearize, model.process_summary, model.steady_curve):
        with pytest.raises(wb.WorkbenchError, match="has no input"):
            ask()
    with pytest.raises(wb.WorkbenchError, match="Give the number of samples"):
        model.simulate(np.zeros(50))
