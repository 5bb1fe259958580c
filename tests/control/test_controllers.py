"""What every controller promises, on simulated plants."""

import copy
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
BOTH = pytest.mark.parametrize("recipe", [wb.PID, wb.MPC])


@BOTH
@pytest.mark.parametrize(
    "name",
    ["lag", "dead time", "inverse response", "ringing", "integrating", "unstable", "reversed"],
)
@pytest.mark.slow
def test_no_offset_after_a_load_on_a_plant_unlike_the_model(recipe, name, plant, identified):
    model = identified(name)
    controller, size = recipe().design(model), 0.4 * model.channels.y.std[0]
    for error in ({"gain": 1.3}, {"later": 1}):
        loads = {"u": np.repeat([0, 0.15], 200)}
        run = wb.closed_loop(
            plant(name, **error), controller, [size] * 400, loads=loads, noise=0.01, u0=0
        )
        assert abs(run.errors[-60:].mean()) < 0.012 and run.errors[-60:].std() < 0.025


@BOTH
def test_the_knob_goes_from_gentle_to_fast(recipe, plant, identified):
    runs = [
        wb.closed_loop(
            plant("two lags"), recipe(speed=speed).design(identified("two lags")), [0.2] * 150, u0=0
        )
        for speed in (0, 0.5, 1)
    ]
    assert runs[0].iae > runs[1].iae > runs[2].iae
    assert runs[0].u.max() < runs[1].u.max() <= runs[2].u.max()


@BOTH
def test_levels_and_rates_are_kept_and_nothing_winds_up(recipe, tanks):
    controller = recipe(limits={"pump": (2, 6)}, rates={"pump": 0.1}).design(tanks)
    run = wb.closed_loop(wb.examples.tanks, controller, np.repeat([8.0, 3.0], 100), noise=0.03)
    assert run.u.min() >= 2 and run.u.max() == pytest.approx(6) and run.u.max() <= 6
    assert np.abs(np.diff(run.u[:, 0])).max() == pytest.approx(0.4)
    assert run.u[102, 0] < 5.5 and np.abs(run.errors[-30:]).max() < 0.06
    assert 'The setpoint 8 of "level" is unreachable' in run.notes[0] and "pump = 6" in run.notes[0]


@BOTH
def test_it_keeps_to_the_training_range_unless_told(recipe, tanks):
    run = wb.closed_loop(tanks, recipe().design(tanks), np.repeat([9.0, 0.5], 60))
    assert tanks.channels.u.low <= run.u.min() and run.u.max() <= tanks.channels.u.high
    with pytest.warns(wb.WorkbenchWarning, match="leave its training range"):
        recipe(limits={"pump": (None, 20)}).design(tanks)


@BOTH
def test_a_start_has_no_bump(recipe, tanks):
    log = wb.examples.tanks.simulate(np.repeat([6.0, 3.0], 60))
    for rows in (
        (log,),
        (log.u, log.y),
        (3.0, log.y[-1, 0]),
        ({"pump": 3.0}, {"level": log.y[-1, 0]}),
    ):
        controller = recipe().design(tanks).start(*rows)
        assert controller.step(log.y[-1], log.y[-1]) == pytest.approx([3.0], abs=0.25)
    assert recipe().design(tanks).step(log.y[-1], log.y[-1]) == pytest.approx([3.0], abs=0.25)


@BOTH
@pytest.mark.parametrize("lost", [None, np.nan, np.inf])
def test_a_missing_measurement_gives_a_safe_input_and_says_so(recipe, lost, identified):
    controller = recipe().design(identified("lag")).start(0.2, 0.4)
    with pytest.warns(wb.WorkbenchWarning, match="No measurement of y"):
        u = [controller.step(lost, 0.4) for _ in range(10)]
    assert np.allclose(u, 0.2, atol=0.02) and controller.status == "No measurement of y."
    assert controller.step(0.4, 0.4) == pytest.approx([0.2], abs=0.02) and controller.status == "ok"


@BOTH
def test_absurd_measurements_give_no_nan_and_pass(recipe, tanks):
    faults = np.zeros(200)
    faults[[10, 11, 20, 21, 22]] = 1e300, -9.9e37, 300, 300, 300
    run = wb.closed_loop(
        wb.examples.tanks, recipe().design(tanks), [4.0] * 200, loads={"level": faults}
    )
    assert np.all((tanks.channels.u.low <= run.u) & (run.u <= tanks.channels.u.high))
    assert "In 2 of 200 samples: No measurement of level." in run.notes
    assert np.abs(run.errors[-20:]).max() < 0.02


@BOTH
def test_saved_and_copied_controllers_act_alike(recipe, tanks, tmp_path):
    controller = recipe(speed=0.7, limits={"pump": (2, 8)}).design(tanks)
    controller.save(tmp_path / "c.json")
    loaded = wb.load(tmp_path / "c.json")
    assert loaded.recipe == controller.recipe and str(loaded) == str(controller)
    assert loaded.step(3.0, 4.0) == pytest.approx(controller.step(3.0, 4.0))
    twins = [copy.deepcopy(controller), pickle.loads(pickle.dumps(controller))]  # noqa: S301
    u = controller.step(3.1, 4.0)
    assert [twin.step(3.1, 4.0) for twin in twins] == [pytest.approx(u)] * 2


