"""Scores a commit on the simulated population and on the real records, and compares two.

    python benchmarks/judge.py run new.jsonl --data FOLDER
    python benchmarks/judge.py run old.jsonl --data FOLDER --commit 6ed4636
    python benchmarks/judge.py compare old.jsonl new.jsonl

It uses only what the manual documents. A run goes on where its file ends.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import population
import records
from joblib import Parallel, delayed

import sysid_workbench as wb

OFF = 0.25
"""A gain or a step response that is further off than this is a disaster."""
HORIZON = 10
"""How many samples ahead a plant that does not settle is predicted."""


def fit(route: str, data: wb.Dataset, seed: int):
    if route in ("quick", "normal", "thorough"):
        return wb.identify(data, route, seed, progress=False, n_jobs=1).best
    return wb.linear_baseline(data) if route == "arx" else getattr(wb, route)().fit(data)


def interval_score(low, high, truth) -> float:
    """Proper, for 95 % intervals (Gneiting & Raftery, 2007): the width, and 40 times any miss."""
    return float(np.nanmean(high - low + 40 * np.maximum(np.maximum(low - truth, truth - high), 0)))


def band(model, test: wb.Dataset, window: int) -> dict[str, float]:
    """The 95 % band's cover and score, in deviations of the outputs, up to a gap in the inputs."""
    test = test[: np.argmax(np.append(np.isnan(test.u).any(axis=1), True))]
    ends = model.interval(test, test.y[:window])
    low, high, y = (each[window:] / np.nanstd(test.y, axis=0) for each in (*ends, test.y))
    inside = ((low <= y) & (y <= high))[~np.isnan(y)]
    return {"band": inside.mean(), "band score": interval_score(low, high, y)}


def is_linear(model) -> bool:
    """Whether steps of other sizes, from other levels, give the same response in proportion."""
    u, shapes = model.channels.u, []
    for level, share in ((0.1, 0.8), (0.7, -0.2)):
        response = model.step_response(u.across(level), share * (u.high - u.low), 300)
        shapes.append((response.y - response.rest[:, None]) / share)
    return bool(np.abs(shapes[0] - shapes[1]).max() < 1e-4 * np.abs(shapes[0]).max() + 1e-12)


def against_truth(case: population.Case, step: Callable, gains: Callable) -> dict[str, float]:
    """`step(u, size, n)` and `gains(u)` are the estimator's. Errors are shares of the output's
    largest response to a step through half of an input's range."""
    low, high = np.quantile(case.u, [0.0, 1.0], axis=0)
    start, size, n = low + (high - low) / 4, (high - low) / 2, case.horizon
    truth = case.plant.step(start, size, n)
    largest = np.abs(truth).max(axis=(0, 2))[:, None]
    errors = np.sqrt(np.mean((step(start, size, n) - truth) ** 2, axis=0)) / largest
    found = {"step": np.nan_to_num(errors, nan=np.inf).max()}
    smooth = case.plant.curve not in ("dead zone", "backlash")
    if case.plant.shape in population.SHAPES and smooth:
        middle = (low + high) / 2
        true = case.plant.step(middle, 1e-4 * size, int(100 * case.plant.tau))[-1] * 1e4
        unit = np.abs(true).max(axis=1, keepdims=True)
        value, least, most = (np.reshape(g, true.shape) * size / unit for g in gains(middle))
        true = true / unit
        found["gain"] = np.nan_to_num(np.abs(value - true), nan=np.inf).max()
        found["covered"] = np.mean((least <= true + 1e-9) & (true - 1e-9 <= most))
        found["width"] = np.max(most - least)
        found["gain score"] = interval_score(least, most, true)
    return found


