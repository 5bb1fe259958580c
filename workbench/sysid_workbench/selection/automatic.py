"""The selector for a recipe with no settings: that of `identify`, on one family's candidates."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sysid_workbench import progress
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import TrainingData
from sysid_workbench.registry.loading import family_with
from sysid_workbench.registry.problems import Candidate, Lags
from sysid_workbench.selection import stages
from sysid_workbench.selection.conclusion import single_model
from sysid_workbench.selection.description import describe
from sysid_workbench.selection.linear import linear_model, shortfall
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.weights import weigh

if TYPE_CHECKING:
    from sysid_workbench.selection.family import Family

MIN_ROWS = 30
ALLOWANCE = 0.4
"""The work for one fit of a rival to one fold."""


def choose(
    data: TrainingData, noise: str, rivals: Callable[[Lags], Iterable["Family"]] | None
) -> Model:
    """The described plant, unless another linear model or one of the `rivals` scores better."""
    data.check()
    if (n := data.n_values) < MIN_ROWS and not data.channels.spacing:
        raise WorkbenchError(
            f"Too few samples to choose lags from: {n}, where {MIN_ROWS} are the least. "
            "Log more, or give na, nb and nk."
        )
    with progress.stage(0.0, 0.3):
        described = describe(data, noise, {})
        model = linear_model(data, described, noise, as_difference=True)
    left = shortfall(model, data, described)
    if not left.leaves_room:
        return model
    with progress.stage(0.3, 0.8, "Holding models against each other"):
        search = Search(data, model, 0.25, 0, 1, [family_with("difference_equation")])
        stages.try_linear(search)
        if rivals and not data.knowledge.linear:
            lags, search.is_budgeted = stages.promising_lags(search), False
            search.allowance = max(search.allowance, ALLOWANCE)
            for recipe in rivals(lags):
                offered = search.fresh([Candidate(recipe, lags, kin=repr(recipe))], linear=False)
                search.screen(offered, stages.limits(search, linear=False), patient=True)
        weighed = weigh(search, left.misfits)
    with progress.stage(0.8, 1.0):
        return single_model(search, weighed.credible[0], weighed.held_back)
