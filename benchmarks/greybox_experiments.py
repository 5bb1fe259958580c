"""What a grey box gains from being told about its experiments, on simulated plants.

    python benchmarks/greybox_experiments.py [cell] [tank]

Each line gives the median and the worst of ten seeds. Every RMSE is that of a free run on new
inputs, against the output without noise.
"""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable

import numpy as np

import sysid_workbench as wb

SEEDS = range(100, 110)
CELL = """
    variable current, volts
    variable soc: 0 1
    constant capacity, slope, R: 0 inf
    d(soc) = -current/capacity
    volts = 3 + slope*soc - R*current
"""
KNOWN = CELL + "initial soc = 0.95"
TANK = "variable pump, level: 0 inf\nconstant a, b: 0 inf\nd(level) = a*pump - b*"


def discharge(rng, start: float, resistance: float) -> wb.Dataset:
    current = np.repeat(rng.uniform(0, 2, 20), 10)
    soc = start - (np.cumsum(current) - current) / 400
    volts = 3 + 1.2 * soc - resistance * current + rng.normal(0, 0.005, 200)
    return wb.Dataset(current, volts, 1.0, inputs=["current"], outputs=["volts"], simulated=True)


def filling(pump, rng, b: float = 0.4, noise: float = 0.05) -> wb.Dataset:
    level = np.full(len(pump), 4.0)
    for k in range(1, len(pump)):
        level[k] = level[k - 1]
        for _ in range(100):
            level[k] += (0.8 * pump[k - 1] - b * np.sqrt(level[k])) / 100
    level += rng.normal(0, noise, len(pump))
    return wb.Dataset(pump, level, 1.0, inputs=["pump"], outputs=["level"], held=True)


def percent(model: wb.Model, name: str, truth: float) -> float:
    return 100 * abs(model.values()[name] / truth - 1)


def cell(rng) -> dict[str, float]:
    data, (*own, new) = discharge(rng, 0.95, 0.05), 0.05 * np.exp(rng.normal(0, 0.25, 5))
    free, known = (wb.GreyBoxModel(text).fit(data) for text in (CELL, KNOWN))
    runs, later = [discharge(rng, 0.95, each) for each in own], discharge(rng, 0.8, new)
    shared, varied = (wb.GreyBoxModel(KNOWN, per_experiment=n).fit(runs) for n in (None, "R"))
    return {
        "capacity, start fitted, %": percent(free, "capacity", 400),
        "capacity, start known, %": percent(known, "capacity", 400),
        "worst R of four, shared, %": max(percent(shared, "R", each) for each in own),
        "worst R of four, per experiment, %": max(
            percent(varied.for_experiment(i), "R", each) for i, each in enumerate(own, 1)
        ),
        "R of a fifth, before an update, %": percent(varied, "R", new),
        "R of a fifth, all updated, %": percent(varied.update(later), "R", new),
        "R of a fifth, only R updated, %": percent(varied.update(later, only="R"), "R", new),
    }


def tank(rng) -> dict[str, float]:
    pumps = np.repeat(rng.uniform(0.4, 2, (2, 20)), 20, axis=1)
    train, test, found = filling(pumps[0], rng), filling(pumps[1], rng, noise=0), {}
    model = wb.GreyBoxModel(TANK + "sqrt(level)").fit(train)
    steady, clogged = filling(np.ones(600), rng, 0.32)[200:], filling(pumps[1], rng, 0.32, 0)
    for only in (None, "b"):
        updated = model.update(steady, 0.98, only)
        found[f"clogged, only={only}: b, %"] = percent(updated, "b", 0.32)
        found[f"clogged, only={only}: RMSE"] = updated.score(clogged).free_run.rmse[0]
    for law in ("", "sqrt(level)", "level"):
        started, equations = time.process_time(), TANK + law if law else None
        result = wb.identify(train, "quick", progress=False, n_jobs=1, equations=equations)
        found[f"identify, {law or 'no equations'}: seconds"] = time.process_time() - started
        found[f"identify, {law or 'no equations'}: RMSE"] = result.best.score(test).free_run.rmse[0]
        if law:
            found[f"identify, {law}: chosen"] = float(result.best is result.grey_box)
    return found


def report(plant: Callable[[np.random.Generator], dict[str, float]]) -> None:
    table = defaultdict(list)
    for seed in SEEDS:
        for name, value in plant(np.random.default_rng(seed)).items():
            table[name].append(value)
    for name, values in table.items():
        figures = f"{np.median(values):.3g}; {max(values):.3g}"
        print(f"{name}: {f'{sum(values):g} of {len(values)}' if 'chosen' in name else figures}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    for name in sys.argv[1:] or ["cell", "tank"]:
        report({"cell": cell, "tank": tank}[name])