@BOTH
def test_a_coupled_plant_with_dead_time(recipe, column):
    run = wb.closed_loop(column, recipe().design(column), {"top": [1.0] * 300, "bottom": -0.5})
    assert np.abs(run.errors[-1]).max() < 0.01 and run.on_design_model


@BOTH
@pytest.mark.slow
def test_a_committee_and_a_model_from_coefficients(recipe, tanks):
    train = wb.examples.tanks.experiment(1)[0]
    committee = wb.Committee(
        (tanks, wb.ProcessModel().fit(train), wb.FuzzyModel(na=2).fit(train)), tanks
    )
    run = wb.closed_loop(
        wb.examples.tanks, recipe().design(committee), [5.0] * 120, uncertainty=True
    )
    assert abs(run.errors[-1, 0]) < 0.03 and len(run.others) == 3
    given = wb.MultiModel(na=1, nb=1, n_models=1).from_coefficients([[0, 0.9, 0.3]])
    for limits in (None, {"u": (0, 10)}):
        run = wb.closed_loop(given, recipe(limits=limits).design(given), [12.0] * 100)
        assert run.u[-1] == pytest.approx([4.0], rel=1e-3)


def test_a_gain_whose_sign_is_open_is_named_at_design():
    rng = np.random.default_rng(1)
    data = wb.Dataset(wb.signals.pulses(200), rng.standard_normal(200))
    model = wb.MultiModel(na=1, nb=1, n_models=1).fit(data)
    with pytest.warns(wb.WorkbenchWarning, match='sign of the gain from "u" to "y" open'):
        wb.MPC().design(model)


def test_a_gain_that_turns_and_a_setpoint_beyond_it_are_named():
    recipe = wb.MultiModel(na=1, nb=1, n_models=1, local_model="polynomial", structure="narx")
    u, y = wb.signals.pulses(400, 0, 1.5), np.zeros(400)
    for k in range(399):
        y[k + 1] = 0.7 * y[k] + 0.3 * (2 * u[k] - u[k] ** 2)
    notes = wb.PID().design(recipe.fit(wb.Dataset(u, y)), setpoint=1.05).notes
    assert "changes its sign" in notes[0] and "no nearer than 1," in notes[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"limits": {"pump": (5, 1)}}, "rising pair"),
        ({"limits": (0, 10)}, "must map names"),
        ({"limits": {"valve": (0, 1)}}, '"valve", which is no channel'),
        ({"limits": {"pump": (20, None)}}, "Give both ends"),
        ({"rates": {"level": 1}}, "which is no input"),
        ({"rates": {"pump": 0}}, "above 0"),
        ({"disturbances": "pump"}, "none to move"),
        ({"outputs": [1]}, "names of channels"),
        ({"speed": 2}, "at most 1"),
        ({"sample_time": 1}, "only at its sample time"),
        ({"horizon": 2.5}, "whole number"),
        ({"weights": {"flow": 1}}, "neither moved nor controlled"),
        ({"alertness": -1}, "above 0"),
    ],
)
def test_bad_settings_are_named(settings, message, tanks):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.MPC(**settings).design(tanks)


def test_bad_calls_are_named(tanks):
    controller = wb.PID().design(tanks)
    for call, message in {
        lambda: wb.PID().design(wb.MultiModel()): "not a MultiModel",
        lambda: controller.step([1, 2], 1): "y needs one",
        lambda: controller.step(1, np.nan): "setpoint needs one finite",
        lambda: controller.step(1, 1, 3.0): "disturbances of its design: none",
        lambda: controller.start([1, 2], [1]): "y needs as many",
        lambda: controller.start([1, np.nan], [1, 1]): "The last rows need",
    }.items():
        with pytest.raises(wb.WorkbenchError, match=message):
            call()


@BOTH
@pytest.mark.slow
def test_an_integrating_process_model_and_a_long_dead_time(recipe):
    u = wb.signals.pulses(900, 2, 4, width=(10, 90))
    noise = np.random.default_rng(0).normal(0, 0.01, 900)
    for top, bottom in (([0, 0, 0.02], [1, -1]), ([0] * 90 + [0.1], [1, -0.9])):
        model = wb.ProcessModel().fit(wb.Dataset(u, 50 + lfilter(top, bottom, u - 3) + noise, 1.0))
        middle = model.channels.y.across(0.5)[0]
        run = wb.closed_loop(model, recipe().design(model), [middle] * 1200, loads={"u": 0.2})
        assert abs(run.errors[-1, 0]) < 0.005


@BOTH
def test_setpoints_come_in_the_order_in_which_the_outputs_were_named(recipe, column):
    run = wb.closed_loop(
        column, recipe(outputs=["bottom", "top"]).design(column), [(0.5, -0.5)] * 300
    )
    assert run.y[-1] == pytest.approx([-0.5, 0.5], abs=0.01)
