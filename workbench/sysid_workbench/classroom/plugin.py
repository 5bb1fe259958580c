"""Assignment 6: writing a plugin."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from sysid_workbench.arrays import Array
from sysid_workbench.authoring import check_plugin
from sysid_workbench.classroom.answers import array, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.data import signals
from sysid_workbench.model.model import Model
from sysid_workbench.registry.loading import checked, configure
from sysid_workbench.registry.problems import Partition
from sysid_workbench.registry.settings import settings_of


class Plugin(Assignment):
    """A hydraulic ram whose valve has a dead zone."""

    input = "spool"
    output = "velocity"
    units: ClassVar[dict[str, str]] = {"spool": "mm", "velocity": "mm/s", "time": "s"}
    input_range = (-5.0, 5.0)
    sample_time = 0.02

    def prepare(self, rng: Generator) -> None:
        self._zone, self._gain = rng.uniform(1.0, 3.0), 5 * 6 ** rng.random()
        self._pole = rng.uniform(0.6, 0.85)

    def excite(self, n: int, rng: Generator) -> Array:
        """Its mean is zero, so that the dead zone stays symmetric in scaled units."""
        half = signals.pulses(n // 2, -5, 5, width=(3, 10), seed=rng)
        return np.concatenate([half, -half])

    def respond(self, u: Array, noise: Array) -> Array:
        flow = lfilter([0, 1 - self._pole], [1, -self._pole], u - u.clip(-self._zone, self._zone))
        return np.asarray(self._gain * (flow + 0.01 * noise))

    def task_hinges(self, cls: Any) -> None:
        rng, declared = self.fresh(), settings_of(_of_kind(cls, "local_model")).get("knee")
        expect(
            declared and declared.type is float and 0 in (declared.above, declared.at_least),
            "Declare knee with wb.setting, as a float that cannot be negative.",
        )
        knee, phi = rng.uniform(0.3, 1.5), rng.uniform(-3, 3, (60, 2))
        terms = configure(cls, {"knee": knee}).features(phi.copy())
        terms = array(terms, (60, 7), "For two regressors, the result")
        expect(np.isfinite(terms).all(), "Some terms are not finite.")
        corners = [-3, -knee, knee, 3]
        broken_line = sum(np.interp(x, corners, rng.standard_normal(4)) for x in phi.T)
        expect(
            np.allclose(terms @ np.linalg.lstsq(terms, broken_line)[0], broken_line),
            "No sum of these terms gives a line that bends at -knee and at +knee. Plot each term.",
        )
        check_plugin(cls)

    def task_tents(self, cls: Any) -> None:
        rng, validity = self.fresh(), _of_kind(cls, "validity")()
        places = np.cumsum(rng.uniform(0.5, 1.5, 4)) - 2.5
        for order in ([0, 1, 2, 3], [2, 0, 3, 1]):
            centres = np.c_[places[order], rng.standard_normal(4)]
            partition = Partition(np.empty((0, 4)), centres, np.tile(np.eye(2), (4, 1, 1)))
            xi = rng.uniform(-4, 5, (60, 2))
            found = array(validity.weights(xi.copy(), partition), (60, 4), "The result")
            advice = "" if order[0] == 0 else " A clusterer gives its centres in any order."
            expect(near(found.sum(axis=1), 1.0), f"Each row must sum to one, everywhere.{advice}")
            # Only interpolation between neighbours is exact for every broken line on the centres.
            heights = rng.standard_normal(4)
            expect(
                near(found @ heights[order], np.interp(xi[:, 0], places, heights)),
                f"These are not the tents. Plot each weight against the first variable.{advice}",
            )
        check_plugin(cls)

    def task_kernel(self, cls: Any) -> None:
        self.task_hinges(cls)
        passed = check_plugin(configure(cls, {"knee": self.fresh().uniform(0.3, 1.5)})).passed
        expect("kernel" in passed, "The class has no kernel yet.")
        expect("derivatives" in passed, "The kernel has no backward function yet.")

    def task_model(self, model: Model) -> str:
        local_model = getattr(getattr(model, "recipe", None), "local_model", None)
        expect(hasattr(local_model, "knee"), "Give a fitted MultiModel that uses your hinges.")
        hint = "Is the knee where the valve opens? Your plugin sees scaled regressors."
        return self.expect_fit(model, 97, hint, parameters=7)

    def task_valve(self, dead_zone: float, gain: float) -> None:
        expect(
            near(array(dead_zone, (), "The dead zone"), self._zone, 0.04),
            "The dead zone is over 4 % out. Give the distance from the middle to one edge, in mm.",
        )
        expect(
            near(array(gain, (), "The gain"), self._gain, 0.05),
            "The gain is over 5 % out. It is a slope of the steady state, where the valve is open.",
        )


def _of_kind(cls: Any, kind: str) -> Any:
    expect(checked(cls).kind == kind, f'Its kind should be "{kind}".')
    return cls
