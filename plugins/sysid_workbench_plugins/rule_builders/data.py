"""Rules from the data alone (Wang, 1994): the black-box baseline of Guglielmann and Ironi."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import RuleBase, RuleProblem, setting


@dataclass(frozen=True)
class DataRules:
    """Each of M training pairs becomes a rule, as wide as the regressors' range divided by M."""

    kind: ClassVar[str] = "rule_builder"
    name: ClassVar[str] = "data"
    title: ClassVar[str] = "From the data"
    n_rules: int = setting(
        6,
        at_least=1,
        at_most=1000,
        label="Number of rules",
        help="At most one for each training pair.",
    )
    pairs: str = setting(
        "spread",
        choices=("spread", "first"),
        label="Training pairs",
        help="Take pairs from all along the record, or the first ones and their range.",
    )

    def rules(self, problem: RuleProblem, rng: Generator) -> RuleBase:
        x, n = problem.regressors, len(problem.targets)
        count = min(self.n_rules, n)
        reach = count if self.pairs == "first" else n
        chosen = np.linspace(0, reach - 1, count).round().astype(int)
        span = np.ptp(x[:reach], axis=0)
        # A regressor that has not moved yet would give rules without width.
        span = np.where(span > 0, span, np.ptp(x, axis=0))
        widths = np.tile(np.where(span > 0, span, 1.0) / count, (count, 1))
        return RuleBase(x[chosen], widths, problem.targets[chosen])
