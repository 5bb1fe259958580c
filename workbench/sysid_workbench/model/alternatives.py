"""Other models that the training data allow as well, of other numbers and other forms."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.signals import pulses
from sysid_workbench.model.channels import Scale
from sysid_workbench.model.intervals import operating_state, shifted
from sysid_workbench.registry.loading import family_with

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model


def alternatives(model: "Model", count: int, sample_time: float | None, hold: int) -> list["Model"]:
    """So many draws, or none if the model keeps no uncertainty. See `_near` for the rest."""
    if model.posterior:
        draws, build = model.posterior.spread(count), family_with("from_paths").from_paths
        return [build(draws[i], model.posterior, model.channels) for i in range(count)]
    return _near(model, count, sample_time, hold) if model.uncertainty else []


def _near(model: "Model", count: int, sample_time: float | None, hold: int) -> list["Model"]:
    """Pairs of draws from the covariance of the parameters.

    That covariance describes small changes. Along a direction that the data hardly see, a full draw
    would be another plant altogether. So long directions are shortened, until the draws' runs under
    pulses of about `hold` samples change in proportion to the draws.
    """
    assert model.uncertainty
    view, u = model.dynamics(sample_time), probe(model.channels.u, hold)
    x = operating_state(view, view.operating_input())
    _, sizes, axes = np.linalg.svd(model.uncertainty.directions(10_000), full_matrices=False)
    draws = np.random.default_rng(0).standard_normal((-(-count // 2), len(sizes)))
    centre = view.run(x, u)
    for longest in (1.0, 0.3, 0.1, 0.03, 0.01, 0.003):
        changes = draws * np.minimum(sizes, longest) @ axes
        thetas = [shifted(view, c) for c in (*changes, *-changes)]
        runs = np.array([view.with_parameters(theta).run(x, u) for theta in thetas])
        above, below = np.split(runs - centre, 2)
        if _size(above + below) <= 0.5 * _size(above - below):
            break
    plant = model.system
    systems = (plant.with_theta(plant.trainable, t[: plant.n_parameters]) for t in thetas[:count])
    return [replace(model, system=each, rls=None) for each in systems]


def probe(scale: Scale, hold: int) -> Array:
    """Pulses of about `hold` samples across the inputs' training range."""
    ends = enumerate(zip(scale.across(0.1), scale.across(0.9) + 1e-9 * scale.std, strict=True))
    return np.column_stack(
        [pulses(8 * hold, *pair, width=(hold // 2, hold), seed=j) for j, pair in ends]
    )


def _size(changes: Array) -> float:
    return float(np.sqrt(np.mean(changes**2)))
