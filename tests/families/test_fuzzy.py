from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.plugin_api import RuleBase

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")

PLANT = wb.examples.thiamine
MEMBERSHIPS = {"Th": ([0, 30, 60, 90], 18), "ThPP": ([0, 80, 160, 240], 48)}
WORDS = {"Th": ["absent", "low", "critical", "high"]}
RULES = wb.plugin("rule_builder", "qsim", qde=q.examples.thiamine(), labels=WORDS)
RECIPE = wb.FuzzyModel(rule_builder=RULES, memberships=MEMBERSHIPS, step=4.0)


@pytest.fixture(scope="module")
def model():
    return replace(RECIPE, tuning="backprop", loops=25).fit(PLANT.dose(90))


def arrays(model):
    rules = model.rules()
    c, s = np.array([[(x.centre, x.width) for x in r.conditions] for r in rules]).transpose(2, 0, 1)
    return c, s, np.array([r.value for r in rules])


def strengths(x, c, s):
    exponents = -(((x - c) / s) ** 2).sum(axis=1)
    w = np.exp(exponents - exponents.max())
    return w / w.sum()


@pytest.mark.parametrize(
    ("tuning", "loops", "expected"),
    [
        ("none", 1, [33.493, 26.627, 40.330]),
        ("backprop", 25, [3.316, 14.852, 40.702]),
        ("backprop", 500, [3.064, 22.068, 39.838]),
        ("least_squares", 1, [5.344, 17.426, 50.822]),
    ],
)
def test_noise_free_thiamine_matches_an_independent_implementation(tuning, loops, expected):
    train = PLANT.dose(90)
    model = replace(RECIPE, tuning=tuning, loops=loops).fit(train)
    found = [model.score(train.resample(4.0)).one_step.rmse[0]]
    found += [model.score(data).free_run.rmse[0] for data in PLANT.validations()]
    assert found == pytest.approx(expected, abs=0.01)


def test_rules_with_one_condition_print_as_alternatives(model):
    lines = repr(model.rules()).splitlines()
    assert (len(lines), sum(line.startswith("  OR IF ") for line in lines)) == (21, 21 - 13)


