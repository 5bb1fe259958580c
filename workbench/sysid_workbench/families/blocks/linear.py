"""The transfer function to one output: its order, its delays, and the inputs that matter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.saturation import saturation
from sysid_workbench.estimation.subspace import subspace_starts
from sysid_workbench.estimation.training import Outcome, race
from sysid_workbench.families.blocks.chain import Chain, transfer
from sysid_workbench.registry.problems import Lags

TRAINER = LevenbergMarquardt(iterations=40, tolerance=5e-3, damping=1e-8, geodesic=True)
MAX_ORDER = 6


class Fit(NamedTuple):
    """A `chain`, with the values that it has in the `outcome` of its training."""

    chain: Chain
    outcome: Outcome


def wired(chains: Sequence[Chain], record: Record, names: Sequence[str] = ("",)) -> System:
    """The chains as one system, for a record of their outputs. Several need their `names`."""
    circuit, limits = Circuit(len(chains[0].lags.nb)), saturation(record.y)
    outputs = [
        chain.connect(circuit, j, f"_{names[j]}" if names[1:] else "")
        for j, chain in enumerate(chains)
    ]
    return circuit.finish(circuit.add(limits, outputs) if limits else outputs)


def linear_fit(record: Record, output: int, lags: Lags, rate: float) -> Fit:
    """From each of several sets of poles, the first step finds the numerator by least squares."""
    zeros = np.zeros(sum(lags.nb))
    chains = [
        Chain(output, lags, {"front": transfer(poles, zeros)}, rate=rate)
        for poles in _poles(record, lags, bool(rate))
    ]
    objectives = [Objective(wired([chain], record), record, measured=False) for chain in chains]
    outcome = race(TRAINER, objectives).advance().outcome()
    return Fit(chains[0].trained(outcome.system), outcome)


def best_order(record: Record, output: int, lags: Lags, rate: float, same_nb: bool) -> Fit:
    """Raise the order until that has twice not lowered BIC. nb rises with it if `same_nb`."""
    best, misses = None, 0
    for order in range(1, MAX_ORDER + 1):
        own = lags.of_order(order) if same_nb else replace(lags, na=(order,))
        if best and (misses == 2 or 5 * len(own.regressors()) > best.outcome.objective.counts[0]):
            break
        fit = linear_fit(record, output, own, rate)
        best, misses = (fit, 0) if best is None or _is_better(fit, best) else (best, misses + 1)
    assert best
    return best


def without_idle_inputs(fit: Fit, record: Record) -> Fit:
    """Drop the input that explains least, again and again, while its Wald statistic is below its
    share of BIC."""
    chain, (objective, theta) = fit.chain, (fit.outcome.objective, fit.outcome.step.theta)
    hessian, _, cost = objective.normal(theta)
    variance = max(objective.noise(cost), 1e-12) * objective.redundancy
    covariance = variance * np.linalg.inv(hessian + 1e-12 * np.trace(hessian) * np.eye(len(theta)))
    nb, na = list(chain.lags.nb), chain.lags.na[0]
    places = np.split(na + np.arange(sum(nb)), np.cumsum(nb)[:-1])

    def evidence(j: int) -> float:
        at = places[j]
        return float(theta[at] @ np.linalg.solve(covariance[np.ix_(at, at)], theta[at]) / nb[j])

    while len(used := np.flatnonzero(nb).tolist()) > 1:
        if evidence(j := min(used, key=evidence)) > np.log(objective.counts[0]):
            break
        gain = np.linalg.solve(covariance[np.ix_(places[j], places[j])], covariance[places[j]]).T
        theta, covariance = (
            theta - gain @ theta[places[j]],
            covariance - gain @ covariance[places[j]],
        )
        nb[j] = 0
    if tuple(nb) == chain.lags.nb:
        return fit
    return linear_fit(record, chain.output, replace(chain.lags, nb=tuple(nb)), chain.rate)


def _is_better(new: Fit, old: Fit) -> bool:
    """By BIC, with correlated errors counted as fewer independent ones."""
    objective, n = new.outcome.objective, new.outcome.objective.counts[0]
    before, after = (f.outcome.objective.noise(f.outcome.step.cost) + 1e-12 for f in (old, new))
    more = new.outcome.system.n_parameters - old.outcome.system.n_parameters
    return bool(n / objective.redundancy * np.log(before / after) > np.log(n) * more)


def _poles(record: Record, lags: Lags, integrates: bool) -> Iterator[Array]:
    """One slow real pole, and those of subspace models, which find resonances."""
    order = lags.na[0]
    for pole in (0.95,) if order else (0.0,):
        yield np.append(pole, np.zeros(order))[:order]
    if order:
        y = np.diff(record.y, axis=0, prepend=np.nan) if integrates else record.y
        used = np.flatnonzero(lags.nb)
        own = Record(record.u[:, used], y / np.nanstd(y))
        with suppress(WorkbenchError):
            for matrix in subspace_starts(own, order, tuple(lags.nk[j] for j in used)):
                yield np.asarray(np.linalg.eigvals(matrix[:order, :order]))
