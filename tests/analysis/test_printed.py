"""What is printed is the model, and can be printed anywhere."""

import re

import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb
from sysid_workbench import qualitative as q

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning"),
]

FUNCTIONS = {"exp": np.exp, "tanh": np.tanh, "Max": max, "median": lambda *v: np.median(v)}


def retyped(model, u, y0):
    """The free run of the printed text, read as Python."""
    import sympy

    text = repr(model.equations())
    lines = [
        line.split(" = ")
        for line in re.sub(r"(\w+)\[k-?(\d*)\]", lambda m: f"{m[1]}_at{m[2] or 0}", text).split(
            "\n"
        )
    ]
    right = [sympy.sympify(expression) for _, expression in lines]
    names = [sorted(map(str, each.free_symbols)) for each in right]
    functions = [sympy.lambdify(n, e, [FUNCTIONS]) for n, e in zip(names, right, strict=True)]
    past = {name: list(column) for name, column in zip(model.inputs, u.T, strict=True)}

    def value(name, k):
        channel, lag = name.rsplit("_at", 1)
        return past[channel][k - int(lag)]

    for name, _ in lines:  # A member's own outputs start from the measurements too.
        channel = re.sub(r"member\d+_", "", name := name.removesuffix("_at0"))
        known = channel in model.outputs
        past[name] = list(y0[:, model.outputs.index(channel)]) if known else [np.nan] * len(y0)
    for k in range(len(y0), len(u)):
        for (name, _), reads, function in zip(lines, names, functions, strict=True):
            past[name.removesuffix("_at0")].append(function(*(value(n, k) for n in reads)))
    return np.column_stack([past[name] for name in model.outputs])


@pytest.fixture(scope="module")
def barometer():
    """Simulated: poles at 0.99 and 0.98, near 101325 Pa."""
    u = wb.signals.pulses(1500, 0, 1, width=(50, 200), seed=0)
    y = 101325 + 50 * signal.lfilter([0, 2e-4], np.poly([0.99, 0.98]), u + 0.3 * u**2)
    return wb.Dataset(u + 5000, y, inputs=["valve"], outputs=["p"])


@pytest.mark.parametrize(
    "recipe",
    [
        wb.MultiModel(n_models=1, nk=1),
        wb.MultiModel(n_models=2, validity="gaussian"),
        wb.MultiModel(n_models=1, local_model=wb.plugin("local_model", "polynomial", degree=3)),
        wb.NeuralModel(structure="noe", layers=(2,), restarts=1, noise="none"),
        wb.FuzzyModel(na=2, nb=1),
    ],
    ids=["linear", "blend", "cubic", "perceptron", "fuzzy"],
)
def test_retyped_equations_reproduce_simulate(barometer, recipe):
    model, u, y0 = recipe.fit(barometer), barometer.u, barometer.y[:2]
    np.testing.assert_allclose(retyped(model, u, y0), model.simulate(u, y0), rtol=0, atol=1e-3)


def test_so_do_those_of_a_committee(barometer):
    members = tuple(wb.MultiModel(n_models=n, nk=1).fit(barometer[100 * n :]) for n in (1, 2, 3))
    model, u, y0 = wb.Committee(members, members[0]), barometer.u, barometer.y[:2]
    np.testing.assert_allclose(retyped(model, u, y0), model.simulate(u, y0), rtol=0, atol=1e-3)


def test_the_table_of_local_models_has_every_digit(barometer):
    model = wb.MultiModel(n_models=1).fit(barometer)
    printed = [
        float(row.split()[-1]) for row in repr(model.local_models()).split("\n") if "<-" in row
    ]
    assert printed == pytest.approx(list(model.local_models()[0].terms["p"].values()), rel=1e-14)


def test_results_print_in_the_code_page_of_windows(family):
    model, data = family
    tree = q.examples.bathtub().simulate()
    groups = q.group_behaviours(tree.behaviours, [], ["amount"])
    results = (
        data,
        data.summary(),
        model,
        model.validate(data),
        model.linearize(),
        model.equations(),
    )
    for result in (*results, wb.Study(data), tree, tree.behaviours[0], groups):
        assert str(result).encode("cp1252").decode("cp1252") == str(result)


def test_a_first_order_process_model_prints_as_one_line():
    u = wb.signals.pulses(300, 4, 6, width=(5, 30), seed=0)
    y = 10 + signal.lfilter([0, 0, 0, 0.12, 0.08], [1, -0.9], u - u[0])
    (equation,) = wb.ProcessModel(poles=1).fit(wb.Dataset(u, y)).equations()
    terms = {str(term): float(c) for term, c in equation.rhs.as_coefficients_dict().items()}
    truth = {"y[k-1]": 0.9, "u[k-3]": 0.12, "u[k-4]": 0.08, "1": 1 - 0.2 * u[0]}
    assert str(equation.lhs) == "y[k]" and terms == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize(
    "form",
    [
        {"poles": 1, "zero": True},
        {"poles": 3, "oscillating": True, "dead_time": False},
        {"poles": 1, "integrator": True, "zero": True},
    ],
    ids=str,
)
def test_retyped_process_models_reproduce_simulate(form, held):
    u = wb.signals.pulses(200, 4, 6, width=(5, 30), seed=0)
    y = 10 + signal.lfilter([0, 0, 0.3, -0.1], [1, -1.5, 0.55], u - u[0])
    model = wb.ProcessModel(**form, noise="none").fit(wb.Dataset(u, y, held=held))
    run = model.simulate(u)
    np.testing.assert_allclose(retyped(model, u[:, None], run[:40]), run, rtol=0, atol=1e-7)


def test_a_process_models_output_is_the_sum_of_its_paths():
    u = np.column_stack([wb.signals.pulses(300, 4, 6, width=(5, 30), seed=i) for i in (0, 1)])
    y = (
        3
        + signal.lfilter([0, 0.2], [1, -0.9], u[:, 0])
        - signal.lfilter([0, 1], [1, -0.5], u[:, 1])
    )
    model = wb.ProcessModel(poles=1).fit(wb.Dataset(u, y))
    first, second, total = model.equations()
    assert str(total.rhs) == "y_u1[k] + y_u2[k]"

    def settled(equation):
        at = {s: 5.0 if s.name.startswith("u") else 0.0 for s in equation.rhs.free_symbols}
        (own,) = (s for s in at if not at[s])
        return float(equation.rhs.subs(at) / (1 - equation.rhs.coeff(own)))

    assert settled(first) + settled(second) == pytest.approx(model.steady_state([5, 5])[0])
