"""Polynomial local models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Array, Regression, WorkbenchError, report, setting

MAX_TERMS = 5000

Term = tuple[int, ...]


@dataclass(frozen=True)
class Polynomial:
    """The constant and the monomials of the regressors up to a degree (Thiaw et al., 2007)."""

    kind: ClassVar[str] = "local_model"
    name: ClassVar[str] = "polynomial"
    variants: ClassVar[tuple[dict[str, int], ...]] = (
        {"degree": 2},
        {"degree": 3},
        {"degree": 3, "select_terms": 8},
    )
    degree: int = setting(2, at_least=1, at_most=10, help="The highest total power.")
    select_terms: int = setting(
        0,
        at_least=0,
        at_most=500,
        label="Terms to keep",
        help="Keep this many nonlinear terms, chosen by orthogonal least squares; 0 keeps all.",
    )
    terms: Sequence[Sequence[int]] | None = setting(
        None,
        advanced=True,
        label="Given terms",
        help="Given terms, each as the numbers of the regressors it multiplies.",
    )

    def __post_init__(self) -> None:
        if self.terms is not None:
            object.__setattr__(self, "terms", tuple(tuple(map(int, t)) for t in self.terms))

    @property
    def constant(self) -> bool:
        """Whether a shift of the regressors' origin leaves the span of the terms as it is."""
        terms = {tuple(sorted(term)) for term in self.terms or ()}
        return all(t[:i] + t[i + 1 :] in terms for t in terms for i in range(len(t)))

    def monomials(self, n_regressors: int) -> list[Term]:
        if self.terms is not None:
            if not all(0 <= i < n_regressors for term in self.terms for i in term):
                raise WorkbenchError(
                    f"terms must number the regressors from 0 to {n_regressors - 1}."
                )
            return [tuple(term) for term in self.terms]
        if (count := math.comb(n_regressors + self.degree, self.degree)) > MAX_TERMS:
            raise WorkbenchError(
                f"Degree {self.degree} in {n_regressors} regressors gives {count:,} terms; the "
                f"limit is {MAX_TERMS:,}. Lower the degree or the lags."
            )
        powers, regressors = range(self.degree + 1), range(n_regressors)
        return [term for n in powers for term in combinations_with_replacement(regressors, n)]

    def features(self, phi: Array) -> Array:
        terms = self.monomials(phi.shape[1])
        return np.column_stack([phi[:, list(term)].prod(axis=1) for term in terms])

    def symbolic(self, phi: Sequence[Any]) -> list[Any]:
        return [math.prod(phi[i] for i in term) for term in self.monomials(len(phi))]

    def select(self, problem: Regression) -> "Polynomial":
        """Forward regression with orthogonal least squares (Chen, Billings & Luo, 1989).

        The constant and the linear terms always stay, so that the linear model is within reach.
        """
        if not self.select_terms:
            return self
        monomials = self.monomials(problem.regressors.shape[1])
        rows = slice(None, None, len(problem.targets) * len(monomials) // 10_000_000 + 1)
        columns, errors = self.features(problem.regressors[rows]), problem.targets[rows]
        floor = 1e-12 * (columns**2).sum(axis=0) + 1e-300
        forced = [i for i, term in enumerate(monomials) if len(term) < 2]
        chosen: list[int] = []
        while len(chosen) < len(forced) + self.select_terms:
            report()
            sizes = np.einsum("ki,ki->i", columns, columns)
            gains = ((errors.T @ columns) ** 2).sum(axis=0) / np.where(sizes > floor, sizes, np.inf)
            if len(chosen) >= len(forced) and not gains.any():
                break
            best = forced[len(chosen)] if len(chosen) < len(forced) else int(gains.argmax())
            chosen.append(best)
            if sizes[best] > floor[best]:
                direction = columns[:, best] / math.sqrt(sizes[best])
                columns -= np.outer(direction, direction @ columns)
        return replace(self, select_terms=0, terms=[monomials[i] for i in sorted(chosen)])
