"""Thiaw, Madani, Malti & Sow (2007): recurrent multimodels against a perceptron."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import sysid_workbench as wb
from sysid_workbench.reproduce.table import Cell, Claim, Table

Experiment = Callable[[int], tuple[wb.Dataset, wb.Dataset]]


class Result(NamedTuple):
    validation: float
    training: float
    aic: float
    seconds: float
    n_models: float


def tables(seeds: int) -> list[Table]:
    plant = _table(
        "Recurrent multimodel: two-input plant",
        "Free-run RMSE of NOE models on simulated data.",
        wb.examples.thiaw_1.experiment,
        {"structure": "noe", "na": 1, "nb": 1},
        ["u1[k-1]", "u2[k-1]"],
        {(1, 7): 0.010, (2, 3): 0.007},
        0.006,
        seeds,
    )
    furnace = _table(
        "Recurrent multimodel: gas furnace",
        "RMSE of the 1-step prediction of NARMAX models on real data, after 192 training samples.",
        lambda seed: wb.examples.gas_furnace().split(192),
        {"structure": "narmax", "na": 3, "nb": 3, "ne": 1},
        ["u[k-1]", "y[k-1]"],
        {(1, 6): 0.55, (2, 2): 0.63},
        0.58,
        seeds,
    )
    return [plant, furnace]


def _table(
    title: str,
    method: str,
    experiment: Experiment,
    shape: dict[str, Any],
    index: list[str],
    printed: dict[tuple[int, int], float],
    printed_perceptron: float,
    seeds: int,
) -> Table:
    shape = {**shape, "nk": 1, "noise": "none", "robust": False}
    measure = partial(_measure, experiment, seeds, shape["structure"] == "noe")
    rows: list[list[Cell]] = []
    results, claims = [], []
    for (degree, n), paper in printed.items():
        terms = wb.plugin("local_model", "polynomial", degree=degree)
        recipe = wb.MultiModel(
            **shape, n_models=n, local_model=terms, index_on=index, trainer="rls"
        )
        result, grown = measure(recipe), measure(replace(recipe, n_models="aic"))
        rows.append([f"Degree {degree}, {n} models", paper, *result[:4]])
        rows.append([f"Degree {degree}, {grown.n_models:g} by AIC", None, *grown[:4]])
        results.append(result)
        claims += [
            Claim(f"Degree {degree} reaches {paper}.", result.validation <= paper),
            Claim(f"AIC stops at {n} models of degree {degree}.", grown.n_models == n),
        ]
    network = wb.NeuralModel(**shape, layers=(3,), restarts=1)
    perceptron = measure(replace(network, trainer="adaptive_step", hold_back=0.0))
    rows.append(["Perceptron", printed_perceptron, *perceptron[:4]])
    quick = measure(network)
    rows.append(["Perceptron by LM", None, *quick[:4]])
    linear = measure(replace(wb.MultiModel(**shape), structure="narx", n_models=1))
    rows.append(["Linear ARX", None, *linear[:4]])
    ratios = sorted(perceptron.seconds / result.seconds for result in results)
    claims += [
        Claim(
            "The multimodels train at least 12 times faster than the perceptron.",
            ratios[0] >= 12,
            f"They are {ratios[0]:.0f} to {ratios[-1]:.0f} times faster, but a perceptron trained "
            f"by LM takes {quick.seconds / perceptron.seconds:.0%} of that perceptron's time.",
        ),
        Claim(
            "A multimodel beats linear ARX, which the paper does not try.",
            min(result.validation for result in results) < linear.validation,
            f"Linear ARX scores {linear.validation:.3g}.",
        ),
    ]
    method += (
        f" Medians of {seeds} seeds. Multimodels learn by one pass of RLS, and the perceptron, of "
        "three tanh units, by 3000 epochs of back-propagation through time with an adaptive step. "
        "The paper omits parts of its protocol, and ours was chosen to fit its figures."
    )
    columns = ("Model", "Paper", "Validation", "Training", "AIC", "Seconds")
    return Table(title, method, columns, rows, claims)


def _measure(
    experiment: Experiment, seeds: int, free_run: bool, recipe: wb.MultiModel | wb.NeuralModel
) -> Result:
    results = []
    for seed in range(seeds):
        train, test = experiment(seed)
        started = time.process_time()
        model = replace(recipe, seed=seed).fit(train)
        seconds = time.process_time() - started
        score = model.score(test)
        errors = score.free_run if free_run else score.one_step
        assert errors and model.training
        results.append((errors.rmse[0], model.training.rmse[0], model.aic, seconds, model.n_models))
    return Result(*(float(median(column)) for column in zip(*results, strict=True)))
