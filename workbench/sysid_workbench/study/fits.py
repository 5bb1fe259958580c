"""A fitted model in a study, and what has been worked out about it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import Any

from sysid_workbench.analysis.validation import Validation
from sysid_workbench.control.controller import Controller
from sysid_workbench.control.recipe import ControllerRecipe
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model import saving
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.model import Model
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.model.validating import ARX, joined
from sysid_workbench.remedies import Message
from sysid_workbench.storable import storable
from sysid_workbench.study.comparison import Comparison
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.recordings import TEST, TRAIN

_BEHIND = 0.1
"""A test error this far above linear ARX's is more than the luck of one test."""
_TIE = 0.02
"""Errors that differ by less than this share count as equal."""


@storable("workbench.SearchAccount")
@dataclass(frozen=True, eq=False)
class SearchAccount:
    """The call of `identify` that found a model, and which of its results the model is."""

    effort: str
    seed: int
    pick: str
    interrupted: bool
    table: Sequence[Sequence[str]]
    notes: Sequence[str]
    knowledge: Mapping[str, Any] = field(default_factory=dict)
    equations: ModelRecipe | None = None


@dataclass(eq=False, repr=False)
class Fit:
    """A model, with the experiment that it was fitted to.

    It is always judged on that experiment's test data. After a change of split, the present test
    data could hold samples that it was trained on.
    """

    number: int
    model: Model | Committee
    experiment: Experiment
    search: SearchAccount | None = None
    known: dict[Hashable, Any] = field(default_factory=dict)
    controllers: dict[str, Controller] = field(default_factory=dict)
    """By the names of their plugins, such as "pid". Another of one plugin is "pid 2", and so on."""

    def __repr__(self) -> str:
        return f"<Fit {self.title}>"

    @property
    def name(self) -> str:
        return f"Model {self.number}"

    @property
    def title(self) -> str:
        return f"{self.name}: {ARX if self.is_baseline else self.model.description}"

    @cached_property
    def is_baseline(self) -> bool:
        """Whether it is the experiment's linear ARX, also after saving and opening."""
        arx = self.experiment.baseline
        return bool(
            arx
            and self.search is None
            and self.model.n_parameters == arx.n_parameters
            and saving.encode(self.model) == saving.encode(arx)
        )

    @property
    def steps(self) -> int | None:
        """The hardest run that the model can do: None for the free run, or else 1.

        An unstable plant runs away without its controller, and so does a right model of it.
        """
        if self.model.can_simulate and not self.remember("held up", self._is_held_up):
            return None
        return 1

    @cached_property
    def comparison(self) -> Comparison:
        """Where it is scored. A study replaces it by one with the experiment's other fits."""
        return Comparison(self.experiment, {self.name: self.model})

    def data(self, role: str = TEST) -> Dataset:
        """The test or the training data, in the model's channels. A grey box may use only some."""
        parts = self.experiment.parts[role]
        whole: Dataset = self.remember(
            ("data", role),
            lambda: self.model.align(joined(self.model, parts if parts[1:] else parts[0], 0)[0]),
        )
        return whole

    def remember(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """The result of `compute`, worked out once for each key."""
        if key not in self.known:
            self.known[key] = compute()
        return self.known[key]

    def design(self, recipe: ControllerRecipe) -> Controller:
        """The recipe's controller for this model. Its notes stay with it, and warn of nothing."""
        return recipe.design(self.model)

    def add_controller(self, controller: Controller) -> None:
        """Keep it beside the others, unless one of them is the same."""
        if not any(same_design(controller, each) for each in self.controllers.values()):
            plugin = controller.recipe.name
            names = chain([plugin], (f"{plugin} {n}" for n in count(2)))
            self.controllers[next(n for n in names if n not in self.controllers)] = controller

    def validation(self, steps: int | None = None, role: str = TEST) -> Validation:
        """The errors beside linear ARX in free run, one step ahead and `steps` ahead."""
        if role == TEST:
            return self.comparison.validation(self.name, steps or 1)
        alone = self.remember(
            "in training", lambda: Comparison(self.experiment, {self.name: self.model}, TRAIN)
        )
        found: Validation = alone.validation(self.name, steps or 1)
        return found

    def scores(self, steps: int | None = None, role: str = TEST) -> Validation:
        """The same without the model's headline, for a page that shows that already."""
        return replace(self.validation(steps, role), headline=())

    def verdict(self) -> list[str]:
        """For each output, a sentence on how well the model does on the test data."""
        try:
            validation = self.validation()
        except WorkbenchError as error:
            return [Message("It could not be scored on the test data.", error)]
        errors, data = validation.errors(self.steps), validation.data
        run = f"{errors.kind.capitalize()} on the{' simulated' if data.simulated else ''} test data"
        if errors.diverged_at is not None:
            return [f"{run}: it diverged at sample {errors.diverged_at}. Do not use this model."]
        others = [r.errors for r in validation.runs if (r.name, r.steps) == (ARX, self.steps)]
        sentences = []
        for j, name in enumerate(data.outputs):
            size = f"{errors.rmse[j]:.4g} {data.units.get(name, '')}".rstrip()
            sentence = f"{run}: {name} has RMSE {size}, a fit of {errors.fit[j]:.1f} %."
            if others:
                sentence += _beside_arx(errors.rmse[j], others[0].rmse[j])
            if errors.fit[j] < 0 and self._is_small(name, errors.rmse[j]):
                sentence += f" The test says little, since {name} hardly moves in it."
            sentences.append(sentence)
        return sentences

    def doubt(self) -> str:
        """What the test says against using the model, to follow its name; empty if nothing."""
        try:
            validation = self.validation()
        except WorkbenchError:
            return "could not be scored on the test data."
        errors = validation.errors(self.steps)
        if errors.diverged_at is not None:
            return "diverged on the test data."
        others = [r.errors for r in validation.runs if (r.name, r.steps) == (ARX, self.steps)]
        if others and (errors.rmse > (1 + _BEHIND) * others[0].rmse).all():
            return "does worse than linear ARX on the test data."
        scores = zip(validation.data.outputs, errors.fit, errors.rmse, strict=True)
        poor = [name for name, fit, rmse in scores if fit < 0 and not self._is_small(name, rmse)]
        where = f" of {', '.join(poor)}" if len(poor) < len(errors.fit) else ""
        return f"does worse than a constant on the test data{where}." if poor else ""

    @property
    def advice(self) -> str:
        """What to try if there is a doubt."""
        other = "more varied data" if self.search else "other settings, or “Find a model for me”"
        return self.experiment.scant_test or f"Try {other}."

    def _is_small(self, output: str, error: float) -> bool:
        """Beside the output's moves in training. Any model loses to the mean of a plant at rest."""
        return bool(error < 0.15 * self.model.channels.y.std[self.model.outputs.index(output)])

    def _is_held_up(self) -> bool:
        with suppress(WorkbenchError):
            model = self.model
            return bool(model.findings.controlled and (abs(model.linearize().poles) > 1).any())
        return False


def same_design(a: Controller, b: Controller) -> bool:
    """Whether two controllers of one model would be saved alike."""
    return bool(saving.encode((a.recipe, a.tuned)) == saving.encode((b.recipe, b.tuned)))


def _beside_arx(own: float, arx: float) -> str:
    if arx == float("inf"):
        return " Linear ARX diverged."
    if own < (1 - _TIE) * arx:
        return f" That error is {100 * (1 - own / arx):.0f} % below the {arx:.4g} of linear ARX."
    return f" Linear ARX does {'better' if own > (1 + _TIE) * arx else 'as well'}, with {arx:.4g}."
