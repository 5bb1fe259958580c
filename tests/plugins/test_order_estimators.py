import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb


def order(data, estimator, **settings):
    return (
        wb.MultiModel(order_estimator=estimator, order_for="record", **settings)
        .orders(data)[0]
        .order
    )


@pytest.mark.parametrize("nk", [0, 1, 4])
def test_rdi_allows_for_the_delay(nk):
    u, e = np.random.default_rng(0).uniform(-1, 1, (2, 1000))
    y = lfilter([0] * nk + [1, 0.5], [1, -1.5, 0.7], u)
    assert order(wb.Dataset(u, y + 0.1 * e), "rdi", nk=nk) == 2


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_bic_is_right_under_equation_noise(noise):
    u, e = np.random.default_rng(0).standard_normal((2, 1000))
    poles = np.poly([0.6 + 0.5j, 0.6 - 0.5j, -0.5]).real
    y = lfilter([0, 1, 0.5, 0.3], poles, u) + lfilter([noise], poles, e)
    assert order(wb.Dataset(u, y), "bic") == 3


def test_rdi_refuses_several_channels(coupled):
    with pytest.raises(wb.WorkbenchError, match='Use "bic"'):
        order(coupled(), "rdi")


def test_each_local_model_gets_the_order_of_its_cluster():
    rng = np.random.default_rng(0)
    u, y = np.repeat(rng.choice([-5.0, 5.0], 60), 50) + rng.uniform(-1, 1, 3000), np.zeros(3000)
    for k in range(2, 3000):
        second = 1.2 * y[k - 1] - 0.5 * y[k - 2] + u[k - 1] + 0.5 * u[k - 2]
        y[k] = (
            second if u[k - 1] > 0 else 0.5 * y[k - 1] + u[k - 1]
        ) + 0.01 * rng.standard_normal()
    recipe = wb.MultiModel(
        n_models=2,
        order_estimator="bic",
        index_on=["u[k-1]"],
        validity="gaussian",
        structure="narx",
    )
    model = recipe.fit(wb.Dataset(u, y))
    groups = [model.system.parameters[f"local model {i}"] for i in (1, 2)]
    assert sorted(group.values.size for group in groups) == [3, 5]
    assert model.training.rmse < 0.011


def noisy(seed, colour=0.0, n=1000):
    """A plant of order 2, with sensor noise at 20 dB."""
    u, e = np.random.default_rng(seed).uniform(-1, 1, (2, n))
    y, e = lfilter([0, 1, 0.5], [1, -1.5, 0.7], u), lfilter([1], [1, -colour], e)
    return wb.Dataset(u, y + 0.1 * y.std() * e / e.std())


@pytest.mark.slow
@pytest.mark.parametrize("colour", [0.0, 0.8])
@pytest.mark.parametrize("estimator", ["bic", "rdi"])
def test_sensor_noise_does_not_inflate_the_order(estimator, colour):
    assert sum(order(noisy(seed, colour), estimator) == 2 for seed in range(10)) >= 9


def test_the_arx_form_is_there_by_name_and_is_inflated():
    assert order(noisy(0), wb.plugin("order_estimator", "bic", noise="equation")) > 2


def test_at_the_true_order_the_prediction_error_is_the_sensors_noise():
    data = noisy(0)
    y = data.y.copy()
    y[300:350] = y[::97] = np.nan
    (curve,) = wb.MultiModel(order_estimator="bic", order_for="record").orders(data.replace(y=y))
    assert curve.order == 2
    assert curve.errors[1] == pytest.approx(0.1, rel=0.15)


def test_clusters_of_scattered_rows_get_the_order_of_a_linear_plant():
    assert [c.order for c in wb.MultiModel(order_estimator="bic").orders(noisy(0))] == [2, 2, 2]


def test_noise_on_a_coupled_output_does_not_inflate_the_order():
    rng = np.random.default_rng(0)
    u, y = rng.standard_normal((800, 2)), np.zeros((800, 2))
    for k in range(1, len(u)):
        y[k] = [[0.8, 0.3], [-0.2, 0.6]] @ y[k - 1] + u[k - 1]
    assert order(wb.Dataset(u, y + 0.1 * y.std() * rng.standard_normal(y.shape)), "bic") == 1


def test_a_low_verdict_that_predicts_nearly_as_well_is_recommended():
    data = noisy(0)
    weak = lfilter([0, 0.04], [1, 0.8], data.u, axis=0)
    capped = wb.plugin("order_estimator", "rdi", max_order=2)
    recipe = wb.MultiModel(order_estimator=capped, order_for="record")
    advice = recipe.recommend_order(data.replace(y=data.y + weak))
    assert (advice.order, advice.curves["bic"][0].order) == (2, 3)
    assert "below that of order 1" in str(advice)


def test_a_low_verdict_that_predicts_badly_is_not_recommended():
    capped = wb.plugin("order_estimator", "aic", max_order=1)
    advice = wb.MultiModel(order_estimator=capped, order_for="record").recommend_order(noisy(0))
    assert (advice.order, advice.curves["aic"][0].order) == (2, 1)


def test_the_advice_says_when_it_is_at_the_highest_order_tried():
    capped = wb.plugin("order_estimator", "bic", max_order=1)
    advice = wb.MultiModel(order_estimator=capped, order_for="record").recommend_order(noisy(0))
    assert "raise max_order" in advice.reason


@pytest.mark.parametrize("estimator", ["bic", "aic"])
def test_gaps_that_leave_no_row_for_the_highest_order_leave_the_lower_ones(estimator):
    data = noisy(0)
    y = data.y.copy()
    y[::6] = np.nan
    recipe = wb.MultiModel(order_estimator=estimator, order_for="record")
    (curve,) = recipe.orders(data.replace(y=y))
    assert len(curve.values) == 3  # Five values in a row: the output, three lags, one for colour.
    assert curve.order >= 2


def test_a_step_test_is_judged_whole_since_its_clusters_are_too_small():
    u, e = 1.0 * (np.arange(200) > 20), np.random.default_rng(0).standard_normal(200)
    data = wb.Dataset(u, lfilter([0, 0.2, 0.1], [1, -1.4, 0.7], u) + 0.01 * e)
    advice = wb.MultiModel().recommend_order(data)
    assert advice.order == 2
    assert "whole record" in advice.reason and "error of order 2 is" in advice.reason
    with pytest.raises(wb.WorkbenchError, match="valve"):
        wb.MultiModel(index_on=["valve[k-1]"]).recommend_order(data)
