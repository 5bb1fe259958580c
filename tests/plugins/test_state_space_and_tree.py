import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.plugin_api import Regression


@pytest.mark.parametrize(("nk", "nb", "n_states"), [(0, 3, 2), (1, 2, 2), (4, 5, 4)])
def test_a_linear_plant_is_realised_exactly_with_the_fewest_states(nk, nb, n_states):
    u = np.random.default_rng(0).standard_normal(600)
    y = lfilter([0] * nk + [1, 0.5, -0.3, 0.2, 0.4][:nb], [1, -1.5, 0.7], u)
    train, test = wb.Dataset(u, y + 5).split(0.5)
    model = wb.MultiModel(structure="state_space", n_models=1, na=2, nb=nb, nk=nk).fit(train)
    assert len(model.system.states) == n_states
    assert model.score(test).free_run.rmse < 1e-6


def test_states_reach_a_nonlinearity_that_lags_of_the_output_do_not():
    u = np.random.default_rng(0).standard_normal(2000)
    y = lfilter([0, 0.3], [1, -0.7], np.minimum(lfilter([0.6], [1, -0.8], u), 0.3))
    train, test = wb.Dataset(u, y).split(0.5)
    states, lags = (
        wb.MultiModel(structure=s, validity="softmax", n_models=2).fit(train).score(test).free_run
        for s in ("state_space", "noe")
    )
    assert states.fit > 97
    assert states.rmse < lags.rmse / 2


def test_the_tree_splits_only_along_the_nonlinear_variable():
    x = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    y = x[:, [0]] + np.exp(3 * x[:, [1]]) - x[:, [2]]
    tree = wb.plugin("clusterer", "tree").partition(
        Regression(x, x, y), 3, np.random.default_rng(0)
    )
    np.testing.assert_allclose(tree.centres[:, [0, 2]], 0, atol=0.01)
    # The second cut halves the upper half, where the curve bends most.
    np.testing.assert_allclose(np.sort(tree.centres[:, 1]), [-0.5, 0.25, 0.75], atol=0.01)
