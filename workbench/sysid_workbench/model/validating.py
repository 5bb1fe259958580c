"""Validation of any model, with the baseline that suits it."""

from collections.abc import Sequence
from typing import Any

from sysid_workbench.analysis import validation
from sysid_workbench.analysis.scores import Scorable
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.remedies import Message, Remedy

ARX = "linear ARX"

Comparison = bool | Scorable | Dataset | Sequence[Dataset] | None


def validate(
    model: validation.Validated,
    data: Dataset,
    steps: int = 1,
    window: int | None = None,
    baseline: Comparison = True,
) -> validation.Validation:
    """`Model.validate`, for anything that can be scored. Its own baseline is ``model.baseline``."""
    name, other = _chosen(model, data, baseline)
    if other is None:
        advice = Message(
            "This model keeps no linear ARX.", Remedy("baseline", purpose="to compare with one")
        )
        notices = [advice] if baseline is True else []
        return validation.validate(model, data, steps, window, {}, notices)
    try:
        other.align(model.align(data))
    except WorkbenchError as error:
        if baseline is not True:
            raise
        notices = [Message("The linear ARX cannot run on these data.", error)]
        return validation.validate(model, data, steps, window, {}, notices)
    if set(other.outputs) == set(own := model.align(data).outputs) and other.outputs != own:
        raise WorkbenchError(f"The baseline must have its outputs in the order {', '.join(own)}.")
    return validation.validate(model, data, steps, window, {name: other})


def _chosen(model: validation.Validated, data: Dataset, baseline: Comparison) -> tuple[str, Any]:
    if baseline is None or isinstance(baseline, bool):
        return ARX, getattr(model, "baseline", None) if baseline else None
    if isinstance(baseline, Dataset | list | tuple):
        experiments = [baseline] if isinstance(baseline, Dataset) else baseline
        if any(experiment is data for experiment in experiments):
            raise WorkbenchError(
                "The baseline would be fitted to the data being scored. Give the training data."
            )
        return ARX, linear_baseline([model.align(experiment) for experiment in experiments])
    if not hasattr(baseline, "predict"):
        raise WorkbenchError("baseline must be a fitted model, training data, True or False.")
    return getattr(baseline, "description", "baseline"), baseline
