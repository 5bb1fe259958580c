"""Rules that know the membership functions and nothing else."""

import math
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import RuleBase, RuleProblem, WorkbenchError, setting

MAX_RULES = 1000


@dataclass(frozen=True)
class GridRules:
    """A rule for every combination of terms, each saying that the output stays as it is."""

    kind: ClassVar[str] = "rule_builder"
    name: ClassVar[str] = "grid"
    title: ClassVar[str] = "Full grid"
    lags: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    n_terms: int = setting(
        3,
        at_least=2,
        at_most=30,
        label="Terms per channel",
        help="For a channel without memberships.",
    )

    def rules(self, problem: RuleProblem, rng: Generator) -> RuleBase:
        centres, widths = zip(*(problem.terms(n, self.n_terms) for n in problem.names), strict=True)
        if (count := math.prod(map(len, centres))) > MAX_RULES:
            raise WorkbenchError(
                f"The grid would have {count:,} rules; the limit is {MAX_RULES:,}. "
                'Use fewer terms or lags, or the rule builder "data".'
            )
        grid = np.array(list(product(*centres)))
        if problem.output in problem.names:
            consequents = grid[:, problem.names.index(problem.output)]
        else:
            consequents = np.full(count, problem.targets.mean())
        return RuleBase(grid, np.array(list(product(*widths))), consequents)
