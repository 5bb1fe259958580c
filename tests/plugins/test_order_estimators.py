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
