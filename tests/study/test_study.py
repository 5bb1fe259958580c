import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.study import markup
from sysid_workbench.study.qualitative import starter
from sysid_workbench.study.settings import Choice, build, parts, read_value, write_value
from sysid_workbench.study.structure_analysis import OrderFinding, RegimeFinding, with_validity
from sysid_workbench.study.views import FitView

QUICK = wb.MultiModel(structure="narx")


def test_a_fit_is_that_of_the_api_on_the_training_part(study):
    study.edit("multimodel", {"na": 1, "validity": Choice("gaussian", {"width": 2.0})})
    fit = study.fit()
    wide = wb.plugin("validity", "gaussian", width=2.0)
    model = wb.MultiModel(na=1, validity=wide).fit(study.data[:210])
    assert np.array_equal(fit.model.simulate(study.test.u), model.simulate(study.test.u))
    rmse = model.validate(study.data[210:]).errors().rmse[0]
    assert f"Free run on the simulated test data: level has RMSE {rmse:.4g} cm" in fit.verdict()[0]


def test_an_earlier_model_is_never_scored_on_its_own_training_data(study):
    fit = study.fit(QUICK)
    study.split(0.3)
    study.fit(QUICK)
    present, earlier = study.comparisons()
    assert not study.is_current(fit.experiment)
    assert fit.validation().data.time[0] == earlier.experiment.test.time[0] == 4 * 210
    assert [each.name for each in present.standings] == ["Model 2", "linear ARX"]
    study.split(0.7)
    assert study.is_current(fit.experiment)


def test_models_are_compared_on_the_same_samples(study):
    short = study.fit(wb.MultiModel(na=1, nb=1, structure="narx")).model
    study.fit(wb.MultiModel(nk=20, n_models=1, structure="narx"))
    study.fit(wb.MultiModel(validity="simple", structure="narx"))
    (comparison,) = study.comparisons()
    errors = (short.simulate(study.test.u, y0=study.test.y[:21]) - study.test.y)[21:]
    assert comparison.window == 21
    assert comparison.standings[0].rmse(None, 0) == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert comparison.standings[2].errors(None, 0) is None
    assert np.isfinite(comparison.standings[2].rmse(1, 0))


def test_a_grey_box_of_one_output_is_compared_on_that_output(study):
    level = study.data.y[:, 0]
    equations = starter(study.data)
    study.use(study.data.replace(y=np.column_stack([100 - level, level]), outputs=["air", "level"]))
    study.fit(wb.MultiModel(n_models=1, na=1, structure="narx"))
    model = study.fit(wb.GreyBoxModel(equations, pieces=1, restarts=1, iterations=3)).model
    (comparison,) = study.comparisons()
    both, grey, _ = comparison.standings
    assert grey.rmse(None, 1) == model.score(study.test, comparison.window).free_run.rmse[0]
    assert grey.errors(None, 0) is None
    assert np.isfinite(both.rmse(None, 0))
    assert [strip.label for strip in FitView(study.chosen).outputs().strips] == ["level (cm)"]


def test_a_refused_or_cancelled_change_leaves_the_study_as_it_was(study):
    def cancel_late(share, text):
        if share >= 0.9:
            raise wb.Cancelled

    before = study.experiment, study.fit(QUICK)
    for change in (
        lambda: study.split(1.5),
        lambda: study.resample(-1),
        lambda: study.use([study.data]),
        lambda: study.fit(wb.MultiModel(na=200)),
        lambda: study.fit(QUICK, progress=cancel_late),
        lambda: study.open(b"{}"),
    ):
        with pytest.raises(wb.WorkbenchError):
            change()
        assert (study.experiment, *study.fits) == before


def test_variables_of_other_channels_are_dropped_with_them(study):
    study.edit("multimodel", {"na": 3, "index_on": ("pump[k-1]",)})
    study.split(0.5)
    assert study.recipe().index_on == ("pump[k-1]",)
    study.use_example("gas_furnace")
    assert study.recipe() == wb.MultiModel(na=3)
    assert len(study.train) == 148


def test_a_saved_study_comes_back_whole(study, tmp_path):
    study.fit(QUICK)
    y = np.where(np.arange(300) == 9, np.nan, study.data.y[:, 0])
    study.use(wb.Dataset(study.data.u, y, outputs=["h"], units={"h": "m"}))
    study.fit(QUICK)
    study.choose(study.fits[0])
    study.write_equations("d(x) = u")
    study.edit("neural", {"layers": (3, 2), "trainer": Choice("lm", {"iterations": 3})})
    study.save(tmp_path / "study.json")

    again = wb.Study().open(tmp_path / "study.json")
    assert (again.settings, again.family, again.equations) == (study.settings, "neural", "d(x) = u")
    assert np.array_equal(again.data.y[:, 0], y, equal_nan=True)
    assert (again.data.label("h"), again.data.label("time")) == ("h (m)", "sample")
    assert [again.is_current(fit.experiment) for fit in again.fits] == [False, True]
    assert [fit.verdict() for fit in again.fits] == [fit.verdict() for fit in study.fits]
    assert again.script() == study.script()
    assert again.fit(QUICK).number == 3


