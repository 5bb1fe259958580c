import copy

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sysid_workbench.WorkbenchWarning")
TANKS = """
    variable pump, upper, level: 0 inf
    constant k3: 0 inf
    d(upper) = 0.09*pump - 0.2*sqrt(upper)
    d(level) = 0.2*sqrt(upper) - k3*sqrt(level)
"""


def linear_record(seed, n=400, load=0.0, noise=([1], [1])):
    u, e = wb.signals.pulses(n, seed=seed), np.random.default_rng(seed).standard_normal(n)
    return wb.Dataset(u, lfilter([0, 0.3], [1, -0.8], u + load) + 0.05 * lfilter(*noise, e))


def test_it_is_the_textbook_kalman_filter():
    """The state is the last output and a wandering load at the input. Some samples are missing."""
    model = wb.MultiModel(na=1, nb=1, n_models=1, structure="noe", noise="none").fit(
        linear_record(0)
    )
    offset, pole, gain = model.parameters()["value"]
    test = linear_record(1, load=np.repeat([0, 0.4], 200))
    y = np.where(np.arange(400) % 9 < 2, np.nan, test.y[:, 0])
    observer = model.observer(disturbance=True, drift=0.02, noise=0.05)
    a, x, p = np.array([[pole, gain], [0, 1]]), np.zeros(2), np.eye(2)
    for k in range(1, 400):
        x, p = a @ x + [offset + gain * test.u[k - 1, 0], 0], a @ (p + np.diag([0, 0.02**2])) @ a.T
        if not np.isnan(y[k]):
            correction = p[0] / (p[0, 0] + 0.05**2)
            x, p = x + correction * (y[k] - x[0]), p - np.outer(correction, p[0])
        estimate = observer.step(test.u[k], y[k])
        if k > 150:
            assert [*estimate, observer.state["u disturbance"]] == pytest.approx(x, abs=1e-9)
            assert observer.std["y"] == pytest.approx(np.sqrt(p[0, 0]), rel=0.02)


def test_with_no_disturbance_it_becomes_the_fitted_predictor():
    coloured = [1, 0.3], [1, -0.7]
    model = wb.MultiModel(n_models=1).fit(linear_record(0, 1500, noise=coloured))
    test = linear_record(1, noise=coloured)
    assert not model.noise.is_white
    table = model.observer(disturbance=False).run(test)
    np.testing.assert_allclose(table["y"][100:], model.predict(test)[100:, 0], atol=1e-6)


def tanks(u, inflow):
    x, path = (0.09 * u[0] / np.array([0.2, 0.22])) ** 2, []
    for pump, more in zip(u, inflow, strict=True):
        path.append(x)
        for _ in range(40):
            passed, drained = np.sqrt(x) * [0.2, 0.22]
            x = x + 0.1 * np.array([0.09 * pump + more - passed, passed - drained])
    return np.array(path)


@pytest.fixture(scope="module")
def physical():
    u = wb.signals.pulses(500, 1, 7, width=(10, 50))
    y = tanks(u, 0 * u)[:, 1] + 0.05 * np.random.default_rng(0).standard_normal(500)
    return wb.GreyBoxModel(TANKS, restarts=2).fit(
        wb.Dataset(u, y, 4.0, inputs=["pump"], outputs=["level"])
    )


@pytest.mark.parametrize("disturbance", [None, True])
def test_the_bands_cover_the_upper_tank_under_an_unmeasured_inflow(physical, disturbance):
    covered = []
    for seed in range(1, 4):
        u = wb.signals.pulses(300, 2, 6, width=(10, 50), seed=seed)
        x = tanks(u, np.repeat([0, 0.12], [100, 200]))
        y = x[:, 1] + 0.05 * np.random.default_rng(seed).standard_normal(300)
        observer = physical.observer(u[:20], y[:20], disturbance=disturbance)
        for k in range(20, 300):
            observer.step(u[k], y[k])
            low, high = observer.interval()["upper"]
            covered.append(low < x[k, 0] < high)
        assert high - low < 0.6 and observer.state["pump disturbance"] == pytest.approx(
            4 / 3, abs=0.06
        )
    assert np.mean(covered) > 0.88


def test_every_family_is_observed_with_gaps_and_copies(family):
    model, test = family
    y = np.where(np.arange(60)[:, None] % 7 == 3, np.nan, test.y)
    observer = model.observer(test.u[:20], test.y[:20])
    twin = copy.deepcopy(observer)
    estimates = [observer.step(*row) for row in zip(test.u[20:], y[20:], strict=True)]
    assert twin.step(test.u[20], y[20]) == pytest.approx(estimates[0])
    free = model.simulate(test.u, test.y[:20])
    assert np.std(estimates - test.y[20:]) < 1.3 * np.std((free - test.y)[20:])
    assert np.isfinite(list(observer.std.values())).all()


def test_short_starts_uneven_steps_and_bad_calls(physical):
    for rows in (1, 2, 3):
        observer = physical.observer([4.0] * rows, [2.68] * rows)
        assert observer.state["upper"] == pytest.approx(3.24, abs=0.15)
    twin = copy.deepcopy(observer)
    observer.step(6.0)
    twin.step(6.0)
    assert [observer.step(6.0, None, 4.0) for _ in range(3)][-1] == pytest.approx(
        twin.step(6.0, None, 12.0), abs=1e-3
    )
    for call, message in {
        lambda: physical.observer().state: "no estimate before",
        lambda: physical.observer(disturbance="leak"): 'No channel is named "leak"',
        lambda: physical.observer(noise=-1): "cannot be -1",
        lambda: physical.observer(y0=[1.0]): "Give the inputs",
        lambda: observer.step(np.nan, 1.0): "u needs one finite",
    }.items():
        with pytest.raises(wb.WorkbenchError, match=message):
            call()


def test_a_forecast_is_the_textbooks_and_leaves_the_observer_where_it_is():
    rng = np.random.default_rng(0)
    u = wb.signals.pulses(3000, -1, 1, seed=rng)
    y = lfilter([1], [1, -0.9], 0.2 * np.roll(u, 1) + 0.05 * rng.standard_normal(3000))
    model = wb.MultiModel(structure="narx", n_models=1, na=1, nb=1, nk=1).fit(wb.Dataset(u, y))
    observer = model.observer(u[:100], y[:100], disturbance=False)
    before, (mean, low, high) = observer.state, observer.forecast(u[100:130])
    expected = lfilter([0.2], [1, -0.9], u[99:129], zi=[0.9 * y[99]])[0]
    deviation = 0.05 * np.cumsum(0.81 ** np.arange(30)) ** 0.5
    assert mean[:, 0] == pytest.approx(expected, abs=0.03)
    assert (high - low)[:, 0] == pytest.approx(2 * 1.96 * deviation, rel=0.1)
    assert observer.state == before and observer.step(u[100]) == pytest.approx(mean[0])
