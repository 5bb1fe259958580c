"""Assignment 5: qualitative modelling."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.families.greybox import GreyBoxModel
from sysid_workbench.model.model import Model

SIGNS = "-0+"


class Qualitative(Assignment):
    """A fan, whose drive and drag are curves, and whose governor holds it at `limit`."""

    input = "voltage"
    output = "speed"
    units: ClassVar[dict[str, str]] = {"voltage": "V", "speed": "rad/s", "time": "s"}
    n_samples = 400

    def prepare(self, rng: Generator) -> None:
        self.limit = float(round(80 * 4 ** rng.random()))
        self._critical, self._lag = rng.uniform(5.5, 8.5), rng.uniform(6, 12)
        self._power, self._square = rng.uniform(1.0, 1.4), rng.uniform(0.3, 0.8)

    def respond(self, u: Array, noise: Array) -> Array:
        shares, share = np.zeros(len(u)), 0.0
        for k, drive in enumerate((np.abs(u[:-1]) / self._critical) ** self._power):
            for _ in range(10):
                drag = (1 - self._square) * share + self._square * share**2
                share = min(share + 0.1 * (drive - drag) / self._lag, 1.0)
            shares[k + 1] = share
        return self.limit * (shares + 0.005 * noise)

    def task_add(self, add: Callable[..., Any]) -> None:
        allowed = {(a, b): by_hand(add)(a, b) for a, b in product(SIGNS, repeat=2)}
        expect(
            all(isinstance(signs, set | frozenset) for signs in allowed.values()),
            'Return a set, such as {"+"}.',
        )
        for x, y in product(range(-2, 3), repeat=2):
            a, b, total = (SIGNS[np.sign(number) + 1] for number in (x, y, x + y))
            expect(total in allowed[a, b], f"For signs {a} and {b}, you rule out a possible sum.")
        expect(sum(map(len, allowed.values())) == 13, "You allow a sum that no numbers give.")

    def task_episodes(self, episodes: Callable[..., Any]) -> None:
        """The series is made from a random list of episodes, which the function must recover."""
        rng, episodes = self.fresh(), by_hand(episodes)
        for _ in range(5):
            moves = (np.cumsum(rng.integers(1, 3, rng.integers(3, 9))) % 3).tolist()
            tolerance = 10 ** rng.uniform(-2, 1)
            slopes = np.repeat(moves, rng.integers(1, 6, len(moves))) - 1
            steps = 3 * slopes + rng.uniform(-0.9, 0.9, len(slopes))
            found = episodes(tolerance * np.cumsum(np.r_[rng.uniform(-9, 9), steps]), tolerance)
            expect(isinstance(found, list | tuple), 'Return a list, such as ["inc", "std"].')
            expect(
                all(a != b for a, b in pairwise(found)),
                "One episode is listed twice running. How long it lasts is no part of a behaviour.",
            )
            expect(
                list(found) == [("dec", "std", "inc")[move] for move in moves],
                "The episodes differ. Check small changes of either sign, and an episode of one "
                "step at either end.",
            )

    def task_equations(self, text: Any) -> None:
        import sympy

        from sysid_workbench import qualitative as q

        scenario = q.as_scenario(text)
        speed, voltage = (scenario.qde.variable(name) for name in ("speed", "voltage"))
        form = scenario.qde.explicit()
        expect(list(form.states) == [speed], "The speed should be the only state.")
        parts = sympy.preorder_traversal(form.rates[speed])
        calls = {part.args[0] for part in parts if q.function_of(part)}
        expect(
            calls == {speed, voltage},
            "You know neither torque as a formula. Give each an unknown function of its own cause.",
        )
        tree = scenario.simulate(max_states=500)
        starts = {str(behaviour[0][speed]) for behaviour in tree.behaviours}
        expect(
            starts == {"0 inc"},
            "The fan should start at rest, and then can only speed up. What do you know of each "
            "torque at zero, and of the first voltage?",
        )
        ends = [(str(each[-1][speed].declared), each.outcome) for each in tree.behaviours]
        expect(
            not tree.truncated and ("0..LIMIT", "quiescent") in ends,
            "In no behaviour does the fan settle at a moderate speed. Is the voltage constant, and "
            "does the drag oppose the motion?",
        )
        expect(("LIMIT", "exit") in ends, "In no behaviour does the fan run into its governor.")

    def task_greybox(self, model: Model) -> str:
        expect(
            isinstance(model, Model) and isinstance(model.recipe, GreyBoxModel),
            "Give a fitted GreyBoxModel.",
        )
        known = model.recipe.landmarks if isinstance(model.recipe, GreyBoxModel) else None
        expect(
            near((known or {}).get("LIMIT", np.nan), self.limit, 0.001),
            "You know where the governor acts. Build that in, so that the data need not teach it.",
        )
        return self.expect_fit(model, 95, "Are these the equations that passed the last task?")

    def task_border(self, critical: float, half_speed: float) -> None:
        expect(
            near(array(critical, (), "The voltage"), self._critical, 0.04),
            "The voltage is over 4 % out. Which two quantities balance when the fan settles "
            "exactly at its limit?",
        )
        settled = self.respond(np.full(300, self._critical / 2), np.zeros(300))[-1]
        expect(
            near(array(half_speed, (), "The speed"), settled, 0.05),
            "The speed is over 5 % out. The curves are not straight, so use the balance again.",
        )
