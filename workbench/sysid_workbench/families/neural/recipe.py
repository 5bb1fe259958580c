"""The neural recipe: Elman networks, and perceptrons inside the other structures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import Allowance, search_trainer
from sysid_workbench.families.neural.task import NeuralTask
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel
from sysid_workbench.registry.kinds import titled
from sysid_workbench.registry.problems import Candidate, SearchProblem
from sysid_workbench.registry.protocols import LAYERS
from sysid_workbench.registry.settings import setting
from sysid_workbench.selection.family import Family

MAX_LAYERS = 20
MAX_UNITS = 1000


@dataclass(frozen=True, kw_only=True)
class NeuralModel(Family):
    """Dense layers in a structure: ``"elman"``, or a perceptron in ``"narx"``, ``"noe"`` or
    ``"narmax"``.

    Lags left at None are the structure's own: an Elman network reads u[k] alone, and a perceptron
    has na = 2, nb = 2 and nk = 1. With no settings at all, the data choose the delay, and the model
    is linear unless a network is clearly better.
    """

    name: ClassVar[str] = "neural"
    title: ClassVar[str] = "Neural"
    offers: ClassVar[frozenset[str]] = frozenset({LAYERS})
    decays: ClassVar[bool] = True
    structure: Any = setting(
        "elman", checked=False, label="Feedback structure", help="What is fed back."
    )
    layers: Sequence[int] = setting(
        (4, 4), label="Units per layer", help="The number of units in each hidden layer."
    )
    activation: str = setting("tanh", choices=("tanh", "sigmoid"), help="Of the hidden units.")
    output: str = setting(
        "linear",
        choices=("linear", "sigmoid"),
        advanced=True,
        label="Output layer",
        help="Of the output layer. For a sigmoid, outputs are scaled into 0.1 to 0.9.",
    )
    bias: bool = setting(
        True, advanced=True, label="Constant inputs", help="Give every unit a constant input."
    )
    na: PerChannel | None = setting(
        None, label="Past outputs", help="Past outputs: y[k-1] to y[k-na]."
    )
    nb: PerChannel | None = setting(
        None, label="Past inputs", help="Input lags: u[k-nk] to u[k-nk-nb+1]."
    )
    nk: PerChannel | None = setting(
        None, label="Delay, in samples", help="Input delay in samples; 0 acts at once."
    )
    ne: PerChannel = setting(
        1,
        checked=False,
        advanced=True,
        label="Past errors",
        help="Past errors, in a structure that feeds them back.",
    )
    trainer: Any = setting(
        None,
        advanced=True,
        label="Training method",
        help="By default LM, or Adam for a large network.",
    )
    restarts: int = setting(
        10, at_least=1, at_most=1000, label="Starts", help="Random starts, of which one is kept."
    )
    hold_back: float = setting(
        0.2,
        at_least=0.0,
        at_most=0.5,
        advanced=True,
        label="Share held back",
        help="The share of the training data that stops training early and picks the best start.",
    )
    spread: float = setting(
        0.0,
        at_least=0.0,
        advanced=True,
        label="First weights' range",
        help="Weights start uniform within ± this; 0 sets it from each layer's number of inputs.",
    )
    seed: int = setting(
        0,
        at_least=0,
        advanced=True,
        label="Random seed",
        help="The same seed gives the same model.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["layers"] = _widths(self.layers)

    @property
    def chooses_form(self) -> bool:
        """Whether the data choose the model's form, if the recipe is `bare`."""
        return True

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        if self.bare:
            return self.automatic(data, lambda lags: [replace(self, nb=1, nk=lags.nk)])
        return NeuralTask(self, data).fit()

    def candidates(self, problem: SearchProblem) -> list[Candidate]:
        """Returns an Elman network and a perceptron, from one start each, for a search
        `problem`."""
        lags = problem.lags
        one = replace(self, restarts=1, hold_back=0.0, seed=problem.seed, trainer=search_trainer(5))
        recipes = [
            replace(one, layers=(len(lags.na) + 3,), **lags.settings("nk")),
            replace(one, structure="noe", layers=(4,), **lags.settings()),
        ]
        return [recipe._candidate(problem) for recipe in recipes if not problem.quick]

    def fit_within(self, data: Data, allowance: Allowance) -> Model:
        """Returns a model of the `data` whose recipe says how many steps the `allowance` bought."""
        return NeuralTask(self, data, allowance).fit()

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        lags = {name: n for name in ("na", "nb", "nk") if (n := getattr(self, name)) is not None}
        return {"model": self.describe(), **lags, "ridge": self.trainer.ridge}

    def _candidate(self, problem: SearchProblem) -> Candidate:
        def vary() -> Candidate:
            width = max(self.layers[0] + problem.pick((-2, 0, 2)), 1)
            return replace(self, layers=(width,), seed=self.seed + 1)._candidate(problem)

        return Candidate(self, problem.lags, kin=self.structure, vary=vary)

    def describe(self, model: Model | None = None) -> str:
        """Returns the `model` in a few words."""
        widths = " + ".join(map(str, self.layers))
        return f"{widths} {self.activation} units; {titled(self.structure).lower()}"


def _widths(layers: Any) -> tuple[int, ...]:
    widths = tuple(layers) if isinstance(layers, list | tuple) else (layers,)
    valid = all(isinstance(n, Integral) and 1 <= int(n) <= MAX_UNITS for n in widths)
    if not (valid and 1 <= len(widths) <= MAX_LAYERS):
        raise WorkbenchError(
            f"layers must list 1 to {MAX_LAYERS} layers of 1 to {MAX_UNITS} units, as in (4, 4), "
            f"not {layers!r}."
        )
    return tuple(map(int, widths))
