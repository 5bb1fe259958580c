"""Free-run test RMSE of `identify` on the public records, with the same settings for each."""

import time

import numpy as np
import records

import sysid_workbench as wb

SEEDS = {
    "Cascaded tanks": 10,
    "Drive 1": 5,
    "Drive 2": 5,
    "Silverbox": 5,
    "Wiener-Hammerstein": 5,
    "Greenhouse": 5,
    "Winding": 5,
}
FIRST_SEED = 100


def main() -> None:
    parser = records.parser(__doc__)
    parser.add_argument("records", nargs="*", default=list(SEEDS), help="by default, those listed")
    parser.add_argument("--seeds", type=int, help="how many, for every record")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Record | Seeds | Best, median | Worst | Best single | Linear ARX | Seconds |")
    print("|---" * 7 + "|")
    for name in options.records:
        split, scores, seconds = records.RECORDS[name](options.folder), [], []
        for seed in FIRST_SEED + np.arange(options.seeds or SEEDS.get(name, 5)):
            started = time.perf_counter()
            result = wb.identify(
                split.train, options.effort, seed, progress=False, n_jobs=options.jobs
            )
            seconds.append(time.perf_counter() - started)
            models = result.best, result.best_single, result.best.baseline
            scores.append([split.rmse(model) for model in models])
        best, single, arx = np.median(scores, axis=0)
        errors = map(records.figures, (best, np.max(scores, axis=0)[0], single, arx))
        cells = name, str(len(scores)), *errors, f"{np.median(seconds):.0f}"
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
