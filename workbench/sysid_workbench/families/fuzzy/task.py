"""One fit of a fuzzy model: scale the data, ask for rules, wire them and tune them."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.blocks import Blend, Dense
from sysid_workbench.engine.circuit import Circuit, Computed
from sysid_workbench.engine.system import Parameters, System
from sysid_workbench.errors import PluginError, WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.least_squares import LeastSquares, LevenbergMarquardt
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.online import Backpropagation
from sysid_workbench.estimation.training import Outcome, Run, Step, Trainer, objective_for, train
from sysid_workbench.families.fuzzy.constrained import ConstrainedGaussNewton, LinearRules
from sysid_workbench.families.fuzzy.rules import Firing
from sysid_workbench.model.channels import Scale
from sysid_workbench.model.fitting import finish
from sysid_workbench.model.interpolation import on_grid
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, check_size, prepare
from sysid_workbench.progress import stage
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, describe
from sysid_workbench.registry.problems import Lags
from sysid_workbench.registry.protocols import PlantShape, RuleBase, RuleProblem
from sysid_workbench.remedies import Remedy

if TYPE_CHECKING:
    from sysid_workbench.families.fuzzy.recipe import FuzzyModel

USUAL_LAGS = (2, 2, 1)
MIN_ROWS = 12
NARROWEST = 0.001
"""The least width of a membership function, as a share of its channel's span."""
LM_RIDGE = 1000.0
"""LM multiplies its ridge by the error variance, which least squares takes as 1."""


