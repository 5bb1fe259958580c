"""Process models, on records that SciPy made on a clock twenty times as fine."""

import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolation")

STEP = np.repeat([1.0, 3.0], [30, 570])
PULSES = wb.signals.pulses(600)


def respond(above, below, delay, u, step=1.0):
    fine = np.concatenate([np.zeros(round(20 * delay / step)), np.repeat(u - u[0], 20)])
    b, a, _ = signal.cont2discrete((above, below), step / 20)
    return signal.lfilter(b[0], a, fine)[: 20 * len(u) : 20]


def record(above, below, delay, u=STEP, step=1.0, noise=0.01, seed=0):
    y = 5 + respond(above, below, delay, u, step)
    y += noise * np.ptp(y) * np.random.default_rng(seed).standard_normal(len(y))
    return wb.Dataset(u, y, step, units={"time": "s"}, simulated=True)


@pytest.mark.slow
def test_step_tests_give_gain_time_constant_and_dead_time_with_intervals_that_cover():
    truth, covered, widths = np.array([2.0, 40.0, 20.35]), [], []
    for seed in range(10):
        table = (
            wb.ProcessModel(poles=1)
            .fit(record([2], [40, 1], 20.35, step=0.5, seed=seed))
            .parameters()
        )
        assert list(table.index) == ["K", "tau1", "theta"]
        np.testing.assert_allclose(table["value"], truth, rtol=0.03)
        widths.append((table["high"] - table["low"]) / truth)
        covered.append((table["low"] < truth) & (truth < table["high"]))
    assert (np.median(widths, axis=0) < 0.1).all()
    # A test of seven time constants cannot rule out a slow tail on the gain.
    assert (np.max(widths, axis=0) < [0.2, 0.1, 0.1]).all()
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("plant", "numbers"),
    [
        (([2], [40, 1], 12.35), {"K": 2, "tau1": 40, "theta": 12.35}),
        (([-2], [400, 50, 1], 5.5), {"K": -2, "tau1": 40, "tau2": 10, "theta": 5.5}),
        (([2], [100, 6, 1], 3.3), {"K": 2, "tau1": 10, "zeta": 0.3, "theta": 3.3}),
        (
            ([-30, 2], [400, 50, 1], 2.5),
            {"K": 2, "tau1": 40, "tau2": 10, "tau_zero": -15, "theta": 2.5},
        ),
        (([0.05], [1, 0], 7.3), {"K": 0.05, "theta": 7.3}),
        (([1], [2, 1], 83.6), {"K": 1, "tau1": 2, "theta": 83.6}),
    ],
)
def test_the_data_choose_the_form(plant, numbers):
    model = wb.ProcessModel().fit(record(*plant, PULSES, noise=0.002))
    assert model.values() == pytest.approx(numbers, rel=0.03)


@pytest.mark.parametrize(
    ("plant", "settings"),
    [
        (([3], [600, 320, 36, 1], 2.45), {"poles": 3, "oscillating": False}),
        (([3], [500, 65, 22, 1], 0.6), {"poles": 3, "oscillating": True}),
        (([10, 2], [20, 1], 1.25), {"poles": 1, "zero": True}),
        (([0.1], [8, 1, 0], 4.8), {"poles": 1, "integrator": True}),
        (([1], [100, 20, 1], 0.0), {"poles": 2, "dead_time": False}),
    ],
)
def test_sampling_is_exact(plant, settings):
    data = record(*plant, PULSES, noise=0.0)
    model = wb.ProcessModel(**settings).fit(data)
    assert model.score(data).free_run.rmse[0] < 1e-3 * data.y.std()
    # An output that leaps shows its dead time only to a whole sample.
    slack = 0.75 if settings.get("zero") else 0.01
    assert model.values().get("theta", 0.0) == pytest.approx(plant[2], abs=slack)


@pytest.mark.slow
def test_each_input_has_its_own_path_to_each_output():
    u = np.column_stack([wb.signals.pulses(600, width=(10, 50), seed=seed) for seed in (1, 2)])
    paths = [[(12.8, 16.7, 1.0), (-18.9, 21.0, 3.0)], [(6.6, 10.9, 7.0), (-19.4, 14.4, 3.0)]]
    y = np.transpose(
        [
            sum(respond([k], [tau, 1], theta, u[:, j]) for j, (k, tau, theta) in enumerate(row))
            for row in paths
        ]
    )
    model = wb.ProcessModel().fit(
        wb.Dataset(u, y + 0.02 * np.random.default_rng(0).standard_normal(y.shape))
    )
    np.testing.assert_allclose(list(model.values().values()), np.ravel(paths), rtol=0.03)
    assert "u2 -> y1: tau1" in model.parameters().index
    np.testing.assert_allclose(model.gains()["value"], np.array(paths)[..., 0].ravel(), rtol=0.01)


