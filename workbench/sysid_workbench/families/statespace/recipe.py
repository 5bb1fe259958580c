"""The state-space recipe."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.families.statespace import search, wiring
from sysid_workbench.families.statespace.task import StateSpaceTask
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel
from sysid_workbench.registry.problems import Candidate, SearchProblem
from sysid_workbench.registry.settings import setting
from sysid_workbench.selection.family import Family


@dataclass(frozen=True, kw_only=True)
class StateSpaceModel(Family):
    """A linear state-space model with any nonlinear units h of its states and inputs:
    ``(x[k], y[k]) = W·(x[k-1], u[k-nk], h) + b``.

    The linear part starts from subspace identification, which suits high orders, light damping and
    many outputs. The units then start with no effect, and all is trained on the free run.
    """

    name: ClassVar[str] = "statespace"
    title: ClassVar[str] = "State space"
    order: int = setting(
        0,
        at_least=0,
        at_most=40,
        label="Number of states",
        help="The number of states; 0 lets the data choose.",
    )
    units: int = setting(
        0,
        at_least=0,
        at_most=200,
        label="Nonlinear units",
        help="Nonlinear units; 0 gives a linear model.",
    )
    activation: str = setting(
        "ramp",
        choices=search.ACTIVATIONS,
        help="A rounded ramp, tanh, or the product of a ramp and a weighted sum, as in flow times "
        "concentration.",
    )
    nk: PerChannel | None = setting(
        None, label="Delay, in samples", help="Input delay in samples; 0 acts at once."
    )
    trainer: Any = setting(None, advanced=True, label="Training method", help="By default LM.")
    seed: int = setting(
        0,
        at_least=0,
        advanced=True,
        label="Random seed",
        help="The same seed gives the same model.",
    )

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        return StateSpaceTask(self, data).fit()

    def fit_within(self, data: Data, allowance: Allowance) -> Model:
        """Returns a model of the `data` whose recipe says how many steps the `allowance` bought."""
        return StateSpaceTask(self, data, allowance).fit()

    def candidates(self, problem: SearchProblem) -> list[Candidate]:
        """Returns models of several orders, with and without units, for a search `problem`."""
        return search.candidates(self, problem) if problem.lags.nk else []

    def guess(self, problem: SearchProblem) -> Candidate:
        """Returns a random model with units for a search `problem`."""
        return search.guess(self, problem)

    def enlarged(self, model: Model) -> list[Model]:
        """Returns the `model` with more units, and with one more state; as yet they change
        nothing."""
        if not 0 < self.units <= search.MAX_UNITS:
            return []
        systems = wiring.enlarged(model.system, self.activation, self.seed + model.n_parameters)
        return [
            replace(
                model,
                system=s,
                recipe=replace(self, order=len(s.states), units=wiring.Weights.of(s).n_units),
                start=None,
            )
            for s in systems
        ]

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        return {"model": self._words(self.order), "nk": self.nk, "ridge": self.trainer.ridge}

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        return self._words(len(model.system.states))

    def _words(self, order: int) -> str:
        units = f"{self.units} {self.activation} unit{'s' if self.units > 1 else ''}"
        return f"state space, order {order}, {units if self.units else 'linear'}"
