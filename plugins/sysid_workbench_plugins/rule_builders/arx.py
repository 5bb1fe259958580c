"""Rules that start as the best linear model, for when nothing is known of the plant."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sysid_workbench.plugin_api import RuleBase, RuleProblem, setting


@dataclass(frozen=True)
class LinearRules:
    """Evenly spaced rules along the direction in which a linear ARX model's prediction changes.

    Their widths are equal, so what lies across that direction cancels when they are normalised.
    What is left interpolates the prediction. A rule beyond each end keeps it straight to there.
    """

    kind: ClassVar[str] = "rule_builder"
    name: ClassVar[str] = "arx"
    title: ClassVar[str] = "From a linear fit"
    lags: ClassVar[None] = None
    n_rules: int = setting(
        4,
        at_least=4,
        at_most=1000,
        label="Number of rules",
        help="Two of them lie beyond the data.",
    )

    def rules(self, problem: RuleProblem, rng: Generator) -> RuleBase:
        x, y = problem.regressors, problem.targets
        mean, deviation = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
        gains = np.linalg.lstsq((x - mean) / deviation, y - y.mean(), rcond=1e-9)[0]
        spacing = (np.ptp(y) or 1.0) / (self.n_rules - 3)
        length = np.linalg.norm(gains) or spacing
        consequents = y.min() + spacing * (np.arange(self.n_rules) - 1)
        centres = mean + np.outer(consequents - y.mean(), deviation * gains / length**2)
        widths = np.tile(deviation * spacing / length, (self.n_rules, 1))
        return RuleBase(centres, widths, consequents)
