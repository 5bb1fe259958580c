import numpy as np
from sysid_gustafson_kessel import GustafsonKessel

import sysid_workbench as wb
from sysid_workbench.plugin_api import Regression


def agreement(clusterer, x, truth):
    labels = clusterer.partition(Regression(x, x, x), 2, np.random.default_rng(0)).labels
    return max(np.mean(labels == truth), np.mean(labels != truth))


def cross(noise):
    """Samples on the two arms of an X, and the arm of each."""
    rng = np.random.default_rng(1)
    along, arm = rng.uniform(-1, 1, 400), rng.integers(2, size=400)
    return np.c_[along, along * (2 * arm - 1)] + noise * rng.standard_normal((400, 2)), arm


def test_it_keeps_the_protocol():
    wb.check_plugin(GustafsonKessel)


def test_it_separates_crossing_lines_where_round_clusters_cannot():
    assert agreement(GustafsonKessel(), *cross(0.02)) > 0.95
    assert agreement(wb.plugin("clusterer", "fcm"), *cross(0.02)) < 0.8


def test_clusters_without_thickness_are_found():
    assert agreement(GustafsonKessel(), *cross(0.0)) > 0.99


def test_it_is_installed_and_models_the_simulated_tanks():
    train, test = wb.examples.tanks.experiment()
    model = wb.MultiModel(clusterer="gustafson_kessel").fit(train)
    assert model.score(test).free_run.rmse[0] < model.baseline.score(test).free_run.rmse[0]
