import numpy as np
import pytest
from scipy import signal

import sysid_workbench as wb


@pytest.fixture(scope="module")
def tank():
    """d(y) = u - 0.5·√y rests at 4u², with the gain 8u and the time constant 8u."""
    u, y = wb.signals.pulses(600, 0.5, 1.5, width=(20, 60)), [4.0]
    for inflow in u[:-1]:
        level = y[-1]
        for _ in range(100):
            level += 0.005 * (inflow - 0.5 * np.sqrt(level))
        y.append(level)
    data = wb.Dataset(u, y + 0.03 * np.random.default_rng(0).standard_normal(600), 0.5, held=True)
    return wb.GreyBoxModel(
        "variable u, y: 0 inf\nconstant k, n, b: 0 inf\nd(y) = b*u - k*y**n"
    ).fit(data)


def test_gain_and_time_constant_follow_the_level(tank):
    table = tank.process_summary(points=5, level=0.999)
    for key in ("K", "tau"):
        np.testing.assert_allclose(table[key], 8 * table["u"], rtol=0.03)
        assert (table[f"{key} low"] < 8 * table["u"]).all()
        assert (table[f"{key} high"] > 8 * table["u"]).all()
        assert (table[f"{key} high"] < 1.1 * table[key]).all()
    assert (table["theta"] < 0.02).all() and (table["match %"] > 99).all()
    np.testing.assert_allclose(table["y"], 4 * table["u"] ** 2, rtol=0.02)
    assert len(wb.plots.plot_process_summary(tank).axes) == 3


def test_a_committee_has_a_summary(tank):
    own, whole = (m.process_summary(points=2) for m in (tank, wb.Committee((tank, tank), tank)))
    np.testing.assert_allclose(
        whole[["K", "tau", "tau high"]], own[["K", "tau", "tau high"]], rtol=1e-3
    )


def test_a_plant_that_overshoots_gets_a_damping():
    b, a, _ = signal.cont2discrete(([2], [25, 3, 1]), 1.0)
    recipe = wb.MultiModel(na=2, nb=2, nk=4, n_models=1)
    row = recipe.from_coefficients([[0, *-a[1:], *b[0, 1:]]]).process_summary(points=1).iloc[0]
    assert row[["K", "tau", "zeta", "theta"]].tolist() == pytest.approx([2, 5, 0.3, 3], rel=1e-3)


def test_an_unstable_model_has_no_operating_points(first_order):
    with pytest.raises(wb.WorkbenchError, match="neither settles nor ramps"):
        first_order(1.1).process_summary()


def test_a_level_that_does_not_ring_gets_one_lag_and_no_damping():
    u, y = wb.signals.pulses(3000, 0, 1, width=(20, 60), seed=0), np.zeros(3000)
    for k in range(2, 3000):
        a, b = (1.6, -0.8) if u[k - 1] < 0.5 else (0.9, 0.0)
        y[k] = a * y[k - 1] + b * y[k - 2] + (1 - a - b) * u[k - 1]
    recipe = wb.MultiModel(na=2, nb=1, nk=1, n_models=2, index_on=["u[k-1]"], validity="softmax")
    low, high = recipe.fit(wb.Dataset(u, y)).process_summary(points=2).to_dict("records")
    assert low["zeta"] < 0.3 and np.isnan(high["zeta"])
    assert high["tau"] == pytest.approx(-1 / np.log(0.9), rel=0.05)


def test_a_model_without_a_free_run_says_so():
    train = wb.examples.tanks.experiment()[0]
    model = wb.MultiModel(na=1, nb=1, n_models=2, validity="simple", structure="narx").fit(train)
    with pytest.raises(wb.WorkbenchError, match="needs measured outputs"):
        model.process_summary()
