import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.plugin_api import Regression


@pytest.mark.parametrize(
    ("residuals", "simple", "reinforced"),
    [
        ([3], [1], [1]),
        ([0, 0, 0], [1 / 3] * 3, [1 / 3] * 3),
        ([0, 0, 1], [0.5, 0.5, 0], [0.5, 0.5, 0]),
        ([0, 1, 2], [1 / 2, 1 / 3, 1 / 6], [1, 0, 0]),
        ([1, 2, 3], [5 / 12, 1 / 3, 1 / 4], [0.625, 0.25, 0.125]),
    ],
)
def test_residual_validities_by_hand(residuals, simple, reinforced):
    for name, expected in (("simple", simple), ("reinforced", reinforced)):
        weights = wb.plugin("validity", name).weights(np.array([residuals], dtype=float), None)
        np.testing.assert_allclose(weights[0], expected, atol=1e-15)


@pytest.mark.parametrize("validity", ["membership", "gaussian", "softmax"])
def test_validities_stay_finite_far_outside_the_training_range(validity):
    train, test = wb.examples.tanks.experiment()
    model = wb.MultiModel(validity=validity, structure="narx").fit(train)
    weights = model.validities(test.replace(u=1e4 * test.u))[2:]
    np.testing.assert_allclose(weights.sum(axis=1), 1.0)


def test_polynomial_terms_by_hand():
    terms = wb.plugin("local_model", "polynomial").features(np.array([[2.0, 3.0]]))
    assert terms.tolist() == [[1, 2, 3, 4, 6, 9]]


def test_orthogonal_least_squares_finds_the_true_terms():
    phi = np.random.default_rng(0).standard_normal((500, 4))
    target = phi[:, [0]] + 0.5 * phi[:, [1]] * phi[:, [3]] - 0.2 * phi[:, [2]] ** 3
    cubic = wb.plugin("local_model", "polynomial", degree=3, select_terms=2)
    chosen = cubic.select(Regression(phi, phi, target)).terms
    assert chosen == ((), (0,), (1,), (2,), (3,), (1, 3), (2, 2, 2))


def test_too_many_terms_are_refused_before_they_are_made(coupled):
    terms = wb.plugin("local_model", "polynomial", degree=10)
    with pytest.raises(wb.WorkbenchError, match="terms; the limit is 5,000"):
        wb.MultiModel(na=20, nb=20, local_model=terms).fit(coupled())
