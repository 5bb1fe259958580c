"""One fit of a block-oriented model: for each output, a linear model and then its curves."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Parameters
from sysid_workbench.engine.tape import Tape
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.folding import unfolded
from sysid_workbench.estimation.initial_state import from_fitted_starts
from sysid_workbench.estimation.least_squares import LevenbergMarquardt
from sysid_workbench.estimation.training import race, train
from sysid_workbench.families.blocks import curves
from sysid_workbench.families.blocks.chain import Chain, transfer
from sysid_workbench.families.blocks.linear import (
    Fit,
    best_order,
    linear_fit,
    wired,
    without_idle_inputs,
)
from sysid_workbench.model.channels import Scale
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, check_size, prepare
from sysid_workbench.progress import stage

if TYPE_CHECKING:
    from sysid_workbench.families.blocks.recipe import BlockModel

TRAINER = LevenbergMarquardt(iterations=100, correlated=True, geodesic=True, damping=1e-6)
PLAIN = (0.0, 1.0)
"""The offset and the unit of an inner signal, which has none of its own."""


class BlockTask:
    def __init__(
        self, recipe: "BlockModel", data: Data, allowance: Allowance | None = None
    ) -> None:
        self.recipe, self.allowance, self.data = recipe, allowance, prepare(data)
        self.channels, self.trainer = self.data.channels, recipe.trainer or TRAINER
        if not self.channels.u.names:
            raise WorkbenchError("A block model needs an input. For a series, use MultiModel.")
        na, nb, nk = (2 if n is None else n for n in (recipe.na, recipe.nb, recipe.nk))
        self.lags = self.data.lags(na, nb, nk)
        if recipe.form in ("feedback", "friction") and not all(self.lags.na):
            raise WorkbenchError(f"The form {recipe.form} needs na of at least 1.")
        n_values = len(self.data.record.complete([]))
        size = max(self.lags.na) + sum(self.lags.nb) + 3 * recipe.bends * (recipe.form != "linear")
        check_size(size, n_values, allowance)

    def fit(self) -> Model:
        names, record, fits = self.channels.y.names, self.data.record, []
        for j, name in enumerate(names):
            with stage(0.9 * j / len(names), 0.9 * (j + 1) / len(names), f"Fitting {name}"):
                fits.append(self._fit(j, replace(record, y=record.y[:, [j]].copy())))
        system = wired([self._with_ranges(fit) for fit in fits], record, names)
        objective = from_fitted_starts(system, record)
        if len(fits) == 1:
            outcome = replace(fits[0].outcome, objective=objective)
        else:
            outcome = train(replace(TRAINER, iterations=2), objective)
        recipe = replace(self.recipe, trainer=self.trainer) if self.allowance else self.recipe
        with stage(0.9, 1.0):
            return finish(recipe, self.data, self.trainer, outcome, brief=bool(self.allowance))

    def _fit(self, j: int, record: Record) -> Fit:
        folded = self._folded_start(j, record)
        chains = [folded] if folded else list(self._starts(self._linear(j, record), record))
        objectives = [from_fitted_starts(wired([chain], record), record) for chain in chains]
        if self.allowance and not j:
            share = Allowance(self.allowance.work / len(self.lags.na))
            self.trainer = share.trainer(self.trainer, objectives[0])
        run = race(self.trainer, objectives)
        outcome = run.advance().outcome()
        return Fit(chains[objectives.index(run.objective)].trained(outcome.system), outcome)

    def _linear(self, j: int, record: Record) -> Fit:
        recipe, lags = self.recipe, replace(self.lags, na=self.lags.na[j : j + 1])
        if recipe.nk is None:
            delays = self.data.knowledge.delays(bool(self.data.feedback.controlled))
            lags = replace(lags, nk=choose_lags(record, delays).nk)
        rate = _step(record) if recipe.integrator else 0.0
        if recipe.na is None:
            fit = best_order(record, j, lags, rate, same_nb=recipe.nb is None)
        else:
            nb = lags.of_order(max(lags.na[0], 1)).nb if recipe.nb is None else lags.nb
            fit = linear_fit(record, j, replace(lags, nb=nb), rate)
        return without_idle_inputs(fit, record) if recipe.drop_inputs else fit

    def _folded_start(self, j: int, record: Record) -> Chain | None:
        """A Wiener model whose curve already turns back, if the output looks folded."""
        if self.recipe.form != "wiener" or self.recipe.integrator or not (fold := unfolded(record)):
            return None
        linear, y = self._linear(j, fold.record), self.channels.y
        shape = curves.fold(_inner(linear), self.recipe.bends, fold.level, fold.side)
        argument, axes = f"linear response of {y.names[j]}", (0.0, y.std[j], *_axis(y, j))
        return self._with(linear.chain, "output", shape, argument, axes)

    def _starts(self, linear: Fit, record: Record) -> Iterator[Chain]:
        """Each is the linear model still, with curves that do not yet bend."""
        form, chain, count = self.recipe.form, linear.chain, self.recipe.bends
        u, y, j = self.channels.u, self.channels.y, chain.output
        own = PLAIN if chain.rate else _axis(y, j)
        moving = f"change of {y.names[j]}" if chain.rate else y.names[j]
        if form.startswith("hammerstein"):
            for i in np.flatnonzero(chain.lags.nb).tolist():
                values = record.u[~np.isnan(record.u[:, i]), i]
                if len(np.unique(values)) > 2:  # Two levels cannot show a curve between them.
                    shape = curves.bends(values, count)
                    chain = self._with(chain, f"input {i + 1}", shape, u.names[i], _axis(u, i) * 2)
        if form == "feedback":
            shape = curves.bends(_inner(linear), count, added=True)
            chain = self._with(chain, "feedback", shape, moving, (*own, 0.0, own[1]))
        if form == "friction":
            chain = self._with_friction(chain, record)
        if form.endswith("wiener"):
            shape = curves.bends(_inner(linear), count)
            chain = self._with(chain, "output", shape, f"linear response of {moving}", own * 2)
        if form != "wiener_hammerstein":
            yield chain
            return
        for split in _splits(chain):
            objective = from_fitted_starts(wired([split], record), record)
            inner = _inner(
                Fit(split, replace(linear.outcome, objective=objective)), objective.start
            )
            shape = curves.bends(inner / (size := inner.std() + 1e-12), count)
            yield self._with(_rescaled(split, size), "output", shape, "inner signal", PLAIN * 2)

    def _with_friction(self, chain: Chain, record: Record) -> Chain:
        """The output is a position, unless it is a speed behind a single pole."""
        y, j, step = self.channels.y, chain.output, _step(record)
        argument, unit = f"change of {y.names[j]} in a sample", step * y.std[j]
        speed: tuple[float, ...] = () if chain.rate else (1 / step, -1 / step, 0.0)
        if not chain.rate and chain.lags.na[0] == 1:
            argument, unit, speed = y.names[j], y.std[j], (1.0, y.offset[j] / y.std[j])
        axes = 0.0, unit, 0.0, unit if chain.rate else y.std[j]
        return self._with(
            replace(chain, speed=speed), "feedback", curves.friction(), argument, axes
        )

    def _with(
        self,
        chain: Chain,
        place: str,
        shape: tuple[Tape, Parameters],
        argument: str,
        axes: tuple[float, ...],
    ) -> Chain:
        names = self.channels.y.names
        role = f"curve of {argument}" if place.startswith("input") else f"{place} curve"
        role = "friction" if self.recipe.form == "friction" else role
        name = f"{role} for {names[chain.output]}" if names[1:] else role
        x0, dx, y0, dy = map(float, axes)
        return chain.with_curve(
            place, curves.Curve(shape[0], name, argument, (-1.0, 1.0), (x0, dx, y0, dy)), shape[1]
        )

    def _with_ranges(self, fit: Fit) -> Chain:
        """With the range that each curve's argument covered in training."""
        chain, system, shown = fit.chain, fit.outcome.system, {}
        for place, curve in chain.curves.items():
            (node,) = (node for node in system.nodes if node.block is curve)
            x = fit.outcome.objective.signals(fit.outcome.step.theta, node.inputs[:1])
            shown[place] = replace(curve, visited=(float(np.nanmin(x)), float(np.nanmax(x))))
        return replace(chain, curves=shown)


