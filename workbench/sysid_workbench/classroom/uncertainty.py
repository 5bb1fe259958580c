"""Assignment 7: how sure a model is, on the real gas furnace."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.signal import lfilter

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.data import Dataset, examples
from sysid_workbench.model.model import Model

DELAY, OLDEST = 3, 12
"""The first and the last lag of the impulse response."""
BLOCKS = 8
REPEATS = 200
WINDOW = 20


class Uncertainty(Assignment):
    """A stretch of Box and Jenkins's real record, and a simulated twin whose gain is known."""

    input = "gas"
    output = "CO2"
    units: ClassVar[dict[str, str]] = {"CO2": "%", "time": "s"}
    input_range = (-3.0, 3.0)
    sample_time = 9.0

    def __repr__(self) -> str:
        rows = f"rows {self._start} to {self._stop - 1}"
        return f'<Uncertainty: {rows} of the real gas furnace, for "{self.student}">'

    def prepare(self, rng: Generator) -> None:
        self._start = int(rng.integers(0, 41))
        self._stop = self._start + int(rng.integers(150, 191))
        self.twin_gain = round(rng.uniform(-3.6, -2.8), 2)
        decay = rng.uniform(0.6, 0.7) ** np.arange(1 + OLDEST - DELAY)
        self._impulse = np.r_[np.zeros(DELAY), self.twin_gain * decay / decay.sum()]

    def respond(self, u: Array, noise: Array) -> Array:
        """The twin. Its noise is coloured much as the real furnace's is."""
        wander = lfilter([0.1], [1, -1.5, 0.6], noise)
        return np.asarray(53.4 + lfilter(self._impulse, 1, u) + wander)

    @cached_property
    def data(self) -> Dataset:
        """The student's stretch of the real record."""
        return examples.gas_furnace()[self._start : self._stop]

    @cached_property
    def test(self) -> Dataset:
        """All that was measured after it."""
        return examples.gas_furnace()[self._stop :]

    def repeats(self) -> list[Dataset]:
        """200 simulated runs of the twin under the gas feed of `data`, each with new noise."""
        noises = self.own("repeats").standard_normal((REPEATS, len(self.data)))
        return [self._record(self.data.u[:, 0], noise) for noise in noises]

    @staticmethod
    def regression(record: Dataset) -> tuple[Array, Array]:
        """The table with the rows (1, u[k-3], ..., u[k-12]), and the targets y[k]."""
        past = sliding_window_view(record.u[:-DELAY, 0], 1 + OLDEST - DELAY)[:, ::-1]
        return np.c_[np.ones(len(past)), past], record.y[OLDEST:, 0].copy()

    def task_estimate(self, estimate: Callable[..., Any]) -> None:
        table, target = self._case(20)
        found = by_hand(estimate)(table.copy(), target.copy())
        theta, covariance = _pair(found, "theta and its covariance")
        residuals = target - table @ array(theta, (4,), "theta")
        expect(near(table.T @ residuals, 0.0), "Another theta has smaller residuals.")
        scatter = array(covariance, (4, 4), "The covariance") @ table.T @ table
        expect(
            near(scatter, scatter[0, 0] * np.eye(4)),
            "The covariance has the wrong pattern. Which matrix is inverted?",
        )
        expect(
            near(scatter[0, 0] * (20 - 4), residuals @ residuals),
            "The covariance has the wrong size. Is the variance of the residuals corrected for the "
            "number of coefficients that were fitted?",
        )

    def task_gain(self, gain_of: Callable[..., Any]) -> None:
        rng = self.fresh()
        theta, root = rng.standard_normal(5), rng.standard_normal((5, 5))
        gain, deviation = array(by_hand(gain_of)(theta.copy(), root @ root.T), (2,), "The result")
        expect(
            near(gain + theta[0], theta.sum()),
            "The gain differs. Let every past input be 1, then 0: how far does the output move?",
        )
        expect(
            not near(deviation, np.linalg.norm(root[1:])),
            "That takes the coefficients' errors to be independent. Are they?",
        )
        expect(
            near(deviation, np.linalg.norm(root[1:].sum(axis=0))),
            "The deviation differs. Write the gain as a row of weights times theta, and mind the "
            "square root.",
        )

    def task_interval(self, interval: Any) -> None:
        gain, textbook, _ = _gain_and_deviations(*self.regression(self.data))
        low, high = array(interval, (2,), "interval")
        expect(near((low + high) / 2, gain, 1e-4), "The middle is not the gain of your lab.data.")
        expect(
            near((high - low) / 2, 1.96 * textbook, 0.03),
            "The width differs. Give the low end first. How many deviations hold 95 %?",
        )

    def task_jackknife(self, jackknife: Callable[..., Any]) -> None:
        jackknife = by_hand(jackknife)
        for rows, blocks in ((40, 5), (43, 8)):
            table, target = self._case(rows)
            found = array(jackknife(table.copy(), target.copy(), blocks), (), "The deviation")
            wanted = _gain_and_deviations(table, target, blocks)[2]
            expect(
                found > 0.6 * wanted,
                "The deviation is too small. Fits that share most of their rows scatter far less "
                "than new experiments would: look at the factor before the sum.",
            )
            expect(
                near(found, wanted),
                "The deviation differs. Leave out one block of neighbouring rows at a time, cut as "
                "np.array_split does.",
            )

    def task_coverage(self, covered: Any, widths: Any) -> None:
        results = np.array([_gain_and_deviations(*self.regression(r)) for r in self.repeats()])
        misses, halves = np.abs(results[:, :1] - self.twin_gain), 1.96 * results[:, 1:]
        expect(
            np.abs(array(covered, (2,), "covered") - (misses <= halves).mean(axis=0)).max() < 0.003,
            "A share differs. Count the intervals that hold lab.twin_gain, as a share from 0 to 1, "
            f"with 1.96 deviations and {BLOCKS} blocks. The textbook's comes first.",
        )
        expect(
            near(array(widths, (2,), "widths"), 2 * halves.mean(axis=0), 0.001),
            "A width differs. It runs from the low end to the high end.",
        )

    def task_band(self, model: Model, inside: Any) -> None:
        expect(isinstance(model, Model), "Give a fitted model: a recipe's fit(data) returns one.")
        errors = model.score(self.data, window=WINDOW).free_run
        expect(
            errors and errors.fit[0] >= 65,
            "The model's free-run fit on lab.data is under 65 %. Does it allow for the dead time?",
        )
        shares = array(inside, (2,), "inside")
        for share, name, record in zip(
            shares, ("data", "test"), (self.data, self.test), strict=True
        ):
            low, high = model.interval(record.u, record.y[:WINDOW])
            expect(
                abs(share - ((low <= record.y) & (record.y <= high))[WINDOW:].mean()) < 0.002,
                f"The share for lab.{name} differs. Start from its first {WINDOW} outputs, and "
                "count only the later ones.",
            )

    def _case(self, rows: int) -> tuple[Array, Array]:
        """A small regression whose columns are correlated."""
        rng = self.fresh()
        columns = np.cumsum(rng.standard_normal((rows, 3)), axis=1)
        return np.c_[np.ones(rows), columns], rng.standard_normal(rows)


def _pair(answer: Any, what: str) -> tuple[Any, Any]:
    expect(isinstance(answer, tuple | list) and len(answer) == 2, f"Return two things: {what}.")
    return answer[0], answer[1]


def _gain_and_deviations(table: Array, target: Array, blocks: int = BLOCKS) -> Array:
    """The gain, and its deviation by the textbook and by the jackknife, all from one fit."""
    (n, p), inverse = table.shape, np.linalg.pinv(table)
    weights, hat = inverse[1:].sum(axis=0), table @ inverse
    residuals = target - hat @ target
    shifts = [
        weights[rows]
        @ np.linalg.solve(np.eye(len(rows)) - hat[np.ix_(rows, rows)], residuals[rows])
        for rows in np.array_split(np.arange(n), blocks)
    ]
    textbook = np.linalg.norm(weights) * np.linalg.norm(residuals) / np.sqrt(n - p)
    return np.array([weights @ target, textbook, np.sqrt(blocks - 1) * np.std(shifts)])
