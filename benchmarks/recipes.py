"""Free-run test RMSE of given recipes on the public records."""

import time
from dataclasses import replace

import numpy as np
import records

import sysid_workbench as wb

CUBIC = wb.plugin("local_model", "polynomial", degree=3)
CASES = (
    (records.tanks, wb.MultiModel(na=2, nb=2, n_models=3, index_on=["u[k-1]"]), 1),
    (records.silverbox, wb.MultiModel(na=2, nb=3, nk=0, n_models=1, local_model=CUBIC), 1),
    (records.tanks, wb.NeuralModel(structure="elman", layers=(4, 4)), 5),
    (records.greenhouse, wb.NeuralModel(structure="elman", layers=(4, 4)), 5),
)


def main() -> None:
    folder = records.parser(__doc__).parse_args().folder
    print(
        "| Record | Model | Median | Worst seed | Linear ARX | Seconds a fit |\n" + "|---" * 6 + "|"
    )
    for read, recipe, seeds in CASES:
        split, started = read(folder), time.process_time()
        models = [replace(recipe, seed=seed).fit(split.train) for seed in range(seeds)]
        seconds = (time.process_time() - started) / seeds
        scores = [split.rmse(model) for model in models]
        errors = np.median(scores, axis=0), np.max(scores, axis=0), split.rmse(models[0].baseline)
        cells = (
            read.__name__,
            models[0].description,
            *map(records.figures, errors),
            f"{seconds:.1f}",
        )
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
