"""Grey boxes of physical equations, on records that SciPy's integrators made."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp

import sysid_workbench as wb
from sysid_workbench import qualitative as q
from sysid_workbench.estimation.objective import Objective

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")

PENDULUM = """
    variable u, y
    constant g, c, b: 0 inf
    d(d(y)) = -g*sin(y) - c*d(y) + b*u
"""
REACTOR = """
    variable u, y1, y2, rate
    constant k0, E, H, U: 0 inf
    rate = k0*exp(-E/y2)*y1
    d(y1) = 1 - y1 - rate
    d(y2) = 350 - y2 + H*rate + U*(u - y2)
"""
STIFF = """
    variable u, y, fast
    constant k, a, b: 0 inf
    d(fast) = k*(u - fast - fast**3)
    d(y) = b*fast - a*y
"""
OVERFLOW = """
    variable u, spill: 0 inf
    variable upper: 0 FULL
    variable y
    constant a, share: 0 inf
    d(upper) = u - a*upper
    d(y) = a*upper - y
    enter full: upper == FULL and d(upper) > 0

    region full
    spill = u - a*upper
    d(y) = a*upper - y + share*spill
    enter main: spill == 0
"""


def solved(rates, start, u, step, seen=(0,), noise=0.0, method="DOP853", **more):
    """The record of an equation whose input is held."""
    x = [np.array(start, dtype=float)]
    for level in u[:-1]:
        given = {"args": (level,), "rtol": 1e-8, "atol": 1e-10}
        x.append(solve_ivp(rates, (0, step), x[-1], method, **given).y[:, -1])
    y = np.array(x)[:, list(seen)]
    y = y + noise * y.std(axis=0) * np.random.default_rng(0).standard_normal(y.shape)
    return wb.Dataset(u, y, step, simulated=True, **more)


def swing(noise=0.0):
    def rates(_, x, u):
        return x[1], -9.81 * np.sin(x[0]) - 0.3 * x[1] + 2 * u

    return solved(rates, [2.0, 0.0], wb.signals.pulses(500, -1, 1), 0.05, noise=noise)


@pytest.fixture(scope="module")
def pendulum():
    return wb.GreyBoxModel(PENDULUM, guesses={"g": 30, "c": 0.1, "b": 0.7}).fit(swing(0.01))


@pytest.fixture(scope="module")
def stiff():
    def rates(_, x, u):
        return 3e4 * (u - x[0] - x[0] ** 3), 2 * x[0] - 0.5 * x[1]

    u = 1 + np.sin(np.arange(150) / 7) * 0.8
    data = solved(rates, [0.68, 2.0], u, 0.2, seen=[1], method="LSODA")
    return wb.GreyBoxModel(STIFF, constants={"k": 3e4}, restarts=2).fit(data), data


@pytest.fixture(scope="module")
def overflow():
    def rates(_, x, u):
        spill = max(u - 0.5 * x[0], 0.0) if x[0] >= 2 else 0.0
        return u - 0.5 * x[0] - spill, 0.5 * x[0] - x[1] + 0.4 * spill

    data = solved(rates, [1.0, 0.5], wb.signals.pulses(200, 0, 2.5), 0.5, seen=[1], method="RK23")
    return wb.GreyBoxModel(OVERFLOW, guesses={"FULL": 1.7}, restarts=2).fit(data), data


def covers(model, truth):
    table = model.parameters(0.999).loc[list(truth)]
    return ((table["low"] <= list(truth.values())) & (table["high"] >= list(truth.values()))).all()


def test_a_pendulum_is_found_from_guesses_three_times_off(pendulum):
    truth = {"g": 9.81, "c": 0.3, "b": 2.0}
    assert pendulum.values() == pytest.approx(truth, rel=0.01)
    assert covers(pendulum, truth)
    clean = swing()
    assert np.abs(pendulum.simulate(clean, clean.y[:30]) - clean.y).max() < 0.01
    assert "g = 9.8" in str(pendulum) and "held between samples" in str(pendulum)


def test_sympy_equations_give_the_same_model(pendulum):
    t, (g, c, b) = sympy.Symbol("t"), sympy.symbols("g c b", positive=True)
    y, u = (sympy.Function(name)(t) for name in "yu")
    equation = sympy.Eq(y.diff(t, 2), -g * sympy.sin(y) - c * y.diff(t) + b * u)
    recipe = wb.GreyBoxModel([equation], guesses=pendulum.recipe.guesses)
    assert q.from_text(recipe.qde).qde == q.from_text(PENDULUM).qde
    with pytest.raises(wb.WorkbenchError, match="Time may not appear"):
        wb.GreyBoxModel(sympy.Eq(y.diff(t), -g * t * y))


def test_an_arrhenius_reactor():
    def rates(_, x, u):
        rate = 7.2e10 * np.exp(-8750 / x[1]) * x[0]
        return 1 - x[0] - rate, 350 - x[1] + 209 * rate + 2.09 * (u - x[1])

    data = solved(rates, [0.9, 320], wb.signals.pulses(400, 285, 300), 0.1, seen=[0, 1])
    guesses = {"k0": 1e10, "E": 8300, "H": 150, "U": 3}
    model = wb.GreyBoxModel(REACTOR, guesses=guesses, restarts=2).fit(data)
    assert model.values() == pytest.approx({"k0": 7.2e10, "E": 8750, "H": 209, "U": 2.09}, rel=2e-3)
    np.testing.assert_allclose(model.simulate(data, data.y[:1]), data.y, rtol=1e-4)


def test_a_stiff_system_integrates_in_few_steps(stiff):
    model, data = stiff
    assert model.values() == pytest.approx({"k": 3e4, "a": 0.5, "b": 2.0}, rel=5e-3)
    np.testing.assert_allclose(model.simulate(data, data.y[:10]), data.y, atol=5e-3)
    flow = model.system.nodes[1].block
    assert flow.stiff and flow.n_steps <= 8  # An explicit method needs 10,000.


def test_an_overflow_spills_into_the_lower_tank(overflow):
    model, data = overflow
    assert model.values() == pytest.approx({"FULL": 2, "a": 0.5, "share": 0.4}, rel=5e-3)
    np.testing.assert_allclose(model.simulate(data, data.y[:10]), data.y, atol=5e-3)


def test_a_ball_bounces_where_a_transition_sets_its_speed():
    text = """
        variable y: 0 inf
        variable v: -inf 0 KICK inf
        constant g: 0 inf
        d(y) = v
        d(v) = -g
        enter main: y == 0 and v < 0; v = KICK
    """
    t = np.arange(0, 3, 0.02)
    since = (t + 0.1) % (2 * 4 / 9.81)
    data = wb.Dataset(None, 4 * since - 9.81 / 2 * since**2, 0.02)
    model = wb.GreyBoxModel(text, guesses={"g": 8, "KICK": 3.5}, restarts=2).fit(data)
    assert model.values() == pytest.approx({"KICK": 4, "g": 9.81}, rel=0.01)


def test_derivatives_pass_through_implicit_steps_and_events(stiff, overflow):
    for model, data in (stiff, overflow):
        objective = Objective(model.system, model.channels.record([data], True), measured=False)
        theta = objective.start + 0.02
        ways = 1e-6 * np.eye(len(theta))
        expected = [(objective.cost(theta + h) - objective.cost(theta - h)) / 2e-6 for h in ways]
        np.testing.assert_allclose(objective.gradient(theta)[1], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_saved_and_exported_models_run_alike(pendulum, stiff, overflow, tmp_path):
    for i, model in enumerate((pendulum, stiff[0], overflow[0])):
        u = np.repeat([0.3, 0.9, 2.0, 0.2], 20)
        model.save(tmp_path / "model.json")
        np.testing.assert_array_equal(
            wb.load(tmp_path / "model.json").simulate(u), model.simulate(u)
        )
        model.export_c(tmp_path / "m.c", start=model.stepper(u))
        command = ["cc", "-shared", "-fPIC", "m.c", "-o", f"m{i}.so", "-lm"]
        subprocess.run(command, cwd=tmp_path, check=True)
        code, found = ctypes.CDLL(str(tmp_path / f"m{i}.so")), []
        state, out = (ctypes.c_double * 99)(), ctypes.c_double()
        code.m_resume(state)
        for level in map(ctypes.c_double, u):
            dt = ctypes.c_double(model.sample_time)
            code.m_step(state, ctypes.byref(level), None, dt, ctypes.byref(out))
            found.append(out.value)
        np.testing.assert_allclose(found, model.simulate(u)[:, 0], atol=1e-8)


def test_an_exponent_is_fitted_and_bounds_hold():
    text = "variable u, y: 0 inf\nconstant k, n: 0 inf\nd(y) = u - k*y**n"
    data = solved(lambda _, x, u: u - 0.4 * x**1.7, [1.0], wb.signals.pulses(150, 0.2, 2), 0.3)
    assert wb.GreyBoxModel(text).fit(data).values() == pytest.approx({"k": 0.4, "n": 1.7}, rel=1e-3)
    bounded = wb.GreyBoxModel(text, bounds={"n": (0.5, 1.2)}, restarts=2).fit(data)
    assert 1.15 < bounded.values()["n"] <= 1.2


def test_a_given_whole_exponent_takes_negative_numbers():
    data = solved(lambda _, x, u: u - 0.4 * x**3, [1.0], wb.signals.pulses(100, -2, 2), 0.3)
    recipe = wb.GreyBoxModel("variable u, y\nconstant k, n\nd(y) = u - k*y**n", constants={"n": 3})
    assert recipe.fit(data).values()["k"] == pytest.approx(0.4, rel=3e-3)


@pytest.mark.slow
def test_friction_on_a_long_integrating_record():
    rng, step, x, y = np.random.default_rng(1), 0.01, np.zeros(2), []
    u = 3 * np.sin(np.arange(4000) / 40) + wb.signals.pulses(4000, -2, 2, width=(20, 80), seed=rng)
    for force in u:  # Sticking included, in short Euler steps.
        y.append(x[0])
        for _ in range(20):
            free = x[1] + step / 20 * (force - 1.5 * x[1]) / 2
            x = np.array(
                [x[0] + step / 20 * x[1], np.sign(free) * max(abs(free) - step / 20 * 0.4, 0)]
            )
    text = "variable u, y\nconstant M, Fv, Fc: 0 inf\nM*d(d(y)) = u - Fv*d(y) - Fc*sign(d(y))"
    recipe = wb.GreyBoxModel(text, guesses={"M": 0.7, "Fv": 4.5, "Fc": 2.4}, restarts=2)
    model = recipe.fit(wb.Dataset(u, y, step, held=True))
    assert model.values() == pytest.approx({"M": 2, "Fv": 1.5, "Fc": 0.8}, rel=0.02)


def test_a_chaotic_plant_is_fitted_in_stretches():
    text = """
        variable y1, y2, y3
        constant s, r, b: 0 inf
        d(y1) = s*(y2 - y1)
        d(y2) = y1*(r - y3) - y2
        d(y3) = y1*y2 - b*y3
    """

    def rates(_, x):
        return 10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]

    t = np.arange(0, 40, 0.04)
    y = solve_ivp(rates, (0, 40), [-5, -7, 20], "DOP853", t, rtol=1e-8).y.T
    data = wb.Dataset(None, y + 0.05 * np.random.default_rng(0).standard_normal(y.shape), 0.04)
    with pytest.warns(wb.WorkbenchWarning, match="unstable or chaotic"):
        model = wb.GreyBoxModel(text, guesses={"s": 5, "r": 15, "b": 1}, restarts=1).fit(data)
    assert model.values() == pytest.approx({"s": 10, "r": 28, "b": 8 / 3}, rel=0.02)


@pytest.mark.parametrize(("smooth", "said"), [(True, None), (False, None), (True, True)])
def test_the_data_decide_how_inputs_move_between_samples_unless_it_is_said(smooth, said):
    def force(t):
        return np.sin(np.multiply.outer(t, [0.7, 1.9, 3.1, 4.3]) + np.arange(4)).sum(axis=-1)

    def rates(t, x, held):
        return x[1], (force(t) if held is None else held) - 9 * x[0] - 0.3 * x[1]

    t = 0.15 * np.arange(300)
    data = solved(rates, [0, 0], force(t), 0.15, held=said)
    if smooth:
        data = data.replace(
            y=solve_ivp(rates, (0, 45), [0, 0], "DOP853", t, args=(None,), rtol=1e-8).y[0]
        )
    text = "variable u, y\nconstant k, c, b: 0 inf\nd(d(y)) = b*u - k*y - c*d(y)"
    model = wb.GreyBoxModel(text, guesses={"k": 7}, restarts=2).fit(data)
    assert model.channels.held == (said or not smooth)
    assert (model.values() == pytest.approx({"k": 9, "c": 0.3, "b": 1}, rel=5e-3)) == (said is None)


def test_a_root_of_a_negative_level_names_the_line_and_the_sample():
    text = "# A tank\nvariable u, y\nconstant k: 0 inf\n\nd(y) = log(u) - k*sqrt(y)"
    data = solved(lambda _, x, u: np.log(u) - np.sqrt(x), [1.0], wb.signals.pulses(60, 2, 4), 0.3)
    faulty = data.replace(y=np.where(np.arange(60)[:, None] >= 17, data.y - 2, data.y))
    with pytest.raises(
        wb.WorkbenchError, match=r'Line 5: "sqrt\(y\)" .* at sample 17, where y is -'
    ):
        wb.GreyBoxModel(text).fit(faulty)
    with pytest.raises(wb.WorkbenchError, match="sample 17 of experiment 2"):
        wb.GreyBoxModel(text).fit([data, faulty])
    with pytest.raises(wb.WorkbenchError, match=r'Line 5: "log\(u\)" .* at sample 2, where u is 0'):
        wb.GreyBoxModel(text).fit(data).simulate([2, 2, 0, 2])


def test_noise_below_an_empty_tank_is_no_fault():
    t = np.arange(100.0)
    y = np.maximum(3 - 0.05 * t, 0) ** 2 + 0.02 * np.random.default_rng(0).standard_normal(100)
    recipe = wb.GreyBoxModel("variable y: 0 inf\nconstant k: 0 inf\nd(y) = -k*sqrt(y)")
    assert recipe.fit(wb.Dataset(None, y, 1.0)).values()["k"] == pytest.approx(0.1, rel=0.01)


def test_a_start_that_cannot_be_evaluated_is_named():
    text = "variable u, y\nconstant top\nd(y) = log(top - y) - u"
    data = wb.Dataset(np.arange(30.0) % 3, 5 + np.sin(np.arange(30)), 0.1)
    with pytest.raises(wb.WorkbenchError, match=r'Line 3: "log\(top - y\)" .* other guesses'):
        wb.GreyBoxModel(text, guesses={"top": -1}, restarts=1).fit(data)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (PENDULUM, {"bounds": {"g": (3, 1)}}, "rising pair"),
        (PENDULUM, {"bounds": {"g": (-3, -1)}}, "leave nothing"),
        (PENDULUM, {"bounds": {"g": (1, 3)}, "guesses": {"g": 9}}, "outside its bounds"),
        (PENDULUM, {"bounds": {"h": (1, 3)}}, 'No constant is named "h"'),
        (PENDULUM.replace("sin", "__import__"), {}, "is not declared"),
        (OVERFLOW.replace("a*upper - y\n", "a*upper - y + spill\n"), {}, 'not determine "spill"'),
    ],
)
def test_faults_are_named(text, settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.GreyBoxModel(text, **settings)


def test_numeric_equations_survive_being_written_as_text():
    text = "variable x, y\nconstant n\nd(y) = max(0, x, -y)*abs(exp(x)) - sign(y)*y**n + pi*x**1.5"
    scenario = q.from_text(text)
    assert q.from_text(q.to_text(scenario)) == scenario
    with pytest.raises(wb.WorkbenchError, match="not supported in qualitative simulation"):
        scenario.simulate()


def test_a_sound_guess_survives_an_ignition_that_needs_short_steps():
    def rates(_, x, coolant):
        rate = np.exp(8750 * (1 / 350 - 1 / x[1])) * x[0]
        return 1 - x[0] - rate, 350 - x[1] + 209 * rate + 2.09 * (coolant - x[1])

    u, y = wb.signals.pulses(200, 285.0, 309.0, width=(2, 12)), [[0.9, 320.0]]
    u[100:125] = 309.0
    for coolant in u[:-1]:
        y.append(solve_ivp(rates, (0, 0.1), y[-1], "LSODA", args=(coolant,), rtol=1e-8).y[:, -1])
    assert np.max(y) > 450
    text = """
        variable Tc, CA, T, rate
        constant E, H: 0 inf
        rate = exp(E*(1/350 - 1/T))*CA
        d(CA) = 1 - CA - rate
        d(T) = 350 - T + H*rate + 2.09*(Tc - T)
    """
    data = wb.Dataset(u, y, 0.1, inputs=["Tc"], outputs=["CA", "T"], held=True)
    recipe = wb.GreyBoxModel(text, guesses={"E": 8800, "H": 208}, restarts=1, robust=False)
    assert recipe.fit(data).values() == pytest.approx({"E": 8750, "H": 209}, rel=2e-3)
