"""The multimodel recipe: settings, and the steps from data to a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.families.multimodel.held_back import HeldBack
from sysid_workbench.families.multimodel.orders import OrderAdvice
from sysid_workbench.families.multimodel.regime_map import regime_map
from sysid_workbench.families.multimodel.regimes import MAX_MODELS, Regimes
from sysid_workbench.families.multimodel.search import Space
from sysid_workbench.families.multimodel.task import GivenTask, MultiModelTask
from sysid_workbench.model.channels import Channels, Scale
from sysid_workbench.model.completion import completed, guide_of, refuse_sparse, with_guide
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, PerChannel
from sysid_workbench.progress import stage
from sysid_workbench.registry.kinds import option, titled
from sysid_workbench.registry.loading import plugins, resolve
from sysid_workbench.registry.problems import Candidate, Lags, OrderCurve, SearchProblem
from sysid_workbench.registry.protocols import LOCAL_MODELS
from sysid_workbench.registry.settings import changed_settings, setting
from sysid_workbench.registry.views import View
from sysid_workbench.remedies import Remedy
from sysid_workbench.selection.family import Family

_TABLE = (
    "Where each local model counts most in the training data, and how it alone answers a step. To "
    "read these numbers as the plant's, set fitting to “local” under Model, and fit again."
)
_MAP = (
    "Each box holds most of one regime's samples. Each cross is as wide as the regime, and as high "
    "as the interval of its local model's gain, time constant or dead time."
)


@dataclass(frozen=True, kw_only=True)
class MultiModel(Family):
    """Local models blended by validities: ``ŷ = Σ validity_i(ξ)·local_model_i(φ)``.

    A plugin is given by name, or configured with `plugin`. Lags are one number, or a list with one
    for each channel. Variables are written ``"pump[k-1]"``.

    With no settings, or only ``n_models=1``, the data choose the lags, the delay and the size.
    Otherwise na and nb are 2 unless given, there are three local models, and the data choose nk.
    """

    name: ClassVar[str] = "multimodel"
    title: ClassVar[str] = "Multimodel"
    offers: ClassVar[frozenset[str]] = frozenset({LOCAL_MODELS})
    _leave_bare: ClassVar[frozenset[str]] = Family._leave_bare | {"n_models"}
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
    n_models: int | str | None = setting(
        None,
        label="Local models",
        help='A number; "auto" by the held-back free run; "count" or "aic" by the papers\' rules.',
    )
    clusterer: Any = setting(
        "fcm", checked=False, label="Clustering", help="Divides the data into regimes."
    )
    validity: Any = setting(
        "membership", checked=False, label="Weighting", help="Weights the local models."
    )
    structure: Any = setting(
        "noe", checked=False, label="Feedback structure", help="What is fed back."
    )
    local_model: Any = setting(
        "linear", checked=False, label="Kind of local model", help="The terms of each local model."
    )
    index_on: Sequence[str] | None = setting(
        None,
        label="Weights depend on",
        help="What the validities depend on; by default the newest lag of each channel.",
    )
    fitting: str = setting(
        "joint",
        choices=("joint", "local"),
        help="Train the blend, for the least error; or each local model, so that it can be read.",
    )
    cluster_on: Sequence[str] | None = setting(
        None, advanced=True, help="What to cluster, y[k] allowed; by default index_on."
    )
    order_estimator: Any = setting(None, advanced=True, help="Sets na and nb from the data.")
    order_for: str = setting(
        "cluster",
        choices=("cluster", "record"),
        advanced=True,
        label="An order for each",
        help="Estimate an order for each cluster, or one for the whole record.",
    )
    trainer: Any = setting(
        None,
        advanced=True,
        label="Training method",
        help="By default, the one that suits the structure.",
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
        variables = {n: _variables(getattr(self, n), n) for n in ("index_on", "cluster_on")}
        vars(self).update(variables, n_models=_count(self.n_models))

    @property
    def chooses_form(self) -> bool:
        """Whether the data choose the model's form, if the recipe is `bare`."""
        return self.n_models in (None, 1)

    @property
    def takes_sparse(self) -> bool:
        """Whether `estimate` itself copes with outputs that are measured only now and then."""
        return super().takes_sparse or self.n_models in ("auto", "aic")

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        if self.bare and self.chooses_form:
            return self.automatic(data, None if self.n_models else self._sizes)
        if self.n_models == "auto":
            with stage(0.0, 0.8):
                held_back = HeldBack(self, data)
                counted = replace(self, n_models=held_back.count().winner)
            with stage(0.8, 1.0):
                return replace(counted._fit(data, held_back.validator.guide), recipe=self)
        return self._grow(data) if self.n_models == "aic" else MultiModelTask(self, data).fit()

    def _estimate_any(self, data: Data) -> Model:
        if self.fitting == "local":
            refuse_sparse(data, 'fitting="local"', 'fitting="joint"')
        return super()._estimate_any(data)

    def regimes(self, data: Data) -> Regimes:
        """Returns the clusters of these settings in the `data`; three, unless n_models is given."""
        return self._task(data).regimes

    def orders(self, data: Data) -> list[OrderCurve]:
        """Returns the order estimator's curve for each cluster of the `data`, or for them all."""
        if self.order_estimator is None:
            raise WorkbenchError(
                "The recipe has no order estimator.", Remedy("order_estimator", "bic")
            )
        return self._task(data).order_curves

    def recommend_order(self, data: Data) -> OrderAdvice:
        """Returns one order for these `data`, with its reason, from every installed estimator.

        The recipe's own `order_estimator` takes part with its settings.
        """
        estimators = {name: resolve("order_estimator", name) for name in plugins("order_estimator")}
        if own := self.order_estimator:
            estimators[own.name] = own
        return self._task(data).advice([*estimators.values()])

    def from_coefficients(
        self,
        coefficients: Sequence[ArrayLike],
        *,
        orders: Sequence[int] | None = None,
        centres: ArrayLike | None = None,
        widths: ArrayLike = 1.0,
        inputs: Sequence[str] = ("u",),
        outputs: Sequence[str] = ("y",),
        sample_time: float | None = None,
    ) -> Model:
        """Returns a model from known local models, with no data and no scaling.

        Parameters
        ----------
        coefficients : for each local model, shape (terms,) or (outputs, terms)
            In the order of the local model's terms. Regressors run y[k-1], y[k-2], …, then u.
        orders : the order of each local model, if they are not all na and nb
        centres, widths : shape (local models, indexing variables)
            Needed for several local models, unless the validities are residual.
        inputs, outputs : the names of the channels
        sample_time : the time step, if there is one
        """
        channels = Channels(Scale.none(inputs), Scale.none(outputs), sample_time, {})
        task = GivenTask(self, channels, coefficients, orders, centres, widths)
        return Model(
            self.structure.build(task), channels, replace(self, n_models=len(coefficients))
        )

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        text = f"{model.n_models} {self.local_model.name} local model"
        text += f"s, {self.validity.name} validities" * (model.n_models > 1)
        return f"{text}; {titled(self.structure).lower()}"

    def views(self, model: Model) -> list[View]:
        """Returns what the panels show of the `model` beyond that of any other."""
        views = [View("Equations", "", model.local_models)]
        if model.n_models > 1 and model.training and model.training.extents:
            views.append(View("Regime table", _TABLE, model.regime_table))
            if model.inputs:
                views.append(View("Regime map", _MAP, lambda: regime_map(model.regime_table())))
        return views

    def chosen_trainer(self) -> Any:
        """Returns the trainer that `fit` uses."""
        default = option(self.structure, "trainer")
        if option(self.validity, "residual"):
            default = "least_squares"
        elif option(self.validity, "refine") and self.fitting == "joint":
            default = "lm"
        return resolve("trainer", self.trainer or default)

    def candidates(self, problem: SearchProblem) -> list[Candidate]:
        """Returns linear models of each order, and one of each plugin, for a search `problem`."""
        return Space(self, problem).candidates()

    def difference_equation(self, lags: Lags, structure: str) -> "MultiModel":
        """Returns the recipe of one linear model with these `lags` and this `structure`."""
        return replace(self, na=lags.na, nb=lags.nb, nk=lags.nk, n_models=1, structure=structure)

    def guess(self, problem: SearchProblem) -> Candidate:
        """Returns a random combination of plugins and lags for a search `problem`."""
        return Space(self, problem).guess()

    def fit_within(self, data: Data, allowance: Allowance) -> Model:
        """Returns a model of the `data` whose recipe says how many steps the `allowance` bought."""
        return MultiModelTask(self, data, allowance).fit()

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        several, local = self.n_models != 1, changed_settings(self.local_model)
        return {
            "model": f"{self.n_models} × {local}; {titled(self.structure).lower()}",
            **{name: getattr(self, name) for name in ("na", "nb", "nk")},
            "validity": changed_settings(self.validity) if several else "",
            "clusterer": changed_settings(self.clusterer) if several else "",
            "index_on": ", ".join(self.index_on or ()),
            "ridge": getattr(self.chosen_trainer(), "ridge", np.nan),
        }

    def _sizes(self, lags: Lags) -> list["MultiModel"]:
        """A linear model spends lags on imitating a nonlinearity, so start from fewer."""
        na, nb = (tuple(min(max(n, 2), 3) for n in orders) for orders in (lags.na, lags.nb))
        inputs = [f"u{j + 1}[k-{delay}]" for j, delay in enumerate(lags.nk)]
        base = replace(self, na=na, nb=nb, nk=lags.nk, validity="softmax")
        return [
            replace(base, n_models=2, na=1, nb=1),
            replace(base, n_models=2),
            replace(base, n_models=3, index_on=inputs or None, validity=self.validity),
            *(replace(base, n_models=n) for n in (3, 5)),
        ]

    def _task(self, data: Data) -> MultiModelTask:
        """The task of `fit`, with the number of local models that fitting would choose."""
        n_models = self._grow(data).n_models if self.n_models == "aic" else self.n_models
        if n_models == "auto":
            n_models = HeldBack(self, data).count().winner
        return MultiModelTask(replace(self, n_models=n_models), completed(data, guide_of(data)))

    def _fit(self, data: Data, guide: Model | None) -> Model:
        return with_guide(self, lambda own: MultiModelTask(self, own).fit(), data, guide)

    def _grow(self, data: Data) -> Model:
        """Add local models until AIC stops falling (Thiaw et al., 2007)."""
        best, guide = None, guide_of(data)
        for n in range(1, MAX_MODELS + 1):
            if (
                best
                and best.training
                and best.n_parameters * n / (n - 1) > best.training.n_samples / 2
            ):
                break
            with stage(1 - 0.8 ** (n - 1), 1 - 0.8**n):
                model = replace(self, n_models=n)._fit(data, guide)
            if best and model.aic >= best.aic:
                break
            best = model
        return replace(best or model, recipe=self)


def _count(n_models: Any) -> int | str | None:
    if n_models is None or (isinstance(n_models, str) and n_models in ("auto", "count", "aic")):
        return n_models
    if isinstance(n_models, Integral) and n_models is not True and 1 <= int(n_models) <= MAX_MODELS:
        return int(n_models)
    raise WorkbenchError(
        f'n_models must be a whole number from 1 to {MAX_MODELS}, "auto", "count" or "aic", '
        f"not {n_models!r}."
    )


def _variables(given: Any, name: str) -> tuple[str, ...] | None:
    if given is None:
        return None
    texts = tuple(np.atleast_1d(given).tolist())
    if not texts or not all(isinstance(text, str) for text in texts):
        raise WorkbenchError(f'{name} must list variables, as in ["u[k-1]"], not {given!r}.')
    return texts
