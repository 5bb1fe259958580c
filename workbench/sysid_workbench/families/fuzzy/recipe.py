"""The fuzzy recipe: rules from a rule builder, tuned on the data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.families.fuzzy.rules import FuzzyRules, membership_chart, rules_of
from sysid_workbench.families.fuzzy.task import FuzzyTask
from sysid_workbench.model.completion import refuse_sparse
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.problems import Candidate, SearchProblem
from sysid_workbench.registry.settings import setting
from sysid_workbench.registry.views import View
from sysid_workbench.remedies import Remedy
from sysid_workbench.selection.family import Family


@dataclass(frozen=True, kw_only=True)
class FuzzyModel(Family):
    """A base of Gaussian IF–THEN rules for each output, from past inputs and outputs.

    Lags left at None are the rule builder's own, or else na = 2, nb = 2 and nk = 1. If none is
    given, the default builder takes those of the best linear ARX model. With no settings at all,
    the model is linear unless rules are clearly better.
    """

    name: ClassVar[str] = "fuzzy"
    title: ClassVar[str] = "Fuzzy"
    rule_builder: Any = setting(
        "arx", checked=False, label="Source of rules", help="Where the rules come from."
    )
    memberships: Mapping[Any, Any] | None = setting(
        None,
        label="Terms",
        help="For a channel, the centres of its terms, lowest first, and their widths.",
    )
    step: float | None = setting(
        None,
        label="Time step",
        help="The model's time step. Records on any other clock are then interpolated.",
    )
    tuning: str = setting(
        "auto",
        choices=("auto", "lm", "constrained", "backprop", "least_squares", "both", "none"),
        help="LM lowers the free-run error. So does constrained, with linear consequents that keep "
        "what the rule builder knows. Back-propagation, least squares on the consequents, and both "
        "in turn lower the one-step error. Auto is the rule builder's own, or else LM.",
    )
    loops: int = setting(
        100, at_least=1, label="Passes", help="Passes of back-propagation, or most steps of LM."
    )
    na: PerChannel | None = setting(
        None, label="Past outputs", help="Past outputs: y[k-1] to y[k-na]."
    )
    nb: PerChannel | None = setting(
        None, label="Past inputs", help="Input lags: u[k-nk] to u[k-nk-nb+1]."
    )
    nk: PerChannel | None = setting(
        None, label="Delay, in samples", help="Input delay in samples; 0 acts at once."
    )
    rate: float = setting(
        0.1, above=0.0, advanced=True, label="Learning rate", help="The rate of back-propagation."
    )
    ridge: float = setting(
        0.1,
        above=0.0,
        advanced=True,
        label="Regularisation",
        help="Holds the rules near their start.",
    )
    seed: int = setting(
        0,
        at_least=0,
        advanced=True,
        label="Random seed",
        help="For a rule builder that draws lots.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        tidy: dict[str, Any] = {}
        if self.step is not None:
            if not (isinstance(self.step, Real) and 0 < self.step < np.inf):
                raise WorkbenchError(f"step must be a number above 0, not {self.step!r}.")
            tidy["step"] = float(self.step)
        if self.memberships is not None:
            if not isinstance(self.memberships, Mapping):
                raise WorkbenchError("Memberships go by channel.", Remedy("memberships"))
            tidy["memberships"] = {str(k): _terms(k, v) for k, v in self.memberships.items()}
        vars(self).update(tidy)

    @property
    def chooses_form(self) -> bool:
        """Whether the data choose the model's form, if the recipe is `bare`."""
        return True

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        if self.bare and all(each.sample_time for each in experiments_of(data, regular=False)):
            return self.automatic(
                data, lambda lags: [replace(self, na=lags.na, nb=lags.nb, nk=lags.nk)]
            )
        return FuzzyTask(self, data).fit()

    def _estimate_any(self, data: Data) -> Model:
        own = option(self.rule_builder, "tuning") if self.tuning == "auto" else self.tuning
        if own != "lm":
            refuse_sparse(data, f'the tuning "{own}"', 'tuning="lm", which trains the free run')
        return super()._estimate_any(data)

    def candidates(self, problem: SearchProblem) -> list[Candidate]:
        """Returns rules on the linear model's lags, for a search `problem`."""
        recipe = replace(self, loops=20, **problem.lags.settings())
        return [] if problem.quick else [Candidate(recipe, problem.lags)]

    def fit_within(self, data: Data, allowance: Allowance) -> Model:
        """Returns a model of the `data`, unless it is too large for the `allowance`."""
        return FuzzyTask(self, data).fit(allowance)

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        lags = {name: getattr(self, name) for name in ("na", "nb", "nk")}
        return {"model": f"fuzzy rules from {self.rule_builder.name}", **lags}

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        count = len(model.system.signals("validity"))
        return f"{count} fuzzy rule{'' if count == 1 else 's'} from {self.rule_builder.name}"

    def rules(self, model: Model) -> FuzzyRules:
        """Returns the rules of the `model`."""
        return rules_of(model.system, model.channels)

    def views(self, model: Model) -> list[View]:
        """Returns what the panels show of the `model` beyond that of any other."""
        about = "Each rule's membership functions. The shading is the range in training."
        return [
            View("Shapes", about, lambda: membership_chart(model)),
            View("Equations", "", model.rules),
        ]


def _terms(name: object, given: Any) -> tuple[tuple[float, ...], ...]:
    try:
        centres, widths = (np.asarray(part, dtype=float) for part in given)
        table = np.array([centres, np.broadcast_to(widths, centres.shape)])
        valid = centres.ndim == 1 and len(centres) > 1 and np.isfinite(table).all()
    except (TypeError, ValueError):
        valid = False
    if not (valid and (np.diff(centres) > 0).all() and (widths > 0).all()):
        raise WorkbenchError(
            f'The memberships of "{name}" must be two or more rising centres, and one positive '
            f"width or one for each, as in ([0, 30, 60], 18), not {given!r}."
        )
    return tuple(map(tuple, table.tolist()))