class FuzzyTask:
    def __init__(self, recipe: "FuzzyModel", data: Data) -> None:
        self.recipe, self.tuning = recipe, recipe.tuning
        if self.tuning == "auto":
            self.tuning = option(recipe.rule_builder, "tuning")
        experiments = experiments_of(data, regular=False)
        if recipe.step is not None:
            experiments = [on_grid(each, recipe.step) for each in experiments]
        for each in experiments:
            try:
                each.require_regular()
            except WorkbenchError as error:
                remedy = Remedy("step", purpose="for the fit to do that")
                raise WorkbenchError(error, remedy) from None
        self.data = prepare(experiments)
        channels = self.data.channels
        self.memberships = {
            name: (np.array(centres), np.array(widths))
            for name, (centres, widths) in (recipe.memberships or {}).items()
        }
        names = channels.u.names + channels.y.names
        for name in sorted(self.memberships.keys() - set(names)):
            raise WorkbenchError(
                f'"{name}" has memberships, but is no channel. Channels: {", ".join(names)}.'
            )
        self.channels = replace(
            channels,
            u=self._spanned(channels.u),
            y=self._spanned(channels.y),
            interpolates=recipe.step is not None,
        )
        self.data = replace(self.data, channels=self.channels)
        self.record = self.data.record
        lags = self._lags()
        self.regressors = lags.inputs() + lags.outputs()
        self.curve: list[float] = []
        self.diverged = False
        self.linear: list[LinearRules] = []

    def fit(self, allowance: Allowance | None = None) -> Model:
        system = self._wired()
        if allowance:
            check_size(system.n_parameters, self.record.y.size, allowance)
        system = self._tuned(system)
        # Only the consequents are left free, so that `update` keeps the memberships as they are.
        free_run = self.tuning in ("lm", "constrained")
        trainer = LevenbergMarquardt() if free_run else LeastSquares()
        objective = self._consequents(system, free_run)
        step = Step(objective.start, objective.cost(objective.start))
        curve = np.array(self.curve or [np.sqrt(step.cost / objective.counts.sum())])
        outcome = Outcome(
            objective, step, curve, np.empty(0), self.diverged, final=bool(self.linear)
        )
        return finish(self.recipe, self.data, trainer, outcome, brief=bool(allowance))

    def _lags(self) -> Lags:
        """The user's, and then the builder's own. If neither has any, those of linear ARX."""
        own = option(self.recipe.rule_builder, "lags")
        asked = {name: getattr(self.recipe, name) for name in ("na", "nb", "nk")}
        given = {name: n for name, n in asked.items() if n is not None}
        defaults = dict(zip(asked, own or USUAL_LAGS, strict=True))
        lags = self.data.lags(**defaults | given)
        if own or given:
            return lags
        if (n := len(self.record.complete([]))) < MIN_ROWS:
            raise WorkbenchError(
                f"Too few samples to choose lags from: {n}, where {MIN_ROWS} are the least. "
                "Log more, or give na, nb and nk."
            )
        return choose_lags(self.record)

    def _spanned(self, scale: Scale) -> Scale:
        """Each channel from 0 to 1, over its membership centres or else over its range."""
        low, high = scale.low.copy(), scale.high.copy()
        for j, name in enumerate(scale.names):
            if name in self.memberships:
                low[j], high[j] = self.memberships[name][0][[0, -1]]
        return replace(scale, offset=low, std=np.where(high > low, high - low, scale.std))

    def _wired(self) -> System:
        rows = self.record.complete(self.regressors)
        if len(rows) < 3:
            raise WorkbenchError(f"Too few samples: the lags leave {len(rows)} training pairs.")
        sides = [(getattr(self.channels, v.source), v.channel) for v in self.regressors]
        names = tuple(scale.names[j] for scale, j in sides)
        offset, unit = np.array([(scale.offset[j], scale.std[j]) for scale, j in sides]).T
        x, y = self.record.columns(self.regressors, rows) * unit + offset, self.channels.y
        targets, rng = y.undo(self.record.y[rows]), np.random.default_rng(self.recipe.seed)
        ridge = self.recipe.ridge * (LM_RIDGE if self.tuning == "lm" else 1.0)
        circuit, outputs = Circuit(len(self.channels.u.names)), []
        for j, output in enumerate(y.names):
            base = self._ask(RuleProblem(x, targets[:, j], names, output, self.memberships), rng)
            base = _merged(base) if self.tuning == "constrained" else base
            shapes = np.array([base.centres - offset, base.widths]) / unit
            shapes[1] = np.maximum(shapes[1], NARROWEST)
            floor = np.repeat([-np.inf, NARROWEST], shapes[0].size)
            strengths = circuit.add(
                Firing(len(base.consequents), tuple(tuple(map(str, row)) for row in base.words)),
                self.regressors,
                f"memberships {j}",
                Parameters(shapes, ridge=ridge, floor=floor),
                label="rule" if len(y.names) == 1 else f"{output}_rule",
                role="validity",
            )
            if self.tuning == "constrained":
                self.linear.append(self._linear_rules(base.shape, shapes, j, offset, unit))
                outputs += self._blended(circuit, strengths, j)
                continue
            values = (base.consequents - y.offset[j]) / y.std[j]
            consequents = Parameters(values, linear=True, ridge=ridge)
            outputs += circuit.add(
                Dense(1), strengths, f"consequents {j}", consequents, channels=[j]
            )
        return circuit.finish(outputs)

    def _linear_rules(
        self, shape: PlantShape | None, shapes: Array, output: int, offset: Array, unit: Array
    ) -> LinearRules:
        channels = [(each.source, each.channel) for each in self.regressors]
        if len(set(channels)) < len(channels) or ("y", output) not in channels:
            raise WorkbenchError(
                "Constrained tuning reads one value of each channel. Use na=1 and nb=1."
            )
        own = channels.index(("y", output))
        if shape is None:
            centres = shapes[0]
            return LinearRules(shapes, own, PlantShape(centres, np.nan * centres, centres[:0]))
        points, rests = ((each - offset) / unit for each in (shape.points, shape.rests))
        return LinearRules(shapes, own, replace(shape, points=points, rests=rests))

    def _blended(self, circuit: Circuit, strengths: list[Computed], output: int) -> list[Computed]:
        """The output of rules whose consequents are linear in the regressors."""
        rules, count = self.linear[output], len(strengths)
        taps = [
            replace(v, lag=v.lag + back)
            for back in range(rules.plant.order)
            for v in self.regressors
        ]
        values = circuit.add(
            Dense(count, bias=True),
            taps,
            f"consequents {output}",
            Parameters(rules.start, linear=True),
            channels=[output] * count,
        )
        return circuit.add(Blend(count), [*strengths, *values], channels=[output])

    def _ask(self, problem: RuleProblem, rng: np.random.Generator) -> RuleBase:
        builder, n = self.recipe.rule_builder, len(problem.names)
        with blame(builder):
            base = builder.rules(problem, rng)
            parts: list[Array] = [
                np.asarray(part, dtype=float)
                for part in (base.centres, base.widths, base.consequents)
            ]
            m, words = parts[2].size, [len(row) for row in base.words]
        shapes = [part.shape for part in parts]
        faults = {
            f"shapes {shapes}, not (rules, {n}) twice and (rules,)": not m
            or shapes != [(m, n), (m, n), (m,)],
            "values that are not finite": not all(np.isfinite(part).all() for part in parts),
            "widths that are not positive": bool((parts[1] <= 0).any()),
            f"words that are not {n + 1} for each rule": words not in ([], [n + 1] * m),
        }
        if shape := base.shape:
            tables = [np.asarray(t, dtype=float) for t in (shape.points, shape.signs, shape.rests)]
            fits = all(t.shape[1:] == (n,) for t in tables) and len(tables[0]) == len(tables[1])
            faults[
                f"a shape without {n} columns in each table, and a sign for each point"
            ] = not fits
            faults["a shape whose order is not 1 or 2"] = shape.order not in (1, 2)
            shape = replace(shape, points=tables[0], signs=tables[1], rests=tables[2])
        for fault in filter(faults.get, faults):
            raise PluginError(f"The {describe(builder)} returned {fault}.")
        return RuleBase(parts[0], parts[1], parts[2], base.words, shape)

    def _tuned(self, system: System) -> System:
        tuning, loops, rate = self.tuning, self.recipe.loops, self.recipe.rate
        if tuning == "backprop":
            return self._train(Backpropagation(rate, loops), system)
        if tuning == "constrained":
            objective = self._consequents(system, free_run=True)
            run = Run(ConstrainedGaussNewton(self.linear, loops), objective)
            return self._kept(run.advance().outcome(stable=False))
        if tuning == "lm":
            trainer = LevenbergMarquardt(loops, correlated=True)
            with stage(0.0, 0.4, "Tuning the rules one step ahead"):
                system = self._train(trainer, system)
            self.curve.clear()
            with stage(0.4, 1.0, "Tuning the rules in free run"):
                return self._train(trainer, system, measured=False)
        if tuning != "none":
            system = self._solve(system)
        for loop in range(loops if tuning == "both" else 0):
            with stage(loop / loops, (loop + 1) / loops):
                system = self._solve(self._train(Backpropagation(rate, 1), system))
        return system

    def _train(self, trainer: Trainer, system: System, measured: bool = True) -> System:
        return self._kept(train(trainer, objective_for(trainer, system, self.record, measured)))

    def _solve(self, system: System) -> System:
        return self._kept(train(LeastSquares(), self._consequents(system, free_run=False)))

    def _kept(self, outcome: Outcome) -> System:
        self.curve += outcome.curve.tolist()
        self.diverged |= outcome.diverged
        return outcome.system

    def _consequents(self, system: System, free_run: bool) -> Objective:
        return Objective(
            system,
            self.record,
            measured=not free_run,
            free=[name for name, group in system.parameters.items() if group.linear],
            through_time=free_run,
            noise=None if free_run else 1.0,
        )


def _merged(base: RuleBase) -> RuleBase:
    """One rule for each condition, whose consequent has the words of all its alternatives."""
    members: dict[bytes, list[int]] = {}
    for number, condition in enumerate(np.hstack([base.centres, base.widths])):
        members.setdefault(condition.tobytes(), []).append(number)
    firsts = [numbers[0] for numbers in members.values()]
    words = [
        [*base.words[numbers[0]][:-1], " OR ".join(str(base.words[n][-1]) for n in numbers)]
        for numbers in members.values()
        if len(base.words)
    ]
    centres, widths = base.centres[firsts], base.widths[firsts]
    return RuleBase(centres, widths, base.consequents[firsts], words, base.shape)
