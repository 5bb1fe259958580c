"""Validation of any model, with the baseline that suits it."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from sysid_workbench.analysis import validation
from sysid_workbench.analysis.scores import Scorable
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import spacings
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.remedies import Message, Remedy

ARX = "linear ARX"

Comparison = bool | Scorable | Dataset | Sequence[Dataset] | None


def validate(
    model: validation.Validated,
    data: Dataset | Sequence[Dataset],
    steps: int = 1,
    window: int | None = None,
    baseline: Comparison = True,
) -> validation.Validation:
    """`Model.validate`, for anything that can be scored. Its own baseline is ``model.baseline``."""
    name, other = _chosen(model, list(data) if isinstance(data, list | tuple) else [data], baseline)
    data, window = joined(model, data, window)
    if other is None:
        advice = Message(
            "This model keeps no linear ARX.", Remedy("baseline", purpose="to compare with one")
        )
        notices = [advice] if baseline is True and not spacings([data]) else []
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


def joined(
    model: Scorable, data: Dataset | Sequence[Dataset], window: int | None
) -> tuple[Dataset, int | None]:
    """Several experiments as one record, with a gap between them, and a window that suits each."""
    if not isinstance(data, list | tuple):
        return cast(Dataset, data), window
    if not (parts := [model.align(experiment) for experiment in data]):
        raise WorkbenchError("There is no experiment to score.")
    step = parts[0].sample_time or float(np.median(np.diff(parts[0].time)))
    times = [np.append(part.time - part.time[0], np.ptp(part.time) + step) for part in parts]
    starts = parts[0].time[0] + np.cumsum([0, *(time[-1] + step for time in times)])
    u, y = (
        np.vstack(
            [np.pad(getattr(p, side), ((0, 1), (0, 0)), constant_values=np.nan) for p in parts]
        )[:-1]
        for side in "uy"
    )
    clock = (
        {"time": np.concatenate([t + at for t, at in zip(times, starts, strict=False)])[:-1]}
        if parts[0].timed
        else {"time": None, "sample_time": None}
    )
    whole = parts[0].replace(u=u, y=y, simulated=any(part.simulated for part in parts), **clock)
    whole.breaks = tuple((np.cumsum([len(part) + 1 for part in parts])[:-1] - 1).tolist())
    return whole, min(map(model.window, parts)) if window is None else window


def _chosen(model: validation.Validated, tests: list[Any], baseline: Comparison) -> tuple[str, Any]:
    if baseline is None or isinstance(baseline, bool):
        return ARX, getattr(model, "baseline", None) if baseline else None
    if isinstance(baseline, Dataset | list | tuple):
        experiments = [baseline] if isinstance(baseline, Dataset) else baseline
        if any(experiment is test for experiment in experiments for test in tests):
            raise WorkbenchError(
                "The baseline would be fitted to the data being scored. Give the training data."
            )
        return ARX, linear_baseline([model.align(experiment) for experiment in experiments])
    if not hasattr(baseline, "predict"):
        raise WorkbenchError("baseline must be a fitted model, training data, True or False.")
    return getattr(baseline, "description", "baseline"), baseline
