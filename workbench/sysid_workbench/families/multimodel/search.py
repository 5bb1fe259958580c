"""The multimodels that a search tries. Their plugins come from the registry, never from a list of
names.

A plugin is tried with its defaults, or with each dictionary of settings in its class variable
`variants`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench.engine.system import Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import RIDGES, search_trainer
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import check_needs, plugin, plugins
from sysid_workbench.registry.problems import Candidate, Lags, SearchProblem

if TYPE_CHECKING:
    from sysid_workbench.families.multimodel.recipe import MultiModel

ORDERS = (1, 2, 3, 4, 6, 8)
MAX_ORDER = 16
MAX_MODELS = 16


@dataclass(frozen=True)
class Point:
    """A point of the search. `index` is "newest", "all", "u", "y" or one channel."""

    lags: Lags
    parts: dict[str, Any] = field(default_factory=dict)
    n_models: int = 1
    index: str | tuple[str, int] = "newest"
    ridge: float = 1.0

    def using(self, **parts: Any) -> "Point":
        return replace(self, parts=self.parts | parts)


class Space:
    def __init__(self, default: "MultiModel", problem: SearchProblem) -> None:
        self.default, self.lags, self.channels = default, problem.lags, problem.channels
        self.seed, self.rng, self.pick = problem.seed, problem.rng, problem.pick
        self.options = {
            kind: list(_variants(kind, default))
            for kind in ("clusterer", "local_model", "validity", "structure")
        }

    def candidates(self) -> list[Candidate]:
        found = []
        for linear, points in ((True, self.linear(self.lags)), (False, self.nonlinear(self.lags))):
            for point in points:
                with suppress(WorkbenchError):
                    found += [each for each in [self.candidate(point)] if each.linear == linear]
        return found

    def guess(self) -> Candidate:
        return self.candidate(self.random(self.lags))

    def candidate(self, point: Point) -> Candidate:
        lags, parts, several = point.lags, dict(point.parts), point.n_models > 1
        if several:
            parts |= {"index_on": self._index(point), "seed": self.seed}
        else:  # The others then change nothing, and would hide a repeat.
            parts = {kind: parts[kind] for kind in ("local_model", "structure") if kind in parts}
        parts |= lags.settings() | {"trainer": search_trainer(point.ridge)}
        recipe = replace(self.default, n_models=point.n_models, **parts)
        linear = not several and recipe.local_model == self.default.local_model
        kin = recipe.structure, recipe.local_model, several and recipe.validity
        vary = self.with_other_lags if linear else self.neighbour
        return Candidate(recipe, lags, linear, kin, lambda: self.candidate(vary(point)))

    def linear(self, arx: Lags) -> list[Point]:
        """Each order, at the delays of the ARX fit and at none."""
        n_y, n_u = len(arx.na), len(arx.nb)
        found = [arx]
        for order, delays in product(ORDERS, (arx.nk, (0,) * n_u)):
            found.append(Lags((order,) * n_y, tuple(order + (d == 0) for d in delays), delays))
        found += [Lags((order,) * n_y, (1,) * n_u, arx.nk) for order in (0, 1, 2)]
        return [Point(lags) for lags in found]

    def nonlinear(self, lags: Lags) -> list[Point]:
        """Every plugin at least once, and each structure with each validity and local model."""
        base, found = Point(lags), []
        for structure in filter(_runs_freely, self.options["structure"]):
            one = base.using(structure=structure)
            for validity in self.options["validity"]:
                index = "newest" if option(validity, "refine") else "u"
                found.append(replace(one.using(validity=validity), n_models=3, index=index))
            if not option(structure, "separate"):
                found += [one.using(local_model=model) for model in self.options["local_model"]]
        found += [replace(base.using(clusterer=c), n_models=4) for c in self.options["clusterer"]]
        return found

    def random(self, linear: Lags) -> Point:
        """A fresh guess. The best linear lags are only a hint: they can miss much of the memory."""
        order, extra = self.pick((1, 2, 2, 3, 3, 4, 4, 5, 6)), self.pick((0, 1))
        early = int(self.rng.integers(order + 1))
        nk = tuple(max(delay - early, 0) for delay in linear.nk)
        lags = Lags((order,) * len(linear.na), (order + extra,) * len(nk), nk)
        if self.rng.random() > 0.8 / (len(nk) or 1) ** 0.5:
            lags = linear
        structures = list(filter(_runs_freely, self.options["structure"]))
        guess = Point(lags, ridge=self.pick(RIDGES[:3])).using(structure=self.pick(structures))
        if self.rng.random() < 0.2:
            return guess.using(local_model=self.pick(self.options["local_model"]))
        validity = self.pick(self.options["validity"])
        guess = guess.using(validity=validity, clusterer=self.pick(self.options["clusterer"]))
        index = self.pick(("newest", "all" if option(validity, "refine") else "u"))
        return replace(guess, n_models=self.pick((2, 3, 3, 4, 5)), index=index)

    def with_other_lags(self, point: Point) -> Point:
        """One step in the order, the input lags or the delay, of one channel or of all."""
        na, nb, nk = (np.array(n, dtype=int) for n in (point.lags.na, point.lags.nb, point.lags.nk))
        step = self.pick((-1, 1, 1, 2))
        ones = (int(self.rng.integers(len(n) or 1)) for n in (na, nb))
        ys, us = (self.pick((slice(None), slice(j, j + 1))) for j in ones)
        move = self.pick(("order", "order", "na", "nb", "nk", "reach"))
        if move == "order":
            na, nb = na + step, nb + step * (nb > 0)
        elif move == "na":
            na[ys] += step
        elif move == "nb":
            nb[us] += step
        else:
            step = self.pick((-1, 1))
            nk[us] += step
            nb[us] -= step * (move == "reach")
        fewest = int(len(nb) == 1)
        limited = np.clip(na, 0, MAX_ORDER), np.clip(nb, fewest, MAX_ORDER), np.maximum(nk, 0)
        limited[2][limited[1] == 0] = 0  # An input that is not read has no delay to try.
        return replace(point, lags=Lags(*(tuple(n.tolist()) for n in limited)))

    def neighbour(self, point: Point) -> Point:
        """The point with one thing changed."""
        moves = ["lags"] * 4 + ["n_models"] * 3 + ["ridge", "ridge", "local_model", "structure"]
        if point.n_models > 1:
            moves += ["index", "index", "validity", "clusterer"]
        move = self.pick(moves)
        if move == "lags":
            return self.with_other_lags(point)
        if move == "n_models":
            n = point.n_models
            grown = replace(point, n_models=min(max(n + self.pick((-1, 1, 1, n)), 1), MAX_MODELS))
            return grown.using(validity=self.pick(self.options["validity"])) if n == 1 else grown
        if move == "ridge":
            return replace(point, ridge=self.pick(RIDGES))
        if move == "index":
            side = self.pick(("u", "y"))
            one = side, int(self.rng.integers(len(getattr(self.channels, side).names) or 1))
            indexes: list[str | tuple[str, int]] = ["newest", "all", "all", "u", "y", one]
            return replace(point, index=self.pick(indexes))
        return point.using(**{move: self.pick(self.options[move])})

    def _index(self, point: Point) -> list[str] | None:
        lags, index = point.lags, point.index
        if index == "newest":
            return None
        newest = [Lagged("y", j, 1) for j in range(len(lags.na))]
        newest += [Lagged("u", j, delay) for j, delay in enumerate(lags.nk)]
        chosen = [v for v in newest if index in (v.source, (v.source, v.channel))]
        return [
            self.channels.text(v) for v in (lags.regressors() if index == "all" else chosen)
        ] or None


def _variants(kind: str, family: "MultiModel") -> Iterator[Any]:
    """The installed plugins of a kind that a simulating multimodel can use as they are."""
    for name, cls in plugins(kind).items():
        for settings in option(cls, "variants"):
            with suppress(WorkbenchError):
                part = plugin(kind, name, **settings)
                check_needs([part, family])
                if kind != "validity" or not option(part, "residual"):
                    yield part


def _runs_freely(structure: Any) -> bool:
    return bool(option(structure, "free_run"))
