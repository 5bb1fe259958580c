"""Reviews of loops from their history, against the truth.

python benchmarks/history.py simulated [--seeds 30] [--first 1000]
python benchmarks/history.py real FOLDER      # the loops of Xue, Shang, Huang & Huang
python benchmarks/history.py month FILE.csv   # writes that file if it is missing
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sysid_workbench as wb


def true_peak(tuning, truth, step=10.0):
    """Ms on the true plant, or infinity if that loop is unstable."""
    keep, delay = np.exp(-step / truth["tau"]), round(truth["theta"] / step)
    above = np.append(np.zeros(delay + 1), truth["K"] * (1 - keep))
    _, of_y, own = tuning.polynomials(step)
    closed, open_loop = np.convolve(above, of_y), np.convolve([1, -keep], own)
    closed[: len(open_loop)] += open_loop
    shift = np.exp(-1j * np.geomspace(1e-4, np.pi, 2000))
    peak = np.abs(np.polyval(open_loop[::-1], shift) / np.polyval(closed[::-1], shift)).max()
    return peak if np.abs(np.roots(closed)).max() < 1 else np.inf


def judged(review, truth):
    row = {"valve": "sticky" if truth["band"] else "free", "sticks": review.sticks}
    row["model"] = review.model is not None
    if review.process is not None:
        for name in ("K", "tau", "theta"):
            value, low, high = review.process.reindex([name]).iloc[0]
            row[f"{name} error"] = np.nan_to_num(abs(value / truth[name] - 1), nan=np.inf)
            row[f"{name} covered"] = low <= truth[name] <= high
    if review.tuning:
        row |= {f"{n} error": abs(getattr(review.tuning, n) / truth[n] - 1) for n in ("Kc", "Ti")}
    if review.stiction and truth["band"]:
        row["band error"] = abs(review.stiction.band / truth["band"] - 1)
        row["band covered"] = review.stiction.low <= truth["band"] <= review.stiction.high
    return row | {"Ms": true_peak(review.proposed, truth) if review.proposed else np.nan}


def simulated(options):
    rows = {}
    for seed in range(options.first, options.first + options.seeds):
        export = wb.examples.history(seed=seed)
        reviews = wb.review_loops(export, progress=False, n_jobs=options.jobs)
        assert not reviews.failures, reviews.failures
        rows |= {(seed, n): judged(reviews[n], t) for n, t in export.attrs["truth"].items()}
    table = pd.DataFrame.from_dict(rows, orient="index")
    if options.out:
        table.to_csv(options.out)
    for valve, own in table.groupby("valve"):
        own = own.drop(columns="valve").astype(float).dropna(axis=1, how="all")
        print(f"\n{len(own)} simulated loops with a {valve} valve")
        print(own.agg(["count", "mean", "median", "max"]).T.round(3))


def real(options):
    labels = pd.read_csv(options.path / "labels.csv", index_col="file")["sticks"]
    with warnings.catch_warnings(action="ignore"):
        columns = {"inputs": "MV", "outputs": "PV", "setpoints": "SV", "mode": "MODE"}
        loops = {name: wb.read(options.path / name, **columns) for name in labels.index}
    reviews = wb.review_loops(loops, n_jobs=options.jobs)
    table = reviews.table.assign(label=labels)
    table["sticks"] = pd.Series({name: int(each.sticks) for name, each in reviews.items()})
    table["may"] = pd.Series({n: int("may stick" in str(r)) for n, r in reviews.items()})
    shown = ["label", "sticks", "may", "finding", "stiction", "K", "rate", "tau", "theta"]
    print(table.filter(shown).sort_index().to_string(na_rep="", float_format="{:.3g}".format))
    print(pd.crosstab(table["label"], table["sticks"]))


def month(options):
    if not options.path.exists():
        wb.examples.history(loops=50, days=30, seed=1000).to_csv(options.path, index=False)
        return print("Written. Run it again to time the review.")
    start = time.perf_counter()
    reviews = wb.review_loops(options.path, n_jobs=options.jobs)
    print(reviews.table["finding"].value_counts())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return print(f"{time.perf_counter() - start:.0f} s; {memory:.2f} GB at most, without workers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["simulated", "real", "month"])
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--out", type=Path, help="a CSV file for the figures of each loop")
    for flag, default in (("--seeds", 30), ("--first", 1000), ("--jobs", -1)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    {"simulated": simulated, "real": real, "month": month}[options.which](options)
