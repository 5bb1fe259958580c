"""The built-in plugins have the shapes that `plugin_api` publishes."""

import inspect

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench import plugin_api as api
from sysid_workbench.registry.kinds import KINDS

PROTOCOLS = {
    "clusterer": api.Clusterer,
    "order_estimator": api.OrderEstimator,
    "local_model": api.LocalModel,
    "validity": api.Validity,
    "structure": api.Structure,
    "rule_builder": api.RuleBuilder,
    "trainer": api.Trainer,
    "reader": api.Reader,
}


@pytest.mark.parametrize("kind", PROTOCOLS)
def test_built_in_plugins_satisfy_their_protocol(kind):
    built_in = [c for c in wb.plugins(kind).values() if c.__module__.startswith("sysid_workbench")]
    assert built_in
    for cls in built_in:
        for method in KINDS[kind].required:
            wanted = inspect.signature(getattr(PROTOCOLS[kind], method))
            found = inspect.signature(getattr(cls, method))
            required = [p for p in found.parameters.values() if p.default is p.empty]
            assert found.replace(parameters=required) == wanted, cls


@pytest.mark.parametrize("name", ["gaussian", "softmax"])
def test_a_validity_with_parameters_defaults_to_its_starting_ones(name):
    validity, xi = wb.plugin("validity", name), np.linspace(-1.0, 1.0, 12).reshape(6, 2)
    partition = api.Partition.from_labels(xi, np.repeat([0, 1], 3), 2)
    given = validity.weights(xi, partition, validity.parameters(partition))
    np.testing.assert_array_equal(validity.weights(xi, partition), given)
