"""Elfelly, Dieulot & Borne (2008): the Kohonen multimodel."""

from dataclasses import replace
from statistics import median, mode

import numpy as np
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.arrays import Array
from sysid_workbench.reproduce.table import Cell, Claim, Table

VALIDITIES = ("simple", "reinforced")
EXAMPLES = {
    "Example 1": (wb.examples.elfelly_1, ("y[k]", "y[k-1]")),
    "Example 2": (wb.examples.elfelly_2, ("y[k]", "y[k-1]", "u[k-1]")),
}
# The paper's equations (22) to (24) and (27): coefficients of y[k-1], …, then of u[k-1], ….
PRINTED = (
    (0.43246, 0.45748, 0.058303, 0.052302),
    (0.68802, 0.24025, 0.072128, -0.023815, 0.0013593, 0.031481),
    (0.64023, 0.37958, 0.12995, -0.014359),
)
PRINTED_GLOBAL = (0.55726, 0.42595, 0.03601, 0.0035236)
LINEAR_PLANTS = (
    ([0, 0.5], [0.8]),
    ([0, 1, 0.5], np.roots([1, -1.5, 0.7])),
    ([0, 1, 0.5, 0.3], [0.6 + 0.5j, 0.6 - 0.5j, -0.5]),
    ([0, 1, 0.5, 0.3, 0.2], [0.7 + 0.5j, 0.7 - 0.5j, -0.4 + 0.6j, -0.4 - 0.6j]),
)


def tables(seeds: int) -> list[Table]:
    return [validities(), orders(5 * seeds), regimes(seeds), errors(seeds)]


def recipe(example: str, seed: int = 0) -> wb.MultiModel:
    """The paper's method: three Kohonen clusters, and a linear model of order 2 by RLS on each."""
    return wb.MultiModel(
        nk=1,
        noise="none",
        robust=False,
        clusterer="som",
        cluster_on=EXAMPLES[example][1],
        local_model=wb.plugin("local_model", "linear", constant=False),
        validity="simple",
        structure="narx",
        trainer=wb.trainer("rls", covariance=1e4),
        seed=seed,
    )


def validities() -> Table:
    rows = []
    for residuals in ([1], [0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]):
        xi = np.array([residuals], dtype=float)
        weights = [wb.plugin("validity", name).weights(xi, None)[0].round(9) for name in VALIDITIES]
        rows.append([", ".join(f"{v:.3g}" for v in values) for values in (residuals, *weights)])
    method = "The weights that the paper's equations (5) to (9) give to these residuals."
    return Table("Residual validities", method, ("Residuals", "Simple", "Reinforced"), rows)


def orders(seeds: int, criteria: bool = True) -> Table:
    estimators = {
        "RDI, the paper's rule": wb.plugin("order_estimator", "rdi", rule="rise"),
        "RDI, significance": "rdi",
    }
    if criteria:
        arx = wb.plugin("order_estimator", "bic", noise="equation")
        estimators |= {"AIC": "aic", "BIC": "bic", "BIC of ARX": arx}
    right = np.zeros((len(LINEAR_PLANTS), len(estimators)))
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        for i, (numerator, poles) in enumerate(LINEAR_PLANTS):
            u = rng.uniform(-1, 1, 1000)
            y = lfilter(numerator, np.poly(poles).real, u)
            data = wb.Dataset(u, y + 0.1 * y.std() * rng.standard_normal(1000))
            for j, estimator in enumerate(estimators.values()):
                curves = wb.MultiModel(nk=1, order_estimator=estimator, order_for="record").orders(
                    data
                )
                right[i, j] += curves[0].order == i + 1
    shares = 100 * right / seeds
    return Table(
        "Order estimators",
        f"The percentage of {seeds} simulated records on which the order is found: linear plants, "
        "1000 samples of white input, white output noise at 20 dB, orders up to 5.",
        ("Order", *estimators),
        [[str(i + 1), *row] for i, row in enumerate(shares.tolist())],
        [
            Claim(
                "The first sharp rise of the determinant ratio marks the order.",
                bool(shares[:, 0].min() >= 90),
                f"It is right on {shares[:, 0].min():.0f} % of records for the hardest plant; the "
                f"significance rule, our default, on {shares[:, 1].min():.0f} %.",
            )
        ],
    )


