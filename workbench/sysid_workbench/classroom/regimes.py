"""Assignment 2: regimes and orders."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from sysid_workbench.arrays import Array
from sysid_workbench.classroom.answers import array, by_hand, expect, near
from sysid_workbench.classroom.assignment import Assignment
from sysid_workbench.engine.record import Record
from sysid_workbench.model.model import Model
from sysid_workbench.registry.problems import Lags

DITHER = 0.4


class Regimes(Assignment):
    """A blender run at three or four feed rates, with a linear model of its own order at each."""

    input = "feed"
    output = "viscosity"
    units: ClassVar[dict[str, str]] = {"feed": "t/h", "viscosity": "Pa·s", "time": "min"}
    input_range = (0.0, 16.0)
    n_samples = 1800

    def prepare(self, rng: Generator) -> None:
        n = rng.integers(3, 5)
        self._points = np.cumsum(rng.uniform(2.2, 3.8, n))
        self._orders = rng.permutation(np.r_[1, 2, 3, rng.integers(1, 4)][:n])
        self._gains = rng.uniform(0.5, 3.0, n)
        self._levels = 10 + np.cumsum(rng.uniform(1, 4, n))
        self._feedback = np.zeros((n, 3))
        for i, order in enumerate(self._orders):
            pair = rng.uniform(0.6, 0.75) * np.exp(1j * rng.uniform(0.6, 1.0) * np.array([1, -1]))
            poles = {1: [rng.uniform(0.5, 0.8)], 2: pair, 3: [*pair, 0.6]}[order]
            self._feedback[i, :order] = -np.poly(poles).real[1:]

    def excite(self, n: int, rng: Generator) -> Array:
        visits = np.concatenate([rng.permutation(self._points) for _ in range(n // 150 + 1)])
        return np.asarray(np.repeat(visits, 50)[:n] + rng.uniform(-DITHER, DITHER, n))

    def respond(self, u: Array, noise: Array) -> Array:
        regimes = np.abs(u[:, None] - self._points).argmin(axis=1)
        settled = self._levels[regimes] + self._gains[regimes] * (u - self._points[regimes])
        y = np.full(len(u) + 2, settled[0])
        for k in range(1, len(u)):
            a, target = self._feedback[regimes[k - 1]], settled[k - 1]
            y[k + 2] = target + a[::-1] @ (y[k - 1 : k + 2] - target) + 0.02 * noise[k]
        return y[2:]

    def task_memberships(self, memberships: Callable[..., Any]) -> None:
        rng, memberships = self.fresh(), by_hand(memberships)
        x, centres = rng.standard_normal((30, 2)), rng.standard_normal((4, 2))
        distances = np.linalg.norm(x[:, None] - centres, axis=2)
        for m in (2.0, rng.uniform(1.3, 1.8)):
            found = array(memberships(x.copy(), centres.copy(), m), (30, 4), "The result")
            expect(near(found.sum(axis=1), 1.0), "Each sample's memberships must sum to one.")
            expect(
                (found.argmax(axis=1) == distances.argmin(axis=1)).all(),
                "A sample should belong most to its nearest centre.",
            )
            slopes = found ** (m - 1) * distances**2  # At the minimum of J, these are all equal.
            expect(
                near(slopes, slopes[:, :1]),
                f"At m = {m:.2g} these do not minimise J. Check the exponent: is it for a "
                "distance, or for a squared one?",
            )
        on_centres = array(memberships(centres.copy(), centres.copy(), 2.0), (4, 4), "The result")
        expect(
            np.allclose(on_centres, np.eye(4), atol=1e-3),
            "What happens to a sample that lies exactly on a centre?",
        )

    def task_centres(self, move_centres: Callable[..., Any]) -> None:
        rng = self.fresh()
        x, shares, m = rng.standard_normal((30, 2)), rng.dirichlet(np.ones(3), 30), 2 + rng.random()
        found = array(by_hand(move_centres)(x.copy(), shares.copy(), m), (3, 2), "The result")
        expect(
            near(np.einsum("ki,kij->ij", shares**m, x[:, None] - found), 0.0),
            "J would fall if these centres moved. Set its derivative by one centre to zero: what "
            "weight does each sample get?",
        )

    def task_points(self, cluster: Callable[..., Any], points: Any) -> None:
        rng = self.fresh()
        groups, m = 3 * np.eye(3, 2), rng.uniform(1.6, 2.4)
        x = np.repeat(groups, 30, axis=0) + 0.8 * rng.standard_normal((90, 2))
        centres = array(by_hand(cluster)(x.copy(), 1 + groups / 4, m), (3, 2), "The result")
        nudges = 0.03 * np.r_[np.eye(6), -np.eye(6)].reshape(12, 3, 2)
        expect(
            all(_least_cost(x, centres, m) < _least_cost(x, centres + n, m) for n in nudges),
            "J would fall if these centres moved. Alternate both steps, with the m that is given, "
            "until nothing changes.",
        )
        expect(
            np.size(points) == len(self._points),
            "That is not the number of regimes. Look at the feed along time, and see what an extra "
            "cluster does to the centres.",
        )
        found = np.sort(array(points, self._points.shape, "points"))
        expect(
            np.abs(found - self._points).max() < 0.1,
            "A point is over 0.1 t/h out. Are they in the plant's units? Clustering can also stop "
            "with two centres in one regime: try another start.",
        )

    def task_regressors(self, regressors: Callable[..., Any]) -> None:
        u, y = self.fresh().standard_normal((2, 25))
        for order in (1, 3, 2):
            shape, what = (25, 2 * order + 1), f"The table of order {order}"
            found = array(by_hand(regressors)(u.copy(), y.copy(), order), shape, what)[order:]
            lags = Lags((order,), (order,), (1,)).regressors()
            past = Record(u[:, None], y[:, None]).columns(lags, np.arange(order, 25))
            expect(near(found[:, 0], 1.0), "The first column belongs to the constant.")
            expect(
                near(found[:, 1:], past),
                f"{what} differs. Try u = 100, 101, … and y = 0, 1, …, and read row 5 aloud.",
            )

    def task_orders(self, bic: Callable[..., Any], orders: Any) -> str | None:
        for n, p in ((40, 3), (25, 7)):
            rows = self.fresh().standard_normal((n, p + 1))
            value = array(by_hand(bic)(rows[:, :p].copy(), rows[:, p].copy()), (), "The BIC")
            squares = np.linalg.lstsq(rows[:, :p], rows[:, p])[1].item()
            expect(
                near(value, n * np.log(squares / n) + p * np.log(n)),
                "The BIC differs. V is the mean of the squared residuals of least squares, p "
                "counts the table's columns, and the logarithms are natural.",
            )
        found = array(orders, (np.size(orders),), "orders")
        expect(
            len(found) == len(self._points) and np.isin(found, range(1, 6)).all(),
            "Give one order from 1 to 5 for each regime, from the lowest feed to the highest.",
        )
        if not self.marking:  # There are so few answers that a verdict would invite guessing.
            return "bic is right, and so is the form of orders. Only marking judges their values."
        expect((found == self._orders).all(), "Is each order judged on its regime's rows alone?")
        return None

    def task_gains(self, gain_of: Callable[..., Any], gains: Any) -> None:
        for order in (1, 3):
            theta = self.fresh().uniform(0.1, 0.3, 2 * order + 1)
            step = lfilter(theta[order + 1 :], np.r_[1, -theta[1 : order + 1]], np.ones(1000))
            expect(
                near(array(by_hand(gain_of)(theta), (), "The gain"), step[-1]),
                f"At order {order}, a unit step moves the output by another amount. Let every y "
                "be the same, and every u. Does the constant matter?",
            )
        expect(np.size(gains) == len(self._gains), "Give one gain for each regime.")
        expect(
            near(array(gains, self._gains.shape, "gains"), self._gains, 0.1),
            "A gain is over 10 % out. Go from the lowest feed to the highest, and ask what the "
            "local equation becomes when nothing changes any more.",
        )

    def task_model(self, model: Model) -> str:
        hint = "Look at the validities along time: does one local model take each regime?"
        return self.expect_scheduled(model, 99, hint, parameters=30)


def _least_cost(x: Array, centres: Array, m: float) -> float:
    """The cost J of fuzzy c-means, at the best memberships for these centres."""
    squares = ((x[:, None] - centres) ** 2).sum(axis=2)
    return float(((squares ** (1 / (1 - m))).sum(axis=1) ** (1 - m)).sum())
