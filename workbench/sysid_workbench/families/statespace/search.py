"""The state-space models that a search tries."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

from sysid_workbench.estimation.budget import RIDGES, search_trainer
from sysid_workbench.families.statespace.wiring import LAYERS
from sysid_workbench.registry.problems import Candidate, Lags, SearchProblem

if TYPE_CHECKING:
    from sysid_workbench.families.statespace.recipe import StateSpaceModel

ACTIVATIONS = tuple(LAYERS)
LINEAR_ORDERS = (2, 3, 4, 6, 8, 12)
MAX_ORDER, MAX_UNITS = 24, 32


def candidates(default: "StateSpaceModel", problem: SearchProblem) -> list[Candidate]:
    """Linear models of each order, and each activation at the linear model's order and beside
    it."""
    lags, order = problem.lags, _order(problem.lags)
    orders = [n for n in LINEAR_ORDERS[:: 2 if problem.quick else 1] if n >= len(lags.na)]
    found = [_candidate(default, problem, lags.earlier(n // 2), order=n) for n in orders]
    shapes = [(order, 4, 1.0, order), (order + 1, 6, 10.0, 0), (max(order - 1, 2), 4, 10.0, 0)]
    likeliest = [(shapes[0], "tanh"), (shapes[-1], "ramp"), (shapes[-1], "tanh")]
    for (n, units, ridge, early), activation in (
        likeliest if problem.quick else product(shapes, ACTIVATIONS)
    ):
        shape = {"order": n, "units": units, "activation": activation}
        trainer, seed = search_trainer(ridge), problem.seed + 1000 * len(found)
        found.append(
            _candidate(default, problem, lags.earlier(early), **shape, trainer=trainer, seed=seed)
        )
    return found


def guess(default: "StateSpaceModel", problem: SearchProblem) -> Candidate:
    order = max(_order(problem.lags) + problem.pick((-1, 0, 0, 1, 2)), 1)
    return _candidate(
        default,
        problem,
        problem.lags.earlier(problem.pick((0, 1, order))),
        order=order,
        units=problem.pick((2, 4, 6, 8)),
        activation=problem.pick(ACTIVATIONS),
        trainer=search_trainer(problem.pick(RIDGES[:3])),
        seed=problem.seed + int(problem.rng.integers(1000)),
    )


def _order(lags: Lags) -> int:
    """Outputs mostly share their modes."""
    return min(max(*lags.na, 2) + len(lags.na) - 1, 8)


def _candidate(
    recipe: "StateSpaceModel", problem: SearchProblem, lags: Lags, **changes: Any
) -> Candidate:
    usual: dict[str, Any] = {
        "trainer": recipe.trainer or search_trainer(),
        "seed": recipe.seed or problem.seed,
    }
    recipe = replace(recipe, **usual | lags.settings("nk") | changes)
    lags = lags.of_order(recipe.order)

    def vary() -> Candidate:
        step, pick = problem.pick((-1, 1, 1)), problem.pick
        moves: list[dict[str, Any]] = [
            {"order": min(max(recipe.order + step, 1), MAX_ORDER)},
            {"trainer": search_trainer(pick(RIDGES))},
            {},
        ]
        if recipe.units:
            moves += [
                {"units": min(max(round(recipe.units * 1.5**step), 1), MAX_UNITS)},
                {"activation": pick(ACTIVATIONS)},
                {"seed": recipe.seed + 1 + int(problem.rng.integers(1000))},
            ]
        move = pick(moves)
        nk = lags.nk if move else tuple(max(delay - step, 0) for delay in lags.nk)
        return _candidate(recipe, problem, replace(lags, nk=nk), **move)

    return Candidate(recipe, lags, not recipe.units, (recipe.activation, recipe.order), vary)
