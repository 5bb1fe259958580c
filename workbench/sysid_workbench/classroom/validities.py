"""Assignment 3: validities, and the same-sample leak."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.data import signals
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.model.model import Model
from sysid_workbench.registry.loading import plugin
from sysid_workbench.reproduce.elfelly import same_sample

Predictor = Callable[[Array, Array], Array]


class Validities(Assignment):
    """A mixer that switches between three first-order modes, with no signal to say when."""

    input = "dose"
    output = "acidity"

    def prepare(self, rng: Generator) -> None:
        poles, self._size = rng.uniform(0.1, 0.5, 3), 10 ** rng.random()
        gains = self._size * np.array([0.6, 1.0, 1.5]) * rng.uniform(0.9, 1.1, 3)
        self._modes = np.c_[np.zeros(3), poles, gains * (1 - poles)]
        self._turns = np.repeat(np.cumsum(rng.integers(1, 3, 50)) % 3, rng.integers(40, 80, 50))

    def excite(self, n: int, rng: Generator) -> Array:
        return signals.pulses(n, 2, 10, width=(1, 3), seed=rng)

    def respond(self, u: Array, noise: Array) -> Array:
        y = np.zeros(len(u))
        for k, (_, a, b) in enumerate(self._modes[np.resize(self._turns, len(u) - 1)]):
            y[k + 1] = a * y[k] + b * u[k] + 0.1 * self._size * noise[k]
        return y

    def bank(self, validity: str = "reinforced") -> Model:
        """The plant's three true modes, under residual validities."""
        return self._of(self._modes, validity)

    def guesses(self, validity: str = "reinforced") -> Model:
        """Twelve "models" that each say one fixed number, and know nothing of the dynamics."""
        values = np.quantile(self.data.y, np.linspace(0.02, 0.98, 12))
        return self._of(np.c_[values, np.zeros((12, 2))], validity)

    def task_simple(self, simple: Callable[..., Any]) -> None:
        self._judge(simple, "simple", "Work the residuals (1, 2, 3) through by hand.")

    def task_reinforced(self, reinforced: Callable[..., Any]) -> None:
        self._judge(reinforced, "reinforced", "Which v enters the product, and which is left out?")

    def task_blend(self, blend: Callable[..., Any]) -> None:
        data, blend = self.experiment(self.excite(80, self.fresh())), by_hand(blend)
        for name in ("simple", "reinforced"):
            model, y = self.bank(name), data.y[1:, 0]
            estimates = model.local_outputs(data)[1:, :, 0]
            found = array(blend(estimates, y.copy(), _weights(name)), y.shape, "The blend")[1:]
            expect(
                not near(found, same_sample(model, data)[2:, 0]),
                "This blend reads the sample that it claims to predict.",
            )
            expect(
                near(found, model.predict(data)[2:, 0]),
                "The values differ. At sample k, which row of estimates is blended, and which row "
                "of residuals is the newest that is known? Residuals have no sign.",
            )

    def task_scores(self, leaking: Callable[..., Any], scores: Any) -> None:
        data, bank = self.experiment(self.excite(80, self.fresh())), self.bank("simple")
        estimates, measured = bank.local_outputs(data)[1:, :, 0], data.y[1:, 0].copy()
        blended = by_hand(leaking)(estimates, measured, _weights("simple"))
        expect(
            near(array(blended, measured.shape, "The result"), same_sample(bank, data)[1:, 0]),
            "This is not the same-sample form. Row k of the estimates is weighted by the "
            "validities of row k of the residuals.",
        )
        found, y = array(scores, (2, 2), "scores"), self.test.y
        for row, name, model in zip(
            found, ("bank", "guesses"), (self.bank(), self.guesses()), strict=True
        ):
            outputs = np.array([model.predict(self.test), same_sample(model, self.test)])
            expect(
                near(row, np.sqrt(np.mean((outputs - y)[:, 10:] ** 2, axis=(1, 2))), 0.01),
                f"The row of the {name} differs. Use lab.test from row 10 on, with reinforced "
                "validities, and put the honest figure first.",
            )

    def task_leaks(self, leaks: Callable[..., Any]) -> None:
        rng = self.fresh()
        data, cases = self.experiment(self.excite(60, rng)), self._predictors()
        for i in rng.permutation(len(cases)):
            predictor, leaky, hint = cases[i]
            verdict = by_hand(leaks)(predictor, data.u[:, 0].copy(), data.y[:, 0].copy())
            expect(isinstance(verdict, bool | np.bool_), "Return True or False.")
            expect(
                verdict == leaky,
                f"You {'passed a leaking' if leaky else 'accused an honest'} predictor. {hint}",
            )

    def _predictors(self) -> list[tuple[Predictor, bool, str]]:
        def on(run: Callable[..., Array]) -> Predictor:
            return lambda u, y: run(self.bank(), self.data.replace(u=u, y=y, sample_time=1.0))[:, 0]

        return [
            (on(Model.predict), False, "Its first value is NaN, and NaN equals nothing."),
            (lambda u, y: np.r_[0, np.cumsum(y)[:-1]], False, "It may use all of the past."),
            (lambda u, y: 0.7 * u, False, "It may use the present input."),
            (lambda u, y: np.r_[0, y[:-1]], False, "Later predictions may depend on y[k]."),
            (on(same_sample), True, "Only its weights read y[k]."),
            (lambda u, y: np.r_[y[1:], 0], True, "It does not read y[k]. What else is forbidden?"),
            (lambda u, y: u + y.mean(), True, "It uses a statistic of the whole record."),
        ]

    def _of(self, coefficients: Array, validity: str) -> Model:
        return MultiModel(na=1, nb=1, structure="narx", validity=validity).from_coefficients(
            list(coefficients), inputs=[self.input], outputs=[self.output], sample_time=1.0
        )

    def _judge(self, function: Callable[..., Any], name: str, hint: str) -> None:
        function = by_hand(function)
        for n in (3, 5, 2):
            residuals = self.fresh().uniform(0.01, 2, (12, n))
            found = array(function(residuals.copy()), residuals.shape, "The result")
            expect(near(found.sum(axis=1), 1.0), f"With {n} models, a row does not sum to one.")
            expect(
                (found.argmax(axis=1) == residuals.argmin(axis=1)).all(),
                "The model with the least residual should count most.",
            )
            expect(near(found, _weights(name)(residuals)), f"The values differ. {hint}")
        exact = array(function(np.zeros((2, 3))), (2, 3), "The result")
        expect(near(exact, 1 / 3), "What should happen when every model is exactly right?")


def _weights(name: str) -> Callable[[Array], Array]:
    return lambda residuals: plugin("validity", name).weights(residuals, None)
