"""Soft sensors: outputs that are lab values, against the true output in every row."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.model.completion import guide_of, with_guide
from sysid_workbench.plots.series import data_timeline, outputs_timeline

GAIN, NOISE = 2.0, 0.05
EQUATION = "variable u, y\nconstant a, b: 0 inf\nd(y) = a*u - b*y"


def logged(seed, n=500, count=38, curve=0.0, drift=0.0, hold=20, pole=0.9):
    """A log that starts in mid-run, and its true output."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, n // hold + 5), hold)
    y = lfilter([0, GAIN * (1 - pole)], [1, -pole], u + curve * u**2)[-n:]
    y = y + drift * np.arange(n) / n
    rows, lab = rng.choice(n, count, replace=False), np.full(n, np.nan)
    lab[rows] = y[rows] + NOISE * rng.standard_normal(count)
    return wb.Dataset(u[-n:], lab, 1.0), y


def error(estimate, truth):
    return np.sqrt(np.mean((np.ravel(estimate) - truth)[60:] ** 2))


TRAIN, (TEST, TRUTH) = logged(0)[0], logged(1)


@pytest.fixture(scope="module")
def guide():
    return guide_of(TRAIN)


@pytest.fixture(scope="module")
def model():
    return wb.MultiModel(n_models=2).fit(TRAIN)


@pytest.mark.parametrize(
    "recipe",
    [
        wb.MultiModel(n_models=1, na=0, nb=45),
        wb.NeuralModel(structure="noe", layers=(3,), restarts=1),
        wb.FuzzyModel(na=1, nb=1, loops=20),
        wb.BlockModel(na=1, nb=1),
        wb.StateSpaceModel(order=1, units=2),
    ],
    ids=lambda recipe: recipe.name,
)
def test_a_flexible_form_does_not_overfit_38_values(recipe, guide):
    fitted = with_guide(recipe, recipe.estimate, TRAIN, guide)
    assert error(fitted.simulate(TEST), TRUTH) < 2 * NOISE
    assert fitted.training.n_samples <= 38


def test_a_grey_box_takes_the_values_as_they_are():
    fitted = wb.GreyBoxModel(EQUATION, restarts=2).fit(TRAIN)
    assert error(fitted.free_run(TEST), TRUTH) < NOISE


def test_the_errors_and_the_interval_are_those_of_the_lab_values(model):
    assert model.notes == ()
    assert NOISE / 2 < model.training.rmse[0] < 2 * NOISE
    _, low, high = model.gains().iloc[0]
    assert high - low > 2 * NOISE / np.sqrt(38)
    result = model.validate([TEST, TEST[:300]])
    assert result.errors().rmse[0] < 2.5 * NOISE
    assert not any("ARX" in notice for notice in result.notices)


def test_a_run_starts_without_any_value(model):
    unmeasured = TEST.replace(y=np.full(len(TEST), np.nan))
    assert error(model.free_run(unmeasured), TRUTH) < 2 * NOISE


def test_a_model_of_dense_data_is_judged_on_lab_values():
    dense = TRAIN.replace(y=logged(0, count=500)[0].y)
    assert wb.MultiModel(n_models=1, na=2).fit(dense).score(TEST).free_run.rmse[0] < 2 * NOISE


def test_each_lab_value_corrects_a_drifting_bias(model):
    data, truth = logged(2, drift=0.8)
    estimate = model.observer().run(data)["y"].to_numpy()
    assert error(estimate, truth) < error(model.simulate(data), truth) / 3
    resumed = model.observer(data.u, data.y)
    assert resumed.state["y"] == pytest.approx(estimate[-1], abs=NOISE)


def test_it_is_saved_and_updated(model, tmp_path):
    model.save(tmp_path / "sensor.json")
    loaded = wb.load(tmp_path / "sensor.json")
    assert loaded.observer().run(TEST[:80]).equals(model.observer().run(TEST[:80]))
    assert loaded.update(TEST).score(TEST).free_run.rmse[0] < 2 * NOISE


def test_lab_values_are_plotted_as_points_and_not_as_gaps(model):
    assert [each.look for each in data_timeline(TEST).strips[0].series] == ["points"]
    looks = [each.look for each in outputs_timeline(TEST, model, None).strips[0].series]
    assert looks[:2] == ["points", "solid"]


def test_a_study_counts_the_values_and_can_be_divided():
    division = wb.Study(TRAIN, split=0.6).experiment.division
    assert "have values" in division
    assert "gap" not in division


def test_forms_that_need_past_outputs_name_the_cure(guide):
    narx = wb.MultiModel(structure="narx")
    with pytest.raises(wb.WorkbenchError, match=r'"y" is measured only now and then.*"noe"'):
        with_guide(narx, narx.estimate, TRAIN, guide)
    refused = {
        'Use fitting="joint"': lambda: wb.MultiModel(fitting="local").fit(TRAIN),
        'Use tuning="lm"': lambda: wb.FuzzyModel(tuning="both").fit(TRAIN),
        "such as a process model": lambda: wb.linear_baseline(TRAIN),
        "Add an input": lambda: wb.MultiModel().fit(wb.Dataset(None, TRAIN.y)),
    }
    for cure, fit in refused.items():
        with pytest.raises(wb.WorkbenchError, match=cure):
            fit()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Extrapolation")
def test_a_curve_is_learned_from_lab_values():
    recipe, errors = wb.BlockModel(), []
    for seed in range(10, 16):
        (train, _), (test, truth) = (logged(s, 800, 60, curve=0.5) for s in (seed, seed + 100))
        errors.append(error(recipe.fit(train).simulate(test), truth))
    # A linear model leaves about 0.25.
    assert np.median(errors) < NOISE
    assert max(errors) < 0.15


@pytest.mark.slow
def test_a_lab_output_beside_a_dense_one():
    def both(data, seed):
        noise = NOISE * np.random.default_rng(seed).standard_normal(len(data))
        dense = lfilter([0, 0.5], [1, -0.5], data.u[:, 0]) + noise
        return wb.Dataset(data.u, np.column_stack([dense, data.y]), 1.0)

    score = wb.StateSpaceModel().fit(both(TRAIN, 0)).score(both(TEST, 1))
    assert (score.free_run.rmse < 2 * NOISE).all()


@pytest.mark.slow
def test_a_long_record_keeps_all_its_values():
    data = logged(3, 12_000, 100, hold=200, pole=0.99)[0]
    values = wb.ProcessModel().fit(data).values()
    assert (values["K"], values["tau1"]) == pytest.approx((GAIN, 100), rel=0.1)
