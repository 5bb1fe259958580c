import pytest

from sysid_workbench.data.units import same_unit, seconds_in


@pytest.mark.parametrize(
    "pair", [("Volt", "V"), ("m³/h", "m^3/h"), ("L/min", "l/min"), ("U/min", "RPM"), ("", "K")]
)
def test_spellings_of_one_unit(pair):
    assert same_unit(*pair)


@pytest.mark.parametrize(
    "pair", [("mW", "MW"), ("mV", "V"), ("°C", "°F"), ("s", "ms"), ("m", "min")]
)
def test_different_units(pair):
    assert not same_unit(*pair)


def test_lengths_of_time():
    assert list(map(seconds_in, ["ms", "Minutes", "hrs", "m", "samples"])) == [
        1e-3,
        60,
        3600,
        None,
        None,
    ]
