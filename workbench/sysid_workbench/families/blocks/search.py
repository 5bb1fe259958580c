"""The block-oriented models that a search tries."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sysid_workbench.estimation.budget import RIDGES, search_trainer
from sysid_workbench.registry.problems import Candidate, Lags, SearchProblem

if TYPE_CHECKING:
    from sysid_workbench.families.blocks.recipe import BlockModel

CURVED = ("hammerstein", "wiener", "feedback", "hammerstein_wiener", "friction")
MAX_ORDER, MAX_BENDS = 10, 16


def candidates(default: "BlockModel", problem: SearchProblem) -> list[Candidate]:
    """Each form at the linear model's order, and with an integrator if the plant is slow."""
    lags, order = problem.lags, min(max(*problem.lags.na, 1), 4)
    forms = CURVED[:3] if problem.quick else CURVED
    found = [_candidate(default, problem, lags.of_order(order), form=form) for form in forms]
    for form in ("linear", "friction", "feedback", "hammerstein") if problem.slow else ():
        for n in (1,) if problem.quick else (1, 2):
            found.append(_candidate(default, problem, lags.of_order(n), form=form, integrator=True))
    if problem.quick:
        return found
    # Two transfer functions hide in one of high order, which BIC seldom grants.
    for n in (order + 1, order + 2)[: 1 if len(lags.na + lags.nb) > 3 else 2]:
        early = replace(lags.earlier(n), na=(n,) * len(lags.na), nb=(n + 1,) * len(lags.nb))
        found.append(_candidate(default, problem, early, form="wiener_hammerstein"))
    # With no lags given, each output gets its own orders and delays.
    own = ["linear"] if len(lags.na + lags.nb) > 2 else []
    for form in own + (["hammerstein", "wiener"] if lags.na[1:] else []):
        recipe = replace(default, form=form, trainer=_trainer())
        found.append(Candidate(recipe, linear=form == "linear", kin=(form, False)))
    return found


def _candidate(
    recipe: "BlockModel", problem: SearchProblem, lags: Lags, **changes: Any
) -> Candidate:
    usual = {"trainer": recipe.trainer or _trainer()}
    recipe = replace(recipe, **usual | lags.settings() | changes)
    if recipe.form in ("linear", "friction"):
        recipe = replace(recipe, bends=type(recipe).bends)

    def vary() -> Candidate:
        step, pick = problem.pick((-1, 1, 1)), problem.pick
        na, nb = (
            tuple(n and min(max(n + step, 1), MAX_ORDER) for n in own) for own in (lags.na, lags.nb)
        )
        moves: list[tuple[Lags, dict[str, Any]]] = [
            (replace(lags, na=na, nb=nb), {}),
            (replace(lags, nb=nb), {}),
            (lags.earlier(1), {}),
            (replace(lags, nk=tuple(max(delay - step, 0) for delay in lags.nk)), {}),
        ]
        if recipe.form != "linear":
            moves += [
                (lags, {"bends": min(max(round(recipe.bends * 1.6**step), 1), MAX_BENDS)}),
                (lags, {"trainer": _trainer(pick(RIDGES))}),
            ]
        own, move = pick(moves)
        return _candidate(recipe, problem, own, **move)

    return Candidate(
        recipe,
        lags,
        recipe.form == "linear",
        (recipe.form, recipe.integrator),
        vary,
        recipe.integrator,
    )


def _trainer(ridge: float = 1.0) -> Any:
    """A transfer function's coefficients are ill-conditioned, and damping only slows them."""
    return replace(search_trainer(ridge), damping=1e-6)