def simulated(group: str, seed: int, route: str) -> dict[str, float]:
    case = population.draw(seed, group == "simple")
    found = {"axes": case.axes}
    started = time.process_time()
    if ":" in route:  # Another tool, as module:function. It is given u and y.
        module, name = route.split(":")
        step, gains = getattr(importlib.import_module(module), name)(case.u, case.y)
        found["seconds"] = time.process_time() - started
        return found | against_truth(case, step, gains)
    model = fit(route, wb.Dataset(case.u, case.y, simulated=True), seed)
    found |= {"seconds": time.process_time() - started, "model": model.description}

    def step(u, size, n):
        response = model.step_response(u, size, n)
        return response.y[:n] - response.rest[:, None]

    fresh = wb.Dataset(case.fresh_u, case.fresh_y, simulated=True)
    found |= attempted(against_truth, case, step, lambda u: model.gains(u).to_numpy().T[:3])
    if case.plant.shape != "unstable":
        found |= attempted(band, model, fresh, min(20, len(fresh) // 5))
        found |= attempted(lambda: {"nonlinear": not is_linear(model)})
    return found


def real(name: str, seed: int, route: str, folder: Path) -> dict[str, float]:
    split, started = records.RECORDS[name](folder), time.process_time()
    model = fit(route, split.train, seed)
    found = {"seconds": time.process_time() - started, "model": model.description}
    test, window = split.tests[0], split.window

    def share(estimates) -> float:
        """The RMSE over the deviation; for several outputs, the geometric mean."""
        rmse = np.sqrt(np.nanmean((estimates - test.y) ** 2, axis=0))
        return float(np.exp(np.mean(np.log(rmse / np.nanstd(test.y, axis=0)))))

    found |= attempted(lambda: {"free run": share(model.free_run(test, window))})
    found |= attempted(lambda: {"rmse": split.rmse(model).tolist()})
    found |= attempted(lambda: {"prediction": share(model.predict(test, HORIZON, window))})
    found["error"] = found.get("free run" if split.settles else "prediction", np.inf)
    return found | attempted(band, model, test, window)


def attempted(measure: Callable[..., dict], *arguments) -> dict:
    """A failure is a result: it counts as a disaster, and its message is kept."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return measure(*arguments)
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"[:200]}


def scored(group: str, record: str, seed: int, route: str, folder: Path) -> dict:
    job = (
        (real, record, seed, route, folder) if group == "real" else (simulated, group, seed, route)
    )
    return {"group": group, "record": record, "seed": seed, "route": route} | attempted(*job)


def run(options: argparse.Namespace) -> None:
    first, jobs = options.first, []
    for route in options.routes:
        for group in ("simple", "other"):
            seeds = range(first, first + getattr(options, group))
            jobs += [(group, str(seed), seed, route) for seed in seeds]
        for name in (options.records or records.RECORDS) if options.data else ():
            jobs += [("real", name, first + i, route) for i in range(options.seeds)]
    with options.file.open("a+") as file:
        file.seek(0)
        done = {tuple(json.loads(line).values())[:4] for line in file.read().splitlines() if line}
        work = (delayed(scored)(*job, options.data) for job in jobs if job not in done)
        for row in Parallel(options.jobs, return_as="generator_unordered")(work):
            print(json.dumps(row, default=float), file=file, flush=True)


def run_at(commit: str) -> None:
    """The same command, on the packages as they stood at that commit."""
    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "-C", Path(__file__).parents[1], "archive", commit, "workbench", "plugins"]
        subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(git), check=True)
        paths = [f"{folder}/workbench", f"{folder}/plugins", os.environ.get("PYTHONPATH", "")]
        at = sys.argv.index("--commit")
        command = [sys.executable, *sys.argv[:at], *sys.argv[at + 2 :]]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)}, check=True)


def read(file: Path) -> pd.DataFrame:
    table = pd.DataFrame(map(json.loads, file.read_text().splitlines()))
    needed = ("step", "gain", "covered", "width", "gain score", "band", "band score", "nonlinear")
    table = table.reindex(columns=list(dict.fromkeys([*table, *needed, "error"])))
    table["disaster"] = ~(table["step"] <= OFF) | (table["gain"] > OFF)
    return table.fillna({"step": np.inf, "error": np.inf})


def summary(rows: pd.DataFrame) -> pd.Series:
    linear = rows[[isinstance(axes, dict) and axes["curve"] == "none" for axes in rows["axes"]]]
    percent = {
        "disasters": rows["disaster"].mean(),
        "step error, median": rows["step"].median(),
        "step error, 90th percentile": rows["step"].quantile(0.9, "lower"),
        "gain error, median": rows["gain"].median(),
        "gains covered": rows["covered"].mean(),
        "intervals wider than the gain": (rows["width"].dropna() > 1).mean(),
        "interval's width, median": rows["width"].median(),
        "interval score, median": rows["gain score"].median(),
        "linear plants with a nonlinear model": linear["nonlinear"].astype(float).mean(),
        "band's cover, mean": rows["band"].mean(),
        "bands that hold under 70 %": (rows["band"].dropna() < 0.7).mean(),
        "band's score, median": rows["band score"].median(),
    }
    figures = {f"{name}, %": 100 * value for name, value in percent.items()}
    return pd.Series({"records": len(rows), **figures, "seconds, mean": rows["seconds"].mean()})


def compare(files: list[Path]) -> None:
    table = pd.concat([read(file).assign(file=file.stem) for file in files], ignore_index=True)
    table["who"] = table["file"] + " " + table["route"]
    pd.set_option("display.width", 250, "display.float_format", "{:.3g}".format)
    for group, rows in table[table["group"] != "real"].groupby("group"):
        shared = rows.groupby("record")["who"].transform("nunique") == rows["who"].nunique()
        by_who = {who: summary(own) for who, own in rows[shared].groupby("who", sort=False)}
        print(f"\nSimulated, {group}:\n{pd.DataFrame(by_who).to_string()}")
        failed = rows[shared].pivot(index="seed", columns="who", values="disaster")
        for who in failed:
            print(f"Disasters of {who}: {failed.index[failed[who]].tolist()}")
    rows = table[table["group"] == "real"]
    titles = {
        "error": f"Error over the deviation: free run, or {HORIZON}-step prediction if unsettled",
        "band": "Share of the test inside the 95 % band",
        "band score": "The band's interval score",
        "seconds": "Processor seconds",
    }
    for column, title in titles.items() if len(rows) else ():
        middle = rows.groupby(["record", "who"], sort=False)[column].median().unstack(sort=False)
        print(f"\n{title}; median of the seeds:\n{middle.to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compare").add_argument("files", type=Path, nargs="+")
    one = commands.add_parser("run")
    one.add_argument("file", type=Path)
    one.add_argument("--commit", help="by default, the packages that are installed")
    one.add_argument("--routes", nargs="+", default=["quick"], help="efforts, recipes or arx")
    one.add_argument("--simple", type=int, default=120, help="how many such simulated records")
    one.add_argument("--other", type=int, default=80, help="how many of the others")
    one.add_argument("--data", type=Path, help="the folder of the real records")
    one.add_argument("--records", nargs="+", help="by default, all of them")
    one.add_argument("--seeds", type=int, default=1, help="how many for each real record")
    one.add_argument("--first", type=int, default=0, help="the first seed")
    one.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if options.command == "compare":
        compare(options.files)
    elif options.commit:
        run_at(options.commit)
    else:
        run(options)


if __name__ == "__main__":
    main()
