"""Starting values for a local model network, from a static regression on the record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.blocks import Dense
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.errors import PluginError
from sysid_workbench.estimation.least_squares import LeastSquares
from sysid_workbench.estimation.training import Trainer, objective_for, train
from sysid_workbench.families.multimodel.network import Local, LocalNetwork, Terms, group_name
from sysid_workbench.progress import stage
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame, describe
from sysid_workbench.registry.problems import Regression
from sysid_workbench.registry.protocols import LocalModel


class StaticProblem:
    """Some rows of a record as a record without memory, whose inputs are the `variables`.

    On it the same recurrence and trainers fit a map that is not yet wired into a structure.
    """

    def __init__(
        self, record: Record, variables: Sequence[Lagged], targets: Sequence[Lagged], rows: Indices
    ) -> None:
        self.variables = list(dict.fromkeys(variables))
        self.record = Record(record.columns(self.variables, rows), record.columns(targets, rows))
        self.swap = {variable: Lagged("u", j, 0) for j, variable in enumerate(self.variables)}
        self.channels = tuple(t.channel if t.source == "y" else -1 for t in targets)

    def table(self, variables: Sequence[Lagged]) -> Array:
        return self.record.u[:, [self.variables.index(variable) for variable in variables]]

    def terms(self, model: LocalModel, regressors: Sequence[Lagged]) -> Terms:
        """The local model's terms; where it selects among them, after it has."""
        if select := option(model, "select"):
            with blame(model):
                table = self.table(regressors)
                chosen = select(Regression(table, table, self.record.y))
                if not hasattr(chosen, "features"):
                    raise TypeError("select() must return a local model.")
            return Terms(chosen)
        return Terms(model)

    def linear_guess(self, terms: Terms, regressors: Sequence[Lagged], constant: bool) -> Local:
        """The local model that comes closest to the linear fit of all the data.

        Ridges pull towards it, so that a local model with few samples stays sensible.
        """
        n, signals = len(self.channels), [self.swap[v] for v in regressors]
        circuit, zeros = Circuit(len(self.variables)), np.zeros((n, len(signals) + constant))
        outputs = circuit.add(
            Dense(n, bias=constant), signals, "all", Parameters(zeros, linear=True)
        )
        linear = _trained(circuit.finish(outputs), self.record, LeastSquares()).parameters["all"]
        some = self.table(regressors)[:: len(self.record) // 5000 + 1]
        # Also between the samples, or an input with two levels would leave the guess open there.
        some = np.vstack([some, (some + np.roll(some, len(some) // 3, axis=0)) / 2, 0.7 * some])
        values, target = terms.evaluate(some.copy(), zeros), Dense(n, bias=constant)
        if not np.isfinite(values).all():
            raise PluginError(f"The {describe(terms.model)} returned terms that are not finite.")
        fit = np.linalg.lstsq(values, target.evaluate(some, linear.values), rcond=1e-10)[0]
        return Local(tuple(regressors), terms, np.asarray(fit.T, dtype=float))

    def fit_together(self, network: LocalNetwork) -> LocalNetwork:
        """All the coefficients at once, by least squares through the validities."""
        if network.weights:
            some = self.table(network.index)[:: len(self.record) // 200 + 1]
            network.weights.check_sums(some)
        return self._fit(network, LeastSquares(), None)

    def fit_apart(
        self, network: LocalNetwork, memberships: Array, trainer: Trainer
    ) -> LocalNetwork:
        """Each local model alone, on the samples of its cluster."""
        alone = [replace(network, locals=[local], weights=None) for local in network.locals]
        fitted = [
            self._fit(one, trainer, np.sqrt(membership)).locals[0] if membership.any() else local
            for one, local, membership in zip(alone, network.locals, memberships.T, strict=True)
        ]
        return replace(network, locals=fitted)

    def _fit(self, network: LocalNetwork, trainer: Trainer, weight: Array | None) -> LocalNetwork:
        circuit = Circuit(len(self.variables))
        system = circuit.finish(replace(network, swap=self.swap).connect(circuit))
        groups = _trained(system, self.record, trainer, weight).parameters
        fitted = [
            replace(local, coefficients=groups[group_name(i)].values)
            for i, local in enumerate(network.locals)
        ]
        return replace(network, locals=fitted)


def _trained(
    system: System, record: Record, trainer: Trainer, weight: Array | None = None
) -> System:
    with stage(0.0, 0.0):
        return train(trainer, objective_for(trainer, system, record, True, weight)).system
