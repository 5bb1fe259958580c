"""The block-oriented recipe."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from sysid_workbench.analysis.curves import LearnedCurve, curve_chart
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.families.blocks import search
from sysid_workbench.families.blocks.curves import curves_of, with_more_bends
from sysid_workbench.families.blocks.task import BlockTask
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel
from sysid_workbench.registry.problems import Candidate, SearchProblem
from sysid_workbench.registry.settings import setting
from sysid_workbench.registry.views import View
from sysid_workbench.selection.family import Family

FORMS = {
    "hammerstein": "Hammerstein",
    "wiener": "Wiener",
    "hammerstein_wiener": "Hammerstein-Wiener",
    "wiener_hammerstein": "Wiener-Hammerstein",
    "feedback": "nonlinear feedback",
    "friction": "friction",
    "linear": "transfer function",
}


@dataclass(frozen=True, kw_only=True)
class BlockModel(Family):
    """Transfer functions and static curves, in a chain of its own for each output.

    The curves act on the inputs ("hammerstein"), on the output ("wiener"), on both, between two
    transfer functions ("wiener_hammerstein"), or feed back the output ("feedback") or its speed
    ("friction"). Lags left at None are chosen for each output.
    """

    name: ClassVar[str] = "blocks"
    title: ClassVar[str] = "Blocks and curves"
    form: str = setting("hammerstein", choices=tuple(FORMS), help="Where the curves are.")
    na: PerChannel | None = setting(
        None, label="Past outputs", help="The poles of each output, beside any integrator."
    )
    nb: PerChannel | None = setting(
        None, label="Past inputs", help="Input lags: u[k-nk] to u[k-nk-nb+1]."
    )
    nk: PerChannel | None = setting(
        None, label="Delay, in samples", help="Input delay in samples; 0 acts at once."
    )
    bends: int = setting(
        4,
        at_least=1,
        at_most=40,
        label="Corners per curve",
        help="How many corners a curve can have.",
    )
    integrator: bool = setting(False, help="The outputs add up the rest, as a position a speed.")
    drop_inputs: bool = setting(
        True,
        label="Drop idle inputs",
        help="For each output, leave out inputs with no clear effect.",
    )
    trainer: Any = setting(None, advanced=True, label="Training method", help="By default LM.")

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        return BlockTask(self, data).fit()

    def fit_within(self, data: Data, allowance: Allowance) -> Model:
        """Returns a model of the `data` whose recipe says how many steps the `allowance` bought."""
        return BlockTask(self, data, allowance).fit()

    def candidates(self, problem: SearchProblem) -> list[Candidate]:
        """Returns a model of each form for a search `problem`."""
        return search.candidates(self, problem) if problem.lags.nk else []

    def enlarged(self, model: Model) -> list[Model]:
        """Returns the `model` with more bends, which as yet change nothing."""
        if self.form in ("linear", "friction") or self.bends > search.MAX_BENDS:
            return []
        more = self.bends // 2 + 1
        system = with_more_bends(model.system, self.bends, more)
        return [replace(model, system=system, recipe=replace(self, bends=self.bends + more))]

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        bends = "" if self.form in ("linear", "friction") else f", {self.bends} bends"
        lags = {name: n for name in ("na", "nb", "nk") if (n := getattr(self, name)) is not None}
        return {"model": self.describe() + bends, **lags, "ridge": self.trainer.ridge}

    def describe(self, model: Model | None = None) -> str:
        """Returns the `model` in a few words."""
        return f"{FORMS[self.form]} model{' with integrator' if self.integrator else ''}"

    def curves(self, model: Model) -> dict[str, LearnedCurve]:
        """Returns the static curves of the `model`, by name."""
        return curves_of(model)

    def views(self, model: Model) -> list[View]:
        """Returns what the panels show of the `model` beyond that of any other."""
        about = "The static curves. Judge their shapes: the linear blocks can take up any scale."
        return [View("Shapes", about, lambda: curve_chart(model))] if model.curves() else []
