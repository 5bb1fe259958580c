"""Solutions pass, and wrong answers get a hint that fits the mistake."""

import ast
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.classroom import Excitation, NotYet, Regimes

pytestmark = pytest.mark.slow


def test_the_solution_passes_every_check_and_no_task_is_left_out(notebook):
    variables, tasks = notebook.solved("ada"), list(notebook.tasks())
    lab = variables["lab"]
    for task, _, names in tasks:
        lab.check(task, *(variables[name] for name in names))
        lab.mark(task, *(variables[name] for name in names))
    assert {f"task_{task}" for task, *_ in tasks} == {n for n in dir(lab) if n.startswith("task_")}


def test_another_students_numbers_fail(notebook):
    variables = notebook.solved("ada")
    other = type(variables["lab"])("bob")
    assert notebook.personal_tasks()
    for task, _, names in notebook.personal_tasks():
        with pytest.raises(NotYet):
            other.mark(task, *(variables[name] for name in names))


@pytest.mark.parametrize("nonsense", [None, "text", np.nan, []])
def test_nonsense_is_no_answer(notebook, nonsense):
    variables = notebook.solved("ada")
    for task, _, names in notebook.tasks():
        answers = [(lambda *_: nonsense) if callable(variables[n]) else nonsense for n in names]
        with pytest.raises(NotYet):
            variables["lab"].check(task, *answers)


def test_notebooks_are_stored_without_outputs_or_an_identifier(notebook):
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert code[0].source == 'STUDENT = ""'
    assert not any(cell.outputs or cell.execution_count for cell in code)


def test_no_recipe_of_a_solution_is_given_away(notebook):
    solutions = [solution for _, solution, _ in notebook.tasks()]
    given = "".join(cell.source for cell in notebook.cells if cell not in solutions)
    for node in (node for cell in solutions for node in ast.walk(ast.parse(cell.source))):
        if isinstance(node, ast.Call) and (call := ast.unparse(node)).startswith("wb."):
            assert call.replace("'", '"') not in given


def same_sample(estimates, y, validities):
    return (validities(np.abs(y[:, None] - estimates)) * estimates).sum(axis=1)


def watches_only_the_same_sample(predictor, u, y):
    changed = y + 10 * (np.arange(len(y)) == 30)
    return predictor(u, y)[30] != predictor(u, changed)[30]


def unguarded(residuals):
    v = 1 - residuals / residuals.sum(axis=1, keepdims=True)
    return v / v.sum(axis=1, keepdims=True)


def assumes_sorted_centres(solution):
    @dataclass(frozen=True)
    class Tents(solution["Tents"]):
        def weights(self, xi, partition):
            places = np.sort(partition.centres[:, 0])
            return np.column_stack([np.interp(xi[:, 0], places, p) for p in np.eye(len(places))])

    return [Tents]


def winds_up(error, integral, kc, ti):
    integral += kc * 2 * error / ti
    return np.clip(kc * error + integral, 0, 100), integral


def divides_by_the_rows(solution):
    def estimate(table, target):
        theta, covariance = solution["estimate"](table, target)
        return theta, covariance * (1 - len(theta) / len(table))

    return [estimate]


def one_round(solution):
    return lambda x, c, m: solution["move_centres"](x, solution["memberships"](x, c, m), m)


def on_a_linear_model(solution):
    return [wb.PID().design(wb.ProcessModel(poles=1).fit(solution["lab"].data))]


