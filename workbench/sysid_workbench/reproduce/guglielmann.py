"""Guglielmann & Ironi: fuzzy rules from qualitative simulation, on thiamine kinetics."""

from typing import Any

import numpy as np

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.arrays import Array
from sysid_workbench.reproduce.table import Cell, Claim, Table

MEMBERSHIPS = {"Th": ((0, 30, 60, 90), 18), "ThPP": ((0, 80, 160, 240), 48)}
THRESHOLDS = {"Th*": 60.0, "ThPP*": 160.0}
STEP = 4.0
TUNINGS: dict[str, dict[str, Any]] = {
    "25 loops": {"tuning": "backprop", "loops": 25},
    "500 loops": {"tuning": "backprop", "loops": 500},
    "least squares": {"tuning": "least_squares"},
}
FIRST, SPREAD, GRID = "FS-BB first", "FS-BB spread", "Grid"
IDENTIFICATION, POOLED = 0, -1


def tables(seeds: int) -> list[Table]:
    figures = _fuzzy_figures(seeds)
    return [_behaviours(), _errors(figures, seeds), _ratios(figures), _grey_box(figures, seeds)]


def _as_published(hypothesis: bool = True) -> q.Scenario:
    """Kuipers's QSIM, in which only the net flow's direction is hidden, and by hand."""
    return q.from_text(
        f"{q.to_text(q.examples.thiamine(hypothesis=hypothesis))}abstract chatter: off"
    )


def _behaviours() -> Table:
    free, filtered = (
        _as_published(hypothesis).simulate().behaviours for hypothesis in (False, True)
    )
    rules = [len(q.extract_rules(q.group_behaviours(b, "Th", "ThPP"))) for b in (free, filtered)]
    counts = {
        "Behaviours": (len(free), 36),
        "Behaviours under the hypothesis": (len(filtered), 20),
        "Behaviours that rules are drawn from": (len(filtered), 4),
        "Rules under the hypothesis": (rules[1], 15),
    }
    rows: list[list[Cell]] = [[name, *pair] for name, pair in counts.items()]
    return Table(
        "Qualitative-fuzzy identification: behaviours of thiamine",
        "Qualitative simulation of two saturating flows under a triangular dose. The hypothesis is "
        "that formation at its greatest outruns any loss.",
        ["Count", "Here", "Paper"],
        [*rows, ["Rules without it", rules[0], None]],
        [
            Claim(
                "The model has 36 behaviours, and 20 under the hypothesis.",
                (len(free), len(filtered)) == (36, 20),
                "The paper gives neither its encoding of the input nor its choice of four "
                "representatives. Here the input may peak below, at or above its threshold, and "
                "its events may coincide with ThPP's; each such order counts as a behaviour.",
            )
        ],
    )


def _fuzzy_figures(seeds: int) -> dict[tuple[str, str], Array]:
    """The median errors of each model under each tuning."""
    plant = wb.examples.thiamine
    builders = {
        "FS-QM": wb.plugin("rule_builder", "qsim", qde=_as_published()),
        FIRST: wb.plugin("rule_builder", "data", n_rules=21, pairs="first"),
        SPREAD: wb.plugin("rule_builder", "data", n_rules=21, pairs="spread"),
        GRID: wb.plugin("rule_builder", "grid"),
    }
    records = [plant.experiment(seed)[0].resample(STEP) for seed in range(seeds)]
    figures = {}
    for tuning, settings in TUNINGS.items():
        for name, builder in builders.items():
            recipe = wb.FuzzyModel(
                robust=False,
                rule_builder=builder,
                memberships=MEMBERSHIPS,
                step=STEP,
                na=1,
                nb=1,
                **settings,
            )
            runs = [_measure(recipe.fit(train), train) for train in records]
            figures[name, tuning] = np.median(runs, axis=0)
    return figures


def _measure(model: wb.Model, train: wb.Dataset) -> list[float]:
    """RMS and largest error in identification and in both forecasts, and the pooled RMS."""
    a, b = (model.score(data).free_run for data in wb.examples.thiamine.validations())
    assert a and b
    each = model.score(train).one_step, a, b
    pooled = np.hypot(a.rmse[0], b.rmse[0]) / np.sqrt(2)
    return [*(x for errors in each for x in (errors.rmse[0], errors.max_error[0])), pooled]


