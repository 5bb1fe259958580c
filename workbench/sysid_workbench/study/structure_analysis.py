"""What the data say about a multimodel before it is fitted: its regimes and its orders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from sysid_workbench import progress
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.families.multimodel import MultiModel
from sysid_workbench.families.multimodel.held_back import Contest, HeldBack
from sysid_workbench.families.multimodel.orders import OrderAdvice
from sysid_workbench.families.multimodel.regimes import Regimes
from sysid_workbench.model.channels import at_lag
from sysid_workbench.plots.regimes import centres_of
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.protocols import OrderEstimator
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.recordings import TRAIN
from sysid_workbench.study.settings import Choice, Draft, build, configured, parts

OVERLAPPING = 0.1
"""Clusters count as overlapping if more than this share of the samples lies between them."""

_CLUSTERING = ("na", "nb", "nk", "n_models", "clusterer", "index_on", "cluster_on", "seed")


def clustering(draft: Draft) -> MultiModel:
    """The recipe with only the settings on which its clusters depend."""
    # Growing fits whole models, so everything counts.
    grown = draft.get("n_models") in ("aic", "auto")
    return _multimodel({name: v for name, v in draft.items() if grown or name in _CLUSTERING})


def _multimodel(draft: Draft) -> MultiModel:
    return cast(MultiModel, build("multimodel", draft))


@dataclass(frozen=True, eq=False)
class RegimeFinding:
    """The clusters of the training data, and the contests of `counts` and of `validities`.

    A contest is missing if there is nothing to choose, or for the reason that it was `refused`.
    """

    experiment: Experiment
    recipe: MultiModel
    regimes: Regimes
    overlap: float
    judged: MultiModel | None
    counts: Contest | None = None
    validities: Contest | None = None
    refused: str = ""

    @classmethod
    def of(cls, experiment: Experiment, draft: Draft) -> "RegimeFinding":
        recipe, counts, validities, refused = clustering(draft), None, None, ""
        with progress.stage(0.0, 0.2, "Clustering"):
            regimes = recipe.regimes(experiment.train)
        try:
            held_back = HeldBack(_multimodel(_without_residual(draft)), experiment.train)
            with progress.stage(0.2, 0.8):
                counts = held_back.count()
            if regimes.n_clusters > 1:
                with progress.stage(0.8, 1.0, "Trying the validities"):
                    validities = held_back.validity(regimes.n_clusters)
        except Cancelled:
            raise
        except WorkbenchError as error:
            refused = str(error)
        return cls(
            experiment,
            recipe,
            regimes,
            regimes.overlap,
            _judged(draft),
            counts,
            validities,
            refused,
        )

    def holds_for(self, draft: Draft) -> bool:
        """Whether these settings would give the same clusters, and judge the same models."""
        return clustering(draft) == self.recipe and _judged(draft) == self.judged

    @property
    def variables(self) -> list[str]:
        """The names of the clustered variables."""
        return list(_centres(self.experiment, self.regimes))

    @property
    def overlapping(self) -> bool:
        return self.overlap > OVERLAPPING

    @property
    def detector(self) -> str | None:
        """The first residual validity that declares itself suited to clusters like these."""
        suited = (
            name
            for name, cls in plugins("validity").items()
            if option(cls, "residual") and option(cls, "suits_overlap") is self.overlapping
        )
        return next(suited, None) if self.regimes.n_clusters > 1 else None


def _judged(draft: Draft) -> MultiModel | None:
    """The recipe whose validities the contest varies; None if the settings do not go together."""
    try:
        return _multimodel({k: v for k, v in _without_residual(draft).items() if k != "validity"})
    except WorkbenchError:
        return None


def _without_residual(draft: Draft) -> Draft:
    """The structure and the trainer that a residual validity called for go with it."""
    chosen = plugins("validity").get(draft["validity"].name) if "validity" in draft else None
    if not (chosen and option(chosen, "residual")):
        return draft
    return {k: v for k, v in draft.items() if k not in ("validity", "structure", "trainer")}


def _centres(experiment: Experiment, regimes: Regimes) -> dict[str, list[float]]:
    """For each clustered variable by name, each cluster's centre in the user's units."""
    data = experiment.joined(TRAIN)
    names = {"u": data.inputs, "y": data.outputs}
    columns = centres_of(data, regimes).T.tolist()
    pairs = zip(regimes.variables, columns, strict=True)
    return {at_lag(names[v.source][v.channel], v.lag): column for v, column in pairs}


def with_validity(draft: Draft, name: str) -> Draft:
    """The draft with this validity and, if it needs one, a structure that suits it."""
    if not option(plugins("validity")[name], "residual"):
        draft = _without_residual(draft)
    needs = set(option(plugins("validity")[name], "needs"))
    structures = parts("structure", "multimodel")
    suited = [n for n, cls in structures.items() if needs.issubset(option(cls, "offers"))]
    present = _multimodel({k: v for k, v in draft.items() if k == "structure"}).structure
    changes = {"validity": Choice(name)}
    if suited and present.name not in suited:
        changes["structure"] = Choice(suited[0])
    return {**draft, **changes}


@dataclass(frozen=True, eq=False)
class OrderFinding:
    """The `advice` of all the order estimators, of which the user's `estimator` had settings."""

    experiment: Experiment
    recipe: MultiModel
    estimator: OrderEstimator
    advice: OrderAdvice
    centres: Mapping[str, list[float]]
    """Each clustered variable at each cluster's centre, by which a local model is known."""

    @classmethod
    def of(cls, experiment: Experiment, draft: Draft, chosen: Choice) -> "OrderFinding":
        """`chosen` has its own settings, and the other estimators their defaults."""
        recipe, estimator = ordering(draft), configured("order_estimator", chosen)
        advice = replace(recipe, order_estimator=estimator).recommend_order(experiment.train)
        centres = {}
        if recipe.order_for == "cluster":
            centres = _centres(experiment, recipe.regimes(experiment.train))
        return cls(experiment, recipe, estimator, advice, centres)

    def ran(self, chosen: Choice) -> bool:
        """Whether the estimator of this name had these settings."""
        usual = configured("order_estimator", Choice(chosen.name))
        used = self.estimator if self.estimator.name == chosen.name else usual
        return bool(configured("order_estimator", chosen) == used)

    def adopted(self, draft: Draft, chosen: Choice) -> Draft:
        """The draft with these orders: as na and nb if they agree, or else by the estimator."""
        orders = {curve.order for curve in self.advice.curves[chosen.name]}
        if len(orders) > 1:
            return {**draft, "order_estimator": chosen}
        return self.of_order(draft, *orders)

    def of_order(self, draft: Draft, order: int) -> Draft:
        """The draft with this order as na and nb."""
        nb = self.recipe.nb  # An input that was left out stays out.
        lags = order if nb is None or isinstance(nb, int) else tuple(order if n else 0 for n in nb)
        return {**draft, "na": order, "nb": lags, "order_estimator": None}


def ordering(draft: Draft) -> MultiModel:
    """The recipe with only the settings on which its order estimates depend."""
    return replace(clustering(draft), order_for=draft.get("order_for", "cluster"))