def test_one_step_test_for_each_input():
    moves = [np.outer(STEP - 1, one) for one in np.eye(2)]
    records = [
        wb.Dataset(u, respond([2], [30, 1], 4.5, u[:, 0]) + respond([-1], [10, 1], 9.0, u[:, 1]))
        for u in moves
    ]
    found = list(wb.ProcessModel(poles=1).fit(records).values().values())
    np.testing.assert_allclose(found, [2, 30, 4.5, -1, 10, 9], rtol=1e-3)


def test_a_step_in_the_second_row_or_before_the_first():
    data, truth = record([2], [40, 1], 12.35, noise=0.002), {"K": 2, "tau1": 40, "theta": 12.35}
    assert wb.ProcessModel().fit(data[29:]).values() == pytest.approx(truth, rel=0.03)
    with pytest.raises(wb.WorkbenchError, match="at_rest"):
        wb.ProcessModel().fit(data[30:])
    assert wb.ProcessModel(at_rest=1).fit(data[30:]).values() == pytest.approx(truth, rel=0.03)


def test_a_record_that_starts_on_the_move():
    model = wb.ProcessModel(poles=1).fit(record([2], [40, 1], 12.35, PULSES, noise=0.002)[150:])
    assert model.values() == pytest.approx({"K": 2, "tau1": 40, "theta": 12.35}, rel=0.02)


def test_a_smooth_input_adds_no_half_sample():
    t = np.arange(0, 400, 0.05)
    u = np.sin(t / 9) + np.sin(t / 4) + np.sin(t / 23)
    y = signal.lsim(([2], [10, 1]), np.interp(t - 3.2, t, u), t)[1]
    model = wb.ProcessModel(poles=1).fit(wb.Dataset(u[::20], y[::20], 1.0, held=False))
    assert model.values()["theta"] == pytest.approx(3.2, abs=0.03)


def test_a_slight_nonlinearity_earns_no_further_terms():
    data = record([2], [40, 1], 12.35, noise=0.001)
    model = wb.ProcessModel().fit(data.replace(y=data.y + 0.01 * np.sin(3 * data.y)))
    assert list(model.values()) == ["K", "tau1", "theta"]


def test_it_prints_saves_and_answers_as_its_transfer_function(tmp_path):
    model = wb.ProcessModel(poles=1).fit(record([2], [40, 1], 12.35, noise=0.0))
    assert "u -> y: G(s) = 2 exp(-12.35 s) / (1 + 40 s)" in str(model)
    assert "tau1 = 40 (" in str(model) and "Times are in s." in str(model)
    model.save(tmp_path / "model.json")
    assert str(wb.load(tmp_path / "model.json")) == str(model)
    s = 2j * np.pi * np.array([0.001, 0.01])
    expected = 2 * np.exp(-(12.35 + 0.5) * s) / (1 + 40 * s)  # Holding adds half a sample.
    np.testing.assert_allclose(
        model.frequency_response([0.001, 0.01])[:, 0, 0], expected, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"poles": 4}, "poles must be"),
        ({"poles": 1.5}, "poles must be"),
        ({"poles": 0}, "needs integrator"),
        ({"poles": 1, "oscillating": True}, "takes two poles"),
        ({"zero": "yes"}, "True, False or None"),
        ({"at_rest": "off"}, "must be a number"),
    ],
)
def test_faulty_settings_are_named(settings, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.ProcessModel(**settings)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_few_pulses_on_two_inputs_give_no_dead_time_by_chance(seed):
    from scipy.signal import lfilter

    rng, y = np.random.default_rng(seed), np.zeros(300)
    u = np.column_stack([wb.signals.pulses(300, -0.5, 0.5, width=(10, 60), seed=rng) for _ in "ab"])
    for column, (gain, tau, theta) in zip(u.T, [(12.8, 16.7, 1), (-18.9, 21, 3)], strict=True):
        pole = np.exp(-1 / tau)
        y += lfilter([0] * (1 + theta) + [gain * (1 - pole)], [1, -pole], column)
    values = wb.ProcessModel().fit(wb.Dataset(u, y + 0.05 * rng.standard_normal(300))).values()
    assert [values[f"u{j} -> y: K"] for j in (1, 2)] == pytest.approx([12.8, -18.9], rel=0.03)
