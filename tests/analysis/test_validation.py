from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import sysid_workbench as wb
from sysid_workbench.model.validating import ARX, validate


def test_every_family_is_scored_beside_arx_on_the_same_rows(family):
    model, data = family
    y = data.y.copy()
    y[len(y) // 2] = np.nan
    data = data.replace(y=y)
    result = model.validate(data, steps=4)
    for steps in (None, 1, 4):
        estimates = result.estimates(steps)
        assert list(estimates) == ["model", ARX]
        missing = np.isnan(y + sum(estimates.values()))
        for name, estimate in estimates.items():
            errors, figures = np.ma.array(y - estimate, mask=missing), result.errors(steps, name)
            rmse = np.sqrt((errors**2).mean(axis=0))
            np.testing.assert_allclose(figures.rmse, rmse)
            np.testing.assert_allclose(figures.max_error, abs(errors).max(axis=0))
            deviation = np.ma.array(y, mask=missing).std(axis=0)
            np.testing.assert_allclose(figures.fit, 100 * (1 - rmse / deviation))
    n = result.window
    np.testing.assert_array_equal(result.estimates()["model"], model.free_run(data, n))
    assert len(result.to_frame()) == 6 * len(model.outputs)
    assert "4-step prediction" in repr(result) and ARX in result._repr_html_()
    assert model.description in model._repr_html_()


def test_the_baseline_is_that_of_the_training_data(coupled):
    train, test = coupled(), coupled(seed=1)
    model = wb.MultiModel(structure="narx").fit(train)
    expected = wb.linear_baseline(train).free_run(test, 10)
    for baseline in (True, train, [train]):
        result = model.validate(test, window=10, baseline=baseline)
        np.testing.assert_array_equal(result.estimates()[ARX], expected)
    assert list(model.validate(test, baseline=False).estimates()) == ["model"]
    with pytest.raises(wb.WorkbenchError, match="data being scored"):
        model.validate(test, baseline=test)
    with pytest.raises(wb.WorkbenchError, match="baseline must be"):
        model.validate(test, baseline="arx")


def test_a_baseline_with_its_outputs_in_another_order_is_not_misread(coupled):
    train = coupled()
    other = wb.linear_baseline(train.replace(y=train.y[:, ::-1], outputs=["y2", "y1"]))
    with pytest.raises(wb.WorkbenchError, match="order y1, y2"):
        wb.linear_baseline(train).validate(coupled(seed=1), baseline=other)


def test_a_right_output_error_model_passes_the_residual_tests():
    u, noise = np.random.default_rng(0).normal(size=(2, 3000))
    train, test = wb.Dataset(u, signal.lfilter([0, 1], [1, -0.8], u) + 0.2 * noise).split(0.5)
    tests = wb.MultiModel(na=1, nb=1, n_models=1).fit(train).validate(test).residuals
    assert tests.kind == "free run" and not tests.findings
    biased = wb.MultiModel(na=1, nb=1, n_models=1, structure="narx").fit(train)
    assert "misses part of the response" in repr(biased.validate(test))


def test_divergence_and_extrapolation_are_reported(first_order, fitted):
    data = wb.Dataset(*np.random.default_rng(0).normal(size=(2, 100)))
    result = first_order(3.0).validate(data, baseline=first_order(0.5))
    assert f"diverged at sample {result.errors().diverged_at}" in repr(result)
    assert np.isfinite(result.to_frame()["RMSE"]).tolist() == [False, True, True, True]
    model, data = fitted("noe")
    assert 'Extrapolation: "u1"' in model.validate(data.replace(u=data.u + 5)).notices[0]


def test_a_model_that_needs_measurements_is_scored_one_step_ahead(residual):
    model, data = residual
    result = model.validate(data, steps=5)
    assert set(result.to_frame()["run"]) == {"1-step prediction"}
    assert "no free run" in result.notices[0]


def test_anything_that_scores_can_be_validated_and_plotted(fitted):
    model, data = fitted("noe")
    names = ["channels", "description", "can_simulate", "align", "window", "free_run", "predict"]
    bare = SimpleNamespace(**{name: getattr(model, name) for name in names})
    result = validate(bare, data)
    np.testing.assert_array_equal(result.errors().rmse, model.score(data).free_run.rmse)
    assert "baseline=train" in result.notices[0]
    assert len(wb.plots.plot_outputs(data, bare).axes) == 2


@pytest.mark.parametrize(
    ("suffix", "read"),
    [(".csv", pd.read_csv), (".xlsx", partial(pd.read_excel, engine="openpyxl"))],
)
def test_the_table_is_saved(fitted, tmp_path, suffix, read):
    model, data = fitted("noe")
    result = model.validate(data.replace(simulated=True))
    result.save(tmp_path / f"table{suffix}")
    pd.testing.assert_frame_equal(read(tmp_path / f"table{suffix}"), result.to_frame())
    assert set(result.to_frame()["data"]) == {"simulated"}
    with pytest.raises(wb.WorkbenchError, match="csv or"):
        result.save(tmp_path / "table.doc")
