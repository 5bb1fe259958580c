"""Recipes with no settings beside linear ARX, and their intervals, on the public records."""

import time

import numpy as np
import records
from joblib import Parallel, delayed

import sysid_workbench as wb

RECIPES = {"multimodel": wb.MultiModel(), "neural": wb.NeuralModel(), "fuzzy": wb.FuzzyModel()}


def covered(model: wb.Model | wb.Committee, split: records.Split) -> float:
    """The share of the test samples inside the 95 % interval, up to any gap in the inputs."""
    inside = []
    for test in split.tests:
        whole = test[: np.argmax(np.append(np.isnan(test.u).any(axis=1), True))]
        low, high = model.interval(whole, whole.y[: split.window])
        known = ~np.isnan(whole.y[split.window :])
        inside += ((low <= whole.y) & (whole.y <= high))[split.window :][known].tolist()
    return float(np.mean(inside))


def row(name: str, split: records.Split, kinds: list[str]) -> tuple[str, list[float]]:
    records.quieten()
    arx, cells, shares = split.rmse(wb.linear_baseline(split.train)), [], []
    for kind in kinds:
        started = time.process_time()
        if kind == "identify":
            model = wb.identify(split.train, "quick", progress=False, n_jobs=1).best
        else:
            model = RECIPES[kind].fit(split.train)
        seconds = time.process_time() - started
        try:
            shares.append(100 * covered(model, split))
        except wb.WorkbenchError:  # It diverged.
            shares.append(0.0)
        ratios = " / ".join(f"{ratio:.2f}" for ratio in split.rmse(model) / arx)
        cells.append(f"{ratios}; {shares[-1]:.0f} %; {seconds:.0f} s")
    return f"| {name} | {records.figures(arx)} | {' | '.join(cells)} |", shares


def main() -> None:
    parser = records.parser(__doc__)
    parser.add_argument("--records", nargs="+", default=list(records.RECORDS))
    parser.add_argument("--kinds", nargs="+", default=[*RECIPES, "identify"])
    options = parser.parse_args()
    print(
        "Each cell: free-run test RMSE over that of linear ARX; samples covered; processor time.\n"
    )
    print(f"| Record | Linear ARX | {' | '.join(options.kinds)} |")
    print("|---" * (2 + len(options.kinds)) + "|")
    jobs = (
        delayed(row)(name, records.RECORDS[name](options.folder), options.kinds)
        for name in options.records
    )
    shares = []
    for line, own in Parallel(n_jobs=-1, return_as="generator")(jobs):
        print(line, flush=True)
        shares.append(own)
    medians = " | ".join(f"{share:.0f} %" for share in np.median(shares, axis=0))
    print(f"| Median covered | | {medians} |")


if __name__ == "__main__":
    main()