def test_opening_a_study_keeps_the_models_at_hand_and_repeats_none(study):
    own, other = study.fit(QUICK), wb.Study(study.data, split=0.5)
    other.fit(QUICK)
    for text in (other.dumps(), other.dumps(), study.dumps()):
        study.open(text.encode())
    assert study.fits[0] is own is study.chosen
    assert [fit.number for fit in study.fits] == [1, 2]


def test_a_model_file_is_no_study(study, tmp_path):
    study.fit(QUICK).model.save(tmp_path / "model.json")
    with pytest.raises(wb.WorkbenchError, match="not a saved sysid-workbench study"):
        study.open(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("2", 2),
        ("2, 3", (2, 3)),
        ("aic", "aic"),
        ("Th* = 60; FULL = 1.5", {"Th*": 60, "FULL": 1.5}),
        ("level = [0, 5], 3", {"level": ([0, 5], 3)}),
        ("print(1)", "print(1)"),
    ],
)
def test_typed_settings_are_data(text, value):
    assert read_value(text) == value
    assert write_value(value) == text


def test_a_family_is_offered_only_the_structures_that_can_suit_it():
    assert {"elman", "parallel"} & parts("structure", "multimodel").keys() == {"parallel"}
    assert {"elman", "parallel"} & parts("structure", "neural").keys() == {"elman"}


def test_the_suggested_residual_validity_follows_the_overlap(study):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.permutation([0.0, 5.0, 10.0] * 10), 20) + rng.normal(0, 0.1, 600)
    apart = wb.Study(wb.Dataset(u, np.roll(u, 1) + rng.normal(0, 0.1, 600)))
    separated = RegimeFinding.of(apart.experiment, {"index_on": ("u[k-1]",)})
    cloud = RegimeFinding.of(study.experiment, {})
    assert (separated.overlap, separated.detector) == (0, "reinforced")
    assert cloud.detector == "simple"
    assert build("multimodel", with_validity({}, "simple")).structure.name == "narx"


def test_there_is_a_way_back_from_residual_validities(study):
    residual = with_validity({"n_models": 2}, "simple")
    finding = RegimeFinding.of(study.experiment, residual)
    assert set(finding.validities.errors) == {"membership", "gaussian", "softmax"}
    back = with_validity(residual, finding.validities.winner)
    assert build("multimodel", back).structure.name == "noe"
    assert finding.holds_for(back)
    assert not finding.holds_for({**back, "local_model": Choice("polynomial")})


def test_orders_of_a_known_plant_are_found_and_adopted():
    from scipy.signal import lfilter

    rng = np.random.default_rng(0)
    u, poles = rng.uniform(-1, 1, 1500), np.poly([0.6 + 0.5j, 0.6 - 0.5j, -0.5])
    y = lfilter([0, 1, 0.5, 0.3], poles, u) + lfilter([1], poles, rng.normal(0, 0.05, 1500))
    draft, bic = {"order_for": "record"}, Choice("bic")
    finding = OrderFinding.of(wb.Study(wb.Dataset(u, y)).experiment, draft, bic)
    recipe = build("multimodel", finding.adopted(draft, bic))
    assert (recipe.na, recipe.nb, recipe.order_estimator) == (3, 3, None)


def test_an_estimator_that_refuses_the_data_does_not_hide_the_others(coupled):
    finding = OrderFinding.of(wb.Study(coupled()).experiment, {}, Choice("rdi"))
    assert "rdi" in finding.advice.refused
    assert len(finding.advice.curves["bic"]) == 3


def test_a_model_has_one_score_in_the_verdict_the_table_the_plot_and_the_comparison(study):
    u = np.where(np.arange(300) == 260, np.nan, study.data.u[:, 0])
    study.use(study.data.replace(u=u, inputs=["pump"]))
    fit = study.fit(wb.MultiModel(na=1, nb=1, nk=1, n_models=1, structure="narx"))
    alone = fit.verdict()
    slow = study.fit(wb.MultiModel(nk=20, n_models=1, structure="narx"))
    own, _, arx = fit.comparison.standings
    for steps in (None, 1):
        assert fit.validation().errors(steps).rmse[0] == own.rmse(steps, 0)
        for each in (fit, slow):
            assert each.validation().errors(steps, "linear ARX").rmse[0] == arx.rmse(steps, 0)
    rmse = f"RMSE {own.rmse(None, 0):.4g}"
    assert rmse in fit.verdict()[0] and rmse not in alone[0]
    assert FitView(fit).outputs().strips[0].series[1].remark == rmse
    study.choose(fit)
    assert "model.validate(test, window=21)" in study.script()
    study.remove(slow)
    assert fit.verdict() == alone


def test_a_model_that_cannot_be_scored_leaves_the_others_their_scores(study):
    study.split(0.9)
    fit = study.fit(QUICK)
    alone = fit.verdict()
    study.fit(wb.MultiModel(nk=40, n_models=1, structure="narx"))
    table = markup.standings(fit.comparison, 0)
    assert fit.verdict() == alone and f"{fit.validation().errors().rmse[0]:.4g}" in table
    assert table.count("<td>not scored</td>") == 1
    assert "Model 2 is not scored. It needs 40 of the 30 samples" in table


def test_the_starter_follows_the_signs_of_the_data(study):
    assert "variable pump: 0 inf\nvariable level: 0 inf\nincreasing" in starter(study.data)
    text = starter(wb.examples.gas_furnace())
    assert "0 inf" not in text and "decreasing filling" in text
