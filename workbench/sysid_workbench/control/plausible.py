"""The members that stand for a committee in a controller's design."""

import numpy as np

from sysid_workbench.model.alternatives import probe
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.intervals import starting_state
from sysid_workbench.model.model import Model

MEMBERS = 9
"""Of a larger committee, so many members stand for the whole."""


def representatives(model: DynamicModel) -> list[Model]:
    """Single models, spread over a committee but for the quarter that it outvotes most."""
    members = list(model.singles)
    if len(members) < 4:
        return members
    u, runs = probe(model.channels.u, 60), []
    for member in members:
        view = member.dynamics()
        runs.append(view.run(starting_state(view, u[0]), u))
    misses = np.nan_to_num((runs - np.nanmedian(runs, axis=0)) / model.channels.y.std, nan=1e3)
    kept = np.argsort(np.abs(misses).mean(axis=(1, 2)), kind="stable")[
        : len(members) - len(members) // 4
    ]
    return [members[i] for i in np.unique(kept[np.linspace(0, len(kept) - 1, MEMBERS).astype(int)])]
