"""Polynomial local models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.plugin_api import Array, Kernel, Regression, WorkbenchError, report, setting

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
        help="Keep this many nonlinear terms, chosen by orthogonal least squares; 0 keeps all.",
    )
    terms: Sequence[Sequence[int]] | None = setting(
        None,
        advanced=True,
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

    def kernel(self, n_regressors: int) -> Kernel:
        """Each product is an earlier one times a regressor: one multiplication a term."""
        terms = self.monomials(n_regressors)
        products = [(), *((i,) for i in range(n_regressors))]
        products += sorted({t[:n] for t in terms for n in range(2, len(t))}, key=len)
        place = {product: i for i, product in enumerate(products)}
        pairs = [(place[t[:-1]], place[t[-1:]]) for t in [*products[n_regressors + 1 :], *terms]]
        # Room for the products and their derivatives; the factors of each; and their number.
        room = np.ones(2 * len(products))
        return Kernel(_forward, _backward, np.r_[room, np.ravel(pairs), len(products)], _weighted)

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


def _forward(phi: Array, p: Array, c: Array, out: Array) -> None:
    n, at = int(c[-1]), np.uint32  # Unsigned indices spare a test for negative ones.
    for i in range(len(phi)):
        c[at(i + 1)] = phi[i]
    pair = 2 * n
    for i in range(len(phi) + 1, n):
        c[at(i)] = c[at(c[at(pair)])] * c[at(c[at(pair + 1)])]
        pair += 2
    for t in range(len(out)):
        out[t] = c[at(c[np.uint64(pair + 2 * t)])] * c[at(c[np.uint64(pair + 2 * t + 1)])]


def _weighted(phi: Array, p: Array, c: Array, out: Array) -> None:
    n, at, wide = int(c[-1]), np.uint32, np.uint64
    for i in range(len(phi)):
        c[at(i + 1)] = phi[i]
    pair = 2 * n
    for i in range(len(phi) + 1, n):
        c[at(i)] = c[at(c[at(pair)])] * c[at(c[at(pair + 1)])]
        pair += 2
    even = odd = 0.0  # Two sums take turns, so that neither waits for its last addition.
    for t in range(len(p)):
        term = c[at(c[wide(pair + 2 * t)])] * c[at(c[wide(pair + 2 * t + 1)])]
        even, odd = odd, even + p[t] * term
    out[0] = even + odd


def _backward(
    phi: Array, p: Array, c: Array, out: Array, d_out: Array, d_phi: Array, d_p: Array
) -> None:
    n, at = int(c[-1]), np.uint32
    # The products are taken afresh, since a pass back through time does not restore c.
    for i in range(len(phi)):
        c[at(i + 1)] = phi[i]
    pair = 2 * n
    for i in range(len(phi) + 1, n):
        c[at(i)] = c[at(c[at(pair)])] * c[at(c[at(pair + 1)])]
        pair += 2
    for i in range(n):
        c[at(n + i)] = 0.0
    pair = len(c) - 1
    for i in range(n + len(out) - 1, len(phi), -1):
        pair -= 2
        slope = d_out[at(i - n)] if i >= n else c[at(n + i)]
        first, second = at(c[at(pair)]), at(c[at(pair + 1)])
        c[at(n + first)] += slope * c[second]
        c[at(n + second)] += slope * c[first]
    for i in range(len(phi)):
        d_phi[i] += c[at(n + i + 1)]
