"""Free-run test RMSE of `identify` on the public records, with the same settings for each."""

import resource
import time

import numpy as np
import records
from joblib import Parallel, delayed

import sysid_workbench as wb

CASES = {
    "silverbox": (records.silverbox, "normal", 1),
    "tanks": (records.tanks, "normal", 5),
    "wiener-hammerstein": (records.wiener_hammerstein, "normal", 1),
    "wiener-hammerstein-thorough": (records.wiener_hammerstein, "thorough", 1),
    "drive-1": (records.drive(1), "normal", 1),
    "drive-2": (records.drive(2), "normal", 1),
    "greenhouse": (records.greenhouse, "normal", 1),
    "winding": (records.winding, "normal", 1),
    "tanks-quick": (records.tanks, "quick", 1),
}


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = records.parser(__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--seeds", type=int, help="take the median of this many, for every case")
    options = parser.parse_args()
    print(
        "| Record | Best | Best single | Linear ARX | Seconds | Single model |\n" + "|---" * 6 + "|"
    )
    for name in options.cases or CASES:
        read, effort, seeds = CASES[name]
        split, scores, seconds = read(options.folder), [], []
        for seed in range(options.seeds or seeds):
            started = time.perf_counter()
            result = wb.identify(split.train, effort, seed, progress=False)
            seconds.append(time.perf_counter() - started)
            models = result.best, result.best_single, result.best.baseline
            scores.append([split.rmse(model) for model in models])
        cells = [name, *map(records.figures, np.median(scores, axis=0)), f"{max(seconds):.0f}"]
        print("|", " | ".join([*cells, result.best_single.description]), "|", flush=True)
    peaks = [megabytes(), *Parallel(-1)(delayed(megabytes)() for _ in range(100))]
    print(f"\nThe most memory that a process held: {max(peaks):.0f} MB")


if __name__ == "__main__":
    main()
