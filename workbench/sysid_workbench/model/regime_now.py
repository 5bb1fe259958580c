"""Which regime, or which known fault, the plant is in: that whose local model predicts it best."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.running import check_count

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.model.model import Model

UNKNOWN = 3.0
"""No regime is named while even the best local model's error is this many times the noise."""


def regime_now(
    model: "Model", data: Dataset, memory: int, noise: ArrayLike | None
) -> "pd.DataFrame":
    import pandas as pd

    if model.can_simulate or model.n_models < 2:
        raise WorkbenchError(
            "Only a multimodel with residual validities tells its regime from its errors. For any "
            "other, see its validities."
        )
    check_count(memory, "memory", 1)
    data = model.align(data)
    if noise is None and model.training:
        noise = np.maximum(model.training.rmse, 1e-9 * model.channels.y.std)
    unit = np.ones(len(model.outputs)) if noise is None else _deviations(noise, len(model.outputs))
    squares = (((data.y[:, None] - model.local_outputs(data)) / unit) ** 2).mean(axis=2)
    # An unstable local model may overflow, which would spoil a running sum for good.
    recent = [
        np.convolve(np.nan_to_num(np.minimum(each, 1e100)), np.ones(min(memory, len(each))))
        for each in (*squares.T, 1.0 * ~np.isnan(squares).all(axis=1))
    ]
    sums, counts = np.split(np.transpose(recent)[: len(data)], [-1], axis=1)
    errors = np.where(np.isnan(squares), np.nan, np.sqrt(sums / np.maximum(counts, 1)))
    ranked = np.where(np.isnan(errors), np.inf, errors)
    fits = (ranked.min(axis=1) <= UNKNOWN) | (noise is None)
    regime = np.where(np.isnan(errors).all(axis=1), np.nan, fits * (ranked.argmin(axis=1) + 1))
    columns = {f"error {i + 1}": column for i, column in enumerate(errors.T)}
    return pd.DataFrame({"time": data.time, "regime": regime, **columns})


def _deviations(noise: ArrayLike, n_outputs: int) -> Array:
    try:
        values = np.broadcast_to(np.asarray(noise, dtype=float), n_outputs)
    except (TypeError, ValueError):
        values = np.zeros(1)
    if not ((values > 0) & np.isfinite(values)).all():
        raise WorkbenchError(
            f"noise needs a number above 0, or one for each output, not {noise!r}."
        )
    return values
