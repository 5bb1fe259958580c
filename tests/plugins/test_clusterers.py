import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.families.multimodel.regimes import count_clusters
from sysid_workbench.plugin_api import Regression


def blobs(centres, size=100, spread=0.05, seed=0):
    x = np.repeat(centres, size, axis=0)
    x = x + spread * np.random.default_rng(seed).standard_normal(x.shape)
    return Regression(x, x, x[:, :1])


@pytest.mark.parametrize("m", [2.0, 1.4])
def test_fcm_equals_a_plain_loop(m):
    x = np.random.default_rng(0).standard_normal((700, 3))
    centres = x[:4] + 0.1
    found, memberships = wb.plugin("clusterer", "fcm", fuzziness=m, iterations=5).settle(x, centres)
    for step in range(6):
        u = np.linalg.norm(x[:, None] - centres, axis=2) ** (-2 / (m - 1))
        u /= u.sum(axis=1, keepdims=True)
        if step < 5:
            centres = (u**m).T @ x / (u**m).sum(axis=0)[:, None]
    np.testing.assert_allclose(found, centres, atol=1e-12)
    np.testing.assert_allclose(memberships, u, atol=1e-12)


def test_fcm_finds_25_blobs_in_8_dimensions():
    centres = np.random.default_rng(0).uniform(-2, 2, (25, 8))
    found = wb.plugin("clusterer", "fcm").partition(
        blobs(centres, 40), 25, np.random.default_rng(0)
    )
    assert np.linalg.norm(centres[:, None] - found.centres, axis=2).min(axis=1).max() < 0.1


def test_fcm_reports_collapsed_centres():
    cloud = blobs(np.zeros((1, 20)), 1000, spread=1.0)
    with pytest.warns(wb.WorkbenchWarning, match="collapsed"):
        wb.plugin("clusterer", "fcm").partition(cloud, 3, np.random.default_rng(0))


@pytest.mark.parametrize("grid", [False, True])
def test_kohonen_training_equals_a_plain_loop(grid):
    x = np.random.default_rng(0).standard_normal((50, 2))
    units, expected = x[:4].copy(), x[:4].copy()
    places = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) if grid else np.arange(4)[:, None]
    for epoch in range(2):
        wb.plugin("clusterer", "som", epochs=2, grid=grid).present(x, units, epoch)
    first_radius = 1.0 if grid else 2.0
    for t, sample in enumerate([*x, *x]):
        rate = 0.5 * (0.01 / 0.5) ** (t / 100)
        radius = first_radius * (0.05 / first_radius) ** (t / 100)
        winner = np.linalg.norm(expected - sample, axis=1).argmin()
        reach = np.exp(-((places - places[winner]) ** 2).sum(axis=1) / (2 * radius**2))
        expected += rate * reach[:, None] * (sample - expected)
    np.testing.assert_allclose(units, expected, atol=1e-12)


@pytest.mark.parametrize("n", [3, 4, 5])
def test_the_count_rule_counts_equal_separate_blobs(n):
    angles = 2 * np.pi * np.arange(n) / n
    problem = blobs(np.c_[np.cos(angles), np.sin(angles)])
    som = wb.plugin("clusterer", "som")
    assert [len(count_clusters(som, problem, seed).centres) for seed in range(30)] == [n] * 30


def test_the_help_says_what_an_iteration_counts():
    from sysid_workbench.registry.settings import settings_of

    assert "every sample" in settings_of(wb.plugins("clusterer")["som"])["epochs"].help
    assert "whole record" in settings_of(wb.trainer("backprop"))["epochs"].help
