"""The linear ARX model that every other model is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sysid_workbench import progress
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.models.arx_lags import choose_lags
from sysid_workbench.models.interpolation import on_grid
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.models.model import Model


def linear_baseline(train: Dataset | Sequence[Dataset]) -> "Model":
    """A linear ARX model, with the orders and delays that have the least BIC on the same data.

    Irregular records are resampled at their usual step, and the model then runs on any clock.
    """
    from sysid_workbench.models import fitting
    from sysid_workbench.models.multimodel import MultiModel
    from sysid_workbench.models.multimodel_task import MultiModelTask

    train = fitting.experiments_of(train, regular=False)
    irregular = [each for each in train if each.sample_time is None and len(each) > 1]
    if irregular:
        step = float(np.median(np.concatenate([np.diff(each.time) for each in irregular])))
        train = [on_grid(each, step) for each in train]
    with fitting.fitting(None):
        task = MultiModelTask(MultiModel(n_models=1, structure="narx"), train)
        lags = choose_lags(task.record)
        recipe = replace(task.recipe, na=lags.na, nb=lags.nb, nk=lags.nk)
        model = MultiModelTask(recipe, train).fit()
    model = replace(model, training=model.training and replace(model.training, baseline=None))
    return on_any_clock(model) if irregular else model


def on_any_clock(model: "Model") -> "Model":
    """The same model, interpolating records that have another step."""
    return replace(model, channels=replace(model.channels, interpolates=True))


@storable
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
