"""Which model of a comparison to take, and why."""

from typing import NamedTuple

import numpy as np

from sysid_workbench.study.comparison import Comparison, Standing

CLOSE = 0.05
"""A test error within this share of the least does not pay for more parameters."""


class Recommendation(NamedTuple):
    name: str
    reason: str


def recommend(comparison: Comparison, steps: int | None) -> Recommendation | None:
    """The smallest model whose test error, so many `steps` ahead, is close to the least.

    Errors are relative to each output's deviation, in the mean over the outputs. A model that
    leaves an output out is passed over.
    """
    outputs = range(len(comparison.experiment.data.outputs))

    def error(standing: Standing) -> float:
        found = [standing.errors(steps, j) for j in outputs]
        shares = [1 - e.fit[j] / 100 if e else np.inf for j, e in enumerate(found)]
        return float(np.nan_to_num(np.mean(shares), nan=np.inf, posinf=np.inf))

    ranked = sorted((s for s in comparison.standings if error(s) < np.inf), key=error)
    if not ranked:
        return None
    best, run = ranked[0], "free-run" if steps is None else "1-step"
    close = [each for each in ranked if error(each) <= (1 + CLOSE) * error(best)]
    pick = min(close, key=lambda each: each.model.n_parameters)
    if pick is not best:
        reason = (
            f"Its {run} error on the test data is within {100 * CLOSE:.0f} % of that of "
            f"{best.name}, with {pick.model.n_parameters} parameters in place of "
            f"{best.model.n_parameters}."
        )
    elif ranked[1:]:
        lead = 100 * (1 - error(best) / (error(ranked[1]) or 1))
        reason = (
            f"It has the least {run} error on the test data, {lead:.0f} % below that of "
            f"{ranked[1].name}, and no smaller model comes within {100 * CLOSE:.0f} %."
        )
    else:
        reason = f"It is the only one with a {run} error on the test data."
    if error(pick) >= 1:
        reason += " Even so, it does no better than a constant: log more varied data."
    return Recommendation(pick.name, reason)