def _cells(figures: Array) -> list[Cell]:
    pairs = figures[:-1].reshape(-1, 2)
    return [*(f"{rms:.1f} / {largest:.1f}" for rms, largest in pairs), float(figures[POOLED])]


def _errors(figures: dict[tuple[str, str], Array], seeds: int) -> Table:
    return Table(
        "Qualitative-fuzzy identification: errors",
        f"Simulated data, as the paper's are not public; RMS / largest error, medians of {seeds} "
        "seeds. Identification is the 1-step prediction of 18 noisy samples on a 4 h grid. The "
        "forecasts are free runs under two smaller doses. FS-QM takes its rules from behaviours "
        "and FS-BB from data; Grid has FS-QM's memberships, with rules that say the output stays "
        "as it is. The plant and the step were chosen after trying others.",
        ["Model", "Identification", "Forecast A", "Forecast B", "Pooled forecast"],
        [[f"{name}, {tuning}", *_cells(row)] for (name, tuning), row in figures.items()],
    )


def _ratios(figures: dict[tuple[str, str], Array]) -> Table:
    measures = {f"Pooled forecast, {tuning}": (tuning, POOLED) for tuning in TUNINGS}
    measures |= {f"Identification, {t}": (t, IDENTIFICATION) for t in ("25 loops", "500 loops")}
    rivals = FIRST, SPREAD, GRID
    ratios = np.array(
        [[figures["FS-QM", t][i] / figures[r, t][i] for r in rivals] for t, i in measures.values()]
    )

    def claim(text: str, found: Array, limit: float) -> Claim:
        evidence = f"The largest ratio is {found.max():.2f}, against a limit of {limit}."
        return Claim(text, bool(found.max() <= limit), evidence)

    return Table(
        "Qualitative-fuzzy identification: ratios",
        "FS-QM's median RMS error divided by each baseline's, on the same simulated data: free run "
        "for forecasts, 1-step prediction for identification. Below 1 favours FS-QM.",
        ["Measure", *rivals],
        [[name, *row] for name, row in zip(measures, ratios.tolist(), strict=True)],
        [
            claim(
                "Rules from behaviours forecast better than rules from data.", ratios[:3, :2], 0.8
            ),
            claim("They fit better after 25 loops.", ratios[3, :2], 0.9),
            claim("They fit about as well after 500 loops.", ratios[4, :2], 1.15),
            claim("The gain is due to the rules, not to their memberships.", ratios[:3, 2], 0.8),
        ],
    )


def _grey_box(figures: dict[tuple[str, str], Array], seeds: int) -> Table:
    recipe = wb.GreyBoxModel(q.examples.thiamine(), guesses=THRESHOLDS)
    records = [wb.examples.thiamine.experiment(seed)[0] for seed in range(seeds)]
    grey = np.median([_measure(recipe.fit(train), train) for train in records], axis=0)
    tuning = min(TUNINGS, key=lambda t: figures["FS-QM", t][POOLED])
    fuzzy = figures["FS-QM", tuning]
    return Table(
        "Beyond the paper: the same equations as a grey box",
        f"Free runs on the same simulated data; RMS / largest error, medians of {seeds} seeds. The "
        "grey box is fitted to the 18 samples at their own times. Its guesses for the thresholds "
        "are the plant's own, as are the centres of FS-QM's memberships.",
        ["Model", "Forecast A", "Forecast B", "Pooled forecast"],
        [["Grey box", *_cells(grey)[1:]], [f"FS-QM, {tuning}", *_cells(fuzzy)[1:]]],
        [
            Claim(
                "Fitting the equations themselves forecasts better than their rules do.",
                bool(grey[POOLED] < fuzzy[POOLED]),
                f"The pooled error is {grey[POOLED]:.1f} against {fuzzy[POOLED]:.1f}.",
            )
        ],
    )
