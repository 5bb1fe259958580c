"""Angles and counters that are logged modulo a turn."""

import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_workbench as wb
from sysid_workbench.data.wrapping import wrapping

TURNS = {"2π": 2 * np.pi, "360": 360, "4096": 4096}


def motor(seed):
    """A drive, the speed that it gives, and noise."""
    u = wb.signals.pulses(400, -1, 2, seed=seed)
    return u, lfilter([0, 0.2], [1, -0.8], u), np.random.default_rng(seed).standard_normal(400)


@pytest.mark.parametrize(("name", "turn"), TURNS.items())
def test_wrapping_is_named(name, turn):
    for seed in range(20):
        u, speed, noise = motor(seed)
        angle = 0.03 * np.cumsum(speed) + 0.002 * noise
        for turns in (
            angle % 1,
            (angle + 0.5) % 1 - 0.5,
            7 * angle % 1,
            np.where(noise > 1.7, np.nan, angle % 1),
            (0.05 * (speed - 0.5) + 0.002 * noise) % 1,
        ):
            (warning,) = wrapping(wb.Dataset(u, turn * turns))
            assert f'"y" seems to be logged modulo {name}:' in warning


@pytest.mark.parametrize("pole", [0, 0.3, 0.8])
def test_a_plant_that_merely_spans_a_turn_does_not_wrap(pole):
    for seed in range(20):
        for signal in (
            wb.signals.prbs(400, 0, 1, hold=10),
            wb.signals.pulses(400, 0, 1, seed=seed),
        ):
            y = lfilter([1 - pole], [1, -pole], signal) + 0.003 * motor(seed)[2]
            assert not list(wrapping(wb.Dataset(None, 360 * np.c_[y, np.clip(y, 0, 1)])))


def test_the_summary_gives_the_place_and_a_remedy_that_works():
    data = wb.Dataset(None, 25.0 * np.arange(100) % 360)
    (warning,) = data.summary().warnings
    assert "6 times, first in sample 15" in warning
    assert "np.unwrap(y, period=360, axis=0)" in warning
    assert data.replace(y=np.unwrap(data.y, period=360, axis=0)).summary().warnings == ()


def angles():
    u, speed, noise = motor(0)
    return wb.Dataset(u, (0.5 * np.cumsum(speed) + 0.01 * noise) % (2 * np.pi))


def test_a_fit_names_the_wrapping():
    with warnings.catch_warnings(record=True, action="always") as caught:
        wb.MultiModel(n_models=1).fit(angles())
    assert any("modulo 2π" in str(each.message) for each in caught)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_the_search_blames_the_wrapping_and_not_the_input():
    notes = " ".join(wb.identify(angles(), "quick", n_jobs=1, progress=False).notes)
    assert "modulo 2π" in notes and "explains nothing" not in notes
