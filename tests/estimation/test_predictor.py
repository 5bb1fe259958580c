"""A plant with its noise model, against the textbook predictor that SciPy filters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.estimation.noise import Arma, NoiseModel


@pytest.mark.parametrize("integrates", [False, True])
@pytest.mark.parametrize("in_equation", [False, True])
def test_the_prediction_is_that_of_box_and_jenkins(integrates, in_equation):
    u, y = np.random.default_rng(0).normal(size=(2, 400))
    plant = wb.MultiModel(na=1, nb=1, nk=2).from_coefficients([[0.0, 0.7, 0.4]])
    noise = NoiseModel((Arma((0.5, -0.2), (0.3,), integrates),), in_equation)
    left = y - lfilter([0, 0, 0.4], [1, -0.7], u)
    left = lfilter([1, -0.7], [1], left) if in_equation else left
    errors = lfilter(np.polymul([1, -0.5, 0.2], [1, -integrates]), [1, 0.3], left)
    own = replace(plant, noise=noise).predict(wb.Dataset(u, y))[:, 0]
    np.testing.assert_allclose(own[150:], (y - errors)[150:], atol=1e-8)
