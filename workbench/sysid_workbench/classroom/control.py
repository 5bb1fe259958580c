"""Assignment 8: closing the loop."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.simulation import closed_loop
from sysid_workbench.data import signals
from sysid_workbench.model.model import Model

HOLD = 120
"""The samples for which each setpoint of a trial lasts."""
RATE = 3.0
"""The most that the valve may move in a trial, in per cent a second."""


class Control(Assignment):
    """A heat exchanger: an equal-percentage steam valve, a dead time and a thermal lag."""

    input = "valve"
    output = "temperature"
    units: ClassVar[dict[str, str]] = {"valve": "%", "temperature": "°C", "time": "s"}
    input_range = (0.0, 100.0)
    sample_time = 2.0
    n_samples = 1000

    def prepare(self, rng: Generator) -> None:
        self._inlet, self._span = rng.uniform(5, 25), 30 * 2.5 ** rng.random()
        self._ratio, self._lag = rng.uniform(15, 25), rng.uniform(16, 40)
        self._delay = int(rng.integers(3, 7))
        self.noise = round(0.002 * self._span, 2)

    def excite(self, n: int, rng: Generator) -> Array:
        return signals.pulses(n, *self.input_range, width=(10, 40), seed=rng)

    def respond(self, u: Array, noise: Array) -> Array:
        plant = self.plant()
        return np.asarray([plant(each) for each in np.r_[u[0], u[:-1]]] + self.noise * noise)

    def plant(self) -> Callable[[Any], float]:
        """A new exchanger without noise, as a function: it holds the valve for one sample, and
        returns the temperature then. It starts at rest under the first opening that it is given."""
        pipe: deque[float] = deque()
        temperature, kept = 0.0, np.exp(-self.sample_time / self._lag)

        def step(valve: Any) -> float:
            nonlocal temperature
            target = float(self._settled(np.clip(np.ravel(valve)[0], *self.input_range)))
            if not pipe:
                temperature = target
                pipe.extend([target] * self._delay)
            pipe.append(target)
            temperature = kept * temperature + (1 - kept) * pipe.popleft()
            return float(temperature)

        return step

    def setpoints(self) -> Array:
        """Temperatures to follow from a half-open valve: small steps, low and high in the range."""
        return self._setpoints(self.own("setpoints"))

    def task_process(self, read_step: Callable[..., Any], process: Any) -> None:
        rng, other = self.fresh(), copy.copy(self)
        other.prepare(rng)
        low, high = rng.uniform([20, 50], [40, 70])
        u = np.repeat([low, high], [int(rng.integers(10, 40)), 200])
        found = by_hand(read_step)(u.copy(), other.respond(u, np.zeros(len(u))))
        other._expect_process(array(found, (3,), "The result"), low, high, "From read_step")
        self._expect_process(array(process, (3,), "process"), 45, 55, "In process")

    def task_tune(self, tune: Callable[..., Any]) -> None:
        gain, lag, delay, wanted = self.fresh().uniform([2, 20, 2, 6], [5, 50, 5, 15])
        kc, ti = array(by_hand(tune)(gain, lag, delay, wanted), (2,), "The result")
        expect(near(ti, lag), "Return Kc and then Ti. Which Ti cancels the plant's pole?")
        expect(
            near(kc * gain * (wanted + delay), ti),
            "Kc differs. Solve T = L/(1 + L) for L, and only then replace the dead time in its "
            "denominator.",
        )

    def task_margin(self, gain_margin: Callable[..., Any]) -> None:
        for case in self.fresh().uniform([1, 20, 4, 0.2, 15], [3, 50, 12, 0.6, 40], (3, 5)):
            gain, lag, delay, kc, ti = case
            s = 1j * np.linspace(1e-3, np.pi / delay, 20_000)
            loop = kc * (1 + 1 / (ti * s)) * gain * np.exp(-delay * s) / (1 + lag * s)
            margin = array(by_hand(gain_margin)(*case), (), "The margin")
            expect(
                np.abs(1 + margin * loop).min() < 0.02,
                "With that much more gain, L does not pass through -1. Give a factor, not "
                "decibels. Is the frequency in radians, and the phase unwrapped?",
            )

    def task_law(self, pi_step: Callable[..., Any]) -> None:
        kc, ti, integral, error = self.fresh().uniform([2, 10, 30, 1], [4, 30, 60, 3])

        def step(error: float, integral: float) -> Array:
            return array(by_hand(pi_step)(error, integral, kc, ti), (2,), "The result")

        valve, summed = step(error, integral)
        expect(
            near((summed - integral) * ti, kc * error * self.sample_time),
            "The integral differs. Return the valve and then the integral. A sample lasts 2 s.",
        )
        expect(near(valve - summed, kc * error), "The valve differs. It uses the new integral.")
        for sign, end in ((1, 100.0), (-1, 0.0)):
            summed = integral
            for _ in range(500):
                valve, summed = step(sign * error, summed)
            expect(abs(valve - end) < 2, "Under a lasting error, the valve must go to its stop.")
            expect(0 <= valve <= 100, "The valve cannot pass its stops.")
            expect(
                abs(step(-sign * error, summed)[0] - end) > 1,
                "After a long time at its stop, the valve stays there although the error has "
                "changed its sign. What has the integral been doing?",
            )

    def task_model(self, model: Model) -> str:
        hint = "Which signal sets the gain, and how many samples ago? Is the dead time right?"
        return self.expect_scheduled(model, 96, hint, parameters=15)

    def task_controller(self, controller: Controller) -> str:
        expect(isinstance(controller, Controller), "Give what a recipe's design(model) returns.")
        setpoints = self._setpoints(self.fresh())
        run = closed_loop(self.plant(), controller, setpoints, noise=self.noise, u0=50.0)
        # A step's integrated error over its size is how late the output is, here in dead times.
        lag = run.iae[0] / np.abs(np.diff(setpoints)).sum() / ((self._delay + 1) * self.sample_time)
        result = f"The overshoot is {run.overshoot[0]:.0f} %"
        expect(run.overshoot[0] <= 15, f"{result}, and may be 15 %. At which level is it worst?")
        expect(lag <= 3, "The loop is too slow: its integrated error is too large.")
        rate = np.abs(np.diff(run.u[:, 0])).max() / self.sample_time
        expect(
            rate <= 1.001 * RATE,
            f"The valve moves by up to {rate:.1f} % a second, and may move by {RATE:g} %. Does the "
            "controller know that?",
        )
        self.expect_fit(controller.model, 90, "Design the controller on your model of this plant.")
        return f"passed. {result}, and the integrated error {run.iae[0]:.0f} °C·s."

    def _expect_process(self, found: Array, low: float, high: float, where: str) -> None:
        gain, lag, delay = found
        expect(
            near(gain, (self._settled(high) - self._settled(low)) / (high - low), 0.05),
            f"{where}, K is over 5 % out. It is in °C for each per cent of the valve, from "
            f"{low:.0f} to {high:.0f} %. Has the temperature settled?",
        )
        expect(
            abs(delay - self._delay * self.sample_time) < 2.0,
            f"{where}, theta is 2 s out, or more. Count seconds from the step to the last sample "
            "at which the temperature has not moved.",
        )
        expect(
            near(lag, self._lag, 0.12),
            f"{where}, tau is over 12 % out. It is in seconds, and begins when the dead time is "
            "over. The 63 % may lie between two samples.",
        )

    def _settled(self, valve: Any) -> Any:
        return self._inlet + self._span * (self._ratio ** (valve / 100) - 1) / (self._ratio - 1)

    def _setpoints(self, rng: Generator) -> Array:
        valves = np.array([50, 30, 40, 60, 80, 88, 76]) + np.r_[0, rng.uniform(-2, 2, 6)]
        return np.repeat(self._settled(valves), HOLD)[HOLD - 10 :]