MISTAKES = [
    (1, "step", "seconds, not samples", lambda s: [s["gain"], s["rise_time"] / 5]),
    (1, "signal", "hardly visited", lambda s: [wb.signals.prbs(300, 0, 10)]),
    (1, "signal", "change quickly", lambda s: [np.linspace(0, 10, 300)]),
    (1, "signal", "between 0 and 10", lambda s: [2 * s["signal"]]),
    (
        1,
        "predict",
        "This is a simulation",
        lambda s: [lambda t, u, y: np.r_[np.nan, np.nan, s["simulate"](t, u, y[:2])[2:]]],
    ),
    (1, "theta", "Other coefficients", lambda s: [s["least_squares"], s["theta"][[0, 2, 1, 3, 4]]]),
    (1, "theta", "the check's record", lambda s: [lambda u, y: s["theta"], s["theta"]]),
    (1, "theta", "without calling it", lambda s: [s["theta"], s["theta"]]),
    (1, "errors", "free-run RMSE", lambda s: [s["errors_of"], s["theta"], *[s["one_step"]] * 2]),
    (1, "model", "97 % is needed", lambda s: [wb.MultiModel(n_models=1).fit(s["lab"].data)]),
    (1, "model", "fitted model", lambda s: [wb.MultiModel()]),
    (2, "memberships", "exponent", lambda s: [lambda x, c, m: s["memberships"](x, c, 2.0)]),
    (2, "centres", "what weight", lambda s: [lambda x, mu, m: s["move_centres"](x, mu, 1.0)]),
    (2, "points", "number of regimes", lambda s: [s["cluster"], s["points"][1:]]),
    (2, "points", "until nothing changes", lambda s: [one_round(s), s["points"]]),
    (2, "orders", "The BIC differs", lambda s: [lambda *rows: s["bic"](*rows) + 1, s["orders"]]),
    (2, "gains", "a unit step", lambda s: [lambda theta: theta[-1], s["gains"]]),
    (2, "regressors", "row 5", lambda s: [lambda u, y, n: s["regressors"](y, u, n)]),
    (2, "model", "may have 30", lambda s: [wb.MultiModel(n_models=7).fit(s["lab"].data[:300])]),
    (3, "simple", "exactly right", lambda s: [unguarded]),
    (3, "reinforced", "left out", lambda s: [s["simple"]]),
    (3, "blend", "reads the sample", lambda s: [same_sample]),
    (3, "scores", "honest figure first", lambda s: [s["leaking"], np.fliplr(s["scores"])]),
    (3, "scores", "not the same-sample", lambda s: [s["blend"], s["scores"]]),
    (3, "leaks", "accused an honest", lambda s: [lambda *_: True]),
    (3, "leaks", "What else is forbidden", lambda s: [watches_only_the_same_sample]),
    (
        4,
        "sensitivity",
        "as a measurement",
        lambda s: [lambda a, b, u: lfilter([0, 0, b], [1, -a], u)],
    ),
    (4, "elman", "Which way round", lambda s: [lambda w, c, *rest: s["elman"](w, c.T, *rest)]),
    (4, "network", "context units", lambda s: [s["multimodel"]]),
    (5, "add", "rule out", lambda s: [lambda a, b: {a}]),
    (5, "add", "no numbers give", lambda s: [lambda a, b: set("-0+")]),
    (5, "episodes", "small changes", lambda s: [lambda x, tolerance: s["episodes"](x, 0)]),
    (5, "equations", "oppose", lambda s: [s["equations"].replace("- drag", "+ drag")]),
    (5, "equations", "at zero", lambda s: [s["equations"].replace("torque: (0, 0)", "torque")]),
    (
        5,
        "equations",
        "as a formula",
        lambda s: [s["equations"].replace("drag(speed)", "drag(voltage)")],
    ),
    (6, "hinges", "Declare knee", lambda s: [wb.plugins("local_model")["linear"]]),
    (6, "tents", "any order", assumes_sorted_centres),
    (6, "kernel", "no kernel", lambda s: [s["Hinges"]]),
    (6, "valve", "one edge", lambda s: [2 * s["dead_zone"], s["gain"]]),
    (7, "estimate", "wrong size", divides_by_the_rows),
    (7, "gain", "independent", lambda s: [lambda t, p: (t[1:].sum(), np.trace(p[1:, 1:]) ** 0.5)]),
    (7, "gain", "every past input", lambda s: [lambda t, p: (t.sum(), p.sum() ** 0.5)]),
    (7, "interval", "low end first", lambda s: [s["interval"][::-1]]),
    (
        7,
        "jackknife",
        "too small",
        lambda s: [lambda x, y, b: s["jackknife"](x, y, b) / (b - 1) ** 0.5],
    ),
    (7, "coverage", "from 0 to 1", lambda s: [100 * s["covered"], s["widths"]]),
    (7, "coverage", "A width", lambda s: [s["covered"], s["widths"] / 2]),
    (7, "band", "share for lab.test", lambda s: [s["model"], [s["inside"][0], 0.95]]),
    (8, "process", "Count seconds", lambda s: [s["read_step"], np.divide(s["process"], [1, 2, 2])]),
    (8, "tune", "Kc differs", lambda s: [lambda k, tau, theta, tau_c: (tau / (k * tau_c), tau)]),
    (8, "margin", "decibels", lambda s: [lambda *case: 20 * np.log10(s["gain_margin"](*case))]),
    (8, "law", "What has the integral", lambda s: [winds_up]),
    (8, "controller", "overshoot", on_a_linear_model),
    (8, "controller", "too slow", lambda s: [wb.PID(speed=0).design(s["model"])]),
]


