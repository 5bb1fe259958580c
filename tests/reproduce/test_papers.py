"""The papers' figures, and those of an independent implementation of the same protocols."""

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench import reproduce
from sysid_workbench.reproduce import belhaj_salah, elfelly


@pytest.mark.slow
def test_the_kohonen_multimodel_matches_an_independent_implementation():
    table = elfelly.errors(seeds=20)
    expected = [
        [0.179, 0.101, 0.231],
        [0.036, 0.021, 0.032],
        [0.125, 0.440, 0.586],
        [0.014, 0.004, 0.024],
    ]
    ours = np.array([row[1:4] for row in table.rows])
    np.testing.assert_allclose(ours, expected, rtol=0.25)
    np.testing.assert_array_equal(ours.argsort(axis=1), np.argsort(expected, axis=1))


@pytest.mark.slow
def test_rdi_finds_each_order_on_97_of_100_records():
    table = elfelly.orders(seeds=100, criteria=False)
    assert min(table.cell(order, "RDI, significance") for order in "1234") >= 97


def test_the_same_sample_form_reconstructs_white_noise():
    recipe = wb.MultiModel(na=0, nb=1, structure="narx", validity="simple")
    model = recipe.from_coefficients([[10.0, 0.0], [-10.0, 0.0]])
    noise = wb.Dataset(*np.random.default_rng(0).standard_normal((2, 100)))
    np.testing.assert_allclose(elfelly.same_sample(model, noise)[1:], noise.y[1:], atol=1e-12)


@pytest.mark.slow
def test_recurrent_multimodels_and_perceptrons_reach_the_paper():
    plant, furnace = reproduce.tables("thiaw")
    for table, limits in (
        (plant, {"Degree 1, 7 models": 0.011, "Degree 2, 3 models": 0.007, "Perceptron": 0.007}),
        (furnace, {"Degree 1, 6 models": 0.55, "Degree 2, 2 models": 0.63, "Perceptron": 0.58}),
    ):
        for row, limit in limits.items():
            assert table.cell(row, "Validation") <= limit


@pytest.mark.slow
def test_elman_networks_reach_the_paper_on_the_sine():
    table = belhaj_salah.sine(seeds=10)
    assert table.claims[0].holds
    for column in table.columns[1:]:
        assert float(table.cell("Our defaults", column).split()[0]) <= 2
