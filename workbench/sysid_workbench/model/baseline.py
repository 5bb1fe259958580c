"""The linear ARX model that every other model is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sysid_workbench import progress
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_LAG
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.linear_plant import stable_arx
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.stability import radius
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.estimation.uncertainty import uncertainty
from sysid_workbench.model.interpolation import on_grid
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.preparation import prepare, without_wild
from sysid_workbench.registry.loading import family_with
from sysid_workbench.registry.problems import Lags
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.model.model import Model


def linear_baseline(train: Dataset | Sequence[Dataset], robust: bool = False) -> "Model":
    """Returns a linear ARX `Model` of the data `train`, with the orders and delays of least BIC.

    Irregular records are resampled at their usual step, and the model then runs on any clock.
    With `robust`, wild samples are left out, as a recipe's fit leaves them out.
    """
    train = without_wild(train)[0] if robust else experiments_of(train, regular=False)
    irregular = [each for each in train if each.sample_time is None and len(each) > 1]
    if irregular:
        step = float(np.median(np.concatenate([np.diff(each.time) for each in irregular])))
        train = [on_grid(each, step) for each in train]
    with one_thread():
        data = prepare(train)
        data.lags(1, 1, 1)  # Refuses a sparse output, or a channel with too many gaps.
        closed = bool(data.feedback.controlled)
        lags = choose_lags(data.record, (int(closed), MAX_LAG))
        model: Model = (
            family_with("difference_equation").difference_equation(lags, "narx").estimate(train)
        )
        model = model if closed else _steadied(model, data.record, lags)
    model = with_baseline(model, None)
    return on_any_clock(model) if irregular else model


def with_baseline(model: "Model", arx: "Model | None") -> "Model":
    """The model, keeping `arx` to be compared with, or else nothing."""
    baseline = None if arx is None else Baseline(arx)
    return replace(model, training=model.training and replace(model.training, baseline=baseline))


def _steadied(model: "Model", record: Record, lags: Lags) -> "Model":
    """Noise can push a lightly damped pole past 1. In an open loop, draw it in."""
    if radius(model.system, record) <= 1:
        return model
    assert model.training
    plant, std = stable_arx(record, lags), model.channels.y.std
    one_step, free_run = (Objective(plant, record, measured=fed) for fed in (True, False))
    errors = (np.sqrt(run.squares(run.start) / run.counts) * std for run in (one_step, free_run))
    return replace(
        model,
        system=plant,
        training=replace(model.training, rmse=next(errors), free_run=next(errors)),
        rls=None,
        uncertainty=uncertainty(one_step, one_step.start, plant.n_parameters),
    )


def on_any_clock(model: "Model") -> "Model":
    """The same model, interpolating records that have another step."""
    return replace(model, channels=replace(model.channels, interpolates=True))


@storable("workbench.Baseline")
@dataclass(eq=False, repr=False)
class Baseline:
    """The `linear_baseline` of a model's training data; None if they admit none.

    It is fitted when first read, so that a fit pays nothing for it. Saving and pickling read it,
    and so carry the ARX model in place of the training data.
    """

    model: "Model | None"

    @classmethod
    def pending(cls, experiments: Sequence[Dataset]) -> Self:
        baseline = object.__new__(cls)
        vars(baseline)["experiments"] = list(experiments)
        return baseline

    def __getattr__(self, name: str) -> Any:
        if name != "model":
            raise AttributeError(name)
        if experiments := vars(self).get("experiments"):
            try:
                with progress.stage(0.0, 0.0):
                    self.model = linear_baseline(experiments)
            except Cancelled:
                raise
            except WorkbenchError:
                self.model = None
            vars(self).pop("experiments", None)
        return vars(self)["model"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Baseline, (self.model,)
