"""Whether a fitted model agrees with what the user knows of the plant."""

from contextlib import suppress

import numpy as np

from sysid_workbench.analysis import realisation
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.model import intervals
from sysid_workbench.model.linearity import is_affine
from sysid_workbench.model.model import Model


def contradiction(model: Model, known: Knowledge) -> str:
    """What the model does that the plant is known not to; empty if nothing."""
    known.signs(len(model.inputs))
    if known.linear and not is_affine(model.system):
        return "is nonlinear"
    with suppress(WorkbenchError):  # It may have no operating point.
        view, u = model.dynamics(), model.typical_point.u
        x = intervals.gain_state(view, u)
        if known.forbids(intervals.leaky_gains(view, x, u)):
            return "has a gain of the other sign"
        matrices = realisation.scaled(view, x, u)
        poles = realisation.poles(*matrices)
        if known.plant == "stable" and np.abs(poles).max(initial=0) > 1 - 1e-9:
            return "does not settle"
        if known.plant == "integrating" and np.abs(np.subtract(poles, 1)).min(initial=1) > 1e-6:
            return "does not integrate"
        answers = realisation.first_answers(*realisation.wired(*matrices)[0])
        least, most = known.delay or (0, np.inf)
        if ((answers >= 0) & ((answers < least) | (answers > most))).any():
            return "answers an input after another delay"
    return ""
