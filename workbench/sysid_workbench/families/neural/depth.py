"""Does depth help? One recipe at several depths, over several seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.families.neural import NeuralModel
from sysid_workbench.model.preparation import Data
from sysid_workbench.progress import Callback, stage, watch


@dataclass(frozen=True, eq=False, repr=False)
class DepthStudy:
    """`rmse` is that of the free run on `test`, with shape (depths, seeds, outputs)."""

    depths: tuple[int, ...]
    rmse: Array
    test: Dataset

    def __repr__(self) -> str:
        lines = [f"Free-run RMSE over {self.rmse.shape[1]} seeds: median (least to greatest)"]
        for j, name in enumerate(self.test.outputs):
            for depth, runs in zip(self.depths, self.rmse[:, :, j], strict=True):
                figures = f"{np.median(runs):.3g} ({runs.min():.3g} to {runs.max():.3g})"
                lines.append(f"{name}, depth {depth}: {figures}")
        return "\n".join(lines)


def depth_study(
    train: Data,
    test: Dataset,
    recipe: NeuralModel | None = None,
    depths: Sequence[int] = (1, 2, 3),
    seeds: int = 5,
    progress: Callback | None = None,
) -> DepthStudy:
    """Returns the errors on `test` of a `recipe` fitted to `train`, for some `depths` and `seeds`.

    Every layer is as wide as the recipe's first. `progress` is as for `fit`.
    """
    if seeds < 1 or not len(depths):
        raise WorkbenchError("A depth study needs at least one depth and one seed.")
    recipe = recipe or NeuralModel()
    recipes = [
        replace(recipe, layers=(recipe.layers[0],) * depth, seed=recipe.seed + seed, bare=False)
        for depth in depths
        for seed in range(seeds)
    ]
    rmse = []
    with watch(progress):
        for i, each in enumerate(recipes):
            with stage(i / len(recipes), (i + 1) / len(recipes)):
                free_run = each.fit(train).score(test).free_run
            rmse.append(free_run.rmse if free_run else np.full(len(test.outputs), np.nan))
    return DepthStudy(tuple(depths), np.reshape(rmse, (len(depths), seeds, -1)), test)
