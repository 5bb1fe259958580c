"""Soft sensors on simulated plants of known truth: every family, with its defaults.

    python benchmarks/soft_sensors.py [--seeds N] [--first SEED] [--only NAME ...] [--drift]

Each model learns from 1500 rows of inputs, with lab values in a few random rows. Their noise is 5 %
of the output's deviation. It is then judged on new inputs, against the true output in every row.
For the observer, that output also has a bias which wanders by half its deviation over the record.
With --drift, so has the output in training.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import sysid_workbench as wb

FIRST_SEED, ROWS, NOISE, DRIFT, SETTLED = 500, 1500, 0.05, 0.5, 100


@dataclass(frozen=True)
class Plant:
    """`rates` gives the change of the states, whose last is the output, and `rest` their rest."""

    inputs: tuple[str, ...]
    n_values: int
    rates: Callable[[np.ndarray, np.ndarray], list[float]]
    rest: Callable[[np.ndarray], list[float]]
    equations: str

    def run(self, u: np.ndarray) -> np.ndarray:
        x, y = np.array(self.rest(u[0])), np.empty(len(u))
        for k, now in enumerate(u):
            y[k] = x[-1]
            x = x + self.rates(x + np.multiply(self.rates(x, now), 0.5), now)
        return y

    def record(self, rng: np.random.Generator, drift: float = 0.0) -> tuple[wb.Dataset, np.ndarray]:
        """A log that starts in mid-run, and its true output."""
        holds = (rng.integers(15, 80, 150) for _ in self.inputs)
        u = np.column_stack([np.repeat(rng.uniform(1, 5, 150), n)[: ROWS + 200] for n in holds])
        u, y = u[200:], self.run(u)[200:]
        rows, lab = rng.choice(ROWS, self.n_values, replace=False), np.full(ROWS, np.nan)
        noise, walk = NOISE * y.std() * rng.standard_normal(len(rows)), rng.standard_normal(ROWS)
        y = y + drift * y.std() * np.cumsum(walk) / ROWS**0.5
        lab[rows] = y[rows] + noise
        return wb.Dataset(u, lab, 1.0, inputs=self.inputs, outputs=["lab"], simulated=True), y


PLANTS = {
    "linear": Plant(
        ("heat", "feed"),
        38,
        lambda x, u: [(2 * u[0] - x[0]) / 30, (x[0] - u[1] - x[1]) / 10],
        lambda u: [2 * u[0], 2 * u[0] - u[1]],
        "variable heat, feed, x, lab\nconstant a, b, c, e: 0 inf\n"
        "d(x) = a*heat - b*x\nd(lab) = c*(x - lab) - e*feed",
    ),
    "tank": Plant(
        ("pump",),
        100,
        lambda x, u: [0.05 * u[0] - 0.1 * x[0] ** 0.5],
        lambda u: [u[0] ** 2 / 4],
        "variable pump, lab: 0 inf\nconstant a, b: 0 inf\nd(lab) = a*pump - b*sqrt(lab)",
    ),
}
FITS = {
    "identify": lambda data, _: wb.identify(data, "quick", progress=False, n_jobs=1).best,
    "ProcessModel": lambda data, _: wb.ProcessModel().fit(data),
    "MultiModel": lambda data, _: wb.MultiModel().fit(data),
    "NeuralModel": lambda data, _: wb.NeuralModel().fit(data),
    "FuzzyModel": lambda data, _: wb.FuzzyModel().fit(data),
    "BlockModel": lambda data, _: wb.BlockModel().fit(data),
    "StateSpaceModel": lambda data, _: wb.StateSpaceModel().fit(data),
    "StateSpaceModel(units=3)": lambda data, _: wb.StateSpaceModel(units=3).fit(data),
    "GreyBoxModel": lambda data, plant: wb.GreyBoxModel(plant.equations).fit(data),
}


def share(errors: np.ndarray, truth: np.ndarray) -> float:
    return float(100 * np.sqrt(np.mean(errors[SETTLED:] ** 2)) / truth.std())


def judged(model: wb.Model, plant: Plant, seed: int) -> list[float]:
    """Errors in %: free run, gain, step response, and under drift without and with the observer.
    Last come whether the gain's interval is finite and covers the truth, and whether it is open."""
    test, truth = plant.record(np.random.default_rng([seed, 1]))
    drifting, drifted = plant.record(np.random.default_rng([seed, 1]), DRIFT)
    middle = np.full(len(plant.inputs), 3.0)
    step = middle + 0.4 * np.outer(np.arange(300) > 0, np.eye(len(middle))[0])
    true, own = (y - y[0] for y in (plant.run(step), model.simulate(step)[:, 0]))
    nudge = 1e-6 * np.eye(len(middle))[0]
    gain = (plant.rest(middle + nudge)[-1] - plant.rest(middle)[-1]) / 1e-6
    value, low, high = model.gains(middle).iloc[0]
    run, estimate = model.simulate(test)[:, 0], model.observer().run(drifting)["lab"].to_numpy()
    return [
        share(run - truth, truth),
        100 * abs(value / gain - 1),
        100 * np.abs(own - true).max() / true[-1],
        share(run - drifted, truth),
        share(estimate - drifted, truth),
        low <= gain <= high and np.isfinite(high - low),
        np.isinf(high - low),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=FIRST_SEED)
    parser.add_argument("--only", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--drift", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    print("Median and worst, in %: free run | gain | step | under drift | with the observer")
    for label, plant in PLANTS.items():
        for name in given.only:
            rows = []
            for seed in range(given.first, given.first + given.seeds):
                train = plant.record(np.random.default_rng(seed), DRIFT * given.drift)[0]
                rows.append(judged(FITS[name](train, plant), plant, seed))
            *errors, covered, open_ended = np.transpose(rows)
            cells = (f"{np.median(each):.1f}, {each.max():.1f}" for each in errors)
            ends = f"{covered.sum():.0f} covered", f"{open_ended.sum():.0f} undetermined"
            print(label, name, *cells, *ends, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
