"""From a constant's value in each experiment to the one with which a model runs."""

from dataclasses import replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.system import System
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.correlation import quantile
from sysid_workbench.families.greybox.coefficients import Coefficients
from sysid_workbench.model.model import Model
from sysid_workbench.model.running import check_count
from sysid_workbench.model.training import innovations

VAGUE = 0.25
"""An experiment says nothing of a parameter that keeps this share of its prior variance."""


def pooled(model: Model) -> Model:
    """Returns the `model` of a new experiment: each such constant is the mean of those that the
    data determine, and as uncertain as one more of them would be."""
    from scipy.special import stdtrit

    theta = model.system.values(model.system.nodes[0])
    mixing, spreads, each = np.eye(len(theta)), [], np.eye(len(theta))
    seen = model.uncertainty.variance(each) < VAGUE if model.uncertainty else theta != 0
    for own, *places in _varied(model.system):
        places = [i for i in places if seen[i]] or places
        mixing[own], n = each[places].mean(axis=0), len(places)
        deviation = 1.0  # That of the prior.
        if n > 1:  # Widened, so that a normal interval of 95 % is Student's.
            widening = np.sqrt(1 + 1 / n) * stdtrit(n - 1, 0.975) / quantile(0.05)
            deviation = min(widening * theta[places].std(ddof=1), deviation)
        spreads.append(deviation * each[own])
    return _mixed(model, mixing, np.array(spreads))


def for_experiment(model: Model, number: int) -> Model:
    """Returns the `model` with the constants of the experiment of this `number`, from 1."""
    if not (varied := _varied(model.system)):
        raise WorkbenchError("This grey box is the same for every experiment: see per_experiment.")
    check_count(number, "number", 1)
    if number >= len(varied[0]):
        raise WorkbenchError(f"The model has {len(varied[0]) - 1} experiments, not {number}.")
    mixing = np.eye(model.n_parameters)
    for places in varied:
        mixing[places[0]] = mixing[places[number]]
    findings = replace(model.findings, varied=())
    training = model.training and replace(model.training, findings=findings)
    return _mixed(replace(model, training=training), mixing, mixing[:0])


def _varied(system: System) -> tuple[tuple[int, ...], ...]:
    block = system.nodes[0].block
    assert isinstance(block, Coefficients)
    return block.varied


def _mixed(model: Model, mixing: Array, spreads: Array) -> Model:
    """With the parameters ``mixing @ θ + spreads.T @ z``, for z standard normal."""
    system, known, rls = model.system, model.uncertainty, model.rls
    system = system.with_theta(system.trainable, mixing @ system.values(system.nodes[0]))
    if known:
        roots = {name: getattr(known, name) for name in ("curvature", "unaided", "jackknife")}
        known = replace(known, **{name: root @ mixing.T for name, root in roots.items()})
        known = replace(known, curvature=np.vstack([known.curvature, spreads]))
    if rls:
        noise = max(float(np.mean((innovations(model) / model.channels.y.std) ** 2)), 1e-8)
        covariance = mixing @ rls.covariance @ mixing.T + spreads.T @ spreads / noise
        rls = replace(rls, covariance=covariance)
    return replace(model, system=system, uncertainty=known, rls=rls)
