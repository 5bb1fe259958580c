"""What a search returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.summary import plain
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.model import Model
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.settings import changed_settings
from sysid_workbench.selection.equations import refits
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial
from sysid_workbench.selection.weights import Weighed

if TYPE_CHECKING:
    import pandas as pd

LEARNED = ", fitted to all rows"


@dataclass(frozen=True, eq=False, repr=False)
class Identification:
    """The outcome of `identify`.

    Attributes
    ----------
    best : the model to run; a `Committee` where that did better
    best_single : one readable model, for equations and export
    table : a row for each candidate, best first. Its error is the free-run RMSE on held-back
        training data, divided by the output's deviation; for several outputs, the geometric mean.
        Having been used to choose, it is a little optimistic. The described linear model has
        learned those rows too, and its name says so.
    notes : what the user should know
    interrupted : whether the search was stopped early
    grey_box : the model of any equations that were given, whether or not it is the best
    """

    best: Model | Committee
    best_single: Model
    table: "pd.DataFrame"
    notes: tuple[str, ...]
    interrupted: bool
    grey_box: Model | None = None

    @property
    def ranked_by(self) -> str:
        """The column of the table that holds the error."""
        return str(self.table.columns[2])

    def __repr__(self) -> str:
        shown = self.table[
            self.table["role"].isin(["best", "best single", "baseline", "equations"])
        ]
        lines = [
            f"Best of {len(self.table)} candidates; {self.ranked_by}, as a share of the deviation:"
        ]
        lines += [
            f"  {row[self.ranked_by]:7.2%}  {row['model']} ({row['role']})"
            for _, row in shown.iterrows()
        ]
        return "\n".join(dict.fromkeys([*self.best.headline, *lines, *self.notes]))

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{plain(repr(self))}</pre>'


def table(
    search: Search, weighed: Weighed, single: Trial, best: Model | Committee, own: Trial | None
) -> "pd.DataFrame":
    """`single` is the candidate from which the best single model comes, and `own` that of any
    equations."""
    import pandas as pd

    rows, members = [], weighed.credible if isinstance(best, Committee) else []
    for tried in [*search.trials, *([own] if own else [])]:
        role = "member" if tried in members else "equations" if tried is own else ""
        role = "baseline" if tried is search.baseline else role
        role = ("best single" if members else "best") if tried is single else role
        whole = tried.estimates is not None and len(tried.estimates) == len(
            search.validator.measured
        )
        summary = option(tried.recipe, "summary")
        cells = summary() if summary else {"model": changed_settings(tried.recipe)}
        name = "linear ARX" if tried is search.baseline and search.comparison else cells["model"]
        name = search.described.description + LEARNED if tried is search.reference else name
        name += LEARNED if tried is own and not refits(search) else ""
        rows.append(
            {"model": name, "role": role, **_figures(search, tried.estimates if whole else None)}
            | {"parameters": tried.models[0].n_parameters if tried.models else None}
            | {**cells, "model": name, "rejected": search.fault(tried)}
        )
    if members:
        runs = [tried.estimates for tried in members if tried.estimates is not None]
        rows.append(
            {"model": best.description, "role": "best", "rejected": ""}
            | _figures(search, np.median(runs, axis=0))
            | {"parameters": best.n_parameters}
        )
    blank = {key: np.nan if isinstance(v, float) else "" for row in rows for key, v in row.items()}
    frame = pd.DataFrame([blank | row for row in rows]).astype({"parameters": "Int64"})
    order = np.lexsort([frame.iloc[:, 2].fillna(np.inf), frame["rejected"] != ""])
    return frame.take(order).reset_index(drop=True)


def _figures(search: Search, estimates: Array | None) -> dict[str, Any]:
    run = "held-back free-run"
    error, names = f"{run} error", [f"{run} RMSE of {name}" for name in search.arx.outputs]
    if estimates is None:
        return dict.fromkeys([error, *names], np.nan)
    rmse = search.validator.rmse(estimates, search.validator.measured)
    return {error: search.validator.error(estimates, search.validator.measured)} | dict(
        zip(names, rmse, strict=True)
    )
