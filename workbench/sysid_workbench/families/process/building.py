"""A process model from the paths that describe a record."""

from dataclasses import replace

import numpy as np

from sysid_workbench.engine.system import System
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.families.process.paths import Path
from sysid_workbench.families.process.sampling import system_of
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.posterior import Posterior


def system_from(paths: Paths, posterior: Posterior, channels: Channels, dead_time: bool) -> System:
    """That of the `paths`, shape (outputs, inputs), at the levels of the `posterior`.

    Paths that do nothing are left out, though each output keeps one.
    """
    n_inputs, found = len(channels.u.names), []
    for i, balances in enumerate(posterior.balances):
        own = (
            path_of(paths[i, j], j if n_inputs else None, balances[j], channels.held)
            for j in np.flatnonzero(paths.gain[i]).tolist() or [0]
        )
        found.append([path if dead_time else replace(path, delay=None) for path in own])
    return system_of(found, posterior.levels.tolist(), n_inputs, channels.held)


def path_of(one: Paths, j: int | None, balance: float, held: bool) -> Path:
    """A smooth input acts half a sample before a held one, which the dead time makes up for."""
    gain, delay = float(one.gain), float(one.delay) + (0.0 if held else 0.5)
    return Path(
        j,
        tuple(float(tau) for tau in (one.tau1, one.tau2, one.tau3) if tau),
        1.0 if j is None else gain,
        float(one.damping) or None,
        float(one.lead) / gain if one.lead and j is not None else None,
        None if j is None else delay + (delay < 0),
        float(balance) if one.integrates else None,
        same_row=delay < 0,
    )