def _axis(scale: Scale, j: int) -> tuple[float, float]:
    return scale.offset[j], scale.std[j]


def _step(record: Record) -> float:
    """The output's usual change in a sample."""
    return float(np.sqrt(np.nanmean(np.diff(record.y[:, 0]) ** 2)))


def _inner(fit: Fit, theta: Array | None = None) -> Array:
    """The first transfer function's output along the record."""
    objective, group = fit.outcome.objective, fit.chain.group("front")
    system = objective.simulator.system
    (span,) = (
        s for node, s in zip(system.nodes, system.spans, strict=True) if node.parameters == group
    )
    values = objective.signals(fit.outcome.step.theta if theta is None else theta, span)
    return np.asarray(values[np.isfinite(values)])


def _splits(chain: Chain) -> Iterator[Chain]:
    """Each way to share the poles between two transfer functions (Sjöberg & Schoukens, 2012).

    Both get the full order, since one that lacks a pole is a dead end for training.
    """
    own, weights, constant = chain.front
    poles, nb = np.roots(np.append(1.0, -own)), max(chain.lags.nb)
    modes = np.unique(poles.real + 1j * np.abs(poles.imag), return_inverse=True)[1]
    for sides in product((True, False), repeat=modes.max(initial=-1) + 1):
        if len(set(sides)) == 2 or len(sides) < 2:
            first = np.array(sides, dtype=bool)[modes]
            level = constant / (1 - own.sum()) * np.prod(1 - poles * ~first).real
            front = transfer(poles * first, weights)
            back = transfer(poles * ~first, np.eye(nb)[0], level)
            yield replace(chain, back=(len(own), nb), parameters={"front": front, "back": back})


def _rescaled(chain: Chain, size: float) -> Chain:
    """The same model, with its inner signal divided by `size`."""
    assert chain.back
    front, back = (chain.parameters[part] for part in ("front", "back"))
    first, second = front.values.copy(), back.values.copy()
    first[chain.lags.na[0] :] /= size
    second[chain.back[0] : -1] *= size
    return replace(
        chain,
        parameters={"front": replace(front, values=first), "back": replace(back, values=second)},
    )
