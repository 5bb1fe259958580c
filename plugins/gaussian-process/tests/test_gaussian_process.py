import numpy as np
from sysid_gaussian_process import GaussianProcess

import sysid_workbench as wb

TRAIN, TEST = wb.examples.tanks.experiment()  # simulated


def test_it_keeps_the_protocol():
    passed = wb.check_plugin(GaussianProcess(points=8)).passed
    assert {"derivatives", "symbolic form", "views", "candidates"} <= set(passed)


def test_it_is_fitted_saved_and_exported(tmp_path):
    model = wb.plugin("family", "gp").fit(TRAIN)
    assert model.score(TEST).free_run.rmse < 0.6 * model.baseline.score(TEST).free_run.rmse
    model.save(tmp_path / "gp.json")
    np.testing.assert_array_equal(wb.load(tmp_path / "gp.json").predict(TEST), model.predict(TEST))
    assert "exp(" in model.c_source()


def test_it_is_searched():
    table = wb.identify(TRAIN, "quick", progress=False, n_jobs=1).table
    assert sum(name.startswith("gp(") or name == "gp" for name in table["model"]) == 2


def test_it_is_shown_in_the_panels_and_saved_with_a_study():
    bench = wb.Workbench(TRAIN, TEST)
    bench.study.edit("gp", {"points": 8})
    assert bench.tab("Model").form.controls["points"].value == 8
    bench.study.fit()
    assert "Relevance" in dict(bench.tab("Validate").view.options)
    assert "Relevance" in bench.study.report()
    assert wb.Study().open(bench.study.dumps().encode()).recipe() == GaussianProcess(points=8)
