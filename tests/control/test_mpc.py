from dataclasses import replace

import daqp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import Lagged, Node, System
from sysid_workbench.engine.tape import Writer
from sysid_workbench.model.linearity import is_affine

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


def test_the_first_move_is_that_of_a_general_optimiser(tanks):
    weights, view = {"level": 1.0, "pump": 0.3}, tanks.dynamics()
    recipe = wb.MPC(horizon=12, moves=12, weights=weights, limits={"pump": (2, 7)})
    x, y = view.equilibrium(4.0), tanks.steady_state(4.0)

    def cost(u):
        errors = view.run(x, np.append(u, u[-1])[:, None])[1:] - 3.3
        return np.sum(errors**2) + np.sum((0.3 * np.diff(u, prepend=4.0)) ** 2)

    best = minimize(cost, np.full(12, 4.0), bounds=[(2, 7)] * 12).x
    assert 4.5 < best[0] < 6.9
    assert recipe.design(tanks).start(4.0, y).step(y, 3.3) == pytest.approx(best[:1], abs=0.02)


def test_a_soft_limit_holds_an_output_that_has_no_setpoint(column):
    def run(limits):
        controller = wb.MPC(outputs="top", disturbances="steam", limits=limits).design(column)
        return wb.closed_loop(column, controller, [3.0] * 150).y

    assert run(None)[:, 1].max() > 1.4
    assert run({"bottom": (None, 1.0)})[:, 1].max() == pytest.approx(1.0, abs=0.01)


def test_a_measured_disturbance_is_met_before_it_acts(column):
    steps, settings = np.repeat([0, 0.15], 60), {"outputs": "top", "disturbances": "steam"}
    controller = wb.MPC(**settings).design(column)
    told = wb.closed_loop(column, controller, [0.0] * 120, disturbances=steps, u0=[0, 0])
    untold = wb.closed_loop(column, controller, [0.0] * 120, loads={"steam": steps}, u0=[0, 0])
    assert told.iae < 0.3 * untold.iae
    controller.start(told.u, told.y)
    assert controller.step(told.y[-1], 0.0, np.nan) == pytest.approx(told.u[-1, 1:], abs=0.01)
    assert controller.status == "No measurement of steam."


def test_a_failed_solve_holds_the_input_and_says_so(tanks, monkeypatch):
    controller = wb.MPC().design(tanks).start(4.0, 2.7)
    with monkeypatch.context() as patch:
        patch.setattr(daqp, "solve", lambda *_: (None, 0.0, -4, {}))
        with pytest.warns(
            wb.WorkbenchWarning, match="failed, with the code -4. The inputs are held"
        ):
            assert controller.step(2.7, 5.0) == [4.0]
    assert controller.step(2.7, 5.0) > 5 and controller.status == "ok"


def test_one_wild_sample_moves_nothing_and_a_long_outage_holds(identified):
    controller = wb.MPC().design(identified("lag")).start(0.2, 0.4)
    assert np.allclose(
        [controller.step(y, 0.4) for y in [0.4] * 20 + [1.5] + [0.4] * 9], 0.2, atol=0.01
    )
    u = [controller.step(None, 0.4 + k / 100) for k in range(controller.tuned.horizon + 5)]
    assert u[-1] == u[-5] and "whole horizon" in controller.status


def test_mpc_beats_the_pid_on_the_true_tanks(tanks):
    setpoints = np.repeat([4.0, 2.0, 5.5, 5.0], 50)
    pid, mpc = (
        wb.closed_loop(wb.examples.tanks, r().design(tanks), setpoints, noise=0.03)
        for r in (wb.PID, wb.MPC)
    )
    assert mpc.iae < pid.iae and not mpc.on_design_model
    with pytest.raises(wb.WorkbenchError, match="has no C code"):
        mpc.controller.c_source()


