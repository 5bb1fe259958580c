import numpy as np
import pytest

from sysid_workbench import Dataset, WorkbenchError
from sysid_workbench.data import examples


@pytest.mark.parametrize("step", [10, 7.3, 2])
def test_decimating_keeps_slow_signals_in_place_and_removes_what_would_alias(step):
    t = np.arange(5000.0)
    signal = 273 + np.sin(0.01 * t) + np.sin(2 * np.pi * 0.55 / step * t)
    data = Dataset(signal, signal, 1.0).resample(step)
    assert data.sample_time == step
    for channel in (data.u, data.y):
        assert channel[10:-10, 0] == pytest.approx(273 + np.sin(0.01 * data.time[10:-10]), abs=0.01)


def test_decimating_keeps_a_constant_and_the_ends_of_a_ramp():
    data = Dataset(np.full(101, 0.3), 50 + np.arange(101), 1.0).resample(5)
    assert (data.u == 0.3).all()
    assert data.y[:, 0] == pytest.approx(50 + data.time)


def test_held_inputs_are_held_and_outputs_interpolated():
    data = Dataset([0, 4, 8], [0, 4, 8], 0.2).resample(0.1)
    assert data.u[:, 0].tolist() == [0, 0, 4, 4, 8]
    assert data.y[:, 0] == pytest.approx([0, 2, 4, 6, 8])


def test_irregular_samples_are_interpolated_linearly():
    data = examples.thiamine.dose(90)
    regular = data.resample(4)
    grid = np.arange(0, 241, 4)
    assert regular.u[:, 0] == pytest.approx(np.interp(grid, data.time, data.u[:, 0]))
    assert regular.y[:, 0] == pytest.approx(np.interp(grid, data.time, data.y[:, 0]))
    assert regular.simulated and "up to 40" in regular.notes[-1]


@pytest.mark.parametrize(("step", "missing"), [(1, [42]), (0.5, [41.5, 42, 42.5]), (5, [40, 45])])
def test_a_gap_is_neither_filled_nor_spread(step, missing):
    y = np.where(np.arange(100) == 42, np.nan, 1.0)
    data = Dataset(np.arange(100), y, 1.0).resample(step)
    assert data.time[data.gaps].tolist() == missing


@pytest.mark.parametrize("step", [0, np.nan, 50, 1e-12, "1"])
def test_impossible_steps_are_refused(step):
    with pytest.raises(WorkbenchError, match=r"sample_time|limit"):
        Dataset(range(10), range(10)).resample(step)


def test_a_slower_sensor_has_no_gaps_at_its_own_step():
    t = np.arange(1001.0)
    y = np.where((t % 5 == 0) & (t != 500), np.sin(0.01 * t), np.nan)
    data = Dataset(t, y, 1.0).resample(5)
    assert data.time[data.gaps].tolist() == [495, 500, 505]
    np.testing.assert_allclose(
        data.y[~data.gaps, 0], np.sin(0.01 * data.time[~data.gaps]), atol=2e-3
    )
    assert 'sparser samples of "y"' in data.notes[-1]


@pytest.mark.parametrize("step", [2, 4, 20])
def test_an_outage_is_a_gap(step):
    time = np.cumsum(np.random.default_rng(0).uniform(2, 6, 400))
    time[200:] += 3600
    data = Dataset(np.sin(time / 50), np.cos(time / 50), time=time).resample(step)
    off = (data.time > time[199]) & (data.time < time[200])
    assert data.gaps[off].all() and data.gaps.sum() <= off.sum() + 2
    assert data.summary().channels[0].missing >= 3600 // step


def test_a_change_of_rate_is_no_outage():
    time = np.r_[np.arange(100), 100 + 30 * np.arange(30)]
    assert not Dataset(time, time, time=time).resample(1).gaps.any()


def test_a_valve_stays_within_its_travel():
    valve = np.tile(np.repeat([0.0, 100.0], 53), 10)
    data = Dataset(valve, valve, 1.0).resample(5)
    assert (data.u.min(), data.u.max()) == (0, 100)
    assert data.u.mean() == pytest.approx(50, abs=0.5)
