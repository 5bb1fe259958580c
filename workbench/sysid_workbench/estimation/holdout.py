"""Which parts of the training data a model learns from, and which are held back to judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sysid_workbench.arrays import Array, Mask
from sysid_workbench.data import Dataset

LONG = 6000
"""Up to this many rows every row is held back in turn; past it, one part is."""
STRETCH = 40
"""The rows in a hidden stretch, as far as each fold then has four to eight of them."""
MAX_JUDGED = 20_000
WINDOW = 50
"""The most rows from which a judged run takes its initial state."""


class FreeRunning(Protocol):
    """What a fold needs of a model."""

    def free_run(self, data: Dataset, window: int | None = None) -> Array: ...


@dataclass(frozen=True, eq=False)
class Fold:
    """A candidate learns from `train`, runs freely over `judged`, and is scored on their `rows`.

    Each run starts from a `window` of rows, or else from a tenth of them.
    """

    train: Sequence[Dataset]
    judged: Sequence[Dataset]
    rows: Mask | slice
    window: int | None = None

    def estimates(self, model: FreeRunning) -> Array:
        """A model's free run on the held-back rows."""
        return self.run(model)[self.rows]

    def run(self, model: FreeRunning) -> Array:
        """Its free run on all that is `judged`."""
        windows = ((data, self.window or min(WINDOW, len(data) // 10)) for data in self.judged)
        return np.concatenate([model.free_run(data, window) for data, window in windows])

    @property
    def measured(self) -> Array:
        return np.concatenate([data.y for data in self.judged])[self.rows]


def free_runs(folds: Sequence[Fold], model: FreeRunning) -> list[Array]:
    """One model's estimates on each fold. Those that judge the same experiments share a run."""
    distinct = {id(fold.judged): fold for fold in folds}
    runs = {key: fold.run(model) for key, fold in distinct.items()}
    return [runs[id(fold.judged)][fold.rows] for fold in folds]


def held_back_rows(n_rows: int, share: float) -> Mask:
    """Returns a mask, shape (`n_rows`,), of this `share` at the end of each fifth of a record.

    They stop training early, and are spread out so that they cover its conditions.
    """
    return np.asarray(np.arange(n_rows) * 5 / n_rows % 1 >= 1 - share)


def rotating(experiments: Sequence[Dataset], n_folds: int) -> list[Fold]:
    """The folds take turns to hide stretches of the outputs. Runs pass through those on the inputs.

    With one long stretch a fold, a short record loses whole regimes, and the candidates are ranked
    by their luck in extrapolating.
    """
    count = n_folds * int(np.clip(sum(map(len, experiments)) // (n_folds * STRETCH), 4, 8))
    return _hiding(experiments, count, [range(i, count, n_folds) for i in range(n_folds)])


def thirds(experiments: Sequence[Dataset]) -> list[Fold]:
    """Each third is hidden in turn, and is run as a user would run new data: from its own start.

    Between two stretches that it has learned, a model can pass off a disturbance as a slow mode,
    and be rewarded. These folds show that.
    """
    total = sum(map(len, experiments))
    n_rows = min(total, 2 * MAX_JUDGED)
    experiments = stretch(experiments, total - n_rows, total)
    window, folds = min(WINDOW, n_rows // 15), []
    for i, fold in enumerate(_hiding(experiments, 3, [[0], [1], [2]])):
        judged = stretch(experiments, i * n_rows // 3 - window, (i + 1) * n_rows // 3)
        folds.append(Fold(fold.train, judged, slice(None), window))
    return folds[::-1]


def _hiding(
    experiments: Sequence[Dataset], n_stretches: int, turns: Sequence[Sequence[int]]
) -> list[Fold]:
    ends, folds = np.cumsum([len(data) for data in experiments]), []
    stretches = np.arange(ends[-1]) * n_stretches // ends[-1]
    for rows in (np.isin(stretches, turn) for turn in turns):
        y = np.concatenate([data.y for data in experiments])
        y[rows] = np.nan
        parts = zip(experiments, np.split(y, ends[:-1]), strict=True)
        folds.append(Fold([data.replace(y=part) for data, part in parts], experiments, rows))
    return folds


def single(experiments: Sequence[Dataset], n_rows: int) -> Fold:
    """The end of each quarter judges; up to `n_rows` from the rest of the quarters train."""
    quarter = sum(map(len, experiments)) // 4
    held = min(quarter // 5, MAX_JUDGED // 4)
    train, judged = [], []
    for end in range(quarter, 4 * quarter + 1, quarter):
        train += stretch(experiments, max(end - quarter, end - held - n_rows // 4), end - held)
        judged += stretch(experiments, end - held, end)
    return Fold(train, judged, slice(None))


def stretch(experiments: Sequence[Dataset], start: int, stop: int) -> list[Dataset]:
    """These rows of the experiments laid end to end."""
    parts = []
    for data in experiments:
        if max(start, 0) < min(stop, len(data)):
            parts.append(data[max(start, 0) : stop])
        start, stop = start - len(data), stop - len(data)
    return parts
