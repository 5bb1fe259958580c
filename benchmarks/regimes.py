"""Local models against a simulated plant's own linearisation, and the count of local models.

python benchmarks/regimes.py [FIRST_SEED] [SEEDS]
"""

import sys
import warnings

import numpy as np
import orders

import sysid_workbench as wb

DELAY = 3


def tank(seed, n=1500, noise=0.05):
    """A tank that drains by the root of its level, behind a pipe: h' = (u - √h) / 4.

    Returns the data, with sensor noise of this share of the level's deviation.
    """
    u = wb.signals.pulses(n, 1.0, 3.0, width=(15, 60), seed=seed).ravel()
    h = np.full(n, u[0] ** 2)
    for k in range(DELAY, n):
        h[k] = h[k - 1] + (u[k - DELAY] - np.sqrt(h[k - 1])) / 4
    return wb.Dataset(u, h + noise * h.std() * np.random.default_rng(seed).standard_normal(n))


def linearisation(level):
    """The gain and the time constant at this level."""
    return np.array([2 * np.sqrt(level), -1 / np.log(1 - 1 / (8 * np.sqrt(level)))])


def readings(seed, **settings):
    """The worst relative error of gain and time constant, the share of their intervals that hold
    the truth, the worst error of the dead time, and the RMSE in free run on fresh exact data."""
    recipe = wb.MultiModel(na=1, nb=1, nk=DELAY, n_models=3, index_on=["y[k-1]"], **settings)
    model = recipe.fit(tank(seed))
    table = model.regime_table()
    truth, found = linearisation(table.ranges["mean"].to_numpy()), table.dynamics
    value, low, high = (found[["K" + e, "tau" + e]].to_numpy().T for e in ("", " low", " high"))
    return [
        *100 * np.nan_to_num(np.abs(value / truth - 1), nan=np.inf).max(axis=1),
        100 * np.mean((low <= truth) & (truth <= high)),
        np.abs(found["theta"] - (DELAY - 1)).max(),
        model.score(tank(seed + 10_000, noise=0.0)).free_run.rmse[0],
    ]


def counts(seed, rule):
    """On a linear plant and on the two tanks, and the latter's RMSE in free run on test data."""
    linear = orders.record(2, np.random.default_rng(seed), hold=10, noise="coloured")
    train, test = wb.examples.tanks.experiment(seed)
    recipe = wb.MultiModel(n_models=rule)
    model = recipe.fit(train)
    return recipe.fit(linear).n_models, model.n_models, model.score(test).free_run.rmse[0]


def show(name, rows):
    ends = zip(np.median(rows, axis=0), np.min(rows, axis=0), np.max(rows, axis=0), strict=True)
    print(f"{name:20}", *(f"{m:.3g} ({a:.3g} to {b:.3g})" for m, a, b in ends), sep=" | ")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    given = [int(text) for text in sys.argv[1:3]]
    first, n_seeds = given + [1000, 10][len(given) :]
    seeds = range(first, first + n_seeds)
    print("Median (least to most): gain %, time constant %, covered %, dead time, free-run RMSE")
    for validity in ("membership", "gaussian", "softmax"):
        for fitting in ("joint", "local"):
            rows = [readings(seed, validity=validity, fitting=fitting) for seed in seeds]
            show(f"{validity}, {fitting}", rows)
    print("Count on a linear plant, count on the tanks, free-run RMSE on the tanks")
    for rule in ("auto", "count", "aic"):
        show(rule, [counts(seed, rule) for seed in seeds])
