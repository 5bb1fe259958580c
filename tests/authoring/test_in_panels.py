"""Outsiders' plugins appear in the panels, with their settings, and fit there."""

from dataclasses import dataclass

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.authoring.trial import simulated

pytestmark = pytest.mark.usefixtures("own_registry")


@dataclass(frozen=True)
class Bends:
    kind, name = "local_model", "bends"
    steepness: float = wb.setting(1.0, above=0.0, help="Of the bends.")

    def features(self, phi):
        return np.c_[np.ones(len(phi)), phi, np.tanh(self.steepness * phi)]


@dataclass(frozen=True)
class Bells:
    kind, name = "validity", "bells"
    steepness: float = wb.setting(1.0, above=0.0, help="Of the bells.")

    def weights(self, xi, partition):
        bells = 1 / (1 + self.steepness * ((xi[:, None] - partition.centres) ** 2).sum(axis=2))
        return bells / bells.sum(axis=1, keepdims=True)


def fit(panel):
    panel.fit.click()
    panel.job.wait(120)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [Bends, Bells])
def test_a_numpy_plugin_registered_after_the_panels_opened_trains_on_the_free_run(cls):
    bench = wb.Workbench(simulated(1))
    assert cls.name not in bench.tab("Model").form.controls[cls.kind].options
    wb.register(cls)
    panel = bench.tab("Model")
    panel.form.controls[cls.kind].value = cls.name
    panel.form.inner(cls.kind).controls["steepness"].value = 1.5
    fit(panel)
    assert getattr(bench.model.recipe, cls.kind) == cls(steepness=1.5)
    assert bench.model.training.criterion == "free run"
    train, test = bench.study.experiment.train, bench.study.experiment.test
    in_code = wb.MultiModel(**{cls.kind: cls(steepness=1.5)}).fit(train)
    np.testing.assert_allclose(bench.model.free_run(test), in_code.free_run(test))
    assert in_code.training.curve[-1] < in_code.training.curve[0]


def test_an_exception_in_a_plugin_is_shown_with_its_name():
    @wb.register
    @dataclass(frozen=True)
    class Broken(Bends):
        def features(self, phi):
            return 1 / 0

    panel = wb.Workbench(simulated(1)).tab("Model")
    panel.form.controls["local_model"].value = "bends"
    fit(panel)
    assert "bends" in panel.message.value
    assert "ZeroDivisionError" in panel.message.value
