"""Linear consequents, tuned under the signs that qualitative equations give."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from scipy import optimize
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.families.fuzzy.constrained import _programme
from sysid_workbench.plugin_api import PlantShape, RuleBase

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")

LAG = """
    variable u, y: 0 inf
    increasing feed: (0, 0)
    increasing loss: (0, 0)
    d(y) = feed(u) - loss(y)
"""
THIAMINE = {"Th": ([0, 30, 60, 90], 18), "ThPP": ([0, 80, 160, 240], 48)}


def recipe(text, **settings):
    return wb.FuzzyModel(rule_builder=wb.plugin("rule_builder", "qsim", qde=text), **settings)


def next_output(rules, x):
    """The printed rules, evaluated by hand after a long stay at the point x."""
    weights, values = [], []
    for rule in rules:
        centres = {c.channel: c.centre for c in rule.conditions}
        weights.append(-sum(((x[c.channel] - c.centre) / c.width) ** 2 for c in rule.conditions))
        values.append(
            rule.value + sum(s.slope * (x[s.channel] - centres[s.channel]) for s in rule.slopes)
        )
    return np.average(values, weights=np.exp(weights))


def steps(seed, n=200):
    return np.repeat(np.random.default_rng(seed).uniform(1, 9, n // 10), 10)


def test_a_linear_plant_is_recovered_and_the_rules_say_what_the_model_does():
    u = steps(0)
    model = recipe(LAG).fit(wb.Dataset(u, lfilter([0, 0.6], [1, -0.8], u)))
    for rule in model.rules():
        assert [s.slope for s in rule.slopes] == pytest.approx([0.6, 0.8], abs=1e-3)
    assert next_output(model.rules(), {"u": 2, "y": 10}) == pytest.approx(9.2, abs=1e-3)


def test_signs_hold_against_the_data():
    u = steps(1)
    data = wb.Dataset(u, 40 - lfilter([0, 0.6], [1, -0.8], u))

    def least_slope(model):
        grid = [
            [
                next_output(model.rules(), {"u": a, "y": b})
                for a in np.linspace(u.min(), u.max(), 13)
            ]
            for b in np.linspace(data.y[:-1].min(), data.y[:-1].max(), 13)
        ]
        return np.diff(grid).min() / (np.ptp(u) / 12)

    assert least_slope(wb.FuzzyModel(rule_builder="grid", tuning="constrained").fit(data)) < -0.5
    assert least_slope(recipe(LAG).fit(data)) > -0.01


def test_a_hidden_tank_adds_a_lag_and_beats_linear_arx():
    train, test = wb.examples.tanks.experiment(7)
    text = q.to_text(q.examples.cascaded_tanks()).replace("pump", "feed")
    model = recipe(text.replace("volts", "pump").replace("lower", "level")).fit(train[:300])
    assert {slope.lag for slope in model.rules()[0].slopes} == {1, 2}
    rmse = [each.score(test).free_run.rmse[0] for each in (model, wb.linear_baseline(train[:300]))]
    assert rmse[0] < rmse[1]


@pytest.mark.slow
def test_knowledge_makes_up_for_scarce_data():
    plant, ours = wb.examples.thiamine, recipe(q.examples.thiamine(), memberships=THIAMINE, step=4)
    rivals = (
        replace(ours, rule_builder="grid", tuning="constrained"),
        replace(ours, tuning="backprop"),
    )
    errors = [
        [
            np.mean([model.score(test).free_run.rmse[0] for test in plant.validations()])
            for model in (each.fit(plant.experiment(seed)[0]) for each in (ours, *rivals))
        ]
        for seed in range(8)
    ]
    first, *others = np.median(errors, axis=0)
    assert first < 0.7 * min(others)


def test_two_outputs_gaps_and_saving(tmp_path):
    u = steps(2)
    upper = lfilter([0, 0.3], [1, -0.7], u)
    y = np.c_[upper, lfilter([0, 0.2], [1, -0.9], upper)]
    test = wb.Dataset(u, y, outputs=["y", "z"])
    y[50:55] = np.nan
    model = recipe(f"{LAG}\nvariable z: 0 inf\nd(z) = loss(y) - z").fit(test.replace(y=y))
    assert (model.score(test).free_run.fit > 99).all()
    model.save(tmp_path / "model.json")
    assert wb.load(tmp_path / "model.json").rules() == model.rules()


def test_the_quadratic_programme_agrees_with_scipy():
    rng = np.random.default_rng(0)
    for _ in range(10):
        root, slope, limits = rng.normal(size=(8, 5)), rng.normal(size=5), rng.normal(size=(9, 5))
        hessian, bounds = root.T @ root, -rng.uniform(0, 0.1, 9)
        expected = optimize.minimize(
            lambda x, h=hessian, g=slope: x @ h @ x / 2 - g @ x,
            np.zeros(5),
            constraints=optimize.LinearConstraint(limits, bounds),
            tol=1e-12,
        )
        assert _programme(hessian, slope, limits, bounds) == pytest.approx(expected.x, abs=1e-5)


def test_influences_pass_through_a_hidden_state_and_end_at_saturation():
    tanks, inside = q.examples.cascaded_tanks().qde, q.Magnitude("0", "FULL")
    found = q.influences(tanks, "lower", {"volts": q.Magnitude("0", "inf"), "lower": inside})
    assert found == {"volts": {1}, "lower": {-1}}
    at = {"Th": q.Magnitude("Th*", "inf"), "ThPP": q.Magnitude("0", "ThPP*")}
    assert q.influences(q.examples.thiamine().qde, "ThPP", at) == {"Th": {0}, "ThPP": {-1}}
    assert q.rests_at_zero(tanks, "lower", ["volts", "lower"])
    assert not q.rests_at_zero(q.from_text(LAG.replace("feed: (0, 0)", "feed")).qde, "y", "uy")


def test_more_lags_and_a_faulty_shape_are_refused():
    @dataclass(frozen=True)
    class Faulty:
        kind: ClassVar[str] = "rule_builder"
        name: ClassVar[str] = "faulty"
        lags: ClassVar[tuple[int, int, int]] = (1, 1, 1)

        def rules(self, problem, rng):
            one = np.ones((1, 2))
            return RuleBase(one, one, one[0, :1], shape=PlantShape(one, one.T, one))

    data = wb.Dataset(steps(3), steps(4))
    with pytest.raises(wb.WorkbenchError, match="Use na=1 and nb=1"):
        wb.FuzzyModel(rule_builder="data", tuning="constrained").fit(data)
    with pytest.raises(wb.WorkbenchError, match="a shape without 2 columns"):
        wb.FuzzyModel(rule_builder=Faulty(), tuning="constrained").fit(data)
