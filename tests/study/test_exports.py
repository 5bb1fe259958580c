import re
import runpy
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.study import Fit, Origin
from sysid_workbench.study.qualitative import starter
from sysid_workbench.study.report import figures
from sysid_workbench.study.views import FitView

ODD = "<b>$x$</b> */ =1+1"


def rerun(study, folder, **variables):
    (folder / "script.py").write_text(study.script(), encoding="utf-8")
    return runpy.run_path(str(folder / "script.py"), variables)


def assert_same(study, found):
    assert np.array_equal(found["test"].y, study.test.y)
    ours, theirs = (model.predict(study.test) for model in (study.model, found["model"]))
    assert np.array_equal(ours, theirs, equal_nan=True)


RECIPES = {
    "multimodel": lambda data: wb.MultiModel(
        nb=[3],
        clusterer="som",
        local_model=wb.plugin("local_model", "polynomial", degree=3, select_terms=6),
        validity=wb.plugin("validity", "gaussian", width=0.7),
        index_on=["pump[k-2]"],
        trainer=wb.trainer("lm", iterations=4),
        seed=3,
    ),
    "neural": lambda data: wb.NeuralModel(layers=(2,), restarts=1, seed=1),
    "fuzzy": lambda data: wb.FuzzyModel(
        rule_builder=wb.plugin("rule_builder", "qsim", qde=starter(data), groups=[0, 1]),
        memberships={"pump": ([0, 9], 4)},
        loops=3,
    ),
    "grey box": lambda data: wb.GreyBoxModel(starter(data), pieces=1, restarts=1, iterations=3),
}


@pytest.mark.parametrize("family", RECIPES)
def test_the_script_gives_the_same_model(study, tmp_path, family):
    study.resample(8)
    study.split(0.6)
    study.fit(RECIPES[family](study.data))
    assert_same(study, rerun(study, tmp_path))


@pytest.mark.parametrize("name", [ODD, "a\"\n'''b\\"])
def test_names_stay_text_in_the_script(study, tmp_path, name):
    data = study.data.replace(inputs=[name])
    study.use(data, Origin("notebook", "rig"))
    study.fit(wb.MultiModel(structure="narx", index_on=[f"{name}[k-1]"]))
    assert_same(study, rerun(study, tmp_path, rig=data))


@pytest.mark.slow
def test_the_script_repeats_a_search_and_its_results_are_saved(study, tmp_path):
    study.search("quick", seed=1)
    again = wb.Study().open(study.dumps().encode())
    assert not hasattr(again.single().model, "members")
    for fit in again.fits:
        again.choose(fit)
        assert_same(again, rerun(again, tmp_path))
        assert fit.title in again.report()


@pytest.mark.slow
def test_a_search_takes_the_equations_when_asked_and_keeps_their_model(study, tmp_path):
    study.write_equations("variable pump, level\nconstant a, b\nd(level) = a*pump - b*level")
    study.edit("greybox", {"guesses": {"a": 0.1}}, turn=False)
    study.search("quick", equations=True)
    again = wb.Study().open(study.dumps().encode())
    again.choose(own := again.fits[0])
    assert own.model.recipe.guesses == {"a": 0.1} and again.single() is own
    assert "model = result.grey_box" in again.script()
    assert_same(again, rerun(again, tmp_path))


@pytest.mark.slow
def test_a_cancelled_search_keeps_its_best_and_does_not_claim_to_repeat(study):
    def cancel(share, text):
        if share > 0.2:
            raise wb.Cancelled

    assert study.search("normal", progress=cancel).search.interrupted
    assert "identify" not in study.script()
    assert 'wb.load("model.json")' in study.script()


def test_the_report_is_one_page_in_which_names_stay_text(study):
    study.use(study.data.replace(outputs=[ODD], name=ODD))
    fit = study.fit(wb.MultiModel(structure="narx"))
    page = study.report()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert page.count("<img") == page.count('src="data:image/png;base64,') >= 6
    assert f"{fit.validation().errors().rmse[0]:.4g}" in page
    assert "simulated" in page


@pytest.mark.slow
def test_the_figures_are_those_that_the_model_has(study):
    archive = ZipFile(BytesIO(figures(study.fit(RECIPES["grey box"](study.data)), {})))
    assert {"outputs.svg", "shapes.png"} <= set(archive.namelist())
    assert "validities.png" not in archive.namelist()
    assert archive.read("outputs.png").startswith(b"\x89PNG")


def test_the_script_of_the_start_notebook_runs_outside_it(tmp_path):
    study = wb.Workbench(wb.examples.gas_furnace()).study
    study.fit(wb.MultiModel(structure="narx"))
    assert_same(study, rerun(study, tmp_path))


def test_a_committee_is_described_by_its_best_single_model(study):
    single = study.fit(wb.MultiModel(structure="narx")).model
    committee = Fit(2, wb.Committee((single, single), single), study.experiment)
    text = FitView(committee).equations()
    assert "median of 2 models" in text and "<math" in text
    assert FitView(study.chosen).equations() in text


@pytest.mark.slow
def test_the_figures_cover_every_input_and_output(coupled):
    fit = wb.Study(coupled()).fit(wb.MultiModel(n_models=1, na=1, nb=1))
    found = dict(FitView(fit).figures())
    assert found["bode-2-to-1"].get_suptitle().endswith("u2 → y1")
    assert found["steady-state-2"].axes[-1].get_xlabel() == "u2"
    assert {"step-response-2", "operating-points-2", "residuals-2", "bode-2-to-2"} <= found.keys()
    assert "u2 → y2" in "".join(FitView(fit).sections())


@pytest.mark.slow
def test_a_report_draws_the_strongest_of_many_inputs_and_tabulates_them_all():
    rng = np.random.default_rng(0)
    u = rng.standard_normal((300, 6)) * [1, 1, 100, 1, 1, 1]
    y = lfilter([0, 0.5], [1, -0.5], u @ [0.1, 0.5, 0.01, -0.2, -2, 3]) + rng.normal(0, 0.01, 300)
    study = wb.Study(wb.Dataset(u, y))
    study.fit(wb.MultiModel(n_models=1, na=1, nb=1, nk=1))
    page = study.report()
    assert re.findall(r'alt="bode-(\d)"', page) == ["3", "5", "6"]
    assert "drawn for u3, u5, u6, of 6 inputs" in page
    assert page.count("<h4>Operating points") == 6
