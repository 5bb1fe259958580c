"""Gaussian-process NARX models, as a family for sysid-workbench."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize

from sysid_gaussian_process.bells import Bells
from sysid_workbench import plugin_api as api

MAX_ROWS = 500
"""The hyperparameters are chosen on this many samples, evenly spread."""


@dataclass(frozen=True, kw_only=True)
class GaussianProcess(api.Family):
    """A linear model plus a sparse Gaussian process of the lags, with a length scale for each."""

    name: ClassVar[str] = "gp"
    title: ClassVar[str] = "Gaussian process"
    na: api.PerChannel = api.setting(2, checked=False, help="Past outputs: y[k-1] to y[k-na].")
    nb: api.PerChannel = api.setting(2, checked=False, help="Input lags, from u[k-nk] on.")
    nk: api.PerChannel = api.setting(1, checked=False, help="Input delay in samples.")
    points: int = api.setting(20, at_least=2, at_most=300, help="The number of inducing points.")
    free_run: bool = api.setting(True, help="Refine the weights on the free run.")

    def estimate(self, data: api.Data) -> api.Model:
        prepared = api.prepare(data)
        record, taps = prepared.record, prepared.lags(self.na, self.nb, self.nk).regressors()
        rows = record.complete(taps)
        api.check_size(len(taps) + self.points + 1, len(rows))
        rows = rows[:: len(rows) // MAX_ROWS + 1]
        bells, whitening = _prior(record.columns(taps, rows), record.y[rows], self.points)

        # After the whitening the weights are independent a priori, so a ridge is the GP's prior.
        circuit, n = api.Circuit(record.u.shape[1]), record.y.shape[1]
        fixed = api.Parameters(whitening, trainable=False)
        basis = circuit.add(bells, taps, label="bell")
        basis = circuit.add(api.Dense(self.points), basis, "prior", fixed)
        weights = api.Parameters(np.zeros((n, len(taps) + self.points + 1)), linear=True)
        system = circuit.finish(circuit.add(api.Dense(n, bias=True), taps + basis, "all", weights))

        trainer = api.LeastSquares()
        outcome = api.train(trainer, api.objective_for(trainer, system, record, measured=True))
        if self.free_run:
            trainer, values = api.LevenbergMarquardt(30), outcome.system.parameters["all"].values
            system = api.stabilised(outcome.system, record, False, {"all": values})
            outcome = api.train(trainer, api.objective_for(trainer, system, record, measured=False))
        return api.finish(self, prepared, trainer, outcome)

    def describe(self, model: api.Model) -> str:
        return f"Gaussian process on {self.points} points"

    def candidates(self, problem: api.SearchProblem) -> list["GaussianProcess"]:
        lags = problem.lags
        return [replace(self, na=lags.na, nb=lags.nb, nk=lags.nk, points=n) for n in (8, 20)]

    def views(self, model: api.Model) -> list[api.View]:
        names = map(model.channels.text, model.system.taps)
        relevance = dict(zip(names, 1 / model.system.nodes[0].block.lengths, strict=True))
        about = "One over each length scale. The model is linear in a lag whose relevance is low."
        return [api.View("Relevance", about, lambda: relevance)]


def _prior(x: api.Array, y: api.Array, count: int) -> tuple[Bells, api.Array]:
    """The length scales and amplitude of greatest evidence, on points spread over the data."""
    chosen, distances = [0], np.full(len(x), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, ((x - x[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(distances.argmax()))

    def basis(logarithms: api.Array) -> tuple[Bells, api.Array]:
        bells = Bells(x[chosen], np.exp(logarithms[2:]))
        root = np.linalg.cholesky(bells.evaluate(x[chosen], np.empty(0)) + 1e-4 * np.eye(count))
        return bells, np.exp(logarithms[1]) * np.linalg.inv(root)

    def misfit(logarithms: api.Array) -> float:
        """Twice the negative log evidence, by the determinant lemma."""
        api.report()
        (bells, whitening), noise = basis(logarithms), np.exp(2 * logarithms[0])
        phi = np.column_stack([x, bells.evaluate(x, np.empty(0)) @ whitening.T, np.ones(len(x))])
        precision = phi.T @ phi / noise + np.eye(phi.shape[1])
        weights = np.linalg.solve(precision, phi.T @ y / noise)
        volume = np.linalg.slogdet(precision)[1] + len(x) * np.log(noise)
        return ((y - phi @ weights) ** 2).sum() / noise + (weights**2).sum() + y.shape[1] * volume

    start, bounds = [-2.0, -1.0, *np.ones(x.shape[1])], [(-7, 1), (-7, 2), *[(-1, 4)] * x.shape[1]]
    return basis(minimize(misfit, start, bounds=bounds, options={"maxiter": 20}).x)
