"""A task needs the idea that it teaches: the lazy answers fail, and the stock ones pass."""

import inspect
import os
import sys

import numpy as np
import pytest

import sysid_workbench as wb
from sysid_workbench.classroom import NotYet, by_hand

STUDENTS = [f"s{i}" for i in range(int(os.environ.get("SYSID_TRIAL_STUDENTS", 1)))]
pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


def fitted(recipe):
    return lambda s: [recipe.fit(s["lab"].data)]


def identified(solution):
    return [wb.identify(solution["lab"].data, "quick", progress=False, n_jobs=1).best_single]


def fitted_by_the_workbench(solution):
    def least_squares(u, y):
        model = wb.MultiModel(n_models=1, nk=1, structure="narx").fit(wb.Dataset(u, y))
        return model.local_models().to_frame().iloc[:, -1]

    return [least_squares, solution["theta"]]


def validity(name):
    return lambda s: [lambda residuals: wb.plugin("validity", name).weights(residuals, None)]


def unscheduled(solution):
    recipe = wb.MultiModel(n_models=1, na=2, nb=1, local_model="polynomial")
    return [recipe.fit(solution["lab"].data)]


SHORTCUTS = {
    "1 pulses": ("signal", "may be set 8|hardly", lambda s: [wb.signals.pulses(300, 0, 10)]),
    "1 the given input": ("signal", "may be set 8|hardly", lambda s: [s["lab"].data.u[:300]]),
    "1 noise": ("signal", "", lambda s: [np.random.default_rng(0).uniform(0, 10, 300)]),
    "1 a fit for lstsq": ("theta", "calls sysid_workbench", fitted_by_the_workbench),
    "1 a polynomial": ("model", "", unscheduled),
    "2 the start": ("points", "J would fall", lambda s: [lambda x, c, m: c, s["points"]]),
    "3 the simple plugin": ("simple", "calls sysid_workbench", validity("simple")),
    "3 the reinforced plugin": ("reinforced", "calls sysid_workbench", validity("reinforced")),
    "4 one radius": ("bias", '"narx" differs', lambda s: [[s["radii"][1]] * 2]),
    "5 a straight line": ("border", "not straight", lambda s: [s["critical"], s["lab"].limit / 2]),
    "6 no hinges": ("model", "your hinges", fitted(wb.MultiModel(n_models=2))),
    "7 the nominal shares": ("band", "share", lambda s: [s["model"], [0.95, 0.95]]),
    "7 the nominal coverage": ("coverage", "share", lambda s: [[0.95, 0.95], s["widths"]]),
    "9 full power": (
        "experiment",
        "trip limit",
        lambda s: [s["log"].replace(u=0 * s["log"].u + 100)],
    ),
    "9 a bare PID": ("controller", "to settle|trip", lambda s: [wb.PID().design(s["model"])]),
    "9 a bare MPC": ("controller", "to settle|trip", lambda s: [wb.MPC().design(s["model"])]),
    "8 a bare PID": (
        "controller",
        "valve moves|overshoot",
        lambda s: [wb.PID().design(s["model"])],
    ),
}
SEARCHES = {
    "1 a bare recipe": ("model", "", fitted(wb.MultiModel())),
    "1 identify": ("model", "", identified),
    "2 a bare recipe": ("model", "", fitted(wb.MultiModel())),
    "2 identify": ("model", "", identified),
    "4 a bare recipe": ("multimodel", "", fitted(wb.MultiModel())),
    "4 identify": ("multimodel", "", identified),
    "4 a bare network": ("network", "", fitted(wb.NeuralModel())),
    "5 a bare grey box": (
        "greybox",
        "governor",
        lambda s: [wb.GreyBoxModel(s["equations"]).fit(s["lab"].data)],
    ),
    "6 bare hinges": (
        "model",
        "",
        lambda s: [wb.MultiModel(local_model=s["FastHinges"]()).fit(s["lab"].data)],
    ),
    "8 a bare recipe": ("model", "", fitted(wb.MultiModel())),
    "8 bare blocks": ("model", "", fitted(wb.BlockModel())),
    "8 identify": ("model", "", identified),
    "8 a bare MPC": ("controller", "valve moves", lambda s: [wb.MPC().design(s["model"])]),
}


@pytest.mark.parametrize(
    "name", [*SHORTCUTS, *(pytest.param(name, marks=pytest.mark.slow) for name in SEARCHES)]
)
def test_a_shortcut_fails(solved, name):
    task, hint, make = (SHORTCUTS | SEARCHES)[name]
    solution = solved(int(name[0]))
    answers = make(solution)
    with pytest.raises(NotYet, match=hint or None):
        solution["lab"].mark(task, *answers)


def test_no_function_may_leave_its_work_to_the_workbench(notebook):
    def borrowing(function):
        return lambda *arguments: (wb.plugins("validity"), function(*arguments))[1]

    variables = notebook.solved("ada")
    for task, _, (first, *others) in notebook.tasks():
        if inspect.isfunction(function := variables[first]):
            with pytest.raises(NotYet, match="yours to write"):
                variables["lab"].check(task, borrowing(function), *(variables[n] for n in others))


def test_a_function_may_read_records_and_call_what_it_is_handed(solved):
    lab = solved(7)["lab"]

    def answer(handed):
        return len(lab.regression(lab.data[:20])[1]), handed(kind="validity")

    assert by_hand(answer)(wb.plugins) == (8, wb.plugins("validity"))


def test_a_function_that_fails_leaves_no_profiler_behind():
    before = sys.getprofile()
    with pytest.raises(ZeroDivisionError):
        by_hand(lambda: 1 / 0)()
    assert sys.getprofile() is before


@pytest.mark.slow
@pytest.mark.parametrize("student", STUDENTS)
def test_the_solution_passes_for_other_students(notebook, student, monkeypatch):
    monkeypatch.setenv("SYSID_KEY", student)
    variables = notebook.solve(student)
    for task, _, names in notebook.tasks():
        variables["lab"].check(task, *(variables[name] for name in names))
        variables["lab"].mark(task, *(variables[name] for name in names))
