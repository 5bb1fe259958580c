from dataclasses import dataclass

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench import plugin_api as api
from sysid_workbench.control.notes import unreachable
from sysid_workbench.plots.loop import loop_timeline

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")


@dataclass(frozen=True, kw_only=True)
class Open(api.ControllerRecipe):
    """The input is the setpoint."""

    name = "open"

    def law(self, loop):
        return self

    def start(self, u, y):
        pass

    def step(self, y, setpoint, u):
        return setpoint


def two_inputs(gains):
    """Two lags with these gains, fitted to inputs from 0 to 1."""
    u = np.repeat(np.random.default_rng(0).uniform(0, 1, (40, 2)), 10, axis=0)
    y = lfilter([0, 0.2], [1, -0.8], u @ np.transpose(gains), axis=0)
    data = wb.Dataset(u, y + 1e-3 * np.random.default_rng(1).standard_normal(y.shape))
    return wb.MultiModel(na=1, nb=1, nk=1, n_models=1).fit(data)


def test_the_default_setpoints_can_be_reached_on_a_strongly_coupled_plant():
    model = two_inputs([[1, 0.9], [0.9, 1]])
    controller = wb.MPC().design(model)
    assert any(note for each in controller.loop.tour for note in unreachable(controller.loop, each))
    run = wb.closed_loop(model, controller)
    inputs = np.linalg.solve([[1, 0.9], [0.9, 1]], run.setpoints.T)
    assert np.ptp(run.setpoints, axis=0).all() and -0.1 < inputs.min() < inputs.max() < 1.1
    assert not any("unreachable" in note for note in run.notes)


def test_the_default_trial_moves_a_measured_disturbance_and_visits_given_levels():
    model = two_inputs([[1, 0.5]])
    controller = wb.PID(disturbances=["u2"]).design(model)
    run = wb.closed_loop(model, controller, tour={model.outputs[0]: [0.9, 0.6]})
    assert [*dict.fromkeys(run.setpoints[:, 0])][1:] == [0.9, 0.6]
    assert np.ptp(run.u[:, 1]) == pytest.approx(
        0.1 * np.ptp(model.channels.u.across(np.c_[[0, 1]]), 0)[1]
    )
    assert "u2, a measured disturbance" in [strip.label for strip in loop_timeline(run).strips]
    for bad in ({"u1": [1]}, {model.outputs[0]: []}, {model.outputs[0]: [np.nan]}):
        with pytest.raises(wb.WorkbenchError, match="tour"):
            wb.closed_loop(model, controller, tour=bad)


def first_order(pole):
    recipe = wb.MultiModel(na=1, nb=1, n_models=1)
    return recipe.from_coefficients([[0, pole, 1 - pole]], sample_time=2.0)


def test_the_figures_by_hand():
    """After a step of 4, the error is -4·(-0.5)^k."""
    model = first_order(-0.5)
    run = wb.closed_loop(model, Open().design(model), np.repeat([0.0, 4.0], [10, 60]))
    assert (run.overshoot, run.settling_time, run.iae) == tuple(
        map(pytest.approx, ([50], [10], [16]))
    )
    assert run.steps["time"].tolist() == [20] and "design model itself" in str(run)


def test_every_kind_of_plant_runs_alike():
    model, state = first_order(0.8), [0.0]
    controller, setpoints = wb.PID().design(model), np.repeat([0.0, 1.0], 20)

    def stateful(u):
        state[0] = 0.8 * state[0] + 0.2 * u[0]
        return state[0]

    plants = [
        (model.dynamics(), None),
        (stateful, None),
        (lambda x, u: (0.8 * x + 0.2 * u[0], x), 0.0),
    ]
    loads = {"u": np.repeat([0, 0.5], [30, 10]), "y": 0.1}
    runs = [
        wb.closed_loop(p, controller, setpoints, x0=x0, loads=loads, noise=0.01) for p, x0 in plants
    ]
    assert [run.on_design_model for run in runs] == [True, False, False]
    assert runs[0].steps["cause"].tolist() == ["setpoint", "setpoint", "load"]
    for run in runs[1:]:
        np.testing.assert_allclose(run.y, runs[0].y, atol=1e-9)