def test_a_load_is_met_as_fast_on_a_model_whose_zeros_cancel_its_poles(plant, identified):
    """The same lag, written with (1 - 0.95/z) on both sides. A load must pass down its lags."""
    pole, errors = np.exp(-0.1), []
    for common in (0.0, 0.95):
        top, bottom = 2 * (1 - pole) * np.poly([common]), np.poly([pole, common])
        given = wb.MultiModel(na=2, nb=2, nk=3, n_models=1, structure="noe").from_coefficients(
            [[0, *-bottom[1:], *top]], sample_time=1.0
        )
        model = replace(given, training=identified("lag").training)
        controller = wb.MPC(alertness=1.5, weights={"u": 0.1}).design(model)
        errors += [
            *wb.closed_loop(
                plant("lag"),
                controller,
                [0.0] * 150,
                loads={"u": np.repeat([0, 0.3], [50, 100])},
                u0=0,
            ).iae
        ]
    assert errors[1] == pytest.approx(errors[0], rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lag", "ringing", "integrating", "unstable"])
def test_it_bears_the_errors_that_its_margins_allow(name, plant, identified):
    controller = wb.MPC().design(identified(name))
    gain, delay = controller.margins().iloc[0][["gain margin", "delay margin"]]
    assert gain >= 2 and delay >= 3 and "delay margin" in str(controller)

    def swing(**error):
        run = wb.closed_loop(plant(name, **error), controller, [0.1] * 500, noise=0.02, u0=0)
        return np.nan_to_num(run.errors[-100:].std(), nan=1.0)

    assert max(swing(later=int(0.9 * delay)), swing(gain=0.9 * gain)) < 0.03
    assert min(swing(later=int(3 * delay)), swing(gain=3 * gain)) > 0.05


def test_a_design_that_is_unstable_on_its_own_model_is_refused(identified):
    with pytest.raises(wb.WorkbenchError, match="keeps the model stable"):
        wb.MPC(horizon=3, weights={"u": 1e-3}).design(identified("inverse response"))


@pytest.fixture(scope="module")
def delayed():
    """Two paths with dead times, far from zero in the user's units."""
    u = np.column_stack([wb.signals.pulses(500, 40, 60, width=(10, 60), seed=j) for j in (0, 1)])
    paths = [lfilter([0] * d + [0.1], [1, -0.9], x - 50) for d, x in zip((25, 1), u.T, strict=True)]
    noise = 0.05 * np.random.default_rng(0).standard_normal(500)
    return wb.ProcessModel().fit(wb.Dataset(u, 300 + paths[0] - 0.5 * paths[1] + noise, 1.0))


def test_a_linear_model_is_planned_as_if_it_were_run_at_every_sample(delayed):
    recipe = wb.MPC(horizon=50, weights={"u1": 1, "u2": 1, "y": 1}, limits={"y": (None, 302)})
    laws = [recipe.law(recipe.loop(delayed)) for _ in range(2)]
    assert laws[0].filters[0].is_linear
    laws[1].filters[0].is_linear = False
    readings = 300 + np.random.default_rng(1).standard_normal((60, 1)).cumsum(axis=0) / 5
    readings[[7, 8, 30]] = np.nan
    runs = []
    for law in laws:
        runs.append([np.array([50.0, 50.0])])
        law.start(runs[-1][0][None], readings[:1])
        for y in readings:
            runs[-1].append(law.step(y, np.array([303.0]), runs[-1][-1]))
    assert np.ptp(runs[0]) > 1
    np.testing.assert_allclose(*runs, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "linear"),
    [
        (lambda w, x, u: 0.5 * x + 2 * u - 1, True),
        (lambda w, x, u: 0.5 * x + x * u, False),
        (lambda w, x, u: 0.5 * x + w.select(u - 1e6, 1e6, u), False),
    ],
)
def test_a_model_that_bends_anywhere_is_not_taken_for_linear(formula, linear):
    writer = Writer(2)
    node = Node(Formula(writer.finish([formula(writer, *writer.inputs)])), (0, 1))
    system = System(1, (Lagged("y", 0, 1), Lagged("u", 0, 1)), (node,), (2,), (), {})
    assert is_affine(system) == linear


@pytest.mark.slow
def test_the_horizon_outlasts_a_slow_inverse_response():
    """Each input first acts on its own output, but in the end more on the other."""
    u = wb.signals.uncorrelated(1500, [(-1, 1)] * 2, width=(5, 90))
    own, cross = (
        lfilter([0, gain * (1 - p)], [1, -p], u, axis=0) for gain, p in ((1, 0.5), (1.15, 0.9))
    )
    model = wb.ProcessModel(poles=1).fit(wb.Dataset(u, own + cross[:, ::-1], 1.0))
    controller = wb.MPC().design(model)
    run = wb.closed_loop(model, controller, [(0.03, -0.03)] * 800)
    assert np.abs(run.errors[-1]).max() < 0.003
    with pytest.raises(wb.WorkbenchError, match="Lengthen the horizon"):
        wb.MPC(horizon=controller.loop.response_times[2]).design(model)


def test_a_spare_input_on_a_nonlinear_model_is_no_instability():
    u = wb.signals.uncorrelated(500, [(-1, 1)] * 2, width=(5, 30))
    x = lfilter([0, 0.3], [1, -0.7], u @ [1.0, -0.6])
    y = x + 0.2 * x**2 + np.random.default_rng(0).normal(0, 0.02, 500)
    model = wb.MultiModel(na=2, nb=2, nk=1, n_models=2).fit(wb.Dataset(u, y))
    controller = wb.MPC().design(model)
    assert controller.margins()["Ms"].max() < 2.5
    assert abs(wb.closed_loop(model, controller, [0.5] * 80).errors[-1, 0]) < 1e-3