def regimes(seeds: int) -> Table:
    rows: list[list[Cell]] = []
    for example, printed in (("Example 1", "2, 2, 2"), ("Example 2", "2, 2, 3")):
        counts, found = [], []
        for seed in range(seeds):
            train, method = EXAMPLES[example][0].experiment(seed)[0], recipe(example, seed)
            counts.append(replace(method, n_models="count").regimes(train).n_clusters)
            curves = replace(method, order_estimator="rdi").orders(train)
            found.append(", ".join(sorted(str(curve.order) for curve in curves)))
        rows.append([example, 3, mode(counts), printed, mode(found)])
    return Table(
        "Kohonen multimodel: clusters and orders",
        f"The most frequent result on {seeds} simulated records. Orders are by RDI on 3 clusters.",
        ("Case", "Paper's clusters", "Our clusters", "Paper's orders", "Our orders"),
        rows,
        [
            Claim(f"{row[0]}: the {what} are as printed.", row[at] == row[at + 1])
            for row in rows
            for what, at in (("clusters", 1), ("orders", 3))
        ],
    )


def errors(seeds: int) -> Table:
    cases = {
        "Example 1, parallel": _refitted("Example 1", "parallel", seeds),
        "Example 1, narx": _refitted("Example 1", "narx", seeds),
        "Example 2, printed models, parallel": _printed(),
        "Example 2, refitted, narx": _refitted("Example 2", "narx", seeds),
    }
    claims = []
    for case, (simple, reinforced, single, *_) in cases.items():
        if case.startswith("Example 1"):
            claims.append(Claim(f"{case}: reinforced validities do better.", reinforced < simple))
        else:
            claims.append(Claim(f"{case}: simple validities do better.", simple < reinforced))
            claims.append(Claim(f"{case}: they beat one global model.", simple < single))
    return Table(
        "Kohonen multimodel: validation",
        f"RMSE on simulated data, median of {seeds} records; the paper gives plots and no figures. "
        "Each is a 1-step prediction, weighted by the previous sample's residuals, except that one "
        "global model in parallel is a free run. The last two columns weight by the same sample's "
        "residuals, as the paper does: that is a reconstruction, not a prediction. The paper omits "
        "its protocol, and ours was chosen to fit its plots.",
        ("Case", "Simple", "Reinforced", "Global", "Same-sample simple", "Same-sample reinforced"),
        [[case, *figures] for case, figures in cases.items()],
        claims,
    )


def same_sample(model: wb.Model, data: wb.Dataset) -> Array:
    """The paper's form of the output, weighted by the residuals of the very sample it estimates.

    It reads the value that it claims to predict, so it is only a reconstruction.
    """
    estimates = model.local_outputs(data)
    residuals = np.abs(data.y[:, None] - estimates).sum(axis=2)
    assert isinstance(model.recipe, wb.MultiModel)
    weights = model.recipe.validity.weights(residuals, None)
    return np.asarray(np.einsum("ki,kij->kj", weights, estimates))


def _refitted(example: str, structure: str, seeds: int) -> list[float]:
    figures = []
    for seed in range(seeds):
        train, test = EXAMPLES[example][0].experiment(seed)
        method = replace(recipe(example, seed), structure=structure)
        models = [replace(method, validity=name).fit(train) for name in VALIDITIES]
        figures.append(_figures(models, replace(method, n_models=1).fit(train), test))
    return [median(column) for column in zip(*figures, strict=True)]


def _printed() -> list[float]:
    method = replace(recipe("Example 2"), structure="parallel")
    models = [
        replace(method, validity=name).from_coefficients(PRINTED, orders=(2, 3, 2))
        for name in VALIDITIES
    ]
    test = wb.examples.elfelly_2.validations()[0]
    return _figures(models, method.from_coefficients([PRINTED_GLOBAL]), test)


def _figures(models: list[wb.Model], single: wb.Model, test: wb.Dataset) -> list[float]:
    outputs = [model.predict(test) for model in (*models, single)]
    outputs += [same_sample(model, test) for model in models]
    return [float(np.sqrt(np.nanmean((y - test.y) ** 2))) for y in outputs]
