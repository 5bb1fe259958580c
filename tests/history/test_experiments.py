"""Finding experiments and inputs in simulated histories."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb


def covered(experiments, n):
    rows = np.zeros(n, dtype=bool)
    for each in experiments:
        rows[each.time.astype(int)] = True
    return rows


@pytest.mark.parametrize("logs_mode", [True, False])
def test_the_largest_bump_comes_first_and_a_shutdown_and_a_frozen_sensor_stay_out(
    closed_loop, seed, logs_mode
):
    hand = [(500, 600, 50), (600, 700, 52), (1500, 2000, 0), (3000, 3100, 50), (3100, 3200, 58)]
    data = closed_loop(seed, 5000, moves=False, manual=[*hand, (4000, 4100, 55)])
    y = data.y.copy()
    y[3980:4150] = y[3980]
    found = wb.find_experiments(data.replace(y=y, mode=data.mode if logs_mode else None))
    rows = covered(found, 5000)
    assert found[0].time[0] < 3100 < found[0].time[-1] and rows[590:640].all()
    assert not rows[1500:2020].any() and not rows[3981:4150].any()


def test_a_fit_to_the_experiments_has_the_gain(closed_loop):
    data = closed_loop(0, 4000, manual=[(1400, 1800, 0)])
    model = wb.ProcessModel().fit(wb.find_experiments(data))
    value, low, high = model.gains().iloc[0]
    assert value == pytest.approx(0.8, rel=0.1) and low < 0.8 < high
    assert model.findings.controlled == ("OP",) and not model.findings.unexcited


def test_saturation_stays_out(closed_loop):
    data = closed_loop(0, 2400)
    top = np.ceil(np.quantile(data.u[700:1200], 0.2))
    rows = covered(wb.find_experiments(data.replace(u=np.minimum(data.u, top))), 2400)
    assert rows[1250] and not rows[602:615].any()


def test_upsets_alone_determine_nothing_and_the_advice_says_what_would(closed_loop, seed):
    with pytest.warns(wb.WorkbenchWarning, match='step the setpoint of "PV" by about 0'):
        assert wb.find_experiments(closed_loop(seed, moves=False)) == []


def test_a_fit_knows_from_a_still_setpoint_that_it_sees_only_the_controller(closed_loop):
    with pytest.warns(wb.WorkbenchWarning, match="only the controller moves"):
        model = wb.MultiModel(n_models=1).fit(closed_loop(0, moves=False))
    assert model.findings.unexcited == ("OP",)


def test_a_plain_step_test_is_one_experiment_with_its_baseline():
    u = 50.0 * (np.arange(400) >= 60)
    y = lfilter([0, 0.01], [1, -0.97], u) + 0.05 * np.random.default_rng(0).standard_normal(400)
    (found,) = wb.find_experiments(wb.Dataset(u, y))
    assert found.time[0] < 50 and found.time[-1] > 60 + 4 * 33


def test_a_load_ranks_above_its_noisy_copy_and_a_measurement_downstream(seed):
    rng, n = np.random.default_rng(seed), 6000
    valve, load, idle = (wb.signals.pulses(n, -1, 1, width=(20, 80), seed=rng) for _ in range(3))
    upsets = lfilter([0.02], [1, -0.98], rng.standard_normal(n))
    y = lfilter([0, 0, 0.1], [1, -0.9], valve + 0.7 * load) + upsets
    noise = 0.02 * rng.standard_normal((3, n))
    later = lfilter([0, 0.3], [1, -0.7], y) + noise[0]
    u = np.c_[valve, idle, later, load + 10 * noise[1], load]
    data = wb.Dataset(u, y + noise[2], inputs=["valve", "idle", "later", "copy", "load"])
    table = wb.rank_inputs(data)
    assert table.index[table["useful"]].tolist() == ["valve", "load"]
    assert table.index[table["follows"]].tolist() == ["later"]
