import numpy as np
import pytest

from sysid_workbench import WorkbenchError
from sysid_workbench.data import signals


@pytest.mark.parametrize("generate", signals.GENERATORS.values())
def test_signals_are_seeded_and_fill_their_range(generate):
    u = generate(2000, 2, 5, seed=1)
    assert u.shape == (2000,)
    assert 2 <= u.min() < 2.2 and 4.8 < u.max() <= 5
    assert np.array_equal(u, generate(2000, 2, 5, seed=1))
    assert not np.array_equal(u, generate(2000, 2, 5, seed=2))


def test_prbs_has_the_autocorrelation_of_a_maximum_length_sequence():
    u = signals.prbs(127, seed=3)
    assert [u @ np.roll(u, lag) for lag in range(127)] == [127] + [-1] * 126
    assert np.array_equal(signals.prbs(381, hold=3, seed=3), np.repeat(u, 3))


def test_pulses_take_every_width_in_their_range():
    edges = np.flatnonzero(np.diff(signals.pulses(5000, width=(3, 6))))
    assert set(np.diff(edges)) == {3, 4, 5, 6}


def test_multisine_is_flat_in_its_band_and_empty_outside():
    spectrum = np.abs(np.fft.rfft(signals.multisine(1000, band=(0.01, 0.05))))
    assert spectrum[10:51] == pytest.approx(spectrum[10])
    assert np.delete(spectrum, [0, *range(10, 51)]).max() < 1e-9


def test_noisy_sine_is_a_sine_plus_uniform_noise():
    noise = signals.noisy_sine(5000, -2, 2, period=20 * np.pi) - np.sin(0.1 * np.arange(5000))
    assert np.abs(noise).max() <= 1
    assert noise.var() == pytest.approx(1 / 3, rel=0.05)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("prbs", {"n": 0}, "number of samples"),
        ("prbs", {"n": 10**12}, "number of samples"),
        ("prbs", {"hold": 1.5}, "hold"),
        ("prbs", {"seed": -1}, "seed"),
        ("pulses", {"low": 2}, "below high"),
        ("pulses", {"width": (9, 3)}, "longest width"),
        ("pulses", {"width": 4}, "pair"),
        ("multisine", {"band": (0, 0.7)}, "band"),
        ("multisine", {"band": (0, 0.001)}, "No harmonic"),
        ("noisy_sine", {"period": 2}, "period"),
        ("noisy_sine", {"noise": 2}, "noise"),
    ],
)
def test_bad_settings_are_named(name, settings, cause):
    with pytest.raises(WorkbenchError, match=cause):
        signals.GENERATORS[name](**{"n": 100} | settings)