def test_back_propagation_is_wangs_rule_with_a_floor_on_the_widths():
    data, span = PLANT.dose(90, noise=0.05).resample(4.0), np.array([90.0, 240.0])
    builder = wb.plugin("rule_builder", "data", n_rules=21, pairs="first")
    recipe = replace(RECIPE, rule_builder=builder, na=1, nb=1, loops=1, rate=0.5)
    c, s, b = arrays(replace(recipe, tuning="none").fit(data))
    c, s, b = c / span, s / span, b / 240
    for x, target in zip(np.hstack([data.u, data.y]) / span, data.y[1:, 0] / 240, strict=False):
        p = strengths(x, c, s)
        e, d = p @ b - target, x - c
        a = (e * (b - p @ b) * p)[:, None]
        b, c, s = b - 0.5 * e * p, c - a * d / s**2, np.maximum(s - a * d**2 / s**3, 0.001)
    assert (s == 0.001).any()
    found = arrays(replace(recipe, tuning="backprop").fit(data))
    for got, expected in zip(found, (c * span, s * span, b * 240), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def test_both_in_turn_improve_on_least_squares_by_moving_the_memberships():
    alone, both = (
        replace(RECIPE, tuning=tuning, loops=25).fit(PLANT.dose(90))
        for tuning in ("least_squares", "both")
    )
    assert both.training.rmse < 0.7 * alone.training.rmse
    assert np.allclose(arrays(alone)[1], [18, 48]) and not np.allclose(arrays(both)[1], [18, 48])


def test_defaults_model_the_gas_furnace_in_any_units():
    train, test = wb.examples.gas_furnace().split(192)
    model = wb.FuzzyModel().fit(train)
    assert model.score(test).free_run.rmse[0] < 0.75 * test.y.std()
    other = wb.FuzzyModel().fit(train.replace(u=1000 * train.u, y=train.y + 273.15))
    np.testing.assert_allclose(
        other.simulate(1000 * test.u) - 273.15, model.simulate(test.u), atol=1e-4
    )


def test_two_outputs_run_together_with_exact_derivatives(coupled):
    data, grid = coupled(200), wb.plugin("rule_builder", "grid", n_terms=2)
    model = wb.FuzzyModel(rule_builder=grid, loops=10, noise="none").fit(data)
    assert [rule.output for rule in model.rules()] == ["y1"] * 16 + ["y2"] * 16
    assert (model.score(coupled(200, seed=1)).free_run.fit > 75).all()
    c, s, b = (np.split(part, 2) for part in arrays(model))
    y = [data.y[0]]
    for u in data.u[:19]:
        y.append([strengths(np.append(u, y[-1]), c[j], s[j]) @ b[j] for j in range(2)])
    np.testing.assert_allclose(model.simulate(data.u[:20], data.y[:1]), y, atol=1e-9)

    objective = Objective(model.system, model.channels.record([data[:30]]), measured=False)
    theta = objective.start
    way = 1e-6 * np.random.default_rng(0).standard_normal(len(theta))
    difference = (objective.cost(theta + way) - objective.cost(theta - way)) / 2
    assert objective.gradient(theta)[1] @ way == pytest.approx(difference, rel=1e-5)


def test_the_kernel_and_the_equations_agree_with_numpy(model):
    data, node = PLANT.dose(65).resample(4.0), model.system.nodes[0]
    x = np.hstack([data.u / 90, data.y / 240])[:-1]
    expected = node.block.evaluate(x, model.system.values(node))
    np.testing.assert_allclose(model.validities(data)[1:], expected, atol=1e-12)
    known = {"Th[k-1]": data.u[5, 0], "ThPP[k-1]": data.y[5, 0]}
    for equation in model.equations():
        values = {symbol: known[symbol.name] for symbol in equation.rhs.free_symbols}
        known[equation.lhs.name] = float(equation.rhs.xreplace(values))
    assert known["ThPP[k]"] == pytest.approx(model.predict(data)[6, 0])


def test_an_input_at_which_no_rule_fires_gives_a_finite_output(model):
    with pytest.warns(wb.WorkbenchWarning, match="Extrapolation"):
        assert np.isfinite(model.simulate(np.full(5, 1e5))).all()


def test_rules_keep_the_users_words_in_a_file(model, tmp_path):
    untuned = replace(RECIPE, tuning="none").fit(PLANT.dose(90))
    assert str(untuned.rules()[-1]) == (
        "IF Th is high (90) AND ThPP is above ThPP* (240) THEN next ThPP is above ThPP* (240)"
    )
    model.save(tmp_path / "model.json")
    loaded, data = wb.load(tmp_path / "model.json"), PLANT.dose(40)
    assert (loaded.rules(), loaded.recipe) == (model.rules(), model.recipe)
    np.testing.assert_array_equal(loaded.simulate(data, [0]), model.simulate(data, [0]))


def test_an_irregular_run_is_the_run_on_the_grid_interpolated(model):
    data = PLANT.dose(65)
    grid = data.resample(4.0)
    for y0 in (None, [30.0]):
        expected = np.interp(data.time, grid.time, model.simulate(grid.u, y0)[:, 0])
        np.testing.assert_allclose(model.simulate(data.u, y0, data.time)[:, 0], expected)


@pytest.mark.parametrize("steps", [1, 3])
def test_irregular_predictions_see_no_later_measurement(steps):
    data = PLANT.dose(90)
    model = wb.FuzzyModel(rule_builder="grid", na=2, step=4.0, loops=5).fit(data)
    changed = data.replace(y=data.y + 20.0 * (np.arange(18) >= 9)[:, None])
    before, after = model.predict(data, steps), model.predict(changed, steps)
    np.testing.assert_array_equal(before[: 9 + steps], after[: 9 + steps])
    assert abs(before[9 + steps, 0] - after[9 + steps, 0]) > 1e-9
    np.testing.assert_array_equal(model.free_run(data), model.free_run(changed))


def test_an_irregular_run_starts_again_after_a_gap(model):
    data = PLANT.dose(65)
    run = model.free_run(data.replace(u=np.where(np.arange(18)[:, None] == 8, np.nan, data.u)))
    assert np.flatnonzero(np.isnan(run)).tolist() == [0, 8, 9]
    np.testing.assert_allclose(run[10:], model.free_run(data[9:])[1:])


def test_an_update_moves_only_the_consequents(model):
    data = PLANT.dose(40)
    updated = model.update(data)
    np.testing.assert_array_equal(arrays(updated)[:2], arrays(model)[:2])
    assert updated.score(data).one_step.rmse < model.score(data).one_step.rmse


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"step": None}, "pass step="),
        ({"step": -1}, "step must be a number above 0"),
        ({"memberships": {"th": ([0, 1], 1)}}, '"th" has memberships, but is no channel'),
        ({"memberships": {"Th": ([1, 0], 1)}}, "rising centres"),
        ({"memberships": {"Th": ([0, 1], 0)}}, "positive width"),
        ({"memberships": {"Th": [0, 30, 60]}}, 'memberships of "Th"'),
        ({"na": 2}, "na=1"),
        ({"tuning": "adam"}, "tuning"),
    ],
)
def test_faults_are_named(settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        replace(RECIPE, **settings).fit(PLANT.dose(90))


def test_a_faulty_rule_builder_is_named():
    @dataclass(frozen=True)
    class Flat:
        kind: ClassVar[str] = "rule_builder"
        name: ClassVar[str] = "flat"

        def rules(self, problem, rng):
            return RuleBase(problem.regressors[:2], 0 * problem.regressors[:2], problem.targets[:2])

    with pytest.raises(wb.PluginError, match='"flat" returned widths that are not positive'):
        wb.FuzzyModel(rule_builder=Flat()).fit(wb.examples.gas_furnace())


@pytest.mark.parametrize("delay", [0, 25])
def test_the_default_rules_find_the_delay(delay):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 200), 4)
    y = lfilter([0] * delay + [1, -0.5], [1, -0.8], u) + 0.01 * rng.normal(size=800)
    train, test = wb.Dataset(u, y).split(0.6)
    assert wb.FuzzyModel().fit(train).score(test).free_run.rmse[0] < 0.02
    given = wb.FuzzyModel(na=1, tuning="none").fit(train).rules()[0].conditions
    assert [(c.channel, c.lag) for c in given] == [("u", 1), ("u", 2), ("y", 1)]