def test_an_example_plant_gives_what_it_simulates(tanks):
    run = wb.closed_loop(wb.examples.tanks, wb.PID().design(tanks), [5.0] * 40, u0=3.0)
    np.testing.assert_allclose(run.y, wb.examples.tanks.simulate(np.append(3.0, run.u)).y[1:])


def test_a_loop_that_diverges_says_so():
    run = wb.closed_loop(
        lambda x, u: (9 * x + u, x), wb.PID().design(first_order(0.8)), [1.0] * 99, x0=1.0
    )
    assert "diverged at sample" in run.notes[0] and run.iae == np.inf and run.y[-1] != run.y[-1]
    assert run.plot().axes


def test_plausible_models_scatter_as_the_gains_interval_does(identified):
    model = identified("two lags")
    run = wb.closed_loop(model, wb.PID().design(model), uncertainty=True)
    gains = [
        np.ptp([v.output(v.equilibrium(u), u) for u in (0, 1)])
        for v in run.controller.loop.plausible
    ]
    low, high = model.gains().iloc[0][["low", "high"]]
    assert len(run.others) == 10 and 0.3 < np.std(gains) * 3.92 / (high - low) < 1.7
    assert "other models that the data allow" in str(run) and "<img" in run._repr_html_()


def test_bad_scenarios_are_named(tanks, column):
    controller = wb.PID().design(tanks)
    for arguments, settings, message in [
        ((tanks, wb.PID(), [1, 2]), {}, "that design returns"),
        ((tanks, controller, 5.0), {}, "a row for each sample"),
        ((tanks, controller, [1, np.nan]), {}, "gap in row 1"),
        ((tanks, controller, {"lvl": [1, 2]}), {}, "only for: level"),
        ((tanks, controller, [1, 2]), {"loads": {"pump": [1, 2, 3]}}, "3 samples"),
        ((tanks, controller, [1, 2]), {"loads": [1, 2]}, "must map names"),
        ((tanks, controller, [1, 2]), {"disturbances": [1, 2]}, "measures no disturbances"),
        ((column, controller, [1, 2]), {}, "The plant has the channels"),
        ((first_order(0.5), controller, [1, 2]), {}, "sample time of 2"),
        (("tanks", controller, [1, 2]), {}, "not a str"),
        ((lambda u: [1, 2], controller, [1, 2]), {}, "The plant's result"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            wb.closed_loop(*arguments, **settings)


def test_a_step_towards_an_output_that_is_still_on_its_way_is_no_overshoot():
    model = first_order(0.97)
    run = wb.closed_loop(model, Open().design(model), np.repeat([0.0, 4.0, 3.9], [10, 10, 300]))
    assert run.overshoot == [0] and np.isnan(run.steps["overshoot %"][1])


@dataclass(frozen=True, kw_only=True)
class Integral(Open):
    rate: float = 0.0

    def step(self, y, setpoint, u):
        return u + self.rate * (setpoint - y)


def test_a_plugin_that_is_unstable_on_its_own_model_is_refused(identified):
    assert Integral(rate=0.02).design(identified("lag"))
    for rate in (-0.02, 0.5):
        with pytest.raises(wb.WorkbenchError, match="unstable on its own model"):
            Integral(rate=rate).design(identified("lag"))


def test_every_limit_in_force_is_printed_and_drawn_and_no_other(tanks):
    controller = wb.MPC(limits={"pump": (None, 90), "level": (1, None)}).design(tanks)
    low = tanks.channels.u.low[0]
    assert f"pump stays within {low:.4g} to 90. No lower limit was given" in str(controller)
    assert "level stays above 1, as a soft limit" in str(controller)
    level, pump = loop_timeline(wb.closed_loop(tanks, controller, [2.0] * 40)).strips
    drawn = [[s for s in strip.series if "limit" in s.name] for strip in (level, pump)]
    assert [s.values[0] for s in drawn[0]] == [1] and drawn[1][0].values[0] == low
    assert drawn[1][1].name == "limit at 90, off the scale"
