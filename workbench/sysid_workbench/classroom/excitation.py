"""Assignment 1: excitation, and prediction against simulation."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.data import Dataset, signals
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.model.model import Model

LEVELS = 8
"""How often the heater may be set in the student's experiment."""


class Excitation(Assignment):
    """An oven: a heater whose power is a power of its voltage, and two thermal lags."""

    input = "heater"
    output = "temperature"
    units: ClassVar[dict[str, str]] = {"heater": "V", "temperature": "°C", "time": "s"}
    sample_time = 5.0

    def prepare(self, rng: Generator) -> None:
        self._room, self._span = rng.uniform(10, 30), 50 * 5 ** rng.random()
        self._power = rng.uniform(1.7, 2.1)
        self._lags = np.poly([np.exp(-1 / rng.uniform(4, 14)), rng.uniform(0.3, 0.6)])

    def excite(self, n: int, rng: Generator) -> Array:
        return signals.pulses(n, 0, 10, width=(8, 30), seed=rng)

    def respond(self, u: Array, noise: Array) -> Array:
        heat = lfilter([0, self._lags.sum()], self._lags, (np.abs(u) / 10) ** self._power)
        return np.asarray(self._room + self._span * (heat + 0.005 * noise))

    def rate(self, signal: ArrayLike) -> float:
        """The free-run fit on `test`, in per cent, of a nonlinear model that learns the oven from
        an experiment with this input. Its form is for the last task to find."""
        errors = self._trained_on(signal).score(self.test).free_run
        assert errors is not None
        return float(errors.fit[0])

    def task_step(self, gain: float, rise_time: float) -> None:
        rise = self.respond(np.full(300, 8.0), np.zeros(300)) - self._room
        expect(
            near(array(gain, (), "The gain"), rise[-1] / 8, 0.03),
            "The gain is over 3 % out. It is a change of temperature over a change of voltage. "
            "Has the oven settled, and have you averaged the noise away at both ends?",
        )
        expect(
            near(
                array(rise_time, (), "The rise time"),
                np.interp(0.63 * rise[-1], rise, self.sample_time * np.arange(300)),
                0.12,
            ),
            "The rise time is over 12 % out. Count seconds, not samples, from the step itself. "
            "The threshold may lie between two samples.",
        )

    def task_signal(self, signal: Any) -> str:
        u = array(signal, (300,), "The signal")
        model = self._trained_on(u)
        expect(
            np.histogram(u, 5, self.input_range)[0].min() >= 10,
            "Some fifth of the heater's range is hardly visited. How could a model know what "
            "happens there?",
        )
        hint = "Does the signal both change quickly, and stay long enough for the oven to follow?"
        verdict = self.expect_fit(model, 98, hint)
        expect(
            (levels := 1 + np.count_nonzero(np.diff(u))) <= LEVELS,
            f"The heater is set {levels} times, and may be set {LEVELS} times. Which levels, and "
            "which jumps between them, say most?",
        )
        return verdict

    def task_predict(self, predict: Callable[..., Any]) -> None:
        theta, data = self._arx_case()
        u, y, model = data.u[:, 0], data.y[:, 0], self._arx(theta)
        found = array(by_hand(predict)(theta.copy(), u.copy(), y.copy()), y.shape, "The prediction")
        expect(np.isnan(found[:2]).all(), "The first two samples have no full past. Make them NaN.")
        expect(
            not near(found[2:], model.free_run(data)[2:, 0]),
            "This is a simulation. Which past outputs may a predictor use?",
        )
        expect(
            near(found, model.predict(data)[:, 0]),
            "The values differ. Write out k = 2 by hand, and check the lags and theta's order.",
        )

    def task_simulate(self, simulate: Callable[..., Any]) -> None:
        theta, data = self._arx_case()
        u, y0 = data.u[:, 0], data.y[:2, 0]
        found = by_hand(simulate)(theta.copy(), u.copy(), y0.copy())
        found = array(found, u.shape, "The simulation")
        expect(near(found[:2], y0), "The run must begin with the two values in y0.")
        expect(
            near(found, self._arx(theta).simulate(u, y0)[:, 0]),
            "The values differ. Each sample must be computed from the two that you computed last.",
        )

    def task_theta(self, least_squares: Callable[..., Any], theta: Any) -> None:
        case = self.experiment(self.excite(200, self.fresh()))
        found = by_hand(least_squares)(case.u[:, 0].copy(), case.y[:, 0].copy())
        self._expect_least(array(found, (5,), "The result"), case, "the check's record")
        self._expect_least(array(theta, (5,), "theta"), self.data, "your lab.data")

    def task_errors(
        self, errors_of: Callable[..., Any], theta: Any, one_step: float, free_run: float
    ) -> None:
        other, case = self._arx_case()
        found = by_hand(errors_of)(other.copy(), case.u[:, 0].copy(), case.y[:, 0].copy())
        self._expect_errors(other, case, *array(found, (2,), "The result"))
        self._expect_least(theta := array(theta, (5,), "theta"), self.data, "your lab.data")
        self._expect_errors(theta, self.test, one_step, free_run)

    def task_model(self, model: Model) -> str:
        hint = "Which variable does the gain depend on? Does the steady-state curve bend smoothly?"
        return self.expect_scheduled(model, 97, hint, parameters=12)

    def _expect_least(self, theta: Array, data: Dataset, name: str) -> None:
        least = MultiModel(n_models=1, nk=1, structure="narx").fit(data).score(data).one_step
        expect(
            self._arx(theta).score(data).one_step.rmse[0] <= 1.0001 * least.rmse[0],
            f"Other coefficients predict {name} better. Does each row of the table hold the past "
            "of its own target, in the order of theta?",
        )

    def _expect_errors(self, theta: Array, data: Dataset, one_step: Any, free_run: Any) -> None:
        model = self._arx(theta)
        for name, answer, estimate in (
            ("one-step", one_step, model.predict(data)),
            ("free-run", free_run, model.simulate(data.u, data.y[:2])),
        ):
            rmse = np.sqrt(np.mean((estimate - data.y)[2:] ** 2))
            expect(
                near(array(answer, (), f"The {name} error"), rmse, 0.01),
                f"The {name} RMSE differs. Count from the third sample on, and take care not to "
                "subtract a column from a flat array. Your two figures are for lab.test.",
            )

    def _trained_on(self, u: ArrayLike) -> Model:
        recipe = MultiModel(n_models=2, validity="softmax", index_on=["heater[k-1]"])
        return recipe.fit(self.experiment(u))

    def _arx(self, theta: Array) -> Model:
        return MultiModel(n_models=1).from_coefficients(
            [theta], inputs=[self.input], outputs=[self.output], sample_time=self.sample_time
        )

    def _arx_case(self) -> tuple[Array, Dataset]:
        rng = self.fresh()
        return rng.uniform(0.1, 0.45, 5), self.experiment(rng.uniform(0, 10, rng.integers(20, 40)))
