import subprocess
import sys

import numpy as np
import pytest
from sympy import Eq

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.plugin_api import RuleProblem

GRID = {
    "Th": (np.array([0.0, 30, 60, 90]), np.full(4, 18.0)),
    "ThPP": (np.array([0.0, 80, 160, 240]), np.full(4, 48.0)),
}
# The magnitudes of ThPP that may follow each (Th, ThPP).
NEXT = {
    (0, 0): {0, 1}, (0, 1): {0, 1}, (0, 2): {1}, (0, 3): {2, 3},
    (1, 1): {0, 1, 2}, (1, 2): {1, 3}, (1, 3): {2, 3},
    (2, 1): {1}, (2, 2): {3}, (2, 3): {3},
    (3, 1): {1, 2}, (3, 2): {3}, (3, 3): {3},
}  # fmt: skip


def build(name, rows=((0, 0, 0), (90, 240, 240)), memberships=GRID, names=("Th", "ThPP"), **kw):
    pairs = np.array(rows, dtype=float)
    problem = RuleProblem(pairs[:, :-1], pairs[:, -1], names, names[-1], memberships)
    return wb.plugin("rule_builder", name, **kw).rules(problem, np.random.default_rng(0))


def table(base):
    found = {}
    for (u, y), then in zip(base.centres, base.consequents, strict=True):
        found.setdefault((u / 30, y / 80), set()).add(then / 80)
    return found


def test_thiamine_gives_its_21_rules_from_any_form_of_the_model():
    scenario = q.examples.thiamine()
    parts = {key: getattr(scenario, key) for key in ("qde", "hide", "reject")}
    parts |= {"initial": {"ThPP": "0"}, "shapes": {"Th": "triangle"}}
    for settings in ({"qde": scenario}, {"qde": q.to_text(scenario)}, parts):
        base = build("qsim", **settings)
        assert table(base) == NEXT
        assert (base.widths == [18, 48]).all()


def test_equations_and_an_initial_state_are_enough():
    amount, inflow = q.Variable("amount", "0 FULL"), q.Variable("inflow", "0 IF inf", constant=True)
    tub = q.QDE([Eq(q.d(amount), inflow - q.increasing("drain", [("0", "0")])(amount))])
    base = build(
        "qsim",
        [(0, 0, 0), (3, 8, 8)],
        {},
        ("inflow", "amount"),
        qde=tub,
        initial={amount: "0", inflow: "IF"},
        labels={amount: ["empty", "partly full", "full"]},
    )
    steps = [(now, then) for _, now, then in base.words]
    assert steps == [
        ("empty", "partly full"),
        ("partly full", "partly full"),
        ("partly full", "full"),
        ("full", "full"),
    ]
    assert base.consequents.tolist() == [4, 4, 8, 8]


def test_only_the_chosen_groups_give_rules():
    scenario = q.examples.thiamine()
    groups = q.group_behaviours(scenario.simulate().behaviours, "Th", "ThPP")
    expected = q.extract_rules([groups[0], groups[3]])
    base = build("qsim", qde=scenario, groups=[0, 3])
    assert len(expected) < 21
    assert base.words == [[t.label for t in (*r.antecedent, r.consequent)] for r in expected]


def test_the_data_settle_conflicts():
    for then in (0, 1, 2):
        pairs = [(30, 80, 80 * then)]
        found = table(build("qsim", pairs, qde=q.examples.thiamine(), resolve_conflicts=True))
        assert found.keys() == NEXT.keys()
        assert all(len(each) == 1 for each in found.values())
        assert found[1, 1] == {then}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"qde": None}, "needs a qualitative model"),
        ({"qde": 3}, "a QDE, a Scenario or the text"),
        ({"groups": [999]}, "no group 999"),
        ({"groups": []}, "at least one number"),
        ({"names": ("dose", "ThPP")}, 'No variable is named "dose"'),
        ({"names": ("ThPP", "ThPP")}, "na=1 and nb=1"),
        ({"memberships": {"Th": ([0, 1], [1, 1])}}, '"Th" needs 4 memberships, not 2'),
    ],
)
def test_faults_are_named(settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        build("qsim", **{"qde": q.examples.THIAMINE} | settings)


def test_data_rules_are_training_pairs():
    pairs = [(k, k * k, -k) for k in range(7)]
    first, spread = (build("data", pairs, n_rules=3, pairs=way) for way in ("first", "spread"))
    assert first.centres.tolist() == [[0, 0], [1, 1], [2, 4]]
    np.testing.assert_allclose(first.widths, [[2 / 3, 4 / 3]] * 3)
    assert spread.consequents.tolist() == [0, -3, -6]
    assert spread.widths.tolist() == [[2, 12]] * 3
    assert len(build("data", pairs, n_rules=50).consequents) == 7


def test_arx_rules_start_close_to_a_linear_plant():
    x = np.random.default_rng(0).normal([5, -300], [1, 100], (200, 2))
    y = x @ [2.0, 0.03] + 7
    base = build("arx", np.column_stack([x, y]))
    w = np.exp(-(((x[:, None] - base.centres) / base.widths) ** 2).sum(axis=2))
    np.testing.assert_allclose(w @ base.consequents / w.sum(axis=1), y, atol=0.03 * np.ptp(y))


def test_grid_rules_say_that_the_output_stays():
    assert table(build("grid")) == {(u, y): {y} for u in range(4) for y in range(4)}
    with pytest.raises(wb.WorkbenchError, match="2,187 rules"):
        build("grid", np.eye(8), {}, tuple("abcdefg"))


def test_listing_them_imports_no_sympy():
    code = (
        "import sys, sysid_workbench as wb; wb.plugin('rule_builder', 'qsim');"
        "assert {'data', 'grid', 'qsim'} <= wb.plugins('rule_builder').keys();"
        "assert not {'sympy', 'numba'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