@pytest.mark.parametrize(
    ("number", "task", "hint", "answers"), MISTAKES, ids=[f"{m[1]}: {m[2]}" for m in MISTAKES]
)
def test_a_usual_mistake_gets_its_hint(solved, number, task, hint, answers):
    solution = solved(number)
    with pytest.raises(NotYet, match=hint):
        solution["lab"].check(task, *answers(solution))


def test_a_hint_on_a_number_is_the_same_for_every_student():
    hints = set()
    for student in ("ada", "bob", "cy"):
        with pytest.raises(NotYet) as caught:
            Excitation(student).check("step", 0.0, 0.0)
        hints.add(str(caught.value))
    assert len(hints) == 1


def test_orders_cannot_be_guessed_from_the_self_check(solved):
    lab, wrong = solved(2)["lab"], [5] * len(solved(2)["orders"])
    lab.check("orders", solved(2)["bic"], wrong)
    with pytest.raises(NotYet):
        lab.mark("orders", solved(2)["bic"], wrong)


def test_an_identifier_gives_the_same_data_whatever_its_case_and_spacing():
    np.testing.assert_array_equal(Regimes(" Ada ").data.y, Regimes("ada").data.y)
    assert not np.allclose(Regimes("ada").data.u, Regimes("bob").data.u)
    assert Regimes("ada").data.simulated


@pytest.mark.parametrize("typed", ["", "  ", None, 1234])
def test_a_missing_identifier_is_asked_for(typed):
    with pytest.raises(wb.WorkbenchError, match="Write your identifier in quotes"):
        Regimes(typed)


def test_on_a_hub_the_account_is_the_default(monkeypatch):
    monkeypatch.setenv("JUPYTERHUB_USER", "cy")
    assert (Regimes("").student, Regimes("ada").student) == ("cy", "ada")


def test_in_marking_only_the_grader_names_the_student(monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(wb.WorkbenchError, match="mark_as_student"):
        Regimes("ada")
    monkeypatch.setenv("SYSID_STUDENT", "bob")
    assert Regimes("ada").student == "bob"


class Probe(Excitation):
    def task_probe(self, seen):
        warnings.warn("A warning would cost the cell its marks.", stacklevel=1)
        seen.append(self.unseen().u.tobytes())


def test_marking_draws_inputs_from_the_key_and_leaves_the_plant_alone(monkeypatch, capsys):
    seen, before = [], Probe("ada").data.y
    Probe("ada").check("probe", seen)
    for key in ("one", "two", "one"):
        monkeypatch.setenv("SYSID_KEY", key)
        Probe("ada").mark("probe", seen)
    assert len(set(seen)) == 3
    assert seen[1] == seen[3]
    np.testing.assert_array_equal(Probe("ada").data.y, before)
    assert not capsys.readouterr().err
